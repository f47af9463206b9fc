"""Marginal means, contrasts and ratios, against emmeans and by their identities."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.stats import studentized_range

import tidymodels_py as tm
from tests.support.compare import assert_same_columns, assert_same_numbers, r_numbers
from tests.support.files import r_answers
from tidymodels_py.stats.tukey import tukey_critical, tukey_p

R = r_answers("contrasts")
DATA = pd.DataFrame(R["data"]).astype({"grade": pd.CategoricalDtype(ordered=True)})
OLS = "y ~ a * b + ns(x, 2) + treated"
MODELS = {
    "ols": lambda: tm.fit(DATA, OLS),
    "logit": lambda: tm.fit(DATA, "event ~ a * b + log(x) + treated", family="binomial"),
    "poisson": lambda: tm.fit(DATA, "count ~ a * b + x + offset(log(years))", family="poisson"),
    "cox": lambda: tm.fit(DATA, "Surv(time, event) ~ a * b + x"),
    "mixed": lambda: tm.fit(DATA, "y ~ a * b + x + (1 | site)"),
    "robust": lambda: tm.fit(DATA, OLS, cov_type="HC3"),
    "ordinal": lambda: tm.fit(DATA, "grade ~ a * b + x", model="ordinal"),
    "multinomial": lambda: tm.fit(DATA, "grade ~ a + b + x + treated", model="mnlogit"),
    "holed": lambda: tm.fit(DATA.query("a != 's' or b != 'u'"), OLS),
}
QUESTIONS = {
    "pairs": lambda m: tm.contrasts(m, "a", by="b"),
    "consecutive": lambda m: tm.contrasts(m, "a", method="consecutive", p_adjust="holm"),
    "values": lambda m: tm.contrasts(m, {"x": [1, 0.5, 2]}, method="baseline"),
    "means": lambda m: tm.marginal_means(m, "b"),
}
flagged = pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")


@flagged
@pytest.mark.parametrize(
    ("model", "question"), [(m, q) for m, own in R["answers"].items() for q in own if own[q]]
)
def test_the_numbers_are_those_of_emmeans(model, question):
    ours = QUESTIONS[question](MODELS[model]())
    theirs = pd.DataFrame({k: r_numbers(v) for k, v in R["answers"][model][question].items()})
    theirs = theirs.rename(columns={"p": "p_adjusted" if "p_adjusted" in ours else "p_value"})
    assert_same_numbers(ours, theirs, rtol=2e-4, atol=1e-5)


def test_the_studentized_range_is_that_of_r_and_scipy():
    t, means, df, p = (r_numbers(R["range"][name]) for name in ("t", "means", "df", "p"))
    assert_allclose(tukey_p(t, means, df)[df > 2], p[df > 2], rtol=1e-4, atol=1e-8)
    few = (df == 2) & (means == 40)
    expected = studentized_range.sf(t[few] * np.sqrt(2), 40, 2)
    assert_allclose(tukey_p(t, means, df)[few], expected, rtol=1e-7)
    assert_allclose(tukey_p(tukey_critical(0.99, means, df), means, df), 0.01, rtol=1e-6)


@pytest.mark.parametrize("df", [1.0, 7.0, 90.0])
def test_many_tukey_tests_get_the_p_values_of_few(df):
    arguments = np.array([np.geomspace(0.01, 40, 300), np.full(300, 6), np.full(300, df)])
    assert_allclose(tukey_p(*arguments)[::7], tukey_p(*arguments[:, ::7]), rtol=1e-8)


def test_a_tiny_tukey_p_value_keeps_its_digits():
    table = tm.contrasts(tm.fit(tm.datasets.iris(), "Petal.Length ~ Species"), "Species")
    assert (table.p_value < 1e-30).all()
    assert table.p_adjusted.between(table.p_value * 2, table.p_value * 3.0001).all()


@flagged
@pytest.mark.parametrize(
    ("outcome", "options"),
    [("y", {}), ("event", {"family": "binomial"}), ("grade", {"model": "mnlogit"})],
)
def test_a_batch_equals_its_fits_alone(outcome, options):
    data = DATA.assign(g=np.arange(len(DATA)) % 3).query("(g != 1 or a != 'p') and a != 's'")
    data.loc[data.g == 2, "x"] = np.where(data.x[data.g == 2] > 1, 2, 0.5)
    formula = f"{outcome} ~ a + b * x + treated"
    batch = tm.fit(data, formula, by="g", **options)
    for ask in (
        lambda m: tm.contrasts(m, "a", by="b"),
        lambda m: tm.marginal_means(m, ["a", "treated"]),
        lambda m: tm.contrasts(m, "b", by={"x": [1, 2]}, p_adjust="sidak"),
        lambda m: tm.average_effects(m, "a", comparison="ratio"),
    ):
        table = ask(batch)
        for g, rows in data.groupby("g"):
            assert_same_columns(table[table.g == g], ask(tm.fit(rows, formula, **options)))


def test_contrasts_do_not_depend_on_the_coding_or_on_who_fitted():
    expected = tm.contrasts(tm.fit(DATA, "y ~ a * b + x"), "a")
    for model in (
        tm.fit(DATA, "y ~ 0 + C(a, Sum) * C(b, Helmert) + scale(x)"),
        smf.ols("y ~ a * b + x", DATA).fit(),
        tm.fit(DATA, "y ~ a * b + x", model=smf.ols),
    ):
        assert_same_columns(tm.contrasts(model, "a"), expected)


@pytest.mark.parametrize(
    ("formula", "options"),
    [("grade ~ a + x", {"model": "mnlogit"}), ("y ~ a + x | site", {"cluster": "site"})],
)
def test_contrasts_with_the_baseline_are_the_coefficients(formula, options):
    model = tm.fit(DATA, formula, **options)
    table = model.tidy(conf_int=True, exponentiate=True)
    expected = table[table.term.str.startswith("a[")].drop(columns="term")
    ours = tm.contrasts(model, "a", method="baseline", exponentiate=True)
    assert_same_columns(ours, expected)
    assert ours.contrast.iloc[0] == "q / p"


@flagged
def test_only_the_contrasts_with_a_separated_level_are_infinite():
    data = DATA.assign(event=DATA.event.where(DATA.a != "p", 0))
    table = tm.contrasts(tm.fit(data, "event ~ a", family="binomial"), "a", p_adjust=None)
    assert (table.estimate[:3] == np.inf).all() and table.p_value[:3].isna().all()
    rest = tm.fit(data.query("a != 'p'"), "event ~ a", family="binomial")
    assert_same_columns(table[3:], tm.contrasts(rest, "a", p_adjust=None), rtol=1e-4)


def test_a_formula_without_the_variable_keeps_a_row():
    table = tm.contrasts(tm.fit(DATA, ["y ~ x", "y ~ b"]), "b")
    assert table.formula.tolist() == ["y ~ x", *3 * ["y ~ b"]]
    assert table.estimate.isna().tolist() == [True, False, False, False]


def test_many_factors_need_no_grid_of_them_all():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({f"f{i}": rng.choice(list("abc"), 400) for i in range(30)})
    model = tm.fit(data.assign(y=rng.normal(size=400)), "y ~ .")
    b = model.tidy().estimate
    assert_allclose(tm.marginal_means(model, "f0").estimate[0], b[0] + b[3:].sum() / 3)


def test_ratios_of_a_saturated_model_are_those_of_the_table():
    model = tm.fit(DATA, "event ~ treated", family="binomial")
    risks = tm.fit(DATA, "event ~ treated", family="binomial", link="log")
    for comparison, same in (("odds_ratio", model), ("ratio", risks)):
        expected = same.tidy(conf_int=True, conf_method="wald", exponentiate=True)[1:]
        ours = tm.average_effects(model, comparison=comparison)
        assert_same_columns(ours, expected)
        assert ours.contrast.tolist() == ["1 / 0"]


def test_a_bootstrap_gives_percentile_intervals():
    boot = tm.bootstrap(DATA, "event ~ b + x", family="binomial", times=60, seed=1)
    expected = boot.tidy(exponentiate=True)[1:3].drop(columns="term")
    ours = tm.contrasts(boot, "b", method="baseline", exponentiate=True)
    assert_same_columns(ours, expected)
    assert "p_value" not in ours
    slope = tm.hypothesis(boot, ["x", "exp(x)"])
    assert_same_columns(slope[:1], boot.tidy()[3:].drop(columns="term"))
    for table in (tm.marginal_means(boot, "b"), tm.average_effects(boot, "b", comparison="ratio")):
        assert table.estimate.between(table.conf_low, table.conf_high).all()
        assert (table.conf_low > 0).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: tm.contrasts(m, "x"), "give the values"),
        (lambda m: tm.contrasts(m, "years"), "not a column that the model"),
        (lambda m: tm.contrasts(m, ["a", "b"]), "one variable"),
        (lambda m: tm.contrasts(m, {"x": 1}), "two or more"),
        (lambda m: tm.contrasts(m, "a", by="a"), "both variable and by"),
        (lambda m: tm.contrasts(m, "a", method="baseline", p_adjust="tukey"), "pairwise"),
        (lambda m: tm.marginal_means(m, {"a": ["z"]}), "no level 'z'"),
        (lambda m: tm.average_effects(m, comparison="ratio"), "x is a number"),
        (lambda m: tm.average_effects(m, "a", comparison="odds_ratio"), "probabilities"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(tm.TidyModelsError, match=message):
        call(MODELS["ols"]())


@pytest.mark.parametrize(
    "right", ["a * b + x + treated", "a * I(x > 1)", "0 + a + x", "a / b", "a"]
)
def test_marginal_means_do_not_depend_on_who_fitted(right):
    ours = tm.marginal_means(tm.fit(DATA, f"y ~ {right}"), "a")
    assert_same_numbers(tm.marginal_means(smf.ols(f"y ~ {right}", DATA).fit(), "a"), ours)
    assert_same_numbers(tm.marginal_means(tm.fit(DATA, f"y ~ {right}", model=smf.ols), "a"), ours)


@pytest.mark.parametrize("verb", [tm.marginal_means, tm.contrasts])
def test_a_batch_of_no_fits_gives_no_rows(verb):
    none = verb(tm.fit(DATA.iloc[:0], "y ~ a + x", by="b"), "a")
    assert none.empty
    assert list(none) == list(verb(tm.fit(DATA, "y ~ a + x", by="b"), "a"))


def test_setting_the_exposure_gives_rates():
    model = tm.fit(DATA, "count ~ a + offset(log(years))", family="poisson")
    totals = DATA.groupby("a")[["count", "years"]].sum()
    rates = tm.marginal_means(model, "a", by={"years": 1000})
    assert_allclose(rates.estimate, 1000 * totals["count"] / totals["years"], rtol=1e-6)


@pytest.mark.parametrize("bands", ["cut(x, c(0, 1, 2, 99))", "factor(x > 1)"])
def test_a_number_cut_into_bands_is_averaged_over_its_values_as_in_emmeans(bands):
    data = DATA.assign(g=np.arange(len(DATA)) % 2)
    means = tm.marginal_means(tm.fit(data, f"y ~ b * {bands}", by="g"), "b")
    for g, rows in data.groupby("g"):
        grid = rows[["x"]].drop_duplicates().merge(rows[["b"]].drop_duplicates(), how="cross")
        predicted = tm.predictions(tm.fit(rows, f"y ~ b * {bands}"), grid)
        assert_allclose(means.estimate[means.g == g], predicted.groupby("b").estimate.mean())


@flagged
@pytest.mark.parametrize("level", ["u", "w"])
def test_rows_of_weight_zero_are_not_in_the_grid(level):
    rows = DATA.assign(w=((DATA.x < 2) & (DATA.b != level)) * 1, g=DATA.index % 3)
    rows.loc[rows.g == 2, "w"] = 0
    formula, options = "count ~ a + b + x + offset(log(years))", {"family": "poisson", "by": "g"}
    weighted = tm.marginal_means(tm.fit(rows, formula, weights="w", **options), "a")
    fewer = tm.marginal_means(tm.fit(rows[rows.w > 0], formula, **options), "a")
    assert_allclose(weighted.estimate, [*fewer.estimate, np.nan], 1e-6)
    assert_allclose(weighted.std_error, [*fewer.std_error, np.nan], 1e-6)
