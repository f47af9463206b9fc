"""cross_validate with scikit-learn's splitters: the same splits, and so the same scores."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as ms
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.random_projection import GaussianRandomProjection

import tidymodels_py as tm
from tidymodels_py.data import samples as draws


def frame(rows=60):
    random = np.random.default_rng(0)
    x, z, noise = random.normal(size=(3, rows))
    data = pd.DataFrame({"x": x, "z": z, "y": x + noise}, index=random.integers(0, 9, rows))
    return data.assign(
        x=np.where(random.random(rows) < 0.2, np.nan, x),
        yes=np.where(data.y > 0, "yes", "no"),
        unit=np.arange(rows) % 7,
        g=np.arange(rows) % 2,
    )


def theirs(data, splits):
    model = make_pipeline(SimpleImputer(), LinearRegression())
    scoring = "neg_mean_absolute_error"
    return -ms.cross_val_score(model, data[["x", "z"]], data.y, cv=splits, scoring=scoring)


@pytest.mark.parametrize(("by", "chunk"), [(None, 1), ("g", 200_000)])
@pytest.mark.parametrize(
    ("splitter", "options", "repeats"),
    [
        (ms.KFold(3), {}, 1),
        (ms.TimeSeriesSplit(3, gap=2, max_train_size=12), {}, 1),
        (ms.ShuffleSplit(4, train_size=0.5, test_size=0.3, random_state=0), {}, 4),
        (ms.RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0), {"strata": "yes"}, 2),
        (ms.GroupKFold(3), {"groups": "unit"}, 1),
        (ms.LeaveOneGroupOut(), {"groups": "unit"}, 1),
    ],
)
def test_scores_are_scikit_learns(splitter, options, repeats, by, chunk, monkeypatch):
    monkeypatch.setattr(draws, "CHUNK_ROWS", chunk)
    data = frame()
    result = tm.cross_validate(data, "y ~ x + z", folds=splitter, impute="mean", by=by, **options)
    expected = [
        theirs(own, splitter.split(own, own.yes, own.unit if "groups" in options else None))
        for own in ([data] if by is None else [own for _, own in data.groupby(by)])
    ]
    assert_allclose(result.tidy().mae, np.concatenate(expected))
    assert_allclose(result.glance().mae, np.mean(expected, axis=1))
    assert result.tidy().repeat.max() == repeats
    assert result.augment()[".pred"].count() == result.glance().n.sum()


def test_pairs_of_positions_and_rows_that_are_never_held_out():
    data = frame()
    pairs = [(np.arange(20), np.arange(30, 45)), (list(range(40)), list(range(45, 60)))]
    result = tm.cross_validate(data, "y ~ x", folds=iter(pairs))
    held, gaps = result.augment(), data.x.isna().to_numpy()
    expected = tm.fit(data.iloc[:20], "y ~ x").predict(data.iloc[30:45])
    assert_allclose(held[".pred"].iloc[30:45], expected[".pred"])
    assert held.fold.iloc[:30].isna().all()
    assert set(held.fit_message.iloc[:30]) == {"The row is in no fold."}
    assert result.tidy().n_missing.tolist() == [gaps[30:45].sum(), gaps[45:].sum()]


def test_a_stratified_splitter_gets_the_outcome():
    data, splitter = frame(), ms.StratifiedKFold(3)
    held = tm.cross_validate(data, "yes ~ z", family="binomial", folds=splitter).augment()
    for fold, (_, test) in enumerate(splitter.split(data, data.yes), 1):
        assert_array_equal(np.flatnonzero(held.fold == fold), test)


def test_a_group_that_cannot_be_split_keeps_its_row():
    data = frame().assign(g=np.arange(60) < 2)
    with pytest.warns(tm.FitWarning), pytest.warns(tm.DataWarning, match="KFold cannot.*g=True"):
        table = tm.cross_validate(data, "y ~ z", by="g", folds=ms.KFold(3)).glance()
    assert table.fit_status.tolist() == ["ok", "failed"]
    assert table.n_unscored.tolist() == [0, 2]


def test_the_seed_reaches_a_splitter_and_a_transformer():
    splitter, step = ms.KFold(3, shuffle=True), make_pipeline(GaussianRandomProjection(1))
    data = frame()[["y", "z", "unit"]]
    first, again, other = (
        tm.cross_validate(data, "y ~ .", folds=splitter, preprocess=step, seed=seed).tidy()
        for seed in (1, 1, 2)
    )
    assert first.equals(again)
    assert not first.equals(other)
    assert splitter.random_state is None
    assert step[0].random_state is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": ms.KFold(61)}, "KFold cannot split"),
        ({"folds": ms.GroupKFold(2)}, "GroupKFold cannot split.*groups"),
        ({"folds": ms.KFold(), "groups": "unit"}, "together"),
        ({"folds": ms.KFold(), "repeats": 2}, "leave out repeats"),
        ({"folds": ms.StratifiedKFold(), "formulas": "exp(y) ~ x"}, "name the strata"),
        ({"folds": ms.LeavePOut(2), "by": "unit"}, "equally many"),
        ({"folds": [([0, 1, 2], [2, 3])]}, "trains on rows that it holds out"),
        ({"folds": [([0, 1, 1], [2])]}, "distinct row positions"),
        ({"folds": [([0, 1], [60])]}, "from 0 to 59"),
        ({"folds": [0, 1] * 30}, "make them a column"),
        ({"folds": [([0, 1], [2])], "by": "g"}, "For grouped data"),
        ({"folds": []}, "no splits"),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_mistakes_are_named(options, message):
    with pytest.raises(tm.TidyModelsError, match=message):
        tm.cross_validate(frame(), **{"formulas": "y ~ x", **options})
