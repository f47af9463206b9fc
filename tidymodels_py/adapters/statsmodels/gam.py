"""Generalised additive models."""

from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...errors import DataError, NotFoundError, listing
from ..base import Columns
from .regularised import Restricted


class Additive(Restricted):
    """GLMGam. Its coefficients are ``parametric``, or those of a ``smooth`` term's basis."""

    def __str__(self) -> str:
        return "GLMGam"

    def column_names(self) -> list[str]:
        return self.terms()[: self.source.model.k_exog_linear]

    def components(self) -> list[str]:
        linear = np.arange(len(self.source.params)) < self.source.model.k_exog_linear
        return np.where(linear, "parametric", "smooth").tolist()

    def tidy(self, conf_int: bool, conf_level: float, *, smooths: bool = False) -> Columns:
        if not smooths:
            return super().tidy(conf_int, conf_level)
        self.checked()
        result, smoother = self.source, self.source.model.smoother
        edf = np.asarray(result.edf)[result.model.k_exog_linear :]
        columns: Columns = {"term": smoother.variable_names}
        columns["edf"] = [edf[mask].sum() for mask in smoother.mask]
        basis = np.eye(len(result.params))[result.model.k_exog_linear :]
        tests: list[Any] = [
            result.wald_test(basis[mask], df_constraints=df, scalar=True)
            for mask, df in zip(smoother.mask, columns["edf"], strict=True)
        ]
        columns["statistic"] = [test.statistic for test in tests]
        return columns | {"p_value": [test.pvalue for test in tests]}

    def summary(self) -> Columns:
        return {
            "edf": np.sum(self.source.edf),
            "deviance": self.source.deviance,
            **super().summary(),
        }

    def predict(self, x: Floats, rows: pd.DataFrame, **offset: Floats) -> Floats:
        smoother = self.source.model.smoother
        if lacking := [name for name in smoother.variable_names if name not in rows]:
            raise NotFoundError(f"The new data lack the smooth terms' {listing(lacking)}.")
        values = rows[list(smoother.variable_names)].to_numpy(float)
        gaps = np.isnan(values)
        try:
            basis = smoother.transform(np.where(gaps, smoother.x[0], values))
        except NotImplementedError as error:
            raise DataError(
                "Some new rows lie beyond the knots of a smooth term. Give the smoother a "
                "lower_bound and an upper_bound that hold them."
            ) from error
        mean = super().predict(np.column_stack([x, basis]), rows, **offset)
        return np.where(gaps.any(axis=1), np.nan, mean)
