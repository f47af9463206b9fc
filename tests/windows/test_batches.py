"""The keys and selections of a batch of windows, and what its options refuse."""

import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import tidymodels_py as tm
from tidymodels_py.windows import fitting

from .loops import each_window, series, stacked

DATA = series()
FORMULAS = {"small": "y ~ x", "large": "y ~ x + z"}
BATCH = tm.fit(DATA, FORMULAS, by="g", window=20, order="t")


def test_a_key_gives_the_fit_with_its_rows():
    windows = list(each_window(DATA, 20))
    assert BATCH.keys() == [(g, t, name) for g, t, _ in windows for name in FORMULAS]
    for g, t, rows in windows[::9]:
        one, alone = BATCH[g, t, "large"], tm.fit(rows, "y ~ x + z")
        assert_frame_equal(one.tidy(), alone.tidy())
        assert_frame_equal(one.augment(), alone.augment())
    assert f"Batch of {2 * len(windows)} fits by g, t" in repr(BATCH)


def test_selections_keep_their_rows_of_each_table():
    table, rows = BATCH.glance(), BATCH.augment()
    mask = table.index % 3 == 0
    assert_frame_equal(BATCH[mask].glance(), table[mask].reset_index(drop=True))
    assert len(BATCH[mask].augment()) == mask.sum()
    assert len(BATCH[mask].tidy(reference_rows=True)) == len(BATCH[mask].tidy())
    assert_frame_equal(BATCH["b"].augment(), rows[(rows.g == "b") & rows.fit_status.notna()])
    assert_frame_equal(BATCH[:, :, "small"].augment(), rows[rows["name"] == "small"])


def test_other_functions_see_each_windows_rows():
    by_hand = tm.fit(
        stacked(DATA, 20).drop(columns="t").rename(columns={"end": "t"}), FORMULAS, by=["g", "t"]
    )
    for function in (tm.drop1, tm.average_effects, tm.Batch.vcov):
        assert_frame_equal(function(BATCH), function(by_hand))


def test_it_pickles():
    again = pickle.loads(pickle.dumps(BATCH))
    assert_frame_equal(again.augment(), BATCH.augment())
    assert_frame_equal(again[BATCH.keys()[3]].tidy(), BATCH[BATCH.keys()[3]].tidy())


def test_a_dot_leaves_the_order_out():
    table = tm.batch_fit(
        DATA[["g", "t", "y", "x"]], "y ~ .", by="g", window=9, order="t", output="tidy"
    )
    assert set(table.term) == {"Intercept", "x"}


ORDERS = {
    "text": lambda d: d.assign(day=d.day.dt.strftime("%Y-%m-%d")),
    "dates": lambda d: d.assign(day=d.day.dt.date),
    "periods": lambda d: d.assign(day=d.day.dt.to_period("D")),
    "a time zone": lambda d: d.assign(day=d.day.dt.tz_localize("UTC")),
    "seconds": lambda d: d.astype({"day": "datetime64[s]"}),
    "durations": lambda d: d.assign(day=d.day - d.day.min()),
    "categories": lambda d: d.astype({"day": "category"}),
    "ordered categories": lambda d: d.assign(day=pd.Categorical(d.day, ordered=True)),
    "the index": lambda d: d.set_index(["g", "day"]),
}


@pytest.mark.parametrize("window", [10, "30D", datetime.timedelta(days=30)], ids=str)
@pytest.mark.parametrize("kind", ORDERS)
def test_kinds_of_order(kind, window):
    options = {"by": "g", "window": window, "order": "day", "min_rows": 10}
    data, expected = ORDERS[kind](DATA), tm.fit(DATA, "y ~ x", **options)
    batch = tm.fit(data, "y ~ x", **options)
    assert_frame_equal(batch.glance().drop(columns="day"), expected.glance().drop(columns="day"))
    late = (DATA.t > 35).to_numpy()
    np.testing.assert_allclose(
        batch.predict(data[late])[".pred"], expected.predict()[".pred"][late]
    )


def test_rows_without_a_window_keep_keys_from_the_index():
    table = tm.fit(DATA.set_index(["g", "t"]), "y ~ x", by="g", window=20, order="t").augment()
    assert_frame_equal(table[["g", "t"]].set_axis(DATA.index), DATA[["g", "t"]])


def test_a_groupby_and_polars():
    options = {"window": 20, "order": "t"}
    assert_frame_equal(tm.batch_fit(DATA.groupby("g"), FORMULAS, **options), BATCH.glance())
    frame = pytest.importorskip("polars").from_pandas(DATA)
    assert_frame_equal(tm.batch_fit(frame, FORMULAS, by="g", **options), BATCH.glance())


def test_a_short_group_is_reported():
    with pytest.warns(tm.DataWarning, match="1 groups have no window of 30 rows.*g='b'"):
        assert set(tm.batch_fit(DATA, "y ~ x", by="g", window=30, order="t").g) == {"a"}


@pytest.mark.parametrize(
    "options, message",
    [
        *(({"window": bad}, "window must be") for bad in (0, True, 2.5, "60", "12M", "0D", "all")),
        ({"window": pd.DateOffset(years=90_000)}, "window must be"),
        ({"order": None}, "window needs order"),
        ({"order": "time"}, "time"),
        ({"order": "g"}, "order of values such as"),
        ({"order": "gappy"}, "missing in"),
        ({"by": ["g", "t"]}, "cannot be a key"),
        ({"by": None}, "different t in each row.*is repeated"),
        ({"window": "5D"}, "needs dates or times"),
        ({"window": pd.DateOffset(months=1), "order": "lapse"}, "Cannot take the window"),
        ({"window": 41}, "No window has 41 rows"),
        ({"min_rows": 11}, "10 at most"),
        ({"min_rows": 0}, "min_rows must be"),
        ({"window": None, "order": None, "min_rows": 5}, "needs a window"),
        ({"model": lambda formula, data: None}, "built-in model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("function", [tm.fit, tm.batch_fit])
def test_refusals(function, options, message):
    data = DATA.assign(gappy=DATA.t.mask(DATA.t > 50), lapse=DATA.day - DATA.day.min())
    with pytest.raises(tm.TidyModelsError, match=message):
        function(data, "y ~ x", **{"by": "g", "window": 10, "order": "t"} | options)


def test_functions_that_fit_for_themselves_take_no_window():
    for function in (tm.bootstrap, tm.cross_validate, tm.compare_models):
        with pytest.raises(tm.TidyModelsError, match="no option 'window'"):
            function(DATA, "y ~ x", window=10, order="t")


def test_too_many_stacked_rows_are_refused(monkeypatch):
    monkeypatch.setattr(fitting, "MOST_SAMPLED_ROWS", 100)
    with pytest.raises(tm.TooLargeError, match="100 rows together"):
        tm.fit(DATA, "count ~ x", by="g", window=10, order="t", family="poisson")


def test_data_brings_further_columns_if_it_holds_the_fitted_rows():
    batch = tm.fit(DATA, "y ~ x", by="g", window=20, order="t")
    table = batch.augment(DATA.assign(note="seen"))
    assert (table.pop("note") == "seen").all()
    assert_frame_equal(table, batch.augment())
    for other in (DATA.iloc[1:], DATA.assign(x=DATA.x + 1)):
        with pytest.raises(tm.TidyModelsError, match="newdata"):
            batch.augment(other)
    with pytest.raises(tm.ArgumentError, match="not both"):
        batch.augment(DATA, newdata=DATA)
