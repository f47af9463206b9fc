"""Fit a scikit-learn transformer in each group, and put its output in place of its input."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Ints
from ..data.changed_table import ChangedTable
from ..data.table import Table
from ..data.values import Coded, Numbers, Values, factorized, read
from ..errors import ArgumentTypeError, DataError, NotFoundError, listing
from ..groups import Groups

#: Some rows' positions, and the transformer's output for them.
Output = tuple[Ints, dict[str, Any]]
#: What transformers raise about their data.
_ERRORS = (ValueError, TypeError, KeyError, ArithmeticError)


def picks_columns(transformer: Any) -> bool:
    """Return whether a transformer is, or starts with, a ``ColumnTransformer``."""
    if isinstance(transformer, type) or not hasattr(transformer, "transform"):
        raise ArgumentTypeError(
            "preprocess must be a scikit-learn transformer, such as StandardScaler(); "
            f"got {transformer!r}."
        )
    return hasattr(_steps(transformer)[0], "transformers")


def kinds_taken(transformer: Any) -> tuple[type, ...]:
    """Return which columns suit a transformer: levels for an encoder, and else mostly numbers."""
    for step in _steps(transformer):
        if hasattr(step, "categories"):
            return (Coded,)
        if getattr(step, "strategy", None) != "most_frequent":  # that imputer takes both
            return (Numbers,)
    return Coded, Numbers


def _steps(transformer: Any) -> list[Any]:
    if not hasattr(transformer, "steps"):
        return [transformer]
    return [step for _, part in transformer.steps for step in _steps(part)]


def _has_selector(transformer: Any) -> bool:
    steps = transformer.get_params().values() if hasattr(transformer, "get_params") else ()
    return any(hasattr(step, "get_support") for step in steps)


def _frame(table: Table, names: Sequence[str]) -> pd.DataFrame:
    """Return columns as scikit-learn reads them best: floats, objects or categories; NaN gaps."""
    columns: dict[str, Any] = {}
    for name in names:
        values, series = table.values(name), table.series(name)
        if isinstance(values, Numbers):
            columns[name] = series.array if series.dtype.kind in "mM" else values.arrays[0]
        elif values.origin == "category" or (values.origin == "bool" and values.gaps is None):
            columns[name] = series.array
        else:
            columns[name] = pd.Series(series.to_numpy(object, na_value=np.nan), dtype=object)
    return pd.DataFrame(columns, index=pd.RangeIndex(table.rows))


def _used_columns(fitted: Any, frame: pd.DataFrame) -> list[str]:
    """Return the columns that a fitted transformer reads."""
    from sklearn.utils import _safe_indexing

    used: list[str] = []
    for _, step, columns in getattr(_steps(fitted)[0], "transformers_", [("", "", slice(None))]):
        if step != "drop":
            picked = _safe_indexing(frame.head(0), columns, axis=1)
            used += [picked.name] if picked.ndim == 1 else list(picked.columns)
    return used


@dataclass(eq=False)
class Preprocessor:
    """A transformer, fitted to each group.

    Attributes
    ----------
    inputs, outputs
        The columns that it reads, and those that it makes in any group. In a group that lacks
        one, such as a feature that was not selected there, that column is 0.
    failures
        Why it could not be fitted in some groups.
    """

    inputs: list[str]
    outputs: list[str] = field(default_factory=list)
    fitted: dict[int, tuple[Any, list[str]]] = field(default_factory=dict)
    failures: dict[int, str] = field(default_factory=dict)

    def learn(
        self, transformer: Any, table: Table, groups: Groups, y: Any, spelled: Collection[str]
    ) -> Table:
        """Fit a copy of the transformer to each group, and return the transformed table.

        `y` is the outcome of each row, or None, and `spelled` the names that the formulas use.
        """
        from sklearn.base import clone

        frame, results, used = _frame(table, self.inputs), [], set()
        for group in np.flatnonzero(groups.sizes).tolist():
            rows, own = groups.rows(group), clone(transformer, safe=False)
            try:
                result = own.fit_transform(frame.take(rows), None if y is None else y[rows])
                if np.shape(result)[0] != len(rows):
                    raise ValueError("it must give one row for each row")
                self.fitted[group] = own, _output_names(own, result, self.inputs, spelled)
            except _ERRORS as error:
                self.failures[group] = f"preprocess failed: {_reason(error)}"
                continue
            results.append((rows, _columns(result, self.fitted[group][1])))
            used.update(_used_columns(own, frame))
        if not results:
            reason = next(iter(self.failures.values()), "preprocess has no rows to learn from.")
            raise DataError(
                f"{reason} It was given {listing(self.inputs) or 'no columns'}. Fill gaps with "
                "impute=, and choose columns with sklearn.compose.make_column_transformer."
            )
        self._note_columns(results, used, spelled, _has_selector(transformer))
        return self._table(table, results)

    def _note_columns(
        self, results: list[Output], used: set[str], spelled: Collection[str], selects: bool
    ) -> None:
        """Keep the names of the columns that any group's transformer read or made."""
        self.outputs = list(dict.fromkeys(name for _, made in results for name in made))
        self.inputs = [name for name in self.inputs if name in used]
        # What a selector leaves out must not stay in use.
        if set(self.outputs) <= used or selects:
            self.outputs += [n for n in self.inputs if n not in self.outputs and n in spelled]

    def apply(self, table: Table, groups: Groups, strict: bool) -> Table:
        """Transform new rows. One that is refused is an error if `strict`, else NaN."""
        if lacking := [name for name in self.inputs if name not in table.names]:
            raise NotFoundError(f"The new data lack {listing(lacking)}, which preprocess reads.")
        frame = _frame(table, self.inputs)
        gaps = frame.isna().any(axis=1).to_numpy()
        results = [
            output
            for group in np.flatnonzero(groups.sizes).tolist()
            if group in self.fitted
            for output in self._transform(group, frame, groups.rows(group), gaps, strict)
        ]
        return self._table(table, results)

    def _transform(
        self, group: int, frame: pd.DataFrame, rows: Ints, gaps: Bools, strict: bool
    ) -> Iterator[Output]:
        """Yield the output for some rows; if that fails, find the rows at fault by halving."""
        fitted, names = self.fitted[group]
        try:
            yield rows, _columns(fitted.transform(frame.take(rows)), names)
        except _ERRORS as error:
            if gaps[rows].all() and len(rows) == 1:
                return
            if len(rows) == 1 and strict:
                reason = _reason(error)
                raise DataError(
                    f"preprocess refuses row {rows[0]} of the new data: {reason}"
                ) from error
            if len(rows) > 1:
                for half in np.array_split(rows[np.argsort(gaps[rows], kind="stable")], 2):
                    yield from self._transform(group, frame, half, gaps, strict)

    def _table(self, table: Table, results: list[Output]) -> Table:
        positions = np.concatenate([np.empty(0, dtype=np.intp), *(rows for rows, _ in results)])
        source = np.full(table.rows, -1)
        source[positions] = np.arange(len(positions))
        changed: dict[str, Values] = {}
        for name in self.outputs:
            parts = [made[name] if name in made else np.zeros(len(rows)) for rows, made in results]
            joined = pd.Series(np.concatenate(parts or [np.empty(0)]))
            values, before = read(joined, name), table.values(name) if name in self.inputs else None
            if isinstance(before, Coded) and before.origin == "category":
                # A category that was passed through stays one, with its order of levels.
                coded = factorized(joined, name)
                values = (
                    coded.on_levels(before.levels)
                    if set(coded.levels) <= set(before.levels)
                    else values
                )
            changed[name] = values.take(source)
        return ChangedTable(table, changed)


def _reason(error: Exception) -> str:
    first_line = str(error).partition("\n")[0]
    return f"{type(error).__name__}: {first_line.rstrip('.')}."


def _columns(result: Any, names: list[str]) -> dict[str, Any]:
    if isinstance(result, pd.DataFrame):
        return dict(zip(names, (column.to_numpy() for _, column in result.items()), strict=True))
    dense = result.toarray() if hasattr(result, "toarray") else np.asarray(result)
    return dict(zip(names, dense.reshape(len(dense), -1).T, strict=True))


def _output_names(
    fitted: Any, result: Any, inputs: list[str], spelled: Collection[str]
) -> list[str]:
    """Name the output. A prefix, as in ``scaler__Age``, is dropped unless it is needed or used."""
    width = np.shape(result)[1] if np.ndim(result) > 1 else 1
    if isinstance(result, pd.DataFrame):
        names = [str(name) for name in result.columns]
    else:
        try:
            names = [str(name) for name in fitted.get_feature_names_out()]
        except AttributeError:
            if width != len(inputs) or picks_columns(fitted):
                raise ValueError("its columns have no names; make it return a DataFrame") from None
            names = inputs
    short = [n if n in inputs or n in spelled else n.partition("__")[2] or n for n in names]
    repeats = Counter(short)
    return [
        brief if repeats[brief] == 1 else name for brief, name in zip(short, names, strict=True)
    ]
