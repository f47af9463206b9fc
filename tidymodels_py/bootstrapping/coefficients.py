"""Read replicates' coefficients as the full fit means them: NaN if unknown, inf if separated."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array, Bools, Floats
from ..fit_arrays import FitArrays
from ..fitting.fitted import FormulaFits
from ..verbs.estimability import Dependencies
from .same_columns import signs


@dataclass(eq=False)
class ReplicateCoefficients:
    """Reads the samples of one part of the full fit."""

    full: FormulaFits

    def _tiled(self, values: Array, fits: FitArrays) -> Array:
        return np.tile(values, (len(fits) // len(self.full.fits), 1))

    def _confounded(self, fitted: FormulaFits) -> Bools:
        """Return the coefficients that take up the effect of a term that a sample aliases."""
        fits, first = fitted.fits, fitted.fits.layout.first_of_column
        aliased, expected = (
            fits.aliased_columns,
            self._tiled(np.isnan(self.full.fits.coef[:, first]), fits),
        )
        tied = np.zeros(aliased.shape, dtype=bool)
        new = aliased & ~expected
        if new.any() and (found := Dependencies.of(fitted)) is not None:
            ids = np.flatnonzero(found.place >= 0)
            # There is one combination for each aliased column, in their order.
            column = np.argsort(~aliased[ids], axis=1, kind="stable")[:, : found.null.shape[1]]
            counts = np.take_along_axis(new[ids], column, axis=1)
            tied[ids] = ((found.null != 0) & counts[..., None]).any(axis=1)
        # A prepared sample may estimate more than the full fit does, which is another model.
        more = expected & ~np.isnan(fits.coef[:, first])
        return (tied | more.any(axis=1, keepdims=True))[:, fits.layout.column]

    def _on_full_slots(self, fitted: FormulaFits, values: Floats) -> Floats:
        """Move the values of samples that lack an outcome level to the full fit's slots."""
        fits, full = fitted.fits, self.full.fits
        local, full_local = fitted.design.outcome.local, self.full.design.outcome.local
        if local is None or full_local is None:
            return values
        place = {name: i for i, name in enumerate(full.names)}
        own = np.array([*(place.get(name, -1) for name in fits.names), -1])[fits.term]
        wanted = full.term
        if fits.level is not None and full.level is not None:
            own = np.where(own < 0, -1, own * len(full.levels) + fits.level)
            wanted = np.where(wanted < 0, -1, wanted * len(full.levels) + full.level)
            baseline = np.broadcast_to(full_local.table[:, :1], (len(full), 1))
            own = np.where(local.table[:, :1] == self._tiled(baseline, fits), own, -1)
        wanted = self._tiled(wanted, fits)
        odd = np.flatnonzero((own != wanted).any(axis=1))
        same = (wanted[odd, :, None] == own[odd, None, :]) & (own[odd, None, :] >= 0)
        moved = np.take_along_axis(values[odd], same.argmax(axis=2), axis=1)
        values[odd] = np.where(same.any(axis=2), moved, np.nan)
        return values

    def values(self, fitted: FormulaFits) -> Floats:
        """Return the (samples, groups, K) coefficients."""
        fits, full = fitted.fits, self.full.fits
        if not fits.coef.size:
            return fits.coef.reshape(len(fits) // len(full), *full.coef.shape)
        values = np.where(self._confounded(fitted), np.nan, fits.estimates)
        values *= signs(fitted.design, self.full.design)[:, fits.layout.column]
        return self._on_full_slots(fitted, values).reshape(-1, *full.coef.shape)
