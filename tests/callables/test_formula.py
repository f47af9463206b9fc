"""A callable's formula means what a built-in model's does."""

import functools
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pandas.testing import assert_frame_equal

import tidymodels_py as tm
from tidymodels_py.errors import ArgumentError, DataError, FitError, FormulaError


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(120, 3)), columns=["y", "a", "b"]).assign(
        big=rng.integers(100, 400, 120),
        k=rng.choice(["u", "v", "w"], 120),
        n=rng.integers(5, 20, 120),
        hits=rng.integers(0, 5, 120),
        g=np.resize([1, 2], 120),
        **{"odd name": rng.uniform(1, 2, 120)},
    )
    frame.loc[[3, 10], "a"] = np.nan
    frame.loc[[4], "b"] = np.nan
    return frame


def least_squares(formula, data):
    return smf.ols(formula, data)


def by_term(fitted):
    return fitted.tidy().sort_values("term", ignore_index=True)


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.parametrize("right", ["k:factor(g)", "k / a", "a:k + a:factor(g)", "0 + a + a:k"])
def test_an_interaction_without_its_margins_is_the_same_model(data, right):
    called, own = (tm.fit(data, f"y ~ {right}", model=m) for m in (smf.ols, None))
    np.testing.assert_allclose(called.glance().deviance, own.glance().deviance)


@pytest.mark.parametrize(("right", "margin"), [("a:b + a:k", "a"), ("k:a + k:factor(g)", "k")])
def test_an_interaction_that_patsy_would_widen_is_refused(data, right, margin):
    with pytest.raises(FitError, match=f"Add {margin} to"):
        tm.fit(data, f"y ~ {right}", model=smf.ols)
    called, own = (tm.fit(data, f"y ~ {right} + {margin}", model=m) for m in (smf.ols, None))
    assert_frame_equal(by_term(called), by_term(own))


RIGHT_SIDES = [
    "I((a > 0.3) + (b > 0))",
    "I(big^9 / 1e21)",
    "(a > 0) + b",
    "I(a > 0 | b > 1)",
    "ns(a, 3) + b",
    "bs(a, df=4) + poly(b, 2)",
    "cut(a, c(-9, 0, 1, 9)) + b",
    "relevel(k, ref='w') * b",
    "C(k, Sum) + scale(a)",
    "factor(k, levels=c('w', 'v', 'u'), labels=c('W', 'V', 'U'))",
    "ifelse(is.na(a), 0, a) + is.na(a)",
    "k %in% b + log(`odd name`)",
    "I(a - mean(a)) + I(k %in% c('u', 'v'))",
    "0 + k + b",
]


@pytest.mark.parametrize("right", RIGHT_SIDES)
@pytest.mark.parametrize("model", [smf.ols, least_squares], ids=["smf", "function"])
def test_terms_are_ours_in_the_fit_and_for_new_rows(data, right, model):
    formula, new = f"y ~ {right}", data.iloc[:12].drop(columns="y")
    called = pickle.loads(pickle.dumps(tm.fit(data, formula, model=model)))
    own = tm.fit(data, formula)
    assert_frame_equal(by_term(called), by_term(own))
    assert set(called.result.params.index) == set(own.tidy().term)
    assert_frame_equal(called.predict(new), own.predict(new))
    np.testing.assert_allclose(called.result.predict(new), own.predict(new)[".pred"])


def test_effects_and_folds_follow_the_terms(data):
    formula = "y ~ ns(a, 3) * relevel(k, ref='v') + I(b^2)"
    called, own = tm.fit(data, formula, model=least_squares), tm.fit(data, formula)
    assert_frame_equal(tm.average_effects(called), tm.average_effects(own), rtol=1e-5)
    scores = [tm.cross_validate(data, formula, seed=1, model=m) for m in (least_squares, "ols")]
    np.testing.assert_allclose(*(each.glance().rmse for each in scores))


def test_a_rank_is_fitted_but_has_no_value_for_new_rows(data):
    called = tm.fit(data, "y ~ rank(a)", model=smf.ols)
    assert_frame_equal(called.tidy(), tm.fit(data, "y ~ rank(a)").tidy())
    with pytest.raises(tm.TidyModelsError, match="other rows"):
        called.predict(data.head())


def test_terms_are_computed_after_the_function_has_changed_the_rows(data):
    formula = "y ~ ns(a, 2) + I((a > 0) + (b > 0))"
    called = tm.fit(data, formula, model=lambda f, d: smf.ols(f, d.fillna(1)))
    assert_frame_equal(called.tidy(), tm.fit(data.fillna(1), formula).tidy())


def test_a_function_may_add_terms_and_columns(data):
    def model(formula, rows):
        return smf.ols(formula + " + log(n)", rows.assign(z=rows.a * 2))

    own = tm.fit(data.assign(z=data.a * 2), "y ~ ns(z, 2) + log(n)")
    assert_frame_equal(tm.fit(data, "y ~ ns(z, 2)", model=model).tidy(), own.tidy())


@pytest.mark.parametrize(
    "model", [smf.poisson, lambda f, d, offset: smf.poisson(f, d, offset=offset)]
)
def test_an_offset(data, model):
    formula = "hits ~ a + offset(log(n / 7))"
    called, own = tm.fit(data, formula, model=model), tm.fit(data, formula, family="poisson")
    np.testing.assert_allclose(called.tidy().estimate, own.tidy().estimate, rtol=1e-6)
    assert_frame_equal(called.predict(data[:9]), own.predict(data[:9]), rtol=1e-6)


@pytest.mark.parametrize("model", [smf.ols, least_squares])
def test_an_offset_that_would_be_lost_is_refused(data, model):
    with pytest.raises(FormulaError, match="argument named offset"):
        tm.fit(data, "y ~ a + offset(b)", model=model)


def test_successes_and_failures(data):
    formula = "cbind(hits, n - hits) ~ a"
    called = tm.fit(data, formula, model=functools.partial(smf.glm, family=sm.families.Binomial()))
    own = tm.fit(data, formula, family="binomial")
    assert_frame_equal(called.tidy(), own.tidy(), rtol=1e-5)
    assert_frame_equal(called.glance(), own.glance(), rtol=1e-5)
    assert_frame_equal(called.predict(data[:9]), own.predict(data[:9]), rtol=1e-5)


def test_the_callers_names_are_kept_with_the_fit(data):
    cube, knots = (lambda v: v**3), [-0.5, 0.5]
    formula = "y ~ cube(b) + ns(a, knots=knots)"
    called, own = tm.fit(data, formula, model=smf.ols), tm.fit(data, formula)
    boot = tm.bootstrap(data, formula, model=smf.ols, times=3, seed=1)
    given = tm.fit(data, formula, model=smf.ols, env={"cube": cube, "knots": [-0.5, 0.5]})
    knots.append(1.0)
    for fitted in (given, pickle.loads(pickle.dumps(called))):
        assert_frame_equal(fitted.predict(data[:9]), own.predict(data[:9]))
    assert len(pickle.loads(pickle.dumps(boot)).replicates.tidy()) == 3 * 5


def test_a_cox_model_needs_its_status(data):
    data = data.assign(event=data.hits > 0)
    with pytest.raises(ArgumentError, match="without a status"):
        tm.fit(data, "big ~ a", model=smf.phreg)
    fitted = tm.fit(data, "big ~ a", model=functools.partial(smf.phreg, status="event"))
    assert fitted.glance().nevent[0] == data.dropna(subset="a").event.sum()


def test_a_new_row_that_its_group_cannot_predict_gets_a_reason(data):
    data = data[(data.g == 1) | (data.k != "w")]
    new = pd.DataFrame({"g": [2, 2, 1, 3], "k": ["u", "w", "w", "u"], "b": 0.0})
    tables = []
    for model in (smf.ols, "ols"):
        with pytest.warns(tm.FitWarning) as caught:
            tables.append(tm.fit(data, "y ~ k + b", by="g", model=model).predict(new))
        assert len(caught) == 1
    assert_frame_equal(*(table.drop(columns="fit_message") for table in tables))
    assert "k" in tables[0].fit_message[1]
    with pytest.raises(DataError, match="level 'x'"):
        tm.fit(data, "y ~ k", model=smf.ols).predict(new.assign(k="x"))


def test_criteria_on_different_rows_are_warned_of(data):
    data.loc[5, "b"] = np.nan  # as many gaps as a has, in other rows
    with pytest.warns(tm.DataWarning, match="same rows"):
        tm.batch_fit(data, ["y ~ a", "y ~ b"], model=smf.ols)
    tm.batch_fit(data, ["y ~ a", "y ~ b"], model=lambda f, d: smf.ols(f, d.fillna(0)))


def test_the_repr_counts_the_rows_that_were_used(data):
    assert "118 of 120 rows" in repr(tm.fit(data, "y ~ a", model=smf.quantreg))


def rewriting(formula, data):
    return smf.ols(f"{formula} + n", data)


@pytest.mark.parametrize("right", ["I((b > 0) + (y > 0))", "I(big^9)", "C(a > 0)", "scale(big)"])
def test_text_that_a_library_would_misread_is_refused(data, right):
    with pytest.raises(FitError, match="Make it a column"):
        tm.fit(data, f"hits ~ {right}", model=rewriting)


def test_text_that_a_library_reads_alike_is_fitted(data):
    formula = "y - b ~ np.log(`odd name`) + I(big^2) + C(k)"
    called = pickle.loads(pickle.dumps(tm.fit(data, formula, model=rewriting)))
    assert_frame_equal(by_term(called), by_term(tm.fit(data, formula + " + n")))


def test_a_fitted_object_is_not_fitted_again(data):
    class Fitted:
        def fit(self, rows):
            raise AssertionError

    assert isinstance(tm.fit(data, "y ~ a", model=lambda f, d: Fitted()).result, Fitted)


def test_a_librarys_own_syntax_passes(data):
    pyfixest = pytest.importorskip("pyfixest")
    data = data.dropna()
    called = tm.fit(data, "y ~ a + I(b^2) | k^g", model=lambda f, d: pyfixest.feols(f, d))
    own = tm.fit(data, "y ~ a + I(b^2) + interaction(k, g)")
    np.testing.assert_allclose(called.result.coef(), own.tidy().estimate[1:3])


def test_folds_of_a_formula_that_only_the_function_can_read(data):
    def model(formula, rows):
        return smf.ols(formula.replace("| k", "+ k"), rows)

    called = tm.cross_validate(data, "y ~ a | k", seed=1, model=model)
    own = tm.cross_validate(data, "y ~ a + k", seed=1)
    np.testing.assert_allclose(called.glance().rmse, own.glance().rmse)


STRAY = np.arange(120.0)


@pytest.mark.parametrize("function", [tm.fit, functools.partial(tm.bootstrap, times=5, seed=1)])
def test_an_array_outside_the_data_is_not_picked_up(data, function):
    with pytest.raises(tm.TidyModelsError, match="add it to the frame"):
        function(data, "y ~ STRAY", model=lambda f, d: smf.ols(f, d))


def test_a_column_that_the_function_adds_wins_over_such_an_array(data):
    fit = tm.fit(data, "y ~ STRAY", model=lambda f, d: smf.ols(f, d.assign(STRAY=d.a)))
    assert np.allclose(fit.tidy().estimate, tm.fit(data, "y ~ a").tidy().estimate)
