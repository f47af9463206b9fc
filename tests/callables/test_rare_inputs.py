"""Callable models with undefined terms, and with results that the verbs cannot read."""

import pickle

import pytest
import statsmodels.formula.api as smf

import tidymodels_py as tm
from tests.support.compare import assert_same_columns
from tests.support.simulated import DATA


class Bare:
    def __init__(self, formula, data):
        self.rows = len(data)


def test_rows_where_a_term_has_no_value_are_counted():
    with pytest.warns(tm.DataWarning, match=f"log.x. is NaN in {(DATA.x < 0).sum()} rows"):
        tm.fit(DATA, "y ~ log(x)", model=smf.ols)


def test_a_term_that_cannot_be_computed_is_named():
    with pytest.raises(tm.TidyModelsError, match=r"log\(k\)"):
        tm.fit(DATA, "y ~ log(k)", model=smf.ols)


def test_an_unknown_result_prints_its_status():
    model = tm.fit(DATA, "y ~ x", model=Bare)
    assert model.result.rows == len(DATA) and "fit_status: ok" in repr(model)


def test_a_pickled_lambda_keeps_the_names_of_its_formula():
    model = tm.fit(DATA, "y ~ x", model=lambda f, d: smf.ols(f + " + np.log(w)", d))
    assert_same_columns(pickle.loads(pickle.dumps(model)).tidy(), model.tidy())
