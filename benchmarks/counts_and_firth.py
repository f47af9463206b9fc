"""Negative binomial and Firth regressions, and robust covariances, in many groups."""

from typing import Any

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import tidymodels_py as tm

from .core import GROUPS, ROWS, SAMPLE, group_loop, tidy_by_group
from .data import formula, frame, names
from .harness import Case, Peer, same, workload


def _first_groups(data: pd.DataFrame) -> list[pd.DataFrame]:
    return [rows for _, rows in data[data["g"] < SAMPLE].groupby("g")]


@workload("negative binomial, 10,000 groups")
def negative_binomial() -> Case:
    data, text = frame(ROWS, 5, GROUPS), formula("count", 5)
    rng = np.random.default_rng(3)
    data["count"] = rng.poisson(np.exp(1.5 + 0.5 * data["x0"]) * rng.gamma(2, 0.5, ROWS))
    pieces = _first_groups(data)

    def loop() -> list[Any]:
        results = (smf.negativebinomial(text, rows).fit(disp=0) for rows in pieces)
        return [np.column_stack([r.params, r.bse, r.pvalues])[:-1] for r in results]

    def check(ours: pd.DataFrame, theirs: Any) -> None:
        # Its errors use the observed information, and ours the expected, as R's do.
        same(ours["estimate"].head(6 * SAMPLE), np.array(theirs)[..., 0], 1e-3, 1e-4)

    peer = Peer("statsmodels loop", loop, check, 60, GROUPS / SAMPLE)
    return Case(tidy_by_group(data, text, family="negative_binomial"), [peer])


@workload("Firth with Wald tests, 10,000 groups")
def firth() -> Case:
    from firthmodels import FirthLogisticRegression

    data = frame(ROWS, 5, GROUPS)
    arrays = [(rows[names(5)].to_numpy(), rows["event"].to_numpy()) for rows in _first_groups(data)]

    def loop() -> list[Any]:
        models = (FirthLogisticRegression().fit(x, y) for x, y in arrays)
        # Its errors have the intercept's last.
        return [
            np.column_stack([np.append(m.intercept_, m.coef_), np.roll(m.bse_, 1)]) for m in models
        ]

    def check(ours: pd.DataFrame, theirs: Any) -> None:
        same(ours[["estimate", "std_error"]].head(6 * SAMPLE), theirs, 1e-3, 1e-4)

    peer = Peer("firthmodels loop", loop, check, 12, GROUPS / SAMPLE)
    return Case(tidy_by_group(data, formula("event", 5), model="firth", conf_method="wald"), [peer])


@workload("OLS with Newey-West errors, 10,000 groups")
def newey_west() -> Case:
    data, text = frame(ROWS, 5, GROUPS), formula("y", 5)
    data["day"] = np.random.default_rng(4).permutation(ROWS)

    def fit(rows: pd.DataFrame) -> Any:
        return smf.ols(text, rows.sort_values("day")).fit(cov_type="HAC", cov_kwds={"maxlags": 4})

    ours = tidy_by_group(data, text, cov_type="HAC", lags=4, order="day")
    return Case(ours, [group_loop(data, fit, 100)])


@workload("one OLS with two-way clusters, 1,000,000 x 5")
def two_way_clusters() -> Case:
    import pyfixest

    data, text = frame(ROWS, 5, GROUPS), formula("y", 5)
    data["year"] = np.random.default_rng(5).integers(50, size=ROWS)

    def check(ours: pd.DataFrame, theirs: pd.DataFrame) -> None:
        same(ours[["estimate", "std_error"]], theirs[["Estimate", "Std. Error"]])

    peer = Peer("pyfixest", lambda: pyfixest.feols(text, data, {"CRV1": "g+year"}).tidy(), check, 2)
    return Case(lambda: tm.fit(data, text, cluster=["g", "year"]).tidy(), [peer])
