"""Predictions, average predictions and average effects against R and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.miscmodels.ordinal_model import OrderedModel

import tidymodels_py as tm
from tests.support.files import r_answers

R = r_answers("margins")
DATA, NEW = pd.DataFrame(R["data"]), pd.DataFrame(R["new"])
DATA["grade"] = pd.Categorical(DATA.grade, ordered=True)
NUMBERS = ["estimate", "std_error"]
PROBIT = sm.families.Binomial(sm.families.links.Probit())

FITS = {
    "ols": ("y ~ poly(x, 2) * k + log(z) + factor(m)", {"weights": "w"}),
    "probit": ("event ~ x * z + flag", {"family": PROBIT, "cov_type": "HC1"}),
    "logit": ("event ~ bs(x, df=4) + k * log(z)", {"family": "binomial"}),
    "poisson": ("count ~ x + I(x^2) + k + offset(log(w))", {"family": "poisson"}),
    "gamma": ("size ~ x * flag + sqrt(z)", {"family": "gamma"}),
    "mnlogit": ("grade ~ x * k + log(z)", {"model": "mnlogit", "weights": "w"}),
    "ordinal": ("grade ~ x * flag + log(z)", {"model": "ordinal"}),
}
RESULTS = {
    "ols": lambda d: smf.wls("y ~ (x + I(x**2)) * k + np.log(z) + C(m)", d, weights=d.w).fit(),
    "logit": lambda d: smf.logit("event ~ bs(x, df=4) + k * np.log(z)", d).fit(disp=0),
    "poisson": lambda d: smf.poisson("count ~ x + I(x**2) + k", d, exposure=d.w).fit(disp=0),
    "gamma": lambda d: smf.glm("size ~ x * flag + np.sqrt(z)", d, family=sm.families.Gamma()).fit(),
    "mnlogit": lambda d: smf.mnlogit(
        "code ~ x * k + np.log(z)", d.assign(code=d.grade.cat.codes).loc[d.index.repeat(d.w)]
    ).fit(disp=0),
    "ordinal": lambda d: OrderedModel.from_formula(
        "grade ~ x * flag + np.log(z)", d, distr="logit"
    ).fit(method="newton", disp=0),
}


def check_against_r(model, kind):
    rtol = 2e-4 if kind in ("mnlogit", "ordinal") else 1e-5
    expected = {name: pd.DataFrame(table) for name, table in R[kind].items()}
    assert_allclose(tm.predictions(model, NEW)[NUMBERS], expected["predictions"], rtol)
    averages = tm.average_predictions(model, {"x": [-1, 1]})
    assert_allclose(averages[NUMBERS], expected["averages"], rtol)
    effects = tm.average_effects(model)
    assert list(effects.term.unique()) == list(expected["effects"].term.unique())
    for term, own in effects.groupby("term"):
        wanted = expected["effects"].loc[lambda d, term=term: d.term == term]
        assert_allclose(
            own.sort_values("contrast", kind="stable")[NUMBERS], wanted[NUMBERS], rtol, 2e-6
        )


@pytest.mark.parametrize("kind", FITS)
def test_fits_agree_with_r(kind):
    formula, options = FITS[kind]
    check_against_r(tm.fit(DATA, formula, **options), kind)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
@pytest.mark.parametrize("kind", RESULTS)
def test_statsmodels_results_agree_with_r(kind):
    check_against_r(RESULTS[kind](DATA), kind)


def test_linear_intervals_use_t():
    table = tm.predictions(tm.fit(DATA, FITS["ols"][0], weights="w"), NEW, conf_level=0.9)
    assert_allclose(table[["estimate", "conf_low", "conf_high"]], pd.DataFrame(R["ols_interval"]))


def test_a_linear_slope_is_the_coefficient_with_its_clustered_test():
    model = tm.fit(DATA, "y ~ x + k", cluster="m")
    columns = [*NUMBERS, "statistic", "p_value", "conf_low", "conf_high"]
    assert_allclose(tm.average_effects(model)[columns], model.tidy(conf_int=True)[columns][1:])


@pytest.mark.parametrize("kind", [sm.Logit, sm.Probit, sm.Poisson, sm.MNLogit])
def test_slopes_agree_with_get_margeff(kind):
    y = DATA.grade.cat.codes if kind is sm.MNLogit else DATA.event
    result = kind(y.to_numpy(), sm.add_constant(DATA[["x", "z"]].to_numpy())).fit(disp=0)
    theirs, ours = result.get_margeff(), tm.average_effects(result)
    assert_allclose(ours.estimate, theirs.margeff.T.ravel(), 1e-6)
    assert_allclose(ours.std_error, theirs.margeff_se.T.ravel(), 1e-5)


@pytest.mark.parametrize(
    "fitted",
    [
        lambda d: smf.rlm("y ~ x + k", d).fit(),
        lambda d: smf.quantreg("y ~ x + k", d).fit(0.3),
        lambda d: smf.gee("y ~ x + k", "m", d).fit(),
        lambda d: smf.gls("y ~ x + k", d, sigma=d.w).fit(),
        lambda d: smf.mixedlm("y ~ x + k", d, groups="grade").fit(),
    ],
)
def test_other_linear_types_give_their_coefficients(fitted):
    result, names = fitted(DATA), ["x", "k[T.b]", "k[T.c]"]
    table = tm.average_effects(result)
    assert_allclose(table[NUMBERS].T, tm.tidy(result).set_index("term").loc[names, NUMBERS].T)


def test_negative_binomial_predictions():
    result = smf.negativebinomial("count ~ x + k", DATA).fit(disp=0)
    assert_allclose(tm.predictions(result, NEW).estimate, result.predict(NEW), 1e-4)
    assert_allclose(tm.average_predictions(result).estimate, result.predict().mean(), 1e-4)


def test_two_classes_are_a_logit():
    logit = tm.fit(DATA, "event ~ x * k", family="binomial")
    for kind in ("mnlogit", "ordinal"):
        classes = tm.fit(DATA, "event ~ x * k", model=kind)
        for ask in (lambda m: tm.predictions(m, NEW), tm.average_predictions, tm.average_effects):
            columns = [*NUMBERS, "conf_low", "conf_high"]
            assert_allclose(ask(classes).query("y_level == 1")[columns], ask(logit)[columns], 1e-6)


@pytest.mark.parametrize("kind", ["mnlogit", "ordinal"])
def test_a_probability_that_rounds_to_one_keeps_its_interval(kind):
    data, new = DATA.head(25), tm.grid(x=[-300, 300])
    logit = tm.predictions(tm.fit(data, "event ~ x", family="binomial"), new, conf_level=0.9999)
    classes = tm.predictions(tm.fit(data, "event ~ x", model=kind), new, conf_level=0.9999)
    assert logit.estimate[1] > 1 - 1e-15 and logit.conf_low[1] < 0.5
    assert_allclose(classes.query("y_level == 1")[list(logit)], logit, 1e-3)


@pytest.mark.parametrize(
    "right",
    [
        "x * k * flag",
        "x:k",
        "x:z + k:flag",
        "x * C(m) + m:z",
        "C(k, Sum) * np.log(z)",
        "I(x * z) + k",
    ],
)
@pytest.mark.parametrize("own", [True, False])
@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_effects_are_differences_of_statsmodels_predictions(right, own):
    formula = f"count ~ {right}"
    result = smf.glm(formula, DATA, family=sm.families.Poisson()).fit()
    table = tm.average_effects(tm.fit(DATA, formula, family="poisson") if own else result)
    for name, contrast, estimate in table[["term", "contrast", "estimate"]].to_numpy():
        if contrast == "slope":
            values, step = [DATA[name] + 1e-6, DATA[name] - 1e-6], 2e-6
        else:
            levels = {str(level): level for level in DATA[name]}
            values, step = [levels[text] for text in contrast.split(" - ")], 1
        high, low = (result.predict(DATA.assign(**{name: value})).mean() for value in values)
        assert estimate == pytest.approx((high - low) / step, rel=1e-5)


def simulated(groups, rows, seed):
    """Return groups with the same predictors, and the function that gives true probabilities."""
    rng = np.random.default_rng(seed)
    one = pd.DataFrame({"x": rng.normal(size=rows), "a": rng.random(rows) < 0.5})

    def truth(d):
        odds = np.exp([0 * d.x, 0.8 * d.x - 0.5 * d.a, -1 - 0.6 * d.x + d.a + 0.4 * d.x * d.a])
        return (odds / odds.sum(axis=0)).T

    data = pd.concat([one] * groups, ignore_index=True).assign(g=np.repeat(range(groups), rows))
    data["y"] = (rng.random((len(data), 1)) > truth(data).cumsum(axis=1)).sum(axis=1)
    return data, one, truth


def test_multinomial_intervals_cover_95_percent():
    groups = 1000
    data, one, truth = simulated(groups, 300, seed=4)
    batch = tm.fit(data, "y ~ x * a", model="mnlogit", by="g")
    new = tm.grid(x=[-1.5, 0, 1.5], a=[False, True])
    slope = (truth(one.assign(x=one.x + 1e-5)) - truth(one.assign(x=one.x - 1e-5))) / 2e-5
    without, exposed = (truth(one.assign(a=a)).mean(axis=0) for a in (False, True))
    for table, true in [
        (tm.predictions(batch, new), truth(new)),
        (tm.average_predictions(batch, {"a": [False, True]}), [without, exposed]),
        (tm.average_effects(batch), np.transpose([slope.mean(axis=0), exposed - without])),
    ]:
        low, high = (table[end].to_numpy().reshape(groups, -1) for end in ("conf_low", "conf_high"))
        coverage = ((low < np.ravel(true)) & (np.ravel(true) < high)).mean(axis=0)
        assert coverage.min() > 0.925 and coverage.max() < 0.975
        assert coverage.mean() == pytest.approx(0.95, abs=0.01)
