"""Absorbed effects, beside pyfixest and R's fixest. The latter runs if `Rscript` is there."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import tidymodels_py as tm

from .data import names
from .growth import tenth, with_memory
from .harness import Case, Peer, same, workload

TERMS = " + ".join(names(5))
ROWS = 2_000_000

# Reads columns of doubles, fits twice on all cores, and prints the best time and the table.
R_FIXEST = """
suppressMessages(library(fixest)); setFixest_notes(FALSE); setFixest_nthreads(0)
a <- commandArgs(TRUE); columns <- strsplit(a[2], ",")[[1]]
d <- as.data.frame(matrix(readBin(a[1], "double", file.size(a[1]) / 8), ncol = length(columns)))
names(d) <- columns; d$unit <- as.integer(d$unit); d$other <- as.integer(d$other)
best <- Inf
for (run in 1:2) if (run == 1 || best < 2) best <- min(best, system.time(
  table <- coeftable(get(a[3])(as.formula(a[4]), d, cluster = ~unit)))[["elapsed"]])
cat(format(c(best, t(table[, 1:2])), digits = 15))
"""


def with_outcomes(unit: np.ndarray, other: np.ndarray) -> pd.DataFrame:
    """Return shuffled rows whose predictors and outcomes depend on both factors."""
    rng, rows = np.random.default_rng(1), len(unit)
    effects = rng.normal(size=unit.max() + 1)[unit] + rng.normal(size=other.max() + 1)[other]
    x = rng.normal(size=(5, rows)) + effects / 2
    eta = np.linspace(-0.2, 0.3, 5) @ x + effects / 2
    columns = dict(zip(names(5), x, strict=True), unit=unit, other=other)
    data = pd.DataFrame(columns | {"y": eta + rng.normal(size=rows), "n": rng.poisson(np.exp(eta))})
    return data.sample(frac=1, random_state=0, ignore_index=True)


def crossed(rows: int) -> pd.DataFrame:
    """Twenty rows a unit, each in any of 200 periods."""
    rng = np.random.default_rng(0)
    return with_outcomes(rng.integers(0, rows // 20, rows), rng.integers(0, 200, rows))


def workers(rows: int, nearby: bool) -> pd.DataFrame:
    """Ten years a worker, ten workers a firm. One in five moves once, perhaps only `nearby`."""
    rng, count, firms = np.random.default_rng(0), rows // 10, rows // 100
    first = rng.integers(0, firms, count)
    second = (first + rng.integers(1, 4 if nearby else firms, count)) % firms
    leaves = np.where(rng.random(count) < 0.2, rng.integers(1, 10, count), 10)
    firm = np.where(np.arange(10) < leaves[:, None], first[:, None], second[:, None])
    return with_outcomes(np.arange(count).repeat(10), firm.ravel())


def ours(data: pd.DataFrame, formula: str, **options: Any) -> Callable[[], pd.DataFrame]:
    return lambda: tm.fit(data, formula, cluster="unit", **options).tidy()


def check(table: pd.DataFrame, theirs: Any) -> None:
    # The peers stop at looser tolerances, and pyfixest counts degrees of freedom its own way.
    same(table[["estimate", "std_error"]], theirs, rtol=1e-3, atol=1e-6)


def peers(
    data: pd.DataFrame, formula: str, name: str, targets: tuple[float, float], lsmr: bool = False
) -> list[Peer]:
    import pyfixest

    # Its default, alternating projections, crawls on workers and firms.
    options = {"demeaner": pyfixest.LsmrDemeaner()} if lsmr else {}

    def in_python() -> Any:
        fit = getattr(pyfixest, name)(formula, data, vcov={"CRV1": "unit"}, **options)
        return np.column_stack([fit.coef(), fit.se()])

    def in_r() -> tuple[float, Any]:
        with tempfile.TemporaryDirectory() as folder:
            data.to_numpy(float).T.tofile(path := Path(folder) / "columns")
            command = ["Rscript", "-e", R_FIXEST, str(path), ",".join(data), name, formula]
            printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        seconds, *table = map(float, printed.split())
        return seconds, table

    found = [Peer("pyfixest with LSMR" if lsmr else "pyfixest", in_python, check, targets[0])]
    if shutil.which("Rscript"):
        found.append(Peer("R's fixest", in_r, check, targets[1], self_timed=True))
    return found


def large(
    make: Callable[[int], pd.DataFrame],
    targets: tuple[float, float],
    poisson: bool = False,
    lsmr: bool = False,
) -> Case:
    outcome, unused = ("n", "y") if poisson else ("y", "n")
    formula, options = (
        f"{outcome} ~ {TERMS} | unit + other",
        {"family": "poisson"} if poisson else {},
    )
    data, small = (make(rows).drop(columns=unused) for rows in (ROWS, ROWS // 10))
    others = peers(data, formula, "fepois" if poisson else "feols", targets, lsmr)
    run, little = (ours(own, formula, **options) for own in (data, small))
    return with_memory(run, data, *others, tenth(little))


@workload("OLS, 2,000,000 x 5, 100,000 and 200 effects, clustered")
def least_squares() -> Case:
    return large(crossed, (6, 2))


@workload("Poisson, 2,000,000 x 5, 100,000 and 200 effects, clustered")
def poisson() -> Case:
    return large(crossed, (2, 2), poisson=True)


@workload("200,000 workers and 20,000 firms, few movers, to any firm")
def few_movers() -> Case:
    return large(lambda rows: workers(rows, nearby=False), (1, 1), lsmr=True)


@workload("20,000 workers and 2,000 firms, few movers, to nearby firms only")
def nearby_movers() -> Case:
    return large(lambda rows: workers(rows // 10, nearby=True), (1, 1), lsmr=True)


@workload("5,000 panels of 20 units and 10 periods, by group")
def small_panels() -> Case:
    import pyfixest

    formula, sample = f"y ~ {TERMS} | unit + other", 25

    def panels(count: int) -> pd.DataFrame:
        cell = np.flatnonzero(np.random.default_rng(0).random(count * 200) < 0.9)
        data = with_outcomes(cell // 10, cell % 10).drop(columns="n")
        return data.assign(g=data.unit // 20)

    def batch(data: pd.DataFrame) -> Callable[[], pd.DataFrame]:
        return lambda: tm.batch_fit(data, formula, by="g", output="tidy")

    data = panels(5_000)
    some = [rows for _, rows in data[data.g < sample].groupby("g")]

    def loop() -> Any:
        tables = [pyfixest.feols(formula, rows, vcov="iid").tidy() for rows in some]
        return pd.concat(tables).iloc[:, :2]

    peer = Peer("pyfixest loop", loop, lambda a, b: check(a[: len(b)], b), 100, 5_000 / sample)
    return with_memory(batch(data), data, peer, tenth(batch(panels(500))))
