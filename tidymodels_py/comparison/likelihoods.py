"""Make fits' likelihoods comparable: a REML fit is repeated by maximum likelihood."""

from collections.abc import Sequence
from dataclasses import replace

from ..fitting.estimator import Estimator
from ..fitting.fitted import BatchFits, FormulaFits


def for_comparison(estimator: Estimator) -> Estimator:
    """Return the estimator whose likelihood can be set against that of other terms."""
    model_type = estimator.model_type.for_comparison
    if model_type == estimator.model_type:
        return estimator
    return replace(estimator, model_type=model_type)


def refitted(fitted: FormulaFits) -> FormulaFits:
    """Return one formula's fits with deviances that can be set against those of other terms."""
    if (estimator := for_comparison(fitted.estimator)) is fitted.estimator:
        return fitted
    (fits,) = estimator.refit(fitted.fits, [fitted.design], [fitted.fits.coef])
    return replace(fitted, fits=fits, estimator=estimator)


def comparable(model: BatchFits) -> BatchFits:
    """Return a model whose deviances can be set against those of other terms."""
    return replace(model, by_formula=[refitted(fitted) for fitted in model.by_formula])


def of_one_type(by_formula: Sequence[FormulaFits]) -> list[FormulaFits]:
    """Express any model that is a special case of another's type, as a linear one is, in it."""
    result = list(by_formula)
    for model_type in {fitted.fits.model_type for fitted in by_formula}:
        result = [replace(own, fits=model_type.as_special_case(own.fits)) for own in result]
    return result
