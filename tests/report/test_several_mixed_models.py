"""Mixed models with different terms, side by side."""

import numpy as np
import pandas as pd
import pytest

import tidymodels_py as tm

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"a": np.arange(120) % 10, "b": np.arange(120) // 15}).assign(
    x=RNG.normal(size=120), y=lambda d: d.a + d.b + RNG.normal(size=120)
)


def test_the_residual_follows_all_random_rows():
    pytest.importorskip("great_tables")
    models = [tm.fit(DATA, f"y ~ x + (1 | {factor})") for factor in "ab"]
    text = str(tm.regression_table(models))
    assert text.index("a: SD") < text.index("b: SD") < text.index("Residual: SD")


def test_a_dask_frame_warns_that_reml_criteria_do_not_compare():
    frame = pytest.importorskip("dask.dataframe").from_pandas(DATA, npartitions=2)
    with pytest.warns(tm.DataWarning, match="REML"):
        tm.batch_fit(frame, ["y ~ x + (1 | a)", "y ~ 1 + (1 | a)"], output="glance")
