"""The rarer spellings in a formula give the columns that they stand for."""

import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tidymodels_py as tm
from tests.support.simulated import DATA

DAYS = pd.to_timedelta(DATA.time, "D")
FRAME = DATA.assign(day=pd.Timestamp("2024-01-01") + DAYS, half=DATA.x > 0)
ENV = {"start": datetime.date(2024, 1, 3), "counts": np.array([1, 2])}


@pytest.mark.parametrize(
    ("term", "plain"),
    [
        ("I(cut(x, 3, labels=FALSE))", "I(pd.cut(x, 3, labels=False) + 1)"),
        ("pd.cut(x, [-9, 0, 9])", "half"),
        ("I(half and w > 1)", "I(half & (w > 1))"),
        ("I(x).abs()", "abs(x)"),
        ("poly(x, 2, raw=T)", "x + I(x^2)"),
        ("I(id %in% range(5))", "I(id < 5)"),
        ("standardize(x)", "I((x - mean(x)) / x.std(ddof=0))"),
        ("I(day - start)", "I(time - 2)"),
        ("I(day > mean(day))", "I(time > mean(time))"),
        ("I(x * (1 < 2))", "x"),
        ("I(x * (counts * 2)[1])", "I(4 * x)"),
        ("C(k, Treatment(-1))", "relevel(factor(k), 'c')"),
    ],
)
def test_a_term_equals_its_plain_spelling(term, plain):
    ours, expected = (tm.fit(FRAME, f"y ~ {own}", env=ENV).tidy() for own in (term, plain))
    assert_allclose(ours.estimate, expected.estimate, rtol=1e-8)
