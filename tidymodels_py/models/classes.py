"""What models of an outcome with several levels share."""

from typing import Any

import numpy as np

from ..arrays import Bools, Floats, Ints, transposed
from ..coefficient_layout import CoefficientLayout
from ..data.values import Values
from ..design.design import Design, Outcome
from ..design.matrix import Rows
from ..design.outcomes import Response, class_outcome
from ..errors import ArgumentError
from ..fit_arrays import FitArrays
from ..solvers.likelihood import Setup
from ..stats.fitted import NewRows, RowOptions, class_probabilities
from ..stats.summaries import overall_test, summaries
from ..tables.columns import Labels, free_name
from .likelihood import LikelihoodModel
from .links import Link, Logit


def triangles(factor: Floats) -> Floats:
    """Return R with ``|R @ x|`` the length of ``x @ factor``, and no more rows than x has."""
    return np.asarray(np.linalg.qr(transposed(np.nan_to_num(factor)), mode="r"))


def squares(values: Floats) -> Floats:
    """Return the squared length of each column of (..., any, rows) values."""
    return np.einsum("...kr,...kr->...r", values, values)


def modelled_levels(outcome: Outcome, equations: int) -> Ints:
    """Return the (1 or G, M) positions of each group's levels after its first; -1 past its last."""
    assert outcome.local is not None
    return np.pad(outcome.local.table[:, 1:], ((0, 0), (0, 1)), constant_values=-1)[:, :equations]


def class_shares(setup: Setup) -> Floats:
    """Return the (fits, 1, levels) share of the weight that each level has."""
    weights = setup.problem.total(lambda chunk: chunk.weighted(chunk.y).sum(axis=-1))
    return weights / setup.weight[..., None]


def deviance_of_shares(setup: Setup, shares: Floats) -> Floats:
    """Return the deviance of the model that gives each level its share."""
    return -2 * setup.weight * (shares * np.log(np.where(shares > 0, shares, 1))).sum(axis=-1)


class Classes(LikelihoodModel):
    """One linear predictor fewer than levels. A fit with fewer levels leaves the last ones out."""

    predicts_levels = True
    predicts_probability = True
    can_separate = True

    def read_outcome(self, values: Values, reference: Any, fixed: bool) -> Response:
        return class_outcome(values, reference, fixed)

    def equations(self, outcome: Outcome) -> int:
        assert outcome.local is not None
        return max(outcome.local.table.shape[1] - 1, 1)

    def coded(self, y: Floats, equations: int) -> Floats:
        return (y == np.arange(equations + 1)[:, None]).astype(float)

    def slots_on_levels(self, layout: CoefficientLayout, left: Bools) -> Ints:
        """Return each coefficient's (G, K) place in a fit on the levels `left`, or -1."""
        raise NotImplementedError

    def sample_size(self, fits: FitArrays) -> Floats:
        return fits.weight

    def glance(self, fits: FitArrays) -> dict[str, Any]:
        values = summaries(fits) | overall_test(fits)
        return {name: values[name] for name in self.glance_columns.split()}

    @property
    def interval_link(self) -> Link:
        return Logit()

    def augment(
        self, fits: FitArrays, design: Design, rows: Rows, options: RowOptions, new: NewRows | None
    ) -> dict[str, Any]:
        if options.se_fit or options.has_interval:
            raise ArgumentError(
                "se_fit and interval have no single meaning for an outcome of classes; "
                "predictions() gives each level's standard error and interval."
            )
        p, levels = class_probabilities(rows, fits, design.outcome, options.n_jobs), fits.levels
        best = np.where(np.isnan(p).all(axis=1), -1, p.argmax(axis=1) if len(levels) else -1)
        columns: dict[str, Any] = {".pred_class": Labels(best, levels)}
        for i, level in enumerate(levels):
            columns[free_name(f".pred_{level}", "_level", columns)] = p[:, i]
        if new is None:
            observed = design.outcome.observed(rows.groups)
            for i, level in enumerate(levels):
                columns[free_name(f".resid_{level}", "_level", columns)] = (observed == i) - p[:, i]
        return columns
