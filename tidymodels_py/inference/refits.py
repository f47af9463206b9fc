"""Fit a model again without some terms or rows, starting from what is known."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Bools, Floats, dot, transposed
from ..design.design import Design
from ..families import Family
from ..fits import Fits, Status
from ..groups import Groups
from ..model import Model, Part
from ..solvers import newton
from ..solvers.sandwich import add_sandwich
from ..solvers.solve import solve
from ..stats.coefficients import standard_errors

_LOG_CONCAVE = ("logit", "probit", "cloglog", "loglog")
# Besides these, a canonical link always gives a concave likelihood.
_CONCAVE_LINKS = {
    "binomial": _LOG_CONCAVE,
    "ordinal": _LOG_CONCAVE,
    "multinomial": ("logit",),
    "gamma": ("log",),
    "negative_binomial": ("log",),
}


def has_one_peak(family: Family) -> bool:
    """Return whether the likelihood is known to be concave, so that all starts end alike."""
    links = _CONCAVE_LINKS.get(family.name, ())
    return family.link == family.canonical_link or str(family.link) in links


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


def least_squares_without(fits: Fits, gone: Bools) -> Fits:
    """Return linear fits, none of them aliased, without some (G, K) slots. No row is read."""
    coef, rise = held_at_zero(fits, gone, fits.coef)
    rows = (fits.root * gone[..., None])[:, gone.any(axis=0)]
    taken = fits.root @ transposed(rows) @ newton.solve(rows @ transposed(rows), rows)
    return replace(
        fits.take(np.arange(len(fits))),
        term=np.where(gone, -1, fits.term),
        coef=np.where(gone | np.isnan(fits.coef), np.nan, coef),
        root=(fits.root - taken) * ~gone[..., None],
        rank=fits.rank - (gone & ~np.isnan(fits.coef)).sum(axis=1),
        deviance=fits.deviance + rise,
        pearson=fits.pearson + rise,
    )


def refit(
    model: Model, fits: Fits, designs: Sequence[Design], starts: Sequence[Floats]
) -> list[Fits]:
    """Fit variants of the design behind `fits` in one pass, with classical covariances."""

    def solved(designs: Sequence[Design], start: list[Floats] | None) -> list[Fits]:
        return solve(
            designs, fits.family, start=start, n_jobs=model.n_jobs, progress=model.progress
        )

    # The estimates of a fit that ran away are a worse start than none.
    sound = (fits.status < Status.NOT_CONVERGED)[:, None]
    starts = [np.where(sound, np.nan_to_num(start), 0.0) for start in starts]
    # Where a start could lead to another peak than `fit` finds, it is only the second resort.
    warm_first = has_one_peak(fits.family)
    records = solved(designs, starts if warm_first else None)
    stalled = {}
    for i, (design, new) in enumerate(zip(designs, records, strict=True)):
        where = (new.status == Status.NOT_CONVERGED) | new.failed
        if (where := where & (design.sample.weighted.sizes > 0)).any():
            stalled[i] = where
    if stalled:
        again = [in_groups(designs[i], where) for i, where in stalled.items()]
        others = solved(again, None if warm_first else [starts[i] for i in stalled])
        for i, other in zip(stalled, others, strict=True):
            better = (other.status < records[i].status) | (other.deviance < records[i].deviance)
            records[i] = chosen(stalled[i] & better, other, records[i])
    return records


def restore_covariance(part: Part, design: Design, fits: Fits) -> None:
    """Give a refit the sandwich covariance, if any, that `fit` was asked for."""
    spec = part.spec
    if spec.cov_type is not None or spec.cluster is not None:
        cluster = None if spec.cluster is None else design.table.coded(str(spec.cluster))
        add_sandwich(design, fits, spec.cov_type, cluster, spec.n_jobs)


def relative_change(before: Fits, after: Floats) -> Floats:
    """Return how far each estimate moves, as a share of its size."""
    move = np.where(after == before.estimates, 0, np.abs(after - before.estimates))
    # Rounding in an estimate that is zero is no change.
    rounding = 1e-9 * np.nan_to_num(standard_errors(before))
    still = move <= rounding * (before.status < Status.SATURATED)[:, None]
    return np.where(still, 0.0, move / np.abs(before.coef))
