"""Columns of every dtype, as predictors and as outcomes."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import tidymodels_py as tm
from tidymodels_py.errors import ArgumentError, DataError, FitError

CARS = tm.datasets.mtcars()
GAP = CARS.index == 2
DAYS = pd.to_datetime(CARS.hp, unit="D")


def table(x, formula="mpg ~ x", **options):
    return tm.fit(CARS.assign(x=x), formula, **options).tidy()


def converted(values, dtype):
    if "pyarrow" in dtype:
        pytest.importorskip("pyarrow")
    return values.astype(dtype)


@pytest.mark.parametrize(
    "dtype",
    ["int16", "uint16", "float16", "Int16", "Float32", "object", "Sparse[float]", "int16[pyarrow]"],
)
def test_numbers_are_widened_and_their_gaps_left_out(dtype):
    formula, x = "mpg ~ x + I(x^2) + (x > 100)", converted(CARS.hp, dtype)
    assert_frame_equal(table(x, formula), table(1.0 * CARS.hp, formula))
    assert_frame_equal(table(x.mask(GAP), formula), table(CARS.hp.mask(GAP), formula))


@pytest.mark.parametrize("dtype", ["object", "string", "category", "string[pyarrow]"])
def test_text_is_levels_in_code_point_order(dtype):
    x = converted(CARS.cyl.map({4: "apple", 6: "Banana", 8: "cherry"}), dtype).mask(GAP)
    result = table(x)
    assert result.term.tolist() == ["Intercept", "x[T.apple]", "x[T.cherry]"]
    means = CARS.mpg[~GAP].groupby(CARS.cyl).mean()
    assert_allclose(result.estimate, [means[6], means[4] - means[6], means[8] - means[6]])
    formula = "mpg ~ 0 + offset(1 * (x == 'apple' | am == 0))"
    either = tm.fit(CARS.assign(x=x), formula).predict()[".pred"]
    assert_allclose(either, (1 * ((CARS.cyl == 4) | (CARS.am == 0))).mask(GAP))


@pytest.mark.parametrize("dtype", ["boolean", "object", "bool[pyarrow]"])
def test_booleans_with_gaps(dtype):
    x, numbers = converted(CARS.am == 1, dtype).mask(GAP), CARS.am.mask(GAP)
    assert table(x).term.tolist() == ["Intercept", "x[T.True]"]
    for formula, family in [("mpg ~ x", None), ("mpg ~ I(x + x)", None), ("x ~ wt", "binomial")]:
        actual, expected = (table(v, formula, family=family) for v in (x, numbers))
        assert_allclose(actual.estimate, expected.estimate)


AS_DAYS = {
    "datetime": DAYS,
    "seconds": DAYS.astype("datetime64[s]"),
    "zoned": DAYS.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
    "date": DAYS.dt.date,
    "period": DAYS.dt.to_period("D"),
    "timedelta": pd.to_timedelta(CARS.hp, unit="D"),
    "decimal": CARS.hp.map(Decimal),
}


@pytest.mark.parametrize("kind", AS_DAYS)
def test_dates_are_days_since_1970(kind):
    for formula in ("mpg ~ x", "mpg ~ I(x - min(x)) + I(x^2)"):
        expected = table(CARS.hp.mask(GAP), formula)
        assert_frame_equal(table(AS_DAYS[kind].mask(GAP), formula), expected)


def test_times_of_day_are_fractions_of_a_day():
    times = CARS.hp.map(lambda minutes: datetime.time(*divmod(minutes, 60)))
    assert_frame_equal(table(times), table(CARS.hp / 1440))


def test_dates_keep_their_parts():
    assert_allclose(table(DAYS, "mpg ~ x.dt.month").estimate, table(DAYS.dt.month).estimate)


def test_a_gap_neither_renames_levels_nor_is_one():
    codes = pd.arrays.FloatingArray(np.where(GAP, np.nan, CARS.cyl), np.zeros(32, dtype=bool))
    for x in (CARS.cyl.mask(GAP), codes):
        assert table(x, "mpg ~ C(x)").term.tolist() == ["Intercept", "C(x)[T.6]", "C(x)[T.8]"]


def test_levels_without_complete_rows_are_dropped():
    x = pd.Categorical(np.where(GAP, 2, CARS.cyl), [0, 2, 4, 6, 8])
    model = tm.fit(CARS.assign(x=x, mpg=CARS.mpg.mask(GAP)), "mpg ~ x")
    assert model.tidy().term.tolist() == ["Intercept", "x[T.6]", "x[T.8]"]


def test_one_level_gives_an_aliased_row():
    with pytest.warns(tm.FitWarning, match="aliased"):
        result = table("same")
    assert result.term.tolist() == ["Intercept", "x"] and np.isnan(result.estimate[1])


@pytest.mark.parametrize(
    ("x", "example"),
    [
        (CARS.wt.astype(str).str.replace(".", ","), "1,513"),
        (CARS.wt.astype(object).mask(GAP, "n/a"), "n/a"),
        (CARS.wt.astype(str).mask(GAP, " "), " "),
        (CARS.wt.astype(str).mask(GAP, "\uff12.5"), "\uff12.5"),
        (pd.Series(["1.5", "2.5", "n/a", "?"] * 8), "?"),
        (CARS.hp.map("{}%".format), "105%"),
        (CARS.hp.map("${},000".format), "$105,000"),
        (CARS.hp.map("{}kg".format), "105kg"),
        (DAYS.astype(str), "1970-02-22"),
    ],
)
@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_measurements_read_as_text_are_refused_unless_marked(x, example):
    with pytest.raises(DataError, match="x is text but looks like") as caught:
        table(x)
    assert repr(example) in str(caught.value)
    assert len(table(x, "mpg ~ C(x)")) == x.nunique()


@pytest.mark.parametrize("levels", [["1", "2"], ["18-29", "30+"], ["1st", "2nd"], ["Aa", "AA"]])
def test_labels_are_not_taken_for_mistakes(levels):
    assert len(table(levels * 16)) == 2


@pytest.mark.parametrize("twin", ["Café ", "café", "Cafe\u0301", "Café."])
def test_levels_that_look_alike_warn(twin):
    x = ["Café", twin, "Bar", "Bar"] * 8
    with pytest.warns(tm.DataWarning, match="count as different levels"):
        assert len(table(x)) == 3
    assert len(table(x, "mpg ~ C(x)")) == 3


@pytest.mark.parametrize(
    ("x", "message"), [(CARS.wt * 1j, "complex"), ([[1]] * 32, "cannot be levels")]
)
def test_values_that_are_neither_numbers_nor_levels(x, message):
    with pytest.raises(DataError, match=message):
        table(x)


def test_only_a_repeated_name_that_is_used_is_refused():
    data = pd.concat([CARS, CARS.hp], axis=1)
    assert len(tm.fit(data, "mpg ~ wt").tidy()) == 2
    with pytest.raises(DataError, match="More than one column is named 'hp'"):
        tm.fit(data, "mpg ~ hp")


YES_NO = CARS.am.map({0: "no", 1: "yes"})


@pytest.mark.parametrize("family", [None, "binomial"])
@pytest.mark.parametrize(
    "x", [YES_NO, CARS.am == 1, pd.Categorical(YES_NO, ["unused", "no", "yes"])]
)
def test_the_event_is_the_second_level(x, family):
    assert_frame_equal(table(x, "x ~ wt", family=family), table(CARS.am, "x ~ wt", family=family))


def test_reference_turns_the_event_round():
    turned = table(YES_NO, "x ~ wt", family="binomial", reference="yes")
    assert_allclose(turned.estimate, -table(CARS.am, "x ~ wt", family="binomial").estimate)


def test_the_outcome_is_coded_on_the_whole_data():
    data = CARS.assign(x=YES_NO)
    with pytest.warns(tm.FitWarning, match="separation"):
        result = tm.batch_fit(data, "x ~ 1", by="gear", family="binomial", output="tidy")
    assert np.sign(result.estimate).tolist() == [-1, 1, 1]


@pytest.mark.parametrize(
    ("x", "options", "error", "message"),
    [
        (CARS.am + 1, {"family": "binomial"}, FitError, r"0 to 1.*factor\(y\).*has 2"),
        (CARS.am - 1, {"family": "poisson"}, FitError, "has -1"),
        (CARS.am, {"family": "gamma"}, FitError, "has 0"),
        (CARS.wt.mask(GAP, np.inf), {}, FitError, "x has infinite"),
        (np.nan, {}, FitError, "no complete rows"),
        (list("abcd") * 8, {"family": "binomial"}, DataError, "two levels.*mnlogit"),
        (pd.Categorical(["2", "7"] * 16), {}, DataError, "must hold numbers"),
        (CARS.carb.astype("category"), {"family": "poisson"}, DataError, "must hold numbers"),
        (CARS.drat, {"model": "mnlogit"}, DataError, "not classes"),
        (CARS.gear, {"model": "mnlogit", "reference": 7}, DataError, "7 is not a level"),
        (CARS.gear, {"model": "mnlogit", "reference": np.array([3, 4])}, DataError, "not a level"),
        (CARS.mpg, {"reference": 21}, ArgumentError, "outcome with levels"),
    ],
)
def test_an_outcome_that_the_model_cannot_take(x, options, error, message):
    with pytest.raises(error, match=message):
        table(x, "x ~ wt", **options)


@pytest.mark.parametrize("numbers", [CARS.am * 5 + 2, CARS.drat.mask(GAP)])
def test_an_outcome_of_numerals_is_those_numbers(numbers):
    text = numbers.map(str, na_action="ignore")
    found, expected = (tm.fit(CARS.assign(y=y), "y ~ wt") for y in (text, numbers))
    pd.testing.assert_frame_equal(found.tidy(), expected.tidy())
