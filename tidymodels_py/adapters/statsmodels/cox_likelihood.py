"""Cox's partial likelihood. statsmodels' score residuals ignore Efron's ties, and can be NaN."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...arrays import Bools, Floats, Ints

# Newton's method stops when a step would gain less than this for each event.
_PRECISION = 1e-12


class Terms(NamedTuple):
    """The log-likelihood and the information; each row's score and martingale residuals."""

    log_lik: float
    information: Floats
    scores: Floats
    residuals: Floats

    @property
    def root(self) -> Floats:
        """A factor of the information's inverse."""
        scale = np.sqrt(np.maximum(np.abs(np.diag(self.information)), 1e-300))
        values, vectors = np.linalg.eigh(self.information / np.outer(scale, scale))
        return vectors / np.sqrt(np.maximum(values, 1e-14)) / scale[:, None]

    @property
    def step(self) -> Floats:
        """Newton's step."""
        return self.root @ (self.scores.sum(axis=0) @ self.root)


def _indicators(rows: Ints, columns: Ints, shape: tuple[int, int]) -> Any:
    from scipy.sparse import csr_array

    return csr_array((np.ones(len(rows)), (rows, columns)), shape)


def _at_risk(first: Ints, last: Ints, count: int) -> tuple[Any, Any]:
    """Return two sparse matrices whose product is 1 where ``first[row] <= time < last[row]``.

    They cut each row's times into blocks of 1, 2, 4 and so on. Running totals would have to take
    away the rows that are yet to enter, which leaves no digits once a coefficient runs away.
    """
    low, high, time = first + count, last + count, np.arange(count)
    of_rows, of_times = [], []
    for level in range((2 * count).bit_length()):
        of_times.append(np.stack([(time + count) >> level, time]))
        left, right = (np.flatnonzero((low < high) & (end % 2 == 1)) for end in (low, high))
        of_rows += [np.stack([left, low[left]]), np.stack([right, high[right] - 1])]
        low, high = (low + 1) // 2, high // 2
    (rows, own), (blocks, times) = np.hstack(of_rows), np.hstack(of_times)
    return (
        _indicators(rows, own, (len(first), 2 * count)),
        _indicators(blocks, times, (2 * count, count)),
    )


class PartialLikelihood:
    """Follow-up from `entry` to `time`, both included.

    The event times of all strata are numbered in one run. A row is at risk at those from `first`
    up to, but not including, `last`.
    """

    def __init__(
        self, time: Floats, entry: Floats, event: Bools, strata: Any, offset: Floats, efron: bool
    ) -> None:
        self.dead, self.strata, self.offset = np.flatnonzero(event), pd.factorize(strata)[0], offset
        ranks = np.unique(np.append(entry, time), return_inverse=True)[1]
        start, stop = ranks.reshape(2, -1) + self.strata * len(ranks)
        times, self.time, self.deaths = np.unique(
            stop[event], return_inverse=True, return_counts=True
        )
        self.first, self.last = np.searchsorted(times, start), np.searchsorted(times, stop, "right")
        self.rows, self.blocks = _at_risk(self.first, self.last, len(times))
        self.by_time = _indicators(self.time, np.arange(len(self.dead)), (len(times), event.sum()))
        # Efron lets tied events leave the risk set in equal shares; Breslow keeps them all in.
        earlier = pd.Series(self.time).groupby(self.time).cumcount().to_numpy()
        self.share = (earlier / self.deaths[self.time] if efron else 0 * earlier)[:, None]

    def at(self, x: Floats, coef: Floats) -> Terms:
        """Return the terms of centred columns at some coefficients."""
        dead, time, by_time = self.dead, self.time, self.by_time
        eta = x @ coef + self.offset
        eta -= pd.Series(eta).groupby(self.strata).transform("max").to_numpy()
        risk = np.exp(eta)[:, None]
        weighted = risk * np.column_stack([np.ones(len(x)), x])
        at_risk, dying = self.blocks.T @ (self.rows.T @ weighted), by_time @ weighted[dead]
        totals = at_risk[time] - self.share * dying[time]
        means = totals[:, 1:] / totals[:, :1]
        # Each event's hazard, alone and times the means, added up over each row's time at risk.
        hazards = totals / totals[:, :1] / totals[:, :1]
        exposure = self.rows @ (self.blocks @ (by_time @ hazards))
        exposure[dead] -= (by_time @ (self.share * hazards))[time]
        expected, expected_means = np.split(risk * exposure, [1], axis=1)
        scores, residuals = expected_means - expected * x, -expected[:, 0]
        scores[dead] += x[dead] - (by_time @ means / self.deaths[:, None])[time]
        residuals[dead] += 1
        log_lik = (eta[dead] - np.log(totals[:, 0])).sum()
        return Terms(log_lik, x.T @ (expected * x) - means.T @ means, scores, residuals)

    def maximise(self, x: Floats) -> Floats:
        """Return the best coefficients; if there are none, some whose likelihood is as high."""
        coef = np.zeros(x.shape[1])
        terms = self.at(x, coef)
        step = terms.step
        for _ in range(200):
            if step @ terms.scores.sum(axis=0) < _PRECISION * len(self.dead):
                break
            trial = self.at(x, coef + step)
            if trial.log_lik >= terms.log_lik and np.isfinite(trial.information).all():
                coef, terms, step = coef + step, trial, trial.step
            else:
                step = step / 2
        return coef

    def comparisons(self, every: bool) -> tuple[Ints, Ints]:
        """Return pairs of an event and a row that outlasted it or tied with it.

        One event stands for each time. It is set against the next one, and against the rows whose
        last time this is. All other pairs follow from these, unless the next one entered late;
        `every` adds the pairs that are then needed.
        """
        of_time = self.dead[np.unique(self.time, return_index=True)[1]]
        seen = np.flatnonzero(self.first < self.last)
        late = self.first[of_time[1:]] == np.arange(1, len(of_time))
        pairs = [
            (of_time[:-1][~late], of_time[1:][~late]),
            (of_time[self.last[seen] - 1], seen),
            (self.dead, of_time[self.time]),
        ]
        if every:
            rows, times = (self.rows @ self.blocks[:, np.flatnonzero(late)]).nonzero()
            pairs.append((of_time[:-1][late][times], rows))
        earlier, later = np.hstack(pairs)
        return earlier[earlier != later], later[earlier != later]
