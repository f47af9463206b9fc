"""Predictions and effects, averaged over the rows of a fit."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from ..argument_types import MaybeFrame
from ..arrays import Floats, Ints
from ..callables.each_result import answered
from ..fitting.fitted import BatchFits
from ..verbs.dispatch import generic
from .at_values import Averaged
from .average_effects import AverageEffects
from .fitted_means import FittedMeans
from .quantity import Points, crossed


class AveragePredictions(Averaged):
    """The average prediction under each setting."""

    why_missing = (
        "some rows cannot be predicted with those values. They have a level that their group "
        "lacks, or need a term that is aliased, or lie outside the range of a function."
    )

    def __init__(self, model: BatchFits, at: Any = None) -> None:
        super().__init__(model, at)
        self.points = [crossed(model.data.groups.count, len(self.frame))] * len(model.by_formula)
        self._arrange()

    def _measure(
        self, index: int, response: FittedMeans, points: Points, origin: Ints | None
    ) -> dict[str, Floats]:
        scenarios, count = self._scenarios(index, response, origin), len(response.fits)
        settings = [self._setting(row, count) for row in range(len(self.frame))]
        averages = map(response.mean, scenarios.rows(settings))
        return self._picked(response, averages, points.group, points.row)


@generic
def average_predictions(
    model: object, at: "Mapping[str, Any] | MaybeFrame" = None, *, conf_level: float = 0.95
) -> pd.DataFrame:
    """Return the average prediction over the fitted rows, with some columns set to given values.

    Every other column keeps each row's own value, and the average uses the fit's weights.
    Standard errors are by the delta method, and take the rows as given.

    Parameters
    ----------
    model : statsmodels result, Fit, Batch or bootstrap
        As in `predictions`. A batch averages within each group.
    at : dict or DataFrame, optional
        Each column's values, which are crossed; or a table with one setting a row.
    conf_level : float
        The intervals' level. They are symmetric on the scale of the link, as in `predictions`.

    Returns
    -------
    DataFrame
        The columns of `at`, then ``[y_level] estimate std_error conf_low conf_high``.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> model = tm.fit(tm.datasets.titanic(), "Survived ~ Sex * Age", family="binomial")
    >>> tm.average_predictions(model, at={"Sex": ["female", "male"]}).round(3)
          Sex  estimate  std_error  conf_low  conf_high
    0  female     0.761      0.026     0.706      0.808
    1    male     0.209      0.019     0.174      0.249
    """
    return answered(
        model, "average_predictions", lambda own: AveragePredictions(own, at).table(conf_level)
    )


@generic
def average_effects(
    model: object,
    variables: str | Iterable[str] | Mapping[str, Any] | None = None,
    *,
    at: "Mapping[str, Any] | MaybeFrame" = None,
    comparison: str = "difference",
    conf_level: float = 0.95,
) -> pd.DataFrame:
    """Return each variable's average effect on the outcome's scale.

    A numeric column gets its average slope, through every term that uses it: logarithms,
    polynomials, splines and interactions. A text, categorical or boolean column, or one in
    ``factor()``, gets each level's average difference from the baseline: for a probability, the
    risk difference. The average is over the fitted rows, with the fit's weights.

    Parameters
    ----------
    model : statsmodels result, Fit, Batch or bootstrap
        As in `predictions`. A batch averages within each group.
    variables : str, list or dict, optional
        The columns; by default all predictors. A dict gives values to compare with the first of
        them, as in ``{"age": [20, 60], "treated": [0, 1]}``; None keeps a column's usual effect.
    at : dict or DataFrame, optional
        Other columns' values at which to take the effects, as in `average_predictions`.
    comparison : {"difference", "ratio", "odds_ratio"}
        A ratio of the average predictions, such as a marginal risk ratio, or of their odds. Its
        error, test and interval are those of its logarithm. A number needs two values.
    conf_level : float
        The intervals' level. That of a difference of probabilities stays inside [-1, 1].

    Returns
    -------
    DataFrame
        The columns of `at`, then ``[y_level] term contrast estimate std_error statistic p_value
        conf_low conf_high``. `contrast` is ``slope``, or a difference such as ``male - female``.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> model = tm.fit(tm.datasets.titanic(), "Survived ~ Sex * Age", family="binomial")
    >>> tm.average_effects(model)[["term", "contrast", "estimate", "std_error"]].round(4)
      term       contrast  estimate  std_error
    0  Sex  male - female   -0.5522     0.0324
    1  Age          slope   -0.0009     0.0011
    """

    def table(own: BatchFits) -> pd.DataFrame:
        quantity = AverageEffects(own, variables, at, comparison)
        return quantity.shown(quantity.table(conf_level))

    return answered(model, "average_effects", table)
