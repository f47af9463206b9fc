"""Imputation, pooling, meta-analysis, subgroups and DeLong's intervals."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from scipy import optimize, stats
from statsmodels.imputation.mice import MICEData
from statsmodels.stats.meta_analysis import combine_effects

import tidymodels_py as tm

from .data import formula, frame, names
from .harness import Case, Peer, same, workload

GROUPS, SAMPLE = 5_000, 10


def grouped(rows: int) -> pd.DataFrame:
    """Return `GROUPS` groups of so many rows."""
    return frame(GROUPS * rows, 3).assign(g=np.arange(GROUPS * rows) // rows)


def loop_peer(name: str, data: pd.DataFrame, one: Callable[..., Any], columns: list[str]) -> Peer:
    """Return a loop over the first groups, whose rows are checked against the first of ours."""
    sample = data[data["g"] < SAMPLE]

    def loop() -> np.ndarray:
        return np.vstack([one(rows) for _, rows in sample.groupby("g")])

    return Peer(name, loop, starts_with(columns), 100, GROUPS / SAMPLE)


def starts_with(columns: list[str]) -> Callable[[pd.DataFrame, np.ndarray], None]:
    """Return the check that some columns of our first rows are the peer's."""
    return lambda ours, theirs: same(ours[columns].head(len(theirs)).fillna(0), theirs, 1e-4, 1e-6)


# impute


def with_gaps(data: pd.DataFrame) -> pd.DataFrame:
    """Return the outcome and the predictors, of which two lack a fifth of their values."""
    rng = np.random.default_rng(1)
    gappy = {name: data[name].mask(rng.random(len(data)) < 0.2) for name in names(2)}
    return data.filter(["g", "y", *names(3)]).assign(**gappy)


def mice_data(data: pd.DataFrame, times: int = 5, iterations: int = 5) -> pd.DataFrame:
    """Return statsmodels' copies, after as many sweeps as ours."""
    chain, copies = MICEData(data.drop(columns="g", errors="ignore"), k_pmm=5), []
    for _ in range(times):
        chain.update_all(iterations)
        copies.append(chain.data.copy())
    return pd.concat(copies)


def same_correlations(ours: pd.DataFrame, theirs: pd.DataFrame) -> None:
    """Check random copies, by the correlations that they keep."""
    same(ours[theirs.columns].corr(), theirs.corr(), 0, 5 / np.sqrt(len(theirs)))


@workload("impute, 50,000 rows, 5 copies of 5 sweeps")
def impute_large() -> Case:
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    data = with_gaps(frame(50_000, 3))

    def iterative() -> pd.DataFrame:
        options = {"sample_posterior": True, "max_iter": 5, "skip_complete": True}
        copies = [IterativeImputer(random_state=i, **options).fit_transform(data) for i in range(5)]
        return pd.DataFrame(np.vstack(copies), columns=data.columns)

    peers = [
        Peer("statsmodels' MICEData", lambda: mice_data(data, 1), same_correlations, 2, 5),
        Peer("scikit-learn's IterativeImputer", iterative, same_correlations, 2),
    ]
    return Case(lambda: tm.impute(data, 5, 1, iterations=5), peers)


@workload("impute, 5,000 groups of 50 rows, 5 copies of 5 sweeps")
def impute_groups() -> Case:
    data = with_gaps(grouped(50))

    def loop() -> pd.DataFrame:
        return pd.concat(mice_data(rows) for _, rows in data[data["g"] < 2].groupby("g"))

    def check(ours: pd.DataFrame, theirs: pd.DataFrame) -> None:
        same_correlations(ours[ours["g"] < 2], theirs)

    peer = Peer("MICEData loop", loop, check, 100, GROUPS / 2)
    return Case(lambda: tm.impute(data, 5, 1, by="g", iterations=5), [peer])


# pool


def rubin(copies: pd.DataFrame) -> np.ndarray:
    """Return the estimates, errors and p-values of statsmodels' fits, pooled by the textbook."""
    fits = [smf.ols(formula("y", 3), rows).fit() for _, rows in copies.groupby("imputation")]
    m, n, estimates = len(fits), fits[0].df_resid, np.array([fit.params for fit in fits])
    between = (1 + 1 / m) * estimates.var(axis=0, ddof=1)
    total = np.mean([fit.bse**2 for fit in fits], axis=0) + between
    share, mean = between / total, estimates.mean(axis=0)
    df = 1 / (share**2 / (m - 1) + (n + 3) / (n + 1) / n / (1 - share))
    return np.column_stack([mean, total**0.5, 2 * stats.t.sf(abs(mean) / total**0.5, df)])


TESTS = ["estimate", "std_error", "p_value"]


@workload("fit and pool, 5 copies of 200,000 rows")
def pool_large() -> Case:
    copies = tm.impute(with_gaps(frame(200_000, 3)), 5, 1, iterations=1)
    peer = Peer("statsmodels loop", lambda: rubin(copies), starts_with(TESTS), 2)
    return Case(lambda: tm.pool(tm.fit(copies, formula("y", 3), by="imputation")), [peer])


@workload("fit and pool, 5 copies of 5,000 groups of 50 rows")
def pool_groups() -> Case:
    copies = tm.impute(with_gaps(grouped(50)), 5, 1, by="g", iterations=1)
    peer = loop_peer("statsmodels loop", copies, rubin, TESTS)
    return Case(lambda: tm.pool(tm.fit(copies, formula("y", 3), by=["g", "imputation"])), [peer])


# meta_analysis


def studies(rows: int) -> pd.DataFrame:
    """Return noisy estimates of true values that differ."""
    rng = np.random.default_rng(0)
    error = np.exp(rng.normal(size=rows) / 2)
    return pd.DataFrame({"estimate": rng.normal(1, np.hypot(error, 0.7)), "std_error": error})


def reml(table: pd.DataFrame) -> np.ndarray:
    """Return the pooled estimate and its error. statsmodels has no REML, so this is SciPy's."""
    y, v = table["estimate"].to_numpy(), table["std_error"].to_numpy() ** 2

    def criterion(tau_squared: float) -> float:
        w = 1 / (v + tau_squared)
        return w @ (y - w @ y / w.sum()) ** 2 - np.log(w).sum() + np.log(w.sum())

    best = optimize.minimize_scalar(criterion, bounds=(0, 10 * y.var()), options={"xatol": 1e-8})
    w = 1 / (v + best.x)
    return np.array([[w @ y / w.sum(), w.sum() ** -0.5]])


def paule_mandel(table: pd.DataFrame) -> np.ndarray:
    """Return the same from statsmodels' iterated estimator, which is near REML's."""
    result = combine_effects(table["estimate"].to_numpy(), table["std_error"].to_numpy() ** 2)
    return np.array([[result.mean_effect_re, result.sd_eff_w_re]])


def near(ours: pd.DataFrame, theirs: np.ndarray) -> None:
    """Check that the first estimates and errors differ by no more than two estimators do."""
    same(ours[TESTS[:2]].head(len(theirs)), theirs, 0, 0.3 * theirs[:, 1].max())


@workload("meta_analysis, 500,000 rows")
def meta_large() -> Case:
    table = studies(500_000)
    peers = [
        Peer("statsmodels, not REML", lambda: paule_mandel(table), near, 2),
        Peer("REML with SciPy", lambda: reml(table), starts_with(TESTS[:2]), 2),
    ]
    return Case(lambda: tm.meta_analysis(table).tidy(), peers)


@workload("meta_analysis, 5,000 pools of 20 rows")
def meta_groups() -> Case:
    table = studies(GROUPS * 20).assign(g=np.arange(GROUPS * 20) // 20)
    peers = [
        replace(loop_peer("statsmodels loop, not REML", table, paule_mandel, []), check=near),
        loop_peer("SciPy loop", table, reml, TESTS[:2]),
    ]
    return Case(lambda: tm.meta_analysis(table, by="g").tidy(), peers)


# subgroups

COLUMNS = ["sex", "band"]
LOGIT = {"family": "binomial", "conf_method": "wald"}
EFFECTS = ["estimate", "std_error", "p_interaction"]


def with_subgroups(data: pd.DataFrame) -> pd.DataFrame:
    """Add a column of two levels and one of three."""
    row = np.arange(len(data))
    return data.assign(sex=np.array(["f", "m"])[row % 2], band=row % 3)


def subgroup_loop(data: pd.DataFrame) -> np.ndarray:
    """Return the subgroup table of a logistic model, from statsmodels."""
    text, variable = formula("event", 3), names(1)[0]

    def effect(rows: pd.DataFrame, p: float) -> list[float]:
        fit = smf.logit(text, rows).fit(disp=0)
        return [fit.params[variable], fit.bse[variable], p]

    table = [effect(data, 0)]
    for column in COLUMNS:
        added = f"C({column})", f"{variable} * C({column})"
        small, large = (smf.logit(f"{text} + {terms}", data).fit(disp=0) for terms in added)
        p = stats.chi2.sf(2 * (large.llf - small.llf), large.df_model - small.df_model)
        table += [effect(rows, p) for _, rows in data.groupby(column)]
    return np.array(table)


@workload("subgroups, logit, 100,000 rows, 2 columns")
def subgroups_large() -> Case:
    data = with_subgroups(frame(100_000, 3))
    peer = Peer("statsmodels loop", lambda: subgroup_loop(data), starts_with(EFFECTS), 2)
    asked = formula("event", 3), names(1)[0], COLUMNS
    return Case(lambda: tm.subgroups(data, *asked, **LOGIT), [peer])


@workload("subgroups, logit, 5,000 groups of 180 rows, 2 columns")
def subgroups_groups() -> Case:
    data = with_subgroups(grouped(180))
    peer = loop_peer("statsmodels loop", data, subgroup_loop, EFFECTS)
    asked = formula("event", 3), names(1)[0], COLUMNS
    return Case(lambda: tm.subgroups(data, *asked, by="g", **LOGIT), [peer])


# roc_auc


def delong(data: pd.DataFrame) -> np.ndarray:
    """Return the area and its error, from SciPy's midranks."""
    score, event = data["y"].to_numpy(), data["event"].to_numpy() == 1
    ranks = stats.rankdata(score)
    beaten = [(ranks[c] - stats.rankdata(score[c])) / (~c).sum() for c in (event, ~event)]
    return np.array([[beaten[0].mean(), sum(b.var(ddof=1) / len(b) for b in beaten) ** 0.5]])


def sklearn_area(data: pd.DataFrame) -> np.ndarray:
    """Return the area alone."""
    from sklearn.metrics import roc_auc_score

    return np.array([[roc_auc_score(data["event"], data["y"])]])


@workload("roc_auc, 1,000,000 rows")
def auc_large() -> Case:
    data = frame(1_000_000, 3)
    peers = [
        Peer("DeLong with SciPy", lambda: delong(data), starts_with(TESTS[:2]), 2),
        Peer("scikit-learn, no error", lambda: sklearn_area(data), starts_with(TESTS[:1]), 2),
    ]
    return Case(lambda: tm.roc_auc(data, "event", "y"), peers)


@workload("roc_auc, 5,000 groups of 100 rows")
def auc_groups() -> Case:
    data = grouped(100)
    peers = [
        loop_peer("SciPy loop", data, delong, TESTS[:2]),
        loop_peer("scikit-learn loop, no error", data, sklearn_area, TESTS[:1]),
    ]
    return Case(lambda: tm.roc_auc(data, "event", "y", by="g"), peers)
