"""Absorbed factors, strata, random terms and instruments, from the text to the design."""

import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import tidymodels_py as tm
from tidymodels_py import models
from tidymodels_py.comparison.selected_model import formula_of
from tidymodels_py.data.grouping import Grouped, group
from tidymodels_py.data.table import GroupTable, Table
from tidymodels_py.design.designer import Designer
from tidymodels_py.design.matrix import gather
from tidymodels_py.design.outcomes import survival_outcome
from tidymodels_py.design.some_groups import some_groups
from tidymodels_py.errors import DataWarning, FormulaError, TidyModelsError
from tidymodels_py.formula.parser import Parser, parts_of
from tidymodels_py.formula.parts import Part
from tidymodels_py.groups import Groups
from tidymodels_py.models.linear import Linear


@dataclass(frozen=True)
class Anything(Linear):
    """Takes every part, so that designs can be looked at."""

    formula_parts = ~Part.NONE

    def read_outcome(self, values, reference, fixed):
        read = survival_outcome if values.label.startswith("Surv") else super().read_outcome
        return read(values, reference, fixed)


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    numbers = {name: rng.normal(size=24) for name in "yxwz"}
    rows = np.arange(24)
    return pd.DataFrame(numbers).assign(
        a=rows % 3, b=np.array(["p", "q"])[rows % 2], g=rows // 12, t=rows + 1.0, e=rows % 4 > 0
    )


def design_of(data, formula, by=None):
    return Designer(group(data, by), Anything()).designs([formula])[0]


def values(columns, rows):
    return gather(columns, slice(None), (rows,))


@pytest.mark.parametrize(
    ("formula", "parts"),
    [
        ("y ~ x + I(a | e) + (x > 0 | w > 0)", Part.NONE),
        ("y ~ x | a + a^b", Part.ABSORBED),
        ("y ~ w | x ~ z", Part.INSTRUMENTS),
        ("y ~ w | 0 | x ~ z", Part.INSTRUMENTS),
        ("y ~ w | a | x ~ z", Part.ABSORBED | Part.INSTRUMENTS),
        ("y ~ (x || a) + x - 1", Part.RANDOM),
        ("survival::Surv(t, e) ~ x + strata(a)", Part.SURVIVAL | Part.STRATA),
    ],
)
def test_parts_are_told_with_or_without_the_columns(data, formula, parts):
    assert Parser(data.columns).parse(formula, parts=True).parts == parts
    assert parts_of(formula, ()) == parts


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("(x | a)", [("a", ["Intercept", "x"])]),
        ("(0 + x | a)", [("a", ["x"])]),
        ("(x + w || a)", [("a", ["Intercept"]), ("a", ["x"]), ("a", ["w"])]),
        ("(1 | a/b)", [("a", ["Intercept"]), ("b:a", ["Intercept"])]),
        ("(1 | a:b) + (1 | b:a)", [("a:b", ["Intercept"])]),
        ("(0 + b | a)", [("a", ["b[p]", "b[q]"])]),
    ],
)
def test_random_terms_expand_as_in_lme4(data, term, expected):
    design = design_of(data, f"y ~ w + {term}")
    assert [(own.grouping.label, own.names) for own in design.parts.random] == expected
    assert design.names == ["Intercept", "w"]


def test_endogenous_terms_come_first_and_instruments_have_contrasts(data):
    design = design_of(data, "y ~ w | x + x:w ~ z + b")
    assert design.names == ["Intercept", "x", "x:w", "w"]
    assert design.endogenous.tolist() == [False, True, True, False]
    assert design.keeping([0, 2, 3]).endogenous.tolist() == [False, True, False]
    instruments = values(design.parts.instruments.columns, 24)
    np.testing.assert_array_equal(instruments, [data.z, data.b == "q"])


def test_every_part_counts_for_complete_rows(data):
    data = data.astype({"a": float})
    data.loc[0, "a"] = data.loc[1, "z"] = data.loc[2, "w"] = np.nan
    data.loc[3, "b"] = None
    design = design_of(data, "y ~ (w | b) | a | x ~ z")
    assert design.sample.groups.order.tolist() == list(range(4, 24))


def test_cells_cross_a_factor_with_the_groups_and_find_new_rows(data):
    design = design_of(data.iloc[:14], "y ~ x | a^b", by="g")
    (factor,) = design.parts.absorbed
    assert [factor.levels[code] for code in factor.codes[:2]] == ["0_p", "1_q"]
    cells = factor.within(design.sample.groups)
    assert cells.rows.sizes.tolist() == [2] * 6 + [1] * 2
    np.testing.assert_array_equal(cells.level[cells.rows.codes], factor.codes)
    np.testing.assert_array_equal(cells.group[cells.rows.codes], data.g[:14])

    new = pd.DataFrame({"a": [0, 0, 2, 7, None], "b": ["p", "p", "p", "p", "p"]})
    groups = Groups(np.array([0, 1, 1, 0, 0]), 2)
    (own,) = design.encode_parts(Table(new), groups, Part.ABSORBED).absorbed
    assert own.codes[3:].tolist() == [factor.count, -1]
    assert cells.find(groups, own).tolist() == [*cells.rows.codes[[0, 12]], -1, -1, -1]


def test_one_group_keeps_its_parts_and_reads_new_rows(data):
    formula, alone = "Surv(t, e) ~ strata(a, b) + (scale(w) | b) | a | x ~ z", data.iloc[12:]
    whole = design_of(data, formula, by="g")
    design = some_groups(
        whole, np.array([1]), Grouped.whole(GroupTable(whole.table, np.arange(12, 24)))
    )
    design, expected = pickle.loads(pickle.dumps(design)), design_of(alone, formula)
    np.testing.assert_array_equal(design.outcome.time, alone.t)
    np.testing.assert_array_equal(values(design.parts.instruments.columns, 12), [alone.z])
    for parts in design.parts, design.encode_parts(Table(alone), Groups.single(12), ~Part.NONE):
        np.testing.assert_array_equal(parts.strata.codes, expected.parts.strata.codes)
        np.testing.assert_array_equal(parts.absorbed[0].codes, alone.a)
        slopes = values(expected.parts.random[0].columns, 12)
        np.testing.assert_allclose(values(parts.random[0].columns, 12), slopes)


@pytest.mark.parametrize("status", ["e", "e + 0", "e + 1", "event=e == 1"])
def test_every_code_of_the_status_means_the_same(data, status):
    design = design_of(data, f"Surv(t, {status}) ~ 0 + b").without_intercept()
    np.testing.assert_array_equal(design.outcome.values, data.e)
    assert design.names[design.slots[0, 0]] == "b[T.q]" and len(design.columns) == 1


def test_follow_up_that_does_not_stop_after_it_starts_is_left_out(data):
    with pytest.warns(DataWarning, match="in 2 rows"):
        design = design_of(data, "Surv(a + 1, t + (t == 3), e) ~ x")
    np.testing.assert_array_equal(design.outcome.entry[2:], data.a[2:] + 1)


@pytest.mark.parametrize(
    ("formula", "kept", "expected"),
    [
        ("y ~ x + (x || a/b) + w", "w", "y ~ w + (x || a/b)"),
        ("y ~ x + w | a^b", "", "y ~ 1 | a^b"),
        ("y ~ w | a | x ~ z", "x", "y ~ 1 | a | x ~ z"),
        ("y ~ w | a | x ~ z", "w", "y ~ w | a"),
        ("Surv(t, e) ~ strata(a, b) + x + w", "x", "Surv(t, e) ~ x + strata(a, b)"),
        ("y ~ . - t - e | a + b | x ~ z", "x w z a g", "y ~ w + g | a + b | x ~ z"),
    ],
)
def test_a_formula_of_fewer_terms_keeps_its_parts(data, formula, kept, expected):
    design = design_of(data, formula)
    assert formula_of(design, [term.label in kept.split() for term in design.terms]) == expected


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x * (1 | a)", "added on its own"),
        ("y ~ x - (1 | a)", "added on its own"),
        ("y ~ (1 | a + b)", "crossed factors each"),
        ("y ~ (0 | a)", "an intercept or a slope"),
        ("y ~ ((x > 0) | (w > 0))", r"I\(a \| b\)"),
        ("y ~ x | a[w]", "slopes cannot be absorbed"),
        ("y ~ x | a | b", "starts the instruments"),
        ("y ~ x | x ~ z", "both exogenous and endogenous"),
        ("y ~ w | x ~ 1", "need terms"),
        ("Surv(t, e) ~ x:strata(a)", "slope in each stratum"),
        ("Surv(t, e) ~ strata(a, sep='')", "no options"),
        ("Surv(t, a) ~ x", "but has 0, 1"),
        ("Surv(t, b) ~ x", "which status is the event"),
        ("Surv(t, factor(e)) ~ x", "which status is the event"),
        ("Surv(t, *e) ~ x", "Surv"),
        ("Surv(t, e, type='left') ~ x", "are supported"),
        ("y ~ Surv(t, e)", "is an outcome"),
        ("y ~ x + (1 | a %% 2)", "a computed one"),
        ("y ~ x + (0 + x || a > 1)", "a computed one"),
    ],
)
def test_mistakes_are_named(data, formula, message):
    with pytest.raises(FormulaError, match=message):
        design_of(data, formula)


@pytest.mark.filterwarnings("ignore::tidymodels_py.errors.TidyModelsWarning")
def test_any_text_is_read_or_gets_one_of_our_errors(data):
    rng, read = np.random.default_rng(1), 0
    words = [
        "x",
        "a",
        "b",
        "z",
        "1",
        "0",
        ".",
        "+",
        "+",
        "|",
        "|",
        "||",
        "~",
        "(",
        ")",
        "^",
        ":",
        "/",
        ",",
        "-",
        "strata(",
        "Surv(",
        "(1|a)",
        "[",
    ]
    for _ in range(3000):
        text = "y ~ " + " ".join(rng.choice(words, rng.integers(1, 7)))
        try:
            parts = Parser(data.columns).parse(text, parts=True).parts
        except TidyModelsError:
            continue
        assert parts_of(text, data.columns) == parts
        read += bool(parts)
    assert read > 20


@dataclass(frozen=True)
class Shifted(Linear):
    """Takes absorbed effects and an option, and reports both in its degrees of freedom."""

    shift: int = 0

    formula_parts = Part.ABSORBED
    options = ("shift",)

    def finish(self, fits, design):
        cells = design.parts.absorbed[0].within(design.sample.groups)
        fits.absorbed_rank = np.bincount(cells.group, minlength=len(fits)) + float(self.shift)


def test_each_formula_picks_its_type_and_that_type_gets_its_options(data, monkeypatch):
    monkeypatch.setattr(models, "MODEL_TYPES", {"ols": Linear, "shifted": Shifted})
    monkeypatch.setitem(models.TYPE_OPTIONS, "shift", "shifted")
    monkeypatch.setattr(tm.api, "_ALL_OPTIONS", [*tm.api._ALL_OPTIONS, "shift"])
    table = tm.batch_fit(data, ["y ~ x", "y ~ x | a", "y ~ x | b"], shift=1)
    assert table["df_residual"].tolist() == [22, 18, 19]
    np.testing.assert_allclose(table["aic"] - table["aic"][0], [0, 8, 6])
    with pytest.raises(TidyModelsError, match="shift is an option of shifted models"):
        tm.fit(data, "y ~ x", shift=1)
    with pytest.raises(FormulaError, match="which a linear model cannot take"):
        tm.fit(data, "y ~ x | a", model="ols")
    with pytest.raises(FormulaError, match="needs a Surv"):
        tm.fit(data, "y ~ x + strata(a)")


def test_the_builders_keep_random_terms_strata_and_absorbed_factors():
    assert tm.subset_formulas("y", ["x"], keep=["(1 | a/b)"])[-1] == "y ~ (1 | a/b) + x"
    assert tm.subset_formulas("Surv(t, e)", ["x"], ["strata(a)"])[0] == "Surv(t, e) ~ strata(a)"
    assert tm.subset_formulas("y", ["x"], absorb=["firm id", "a:b"]) == ["y ~ x | `firm id` + a:b"]
    assert tm.nested_formulas("y", ["x", "w"], absorb="a") == ["y ~ x | a", "y ~ x + w | a"]
