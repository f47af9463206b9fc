"""The metrics of every group at once: arrays in, one value a group out.

Rows in no group are ignored. A metric that a group does not define is NaN.
"""

from functools import cached_property

import numpy as np

from ..arrays import Array, Bools, Floats, Ints
from ..groups import Groups
from ..stats.ranks import rising

Metrics = dict[str, Floats]
_EPSILON = np.finfo(float).eps


class Ranking:
    """The distinct scores of each group, from the lowest up. The rows that tie at one are a run."""

    def __init__(self, groups: Groups, score: Floats) -> None:
        order, ranked = rising(groups, score)
        new = np.ones(len(order), dtype=bool)
        new[1:] = ranked[1:] != ranked[:-1]
        new[groups.starts[groups.sizes > 0]] = True
        self._rows, self.order = len(score), order
        #: Where each run starts in `order`; None if no rows tie.
        self.starts = None if new.all() else np.flatnonzero(new)
        self.score, self.runs = ranked, groups.sizes
        if self.starts is not None:
            self.score = ranked[self.starts]
            self.runs = np.diff(np.searchsorted(self.starts, np.append(groups.starts, len(order))))

    @cached_property
    def groups(self) -> Groups:
        """The runs of each group."""
        return Groups.of_sizes(np.repeat(np.arange(len(self.runs)), self.runs), self.runs)

    def totals(self, values: Array) -> Array:
        """Add up a value of each row within runs. Marks are counted, which is quicker."""
        ranked = values.take(self.order).astype(
            np.intp if values.dtype == bool else float, copy=False
        )
        return ranked if self.starts is None else np.add.reduceat(ranked, self.starts)

    def below(self, totals: Array) -> tuple[Array, Array]:
        """Return each run's sum over its group's lower runs, and each group's whole sum."""
        running = np.zeros(len(totals) + 1, dtype=totals.dtype)
        np.cumsum(totals, out=running[1:])
        edges = running[np.append(0, np.cumsum(self.runs))]
        if len(self.runs) > 1:
            running[:-1] -= np.repeat(edges[:-1], self.runs)
        return running[:-1], np.diff(edges)

    def above(self, totals: Floats) -> Floats:
        """Return, for each row, its group's sum over the higher runs and half of its own."""
        lower, whole = self.below(totals)
        higher = np.repeat(whole, self.groups.sizes) - lower - totals / 2
        result = np.zeros(self._rows)
        result[self.order] = self.of_rows(higher)
        return result

    def of_rows(self, values: Array) -> Array:
        """Give each row of `order` its run's value."""
        if self.starts is None:
            return values
        return np.repeat(values, np.diff(self.starts, append=len(self.order)))

    def auc(self, positive: Floats, negative: Floats) -> Floats:
        """Return the chance that a positive outranks a negative, from `totals`; a tie is half."""
        lower, negatives = self.below(negative)
        pairs = self.groups.sum(positive) * negatives
        return np.where(
            pairs > 0, self.groups.sum(positive * (lower + negative / 2)) / pairs, np.nan
        )


def _rates(accuracy: Floats, sensitivity: Floats, specificity: Floats) -> Metrics:
    rates = {"accuracy": accuracy, "sensitivity": sensitivity, "specificity": specificity}
    return {**rates, "fpr": 1 - specificity, "fnr": 1 - sensitivity}


def _surprise(p: Floats) -> Floats:
    return -np.log(np.maximum(p, _EPSILON))


def _defined_mean(values: Floats) -> Floats:
    return np.nansum(values, axis=1) / (~np.isnan(values)).sum(axis=1)


def binary_rates(groups: Groups, positive: Floats, negative: Floats, called: Bools) -> Metrics:
    """Judge calls of an event. Each row has a weight as a `positive` and one as a `negative`."""
    positives, negatives = groups.sum(positive), groups.sum(negative)
    hits, passes = groups.sum(positive * called), groups.sum(negative * ~called)
    return _rates((hits + passes) / (positives + negatives), hits / positives, passes / negatives)


def binary_scores(groups: Groups, positive: Floats, negative: Floats, score: Floats) -> Metrics:
    """Judge an event's scores. Those outside 0 to 1 are no probabilities, and have an AUC only."""
    ranking = Ranking(groups, score)
    positive, negative, p = ranking.totals(positive), ranking.totals(negative), ranking.score
    runs = ranking.groups
    total = np.where(runs.any((p < 0) | (p > 1)), np.nan, runs.sum(positive + negative))
    return {
        "roc_auc": ranking.auc(positive, negative),
        "log_loss": runs.sum(positive * _surprise(p) + negative * _surprise(1 - p)) / total,
        "brier": runs.sum(positive * (1 - p) ** 2 + negative * p**2) / total,
    }


def _cells(groups: Groups, codes: Ints, classes: int) -> Groups:
    """Return the rows of each class in each group."""
    return Groups(
        np.where(groups.member, groups.codes * classes + codes, -1), groups.count * classes
    )


def class_rates(groups: Groups, truth: Ints, called: Ints, weight: Floats, classes: int) -> Metrics:
    """Judge calls of classes. Each class that a group has counts equally, against the rest."""
    cells = _cells(groups, truth, classes)
    actual, hits = (cells.sum(w).reshape(-1, classes) for w in (weight, weight * (truth == called)))
    calls = _cells(groups, called, classes).sum(weight).reshape(-1, classes)
    total = actual.sum(axis=1, keepdims=True)
    false = np.where(
        (actual + calls > 0) & (total > actual), (calls - hits) / (total - actual), np.nan
    )
    accuracy = hits.sum(axis=1) / total[:, 0]
    return _rates(accuracy, _defined_mean(hits / actual), 1 - _defined_mean(false))


def class_scores(groups: Groups, truth: Ints, p: Floats, weight: Floats) -> Metrics:
    """Judge (rows, classes) probabilities. The AUC is that of Hand and Till (2001)."""
    classes = p.shape[1]
    cells = _cells(groups, truth, classes)
    sizes = cells.sum(weight).reshape(-1, classes)
    areas, squares = np.zeros(groups.count), np.zeros(len(truth))
    for own in range(classes):
        column = np.ascontiguousarray(p[:, own])
        squares += (column - (truth == own)) ** 2
        ranking = Ranking(groups, column)
        outranked = weight * (truth != own) * ranking.above(ranking.totals(weight * (truth == own)))
        pairs = sizes[:, [own]] * sizes
        areas += np.where(pairs > 0, cells.sum(outranked).reshape(-1, classes) / pairs, 0).sum(1)
    present = np.count_nonzero(sizes, axis=1)
    improper = (p < 0).any(axis=1) | (np.abs(p.sum(axis=1) - 1) > 0.02)
    total = np.where(groups.any(improper), np.nan, groups.sum(weight))
    return {
        "roc_auc": np.where(present > 1, areas / (present * (present - 1)), np.nan),
        "log_loss": groups.sum(weight * _surprise(p[np.arange(len(p)), truth])) / total,
        "brier": groups.sum(weight * squares) / total / 2,
    }


def classes(
    groups: Groups,
    truth: Ints,
    weight: Floats,
    called: Ints | None,
    p: Floats | None,
    count: int,
    event: int | None,
) -> Metrics:
    """Judge calls and probabilities of `count` classes, or those of one `event` against the rest.

    `p` has a column for each class, or is the event's alone.
    """
    result: Metrics = {}
    if event is None:
        if called is not None:
            result |= class_rates(groups, truth, called, weight, count)
        return result if p is None else result | class_scores(groups, truth, p, weight)
    positive = weight * (truth == event)
    negative = weight - positive
    if called is not None:
        result |= binary_rates(groups, positive, negative, called == event)
    if p is not None:
        result |= binary_scores(groups, positive, negative, p if p.ndim == 1 else p[:, event])
    return result


def regression(groups: Groups, truth: Floats, predicted: Floats, weight: Floats) -> Metrics:
    """Judge predicted numbers. R squared is against the mean of these same rows."""
    total, error = groups.sum(weight), truth - predicted
    middle = groups.sum(weight * truth) / total
    squares = groups.sum(weight * error**2) / total
    variance = groups.sum(weight * (truth - groups.spread(middle)) ** 2) / total
    return {
        "rmse": np.sqrt(squares),
        "mae": groups.sum(weight * np.abs(error)) / total,
        "r_squared": np.where(variance > (1e-14 * middle) ** 2, 1 - squares / variance, np.nan),
    }
