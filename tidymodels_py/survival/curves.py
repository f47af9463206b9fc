"""`survival_curves`: Kaplan and Meier's estimate from data, or the predictions of a Cox model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy

from ..arrays import Floats
from ..callables.each_result import answered
from ..data.table import is_frame
from ..errors import ArgumentError, check_choice, check_fraction, public
from ..tables.columns import make_table
from .predicted_curves import predicted_curves
from .samples import SurvivalSamples
from .steps import CONF_TYPES, Timeline, estimates, read_times


@public
def survival_curves(
    data: object,
    formula: Any = None,
    *,
    newdata: Any = None,
    by: Any = None,
    weights: str | None = None,
    times: Any = None,
    conf_level: float = 0.95,
    conf_type: str = "log",
    env: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Return the chance of lasting beyond each time, as R's ``survival::survfit`` does.

    Call it as ``survival_curves(data, formula)`` for Kaplan and Meier's curves, or as
    ``survival_curves(model, newdata)`` for those that a Cox model predicts.

    Parameters
    ----------
    data : DataFrame, groupby or Cox model
    formula : str
        Such as ``"Surv(time, event) ~ arm"``. Each combination of the values on the right gets a
        curve; ``~ 1`` gives one for all rows.
    newdata : DataFrame, optional
        For a model, the rows that get a curve each; by default the mean row. Without the columns
        of the strata or of a batch's keys, each row gets a curve in each.
    by, weights, env
        For data, as in `fit`. As in R, weights that are not whole numbers give robust errors.
    times : number or list of numbers, optional
        Report the curves at these times, with the events and the censored rows since the time
        before. By default there is a row for every time at which follow-up ends.
    conf_level : float
    conf_type : {"log", "log-log", "plain"}
        The scale on which the limits are symmetric.

    Returns
    -------
    DataFrame
        The columns that name the curves, then ``time n_risk n_event n_censor estimate std_error
        conf_low conf_high``. ``std_error`` is that of the estimate; broom's is that of its log.

    Examples
    --------
    >>> import pandas as pd
    >>> import tidymodels_py as tm
    >>> trial = pd.DataFrame({"weeks": [3, 5, 5, 8, 9], "died": [1, 1, 0, 1, 0]})
    >>> tm.survival_curves(trial, "Surv(weeks, died) ~ 1")[["time", "n_risk", "estimate"]]
       time  n_risk  estimate
    0   3.0       5       0.8
    1   5.0       4       0.6
    2   8.0       2       0.3
    3   9.0       1       0.3
    """
    check_fraction("conf_level", conf_level)
    check_choice("conf_type", conf_type, CONF_TYPES)
    how = read_times(times), conf_level, conf_type
    if isinstance(formula, str) or is_frame(data) or isinstance(data, DataFrameGroupBy):
        if newdata is not None:
            raise ArgumentError("newdata needs a Cox model; fit one with fit(data, formula).")
        table = _kaplan_meier(SurvivalSamples.read(data, formula, by, weights, env), *how)
    elif any(option is not None for option in (by, weights, env)):
        raise ArgumentError("by, weights and env are for data and a formula; a model has its own.")
    elif formula is not None and newdata is not None:
        raise ArgumentError("newdata was given twice.")
    else:
        rows = formula if newdata is None else newdata
        table = answered(data, "survival_curves", lambda model: predicted_curves(model, rows, *how))
    if times is not None:
        table.attrs["at_chosen_times"] = True  # a plot cannot tell what lies between them
    return table


def _kaplan_meier(
    samples: SurvivalSamples, times: Floats | None, level: float, conf_type: str
) -> pd.DataFrame:
    design = samples.design
    cells = samples.crossed(samples.terms | samples.strata).within(design.sample.weighted)
    line = Timeline(design, cells.rows)
    events, at_risk = line.counts["n_event"], line.counts["n_risk"]
    # Rows are counted to see whether all fail, because a difference of weights might not be 0.
    some_last = line.at_risk(np.ones(line.sets.rows.shape)) > line.ending(
        line.sets.event.astype(float)
    )
    survivors = np.where(some_last, at_risk - events, 0)
    hazard, variance = line.runs.totals(
        np.stack([np.log1p(events / survivors), events / (at_risk * survivors)])  # Greenwood's
    )
    if (weights := design.sample.weights) is not None:
        sampled = design.sample.groups.any(weights % 1 > 0)[cells.group[line.curve]]
        variance = np.where(sampled, _jackknife_variance(line, variance, survivors), variance)
    steps = line.steps(np.stack([hazard, variance]), times)
    example = cells.rows.order[cells.rows.starts]
    front = samples.keys(cells.group[steps.curve], example[steps.curve])
    columns = estimates(steps.totals[0], steps.totals[1], level, conf_type)
    return make_table({"time": steps.time, **steps.counts, **columns}, front)


def _jackknife_variance(line: Timeline, greenwood: Floats, survivors: Floats) -> Floats:
    """Add up the squares of how far each weighted row moves the log of the estimate.

    A row moves it by the rise of Greenwood's sum while at risk, less 1 / survivors if it fails.
    """
    squares, (end, start) = line.sets.weight**2, line.of_rows(greenwood)
    final = end - start - np.where(line.sets.event, line.of_rows(1 / survivors)[0], 0)
    powers = np.stack([squares, squares * start, squares * start**2])
    count, first, second = line.at_risk(powers) - line.ending(powers)
    ongoing = count * greenwood**2 - 2 * first * greenwood + second
    return np.maximum(line.runs.totals(line.ending(squares * final**2)) + ongoing, 0)
