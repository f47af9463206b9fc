"""Plots from a fitted model to a PNG, and regression tables, beside the usual ways to make them."""

import functools
import io

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.metrics import ConfusionMatrixDisplay, RocCurveDisplay
from statsmodels.iolib.summary2 import summary_col

import tidymodels_py as tm

from .data import formula, frame
from .harness import Case, Peer, same, workload

matplotlib.use("Agg")
GROUPS = 10_000
SIZES = {"200 rows": 200, "1,000,000 rows": 1_000_000}


def rendered(draw, *arguments, **options):
    """Return a call that draws a plot, saves it and gives its Figure."""

    def run():
        figure = draw(*arguments, **options).figure
        figure.savefig(io.BytesIO(), format="png")
        plt.close(figure)
        return figure

    return run


def target(rows):
    """A small plot costs what matplotlib takes to lay out and draw its text, whoever calls it."""
    return 2 if rows > 10_000 else None


@functools.cache
def data(rows):
    return frame(rows, 3, max(rows // 100, 1))


def four_panels(result):
    influence = result.get_influence()
    standard = influence.resid_studentized_internal
    figure, axes = plt.subplots(2, 2, figsize=(8.9, 7.2), layout="constrained")
    axes[0, 0].plot(result.fittedvalues, result.resid, ".")
    sm.qqplot(standard, line="q", ax=axes[0, 1], marker=".")
    axes[1, 0].plot(result.fittedvalues, np.sqrt(np.abs(standard)), ".")
    axes[1, 1].plot(influence.hat_matrix_diag, standard, ".")
    return figure


def same_extent(ours, theirs):
    """The clouds reach as far: a thinned one keeps its extremes."""
    for own, other in zip(ours.axes, theirs.axes, strict=True):
        drawn = np.concatenate([cloud.get_offsets()[:, 1] for cloud in own.collections])
        same(np.ptp(drawn), np.ptp(other.lines[0].get_ydata()))


def autoplot_case(rows):
    result = smf.ols(formula("y", 3), data(rows)).fit()
    peer = Peer(
        "statsmodels and matplotlib", rendered(four_panels, result), same_extent, target(rows)
    )
    return Case(rendered(tm.autoplot, result), [peer])


def classifier_case(plot, display, check, rows):
    model = tm.fit(data(rows), formula("event", 3), family="binomial")
    column = ".pred" if display is RocCurveDisplay else ".pred_class"
    predicted = model.predict()[column].astype(float)
    theirs = rendered(lambda: display.from_predictions(data(rows).event, predicted).ax_)
    return Case(
        rendered(plot, model),
        [Peer(f"scikit-learn {display.__name__}", theirs, check, target(rows))],
    )


def same_area(ours, theirs):
    curves = ours.axes[0].lines[1].get_xydata().T, theirs.axes[0].lines[0].get_xydata().T
    same(*(np.diff(x) @ (y[1:] + y[:-1]) / 2 for x, y in curves), rtol=1e-4)


def same_shares(ours, theirs):
    counts = theirs.axes[0].images[0].get_array()
    same(ours.axes[0].images[0].get_array(), counts / counts.sum(axis=1, keepdims=True))


for size, rows in SIZES.items():
    workload(f"autoplot of a statsmodels OLS, {size}")(lambda rows=rows: autoplot_case(rows))
    for parts in (
        (tm.plot_roc, RocCurveDisplay, same_area),
        (tm.plot_confusion, ConfusionMatrixDisplay, same_shares),
    ):
        build = functools.partial(classifier_case, *parts, rows)
        workload(f"{parts[0].__name__} of a fit, {size}")(lambda build=build: build())


@workload("plot_coefficients of 10,000 groups")
def forest():
    batch = tm.fit(data(100 * GROUPS), formula("y", 3), by="g")
    table = batch.tidy(conf_int=True).query("term != 'Intercept'")

    def by_hand():
        figure, axes = plt.subplots(1, 3, figsize=(10.1, 3.4), layout="constrained")
        for ax, (_, own) in zip(axes, table.groupby("term"), strict=True):
            own = own.sort_values("estimate")
            ax.errorbar(own.estimate, range(GROUPS), xerr=own.conf_high - own.estimate, fmt=".")
        return figure

    def check(ours, theirs):
        for own, other in zip(ours.axes, theirs.axes, strict=True):
            same(own.lines[-1].get_xdata(), other.lines[0].get_xdata())

    peer = Peer("matplotlib errorbar, given the table", rendered(by_hand), check, 2)
    return Case(rendered(tm.plot_coefficients, batch), [peer])


@workload("autoplot of 10,000 logistic fits")
def many_classifiers():
    batch = tm.fit(data(100 * GROUPS), formula("event", 3), by="g", family="binomial")
    return Case(rendered(tm.autoplot, batch))


@workload("regression_table of 3 statsmodels results, 200 rows")
def table():
    results = [smf.ols(formula("y", count), data(200)).fit() for count in (1, 2, 3)]

    def theirs():
        for result in results:
            result._results._cache.clear()  # a user asks for a table once
        return summary_col(results, float_format="%.3f").tables[0]

    def check(ours, theirs):
        same(ours.iloc[:8, -1].str.strip("()"), theirs.iloc[:8, -1].str.strip("()"), atol=1e-3)

    peer = Peer("statsmodels summary_col", theirs, check, 2)
    return Case(lambda: tm.regression_table(results, output="frame"), [peer])


@workload("plot_volcano of a screen of 5,000 predictors")
def volcano():
    rng = np.random.default_rng(0)
    genes = pd.DataFrame(rng.normal(size=(300, 5_000))).add_prefix("g")
    rows = genes.assign(y=genes.g0 + rng.normal(size=300))
    screen = tm.fit(rows, "y ~ {g}", each={"g": list(genes)})
    return Case(rendered(tm.plot_volcano, screen))


@workload("dose-response curves of 5,000 groups")
def curves():
    batch = tm.fit(frame(500_000, 3, 5_000), formula("y", 3), by="g")
    return Case(rendered(tm.plot_predictions, batch, x="x1", reference=0))


@workload("regression_table of 5,000 groups, as a frame")
def wide_table():
    rows, sample = frame(500_000, 3, 5_000), 50
    batch = tm.fit(rows, formula("y", 3), by="g")
    results = [smf.ols(formula("y", 3), rows[rows.g == g]).fit() for g in range(sample)]

    def theirs():
        for result in results:
            result._results._cache.clear()
        return summary_col(results, float_format="%.3f").tables[0]

    def check(ours, theirs):
        same(ours.iloc[:8, 3].str.strip("()"), theirs.iloc[:8, 0].str.strip("()"), atol=1e-3)

    peer = Peer("statsmodels summary_col, given the fits", theirs, check, 2, 5_000 / sample)
    return Case(lambda: tm.regression_table(batch, output="frame"), [peer])
