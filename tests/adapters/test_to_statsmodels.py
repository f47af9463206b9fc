"""`to_statsmodels` gives the same model, with the same errors and tests."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import tidymodels_py as tm
from tidymodels_py.errors import ArgumentError, UnsupportedModelError

CARS = tm.datasets.mtcars()
CARS.loc[CARS.index[3], "wt"] = np.nan
MODELS = {
    "ols": ("mpg ~ wt + hp", {}),
    "weighted": ("mpg ~ wt + hp", {"weights": "gear"}),
    "poisson": ("gear ~ wt + hp", {"family": "poisson"}),
    "quasi": ("gear ~ wt", {"family": "quasipoisson"}),
    "gamma": ("mpg ~ wt", {"family": "gamma"}),
    "counts": ("cbind(gear, cyl) ~ wt", {"family": "binomial"}),
    "classes": ("gear ~ wt", {"model": "mnlogit"}),
}


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
@pytest.mark.parametrize(
    "covariance",
    [{}, {"cov_type": "HC1"}, {"cluster": "carb"}, {"cluster": "carb", "cov_type": "HC0"}],
    ids=str,
)
@pytest.mark.parametrize("name", MODELS)
def test_errors_and_tests_are_the_fits(name, covariance):
    formula, options = MODELS[name]
    model = tm.fit(CARS, formula, **options, **covariance)
    result, table = pickle.loads(pickle.dumps(model.to_statsmodels())), model.tidy()
    np.testing.assert_allclose(np.ravel(result.params, "F"), table.estimate, 1e-6)
    np.testing.assert_allclose(np.ravel(result.bse, "F"), table.std_error, 1e-6)
    np.testing.assert_allclose(np.ravel(result.pvalues, "F"), table.p_value, 1e-4)
    pd.testing.assert_frame_equal(tm.tidy(result), table, rtol=1e-4)


def test_a_fit_of_a_batch_keeps_its_clusters_beside_an_aliased_term():
    with pytest.warns(tm.FitWarning, match="aliased"):
        model = tm.fit(CARS, "mpg ~ am + wt", by="am", cluster="carb")[1]
    table = model.tidy().dropna()
    np.testing.assert_allclose(model.to_statsmodels().pvalues, table.p_value)


@pytest.mark.parametrize("right", ["C(cyl) + wt", "0 + C(cyl)", "wt * C(cyl)"])
def test_pairwise_tests_are_those_of_a_formula(right):
    ours = tm.fit(CARS, f"mpg ~ {right}", cov_type="HC3").to_statsmodels()
    theirs = smf.ols(f"mpg ~ {right}", CARS).fit(cov_type="HC3", use_t=True)
    tables = (r.t_test_pairwise("C(cyl)", method="bonferroni").result_frame for r in (ours, theirs))
    pd.testing.assert_frame_equal(*tables)


def test_pairwise_tests_need_a_factor_and_skip_levels_without_rows():
    result = tm.fit(CARS, "mpg ~ factor(carb) + wt", by="am")[0].to_statsmodels()
    contrasts = tm.tidy(result.t_test_pairwise("factor(carb)")).contrast
    assert contrasts.tolist() == ["2-1", "3-1", "4-1", "3-2", "4-2", "4-3"]
    with pytest.raises(ArgumentError, match=r"factor\(carb\)"):
        result.t_test_pairwise("wt")
    with pytest.raises(UnsupportedModelError, match="treatment contrasts"):
        tm.fit(CARS, "mpg ~ C(cyl, Sum)").to_statsmodels().t_test_pairwise("C(cyl, Sum)")
