"""Marginal means, contrasts, hypotheses and tests of type 2 and 3, beside statsmodels."""

import functools
import itertools

import numpy as np
import pandas as pd
import patsy
import statsmodels.api as sm
import statsmodels.formula.api as smf

import tidymodels_py as tm

from . import data
from .harness import Case, Peer, same, workload

FORMULA = "y ~ C(a, Sum) * C(b, Sum) + x0 + x1"
GROUPS, SAMPLE = 5_000, 20
HYPOTHESES = ["x0 = 2 * x1", "x1 = 0"]


@functools.cache
def fitted(rows, groups):
    """Return our fit, and statsmodels' results for a sample of the groups."""
    frame, rng = data.frame(rows, 2, groups), np.random.default_rng(1)
    frame["a"], frame["b"] = rng.choice(list("pqrs"), rows), rng.choice(list("uv"), rows)
    results = [smf.ols(FORMULA, frame[frame.g == g]).fit() for g in range(min(groups, SAMPLE))]
    return tm.fit(frame, FORMULA, by="g" if groups > 1 else None), results


def grid_rows(result):
    frame = result.model.data.frame
    levels = (sorted(frame[name].unique()) for name in "ab")
    grid = pd.DataFrame(itertools.product(*levels), columns=["a", "b"])
    grid = grid.assign(x0=frame.x0.mean(), x1=frame.x1.mean())
    return np.asarray(patsy.dmatrix(FORMULA.partition("~")[2], grid)).reshape(4, 2, -1).mean(axis=1)


def tested(result, rows):
    return result.t_test(rows).summary_frame().to_numpy()[:, :2]


def pairs(result):
    earlier, later = np.triu_indices(4, 1)
    rows = grid_rows(result)
    return tested(result, rows[later] - rows[earlier])


def ratios(result):
    frame = result.model.data.frame
    means = [result.predict(frame.assign(b=level)).mean() for level in "uv"]
    return [[means[1] / means[0]]]


def of_type(result, kind):
    table = sm.stats.anova_lm(result, typ=kind).drop(["Intercept", "Residual"], errors="ignore")
    return table[["F"]].iloc[[0, 1, 3, 4, 2]]  # patsy puts the interaction before the numbers


ERRORS = ["estimate", "std_error"]
CALLS = {
    "marginal_means": (
        lambda m: tm.marginal_means(m, "a")[ERRORS],
        lambda result: tested(result, grid_rows(result)),
    ),
    "contrasts, Tukey": (lambda m: tm.contrasts(m, "a")[ERRORS], pairs),
    "a ratio": (lambda m: tm.average_effects(m, "b", comparison="ratio")[["estimate"]], ratios),
    "hypothesis": (
        lambda m: tm.hypothesis(m, HYPOTHESES)[ERRORS],
        lambda result: tested(result, HYPOTHESES),
    ),
    "anova, type 2": (lambda m: tm.anova(m, type=2)[["statistic"]], lambda r: of_type(r, 2)),
    "anova, type 3": (lambda m: tm.anova(m, type=3)[["statistic"]], lambda r: of_type(r, 3)),
}


def case(name, rows, groups):
    (model, results), (ours, theirs) = fitted(rows, groups), CALLS[name]
    peer = Peer(
        "statsmodels",
        lambda: np.vstack([theirs(result) for result in results]),
        lambda table, numbers: same(table.head(len(numbers)), numbers),
        target=100 if groups > 1 else 2,
        scale=groups / len(results),
    )
    return Case(lambda: ours(model), [peer])


for name in CALLS:
    workload(f"{name}, 500,000 rows")(functools.partial(case, name, 500_000, 1))
    workload(f"{name}, 5,000 fits")(functools.partial(case, name, 100 * GROUPS, GROUPS))
