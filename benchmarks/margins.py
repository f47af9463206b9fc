"""Predictions, average effects and binned residuals, beside statsmodels and pandas."""

import functools
import itertools

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import tidymodels_py as tm

from . import data
from .harness import Case, Peer, same, workload

SIZES = {"200 x 4": (200, 4), "100,000 x 12": (100_000, 12)}
OUTCOMES = {"logit": "event", "mnlogit": "choice"}
GROUPS, SAMPLE = 5_000, 20


@functools.cache
def fitted(kind, rows, predictors):
    """Return a frame, statsmodels' fit and ours."""
    frame, formula = data.frame(rows, predictors), data.formula(OUTCOMES[kind], predictors)
    options = {"family": "binomial"} if kind == "logit" else {"model": kind}
    return frame, getattr(smf, kind)(formula, frame).fit(disp=0), tm.fit(frame, formula, **options)


def margeff(result, **options):
    return result.get_margeff(**options).summary_frame().to_numpy()[:, :2]


def same_numbers(ours, theirs):
    same(ours[["estimate", "std_error"]].head(len(theirs)), theirs, rtol=1e-4)


def predicted(result, frame):
    return result.get_prediction(frame).summary_frame().to_numpy()[:, :2]


def averaged(result, frame, values):
    found = (result.get_prediction(frame.assign(x0=value), average=True) for value in values)
    return np.array([each.summary_frame().to_numpy()[0, :2] for each in found])


def binned(result, bins):
    mean = result.predict()
    edges = np.sort(mean)[len(mean) * np.arange(1, bins) // bins]
    rows = pd.DataFrame({"x": mean, "r": result.model.endog - mean})
    bins = rows.groupby(np.searchsorted(edges, mean, side="right"))
    return bins.agg({"x": ["mean", "min", "max"], "r": ["mean", "size", "sem"]}).to_numpy()


def same_bins(ours, theirs):
    columns = ["x_mean", "x_low", "x_high", "resid_mean", "n", "bound"]
    same(ours[columns].head(len(theirs)), theirs * [1, 1, 1, 1, 1, 2], atol=1e-7)


def effects_case(kind, size, own):
    _, result, fit = fitted(kind, *size)
    peer = Peer("get_margeff", lambda: margeff(result), same_numbers, target=2)
    return Case(lambda: tm.average_effects(fit if own else result), [peer])


def predictions_case(size, own):
    frame, result, fit = fitted("logit", *size)
    peer = Peer("get_prediction", lambda: predicted(result, frame), same_numbers, target=2)
    return Case(lambda: tm.predictions(fit if own else result, frame), [peer])


def averages_case(size, own):
    (frame, result, fit), values = fitted("logit", *size), np.linspace(-2, 2, 5)
    peer = Peer("get_prediction loop", lambda: averaged(result, frame, values), same_numbers)
    return Case(lambda: tm.average_predictions(fit if own else result, {"x0": values}), [peer])


def binned_case(size, own):
    _, result, fit = fitted("logit", *size)
    peer = Peer("pandas groupby", lambda: binned(result, 10), same_bins, target=2)
    return Case(lambda: tm.binned_residuals(fit if own else result, bins=10), [peer])


for (shape, size), own in itertools.product(SIZES.items(), (False, True)):
    source = "a fit" if own else "a statsmodels result"
    for name, build in {
        "average_effects, logit": functools.partial(effects_case, "logit"),
        "average_effects, mnlogit": functools.partial(effects_case, "mnlogit"),
        "predictions": predictions_case,
        "average_predictions at 5 values": averages_case,
        "binned_residuals": binned_case,
    }.items():
        workload(f"{name}, {shape}, {source}")(functools.partial(build, size, own))


@workload("average_effects, 100,000 rows with text, a logarithm and an interaction")
def messy_effects():
    frame = data.messy_frame(100_000, 10).dropna()
    formula = "event ~ region * x0 + x1 + x2 + np.log(z)"
    result = smf.logit(formula, frame).fit(disp=0)

    def check(ours, theirs):
        """get_margeff goes by the design's columns, so only the plain terms compare."""
        rows = [result.model.exog_names.index(name) - 1 for name in ("x1", "x2")]
        same_numbers(ours[ours.term.isin(["x1", "x2"])], theirs[rows])

    peer = Peer("get_margeff, by column", lambda: margeff(result, dummy=True), check, 2)
    return Case(lambda: tm.average_effects(result), [peer])


@workload("average_effects, 20,000 rows with a factor of 200 levels")
def wide_effects():
    frame = data.frame(20_000, 2, 200)
    result = smf.logit("event ~ x0 + x1 + C(g)", frame).fit(disp=0)
    fit = tm.fit(frame, "event ~ x0 + x1 + C(g)", family="binomial")

    def loop():
        return np.array([result.predict(frame.assign(g=level)).mean() for level in range(4)])

    def check(ours, theirs):
        same(ours[ours.term == "g"].estimate.head(3), theirs[1:] - theirs[0], rtol=1e-4)

    peer = Peer("predict loop, without errors", loop, check, scale=200 / 4)
    return Case(lambda: tm.average_effects(fit), [peer])


def batch_case(ours, theirs, check):
    frame, formula = data.frame(100 * GROUPS, 5, GROUPS), data.formula("event", 5)
    batch = tm.fit(frame, formula, by="g", family="binomial")
    parts = [rows for _, rows in frame[frame.g < SAMPLE].groupby("g")]
    results = [(smf.logit(formula, rows).fit(disp=0), rows) for rows in parts]

    def loop():
        return np.concatenate([theirs(*pair) for pair in results])

    return Case(lambda: ours(batch), [Peer("statsmodels loop", loop, check, scale=GROUPS / SAMPLE)])


@workload("average_effects, 5,000 groups")
def batch_effects():
    return batch_case(tm.average_effects, lambda result, _: margeff(result), same_numbers)


@workload("predictions on a grid, 5,000 groups")
def batch_predictions():
    new = tm.grid(x0=np.linspace(-2, 2, 20), **dict.fromkeys(data.names(5)[1:], 0))
    return batch_case(
        lambda batch: tm.predictions(batch, new), lambda fit, _: predicted(fit, new), same_numbers
    )


@workload("average_predictions at 2 values, 5,000 groups")
def batch_averages():
    return batch_case(
        lambda batch: tm.average_predictions(batch, {"x0": [0, 1]}),
        functools.partial(averaged, values=[0, 1]),
        same_numbers,
    )


@workload("binned_residuals, 5,000 groups")
def batch_binned():
    return batch_case(
        lambda batch: tm.binned_residuals(batch, bins=5), lambda fit, _: binned(fit, 5), same_bins
    )


def grid_case(size):
    values = {name: np.arange(size) for name in "abc"}

    def product():
        return pd.MultiIndex.from_product(values.values(), names=list("cba")).to_frame(index=False)

    peer = Peer("pandas from_product", product, lambda ours, theirs: same(ours, theirs[list(ours)]))
    return Case(lambda: tm.grid(**values), [peer])


workload("grid, 27 rows")(lambda: grid_case(3))
workload("grid, 1,000,000 rows")(lambda: grid_case(100))
