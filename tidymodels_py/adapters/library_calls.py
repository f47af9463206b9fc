"""What the adapters share that ask another library for its predictions and its convergence."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array, Bools
from ..errors import DataError, FitWarning, TidyModelsError, warn
from ..fit_arrays import STATUS_NAMES, Status
from .base import Adapter, Columns

#: Takes rows, and returns columns with a value for each.
Predict = Callable[[pd.DataFrame], dict[str, Any]]


def is_a(value: Any, *classes: str) -> bool:
    """Return whether a value is of one of these classes, without importing their library."""
    return any(kind.__name__ in classes for kind in type(value).__mro__)


def status_columns(status: Status, message: str, about: str = "") -> Columns:
    """Return the status for `glance`, and warn unless it is ok. `about` starts the warning."""
    if status != Status.OK:
        warn(FitWarning, f"{about}{message} (fit_status: {STATUS_NAMES[status]})")
    return {"fit_status": STATUS_NAMES[status], "fit_message": message}


def convergence(adapter: Adapter, converged: bool, reason: str = "") -> Columns:
    """Return the `status_columns` of a fit that says only whether it converged."""
    if converged:
        return status_columns(Status.OK, "")
    return status_columns(Status.NOT_CONVERGED, f"The {adapter} did not converge. {reason}".strip())


def other_rows(adapter: Adapter) -> DataError:
    """Return the error for `data` in which the fitted rows cannot be found."""
    return DataError(
        f"data is not the frame that the {adapter} was fitted to: it was edited, cut or "
        "reordered. For other rows, use newdata=."
    )


def are_equal(column: pd.Series, values: Any) -> bool:
    """Return whether a column holds these numbers, in this order."""
    if not pd.api.types.is_numeric_dtype(column) or np.shape(values) != column.shape:
        return False
    given = column.to_numpy(float, na_value=np.nan)
    return np.array_equal(given, pd.Series(values).to_numpy(float, na_value=np.nan), equal_nan=True)


def on_rows(columns: dict[str, Any], rows: Bools) -> Columns:
    """Spread columns over the marked rows, with gaps in the others."""
    place = np.where(rows, np.cumsum(rows) - 1, -1)
    return {
        name: pd.api.extensions.take(np.asarray(values), place, allow_fill=True)
        for name, values in columns.items()
    }


def _asked(adapter: Adapter, predict: Predict, rows: pd.DataFrame) -> dict[str, Array]:
    try:
        with warnings.catch_warnings():
            # formulaic only warns of a new level, and then takes it for the baseline.
            warnings.filterwarnings("error", ".*categories outside of the nominated levels")
            columns = {name: np.asarray(values) for name, values in predict(rows).items()}
    except TidyModelsError:
        raise
    except NotImplementedError as error:
        raise adapter.refusal("augment", str(error).rstrip(".")) from error
    except Exception as error:  # each library has its own classes for rows that it cannot read
        said = " ".join(str(error).split())[:300]
        raise DataError(f"The {adapter} cannot predict these rows: {said}") from error
    if any(len(values) != len(rows) for values in columns.values()):
        raise DataError(f"The {adapter} left some rows out of its predictions; remove them.")
    return columns


def predicted(adapter: Adapter, predict: Predict, data: pd.DataFrame) -> Columns:
    """Predict each row, but for those with a gap that the model cannot take, which get NaN."""
    data = data.reset_index(drop=True)
    gaps, usable = data.isna().to_numpy(), np.ones(len(data), dtype=bool)
    if gaps.any():
        # Only the library knows which columns it reads or fills in, so each is tried on one row.
        first_known = (~gaps).argmax(axis=0)
        for column in np.flatnonzero(gaps.any(axis=0)):
            rows = first_known.copy()
            rows[column] = gaps[:, column].argmax()
            cells = [data.iloc[[row], [j]].reset_index(drop=True) for j, row in enumerate(rows)]
            try:
                _asked(adapter, predict, pd.concat(cells, axis=1))
            except DataError:
                usable &= ~gaps[:, column]
    # With no usable row, the library's own words say best what is wrong.
    usable |= not usable.any()
    return on_rows(_asked(adapter, predict, data[usable].reset_index(drop=True)), usable)
