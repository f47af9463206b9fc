"""The reader for statsmodels' OrderedModel."""

from typing import Any

import numpy as np
import pandas as pd

from .. import links
from ..arrays import Floats
from ..design.values import plain_levels
from ..errors import UnsupportedModelError, listing
from ..families import Ordinal
from ..model import Model
from .designs import ModelRows
from .outcomes import class_design
from .reconcile import Estimates, covariance_of, reconciled

#: The link that each of scipy's distributions gives.
_LINKS = {
    "logistic": links.Logit(),
    "norm": links.Probit(),
    "gumbel_l": links.CLogLog(),
    "gumbel_r": links.LogLog(),
}


def read_ordered(result: Any) -> Model:
    """Read an OrderedModel result, with the thresholds on their own scale."""
    model, rows = result.model, ModelRows(result.model)
    name = getattr(model.distr, "name", None)
    if name not in _LINKS or not type(model.distr).__module__.startswith("scipy."):
        raise UnsupportedModelError(
            f"An OrderedModel's distr must be one of scipy's {listing(_LINKS)}; "
            f"got {type(model.distr).__name__}."
        )
    levels = plain_levels(pd.Index(model.labels))
    design, positions = class_design(rows, model.endog, levels, implied_intercept=True)

    # statsmodels keeps the first threshold, and then the logarithms of the differences.
    params, slopes = np.asarray(result.params, dtype=float), len(positions)
    order = np.append(positions, np.arange(slopes, len(params)))
    steps = np.exp(params[slopes + 1 :])
    coef = np.append(params[positions], params[slopes] + np.append(0, np.cumsum(steps)))

    def cov() -> Floats:
        slope = np.eye(len(params))
        slope[slopes:, slopes:] = np.tri(len(steps) + 1) * np.append(1, steps)
        return slope @ covariance_of(result)[np.ix_(order, order)] @ slope.T

    return reconciled(result, design, Ordinal(_LINKS[name]), Estimates(coef, cov, order))
