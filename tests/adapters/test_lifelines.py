"""lifelines' fits, curves and tests give its own numbers."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import tidymodels_py as tm
from tests.models.examples import DATA
from tidymodels_py.errors import DataError, UnsupportedModelError

ll = pytest.importorskip("lifelines")

ROWS = DATA[:120].assign(start=lambda d: d.time / 2, row=range(120))


def fitted(fitter, **options):
    return fitter.fit(ROWS, "time", "event", **{"formula": "x + z"} | options)


@pytest.mark.parametrize(
    "make",
    [
        lambda: fitted(ll.CoxPHFitter(alpha=0.1), strata="g", weights_col="w"),
        lambda: fitted(ll.CoxPHFitter(alpha=0.1, penalizer=0.1), cluster_col="id"),
        lambda: fitted(ll.CoxPHFitter("spline", n_baseline_knots=2, alpha=0.1)),
        lambda: fitted(ll.WeibullAFTFitter(alpha=0.1), robust=True),
        lambda: fitted(ll.LogNormalAFTFitter(alpha=0.1), ancillary="x"),
        lambda: ll.LogLogisticAFTFitter(alpha=0.1).fit_interval_censoring(
            ROWS[["start", "time", "x"]], "start", "time"
        ),
        lambda: ll.CoxTimeVaryingFitter(alpha=0.1).fit(
            ROWS, "event", "start", "time", id_col="row", formula="x"
        ),
        lambda: ll.WeibullFitter(alpha=0.1).fit(ROWS.time, ROWS.event),
    ],
)
def test_tidy_is_the_librarys(make):
    fit = make()
    table, own = tm.tidy(fit, conf_int=True, conf_level=0.9), fit.summary
    assert table.term.tolist() == own.index.get_level_values(-1).tolist()
    names = ["coef", "se(coef)", "z", "p", "coef lower 90%", "coef upper 90%"]
    assert_allclose(table.loc[:, "estimate":"conf_high"], own[names], 1e-6)
    assert tm.glance(fit)[["log_lik", "nobs"]].iloc[0].tolist() == [fit.log_likelihood_, 120]
    assert len(tm.regression_table(fit, output="frame"))
    if not isinstance(fit, ll.WeibullFitter):
        assert tm.augment(fit, ROWS)[".fitted"].notna().all()


def test_cox_is_that_of_statsmodels():
    fit = fitted(ll.CoxPHFitter(), formula="x + u")
    other = sm.PHReg.from_formula("time ~ x + u", ROWS, status="event", ties="efron").fit()
    names = ["statistic_log", "p_value_log", "log_lik", "aic", "nobs", "nevent"]
    assert_allclose(tm.glance(fit)[names], tm.glance(other)[names], 1e-6)
    link = tm.augment(fit, ROWS)[".fitted"]
    assert_allclose(link, (ROWS[["x", "u"]] - ROWS[["x", "u"]].mean()) @ other.params, atol=1e-5)
    assert_allclose(tm.augment(fit, ROWS, type_predict="response")[".fitted"], np.exp(link))


@pytest.mark.parametrize("fitter", ["CoxPHFitter", "WeibullAFTFitter"])
def test_new_rows_keep_their_order_and_gaps_and_no_new_level_passes(fitter):
    fit = fitted(getattr(ll, fitter)(), **({"strata": "g"} if "Cox" in fitter else {}))
    new = ROWS[:4].assign(z=["b", None, "a", "c"], u=np.nan).set_axis([5, 5, 1, 0])
    alone = [tm.augment(fit, newdata=new.iloc[[i]])[".fitted"].iloc[0] for i in (0, 2, 3)]
    assert_allclose(tm.augment(fit, newdata=new)[".fitted"], np.insert(alone, 1, np.nan))
    with pytest.raises(DataError, match="categories"):
        tm.augment(fit, newdata=new.assign(z="d"))


@pytest.mark.parametrize("fitter", ["KaplanMeierFitter", "NelsonAalenFitter"])
def test_a_curve_has_the_librarys_limits_at_any_level(fitter):
    usual, narrow = (getattr(ll, fitter)(alpha=a).fit(ROWS.time, ROWS.event) for a in (0.05, 0.2))
    table = tm.tidy(usual, conf_level=0.8)
    assert_allclose(table[["conf_low", "conf_high"]], narrow.confidence_interval_.iloc[1:])
    assert_allclose(table.estimate, usual.predict(table.time))


def test_kaplan_meier_follows_from_its_counts():
    time, entry = pd.Series([2, 3, 3, 5, 6, 8]), [0, 0, 2, 2, 3, 0]
    fit = ll.KaplanMeierFitter().fit(time, [1, 1, 0, 1, 0, 1], entry=entry)
    table = tm.tidy(fit)
    assert table.n_risk.tolist() == [3, 4, 3, 2, 1]
    assert_allclose(table.estimate, np.cumprod(1 - table.n_event / table.n_risk))
    assert tm.glance(fit).iloc[0].tolist() == [fit.median_survival_time_, 6, 4]
    chosen = tm.tidy(ll.KaplanMeierFitter().fit(time, timeline=[1, 4]))
    assert_allclose(chosen[["time", "estimate"]], [[1, 1], [4, 0.5]])
    with pytest.raises(UnsupportedModelError, match="on the right"):
        tm.tidy(ll.KaplanMeierFitter().fit_left_censoring(time))


def test_tests_name_what_they_compare():
    tests = ll.statistics
    table = tm.tidy(tests.multivariate_logrank_test(ROWS.time, ROWS.z, ROWS.event))
    statistic, p_value = sm.duration.survdiff(ROWS.time, ROWS.event, ROWS.z)
    assert_allclose(table.iloc[0], [statistic, 2, p_value])
    pairs = tm.tidy(tests.pairwise_logrank_test(ROWS.time, ROWS.z, ROWS.event), p_adjust="holm")
    assert pairs.contrast.tolist() == ["b - a", "c - a", "c - b"]
    result = tests.proportional_hazard_test(fitted(ll.CoxPHFitter()), ROWS, ["km", "rank"])
    table = tm.tidy(result).set_index(["term", "test"])
    assert_allclose(table.p_value[result.summary.index], result.summary.p)


@pytest.mark.parametrize("fitter", ["CoxPHFitter", "WeibullAFTFitter", "KaplanMeierFitter"])
def test_an_unfitted_model_is_refused(fitter):
    with pytest.raises(UnsupportedModelError, match="not fitted yet"):
        tm.tidy(getattr(ll, fitter)())
