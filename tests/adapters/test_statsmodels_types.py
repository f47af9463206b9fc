"""The further statsmodels types against R, and what they share with every other model."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.miscmodels.ordinal_model import OrderedModel

import tidymodels_py as tm
from tests.support.compare import assert_like_r
from tests.support.files import r_answers
from tests.support.simulated import AR1, DATA
from tidymodels_py.adapters import as_model
from tidymodels_py.errors import ArgumentError, FitError, UnsupportedModelError, public

R = r_answers("models")


def ordered(d, right, distr="logit", **options):
    model = OrderedModel.from_formula(f"grade ~ {right}", d, distr=distr, **options)
    return model.fit(method="bfgs", gtol=1e-7, disp=0)


# Each takes the data and the right side of the formula.
TYPES = {
    "negative_binomial": lambda d, r: smf.negativebinomial(f"count ~ {r}", d, exposure=d.w).fit(
        disp=0, maxiter=200
    ),
    "gls": lambda d, r: smf.gls(f"y ~ {r}", d, sigma=AR1).fit(),
    "rlm": lambda d, r: smf.rlm(f"y ~ {r}", d).fit(),
    "quantreg": lambda d, r: smf.quantreg(f"y ~ {r}", d).fit(0.3),
    "gee": lambda d, r: smf.gee(f"event ~ {r}", "id", d, family=sm.families.Binomial()).fit(),
    "mixed": lambda d, r: smf.mixedlm(f"y ~ {r}", d, "~x", groups="id", missing="drop").fit(),
    "cox": lambda d, r: smf.phreg(f"time ~ {r}", d, status="event").fit(),
    "ordinal": ordered,
}
VARIANTS = {
    "gee_exchangeable": lambda d, r: smf.gee(
        f"y ~ {r}", "id", d, cov_struct=sm.cov_struct.Exchangeable()
    ).fit(),
    "mixed_nested": lambda d, r: smf.mixedlm(
        f"y ~ {r}", d, "1", {"room": "0 + C(room)"}, groups="id"
    ).fit(reml=False),
    "cox_strata": lambda d, r: smf.phreg(
        f"time ~ {r}", d, "event", "entry", "room", np.log(d.w), ties="efron"
    ).fit(),
    "ordinal_probit": lambda d, r: ordered(d, r, "probit", offset=d.w),
    "ordinal_cloglog": lambda d, r: ordered(d, r, stats.gumbel_l),
}
# geepack estimates the working correlation without statsmodels' small-sample correction, and
# statsmodels only approaches a quantile regression's solution.
TOLERANCE = {
    "quantreg": 1e-2,
    "gee_exchangeable": 3e-2,
    "mixed": 2e-3,
    "mixed_nested": 2e-3,
    "negative_binomial": 1e-3,
}


@cache
def fitted(name):
    return (TYPES | VARIANTS)[name](DATA, "x + w" if name == "quantreg" else "x + k")


@pytest.mark.parametrize("verb", ["tidy", "glance", "augment"])
@pytest.mark.parametrize("name", TYPES | VARIANTS)
def test_tables_are_rs(name, verb):
    options = {"tidy": {"conf_int": True}, "augment": {"se_fit": "cox" in name}}.get(verb, {})
    table = getattr(tm, verb)(fitted(name), **options)
    assert_like_r(table, R["models"][name][verb], TOLERANCE.get(name, 2e-4))


@pytest.mark.parametrize("verb", ["tidy", "glance", "augment"])
def test_our_ordinal_fit_is_polr(verb):
    model = tm.fit(DATA, "grade ~ x + k", model="ordinal")
    assert_like_r(getattr(tm, verb)(model), R["models"]["ordinal"][verb])


def test_random_effects_are_lme4s():
    assert_like_r(tm.tidy(fitted("mixed"), effects="ran_vals"), R["models"]["mixed_values"], 2e-3)
    assert set(tm.tidy(fitted("mixed"), effects=["fixed"]).effect) == {"fixed"}
    nested = tm.tidy(fitted("mixed_nested"), effects="ran_vals", conf_int=True)
    theirs = np.concatenate(list(fitted("mixed_nested").random_effects.values()))
    np.testing.assert_allclose(nested.estimate, theirs)
    with pytest.raises(ArgumentError, match="one of"):
        tm.tidy(fitted("mixed"), effects="random")
    with pytest.raises(ArgumentError, match="option for mixed models"):
        tm.tidy(fitted("rlm"), effects="fixed")


@pytest.mark.parametrize("name", TYPES)
def test_options_are_shared(name):
    plain = tm.tidy(fitted(name), conf_int=True, conf_level=0.8, conf_method="wald")
    options = {"exponentiate": True, "p_adjust": "bonferroni", "reference_rows": True}
    table = tm.tidy(fitted(name), conf_int=True, conf_level=0.8, conf_method="wald", **options)
    assert table.term[table.reference_row].tolist() == ["k[T.a]"] * (name != "quantreg")
    table, tested = table[~table.reference_row].reset_index(), plain.p_value.notna()
    np.testing.assert_allclose(table.conf_low, np.exp(plain.conf_low))
    np.testing.assert_allclose(table.estimate, np.exp(plain.estimate).where(tested, plain.estimate))
    np.testing.assert_allclose(table.p_adjusted, np.minimum(plain.p_value * tested.sum(), 1))


@pytest.mark.parametrize("name", [name for name in TYPES if name != "gls"])
def test_rows_line_up_after_drops(name):
    gaps = DATA.assign(x=DATA.x.mask(DATA.index.isin([2, 50])))
    gaps.index = gaps.index[::-1] if name == "mixed" else gaps.id.to_numpy()
    result, complete = TYPES[name](gaps, "x"), gaps.x.notna().to_numpy()
    table = tm.augment(result, gaps)
    expected = tm.augment(TYPES[name](gaps.dropna().reset_index(drop=True), "x"))
    added = [c for c in table if c.startswith(".") and c != ".pred_class"]
    assert table.index.equals(gaps.index)
    assert table.loc[~complete, added].isna().all(axis=None)
    np.testing.assert_allclose(table.loc[complete, added], expected[added], 1e-4, 1e-5)
    assert len(tm.augment(result)) == (158 if name == "mixed" else 160)


@pytest.mark.parametrize("name", TYPES)
def test_new_rows_get_the_training_predictions(name):
    column = {"mixed": ".fixed", "ordinal": ".pred_good"}.get(name, ".fitted")
    new = tm.augment(fitted(name), newdata=DATA[["k", "x", "w", "room"]].iloc[::-7])
    np.testing.assert_allclose(new[column], tm.augment(fitted(name))[column].iloc[::-7])


def test_models_from_arrays():
    x = pd.get_dummies(DATA[["k", "x"]], drop_first=True, dtype=float).iloc[:, [1, 2, 0]]
    full = sm.add_constant(x)
    results = {
        "negative_binomial": sm.NegativeBinomial(DATA["count"], full, exposure=DATA.w).fit(disp=0),
        "gls": sm.GLS(DATA.y.to_numpy(), full.to_numpy(), AR1).fit(),
        "rlm": sm.RLM(DATA.y, full).fit(),
        "gee": sm.GEE(DATA.event, full, DATA.id, family=sm.families.Binomial()).fit(),
        "mixed": sm.MixedLM(DATA.y, full, DATA.id, full[["const", "x"]]).fit(),
        "cox": sm.PHReg(DATA.time, x, DATA.event).fit(),
        "ordinal": OrderedModel(DATA.grade, x, distr="logit").fit(method="newton", disp=0),
    }
    for name, result in results.items():
        for verb in (tm.tidy, tm.glance, tm.augment):
            ours, expected = (verb(r).select_dtypes("number") for r in (result, fitted(name)))
            if verb is tm.augment:
                ours, expected = ours.filter(regex=r"^\."), expected.filter(regex=r"^\.")
            np.testing.assert_allclose(ours, expected, 1e-3, 1e-4, err_msg=name)
    assert tm.augment(results["ordinal"]).grade.tolist() == DATA.grade.tolist()
    new = tm.augment(results["cox"], newdata=x[x.columns[::-1]])
    np.testing.assert_allclose(new[".fitted"], tm.augment(fitted("cox"))[".fitted"])


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
@pytest.mark.parametrize("name", ["gls", "rlm", "quantreg", "ordinal"])
def test_an_aliased_term_is_not_given_a_share(name):
    with pytest.warns(tm.FitWarning, match="Redundant"):
        table = tm.tidy(TYPES[name](DATA, "x + I(2 * x)"))
    expected = tm.tidy(TYPES[name](DATA, "x"))
    assert table.term[table.estimate.isna()].tolist() == ["I(2 * x)"]
    columns = ["estimate", "std_error"]
    np.testing.assert_allclose(table.dropna()[columns], expected[columns], 2e-2, 1e-3)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
@pytest.mark.parametrize("name", ["gls", "rlm", "quantreg"])
def test_badly_scaled_columns_are_refused(name):
    with pytest.raises(FitError, match="rescale"):
        tm.tidy(TYPES[name](DATA, "I(x * 1e16) + w"))


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
def test_unfinished_fits_are_flagged():
    results = [
        smf.rlm("y ~ x", DATA).fit(maxiter=2),
        smf.quantreg("y ~ x", DATA).fit(0.1, max_iter=3),
        smf.quantreg("I(y * 1e-8) ~ x", DATA).fit(),
        smf.gee("y ~ x", "id", DATA, cov_struct=sm.cov_struct.Exchangeable()).fit(maxiter=2),
        smf.phreg("time ~ x", DATA, status="event").fit(method="nm", maxiter=2),
        smf.negativebinomial("count ~ x", DATA).fit([0, 0, 1], maxiter=1, disp=0),
        OrderedModel.from_formula("grade ~ x", DATA).fit(maxiter=5, disp=0),
    ]
    for result in results:
        with pytest.warns(tm.FitWarning):
            assert tm.glance(result).fit_status[0] == "not_converged", result.model


@pytest.mark.parametrize("ties", ["breslow", "efron"])
def test_splitting_follow_up_at_an_event_changes_nothing(ties):
    whole = DATA.assign(start=0.0, subject=np.arange(len(DATA)))
    cut = np.sort(DATA.time[DATA.event == 1])[20]
    late = whole[whole.time > cut]
    pieces = [whole[whole.time <= cut], late.assign(time=cut, event=0), late.assign(start=cut)]
    split = pd.concat(pieces, ignore_index=True)
    expected = smf.phreg("time ~ x + k", whole, "event", ties=ties).fit()
    result = smf.phreg("time ~ x + k", split, "event", entry="start", ties=ties).fit()
    with pytest.warns(tm.FitWarning, match="at their entry time"):
        table, summary, rows = tm.tidy(result), tm.glance(result), tm.augment(result)
    pd.testing.assert_frame_equal(table, tm.tidy(expected))
    assert summary.log_lik[0] == pytest.approx(expected.llf)
    residuals = rows.groupby("subject")[".resid"].sum()
    np.testing.assert_allclose(residuals, tm.augment(expected)[".resid"], atol=1e-6)


def test_times_that_differ_by_rounding_are_tied():
    steps = np.ceil(DATA.time)
    rough = DATA.assign(time=np.where(DATA.index % 2, steps * 0.1, steps / 10))
    with pytest.warns(tm.FitWarning, match="only by rounding"):
        table = tm.tidy(smf.phreg("time ~ x", rough, "event").fit())
    exact = smf.phreg("time ~ x", DATA.assign(time=steps), "event").fit()
    pd.testing.assert_frame_equal(table, tm.tidy(exact))


def test_a_status_of_one_and_two_is_read_as_in_r():
    with pytest.warns(tm.FitWarning, match="where R takes 2"):
        table = tm.tidy(smf.phreg("time ~ x", DATA, DATA.event + 1).fit())
    pd.testing.assert_frame_equal(table, tm.tidy(smf.phreg("time ~ x", DATA, "event").fit()))
    with pytest.raises(tm.errors.DataError, match="The status has the values 0, 1"):
        tm.tidy(smf.phreg("time ~ x", DATA, np.arange(len(DATA)) % 3).fit())


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
def test_a_cox_estimate_that_runs_to_infinity():
    result = smf.phreg("time ~ x + early", DATA.assign(early=(DATA.time < 4) * 1), "event").fit()
    with pytest.warns(tm.FitWarning, match="No finite estimate exists for 'early'"):
        assert tm.glance(result).fit_status[0] == "separation"


@pytest.mark.parametrize("method", ["nb1", "geometric"])
def test_other_negative_binomials(method):
    result = smf.negativebinomial("count ~ x", DATA, loglike_method=method).fit(disp=0)
    np.testing.assert_allclose(tm.tidy(result).estimate, result.params[:2], 1e-3)
    np.testing.assert_allclose(tm.glance(result).aic, result.aic, 1e-6)
    np.testing.assert_allclose(tm.augment(result)[".pred"], result.predict(), 1e-3)


@pytest.mark.filterwarnings("ignore:::statsmodels")
@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
def test_an_unused_ordinal_level_is_dropped():
    levels = ["poor", "fair", "none", "good", "best"]
    result = ordered(DATA.assign(grade=DATA.grade.cat.set_categories(levels)), "x + k")
    with pytest.warns(tm.FitWarning, match="unused outcome levels"):
        assert_like_r(tm.tidy(result), R["models"]["ordinal"]["tidy"])


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
def test_an_ordinal_covariance_is_moved_to_the_thresholds():
    model = OrderedModel.from_formula("grade ~ x + k", DATA, distr="logit")
    with pytest.warns(tm.FitWarning):  # stopped just short, so its own covariance is used
        table = tm.tidy(model.fit(fitted("ordinal").params + 1e-3, "nm", maxiter=1, disp=0))
    np.testing.assert_allclose(table.std_error, tm.tidy(fitted("ordinal")).std_error, 1e-2)


@pytest.mark.parametrize(
    "name", [name for name in TYPES if name not in ("ordinal", "cox", "negative_binomial")]
)
def test_functions_that_refit_are_refused(name):
    for function in ("anova", "sensitivity", "iia_test"):
        for value in (fitted(name), public(as_model)(fitted(name), "tidy")):
            with pytest.raises(UnsupportedModelError, match=f"{function}.. does not support"):
                as_model(value, function)
    with pytest.raises(ArgumentError, match="prediction"):
        tm.augment(fitted(name), interval="prediction")


def test_altered_fits_and_subclasses_are_not_taken_for_the_plain_model():
    class RLM(sm.RLM):
        pass

    x = sm.add_constant(DATA[["x", "w"]])
    altered = [
        sm.OLS(DATA.y, x).fit_regularized(alpha=0.1),
        sm.OLS(DATA.y, x).fit_regularized(alpha=0.1, refit=True),
        sm.GLM(DATA.y, x).fit_constrained("x = 1"),
        sm.Poisson(DATA["count"], x).fit_constrained("x = 0.3", disp=0),
        sm.NegativeBinomial(DATA["count"], x).fit_regularized(alpha=0.1, disp=0),
        sm.PHReg(DATA.time, x[["x"]]).fit_regularized(alpha=0.1),
        sm.MixedLM(*(a.to_numpy() for a in (DATA.y, x, DATA.id))).fit_regularized(
            alpha=1.0, maxit=2
        ),
        sm.GEE(
            DATA.y.to_numpy(),
            x.to_numpy(),
            DATA.id.to_numpy(),
            constraint=(np.eye(3)[2:], np.zeros(1)),
        ).fit(),
    ]
    for result in (*altered, RLM(DATA.y, x).fit(), sm.GLSAR(DATA.y, x).fit()):
        with warnings.catch_warnings(action="ignore", category=tm.FitWarning):
            estimates, rows = tm.tidy(result).estimate, tm.glance(result).nobs[0]
        assert estimates.tolist() == list(result.params)[: len(estimates)]
        assert rows >= len(DATA) - 1
        with pytest.raises(UnsupportedModelError, match="no rows"):
            tm.vif(result)


def test_new_rows_get_their_groups_random_effects():
    result = smf.mixedlm("y ~ x", DATA, groups=DATA["id"], re_formula="~x").fit()
    new = DATA[["x", "y", "id"]][::-1]
    table = tm.augment(result, newdata=new)
    np.testing.assert_allclose(table[".fitted"], result.fittedvalues[::-1], 1e-6)
    np.testing.assert_allclose(table[".resid"], new.y - table[".fitted"])
    for unknown in (new.assign(id=-1), new[["x"]]):
        np.testing.assert_allclose(
            tm.augment(result, newdata=unknown)[".fitted"], result.predict(new)
        )
    dropping = smf.mixedlm("y ~ x", DATA, groups="id", missing="drop").fit()
    np.testing.assert_allclose(tm.augment(dropping, newdata=DATA)[".fitted"], dropping.fittedvalues)
    computed = smf.mixedlm("y ~ x", DATA, groups="id", re_formula="~I(2 * x)").fit()
    assert list(tm.augment(computed, newdata=new))[3:] == [".fixed"]
