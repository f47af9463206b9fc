"""What a type of model says about itself. The defaults suit one mean and a numeric outcome."""

from typing import ClassVar

import numpy as np

from ..formula.parts import Part
from .links import IDENTITY, Link


class Capabilities:
    """The attributes of `ModelType`. A type sets those in which it differs."""

    # What it takes

    #: What its formulas may have besides an outcome, terms and offsets.
    formula_parts = Part.NONE
    #: The names of its fields that are options of `fit`, such as ``ties``.
    options: ClassVar[tuple[str, ...]] = ()
    #: What a weight is: a "frequency", the "trials" of a share, an "exposure" or a "precision".
    weight_means = "frequency"
    #: Whether ``cbind(a, b) ~ x`` means a model for each outcome.
    takes_several_outcomes = False
    #: Whether each level of the outcome gets a binary model of its own.
    splits_levels = False

    # Its parameters

    #: The names of constant parameters that follow the coefficients, such as a log scale.
    auxiliary_terms: tuple[str, ...] = ()
    #: Whether the likelihood has a scale that is no coefficient, which AIC then counts.
    has_scale = False
    #: Whether a dispersion is estimated, so that tests use t and F; else it is `dispersion`.
    estimates_scale = False
    dispersion = 1.0
    #: Whether something that has no column, such as a baseline hazard, stands for the intercept.
    absorbs_intercept = False
    #: What ``tidy(effects=...)`` can show besides the coefficients; see `effect_rows`.
    other_effects: tuple[str, ...] = ()

    @property
    def has_random_effects(self) -> bool:
        """Whether some effects are drawn from a distribution, whose parameters `tidy` shows."""
        return "ran_pars" in self.other_effects

    # Its likelihood

    #: Whether it has one, and so an AIC; a quasi family has none.
    has_likelihood = True
    #: Whether the score is a sum over rows, as a robust covariance needs.
    has_scores = True
    #: Whether each row's part of the likelihood depends on that row alone; see `row_terms`.
    has_row_terms = False
    #: Whether `FitArrays.root` is that of the model's own information, and not of least squares.
    has_information = True
    #: Whether the deviance is a quadratic, so that dropping a term needs no refit.
    has_quadratic_deviance = False
    #: Whether the likelihood is known to have one peak, so that all starts end alike.
    is_concave = False
    #: Whether the likelihood can keep rising as coefficients run to infinity.
    can_separate = False
    #: What the message about separation suggests.
    separation_remedy = ""

    # Tests and intervals

    #: Whether it can be fitted again on other terms or rows, as `anova` and `drop1` need.
    can_refit = True
    #: Whether a test of terms holds them at 0 in the whole model, which keeps its theta or penalty.
    tests_by_constraint = False
    #: Whether a penalty is added, so that all tests, of single coefficients too, are by constraint.
    is_penalised = False
    #: Whether intervals can come from the profile likelihood, and whether they do by default.
    can_profile = True
    profiles_by_default = False
    #: Whether the odds of two levels do not depend on a third, as `iia_test` tests.
    has_independent_alternatives = False

    # Robust covariances

    #: Whether a row has a leverage, as HC2 and HC3 need.
    has_leverage = False
    #: The sandwich that ``cluster=`` gives by default, as in R's ``vcovCL``.
    clustered_type = "HC0"
    #: Whether a clustered covariance is multiplied by G / (G - 1), for G clusters.
    corrects_for_clusters = True
    #: Whether a row without a cluster is incomplete, as in fixest and coxph; else it is an error.
    drops_unclustered_rows = False

    # Predictions and residuals

    #: From the mean to the first linear predictor.
    link: Link = IDENTITY
    #: Whether the link gives the outcome's mean, as `predictions` needs.
    predicts_mean = True
    #: Whether predictions lie between 0 and 1.
    predicts_probability = False
    #: Whether the outcome is one of several levels, each with a probability.
    predicts_levels = False
    #: The linear predictor that gives a level the probability 0, for a fit that lacks it.
    absent = np.nan
    #: Whether `augment` can give an interval for a new outcome, and not only for its mean.
    has_prediction_interval = False
    #: Whether the outcome is a time to an event, whose hazard is a free baseline times a risk.
    has_baseline_hazard = False
    #: Whether a row has one residual, independent of the others and of mean zero.
    has_independent_residuals = True

    # Tables and plots

    #: The columns of `glance`, in order; see `stats.summaries`.
    glance_columns = "log_lik aic bic deviance df_residual nobs"
    #: Whether `glance` needs more than the estimates, as a Cox model's concordance does.
    glance_reads_rows = False
    #: What the exponential of a coefficient is called, if it has a name.
    ratio_name = ""
    #: The residuals that `autoplot` draws: "normal", "pearson" or "martingale".
    plotted_residuals = "normal"

    # Shortcuts, which change no answer

    #: Whether it is plain least squares, which sums of squares and products are enough to fit.
    is_least_squares = False
    #: Whether it is plain least squares or a canonical GLM, so that a screen can share work.
    can_share_covariates = False
    #: Whether formulas that are solved together share the work on their outcome, and no columns.
    shares_only_the_outcome = False
