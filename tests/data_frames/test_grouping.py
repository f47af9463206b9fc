"""Every way of grouping agrees with iterating the groupby."""

import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import tidymodels_py as tm
from tidymodels_py.data.grouping import group
from tidymodels_py.errors import ArgumentError, DataError, NotFoundError, held_warnings

ROWS = 48


def make_frame(seed=0):
    rng = np.random.default_rng(seed)

    def pick(*values, dtype=None):
        return pd.Series([values[i] for i in rng.integers(len(values), size=ROWS)], dtype=dtype)

    days = pd.to_timedelta(rng.choice([0, 1, 2, 40, 41, 130], size=ROWS), "D")
    frame = pd.DataFrame(
        {
            "row": np.arange(ROWS),
            "x": rng.normal(size=ROWS),
            "y": rng.normal(size=ROWS),
            "int": pick(3, 1, 2),
            "size": pick(2, 1),
            "float": pick(0.5, np.nan, -1.0),
            "text": pick("b", None, "a"),
            "mixed": pick("b", 1, "a", dtype=object),
            "bool": pick(True, False),
            "nullable": pick(2, None, 1, dtype="Int64"),
            "cat": pick("z", "m", None).astype(pd.CategoricalDtype(["z", "unused", "m"])),
            "full": pick("q", "p").astype(pd.CategoricalDtype(["none", "q", "p"], ordered=True)),
            "day": pd.Timestamp("2020-01-15") + days,
            "pair": pick((1, 2), (0, 5)),
            7: pick(1, 0),
        }
    )
    frame["gappy_day"] = frame.day.where(frame.int != 2)
    return frame.set_axis(rng.integers(10, size=ROWS))


def monthly(key="day", **options):
    return pd.Grouper(key=key, freq="MS", **options)


COLUMNS = [
    "int",
    "size",
    "float",
    "text",
    "mixed",
    "bool",
    "nullable",
    "cat",
    "full",
    "day",
    "pair",
    7,
]
PAIRS = [
    ["int"],
    ["cat"],
    ["cat", "full"],
    ["text", "cat"],
    ["float", "nullable"],
    ["size", "cat"],
    ["full", "text", "int"],
]
WAYS = {
    **{str(key): lambda d, key=key, **o: d.groupby(key, **o) for key in [*COLUMNS, *PAIRS]},
    "twice": lambda d, **o: d.groupby(["int", "int"], **o),
    "array": lambda d, **o: d.groupby(d.float.to_numpy(), **o),
    "list of values": lambda d, **o: d.groupby(d.int.tolist(), **o),
    "list of names": lambda d, **o: d.groupby(np.where(d.bool_, "x", "y").tolist(), **o),
    "series": lambda d, **o: d.groupby(d.x > 0, **o),
    "own series": lambda d, **o: d.groupby(d["text"], **o),
    "bins": lambda d, **o: d.groupby(pd.cut(d.x, [-1, 0, 1e-9, 1]), **o),
    "arrays and names": lambda d, **o: d.groupby(
        [d.int.to_numpy(), "cat", d.size_.to_numpy()], **o
    ),
    "function": lambda d, **o: d.groupby(lambda label: label % 3, **o),
    "dict": lambda d, **o: d.groupby({1: "one", 2: "two", 3: "one", 5: "two"}, **o),
    "level": lambda d, **o: d.groupby(level=0, **o),
    "level by name": lambda d, **o: d.set_index("text").groupby("text", **o),
    "categorical level": lambda d, **o: d.set_index("cat").groupby(level="cat", **o),
    "one of two levels": lambda d, **o: d.set_index(["int", "text"]).groupby(level=1, **o),
    "levels": lambda d, **o: d.set_index(["cat", "text"]).groupby(level=[1, 0], **o),
    "level and column": lambda d, **o: d.set_index("int").groupby(["cat", "int"], **o),
    "grouper": lambda d, **o: d.groupby(pd.Grouper(key="text"), **o),
    "sorted grouper": lambda d, **o: d.groupby(pd.Grouper(key="int", sort=True), **o),
    "level grouper": lambda d, **o: d.set_index("int").groupby(pd.Grouper(level=0), **o),
    "months": lambda d, **o: d.groupby(monthly(), **o),
    "months in order": lambda d, **o: d.sort_values("day").groupby(monthly(), **o),
    "months with gaps": lambda d, **o: d.groupby(monthly("gappy_day"), **o),
    "months of the index": lambda d, **o: d.set_index("day").groupby(monthly(None), **o),
    "months in a list": lambda d, **o: d.groupby([monthly()], **o),
    "months and a column": lambda d, **o: d.groupby(["text", monthly()], **o),
    "selection": lambda d, **o: d.groupby("cat", **o)[["row", "x", "y"]],
    "selected months": lambda d, **o: d.groupby(monthly(), **o)[["row", "x", "y"]],
}
OPTIONS = [
    dict(zip(["sort", "dropna", "observed", "as_index"], values, strict=True))
    for values in itertools.product([True, False], repeat=4)
]


def plain(key):
    values = key if isinstance(key, tuple) else (key,)
    return [None if pd.isna(value) is True else value for value in values]


def listed(grouped):
    """Return each group's key and the sorted row numbers in it."""
    rows = grouped.table.frame["row"].to_numpy()
    keys = grouped.keys.astype(object).itertuples(index=False, name=None)
    return [(plain(key), sorted(rows[grouped.groups.rows(g)])) for g, key in enumerate(keys)]


def iterated(groupby, width):
    pairs = [(key, sorted(rows["row"])) for key, rows in groupby if len(rows)]
    lone = not isinstance(groupby.keys, list) and width == 1
    return [(plain((key,) if lone else key), rows) for key, rows in pairs]


@pytest.mark.parametrize("way", WAYS)
def test_a_groupby_agrees_with_its_iteration(way):
    frame = make_frame().assign(bool_=lambda d: d["bool"], size_=lambda d: d["size"])
    for options in OPTIONS:
        groupby = WAYS[way](frame, **options)
        with held_warnings() as notes:
            grouped = group(groupby)
        expected = iterated(WAYS[way](frame, **options), grouped.keys.shape[1])
        assert listed(grouped) == expected, options
        lost = ROWS - sum(len(rows) for _, rows in expected)
        assert [m.split()[0] for m in notes.get(tm.DataWarning, [])] == [str(lost)] * (lost > 0)
        if way != "months in order":
            assert grouped.table.frame["row"].tolist() == list(range(ROWS)), options


@pytest.mark.parametrize("by", [*COLUMNS, *PAIRS, "gappy_day"], ids=str)
@pytest.mark.parametrize("seed", [1, 2])
def test_by_sorts_and_keeps_missing_keys(by, seed):
    frame = make_frame(seed)
    grouped = group(frame, by)
    groupby = frame.groupby(by, dropna=False, observed=True)
    assert listed(grouped) == iterated(groupby, grouped.keys.shape[1])
    assert grouped.keys.dtypes.tolist() == frame[grouped.keys.columns].dtypes.tolist()
    np.testing.assert_array_equal(grouped.route(frame).codes, grouped.groups.codes)


@pytest.mark.parametrize("way", WAYS)
def test_each_fit_is_of_its_groups_rows_and_augment_keeps_the_frame(way):
    frame = make_frame().assign(bool_=lambda d: d["bool"], size_=lambda d: d["size"])
    groupby = WAYS[way](frame, observed=False)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tm.TidyModelsWarning)
        batch = tm.fit(groupby, "y ~ 1")
    means = [rows.y.mean() for _, rows in groupby if len(rows)]
    np.testing.assert_allclose(batch.tidy().estimate, means)
    table = batch.augment()
    for _, rows in groupby:
        np.testing.assert_allclose(
            table[".fitted"][table.row.isin(rows.row).to_numpy()], rows.y.mean()
        )
    assert sorted(table.row) == list(range(ROWS))


@pytest.mark.parametrize("way", WAYS)
def test_new_rows_reach_their_own_group_or_are_refused(way):
    frame = make_frame().assign(bool_=lambda d: d["bool"], size_=lambda d: d["size"])
    with held_warnings():
        grouped = group(WAYS[way](frame, observed=True))
    try:
        routed = grouped.route(grouped.table.frame)
    except ArgumentError:
        assert not grouped.routable
    else:
        np.testing.assert_array_equal(routed.codes, grouped.groups.codes)


def test_a_computed_key_is_not_looked_up_in_the_column_that_it_is_named_after():
    frame = make_frame()
    batch = tm.fit(frame.groupby(frame.int % 2), "y ~ 1")
    with pytest.raises(ArgumentError, match="named columns"):
        batch.predict(frame[frame.int == 1])
    predicted = batch.predict(pd.DataFrame({"int": [1], "int_group": [0]}))[".pred"]
    np.testing.assert_allclose(predicted, frame.y[frame.int == 2].mean())


def test_a_grouper_can_be_used_again_on_another_frame():
    grouper, frame = monthly(), make_frame()
    for rows in (frame, frame.sort_values("day"), frame.iloc[:20], frame):
        grouped = group(rows.groupby(grouper))
        assert_frame_equal(grouped.table.frame, rows)
        assert listed(grouped) == iterated(rows.groupby(monthly()), 1)


def test_dot_leaves_out_keys_and_columns_that_were_not_selected():
    frame = make_frame()[["x", "y", "int", "row"]]
    expected = tm.batch_fit(frame, "y ~ x", by="int", output="tidy").drop(columns="formula")
    for groupby in (frame.groupby("int")[["x", "y"]], frame.drop(columns="row").groupby("int")):
        table = tm.batch_fit(groupby, "y ~ .", output="tidy")
        assert_frame_equal(table.drop(columns="formula"), expected)


@pytest.mark.parametrize("key", ["int", "cat", ["cat", "text"]], ids=str)
def test_no_rows_give_no_groups(key):
    frame = make_frame().iloc[:0]
    assert group(frame, key).groups.count == 0
    assert group(frame.groupby(key, observed=False)).groups.count == 0


def test_keys_that_are_all_missing():
    frame = make_frame().assign(k=np.nan)
    assert group(frame, "k").groups.sizes.tolist() == [ROWS]
    with pytest.warns(tm.DataWarning, match=f"{ROWS} rows"):
        assert group(frame.groupby("k")).groups.count == 0


def test_keys_of_another_dtype_are_routed_by_value():
    frame = make_frame()
    new = pd.DataFrame({"int": [2.0, 3.0], "full": ["p", "q"]})
    grouped = group(frame, ["int", "full"])
    assert grouped.keys.take(grouped.route(new).codes).to_numpy().tolist() == [[2, "p"], [3, "q"]]


def test_mistakes_name_the_remedy():
    frame = make_frame()
    with pytest.raises(NotFoundError, match="Did you mean 'text'"):
        group(frame, "txet")
    with pytest.raises(ArgumentError, match="pass a groupby"):
        group(frame, frame.int)
    with pytest.raises(ArgumentError, match="pass a groupby"):
        group(frame, monthly())
    with pytest.raises(ArgumentError, match="not both"):
        group(frame.groupby("int"), "int")
    with pytest.raises(DataError, match="Cannot group by 'k'"):
        group(frame.assign(k=[[1]] * ROWS), "k")
    with pytest.raises(DataError, match="More than one column"):
        group(pd.concat([frame, frame.int], axis=1), "int")
    with pytest.raises(TypeError, match="DataFrame"):
        group(frame.groupby("int").y)


@pytest.mark.parametrize("observed", [True, False])
def test_a_categorical_key_keeps_its_order_and_dtype_without_unused_levels(observed):
    cars, kind = tm.datasets.mtcars(), pd.CategoricalDtype([5, 8, 7, 4, 6, 9], ordered=True)
    grouped = cars.astype({"cyl": kind}).groupby("cyl", observed=observed)
    table = tm.batch_fit(grouped, "mpg ~ wt")
    assert table["cyl"].dtype == kind
    assert table[["cyl", "nobs"]].to_numpy().tolist() == [[8, 14], [4, 11], [6, 7]]
