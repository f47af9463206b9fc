"""Scores that do not fit the classes are refused."""

import tidymodels_py as tm
from tests.support.refusals import refusals
from tests.support.simulated import DATA

ROWS = tm.fit(DATA, "k ~ x", model="mnlogit").augment()

test_refusals = refusals(
    {
        tm.ArgumentError: {
            "about different classes": lambda: tm.roc_auc(ROWS, "k", [".pred_a", ".pred_b"]),
            "is not the score of the event 'b'": lambda: tm.metrics(
                ROWS, "k", score=".pred_a", event="b"
            ),
            "Give a score for each": lambda: tm.metrics(ROWS, "k", score="x"),
            "kind='regression' takes predicted=": lambda: tm.metrics(
                DATA, "y", score="x", kind="regression"
            ),
        },
    }
)
