"""What a callable model cannot do is refused by name."""

import pickle
import threading

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import tidymodels_py as tm
from tests.support.refusals import refusals
from tests.support.simulated import DATA


class Opaque:
    """A result that only its own `tidy` can read, and that cannot be pickled."""

    def __init__(self, formula, data):
        self.lock = threading.Lock()


class Untidy(Opaque):
    pass


tm.tidy.register(Opaque, lambda model, **options: pd.DataFrame({"term": ["x"], "estimate": 1.0}))
tm.tidy.register(Untidy, lambda model, **options: [1])


def fit(formula="y ~ x", model=smf.ols, data=DATA, **options):
    return tm.fit(data, formula, model=model, **options)


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_a_batch_without_a_fit_has_no_covariance():
    with pytest.raises(tm.FitError, match="No fit of the batch succeeded"):
        fit(data=DATA.assign(y=np.nan), by="k").vcov()


test_refusals = refusals(
    {
        tm.UnsupportedModelError: {
            "one at a time": lambda: tm.sensitivity(fit(by="k")),
            "cannot be pickled": lambda: pickle.dumps(fit(model=Opaque)),
            "made no statsmodels result": lambda: fit(model=Opaque).to_statsmodels(),
        },
        tm.DataError: {
            "index without repeats": lambda: tm.sensitivity(fit(data=DATA.set_axis(DATA.id.values)))
        },
        tm.ArgumentTypeError: {"must return a pandas DataFrame": lambda: fit(model=Untidy).tidy()},
        tm.TidyModelsError: {
            "cannot add offset()": lambda: fit(model=lambda f, d: smf.ols(f + " + offset(w)", d)),
            "would model the outcome's first level": lambda: fit(
                "arm ~ x",
                lambda f, d: smf.glm(f"{f}", d, family=sm.families.Binomial()),
                DATA.assign(arm=np.where(DATA.event, "b", "a")),
            ),
            "other rows": lambda: fit("y ~ x.rank()").result.predict(DATA.head(3)),
        },
    }
)
