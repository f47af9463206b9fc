"""Turn one of our fits into a statsmodels result."""

import functools
from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Ints
from ...covariance.sandwich import Sandwich
from ...design.design import Design, Factor
from ...errors import FitError, UnsupportedModelError, check_choice
from ...fitting.fitted import FormulaFits
from ...stats.coefficients import covariance_root, test_df


def to_statsmodels(fitted: FormulaFits) -> Any:
    """Refit a single fit in statsmodels, on its complete rows and estimable terms."""
    fits, design = fitted.fits, fitted.design
    if fits.failed[0]:
        raise FitError(f"This fit failed: {fits.message[0]}")
    rows, estimated = design.sample.weighted.order, ~np.isnan(fits.coef[0])
    model, options = _model(fitted, rows)
    if isinstance(sandwich := fitted.estimator.covariance, Sandwich):
        options |= _covariance_options(sandwich, design, rows)
    result = model.fit(use_t=bool(np.isfinite(test_df(fits)[0])), **options)
    if fits.cov_type != "classical":  # statsmodels has other corrections for small samples
        root = covariance_root(fits)[0, estimated]
        result.cov_params_default[:] = root @ root.T
    if not fits.model_type.predicts_levels:
        result.t_test_pairwise = functools.partial(_pairwise, result, design.encoder.factors)
    return result


def _covariance_options(sandwich: Sandwich, design: Design, rows: Ints) -> dict[str, Any]:
    """Return options that give statsmodels' tests our degrees of freedom."""
    if sandwich.lags is not None:
        return {"cov_type": "HAC", "cov_kwds": {"maxlags": min(sandwich.lags, len(rows) - 1)}}
    if ways := [pd.factorize(way.codes[rows])[0] for way in sandwich.clusters(design)]:
        return {"cov_type": "cluster", "cov_kwds": {"groups": min(ways, key=np.max)}}
    return {"cov_type": sandwich.kind}


def _model(fitted: FormulaFits, rows: Ints) -> tuple[Any, dict[str, Any]]:
    """Return the statsmodels model of some rows, and the options that fit it."""
    fits, design = fitted.fits, fitted.design
    slots = fits.layout.first_of_column
    kept, index = ~np.isnan(fits.coef[0, slots]), design.table.frame.index[rows]
    names = [fits.names[i] for i in fits.term[0, slots[kept]]]
    x = pd.DataFrame(design.rows.dense(rows)[:, kept], index, names)
    y = pd.Series(design.outcome.values[rows], index, name=design.outcome.label)
    return fits.model_type.statsmodels_model(fits, design, y, x)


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
