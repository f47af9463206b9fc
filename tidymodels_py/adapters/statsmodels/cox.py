"""Cox's proportional hazards."""

import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...arrays import Floats, Ints
from ...data.table import Table
from ...design.design import Design, Outcome, Sample
from ...design.matrix import column_of
from ...errors import DataError, FitError, FitWarning, listing, warn
from ...fit_arrays import FitArrays, Status
from ...groups import Groups
from ...models.base import ModelType
from ...models.families import FAMILIES
from ...models.glm import Glm
from ...models.links import Log
from ...solvers.solve import solve
from ...stats.distributions import chi_squared_p
from ...stats.summaries import criteria
from .covariances import covariance_of, set_covariance
from .cox_likelihood import PartialLikelihood, Terms
from .repeats import orthonormal
from .result_type import ResultType


class _RelativeRisk(ModelType):
    """The link takes the linear predictor to the relative risk."""

    link = Log()
    ratio_name = "Hazard ratio"
    plotted_residuals = "martingale"

    def __str__(self) -> str:
        return "proportional hazards model"


def _events(status: Any) -> Any:
    """Return which rows end in an event. As in R, a status of 1 and 2 means censored and dead."""
    codes = set(np.unique(status).tolist())
    if not (codes <= {0, 1} or codes <= {1, 2}):
        raise DataError(
            f"The status has the values {listing(sorted(codes))}, and statsmodels counts only 1 "
            "as an event. Make it true for the event of interest, and fit again."
        )
    return status == (2 if 2 in codes else 1)


def _tied(times: Floats) -> Floats:
    """Give one value to times that differ only by rounding, such as 0.1 + 0.2 and 0.3."""
    distinct, which = np.unique(times, return_inverse=True)
    apart = np.append(True, np.diff(distinct) > 1e-14 * distinct[1:])
    return distinct[apart][np.cumsum(apart) - 1][which]


def _as_in_r(model: Any) -> tuple[PartialLikelihood, list[str]]:
    """Return the likelihood as R reads the status and times, and how statsmodels differs."""
    events, zeros, reasons = _events(model.status), np.zeros(len(model.endog)), []
    if not events.any():
        raise FitError("The Cox model has no events.")
    given = np.append(model.endog, zeros if model.entry is None else model.entry).astype(float)
    time, entry = np.split(tied := _tied(given), 2)
    if (tied != given).any():
        reasons.append("kept apart times that differ only by rounding")
    if (events != (model.status == 1)).any():
        reasons.append("took the status 1 for the event, where R takes 2")
    # Follow-up that is split at an event's time would count the subject twice.
    early = np.isin(entry, time[events]) & (entry < time)
    if model.entry is not None and early.any():
        reasons.append("had rows at risk at their entry time, where R starts just after it")
        entry = np.where(early, np.nextafter(entry, np.inf), entry)
    strata, offset = (zeros if given is None else given for given in (model.strata, model.offset))
    return PartialLikelihood(time, entry, events, strata, offset, model.ties == "efron"), reasons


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


def _compared(
    design: Design, fits: FitArrays, likelihood: PartialLikelihood, every: bool
) -> FitArrays:
    """Fit a logit to the differences between events and rows that outlasted them.

    Its columns are redundant, or its estimates run away, exactly where the Cox model's do.
    """
    rows = design.sample.groups.order
    earlier, later = (design.rows.dense(rows[own]) for own in likelihood.comparisons(every))
    pairs = replace(
        design,
        sample=Sample(Groups.single(len(earlier))),
        outcome=Outcome("the earlier event", np.ones(len(earlier))),
        terms=design.terms[1:],
        columns=[column_of(column) for column in (earlier - later).T[1:]],
        slots=np.where(np.isnan(fits.coef), -1, design.slots)[:, 1:],
        changed=[],
    )
    return solve([pairs], Glm(FAMILIES["binomial"]), progress=False)[0]


def _mark_inestimable(design: Design, fits: FitArrays, likelihood: PartialLikelihood) -> None:
    """Mark the terms that no risk set tells apart, and those whose estimates run away."""
    pairs = _compared(design, fits, likelihood, every=False)
    if pairs.status[0] != Status.OK:
        pairs = _compared(design, fits, likelihood, every=True)
    if pairs.failed[0]:
        raise FitError("The Cox model has no event with another row at risk beside it.")
    names, everywhere = np.array(fits.names)[fits.term[0]], np.ones(1, dtype=bool)
    if (constant := np.append(False, np.isnan(pairs.coef)) & ~np.isnan(fits.coef[0])).any():
        fits.coef[0, constant] = np.nan
        message = f"Constant among the rows at risk, so not estimated: {listing(names[constant])}."
        fits.flag(everywhere, Status.ALIASED, message)
    if pairs.status[0] == Status.SEPARATION:
        fits.limit, fits.drift = (np.pad(a, ((0, 0), (1, 0))) for a in (pairs.limit, pairs.drift))
        endless = listing(names[fits.limit[0] != 0])
        message = f"A predictor orders the events, so no finite estimate exists for {endless}."
        fits.flag(everywhere, Status.SEPARATION, message)


class _Solution(NamedTuple):
    """A Cox fit on centred, orthogonal columns `x`."""

    likelihood: PartialLikelihood
    x: Floats
    coef: Floats
    terms: Terms
    clusters: Ints | None

    def cluster_scores(self, terms: Terms) -> Floats:
        """Return the score residuals, added up within the clusters."""
        return pd.DataFrame(terms.scores).groupby(self.clusters).sum().to_numpy()

    @property
    def root(self) -> Floats:
        """A factor of the covariance; with clusters, of Lin and Wei's."""
        root = self.terms.root
        return root if self.clusters is None else root @ (self.cluster_scores(self.terms) @ root).T


class Hazards(ResultType):
    """PHReg, as survival's ``coxph``. The hidden intercept centres the linear predictor."""

    result: _Solution
    predicts_mean = False

    def __init__(self, source: Any) -> None:
        super().__init__(source, _RelativeRisk(), implied_intercept=True)

    def estimate(self) -> None:
        result, model, fits, positions = self.source, self.source.model, self.fits, self.positions
        likelihood, reasons = _as_in_r(model)
        _mark_inestimable(self.design, fits, likelihood)
        kept = ~np.isnan(fits.coef[0, 1:])
        x, slopes = model.exog[:, positions[kept]], np.asarray(result.params)[positions[kept]]
        centred = x - np.median(x, axis=0)  # one far value would take the mean from all others
        basis = orthonormal(centred)
        z, coef = centred @ basis, np.linalg.solve(basis, slopes)
        terms, unique = likelihood.at(z, coef), kept.all() and fits.status[0] < Status.SEPARATION
        if unique and not np.isfinite(terms.information).all():
            reasons, unique = [*reasons, "diverged"], False
        if reasons:
            warn(FitWarning, f"statsmodels {', and '.join(reasons)}. R's fit is reported instead.")
        if reasons or not unique:
            coef = likelihood.maximise(z)
            slopes, terms = basis @ coef, likelihood.at(z, coef)
        self.result = _Solution(likelihood, z, coef, terms, _clusters(result, verify=bool(unique)))

        # As in R, indicator columns stay uncentred, so that the baseline level has risk 1.
        centre = np.where(np.isin(x, (-1, 0, 1)).all(axis=0), 0, x.mean(axis=0))
        slots = np.vstack([-centre, np.eye(len(kept))[:, kept]])
        fits.coef = np.where(np.isnan(fits.coef), np.nan, slots @ slopes)
        fits.coef[0, 0] -= likelihood.offset.mean()
        fits.drift[0] = slots @ fits.drift[0, 1:][kept]
        set_covariance(fits, slots @ basis @ self.result.root)
        distance = terms.scores.sum(axis=0) @ terms.root  # to the best fit, in standard errors
        self.check_converged(bool((np.abs(distance) < 1e-2).all()))

    def glance(self, fits: FitArrays) -> dict[str, Any]:
        solution, df = self.result, len(self.result.coef)
        null = solution.likelihood.at(solution.x, np.zeros(df))
        score, events = null.scores.sum(axis=0), len(solution.likelihood.dead)
        runs_away = fits.status[0] == Status.SEPARATION
        tests = {
            "log": 2 * (solution.terms.log_lik - null.log_lik),
            "sc": np.sum((score @ null.root) ** 2),
            "wald": np.nan if runs_away else _quadratic(solution.coef, solution.root),
        }
        if solution.clusters is not None:  # the first two take the rows to be independent
            robust = _quadratic(score, solution.cluster_scores(null).T)
            tests.update(log=np.nan, sc=np.nan, robust=robust)
        values: dict[str, Any] = {"nevent": events}
        for name, statistic in tests.items():
            values[f"statistic_{name}"] = statistic
            values[f"p_value_{name}"] = chi_squared_p(np.array(statistic), np.array(df))
        return {
            **values,
            "df": df,
            **criteria(solution.terms.log_lik, df, events),
            "nobs": fits.nobs,
        }

    def row_values(self, columns: dict[str, Any], new: Table | None) -> dict[str, Any]:
        del columns[".pred"]
        if new is None:
            columns[".resid"] = self.on_all_rows(self.result.terms.residuals)
        return columns


def _quadratic(vector: Floats, root: Floats) -> float:
    """Return ``v' (F F')^-1 v``; NaN if that is singular, as with too few clusters."""
    solution, _, rank, _ = np.linalg.lstsq(root, vector, rcond=1e-6)
    return float(solution @ solution) if rank == len(vector) else np.nan
