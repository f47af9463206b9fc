"""The rules of formulas that R's answers do not show: new rows, mistakes and limits."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tidymodels_py as tm
from tidymodels_py.errors import DataError, FormulaError, NotFoundError, TooLargeError

CARS = tm.datasets.mtcars().assign(
    grade=lambda d: pd.Categorical.from_codes(d.gear - 3, ["low", "mid", "high"], ordered=True),
    kind=lambda d: d.cyl.astype("category"),
    gap=lambda d: d.drat.where(d.am == 1),
)
WIDE = pd.DataFrame(np.random.default_rng(0).normal(size=(4, 10_100))).add_prefix("x")


def terms(right, data=CARS):
    return tm.fit(data, f"mpg ~ {right}").tidy().term.tolist()[1:]


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("wt:hp + C(am) + wt", ["C(am)[T.1]", "wt", "wt:hp"]),
        ("Q('wt') + `hp`", ["wt", "hp"]),
        ("I(wt^2)+np.log( hp )", ["I(wt ** 2)", "np.log(hp)"]),
        ("(wt>3)", ["(wt > 3)[T.True]"]),
        ("splines::ns(wt, 2L)", ["ns(wt, 2)[0]", "ns(wt, 2)[1]"]),
        ("grade", ["grade[T.mid]", "grade[T.high]"]),
        ("C(am, Treatment(1))", ["C(am, Treatment(1))[T.0]"]),
        ("interaction(am, vs)", [f"interaction(am, vs)[T.{v}]" for v in ("1.0", "0.1", "1.1")]),
    ],
)
def test_terms_are_in_rs_order_and_patsys_spelling(right, expected):
    assert terms(right) == expected


def test_a_column_does_not_hide_the_function_of_its_name():
    data = CARS.assign(C=CARS.wt, log=CARS.hp, np=CARS.qsec)
    model = tm.fit(data, "mpg ~ C(am) + C + log(log) + np.sqrt(np)")
    expected = tm.fit(CARS, "mpg ~ C(am) + wt + log(hp) + sqrt(qsec)")
    assert_allclose(model.tidy().estimate, expected.tidy().estimate)


def test_the_callers_variables_are_out_of_reach():
    weight = CARS.wt
    with pytest.raises(NotFoundError, match="no column 'weight'"):
        tm.fit(CARS.assign(other=weight), "mpg ~ weight")


@pytest.mark.parametrize(
    ("right", "message"), [("wt + mpg", "outcome mpg was dropped"), ("wt^2", r"I\(wt\^2\)")]
)
def test_a_formula_that_r_would_change_warns(right, message):
    with pytest.warns(tm.FormulaWarning, match=message):
        assert terms(right) == ["wt"]


@pytest.mark.parametrize(
    ("term", "values"),
    [
        ("np.where(am == 1, gap, 0)", CARS.gap.fillna(0)),
        ("np.where(gap > 4, 1, 0)", (CARS.gap > 4).astype(float).where(CARS.am == 1)),
        ("ifelse(vs, gap.between(4, 5), 0)", CARS.vs * CARS.gap.between(4, 5) + 0 * CARS.gap),
        ("as.numeric(grade)", CARS.gear - 2),
        ("as.numeric(as.character(kind))", CARS.cyl),
        ("I(1 * (kind == '6'))", 1 * (CARS.cyl == 6)),
        ("I(1 * (as.character(cyl) %in% c(4, 6)))", 1 * (CARS.cyl < 8)),
        ("I(1 * (2 < wt < 4))", 1 * CARS.wt.between(2, 4)),
        ("pd.qcut(wt, 4, labels=False)", pd.qcut(CARS.wt, 4, labels=False)),
        ("pd.cut(cyl, 2, False, labels=False)", pd.cut(CARS.cyl, 2, False, labels=False)),
        ("wt.shift(fill_value=0)", CARS.wt.shift(fill_value=0)),
    ],
)
def test_values_of_terms(term, values):
    assert_allclose(tm.fit(CARS, f"mpg ~ 0 + offset({term})").predict()[".pred"], values)


@pytest.mark.parametrize(
    "right",
    [
        "cut(wt, 3)",
        "cut(wt, quantile(wt), include.lowest = TRUE)",
        "pd.cut(wt, 3)",
        "pd.qcut(wt, 3)",
        "I(wt > wt.quantile(0.7))",
        "factor(cyl, labels = c('small', 'middle', 'large'))",
        "I(grade > 'low')",
        "as.numeric(grade)",
        "interaction(grade, wt > 3)",
    ],
)
def test_new_rows_get_what_the_training_rows_taught(right):
    model, rows = tm.fit(CARS, f"mpg ~ {right}"), [30, 19]
    new = CARS.iloc[rows].astype({"grade": object})
    assert_allclose(model.predict(new), model.predict().iloc[rows])


def test_quantiles_are_replayed_when_there_are_as_many_rows():
    model = tm.fit(CARS.head(3), "mpg ~ cut(wt, quantile(wt, c(0, 0.5, 1)), include.lowest = TRUE)")
    assert_allclose(model.predict(CARS.head(2)), model.predict().head(2))


def test_an_unseen_level_has_no_place_in_an_order():
    with pytest.raises(DataError, match="grade has the level 'top'"):
        tm.fit(CARS, "mpg ~ I(grade > 'low')").predict(pd.DataFrame({"grade": ["top"]}))


def test_a_term_that_reads_other_rows_has_no_new_values():
    with pytest.raises(FormulaError, match="Make it a column"):
        tm.fit(CARS, "mpg ~ wt.rank()").predict(CARS.head(3))


@pytest.mark.parametrize(
    ("formula", "error", "message"),
    [
        ("mpg", FormulaError, "needs an outcome"),
        ("~ wt", FormulaError, "needs an outcome"),
        ("mpg ~ wt +", FormulaError, "ends too early"),
        ("mpg ~ log(wt", FormulaError, "not closed"),
        ("mpg ~ wt hp", FormulaError, "'hp' at character 10"),
        ("mpg ~ wt > 3", FormulaError, r"put I\(\)"),
        ("mpg ~ wt * (1 | cyl)", FormulaError, "random term must be added"),
        ("mpg ~ wt^0.5", FormulaError, "whole number"),
        ("mpg ~ wt - offset(hp)", FormulaError, r"offset\(-x\)"),
        ("mpg ~ wt:offset(hp)", FormulaError, "interaction"),
        ("mpg ~ sqr(wt)", FormulaError, "Did you mean 'sqrt'"),
        ("mpg ~ WT", NotFoundError, "Did you mean 'wt'"),
        ("mpg ~ log(dips)", NotFoundError, "Did you mean 'disp'"),
        ("mpg ~ log(model)", FormulaError, r"Cannot compute log\(model\)"),
        ("mpg ~ C(am:vs)", FormulaError, r"interaction\(a, b\)"),
        ("mpg ~ min(wt, drat)", FormulaError, "pmin"),
        ("mpg ~ as.numeric(kind)", FormulaError, "only ordered levels"),
        ("mpg ~ as.numeric(factor(cyl))", FormulaError, "levels="),
        ("mpg ~ factor(cyl, c(4, 6))", DataError, "has 8, which its levels do not list"),
        ("mpg ~ factor(cyl, labels = c('a', 'b'))", FormulaError, "one label for each"),
        ("mpg ~ relevel(grade, 'top')", DataError, "'top' is not a level"),
        ("mpg ~ cut(wt, c(1, 1, 6))", FormulaError, "all different"),
        ("mpg ~ wt.fillna(0, inplace=True)", FormulaError, "cannot write"),
        ("mpg ~ np.log(wt, hp)", FormulaError, "takes one argument"),
    ],
)
def test_a_mistake_names_its_cause_even_in_a_batch(formula, error, message):
    with pytest.raises(error, match=message):
        tm.batch_fit(CARS, ["mpg ~ wt", formula], by="am")


def test_a_file_that_was_not_split_is_named_as_the_cause():
    with pytest.raises(NotFoundError, match="right sep="):
        tm.fit(pd.DataFrame({'mpg;"wt"': ["1;2"]}), "mpg ~ wt")


BEYOND_A_LIMIT = {
    "dot": (".", "10,000 terms"),
    "crossing": ("*".join(WIDE.columns[1:60]), "10,000 terms"),
    "power": (f"({'+'.join(WIDE.columns[1:60])})^30", "10,000 terms"),
    "columns": ("poly(x1, 99):poly(x2, 99):poly(x3, 99)", "10,000 columns"),
    "brackets": ("(" * 999 + "x1" + ")" * 999, "50 brackets"),
    "operators": (f"I({'+'.join(WIDE.columns[1:3000])})", "250 operators"),
    "characters": ("x1+" * 400_000, "1,000,000 characters"),
}


@pytest.mark.parametrize("name", BEYOND_A_LIMIT)
def test_a_formula_beyond_a_limit_is_refused(name):
    right, message = BEYOND_A_LIMIT[name]
    with pytest.raises(TooLargeError, match=message):
        tm.fit(WIDE, f"x0 ~ {right}")


@pytest.mark.parametrize(
    "right",
    [
        "I(" + "0 < (" * 40 + "x1" + ") < 1" * 40 + ")",
        "'\\" * 30_000,
        "C(x1, levels = 1:1e12)",
        "C(x1, levels = range(1000000000000))",
        "cut(x1, 1e12)",
        "pd.qcut(x1, 1000000000000)",
        "poly(x1, 1e9)",
        "bs(x1, 1e9)",
    ],
    ids=lambda text: text[:20],
)
def test_text_that_would_run_for_hours_is_refused(right):
    with pytest.raises(FormulaError):
        tm.fit(WIDE.iloc[:, :2], f"x0 ~ {right}")


def test_large_formulas_within_the_limits_fit():
    total = tm.fit(WIDE, f"x0 ~ 0 + offset({'+'.join(WIDE.columns[1:201])})").predict()
    assert_allclose(total[".pred"], WIDE.iloc[:, 1:201].sum(axis=1))
    with pytest.warns(tm.FitWarning):
        assert len(tm.fit(WIDE.iloc[:, :31], "x0 ~ .^2").tidy()) == 1 + 30 + 435


def test_an_identifier_is_refused_as_a_predictor():
    data = pd.DataFrame({"y": np.arange(10_001.0), "id": [f"row {i}x" for i in range(10_001)]})
    with pytest.raises(TooLargeError, match=r"id gives 10,001.*identifier"):
        tm.fit(data, "y ~ id")


def test_fits_beyond_the_memory_are_refused(monkeypatch):
    rows = np.arange(4000)  # one group has 2,000 levels, and 2,000 groups have one row
    data = pd.DataFrame({"y": 1.0, "f": rows % 2000, "g": np.where(rows < 2000, 0, rows)})
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=2**28))
    with pytest.raises(TooLargeError, match="GB"):
        tm.batch_fit(data, "y ~ C(f)", by="g")


def test_lists_of_formulas():
    assert tm.subset_formulas("y", ["a", "b c"], keep=["k"]) == [
        "y ~ k",
        "y ~ k + a",
        "y ~ k + `b c`",
        "y ~ k + a + `b c`",
    ]
    assert tm.nested_formulas("log(y)", ["a:b", "open('f')"]) == [
        "log(y) ~ a:b",
        "log(y) ~ a:b + `open('f')`",
    ]
    assert tm.nested_formulas("y", ["(a > 0)"]) == ["y ~ (a > 0)"]
    with pytest.raises(TooLargeError, match="got 18"):
        tm.subset_formulas("y", WIDE.columns[:18])
    with pytest.raises(TooLargeError, match="2,000"):
        tm.nested_formulas("y", WIDE.columns)
    with pytest.raises(ValueError, match="empty"):
        tm.subset_formulas("y", [])


@pytest.mark.parametrize("term", ["rank(wt)", "cumsum(wt)", "poly(wt, hp, degree=2)[, 4]"])
def test_each_group_ranks_sums_and_crosses_its_own_rows(term):
    batch = tm.fit(CARS, f"mpg ~ {term}", by="am")
    for am, rows in CARS.groupby("am"):
        assert_allclose(batch[am].tidy().estimate, tm.fit(rows, f"mpg ~ {term}").tidy().estimate)


def test_a_picked_column_keeps_what_it_learned_and_a_rank_cannot():
    model = tm.fit(CARS, "mpg ~ scale(wt)[, 1]")
    assert_allclose(model.predict(CARS.head(2))[".pred"], model.augment()[".fitted"].head(2))
    with pytest.raises(FormulaError, match="no value for new data"):
        tm.fit(CARS, "mpg ~ rank(wt)").predict(CARS.head(2))
    with pytest.raises(FormulaError, match="from 1 to 2"):
        terms("poly(wt, 2)[, 0]")


@pytest.mark.filterwarnings("ignore::tidymodels_py.errors.FormulaWarning")
def test_a_formula_means_the_same_after_others_with_its_names():
    rights = ["wt + kind + hp", "hp + wt", "kind + wt", "wt + wt", "mpg + hp", "hp + wt - 1", "hp"]
    together = tm.fit(CARS, [f"mpg ~ {right}" for right in rights]).tidy()
    alone = pd.concat(tm.fit(CARS, f"mpg ~ {right}").tidy() for right in rights)
    assert together.term.tolist() == alone.term.tolist()
    assert_allclose(together.estimate, alone.estimate)
