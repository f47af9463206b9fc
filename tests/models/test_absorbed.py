"""Absorbed effects against dummies, and on awkward data."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tidymodels_py as tm
from tests.support.compare import assert_same_columns, assert_same_numbers
from tidymodels_py import arrays
from tidymodels_py.models import absorbed_effects
from tidymodels_py.solvers.absorbed import equations, laplacians


def panel(seed=0, rows=400, firms=25, years=6):
    rng = np.random.default_rng(seed)
    firm, year, city = (rng.integers(0, size, rows) for size in (firms, years, 4))
    own = rng.normal(size=firms)[firm] / 2 + rng.normal(size=years)[year] / 3
    z, w, shock = rng.normal(size=(3, rows))
    x = z + own + shock / 2
    return pd.DataFrame(
        {
            **{"firm": firm, "year": year, "city": city, "x": x, "w": w, "z": z},
            "k": rng.choice(["a", "b", "c"], rows),
            "weight": rng.uniform(0.5, 3, rows),
            "y": x - w / 2 + own + shock,
            "count": rng.poisson(np.exp(x / 3 + own)),
            "event": (x / 2 + own + rng.logistic(size=rows) > 0).astype(int),
            "positive": np.exp(x / 8 + own / 3) * rng.gamma(9, 1 / 9, rows),
        }
    )


DATA = panel()
WITHIN = DATA.assign(**{c: DATA[c] - DATA.groupby("firm")[c].transform("mean") for c in "yxwz"})
DUMMIES = "factor(firm) + factor(year) + factor(city)"
FAMILIES = [
    ("y", {}),
    ("y", {"weights": "weight", "offset": "z"}),
    ("count", {"family": "poisson", "offset": "z"}),
    ("event", {"family": "binomial"}),
    ("event", {"family": "binomial", "link": "cloglog"}),
    ("positive", {"family": "gamma", "weights": "weight"}),
    ("positive", {"family": "inverse_gaussian", "link": "log"}),
    ("positive", {"family": "gaussian", "link": "log"}),
]


def slopes(model):
    return model.tidy().query("not term.str.contains('factor|Intercept')")


@pytest.mark.parametrize("outcome, options", FAMILIES)
def test_the_fit_is_that_of_dummies(outcome, options):
    ours = tm.fit(DATA, f"{outcome} ~ x * k | firm + year + city", cov_type="HC0", **options)
    dummies = tm.fit(DATA, f"{outcome} ~ x * k + {DUMMIES}", cov_type="HC0", **options)
    assert_same_columns(ours.tidy(), slopes(dummies), 1e-6)
    shared = ["deviance", "log_lik", "df_residual", "fit_status", "r_squared", "null_deviance"]
    assert_same_columns(ours.glance(), dummies.glance().filter(shared), 1e-7)
    assert_same_numbers(ours.augment(), dummies.augment()[[".fitted", ".resid"]], atol=1e-6)
    new = panel(1, 30)
    assert_same_numbers(ours.predict(new), dummies.predict(new)[[".pred"]])


def test_the_effects_add_up_to_the_fitted_values():
    model = tm.fit(DATA, "count ~ x | firm + year^city", family="poisson")
    effect = model.tidy(effects="absorbed").set_index(["group", "level"]).estimate
    cell = DATA.year.astype(str) + "_" + DATA.city.astype(str)
    total = effect["firm"][DATA.firm.astype(str)].to_numpy() + effect["year^city"][cell].to_numpy()
    assert effect["year^city"].iloc[0] == 0
    assert_allclose(total + model.tidy().estimate[0] * DATA.x, model.augment()[".fitted"], 1e-7)


def test_effects_alone_are_the_means():
    model = tm.fit(DATA, "y ~ 1 | firm", cluster="firm")
    assert model.tidy().empty and model.glance().within_r_squared[0] == pytest.approx(0)
    assert_allclose(model.tidy(effects="absorbed").estimate, DATA.groupby("firm").y.mean())
    rates = tm.fit(DATA, "count ~ 1 | firm", family="poisson")
    table = rates.tidy(effects="absorbed", exponentiate=True)
    assert_allclose(table.estimate, DATA.groupby("firm")["count"].mean())


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.parametrize(
    "formula, options",
    [
        ("y ~ x + k | firm + year", {"cluster": "firm", "weights": "weight"}),
        ("count ~ x | firm + year", {"family": "poisson", "cluster": "year"}),
        ("y ~ w | firm + year | x ~ z", {"cov_type": "HC1"}),
    ],
)
def test_a_batch_of_uneven_panels_equals_its_fits_alone(formula, options):
    pieces = [panel(i, 60 + 15 * i, 12 + i, 3 + i % 3).assign(g=i) for i in range(6)]
    data = pd.concat(pieces).sample(frac=1, random_state=0)
    batch = tm.fit(data, formula, by="g", **options)
    verbs = [tm.tidy, tm.glance, tm.augment, lambda m: tm.tidy(m, effects="absorbed")]
    for key, rows in data.groupby("g"):
        alone = tm.fit(rows, formula, **options)
        for verb in verbs:
            assert_same_columns(verb(batch).query("g == @key"), verb(alone), 1e-6)
            assert_same_columns(verb(batch[key]), verb(alone), 1e-6)


def test_dropped_rows_are_counted_and_have_no_fitted_value():
    # Firm 90 is seen once. Without it year 9 is seen once, and without that firm 91.
    lone = DATA[:3].assign(firm=[90, 91, 91], year=[9, 9, 0], count=1)
    data = pd.concat([DATA, lone, DATA[:4].assign(firm=92, count=0)], ignore_index=True)
    model = tm.fit(data, "count ~ x | firm + year", family="poisson")
    assert model.glance().loc[0, ["nobs", "n_singletons", "n_perfect_fits"]].tolist() == [400, 3, 4]
    assert model.augment()[".fitted"].isna().tolist() == (data.index >= 400).tolist()
    assert_same_columns(model.tidy(), tm.fit(DATA, model.formula, family="poisson").tidy())


def test_a_fit_without_informative_rows_fails_and_says_why():
    with pytest.raises(tm.FitError, match="No rows are left"):
        tm.fit(DATA.assign(row=range(400)), "y ~ x | row")
    data = DATA.assign(event=DATA.event * (DATA.city > 0))
    with pytest.warns(tm.FitWarning):
        batch = tm.fit(data, "event ~ x | year", family="binomial", by="city", cluster="year")
    assert batch.glance().fit_status.tolist() == ["failed", "ok", "ok", "ok"]
    assert batch.tidy(effects="absorbed").groupby("city").size().tolist() == [1, 6, 5, 6]


@pytest.mark.parametrize("outcome, options", [("y", {}), ("count", {"family": "poisson"})])
@pytest.mark.parametrize("term", ["I(firm % 3)", "I(firm / 7 - 1e9 * year)", "I(0 * x + 0.1)"])
def test_a_column_that_the_effects_absorb_is_aliased(term, outcome, options):
    options = options | {"cluster": "firm"}
    with pytest.warns(tm.FitWarning, match="not estimated"):
        table = tm.fit(DATA, f"{outcome} ~ {term} + x | firm + year", **options).tidy()
    assert table.estimate.isna().tolist() == [True, False]
    assert_same_columns(table[1:], tm.fit(DATA, f"{outcome} ~ x | firm + year", **options).tidy())


def test_effects_that_dwarf_the_rest_cost_no_digits():
    shift = 1e5 * np.sin(DATA.firm) + 1e5 * DATA.year
    far = tm.fit(DATA.assign(x=DATA.x + shift, y=DATA.y - 10 * shift), "y ~ x + w | firm + year")
    assert_same_numbers(far.tidy(), tm.fit(DATA, far.formula).tidy(), 1e-8)


def test_an_outcome_that_is_fitted_exactly_is_flagged():
    for outcome in ("I(firm + year / 3)", "I(2 * x + firm - year)", "I(0 * x + 0.1)"):
        with pytest.warns(tm.FitWarning, match="saturated"):
            tm.fit(DATA, f"{outcome} ~ x | firm + year")


def test_a_constant_count_converges_and_an_overflow_fails():
    table = tm.fit(DATA.assign(count=3), "count ~ x | firm + year", family="poisson").glance()
    assert table.fit_status[0] == "ok" and table.null_deviance[0] == 0
    for column, family in (("x", None), ("count", None), ("x", "poisson")):
        with pytest.raises(tm.FitError):
            data = DATA.assign(**{column: DATA[column] * 1e200})
            tm.fit(data, "count ~ x | firm + year", family=family)


def test_new_rows_that_the_fit_cannot_estimate_get_nan():
    data = DATA.assign(year=DATA.year + 10 * (DATA.firm >= 12), size=DATA.firm % 3)
    with pytest.warns(tm.FitWarning, match="size"):
        model = tm.fit(data, "y ~ x + size | firm + year")
    # Sound, a new firm, a gap, a year of the other half of the firms, and another size.
    new = pd.DataFrame({"firm": [1, 77, None, 1, 1], "year": [0, 0, 0, 10, 0], "x": 0.0})
    with pytest.warns(tm.FitWarning, match="3 of the new rows.*level of firm"):
        table = model.augment(newdata=new.assign(size=[1, 1, 1, 1, 2]))
    assert table[".fitted"].notna().tolist() == [True, False, False, False, False]
    with pytest.raises(tm.NotFoundError, match="year"):
        model.augment(newdata=data.drop(columns="year"))


def test_a_column_that_separates_has_no_finite_estimate():
    data = DATA.assign(rare=(DATA.index % 20 == 0) * 1.0)
    data.loc[data.rare == 1, ["count", "event"]] = 0
    for outcome, family in (("count", "poisson"), ("event", "binomial")):
        with pytest.warns(tm.FitWarning, match="No finite estimate exists for 'rare'"):
            table = tm.fit(data, f"{outcome} ~ x + rare | firm + year", family=family).tidy()
        rest = tm.fit(data[data.rare == 0], f"{outcome} ~ x | firm + year", family=family)
        assert_allclose(table.estimate, [rest.tidy().estimate[0], -np.inf], 1e-6)


def test_effects_that_separate_together_are_flagged_and_spare_the_slopes():
    # Two sets of firms have years of their own, and the one row that links them has a count of 0.
    data = DATA.assign(year=DATA.year + 10 * (DATA.firm >= 12))
    linked = pd.concat([data, data[:1].assign(firm=0, year=10, count=0)])
    with pytest.warns(tm.FitWarning, match="separation"):
        model = tm.fit(linked, "count ~ x | firm + year", family="poisson")
    expected = tm.fit(data, model.formula, family="poisson")
    assert_allclose(model.tidy().estimate, expected.tidy().estimate, 1e-6)


def chain(firms=300):
    """Each firm shares one worker with the next, and has one who stays."""
    rng = np.random.default_rng(0)
    firm = np.repeat(np.arange(firms), 6) + np.tile([0, 0, 1, 0, 0, 0], firms)
    data = pd.DataFrame({"worker": np.arange(6 * firms) // 3, "firm": firm})[:-6]
    data = pd.concat([data, data], ignore_index=True)
    x = rng.normal(size=len(data)) + data.firm / 10
    return data.assign(x=x, y=x + np.sin(data.firm / 40) * 30 + rng.normal(size=len(data)))


@pytest.mark.parametrize("limit", [None, "tree", "diagonal"])
def test_badly_connected_factors_are_solved_exactly(limit, monkeypatch):
    if limit == "tree":
        monkeypatch.setattr(laplacians, "_MOST_CYCLES", -1)
        monkeypatch.setattr(laplacians, "_MOST_BANDED_WORK", -1)
    elif limit == "diagonal":
        monkeypatch.setattr(equations, "_MOST_TO_FORM", -np.inf)
    data = chain(120)
    ours = tm.fit(data, "y ~ x | worker + firm")
    dummies = tm.fit(data, "y ~ x + factor(worker) + factor(firm)")
    assert ours.glance().fit_status[0] == "ok"
    assert_same_numbers(ours.tidy(), slopes(dummies), 1e-9)
    assert_same_numbers(ours.augment(), dummies.augment()[[".fitted"]], atol=1e-8)


@pytest.mark.parametrize("options", [{}, {"family": "gaussian"}])
def test_effects_that_did_not_converge_are_not_ok(options, monkeypatch):
    monkeypatch.setattr(equations, "_MOST_STEPS", 0)
    with pytest.warns(tm.FitWarning, match="did not converge.*not_converged"):
        tm.fit(chain(), "y ~ x | worker + firm", **options)


@pytest.mark.parametrize("outcome, options", FAMILIES[:3])
@pytest.mark.parametrize("by", [None, "k"])
def test_the_pieces_of_a_large_fit_add_up_to_the_whole(outcome, options, by, monkeypatch):
    def table():
        formula = f"{outcome} ~ x + w | firm + year + city"
        return tm.fit(DATA, formula, by=by, cluster="firm", **options).tidy()

    whole = table()
    monkeypatch.setattr(arrays, "_MANY_TO_ADD", 1)
    monkeypatch.setattr(equations, "_PIECE_ENTRIES", 20)
    monkeypatch.setattr(absorbed_effects, "_PIECE", 70)
    assert_same_columns(table(), whole, 1e-7)


def test_threads_and_pickling_change_nothing():
    data = panel(rows=250_000, firms=20_000)
    one, two = (tm.fit(data, "y ~ x | firm + year", cluster="firm", n_jobs=n) for n in (1, 2))
    pd.testing.assert_frame_equal(one.tidy(), two.tidy(), check_exact=True)
    assert_same_numbers(pickle.loads(pickle.dumps(two)).predict(data[:3]), one.predict(data[:3]))


def test_several_outcomes_and_formulas_share_a_call():
    table = tm.fit(DATA, ["cbind(y, w) ~ x | firm", "y ~ x + z + k | firm"]).tidy()
    alone = ["y ~ x | firm", "w ~ x | firm", "y ~ x + z + k | firm"]
    assert_same_columns(table, pd.concat(tm.fit(DATA, formula).tidy() for formula in alone))


# Instruments


def test_two_stages_are_two_regressions():
    model = tm.fit(DATA, "y ~ k | firm | x ~ z + w")
    first = tm.fit(DATA, "x ~ k + z + w | firm")
    second = tm.fit(DATA.assign(x=first.augment()[".fitted"]), "y ~ x + k | firm")
    assert_allclose(model.tidy().estimate, second.tidy().estimate)
    test = tm.anova(tm.fit(DATA, "x ~ k | firm"), first)
    assert_allclose(model.glance().first_stage_f, test.statistic[1])
    assert_allclose((model.augment()[".resid"] ** 2).sum(), model.glance().deviance)


@pytest.mark.parametrize(
    "formula",
    ["y ~ w | x ~ I(2 * w)", "y ~ w | firm | x ~ I(firm % 2)", "y ~ 1 | x + w ~ z + I(-z)"],
)
def test_instruments_that_add_nothing_fail_the_fit(formula):
    with pytest.raises(tm.FitError, match="do not identify"):
        tm.fit(DATA, formula)


# Other functions


@pytest.mark.parametrize("options", [{}, {"cov_type": "HC1"}, {"family": "poisson"}])
@pytest.mark.parametrize("terms", ["x + k + w", "x + I(x + firm % 3) + k", "poly(x, 5) * k + w"])
@pytest.mark.filterwarnings("ignore:.*not estimated")
def test_terms_are_tested_as_with_dummies(terms, options):
    ours = tm.fit(DATA, f"count ~ {terms} | firm", **options)
    dummies = tm.fit(DATA, f"count ~ factor(firm) + {terms}", **options)
    for test in (tm.drop1, tm.anova):
        expected = test(dummies).query("term != 'factor(firm)'")
        assert_same_columns(test(ours), expected[["term", "df", "statistic", "deviance"]])


def test_vif_and_selection_look_within_the_effects():
    ours = tm.vif(tm.fit(DATA, "y ~ x + z + w | firm"))
    assert_same_columns(ours, tm.vif(tm.fit(WITHIN, "y ~ x + z + w")))
    data = DATA.assign(noise=np.random.default_rng(3).normal(size=400))
    selected = tm.select_terms(data, "y ~ x + noise + w | firm", rule="bic")
    assert selected.formula == "y ~ x + w | firm"


def test_models_are_compared_only_with_the_same_effects_and_rows():
    model = tm.fit(DATA, "y ~ x + w | firm + year")
    assert tm.anova(tm.fit(DATA, "y ~ x | year + firm"), model).df[1] == 1
    for other in ("y ~ x", "y ~ x | firm", "y ~ x | firm + city"):
        with pytest.raises(tm.ArgumentError, match="absorb different"):
            tm.anova(tm.fit(DATA, other), model)
    table = tm.compare_models(DATA, ["y ~ x | firm", "y ~ x + factor(firm)"])
    assert_allclose(table[["aic", "bic"]].diff().iloc[1], 0, atol=1e-8)
    data, formulas = DATA.copy(), ["y ~ x | firm", "y ~ x | year"]
    data.loc[0, "firm"] = 99
    assert tm.compare_models(data, formulas).nobs.tolist() == [399, 399]
    data.loc[[0, 1], "year"] = 99  # so that the common rows have a new singleton
    with pytest.raises(tm.DataError, match="different rows"):
        tm.compare_models(data, formulas)


def test_resampling_gives_what_dummies_give():
    formulas = "y ~ x + w | firm", "y ~ x + w + factor(firm)"
    ours, dummies = (tm.cross_validate(DATA, f, folds=4, seed=0).glance() for f in formulas)
    assert_allclose(ours.rmse, dummies.rmse)
    # A firm that is drawn twice has the same effect twice, so its rows may be demeaned at once.
    ours, plain = (
        tm.bootstrap(data, formula, times=100, seed=0, cluster="firm").tidy()
        for data, formula in ((DATA, formulas[0]), (WITHIN, "y ~ 0 + x + w"))
    )
    assert_same_columns(ours, plain)


def test_a_regression_table_says_which_effects_were_absorbed():
    models = [tm.fit(DATA, f"y ~ x{bar}") for bar in ("", " | firm", " | firm + year")]
    table = tm.regression_table(models, labels={"firm": "Firm"}, output="frame").set_index("term")
    assert table.loc["Firm effects"].tolist()[-3:] == ["No", "Yes", "Yes"]
    assert table.loc["year effects"].tolist()[-3:] == ["No", "No", "Yes"]


@pytest.mark.parametrize(
    "call",
    [
        lambda m: m.augment(se_fit=True),
        lambda m: m.tidy(conf_int=True, conf_method="profile"),
        lambda m: m.tidy(effects="ran_vals"),
        lambda m: m.to_statsmodels(),
        lambda m: tm.contrasts(tm.fit(DATA, "y ~ x:k | firm + k"), "k"),
        tm.sensitivity,
        tm.predictions,
        lambda m: tm.predictions(tm.bootstrap(DATA, m.formula, times=5, seed=0), DATA[:2]),
        lambda m: tm.fit(DATA, m.formula, cov_type="HC3"),
        lambda m: tm.fit(DATA, "k ~ x | firm", model="mnlogit"),
        lambda m: tm.fit(DATA, "count ~ w | x ~ z", family="poisson"),
        lambda m: tm.fit(DATA, "y ~ x", model="absorbed"),
        lambda m: tm.match_propensity(DATA, "event ~ x | firm"),
        lambda m: tm.select_terms(DATA, "y ~ w | x ~ z"),
        lambda m: tm.compare_models(DATA, ["y ~ w | x ~ z", "y ~ k | x ~ z"]),
    ],
)
def test_what_cannot_be_answered_is_refused(call):
    with pytest.raises(tm.TidyModelsError):
        call(tm.fit(DATA, "y ~ x | firm"))


def test_dask_gives_the_same_table():
    dd = pytest.importorskip("dask.dataframe")
    formula, options = "count ~ x | firm + year", {"by": "city", "family": "poisson"}
    for output in ("tidy", "glance"):
        expected = tm.batch_fit(DATA, formula, output=output, **options)
        lazy = tm.batch_fit(dd.from_pandas(DATA, 3), formula, output=output, **options)
        assert_same_columns(lazy.compute().sort_values("city"), expected)


@pytest.mark.parametrize("effects", ["", "| firm"])
@pytest.mark.parametrize("options", [{}, {"cluster": "city"}])
def test_an_aliased_exogenous_term_is_still_an_instrument(effects, options):
    data = DATA.assign(age=DATA.x + DATA.w)  # as schooling and experience add up to age
    with pytest.warns(tm.FitWarning, match="aliased"):
        model = tm.fit(data, f"y ~ age + k {effects} | x + w ~ z", **options)
    expected = tm.fit(data, f"y ~ k {effects} | x + w ~ z + age", **options)
    assert_same_numbers(model.tidy().dropna(), expected.tidy())
    assert_allclose(model.glance().first_stage_f, expected.glance().first_stage_f)
