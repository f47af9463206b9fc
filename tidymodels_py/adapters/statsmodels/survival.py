"""Kaplan-Meier curves and cumulative incidences."""

import numpy as np

from ...arrays import Floats
from ...stats.distributions import critical_value
from ..base import Adapter, Columns
from .reported import attribute


def _with_limits(chance: Floats, error: Floats, level: float) -> Columns:
    """Add limits that are symmetric on the log scale, as those of R's ``survfit`` are."""
    ratio = np.exp(critical_value(level) * error / chance)
    limits = {"conf_low": chance / ratio, "conf_high": np.minimum(chance * ratio, 1)}
    return {"estimate": chance, "std_error": error, **limits}


class Curve(Adapter):
    """SurvfuncRight: a row for each time with an event, as R's ``summary(survfit())`` has."""

    def _weights(self) -> np.ndarray:
        given = attribute(self.source, "freq_weights")
        return np.ones(len(self.source.time)) if given is None else given

    def tidy(self, conf_int: bool, conf_level: float) -> Columns:
        curve = self.source
        times, survival = curve.surv_times, curve.surv_prob
        columns = {"time": times}
        if attribute(curve, "exog") is None:  # a kernel estimate has no counts, and no errors
            # Those censored after the last event belong to no row.
            row, lost = np.searchsorted(times, curve.time), self._weights() * (curve.status == 0)
            columns.update(n_risk=curve.n_risk, n_event=curve.n_events)
            columns["n_censor"] = np.bincount(row, lost, len(times) + 1)[:-1]
        error = np.full(len(times), np.nan) if len(columns) == 1 else curve.surv_prob_se
        return columns | _with_limits(survival, error, conf_level)

    def glance(self) -> Columns:
        curve, weights = self.source, self._weights()
        events = weights[curve.status != 0].sum()
        return {"median": curve.quantile(0.5), "nevent": events, "nobs": weights.sum()}


class Incidence(Adapter):
    """CumIncidenceRight: the chance of each ``state`` by each time, under competing risks."""

    def tidy(self, conf_int: bool, conf_level: float) -> Columns:
        curves = self.source
        states, chance = np.arange(1, len(curves.cinc) + 1), np.concatenate(curves.cinc)
        error = np.full(len(chance), np.nan)
        if attribute(curves, "exog") is None:
            error = np.concatenate(curves.cinc_se)
        state, time = states.repeat(len(curves.times)), np.tile(curves.times, len(states))
        return {"state": state, "time": time, **_with_limits(chance, error, conf_level)}
