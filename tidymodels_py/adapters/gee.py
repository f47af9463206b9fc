"""The reader for generalised estimating equations."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .adapted import Adapted, check_settled, reported_part
from .designs import ModelRows
from .families import read_family
from .outcomes import read_design


class Estimating(Adapted):
    """GEE, as geepack's ``geeglm``. It has no likelihood."""

    @classmethod
    def read(cls, result: Any) -> "Estimating":
        model = result.model
        family = read_family(model.family)
        design, positions, y_level = read_design(ModelRows(model), family, model.weights)
        part = reported_part(result, design, positions, family)
        part.y_level = y_level
        check_settled(part, bool(result.converged))
        return cls.of(result, part)

    def coefficient_table(self, table: pd.DataFrame, effects: Any, level: float) -> pd.DataFrame:
        table = super().coefficient_table(table, effects, level)
        return table.assign(statistic=table["statistic"] ** 2)  # geepack gives Wald's chi-squared

    def summary(self) -> dict[str, Any]:
        fits, result, model = self.fits, self.source, self.source.model
        weights, dependence = model.weights, result.cov_struct.dep_params
        mean = np.asarray(result.fittedvalues)
        squares = (model.endog - mean) ** 2 / model.family.variance(mean)
        return {
            "df_residual": fits.df_residual,
            "n_clusters": model.num_group,
            "max_cluster_size": max(map(len, model.endog_li)),
            "alpha": dependence if isinstance(dependence, Real) else np.nan,
            "gamma": np.mean(squares if weights is None else squares * weights),
            "nobs": fits.nobs,
        }
