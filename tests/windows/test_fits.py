"""A window's fit is the stand-alone fit on its rows."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import tidymodels_py as tm
from tidymodels_py.data import windows
from tidymodels_py.solvers import rolling

from .loops import assert_like_stacked, each_window, series

DATA = series()
with_statuses = pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")


@pytest.fixture(params=["at once", "in pieces"])
def pieces(request, monkeypatch):
    if request.param == "in pieces":
        monkeypatch.setattr(windows, "_RUN_ROWS", 150)
        monkeypatch.setattr(rolling, "_BLOCK_CELLS", 1)


@pytest.fixture
def no_stacking(monkeypatch):
    monkeypatch.setattr(windows.Windows, "samples", lambda _: pytest.fail("rows were copied"))


@with_statuses
@pytest.mark.parametrize("output", ["tidy", "glance"])
@pytest.mark.parametrize(
    "window, order, min_rows",
    [
        (12, "t", None),
        (16, "day", 1),
        ("expanding", "t", None),
        ("20D", "day", 6),
        (pd.DateOffset(months=1), "day", None),
    ],
    ids=str,
)
def test_each_kind_of_window(pieces, output, window, order, min_rows):
    assert_like_stacked(DATA, "y ~ x + z", window, order, min_rows, output=output)


@with_statuses
@pytest.mark.filterwarnings("ignore:The formulas for")
@pytest.mark.parametrize(
    "formulas, options",
    [
        (["y ~ x", "y ~ 0 + x + z", "y ~ 1", "y ~ 0", "z ~ x + offset(w)"], {}),
        (["y ~ x * f", "y ~ C(f, Sum) + z", "y ~ x + I(2 * x)"], {}),
        (["y ~ x + z", "y ~ x"], {"weights": "w"}),
        ("y ~ scale(x) + poly(z, 2)", {}),
        ("y ~ x", {"subset": "z > -1"}),
        ("y ~ x", {"subset": "z > z.median()"}),
        ("cbind(y, z) ~ x", {}),
        ("y ~ x + z", {"impute": {"z": "mean"}}),
        ("y ~ x + f", {"cov_type": "HC3"}),
        ("y ~ x", {"cluster": "unit"}),
        ("y ~ x", {"cov_type": "HAC", "lags": 2}),
        (["count ~ x", "count ~ f"], {"family": "poisson", "weights": "w"}),
        ("f ~ x", {"model": "mnlogit"}),
        ("f ~ x", {"model": "one_vs_rest"}),
        ("unit ~ x", {"model": "ordinal"}),
    ],
    ids=str,
)
def test_models_and_options_with_gaps(pieces, formulas, options):
    data = DATA.assign(z=DATA.z.mask(DATA.t % 7 == 0), w=DATA.w.mask(DATA.t % 9 == 0, 0))
    for output in ("tidy", "glance"):
        assert_like_stacked(data, formulas, 14, output=output, **options)


@with_statuses
@pytest.mark.parametrize("family", [None, "poisson"])
def test_options_of_tidy(pieces, family):
    options = {"family": family, "conf_int": True, "p_adjust": "holm", "output": "tidy"}
    assert_like_stacked(DATA, "count ~ x + f", 20, exponentiate=True, **options)
    assert_like_stacked(DATA, "count ~ x + f", 20, reference_rows=True, **options)


@with_statuses
def test_a_window_without_the_baseline_says_so(pieces):
    data = DATA.assign(f=DATA.f.replace("p", "q").mask(DATA.t < 9, "p"))
    table = assert_like_stacked(data, "y ~ x + f", 10)
    assert {"ok", "baseline_changed"} <= set(table.fit_status)


@with_statuses
def test_groups_with_their_own_levels(no_stacking):
    turn = DATA.groupby("g").t.rank()
    data = DATA.assign(f=np.where(DATA.g == "a", turn % 3, turn % 2 + 1))
    table = assert_like_stacked(data, "y ~ x + C(f)", 20, output="tidy")
    assert table.groupby("g").fit_status.unique().tolist() == [["ok"], ["baseline_changed"]]


@with_statuses
@pytest.mark.parametrize("column, value", [("x", np.inf), ("w", -1.0)])
def test_a_faulty_row_fails_only_its_windows(column, value):
    data = DATA.sort_values(["g", "t"], ignore_index=True)
    data.loc[15, column] = value
    table = assert_like_stacked(data, "y ~ x", 10, weights="w")
    assert (table.fit_status == "failed").sum() == 10
    with pytest.raises(tm.FitError, match=f"g='a', t={data.t[15]}"):
        tm.fit(data, "y ~ x", by="g", window=10, order="t", weights="w", errors="raise")


@with_statuses
def test_constant_exact_and_empty_stretches():
    data = series((90,)).sort_values("t", ignore_index=True)
    data.loc[5:20, "x"], data.loc[30:45, "y"], data.loc[60:75, "y"] = 3.0, 2.0, np.nan
    table = assert_like_stacked(data, "y ~ x", 8)
    assert set(table.fit_status) == {"ok", "aliased", "saturated", "failed"}


@with_statuses
@pytest.mark.parametrize("window, order", [("10D", "day"), ("expanding", "t")])
def test_tied_rows_share_a_window(window, order):
    data = DATA.assign(g="all")
    table = assert_like_stacked(data, "y ~ x", window, order)
    assert len(table) == data.t.nunique()


def assert_as_accurate(data, table, formula, ends, length):
    for end in ends:
        alone = tm.fit(data[max(end + 1 - length, 0) : end + 1], formula).tidy()
        own = table[table.t == data.t[end]]
        np.testing.assert_allclose(own.std_error, alone.std_error, rtol=1e-8)
        assert (abs(own.estimate.to_numpy() - alone.estimate) < 1e-7 * alone.std_error).all()


@pytest.mark.parametrize("window", [50, "expanding"])
def test_far_into_a_trending_series(no_stacking, window):
    rng, t = np.random.default_rng(1), np.arange(100_000) + 900_000
    data = pd.DataFrame({"t": t, "x": 0.01 * t + rng.normal(size=len(t))})
    data["y"] = 30 * data.t + data.x + rng.normal(size=len(t))
    table = tm.batch_fit(data, "y ~ t + x", window=window, order="t", min_rows=50, output="tidy")
    length = len(t) if window == "expanding" else window
    assert_as_accurate(data, table, "y ~ t + x", [49, 777, 65_536, 99_999], length)


@pytest.mark.parametrize("column", ["x", "y"])
@pytest.mark.parametrize("place", [39, 40, 47])
def test_an_outlier_leaves_no_trace(column, place):
    data = series((120,)).sort_values("t", ignore_index=True)
    data.loc[place, column] = 1e12
    table = tm.batch_fit(data, "y ~ x + z", window=20, order="t", output="tidy")
    assert_as_accurate(data, table, "y ~ x + z", [place - 1, place + 20, place + 21, 119], 20)


def test_threads_change_nothing(pieces):
    options = {"by": "g", "window": 12, "order": "t", "output": "tidy"}
    for family in (None, "poisson"):
        one, two = (
            tm.batch_fit(DATA, "count ~ x", family=family, n_jobs=n, **options) for n in (1, 2)
        )
        assert_frame_equal(one, two, check_exact=True)


@with_statuses
@pytest.mark.parametrize(
    "formula, options",
    [
        ("y ~ x + f", {"weights": "w"}),
        ("count ~ x", {"family": "poisson"}),
        ("f ~ x", {"model": "mnlogit"}),
    ],
    ids=str,
)
def test_augment_gives_each_row_the_window_that_ends_at_it(pieces, formula, options):
    data = DATA.assign(x=DATA.x.mask(DATA.t % 11 == 0))
    table = tm.fit(data, formula, by="g", window=18, order="t", **options).augment()
    assert table.index.equals(data.index)
    assert table.t.equals(data.t)
    windows = list(each_window(data, 18))
    for _, _, rows in windows[::4]:
        alone = tm.fit(rows, formula, **options).augment().tail(1).filter(regex=r"^\.")
        assert_frame_equal(table.loc[alone.index, alone.columns], alone, check_dtype=False)
    early = table.drop(index=[rows.index[-1] for _, _, rows in windows])
    assert len(early) == 2 * 17
    assert early.filter(regex=r"^\.").isna().all(axis=None)
    assert early.fit_message.str.startswith("No window").all()


def test_new_rows_get_the_latest_window(pieces):
    batch = tm.fit(DATA, "y ~ x", by="g", window=10, order="t")
    new = pd.DataFrame({"g": ["b", "a", "a", "b"], "t": [999, 41, 1, 30], "x": [1.0, 2, 3, 4]})
    with pytest.warns(tm.FitWarning, match="1 of the new rows get NaN"):
        table = batch.augment(newdata=new, interval="prediction")
    assert np.isnan(table[".fitted"][2])
    for i in (0, 1, 3):
        rows = DATA[(DATA.g == new.g[i]) & (DATA.t <= new.t[i])].nlargest(10, "t")
        alone = tm.fit(rows, "y ~ x").augment(newdata=new.loc[[i]], interval="prediction")
        assert_frame_equal(table.loc[[i], alone.columns], alone)
    assert batch.predict(new.head(2))[".pred"].equals(table[".fitted"].head(2))


def test_numpys_timedelta_is_a_span():
    data, options = series(), {"by": "g", "order": "day", "min_rows": 4}
    expected = tm.batch_fit(data, "y ~ x", window="20D", **options)
    for span in (np.timedelta64(20, "D"), np.timedelta64(20 * 86_400 * 10**9, "ns")):
        assert_frame_equal(tm.batch_fit(data, "y ~ x", window=span, **options), expected)


@pytest.mark.parametrize("window", [np.timedelta64(12, "M"), np.timedelta64("NaT", "D"), "3MS"])
def test_months_are_not_taken_for_rows_or_milliseconds(window):
    with pytest.raises(tm.ArgumentError, match="DateOffset"):
        tm.fit(series(), "y ~ x", by="g", window=window, order="day")


@pytest.mark.parametrize(("first", "sizes"), [("2024-03-29", {23, 24}), ("2024-10-25", {24, 25})])
def test_a_calendar_day_when_the_clocks_change(first, sizes):
    data = series((120,)).assign(day=pd.date_range(first, periods=120, freq="h", tz="Europe/Paris"))
    table = tm.batch_fit(data, "y ~ x", window=pd.DateOffset(days=1), order="day", min_rows=3)
    assert set(table.nobs[24:]) == sizes
