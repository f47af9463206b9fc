"""What cannot be drawn is refused with a remedy."""

import numpy as np
import pandas as pd

import tidymodels_py as tm
from tests.support.refusals import refusals
from tests.support.simulated import DATA
from tests.support.statsmodels_results import result_of

MODEL, LOGIT = tm.fit(DATA, "y ~ x"), tm.fit(DATA, "event ~ x", family="binomial")
EMPTY = MODEL.tidy().assign(estimate=np.nan)
MANY = pd.DataFrame({"term": np.arange(601).astype(str), "estimate": -1.0, "std_error": 1.0})

test_refusals = refusals(
    {
        tm.ArgumentError: {
            "A table is binned already": lambda: tm.plot_binned_residuals(
                tm.binned_residuals(LOGIT), bins=5
            ),
            "49 panels; the most is 48": lambda: tm.plot_predictions(
                MODEL, tm.grid(x=[0, 1], w=range(49)), x="x", panel="w"
            ),
            "terms and drop leave no term": lambda: tm.plot_coefficients(
                MODEL, terms="x", drop="x"
            ),
            "writes up to 600 estimates": lambda: tm.plot_coefficients(MANY, numbers=True),
            "reference needs a model and x=": lambda: tm.plot_predictions(
                MODEL, tm.grid(x=[0, 1]), reference=0
            ),
            "threshold must be a number, 'youden'": lambda: tm.plot_roc(LOGIT, threshold="best"),
        },
        tm.DataError: {
            "none of these terms has an estimate": lambda: tm.plot_coefficients(EMPTY),
            "no term has a finite estimate": lambda: tm.plot_volcano(EMPTY),
            "Only some of the models are divided by": lambda: tm.plot_roc(
                [LOGIT, tm.fit(DATA, "event ~ x", by="room", family="binomial")]
            ),
            "no predictor before 'estimate'": lambda: tm.plot_predictions(
                tm.average_predictions(MODEL)
            ),
        },
        tm.UnsupportedModelError: {
            "needs fits of one outcome": lambda: tm.plot_confusion(
                tm.fit(DATA, ["event ~ x", "I(y > 0) ~ w"], family="binomial")
            ),
            "keeps its rows and formula": lambda: tm.plot_predictions(result_of("lasso"), x="x"),
        },
    }
)
