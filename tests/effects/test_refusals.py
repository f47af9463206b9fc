"""Questions that a fit cannot answer are refused with their cause."""

import numpy as np
import pytest

import tidymodels_py as tm
from tests.support.refusals import refusals
from tests.support.simulated import DATA
from tests.support.statsmodels_results import result_of

pytestmark = pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
MODEL = tm.fit(DATA, "y ~ x + k")


def drawn():
    return tm.bootstrap(DATA, "y ~ x + k", times=40, seed=0)


def vast_grid():
    values = np.arange(200.0)
    model = tm.fit(DATA, "y ~ x + w + time")
    return tm.marginal_means(model, {"x": values}, by={"w": values, "time": values})


def vast_average():
    model = tm.fit(DATA, "y ~ x + factor(id):factor(room):k:x")
    return tm.marginal_means(model, {"x": np.linspace(0, 1, 20_000)})


test_refusals = refusals(
    {
        tm.ArgumentError: {
            "at has no rows": lambda: tm.average_predictions(MODEL, DATA[["x"]].head(0)),
            "each for one contrast": lambda: tm.contrasts(drawn(), "k", p_adjust="holm"),
            "no joint test": lambda: tm.hypothesis(drawn(), "x = 0", joint=True),
        },
        tm.ArgumentTypeError: {"hypotheses must be text": lambda: tm.hypothesis(MODEL, [0])},
        tm.TooLargeError: {
            "A hypothesis may have 400": lambda: tm.hypothesis(MODEL, "x + " * 201 + "x"),
            "names, numbers and signs": lambda: tm.hypothesis(MODEL, "x + " * 2001 + "x"),
            "may have 5,000,000 combinations": vast_grid,
            "A reference grid may hold": vast_average,
        },
        tm.UnsupportedModelError: {
            "it has no covariance": lambda: tm.hypothesis(result_of("lasso"), "x = 0"),
        },
    }
)
