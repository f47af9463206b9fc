"""Comparisons of one table with another, and with R's."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import tidymodels_py as tm


def assert_same_numbers(actual, expected, rtol=1e-6, atol=1e-9):
    """Compare the numeric columns of `expected`, whatever their index and dtype."""
    numbers = expected.select_dtypes("number")
    assert len(actual) == len(expected) and len(numbers.columns) > 0
    for name, column in numbers.items():
        assert_allclose(actual[name].astype(float), column.astype(float), rtol, atol, err_msg=name)


def assert_same_columns(actual, expected, rtol=1e-5, atol=1e-7):
    """Compare all the columns of `expected`, whatever their index and dtype."""
    assert len(actual) == len(expected)
    for name, column in expected.items():
        if pd.api.types.is_float_dtype(column):
            assert_allclose(actual[name].astype(float), column, rtol, atol, err_msg=name)
        else:
            known = column.notna().to_numpy()
            assert actual[name].notna().tolist() == known.tolist(), name
            assert actual[name][known].tolist() == column[known].tolist(), name


def r_numbers(values):
    """Read a vector from R's JSON, where NA and Inf are text."""
    return np.array([np.nan if value in ("NA", None) else float(value) for value in values])


def assert_like_r(ours, theirs, tolerance=2e-4):
    """Compare a table with broom's, whose columns and terms have R's names."""
    ours, theirs = tm.broom_names(ours), pd.DataFrame(theirs).drop(columns="_row", errors="ignore")
    ours = ours.rename(columns={".robust.weight": ".robust_weight"})
    if "term" in theirs:
        ours["term"] = ours.term.str.replace(r"\[T\.|\]", "", regex=True)
        theirs["term"] = theirs.term.str.replace("(Intercept)", "Intercept")
        assert sorted(ours.term) == sorted(theirs.term)
        keys = [name for name in ("level", "term") if name in theirs]
        ours, theirs = (t.sort_values(keys, ignore_index=True) for t in (ours, theirs))
    for name, expected in theirs.items():
        got = ours[name].iloc[: len(expected)]
        if expected.dtype.kind not in "if":
            assert got.fillna("").tolist() == expected.fillna("").tolist(), name
        else:
            assert_allclose(got, expected, tolerance, tolerance / 2, err_msg=name)
