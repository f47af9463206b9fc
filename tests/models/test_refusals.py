"""Options and formulas that a type of model cannot take are refused by name."""

import numpy as np

import tidymodels_py as tm
from tests.support.refusals import refusals
from tests.support.simulated import DATA
from tidymodels_py.models.linear import LINEAR


def fit(formula, data=DATA, **options):
    return lambda: tm.fit(data, formula, **options)


def exported(formula, **options):
    return lambda: tm.fit(DATA, formula, **options).to_statsmodels()


test_refusals = refusals(
    {
        tm.ArgumentError: {
            "reference has no meaning for Surv": fit("Surv(time, event) ~ x", reference=0),
            "reference has no meaning for the counts": fit(
                "cbind(count, room) ~ x", family="binomial", reference=0
            ),
            "is complete; leave family and link out": fit("y ~ x", model=LINEAR, family="poisson"),
            "or a statsmodels family": fit("y ~ x", family=3),
            "multinomial model takes no offset": fit("k ~ x + offset(w)", model="mnlogit"),
            "takes no other family": fit("count ~ x", model="negative_binomial", family="poisson"),
            "needs a binomial family": fit("k ~ x", model="one_vs_rest", family="poisson"),
            "ordinal model has no reference": fit("grade ~ x", model="ordinal", reference="good"),
        },
        tm.FormulaError: {
            "cannot take absorbed effects": fit("grade ~ x | id", model="ordinal"),
            "no model here can take": fit("Surv(time, event) ~ x + (1 | id)"),
            "strata() needs a Surv() outcome": fit("y ~ x + strata(k)"),
            "The thresholds are the intercept": fit("grade ~ 0 + x", model="ordinal"),
            "Leave model out, and write instruments": fit("y ~ x", model="two_stage"),
        },
        tm.DataError: {
            "has 2 columns. Only a binomial model": fit("cbind(count, room) ~ x", family="poisson"),
            "is text, so the order": fit("k ~ x", model="ordinal"),
        },
        tm.FitError: {
            "there are no complete rows": fit("k ~ x", DATA.assign(x=np.nan), model="one_vs_rest"),
        },
        tm.UnsupportedModelError: {
            "no counterpart of this Firth": exported("event ~ x", model="firth"),
            "no counterpart of this two-stage": exported("y ~ 1 | x ~ w"),
            "no counterpart of this weighted": exported("k ~ x", model="mnlogit", weights="room"),
            "PHReg has no weights": exported("Surv(time, event) ~ x", weights="w"),
        },
    }
)
