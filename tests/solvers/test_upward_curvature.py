"""A likelihood with a scale is not concave, and its information depends on the outcome's units."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tidymodels_py as tm
from tidymodels_py.models.likelihood import LikelihoodModel


@dataclass(frozen=True)
class Normal(LikelihoodModel):
    auxiliary_terms = ("log_scale",)

    def row_terms(self, y, eta):
        scale = np.exp(eta[:, :, 1:])
        z = (y - eta[:, :, :1]) / scale
        score, information = [z / scale, z**2 - 1], [scale**-2, 2 * z / scale, 2 * z**2]
        deviance = z**2 + np.log(2 * np.pi * scale**2)
        return deviance, np.concatenate(score, axis=2), np.concatenate(information, axis=2)


@pytest.mark.parametrize("unit", [1e-6, 1e-3, 1, 1e4, 1e9])
def test_maximum_likelihood_finds_least_squares(cars, unit):
    cars["mpg"] *= unit
    ours, linear = tm.fit(cars, "mpg ~ wt + hp", model=Normal()), tm.fit(cars, "mpg ~ wt + hp")
    assert_allclose(ours.tidy().estimate[:3], linear.tidy().estimate, 1e-7)
    assert_allclose(ours.tidy().std_error[:3], linear.tidy().std_error * np.sqrt(29 / 32), 1e-5)
    assert_allclose(ours.glance().aic, linear.glance().aic)
    assert (tm.drop1(ours).statistic > 0).all()  # with no warning, though a deviance is negative
