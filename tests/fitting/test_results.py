"""What a fit and a batch show: selection, the covariance, and nothing of their insides."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import tidymodels_py as tm

CARS = tm.datasets.mtcars()
FORMULAS = {"small": "mpg ~ wt", "large": "mpg ~ poly(wt, 2) + factor(am)"}
either_way = pytest.mark.parametrize("model", [None, smf.ols])


def fitted(data=CARS, formulas=FORMULAS, **options):
    return tm.fit(data, formulas, by="cyl", n_jobs=1, **options)


def test_only_what_users_need_is_public():
    shared = {"tidy", "glance", "augment", "predict", "vcov", "to_statsmodels"}
    for result, own in [(tm.fit(CARS, "mpg ~ wt"), {"formula"}), (fitted(), {"keys"})]:
        assert {name for name in dir(result) if not name.startswith("_")} == shared | own


@either_way
def test_a_selection_equals_the_batch_of_those_rows_and_formulas(model):
    batch, some = fitted(model=model), CARS[CARS.cyl != 6]
    rows = CARS[CARS.cyl == 8]
    large = {"large": FORMULAS["large"]}
    for chosen, expected in [
        (batch[8], fitted(CARS[CARS.cyl == 8], model=model)),
        (batch[:, "large"], fitted(formulas=large, model=model)),
        (batch[batch.glance().cyl != 6], fitted(some, model=model)),
    ]:
        chosen = pickle.loads(pickle.dumps(chosen))
        for verb in (tm.tidy, tm.glance, tm.augment, tm.drop1, lambda m: m.predict(rows)):
            assert_frame_equal(verb(chosen), verb(expected))


def test_the_values_that_a_partial_key_fixes_leave_the_keys():
    batch = fitted()
    assert batch[4].keys() == ["small", "large"]
    assert batch[:, "small"].keys() == [4, 6, 8]
    assert_frame_equal(batch[6]["large"].tidy(), batch[6, "large"].tidy())
    assert 4 not in batch


@either_way
def test_a_mask_may_choose_another_formula_in_each_group(model):
    batch = fitted(model=model)
    chosen = batch[[True, False, False, True, True, False]]
    assert chosen.keys() == [(4, "small"), (6, "large"), (8, "small")]
    assert chosen.glance().name.tolist() == ["small", "large", "small"]
    assert len(chosen.tidy()) == 8 == len(chosen.vcov())
    expected = pd.concat([fit.predict(CARS[CARS.cyl == key[0]]) for key, fit in chosen])
    assert_allclose(chosen.predict(CARS)[".pred"].sort_index(), expected[".pred"].sort_index())
    assert len(chosen.augment()) == len(CARS)
    assert tm.regression_table(chosen, output="frame").shape[1] == 3 + 3
    assert chosen[6].keys() == ["large"] and "3 ok" in repr(chosen)
    with pytest.raises(tm.UnsupportedModelError, match="same formulas in every group"):
        tm.predictions(chosen)


def test_a_mask_from_a_sorted_table_follows_its_index():
    batch = fitted()
    table = batch.glance().sort_values("aic")
    assert batch[table.cyl == 8].keys() == [(8, "small"), (8, "large")]


@pytest.mark.parametrize("key", [5, (4, "huge"), (4, "small", 1), [False] * 6, slice(1, 2), {}])
def test_a_key_that_selects_nothing(key):
    with pytest.raises(tm.NotFoundError, match="has no fit"):
        fitted()[key]


def test_a_mask_of_another_length():
    with pytest.raises(tm.ArgumentError, match="each of the 6 fits"):
        fitted()[CARS.mpg > 20]


def test_replicates_can_be_selected():
    replicates = tm.bootstrap(CARS, "mpg ~ wt", by="am", times=5, seed=1).replicates
    table = replicates.tidy()
    assert_frame_equal(replicates[3].tidy(), table[table.replicate == 3].reset_index(drop=True))
    assert len(replicates[:, 1].augment()) == 5 * 13


def test_vcov_is_statsmodels_and_is_robust_if_the_fit_is():
    for options in ({}, {"cov_type": "HC3"}):
        theirs = smf.ols("mpg ~ wt + hp", CARS).fit(**options).cov_params()
        assert_frame_equal(tm.fit(CARS, "mpg ~ wt + hp", **options).vcov(), theirs)


@either_way
def test_vcov_of_a_batch_stacks_those_of_its_fits(model):
    batch = fitted(model=model)
    stacked = batch.vcov().sort_index()
    for (cyl, name), fit in batch:
        own = fit.vcov()
        assert_allclose(stacked.loc[cyl, name, fit.formula].loc[own.index, own.columns], own)


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_vcov_names_levels_and_has_nan_for_an_aliased_term():
    fit = tm.fit(CARS, "factor(gear) ~ wt + I(2 * wt)", model="mnlogit")
    table, matrix = fit.tidy(), fit.vcov()
    assert matrix.index.tolist() == list(zip(table.y_level, table.term, strict=True))
    assert_allclose(np.sqrt(np.diag(matrix)), table.std_error)
    assert matrix.iloc[2].isna().all()


@pytest.mark.parametrize(
    "function",
    [tm.vif, tm.drop1, tm.anova, tm.sensitivity, lambda m: tm.regression_table(m, output="frame")],
)
def test_whatever_takes_a_result_takes_the_callables_fit(function):
    formula = "mpg ~ wt + C(cyl)"
    expected = function(smf.ols(formula, CARS).fit())
    assert_frame_equal(function(tm.fit(CARS, formula, model=smf.ols)), expected)


def test_a_table_of_a_callables_batch_has_its_labels():
    ours, theirs = (
        tm.regression_table(fitted(formulas="mpg ~ C(am) + wt", model=model), output="frame")
        for model in (None, smf.ols)
    )
    assert_frame_equal(ours, theirs)


def _two_formulas_by_cyl(**options):
    formulas = {"small": "mpg ~ wt", "large": "mpg ~ wt + hp"}
    return tm.fit(tm.datasets.mtcars(), formulas, by="cyl", **options)


def test_a_list_is_several_keys():
    batch = _two_formulas_by_cyl()
    assert batch[[(8, "small"), 4]].keys() == [(4, "small"), (4, "large"), (8, "small")]
    by_two = tm.fit(tm.datasets.mtcars(), "mpg ~ wt", by=["am", "vs"])
    assert len(by_two[[0, 1]]) == 4
    with pytest.raises(tm.NotFoundError, match="no fit 5"):
        batch[[4, 5]]


def test_a_mask_follows_its_index_through_any_sorting():
    batch = _two_formulas_by_cyl()
    summary = batch.glance()
    six = summary[summary.cyl == 6].sort_values("name")
    assert batch[6][six.name == "large"].keys() == ["large"]
    keyed = summary.set_index(["cyl", "name"]).sort_values("aic")
    assert batch[keyed.aic < 60].keys() == batch[summary.aic < 60].keys()
    with pytest.raises(tm.ArgumentError, match="index"):
        batch[summary.set_index("formula").aic < 60]


def test_the_covariances_of_a_callables_batch_with_a_missing_key():
    cars = tm.datasets.mtcars()
    cars["gears"] = cars.gear.where(cars.gear < 5)
    ours, theirs = (tm.fit(cars, "mpg ~ wt", by="gears", model=m).vcov() for m in (None, smf.ols))
    pd.testing.assert_frame_equal(ours, theirs, check_index_type=False, check_column_type=False)
