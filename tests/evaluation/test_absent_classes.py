"""Scores for a class that no row has still count: they belong to the same probabilities."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import accuracy_score, log_loss

import tidymodels_py as tm
from tidymodels_py.errors import ArgumentError

PRESENT = [own for size in (1, 2, 3) for own in itertools.combinations(range(4), size)]


@pytest.mark.parametrize("present", PRESENT, ids=str)
@pytest.mark.parametrize("classes", [["a", "b", "c", "d"], [1, 2, 3, 10]], ids=str)
def test_every_way_to_give_the_scores_has_scikit_learns_values(classes, present):
    random = np.random.default_rng(0)
    p, truth = random.dirichlet(np.ones(4), 40), np.array(classes)[random.choice(present, 40)]
    named, placed = [str(level) for level in classes], ["p", "q", "r", "s"]
    prefixed = [f".pred_{level}" for level in classes]
    data = pd.DataFrame(np.tile(p, 3), columns=named + placed + prefixed)
    data = data.assign(plain=truth, category=pd.Categorical(truth, classes))
    wanted = {
        "accuracy": accuracy_score(truth, np.array(classes)[p.argmax(axis=1)]),
        "log_loss": log_loss(truth, p, labels=classes),
        "brier": ((p - (truth[:, None] == classes)) ** 2).sum(axis=1).mean() / 2,
    }
    ways = [named, named[::-1], prefixed, ".pred", dict(zip(classes, placed, strict=True))]
    for column, score in [*itertools.product(["plain", "category"], ways), ("category", placed)]:
        found = tm.metrics(data, column, score=score).iloc[0]
        assert_allclose(found[list(wanted)].tolist(), list(wanted.values()))
        assert np.isnan(found.roc_auc) == (len(present) == 1)


@pytest.mark.parametrize(("low", "high"), [("no", "yes"), (1, 2), (0, 1), (9, 10)])
def test_the_event_is_the_last_class_whichever_has_rows(low, high):
    data = pd.DataFrame({str(low): [0.8, 0.4], str(high): [0.2, 0.6]})
    for truth, defined in ((low, "specificity"), (high, "sensitivity")):
        found = tm.metrics(data.assign(y=truth), "y", score=list(data))
        assert found[["sensitivity", "specificity"]].dropna(axis=1).to_dict("list") == {
            defined: [0.5]
        }


def test_a_curve_takes_the_column_of_its_category():
    y = pd.Categorical(["a", "c", "c"], ["a", "b", "c"])
    data = pd.DataFrame({"y": y, "p": [0.7, 0.2, 0.1], "q": 0.1, "r": [0.2, 0.7, 0.8]})
    assert tm.roc_curve(data, "y", ["p", "q", "r"]).equals(tm.roc_curve(data, "y", "r"))


def test_columns_that_cannot_be_matched_are_refused():
    data = pd.DataFrame(np.full((2, 3), 1 / 3), columns=["0", "1", "2"])
    with pytest.raises(ArgumentError, match="A dict of class: column"):
        tm.metrics(data.assign(y=pd.Categorical([1, 2], [1, 2, 3])), "y", score=list(data))
    with pytest.raises(ArgumentError, match="no column for the classes 1"):
        tm.metrics(data.assign(y=pd.Categorical([0, 1], [0, 1, 2])), "y", score=["0", "2"])
