"""What plots and publication tables share: their extras, and the words for fits and scales."""

import copy
import importlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from types import ModuleType
from typing import Any, NamedTuple, TypeGuard

import numpy as np
import pandas as pd

from .adapters import Adapter, adapted, adapter_of
from .arrays import Bools, Ints
from .bootstrapping.result import Bootstrap
from .callables.job import result_of
from .callables.results import CallableFits
from .errors import (
    ArgumentError,
    ArgumentTypeError,
    MissingExtraError,
    NotFoundError,
    UnsupportedModelError,
    held_warnings,
    suggestion,
)
from .fit_arrays import STATUS_NAMES, Status
from .fitting.fitted import BatchFits, FormulaFits
from .fitting.result_index import ResultIndex, unwrapped
from .fitting.specifications import OPTION_COLUMNS
from .verbs.collections import members
from .verbs.tidy import tidy

#: The statuses of a fit that has no finite maximum, or did not reach it.
UNSETTLED = ("separation", "not_converged")
#: The column that `with_undetermined` adds.
UNDETERMINED = ".undetermined"
#: The functions that show a callable's own tables, with the statuses that fitting it gave.
_OF_COEFFICIENTS = ("regression_table", "plot_coefficients")
_OF_TABLES = ("glance", *_OF_COEFFICIENTS)
#: The keys that tell models of the same rows apart, and whose results must not be pooled.
MODEL_KEYS = ("name", "formula")

STATISTICS = {
    "nobs": "Observations",
    "nevent": "Events",
    "n_imputations": "Imputations",
    "r_squared": "R²",
    "adj_r_squared": "Adjusted R²",
    "within_r_squared": "Within R²",
    "first_stage_f": "First-stage F",
    "pseudo_r_squared": "Pseudo R²",
    "sigma": "Residual SD",
    "log_lik": "Log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
    "delta_aic": "AIC above the best",
    "aic_weight": "AIC weight",
    "df_residual": "Residual df",
    "p_value": "Model p-value",
    "roc_auc": "ROC AUC",
    "rmse": "RMSE",
    "mae": "MAE",
    "fpr": "False positive rate",
    "fnr": "False negative rate",
    "brier": "Brier score",
}
ANY_RATIO = "Exponentiated estimate"


def statistic_name(column: str) -> str:
    """Spell a column of `glance` for a reader."""
    return STATISTICS.get(column, column.replace("_", " ").capitalize())


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module.partition('.')[0]}, from the {extra!r} extra ({error}). "
            f'In a clone of tidymodels_py, run: pip install ".[{extra}]"'
        ) from error


def checked_labels(labels: Any) -> dict[Any, str]:
    """Return the argument `labels` as a dict of text."""
    if not isinstance(labels, Mapping | None):
        raise ArgumentTypeError(f"labels must be a dict; got {type(labels).__name__}.")
    return {key: str(label) for key, label in (labels or {}).items()}


def check_known(argument: str, names: Iterable[Any], known: Iterable[Any]) -> None:
    """Raise if an argument names something that no model has."""
    known = set(known)
    for name in names:
        if name not in known:
            hint = suggestion(name, sorted(map(str, known)))
            raise NotFoundError(f"{argument} names {name!r}, which no model has. {hint}")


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


def has_components(table: pd.DataFrame) -> bool:
    """Return whether `tidy` names the equation of each term; a key of that name comes earlier."""
    return "term" in table and "component" in table.columns[table.columns.get_loc("term") :]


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
    rows = table["term"].notna().to_numpy()
    if "reference_row" in table:
        rows = rows & ~table["reference_row"].isin([True]).to_numpy()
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


def ratio_name(models: Iterable[Any]) -> str:
    """Name what the exponential of these models' coefficients is."""
    names = set()
    for model in (result for one in models for result in each_result(full_fit(one))):
        if has_designs(model):
            names |= {fitted.fits.model_type.ratio_name for fitted in model.by_formula}
        elif model is not None:
            names.add(model.ratio_name if isinstance(model, Adapter) else "")
    return (names.pop() if len(names) == 1 else "") or ANY_RATIO


def against_rest(model: BatchFits) -> bool:
    """Return whether a model has a binary fit for each outcome level."""
    return model.labels is not None and "y_level" in model.labels


def versus(model: BatchFits, position: int, group: int) -> str:
    """Say what the outcome levels of one formula in one group are compared with."""
    if against_rest(model):
        return " vs the rest"
    local = model.by_formula[position].design.outcome.local
    if local is None:
        return ""
    baseline = local.table[group if len(local.table) > 1 else 0, 0]
    return f" vs {value_text(local.levels[baseline])}" if baseline >= 0 else ""


def random_rows(table: pd.DataFrame) -> Bools | None:
    """Return which rows of a mixed model's `tidy` are not fixed effects; None for other models."""
    if "effect" not in table or "group" not in table or not table["effect"].isin(["fixed"]).any():
        return None
    return table["effect"].isin(["ran_pars", "ran_vals"]).to_numpy()


def coefficient_keys(table: pd.DataFrame) -> list[Any]:
    """Return the columns of `tidy` that name the fit."""
    results = ["y_level", "term"] if "term" in table else ["y_level", "contrast", "hypothesis"]
    return key_columns(table, results if random_rows(table) is None else ["effect", *results])


def with_status(table: pd.DataFrame, model: Any) -> pd.DataFrame:
    """Add ``fit_status`` to a single fit's table; a batch's has it."""
    if "fit_status" in table or not isinstance(model, ResultIndex):
        return table
    return table.assign(fit_status=STATUS_NAMES[model.statuses()[0][0, 0]])


def key_columns(table: pd.DataFrame, results: Iterable[str]) -> list[Any]:
    """Return the columns that come before the first of these result columns."""
    names, results = table.columns.tolist(), set(results)
    return names[: next((i for i, name in enumerate(names) if name in results), 0)]


def value_text(value: Any) -> str:
    """Write a key or a level."""
    if pd.isna(value) is True:
        return "missing"
    if isinstance(value, float | np.floating):
        return f"{value:.12g}"
    return str(value).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else str(value)


class Split(NamedTuple):
    """A table's rows grouped by some columns, such as into fits, in order of first appearance."""

    codes: Ints
    #: One row a group, with the columns that tell the groups apart.
    keys: pd.DataFrame

    @property
    def size(self) -> int:
        """The number of groups."""
        return len(self.keys)

    @property
    def title(self) -> str:
        """The names of the columns."""
        return ", ".join("level" if name == "y_level" else str(name) for name in self.keys)

    def name(self, group: int, titled: bool = False) -> str:
        """Name a group by its values; `titled` writes ``cyl = 4`` for ``4``."""
        words, unset = [], []
        for column, values in self.keys.items():
            text = value_text(values.iloc[group])
            if column in OPTION_COLUMNS and (not text or pd.isna(values.iloc[group]) is True):
                unset.append(column)  # the call's own option holds
            elif titled and column not in (*MODEL_KEYS, "y_level", "term"):
                words.append(f"{column} = {text}")
            else:
                words.append(text)
        return f"{', '.join(unset)} not given" if unset and not words else ", ".join(words)

    def names(self, titled: bool = False) -> list[str]:
        """Name every group."""
        return [self.name(group, titled) for group in range(self.size)]


def split(table: pd.DataFrame, columns: Sequence[Any]) -> Split:
    """Divide rows by those of the columns that the table has; a constant one is not named."""
    codes, count, varying = np.zeros(len(table), dtype=np.intp), 1, []
    for column in dict.fromkeys(columns):
        if column not in table:
            continue
        own, distinct = pd.factorize(table[column], use_na_sentinel=False)
        if len(distinct) > 1:
            before = count
            if count > 1:
                own, distinct = pd.factorize(codes * len(distinct) + own)
            codes, count = own, len(distinct)
            # A formula adds nothing to the name that the user gave it.
            if column != "formula" or count > before:
                varying.append(column)
    if not varying:
        return Split(codes, pd.DataFrame(index=pd.RangeIndex(min(len(table), 1))))
    first = np.zeros(count, dtype=np.intp)
    first[codes[::-1]] = np.arange(len(table))[::-1]
    return Split(codes, table[varying].iloc[first].reset_index(drop=True))
