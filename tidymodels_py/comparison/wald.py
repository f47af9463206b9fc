"""Joint Wald tests, for fits whose covariance is not the likelihood's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints, transposed
from ..fit_arrays import FitArrays
from ..fitting.fitted import FormulaFits
from ..solvers.small_matrices import upper_inverse
from ..stats.coefficients import coefficient_df, standard_errors, wald
from ..stats.joint import chi_squared, estimated_root
from .terms import term_of_slot


def p_values(fits: FitArrays) -> Floats:
    """Return the (G, K) p-values of the single coefficients."""
    return wald(fits.estimates, standard_errors(fits), coefficient_df(fits))["p_value"]


def whitening_of(fits: FitArrays) -> Floats:
    """Return S with S'S the information, and with zeros for what was not estimated."""
    missing = np.isnan(fits.coef)
    return (
        np.linalg.inv(fits.root + np.eye(missing.shape[1]) * missing[:, None]) * ~missing[:, None]
    )


class Effects(NamedTuple):
    """What each coefficient adds to those before it, in the order of the terms.

    Row j of the (G, K, K) `triangle` measures slot ``order[j]`` together with later ones only.
    """

    order: Ints
    term: Ints
    values: Floats
    triangle: Floats
    inverse: Floats

    def fit(self, count: int) -> Floats:
        """Return the (G, K) coefficients of a quadratic deviance with the first `count` only."""
        coef = (self.inverse[..., :count] @ self.values[:, :count, None])[..., 0]
        return coef[:, np.argsort(self.order)]


def sequential_effects(fitted: FormulaFits) -> Effects:
    """Return a formula's effects, as R's ``effects`` does."""
    fits, term = fitted.fits, term_of_slot(fitted.design, fitted.fits)
    order, missing = np.argsort(term, kind="stable"), np.isnan(fits.coef)
    square = whitening_of(fits) + np.eye(len(term)) * missing[:, None]
    whole = np.asarray(np.linalg.qr(square[..., order], mode="r"))
    r = whole * ~missing[:, order, None]
    values = (r @ np.nan_to_num(fits.coef)[:, order, None])[..., 0]
    return Effects(order, term[order], values, r, upper_inverse(whole))


def in_sequence(fits: FitArrays, effects: Effects, terms: Sequence[int], df: Floats) -> Floats:
    """Test what each of some terms adds to those before it. `df` and the result are (G, terms)."""
    root = effects.triangle @ estimated_root(fits)[:, effects.order]
    owns = (effects.term == t for t in terms)
    tests = [
        chi_squared(effects.values[:, own], root[:, own], df[:, i]) for i, own in enumerate(owns)
    ]
    return np.stack(tests, axis=1)


def _for_slots(fits: FitArrays, shares: Floats, equations: Floats) -> Floats:
    """Turn combinations of columns, in (M, any) combinations of equations, into those of slots."""
    return fits.layout.from_runs(np.kron(equations[None], shares))


def of_span(fits: FitArrays, shares: Floats, shift: Floats | None, df: Floats) -> Floats:
    """Test that the fit lies in a smaller model, which has `df` fewer coefficients.

    That model has the (G, columns, any) combinations `shares` of the estimated columns, and an
    extra offset of the (G, columns) combination `shift`.
    """
    coef, size = np.nan_to_num(fits.coef), fits.coef.shape[1]
    each = np.eye(fits.layout.equations)
    if shift is not None:
        coef = (
            coef
            - _for_slots(
                fits, shift[..., None], fits.layout.offset * each.sum(axis=1, keepdims=True)
            )[..., 0]
        )
    whitening, missing = whitening_of(fits), np.isnan(fits.coef)
    allowed = whitening @ _for_slots(fits, shares, each)
    allowed = np.nan_to_num(allowed / np.linalg.norm(allowed, axis=1, keepdims=True))
    # The directions to test are those that neither the smaller model nor a missing slot reaches.
    taken = np.concatenate([allowed, np.eye(size) * missing[:, None]], axis=2)
    directions = transposed(np.linalg.svd(taken, full_matrices=False)[0])[:, ::-1]
    most = int(np.nan_to_num(df).max(initial=0))
    contrasts = (directions[:, :most] * (np.arange(most) < df[:, None])[..., None]) @ whitening
    return chi_squared((contrasts @ coef[..., None])[..., 0], contrasts @ estimated_root(fits), df)
