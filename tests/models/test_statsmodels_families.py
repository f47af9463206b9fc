"""Families and links that only statsmodels' objects can name, against statsmodels' own fits."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import tidymodels_py as tm
from tests.models.examples import DATA

links = sm.families.links
CASES = {
    "tweedie 1": ("count", sm.families.Tweedie(var_power=1)),
    "tweedie 1.4": ("censored", sm.families.Tweedie(var_power=1.4)),
    "tweedie 2": ("positive", sm.families.Tweedie(var_power=2)),
    "tweedie 2.5": ("positive", sm.families.Tweedie(var_power=2.5)),
    "power link": ("positive", sm.families.Tweedie(links.Power(0.25), var_power=1.5)),
    "t link": ("event", sm.families.Binomial(links.CDFLink(stats.t(4)))),
    "log-log link": ("event", sm.families.Binomial(links.LogLog())),
    "known alpha": ("count", sm.families.NegativeBinomial(alpha=0.7)),
}


@pytest.fixture(scope="module", params=CASES)
def fits(request):
    outcome, family = CASES[request.param]
    formula = f"{outcome} ~ x + z"
    theirs = smf.glm(formula, DATA, family=family).fit(tol=1e-13)
    return tm.fit(DATA, formula, family=family), theirs


def test_estimates_errors_and_deviances(fits):
    ours, theirs = fits
    table, summary = ours.tidy().set_index("term").loc[theirs.params.index], ours.glance()
    assert_allclose(table["estimate"], theirs.params, rtol=1e-5)
    assert_allclose(table["std_error"], theirs.bse, rtol=1e-5)
    assert_allclose(summary["deviance"], theirs.deviance)
    assert_allclose(summary["null_deviance"], theirs.null_deviance)


def test_they_return_to_statsmodels(fits):
    ours, theirs = fits
    assert_allclose(ours.to_statsmodels().fittedvalues, theirs.fittedvalues, rtol=1e-5)


def test_an_average_slope_has_the_delta_methods_error(fits):
    ours, theirs = fits
    x, place = theirs.model.exog, theirs.model.exog_names.index("x")

    def slope(coef):
        return theirs.family.link.inverse_deriv(x @ coef).mean() * coef[place]

    coef, steps = theirs.params.to_numpy(), 1e-5 * np.eye(x.shape[1])
    gradient = np.array([slope(coef + step) - slope(coef - step) for step in steps]) / 2e-5
    found = tm.average_effects(ours).query("term == 'x'")
    assert_allclose(found["estimate"], slope(coef), rtol=1e-5)
    assert_allclose(found["std_error"], np.sqrt(gradient @ theirs.cov_params() @ gradient), 1e-4)


def test_a_tweedie_fit_has_no_likelihood_and_zeros_need_a_power_below_two():
    fit = tm.fit(DATA, "censored ~ x", family=sm.families.Tweedie(var_power=1.4))
    assert fit.glance()[["log_lik", "aic"]].isna().all(axis=None)
    assert "tweedie GLM (power 1.4)" in repr(fit)
    with pytest.raises(tm.TidyModelsError, match="censored"):
        tm.fit(DATA, "censored ~ x", family=sm.families.Tweedie(var_power=2.5))
