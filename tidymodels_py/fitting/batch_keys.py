"""Find fits in a batch by a key, the start of one, or a mask."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools
from ..errors import ArgumentError, NotFoundError, listing
from .result_index import ResultIndex
from .specifications import OPTION_COLUMNS

#: What holds a mask, or several keys. One key is a tuple.
_SEVERAL = (list, np.ndarray, pd.Series, pd.Index)


def _distinct(labels: pd.DataFrame, names: list[str]) -> int:
    return len(labels[names].astype(str).drop_duplicates()) if names else 1


def _key_labels(labels: pd.DataFrame, grouped: bool) -> list[str]:
    """Return the columns of a batch's labels that it takes to tell its formulas apart."""
    named = ["name" if "name" in labels else "formula"]
    if grouped and labels[named[0]].nunique() == 1:
        named = []
    if each := labels.attrs.get("each"):  # the columns in a template's slots
        named = ["name", *each] if "name" in labels else list(each)
    level = ["y_level"] if "y_level" in labels else []
    if _distinct(labels, named + level) < len(labels):
        others = [name for name in ("formula", *OPTION_COLUMNS, "response") if name in labels]
        named += [name for name in others if name not in named and _distinct(labels, [name]) > 1]
    return named + level


def _comparable(key: Any) -> tuple[Any, ...]:
    """Return a key as a tuple in which every kind of missing value is the same."""
    values = key if isinstance(key, tuple) else (key,)
    return tuple(None if pd.isna(value) is True else value for value in values)


def _fixed(key: Any) -> dict[int, Any]:
    """Return the values of a partial key by their places, but for each ``:``."""
    values = enumerate(_comparable(key))
    return {i: v for i, v in values if not (isinstance(v, slice) and v == slice(None))}


class BatchKeys:
    """The key of each fit. A selection passes on the `keys` that its fits had."""

    def __init__(self, fits: ResultIndex, keys: list[tuple[Any, ...]] | None = None) -> None:
        self.fits, self.positions, self._given = fits, fits.positions, keys

    @cached_property
    def _keys(self) -> list[tuple[Any, ...]]:
        if self._given is not None:
            return self._given
        data, labels = self.fits.data, self.fits.labels
        assert labels is not None
        groups = zip(*(key.tolist() for _, key in data.keys.items()), strict=True)
        columns = [labels[name].tolist() for name in _key_labels(labels, data.has_keys)]
        formulas = list(map(_comparable, zip(*columns, strict=True))) or [()] * len(labels)
        return [group + own for group in (groups if data.has_keys else [()]) for own in formulas]

    @cached_property
    def _rows(self) -> dict[tuple[Any, ...], int]:
        return {_comparable(key): row for row, key in reversed(list(enumerate(self._keys)))}

    def listed(self) -> list[Any]:
        """Return the keys; one of a single value is no tuple."""
        return [key[0] if len(key) == 1 else key for key in self._keys]

    def row_of(self, key: Any) -> int | None:
        """Return the row of `glance` that a whole key stands for, if it is one."""
        values = _comparable(key)
        if isinstance(key, _SEVERAL) or not pd.api.types.is_hashable(values):
            return None
        return self._rows.get(values)

    def _mask(self, mask: Any) -> Bools:
        if len(mask) != len(self.positions):
            raise ArgumentError(
                f"A mask needs a value for each of the {len(self.positions):,} fits, as a column "
                f"of glance() has; got {len(mask):,}."
            )
        mask = pd.Series(mask, dtype="boolean")
        labels = mask.index  # the table may have been sorted since, or indexed by the keys
        if labels.name is None and labels.dtype.kind in "iu":
            rows = labels.argsort().argsort()
        else:
            rows = np.array([self._rows.get(_comparable(label), -1) for label in labels])
        if not labels.is_unique or (rows < 0).any():
            raise ArgumentError(
                "A mask's index must be that of glance(), or the batch's keys. For a mask that is "
                "in the batch's order, pass mask.to_numpy()."
            )
        return mask.to_numpy(dtype=bool, na_value=False)[np.argsort(rows)]

    def _starting_with(self, key: Any) -> Bools:
        """Return the fits that a whole or partial key stands for."""
        fixed = _fixed(key)
        usable = all(map(pd.api.types.is_hashable, fixed.values()))
        wanted = np.array([usable and _matches(own, fixed) for own in self._keys], dtype=bool)
        if not wanted.any():
            raise self._no_fit(repr(key)[:200])
        return wanted

    def _no_fit(self, what: str) -> NotFoundError:
        return NotFoundError(f"The batch has no fit {what}; its keys are {listing(self.listed())}.")

    def _any_of(self, keys: Any) -> Bools:
        wanted = np.zeros(len(self.positions), dtype=bool)
        for key in keys:
            row = self.row_of(key)
            wanted[self._starting_with(key) if row is None else row] = True
        return wanted

    def selected(self, key: Any) -> "BatchKeys":
        """Return the fits of a mask, a list, or a partial key, whose values leave the keys."""
        fixed = {}
        if not isinstance(key, _SEVERAL):
            wanted, fixed = self._starting_with(key), _fixed(key)
        elif pd.api.types.infer_dtype(key) == "boolean":
            wanted = self._mask(key)
        else:
            wanted = self._any_of(key)
        if not wanted.any():
            raise self._no_fit("that the mask or list selects")
        group, formula = np.divmod(self.positions[wanted], self.fits.shape[0])
        groups, group = np.unique(group, return_inverse=True)
        formulas, formula = np.unique(formula, return_inverse=True)
        fits = self.fits.take(formulas, groups)
        fits.shown = None
        if len(group) < len(groups) * len(formulas):
            fits.shown = np.zeros(fits.shape, dtype=bool)
            fits.shown[formula, group] = True
        chosen = (self._keys[row] for row in np.flatnonzero(wanted))
        keys = [tuple(v for i, v in enumerate(own) if i not in fixed) for own in chosen]
        return BatchKeys(fits, keys)


def _matches(key: tuple[Any, ...], fixed: dict[int, Any]) -> bool:
    values = _comparable(key)
    return all(i < len(values) and values[i] == value for i, value in fixed.items())
