"""statsmodels' OrderedModel."""

from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...data.values import plain_levels
from ...errors import UnsupportedModelError, listing
from ...fitting.fitted import FormulaFits
from ...models import links
from ...models.ordinal import Ordinal
from .covariances import Estimates, covariance_of
from .designs import ModelRows
from .outcomes import class_design
from .reconcile import checked_fit

#: The link that each of scipy's distributions gives.
_LINKS = {
    "logistic": links.Logit(),
    "norm": links.Probit(),
    "gumbel_l": links.CLogLog(),
    "gumbel_r": links.LogLog(),
}


def read_ordered(result: Any) -> FormulaFits:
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

    params, slopes = np.asarray(result.params, dtype=float), len(positions)
    order = np.append(positions, np.arange(slopes, len(params)))
    coef = np.append(params[positions], model.transform_threshold_params(params)[1:-1])
    return checked_fit(result, design, Ordinal(_LINKS[name]), Estimates(coef, order, _covariance))


def _covariance(result: Any) -> Floats:
    """statsmodels estimates the first threshold, and then the logarithms of the differences."""
    params, slopes = np.asarray(result.params, dtype=float), result.model.exog.shape[1]
    steps, slope = np.append(1, np.exp(params[slopes + 1 :])), np.eye(len(params))
    slope[slopes:, slopes:] = np.tri(len(steps)) * steps
    return slope @ covariance_of(result) @ slope.T
