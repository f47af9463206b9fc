"""The acceleration of BCa intervals: a sixth of the skewness of the units' influence."""

import numpy as np

from ..arrays import Floats
from ..groups import Groups
from ..model import Part
from ..solvers.sandwich import influences
from .replicate_values import Reader
from .replication import Replication, Run

#: The most turns of the jackknife.
MOST_TURNS = 500


def _by_jackknife(replication: Replication, turns: int) -> list[Floats]:
    """Return each part's (units, K) influence, NaN for a unit whose turn did not come."""
    parts, units = replication.full.parts, replication.units
    readers = [Reader(part) for part in parts]

    def measure(run: Run) -> list[Floats]:
        return [reader.values(part) for reader, part in zip(readers, run.parts, strict=True)]

    without = np.full((len(parts), turns + 1, *parts[0].fits.coef.shape), np.nan)
    for numbers, values, _ in replication.map(replication.runs(turns), measure, jackknife=True):
        if values is not None:
            without[:, numbers.start : numbers.stop] = values
    sizes = units.strata.sizes[units.strata.codes, None]
    cells = np.minimum(units.turns, turns), units.groups.codes
    return [
        (part.fits.coef - own)[cells] * (sizes - 1) / sizes
        for part, own in zip(parts, without, strict=True)
    ]


def _by_scores(replication: Replication, part: Part) -> Floats:
    """Return the (units, K) influence to first order, which needs no refit."""
    units, codes = replication.units, np.full(part.design.table.rows, -1)
    codes[units.rows] = units.of_row
    members = Groups(codes, len(units)).keeping(part.design.sample.weighted.member)
    n_jobs = replication.full.n_jobs
    return np.nan_to_num(influences(part.design, part.fits, members, units.groups.codes, n_jobs))


def _skew(replication: Replication, influence: Floats) -> Floats:
    """Return one coefficient's acceleration in each group, from all its units or a sample."""
    units, known = replication.units, np.isfinite(influence)
    strata, groups = units.strata.keeping(known), units.groups.keeping(known)
    centred = influence - strata.spread(strata.mean(influence))
    squares = centred * centred
    skew = groups.sum(squares * centred) / groups.sum(squares) ** 1.5
    return np.nan_to_num(skew * np.sqrt(groups.sizes / units.groups.sizes) / 6)


def accelerations(replication: Replication) -> list[Floats]:
    """Return each part's (groups, K) accelerations."""
    most = int(replication.units.groups.sizes.max())
    if most > MOST_TURNS and replication.step is None:
        found = [_by_scores(replication, part) for part in replication.full.parts]
    else:
        found = _by_jackknife(replication, min(most, MOST_TURNS))
    return [np.array([_skew(replication, column) for column in each.T]).T for each in found]
