"""Tests of functions of the coefficients."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import tidymodels_py as tm
from tests.support.compare import assert_same_columns
from tests.support.files import r_answers

R = r_answers("contrasts")
DATA = pd.DataFrame(R["data"])
MODEL = tm.fit(DATA, "y ~ a + x * treated")
flagged = pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")


@pytest.mark.parametrize("options", [{}, {"cov_type": "HC3"}])
def test_linear_hypotheses_are_statsmodels(options):
    result = smf.ols("y ~ a + x * treated", DATA).fit(use_t=True, **options)
    texts = ["a[T.q] = 2 * a[T.r]", "x + x:treated = 0.5"]
    for model in (result, tm.fit(DATA, "y ~ a + x * treated", **options)):
        each, theirs = tm.hypothesis(model, texts), result.t_test(texts)
        assert each.hypothesis.tolist() == texts
        assert_allclose(each[["statistic", "p_value"]].T, [theirs.tvalue, theirs.pvalue])
        joint, theirs = tm.hypothesis(model, texts, joint=True), result.f_test(texts)
        assert_allclose(
            joint[["statistic", "df", "p_value"]].T[0], [theirs.fvalue, 2, theirs.pvalue]
        )


def test_a_ratio_has_the_error_of_the_delta_method():
    b, names = MODEL.tidy().set_index("term").estimate, ["x", "treated"]
    slopes = np.array([1 / b.treated, -b.x / b.treated**2])
    expected = [b.x / b.treated, np.sqrt(slopes @ MODEL.vcov().loc[names, names] @ slopes)]
    table = tm.hypothesis(MODEL, ["x / treated", "exp(log(x) - log(sqrt(treated^2)))"])
    assert_allclose(table[["estimate", "std_error"]], [expected, expected])


def test_a_mixed_models_joint_test_is_lmertests():
    model = tm.fit(DATA, "y ~ a * b + x + (1 | site)")
    ours = tm.hypothesis(model, ["a[T.q]", "a[T.r]", "a[T.s]"], joint=True)
    assert_same_columns(ours, pd.DataFrame(R["mixed_joint"]), rtol=1e-4)


@flagged
def test_a_hypothesis_that_follows_adds_nothing_and_one_that_contradicts_is_nan():
    two = ["a[T.q] = a[T.r]", "a[T.r] = a[T.s]"]
    expected = tm.hypothesis(MODEL, two, joint=True)
    assert_same_columns(tm.hypothesis(MODEL, [*two, "a[T.q] = a[T.s]"], joint=True), expected)
    assert tm.hypothesis(MODEL, ["x = 0", "x = 1"], joint=True).p_value.isna().all()


def test_names_are_data():
    odd = {"x": "a - b", "treated": "__import__('os')", "years": "2"}
    model = tm.fit(DATA.rename(columns=odd), "y ~ `a - b` + `__import__('os')` + `2`")
    b = model.tidy().estimate
    table = tm.hypothesis(model, ["2 * a - b", "`__import__('os')` + `2`"])
    assert_allclose(table.estimate, [2 * b[1], b[2] + b[3]])


def test_a_multinomials_coefficients_are_named_with_their_level():
    model = tm.fit(DATA, "grade ~ x", model="mnlogit")
    b = model.tidy().estimate
    assert_allclose(tm.hypothesis(model, "g3:x = g2:x").estimate, b[3] - b[1])


def test_a_fit_that_lacks_a_coefficient_gets_nan():
    batch = tm.fit(DATA.query("b != 'v' or a != 's'"), "y ~ a", by="b")
    with pytest.warns(tm.FitWarning, match="a coefficient is missing"):
        table = tm.hypothesis(batch, "a[T.s] = a[T.q]")
    assert table.estimate.isna().tolist() == [False, True, False]


@pytest.mark.parametrize("text", ["", "1 = 2", "x = = 1", "x x", "x(2)", "exp()", "x < 1", "(x"])
def test_what_is_no_arithmetic_is_refused(text):
    with pytest.raises(tm.FormulaError, match="Cannot read"):
        tm.hypothesis(MODEL, text)


def test_an_unknown_name_gets_a_hint():
    with pytest.raises(tm.NotFoundError, match="Did you mean 'treated'"):
        tm.hypothesis(MODEL, "treatd = 0")


WORDS = [*"x()+-*/^=:[]`', 9", "treated", "exp", "log", "a[T.q]", "1e308", "b[0]", "**", "\n"]


@flagged
@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(WORDS), max_size=9).map("".join), st.booleans())
def test_any_text_gives_a_table_or_one_of_our_errors(text, joint):
    try:
        assert len(tm.hypothesis(MODEL, text, joint=joint)) == 1
    except tm.TidyModelsError as error:
        assert str(error)
