"""Line a frame up with the rows of a fit, and check that it holds the same data."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from ..data.table import Table
from ..design.design import Design
from ..errors import ArgumentError, DataError
from ..fitting.fitted import BatchFits
from ..tables.columns import Labels

Pick = Callable[[Any], Any]


def _every_row(column: Any) -> Any:
    return column


def _taking(rows: Ints) -> Pick:
    """Return a function that picks rows of a column; -1 gives a missing value."""

    def pick(column: Any) -> Any:
        if isinstance(column, Labels):
            return Labels(pick(column.codes), column.values)
        return np.append(column, {"f": np.nan, "b": False}.get(column.dtype.kind, -1))[rows]

    return pick


def rows_of(model: BatchFits, data: pd.DataFrame) -> Pick:
    """Return a function that lines a column up with `data`, which must hold the fit's rows."""
    design = model.by_formula[0].design
    if len(data) == design.table.rows:
        return _every_row
    used = design.sample.groups.member
    if len(model.by_formula) == 1 and len(data) == used.sum():
        return _taking(np.flatnonzero(used))
    # statsmodels keeps only some rows after subset=, or when MixedLM drops incomplete ones.
    if model.data.borrowed and len(data) > design.table.rows:
        own = design.table.frame.index
        if len(own) == len(used) and data.index.is_unique:
            if own.is_unique and own.isin(data.index).all():
                return _taking(own.get_indexer(data.index))
        elif len(own) == len(used):  # labels repeat, so go by the gaps
            read = data.columns.intersection([design.outcome.label, *design.encoder.predictors])
            complete = data[read].notna().all(axis=1).to_numpy()
            if data.index[complete].equals(own):
                return _taking(np.where(complete, np.cumsum(complete) - 1, -1))
    raise ArgumentError(
        f"data has {len(data)} rows, but the model was given {design.table.rows}. "
        "Pass the frame that it was fitted to; for other rows, use newdata=."
    )


def _known(design: Design, factors: bool) -> Iterator[tuple[str, Floats, bool]]:
    """Yield a column's name, values that the fit made of it, and whether they are its own."""
    outcome = design.outcome
    if outcome.local is None and tuple(outcome.levels) in ((), (0, 1)):
        yield outcome.label, outcome.values if outcome.time is None else outcome.time, True
    elif factors:
        yield outcome.label, outcome.values, False
    coded = design.encoder.factors
    for position, column in zip(design.term_of_column, design.columns, strict=True):
        term = design.terms[position]
        if len(column.pieces) != 1:
            continue
        if term.label not in coded and term.width == 1:
            yield term.label, column.pieces[0].values, True
        elif term.label in coded and factors:
            name = term.label[2:-1] if term.label.startswith("C(") else term.label
            yield name, column.pieces[0].values, False


def check_same_rows(
    model: BatchFits, data: pd.DataFrame, factors: bool, pick: Pick = _every_row
) -> None:
    """Raise if a numeric column of the fit, or with `factors` any, has other values in `data`."""
    table, seen = Table(data), set()
    for design in (fitted.design for fitted in model.by_formula):
        groups = design.sample.groups
        used = pick(groups.member)
        rewritten = getattr(design.encoder, "transformed", ())  # by preprocess=
        for name, values, as_given in _known(design, factors):
            if name not in table.names or name in rewritten or (name, id(values)) in seen:
                continue
            seen.add((name, id(values)))
            series, kept = table.series(name), pick(values)[used]
            if as_given and series.dtype.kind in "iuf":
                given = series.to_numpy(dtype=float, na_value=np.nan)[used]
                # A gap may have been imputed.
                same = (given == kept).all() or np.all(
                    np.isclose(given, kept, rtol=1e-6, atol=0) | np.isnan(given)
                )
            elif not as_given:  # within a group, rows of one level must have been coded alike
                codes = table.coded(name).codes[used]
                cell = pd.factorize(
                    codes.astype(np.int64) * groups.count + pick(groups.codes)[used]
                )[0]
                one = np.empty(len(cell), dtype=kept.dtype)
                one[cell] = kept
                same = ((one[cell] == kept) | (codes < 0)).all()
            else:
                continue
            if not same:
                raise DataError(
                    f"The column {name!r} is not what the model was fitted to: the frame was "
                    "edited or reordered. Pass the original as data=, or these as newdata=."
                )
