"""The reader for Cox's proportional hazards."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..design.table import Table
from ..errors import DataError, FitError, FitWarning, listing, warn
from ..families import Gaussian
from ..fits import Status
from ..links import Log
from ..stats.distributions import chi_squared_p
from .adapted import Adapted, check_settled, criteria, reported_part
from .designs import ModelRows
from .outcomes import read_design


class _RelativeRisk(Gaussian):
    """Only the link is used: it takes the linear predictor to the relative risk."""

    name = "hazards"

    def __str__(self) -> str:
        return "proportional hazards model"


def _expected_events(time: Floats, entry: Floats, event: Any, risk: Floats, efron: bool) -> Floats:
    """Return each row's cumulative hazard over its time at risk, within one stratum."""
    times, deaths = np.unique(time[event], return_counts=True)
    # A row is at risk at the event times from `first` up to, but not including, `last`.
    first, last = np.searchsorted(times, entry), np.searchsorted(times, time, side="right")
    size = len(times) + 1
    leaving = np.bincount(last, risk, size) - np.bincount(first, risk, size)
    at_risk = np.cumsum(leaving[::-1])[::-1][1:]
    dying = np.bincount(last[event] - 1, risk[event], len(times))
    # Efron lets tied events leave the risk set in equal shares; Breslow keeps them all in.
    which = np.repeat(np.arange(len(times)), deaths)
    share = efron * (np.arange(len(which)) - (np.cumsum(deaths) - deaths)[which]) / deaths[which]
    steps = 1 / (at_risk[which] - share * dying[which])
    hazard = np.append(0, np.cumsum(np.bincount(which, steps, len(times))))
    spared = np.append(0, np.bincount(which, share * steps, len(times)))
    return risk * (hazard[last] - hazard[first] - event * spared[last])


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


def _as_in_r(result: Any) -> Any:
    """Return the result, or a refit if R reads its status or times otherwise."""
    model, reasons = result.model, []
    events, start = _events(model.status), result.params
    given = np.append(model.endog, [] if model.entry is None else model.entry).astype(float)
    time, entry = np.split(tied := _tied(given), [len(events)])
    if (tied != given).any():
        reasons.append("kept apart times that differ only by rounding")
    if (events != (model.status == 1)).any():
        reasons.append("took the status 1 for the event, where R takes 2")
        start = None
    if len(entry):
        # Follow-up that is split at an event's time would count the subject twice.
        early = np.isin(entry, time[events]) & (entry < time)
        if early.any():
            reasons.append("had rows at risk at their entry time, where R starts just after it")
            entry = np.where(early, np.nextafter(entry, np.inf), entry)
    if not reasons:
        return result
    warn(FitWarning, f"statsmodels {', and '.join(reasons)}. R's fit is reported instead.")
    arrays = time, model.exog, events * 1, entry if len(entry) else None, model.strata, model.offset
    with warnings.catch_warnings(action="ignore"):  # the fit gets a status instead
        try:
            return type(model)(*arrays, ties=model.ties).fit(model.groups, start_params=start)
        except (np.linalg.LinAlgError, ValueError) as error:
            raise FitError(f"statsmodels {reasons[0]}, and R's model cannot be fitted.") from error


class Hazards(Adapted):
    """PHReg, as survival's ``coxph``. The hidden intercept centres the linear predictor."""

    @classmethod
    def read(cls, result: Any) -> "Hazards":
        family = _RelativeRisk(Log())
        design, positions, _ = read_design(ModelRows(result.model), family, implied_intercept=True)
        result = _as_in_r(result)
        model, part = result.model, reported_part(result, design, positions, family)
        fits, x = part.fits, model.exog[:, positions]
        assert fits.cov_root is not None
        # As in R, indicator columns stay uncentred, so that the baseline level has risk 1.
        centring = np.eye(len(design.columns))
        centring[0] = np.append(0, -x.mean(axis=0) * ~np.isin(x, (-1, 0, 1)).all(axis=0))
        fits.coef[0, 0] = centring[0] @ np.nan_to_num(fits.coef[0])
        fits.coef[0, 0] -= 0 if model.offset is None else model.offset.mean()
        fits.cov_root = centring @ fits.cov_root
        cov = np.asarray(result.cov_params())
        if model.groups is not None:  # a clustered covariance does not show the information
            cov = np.linalg.pinv(-model.hessian(result.params), 0, hermitian=True)
        # A likelihood that rises for ever leaves a coefficient with next to no information.
        flat = np.abs(np.diag(cov)) * model.exog.var(axis=0) > 1e4
        flat &= np.abs(result.params) * np.ptp(model.exog, axis=0) > 10
        message = "An estimate runs to infinity: the events are ordered by a predictor."
        fits.flag(flat.any(keepdims=True), Status.SEPARATION, message)
        check_settled(part, step=cov @ model.score(result.params))
        return cls.of(result, part)

    def summary(self) -> dict[str, Any]:
        fits, result, model = self.fits, self.source, self.source.model
        assert fits.cov_root is not None
        kept = np.flatnonzero(~np.isnan(fits.coef[0]))[1:]
        coef, zero = fits.coef[0, kept], np.zeros_like(result.params)
        log_lik, score, events = model.loglike(result.params), model.score(zero), model.status.sum()
        tests = {
            "log": 2 * (log_lik - model.loglike(zero)),
            "sc": _quadratic(score, -model.hessian(zero)),
            "wald": _quadratic(coef, fits.cov_root[0, kept] @ fits.cov_root[0, kept].T),
        }
        values = {"nevent": events}
        for name, statistic in tests.items():
            values[f"statistic_{name}"] = statistic
            values[f"p_value_{name}"] = chi_squared_p(statistic, np.array(len(kept)))
        return {
            **values,
            "df": len(kept),
            **criteria(log_lik, len(kept), events),
            "nobs": fits.nobs,
        }

    def row_values(self, columns: dict[str, Any], new: Table | None) -> dict[str, Any]:
        risk, model = columns.pop(".pred"), self.source.model
        if new is not None:
            return columns
        risk, event = risk[self.parts[0].design.sample.groups.order], model.status == 1
        entry = np.full(len(risk), -np.inf) if model.entry is None else model.entry
        strata = np.zeros(len(risk)) if model.strata is None else model.strata
        expected = np.zeros(len(risk))
        for rows in pd.Series(risk).groupby(strata).indices.values():
            own = (values[rows] for values in (model.endog, entry, event, risk))
            expected[rows] = _expected_events(*own, efron=model.ties == "efron")  # type: ignore[misc]
        return {**columns, ".resid": self.on_all_rows(event - expected)}


def _quadratic(vector: Floats, matrix: Floats) -> Floats:
    """Return ``v' M^-1 v``, whatever the columns' scales."""
    if not np.isfinite(matrix).all():
        return np.array(np.nan)
    scale = np.sqrt(np.where(np.diag(matrix) > 0, np.diag(matrix), 1))
    inverse = np.linalg.pinv(matrix / np.outer(scale, scale), 1e-12, hermitian=True)
    return (vector / scale) @ inverse @ (vector / scale)
