"""Generalised estimating equations."""

import copy
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...fit_arrays import FitArrays
from ...models.family_names import read_family
from ...models.glm import Glm
from ...stats.fitted import linear_predictors
from .repeats import repeated
from .result_type import ResultType

_OPTIONS = ("cov_type", "ctol", "maxiter", "params_niter", "first_dep_update")


def _dependence(result: Any, iteration: int = -1) -> Any:
    """Return the working correlation. The ``cov_struct`` has that of the latest fit to use it."""
    history = result.fit_history["dep_params"]
    return history[iteration] if history else None


class Estimating(ResultType):
    """GEE, as geepack's ``geeglm``. It has no likelihood."""

    def __init__(self, source: Any) -> None:
        super().__init__(
            source, Glm(read_family(source.model.family)), weights=source.model.weights
        )

    def repeat(self, x: Floats, held: Floats | None) -> Any:
        model = self.source.model
        options = {name: getattr(self.source, name) for name in _OPTIONS}
        options.update(scale=model.scaletype, scaling_factor=model.scaling_factor)
        if held is not None:
            options["start_params"] = np.zeros(x.shape[1])
        if model.ddof_scale != model.exog.shape[1]:
            options["ddof_scale"] = model.ddof_scale
        structure = copy.copy(model.cov_struct)
        structure.dep_params = _dependence(self.source, 0)
        # Where the model made up the times itself, they are not in the order of the rows.
        rows = np.concatenate([model.group_indices[label] for label in model.group_labels])
        time = np.concatenate(model.time_li)[np.argsort(rows)]
        return repeated(self.source, x, options, held, time=time, cov_struct=structure)

    def estimate(self) -> None:
        super().estimate()
        self.check_converged(bool(self.result.converged))

    def finish_tidy(self, table: pd.DataFrame, effects: Any, level: float) -> pd.DataFrame:
        table = super().finish_tidy(table, effects, level)
        return table.assign(statistic=table["statistic"] ** 2)  # geepack gives Wald's chi-squared

    def glance(self, fits: FitArrays) -> dict[str, Any]:
        design, model = self.design, self.source.model
        weights, dependence = model.weights, _dependence(self.result)
        eta = linear_predictors(design.rows, fits)[0][design.sample.groups.order, 0]
        family = read_family(model.family)
        mean = self.link.inverse(eta)
        squares = family.residual(model.endog, mean) ** 2 / family.variance(mean)
        return {
            "df_residual": fits.df_residual,
            "n_clusters": model.num_group,
            "max_cluster_size": max(map(len, model.endog_li)),
            "alpha": dependence if isinstance(dependence, Real) else np.nan,
            "gamma": np.mean(squares if weights is None else squares * weights),
            "nobs": fits.nobs,
        }
