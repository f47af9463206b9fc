"""Comparisons that would mean nothing are refused."""

import statsmodels.formula.api as smf

import tidymodels_py as tm
from tests.support.refusals import refusals
from tests.support.simulated import DATA


def anova(*formulas, type=1, **options):
    return lambda: tm.anova(*(tm.fit(DATA, own, **options) for own in formulas), type=type)


test_refusals = refusals(
    {
        tm.ArgumentError: {
            "type is for the terms of one model": anova("y ~ 1", "y ~ x", type=2),
            "need the same offset": anova("event ~ offset(w)", "event ~ w + x", model="firth"),
            "callable model takes no groups": lambda: tm.subgroups(
                DATA, "y ~ x", "x", "k", by="room", model=smf.ols
            ),
        },
        tm.DataError: {
            "only gaps": lambda: tm.subgroups(DATA.assign(k=None), "y ~ x", "x", "k"),
            "outcome": anova("k ~ 1", "grade ~ x", model="mnlogit"),
        },
    }
)
