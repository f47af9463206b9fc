"""PHReg, checked against the built-in Cox model, whose fit is shown where the two differ."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Ints
from ...covariance.sandwich import Sandwich
from ...data.table import Table
from ...data.values import Coded
from ...design.design import Design
from ...design.parts import Grouping, Parts
from ...errors import DataError, FitError, FitWarning, listing, warn
from ...fit_arrays import FitArrays, Status
from ...fitting.estimator import Estimator
from ...fitting.fitted import FormulaFits
from ...models.base import ModelType
from ...models.cox import Cox
from ...models.linear import LINEAR
from ...solvers.newton import inverse_root
from ...solvers.partial_likelihood import Hazards
from ...solvers.solve import solve
from ...stats.risk_sets import SAME_TIME
from .covariances import covariance_of
from .designs import ModelRows, on_all_rows
from .edits import EDITED, was_edited
from .encoder import holds
from .outcomes import read_design
from .reconcile import STOPPED_EARLY, solved

# An estimate within this many standard errors of the best has converged.
_NEAR = 1e-2


def _events(status: Any) -> Any:
    """Return which rows end in an event. As in R, a status of 1 and 2 means censored and dead."""
    codes = set(np.unique(status).tolist())
    if not (codes <= {0, 1} or codes <= {1, 2}):
        raise DataError(
            f"The status has the values {listing(sorted(codes))}, and statsmodels counts only 1 "
            "as an event. Make it true for the event of interest, and fit again."
        )
    return status == (2 if 2 in codes else 1)


def _differences_from_r(model: Any) -> list[str]:
    """Say in which ways statsmodels read this model's status and times otherwise than R does."""
    events, time, reasons = _events(model.status), model.endog, []
    distinct = np.unique(time if model.entry is None else np.append(time, model.entry))
    if (np.diff(distinct) <= SAME_TIME * distinct[:-1]).any():
        reasons.append("kept apart times that differ only by rounding")
    if (events != (model.status == 1)).any():
        reasons.append("took the status 1 for the event, where R takes 2")
    # Follow-up that is split at an event's time would count the subject twice.
    if model.entry is not None and np.isin(model.entry[model.entry < time], time[events]).any():
        reasons.append("had rows at risk at their entry time, where R starts just after it")
    return reasons


def _is_classical(result: Any) -> bool:
    """Return whether a result's covariance is the inverse of the information, up to rounding."""
    information, cov = -result.model.hessian(result.params), covariance_of(result)
    rounding = 1e-6 * np.abs(information) @ np.abs(cov) @ np.abs(information)
    return bool((np.abs(information @ cov @ information - information) <= rounding).all())


def _clusters(result: Any, verify: bool) -> Ints | None:
    """Return each row's cluster. With `verify`, they must give the result's own covariance.

    Before statsmodels 0.15 only the model has them, and those are its latest fit's.
    """
    model = copy.copy(result.model)
    model.groups = getattr(result, "groups", model.groups)
    if verify and getattr(result, "groups", ()) is not None:
        if not hasattr(result, "groups") and _is_classical(result):
            return None
        if model.groups is None or not np.allclose(
            np.diag(model.robust_covariance(result.params)),
            np.diag(covariance_of(result)),
            rtol=1e-6,
            atol=0,
            equal_nan=True,
        ):
            raise DataError(
                "The result's clusters are lost: they were edited, or its model was fitted again "
                "with others. Make a new PHReg for each fit."
            )
    return None if model.groups is None else pd.factorize(model.groups, use_na_sentinel=False)[0]


def _coded(rows: ModelRows, label: str, codes: Ints) -> Coded:
    """Return the codes of the fitted rows on all rows."""
    return Coded(label, on_all_rows(rows.groups, codes, -1), list(range(codes.max() + 1)))


def _strata(rows: ModelRows) -> Grouping:
    """Return the strata, with their column if just one has their values: its name is not kept."""
    frame, values = getattr(rows.model.data, "frame", None), rows.model.strata
    if isinstance(frame, pd.DataFrame) and len(frame) == rows.count and frame.columns.is_unique:
        table, used = Table(frame), rows.groups.order
        names = list(table.names)
        for count in (100, None):  # a few rows rule out most columns
            names = [name for name in names if holds(table, name, used[:count], values[:count])]
        if len(names) == 1:
            return replace(
                Grouping.crossing(names[0], [table.coded(names[0])]), columns=(names[0],)
            )
    return Grouping.crossing("strata", [_coded(rows, "strata", pd.factorize(values)[0])])


def _design(rows: ModelRows) -> tuple[Design, Ints]:
    """Return the design, and the position of each of its columns among the model's."""
    model = rows.model
    design, positions, _ = read_design(rows, ModelType(), implied_intercept=True)
    design = solved(design, LINEAR)[0].without_intercept()  # on R's baseline levels
    outcome = replace(
        design.outcome,
        values=rows.full(_events(model.status)),
        time=design.outcome.values,
        entry=None if model.entry is None else rows.full(model.entry),
    )
    if model.strata is None:
        return replace(design, outcome=outcome), positions
    return replace(design, outcome=outcome, parts=Parts(strata=_strata(rows))), positions


def _keep_estimates(model_type: Cox, design: Design, fits: FitArrays, params: Any) -> None:
    """Put statsmodels' own estimates in place of the best ones, and flag them if they are far."""
    distance, fits.coef = np.linalg.solve(fits.root[0], params - fits.coef[0]), params[None]

    def measure(_: Ints, hazards: Hazards) -> None:
        information = fits.root[0].T @ hazards.information() @ fits.root[0]
        fits.root, fits.deviance = fits.root @ inverse_root(information), -2 * hazards.log_lik

    model_type.visit(fits, design, measure, n_jobs=1)
    fits.flag(np.array([np.abs(distance).max() > _NEAR]), Status.NOT_CONVERGED, STOPPED_EARLY)


def read_hazards(result: Any) -> FormulaFits:
    """Return a result's fit, as survival's ``coxph`` would report it."""
    rows, model_type = ModelRows(result.model), Cox(result.model.ties)
    design, positions = _design(rows)
    if was_edited(result):
        raise DataError(f"{EDITED}. Fit the model again.")
    params, reasons = np.asarray(result.params)[positions], _differences_from_r(result.model)
    (fits,) = solve([design], model_type, start=[np.nan_to_num(params)[None]], progress=False)
    if fits.failed[0]:
        raise FitError(f"Cannot read {design.formula!r}: {fits.message[0]}")
    unique = not np.isnan(fits.coef).any() and fits.status[0] < Status.NOT_CONVERGED
    if unique and not reasons:
        own = fits.take(np.zeros(1, dtype=np.intp))
        _keep_estimates(model_type, design, own, params)
        if np.isfinite(params).all() and np.isfinite(own.deviance[0]):
            fits = own
        else:
            reasons, unique = ["diverged"], False
    if reasons:
        warn(FitWarning, f"statsmodels {', and '.join(reasons)}. R's fit is reported instead.")
    clusters = _clusters(result, verify=bool(unique))
    covariance = None if clusters is None else Sandwich(cluster=_coded(rows, "groups", clusters))
    estimator = Estimator(model_type, covariance)
    estimator.add_covariance(design, fits)
    return FormulaFits(fits, design, estimator, np.argsort(positions))
