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


ARITHMETIC = st.recursive(
    st.sampled_from(["x", "treated", "x:treated", "2", "0.5"]),
    lambda part: st.builds(
        str.format,
        st.sampled_from(
            ["{} + {}", "{} - {}", "{} * {}", "({}) / exp({})", "-({})^2", "log(1 + ({})^2)"]
        ),
        part,
        part,
    ),
    max_leaves=4,
)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(ARITHMETIC, ARITHMETIC)
def test_any_arithmetic_has_its_value_and_the_error_of_its_slopes(left, right):
    names = ["x", "treated", "x:treated"]
    code = f"x + {left} - ({right})".replace("x:treated", "both").replace("^", "**")

    def value(x, treated, both):
        return eval(code, {"exp": np.exp, "log": np.log}, locals())

    coef = MODEL.tidy().set_index("term").estimate[names].to_numpy()
    slopes = np.array([value(*coef + step) - value(*coef - step) for step in np.eye(3) / 1e6]) * 5e5
    error = np.sqrt(slopes @ MODEL.vcov().loc[names, names] @ slopes)
    found = tm.hypothesis(MODEL, f"x + {left} = {right}").iloc[0]
    assert_allclose([found.estimate, found.std_error], [value(*coef), error], 1e-5, 1e-7)


def _counts():
    rng = np.random.default_rng(3)
    data = pd.DataFrame(rng.normal(size=(300, 2)), columns=["x", "z"])
    data["count"] = rng.poisson(np.exp(1 + 0.3 * data.x)) * (rng.random(300) < 0.7)
    return data


def test_a_result_without_rows_is_tested_by_its_own_covariance():
    from statsmodels.discrete.count_model import ZeroInflatedPoisson

    fit = ZeroInflatedPoisson.from_formula("count ~ x + z", _counts()).fit(disp=0, cov_type="HC0")
    ours, theirs = tm.hypothesis(fit, "count:x = 2 * count:z"), fit.t_test("x = 2 * z")
    assert_allclose(ours.estimate, theirs.effect)
    assert_allclose(ours.std_error, np.ravel(theirs.sd))
    assert_allclose(ours[["conf_low", "conf_high"]], theirs.conf_int())
    joint = tm.hypothesis(fit, ["count:x", "count:z", "count:x + count:z"], joint=True)
    assert_allclose(joint.statistic, fit.wald_test("x = 0, z = 0", scalar=True).statistic)
    assert joint.df.item() == 2


def _pyfixest(formula, data):
    return pytest.importorskip("pyfixest").feols(formula, data, vcov="iid")


def _linearmodels(formula, data):
    model = pytest.importorskip("linearmodels").IV2SLS.from_formula(formula, data)
    return model.fit(cov_type="unadjusted", debiased=True)


def _lmfit(formula, data):
    model = pytest.importorskip("lmfit").Model(
        lambda u, v, c=1, x=1, z=1: c + x * u + z * v, independent_vars=["u", "v"]
    )
    return model.fit(data["count"].to_numpy(float), u=data.x.to_numpy(), v=data.z.to_numpy())


@pytest.mark.parametrize("joint", [False, True])
@pytest.mark.parametrize("model", [_pyfixest, _linearmodels, _lmfit])
def test_other_libraries_least_squares_answers_as_ours(model, joint):
    data, formula = _counts().assign(half=np.arange(300) % 2), "count ~ 1 + x + z"
    model(formula, data)  # skips if the library is absent
    ours, theirs = (
        tm.hypothesis(tm.fit(data, formula, by="half", model=own), ["z / x", "x = 1"], joint)
        for own in (None, model)
    )
    pd.testing.assert_frame_equal(ours, theirs, rtol=1e-4)


def test_a_robust_fit_of_lifelines_does_not_lend_its_classical_covariance():
    fitter = pytest.importorskip("lifelines").CoxPHFitter
    data = _counts().assign(time=np.arange(300) + 1.0)[["x", "z", "time"]]
    plain = fitter().fit(data, "time")
    assert_allclose(tm.hypothesis(plain, "x").p_value, plain.summary.p["x"])
    with pytest.raises(tm.UnsupportedModelError, match="no covariance"):
        tm.hypothesis(fitter().fit(data, "time", robust=True), "x")


@pytest.mark.parametrize("square", ["I(wt^2)", "I(wt**2)", "I( wt ^ 2 )"])
def test_a_term_may_be_spelled_as_in_the_formula(square):
    model = tm.fit(tm.datasets.mtcars(), "mpg ~ wt + I(wt^2)")
    _, slope, curvature = model.tidy().estimate
    turning_point = tm.hypothesis(model, f"-wt / (2 * {square})").estimate.item()
    assert turning_point == pytest.approx(-slope / (2 * curvature))
