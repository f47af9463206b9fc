"""The bootstrap and matching."""

import io
import math
import shutil
import subprocess
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import tidymodels_py as tm

from .harness import Case, Peer, same, workload

SAMPLE = 20

# Reads the full data as replicate 0, then the replicates; prints its seconds and probabilities.
R_LOOP = """
suppressMessages({library(MatchIt); library(nnet)})
all <- read.csv(file("stdin")); grid <- expand.grid(A = 0:1, period = 1:6)
once <- function(d) {
  match <- function(p) p[matchit(A ~ x1 + x2, p, caliper = 0.25)$weights > 0, ]
  matched <- do.call(rbind, lapply(split(d, d$period), match))
  fit <- multinom(factor(y) ~ A * factor(period), matched, trace = FALSE)
  t(predict(fit, grid, "probs"))
}
samples <- split(all, all$replicate); first <- once(samples[[1]])
seconds <- system.time(found <- sapply(samples[-1], once))[["elapsed"]]
cat(seconds, first, found)
"""


def replicate_rows(data: pd.DataFrame, count: int, **options: Any) -> pd.DataFrame:
    """Return the rows of the first replicates, which do not depend on the model or on `times`."""
    numbered = data.assign(row=np.arange(len(data)))
    drawn = tm.bootstrap(numbered, "row ~ 1", times=count, seed=1, **options).replicates.augment()
    return data.take(drawn["row"]).assign(replicate=drawn["replicate"].to_numpy())


def refit_loop(
    data: pd.DataFrame, fit: Any, term: str, times: int, count: int, target: float | None = None
) -> Peer:
    """Return a statsmodels loop over the first replicates, scaled to all of them."""
    samples = [rows for _, rows in replicate_rows(data, count).groupby("replicate")]

    def check(ours: Any, theirs: list[Any]) -> None:
        # A rare level separates some replicates, and its own coefficients then mean nothing.
        table = ours[0].replicates.tidy().query(f"replicate <= {count} and term == {term!r}")
        same(table["estimate"], theirs, 1e-4, 1e-6)

    def run() -> list[Any]:
        return [fit(rows).params.loc[term] for rows in samples]

    return Peer("statsmodels loop", run, check, target, scale=times / count)


def tidied(data: pd.DataFrame, formula: str, method: str = "percentile", **options: Any) -> Any:
    """Return a bootstrap and its table."""
    boot = tm.bootstrap(data, formula, seed=1, **options)
    return boot, boot.tidy(conf_method=method)


@workload("2,000 refits of the insurance multinomial model")
def insurance() -> Case:
    data = tm.datasets.insurance()
    formula = "product ~ age + household + position_level + gender + absent"
    coded = data.assign(product=pd.factorize(data["product"], sort=True)[0])
    peer = refit_loop(
        coded, lambda d: smf.mnlogit(formula, d).fit(disp=False), "age", 2000, SAMPLE, 20
    )
    return Case(lambda: tidied(data, formula, model="mnlogit"), [peer])


@workload("2,000 refits of OLS on mtcars, BCa")
def small() -> Case:
    data, formula = tm.datasets.mtcars(), "mpg ~ wt + hp"
    peer = refit_loop(data, lambda d: smf.ols(formula, d).fit(), "wt", 2000, SAMPLE)
    return Case(lambda: tidied(data, formula, "bca"), [peer])


def confounded(rows: int) -> pd.DataFrame:
    """Return a treatment that depends on two covariates."""
    rng = np.random.default_rng(0)
    x1, x2 = rng.normal(size=(2, rows))
    treated = x1 - 0.5 * x2 + rng.logistic(size=rows) > 1
    return pd.DataFrame({"A": treated.astype(int), "x1": x1, "x2": x2})


@workload("200 refits of a logit on 100,000 rows, BCa")
def large() -> Case:
    data, formula = confounded(100_000), "A ~ x1 + x2"
    peer = refit_loop(data, lambda d: smf.logit(formula, d).fit(disp=False), "x1", 200, 4)
    return Case(lambda: tidied(data, formula, "bca", family="binomial", times=200), [peer])


@workload("match, fit and predict in 500 replicates")
def matched_bands() -> Case:
    data, grid = tm.datasets.exposure(), tm.grid(A=[0, 1], period=range(1, 7))
    strata, count = ["period", "A"], 10

    def match(rows: pd.DataFrame) -> pd.DataFrame:
        return tm.match_propensity(rows.groupby("period"), "A ~ x1 + x2", caliper=0.25)

    def run() -> tuple[Any, pd.DataFrame]:
        options = {"model": "mnlogit", "strata": strata, "prepare": match, "times": 500, "seed": 1}
        boot = tm.bootstrap(data, "y ~ A * factor(period)", **options)
        return boot, tm.predictions(boot, grid)

    def in_r() -> tuple[float, Any]:
        rows = pd.concat([data.assign(replicate=0), replicate_rows(data, count, strata=strata)])
        command, text = ["Rscript", "-e", R_LOOP], rows.to_csv(index=False)
        done = subprocess.run(command, input=text, capture_output=True, text=True, check=True)
        numbers = np.loadtxt(io.StringIO(done.stdout))
        return float(numbers[0]), numbers[1:]

    def check(ours: tuple[Any, pd.DataFrame], theirs: Any) -> None:
        boot, bands = ours
        each = [tm.predictions(boot.replicates[i + 1], grid)["estimate"] for i in range(count)]
        same([bands["estimate"], *each], theirs, atol=1e-3)

    peer = Peer("R loop with MatchIt and nnet", in_r, check, 3, 500 / count, self_timed=True)
    return Case(run, [peer] if shutil.which("Rscript") else [])


@workload("matching 100,000 rows")
def matching() -> Case:
    def call(rows: int) -> Any:
        data = confounded(rows)
        return lambda: tm.match_propensity(data, "A ~ x1 + x2", caliper=0.25)

    # Growth as n log n gives a ratio of 1, and quadratic growth 0.125.
    scale = 10 * math.log(100_000, 10_000)
    return Case(call(100_000), [Peer("10,000 rows, as n log n", call(10_000), None, 0.7, scale)])
