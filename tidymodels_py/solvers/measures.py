"""What a solver measures for a block, and how a bundle's measures become records of fits."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..arrays import Array, Bools, Floats, Ints, Objects, distinct_rows
from ..design.blocks import Span
from ..design.design import Design
from ..errors import listing
from ..fit_arrays import FitArrays, Share, Status, joined_terms
from .bundles import Bundle

# Residuals with less than this share of the outcome's variance are rounding.
_EXACT = 1e-24
# What a failed fit has in place of NaN.
_FAILED = {"status": Status.FAILED, "root": 0, "drift": 0}

MESSAGES = {
    Status.SEPARATION: "Separation: some rows are predicted perfectly.",
    Status.NOT_CONVERGED: "The fit did not converge; its best fit may lie at the edge of the "
    "link's range.",
    Status.FAILED: "No coefficients were found that give a finite deviance with every mean in "
    "range. Try another link, or rescale extreme values.",
}


@dataclass
class Measures:
    """The numbers of `FitArrays`, with the axes (fits, tasks, ...).

    A model that cannot separate leaves `limit` and `drift` out.
    """

    coef: Floats
    root: Floats
    deviance: Floats
    null_deviance: Floats
    pearson: Floats
    nobs: Floats
    weight: Floats
    constant: Floats
    status: Ints
    limit: Floats = field(default_factory=lambda: np.zeros(1))
    drift: Floats = field(default_factory=lambda: np.zeros(1))
    #: What becomes `FitArrays.extra`. An array has the same last axes in all blocks of a bundle.
    extra: dict[str, Floats] = field(default_factory=dict)
    #: The solver's own words for each status, or "" for the usual ones.
    message: Objects = field(default_factory=lambda: np.full(1, "", dtype=object))

    @classmethod
    def failed(cls, bundle: Bundle) -> "Measures":
        """Return the measures of a bundle with every fit failed, to be filled block by block."""
        shape = (bundle.sample.groups.count, len(bundle.designs))
        size = bundle.layout.size
        scalars = ("deviance", "null_deviance", "pearson", "nobs", "weight", "constant")
        return cls(
            coef=np.full((*shape, size), np.nan),
            root=np.zeros((*shape, size, size)),
            status=np.full(shape, Status.FAILED, dtype=np.int8),
            limit=np.zeros((*shape, size)),
            drift=np.zeros((*shape, size)),
            extra={},
            message=np.full(shape, "", dtype=object),
            **{name: np.full(shape, np.nan) for name in scalars},
        )

    def improve(self, fits: Ints, task: int, slots: Ints, better: "Measures") -> None:
        """Write in a second search of some fits of one task, where its start was in range."""
        sound = np.isfinite(better.deviance[:, 0])
        for name in ("coef", "root", "deviance", "pearson", "status", "limit", "drift"):
            values = getattr(self, name)
            place = np.ix_(*(fits[sound], np.array([task]), slots, slots)[: values.ndim])
            values[place] = getattr(better, name)[sound]

    def fill(self, ids: Ints, block: "Measures") -> None:
        """Write in a block's fits. One whose numbers overflowed has failed."""
        overflow = ~np.isfinite(block.deviance) | np.isinf(block.coef).any(axis=-1)
        fit, task = np.nonzero(overflow | (block.status == Status.FAILED))
        for name, values in vars(block).items():
            if name not in ("extra", "message"):
                getattr(self, name)[ids] = values
                if len(fit):
                    getattr(self, name)[ids[fit], task] = _FAILED.get(name, np.nan)
        self.message[ids] = block.message
        for name, values in block.extra.items():
            if name not in self.extra:  # setdefault, because another thread may be here too
                self.extra.setdefault(name, np.full(self.status.shape + values.shape[2:], np.nan))
            self.extra[name][ids] = values
            self.extra[name][ids[fit], task] = np.nan


def row_totals(bundle: Bundle, span: Span, y: Floats | None) -> Floats:
    """Return a span's rows, weight and `row_constant` for y (fits, outcomes, rows), stacked."""
    sample = bundle.sample
    counts, weight = span.weights(sample.counts), span.weights(sample.weights)
    totals = np.zeros((3, span.shape[0], 1 if y is None else y.shape[1]))
    totals[0] = span.shape[1] if counts is None else counts.sum(axis=-1, keepdims=True)
    totals[1] = span.shape[1] if weight is None else weight.sum(axis=-1, keepdims=True)
    if y is None and sample.weights is None:
        return totals
    each = np.ones(span.shape) if sample.weights is None else span.take(sample.weights)
    if sample.counts is not None:
        each = each / span.take(sample.counts)
    trials = None if sample.trials is None else span.take(sample.trials)[:, None]
    constant = bundle.model_type.row_constant(
        each[:, None] if y is None else y, each[:, None], trials
    )
    if constant is None:
        return totals
    if counts is not None:
        constant = np.where(counts[:, None] > 0, constant * counts[:, None], 0)
    totals[2] = constant.sum(axis=-1)
    return totals


def _naming_terms(fits: FitArrays, slots: Bools, text: str) -> Objects:
    """Return for each fit that has some of the (G, K) `slots` the text, followed by their terms."""
    where = slots.any(axis=1)
    patterns, which = distinct_rows(np.where(slots, fits.term, -1)[where])
    texts = [
        f"{text} {listing(dict.fromkeys(fits.names[i] for i in pattern if i >= 0))}."
        for pattern in patterns
    ]
    messages = np.full(len(fits), "", dtype=object)
    messages[where] = np.array(texts, dtype=object)[which]
    return messages


def name_endless_terms(fits: FitArrays) -> None:
    """Add to the message of a separated fit the terms that have no finite estimate."""
    if (endless := (fits.limit != 0) & ~fits.failed[:, None]).any():
        fits.message = fits.message + _naming_terms(fits, endless, " No finite estimate exists for")


def _each_group(table: Ints, count: int) -> Ints:
    return table if len(table) == count else np.broadcast_to(table, (count, *table.shape[1:]))


def _record(bundle: Bundle, measures: Measures, tasks: list[int]) -> FitArrays:
    """Return the fits of some tasks of one width, task after task, without their messages."""
    sample, model_type, design = bundle.sample, bundle.model_type, bundle.designs[tasks[0]]
    layout, count = model_type.layout(len(design.columns), bundle.predictors), sample.groups.count
    slots: Any = bundle.slots_of(tasks[0])
    if not len(slots) or slots[-1] < layout.size:  # then its arrays need not be copied
        slots = slice(layout.size)

    def own(values: Array) -> Array:
        if len(tasks) == 1:
            return values[:, tasks[0]]
        return values.swapaxes(0, 1)[tasks].reshape(count * len(tasks), *values.shape[2:])

    if len(tasks) == 1:
        names, term, level = model_type.coefficient_names(design, layout)
        unweighted = sample.groups.sizes - sample.weighted.sizes
    else:
        designs = [bundle.designs[task] for task in tasks]
        names, term = joined_terms([d.names for d in designs], [d.slots for d in designs], count)
        level, unweighted = None, np.tile(sample.groups.sizes - sample.weighted.sizes, len(tasks))
    coef, nobs = own(measures.coef)[:, slots], own(measures.nobs)
    blank = nobs * 0  # NaN for a failed fit
    return FitArrays(
        model_type=model_type,
        layout=layout,
        names=names,
        term=_each_group(term, len(nobs)),
        coef=coef,
        root=own(measures.root)[:, slots][..., slots],
        rank=(~np.isnan(coef)).sum(axis=1) + blank,
        null_rank=(term[:, ~layout.slopes(design.intercept)] >= 0).sum(axis=1) + blank,
        nobs=nobs,
        unweighted=unweighted + blank,
        deviance=own(measures.deviance),
        null_deviance=own(measures.null_deviance),
        pearson=own(measures.pearson),
        constant=own(measures.constant),
        weight=own(measures.weight),
        status=own(measures.status).copy(),
        message=own(measures.message).copy(),
        levels=design.outcome.levels if model_type.predicts_levels else (),
        level=None if level is None else _each_group(level, count),
        limit=own(measures.limit)[:, slots],
        drift=own(measures.drift)[:, slots],
        extra={name: own(values) for name, values in measures.extra.items()},
    )


def record(bundle: Bundle, measures: Measures, task: int = 0) -> FitArrays:
    """Return one task's fits, with their statuses and messages."""
    fits = _record(bundle, measures, [task])
    bundle.model_type.finish(fits, bundle.designs[task])
    _explain(fits, bundle.designs[task])
    return fits


def shares(bundle: Bundle, measures: Measures) -> dict[int, Share]:
    """Return, by task, the least-squares fits that are ``ok`` in every group, in shared records."""
    alike: dict[tuple[int, bool], list[int]] = {}
    for task, design in enumerate(bundle.designs):
        if not design.changed:
            alike.setdefault((len(design.columns), design.intercept), []).append(task)
    found, count = {}, bundle.sample.groups.count
    for tasks in (tasks for tasks in alike.values() if len(tasks) > 1):
        whole = _record(bundle, measures, tasks)
        _flag_saturated(whole)
        troubled = (whole.status != Status.OK) | whole.aliased.any(axis=1)
        for i in np.flatnonzero(~troubled.reshape(len(tasks), count).any(axis=1)).tolist():
            found[tasks[i]] = Share(whole, i * count)
    return found


def _flag_saturated(fits: FitArrays) -> None:
    df = fits.df_residual
    if not fits.model_type.predicts_levels:
        fits.flag(df == 0, Status.SATURATED, "No residual degrees of freedom.")
    if fits.model_type.estimates_scale:
        constant = (fits.null_deviance == 0) & (df > 0)
        fits.flag(constant, Status.SATURATED, "The outcome is constant, so there is no inference.")
        exact = (fits.pearson < _EXACT * fits.null_deviance) & (df > 0)
        fits.flag(exact, Status.SATURATED, "The fit is exact, so its tests are rounding noise.")


def _explain(fits: FitArrays, design: Design) -> None:
    """Word the solver's statuses, and add those that follow from the design."""
    if fits.status.any():
        for status, message in MESSAGES.items():
            fits.message[(fits.status == status) & (fits.message == "")] = message
        name_endless_terms(fits)
        if remedy := fits.model_type.separation_remedy:
            fits.message[fits.status == Status.SEPARATION] += f" {remedy}"
        if (local := design.outcome.local) is not None:
            alone = np.broadcast_to(local.counts < 2, len(fits))
            fits.message[alone] = f"The outcome {design.outcome.label} has only one level."
        if (failure := design.sample.failure) is not None:
            fits.message[failure != ""] = failure[failure != ""]
    _flag_saturated(fits)
    for message, changed in design.changed:
        fits.flag(np.broadcast_to(changed, len(fits)), Status.BASELINE_CHANGED, message)
    if np.isnan(fits.coef).any() and (aliased := fits.aliased).any():
        messages = _naming_terms(fits, aliased, "Redundant or constant, so not estimated:")
        fits.flag(messages != "", Status.ALIASED, messages)
