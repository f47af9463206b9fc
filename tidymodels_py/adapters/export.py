"""Turn one of our fits into a statsmodels result."""

import functools
import warnings
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Ints
from ..design.design import Factor
from ..errors import FitError, UnsupportedModelError, check_choice
from ..model import Part
from ..stats.coefficients import covariance_root, test_df
from .families import statsmodels_family


def to_statsmodels(part: Part) -> Any:
    """Refit a single fit in statsmodels, on its complete rows and estimable terms."""
    fits, design = part.fits, part.design
    if fits.failed[0]:
        raise FitError(f"This fit failed: {fits.message[0]}")
    rows, estimated = design.sample.weighted.order, ~np.isnan(fits.coef[0])
    model, options = _model(part, rows)
    if fits.cov_type != "classical":
        options["cov_type"] = fits.cov_type
        if part.spec.cluster is not None:
            clusters = design.table.coded(str(part.spec.cluster)).codes[rows]
            options.update(cov_type="cluster", cov_kwds={"groups": pd.factorize(clusters)[0]})
    result = model.fit(use_t=bool(np.isfinite(test_df(fits)[0])), **options)
    if fits.cov_type != "classical":  # statsmodels has other corrections for small samples
        root = covariance_root(fits)[0, estimated]
        result.cov_params_default[:] = root @ root.T
    if not fits.family.has_classes:
        result.t_test_pairwise = functools.partial(_pairwise, result, design.encoder.factors)
    return result


def _model(part: Part, rows: Ints) -> tuple[Any, dict[str, Any]]:
    """Return the statsmodels model of some rows, and the options that fit it."""
    import statsmodels.api as sm

    fits, design, family, sample = part.fits, part.design, part.fits.family, part.design.sample
    kept = np.flatnonzero(~np.isnan(fits.coef[0, : len(design.columns)]))
    index, start = design.table.frame.index[rows], fits.coef[~np.isnan(fits.coef)]
    x = pd.DataFrame(
        design.rows.dense(rows)[:, kept], index, [fits.names[i] for i in fits.term[0, kept]]
    )
    y = pd.Series(design.outcome.values[rows], index, name=design.outcome.label)
    weights, offset = (None if a is None else a[rows] for a in (sample.weights, sample.offset))
    if family.kind == "linear":
        y = y if offset is None else y - offset
        if weights is None:
            return sm.OLS(y, x, hasconst=design.intercept), {}
        return sm.WLS(y, x, weights, hasconst=design.intercept), {}
    if family.kind == "glm":
        if sample.trials is not None and weights is not None:
            trials = sample.trials[rows]
            y = pd.DataFrame({"successes": y * trials, "failures": (1 - y) * trials})
            weights = weights / trials
        with warnings.catch_warnings():  # of links that can leave the range, which ours did not
            warnings.simplefilter("ignore", sm.tools.sm_exceptions.DomainWarning)
            model = sm.GLM(y, x, statsmodels_family(family), offset, var_weights=weights)
        return model, {"start_params": start, "scale": "X2" if family.quasi else None}
    if family.kind != "multinomial" or weights is not None:
        weighted = "" if weights is None else "weighted "
        raise UnsupportedModelError(f"statsmodels has no counterpart of this {weighted}{family}.")
    assert design.outcome.local is not None
    levels = [fits.levels[i] for i in design.outcome.local.table[0] if i >= 0]
    classes = pd.Series(pd.Categorical.from_codes(y, levels), index, name=y.name)
    return sm.MNLogit(classes, x), {"start_params": start, "disp": 0}


def _pairwise(
    result: Any,
    factors: dict[str, Factor],
    term_name: str,
    method: Any = "hs",
    alpha: float = 0.05,
    factor_labels: list[str] | None = None,
) -> Any:
    """Compare all levels of a factor, as ``t_test_pairwise`` does for a result with a formula."""
    from statsmodels.stats.contrast import MultiCompResult, t_test_multi

    check_choice("term_name", term_name, factors)
    factor, names = factors[term_name], np.array(result.model.exog_names)
    column = "{}[{}]" if factor.baseline is None else "{}[T.{}]"
    coding = np.array([names == column.format(term_name, v) for v in factor.levels], dtype=float)
    present = coding.sum(axis=1) > 0
    if not present.any():
        raise UnsupportedModelError(
            f"t_test_pairwise needs a main effect of {term_name} with treatment contrasts."
        )
    if factor.baseline is not None:
        present[factor.baseline] = True
    levels = np.array(factor.levels)[present] if factor_labels is None else factor_labels
    first, second = np.triu_indices(present.sum(), 1)
    labels = [f"{levels[b]}-{levels[a]}" for a, b in zip(first, second, strict=True)]
    contrasts = coding[present][second] - coding[present][first]
    table = t_test_multi(result, contrasts, method, alpha, contrast_names=labels)
    return MultiCompResult(
        result_frame=table,
        contrasts=contrasts,
        term=term_name,
        contrast_labels=labels,
        term_encoding_matrix=coding[present][:, coding.any(axis=0)],
    )
