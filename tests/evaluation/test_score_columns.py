"""Which class a column of scores is about."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tidymodels_py as tm
from tests.support.compare import assert_same_columns
from tests.support.simulated import DATA

ROWS = tm.fit(DATA, "k ~ x", model="mnlogit").augment()
BINARY = tm.fit(DATA, "event ~ x", family="binomial").augment()


def test_a_column_that_names_its_class_needs_no_event():
    expected = tm.roc_curve(ROWS.assign(p=ROWS[".pred_a"]), "k", "p", event="a")
    assert_same_columns(tm.roc_curve(ROWS, "k", ".pred_a"), expected)


def test_a_lone_class_has_no_curve():
    with pytest.raises(tm.DataError, match="needs two classes"):
        tm.roc_curve(BINARY.query("event == 1"), "event", {1: ".pred"})


def test_an_event_that_the_score_is_low_for_is_warned_of():
    with pytest.warns(tm.DataWarning, match="is high for 1, but the event is 0"):
        against = tm.roc_auc(BINARY, "event", ".pred", event=0)
    assert_allclose(against.estimate, 1 - tm.roc_auc(BINARY, "event", ".pred").estimate)


@pytest.mark.parametrize("change", [{".pred_class": 1}, {".pred_class": None}])
def test_calls_that_do_not_show_the_class_leave_the_last_as_event(change):
    rows = BINARY.assign(**change).dropna(axis=1)
    assert_same_columns(tm.roc_auc(rows, "event", ".pred"), tm.roc_auc(BINARY, "event", ".pred"))


def test_thresholds_are_chosen_in_the_groups_of_a_groupby():
    curves = tm.roc_curve(BINARY, "event", ".pred", by="k")
    assert_same_columns(tm.choose_threshold(curves.groupby("k")), tm.choose_threshold(curves))


def test_a_missing_score_is_named():
    with pytest.raises(tm.NotFoundError, match=r"\.pred"):
        tm.roc_curve(DATA, "event", ".pred")


def test_an_area_without_ties_is_the_share_of_ordered_pairs():
    rows = DATA.assign(score=np.random.default_rng(0).normal(size=len(DATA)))
    events, others = (rows.score[rows.event == own].to_numpy() for own in (1, 0))
    assert_allclose(tm.roc_auc(rows, "event", "score").estimate, (events[:, None] > others).mean())


def test_a_list_of_scores_may_leave_out_a_category_without_rows():
    rows = ROWS.rename(columns=lambda name: name.replace(".pred_", "score of "))
    rows["k"] = pd.Categorical(rows.k, list("abcd"))
    curves = tm.roc_curve(rows, "k", [f"score of {level}" for level in "abc"])
    assert_allclose(curves.sensitivity, tm.roc_curve(ROWS, "k", ".pred").sensitivity)


def test_true_and_false_call_none_of_three_classes():
    with pytest.raises(tm.DataError, match="none can agree"):
        tm.confusion_matrix(DATA.assign(called=DATA.x > 0), "k", "called")
