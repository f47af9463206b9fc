"""Text that is not levels, index levels, Groupers, and the dtypes of Arrow, Polars and Dask."""

import re
import tomllib

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pandas.testing import assert_frame_equal

import tidymodels_py as tm
from tests.support.files import ROOT
from tidymodels_py.errors import DataError

DAYS = pd.date_range("2024-01-01", periods=60, freq="9D")
AMOUNTS = np.arange(60) * 31.5 + 19
Y = np.random.default_rng(0).normal(size=120)


def twice(values):
    return pd.DataFrame({"y": Y[: 2 * len(values)], "x": list(values) * 2})


@pytest.mark.parametrize(
    "form",
    [
        "%d-%b-%y",
        "%b %d, %Y",
        "%d%b%Y",
        "%d %B %Y",
        "%B %dth, %Y",
        "%Y-%b-%d",
        "%a, %d %b %Y %H:%M:%S",
        "%d%b%Y:%H:%M:%S",
        "%b-%y",
    ],
)
def test_dates_with_month_names_are_refused(form):
    for words in (DAYS.strftime(form), DAYS.strftime(form).str.upper()):
        with pytest.raises(DataError, match="looks like dates"):
            tm.fit(twice(words), "y ~ x")
    assert tm.fit(twice(words), "y ~ C(x)").glance().df.item() == words.nunique() - 1


@pytest.mark.parametrize(
    "form",
    [
        "CHF {:.2f}",
        "USD {:,.0f}",
        "EUR{:.2f}",
        "THB {:.2f}",
        "R$ {:.2f}",
        "¥{:.0f}",
        "₹ {:,.2f}",
        "Fr. {:.2f}",
        "CHF -{:.2f}",
        "{:.2f}₽",
    ],
)
def test_amounts_of_money_are_refused(form):
    with pytest.raises(DataError, match="looks like measurements"):
        tm.fit(twice(map_form(form, AMOUNTS)), "y ~ x")


def map_form(form, numbers):
    return [form.format(number) for number in numbers]


@pytest.mark.parametrize(
    "words",
    [
        map_form("ID {}", range(60)),
        map_form("LOT{:03}", range(60)),
        map_form("E{:.2f}", AMOUNTS / 100),
        map_form("Market {}", range(60)),
        [*DAYS.strftime("%B").unique(), "Sept"],
        ["01-Jan-24", "01-Jul-24"],
    ],
    ids=lambda words: words[0],
)
def test_names_with_numbers_stay_levels(words):
    assert len(tm.fit(twice(words), "y ~ x").tidy()) == len(words)


def test_measurements_with_a_value_label_are_refused(tmp_path):
    frame = twice([*range(20, 79), 99])
    frame.to_stata(tmp_path / "a.dta", write_index=False, value_labels={"x": {99: "Refused"}})
    read = pd.read_stata(tmp_path / "a.dta")
    for rows in (read, read[read.x != "Refused"]):
        with pytest.raises(DataError, match="measurements beside 'Refused'"):
            tm.fit(rows, "y ~ x")
    assert len(tm.fit(read, "y ~ C(x)").tidy()) == 60
    mended = read.assign(x=pd.to_numeric(read.x, errors="coerce"))
    assert tm.fit(mended, "y ~ x").glance().nobs.item() == 118


def test_a_few_numbers_with_a_label_stay_levels():
    frame = twice([0, 1, 2, "3+"]).astype({"x": pd.CategoricalDtype([0, 1, 2, "3+"])})
    assert tm.fit(frame, "y ~ x").tidy().term.tolist()[1:] == ["x[T.1]", "x[T.2]", "x[T.3+]"]


@pytest.mark.parametrize("twin", ["north", "North ", " NORTH"])
def test_keys_that_nearly_agree_get_a_warning(cars, twin):
    cars["g"] = ["North", twin, None, "South"] * 8
    for data, by in ((cars, "g"), (cars, ["am", "g"]), (cars.groupby("g", dropna=False), None)):
        with pytest.warns(tm.DataWarning, match="different groups"):
            assert tm.batch_fit(data, "mpg ~ 1", by=by).g.nunique() == 3
    assert len(tm.batch_fit(cars.astype({"g": "category"}), "mpg ~ 1", by="g")) == 4


def test_index_levels_serve_as_columns(cars):
    cars["cyl"] = cars.cyl.astype("category")
    indexed, formula = cars.set_index(["cyl", "wt", "carb", "gear"]), "mpg ~ cyl + log(wt)"
    for options in ({"weights": "carb", "cluster": "gear"}, {"model": smf.ols}):
        assert_frame_equal(
            tm.fit(indexed, formula, **options).tidy(), tm.fit(cars, formula, **options).tidy()
        )
    model = tm.fit(indexed, formula)
    assert np.allclose(model.predict(indexed.head()), model.predict(cars.head()))
    assert model.augment().index.equals(indexed.index)
    assert np.isfinite(tm.average_effects(model).estimate).all()


def test_the_dot_leaves_the_index_out_and_a_column_wins(cars):
    frame = cars[["mpg", "wt"]].set_axis(pd.Index(cars.hp))
    assert tm.fit(frame, "mpg ~ .").tidy().term.tolist() == ["Intercept", "wt"]
    shadowed = tm.fit(frame.rename_axis("wt"), "mpg ~ wt")
    assert_frame_equal(shadowed.tidy(), tm.fit(cars, "mpg ~ wt").tidy())


@pytest.mark.parametrize("in_order", [False, True])
@pytest.mark.parametrize("before", [False, True])
def test_a_reused_grouper_keeps_the_order_of_the_rows(cars, in_order, before):
    frame = cars.sort_values("cyl", ignore_index=True) if in_order else cars
    grouper, other = pd.Grouper(key="cyl", sort=True), cars.sample(frac=1, random_state=0)
    if before:
        other.groupby(grouper)
    groupby = frame.groupby(grouper)
    if not before:
        other.groupby(grouper)
    expected = tm.batch_fit(frame, "mpg ~ wt", by="cyl", output="augment")
    assert_frame_equal(tm.batch_fit(groupby, "mpg ~ wt", output="augment"), expected)


def test_a_sorting_grouper_in_a_list_groups_the_right_rows(cars):
    groupby = cars.groupby([pd.Grouper(key="cyl", sort=True)])
    assert_frame_equal(tm.batch_fit(groupby, "mpg ~ wt"), tm.batch_fit(cars, "mpg ~ wt", by="cyl"))


def as_dask(frame):
    return pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=3, sort=False)


def computed(table):
    return table if isinstance(table, pd.DataFrame) else table.compute().reset_index(drop=True)


@pytest.mark.parametrize("wrap", [pd.DataFrame, as_dask])
@pytest.mark.parametrize("ordered", [True, False])
def test_an_arrow_dictionary_keeps_its_order(cars, wrap, ordered):
    pa, levels = pytest.importorskip("pyarrow", exc_type=ImportError), ["low", "mid", "high"]
    k = pa.DictionaryArray.from_arrays(np.arange(32, dtype="int8") % 3, levels, ordered=ordered)
    frame = wrap(pa.table({"y": cars.mpg, "k": k}).to_pandas(types_mapper=pd.ArrowDtype))
    levels = levels if ordered else sorted(levels)
    terms = computed(tm.batch_fit(frame, "y ~ k", output="tidy")).term
    assert terms.tolist()[1:] == [f"k[T.{level}]" for level in levels[1:]]
    assert computed(tm.batch_fit(frame, "y ~ 1", by="k")).k.tolist() == levels


def test_an_arrow_table_has_its_pandas_index_and_integers_with_gaps(cars):
    pa = pytest.importorskip("pyarrow", exc_type=ImportError)
    cars["hp"] = pd.array([None, *cars.hp[1:]], dtype="Int64")
    table = pa.Table.from_pandas(cars.set_index(["wt", "cyl"]))
    expected = tm.batch_fit(cars, "mpg ~ wt + hp", by="cyl")
    assert_frame_equal(tm.batch_fit(table, "mpg ~ wt + hp", by="cyl"), expected)
    assert_frame_equal(tm.fit(table, "mpg ~ wt + hp", by="cyl").glance(), expected)


@pytest.mark.parametrize("kind", ["Int128", "UInt128"])
def test_polars_integers_of_128_bits(cars, kind):
    pl = pytest.importorskip("polars")
    if not hasattr(pl, kind):
        pytest.skip(f"This Polars has no {kind}.")
    frame = pl.from_pandas(cars).with_columns(pl.col("hp").cast(getattr(pl, kind)))
    for formula in ("mpg ~ wt", "mpg ~ hp"):
        assert_frame_equal(tm.fit(frame, formula).tidy(), tm.fit(cars, formula).tidy())


def test_numbers_that_dask_made_text_are_refused(cars):
    frame = as_dask(cars.astype({"cyl": object}))
    with pytest.raises(DataError, match="cyl is text that holds only numbers"):
        tm.batch_fit(frame, "mpg ~ cyl")
    assert computed(tm.batch_fit(frame, "mpg ~ C(cyl)")).df.item() == 2
    assert computed(tm.batch_fit(frame.astype({"cyl": float}), "mpg ~ cyl")).df.item() == 1


@pytest.mark.parametrize("output", ["tidy", "augment"])
@pytest.mark.parametrize(("formula", "by"), [("mpg ~ . + gear", "am"), ("mpg ~ .", "gear")])
def test_the_index_of_a_dask_frame_serves_as_a_column(cars, output, formula, by):
    frame = cars[["mpg", "wt", "am", "gear"]].query("gear > 3").set_index("gear")
    frame = frame.assign(am=np.arange(len(frame)) % 2)
    found = tm.batch_fit(as_dask(frame), formula, by=by, output=output).compute()
    found = found if output == "augment" else found.reset_index(drop=True)
    expected = tm.batch_fit(frame, formula, by=by, output=output)
    assert_frame_equal(found, expected, check_dtype=False)


def test_dask_keys_that_nearly_agree_get_a_warning(cars):
    frame = as_dask(cars.assign(g=["North"] * 16 + ["north"] * 16))
    with pytest.warns(tm.DataWarning, match="'North' and 'north'"):
        lazy = tm.batch_fit(frame, "mpg ~ wt", by="g")
    assert len(lazy.compute()) == 2


def test_every_floor_is_tested():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [project["optional-dependencies"][n] for n in ("plot", "tables", "polars", "dask")]
    declared = {
        re.sub(r"\[.*\]", "", own) for each in (project["dependencies"], *extras) for own in each
    }
    pinned = (ROOT / ".ci" / "oldest.txt").read_text().split()
    assert {pin.removesuffix(".*").replace("==", ">=") for pin in pinned} == declared
