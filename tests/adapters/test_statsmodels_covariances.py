"""The errors of statsmodels results: robust ones, and those beside redundant or runaway terms."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.optimize import linprog
from statsmodels.miscmodels.ordinal_model import OrderedModel

import tidymodels_py as tm
from tests.support.compare import assert_like_r
from tests.support.files import r_answers
from tests.support.simulated import AR1, DATA
from tidymodels_py.errors import DataError

R = r_answers("adapted")
F, LINKS = sm.families, sm.families.links
D = DATA.assign(code=DATA.grade.cat.codes, other=1 - DATA.event)
SETTLED = {"method": "bfgs", "gtol": 1e-8, "maxiter": 500, "disp": 0}

ROBUST = {
    "poisson": lambda **o: smf.poisson("count ~ x + k", D, exposure=D.w).fit(disp=0, **o),
    "logit": lambda **o: smf.logit("event ~ x + k", D).fit(disp=0, **o),
    "probit": lambda **o: smf.probit("event ~ x + k", D).fit(disp=0, **o),
    "gaussian": lambda **o: smf.glm("y ~ x + k", D, var_weights=D.w).fit(**o),
    "gamma": lambda **o: smf.glm("time ~ x + k", D, family=F.Gamma(LINKS.Log())).fit(**o),
    "repeated": lambda **o: smf.glm(
        "count ~ x + k", D, family=F.Poisson(), freq_weights=D.room
    ).fit(**o),
    "negative_binomial": lambda **o: smf.negativebinomial("count ~ x + k", D).fit(**SETTLED, **o),
}


@pytest.mark.parametrize("kind", ["HC1", "HC2", "HC3"])
@pytest.mark.parametrize("name", ROBUST)
def test_a_glm_has_the_sandwich_that_was_asked_for(name, kind):
    table, expected = tm.tidy(ROBUST[name](cov_type=kind)), R["robust"][name][kind]
    assert_like_r(table, expected)
    np.testing.assert_allclose(np.sort(table.p_value), np.sort(expected["p.value"]), 2e-3)


@pytest.mark.parametrize(
    "model",
    [smf.mnlogit("code ~ x", D), smf.negativebinomial("count ~ x", D, loglike_method="nb1")],
    ids=["classes", "nb1"],
)
def test_a_model_without_leverages_has_hc1_but_not_hc3(model):
    plain = tm.tidy(model.fit(disp=0, cov_type="HC0")).std_error
    factor = np.sqrt(160 / (160 - len(plain)))
    np.testing.assert_allclose(tm.tidy(model.fit(disp=0, cov_type="HC1")).std_error, plain * factor)
    with pytest.warns(tm.FitWarning, match="the errors are HC0"):
        np.testing.assert_allclose(tm.tidy(model.fit(disp=0, cov_type="HC3")).std_error, plain)


def test_the_overall_test_uses_the_results_covariance():
    for options in COVARIANCES.values():
        result = smf.ols("y ~ x + k", D).fit(use_t=True, **options)
        row = tm.glance(result).iloc[0]
        assert [row.statistic, row.p_value] == pytest.approx(
            [result.fvalue, result.f_pvalue], 1e-6, 0
        )
    result = smf.mnlogit("code ~ x", D).fit(disp=0, **COVARIANCES["cluster"])
    wald = result.wald_test(np.eye(6)[1::2], scalar=True)
    assert tm.glance(result).statistic[0] == pytest.approx(wald.statistic)


EARLY = D.assign(time=D.time.mask(D.index.isin(D.index[D.event == 0][:3]), 1))
COX = {
    "efron": lambda: smf.phreg("time ~ x + k", D, "event", ties="efron"),
    "breslow": lambda: smf.phreg("time ~ x + k", D, "event"),
    "early": lambda: smf.phreg("time ~ x + k", EARLY, "event", ties="efron"),
    "strata": lambda: smf.phreg("time ~ x + k", D, "event", "entry", "room", ties="efron"),
}


@pytest.mark.parametrize("name", COX)
def test_a_clustered_cox_model_is_rs(name):
    result = COX[name]().fit(groups=D.id)
    assert_like_r(tm.tidy(result), R["cox"][name]["tidy"], 1e-6)
    summary = tm.glance(result)
    assert_like_r(summary, R["cox"][name]["glance"], 1e-6)
    assert summary.filter(regex="^(statistic|p_value)_(log|sc)").isna().all(axis=None)


def test_too_few_clusters_give_a_cox_model_no_overall_test():
    summary = tm.glance(COX["efron"]().fit(groups=D.room))
    assert summary.filter(like="p_value").isna().all(axis=None)


COVARIANCES = {
    "classical": {},
    "HC0": {"cov_type": "HC0"},
    "HC1": {"cov_type": "HC1"},
    "cluster": {"cov_type": "cluster", "cov_kwds": {"groups": D.id}},
    "HAC": {"cov_type": "HAC", "cov_kwds": {"maxlags": 2, "use_correction": True}},
}
# Each takes the data, the right side of the formula and a covariance.
LIKELIHOODS = {
    "ols": lambda d, r, o: smf.ols(f"y ~ {r}", d).fit(**o),
    "wls": lambda d, r, o: smf.wls(f"y ~ {r}", d, weights=d.w).fit(**o),
    "gls": lambda d, r, o: smf.gls(f"y ~ {r}", d, sigma=AR1).fit(**o),
    "rates": lambda d, r, o: smf.glm(f"count ~ {r}", d, family=F.Poisson(), exposure=d.w).fit(**o),
    "counts": lambda d, r, o: smf.glm(f"count + room ~ {r}", d, family=F.Binomial()).fit(**o),
    "gamma": lambda d, r, o: smf.glm(f"time ~ {r}", d, family=F.Gamma(LINKS.Log())).fit(**o),
    "logit": lambda d, r, o: smf.logit(f"event ~ {r}", d).fit(**SETTLED, **o),
    "probit": lambda d, r, o: smf.probit(f"event ~ {r}", d).fit(**SETTLED, **o),
    "classes": lambda d, r, o: smf.mnlogit(f"code ~ {r}", d).fit(**SETTLED, **o),
    "ordinal": lambda d, r, o: OrderedModel.from_formula(f"grade ~ {r}", d).fit(**SETTLED, **o),
    "nb2": lambda d, r, o: smf.negativebinomial(f"count ~ {r}", d).fit(**SETTLED, **o),
    "nb1": lambda d, r, o: smf.negativebinomial(f"count ~ {r}", d, loglike_method="nb1").fit(
        **SETTLED, **o
    ),
}
OTHERS = {
    "rlm": lambda d, r: smf.rlm(f"y ~ {r}", d).fit(),
    "rlm_h3": lambda d, r: smf.rlm(f"y ~ {r}", d, M=sm.robust.norms.Hampel()).fit(cov="H3"),
    "quantreg": lambda d, r: smf.quantreg(f"y ~ {r}", d).fit(0.3, vcov="iid", kernel="gau"),
    "gee": lambda d, r: smf.gee(f"count ~ {r}", "id", d, family=F.Poisson(), exposure=d.w).fit(),
    "gee_exchangeable": lambda d, r: smf.gee(
        f"y ~ {r}", "id", d, cov_struct=sm.cov_struct.Exchangeable()
    ).fit(cov_type="naive"),
    "gee_in_time": lambda d, r: smf.gee(
        f"y ~ {r}", d.index % 20, d, cov_struct=sm.cov_struct.Autoregressive(grid=True)
    ).fit(),
    "cox": lambda d, r: smf.phreg(f"time ~ {r}", d, "event").fit(),
    "cox_clusters": lambda d, r: smf.phreg(f"time ~ {r}", d, "event").fit(d.id),
}
LEVELS = {"unused level": list("abzc"), "unused baseline": list("zabc")}


def assert_as_without(make, flaw):
    d, right = D, "x + k + w + I(0.3 * x + 0.7 * w)"
    if flaw in LEVELS:
        d, right = D.assign(k=pd.Categorical(D.k, LEVELS[flaw])), "x + k + w"
    try:
        result = make(d, right)
    except (ValueError, np.linalg.LinAlgError):
        pytest.skip("rounding decides whether statsmodels refuses a singular design")
    with pytest.warns(tm.FitWarning, match="Redundant|baseline"):
        table, summary = tm.tidy(result), tm.glance(result)
    sound = make(D, "x + k + w")
    estimated = table.dropna(subset="estimate").reset_index(drop=True)
    pd.testing.assert_frame_equal(estimated, tm.tidy(sound), rtol=1e-3, atol=1e-4)
    numbers = (t.select_dtypes("number") for t in (summary, tm.glance(sound)))
    pd.testing.assert_frame_equal(*numbers, rtol=1e-3)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
@pytest.mark.parametrize("covariance", COVARIANCES)
@pytest.mark.parametrize(
    ("name", "flaw"),
    [
        *itertools.product(LIKELIHOODS, ["sum"]),
        *itertools.product(["ols", "gls"], LEVELS),
        *itertools.product(["rates", "probit", "classes"], ["unused baseline"]),
    ],
)
@pytest.mark.slow
def test_a_redundant_column_changes_no_covariance(name, flaw, covariance):
    assert_as_without(lambda d, r: LIKELIHOODS[name](d, r, COVARIANCES[covariance]), flaw)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
@pytest.mark.parametrize(
    ("name", "flaw"),
    [
        *itertools.product(OTHERS, ["sum", "unused baseline"]),
        *itertools.product(["rlm", "quantreg", "gee_exchangeable"], ["unused level"]),
    ],
)
def test_a_redundant_column_changes_no_further_type(name, flaw):
    assert_as_without(OTHERS[name], flaw)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
def test_a_nearly_redundant_column_is_left_out_of_a_mixed_model():
    def make(d, right):
        nearly = right.replace("0.7 * w", "0.7 * w + 5e-8 * room")  # statsmodels refuses "exactly"
        return smf.mixedlm(f"y ~ {nearly}", d, groups="id").fit()

    assert_as_without(make, "sum")


@pytest.mark.filterwarnings("ignore:::statsmodels")
@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
def test_an_unused_outcome_level_changes_no_robust_error():
    options = {**SETTLED, **COVARIANCES["HAC"]}
    levels = ["poor", "none", "fair", "good", "best"]
    result = OrderedModel(D.grade.cat.set_categories(levels), D[["x"]]).fit(**options)
    with pytest.warns(tm.FitWarning, match="unused outcome levels"):
        table = tm.tidy(result)
    expected = tm.tidy(OrderedModel(D.grade, D[["x"]]).fit(**options))
    pd.testing.assert_frame_equal(table, expected, rtol=1e-3)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
def test_a_cox_term_that_is_constant_in_each_stratum_is_aliased():
    result = smf.phreg("time ~ room + x", D, "event", strata="room").fit()
    with pytest.warns(tm.FitWarning, match="constant, so not estimated.*'room'"):
        table = tm.tidy(result)
    expected = tm.tidy(smf.phreg("time ~ x", D, "event", strata="room").fit())
    pd.testing.assert_frame_equal(table.dropna().reset_index(drop=True), expected)


@pytest.mark.filterwarnings("ignore:.*stopped before converging")  # a GEE's test is not scale-free
@pytest.mark.parametrize(
    ("name", "covariance"),
    [*itertools.product(["ols", "rates", "gamma"], ["HC0", "cluster", "HAC"]), ("gee", None)],
)
@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
def test_a_calendar_year_costs_a_sandwich_no_digits(name, covariance):
    def errors(start):
        d, right = D.assign(year=start + D.index % 11), "year + I(year ** 2)"
        if name == "gee":
            return tm.predictions(OTHERS[name](d, right), d[:5]).std_error
        result = LIKELIHOODS[name](d, right, COVARIANCES[covariance])
        return tm.predictions(result, d[:5]).std_error

    np.testing.assert_allclose(errors(2000.0), errors(0.0), 1e-6)


def test_missing_clusters_are_refused():
    options = {"cov_type": "cluster", "cov_kwds": {"groups": D.id.mask(D.index < 2)}}
    with pytest.raises(DataError, match="missing in 2 rows"):
        tm.tidy(smf.ols("y ~ x", D).fit(**options))


NO_EVENTS = D.assign(event=D.event * (D.k != "c"), count=D["count"] * (D.k != "c"))
SEPARATED = {
    "cox": lambda d: smf.phreg("time ~ x + k", d, "event", ties="efron").fit(),
    "gee": lambda d: smf.gee("event ~ x + k", "id", d, family=F.Binomial()).fit(),
    "negative_binomial": lambda d: smf.negativebinomial("count ~ x + k", d).fit(disp=0),
    "cox_entry": lambda d: smf.phreg("time ~ x + k", d, "event", "entry").fit(d.id, **SETTLED),
    "nb1": lambda d: LIKELIHOODS["nb1"](d, "x + k", {}),
    "logit": lambda d: LIKELIHOODS["logit"](d, "x + k", {"cov_type": "HC0"}),
    "probit": lambda d: LIKELIHOODS["probit"](d, "x + k", {"cov_type": "HC0"}),
    "rates": lambda d: smf.glm("count ~ x + k", d, family=F.Poisson()).fit(
        cov_type="cluster", cov_kwds={"groups": d.id, "use_correction": False}
    ),
}


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
@pytest.mark.parametrize("name", SEPARATED)
def test_a_level_without_events_runs_away_and_the_others_reach_their_limits(name):
    result = SEPARATED[name](NO_EVENTS)
    with pytest.warns(tm.FitWarning, match=r"'k\[T.c\]'.*fit_status: separation"):
        table = tm.tidy(result, conf_int=True, conf_method="wald")
    endless = table.term == "k[T.c]"
    assert table.estimate[endless].item() == -np.inf
    assert table.loc[endless, "std_error":].isna().all(axis=None)
    if name in R["limits"]:
        assert_like_r(table[~endless].copy(), R["limits"][name], 1e-3)
    else:
        rest = tm.tidy(SEPARATED[name](D[D.k != "c"]))
        pd.testing.assert_frame_equal(
            table.loc[~endless, :"p_value"].reset_index(drop=True), rest, rtol=1e-3
        )


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.parametrize("name", ["gee", "nb1", "logit", "probit", "rates"])
def test_perfectly_predicted_rows_do_not_look_certain(name):
    new = pd.DataFrame({"x": 0.0, "k": ["a", "c"]})
    table = tm.augment(SEPARATED[name](NO_EVENTS), newdata=new, se_fit=True)
    rest = tm.augment(SEPARATED[name](D[D.k != "c"]), newdata=new[:1], se_fit=True)
    pd.testing.assert_frame_equal(table[:1], rest, rtol=1e-3)
    assert table[".pred"][1] < 1e-6
    assert table[".fitted"][1] == -np.inf
    assert np.isnan(table[".se_fit"][1])


@pytest.mark.filterwarnings("ignore:::statsmodels")
@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
@pytest.mark.parametrize("structure", ["Independence", "Exchangeable"])
def test_a_gee_whose_baseline_or_every_row_is_separated(structure):
    def estimates(formula, d):
        own = getattr(sm.cov_struct, structure)()
        result = smf.gee(formula, "id", d, family=F.Binomial(), cov_struct=own).fit()
        with pytest.warns(tm.FitWarning, match="separation"):
            assert tm.glance(result).nobs[0] == 160
            return tm.tidy(result).estimate.tolist()

    *endless, slope = estimates("event ~ k + x", D.assign(event=D.event * (D.k != "a")))
    assert endless == [-np.inf, np.inf, np.inf]
    assert 0 < slope < 2
    assert estimates("I(1 * (w > 1)) ~ w", D) == [-np.inf, np.inf]


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
def test_a_cox_predictor_that_orders_all_events_leaves_the_others_undetermined():
    d = D.assign(time=D.index + 1.0, rank=-np.sqrt(D.index))
    result = smf.phreg("time ~ rank + x", d, "event").fit(maxiter=5)
    with pytest.warns(tm.FitWarning, match="Monotone likelihood"):
        np.testing.assert_array_equal(tm.tidy(result).estimate, [np.inf, np.nan])
        assert np.isnan(tm.glance(result).p_value_wald[0])


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
def test_cox_separation_is_that_of_all_pairs_at_risk():
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(40):
        x = np.column_stack([rng.random(12) < 0.3, rng.normal(size=12)])
        time = np.ceil(6 * rng.exponential(np.exp(x @ [2, -1]))) + 1
        entry = np.floor(time * rng.random(12) * rng.integers(2)) + 0.5
        event, strata = np.arange(12) % 3 > 0, np.arange(12) % rng.integers(1, 3)
        at_risk = (entry < time[:, None]) & (time[:, None] <= time) & (strata[:, None] == strata)
        gaps = (x[:, None] - x)[at_risk & event[:, None]]
        if np.linalg.matrix_rank(gaps) == 2:
            gain = -linprog(-gaps.sum(axis=0), -gaps, np.zeros(len(gaps)), bounds=(-1, 1)).fun
            result = sm.PHReg(time, x, event, entry, strata).fit(maxiter=2)
            verdicts.append(gain > 1e-7)
            assert (tm.glance(result).fit_status[0] == "separation") == verdicts[-1]
    assert 5 < sum(verdicts) < len(verdicts) - 5


def test_one_far_value_leaves_a_cox_model_its_errors():
    d = D.assign(x=D.x.mask(D.index == D.event.idxmin(), -1e9))
    expected = smf.phreg("time ~ x + w", D.drop(D.event.idxmin()), "event").fit()
    result = smf.phreg("time ~ x + w", d, "event").fit(start_params=expected.params)
    pd.testing.assert_frame_equal(tm.tidy(result), tm.tidy(expected))


def test_a_column_of_arrays_does_not_hide_the_strata_of_a_cox_model():
    cars = tm.datasets.mtcars().assign(embedding=[np.ones(2)] * 32)
    result = smf.phreg("qsec ~ wt", cars, status="vs", strata="am", ties="efron").fit()
    expected = tm.fit(cars, "Surv(qsec, vs) ~ wt + strata(am)").augment()[".fitted"]
    np.testing.assert_allclose(tm.augment(result, newdata=cars)[".fitted"], expected, 1e-4)
