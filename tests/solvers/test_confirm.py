"""The one-pass check of estimates gives the fit of the solvers, or leaves it to them."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.genmod.families import Poisson

import tidymodels_py as tm
from tidymodels_py.adapters import as_model
from tidymodels_py.solvers.confirm import confirmed


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 300))
    y = (x + rng.logistic(size=300) > 0) * 1
    columns = {"x": x, "z": np.where(z > 2, np.nan, z), "y": y, "n": rng.poisson(np.exp(x))}
    return pd.DataFrame(columns).assign(w=rng.integers(0, 4, 300), rare=y * (x > 1.5))


def fitted(data, formula, **options):
    own = as_model(tm.fit(data, formula, **options), "tidy").by_formula[0]
    return own.design, own.fits


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(("outcome", "family"), [("y", "binomial"), ("n", "poisson")])
def test_a_best_fit_is_measured_as_the_solvers_do(data, outcome, family, weights):
    design, fits = fitted(data, f"{outcome} ~ x + z", family=family, weights=weights)
    found = confirmed(design, fits.model_type, fits.coef[0])
    for name in ("deviance", "null_deviance", "constant", "nobs", "weight", "unweighted", "rank"):
        np.testing.assert_allclose(getattr(found, name), getattr(fits, name), 1e-10)
    np.testing.assert_allclose(*(own.root[0] @ own.root[0].T for own in (found, fits)), 1e-5)
    assert confirmed(design, fits.model_type, fits.coef[0] + 1e-5) is None


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.parametrize("terms", ["x + rare", "x + I(2 * x)", "I(x + 1e6)", "y * x"])
@pytest.mark.parametrize("further", [0, 1, 30])
def test_separation_aliasing_and_lost_digits_are_left_to_the_solvers(data, terms, further):
    design, fits = fitted(data.assign(out=data.y), f"out ~ {terms}", family="binomial")
    with np.errstate(all="ignore"):
        coef = np.nan_to_num(fits.coef + further * fits.drift)[0]
        assert confirmed(design, fits.model_type, coef) is None


def test_a_constant_outcome_has_no_share_of_deviance_to_explain(data):
    result = smf.glm("n ~ x", data.assign(n=3), family=Poisson())
    with warnings.catch_warnings(action="ignore"):
        summary = tm.glance(result.fit())
    assert summary.null_deviance[0] == 0 and np.isnan(summary.pseudo_r_squared[0])
