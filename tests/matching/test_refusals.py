"""Treatments and matched rows that cannot be read are refused."""

import numpy as np

import tidymodels_py as tm
from tests.support.refusals import refusals
from tests.support.simulated import DATA

ARMS = DATA.assign(arm=np.where(DATA.event, "drug", "placebo"))


def balance(matched, formula="event ~ x", data=DATA, **options):
    return lambda: tm.balance(data, matched, formula, **options)


test_refusals = refusals(
    {
        tm.ArgumentError: {
            "matched is grouped, but data is not": balance(DATA.groupby("k")),
            "as in treated='drug'": lambda: tm.match_propensity(ARMS, "arm ~ x"),
        },
        tm.FormulaError: {"no covariates to compare": balance(DATA, "event ~ 1")},
        tm.DataError: {
            ".weights of matched must be": balance(DATA.assign(**{".weights": -1.0})),
            "must be one column": balance(DATA, "cbind(event, room) ~ x"),
        },
        tm.NotFoundError: {"no group with 'k' = 'd'": balance(DATA.assign(k="d"), by="k")},
    }
)
