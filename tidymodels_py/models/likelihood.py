"""Models that Newton's method fits. A subclass needs only `row_terms`."""

import numpy as np

from ..arrays import Floats
from ..design.design import Design
from ..fit_arrays import FitArrays
from ..solvers.bundles import Bundle
from ..solvers.likelihood import Beginning, LikelihoodSolver, Setup
from ..solvers.problems import Problem
from ..solvers.runaway import combination_limits
from .base import ModelType


class LikelihoodModel(ModelType):
    """A model whose log-likelihood is a sum over rows, each a function of its linear predictors."""

    has_row_terms = True
    #: Whether the information of `row_terms` is the true curvature, so that steps converge fast.
    has_exact_curvature = True
    #: A column is aliased if less than this share of its length is its own.
    aliasing_tolerance = 1e-7

    def row_terms(self, y: Floats, eta: Floats) -> tuple[Floats, Floats, Floats]:
        """Return each row's deviance at weight 1, and its score and information in `eta`.

        `eta` and the score are (fits, tasks, M, rows), and the deviance has 1 in place of M. The
        information has the upper triangle there, row by row. It may be observed or expected.
        """
        raise NotImplementedError

    def gains(self, y: Floats, move: Floats) -> Floats:
        """Return margins that are all 0 or more only if this move of `eta` harms no row, ever."""
        raise NotImplementedError

    def edges(self) -> list[float]:
        """Return the outcome values at an end of the range that a finite predictor fits."""
        return []

    def coded(self, y: Floats, equations: int) -> Floats:
        """Turn (..., 1, rows) outcomes into the `y` of `row_terms`."""
        return y

    def first_guess(self, setup: Setup) -> Floats:
        """Return (fits, tasks, M) constant predictors at which every row has a likelihood."""
        return np.zeros((len(setup.nobs), 1, setup.problem.predictors))

    def begin(self, setup: Setup) -> Beginning:
        """Return where to start, and the null deviance. By default, start from the null model."""
        null = setup.null_fit(setup.constant_predictors(self.first_guess(setup)))
        return Beginning(null.coef, null.coef, null.deviance)

    def final_information(self, problem: Problem, coef: Floats, last: Floats) -> Floats:
        """Return the information behind the standard errors, given the last that a step used."""
        return last

    def pearson(self, problem: Problem, coef: Floats) -> Floats:
        """Return the sum of squared Pearson residuals, if the model `estimates_scale`."""
        return np.full(coef.shape[:2], np.nan)

    def solver(self, bundle: Bundle, start: Floats | None) -> LikelihoodSolver:
        return LikelihoodSolver(bundle, start)

    def combination_limits(self, fits: FitArrays, design: Design, slopes: Floats) -> Floats:
        moving = np.asarray(np.nan_to_num(fits.drift).any(axis=1))
        if not moving.any():
            return super().combination_limits(fits, design, slopes)
        return combination_limits(self.solver_of(design.in_groups(moving), fits), fits, slopes)

    def scores(self, y: Floats, eta: Floats) -> Floats:
        return self.row_terms(self.coded(y[None, None, None], len(eta)), eta[None, None])[1][0, 0]
