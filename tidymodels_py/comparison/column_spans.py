"""Write columns in terms of a design's, to see what lies in its span."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, dot
from ..design.design import Design, Outcome
from ..design.matrix import column_of, gather
from ..design.parts import Parts
from ..fit_arrays import FitArrays
from ..fitting.fitted import FormulaFits
from ..models.absorbed import AbsorbedLinear
from ..models.linear import LINEAR
from ..solvers.solve import solve


class Coordinates(NamedTuple):
    """(G, columns, targets) coefficients, and (G, targets) whether they fit exactly."""

    shares: Floats
    inside: Bools


def _within_strata(design: Design, targets: Sequence[Floats]) -> tuple[Design, list[Floats]]:
    """Take the first row of its stratum from each row, since a baseline hazard fits any level."""
    cells = design.strata
    first = np.append(cells.order[cells.starts[cells.sizes > 0]], 0)
    first = first[np.where(cells.member, np.cumsum(cells.sizes > 0)[cells.codes] - 1, -1)]
    x = gather(design.columns, slice(None), first.shape)
    columns = [column_of(values - values[first]) for values in x]
    return replace(design, columns=columns), [values - values[first] for values in targets]


def regressions(design: Design, targets: Sequence[Floats], n_jobs: int | None) -> list[FitArrays]:
    """Regress values of the table's rows on a design's columns and effects, without weights."""
    plain = replace(
        design,
        sample=replace(
            design.sample, offset=None, weights=None, counts=None, groups=design.sample.weighted
        ),
        changed=[],
        parts=Parts(absorbed=design.parts.absorbed),
    )
    designs = [replace(plain, outcome=Outcome("", values)) for values in targets]
    least_squares = AbsorbedLinear() if design.parts.absorbed else LINEAR
    return solve(designs, least_squares, n_jobs=n_jobs, progress=False)


def coordinates(design: Design, targets: Sequence[Floats], n_jobs: int | None) -> Coordinates:
    """Write values of the table's rows in terms of a design's columns. An aliased one gets 0."""
    if design.outcome.time is not None:
        design, targets = _within_strata(design, targets)
    records, rows = regressions(design, targets, n_jobs), design.sample.weighted
    inside = []
    for values, fits in zip(targets, records, strict=True):
        # What is left is measured against the spread, with room for the rounding of a large mean.
        allowed = 1e-12 * fits.null_deviance + 1e-26 * rows.sum(values * values)
        inside.append(~(fits.deviance > allowed))
    shares = np.nan_to_num(np.stack([fits.coef for fits in records], axis=-1))
    return Coordinates(shares, np.stack(inside, axis=-1))


def own_coordinates(fitted: FormulaFits, n_jobs: int | None) -> Floats:
    """Return (G, columns, columns): each column of a fit in terms of those that it estimated."""
    design, aliased = fitted.design, fitted.fits.aliased_columns
    result = np.eye(aliased.shape[1]) * ((design.slots >= 0) & ~aliased)[:, None]
    if (which := np.flatnonzero(aliased.any(axis=0))).size:
        columns = [design.columns[j] for j in which]
        values = gather(columns, slice(None), design.sample.groups.codes.shape)
        found = coordinates(design, list(values), n_jobs).shares
        result[..., which] = np.where(aliased[:, None, which], found, result[..., which])
    return result


def dependencies(fitted: FormulaFits, n_jobs: int | None) -> Bools:
    """Return [g, k, j]: whether column j is aliased, and is made in part of column k."""
    fits = fitted.fits
    first = fits.layout.first_of_column
    # A share over its column's standard error is free of that column's units.
    precision = np.nan_to_num(dot(fits.root, fits.root)[:, first] ** -0.5, posinf=0)
    sizes = np.abs(own_coordinates(fitted, n_jobs)) * precision[..., None]
    return (sizes > 1e-7 * sizes.max(axis=1, keepdims=True)) & fitted.fits.aliased_columns[:, None]
