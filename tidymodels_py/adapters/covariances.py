"""Read how a statsmodels result's robust covariance was made, so that a refit can have the same."""

from typing import Any

import numpy as np
import pandas as pd

from ..design.values import Coded
from ..model import Part
from ..solvers.sandwich import COV_TYPES


def sandwich_of(result: Any, part: Part) -> tuple[str, Coded | None] | None:
    """Return the type and clusters of the nearest sandwich, or None if there is none."""
    kind = str(result.cov_type).upper()
    if kind in COV_TYPES:
        # Outside least squares, statsmodels computes HC0 whatever it is asked for.
        return (kind if part.fits.family.kind == "linear" else "HC0"), None
    if kind != "CLUSTER" or np.ndim(labels := result.cov_kwds["groups"]) != 1:
        return None
    groups = part.design.sample.groups
    codes = np.full(len(groups.codes), -1)
    codes[groups.order], levels = pd.factorize(np.asarray(labels))
    return "HC1", Coded("of the model", codes, list(levels))
