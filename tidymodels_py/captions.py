"""The words for statistics, keys and fits that plots and publication tables share."""

import importlib
from collections.abc import Iterable, Mapping, Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .arrays import Bools, Ints
from .errors import (
    ArgumentTypeError,
    MissingExtraError,
    NotFoundError,
    suggestion,
)
from .fitting.specifications import OPTION_COLUMNS, option_keys

#: The statuses of a fit that has no finite maximum, or did not reach it.
UNSETTLED = ("separation", "not_converged")
#: The keys that tell models of the same rows apart, and whose results must not be pooled.
MODEL_KEYS = ("name", "formula")

#: The columns that may say what a row estimates.
ROW_NAMES = ("term", "contrast", "hypothesis")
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


def row_name(table: pd.DataFrame) -> str:
    """Return the first of the `ROW_NAMES` that a table has, or else ``term``."""
    return next((name for name in ROW_NAMES if name in table), "term")


def has_components(table: pd.DataFrame) -> bool:
    """Return whether `tidy` names the equation of each term; a key of that name comes earlier."""
    return "term" in table and "component" in table.columns[table.columns.get_loc("term") :]


def random_rows(table: pd.DataFrame) -> Bools | None:
    """Return which rows of a mixed model's `tidy` are not fixed effects; None for other models."""
    if "effect" not in table or "group" not in table or not table["effect"].isin(["fixed"]).any():
        return None
    return table["effect"].isin(["ran_pars", "ran_vals"]).to_numpy()


def coefficient_keys(table: pd.DataFrame) -> list[Any]:
    """Return the columns of `tidy` that name the fit."""
    results = ["y_level", "term"] if "term" in table else ["y_level", "contrast", "hypothesis"]
    return key_columns(table, results if random_rows(table) is None else ["effect", *results])


def model_keys(table: pd.DataFrame) -> list[Any]:
    """Return the `MODEL_KEYS`, and any options that the table's formulas differ in."""
    return [*option_keys(table), *MODEL_KEYS]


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
        return _name({column: own.iloc[group] for column, own in self.keys.items()}, titled)

    def names(self, titled: bool = False) -> list[str]:
        """Name every group."""
        columns = {column: list(own.array) for column, own in self.keys.items()}
        groups = range(self.size)
        return [_name({name: own[i] for name, own in columns.items()}, titled) for i in groups]


def _name(values: Mapping[Any, Any], titled: bool) -> str:
    words, unset = [], []
    for column, value in values.items():
        text = value_text(value)
        if column in OPTION_COLUMNS and (not text or pd.isna(value) is True):
            unset.append(column)  # the call's own option holds
        elif titled and column not in (*MODEL_KEYS, "y_level", "term"):
            words.append(f"{column} = {text}")
        else:
            words.append(text)
    return f"{', '.join(unset)} not given" if unset and not words else ", ".join(words)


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
