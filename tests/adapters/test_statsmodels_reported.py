"""The results that are reported as they are have statsmodels' own numbers."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.discrete import conditional_models, truncated_model
from statsmodels.gam.api import BSplines, GLMGam
from statsmodels.othermod.betareg import BetaModel
from statsmodels.regression.rolling import RollingOLS
from statsmodels.tsa import api as tsa
from statsmodels.tsa.seasonal import MSTL

import tidymodels_py as tm
from tests.support.statsmodels_results import MAKERS, POISSON, QUIET, D, F, result_of
from tidymodels_py.callables.job import pickled
from tidymodels_py.errors import ArgumentError, DataError, UnsupportedModelError

WITHOUT_ERRORS = ["lasso", "ridge", "glm_lasso", "cox_lasso"]
OWN_SHAPE = {*WITHOUT_ERRORS, "bayes", "holt", "var", "vecm", "rolling", "cmnlogit", "mnlogit_l1"}
POSITIVE = D[D["count"] > 0]


@pytest.mark.parametrize("name", [name for name in MAKERS if name not in OWN_SHAPE])
def test_tidy_is_the_results_summary(name):
    result = result_of(name)
    table = tm.tidy(result, conf_int=True, conf_level=0.9)
    assert_allclose(table.estimate, result.params, 1e-12)
    assert_allclose(table.std_error, result.bse, 1e-12)
    assert_allclose(table[["conf_low", "conf_high"]], result.conf_int(0.1), 1e-9, 1e-12)
    tested = table.std_error.to_numpy() > 1e-12
    assert_allclose(table.p_value[tested], np.asarray(result.pvalues)[tested], 1e-12)
    assert table.p_value[~tested].isna().all()
    summary = tm.glance(result).iloc[0]
    assert summary.fit_status == "ok"
    if "log_lik" in summary:
        assert summary.log_lik == result.llf


@pytest.mark.parametrize("name", WITHOUT_ERRORS)
def test_a_penalised_fit_has_no_invented_errors(name):
    table = tm.tidy(result_of(name))
    assert list(table) == ["term", "estimate"]
    assert_allclose(table.estimate, result_of(name).params)


@pytest.mark.parametrize("name", ["cmnlogit", "mnlogit_l1"])
def test_a_matrix_of_coefficients_is_by_outcome_level(name):
    result, table = result_of(name), tm.tidy(result_of(name))
    assert table.y_level.tolist() == [1, 1, 2, 2]
    for ours, theirs in (("estimate", result.params), ("std_error", result.bse)):
        assert_allclose(table[ours][2:], np.asarray(theirs)[:, 1])


def test_components_name_the_equations():
    count = ["Intercept", "k[T.b]", "k[T.c]", "x"]
    expected = {
        "zinb": {"zero": ["Intercept", "w"], "count": count, "dispersion": ["alpha"]},
        "hurdle_nb": {"zero": count, "count": count, "dispersion": ["alpha"]},
        "truncated": {"count": count},
        "generalised_poisson": {"count": count, "dispersion": ["alpha"]},
        "beta": {"mean": count, "precision": ["precision-1", "precision-2"]},
        "var": dict.fromkeys(["series", "y"], ["const", "L1.series", "L1.y"]),  # noqa: RUF024
    }
    for name, terms in expected.items():
        assert tm.tidy(result_of(name)).groupby("component").term.agg(list).to_dict() == terms
    assert tm.glance(result_of("zinb")).df_residual[0] == len(D) - 7


def test_counts_from_arrays_keep_their_names():
    x = sm.add_constant(D[["x"]])
    for exog, name in ((x, "x"), (x.to_numpy(), "x1")):
        for model in (sm.ZeroInflatedPoisson, truncated_model.HurdleCountModel):
            result = model(D["count"].to_numpy(), exog).fit(**QUIET)
            assert tm.tidy(result).term.tolist()[-2:] == ["const", name]
            new = tm.augment(result, newdata=x.rename(columns={"x": name}))
            assert_allclose(new[".fitted"], result.predict())


WITH_EXPOSURE = {
    "zip": lambda **o: sm.ZeroInflatedPoisson.from_formula(F, D, **o).fit(**QUIET),
    "nbp": lambda **o: sm.NegativeBinomialP.from_formula(F, D, **o).fit(**QUIET),
    "gp": lambda **o: sm.GeneralizedPoisson.from_formula(F, D, **o).fit(**QUIET),
    "lasso": lambda **o: smf.glm(F, D, family=POISSON(), **o).fit_regularized(alpha=0.01),
    "l1": lambda **o: smf.poisson(F, D, **o).fit_regularized(alpha=1, disp=0),
}


@pytest.mark.parametrize("option", ["exposure", "offset"])
@pytest.mark.parametrize("name", WITH_EXPOSURE)
def test_new_rows_have_their_own_exposure(name, option):
    result = WITH_EXPOSURE[name](**{option: D.w})
    new = D[::-7].assign(w=2 * D.w)
    mean = np.asarray(result.model.predict(np.asarray(result.params)))[::-7]
    factor = 2 if option == "exposure" else np.exp(D.w[::-7])
    table = tm.augment(result, newdata=new, type_predict="response")
    assert_allclose(table[".fitted"], mean * factor)
    assert_allclose(table[".resid"], new["count"] - mean * factor)


def test_a_truncated_model_predicts_with_its_exposure():
    model = truncated_model.TruncatedLFPoisson.from_formula(F, POSITIVE, exposure=POSITIVE.w)
    result = model.fit(**QUIET)
    assert_allclose(tm.augment(result, newdata=POSITIVE[::-3])[".fitted"], result.predict()[::-3])


@pytest.mark.parametrize(
    "name", ["zip", "zinb", "hurdle_nb", "beta", "glsar", "gam", "lasso", "logit_l1", "nb_l1"]
)
def test_new_rows_are_predicted_as_the_fitted_ones(name):
    result = result_of(name)
    fitted = tm.augment(result, type_predict="response")
    assert_allclose(fitted[".fitted"], result.model.predict(np.asarray(result.params)))
    new = tm.augment(
        result, newdata=D[::-5].assign(x=D.x.mask(D.index == 239)), type_predict="response"
    )
    assert np.isnan(new[".fitted"].iloc[0])
    assert_allclose(new[[".fitted", ".resid"]][1:], fitted[[".fitted", ".resid"]][::-5][1:])


def test_fitted_is_on_the_links_scale_as_for_any_glm():
    table = tm.augment(result_of("logit_l1"))
    assert_allclose(table[".pred"], 1 / (1 + np.exp(-table[".fitted"])))
    assert (table[".pred_class"] == (table[".pred"] > 0.5)).all()


def test_incomplete_rows_stay_and_other_rows_are_refused():
    gaps = D.assign(x=D.x.mask(D.index % 9 == 0))
    result = sm.NegativeBinomialP.from_formula("count ~ x", gaps).fit(**QUIET)
    assert tm.augment(result)[".fitted"].isna().equals(gaps.x.isna())
    with pytest.raises(DataError, match="reordered"):
        tm.augment(result, gaps[::-1])
    with pytest.raises(ArgumentError, match="newdata"):
        tm.augment(result, gaps[:5])


def test_an_inflation_column_must_be_the_datas_own():
    changed = sm.add_constant(np.log(D[["w"]]))
    result = sm.ZeroInflatedPoisson.from_formula(F, D, exog_infl=changed).fit(**QUIET)
    with pytest.raises(DataError, match="exog_infl"):
        tm.augment(result, newdata=D)


def test_a_doubtful_fit_has_a_status_and_a_warning():
    twice = D.assign(x2=2 * D.x)
    with warnings.catch_warnings(action="ignore"):
        clogit = conditional_models.ConditionalLogit(D.event, D[["x", "w"]], groups=D.id)
        doubtful = [
            ("not_converged", sm.ZeroInflatedPoisson.from_formula(F, D).fit(disp=0, maxiter=2)),
            ("not_converged", clogit.fit(maxiter=1)),
            ("not_converged", tsa.SARIMAX(D.series, order=(2, 0, 2)).fit(disp=0, maxiter=1)),
            (
                "not_converged",
                tsa.ARIMA(D.series, order=(2, 0, 2)).fit(method_kwargs={"maxiter": 1}),
            ),
            ("not_converged", tsa.ETSModel(D.series, trend="add").fit(disp=0, maxiter=1)),
            ("not_converged", tsa.MarkovRegression(D.series[:60], 2).fit(maxiter=1, em_iter=0)),
            ("aliased", sm.GLSAR.from_formula("series ~ x + x2", twice).iterative_fit()),
        ]
    for status, result in doubtful:
        with pytest.warns(tm.FitWarning, match=status):
            tm.tidy(result)
        with pytest.warns(tm.FitWarning, match=status):
            assert tm.glance(result).fit_status[0] == status


def test_a_gams_smooth_terms():
    result = result_of("gam")
    row = tm.tidy(result, smooths=True).iloc[0]
    with warnings.catch_warnings(action="ignore"):
        assert row.p_value == pytest.approx(float(np.squeeze(result.test_significance(0).pvalue)))
    assert (row.term, row.edf) == ("x", pytest.approx(np.asarray(result.edf)[3:].sum()))
    with pytest.raises(DataError, match="beyond the knots"):
        tm.augment(result, newdata=D.assign(x=D.x + 9))


@pytest.mark.parametrize(
    ("name", "start"), [("arima", 0), ("sarimax", 1), ("autoreg", 2), ("uecm", 2), ("holt", 0)]
)
def test_a_series_is_predicted_once_it_has_a_past(name, start):
    table = tm.augment(result_of(name))
    assert table[".fitted"][:start].isna().all()
    assert_allclose((table[".fitted"] + table[".resid"])[start:], D.series[start:])
    assert tm.glance(result_of(name)).nobs[0] == len(D) - start
    with pytest.raises(UnsupportedModelError, match="get_forecast"):
        tm.augment(result_of(name), newdata=D)


def test_an_arrays_made_up_name_is_not_looked_for_in_the_data():
    series, x = D.series.to_numpy(), sm.add_constant(D.x.to_numpy())
    for result in (tsa.ARIMA(series, order=(1, 0, 0)).fit(), sm.GLSAR(series, x).fit()):
        table = tm.augment(result, D)
        assert_allclose(table[".fitted"] + table[".resid"], series)


def test_forecasts_and_predictions():
    forecasts = [
        result_of("sarimax").get_forecast(3),
        result_of("autoreg").get_prediction(240, 242),
        result_of("ets").get_prediction(240, 242),
        smf.glm(F, D, family=POISSON()).fit().get_prediction(D[:3]),
        smf.ols("y ~ x", D).fit().get_prediction(D[:3]),
        smf.logit("event ~ x", D).fit(disp=0).get_prediction(D[:3]),
    ]
    for forecast in forecasts:
        table, own = (
            tm.tidy(forecast, conf_int=True, conf_level=0.8),
            forecast.summary_frame(alpha=0.2),
        )
        assert_allclose(table.estimate, own.iloc[:, 0])
        assert_allclose(table.conf_low, own.filter(like="lower").iloc[:, 0])
    assert tm.tidy(forecasts[0]).row.tolist() == [240, 241, 242]


def test_a_decomposition_adds_up():
    for result in (tsa.STL(D.series, 4).fit(), MSTL(D.series, periods=(3, 8)).fit()):
        table = tm.augment(result, D)
        assert_allclose(table.filter(regex=r"^\.").sum(axis=1), D.series)
    table = tm.augment(tsa.seasonal_decompose(D.series.to_numpy(), period=4))
    assert list(table) == ["y", ".seasonal", ".trend", ".remainder"]


def test_several_series():
    var, table = result_of("var"), tm.tidy(result_of("var")).set_index(["component", "term"])
    assert table.estimate["y", "L1.series"] == var.params.loc["L1.series", "y"]
    assert table.p_value["y", "L1.series"] == pytest.approx(var.pvalues.loc["L1.series", "y"])
    vecm, table = result_of("vecm"), tm.tidy(result_of("vecm")).set_index(["component", "term"])
    assert table.estimate["y", "L1.series"] == vecm.gamma[1, 0]
    assert table.p_value["y", "ec1"] == pytest.approx(vecm.pvalues_alpha[1, 0])
    assert table.std_error["ec1", "y"] == vecm.stderr_beta[1, 0]
    assert table.estimate["ec1", "deterministic1"] == vecm.det_coef_coint[0, 0]
    plain = tsa.VECM(D[["series", "y"]].cumsum().to_numpy(), k_ar_diff=0, deterministic="co").fit()
    assert len(tm.tidy(plain)) == 6


def test_each_window_is_the_fit_to_its_rows():
    data = D[:24].set_index(pd.date_range("2020-01-01", periods=24))
    result, alone = (
        RollingOLS.from_formula("y ~ x", data=data, window=20).fit(use_t=True),
        tm.fit(data[4:], "y ~ x"),
    )
    table, summary = tm.tidy(result, conf_int=True), tm.glance(result)
    assert summary.row.tolist() == data.index[19:].tolist() == table.row[::2].tolist()
    assert_allclose(table.iloc[-2:, 2:], alone.tidy(conf_int=True).iloc[:, 1:])
    assert_allclose(summary.iloc[-1:, 1:], alone.glance()[summary.columns[1:]])
    assert list(tm.tidy(result.model.fit(params_only=True))) == ["row", "term", "estimate"]


def test_imputations_and_posteriors():
    assert_allclose(tm.tidy(result_of("mice")).fmi, result_of("mice").frac_miss_info)
    assert tm.glance(result_of("mice"))[["n_imputations", "nobs"]].iloc[0].tolist() == [3, len(D)]
    table = tm.tidy(result_of("bayes"))
    assert_allclose(table.std_error[:2], result_of("bayes").fe_sd)
    assert "p_value" not in table and table.component.tolist() == ["fixed", "fixed", "random"]


def test_imputations_from_a_gaussian_model():
    gaps = D[["y", "x"]].mask(D[["y", "x"]] > 2).to_numpy(copy=True)
    result = sm.MI(
        sm.BayesGaussMI(gaps), sm.OLS, lambda d: (d[:, 0], d[:, 1:]), burn=2, nrep=3
    ).fit()
    assert_allclose(tm.tidy(result)[["std_error", "fmi"]].T, [result.bse, result.fmi])
    assert tm.glance(result)[["n_imputations", "nobs"]].iloc[0].tolist() == [3, len(D)]


def test_a_result_without_a_covariance_or_without_data():
    result = sm.ZeroInflatedPoisson.from_formula(F, D).fit(skip_hessian=True, **QUIET)
    assert tm.tidy(result, conf_int=True).conf_low.isna().all()
    result.remove_data()
    with pytest.raises(DataError, match="remove_data"):
        tm.tidy(result)


def test_a_penalised_fit_of_labels_names_the_level_that_it_models():
    data = D.assign(event=D.event > 0)
    result = smf.glm("event ~ x", data, family=sm.families.Binomial()).fit_regularized(alpha=0.01)
    with pytest.warns(tm.FitWarning, match="first level"):
        assert tm.tidy(result).y_level.tolist() == [False, False]
    table = tm.augment(result)
    assert_allclose(table[".pred"] + table[".resid"], ~data.event, atol=1e-12)


@pytest.mark.parametrize("name", ["beta", "own", "glm_constrained", "logit_constrained", "nb_l1"])
def test_a_result_is_the_same_in_another_process(name):
    with warnings.catch_warnings(action="ignore"):
        copy = pickle.loads(pickled(MAKERS[name]()))
    for verb in (tm.tidy, tm.glance):
        pd.testing.assert_frame_equal(verb(copy), verb(result_of(name)))


def test_a_callables_fit_has_the_covariance_of_its_result():
    def model(formula, rows):
        return truncated_model.HurdleCountModel.from_formula(formula, rows).fit(**QUIET)

    data = D.assign(half=D.index % 2)
    matrix = tm.fit(data, F, by="half", model=model, n_jobs=1).vcov()
    assert matrix.index.names == ["half", "formula", "component", "term"]
    assert_allclose(matrix.loc[1], model(F, data[1::2]).cov_params())
    with pytest.raises(UnsupportedModelError, match="no covariance"):
        tm.fit(D, "y ~ x", model=lambda formula, rows: result_of("lasso")).vcov()


CALLABLES = {
    "zip": (F, lambda f, d: sm.ZeroInflatedPoisson.from_formula(f, d).fit(**QUIET)),
    "hurdle": (F, truncated_model.HurdleCountModel.from_formula),
    "beta": ("share ~ x + k", BetaModel.from_formula),
    "lasso": ("y ~ x + k", lambda f, d: smf.ols(f, d).fit_regularized(alpha=0.01, maxiter=500)),
    "l1": ("event ~ x", lambda f, d: smf.logit(f, d).fit_regularized(alpha=1, disp=0)),
    "gam": (
        "y ~ k",
        lambda f, d: GLMGam.from_formula(
            f,
            d,
            smoother=BSplines(
                d[["x"]], [5], [3], knot_kwds=[{"lower_bound": -5, "upper_bound": 5}]
            ),
        ),
    ),
}


@pytest.mark.filterwarnings("ignore:Some limits lie beyond")
@pytest.mark.parametrize("name", CALLABLES)
def test_as_a_callable_model(name):
    formula, model = CALLABLES[name]
    data, options = D.assign(half=D.index % 2), {"model": model, "n_jobs": 1}
    batch = tm.fit(data, formula, by="half", **options)
    alone = tm.fit(data[data.half == 1], formula, **options)
    assert_allclose(batch.tidy().query("half == 1").estimate, alone.tidy().estimate)
    assert_allclose(batch.predict(data[1:2])[".pred"], alone.predict(data[1:2])[".pred"])
    assert len(tm.regression_table(batch, output="frame"))
    drawn = tm.bootstrap(data, formula, times=4, seed=1, **options).tidy()
    assert (drawn.std_error > 0).all()
    scores = tm.cross_validate(data, formula, folds=2, seed=1, **options).glance()
    assert scores.filter(regex="rmse|log_loss").notna().all(axis=None)


@pytest.mark.filterwarnings("ignore")
def test_a_search_that_ended_in_nan_is_not_ok():
    cars = tm.datasets.mtcars().eval("extra = carb - 1")
    inflated = sm.ZeroInflatedPoisson.from_formula("extra ~ wt", cars)
    lost = inflated.fit(np.full(3, np.nan), method="newton", disp=0)
    assert tm.glance(lost).fit_status.item() == "not_converged"

    lost = smf.phreg("qsec ~ wt", cars, status="vs", ties="efron").fit(start_params=[np.nan])
    with pytest.warns(tm.FitWarning, match="statsmodels diverged"):
        found = tm.tidy(lost)
    assert_allclose(found.estimate, tm.fit(cars, "Surv(qsec, vs) ~ wt").tidy().estimate)
