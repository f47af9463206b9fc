"""The survival curves that a Cox model predicts, with the errors of Tsiatis (1981)."""

from typing import Any, cast

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints, dot
from ..data.resampling_limits import check_memory
from ..data.table import Table, as_frame
from ..design.matrix import Rows, gather
from ..design.parts import Grouping
from ..design.strata import mean_rows, strata_of
from ..errors import DataError, UnsupportedModelError
from ..fit_arrays import DRIFTING
from ..fitting.fitted import BatchFits, FormulaFits
from ..fitting.result_index import TableRows
from ..groups import Groups
from ..models.cox import Cox
from ..solvers.partial_likelihood import Hazards
from ..stats.joint import estimated_root
from ..tables.columns import free_name, giving_way
from ..tables.roles import roles_of, with_roles
from ..verbs.new_rows import Reasons, predictable, row_statuses, warn_of_lost_rows
from .steps import Steps, Timeline, estimates

_COLUMNS = (
    *("time", "n_risk", "n_event", "n_censor"),
    *("estimate", "std_error", "conf_low", "conf_high"),
)


def _strata_columns(strata: Grouping) -> tuple[str, ...]:
    if not strata.columns:
        raise UnsupportedModelError(
            "survival_curves() cannot tell which column holds this result's strata. "
            "Fit it with fit(data, 'Surv(time, event) ~ x + strata(s)')."
        )
    return strata.columns


def _completed(model: BatchFits, frame: pd.DataFrame) -> tuple[pd.DataFrame, Groups]:
    """Repeat each row in every group and stratum that it does not name. Return its group too."""
    data, position = model.data, np.arange(len(frame))
    lacking = dict.fromkeys(
        name
        for fitted in model.by_formula
        if fitted.design.parts.strata is not None
        for name in _strata_columns(fitted.design.parts.strata)
        if name not in Table(frame).names and name not in data.keys
    )
    seen = pd.DataFrame(
        {name: data.table.series(name).array for name in lacking},
        index=pd.RangeIndex(data.table.rows),
    )
    group = free_name("group", "_", lacking)
    seen = seen.assign(**{group: data.groups.codes})[data.groups.member].dropna().drop_duplicates()
    seen = seen.sort_values([group, *lacking])
    routed = any(name in frame or name in frame.index.names for name in data.keys)
    row = free_name("row", "_", lacking)
    if routed:
        rows = pd.DataFrame({row: position, group: data.route(frame).codes})
        pairs = rows.merge(seen, how="left", on=group)
    else:
        check_memory("The curves", 20 * len(frame) * len(seen), "Pass fewer rows in newdata.")
        pairs = pd.DataFrame({row: position}).merge(seen, how="cross")
    frame, codes = frame.take(pairs[row].to_numpy()), pairs[group].to_numpy()
    added = {name: pairs[name].array for name in lacking}
    if not routed:
        added |= {str(name): key.array.take(codes) for name, key in data.keys.items()}
    return frame.assign(**added), Groups(codes, data.groups.count)


def _asked_rows(
    fitted: FormulaFits, table: Table, groups: Groups, given: bool, strict: bool
) -> tuple[Floats, Floats, Rows]:
    """Return the (columns, rows) values and the offsets of the new rows, or of the mean row."""
    design = fitted.design
    if given:
        rows = predictable(fitted, table, groups, strict)
        offset = np.zeros(table.rows) if rows.offset is None else rows.offset
        return gather(rows.columns, slice(None), (table.rows,)), offset, rows
    sample = design.sample
    x = mean_rows(design, sample.weighted, spare_indicators=True)[:, groups.codes]
    offset = (
        np.zeros(groups.count) if sample.offset is None else sample.weighted.mean(sample.offset)
    )
    return x, offset[groups.codes], Rows([], groups)


def _baselines(fitted: FormulaFits, cells: Groups, times: Floats | None) -> tuple[Steps, Ints]:
    """Return the curves of each stratum's row of highest risk, and those rows.

    The totals are the cumulative hazard, its variance at known coefficients, and its gradient.
    """
    design, fits = fitted.design, fitted.fits
    line = Timeline(design, cells, cast(Cox, fits.model_type).ties == "efron")
    rows, sets = line.sets.rows[0], line.sets
    x = gather(design.columns, rows, rows.shape)
    eta = dot(x.T, np.nan_to_num(fits.coef)[design.sample.groups.codes[rows]])
    eta += 0 if design.sample.offset is None else design.sample.offset[rows]
    cell = cells.codes[rows]
    top = np.zeros(cells.count, dtype=np.intp)
    top[cell[sets.new_stratum[0]][::-1]] = pd.Series(eta).groupby(cell).idxmax().to_numpy()
    hazards = Hazards(sets, (x - x[:, top[cell]])[:, None], (eta - eta[top[cell]])[None])
    rises = np.vstack([[np.ones(sets.rows.shape), 1 / hazards.at_risk], hazards.means])
    totals = line.runs.totals(line.ending(np.where(sets.event, rises * hazards.hazard, 0)))
    return line.steps(totals, times), rows[top]


def _curves(
    fitted: FormulaFits, x: Floats, offset: Floats, cells: Groups, cell: Ints, times: Floats | None
) -> tuple[Ints, dict[str, Floats], Floats, Floats]:
    """Return the new row of each row of the result, its counts, its hazard and the variance."""
    design, fits = fitted.design, fitted.fits
    steps, top = _baselines(fitted, cells, times)
    each = Groups(steps.curve, cells.count)
    sizes = np.where(cell >= 0, each.sizes[cell], 0)
    remedy = "Pass fewer rows in newdata, or choose some times with times=."
    check_memory("The curves", int(sizes.sum()) * (30 + 4 * len(x)), remedy)
    row = np.repeat(np.arange(len(cell)), sizes)
    step = np.arange(len(row)) + (each.starts[cell] - (np.cumsum(sizes) - sizes))[row]
    group, top = design.sample.groups.codes[top[cell]], top[cell]
    x = x - gather(design.columns, top, top.shape)
    offset = offset - (0 if design.sample.offset is None else design.sample.offset[top])
    risk = np.exp(dot(x.T, np.nan_to_num(fits.coef)[group]) + offset)[row]
    hazard, variance, slopes = steps.totals[0, step], steps.totals[1, step], steps.totals[2:, step]
    slopes -= x[:, row] * hazard
    for direction in np.moveaxis(estimated_root(fits), 2, 0):
        variance += dot(slopes.T, direction[group[row]]) ** 2
    # Under a monotone likelihood, a curve that is still on its way to 0 or 1 has no known error.
    variance[np.abs(dot(slopes.T, fits.drift[group[row]])) > DRIFTING * hazard] = np.nan
    counts = {"time": steps.time, **steps.counts}
    return row, {k: v[step] for k, v in counts.items()}, risk * hazard, risk**2 * variance


def predicted_curves(
    model: BatchFits, newdata: Any, times: Floats | None, level: float, conf_type: str
) -> pd.DataFrame:
    """Return the table of `survival_curves` for a model. A row without a curve keeps one of NaN."""
    given = newdata is not None
    frame = as_frame(newdata, "newdata") if given else pd.DataFrame(index=pd.RangeIndex(1))
    if not len(frame):
        raise DataError("newdata has no rows.")
    frame, groups = _completed(model, frame)
    table, sections, sources = Table(frame), [], []
    reasons: list[Reasons] = []
    for position, fitted in enumerate(model.by_formula):
        x, offset, rows = _asked_rows(fitted, table, groups, given, not model.is_batch)
        rows.groups = fitted.fits.fitted(rows.groups)
        cells, cell = strata_of(fitted.design.in_groups(~fitted.fits.failed), rows, table)
        reasons.append(rows.reasons)
        lost = np.flatnonzero(cell < 0)
        row, columns = lost, {name: np.full(len(lost), np.nan) for name in _COLUMNS}
        if len(lost) < len(cell):
            found, counts, hazard, variance = _curves(fitted, x, offset, cells, cell, times)
            own = counts | estimates(hazard, variance, level, conf_type)
            row = np.append(found, lost)
            order = np.argsort(row, kind="stable")
            row, columns = row[order], {k: np.append(own[k], v)[order] for k, v in columns.items()}
        fits, own_rows = fitted.fits, {why: where[row] for why, where in rows.reasons.items()}
        status, message = row_statuses(fits.status, fits.message, groups.codes[row], own_rows)
        words = np.array(message.values, dtype=object)[message.codes]
        sections.append(TableRows(position, groups.codes[row], columns, status, words))
        sources.append(row)
    warn_of_lost_rows(reasons)
    return _with_rows(model, model.table(sections), frame, groups, sources, given)


def _with_rows(
    model: BatchFits,
    table: pd.DataFrame,
    frame: pd.DataFrame,
    groups: Groups,
    sources: list[Ints],
    given: bool,
) -> pd.DataFrame:
    """Put the new rows' own columns after the keys. `sources` has each formula's rows."""
    row, front = np.concatenate(sources), model.fit_columns(table)
    row = row[np.argsort(groups.codes[row], kind="stable")]  # as the table was sorted
    shown = dict(zip(model.data.keys, front, strict=False))
    for name in [name for name in frame if name in shown]:  # a row in no group keeps its own key
        table[shown[name]] = frame[name].array.take(row)
        frame = frame.drop(columns=name)
    middle = giving_way(frame, table.columns, "_data").take(row)
    table.index = middle.index
    joined = pd.concat([table[front], middle, table.drop(columns=front)], axis=1)
    table = with_roles(joined, roles_of(table), asked=middle.columns)
    return table if given else table.reset_index(drop=True)
