"""How time and memory grow, awkward shapes, and the slower ways of calling `batch_fit`.

Where the peer is our own plainer or smaller job, the target is the least ratio that is in line.
"""

import subprocess
import sys
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

import tidymodels_py as tm

from .core import GROUPS, ROWS, group_loop, tidy_by_group
from .data import formula, frame, names
from .harness import Case, Peer, duration, same, workload

OLS, LOGIT = formula("y", 5), formula("event", 5)


def with_memory(run: Callable[[], pd.DataFrame], used: pd.DataFrame, *peers: Peer) -> Case:
    """Return a case whose note is its peak memory over the columns used plus the output."""

    def note(output: pd.DataFrame) -> str:
        tracemalloc.start()
        run()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        size = sum(table.memory_usage(deep=True).sum() for table in (used, output))
        return f"peak memory {peak / size:.1f}x"

    return Case(run, list(peers), note)


def tenth(run: Callable[[], Any]) -> Peer:
    """Ten times the work may cost twelve times the time."""
    return Peer("ours on a tenth", run, target=round(10 / 12, 2), scale=10)


def grown(text: str, shape: tuple[int, int], small: tuple[int, int], **options: Any) -> Case:
    large, little = (frame(rows, 5, groups) for rows, groups in (shape, small))
    run, peer = (tidy_by_group(data, text, **options) for data in (large, little))
    return with_memory(run, large[["g", "y", *names(5)]], tenth(peer))


@workload("OLS, 50,000 groups of 100 rows")
def more_groups() -> Case:
    return grown(OLS, (5_000_000, 50_000), (500_000, 5_000))


@workload("OLS, 1,000 groups of 5,000 rows")
def more_rows() -> Case:
    return grown(OLS, (5_000_000, 1_000), (500_000, 1_000))


@workload("OLS, 500,000 groups of about 8 rows")
def tiny_groups() -> Case:
    return grown(OLS, (4_000_000, 500_000), (400_000, 50_000))


@workload("logit, 30,000 groups of 100 rows")
def more_logits() -> Case:
    return grown(LOGIT, (3_000_000, 30_000), (300_000, 3_000), family="binomial")


@workload("10,000 formulas on 10,000 rows")
def more_formulas() -> Case:
    data, formulas = frame(10_000, 14), tm.subset_formulas("y", names(14))
    chosen = list(np.random.default_rng(0).choice(formulas, 10_000, replace=False))
    peer = tenth(lambda: tm.batch_fit(data, chosen[:1_000]))
    return Case(lambda: tm.batch_fit(data, chosen), [peer], most_seconds=0.5)


@workload("logit, one group of 1,000,000 rows among 10,000 of 30")
def lopsided() -> Case:
    one, many = frame(ROWS, 5).assign(g=-1), frame(300_000, 5, GROUPS)
    both = pd.concat([one, many]).sample(frac=1, random_state=0)
    whole, *apart = (tidy_by_group(data, LOGIT, family="binomial") for data in (both, one, many))
    peer = Peer("ours on the two parts", lambda: [run() for run in apart], target=0.7)
    return with_memory(whole, both[["g", "y", *names(5)]], peer)


@workload("logit, 10,000 groups of which 10% separate or fail")
def troubled() -> Case:
    clean = frame(ROWS, 5, GROUPS)
    data, kind = clean.copy(), clean["g"] % 40
    data.loc[kind == 0, "event"] = (data["x0"] > 0) * 1.0
    data.loc[kind == 1, "event"] = 1.0
    data.loc[kind == 2, "x0"] = (data["x0"] > 1) * data["event"]
    data.loc[kind == 3, "x1"] = np.inf
    run, plain = (tidy_by_group(d, LOGIT, family="binomial") for d in (data, clean))
    return Case(run, [Peer("ours with none such", plain, target=0.6)])


@workload("logit with profile intervals, 10,000 groups")
def profiles() -> Case:
    data, family = frame(ROWS, 5, GROUPS), sm.families.Binomial
    loop = group_loop(data, lambda rows: smf.glm(LOGIT, rows, family=family()).fit(), 2)
    loop.name += ", which gives Wald intervals only"
    return Case(tidy_by_group(data, LOGIT, family="binomial", conf_int=True), [loop])


@workload("OLS augment, 10,000 groups")
def augmented() -> Case:
    data = frame(ROWS, 5, GROUPS)
    sample = data[data["g"] < 50]

    def loop() -> pd.Series:
        fits = (smf.ols(OLS, rows).fit() for _, rows in sample.groupby("g"))
        return pd.concat(
            pd.Series(f.get_influence().cooks_distance[0], f.resid.index) for f in fits
        )

    def check(ours: pd.DataFrame, theirs: pd.Series) -> None:
        same(ours.loc[theirs.index, ".cooksd"], theirs)

    def run() -> pd.DataFrame:
        return tm.batch_fit(data, OLS, by="g", output="augment")

    peer = Peer("statsmodels loop", loop, check, 100, scale=GROUPS / 50)
    return with_memory(run, data[["g", "y", *names(5)]], peer)


def learned(text: str, target: float, theirs: str | None = None) -> Case:
    data = frame(ROWS, 5, GROUPS)
    loop = group_loop(data, lambda rows: smf.ols(theirs or text, rows).fit(), target)
    return Case(tidy_by_group(data, text), [loop])


@workload("OLS with center() and x - x.mean(), 10,000 groups")
def centred() -> Case:
    return learned("y ~ center(x0) + I(x1 - x1.mean()) + x2", 100)


@workload("OLS with a spline, 10,000 groups")
def splines() -> Case:
    return learned("y ~ bs(x0, df=5) + x1", 150)


@workload("OLS with cut(), 10,000 groups")
def bins() -> Case:
    return learned("y ~ cut(x0, 4) + x1", 150, "y ~ pd.cut(x0, 4) + x1")


@workload("import tidymodels_py")
def importing() -> Case:
    code = "import pandas, timeit; print(timeit.timeit('import tidymodels_py', number=1))"

    def added() -> float:
        return float(subprocess.check_output([sys.executable, "-c", code]))

    return Case(added, note=lambda seconds: f"{duration(seconds)} of it after pandas")
