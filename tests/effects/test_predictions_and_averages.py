"""Predictions and averages on awkward models, batches and arguments."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import tidymodels_py as tm
from tidymodels_py.effects.averages import AverageEffects, AveragePredictions
from tidymodels_py.effects.predictions import Predictions
from tidymodels_py.errors import (
    ArgumentError,
    ArgumentTypeError,
    DataError,
    FormulaError,
    NotFoundError,
    TooLargeError,
    UnsupportedModelError,
)
from tidymodels_py.fitting.result_index import unwrapped

quietly = pytest.mark.filterwarnings("ignore::tidymodels_py.TidyModelsWarning")
NUMBERS = ["estimate", "std_error", "conf_low", "conf_high"]


def frame(rows=240, seed=0):
    rng = np.random.default_rng(seed)
    d = pd.DataFrame({"x": rng.normal(size=rows), "z": rng.lognormal(size=rows)})
    d["k"], d["g"] = rng.choice(list("abc"), rows), rng.choice(4, rows, p=[0.2, 0.2, 0.25, 0.35])
    d["m"], d["w"] = rng.choice([2, 4, 8], rows), rng.integers(1, 4, rows)
    d["y"] = d.x + np.log(d.z) + (d.k == "b") + rng.normal(size=rows)
    d["event"] = (d.y + rng.logistic(size=rows) > 0).astype(int)
    d["grade"] = pd.cut(d.y + 2 * rng.logistic(size=rows), [-99, -1, 1.5, 99], labels=list("lmh"))
    return d


D = frame()
KINDS = {
    "ols": ("y", {"weights": "w"}),
    "logit": ("event", {"family": "binomial", "cov_type": "HC0"}),
    "mnlogit": ("grade", {"model": "mnlogit"}),
    "ordinal": ("grade", {"model": "ordinal"}),
    "one_vs_rest": ("grade", {"model": "one_vs_rest"}),
}
ASKS = {
    "predictions": lambda m: tm.predictions(m, tm.grid(x=[0, 1], z=2, k=["b", "c"])),
    "averages": lambda m: tm.average_predictions(m, {"k": ["b", "c"], "x": [0, 1]}),
    "effects": tm.average_effects,
    "effects_at": lambda m: tm.average_effects(m, {"x": None, "z": [1, 2, 3]}, at={"k": "b"}),
}


def ragged():
    """Group 0 lacks the baseline of k, 1 an outcome level, and 4 has no complete row."""
    d = frame(500, seed=2)
    d = d[~((d.g == 0) & (d.k == "a")) & ~((d.g == 1) & (d.grade == "m"))].copy()
    d.loc[d.index[::17], "x"] = np.nan
    return pd.concat([d, d.head(3).assign(g=4, z=np.nan)])


@quietly
@pytest.mark.parametrize("ask", ASKS)
@pytest.mark.parametrize("kind", KINDS)
def test_each_fit_of_a_batch_equals_the_fit_alone(kind, ask):
    (outcome, options), d = KINDS[kind], ragged()
    formula = f"{outcome} ~ x * k + poly(log(z), 2)"
    table = ASKS[ask](tm.fit(d, formula, by="g", **options))
    assert table.g.is_monotonic_increasing
    failed = table[table.g == 4]
    assert len(failed) and set(failed.fit_status) == {"failed"} and failed.estimate.isna().all()
    for group in range(4):
        own, alone = table[table.g == group], ASKS[ask](tm.fit(d[d.g == group], formula, **options))
        if group == 1 and outcome == "grade":
            assert_allclose(own[own.y_level == "m"].estimate, 0, atol=1e-6)
            own = own[own.y_level != "m"]
        assert_allclose(own[NUMBERS], alone[NUMBERS], 1e-5, 1e-9)
        labels = own.columns.intersection(["y_level", "term", "contrast"])
        assert own[labels].to_numpy().tolist() == alone[labels].to_numpy().tolist()


@pytest.mark.parametrize("ask", ASKS)
def test_a_fit_taken_from_a_batch(ask):
    formula = "grade ~ scale(x) * k + z"
    taken = tm.fit(D, formula, by="g", model="mnlogit")[3]
    assert_frame_equal(ASKS[ask](taken), ASKS[ask](tm.fit(D[D.g == 3], formula, model="mnlogit")))


@quietly
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "ask",
    [
        lambda m: Predictions(m, tm.grid(x=[0, 1], z=2, k=["a", "c"])),
        lambda m: AveragePredictions(m, {"k": ["a", "c"]}),
        lambda m: AverageEffects(m, ["x", "z"], {"k": ["b", "c"]}),
    ],
)
def test_draws_line_other_fits_up_with_the_table(kind, ask):
    (outcome, options), d = KINDS[kind], ragged()
    formula = f"{outcome} ~ x * k + log(z)"
    question = ask(unwrapped(tm.fit(d, formula, **options)))
    batch = tm.fit(d, formula, by="g", **options)
    draws = question.draws(unwrapped(batch).by_formula, np.array([[3], [1], [-1], [0], [4]]))
    table = ask(unwrapped(batch)).table(0.95)
    for row, group in [(0, 3), (1, 1), (3, 0)]:
        assert_allclose(draws[row], table[table.g == group].estimate)
    assert np.isnan(draws[[2, 4]]).all()


def test_a_batch_routes_rows_that_have_its_keys():
    batch = tm.fit(D, ["y ~ x", "y ~ x + k"], by="g")
    new = D.iloc[[7, 3, 3, 90]].set_axis(list("pqqr"))
    table, rows = tm.predictions(batch, new), batch.augment(newdata=new, se_fit=True)
    assert list(table.columns[:3]) == ["g", "formula", "x"]
    assert list(table.index) == list(rows.index) and list(table.g) == list(rows.g)
    assert_allclose(table[["estimate", "std_error"]], rows[[".fitted", ".se_fit"]])
    assert_allclose(tm.predictions(batch).estimate, batch.augment()[".fitted"])
    gap = tm.predictions(batch, new.assign(g=[0, np.nan, 1, 2]))
    assert (
        list(gap.estimate.isna()) == list(gap.fit_status.isna()) == [False, True, False, False] * 2
    )


def test_formulas_with_different_predictors():
    batch = tm.fit(D, ["y ~ 1", "y ~ x", "y ~ k + x"])
    effects = tm.average_effects(batch)
    assert list(effects.term.fillna("")) == ["", "x", "k", "k", "x"]
    averages = tm.average_predictions(batch, {"k": ["a", "b"]})
    assert_allclose(averages.estimate[:4], D.y.mean())


def test_a_selected_model_has_effects_of_its_own_terms_only():
    model = tm.select_terms(D, "y ~ w + x + factor(m) + log(z)", rule="bic").model
    assert_frame_equal(tm.average_effects(model), tm.average_effects(tm.fit(D, "y ~ x + log(z)")))


def test_gaps_and_clashing_names():
    d = D.rename(columns={"x": "estimate", "k": "term", "g": "std_error"})
    new = pd.DataFrame({"estimate": [1, np.nan, 0], "term": ["a", "b", None], "y_level": 5})
    table = tm.predictions(tm.fit(d, "grade ~ estimate + term", model="mnlogit"), new)
    assert list(table.columns) == ["estimate_data", "term", "y_level_data", "y_level", *NUMBERS]
    assert list(table.index) == [0, 0, 0, 1, 1, 1, 2, 2, 2]
    assert table.estimate[0].sum() == pytest.approx(1) and table.estimate[[1, 2]].isna().all()
    effects = tm.average_effects(tm.fit(d, "y ~ estimate * term", by="std_error"), at={"term": "a"})
    assert list(effects.columns[:4]) == ["std_error_group", "formula", "term_data", "term"]
    assert len(tm.predictions(tm.fit(d, "grade ~ estimate", model="ordinal"), new[:0])) == 0


@pytest.mark.parametrize("name", ["a b", "x.1", "log", "`", "(", "x\\y", "C", "µ", 3])
def test_any_column_name(name):
    from tidymodels_py.formula.tokens import quote

    formula = "event ~ {0} * k + I({0}^2) + z"
    odd = tm.fit(D.rename(columns={"x": name}), formula.format(quote(str(name))), family="binomial")
    plain = tm.fit(D, formula.format("x"), family="binomial")
    assert_allclose(tm.average_effects(odd)[NUMBERS], tm.average_effects(plain)[NUMBERS])
    assert_allclose(
        tm.average_predictions(odd, {name: [0, 1]})[NUMBERS],
        tm.average_predictions(plain, {"x": [0, 1]})[NUMBERS],
    )


@pytest.mark.parametrize(
    "fitted",
    [
        lambda: tm.fit(D, "y ~ relevel(k, 'b') + C(m, Treatment(8))"),
        lambda: tm.fit(D, "y ~ factor(k, c('b', 'a', 'c')) + relevel(factor(m), '8')"),
        lambda: smf.ols("y ~ C(k, Treatment('b')) + C(m, Treatment(8))", D).fit(),
        lambda: smf.ols(
            "y ~ C(k, Treatment('b')) + C(m, Treatment(8.0))", D.astype({"m": float})
        ).fit(),
    ],
)
def test_differences_are_from_the_models_baseline(fitted):
    table = tm.average_effects(fitted())
    assert list(table.contrast) == ["a - b", "c - b", "2 - 8", "4 - 8"]
    assert_allclose(np.sort(table.estimate), np.sort(tm.tidy(fitted()).estimate[1:]))


def test_the_coding_of_a_factor_does_not_matter():
    forms = ["x * k", "0 + k + k:x", "center(x) * C(k, Sum)"]
    first, *others = (tm.average_effects(tm.fit(D, f"y ~ {f}"), ["x", "k"]) for f in forms)
    for other in others:
        assert_frame_equal(other, first, rtol=1e-6)


def test_weights_and_trials_count_as_rows():
    long = tm.fit(D.loc[D.index.repeat(D.w)], "event ~ x * k + z", family="binomial")
    d = D.assign(yes=D.w * D.event, no=D.w * (1 - D.event))
    for model in (
        tm.fit(d, "event ~ x * k + z", family="binomial", weights="w"),
        tm.fit(d, "cbind(yes, no) ~ x * k + z", family="binomial"),
        smf.glm("event ~ x * k + z", d, family=sm.families.Binomial(), freq_weights=d.w).fit(),
    ):
        for ask in ASKS.values():
            assert_allclose(ask(model)[NUMBERS], ask(long)[NUMBERS], 1e-5)


def test_offsets():
    model = tm.fit(D, "m ~ x + z + offset(log(z)) + offset(log(w))", family="poisson")
    mean, slope = model.predict()[".pred"], model.tidy().estimate[2]
    assert_allclose(tm.average_effects(model, "z").estimate, (mean * (slope + 1 / D.z)).mean())
    assert_allclose(tm.average_predictions(model, {"w": 1}).estimate, (mean / D.w).mean())
    # statsmodels' offset need not be any column; each row then keeps its own.
    result = smf.poisson("m ~ x * k", D, offset=np.sqrt(D.z) / 9).fit(disp=0)
    own = tm.fit(D.assign(o=np.sqrt(D.z) / 9), "m ~ x * k", family="poisson", offset="o")
    assert_frame_equal(tm.average_effects(result), tm.average_effects(own), rtol=1e-5)


@pytest.mark.parametrize(
    ("right", "x", "slope"),
    [
        ("log(v)", np.exp(4 * D.x), lambda v, b: b[1] / v),
        ("I((v - 1.7e9)^2)", 1.7e9 + D.z, lambda v, b: 2 * b[1] * (v - 1.7e9)),
        ("I(v^3)", 1e-9 * D.z, lambda v, b: 3 * b[1] * v**2),
        ("log1p(v)", D.w - 1, lambda v, b: b[1] / (1 + v)),
        ("v + I(v > 0)", D.w - 1, lambda v, b: b[1] + 0 * v),
        ("v + I(v >= 2)", D.w, lambda v, b: b[1] + 0 * v),
        ("pmax(v - 1, 0)", D.z, lambda v, b: b[1] * (v > 1)),
    ],
)
def test_slopes_at_any_scale_and_beside_jumps(right, x, slope):
    model = tm.fit(D.assign(v=x), f"y ~ {right}")
    assert_allclose(
        tm.average_effects(model).estimate, slope(x, model.tidy().estimate).mean(), 1e-6
    )


@pytest.mark.parametrize("right", ["cut(v, c(-1, 0, 1, 2))", "I(v > 0)", "sqrt(v)"])
def test_a_variable_without_a_slope(right):
    model = tm.fit(D.assign(v=D.w - 1), f"y ~ {right} + log(z)")
    with pytest.warns(tm.FitWarning, match="no slope"):
        table = tm.average_effects(model)
    assert list(table.estimate.isna()) == [True, False]
    given = tm.average_effects(model, {"v": [0, 2]})
    assert given.contrast[0] == "2 - 0" and given.std_error[0] > 0


@quietly
def test_a_lag_has_no_effect_but_leaves_the_others():
    lagged = tm.fit(D, "event ~ x + z.shift()", family="binomial")
    plain = tm.fit(D.assign(z=D.z.shift()), "event ~ x + z", family="binomial")
    assert_frame_equal(tm.average_effects(lagged, "x"), tm.average_effects(plain, "x"))
    with pytest.raises(FormulaError, match="Make it a column"):
        tm.average_effects(lagged)


def test_dates_have_a_slope_a_day():
    d = D.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(D.index, "D"), t=D.index)
    dated, plain = (tm.fit(d, f"y ~ poly({name}, 2)") for name in ("day", "t"))
    assert_allclose(tm.average_effects(dated)[NUMBERS], tm.average_effects(plain)[NUMBERS], 1e-5)
    assert_allclose(
        tm.average_predictions(dated, {"day": d.day[[5, 9]]})[NUMBERS],
        tm.average_predictions(plain, {"t": [5, 9]})[NUMBERS],
    )


@quietly
@pytest.mark.parametrize("kind", ["ols", "logit", "mnlogit", "ordinal"])
def test_an_empty_cell_is_not_estimable(kind):
    (outcome, options), d = KINDS[kind], D[~((D.k == "c") & (D.m == 4))]
    model = tm.fit(d, f"{outcome} ~ k * factor(m) + x", **options)
    with pytest.warns(tm.FitWarning, match="aliased"):
        table = tm.predictions(model, tm.grid(k=list("abc"), m=[2, 4, 8], x=0))
    assert list(table.estimate.isna()) == list((table.k == "c") & (table.m == 4))
    effects = tm.average_effects(model)
    assert set(effects.contrast[effects.estimate.isna()]) == {"c - a", "4 - 2"}
    assert tm.predictions(model).estimate.notna().all()


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
@quietly
def test_collinear_and_constant_columns():
    d = D.assign(twice=2 * D.x + 1, same=5, on=True, word="p")
    for model in (
        tm.fit(d, "y ~ x + twice + z + same + on + word"),
        smf.ols("y ~ x + twice + z + same", d).fit(),
    ):
        effects = tm.average_effects(model)
        assert list(effects.term[effects.estimate.notna()]) == ["z"]
        new = tm.grid(x=1, twice=[3, 3.01], z=1, same=[5, 6], on=True, word="p")
        assert list(tm.predictions(model, new).estimate.notna()) == [True, False, False, False]
    both = tm.average_effects(tm.fit(d, "y ~ x + I(2 * x)"))
    assert_allclose(both[NUMBERS], tm.average_effects(tm.fit(d, "y ~ x"))[NUMBERS])


def test_imputation_and_preprocessing():
    pytest.importorskip("sklearn")
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    d = D.assign(x=D.x.mask(D.index % 9 == 0))
    formula, step = "event ~ x * k + z", make_pipeline(SimpleImputer(), StandardScaler())
    plain = tm.fit(d.fillna({"x": d.x.mean()}), formula, family="binomial")
    chosen = make_column_transformer((step, ["x", "z"]), ("passthrough", ["k"]))
    for options in ({"impute": "mean"}, {"preprocess": step}, {"preprocess": chosen}):
        model = tm.fit(d, formula, family="binomial", **options)
        effects = tm.average_effects(model).sort_values("term", kind="stable")
        expected = tm.average_effects(plain).sort_values("term", kind="stable")
        assert_allclose(effects[NUMBERS], expected[NUMBERS], 1e-6)
        assert_allclose(ASKS["averages"](model)[NUMBERS], ASKS["averages"](plain)[NUMBERS], 1e-6)
        assert_allclose(tm.predictions(model, d).estimate, plain.predict()[".pred"], 1e-6)


@quietly
def test_intervals_stay_in_range():
    d = pd.DataFrame({"y": [0] * 5 + [1] + [0] + [1] * 5, "k": ["a"] * 6 + ["b"] * 6})
    effect = tm.average_effects(tm.fit(d, "y ~ k", family="binomial"))
    assert effect.conf_high[0] == 1 and effect.conf_low[0] > 0
    log = sm.families.Binomial(sm.families.links.Log())
    assert tm.predictions(tm.fit(d, "y ~ k", family=log)).conf_high.max() == 1
    for kind in ("mnlogit", "ordinal"):
        table = tm.predictions(tm.fit(D, "grade ~ x", model=kind), tm.grid(x=[-1e4, -70, 0, 70]))
        ends = table[["conf_low", "estimate", "conf_high"]].to_numpy()
        assert (np.diff(ends, prepend=0, append=1) >= 0).all()


def test_a_separated_fit_says_so():
    with pytest.warns(tm.FitWarning):
        model = tm.fit(D.assign(event=D.x > 0), "event ~ x", family="binomial")
    with pytest.warns(tm.FitWarning, match="separation"):
        tm.average_effects(model)


@quietly
def test_a_glm_of_the_first_level_names_it():
    d = D.assign(said=np.where(D.event, "yes", "no"))
    result = smf.glm("said ~ x", d, family=sm.families.Binomial()).fit()
    table = tm.average_predictions(result)
    assert table.y_level[0] == "no" and table.estimate[0] == pytest.approx(1 - D.event.mean())


def test_grid():
    kind = pd.Categorical(["b", "a"], ["b", "a"])
    table = tm.grid(a=(i for i in (1, 2)), b="text", c=kind, d={3, 1}, e=np.float64(2))
    assert table.shape == (8, 5) and list(table.a[:3]) == [1, 2, 1] and table.c.dtype == kind.dtype
    assert list(table.d) == [1] * 4 + [3] * 4
    assert tm.grid().shape == (1, 0)
    with pytest.raises(ArgumentError, match="no values for a"):
        tm.grid(a=[])
    with pytest.raises(ArgumentTypeError, match="values of a"):
        tm.grid(a=np.eye(2))
    with pytest.raises(TooLargeError, match="unique"):
        tm.grid(a=range(10_000), b=range(10_000))


@pytest.mark.parametrize("by", [None, "g"])
@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda m: tm.predictions(m, tm.grid(x=1)), NotFoundError, "lack a column"),
        (lambda m: tm.predictions(m, tm.grid(x=1, k="q", m=2)), DataError, "level 'q'"),
        (lambda m: tm.predictions(m, [1]), ArgumentTypeError, "newdata"),
        (lambda m: tm.predictions(m, D, conf_level=95), ArgumentError, "conf_level"),
        (lambda m: tm.predictions(m, D, level=0.9), ArgumentTypeError, "conf_level"),
        (lambda m: tm.average_predictions(m, {"X": 1}), NotFoundError, "mean 'x'"),
        (lambda m: tm.average_predictions(m, {"z": 1}), NotFoundError, "not a column that"),
        (lambda m: tm.average_predictions(m, {"k": "q"}), DataError, "no level 'q'"),
        (lambda m: tm.average_predictions(m, {"m": 3}), DataError, "no level 3"),
        (lambda m: tm.average_predictions(m, {"x": "a"}), DataError, "must hold numbers"),
        (lambda m: tm.average_predictions(m, {"x": np.nan}), ArgumentError, "missing"),
        (lambda m: tm.average_predictions(m, "x"), ArgumentTypeError, "at must be"),
        (lambda m: tm.average_effects(m, "y"), NotFoundError, "variables names 'y'"),
        (lambda m: tm.average_effects(m, []), ArgumentError, "empty"),
        (lambda m: tm.average_effects(m, {"x": 1}), ArgumentError, "two or more"),
    ],
)
def test_mistakes(call, error, text, by):
    with pytest.raises(error, match=text):
        call(tm.fit(D, "y ~ x + k + factor(m)", by=by))


def test_models_for_which_there_is_no_answer():
    with pytest.raises(ArgumentError, match="no predictors"):
        tm.average_effects(tm.fit(D, "y ~ 1"))
    for model in (
        smf.phreg("z ~ x", D).fit(),
        tm.fit(D, "z ~ x", model=lambda f, d: smf.phreg(f, d, status=np.ones(len(d)))),
        D,
    ):
        for ask in (tm.predictions, tm.average_predictions, tm.average_effects):
            with pytest.raises(UnsupportedModelError):
                ask(model)


@pytest.mark.parametrize("name", ["x", "k", "z"])
def test_an_edited_frame_is_refused(name):
    d = D.copy()
    result = smf.ols("y ~ x * k + np.log(z)", d).fit()
    d[name] = d[name].to_numpy()[::-1]
    with pytest.raises(DataError, match="edited"):
        tm.average_effects(result)


@pytest.mark.parametrize(
    ("formula", "options"),
    [("y ~ 0 + many + x", {}), ("y ~ 0 + many:x", {}), ("class_ ~ many", {"model": "mnlogit"})],
)
def test_an_average_that_skips_zero_columns_equals_the_mean_of_predictions(formula, options):
    rng = np.random.default_rng(0)
    d = pd.DataFrame({"many": np.arange(600) % 12, "x": rng.normal(size=600)})
    d = d.assign(
        many="l" + d.many.astype(str), y=rng.normal(size=600), class_=rng.integers(3, size=600)
    )
    model = tm.fit(d, formula, **options)
    averages = tm.average_predictions(model, {"many": ["l0", "l7"]})
    # These models are linear in x, or lack it.
    expected = tm.predictions(model, tm.grid(many=["l0", "l7"], x=d.x.mean()))
    for name in ("estimate", "std_error"):
        np.testing.assert_allclose(averages[name], expected[name])


def test_an_average_with_only_zero_columns_is_zero():
    table = tm.average_predictions(tm.fit(D, "y ~ 0 + x"), {"x": [0]})
    assert table[["estimate", "std_error"]].to_numpy().tolist() == [[0, 0]]
