"""What a long list of formulas shares must not change any one of its fits."""

import gc
import pickle

import numpy as np
import pandas as pd
import pytest

import tidymodels_py as tm
from tidymodels_py.errors import held_warnings
from tidymodels_py.formula.parser import Parser

PIECES = [
    *("a", "b", "f", "h", "y", "a:b", "b:a", "f:a", "f*h", "f:h", "a/f", "log(p)", "I(a + b)"),
    *("scale(b)", "(a + f)^2", "(a + b - b)", "a - b", "a*b", "`a + b`", "offset(p)", "0", "1"),
    "a*b - p",
]


def random_formulas(count, seed, pieces=PIECES):
    rng = np.random.default_rng(seed)
    return [
        f"{rng.choice(['y', 'log(p)'])} ~ "
        + str(rng.choice([" + ", "+"])).join(rng.choice(pieces, rng.integers(1, 5)))
        for _ in range(count)
    ]


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(90, 4)), columns=["y", "a", "b", "a + b"])
    data = data.assign(p=rng.random(90) + 1, g=np.arange(90) % 3)
    data = data.assign(f=rng.choice(list("uvw"), 90), h=rng.choice(list("st"), 90))
    data.loc[:4, "b"] = np.nan
    data.loc[(data.g == 1) & (data.f == "w"), "f"] = "v"
    return data


def described(formula):
    right = formula.right
    return (
        formula.outcome.text,
        right.intercept,
        [[v.text for v in own] for own in (*right.terms, right.variables, right.offsets)],
    )


@pytest.mark.parametrize("odd", [[], ["a*b", "a - b"]])
def test_a_formula_is_read_as_it_would_be_alone(odd):
    columns = ["y", "a", "b", "f", "h", "p", "a + b", *odd]
    parser = Parser(columns)
    with held_warnings():
        for text in random_formulas(1500, 0):
            assert described(parser.parse(text)) == described(Parser(columns).parse(text)), text


@pytest.mark.parametrize("text", ["y ~ a +", "y ~ ", "y ~ a ~ b", "y ~ (a + b", "y ~ a b"])
def test_known_pieces_do_not_excuse_a_mistake(data, text):
    with pytest.raises(tm.FormulaError):
        tm.fit(data, ["y ~ a + b", text])


@pytest.mark.filterwarnings("ignore::tidymodels_py.TidyModelsWarning")
@pytest.mark.parametrize("by", [None, "g"])
@pytest.mark.parametrize("verb", [tm.tidy, tm.glance])
def test_a_list_equals_its_formulas_alone(data, by, verb):
    formulas = list(dict.fromkeys(random_formulas(50, 1)))
    batch = tm.fit(data, formulas, by=by)
    alone = pd.concat([verb(tm.fit(data, [text], by=by)) for text in formulas])
    alone = alone.sort_values(by or [], kind="stable").reset_index(drop=True)
    pd.testing.assert_frame_equal(verb(batch), alone, atol=1e-6, check_dtype=False)
    for key in list(batch.keys())[::4]:  # these get records of their own
        batch[key]
    again = pickle.loads(pickle.dumps(batch))
    pd.testing.assert_frame_equal(verb(again), alone, atol=1e-6, check_dtype=False)


def test_the_garbage_collector_is_left_as_it_was(data):
    with pytest.raises(tm.FormulaError):
        tm.fit(data, ["y ~ a"] * 600 + ["y ~ a +"])
    assert gc.isenabled()
    gc.disable()
    try:
        tm.fit(data, ["y ~ a"] * 600)
        assert not gc.isenabled()
    finally:
        gc.enable()
