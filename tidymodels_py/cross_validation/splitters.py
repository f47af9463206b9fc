"""Read the folds of a scikit-learn splitter, or of a list of (train, test) positions."""

from collections.abc import Iterable
from copy import copy
from operator import length_hint
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, Bools, Ints
from ..data.grouping import Grouped
from ..data.resampling_limits import check_memory, check_samples
from ..errors import ArgumentError, DataError, DataWarning, warn
from .folds import Folds, SizeCheck, labels_of, strata_of

_PAIRS = "Each split of folds must be a (train, test) pair of distinct row positions"


class _Split(NamedTuple):
    """The positions held out, and a bit for each row that is on neither side, if any is."""

    test: Ints
    idle: Array | None


def is_splitter(folds: Any) -> bool:
    """Return whether `folds` is an object such as ``KFold(5)``."""
    return hasattr(folds, "get_n_splits") and not isinstance(folds, type)


def _mask(positions: Any, rows: int) -> Bools:
    positions, mask = np.asarray(positions), np.zeros(rows, dtype=bool)
    if positions.size and positions.dtype.kind in "iu" and positions.ndim == 1:
        mask[positions[(positions >= 0) & (positions < rows)]] = True
    if np.count_nonzero(mask) != positions.size:
        raise ArgumentError(f"{_PAIRS}, from 0 to {rows - 1}.")
    return mask


def _read(pair: Any, rows: int, clusters: Ints | None) -> _Split:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise ArgumentError(f"{_PAIRS}. For fold labels, make them a column and name it.")
    train, test = (_mask(side, rows) for side in pair)
    if (train & test).any():
        raise ArgumentError("A split of folds trains on rows that it holds out.")
    if clusters is not None and np.isin(clusters[test], clusters[train]).any():
        raise ArgumentError(
            "folds does not keep the rows of groups= together; use a splitter such as GroupKFold."
        )
    idle = ~(train | test)
    return _Split(np.flatnonzero(test), np.packbits(idle) if idle.any() else None)


def _read_all(pairs: Iterable[Any], stated: int, rows: int, clusters: Ints | None) -> list[_Split]:
    """Read splits that are `stated` to be so many; 0 if that is not known."""
    splits: list[_Split] = []
    for pair in pairs:
        count = max(stated, len(splits) + 1)
        check_samples("the number of splits", count, rows)
        splits.append(_read(pair, rows, clusters))
        if len(splits) == 1:
            size = len(splits[0].test) + rows // 64
            check_memory(f"{count:,} splits", count * size, "Use fewer.")
    return splits


def _split_groups(data: Grouped, splitter: Any, y: Ints, clusters: Any) -> list[list[_Split]]:
    """Return each group's splits; none if the splitter refuses the group."""
    found: list[list[_Split]] = []
    reason = ""
    for rows in map(data.groups.rows, range(data.groups.count)):
        own = None if clusters is None else clusters[rows]
        try:
            given = data.table.frame.take(rows), y[rows], own
            stated = int(splitter.get_n_splits(*given))
            check_samples("the number of splits", stated, data.table.rows)
            found.append(_read_all(splitter.split(*given), stated, len(rows), own))
        except ArgumentError:
            raise
        except ValueError as error:
            where = f" where {data.describe(len(found))}" if data.has_keys else ""
            reason = reason or f"{type(splitter).__name__} cannot split the rows{where}: {error}"
            found.append([])
    if reason and not any(found):
        raise DataError(reason)
    if reason:
        warn(DataWarning, f"{found.count([]):,} of {len(found):,} groups have no folds. {reason}")
    return found


def _times_held_out(splits: list[_Split]) -> int:
    """Return the most times that one row is held out."""
    if not splits:
        return 0
    return int(np.bincount(np.concatenate([split.test for split in splits])).max(initial=1))


def _repeats(found: list[list[_Split]]) -> int:
    """Return the number of repeats, in each of which a row is held out once at most."""
    for repeats in (max(map(_times_held_out, found)), max(map(len, found))):
        if all(len(splits) % repeats == 0 for splits in found) and not any(
            _times_held_out(splits[start : start + len(splits) // repeats]) > 1
            for splits in filter(None, found)
            for start in range(0, len(splits), len(splits) // repeats)
        ):
            return repeats
    raise ArgumentError("Splits that hold out a row twice must be equally many in every group.")


def split_folds(
    data: Grouped,
    splitter: Any,
    strata: Any,
    clusters: Any,
    random: np.random.Generator | None,
    check_size: SizeCheck,
) -> Folds:
    """Split each group's rows, complete or not, in the order of the data.

    A splitter gets `strata` as its ``y`` and `clusters` as its ``groups``, and is seeded from
    `random` unless it has a state of its own.
    """
    cluster = None if clusters is None else labels_of(data, "groups", clusters).codes
    if is_splitter(splitter):
        if random is not None and getattr(splitter, "random_state", 0) is None:
            splitter = copy(splitter)
            splitter.random_state = np.random.RandomState(random.integers(2**32))
        found = _split_groups(data, splitter, strata_of(data, strata), cluster)
    elif data.has_keys:
        raise ArgumentError("For grouped data, folds must be a count, a column or a splitter.")
    else:
        found = [_read_all(splitter, length_hint(splitter), data.table.rows, cluster)]
    if not any(found):
        raise ArgumentError("folds has no splits; a generator can be used only once.")

    repeats = _repeats(found)
    # A group without splits keeps one fold that holds out all its rows, and so fails.
    counts = np.array([max(len(splits) // repeats, 1) for splits in found])
    check_size(repeats, counts)
    folds = Folds.numbered(np.full((repeats, data.table.rows), -1, dtype=np.int32), counts)
    for group, splits in enumerate(found):
        rows = data.groups.rows(group)
        if not splits:
            folds.of_row[:, rows] = 0
        for number, split in enumerate(splits):
            repeat, fold = divmod(number, int(counts[group]))
            folds.of_row[repeat, rows[split.test]] = fold
            if split.idle is not None:
                folds.idle.setdefault((repeat, fold), []).append((rows, split.idle))
    return folds
