"""Tests of all slopes at once, and families of adjusted p-values."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.multitest import multipletests

import tidymodels_py as tm
from tests.models.examples import DATA


def test_a_clustered_f_test_holds_its_level():
    rng = np.random.default_rng(1)
    school = np.arange(400 * 400) // 10
    x, y = rng.normal(size=(2, 400 * 40))[:, school] + rng.normal(size=(2, len(school))) / 3
    data = pd.DataFrame({"g": school // 40, "school": school, "x": x, "y": y})
    assert (
        0.03 < (tm.batch_fit(data, "y ~ x", by="g", cluster="school").p_value < 0.05).mean() < 0.1
    )


@pytest.mark.parametrize("options", [{}, {"model": "mnlogit"}, {"model": "ordinal"}])
@pytest.mark.parametrize("robust", [{"cov_type": "HC1"}, {"cluster": "disp"}])
def test_the_overall_test_is_that_against_the_null_model(cars, options, robust):
    null, full = (tm.fit(cars, f, **options, **robust) for f in ("gear ~ 1", "gear ~ mpg + hp"))
    names = ["statistic", "df", "p_value"]
    assert_allclose(full.glance()[names], tm.anova(null, full)[names][1:])


def test_without_an_intercept_every_coefficient_is_tested(cars):
    batch = tm.fit(cars, ["mpg ~ 0 + wt", "mpg ~ 1"], cov_type="HC3")
    assert_allclose(batch.glance().statistic, [batch.tidy().statistic[0] ** 2, np.nan])


def test_the_overall_test_does_not_depend_on_the_origin(cars):
    tests = [
        tm.batch_fit(cars.assign(t=cars.qsec + shift), "mpg ~ t + I(t^2) + I(t^3)", cov_type="HC1")
        for shift in (0, 400)
    ]
    assert_allclose(tests[0].statistic, tests[1].statistic, rtol=1e-5)


@pytest.mark.parametrize("family", ["gaussian", "gamma", "quasipoisson"])
def test_robust_tests_use_t_where_the_scale_is_estimated(cars, family):
    table = tm.fit(cars, "carb ~ wt", family=family, cov_type="HC3").tidy()
    assert_allclose(table.p_value, 2 * stats.t.sf(table.statistic.abs(), 30))


def holm(p):
    return multipletests(p, method="holm")[1]


def test_a_screens_exposures_are_one_family(cars):
    cars = cars.assign(drat=cars.drat.mask(cars.gear == 5))  # one formula lacks a level
    formulas = [f"mpg ~ {x} + wt + factor(gear)" for x in ("qsec", "drat", "hp", "factor(cyl)")]
    table = tm.batch_fit(cars, formulas, output="tidy", p_adjust="holm")
    shared = table.term.str.contains("Intercept|wt|gear")
    for _, family in table.groupby(table.term.where(shared, "exposure")):
        assert_allclose(family.p_adjusted, holm(family.p_value))


def test_a_shared_term_is_a_family_for_each_level_of_the_outcome():
    formulas = ["grade ~ x + u", "grade ~ x + w"]
    table = tm.fit(DATA, formulas, model="mnlogit").tidy(p_adjust="holm")
    shared = table.term.isin(["Intercept", "x"])
    families = (table.term + table.y_level.astype(str)).where(shared, "exposure")
    assert families.nunique() == 5
    for _, family in table.groupby(families):
        assert_allclose(family.p_adjusted, holm(family.p_value))


def test_a_batch_of_one_fit_is_a_single_model(cars):
    table = tm.batch_fit(cars, "mpg ~ wt + hp", output="tidy", p_adjust="holm")
    assert_allclose(table.p_adjusted, holm(table.p_value))


@pytest.mark.parametrize("by", ["am", ["am", "formula"], []])
def test_p_adjust_by_chooses_the_families(cars, by):
    batch = tm.fit(cars, ["mpg ~ wt", "mpg ~ hp"], by="am")
    table = batch.tidy(p_adjust="holm", p_adjust_by=by)
    expected = table.groupby(by or np.zeros(len(table))).p_value.transform(holm)
    assert_allclose(table.p_adjusted, expected)


def test_p_adjust_by_needs_a_column_and_a_method(cars):
    batch = tm.fit(cars, "mpg ~ wt", by="am")
    with pytest.raises(tm.TidyModelsError, match="Did you mean 'term'"):
        batch.tidy(p_adjust="holm", p_adjust_by="terms")
    with pytest.raises(tm.TidyModelsError, match="needs a method"):
        batch.tidy(p_adjust_by="term")
