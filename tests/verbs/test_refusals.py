"""The verbs refuse arguments that contradict each other."""

import statsmodels.formula.api as smf

import tidymodels_py as tm
from tests.support.refusals import refusals
from tests.support.simulated import DATA
from tests.support.statsmodels_results import result_of

MODEL = tm.fit(DATA, "y ~ x + k")
BOTH = {"data": DATA, "newdata": DATA}


def pairs():
    return smf.ols("y ~ k", DATA).fit().t_test_pairwise("k")


test_refusals = refusals(
    {
        tm.ArgumentError: {
            "Pass data or newdata": lambda: tm.augment(MODEL, **BOTH),
            "or newdata, not both": lambda: tm.augment([MODEL], **BOTH),
            "data or newdata, not both": lambda: tm.fit(DATA, "y ~ x", model=smf.ols).augment(
                **BOTH
            ),
            "adjusted already": lambda: tm.tidy([pairs()], p_adjust="holm"),
            "keeps 95% intervals only": lambda: tm.tidy(pairs(), conf_int=True, conf_level=0.9),
            "type_residuals": lambda: tm.augment(result_of("zip"), type_residuals="pearson"),
        },
        tm.ArgumentTypeError: {"table must be a DataFrame": lambda: tm.broom_names(MODEL)},
    }
)
