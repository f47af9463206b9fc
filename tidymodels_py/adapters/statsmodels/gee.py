"""The reader for generalised estimating equations."""

import copy
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...fit_arrays import FitArrays
from ...fitting.fitted import FormulaFits
from ...models.family_names import read_family
from ...models.glm import Glm
from ...stats.fitted import linear_predictors
from .adapted import ResultType
from .designs import ModelRows
from .outcomes import read_design
from .repeats import repeated
from .result_type import Reading, flag_unsettled

_OPTIONS = ("cov_type", "ctol", "maxiter", "params_niter", "first_dep_update")


def _dependence(result: Any, iteration: int = -1) -> Any:
    """Return the working correlation. The ``cov_struct`` has that of the latest fit to use it."""
    history = result.fit_history["dep_params"]
    return history[iteration] if history else None


def _repeat(result: Any, x: Floats, held: Floats | None) -> Any:
    model = result.model
    options = {name: getattr(result, name) for name in _OPTIONS}
    options.update(scale=model.scaletype, scaling_factor=model.scaling_factor)
    if held is not None:
        options["start_params"] = np.zeros(x.shape[1])
    if model.ddof_scale != model.exog.shape[1]:
        options["ddof_scale"] = model.ddof_scale
    structure = copy.copy(model.cov_struct)
    structure.dep_params = _dependence(result, 0)
    # Where the model made up the times itself, they are not in the order of the rows.
    rows = np.concatenate([model.group_indices[label] for label in model.group_labels])
    time = np.concatenate(model.time_li)[np.argsort(rows)]
    return repeated(result, x, options, held, time=time, cov_struct=structure)


class Estimating(ResultType):
    """GEE, as geepack's ``geeglm``. It has no likelihood."""

    @classmethod
    def read(cls, result: Any) -> FormulaFits:
        model = result.model
        family = Glm(read_family(model.family))
        design, positions, y_level = read_design(ModelRows(model), family, model.weights)
        reading = Reading.of(result, design, positions, family, _repeat)
        reading.report()
        reading.part.y_level = y_level
        flag_unsettled(reading.part.fits, bool(reading.result.converged))
        cls.take_over(result, reading.result, reading.part)
        return reading.part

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
