"""Read the models given to a plot or a table: single fits, batches, bootstraps and callables."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeGuard

import numpy as np
import pandas as pd

from ..adapters import Adapter, adapted, adapter_of
from ..arrays import Bools
from ..bootstrapping.result import Bootstrap
from ..callables.job import result_of
from ..callables.results import CallableFits
from ..captions import Split, value_text
from ..errors import (
    ArgumentError,
    UnsupportedModelError,
    held_warnings,
)
from ..fit_arrays import STATUS_NAMES, Status
from ..fitting.fitted import BatchFits, FormulaFits
from ..fitting.result_index import ResultIndex, unwrapped
from ..verbs.collections import members
from ..verbs.ratios import rows_with
from ..verbs.tidy import tidy

#: The column that `with_undetermined` adds.
UNDETERMINED = ".undetermined"
#: The functions that show a callable's own tables, with the statuses that fitting it gave.
_OF_COEFFICIENTS = ("regression_table", "plot_coefficients")
_OF_TABLES = ("glance", *_OF_COEFFICIENTS)


def interval_options(conf_level: float, conf_method: str | None) -> dict[str, Any]:
    """Return the options that ask any model's `tidy` for intervals; not all take a method."""
    method = {} if conf_method is None else {"conf_method": conf_method}
    return {"conf_int": True, "conf_level": conf_level, **method}


def has_designs(model: Any) -> TypeGuard[BatchFits]:
    """Return whether a model's designs and coefficients are at hand, and not only its tables."""
    return isinstance(model, BatchFits)


def full_fit(model: Any) -> Any:
    """Return a bootstrap's fit to the full data, and any other model as it is."""
    return unwrapped(model.model) if isinstance(model, Bootstrap) else model


def named_models(models: Any) -> list[tuple[str, Any]]:
    """Return each model with the heading that the caller gave it, if any."""
    if isinstance(models, Mapping):
        named = [(value_text(name), model) for name, model in models.items()]
    elif isinstance(models, pd.Series):
        keys, listed = members(models)
        names = Split(np.arange(len(keys)), keys).names(titled=None not in models.index.names)
        named = list(zip(names, listed, strict=True))
    elif isinstance(models, list | tuple) and adapter_of(models) is None:  # as scipy's results are
        named = [(f"Model {i + 1}", model) for i, model in enumerate(models)]
    else:
        return [("", models)]
    if not named:
        raise ArgumentError("models is empty; give at least one.")
    return named


def read_once(model: Any, function: str) -> Any:
    """Return a model's fits or adapter; keep a type as it is if it has its own `tidy` method."""
    model = unwrapped(model)
    if isinstance(model, CallableFits) and (model.is_batch or function in _OF_TABLES):
        best = min(model.reports, key=lambda report: report.status, default=None)
        if function in _OF_COEFFICIENTS and best is not None and best.status != Status.FAILED:
            with held_warnings():  # only to refuse a type that has no coefficients
                read_once(result_of(best, model.names), function)
        return model
    own_method = tidy.dispatch(type(model)) is not tidy.dispatch(object)
    registered = own_method and not isinstance(model, ResultIndex | dict | list | pd.Series)
    try:
        found = adapted(model, function)
    except UnsupportedModelError:
        if not registered:
            raise
        return model
    if isinstance(found, Adapter) and registered:
        return model
    if isinstance(found, Adapter) and found.coefficients() is None:
        raise found.refusal(function, "it has no coefficients")
    return found


def each_result(model: Any) -> Iterator[Any]:
    """Yield a model; for a callable's fits, each result as it is adapted, in the tables' order.

    None stands for one that failed, or that only its own `tidy` methods can read.
    """
    if not isinstance(model, CallableFits):
        yield model
        return
    for report in (model.reports[position] for position in model.positions):
        try:
            with held_warnings():  # fitting gave them
                result = adapted(result_of(report, model.names), "tidy")
        except UnsupportedModelError:
            result = None
        yield result


def each_fit(model: Any) -> Iterator[BatchFits | None]:
    """Yield what `each_result` does, or None if that has no designs."""
    return (result if has_designs(result) else None for result in each_result(model))


def fits_of(model: Any) -> list[FormulaFits]:
    """Return the fits of each formula; for a callable model, of each result that can be read."""
    return [own for fits in each_fit(model) if fits is not None for own in fits.by_formula]


def with_undetermined(table: pd.DataFrame, model: Any) -> pd.DataFrame:
    """Mark the terms of `tidy` that are NaN because of separation, and not because of aliasing."""
    found = np.zeros(len(table), dtype=bool)
    rows = table["term"].notna().to_numpy() & ~rows_with(table, "reference_row", [True])
    lacking = table["estimate"].isna().to_numpy()[rows]
    if lacking.any():
        fits = (fit for fit in each_fit(full_fit(model)) if fit is not None)
        aliased = np.concatenate([np.zeros(0, dtype=bool), *map(_aliased, fits)])
        if len(aliased) == len(lacking):  # else some results are of a type that only `tidy` reads
            found[rows] = lacking & ~aliased
    return table.assign(**{UNDETERMINED: found})


def _aliased(model: BatchFits) -> Bools:
    """Return which terms of `tidy` have no estimate even before it is taken to its limit."""
    stopped = copy.copy(model)
    stopped.by_formula = [
        replace(fitted, fits=replace(fitted.fits, limit=np.zeros_like(fitted.fits.coef)))
        for fitted in model.by_formula
    ]
    return tidy(stopped).dropna(subset="term")["estimate"].isna().to_numpy()


def ratio_names(model: Any) -> Iterator[str]:
    """Yield what the exponential of each fit's coefficients is called; "" if it has no name."""
    for result in each_result(full_fit(model)):
        if has_designs(result):
            yield from (fitted.fits.model_type.ratio_name for fitted in result.by_formula)
        elif result is not None:
            yield result.ratio_name if isinstance(result, Adapter) else ""


def versus(fitted: FormulaFits, group: int) -> str:
    """Say what the outcome levels of one formula in one group are compared with."""
    if fitted.estimator.model_type.splits_levels:
        return " vs the rest"
    local = fitted.design.outcome.local
    if local is None:
        return ""
    baseline = local.table[group if len(local.table) > 1 else 0, 0]
    return f" vs {value_text(local.levels[baseline])}" if baseline >= 0 else ""


def with_status(table: pd.DataFrame, model: Any) -> pd.DataFrame:
    """Add ``fit_status`` to a single fit's table; a batch's has it."""
    if "fit_status" in table or not isinstance(model, ResultIndex):
        return table
    return table.assign(fit_status=STATUS_NAMES[model.statuses()[0][0, 0]])
