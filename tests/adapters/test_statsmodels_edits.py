"""A result's tables are its own: not a refit's, a later fit's, or those of edited arrays."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.miscmodels.ordinal_model import OrderedModel

import tidymodels_py as tm
from tests.support.compare import assert_like_r
from tests.support.files import r_answers
from tests.support.simulated import AR1, DATA
from tidymodels_py.errors import DataError

F, LINKS = sm.families, sm.families.links
ID, EVENT, W = (DATA[name].to_numpy() for name in ("id", "event", "w"))

# Each has its outcome, and fits arrays.
CHECKED = {
    "ols": ("y", lambda y, x: sm.OLS(y, x).fit()),
    "ols_robust": ("y", lambda y, x: sm.OLS(y, x).fit(method="qr", cov_type="HC1")),
    "wls": ("y", lambda y, x: sm.WLS(y, x, W).fit(cov_type="HC0")),
    "gamma": ("time", lambda y, x: sm.GLM(y, x, F.Gamma(LINKS.Log())).fit()),
    "rates": ("count", lambda y, x: sm.GLM(y, x, F.Poisson()).fit()),
    "newton": ("count", lambda y, x: sm.GLM(y, x, F.Poisson()).fit(method="newton")),
    "logit": ("event", lambda y, x: sm.Logit(y, x).fit(disp=0)),
    "probit": ("event", lambda y, x: sm.Probit(y, x).fit(method="bfgs", disp=0)),
    "poisson": ("count", lambda y, x: sm.Poisson(y, x).fit(method="lbfgs", disp=0)),
    "nb2": ("count", lambda y, x: sm.NegativeBinomial(y, x).fit(disp=0)),
    "classes": ("code", lambda y, x: sm.MNLogit(y, x).fit(disp=0)),
    "ordinal": ("code", lambda y, x: OrderedModel(y, x[:, 1:]).fit(method="bfgs", disp=0)),
}
FURTHER = {
    "nb1": ("count", lambda y, x: sm.NegativeBinomial(y, x, "nb1").fit(disp=0)),
    "gls": ("y", lambda y, x: sm.GLS(y, x, AR1).fit()),
    "rlm": ("y", lambda y, x: sm.RLM(y, x).fit()),
    "quantreg": ("y", lambda y, x: sm.QuantReg(y, x).fit(0.3)),
    "gee": ("count", lambda y, x: sm.GEE(y, x, ID, family=F.Poisson(), exposure=W).fit()),
    "mixed": ("y", lambda y, x: sm.MixedLM(y, x, ID).fit()),
    "cox": ("time", lambda y, x: sm.PHReg(y, x[:, 1:], EVENT).fit()),
}


def fitted(name):
    outcome, fit = (CHECKED | FURTHER)[name]
    y = DATA.assign(code=DATA.grade.cat.codes)[outcome].to_numpy(float, copy=True)
    x = np.column_stack([np.ones(160), DATA.x, DATA.w])
    return fit(y, x), y, x


def own_estimates(result, name):
    if name == "ordinal":
        cuts = result.model.transform_threshold_params(result.params)[1:-1]
        return [*result.params[:2], *cuts]
    return np.ravel(result.params[:3], "F").tolist()


@pytest.mark.parametrize("name", CHECKED | FURTHER)
def test_estimates_are_the_results_own_bit_for_bit(name):
    result = fitted(name)[0]
    expected = own_estimates(result, name)
    assert tm.tidy(result).estimate[: len(expected)].tolist() == expected
    if name.startswith("nb"):
        assert tm.glance(result).alpha[0] == result.params[-1]


@pytest.mark.parametrize("name", CHECKED | FURTHER)
def test_a_pickled_result_has_the_same_tables(name):
    result = fitted(name)[0]
    pd.testing.assert_frame_equal(tm.glance(pickle.loads(pickle.dumps(result))), tm.glance(result))


@pytest.mark.parametrize("edited", ["outcome", "column"])
@pytest.mark.parametrize("name", CHECKED | FURTHER)
def test_reused_arrays_are_noticed(name, edited):
    result, y, x = fitted(name)
    before, values = tm.tidy(result), y if edited == "outcome" else x[:, 1]
    values[:] = np.random.default_rng(0).permutation(values)
    if not any(np.shares_memory(values, own) for own in (result.model.endog, result.model.exog)):
        pd.testing.assert_frame_equal(tm.tidy(result), before)
        return
    for verb in (tm.glance, tm.augment, *([tm.tidy] if name in FURTHER else [])):
        with pytest.raises(DataError, match="edited after the fit"):
            verb(result)
    if name in CHECKED:
        with pytest.warns(tm.DataWarning, match="edited after the fit"):
            table = tm.tidy(result)
        assert table.estimate.tolist() == before.estimate.tolist()
        errors = np.nan if name == "ols" else before.std_error
        np.testing.assert_allclose(table.std_error, errors, 0.1 if name == "nb2" else 1e-4)


def test_edited_weights_and_offsets_are_noticed():
    (_, y, x), w = fitted("rates"), W.copy()
    results = [
        sm.GLM(y, x, F.Poisson(), var_weights=w).fit(),
        sm.Poisson(y, x, offset=w).fit(disp=0),
        sm.GEE(y, x, ID, offset=w).fit(),
    ]
    w[:] = w[::-1].copy()
    for result in results:
        with pytest.raises(DataError, match="edited after the fit"):
            tm.glance(result)


def assert_untouched(make, disturb):
    result, alone = make(), make()
    disturb(result.model)
    for verb in (tm.tidy, tm.glance, tm.augment):
        pd.testing.assert_frame_equal(verb(result), verb(alone))


def test_a_later_fit_changes_no_earlier_table():
    assert_untouched(
        lambda: smf.mixedlm("y ~ x", DATA, groups="id").fit(), lambda m: m.fit(reml=False)
    )
    assert_untouched(lambda: smf.rlm("y ~ x", DATA).fit(), lambda m: m.fit(cov="H2", maxiter=2))
    assert_untouched(lambda: smf.quantreg("y ~ x", DATA).fit(), lambda m: m.fit(0.2))
    assert_untouched(lambda: smf.phreg("time ~ x", DATA, "event").fit(), lambda m: m.fit(ID))
    assert_untouched(
        lambda: smf.gee("y ~ x", "id", DATA, cov_struct=sm.cov_struct.Exchangeable()).fit(),
        lambda m: smf.gee("count ~ 1", "id", DATA, cov_struct=m.cov_struct).fit(),
    )


@pytest.mark.parametrize("later", [None, ID % 5])
def test_a_cox_results_clusters_are_not_a_later_fits(later):
    def make():
        return smf.phreg("time ~ x", DATA, "event", ties="efron").fit(ID)

    if hasattr(make(), "groups"):
        assert_untouched(make, lambda model: model.fit(later))
    else:
        with pytest.raises(DataError, match="clusters are lost"):
            assert_untouched(make, lambda model: model.fit(later))


def test_a_gees_scale_counts_its_offset():
    result = fitted("gee")[0]
    mean = np.exp(result.model.exog @ result.params) * W
    assert tm.glance(result).gamma[0] == pytest.approx(np.mean((DATA["count"] - mean) ** 2 / mean))


@pytest.mark.filterwarnings("ignore:::statsmodels")
@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
@pytest.mark.parametrize("method", [None, "lbfgs", "powell"])
def test_a_mixed_model_at_the_boundary_is_lme4s_and_not_ok(method):
    result = smf.mixedlm("y ~ x", DATA, groups=DATA.index % 4).fit(method=method)
    with pytest.warns(tm.FitWarning, match="singular"):
        table, summary = tm.tidy(result, effects="fixed"), tm.glance(result)
    assert_like_r(table, r_answers("adapted")["singular"]["tidy"], 2e-3)
    assert_like_r(summary, r_answers("adapted")["singular"]["glance"], 1e-3)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
def test_a_perfect_correlation_is_a_boundary():
    # The noise has no level and no slope in any group, so only the one effect varies.
    x, effect = np.tile([-1.0, -1, 1, 1], 40), np.random.default_rng(1).normal(size=20)[ID - 1]
    d = DATA.assign(x=x, y=effect * (2 + x) + np.tile([1, -1], 80))
    with pytest.warns(tm.FitWarning, match="singular"):
        table = tm.tidy(
            smf.mixedlm("y ~ x", d, "~x", groups="id").fit(method="powell"), effects="ran_pars"
        )
    assert table.estimate[1] > 0.99


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
def test_a_mixed_model_that_only_claims_to_have_converged_is_flagged():
    result = smf.mixedlm("y ~ x", DATA, groups="id").fit(method="bfgs", gtol=10)
    assert result.converged
    with pytest.warns(tm.FitWarning, match="Other variances fit better"):
        tm.glance(result)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.parametrize("component", ["0 + C(room)", "0 + x + w"])
def test_variance_components_have_statsmodels_likelihood_and_effects(component):
    data = DATA.sample(frac=1, random_state=0).assign(y=lambda d: d.y + d.x * np.sin(d.id))
    result = smf.mixedlm("y ~ x", data, "1", {"part": component}, groups="id").fit()
    np.testing.assert_allclose(tm.glance(result).log_lik, result.llf)
    modes = np.concatenate(list(result.random_effects.values()))
    np.testing.assert_allclose(tm.tidy(result, effects="ran_vals").estimate, modes, 1e-6, 1e-9)
