"""A transformer beside an outcome that it reads, and beside the levels of absorbed effects."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_selection import SelectKBest
from sklearn.preprocessing import StandardScaler

import tidymodels_py as tm
from tests.models.examples import DATA


@pytest.mark.parametrize("formula", ["y ~ x + u | id", "y ~ x + u + (1 | id)"])
def test_scaling_leaves_the_predictions_of_each_level(formula):
    scaled, new = tm.fit(DATA, formula, preprocess=StandardScaler()), DATA.iloc[::7]
    assert_allclose(scaled.predict(new), tm.fit(DATA, formula).predict(new), atol=1e-6)


def test_a_selector_learns_from_the_rows_that_have_a_class():
    data = DATA[["event", "x", "u"]].assign(event=np.where(DATA["event"], "yes", "no"))
    data["event"] = data["event"].mask(DATA["id"] == 0)
    chosen = tm.fit(data, "event ~ .", family="binomial", preprocess=SelectKBest(k=1))
    alone = tm.fit(data, "event ~ x", family="binomial")
    assert_allclose(chosen.tidy()["estimate"], alone.tidy()["estimate"])
