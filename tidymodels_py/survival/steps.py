"""The times at which survival curves step, and running totals along them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Array, Floats, Ints
from ..design.design import Design
from ..errors import ArgumentError
from ..groups import Groups
from ..stats.distributions import critical_value
from ..stats.risk_sets import RiskSets
from ..stats.running_totals import Runs

CONF_TYPES = ("log", "log-log", "plain")


@dataclass
class Steps:
    """A row for each curve and time, in order, with `counts` and (any, rows) running `totals`."""

    curve: Ints
    time: Floats
    counts: dict[str, Floats]
    totals: Floats

    def at(self, times: Floats) -> "Steps":
        """Return the curves at some rising times, as R's ``summary(times=)`` does.

        The totals are 0 before a curve's first time, and NaN after its last unless they have
        become infinite. Events and censored rows are counted since the time before.
        """
        curves, starts, sizes = np.unique(self.curve, return_index=True, return_counts=True)
        own, size = np.repeat(np.arange(len(curves)), sizes), len(times) + 1

        def by_interval(side: Any, weights: Floats | None = None) -> Array:
            cell = own * size + np.searchsorted(times, self.time, side)
            return np.bincount(cell, weights, len(curves) * size).reshape(-1, size)[:, :-1]

        reached, passed = (by_interval(side).cumsum(axis=1) for side in ("left", "right"))
        over = passed == sizes[:, None]
        totals = np.where(reached > 0, self.totals[:, starts[:, None] + reached - 1], 0)
        totals[:, over & np.isfinite(totals[0])] = np.nan
        following = self.counts["n_risk"].take(starts[:, None] + passed, mode="clip")
        counts = {"n_risk": np.where(over, 0, following)}
        counts |= {name: by_interval("left", self.counts[name]) for name in ("n_event", "n_censor")}
        flat = {name: values.ravel() for name, values in counts.items()}
        time = np.tile(times, len(curves))
        return Steps(curves.repeat(len(times)), time, flat, totals.reshape(len(totals), len(time)))


class Timeline:
    """The distinct times of each of some `curves`, and sums over their rows.

    All curves are the strata of one `RiskSets`. That has the last time first, so it gets the last
    curve first too, and is read backward.
    """

    def __init__(self, design: Design, curves: Groups, efron: bool = False) -> None:
        rows, weights = np.flatnonzero(curves.member)[None], design.sample.weights
        weight = np.ones(rows.shape) if weights is None else weights[rows]
        self.sets = sets = RiskSets.of(design, rows, weight, curves.count - curves.codes, efron)
        self.starts = np.flatnonzero(sets.new_time)
        self.ends = np.append(self.starts[1:], rows.size) - 1
        assert design.outcome.time is not None
        own = sets.rows[0]
        self.time = np.minimum.reduceat(design.outcome.time[own], self.starts)[::-1]
        self.curve = curves.codes[own[self.starts[::-1]]]
        self.runs = Runs(np.unique(self.curve, return_counts=True)[1])
        self.counts = {
            "n_risk": self.at_risk(sets.weight),
            "n_event": self.ending(sets.weight * sets.event),
            "n_censor": self.ending(sets.weight * ~sets.event),
        }

    def ending(self, values: Floats) -> Floats:
        """Add (..., 1, rows) values up over the rows that end at each time."""
        return np.add.reduceat(values[..., 0, :], self.starts, axis=-1)[..., ::-1]

    def at_risk(self, values: Floats) -> Floats:
        """Add (..., 1, rows) values up over the rows that are at risk at each time."""
        return self.sets.at_risk.totals(values[..., 0, :])[..., self.ends[::-1]]

    def of_rows(self, values: Floats) -> tuple[Floats, Floats]:
        """Give each row the value of its curve when it ends, and when it enters; 0 at the start."""
        sets = self.sets
        ending = values[::-1][sets.new_time.cumsum() - 1]
        entering = ending.take(sets.ends, mode="clip")
        return ending[None], np.where(sets.ends <= sets.stratum[1], entering, 0)

    def steps(self, totals: Floats, times: Floats | None) -> Steps:
        """Return the curves with some totals at their own times, or else at these."""
        steps = Steps(self.curve, self.time, self.counts, totals)
        return steps if times is None else steps.at(times)


def read_times(times: Any) -> Floats | None:
    """Return the distinct times that were asked for, in order."""
    if times is None:
        return None
    values = np.atleast_1d(np.asarray(times))
    if values.dtype.kind not in "iuf" or not values.size or not np.isfinite(values).all():
        raise ArgumentError(
            f"times must be one or more finite numbers, in the unit of Surv(); got {times!r:.80}. "
            "Durations count in days, and dates in days since 1970."
        )
    return np.unique(values.astype(float))


def estimates(hazard: Floats, variance: Floats, level: float, conf_type: str) -> dict[str, Floats]:
    """Return the columns of a curve from minus its logarithm, and the variance of that."""
    survival, error = np.exp(-hazard), np.where(np.isfinite(hazard), np.sqrt(variance), np.nan)
    margin = np.outer([-1, 1], critical_value(level) * error)
    if conf_type == "log":
        limits = np.exp(margin - hazard)
    elif conf_type == "log-log":
        limits = survival ** np.exp(-margin / hazard)
    else:
        limits = survival * (1 + margin)
    low, high = np.clip(limits, 0, 1)
    return {"estimate": survival, "std_error": survival * error, "conf_low": low, "conf_high": high}
