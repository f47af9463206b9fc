"""Polars frames and PyArrow tables give what the pandas frame does."""

import datetime

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pandas.testing import assert_frame_equal

import tidymodels_py as tm
from tidymodels_py.data.table import as_frame
from tidymodels_py.errors import ArgumentTypeError, DataError

pl = pytest.importorskip("polars")
pa = pytest.importorskip("pyarrow")

KINDS = {
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
    "record batch": lambda frame: pa.RecordBatch.from_pandas(frame, preserve_index=False),
}


@pytest.fixture(params=KINDS)
def convert(request):
    return KINDS[request.param]


@pytest.fixture
def cars():
    frame = tm.datasets.mtcars().reset_index(drop=True)
    return frame.assign(wt=frame.wt.where(frame.index != 3), box=frame.am.map({0: "a", 1: "m"}))


@pytest.mark.parametrize("output", ["tidy", "glance", "augment"])
@pytest.mark.parametrize("model", [None, smf.ols], ids=["built in", "callable"])
def test_data_and_formulas(cars, convert, output, model):
    formulas = pd.DataFrame({"step": [1, 2], "formula": ["mpg ~ wt", "mpg ~ wt + box"]})
    call = {"by": "vs", "output": output, "model": model}
    expected = tm.batch_fit(cars, formulas, **call)
    assert_frame_equal(tm.batch_fit(convert(cars), convert(formulas), **call), expected)


def test_newdata_and_augments_data(cars, convert):
    model, new = tm.fit(convert(cars), "mpg ~ wt + box", by="vs"), cars.iloc[:6]
    assert_frame_equal(model.predict(convert(new)), model.predict(new))
    assert_frame_equal(model.augment(newdata=convert(new)), model.augment(newdata=new))
    assert_frame_equal(model.augment(convert(cars)), model.augment(cars))


def test_a_result_can_be_edited_and_the_table_is_untouched(cars, convert):
    given = convert(cars)
    table = tm.fit(given, "mpg ~ hp").augment()
    table.loc[0, ["mpg", "hp"]] = -1
    assert_frame_equal(as_frame(given), cars)


def test_a_lazy_frame_computes_only_the_columns_used(cars):
    unreadable = pl.col("box").cast(pl.Int64).alias("unreadable")
    lazy = pl.from_pandas(cars.assign(**{"^w.*$": cars.qsec})).lazy().with_columns(unreadable)
    call = {"by": ["vs"], "weights": "carb", "output": "tidy"}
    table = tm.batch_fit(lazy, (f for f in ["mpg ~ wt + hp - hp"]), **call)
    assert_frame_equal(table, tm.batch_fit(cars, "mpg ~ wt + hp - hp", **call))
    with pytest.raises(tm.TidyModelsError, match="Did you mean 'cyl'"):
        tm.batch_fit(pl.from_pandas(cars), "mpg ~ wt", by="cyll")


def test_a_name_that_polars_would_read_as_a_pattern(cars):
    data = cars[["mpg", "wt"]].assign(**{"^w.*$": cars.qsec, "*": cars.hp})
    formula = "mpg ~ `^w.*$` + `*`"
    assert_frame_equal(tm.batch_fit(pl.from_pandas(data), formula), tm.batch_fit(data, formula))


def levels_of(data):
    return tm.fit(data, "y ~ f").tidy().term.tolist()[1:]


def test_the_order_of_levels():
    words, y = ["mid", "high", "low", None] * 3, np.arange(12.0) ** 2
    data = pl.DataFrame({"f": words, "y": y})
    assert levels_of(data.cast({"f": pl.Enum(["low", "mid", "high"])})) == ["f[T.mid]", "f[T.high]"]
    # A Categorical has no order of its own, so it sorts as text does.
    assert (
        levels_of(data.cast({"f": pl.Categorical})) == levels_of(data) == ["f[T.low]", "f[T.mid]"]
    )
    codes = pa.array([1, 2, 0, None] * 3, pa.int8())
    f = pa.DictionaryArray.from_arrays(codes, ["low", "mid", "high"])
    assert levels_of(pa.table({"f": f, "y": y})) == ["f[T.mid]", "f[T.high]"]


@pytest.mark.parametrize("arrow", [False, True])
def test_nulls_dates_and_decimals(arrow):
    rng = np.random.default_rng(0)
    days, counts = rng.integers(400, size=20).tolist(), rng.integers(9, size=20).tolist()
    data = pl.DataFrame(
        {
            "y": rng.normal(size=20),
            "count": [None, *counts[1:]],
            "flag": [True, None, *[False, True] * 9],
            "day": [
                None if d == days[2] else datetime.date(1970, 1, 1) + datetime.timedelta(d)
                for d in days
            ],
            "price": pl.Series(rng.integers(99, size=20) / 4).cast(pl.Decimal(8, 2)),
        }
    )
    plain = data.cast({"day": pl.Int64, "price": pl.Float64, "flag": pl.Int8}).to_pandas()
    model = tm.fit(data.to_arrow() if arrow else data, "y ~ .")
    np.testing.assert_allclose(model.tidy().estimate, tm.fit(plain, "y ~ .").tidy().estimate)
    assert model.glance().nobs[0] == len(plain.dropna())
    assert model.augment().day.dtype.kind == "M"


@pytest.mark.parametrize("dtype", ["Int64", "UInt64"])
def test_long_identifiers_with_a_null_stay_apart(dtype):
    ids = [2**60, 2**60 + 1, None]
    data = pl.DataFrame({"id": pl.Series(ids * 2, dtype=getattr(pl, dtype)), "y": np.arange(6.0)})
    table = tm.batch_fit(data, "y ~ 1", by="id")
    assert table.id.tolist()[:2] == ids[:2]
    assert table.nobs.tolist() == [2, 2, 2]


def test_columns_that_no_model_could_use_are_carried_along():
    data = pl.DataFrame(
        {
            "thing": pl.Series([range(1), range(2), range(3)], dtype=pl.Object),
            "y": [1.0, 2, 4],
            "list": [[1], [], None],
            "struct": [{"a": 1}] * 3,
            "null": [None] * 3,
            "wide": pl.Series([1, 2, 3], dtype=pl.Int128),
        }
    )
    table = tm.fit(data, "y ~ 1").augment()
    assert list(table)[:6] == data.columns
    assert table.thing[1] == range(2)
    assert table.wide.tolist() == [1, 2, 3]


def test_what_is_not_a_table_is_refused(cars):
    with pytest.raises(ArgumentTypeError, match="by="):
        tm.fit(pl.from_pandas(cars).group_by("cyl"), "mpg ~ wt")
    with pytest.raises(ArgumentTypeError, match="got Series"):
        tm.fit(pl.Series([1.0]), "mpg ~ wt")
    with pytest.raises(DataError, match="More than one column"):
        tm.fit(pa.table([[1.0, 2], [3, None], [5.0, 6]], names=["y", "x", "x"]), "y ~ x")
