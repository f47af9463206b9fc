"""DeLong's intervals: against pROC, and against the definition."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tidymodels_py as tm
from tests.support.compare import assert_same_numbers
from tests.support.files import r_answers

CARS = tm.datasets.mtcars()


def test_as_proc():
    table, theirs = tm.roc_auc(CARS, "vs", ["gear", "mpg", "carb"]), r_answers("pooling")
    assert table.term.tolist()[2:] == ["carb", "mpg - gear", "carb - gear", "carb - mpg"]
    assert_same_numbers(table.head(3), pd.DataFrame(theirs["areas"]))
    assert_same_numbers(table.tail(3), pd.DataFrame(theirs["differences"]))
    assert list(tm.roc_auc(CARS, "vs", "mpg")) == ["estimate", "std_error", "conf_low", "conf_high"]


def test_groups_ties_and_gaps_against_all_pairs():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(4, size=(400, 3)), columns=["g", "a", "b"])
    data = data.assign(y=rng.choice(["no", "yes"], 400), b=data.b.mask(rng.random(400) < 0.1))
    with pytest.warns(tm.DataWarning, match="left out"):
        table = tm.roc_auc(data, "y", ["a", "b"], by="g")
    for g, rows in data.dropna().groupby("g"):
        events, others = (rows.loc[rows.y == y, ["a", "b"]].to_numpy().T for y in ("yes", "no"))
        a, b = (np.sign(events[:, :, None] - others[:, None]) + 1) / 2
        for wins, row in zip([a, b, b - a], table[table.g == g].itertuples(), strict=True):
            variance = sum(own.var(ddof=1) / len(own) for own in (wins.mean(0), wins.mean(1)))
            assert_allclose([row.estimate, row.std_error**2], [wins.mean(), variance])


def test_the_event_and_the_formulas_of_a_batch():
    area = tm.roc_auc(CARS, "vs", "mpg").estimate[0]
    assert tm.roc_auc(CARS, "vs", "mpg", event=0).estimate[0] == pytest.approx(1 - area)
    rows = tm.fit(CARS, ["vs ~ wt", "vs ~ mpg"], family="binomial").augment()
    assert tm.roc_auc(rows, "vs", ".pred").estimate[1] == pytest.approx(area)


def test_scores_that_rank_alike_and_lone_events():
    assert tm.roc_auc(CARS.assign(twice=2 * CARS.mpg), "vs", ["mpg", "twice"]).p_value[2] == 1
    with pytest.warns(tm.DataWarning, match="2 of 3 groups"):
        table = tm.roc_auc(CARS, "vs", "mpg", by="cyl")
    assert table.estimate.isna().tolist() == [False, False, True]
    assert table.std_error.isna().tolist() == [True, False, True]


def test_refusals():
    for truth, score, error, words in [
        ("cyl", "mpg", tm.ArgumentError, "event="),
        ("vs", [], tm.ArgumentError, "empty"),
        ("vs", ["mpg", "mgp"], tm.NotFoundError, "mgp"),
        ("vs", list(map(str, range(101))), tm.TooLargeError, "melt"),
    ]:
        with pytest.raises(error, match=words):
            tm.roc_auc(CARS, truth, score)


def test_a_sparse_outcome_with_a_whole_fill_value():
    data = pd.DataFrame({"y": [0.0, 1, 0, 1, 1, 0], "score": [1, 2, 3, 4, 5, 0]})
    sparse = data.astype({"y": pd.SparseDtype(float, 0)})
    assert_same_numbers(tm.roc_auc(sparse, "y", "score"), tm.roc_auc(data, "y", "score"))
