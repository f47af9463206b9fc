"""Cox's proportional hazards model, as R's ``survival::coxph``."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats, Ints, diagonal, transposed
from ..data.values import Values
from ..design import blocks
from ..design.design import Design
from ..design.matrix import Column, Rows, column_of
from ..design.outcomes import Response, survival_outcome
from ..design.parts import NO_PARTS
from ..design.strata import centred_rows
from ..errors import FormulaError, UnsupportedModelError, check_choice
from ..fit_arrays import FitArrays, Status
from ..formula.parser import Formula
from ..formula.parts import Part
from ..solvers.bundles import Bundle, bundles
from ..solvers.partial_likelihood import (
    Hazards,
    PartialLikelihoodSolver,
    hazards_at,
    linear_predictor,
    whitening,
)
from ..stats.concordance import concordance
from ..stats.distributions import chi_squared_p
from ..stats.fitted import NewRows, RowOptions, at_limits, drift_of_rows, fitted_columns
from ..stats.joint import all_zero
from ..stats.risk_sets import FollowUp
from ..stats.summaries import likelihood
from .base import ModelType
from .families import FAMILIES
from .glm import Glm
from .links import Log

if TYPE_CHECKING:
    from ..fitting.fitted import FormulaFits

_LOGIT = Glm(FAMILIES["binomial"])


@dataclass(frozen=True)
class Cox(ModelType):
    """The hazard is a baseline, free in each stratum, times the exponential of the predictor.

    The baseline stands for the intercept, and the link takes the predictor to the relative risk.
    """

    ties: str = "efron"

    link = Log()
    ratio_name = "Hazard ratio"
    plotted_residuals = "martingale"
    glance_reads_rows = True
    predicts_mean = False
    has_independent_residuals = False
    has_baseline_hazard = True
    absorbs_intercept = True
    can_profile = False
    corrects_for_clusters = False
    drops_unclustered_rows = True
    is_concave = True
    shares_only_the_outcome = True
    formula_parts = Part.SURVIVAL | Part.STRATA
    options = ("ties",)

    # What Newton's method asks of a likelihood.
    has_exact_curvature = True

    def edges(self) -> list[float]:
        """Return no outcome: the predictor has no bounds."""
        return []

    def __post_init__(self) -> None:
        check_choice("ties", self.ties, ["efron", "breslow"])

    def __str__(self) -> str:
        return "proportional hazards model" + (
            " with Breslow's ties" if self.ties == "breslow" else ""
        )

    # Reading the data

    @classmethod
    def for_formula(cls, parts: Part, asked: ModelType | None) -> "Cox | None":
        if Part.SURVIVAL not in parts:
            raise FormulaError("strata() needs a Surv() outcome. Use by= for a fit in each.")
        return cls() if asked is None else None

    def check_formula(self, formula: Formula, has_offset: bool) -> None:
        if Part.SURVIVAL not in formula.parts:
            raise FormulaError(
                f"A {self} needs an outcome like Surv(time, event); got {formula.text[:200]!r}."
            )

    def read_outcome(self, values: Values, reference: Any, fixed: bool) -> Response:
        return survival_outcome(values, reference, fixed)

    def designs(self, design: Design) -> list[Design]:
        return [design.without_intercept()]

    # Fitting

    def solver(self, bundle: Bundle, start: Floats | None) -> PartialLikelihoodSolver:
        return PartialLikelihoodSolver(bundle, start, self.ties == "efron", _LOGIT)

    def finish(self, fits: FitArrays, design: Design) -> None:
        for name in ("nevent", "score_statistic"):  # absent if every group is empty
            if name not in fits.extra:
                fits.extra[name] = np.full(len(fits), np.nan)

    def needs_sandwich(self, design: Design) -> Bools:
        # As in R: weights that are not whole numbers are no counts of rows, but sampling weights.
        sample = design.sample
        if sample.weights is None:
            return super().needs_sandwich(design)
        return sample.groups.any(sample.weights % 1 > 0)

    def visit(
        self,
        fits: FitArrays,
        design: Design,
        function: Callable[[Ints, Hazards], None],
        n_jobs: int | None,
    ) -> None:
        """Call ``function(group_ids, hazards)`` on each block of the fits that did not fail."""
        follow_up, width = (
            FollowUp(design.in_groups(~fits.failed), self.ties == "efron"),
            len(design.columns),
        )

        def job(block: blocks.Block) -> None:
            function(block.ids, hazards_at(design, follow_up.read(block), fits.coef[block.ids]))

        list(
            blocks.run(
                [(job, own) for own in follow_up.blocks(8 * width + 20, 8 * width**2)], n_jobs
            )
        )

    def row_values(
        self,
        fits: FitArrays,
        design: Design,
        read: Callable[[Hazards], Floats],
        count: int,
        n_jobs: int | None,
    ) -> Floats:
        """Return `count` values of each row of the table; NaN for one that was not fitted."""
        result = np.full((count, len(design.outcome.values)), np.nan)
        self.visit(
            fits,
            design,
            lambda _, hazards: hazards.sets.put(
                result, np.reshape(read(hazards), (count, *hazards.risk.shape))
            ),
            n_jobs,
        )
        return result

    def score_rows(
        self, design: Design, fits: FitArrays, n_jobs: int | None
    ) -> tuple[list[Column], Floats]:
        scores = self.row_values(
            fits, design, lambda hazards: hazards.score_residuals, len(design.columns), n_jobs
        )
        weights = design.sample.weights
        weights = np.ones(scores.shape[1]) if weights is None else weights
        return [column_of(own) for own in scores], weights[None]

    # Summarising

    def sample_size(self, fits: FitArrays) -> Floats:
        return fits.extra["nevent"]

    def glance(self, fits: FitArrays) -> dict[str, Any]:
        every = np.ones(fits.layout.size, dtype=bool)
        statistics = {
            "log": np.maximum(fits.null_deviance - fits.deviance, 0),
            "sc": fits.extra["score_statistic"],
            "wald": all_zero(fits, every, fits.rank) if every.any() else fits.rank,
        }
        if fits.cov_type.startswith("clustered"):  # these take the rows to be independent
            statistics["log"] = statistics["sc"] = np.full(len(fits), np.nan)
        values = {"nevent": fits.extra["nevent"], **_tests(statistics, fits.rank)}
        return values | {"df": fits.rank, **likelihood(fits), "nobs": fits.nobs}

    def glance_with_rows(self, fits: FitArrays, formulas: "list[FormulaFits]") -> dict[str, Any]:
        values = self.glance(fits)
        last = {name: values.pop(name) for name in ("df", "log_lik", "aic", "bic", "nobs")}
        if fits.is_robust:
            robust = np.concatenate([self._robust_score_statistic(own) for own in formulas])
            robust[fits.keeps_classical] = np.nan
            values |= _tests({"robust": robust}, fits.rank)
        designs, coefs = [own.design for own in formulas], [own.fits.coef for own in formulas]
        found = self.concordances(designs, coefs, formulas[0].estimator.n_jobs).ravel()
        return values | {"concordance": np.where(fits.failed, np.nan, found)} | last

    def concordances(
        self, designs: Sequence[Design], coefs: Sequence[Floats], n_jobs: int | None
    ) -> Floats:
        """Return the (designs, groups) concordance of the risks that some coefficients give."""
        result = np.full((len(designs), len(coefs[0])), np.nan)

        def job(solver: PartialLikelihoodSolver, coef: Floats, block: blocks.Block) -> None:
            bundle, (sets, x) = solver.bundle, solver.read(block)
            eta = linear_predictor(bundle.designs[0], sets, x, coef[block.ids].reshape(-1, len(x)))
            found = concordance(sets, eta).reshape(len(block.ids), -1)
            result[np.ix_(np.array(bundle.positions), block.ids)] = found.T

        jobs = []
        for bundle in bundles(designs, self):
            solver = self.solver(bundle, None)
            own = partial(job, solver, bundle.padded(coefs))
            jobs += [(own, block) for block in solver.blocks()]
        list(blocks.run(jobs, n_jobs))
        return result

    def _robust_score_statistic(self, fitted: "FormulaFits") -> Floats:
        """Return the score statistic, with the scores' robust variance where all slopes are 0."""
        fits, design = fitted.fits, fitted.design
        if not design.columns:
            return fits.rank
        null = fits.take(np.arange(len(fits)))
        null.coef, null.limit, null.cov_root = 0 * fits.coef, np.zeros(fits.coef.shape), None
        null.status[~fits.failed], step = Status.OK, np.zeros(fits.coef.shape)

        def first_step(ids: Ints, hazards: Hazards) -> None:
            information = hazards.information()
            least = np.where(np.isnan(fits.coef[ids]), np.inf, 0 * diagonal(information))
            null.root[ids] = root = whitening(information, least)[0]
            step[ids] = (hazards.score[:, None] @ root @ transposed(root))[:, 0]

        self.visit(null, design, first_step, fitted.estimator.n_jobs)
        fitted.estimator.add_covariance(design, null)
        null.coef = null.coef + step
        return all_zero(null, np.ones(fits.layout.size, dtype=bool), fits.rank)

    def statsmodels_model(
        self, fits: FitArrays, design: Design, y: pd.Series, x: pd.DataFrame
    ) -> Any:
        import statsmodels.api as sm

        sample, outcome, strata = design.sample, design.outcome, design.parts.strata
        if sample.weights is not None or fits.is_robust or outcome.entry is not None:
            raise UnsupportedModelError(
                "statsmodels' PHReg has no weights, and treats entry times and robust errors "
                "differently. Only a Cox model without these can be converted."
            )
        assert outcome.time is not None
        rows = sample.weighted.order
        return sm.PHReg(
            pd.Series(outcome.time[rows], y.index, name=y.name),
            x,
            status=outcome.values[rows],
            strata=None if strata is None else strata.codes[rows],
            offset=None if sample.offset is None else sample.offset[rows],
            ties=self.ties,
        ), {}

    # Predicting

    def augment(
        self, fits: FitArrays, design: Design, rows: Rows, options: RowOptions, new: NewRows | None
    ) -> dict[str, Any]:
        # Strata that have no column, as a statsmodels result's may not, are unknown in new rows.
        strata = design.parts.strata
        plain = replace(design, parts=NO_PARTS) if strata and not strata.columns else design
        centred = centred_rows(plain, rows, None if new is None else new.table)
        columns = fitted_columns(fits, design, centred, options, new)[1]
        if np.nan_to_num(fits.drift).any():
            moved = drift_of_rows(centred, fits, options.n_jobs)
            least = 0 if options.type_predict == "response" else -np.inf
            columns = at_limits(columns, moved != 0, np.where(moved > 0, np.inf, least))
        if new is None:
            columns[".resid"] = self._residuals(fits, design, options)
        return columns

    def _residuals(self, fits: FitArrays, design: Design, options: RowOptions) -> Floats:
        kind = options.residuals_among(("martingale", "deviance"))
        (residuals,) = self.row_values(
            fits, design, lambda hazards: hazards.martingale_residuals, 1, options.n_jobs
        )
        if kind == "martingale":
            return residuals
        logs = np.log(np.where(design.outcome.values == 1, 1 - residuals, 1))
        return np.sign(residuals) * np.sqrt(np.maximum(-2 * (residuals + logs), 0))


def _tests(statistics: dict[str, Floats], df: Floats) -> dict[str, Floats]:
    """Return the columns of some chi-squared tests of all the slopes."""
    columns = {}
    for name, statistic in statistics.items():
        columns[f"statistic_{name}"] = own = np.where(df > 0, statistic, np.nan)
        columns[f"p_value_{name}"] = chi_squared_p(own, df)
    return columns
