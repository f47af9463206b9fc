"""Turn one of our fits into a statsmodels result."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from ..errors import FitError, UnsupportedModelError
from ..model import Part
from .families import statsmodels_family


def to_statsmodels(part: Part) -> Any:
    """Refit a single fit in statsmodels, on its complete rows and estimable terms."""
    import statsmodels.api as sm

    fits, design, family = part.fits, part.design, part.fits.family
    if fits.failed[0]:
        raise FitError(f"This fit failed: {fits.message[0]}")
    sample, size = design.sample, len(design.columns)
    rows = sample.weighted.order
    kept = np.flatnonzero(~np.isnan(fits.coef[0, :size]))
    index, start = design.table.frame.index[rows], fits.coef[~np.isnan(fits.coef)]
    x = pd.DataFrame(
        design.rows.dense(rows)[:, kept], index, [fits.names[i] for i in fits.term[0, kept]]
    )
    y = pd.Series(design.outcome.values[rows], index, name=design.outcome.label)
    weights, offset = (None if a is None else a[rows] for a in (sample.weights, sample.offset))
    if family.kind == "linear":
        y = y if offset is None else y - offset
        options = {"hasconst": design.intercept}
        return (
            sm.OLS(y, x, **options) if weights is None else sm.WLS(y, x, weights, **options)
        ).fit()
    if family.kind == "glm":
        if sample.trials is not None and weights is not None:
            trials = sample.trials[rows]
            y = pd.DataFrame({"successes": y * trials, "failures": (1 - y) * trials})
            weights = weights / trials
        with warnings.catch_warnings():  # of links that can leave the range, which ours did not
            warnings.simplefilter("ignore", sm.tools.sm_exceptions.DomainWarning)
            model = sm.GLM(y, x, statsmodels_family(family), offset, var_weights=weights)
        return model.fit(start, scale="X2" if family.quasi else None, use_t=family.estimates_scale)
    if family.kind != "multinomial" or weights is not None:
        weighted = "weighted " * (weights is not None)
        raise UnsupportedModelError(f"statsmodels has no counterpart of this {weighted}{family}.")
    assert design.outcome.local is not None
    levels = [fits.levels[i] for i in design.outcome.local.table[0] if i >= 0]
    classes = pd.Series(pd.Categorical.from_codes(y, levels), index, name=y.name)
    return sm.MNLogit(classes, x).fit(start, disp=0)
