"""Predictions and contrasts where a fit lacks something that the question needs."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import tidymodels_py as tm
from tests.support.simulated import DATA
from tests.support.statsmodels_results import result_of


def test_an_effect_is_listed_for_the_formulas_that_have_its_variable():
    table = tm.average_effects(tm.fit(DATA, ["y ~ x", "y ~ x + w"]), ["x", "w"])
    assert table.term.dropna().tolist() == ["x", "x", "w"]


def test_a_contrast_that_the_absorbed_effects_take_is_nan():
    with pytest.warns(tm.FitWarning):
        table = tm.contrasts(tm.fit(DATA.assign(odd=DATA.id % 2 == 1), "y ~ x + odd | id"), "odd")
    assert table.estimate.isna().all()


def test_a_gap_in_the_offset_is_a_gap_and_no_failure():
    model = tm.fit(DATA, "count ~ x", family="poisson", offset="w")
    table = tm.predictions(model, pd.DataFrame({"x": 0.0, "w": [1, np.nan]}))
    assert table.estimate.isna().tolist() == [False, True]


def test_a_probability_beyond_its_range_is_warned_of():
    model = tm.fit(DATA, "event ~ w", family="binomial", link="log")
    with pytest.warns(tm.DataWarning, match=r"outside \[0, 1\]"):
        tm.predictions(model, tm.grid(w=[-1000, 1000]))


def test_a_hypothesis_without_a_value_is_nan():
    with pytest.warns(tm.FitWarning, match="Some results are NaN"):
        table = tm.hypothesis(result_of("autoreg"), ["log(-1 - const^2)", "const"])
    assert table.estimate.isna().tolist() == [True, False]


@pytest.mark.filterwarnings("ignore")
def test_a_separated_gee_has_infinite_contrasts_with_that_level_only():
    rows = DATA.assign(event=DATA.event.mask(DATA.k == "c", 0))
    result = smf.gee("event ~ k", "id", rows, family=sm.families.Binomial()).fit()
    estimate = tm.contrasts(result, "k").estimate
    assert np.isfinite(estimate[0]) and estimate[1:].tolist() == [-np.inf, -np.inf]


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_a_replicate_that_lacks_a_class_gives_it_no_probability():
    rows = DATA.assign(k=DATA.k.mask(DATA.index < 2, "b2"))
    for prepare in (None, lambda frame: frame):
        draws = tm.bootstrap(rows, "k ~ 1", model="mnlogit", times=40, seed=0, prepare=prepare)
        table = tm.average_predictions(draws).set_index("y_level")
        assert table.conf_low["b2"] == 0 and (table.conf_low.drop("b2") > 0.1).all()


def test_an_ordinal_models_means_take_the_offset_that_is_given():
    model = tm.fit(DATA, "grade ~ k + offset(w)", model="ordinal")
    means = tm.marginal_means(model, "k", by={"w": [2.0]})
    expected = tm.predictions(model, tm.grid(k=list("abc"), w=[2.0]))
    assert_allclose(*(own.sort_values(["k", "y_level"]).estimate for own in (means, expected)))


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_a_bootstrap_of_classes_has_means_and_contrasts():
    rows = DATA.assign(k=DATA.k.mask(DATA.index < 2, "A"))  # a baseline that some replicates lack
    draws = tm.bootstrap(rows, "k ~ factor(room)", model="mnlogit", times=40, seed=0)
    means = tm.marginal_means(draws, "room")
    assert_allclose(means.groupby("room").estimate.sum(), 1)
    assert (means.conf_low <= means.estimate + 1e-9).all()
    assert_allclose(*(tm.contrasts(own, "room").estimate for own in (draws, draws.model)))
