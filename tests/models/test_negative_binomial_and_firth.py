"""The two GLMs whose tests keep something of the whole model: theta, or a penalty."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import tidymodels_py as tm
from tests.support.compare import assert_same_numbers
from tests.support.files import r_answers
from tidymodels_py.errors import ArgumentError, DataWarning, FitWarning, FormulaError
from tidymodels_py.models import firth_solver

ANSWERS = r_answers("counts_and_firth")
COUNTS, FIRTH = {"family": "negative_binomial"}, {"model": "firth"}


@pytest.fixture
def data():
    return pd.DataFrame(ANSWERS["data"])


@pytest.mark.parametrize("name", ANSWERS["cases"])
def test_the_tables_are_rs(data, name):
    case = ANSWERS["cases"][name]
    model = tm.fit(data, case["formula"], **case["options"])
    assert_same_numbers(model.tidy(conf_int=True), pd.DataFrame(case["tidy"]), 1e-5)
    assert_same_numbers(model.glance(), pd.DataFrame([case["glance"]]), 1e-5)


@pytest.mark.filterwarnings("ignore::tidymodels_py.errors.FitWarning")
@pytest.mark.parametrize(("outcome", "options"), [("count", COUNTS), ("event", FIRTH)])
def test_an_aliased_column_takes_the_place_of_a_dropped_one(data, outcome, options):
    model = tm.fit(data, f"{outcome} ~ x + I(k == 'b') + k", **options)
    expected = tm.drop1(tm.fit(data, f"{outcome} ~ x + I(k == 'b') + I(k == 'c')", **options))
    table = tm.drop1(model)
    assert table["df"].tolist() == [1, 0, 1]
    assert_allclose(table["statistic"][[0, 2]], expected["statistic"][[0, 2]], 1e-6)


@pytest.mark.parametrize(("outcome", "options"), [("count", COUNTS), ("event", FIRTH)])
def test_many_rows_and_several_formulas_give_the_fits_of_the_weighted_rows(data, outcome, options):
    formulas = [f"{outcome} ~ x", f"{outcome} ~ x + o", "I(w > 1) ~ o"]
    repeated = tm.batch_fit(pd.concat([data] * 2500), formulas, output="tidy", **options)
    alone = [tm.fit(data.assign(n=2500), f, weights="n", **options).tidy() for f in formulas]
    assert_same_numbers(repeated, pd.concat(alone)[["estimate", "std_error", "statistic"]], 1e-5)


@pytest.mark.parametrize(("outcome", "options"), [("count", COUNTS), ("event", FIRTH)])
def test_a_screen_gives_the_tables_of_its_formulas(data, outcome, options):
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(len(data), 12))).add_prefix("v")
    data, each = data.join(noise.mask(noise > 2)), {"v": list(noise)}
    screen = tm.fit(data, outcome + " ~ {v} + x", each=each, **options)
    listed = tm.fit(data, [f"{outcome} ~ {name} + x" for name in noise], **options)
    assert_same_numbers(screen.tidy(), listed.tidy())
    assert_same_numbers(screen.tidy(conf_int=True), listed.tidy(conf_int=True))


# Negative binomial


def test_a_poisson_model_lies_within_a_negative_binomial_one(data):
    small, large = "count ~ x + offset(o)", "count ~ x + k + offset(o)"
    poisson, model = tm.fit(data, small, family="poisson"), tm.fit(data, large, **COUNTS)
    for pair in ([poisson, model], [model, poisson]):
        found = tm.anova(*pair).loc[1, ["df", "statistic", "p_value"]].tolist()
        assert_allclose(found, list(ANSWERS["counts"]["poisson"].values()), 1e-6)
    with pytest.raises(tm.ArgumentError, match="not nested"):
        tm.anova(
            tm.fit(data, "count ~ x + o", family="poisson"), tm.fit(data, "count ~ x", **COUNTS)
        )


@pytest.mark.parametrize("large", ["count ~ x", "count ~ x + k"])
@pytest.mark.parametrize("cov_type", [None, "HC0"])
def test_a_robust_covariance_cannot_test_the_dispersion(data, large, cov_type):
    poisson = tm.fit(data, "count ~ x", family="poisson", cov_type=cov_type)
    with pytest.raises(tm.ArgumentError, match="differ in a dispersion"):
        tm.anova(poisson, tm.fit(data, large, cov_type="HC0", **COUNTS))


def test_as_in_r_theta_is_held_in_one_model_and_estimated_in_each_of_two(data):
    model, expected = tm.fit(data, "count ~ x + k + offset(o)", **COUNTS), ANSWERS["counts"]
    assert_same_numbers(model.tidy(conf_int=True), pd.DataFrame(expected["limits"]), 1e-3, 1e-4)
    assert_same_numbers(tm.drop1(model), pd.DataFrame(expected["drop1"]))
    assert_same_numbers(tm.anova(model), pd.DataFrame(expected["anova"]))
    assert_same_numbers(model.augment(), pd.DataFrame(expected["rows"]), 1e-5)
    smaller = tm.fit(data, "count ~ x + offset(o)", **COUNTS)
    assert_allclose(tm.anova(smaller, model)["statistic"][1], expected["pair"])
    robust = tm.fit(data, model.formula, cov_type="HC3", **COUNTS)
    assert_allclose(robust.tidy()["std_error"], expected["hc3"], 1e-5)
    assert_allclose(model.to_statsmodels().bse, model.tidy()["std_error"], 1e-6)


def test_counts_without_overdispersion_give_the_poisson_fit(cars):
    ours, poisson = (tm.fit(cars, "gear ~ wt", family=f) for f in ("negative.binomial", "poisson"))
    assert_same_numbers(ours.tidy(conf_int=True), poisson.tidy(conf_int=True))
    assert_same_numbers(ours.augment(), poisson.augment())
    assert ours.glance()["theta"][0] == np.inf
    assert_allclose(ours.glance()["aic"], poisson.glance()["aic"] + 2)


@pytest.mark.filterwarnings("ignore::tidymodels_py.errors.FitWarning")
def test_no_fixed_alpha_is_more_likely_in_small_hard_samples():
    rng, group = np.random.default_rng(0), np.repeat(np.arange(150), 12)
    x, alpha = rng.standard_t(3, len(group)), rng.choice([1e-9, 0.01, 0.5, 8], 150)[group]
    mean = np.exp(rng.choice([-1, 1, 4, 12], 150)[group] + np.tanh(x))
    data = pd.DataFrame({"g": group, "x": x, "y": rng.poisson(mean * rng.gamma(1 / alpha, alpha))})
    batch = tm.fit(data, "y ~ x", by="g", **COUNTS)
    table = batch.glance()
    assert set(table["fit_status"]) == {"ok", "separation"}
    for fixed in np.logspace(-6, 2, 9):
        family = sm.families.NegativeBinomial(alpha=fixed)
        other = tm.batch_fit(data, "y ~ x", by="g", family=family)
        assert (table["log_lik"] > other["log_lik"] - 1e-6).all()
    theta, mean = table["theta"].to_numpy()[group], batch.augment()[".pred"]
    each = stats.nbinom.logpmf(data["y"], theta, np.nan_to_num(theta / (theta + mean)))
    finite = table["theta"] < 1e5
    assert_allclose(table["log_lik"][finite], np.bincount(group, each)[finite], 1e-6)


def test_a_level_without_counts_is_separated_and_leaves_theta_to_the_others(data):
    with pytest.warns(FitWarning, match="Separation"):
        model = tm.fit(data.assign(y=data["count"] * (data["k"] != "c")), "y ~ x + k", **COUNTS)
    others = tm.fit(data[data["k"] != "c"], "count ~ x + k", **COUNTS)
    assert model.tidy()["estimate"].iloc[-1] == -np.inf
    assert_same_numbers(model.tidy()[:3], others.tidy(), 1e-5)
    assert_allclose(model.glance()["theta"], others.glance()["theta"], 1e-5)


def test_a_far_value_does_not_stop_the_search_for_theta(data):
    far = pd.concat([data, data[:1].assign(x=-1e12, count=0)])
    ours, expected = (tm.fit(own, "count ~ x", **COUNTS).glance() for own in (far, data))
    assert_same_numbers(ours, expected[["theta", "log_lik"]], 1e-5)


def test_a_statsmodels_result_is_tested_as_our_own_fit_is(data):
    result = sm.NegativeBinomial.from_formula("count ~ x + k", data).fit(disp=0, maxiter=200)
    ours = tm.fit(data, "count ~ x + k", **COUNTS)
    assert_same_numbers(tm.drop1(result), tm.drop1(ours), 1e-3)
    assert_same_numbers(tm.glance(result), ours.glance(), 1e-3)


def test_fractions_are_warned_of(data):
    with pytest.warns(DataWarning, match="whole counts"):
        tm.fit(data, "I(count / 3) ~ x", **COUNTS)


# Firth


def test_separation_names_the_cure(data):
    with pytest.warns(FitWarning, match="model='firth' gives finite estimates"):
        tm.fit(data, "event ~ x + k", family="binomial")


def test_tests_of_terms_keep_the_whole_models_penalty(data):
    model, expected = tm.fit(data, "event ~ x + k", **FIRTH), ANSWERS["firth"]
    assert_allclose(tm.drop1(model)["statistic"], expected["drop1"], 1e-6)
    assert_allclose(tm.anova(model, type=2)["statistic"], expected["drop1"], 1e-6)
    pair = tm.anova(tm.fit(data, "event ~ I(2 * x)", **FIRTH), model)
    assert_allclose(pair["statistic"][1], expected["drop1"][1], 1e-6)
    assert_allclose(tm.anova(model)["statistic"].sum(), model.glance()["statistic"][0])
    assert_allclose(model.tidy()["statistic"][1] ** 2, expected["drop1"][0], 1e-6)
    assert_allclose(model.tidy(conf_method="wald")["p_value"], expected["wald"], 1e-5)
    assert_allclose(model.augment()[".hat"], expected["hat"], 1e-5)


@pytest.mark.filterwarnings("ignore::tidymodels_py.errors.FitWarning")
def test_a_two_by_two_table_gets_half_a_count_in_each_cell():
    table = pd.DataFrame({"x": [0, 1], "yes": [0, 7], "no": [12, 3]})
    estimates = tm.fit(table, "cbind(yes, no) ~ x", **FIRTH).tidy()["estimate"]
    assert_allclose(estimates.cumsum(), np.log([0.5 / 12.5, 7.5 / 3.5]))


def test_aic_does_not_depend_on_the_predictors_units(data):
    table = tm.batch_fit(data, ["event ~ x", "event ~ I(1000 * x)"], **FIRTH)
    assert_allclose(table["aic"][0], table["aic"][1])


def test_steps_without_the_exact_curvature_end_alike(data, monkeypatch):
    expected = tm.fit(data, "event ~ x * k", **FIRTH).tidy(conf_int=True)
    monkeypatch.setattr(firth_solver, "_MOST_WORK", 0)
    table = tm.fit(data, "event ~ x * k", **FIRTH).tidy(conf_int=True)
    assert_same_numbers(table, expected, 1e-3)


def test_the_higher_of_two_peaks_is_found(cars):
    x = np.column_stack([np.ones(32), cars[["mpg", "wt", "qsec"]]])

    def loss(coef):
        p = special.expit(x @ coef)
        penalty = np.linalg.slogdet(x.T @ (x * (p * (1 - p))[:, None]))[1] / 2
        return -stats.bernoulli.logpmf(cars["am"], p).sum() - penalty

    lesser = optimize.minimize(loss, [37.874882, 0.093140, -4.915706, -1.423503])  # logistf's
    model = tm.fit(cars, "am ~ mpg + wt + qsec", **FIRTH)
    ours = loss(model.tidy(conf_method="wald")["estimate"].to_numpy())
    assert ours < lesser.fun - 1e-3
    assert_allclose(model.glance()["penalized_log_lik"], -ours)


@pytest.mark.parametrize(
    ("formula", "options", "error", "message"),
    [
        ("event ~ x", FIRTH | {"family": "poisson"}, ArgumentError, "is a logistic regression"),
        ("event ~ x", FIRTH | {"link": "probit"}, ArgumentError, "is a logistic regression"),
        ("event ~ x", FIRTH | COUNTS, ArgumentError, "picks its own model"),
        ("event ~ x | k", FIRTH, FormulaError, "absorbed effects"),
        ("count ~ x | k", COUNTS, FormulaError, "absorbed effects"),
        ("count ~ x", {"family": "negbin"}, ArgumentError, "family='negative_binomial'"),
    ],
)
def test_mistakes_are_named(data, formula, options, error, message):
    with pytest.raises(error, match=message):
        tm.fit(data, formula, **options)


@pytest.mark.parametrize(("outcome", "options"), [("count", COUNTS), ("event", FIRTH)])
def test_a_test_keeps_every_power_of_a_year(data, outcome, options):
    formula, t = f"{outcome} ~ x + t + I(t^2) + I(t^3) + I(t^4)", np.arange(len(data)) % 14
    near, far = (tm.drop1(tm.fit(data.assign(t=t + c), formula, **options)) for c in (0, 1980))
    assert far["df"].tolist() == [1] * 5
    assert_allclose(far["statistic"][[0, 4]], near["statistic"][[0, 4]], 1e-3)


def test_the_repr_of_a_large_fit_leaves_out_the_tests_that_need_more_fits():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(2000, 9))).add_prefix("x").assign(y=np.arange(2000) % 2)
    large, small = (repr(tm.fit(rows, "y ~ .", model="firth")) for rows in (data, data[:100]))
    assert "p_value" in small and "p_value" not in large and "tidy() adds the tests" in large
