"""The acceleration of BCa intervals: a sixth of the skewness of the units' influence."""

import numpy as np

from ..arrays import Floats
from ..covariance.scores import influences
from ..fitting.fitted import FormulaFits
from ..groups import Groups
from .coefficients import ReplicateCoefficients
from .replication import Replication, Run
from .units import Units

#: The most turns of the jackknife.
MOST_TURNS = 500


def _by_jackknife(replication: Replication, turns: int) -> list[Floats]:
    by_formula = replication.full.by_formula
    coefficients = [ReplicateCoefficients(fitted) for fitted in by_formula]

    def measure(run: Run) -> list[Floats]:
        return [
            own.values(fitted) for own, fitted in zip(coefficients, run.by_formula, strict=True)
        ]

    without = [np.full((turns, *fitted.fits.coef.shape), np.nan) for fitted in by_formula]
    for numbers, values, _ in replication.map(replication.runs(turns), measure, jackknife=True):
        for own, found in zip(without, values or (), strict=False):
            own[numbers.start : numbers.stop] = found
    units = replication.sampler.units
    return [
        from_jackknife(units, p.fits.coef - own) for p, own in zip(by_formula, without, strict=True)
    ]


def from_jackknife(units: Units, change: Floats) -> Floats:
    """Return the accelerations, given what each turn takes from the (groups, K) estimates."""
    sizes = units.strata.sizes[units.strata.codes, None]
    # A unit whose turn did not come has no influence that is known.
    padded = np.concatenate([change, np.full_like(change[:1], np.nan)])
    own = padded[np.minimum(units.turns, len(change)), units.groups.codes]
    return _skews(units, own * (sizes - 1) / sizes)


def _by_scores(replication: Replication, fitted: FormulaFits) -> Floats:
    """Return the accelerations from the units' influence to first order, which needs no refit."""
    units, codes = replication.sampler.units, np.full(fitted.design.table.rows, -1)
    codes[units.rows] = units.of_row
    members = Groups(codes, len(units)).keeping(fitted.design.sample.weighted.member)
    n_jobs = replication.full.n_jobs
    found = influences(fitted.design, fitted.fits, members, units.groups.codes, n_jobs)
    return _skews(units, np.nan_to_num(found))


def _skews(units: Units, influence: Floats) -> Floats:
    return np.array([_skew(units, column) for column in influence.T]).T


def _skew(units: Units, influence: Floats) -> Floats:
    """Return one coefficient's acceleration in each group, from all its units or a sample."""
    known = np.isfinite(influence)
    strata, groups = units.strata.keeping(known), units.groups.keeping(known)
    centred = influence - strata.spread(strata.mean(influence))
    squares = centred * centred
    skew = groups.sum(squares * centred) / groups.sum(squares) ** 1.5
    return np.nan_to_num(skew * np.sqrt(groups.sizes / units.groups.sizes) / 6)


def accelerations(replication: Replication) -> list[Floats]:
    """Return each formula's (groups, K) accelerations."""
    most = int(replication.sampler.units.groups.sizes.max())
    has_scores = all(own.fits.model_type.has_scores for own in replication.full.by_formula)
    if most > MOST_TURNS and replication.sampler.step is None and has_scores:
        return [_by_scores(replication, fitted) for fitted in replication.full.by_formula]
    return _by_jackknife(replication, min(most, MOST_TURNS))
