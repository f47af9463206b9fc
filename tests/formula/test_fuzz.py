"""Any column names and any formula text give a right fit or one of our errors.

For a longer search with other examples: FUZZ_EXAMPLES=20000 pytest tests/formula/test_fuzz.py
"""

import builtins
import os
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, assume, example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import tidymodels_py as tm
from tidymodels_py.formula import program
from tidymodels_py.formula.tokens import quote

fuzz = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", "60")),
    derandomize="FUZZ_EXAMPLES" not in os.environ,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

ROWS = 24
NUMBERS = np.random.default_rng(0).normal(size=(ROWS, 4))
FRAME = pd.DataFrame(
    {
        "y": NUMBERS[:, 0],
        "x": NUMBERS[:, 1],
        "z": np.arange(ROWS) % 7,
        "gap": np.where(np.arange(ROWS) % 5, NUMBERS[:, 2], np.nan),
        "g": list("abc") * 8,
        "k": pd.Categorical(["u", "v", None, "v"] * 6),
        "flag": NUMBERS[:, 3] > 0,
        "day": pd.date_range("2020-01-01", periods=ROWS),
    }
)

SYMBOLS = [*"+-*/:^~()[]{},=<>&|!%.`'\"\\$#@; \n", "**", "%in%", "%%", "==", "()"]
NAMES = "a b C I Q log np pd T in not class Intercept 0 1 1L _0 _scope .x a.b mean offset µ μ"
WORDS = [*NAMES.split(), "stats::"]
CODE = ["log(a)", "a:b", "Q('a')", "I(a+b)", "a.mean()", "np.exp(a)", "print(1)", "-1", "C(a)"]
pieces = st.sampled_from(SYMBOLS + WORDS + CODE)
names = st.one_of(st.text(max_size=6), st.lists(pieces, max_size=5).map("".join))
four_names = st.lists(names, min_size=4, max_size=4, unique=True)


def least_squares(y, *columns):
    return np.linalg.lstsq(np.column_stack([np.ones(len(y)), *columns]), y, rcond=None)[0]


def without_evaluation():
    return mock.patch.object(program.Program, "run", side_effect=AssertionError("evaluated"))


@fuzz
@given(four_names)
@example(["y", "a", "Q('a')", "log(a)"])
@example(["y", "a", "a" + ".a" * 60, "a.mean"])
@example(["y", "a", "stats::a", "(a > 1)"])
@example(["", "1", "0", "."])
def test_any_names_are_columns_and_never_code(columns):
    data, (y, *predictors) = pd.DataFrame(NUMBERS, columns=columns), columns
    formulas = [f"{quote(y)} ~ .", f"{quote(y)} ~ {' + '.join(map(quote, predictors))}"]
    # To the builders, `a` in backticks is the column a, if there is one.
    if not any(name[:1] == "`" and name[1:-1].replace("\\", "") in columns for name in columns):
        formulas += [tm.subset_formulas(y, predictors)[-1], tm.nested_formulas(y, predictors)[-1]]
    with without_evaluation():
        table = tm.batch_fit(data, formulas, output="tidy")
    shown = ["`Intercept`" if name == "Intercept" else name for name in predictors]
    assert table.term.tolist() == ["Intercept", *shown] * len(formulas)
    assert_allclose(table.estimate, np.tile(least_squares(*NUMBERS.T), len(formulas)))


@fuzz
@given(four_names)
def test_any_names_work_inside_calls(columns):
    y, a, b, c = map(quote, columns)
    assume(not {f"exp({a})", f"I({b} - {c})", f"{a}:{b}"} & set(columns))
    data = pd.DataFrame(NUMBERS, columns=columns)
    table = tm.fit(data, f"{y} ~ exp({a}) + I({b} - {c}) + {a}:{b}").tidy()
    y, a, b, c = NUMBERS.T
    assert_allclose(table.estimate, least_squares(y, np.exp(a), b - c, a * b))


@fuzz
@given(st.lists(names.map("level {}".format), min_size=2, max_size=2, unique=True))
def test_any_values_are_levels_and_never_code(levels):
    assume("\0" not in "".join(levels))  # pandas ends its text there
    data = FRAME.assign(g=pd.Series(levels * (ROWS // 2), dtype=object))
    with without_evaluation(), mock.patch.object(builtins, "print", side_effect=AssertionError):
        table = tm.fit(data, "y ~ g").tidy()
    assert table.term.tolist() == ["Intercept", f"g[T.{max(levels)}]"]
    assert_allclose(table.estimate, least_squares(data.y, data.g == max(levels)))


# Left out: the modules, through which a formula, being code, can reach anything.
FUNCTIONS = sorted(program.KNOWN_NAMES - {"np", "numpy", "pd"})
FUNCTIONS += ["np.log", "np.where", "np.mean", "pd.cut", "pd.qcut", "is.na", "as.numeric", "Q"]
METHODS = ["mean()", "shift()", "rank()", "isna()", "fillna(0)", "astype(str)", "str.upper()"]
METHODS += ["dt.year", "values", "cat.codes"]
OPERATORS = [*"+-*/^<&|:", "==", "%%", "%in%", "and"]
KEYWORDS = ["", "", "", "df=", "levels=", "labels=", "knots=", "degree=", "ref="]
constants = ["0", "1", "2", "4", "0.5", "'a'", "TRUE", "NA", "None", "Sum", "c(0, 1)", "[]"]
constants += ["1:3", "FALSE", "c(-Inf, 0, Inf)"]


def grown(inner):
    argument = st.tuples(st.sampled_from(KEYWORDS), inner).map("".join)
    arguments = st.tuples(inner, st.lists(argument, max_size=2)).map(lambda a: [a[0], *a[1]])
    return st.one_of(
        st.builds("{}({})".format, st.sampled_from(FUNCTIONS), arguments.map(", ".join)),
        st.builds("{}({})".format, st.sampled_from(["I", "C", "scale", "cbind"]), inner),
        st.builds("{} {} {}".format, inner, st.sampled_from(OPERATORS), inner),
        st.builds("{}.{}".format, st.sampled_from(list(FRAME)), st.sampled_from(METHODS)),
        st.builds(str.format, st.sampled_from(["({})", "-{}", "I(!{})", "{}[0]"]), inner),
    )


terms = st.recursive(st.sampled_from([*FRAME, *FRAME, *constants]), grown, max_leaves=5)
soup = st.lists(st.sampled_from([*SYMBOLS, *FRAME, *constants, "log(", "C("]), max_size=8)
texts = st.one_of(
    terms.map("y ~ {}".format),
    terms.map("y ~ x + g:{}".format),
    terms.map("{} ~ x".format),
    soup.map(lambda words: "y ~ " + "".join(words)),
    st.text(max_size=12),
)
models = st.sampled_from([{}, {}, {"by": "flag"}, {"family": "binomial"}, {"model": "mnlogit"}])


@pytest.mark.filterwarnings("ignore::tidymodels_py.TidyModelsWarning")
@settings(fuzz, max_examples=4 * fuzz.max_examples)
@given(texts, models)
def test_any_text_gives_a_fit_or_one_of_our_errors(formula, options):
    data = FRAME.copy(deep=True)
    try:
        model = tm.fit(data, formula, **options)
    except tm.TidyModelsError as error:
        assert str(error)
        return
    finally:
        assert_frame_equal(data, FRAME)
    fitted, summary = model.predict(), model.glance()
    assert len(fitted) == ROWS and repr(model)
    if ".pred" in fitted and (summary.fit_status == "ok").all():
        used = np.flatnonzero(fitted[".pred"].notna())[::3]
        try:
            again = model.predict(data.iloc[used])
        except tm.TidyModelsError as error:
            assert "depend on the other rows" in str(error)
        else:
            assert_allclose(again[".pred"], fitted[".pred"].iloc[used], 1e-6, 1e-9)


def combined(inner):
    """Arithmetic as formula text and as values, computed side by side."""
    pairs = {"+": np.add, "-": np.subtract, "*": np.multiply, "%%": np.mod}
    pairs[">"] = lambda a, b: np.where(np.isnan(a + b), np.nan, a > b)
    return st.builds(
        lambda a, sign, b: (f"({a[0]} {sign} {b[0]})", 1.0 * pairs[sign](a[1], b[1])),
        inner,
        st.sampled_from(list(pairs)),
        inner,
    )


leaves = [(name, FRAME[name].to_numpy(dtype=float)) for name in ("x", "z", "flag")]


@fuzz
@given(st.recursive(st.sampled_from([*leaves, ("3", np.full(ROWS, 3.0))]), combined, max_leaves=6))
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_arithmetic_gives_its_values(expression):
    text, values = expression
    assume(np.isfinite(values).all())
    model = tm.fit(FRAME, f"y ~ 0 + offset(0 * x + {text})")
    assert_allclose(model.predict()[".pred"], values, atol=1e-12)
