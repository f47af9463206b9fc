"""A size that one short call can blow up is refused by name."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import tidymodels_py as tm

DATA = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 40))).add_prefix("x")
COLUMNS = list(DATA)[1:]
DATA = DATA.assign(id=np.arange(2000), g=np.arange(2000) % 100, k=np.arange(2000) % 5)
MODEL = tm.fit(DATA, "x0 ~ x1")


def by_group(*hypotheses, **options):
    return tm.hypothesis(tm.fit(DATA, "x0 ~ x1", by="g"), hypotheses, **options)


@pytest.mark.parametrize(
    "call, said",
    [
        (lambda: tm.hypothesis(MODEL, ["x1"] * 1001), "1,000 hypotheses"),
        (lambda: tm.hypothesis(MODEL, " + ".join(["x1"] * 201)), "400 names"),
        (lambda: tm.fit(DATA, f"cbind({'x0, ' * 1000}x1) ~ x2"), "1,000 outcomes"),
        (lambda: tm.fit(DATA, "x0 ~ ordered(g)"), "95 levels"),
        (lambda: tm.fit(DATA, "x0 ~ C(g, Poly())"), "95 levels"),
    ],
)
def test_a_count_has_its_limit(call, said):
    with pytest.raises(tm.TooLargeError, match=said):
        call()


@pytest.mark.parametrize(
    "call, said",
    [
        (lambda: by_group(*["x1"] * 1000), "These hypotheses"),
        (lambda: by_group(*["x1"] * 30, joint=True), "These hypotheses"),
        (lambda: tm.fit(DATA, "x0 ~ C(g, Sum)"), "The contrasts of"),
        (lambda: tm.fit(DATA, "x0 ~ {x}" + " " * 20_000, each={"x": COLUMNS}), "The texts of"),
        (lambda: tm.fit(DATA, "x0 ~ {x} + C(g)", each={"x": COLUMNS}), "The fits of 39"),
        (lambda: tm.fit(DATA, "x0 ~ scale(x1) * C(k)", window=30, order="id"), "1,971 windows"),
    ],
)
def test_what_the_memory_cannot_hold_is_refused(call, said, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=2**20))
    with pytest.raises(tm.TooLargeError, match=said):
        call()


def test_brackets_too_deep_for_python_are_our_error():
    with pytest.raises(tm.FormulaError):
        tm.hypothesis(MODEL, "(" * 199 + "x1" + ")" * 199)
