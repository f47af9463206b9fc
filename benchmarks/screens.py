"""Screens with ``each=``."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import tidymodels_py as tm

from .data import formula, frame, names
from .growth import tenth, with_memory
from .harness import Case, Peer, same, workload

ROWS, COLUMNS, SAMPLE = 1_000, 20_000, 20
EXPOSURE, EVENT = (formula(outcome, 5).replace("~", "~ {x} +") for outcome in ("y", "event"))


def wide(count: int, gaps: float = 0) -> tuple[pd.DataFrame, list[str]]:
    """Return five covariates and the outcomes beside many columns, and those columns' names."""
    rng, genes = np.random.default_rng(1), [f"gene{i}" for i in range(count)]
    values = rng.normal(size=(ROWS, count))
    values[rng.random(values.shape) < gaps] = np.nan
    own = frame(ROWS, 5)[["y", "event", *names(5)]]
    return pd.concat([own, pd.DataFrame(values, columns=genes)], axis=1), genes


def same_start(ours: pd.DataFrame, theirs: np.ndarray) -> None:
    """Check the first fits against (estimate, std_error, p_value) rows."""
    same(ours[["estimate", "std_error", "p_value"]].head(len(theirs)), theirs, 1e-4, 1e-6)


def screen(
    template: str, fit: Callable[..., Any], target: float, gaps: float = 0, **options: Any
) -> tuple[Case, Callable[[], pd.DataFrame]]:
    """Return the case beside a statsmodels loop, and a tenth of its formulas as a list."""
    data, genes = wide(COLUMNS, gaps)
    fewer = data.iloc[:, : -COLUMNS * 9 // 10].copy()
    narrow = data.iloc[:, : SAMPLE - COLUMNS].copy()
    options["output"] = "tidy"

    def loop() -> np.ndarray:
        fits = (fit(template.format(x=gene), narrow) for gene in genes[:SAMPLE])
        return np.concatenate([np.c_[own.params, own.bse, own.pvalues] for own in fits])

    def listed() -> pd.DataFrame:
        return tm.batch_fit(
            fewer, [template.format(x=x) for x in genes[: COLUMNS // 10]], **options
        )

    case = with_memory(
        lambda: tm.batch_fit(data, template, each={"x": genes}, **options),
        data,
        Peer("statsmodels loop", loop, same_start, target, scale=COLUMNS / SAMPLE),
        tenth(lambda: tm.batch_fit(fewer, template, each={"x": genes[: COLUMNS // 10]}, **options)),
    )
    return case, listed


def least_squares(text: str, data: pd.DataFrame, **options: Any) -> Any:
    return smf.ols(text, data).fit(use_t=True, **options)


@workload("OLS tidy, 20,000 exposures, 1,000 rows, 5 covariates")
def exposures() -> Case:
    return screen(EXPOSURE, least_squares, 300)[0]


@workload("OLS tidy, 20,000 outcomes")
def outcomes() -> Case:
    return screen(formula("{x}", 5), least_squares, 300)[0]


@workload("OLS tidy, 20,000 exposures with 5% gaps")
def exposures_with_gaps() -> Case:
    return screen(EXPOSURE, least_squares, 150, gaps=0.05)[0]


@workload("OLS tidy, 20,000 outcomes with 5% gaps")
def outcomes_with_gaps() -> Case:
    return screen(formula("{x}", 5), least_squares, 150, gaps=0.05)[0]


@workload("logit tidy, 20,000 exposures")
def logit() -> Case:
    case, listed = screen(EVENT, lambda f, d: smf.logit(f, d).fit(disp=0), 50, family="binomial")

    def check(ours: pd.DataFrame, theirs: pd.DataFrame) -> None:
        same_start(ours, theirs[["estimate", "std_error", "p_value"]].to_numpy())

    case.peers.append(Peer("ours as a list of formulas", listed, check, 4, scale=10))
    return case


@workload("HC1 tidy, 20,000 exposures")
def robust() -> Case:
    return screen(EXPOSURE, lambda f, d: least_squares(f, d, cov_type="HC1"), 20, cov_type="HC1")[0]
