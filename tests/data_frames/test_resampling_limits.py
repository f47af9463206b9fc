"""Counts that are too large, alone or with the data, are refused before the work starts."""

import itertools
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from sklearn import model_selection as ms

import tidymodels_py as tm
from tidymodels_py.errors import TooLargeError

CARS = tm.datasets.mtcars()


def frame(rows):
    x, y = np.random.default_rng(0).normal(size=(2, rows))
    number = np.arange(rows)
    return pd.DataFrame({"x": x, "y": y, "a": number % 2, "g": number // 20, "id": number})


def free_memory(monkeypatch, size):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=size))


@pytest.mark.parametrize("count", [10**6 + 1, 10**10, np.int64(2**62), 10**400])
@pytest.mark.parametrize("options", [{}, {"model": smf.ols}, {"by": "am"}])
def test_times_and_repeats(count, options):
    with pytest.raises(TooLargeError, match="times may be 1,000,000 at most"):
        tm.bootstrap(CARS, "mpg ~ wt", times=count, **options)
    with pytest.raises(TooLargeError, match="folds times repeats may be 1,000,000 at most"):
        tm.cross_validate(CARS, "mpg ~ wt", repeats=count, **options)


@pytest.mark.parametrize(
    "splitter", [ms.RepeatedKFold(n_repeats=10**9), ms.ShuffleSplit(10**9), ms.LeavePOut(16)]
)
def test_a_splitters_splits(splitter):
    with pytest.raises(TooLargeError, match="splits may be 1,000,000 at most"):
        tm.cross_validate(CARS, "mpg ~ wt", folds=splitter)


def test_splits_without_end(monkeypatch):
    monkeypatch.setattr("tidymodels_py.data.resampling_limits.MOST_SAMPLES", 50)
    with pytest.raises(TooLargeError, match="splits may be 50 at most"):
        tm.cross_validate(CARS, "mpg ~ wt", folds=itertools.cycle(ms.KFold().split(CARS)))


def test_samples_times_rows():
    data = frame(400_000)
    with pytest.raises(TooLargeError, match="400,000 rows times may be 250,000 at most"):
        tm.bootstrap(data, "y ~ x", times=10**6)
    for folds in (len(data), "id", ms.LeaveOneOut()):
        with pytest.raises(TooLargeError, match="250,000 at most; got 400,000"):
            tm.cross_validate(data, "y ~ x", folds=folds)


@pytest.mark.parametrize(
    "call",
    [
        lambda data: tm.bootstrap(data, "y ~ x", by="g", times=10**4),
        lambda data: tm.bootstrap(data, "y ~ x", model=smf.ols, times=10**6),
        lambda data: tm.cross_validate(data, "y ~ x", repeats=10**4),
        lambda data: tm.cross_validate(data, "y ~ x", folds=ms.ShuffleSplit(10**5)),
        lambda data: tm.match_propensity(data, "a ~ x", ratio=10**9, replace=True),
    ],
)
def test_results_beyond_the_free_memory(call, monkeypatch):
    free_memory(monkeypatch, 2**28)
    with pytest.raises(TooLargeError, match=r"GB of memory, and 0\.2 GB is free"):
        call(frame(10_000))


def test_a_table_of_predictions_beyond_the_free_memory(monkeypatch):
    result = tm.cross_validate(CARS, "mpg ~ wt", folds=4, repeats=100, seed=1)
    free_memory(monkeypatch, 2**18)
    with pytest.raises(TooLargeError, match="3,200 rows of augment"):
        result.augment()


def test_folds_are_limited_by_the_rows():
    with pytest.raises(tm.TidyModelsError, match="only 32"):
        tm.cross_validate(CARS, "mpg ~ wt", folds=10**30)
    with pytest.warns(tm.FitWarning, match="one value"):
        result = tm.cross_validate(CARS, "mpg ~ wt", by="am", folds=10**30)
    assert result.glance().n_folds.tolist() == [19, 13]


@pytest.mark.parametrize("options", [{"caliper": 0.001}, {"exact": "g"}, {"replace": False}])
def test_any_ratio_serves_if_few_controls_are_in_reach(options, monkeypatch):
    free_memory(monkeypatch, 2**28)
    data, options = frame(10_000), {"replace": True, **options}
    huge, enough = (tm.match_propensity(data, "a ~ x", ratio=n, **options) for n in (10**30, 100))
    pd.testing.assert_frame_equal(huge, enough)
