"""Survival curves and tests that cannot be made are refused."""

import tidymodels_py as tm
from tests.support.refusals import refusals
from tests.support.simulated import DATA

COX = tm.fit(DATA, "Surv(time, event) ~ x")

test_refusals = refusals(
    {
        tm.ArgumentError: {
            "newdata was given twice": lambda: tm.survival_curves(COX, DATA, newdata=DATA)
        },
        tm.DataError: {
            "newdata has no rows": lambda: tm.survival_curves(COX, DATA.head(0)),
            "has no terms to test": lambda: tm.ph_test(tm.fit(DATA, "Surv(time, event) ~ 1")),
        },
        tm.FormulaError: {
            "its levels differ between the groups": lambda: tm.survival_curves(
                DATA, "Surv(time, event) ~ cut(x, 2)", by="k"
            ),
        },
    }
)
