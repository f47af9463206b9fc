"""Data for windows, and the loop of stand-alone fits that they must equal."""

import numpy as np
import pandas as pd
from pandas.testing import assert_frame_equal

import tidymodels_py as tm


def series(rows=(40, 25), seed=0):
    """Return a few series with uneven days, in shuffled order."""
    rng, count = np.random.default_rng(seed), sum(rows)
    data = pd.DataFrame(rng.normal(size=(count, 3)), columns=["x", "z", "noise"])
    data["g"] = np.repeat(list("abcdef")[: len(rows)], rows)
    data["t"] = np.concatenate([rng.integers(1, 4, size).cumsum() for size in rows])
    data["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(data.t, unit="D")
    data["y"] = 1 + data.x - data.z + data.noise
    data["count"] = rng.poisson(np.exp(1 + 0.3 * data.x))
    data["f"] = rng.choice(["p", "q", "r"], count, p=[0.15, 0.45, 0.4])
    data["w"] = rng.uniform(0.5, 2, count)
    data["unit"] = rng.integers(0, 4, count)
    return data.sample(frac=1, random_state=seed)


def each_window(data, window, order="t", min_rows=None):
    """Yield the group, the last value of `order`, and the rows of every window."""
    least = min_rows or (window if isinstance(window, int) else 1)
    for key, own in data.sort_values(order, kind="stable").groupby("g"):
        for end in own[order].unique():
            rows = own[own[order] <= end]
            if isinstance(window, int):
                rows = rows.tail(window)
            elif window != "expanding":
                span = pd.Timedelta(window) if isinstance(window, str) else window
                rows = rows[rows[order] > end - span]
            if len(rows) >= least:
                yield key, end, rows


def stacked(data, window, order="t", min_rows=None):
    """Return the rows of every window, with the column `end` to group them by."""
    windows = each_window(data, window, order, min_rows)
    return pd.concat([rows.assign(end=end) for _, end, rows in windows], ignore_index=True)


def assert_like_stacked(data, formulas, window, order="t", min_rows=None, **options):
    """Check a table against the one from windows that were expanded by hand."""
    rows = stacked(data, window, order, min_rows)
    expected = tm.batch_fit(rows, formulas, by=["g", "end"], **options)
    table = tm.batch_fit(
        data, formulas, by="g", window=window, order=order, min_rows=min_rows, **options
    )
    assert_frame_equal(table, expected.rename(columns={"end": order}), rtol=1e-6, atol=1e-9)
    return table
