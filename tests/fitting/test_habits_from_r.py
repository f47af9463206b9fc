"""What a user of R tries first either works, or is told how it is written here."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import tidymodels_py as tm

GRADES = ["low", "medium", "high"]


@pytest.fixture
def graded(cars):
    return cars.assign(grade=cars.gear.map(dict(zip([3, 4, 5], GRADES, strict=True))))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d, m: tm.fit(d, formula="mpg ~ wt"), r"as fit\(data, formulas\)"),
        (lambda d, m: tm.fit("mpg ~ wt", data=d), r"as fit\(data, formulas\)"),
        (lambda d, m: tm.fit(d, "am ~ wt", "binomial"), "any other option by name"),
        (lambda d, m: tm.anova(m, test="Chisq"), "no option 'test'. The choices are 'type'"),
        (lambda d, m: m.predict(d, type="link"), "no option 'type'. The choices are 'newdata'"),
        (lambda d, m: tm.roc_auc(m), r"as roc_auc\(data, truth, score"),
        (lambda d, m: tm.marginal_means(m), r"as marginal_means\(model, variable"),
    ],
)
def test_a_wrong_call_is_told_the_arguments(cars, call, message):
    with pytest.raises(tm.ArgumentTypeError, match=message):
        call(cars, tm.fit(cars, "mpg ~ wt"))


@pytest.mark.parametrize(
    "option", [{"weights": "1 / hp^2"}, {"offset": "log(hp)"}, {"cluster": "cyl^gear"}]
)
def test_an_expression_is_not_told_to_be_its_column(cars, option):
    with pytest.raises(tm.NotFoundError, match="not computed"):
        tm.fit(cars, "mpg ~ wt", **option)


@pytest.mark.parametrize(
    ("term", "instead"),
    [
        ("lag(wt)", "shift"),
        ("diff(wt)", r"x\.diff"),
        ("i(cyl, wt)", "Treatment"),
        ("Error(am)", "random term"),
    ],
)
def test_functions_of_r_packages_name_their_counterpart(cars, term, instead):
    with pytest.raises(tm.FormulaError, match=instead):
        tm.fit(cars, f"mpg ~ {term}")


def test_instruments_in_the_spelling_of_ivreg_do_not_lose_rows_in_silence(cars):
    with pytest.warns(tm.DataWarning, match="an instrument is written"):
        tm.fit(cars, "mpg ~ hp | wt")


def test_an_ordinal_outcome_in_alphabetical_order_is_pointed_out(graded):
    unordered = graded.astype({"grade": "category"})
    for data, formula in [(graded, "factor(grade) ~ wt"), (unordered, "grade ~ wt")]:
        with pytest.warns(tm.DataWarning, match="alphabetical order, 'high', 'low', 'medium'"):
            tm.fit(data, formula, model="ordinal")


def test_an_order_that_was_given_is_taken_without_a_word(graded):
    letters = graded.assign(grade=pd.Categorical(graded.gear.astype(str), ordered=True))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        expected = tm.fit(graded, "gear ~ wt", model="ordinal").tidy().estimate
        for formula in ["grade ~ wt", "factor(as.character(gear), levels=3:5) ~ wt"]:
            assert_allclose(tm.fit(letters, formula, model="ordinal").tidy().estimate, expected)


def test_gaps_that_stata_made_blank_are_pointed_out(graded, tmp_path):
    graded.assign(grade=graded.grade.mask(graded.hp > 200)).to_stata(tmp_path / "cars.dta")
    read = pd.read_stata(tmp_path / "cars.dta")
    with pytest.raises(tm.DataError, match="grade has '', which looks like a mark"):
        tm.fit(read, "mpg ~ grade")
    assert tm.fit(read.replace("", None), "mpg ~ grade").glance().nobs.item() == 25


def test_types_of_anova_in_roman_numerals(cars):
    model = tm.fit(cars, "mpg ~ wt * factor(am)")
    assert_frame_equal(tm.anova(model, type="III"), tm.anova(model, type=3))


def test_the_area_under_the_curve_of_ordered_grades(graded):
    graded["grade"] = pd.Categorical(graded.grade, GRADES, ordered=True)
    assert_frame_equal(tm.roc_auc(graded, "vs", "grade"), tm.roc_auc(graded, "vs", "gear"))


def test_positions_of_rows_under_an_index_of_several_levels(cars):
    panel = tm.fit(cars.set_index(["cyl", "model"]), "mpg ~ wt")
    plain = tm.sensitivity(tm.fit(cars, "mpg ~ wt"), rows=[1, 2])
    assert_allclose(tm.sensitivity(panel, rows=[1, 2]).change, plain.change)


def test_a_table_is_no_model(cars):
    with pytest.raises(tm.UnsupportedModelError, match="tidy already"):
        tm.tidy(cars)


@pytest.mark.parametrize("held", [lambda d: d, lambda d: d.date, lambda d: d.to_period("D")])
def test_a_curve_over_dates_has_dates_on_its_axis(cars, held):
    dates = pytest.importorskip("matplotlib.dates")
    days = pd.date_range("2024-01-01", periods=len(cars))
    ax = tm.plot_predictions(tm.fit(cars.assign(day=held(days)), "mpg ~ ns(day, 2)"), x="day")
    assert isinstance(ax.xaxis.get_major_formatter(), dates.ConciseDateFormatter)
    assert_allclose(np.take(ax.lines[0].get_xdata(), [0, -1]), dates.date2num(days[[0, -1]]))


def test_absorbed_effects_are_not_blamed_for_being_no_cox_model(cars):
    with pytest.raises(tm.UnsupportedModelError, match="it is no Cox model"):
        tm.ph_test(tm.fit(cars, "mpg ~ wt | cyl"))


def test_a_new_date_as_text_is_told_the_reader_of_dates(cars):
    model = tm.fit(cars.assign(day=pd.date_range("2024-01-01", periods=len(cars))), "mpg ~ day")
    with pytest.raises(tm.DataError, match=r"pd\.to_datetime"):
        model.predict(tm.grid(day="2024-03-01"))
