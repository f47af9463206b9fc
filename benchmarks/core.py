"""Many models, and one large one, from a pandas frame to the finished table."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

import tidymodels_py as tm

from .data import formula, frame, messy_frame, names
from .harness import Case, Peer, same, workload

GROUPS, ROWS, SAMPLE = 10_000, 1_000_000, 100


def coefficients(result: Any) -> pd.DataFrame:
    """Return the table that a statsmodels user builds by hand."""
    columns = {"estimate": result.params, "std_error": result.bse, "p_value": result.pvalues}
    flat = {name: np.asarray(values).T.ravel() for name, values in columns.items()}
    terms = list(result.params.index)
    return pd.DataFrame({"term": terms * (len(flat["estimate"]) // len(terms)), **flat})


def group_loop(
    data: pd.DataFrame, fit: Callable[[pd.DataFrame], Any], target: float | None
) -> Peer:
    """Return a statsmodels loop over the first groups, scaled to all of them."""
    keys = np.sort(data["g"].unique())
    sample = data[data["g"].isin(keys[:SAMPLE])]

    def run() -> pd.DataFrame:
        return pd.concat([coefficients(fit(rows)).assign(g=g) for g, rows in sample.groupby("g")])

    def check(ours: pd.DataFrame, theirs: pd.DataFrame) -> None:
        first = ours.head(len(theirs))
        first, theirs = (t.sort_values(["g", "term"], kind="stable") for t in (first, theirs))
        same(first[["estimate", "std_error"]], theirs[["estimate", "std_error"]], 1e-4, 1e-6)

    return Peer("statsmodels loop", run, check, target, scale=len(keys) / SAMPLE)


def summary_loop(data: pd.DataFrame, formulas: list[str], step: int, target: float) -> Peer:
    """Return a statsmodels loop over every `step`-th formula."""

    def run() -> list[tuple[float, ...]]:
        results = (smf.ols(text, data).fit() for text in formulas[::step])
        return [(r.rsquared, r.fvalue, r.llf, r.aic + 2) for r in results]

    def check(ours: pd.DataFrame, theirs: Any) -> None:
        same(ours[["r_squared", "statistic", "log_lik", "aic"]][::step], theirs)

    return Peer("statsmodels loop", run, check, target, len(formulas) / len(formulas[::step]))


def tidy_by_group(data: pd.DataFrame, text: str, **options: Any) -> Callable[[], pd.DataFrame]:
    """Return our call, as a user writes it."""
    return lambda: data.groupby("g").pipe(tm.batch_fit, text, output="tidy", **options)


def grouped_ols(rows: int, width: int, groups: int, target: float) -> Case:
    import polars as pl
    import polars_ds as pds

    data, text = frame(rows, width, groups), formula("y", width)

    def polars() -> Any:
        report = pds.lin_reg_report(*names(width), target="y", add_bias=True).alias("report")
        table = pl.from_pandas(data[["g", "y", *names(width)]]).group_by("g").agg(report)
        return table.sort("g").explode("report").unnest("report").to_pandas()

    def check(ours: pd.DataFrame, theirs: pd.DataFrame) -> None:
        for mine, other in [("estimate", "beta"), ("std_error", "std_err")]:
            same(ours[mine], np.roll(theirs[other].to_numpy().reshape(groups, -1), 1, axis=1))

    loop = group_loop(data, lambda own: smf.ols(text, own).fit(), None)
    return Case(tidy_by_group(data, text), [Peer("polars-ds", polars, check, target), loop])


for size, width, count in [(100, 5, GROUPS), (30, 2, 20_000), (200, 12, 3_000), (1_000, 3, 1_000)]:
    workload(f"OLS tidy, {count:,} groups of about {size:,} rows, {width} predictors")(
        functools.partial(grouped_ols, size * count, width, count, 12)
    )


def grouped_glm(outcome: str, family: str, summary: str, their_family: Any, target: float) -> Case:
    import polars as pl
    import polars_statistics as ps

    data, text = frame(ROWS, 5, GROUPS), formula(outcome, 5)

    def polars() -> Any:
        report = getattr(ps, summary)(outcome, *names(5)).alias("report")
        table = pl.from_pandas(data[["g", outcome, *names(5)]]).group_by("g").agg(report)
        return table.sort("g").explode("report").unnest("report").to_pandas()

    def check(ours: pd.DataFrame, theirs: pd.DataFrame) -> None:
        # Its Poisson errors are scaled by an estimated dispersion; the loop checks ours.
        same(ours["estimate"], theirs["estimate"], 1e-4, 1e-5)

    loop = group_loop(data, lambda rows: smf.glm(text, rows, family=their_family()).fit(), None)
    peers = [Peer("polars-statistics", polars, check, target), loop]
    return Case(tidy_by_group(data, text, family=family), peers)


@workload("logit tidy, 10,000 groups of about 100 rows, 5 predictors")
def grouped_logit() -> Case:
    return grouped_glm("event", "binomial", "logistic_summary", sm.families.Binomial, 20)


@workload("Poisson tidy, same shape")
def grouped_poisson() -> Case:
    return grouped_glm("count", "poisson", "poisson_summary", sm.families.Poisson, 15)


@workload("multinomial tidy, 3 classes, same shape")
def grouped_multinomial() -> Case:
    data, text = frame(ROWS, 5, GROUPS), formula("choice", 5)
    loop = group_loop(data, lambda rows: smf.mnlogit(text, rows).fit(disp=0), 150)
    return Case(tidy_by_group(data, text, model="mnlogit"), [loop])


@workload("OLS tidy, same size, with text keys, an interaction, a log and gaps")
def grouped_messy() -> Case:
    data, text = messy_frame(ROWS, GROUPS), "y ~ x0 * region + x1 + x2 + np.log(z)"
    loop = group_loop(data, lambda rows: smf.ols(text, rows).fit(), 250)
    return Case(tidy_by_group(data, text), [loop])


@workload("glance of 1,023 subsets of 10 predictors, 100,000 rows")
def subsets() -> Case:
    data, formulas = frame(100_000, 10), tm.subset_formulas("y", names(10))
    return Case(lambda: tm.batch_fit(data, formulas), [summary_loop(data, formulas, 33, 100)])


@workload("glance of 2,000 outcomes on one right side, 5,000 rows")
def outcomes() -> Case:
    data = frame(5_000, 5)
    noise = np.random.default_rng(2).normal(size=(5_000, 2_000))
    many = pd.DataFrame(noise + data[["y"]].to_numpy()).add_prefix("y")
    data = pd.concat([data, many], axis=1)
    formulas = [formula(name, 5) for name in many]
    return Case(lambda: tm.batch_fit(data, formulas), [summary_loop(data, formulas, 40, 30)])


def same_table(ours: pd.DataFrame, theirs: Any) -> None:
    """Check estimates and standard errors, which are the peer's first two columns."""
    same(ours[["estimate", "std_error"]], theirs.iloc[:, :2], 1e-3, 1e-5)


@workload("one logit, 1,000,000 x 20, tidy")
def large_logit() -> Case:
    from glum import GeneralizedLinearRegressor

    data, text = frame(ROWS, 20), formula("event", 20)

    def glum() -> Any:
        x, y = data[names(20)], data["event"]
        model = GeneralizedLinearRegressor(family="binomial", alpha=0, robust=False).fit(x, y)
        return model.coef_table(x, y, dispersion=1.0)

    def statsmodels() -> Any:
        return coefficients(smf.logit(text, data).fit(disp=0)).set_index("term")

    peers = [Peer("glum", glum, same_table, 2), Peer("statsmodels", statsmodels, same_table)]
    return Case(lambda: tm.fit(data, text, family="binomial").tidy(), peers)


@workload("one OLS, 1,000,000 x 20, tidy")
def large_ols() -> Case:
    import pyfixest

    data, text = frame(ROWS, 20), formula("y", 20)

    def statsmodels() -> Any:
        return coefficients(smf.ols(text, data).fit()).set_index("term")

    peers = [
        Peer("pyfixest", lambda: pyfixest.feols(text, data, vcov="iid").tidy(), same_table, 5),
        Peer("statsmodels", statsmodels, same_table, 5),
    ]
    return Case(lambda: tm.fit(data, text).tidy(), peers)


@workload("mtcars by cyl, glance")
def small_batch() -> Case:
    cars, text = tm.datasets.mtcars(), "mpg ~ hp + wt + disp + carb"

    def loop() -> pd.DataFrame:
        results = {key: smf.ols(text, rows).fit() for key, rows in cars.groupby("cyl")}
        rows = [(k, r.rsquared, r.fvalue, r.f_pvalue, r.llf, r.aic) for k, r in results.items()]
        return pd.DataFrame(
            rows, columns=["cyl", "r_squared", "statistic", "p_value", "llf", "aic"]
        )

    def check(ours: pd.DataFrame, theirs: pd.DataFrame) -> None:
        same(ours[["r_squared", "p_value"]], theirs[["r_squared", "p_value"]])

    peer = Peer("statsmodels loop", loop, check, 3)
    return Case(lambda: cars.groupby("cyl").pipe(tm.batch_fit, text), [peer])


@workload("fit and augment with every influence column, 1,000,000 x 5")
def large_augment() -> Case:
    data, text = frame(ROWS, 5), formula("y", 5)

    def check(ours: pd.DataFrame, result: Any) -> None:
        same(ours[".resid"], result.resid)

    peer = Peer("statsmodels' fit alone", lambda: smf.ols(text, data).fit(), check, 0.5)
    return Case(lambda: tm.fit(data, text).augment(), [peer])
