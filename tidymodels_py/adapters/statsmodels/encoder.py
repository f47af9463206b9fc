"""Encode new rows for a statsmodels result, without the faults of its own ``predict``."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Floats, Ints
from ...data.table import Table, as_numbers
from ...data.values import Coded
from ...design.design import Factor
from ...design.matrix import INTERCEPT, Column, Rows, column_of
from ...design.parts import Parts
from ...design.variables import any_gaps, evaluate
from ...errors import DataError, FormulaError, NotFoundError, TidyModelsError, listing
from ...formula.parser import Parser
from ...formula.parts import Part
from ...groups import Groups
from .specs import Spec, clean_name, columns_in, is_row_by_row


def holds(table: Table, name: str, rows: Ints, values: Any) -> bool:
    """Return whether a table has a column of this name with these values in some rows."""
    if name not in table.names:
        return False
    column = table.series(name).take(rows)
    if column.hasnans or isinstance(column.iloc[0], np.ndarray):  # neither can be compared
        return False
    return column.tolist() == values.tolist()


@dataclass(eq=False)
class ResultEncoder:
    """`positions` are the model's own columns, in the design's order after an intercept."""

    spec: Spec | None
    training: Table
    used: Groups
    names: list[str]
    positions: Ints
    intercept: bool
    outcome_name: str
    #: Each offset of the fit, on the training rows.
    offsets: list[Floats]
    #: For a factor whose baseline no row has, the column that took its place.
    rebased: dict[str, str] = field(default_factory=dict)

    @property
    def factors(self) -> dict[str, Factor]:
        """The categorical variables, by their labels."""
        result, names = {}, set(self.names)
        for code, own in self.spec.levels().items() if self.spec else ():
            label, levels = clean_name(code), self.spec.spelled(own)  # type: ignore[union-attr]
            columns = [f"{label}[T.{level}]" for level in levels]
            absent = [i for i, column in enumerate(columns) if column not in names]
            if label in self.rebased:
                absent = [columns.index(self.rebased[label])]
            result[label] = Factor(levels, np.array(absent) if len(absent) == 1 else None)
        return result

    @cached_property
    def _variables(self) -> dict[str, tuple[list[str], bool]]:
        assert self.spec is not None
        if self.spec.own_variables:
            own = {label: v.expression for label, v in self.spec.own_variables.items()}
            return {
                k: (list(e.columns), not e.source or e.program.marks_column) for k, e in own.items()
            }
        codes = dict.fromkeys(code for term in self.spec.terms() for code in term.variables)
        return {code: columns_in(code, self.training.names) for code in codes}

    @cached_property
    def _levels(self) -> dict[str, list[Any]]:
        """The levels of each column that is used as a factor."""
        levels = self.spec.levels().items() if self.spec else ()
        return {self._variables[c][0][0]: own for c, own in levels if self._variables[c][1]}

    @cached_property
    def _only_factors(self) -> set[str]:
        """The columns that every term uses as a factor with the same levels."""
        assert self.spec is not None
        levels = self.spec.levels()
        return self._levels.keys() - {
            name
            for code, (names, simple) in self._variables.items()
            for name in names
            if not simple or levels.get(code) != self._levels.get(name)
        }

    @property
    def predictors(self) -> dict[str, bool]:
        """The table's columns that the terms use, and whether each is used as levels."""
        if self.spec is None:
            return dict.fromkeys(self.names[self.intercept :], False)
        return {
            name: name in self._levels or isinstance(self.training.values(name), Coded)
            for names, _ in self._variables.values()
            for name in names
        }

    @cached_property
    def _offset_sources(self) -> list[list[tuple[str, bool]]]:
        """The columns, logged or not, that equal each offset: statsmodels keeps only values."""
        sources, used, table = [], self.used.member, self.training
        numeric = [name for name in table.names if table.series(name).dtype.kind in "iuf"]
        for offset in self.offsets:
            found = [
                (name, logged)
                for name in numeric
                for values in [table.numbers(name).arrays[0][used]]
                for logged in (False, True)
                if np.allclose(np.log(values) if logged else values, offset[used], 1e-12, 1e-14)
            ]
            if not found:
                raise DataError(
                    "The model's offset or exposure is not a column of its data, so new rows have "
                    "none. Make it a column, or use fit() with offset(...) in the formula."
                )
            sources.append(found)
        return sources

    def _offset(self, table: Table) -> Floats | None:
        # A callable model got the offset of its formula, and may have added another.
        formula: Any = getattr(self.spec, "formula", None)
        used = self.used.member
        own = formula.offset(self.training) if hasattr(formula, "offset") else None
        if own is not None and np.allclose(own[used], sum(o[used] for o in self.offsets)):
            return formula.offset(table)
        return self._offset_from_columns(table) if self.offsets else None

    def _offset_from_columns(self, table: Table) -> Floats | None:
        total = None
        for candidates in self._offset_sources:
            present = [c for c in candidates if c[0] in table.names] or candidates[:1]
            values = [
                (np.log if log else np.array)(table.numbers(n).arrays[0]) for n, log in present
            ]
            if not all(np.allclose(other, values[0], equal_nan=True) for other in values):
                raise DataError(
                    f"The model's offset could be any of {listing(name for name, _ in present)}, "
                    "which differ in the new data. Keep only the one that is meant."
                )
            total = values[0] if total is None else total + values[0]
        return total

    def _plain(self, table: Table, rows: Ints, strict: bool) -> tuple[pd.DataFrame, Ints]:
        """Return the rows that can be encoded, in dtypes that both engines read."""
        columns, seen = {}, np.ones(len(rows), dtype=bool)
        for name, as_levels in self.predictors.items():
            if name in self._levels:
                levels, coded = self._levels[name], table.coded(name).take(rows)
                codes = coded.on_levels(levels).codes
                if strict and (codes < 0).any():
                    raise DataError(
                        f"{name} has the level {coded.levels[coded.codes[codes.argmin()]]!r} in "
                        f"the new data, but the model was fitted on {listing(levels)} only."
                    )
                seen &= codes >= 0
                if name in self._only_factors:  # which patsy reads a hundred times faster
                    columns[name] = pd.Categorical.from_codes(codes, levels)
                else:
                    columns[name] = pd.Series(levels).to_numpy()[codes]
            elif as_levels or table.series(name).dtype.kind in "mM":
                columns[name] = table.series(name).to_numpy()[rows]
            else:
                columns[name] = table.numbers(name).arrays[0][rows]
        frame = pd.DataFrame(columns, index=pd.RangeIndex(len(rows)), copy=False)
        return (frame, rows) if seen.all() else (frame[seen], rows[seen])

    def _matrix(self, frame: pd.DataFrame) -> Floats:
        assert self.spec is not None
        if outside := [code for code, (names, _) in self._variables.items() if not names]:
            raise FormulaError(
                f"The term {outside[0]} does not come from the model's data, so new rows have no "
                "value for it. Make it a column, and fit again."
            )
        if not self.predictors:
            return np.ones((len(frame), len(self.spec.column_names)))
        try:
            matrix = self.spec.build(frame)
            variables = self._variables.items()
            if all(simple or is_row_by_row(code, names) for code, (names, simple) in variables):
                return matrix
            training = self._plain(self.training, self.used.order[:1000], strict=False)[0]
            together = self.spec.build(pd.concat([frame, training], ignore_index=True))
        except Exception as error:
            raise DataError(
                f"The model's formula cannot be applied to the new data: {error}"
            ) from error
        again = together[: len(frame)]
        if not (np.array_equal(matrix, again) or np.allclose(matrix, again, equal_nan=True)):
            raise FormulaError(
                "A term of the formula, such as I(x - x.mean()), would be learned anew from the "
                "new data. Use center() or standardize(), or fit() the model."
            )
        return matrix

    def _own_rows(self, table: Table, groups: Groups, strict: bool) -> Rows:
        """Encode rows with the variables of a callable model's formula."""
        assert self.spec is not None
        usable, reasons = groups.member.copy(), {}
        for label, variable in self.spec.own_variables.items():
            if (gaps := variable.on_new_rows(table, strict).gaps) is not None:
                known = any_gaps(table.values(name) for name in variable.expression.columns)
                why = f"{label} has no value in this row, or a level that is new to the fit."
                reasons[why] = groups.member & (gaps if known is None else gaps & ~known)
                usable &= ~gaps
        matrix = np.full((len(self.positions), table.rows), np.nan)
        if usable.any():
            frame = pd.DataFrame(
                {name: table.series(name).array[usable] for name in self.predictors}
            )
            matrix[:, usable] = self.spec.build(frame)[:, self.positions].T
        return Rows(self._columns(matrix), groups.keeping(usable), self._offset(table), reasons)

    def _bare_columns(self) -> list[str] | None:
        """Return the table's columns if the design's are just those, so that none is built."""
        if self.spec is None:
            return list(self.predictors)
        numbers = {name for name, as_levels in self.predictors.items() if not as_levels}
        names = [self.spec.column_names[position] for position in self.positions]
        return names if all(name in numbers and name.isidentifier() for name in names) else None

    def _columns(self, arrays: Iterable[Floats]) -> list[Column]:
        columns = [column_of(array) for array in arrays]
        return [INTERCEPT, *columns] if self.intercept else columns

    def encode(self, table: Table, groups: Groups, strict: bool) -> Rows:
        """Encode rows. An unseen level is an error if `strict`; else its row is in no group."""
        try:
            if self.spec is not None and self.spec.own_variables:
                return self._own_rows(table, groups, strict)
            gaps = any_gaps([table.values(name) for name in self.predictors])
            offset = self._offset(table)
        except NotFoundError as error:
            raise NotFoundError(f"The new data lack a column of the model. {error}") from None
        usable = groups.member if gaps is None else groups.member & ~gaps
        if (names := self._bare_columns()) is not None:
            arrays = [table.numbers(name).arrays[0] for name in names]
        else:
            frame, rows = self._plain(table, np.flatnonzero(usable), strict)
            matrix = np.full((len(self.positions), table.rows), np.nan)
            if len(rows):
                matrix[:, rows] = self._matrix(frame)[:, self.positions].T
            arrays, usable = list(matrix), usable & ~np.isnan(matrix).any(axis=0)
        return Rows(self._columns(arrays), groups.keeping(usable), offset)

    def encode_parts(self, table: Table, groups: Groups, trained: Parts, wanted: Part) -> Parts:
        """Read new rows' strata, the one part that a result can have a column for."""
        assert trained.strata is not None
        (name,) = trained.strata.columns
        if name not in table.names:
            raise NotFoundError(f"The new data lack {name!r}, which holds the model's strata.")
        return Parts(strata=trained.strata.of_new_rows([table.coded(name)]))

    def of_columns(self, columns: list[int]) -> "ResultEncoder | None":
        """Return an encoder of some columns that spares patsy all other terms, if it is patsy's."""
        if self.spec is None or not self.spec.is_patsy:
            return None
        intercept = self.intercept and columns[:1] == [0]  # which has no place in `positions`
        if not (others := columns[intercept:]):
            return None
        source, wanted = self.spec.source, self.positions[np.array(others) - self.intercept]
        own = {term: np.r_[where] for term, where in source.term_slices.items()}
        terms = [term for term in own if np.isin(own[term], wanted).any()]
        positions = np.searchsorted(np.concatenate([own[term] for term in terms]), wanted)
        return replace(
            self, spec=Spec(source.subset(terms), None), positions=positions, intercept=intercept
        )

    def outcome(self, table: Table, groups: Groups) -> Floats | None:
        """Return the numeric outcome of new rows, or None if the table lacks it."""
        try:
            if self.outcome_name in table.names or self.spec is None:
                return table.numbers(self.outcome_name).arrays[0]
            left = Parser(table.names).parse(f"{self.outcome_name} ~ 1").outcome
            return None if left.learns else as_numbers(evaluate(left, table)).arrays[0]
        except TidyModelsError:
            return None
