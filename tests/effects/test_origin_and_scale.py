"""Shifting or scaling a predictor changes no prediction, effect or error."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tidymodels_py as tm

CUBIC, QUARTIC = "t + I(t^2) + I(t^3)", "t + I(t^2) + I(t^3) + I(t^4)"


def panel(seed):
    rng = np.random.default_rng(seed)
    t = rng.integers(-12, 13, 600) + seed * rng.random(600)
    y = np.sin(t / 5) + rng.logistic(size=600)
    grade = np.digitize(y, [-1, 1])
    return pd.DataFrame(
        {"t": t, "y": y, "high": y > 0, "grade": grade, "firm": np.arange(600) % 40}
    )


@pytest.mark.parametrize("robust", [{}, {"cov_type": "HC1"}, {"cluster": "firm"}])
@pytest.mark.parametrize(
    ("seed", "shift", "scale"), [(0, 2000, 1), (1, 1990, 365.25), (1, 0, 1e-6)]
)
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ t + I(t^2)", {}),
        (f"high ~ {CUBIC}", {"family": "binomial"}),
        (f"high ~ {QUARTIC}", {"family": "binomial"}),
        ("grade ~ t + I(t^2)", {"model": "mnlogit"}),
        ("grade ~ t + I(t^2)", {"model": "ordinal"}),
    ],
)
def test_origin_and_scale_change_nothing(formula, options, seed, shift, scale, robust):
    data = panel(seed)
    moved = data.assign(t=(data.t + shift) * scale)
    plain, far = (tm.fit(d, formula, **options, **robust) for d in (data, moved))
    names = ["estimate", "std_error"]
    for call, factor in (
        (tm.predictions, 1),
        (tm.average_predictions, 1),
        (tm.average_effects, scale),
    ):
        assert_allclose(call(far)[names] * factor, call(plain)[names], rtol=1e-4)
