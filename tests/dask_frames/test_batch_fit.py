"""A Dask frame gives the table that the pandas frame does, on a real cluster."""

import os
import time
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pandas.testing import assert_frame_equal

import tidymodels_py as tm
from tidymodels_py.errors import ArgumentError, DataError, FitError, NotFoundError

dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "silence_logs": 50}
    with (
        distributed.LocalCluster(host="127.0.0.1", dashboard_address=None, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(cluster):
    import dask

    # By name, because a worker that is restarted gets a pickle of the settings.
    settings = {"scheduler": "distributed", "dataframe.shuffle.method": "p2p"}
    with cluster.as_current(), dask.config.set(settings):
        yield cluster


@pytest.fixture(scope="module")
def data():
    """Groups span partitions. The last groups, and so a whole shuffled partition, lack levels."""
    rng, rows = np.random.default_rng(0), 1200
    g = rng.integers(12, size=rows)
    x = rng.normal(size=rows)
    frame = pd.DataFrame(
        {
            "g": g,
            "site": np.array(["north", "east", None], dtype=object)[g % 3],
            "x": np.where(rng.random(rows) < 0.05, np.nan, x),
            "f": np.array(list("abc"))[rng.integers(g >= 7, 3)],
            "k": rng.integers(g >= 7, 3),
            "y": x + rng.normal(size=rows),
            "answer": np.where((rng.random(rows) < 0.5) | (g >= 7), "yes", "no"),
            "choice": np.array(list("uvw"))[rng.integers(g >= 7, 3)],
            "share": np.where(g == 2, rng.integers(5, size=rows) / 4, rng.integers(2, size=rows)),
            "w": rng.integers(3, size=rows) * 4,
        }
    )
    frame.loc[frame.g == 4, "x"] = np.nan
    frame.loc[frame.index[frame.g == 5][0], "y"] = np.inf
    frame.loc[frame.x.isna() & (frame.g == 1), "f"] = "A"  # a level of incomplete rows alone
    frame["grade"] = pd.Categorical(frame.f, ["c", "none", "b", "a", "A"], ordered=True)
    return (
        frame.sort_values("f", kind="stable").set_axis(np.arange(rows) // 2 * 3).rename_axis("id")
    )


def quietly(function, *args, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tm.FitWarning)
        return function(*args, **options)


def check(frame, formulas, **options):
    lazy = tm.batch_fit(frame, formulas, **options)
    assert isinstance(lazy, dd.DataFrame)
    table = lazy.compute()
    assert list(table) == list(lazy.columns)
    if options.get("output") != "augment":
        table = table.reset_index(drop=True)
    expected = quietly(tm.batch_fit, frame.compute(), formulas, **options)
    assert_frame_equal(table, expected, rtol=1e-7)
    return table


CALLS = {
    "glance": (["y ~ x + f", "y ~ C(k) * x"], {}),
    "tidy": ({"one": "y ~ x + f", "two": "y ~ grade"}, {"output": "tidy", "conf_int": True}),
    "adjusted": ("y ~ x + f", {"output": "tidy", "p_adjust": "fdr_bh"}),
    "binary": ("answer ~ x", {"output": "tidy", "family": "binomial"}),
    "reference": ("answer ~ x", {"family": "binomial", "reference": "yes"}),
    "classes": ("choice ~ x", {"output": "tidy", "model": "mnlogit"}),
    "numbered classes": ("k ~ x", {"output": "tidy", "model": "mnlogit"}),
    "one against rest": ("choice ~ x", {"model": "one_vs_rest"}),
    "ordinal": ("grade ~ x", {"output": "tidy", "model": "ordinal"}),
    "learned": ("y ~ scale(x) + bs(x, df=4):k + I(x > median(x))", {}),
    "order": ("y ~ I(k.cumsum())", {"output": "tidy"}),
    "weights": (
        "y ~ x + f",
        {"weights": "w", "offset": "k", "cluster": "choice", "output": "tidy"},
    ),
    "rows": (["y ~ x + f", "y ~ k"], {"output": "augment"}),
    "rows of classes": ("choice ~ x", {"output": "augment", "model": "mnlogit"}),
    "rows of shares": ("share ~ x", {"output": "augment", "family": "quasibinomial"}),
    "missing keys": ("y ~ x + g", {"by": ["site", "answer"]}),
    "categorical key": ("y ~ x", {"by": "grade"}),
    "no keys": ("y ~ x + f", {"by": None, "output": "tidy"}),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_table_equals_the_pandas_one(data, name):
    formulas, options = CALLS[name]
    check(dd.from_pandas(data, npartitions=4), formulas, **{"by": "g", **options})


@pytest.mark.parametrize("name", ["tidy", "rows", "missing keys"])
@pytest.mark.slow
def test_on_a_cluster(client, data, name):
    formulas, options = CALLS[name]
    table = check(dd.from_pandas(data, npartitions=4), formulas, **{"by": "g", **options})
    assert name == "missing keys" or {"ok", "failed", "baseline_changed"} <= set(table.fit_status)


def test_dot_unknown_categories_and_empty_partitions(data):
    frame = dd.from_pandas(data[["g", "y", "x", "f"]], npartitions=6).astype({"f": "category"})
    check(frame[frame.f != "b"], "y ~ .", by="g", output="tidy")
    check(frame, "y ~ . - f", by="g")
    assert len(check(frame[frame.g == 3], "y ~ .", by="g")) == 1
    assert tm.batch_fit(frame[frame.g < 0], "y ~ x", by="g").compute().empty


def test_parquet_in_and_out(data, tmp_path):
    dd.from_pandas(data, npartitions=3).to_parquet(tmp_path / "in")
    lazy = tm.batch_fit(dd.read_parquet(tmp_path / "in"), "y ~ x + f", by="g")
    lazy.to_parquet(tmp_path / "out", write_index=False)
    expected = quietly(tm.batch_fit, data, "y ~ x + f", by="g")
    assert_frame_equal(pd.read_parquet(tmp_path / "out"), expected, check_dtype=False)
    assert lazy[lazy.fit_status == "failed"].g.compute().tolist() == [4, 5]


def test_rows_that_a_term_loses_are_counted_at_once(data):
    with pytest.warns(tm.DataWarning, match=f"NaN in {(data.x < 0).sum()} rows"):
        tm.batch_fit(dd.from_pandas(data, npartitions=3), "y ~ sqrt(x)", by="g")


@pytest.mark.parametrize(
    ("formula", "options", "error", "match"),
    [
        ("y ~ xx", {}, NotFoundError, "Did you mean 'x'"),
        ("y ~ x", {"by": "gg"}, NotFoundError, "Did you mean 'g'"),
        ("choice ~ x", {"family": "binomial"}, DataError, "two levels"),
        ("y ~ cut(x, 3)", {}, ArgumentError, "fixed bins"),
        ("y ~ x", {"model": smf.ols}, ArgumentError, "backend='dask'"),
        ("y ~ x", {"output": "tidy", "conf_level": 2}, ArgumentError, "conf_level"),
        ("y ~ x", {"output": "augment", "newdata": pd.DataFrame()}, ArgumentError, "newdata"),
    ],
)
def test_a_mistake_raises_before_any_fit(data, formula, options, error, match):
    with pytest.raises(error, match=match):
        tm.batch_fit(dd.from_pandas(data, npartitions=2), formula, **{"by": "g", **options})


def test_other_functions_and_groupbys_name_the_remedy(data):
    frame = dd.from_pandas(data, npartitions=2)
    with pytest.raises(TypeError, match="Only batch_fit"):
        tm.fit(frame, "y ~ x")
    with pytest.raises(TypeError, match="by="):
        tm.batch_fit(frame.groupby("g"), "y ~ x")


def test_errors_raise_names_the_group(data):
    lazy = tm.batch_fit(dd.from_pandas(data, npartitions=1), "y ~ x", by="g", errors="raise")
    with pytest.raises(FitError, match="'y ~ x' where g=4: There are no complete rows"):
        lazy.compute()


@pytest.mark.slow
def test_callable_models_run_on_the_cluster(client, data):
    def model(formula, rows):
        result = smf.ols(formula, rows).fit()
        result.pid = os.getpid()
        return result

    rows = data[data.g > 5]
    with joblib.parallel_config(backend="dask"):
        batch = tm.fit(rows, "y ~ x", by="g", model=model)
        table = tm.batch_fit(rows, "y ~ x", by="g", model=model, output="tidy")
    assert_frame_equal(table, tm.batch_fit(rows, "y ~ x", by="g", output="tidy"))
    assert_frame_equal(batch.tidy(), table)
    assert {fit.result.pid for _, fit in batch} & set(client.run(os.getpid).values())


@pytest.mark.slow
def test_a_worker_killed_in_mid_run_changes_nothing(client, data, tmp_path):
    import psutil

    armed, waiting = tmp_path / "armed", tmp_path / "waiting"

    def stall_once(part, partition_info=None):
        # The last partition waits, so the shuffle has begun and cannot end.
        if armed.exists() and partition_info["number"] == 5:
            armed.unlink()
            (tmp_path / "pid").write_text(str(os.getpid()))
            (tmp_path / "pid").rename(waiting)
            time.sleep(60)
        return part

    frame = dd.from_pandas(data, npartitions=6)
    frame = frame.map_partitions(stall_once, meta=frame.head(0))
    lazy = tm.batch_fit(frame, "y ~ x + f", by="g", output="tidy")
    workers = set(client.run(os.getpid).values())
    armed.touch()
    future, deadline = client.compute(lazy), time.monotonic() + 60
    while not waiting.exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    victim = int(waiting.read_text())
    assert victim in workers
    assert not future.done()
    psutil.Process(victim).kill()
    expected = quietly(tm.batch_fit, data, "y ~ x + f", by="g", output="tidy")
    assert_frame_equal(future.result(timeout=90).reset_index(drop=True), expected)
