"""The baseline-category logit model, as ``nnet::multinom`` in R."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import TINY, Bools, Floats, Ints, transposed
from ..coefficient_layout import CoefficientLayout
from ..design.design import Design, Outcome
from ..errors import ArgumentError, UnsupportedModelError, listing
from ..fit_arrays import FitArrays
from ..formula.parser import Formula
from ..solvers.likelihood import Beginning, Setup
from .base import CoefficientNames
from .classes import Classes, class_shares, deviance_of_shares, modelled_levels, squares, triangles
from .discriminant import discriminant
from .links import Logit


@dataclass(frozen=True)
class Multinomial(Classes):
    """One linear predictor for each level but the first."""

    link = Logit()
    absent = -np.inf
    glance_columns = (
        "edf deviance aic nobs log_lik bic null_deviance pseudo_r_squared statistic df p_value"
    )
    ratio_name = "Odds ratio"
    has_independent_alternatives = True
    is_concave = True

    def __str__(self) -> str:
        return "multinomial logit model"

    def check_formula(self, formula: Formula, has_offset: bool) -> None:
        if has_offset:
            raise ArgumentError(
                "A multinomial model takes no offset: it has one predictor a level."
            )

    def coefficient_names(self, design: Design, layout: CoefficientLayout) -> CoefficientNames:
        level = modelled_levels(design.outcome, layout.equations).repeat(layout.width, axis=1)
        term = np.where(level < 0, -1, design.slots[:, layout.column])
        return CoefficientNames(design.names, term, level)

    def slots_on_levels(self, layout: CoefficientLayout, left: Bools) -> Ints:
        equation = left.cumsum(axis=1)[:, 1:, None] - 2
        slots = equation * layout.width + np.arange(layout.width)
        return np.where((left[:, :1] & left[:, 1:])[..., None], slots, -1).reshape(len(left), -1)

    # The likelihood

    def row_terms(self, y: Floats, eta: Floats) -> tuple[Floats, Floats, Floats]:
        every, size = self.mean(eta), eta.shape[2]
        p, start = every[:, :, 1:], 0
        information = np.empty((*p.shape[:2], size * (size + 1) // 2, p.shape[3]))
        for i in range(size):
            row = information[:, :, start : start + size - i]
            np.multiply(p[:, :, i:], -p[:, :, i : i + 1], out=row)
            row[:, :, 0] += p[:, :, i]
            start += size - i
        observed = (every * y).sum(axis=2, keepdims=True)
        return -2 * np.log(observed), y[:, :, 1:] - p, information

    def scores(self, y: Floats, eta: Floats) -> Floats:
        return (y == np.arange(1, len(eta) + 1)[:, None]) - self.mean(eta)[1:]

    def gains(self, y: Floats, move: Floats) -> Floats:
        every = np.concatenate([np.zeros_like(move[:, :, :1]), move], axis=2)
        return (every * y).sum(axis=2, keepdims=True) - every

    def begin(self, setup: Setup) -> Beginning:
        shares = class_shares(setup)
        log_odds = np.log(np.where(shares > 0, shares / shares[..., :1], 1))[..., 1:]
        start = fallback = setup.constant_predictors(log_odds)
        even = 2 * setup.weight * np.log((shares > 0).sum(axis=-1))
        null = np.where(setup.intercepts, deviance_of_shares(setup, shares), even)
        if not setup.has_start and setup.intercepts.all():
            start = discriminant(setup.problem.outcome_sums())
        return Beginning(start, fallback, null)

    # Summaries and predictions

    def anova_df(self, fits: FitArrays, outcome: Outcome) -> Floats:
        assert outcome.local is not None
        return fits.nobs * (outcome.local.counts - 1) - fits.rank

    def describe_outcome(self, outcome: Outcome) -> str:
        return f"baseline {listing(outcome.levels[:1])}"

    def statsmodels_model(
        self, fits: FitArrays, design: Design, y: pd.Series, x: pd.DataFrame
    ) -> Any:
        import statsmodels.api as sm

        if design.sample.weights is not None:
            raise UnsupportedModelError(f"statsmodels has no counterpart of this weighted {self}.")
        assert design.outcome.local is not None
        levels = [fits.levels[i] for i in design.outcome.local.table[0] if i >= 0]
        classes = pd.Series(pd.Categorical.from_codes(y, levels), y.index, name=y.name)
        return sm.MNLogit(classes, x), {"start_params": fits.coef[~np.isnan(fits.coef)], "disp": 0}

    def mean(self, eta: Floats) -> Floats:
        top = eta.max(axis=-2, keepdims=True, initial=0)
        odds = np.empty((*eta.shape[:-2], eta.shape[-2] + 1, eta.shape[-1]))
        np.negative(top, out=odds[..., :1, :])
        np.subtract(eta, top, out=odds[..., 1:, :])
        np.exp(odds, out=odds)
        odds *= 1 / odds.sum(axis=-2, keepdims=True)
        return odds

    def mean_slopes(self, eta: Floats) -> Floats:
        p = self.mean(eta)
        own = np.eye(p.shape[-2], eta.shape[-2], -1)[..., None]
        return p[..., None, :] * (own - p[..., None, 1:, :])

    def mean_bends(self, eta: Floats, slopes: Floats, change: Floats) -> Floats:
        p, relative = self.mean(eta)[:, None], np.pad(change, ((0, 0), (0, 0), (1, 0), (0, 0)))
        relative = relative - (p * relative).sum(axis=2, keepdims=True)
        moved = (p * relative)[:, :, None, 1:]
        return slopes[:, None] * relative[:, :, :, None] - p[:, :, :, None] * moved

    def link_errors(self, eta: Floats, x: Floats, factor: Floats) -> tuple[Floats, Floats]:
        # A level's logit is its predictor less the mean of the others', weighted by their odds.
        (fits, size, width, _), rows = factor.shape, x.shape[-1]
        p, flat = self.mean(eta), factor.reshape(fits, size * width, -1)

        def combined(weights: Floats) -> Floats:
            return transposed(flat) @ (weights[:, 1:, None] * x[:, None]).reshape(fits, -1, rows)

        mean = combined(p)
        shared = np.einsum("fmcr,fcr->fmr", (flat @ mean).reshape(fits, size, width, rows), x)
        own = squares(triangles(factor) @ x[:, None]) - 2 * shared
        variance = np.pad(own, ((0, 0), (1, 0), (0, 0))) + squares(mean)[:, None]
        # For a level that is nearly certain, that sum would cancel; the others keep its digits.
        top = p > 0.5
        others = p * ~top
        rest = np.where(top, others.sum(axis=1, keepdims=True), 1 - p)
        variance /= rest * rest
        if top.any():
            direct = combined(top - others / np.maximum(others.sum(axis=1, keepdims=True), TINY))
            variance = np.where(top, squares(direct)[:, None], variance)
        return np.log(p / rest), np.sqrt(np.abs(variance))
