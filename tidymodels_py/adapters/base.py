"""What an adapter gives: tables of its own, or coefficients, or a regression with its rows."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..errors import TidyModelsError, UnsupportedModelError
from ..fitting.fitted import FormulaFits
from ..stats.coefficients import wald

#: A table's columns by name. Those in the glossary get its dtypes.
Columns = dict[str, Any]


@dataclass
class Coefficients:
    """A library's estimates, with as much about their uncertainty as it has.

    Attributes
    ----------
    covariance, std_errors
        Give the matrix if there is one. With neither, there are no tests or intervals.
    df
        The degrees of freedom of the t tests, one or one a term; inf means z.
    statistics, p_values, interval
        The library's own, where they are not Wald's. ``interval(0.95)`` has two columns.
    labels
        Columns that come before ``term``, such as ``y_level``, or keys that tell fits apart.
    component
        The equation of each term, in a model that has several. It is the table's last column.
    """

    terms: Iterable[Any]
    estimates: ArrayLike
    covariance: ArrayLike | None = None
    std_errors: ArrayLike | None = None
    df: ArrayLike = np.inf
    statistics: ArrayLike | None = None
    p_values: ArrayLike | None = None
    interval: Callable[[float], ArrayLike] | None = None
    labels: Mapping[str, Any] = field(default_factory=dict)
    component: Iterable[str] | None = None

    def columns(self, conf_level: float | None) -> Columns:
        """Return the columns of `tidy`, with intervals if a level is given."""
        estimate, errors = np.asarray(self.estimates, dtype=float), self.std_errors
        if errors is None and self.covariance is not None:
            errors = np.sqrt(np.diag(np.asarray(self.covariance, dtype=float)))
        columns: Columns = {"estimate": estimate}
        if errors is not None:
            df = np.asarray(self.df, dtype=float)
            columns = wald(estimate, np.asarray(errors, dtype=float), df, conf_level)
        for name, own in (("statistic", self.statistics), ("p_value", self.p_values)):
            if own is not None:
                columns[name] = np.asarray(own, dtype=float)
        if conf_level is not None and self.interval is not None:
            limits = np.asarray(self.interval(conf_level), dtype=float)
            columns["conf_low"], columns["conf_high"] = limits.T
        elif conf_level is not None and errors is None:
            columns["conf_low"], columns["conf_high"] = np.full((2, len(estimate)), np.nan)
        if self.component is not None:
            columns["component"] = list(self.component)
        return {**self.labels, "term": [str(term) for term in self.terms], **columns}


class Adapter:
    """One object of another library, its `source`. A subclass overrides what the object has.

    Keyword-only arguments of `tidy`, `glance` and `augment` become options of those verbs. Each
    returns `Columns` or a DataFrame.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> from tidymodels_py.adapters import Adapter, Coefficients, register_adapter
    >>> class Mean:
    ...     value, error = 20.1, 1.1
    >>> @register_adapter(Mean)
    ... class MeanAdapter(Adapter):
    ...     def coefficients(self):
    ...         return Coefficients(["mean"], [self.source.value], std_errors=[self.source.error])
    >>> tm.tidy(Mean(), conf_int=True)[["term", "conf_low", "conf_high"]].round(1)
       term  conf_low  conf_high
    0  mean      17.9       22.3
    """

    #: Whether the object has been fitted. One that a callable returns is fitted only if not.
    is_fitted = True
    #: Whether fitting again overwrites the object, so that a batch must keep a copy of it.
    is_fitted_in_place = False
    #: What the exponential of a coefficient is called, if it has a name.
    ratio_name = ""
    #: Whether the estimates are ratios already, so that ``exponentiate`` would be a mistake.
    reports_ratios = False
    #: The label that says where each of its rolling windows ends, if it has any.
    window_key = ""
    #: Whether `augment` predicts what was observed, so that `cross_validate` can score it.
    predicts_outcome = True

    def __init__(self, source: Any) -> None:
        self.source = source

    def __str__(self) -> str:
        return type(self.source).__name__

    def refusal(self, verb: str, reason: str) -> TidyModelsError:
        """Return the error for a function that needs something that the object lacks."""
        return UnsupportedModelError(f"{verb}() does not support {self}: {reason}.")

    def fits(self) -> FormulaFits | None:
        """Return the regression with its rows, as `fit` would have it. All tables follow."""
        return None

    def coefficients(self) -> Coefficients | None:
        """Return the estimates. `tidy`, `regression_table` and `plot_coefficients` follow."""
        return None

    def facts(self) -> dict[str, str]:
        """Return what `regression_table` says of the "Model", "Outcome" or "Standard errors"."""
        return {"Model": str(self)}

    def absorbed(self) -> list[str]:
        """Return the factors whose effects were absorbed, for `regression_table`."""
        return []

    def clusters(self) -> dict[str, int]:
        """Return the number of clusters of each variable, or of "" if its name is not kept."""
        return {}

    def members(self) -> list["Adapter"]:
        """Return what describes each row of `glance`, if the object holds several fits."""
        return [self]

    def tidy(self, conf_int: bool, conf_level: float) -> Columns | pd.DataFrame:
        """Return the table of `tidy`, before ``exponentiate`` and ``p_adjust`` are applied."""
        if (coefficients := self.coefficients()) is None:
            raise self.refusal("tidy", "it has no coefficients")
        return coefficients.columns(conf_level if conf_int else None)

    def glance(self) -> Columns | pd.DataFrame:
        """Return the one row of `glance`; its values may be scalars."""
        raise self.refusal("glance", "it has no summary; use tidy()")

    def augment(self, data: pd.DataFrame, new: bool) -> Columns | pd.DataFrame:
        """Return the columns to add to `data`, row for row. It is `new` if given as ``newdata``."""
        raise self.refusal("augment", "it gives no values for rows")

    def data(self) -> pd.DataFrame:
        """Return the rows that `augment` shows when it is given none."""
        raise self.refusal("augment", "it does not keep its rows; pass them as data or newdata")


class TestResult(Adapter):
    """The result of a test, whose `glance` is its `tidy`."""

    def glance(self) -> Columns | pd.DataFrame:
        columns = self.tidy(False, 0.95)
        if np.size(columns[next(iter(columns))]) > 1:
            raise self.refusal("glance", "it holds several tests; use tidy()")
        return columns


class Unfitted(Adapter):
    """A model whose ``fit`` was not called."""

    is_fitted = False
