"""Windows that cannot be made, or found for new rows, are refused."""

import numpy as np
import pandas as pd
import pytest

import tidymodels_py as tm
from tests.support.refusals import refusals
from tests.support.simulated import DATA

SERIES = DATA.assign(t=np.arange(len(DATA)))
WINDOW = {"window": 150, "order": "t"}


def of_dask():
    frame = pytest.importorskip("dask.dataframe").from_pandas(SERIES, npartitions=1)
    return tm.batch_fit(frame, "y ~ x", **WINDOW)


test_refusals = refusals(
    {
        tm.ArgumentError: {"window does not take a Dask frame": of_dask},
        tm.DataError: {
            "no rows, and so no windows": lambda: tm.fit(SERIES.head(0), "y ~ x", **WINDOW),
            "in newdata, but int64 in the fitted data": lambda: tm.fit(
                SERIES, "y ~ x", **WINDOW
            ).augment(newdata=DATA.assign(t=pd.Timestamp("2024-01-01"))),
            "has other levels in the windows": lambda: tm.fit(
                SERIES, "cut(x, 3) ~ w", model="one_vs_rest", window=20, order="t"
            ),
        },
    }
)
