"""Fit a model again without some terms or rows, starting from what is known."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Bools, Floats, dot, transposed
from ..design.design import Design
from ..fits import Fits, Status
from ..groups import Groups
from ..model import Model
from ..solvers import newton
from ..solvers.sandwich import add_sandwich
from ..solvers.solve import solve
from ..stats.coefficients import standard_errors


def on_rows(design: Design, groups: Groups) -> Design:
    """Return the design on some of its rows, with the same coding."""
    return replace(design, sample=replace(design.sample, groups=groups))


def in_groups(design: Design, groups: Bools) -> Design:
    """Return the design with all but some groups emptied, so that they cost nothing."""
    return design if groups.all() else on_rows(design, design.sample.groups.keeping_groups(groups))


def chosen(where: Bools, new: Fits, old: Fits) -> Fits:
    """Pick each group's fit from one of two records of the same shape."""
    if where.all() or not where.any():
        return new if where.any() else old
    return Fits.stack([old, new]).take(np.arange(len(old)) + len(old) * where)


def start_from(fits: Fits, coef: Floats) -> Floats:
    """Return a start. The estimates of a fit that ran away are a worse one than none."""
    return np.where((fits.status < Status.NOT_CONVERGED)[:, None], np.nan_to_num(coef), 0.0)


def held_at_zero(fits: Fits, gone: Bools, coef: Floats) -> tuple[Floats, Floats]:
    """Return the nearest to `coef` with some (1 or G, K) slots at zero, and the rise in deviance.

    Both treat the deviance as quadratic: they are exact for least squares without aliasing.
    """
    slots = np.flatnonzero(gone.any(axis=0))
    coef = np.nan_to_num(coef)
    rows, own = fits.root[:, slots] * gone[:, slots, None], coef[:, slots] * gone[:, slots]
    pull = newton.solve(rows @ transposed(rows), own[..., None])
    moved = coef - (fits.root @ (transposed(rows) @ pull))[..., 0]
    return np.where(gone, 0.0, moved), dot(own, pull[..., 0])


def refit(
    model: Model, fits: Fits, designs: Sequence[Design], starts: Sequence[Floats]
) -> list[Fits]:
    """Fit variants of the design behind `fits` in one pass, with classical covariances."""
    options = {"n_jobs": model.n_jobs, "progress": model.progress}
    warm = [start_from(fits, start) for start in starts]
    records = solve(designs, fits.family, start=warm, **options)  # type: ignore[arg-type]
    # A start can be a trap where the likelihood is not concave, so a fit that stalls starts over.
    stalled = {
        i: where
        for i, (design, new) in enumerate(zip(designs, records, strict=True))
        if (
            where := ((new.status == Status.NOT_CONVERGED) | new.failed)
            & (design.sample.weighted.sizes > 0)
        ).any()
    }
    if stalled:
        again = [in_groups(designs[i], where) for i, where in stalled.items()]
        for i, cold in zip(stalled, solve(again, fits.family, **options), strict=True):  # type: ignore[arg-type]
            better = (cold.status < records[i].status) | (cold.deviance < records[i].deviance)
            records[i] = chosen(stalled[i] & better, cold, records[i])
    return records


def restore_covariance(model: Model, design: Design, fits: Fits) -> None:
    """Give a refit the sandwich covariance, if any, that `fit` was asked for."""
    spec = model.source
    if spec.cov_type is not None or spec.cluster is not None:
        cluster = None if spec.cluster is None else design.table.coded(str(spec.cluster))
        add_sandwich(design, fits, spec.cov_type, cluster, model.n_jobs)


def relative_change(before: Fits, after: Fits) -> Floats:
    """Return how far each estimate moves, as a share of its size."""
    move = np.abs(after.coef - before.coef)
    # Rounding in an estimate that is zero is no change.
    still = (
        move
        <= 1e-9
        * np.nan_to_num(standard_errors(before))
        * (before.status < Status.SATURATED)[:, None]
    )
    return np.where(still, 0.0, move / np.abs(before.coef))
