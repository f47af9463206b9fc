"""Find fits in a batch by a key, the start of one, or a mask."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools
from ..errors import ArgumentError, NotFoundError, listing
from .result_index import ResultIndex
from .specifications import OPTION_COLUMNS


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
    values = key if isinstance(key, tuple | list) else (key,)
    return tuple(None if pd.isna(value) is True else value for value in values)


def _is_everything(value: Any) -> bool:
    return isinstance(value, slice) and value == slice(None)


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
        if self._is_mask(key) or not pd.api.types.is_hashable(values):
            return None
        return self._rows.get(values)

    @staticmethod
    def _is_mask(key: Any) -> bool:
        listed = isinstance(key, list | np.ndarray | pd.Series)
        return listed and pd.api.types.infer_dtype(key) == "boolean"

    def _mask(self, mask: Any) -> Bools:
        if len(mask) != len(self.positions):
            raise ArgumentError(
                f"A mask needs a value for each of the {len(self.positions):,} fits, as a column "
                f"of glance() has; got {len(mask):,}."
            )
        mask = pd.Series(mask, dtype="boolean")
        if sorted(mask.index) == list(range(len(mask))):  # the table may have been sorted since
            mask = mask.sort_index()
        return mask.to_numpy(dtype=bool, na_value=False)

    def selected(self, key: Any) -> "BatchKeys":
        """Return the fits of a mask or a partial key. The values that it fixes leave the keys."""
        fixed: dict[int, Any] = {}
        if self._is_mask(key):
            wanted = self._mask(key)
        else:
            fixed = {i: v for i, v in enumerate(_comparable(key)) if not _is_everything(v)}
            usable = all(map(pd.api.types.is_hashable, fixed.values()))
            wanted = np.array([usable and _matches(own, fixed) for own in self._keys], dtype=bool)
        if not wanted.any():
            what = "that the mask selects" if self._is_mask(key) else repr(key)
            raise NotFoundError(
                f"The batch has no fit {what}; its keys are {listing(self.listed())}."
            )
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
