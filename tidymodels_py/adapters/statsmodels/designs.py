"""The rows and columns of a statsmodels model, as a design."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Array, Floats, Ints
from ...data.table import Table, as_frame, is_frame
from ...design.design import INTERCEPT_TERM, Design, Outcome, Sample, Term
from ...design.matrix import INTERCEPT, column_of
from ...errors import DataError, DataWarning, warn
from ...formula.tokens import quote
from ...groups import Groups
from .encoder import ResultEncoder
from .specs import Spec, clean_name, columns_in

NO_DATA = "The result has no data: remove_data() was called on it. Fit it again."
_COMPARES = re.compile(r"[<>]|[=!]=|\bisin\(")
_TESTS_GAPS = re.compile(r"\b(isna|isnan|isnull|isfinite|notna|notnull|fillna|nan_to_num)\(")


def _unrecorded_drops(model: Any) -> Ints:
    """Return the rows of the frame that are not among the model's; GEE does not record them."""
    frame, labels = model.data.frame, model.data.row_labels
    if labels is None or not isinstance(frame, pd.DataFrame) or len(frame) <= len(labels):
        return np.empty(0, dtype=np.intp)
    used = frame.index.isin(labels)
    if used.sum() != len(labels):  # labels repeat, so go by the gaps
        read = columns_in(str(model.data.formula).replace("~", "+"), frame.columns)[0]
        used = frame[read].notna().all(axis=1).to_numpy()
    return np.flatnonzero(~used & frame.index[used].equals(labels))


def outcome_names(names: Any) -> tuple[str, list[str]]:
    """Return the outcome's label, and its levels if a formula made it into one column each."""
    if isinstance(names, str):
        return clean_name(names), []
    split = [re.fullmatch(r"(.*?)\[(.*)\]", clean_name(name), re.DOTALL) for name in names]
    found = [match for match in split if match]
    if len(found) == len(names) and len({match[1] for match in found}) == 1:
        return found[0][1], [match[2] for match in found]
    return " + ".join(map(clean_name, names)), []


def name_outcome(model: Any, label: str, levels: list[Any]) -> None:
    """Record on a model that its outcome holds positions among `levels`."""
    model.coded_outcome = label, levels


def on_all_rows(fitted: Groups, values: Any, blank: float = np.nan) -> Array:
    """Put (..., fitted rows) values on all rows, with `blank` for those that were dropped."""
    values = np.asarray(values, dtype=type(blank))
    if fitted.complete:
        return values
    result = np.full((*values.shape[:-1], len(fitted.codes)), blank)
    result[..., fitted.order] = values
    return result


class ModelRows:
    """Lines a model's arrays up with the rows that it was given, dropped ones included."""

    def __init__(self, model: Any, names: Sequence[str] | None = None) -> None:
        """`names` are those of the first columns, if ``exog_names`` does not start with them."""
        if model.endog is None or model.exog is None:
            raise DataError(NO_DATA)
        self.model, self.spec = model, Spec.of(model)
        self.names = list(model.exog_names[: model.exog.shape[1]] if names is None else names)
        self.exog = model.exog[:, : len(self.names)]
        dropped = getattr(model.data, "missing_row_idx", None)
        dropped = np.asarray([] if dropped is None else dropped, dtype=np.intp)
        if self.spec is not None and not len(dropped):
            dropped = _unrecorded_drops(model)
        self.count = len(model.exog) + len(dropped)
        self.groups = Groups.single(self.count)
        if len(dropped):
            self.groups = Groups(self.groups.codes, 1)
            self.groups.codes[dropped] = -1
        self.outcome_name, self.outcome_levels = outcome_names(model.endog_names)
        #: The levels that the outcome's codes stand for, if `name_outcome` recorded them.
        self.coded_levels: list[Any] = []
        if hasattr(model, "coded_outcome"):
            self.outcome_name, self.coded_levels = model.coded_outcome
        self._check_hidden_gaps()

    def _check_hidden_gaps(self) -> None:
        """Warn if a comparison turned gaps into values, so that rows were kept which R drops."""
        if not self.spec or self.spec.own_variables or not _COMPARES.search(str(self.spec.formula)):
            return
        frame = self.model.data.frame
        if not isinstance(frame, pd.DataFrame) or len(frame) != self.count:
            return
        codes = [code for term in self.spec.terms() for code in term.variables]
        for code in (str(self.spec.formula).partition("~")[0].strip(), *codes):
            if _COMPARES.search(code) and not _TESTS_GAPS.search(code):
                read = frame[columns_in(code, frame.columns)[0]]
                if kept := (read.isna().any(axis=1).to_numpy() & self.groups.member).sum():
                    warn(
                        DataWarning,
                        f"statsmodels gave {clean_name(code)} a value in {kept:,} rows where it "
                        "compares a missing value. R leaves them out: drop them, and fit again.",
                    )

    def full(self, values: Any) -> Floats:
        """Return (..., fitted rows) values on all rows, with NaN for the dropped ones."""
        return on_all_rows(self.groups, values)

    def frame(self) -> pd.DataFrame:
        """Return the model's own frame, or for a model made from arrays, a frame of those."""
        data, labels = self.model.data, self.model.data.row_labels
        if self.spec is not None:
            frame = as_frame(data.frame) if is_frame(data.frame) else pd.DataFrame(data.frame)
            known = labels is None or len(frame) != self.count
            if not known and not frame.index[self.groups.member].equals(labels):
                raise DataError(
                    "The model's frame was reordered or reindexed after the fit. "
                    "Pass the original as data=."
                )
            return frame
        names = [str(name) for name in self.names]
        frame = pd.DataFrame(self.full(self.exog.T).T, columns=names)
        outcome = pd.DataFrame(data.orig_endog).reset_index(drop=True)
        if outcome.shape[1] == 1 and self.outcome_name not in names:
            values = outcome.iloc[:, 0].set_axis(self.groups.order)
            if hasattr(self.model, "labels"):  # an OrderedModel keeps only the codes
                values = pd.Series(pd.Index(self.model.labels)[self.model.endog], values.index)
            frame.insert(0, self.outcome_name, values)
        if labels is not None and not labels.equals(pd.Index(self.groups.order)):
            frame.index = (
                pd.Series(labels.to_flat_index(), self.groups.order).reindex(frame.index).array
            )
        return frame

    def _array_terms(self, names: list[str], implied: bool) -> list[tuple[Term, list[int]]]:
        """Return a term for each column, with the first column of ones as the intercept."""
        terms = [(Term(n, quote(n), frozenset([quote(n)]), 1), [j]) for j, n in enumerate(names)]
        for j in [] if implied else np.flatnonzero(self.exog[0] == 1).tolist():
            if (self.exog[:, j] == 1).all():
                return [(INTERCEPT_TERM._replace(label=names[j]), [j]), *terms[:j], *terms[j + 1 :]]
        return terms

    def _terms(self, names: list[str], implied: bool) -> tuple[list[tuple[Term, list[int]]], Ints]:
        """Return the terms in R's order with their columns, and each column's place in the spec."""
        in_spec = np.arange(len(names))
        if self.spec is None:
            return self._array_terms(names, implied), in_spec
        if len(self.spec.column_names) != len(names):  # some were dropped, as with drop_cols=
            in_spec = np.array([self.spec.column_names.index(name) for name in self.names])
        place = {column: j for j, column in enumerate(in_spec.tolist())}
        terms = []
        for variables, columns in self.spec.terms():
            if own := [place[column] for column in columns if column in place]:
                text = ":".join(variables)
                term = Term(clean_name(text), text, frozenset(variables), len(own))
                terms.append((term if variables else INTERCEPT_TERM, own))
        return terms, in_spec

    def design(
        self,
        sample: Sample,
        outcome: Outcome,
        offsets: Sequence[Floats] = (),
        implied_intercept: bool = False,
    ) -> tuple[Design, Ints]:
        """Return the design, and for each of its columns the position among the model's.

        An `implied_intercept` stands for thresholds or a baseline hazard, and has no position.
        """
        names = [clean_name(name) for name in self.names]
        found, in_spec = self._terms(names, implied_intercept)
        positions = np.array([j for _, own in found for j in own], dtype=np.intp)
        terms, names = [term for term, _ in found], [names[j] for j in positions]
        if implied_intercept:
            terms, names = [INTERCEPT_TERM, *terms], ["Intercept", *names]
        intercept = bool(terms) and not terms[0].variables
        slopes = positions[1:] if intercept and not implied_intercept else positions
        arrays, table, label = self.full(self.exog.T), _ModelTable(self), self.outcome_name
        columns = [column_of(arrays[j]) for j in slopes]
        if intercept:
            columns.insert(0, INTERCEPT)
        encoder = ResultEncoder(
            self.spec, table, self.groups, names, in_spec[slopes], intercept, label, list(offsets)
        )
        formula, slots = self._formula(terms), np.arange(len(columns))[None]
        design = Design(formula, table, sample, outcome, terms, columns, names, slots, encoder)
        return design, positions

    def _formula(self, terms: list[Term]) -> str:
        if self.spec is not None and isinstance(self.spec.formula, str):
            return self.spec.formula
        right = [term.text for term in terms if term.variables]
        if len(right) == len(terms):
            right.append("0")
        return f"{quote(self.outcome_name)} ~ {' + '.join(right) or '1'}"


class _ModelTable(Table):
    """A model's data, looked at only if something needs more than its arrays."""

    def __init__(self, rows: ModelRows) -> None:
        self._model_rows, self.rows = rows, rows.count
        self._read = {}

    @cached_property
    def _frame(self) -> pd.DataFrame:
        return self._model_rows.frame()

    @cached_property
    def names(self) -> dict[str, Any]:  # type: ignore[override]
        return Table(self._frame).names
