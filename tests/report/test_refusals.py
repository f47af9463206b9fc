"""Arguments that a regression table cannot use are refused by name."""

import pandas as pd
import pytest

import tidymodels_py as tm
from tests.support.refusals import refusals
from tests.support.simulated import DATA

pytest.importorskip("great_tables")
MODEL, BATCH = tm.fit(DATA, "y ~ x"), tm.fit(DATA, "y ~ x", by="k")
TABLE = MODEL.tidy()


def table(models=MODEL, **options):
    return lambda: tm.regression_table(models, **options)


test_refusals = refusals(
    {
        tm.ArgumentError: {
            "must hold single fits": table({"a": [BATCH, BATCH]}),
            "stack tables first": table({"a": [TABLE, TABLE]}),
            "terms is empty": table(terms=[]),
            "notes must be a text": table(notes=3),
        },
        tm.ArgumentTypeError: {
            "labels must be a dict": table(labels=["x"]),
            "drop must be a name": table(drop=3),
            "file must be a path": table(file=3),
        },
        tm.DataError: {
            "several columns named 'term'": table(pd.concat([TABLE, TABLE.term], axis=1))
        },
        tm.NotFoundError: {"no column 'term'": table(TABLE.rename(columns={"term": "name"}))},
    }
)
