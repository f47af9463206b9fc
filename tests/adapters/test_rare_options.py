"""Other libraries' results that were made with their rarer options."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.regression.mixed_linear_model import MixedLMParams
from statsmodels.stats.anova import AnovaRM

import tidymodels_py as tm
from tests.support.compare import assert_same_columns
from tests.support.simulated import DATA


def test_a_comparison_that_hid_gaps_is_warned_of():
    result = smf.ols("y ~ I(x > 0)", DATA.assign(x=DATA.x.mask(DATA.id == 1))).fit()
    with pytest.warns(tm.DataWarning, match="a value in 8 rows"):
        tm.tidy(result)


def test_a_mean_alone_predicts_new_rows():
    assert_allclose(
        tm.augment(smf.ols("y ~ 1", DATA).fit(), newdata=DATA[["k"]])[".fitted"], DATA.y.mean()
    )


def test_a_robust_result_keeps_its_errors_through_a_callable():
    fits = tm.fit(DATA, "y ~ x", by="k", model=lambda f, d: smf.ols(f, d).fit(cov_type="HC1"))
    native = tm.fit(DATA, "y ~ x", by="k", cov_type="HC1")
    for key, result in fits.to_statsmodels().items():
        assert_allclose(result.bse, native[key].tidy().std_error)
    assert "HC1 standard errors" in repr(native["a"])


def test_a_mixed_model_counts_only_its_free_variances():
    free = MixedLMParams.from_components(np.ones(2), np.eye(2))
    model = smf.mixedlm("y ~ x", DATA, groups="id", re_formula="~x")
    with warnings.catch_warnings(action="ignore"):
        row = tm.glance(model.fit(free=free, reml=False)).iloc[0]
    assert row.aic == pytest.approx(-2 * row.log_lik + 2 * 5)


@pytest.mark.filterwarnings("ignore")
def test_a_redundant_column_leaves_the_options_of_a_result_in_force():
    rows = DATA.assign(twice=2 * DATA.x)

    def gee(formula):
        return smf.gee(formula, "id", rows).fit(ddof_scale=20, cov_type="naive")

    assert_same_columns(tm.tidy(gee("y ~ x + twice")).head(2), tm.tidy(gee("y ~ x")))


def test_a_cox_result_compares_with_our_own():
    theirs = smf.phreg("time ~ x", DATA, status="event", ties="efron").fit()
    larger = tm.fit(DATA, "Surv(time, event) ~ x + w")
    expected = tm.anova(tm.fit(DATA, "Surv(time, event) ~ x"), larger).statistic
    assert_allclose(tm.anova(theirs, larger).statistic, expected, rtol=1e-6)


def test_a_cox_result_stays_classical_when_its_model_is_fitted_with_clusters():
    model = smf.phreg("time ~ x", DATA, status="event")
    first = model.fit()
    errors = first.bse.copy()
    model.fit(groups=DATA.id.to_numpy())
    assert_allclose(tm.tidy(first).std_error, errors)


def test_a_table_of_one_anova_test_has_a_glance():
    rows = (
        DATA.groupby(["id", "room"], as_index=False)
        .y.mean()
        .assign(time=lambda d: d.index % 2, who=lambda d: d.index // 2)
        .head(10)
    )
    table = AnovaRM(rows, "y", "who", ["time"]).fit().anova_table
    assert tm.glance(table).p_value.item() == table["Pr > F"].item()


@pytest.mark.parametrize("formula", ["y ~ 1 + x", "y ~ 1 + [x ~ w]"])
def test_linearmodels_without_effects_predict_new_rows(formula):
    lm = pytest.importorskip("linearmodels")
    rows = DATA.assign(year=np.arange(len(DATA)) % 8).set_index(["id", "year"])
    result = (lm.IV2SLS if "[" in formula else lm.PanelOLS).from_formula(formula, rows).fit()
    expected = result.params @ np.array([[1, 1], [0, 2]])
    assert_allclose(tm.augment(result, newdata=tm.grid(x=[0.0, 2], w=[1.0]))[".fitted"], expected)


def test_a_minimum_of_one_number_has_only_a_status():
    lmfit = pytest.importorskip("lmfit")
    found = lmfit.minimize(lambda p: (p["a"] - 1) ** 2, lmfit.create_params(a=0), method="nelder")
    assert tm.glance(found).columns.tolist() == ["fit_status", "fit_message"]


def test_what_is_no_estimator_is_refused():
    with pytest.raises(tm.UnsupportedModelError, match="KFold"):
        tm.tidy(pytest.importorskip("sklearn.model_selection").KFold())


def test_several_estimations_are_augmented_one_by_one():
    fits = pytest.importorskip("pyfixest").feols("y ~ csw(x, w)", DATA)
    with pytest.raises(tm.UnsupportedModelError, match="all_fitted_models"):
        tm.augment(fits)


def test_an_inflation_column_outside_the_formulas_frame_is_found_in_new_rows():
    inflation = sm.add_constant(DATA[["w"]])
    exog = sm.add_constant(DATA[["x"]])
    with warnings.catch_warnings(action="ignore"):
        result = sm.ZeroInflatedPoisson(DATA["count"], exog, exog_infl=inflation).fit(disp=0)
        table = tm.augment(result, newdata=DATA.assign(const=1.0))
    assert_allclose(table[".fitted"], result.predict(exog, exog_infl=inflation))


@pytest.mark.filterwarnings("ignore")
def test_variance_components_leave_new_rows_their_fixed_part():
    result = smf.mixedlm("y ~ x", DATA, "1", {"room": "0 + C(room)"}, groups="id").fit()
    table = tm.augment(result, newdata=DATA.head())
    assert ".fitted" not in table
    assert_allclose(table[".fixed"], result.predict(DATA.head()), rtol=1e-4)


def test_a_series_is_no_test():
    with pytest.raises(tm.UnsupportedModelError):
        tm.tidy(pd.Series({"statistic": 1.0, "pvalue": 0.5}))


def test_the_first_level_of_a_glm_is_named_in_its_binned_residuals():
    rows = DATA.assign(arm=np.where(DATA.event, "b", "a"))
    with pytest.warns(tm.FitWarning, match="first level"):
        table = tm.binned_residuals(smf.glm("arm ~ x", rows, family=sm.families.Binomial()).fit())
    assert set(table.y_level) == {"a"}


def test_weights_that_no_column_holds_count_as_one_in_new_rows():
    result = smf.wls("y ~ x", DATA, weights=2 * DATA.w).fit()
    with pytest.warns(tm.DataWarning, match="weight"):
        table = tm.augment(result, newdata=DATA.head(), interval="prediction")
    expected = result.get_prediction(DATA.head(), weights=1).conf_int(obs=True)
    assert_allclose(table[[".lower", ".upper"]], expected)


def test_classes_line_up_with_rows_that_statsmodels_dropped():
    rows = DATA.assign(x=DATA.x.mask(DATA.id == 1), code=DATA.grade.cat.codes)
    exog = sm.add_constant(rows[["x"]]).dropna()
    table = tm.augment(sm.MNLogit(rows.code[exog.index], exog).fit(disp=0), rows)
    assert table[".pred_class"].isna().tolist() == rows.x.isna().tolist()
