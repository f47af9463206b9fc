"""The arguments of `fit`, what it returns, and how it behaves while it runs."""

import gc
import pickle
import runpy
import signal
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import tidymodels_py as tm
from tidymodels_py import progress
from tidymodels_py.errors import ArgumentError, ArgumentTypeError, FitError, NotFoundError
from tidymodels_py.parallel import thread_map

CARS = tm.datasets.mtcars()
FORMULAS = {"light": "mpg ~ wt", "full": "mpg ~ wt + hp"}


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"data": CARS.to_numpy()}, ArgumentTypeError, "DataFrame.*got ndarray"),
        ({"formulas": []}, ArgumentError, "empty"),
        ({"formulas": ["mpg ~ wt", None]}, ArgumentTypeError, "must be text"),
        ({"formulas": pd.DataFrame({"f": ["mpg ~ wt"]})}, ArgumentError, "named 'formula'"),
        ({"by": "cly"}, NotFoundError, "Did you mean 'cyl'"),
        ({"model": "lasso"}, ArgumentError, "model must be one of"),
        ({"model": "logit"}, ArgumentError, "pass family='binomial'"),
        ({"family": "binomal"}, ArgumentError, "Did you mean 'binomial'"),
        ({"model": "ols", "family": "poisson"}, ArgumentError, "takes no family"),
        ({"weights": CARS.carb}, ArgumentError, "column's name"),
        ({"weights": "crab"}, NotFoundError, "Did you mean 'carb'"),
        ({"offset": "model"}, ValueError, "model must hold numbers"),
        ({"covtype": "HC3"}, ArgumentTypeError, "Did you mean 'cov_type'"),
        ({"errors": "ignore"}, ArgumentError, "'record', 'raise'"),
        ({"n_jobs": 0}, ArgumentError, "n_jobs"),
    ],
)
@pytest.mark.parametrize("function", [tm.fit, tm.batch_fit])
def test_a_mistake_in_the_call_raises_at_once(function, options, error, message):
    with pytest.raises(error, match=message) as caught:
        function(**{"data": CARS, "formulas": "mpg ~ wt", **options})
    assert isinstance(caught.value, tm.TidyModelsError)


def test_an_option_of_another_verb_is_named():
    with pytest.raises(ArgumentError, match="conf_int is an option of output='tidy'"):
        tm.batch_fit(CARS, "mpg ~ wt", conf_int=True)


def troubled_groups():
    good = pd.DataFrame({"x": np.arange(9.0), "f": list("abc") * 3, "y": [1, 3, 2] * 2 + [4, 1, 7]})
    frames = {
        "aliased": good.assign(x=1.0),
        "baseline_changed": good[good.f != "a"],
        "failed": good.assign(x=np.inf),
        "ok": good,
        "saturated": good.head(4),
        "separation": good.assign(y=good.y * (good.f != "b")),
    }
    return pd.concat(frames, names=["g", None]).reset_index("g")


def test_each_group_has_its_status_and_one_warning_counts_them():
    with pytest.warns(tm.FitWarning, match="5 of 6 fits") as caught:
        table = tm.batch_fit(troubled_groups(), "y ~ x + f", by="g", family="poisson")
    assert len(caught) == 1 and caught[0].filename == __file__
    assert table.fit_status.tolist() == table.g.tolist()
    assert ((table.fit_message == "") == (table.g == "ok")).all()
    assert (table.deviance.isna() == (table.g == "failed")).all()


def test_a_failure_raises_on_request_and_alone():
    data = troubled_groups()
    with pytest.raises(FitError, match="where g='failed': x has infinite"):
        tm.fit(data, "y ~ x", by="g", errors="raise")
    with pytest.raises(FitError, match="x has infinite"):
        tm.fit(data, "y ~ x")


def test_groups_and_formulas_cross_in_order():
    formulas = pd.DataFrame({"formula": FORMULAS.values(), "size": [1, 2]})
    table = tm.batch_fit(CARS, formulas, by="am")
    assert list(table)[:3] == ["am", "size", "formula"]
    assert table[["am", "size"]].to_numpy().tolist() == [[0, 1], [0, 2], [1, 1], [1, 2]]
    rows = tm.batch_fit(CARS, FORMULAS, by="am", output="augment")
    assert rows.name.tolist() == ["light"] * 32 + ["full"] * 32
    assert rows.index.tolist() == [*CARS.index] * 2


def test_a_key_named_like_a_result_column_is_renamed():
    table = tm.batch_fit(CARS.assign(df=CARS.am), "mpg ~ wt", by="df")
    assert (table.df_group.tolist(), table.df.tolist()) == ([0, 1], [1, 1])


@pytest.mark.parametrize(
    ("formulas", "by", "key", "rows"),
    [
        ("mpg ~ wt + hp", "cyl", 6, "cyl == 6"),
        ("mpg ~ wt + hp", ["am", "vs"], (1, 0), "am == 1 and vs == 0"),
        (list(FORMULAS.values()), None, "mpg ~ wt + hp", "wt > 0"),
        (FORMULAS, "am", (1, "full"), "am == 1"),
    ],
)
def test_a_batch_is_indexed_by_key(formulas, by, key, rows):
    batch, alone = tm.fit(CARS, formulas, by=by), tm.fit(CARS.query(rows), "mpg ~ wt + hp")
    assert key in batch and [k for k, _ in batch] == batch.keys()
    assert len(batch) == len(batch.keys()) == len(batch.glance())
    for model in (batch[key], pickle.loads(pickle.dumps(batch[key]))):
        assert_frame_equal(model.augment(), alone.augment())
        assert_frame_equal(model.predict(CARS), alone.predict(CARS))


def test_missing_and_unknown_keys():
    batch = tm.fit(CARS.assign(k=CARS.am.where(CARS.am == 1)), "mpg ~ wt", by="k")
    assert [batch[key].glance().nobs[0] for key in (1, None, np.nan, pd.NA)] == [13, 19, 19, 19]
    assert 0 not in batch
    with pytest.raises(KeyError, match="no fit 0; its keys are"):
        batch[0]
    with pytest.warns(tm.FitWarning, match="32 of the new rows are in no group"):
        assert batch.predict(CARS.assign(k=5))[".pred"].isna().all()


def test_the_repr_of_a_fit_says_what_was_fitted():
    text = repr(tm.fit(tm.datasets.titanic(), "Sex ~ Age", family="binomial"))
    for fact in ("Sex ~ Age", "binomial", "714 of 891 rows", "event 'male'", "ok", "Intercept"):
        assert fact in text


def test_the_repr_of_a_large_batch_is_short():
    rows = np.arange(6000)
    data = pd.DataFrame({"g": rows // 5, "x": rows % 5, "y": np.sin(rows)})
    lines = repr(tm.fit(data, "y ~ x", by="g")).splitlines()
    assert "1,200 fits by g" in lines[0] and lines[1] == "1,200 ok" and len(lines) < 30


@pytest.mark.parametrize("by", [None, "<i>"])
def test_names_stay_text_in_a_notebook(by):
    data = CARS.rename(columns={"wt": "<b>", "am": "<i>"})
    page = tm.fit(data, "mpg ~ `<b>`", by=by)._repr_html_()
    assert "&lt;b&gt;" in page and "<b>" not in page and "<i>" not in page and "<table" in page


@pytest.mark.parametrize(
    ("option", "terminal", "delay", "shown"),
    [
        (True, False, 60, True),
        (False, True, 0, False),
        (None, True, 0, True),
        (None, True, 60, False),
        (None, False, 0, False),
    ],
)
def test_when_the_bar_shows(option, terminal, delay, shown, capsys, monkeypatch):
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr(progress, "DELAY_SECONDS", delay)
    tm.batch_fit(CARS, FORMULAS, by="cyl", progress=option)
    out, err = capsys.readouterr()
    assert out == "" and ("/6 " in err) == shown


def test_work_inside_a_bar_has_none_of_its_own(capsys):
    with progress.progress_bar(7, True, "fold") as advance:
        tm.batch_fit(CARS, FORMULAS, by="cyl", progress=True)
        advance(1)
    err = capsys.readouterr().err
    assert "1/7" in err and "/6" not in err


def working_threads():
    return [t for t in threading.enumerate() if t.name == "thread_map" and t.is_alive()]


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_cancels_the_work_that_has_not_begun(n_jobs):
    gc.collect()  # Python drops an interrupt that lands in a callback of earlier garbage
    begun = []

    def work(item):
        begun.append(item)
        if item == 3:
            signal.raise_signal(signal.SIGINT)
        time.sleep(0.005)

    with pytest.raises(KeyboardInterrupt):
        list(thread_map(work, range(1000), n_jobs))
    assert len(begun) < 500 and not working_threads()


def test_ctrl_c_stops_a_batch_and_leaves_nothing_behind(monkeypatch):
    from threadpoolctl import threadpool_info
    from tqdm.auto import tqdm

    def interrupt(bar, count):
        raise KeyboardInterrupt

    rows = np.arange(400_000)
    data = pd.DataFrame({"g": rows // 100, "x": np.sin(rows), "y": rows % 3 == 0})
    expected = tm.batch_fit(data, "y ~ x", by="g", family="binomial")
    limits = threadpool_info()
    monkeypatch.setattr(tqdm, "update", interrupt)
    with pytest.raises(KeyboardInterrupt) as caught:
        tm.batch_fit(data, "y ~ x", by="g", family="binomial", progress=True, n_jobs=2)
    # A notebook keeps the traceback, so the work must stop without its being collected.
    assert caught.traceback and threadpool_info() == limits
    assert not working_threads()
    assert_frame_equal(tm.batch_fit(data, "y ~ x", by="g", family="binomial"), expected)


@pytest.mark.parametrize("name", tm.datasets.__all__)
def test_a_data_set_is_fresh_and_credited(name):
    from importlib.resources import files

    load = getattr(tm.datasets, name)
    first = load()
    first.iloc[:, -1] = first.iloc[0, -1]
    assert load().iloc[:, -1].nunique() > 1
    assert f"`{name}`" in files(tm.datasets).joinpath("CREDITS.md").read_text(encoding="utf-8")


def test_the_module_prints_three_tables(capsys):
    runpy.run_module("tidymodels_py", run_name="__main__")
    odds, by_group, by_formula = capsys.readouterr().out.strip().split("\n\n")
    assert "odds_ratio" in odds and "0.0179" in odds
    assert [line.split()[0] for line in by_group.splitlines()[2:]] == ["4", "6", "8"]
    assert "0.726" in by_formula and "mpg ~ cyl + wt + carb" in by_formula


@pytest.mark.parametrize("function", ["fit", "batch_fit", "cross_validate", "bootstrap"])
def test_a_formula_before_the_data_is_told_the_order(function):
    with pytest.raises(tm.TidyModelsError, match="data comes before the formula"):
        getattr(tm, function)("mpg ~ wt", tm.datasets.mtcars())
