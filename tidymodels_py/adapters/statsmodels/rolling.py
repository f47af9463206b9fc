"""RollingOLS and RollingWLS: a fit for each window."""

from functools import cached_property

import numpy as np

from ...arrays import Ints
from ..base import Adapter, Coefficients, Columns
from .specs import clean_name

_SUMMARIES = {"r_squared": "rsquared", "adj_r_squared": "rsquared_adj", "df_residual": "df_resid"}


class Rolling(Adapter):
    """``row`` is the label of a window's last row. Windows that were not fitted are left out."""

    window_key = "row"

    def __str__(self) -> str:
        return type(self.source.model).__name__

    @cached_property
    def _windows(self) -> Ints:
        return np.flatnonzero(~np.isnan(np.asarray(self.source.params)).all(axis=1))

    def _of_windows(self, name: str) -> np.ndarray:
        return np.asarray(getattr(self.source, name))[self._windows]

    def _labels(self, repeats: int) -> Columns:
        labels, rows = self.source.model.data.row_labels, self._windows.repeat(repeats)
        return {"row": rows if labels is None else labels.to_flat_index()[rows]}

    @np.errstate(all="ignore")
    def coefficients(self) -> Coefficients:
        names = [clean_name(name) for name in self.source.model.data.param_names]
        own = Coefficients(np.tile(names, len(self._windows)), self._of_windows("params").ravel())
        own.labels = self._labels(len(names))
        if np.isfinite(errors := self._of_windows("bse")).any():  # not with params_only=True
            own.std_errors = errors.ravel()
            if self.source.use_t:
                own.df = self._of_windows("df_resid").repeat(len(names))
        return own

    def glance(self) -> Columns:
        values = {ours: self._of_windows(theirs) for ours, theirs in _SUMMARIES.items()}
        values["sigma"] = np.sqrt(self._of_windows("mse_resid"))
        return {**self._labels(1), **values, "nobs": self._of_windows("nobs")}
