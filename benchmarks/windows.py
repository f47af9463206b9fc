"""Rolling and expanding windows."""

from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.regression.rolling import RollingOLS

import tidymodels_py as tm

from .data import formula, frame, names
from .growth import tenth, with_memory
from .harness import Case, Peer, same, workload

WINDOW, DAYS, SAMPLE = 60, 500, 20


def series(count: int, days: int = DAYS) -> pd.DataFrame:
    """Return so many series, with their rows shuffled."""
    g, day = np.divmod(np.random.default_rng(0).permutation(count * days), days)
    return frame(count * days, 3).assign(g=g, day=day)


def rolling(data: pd.DataFrame, outcome: str = "y", window: Any = WINDOW, **options: Any) -> Any:
    """Return our call, as a user writes it."""
    options |= {"by": "g", "window": window, "order": "day", "output": "tidy"}
    return lambda: tm.batch_fit(data, formula(outcome, 3), **options)


def same_start(ours: pd.DataFrame, theirs: np.ndarray) -> None:
    """Check the first fits against (estimate, std_error, p_value) rows."""
    same(ours[["estimate", "std_error", "p_value"]].head(len(theirs)), theirs, 1e-4, 1e-6)


@workload("rolling OLS tidy, 2,000 series of 500 rows, window 60, 3 predictors")
def rolling_ols() -> Case:
    data = series(2_000)
    sample = data[data["g"] < SAMPLE].sort_values("day")

    def loop() -> np.ndarray:
        tables = []
        for _, rows in sample.groupby("g"):
            fits = RollingOLS(rows["y"], sm.add_constant(rows[names(3)]), WINDOW).fit(use_t=True)
            tables.append(np.dstack([fits.params, fits.bse, fits.pvalues])[WINDOW - 1 :])
        return np.concatenate(tables).reshape(-1, 3)

    peers = [
        Peer("RollingOLS loop", loop, same_start, 25, scale=2_000 / SAMPLE),
        tenth(rolling(series(200))),
    ]
    return with_memory(rolling(data), data[["g", "day", "y", *names(3)]], *peers)


@workload("expanding OLS tidy, one series of 1,000,000 rows")
def expanding_ols() -> Case:
    large, small = series(1, 1_000_000), series(1, 100_000)
    run, peer = (rolling(data, window="expanding", min_rows=WINDOW) for data in (large, small))
    return with_memory(run, large[["g", "day", "y", *names(3)]], tenth(peer))


@workload("rolling logit tidy, 100 series of 500 rows, window 120")
def rolling_logit() -> Case:
    data, window = series(100), 120
    first = data[data["g"] == 0].sort_values("day")

    def loop() -> np.ndarray:
        windows = (first.iloc[start : start + window] for start in range(SAMPLE))
        fits = (smf.logit(formula("event", 3), rows).fit(disp=0) for rows in windows)
        return np.concatenate([np.column_stack([f.params, f.bse, f.pvalues]) for f in fits])

    peer = Peer("statsmodels loop", loop, same_start, 100, 100 * (DAYS - window + 1) / SAMPLE)
    run = rolling(data, "event", window, family="binomial")
    return with_memory(run, data[["g", "day", "event", *names(3)]], peer)
