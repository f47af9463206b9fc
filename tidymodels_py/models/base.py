"""What every type of model computes. The defaults suit one mean and a numeric outcome.

Arrays of rows are (fits, columns, rows). M is the number of linear predictors, `eta`, and L that of
the predicted values of a row: 1 for a mean, or one for each level of the outcome.
"""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats, Ints, transposed
from ..coefficient_layout import CoefficientLayout
from ..data.table import Table
from ..data.values import Values
from ..design.design import Design, Outcome
from ..design.matrix import Column, Rows
from ..design.outcomes import Response, numeric_outcome
from ..design.parts import Grouping
from ..errors import ArgumentError, FormulaError, UnsupportedModelError
from ..fit_arrays import FitArrays
from ..formula.parser import Formula
from ..formula.parts import Part
from ..groups import Groups
from ..solvers.bundles import Bundle
from ..stats.coefficients import test_df
from ..stats.combinations import summed_limits
from ..stats.fitted import NewRows, RowOptions, all_predictors, fitted_columns
from ..stats.summaries import summaries
from ..tables.columns import Labels
from .capabilities import Capabilities
from .links import IDENTITY, Link

if TYPE_CHECKING:
    from ..fitting.fitted import FormulaFits


class CoefficientNames(NamedTuple):
    """Names, and (1 or G, K) positions among them and among the outcome's levels, or -1."""

    names: list[str]
    term: Ints
    level: Ints | None = None


class ModelType(Capabilities):
    """A kind of model. Code elsewhere asks for its `Capabilities`, and never which kind it is.

    Equal types are solved and tabulated together, so a subclass is a frozen dataclass.
    """

    # Choosing the type

    @classmethod
    def from_options(cls, name: str, family: Any, link: Any) -> Self:
        """Return the type that ``model=name`` means with a `family` and `link`, or None."""
        if family is not None:
            raise ArgumentError(f"model={name!r} takes no family; leave one of them out.")
        if link is not None:
            raise ArgumentError("link needs a family, such as family='gamma', or model='ordinal'.")
        return cls()

    @classmethod
    def for_formula(cls, parts: Part, asked: "ModelType | None") -> "ModelType | None":
        """Return the type for a formula with some `formula_parts`, or None if it is not this.

        `asked` is what ``model``, ``family`` and ``link`` stand for, or None if none was given.
        """
        return cls() if asked is None else None

    # Reading the data

    def check_parts(self, parts: Part, text: str) -> None:
        """Raise if a formula has parts that the model cannot take."""
        if parts and (refused := parts & ~self.formula_parts):
            raise FormulaError(f"A {self} cannot take {refused.described}, as in {text[:200]!r}.")

    def check_formula(self, formula: Formula, has_offset: bool) -> None:
        """Raise if the model cannot take a formula."""
        if self.auxiliary_terms and not formula.right.intercept:
            raise FormulaError(f"A {self} needs an intercept, so {formula.text!r} must keep it.")

    def read_outcome(self, values: Values, reference: Any, fixed: bool) -> Response:
        """Code a formula's left side. With `fixed`, a level counts even if no row has it."""
        return numeric_outcome(values, reference, fixed)

    def allows(self, y: Floats) -> Bools:
        """Return whether each numeric outcome is in the model's range."""
        return np.isfinite(y)

    def designs(self, design: Design) -> list[Design]:
        """Return the designs to fit for one formula."""
        return [design]

    # Fitting

    def equations(self, outcome: Outcome) -> int:
        """Return M, the number of linear predictors."""
        return 1 + len(self.auxiliary_terms)

    def layout(self, width: int, equations: int) -> CoefficientLayout:
        """Lay out the coefficients of a design with `width` columns."""
        if self.auxiliary_terms:
            return CoefficientLayout.with_auxiliary(width, len(self.auxiliary_terms))
        return CoefficientLayout.separate(width, equations)

    def coefficient_names(self, design: Design, layout: CoefficientLayout) -> CoefficientNames:
        """Name each group's coefficients."""
        if not self.auxiliary_terms:
            return CoefficientNames(design.names, design.slots)
        term = design.slots[:, layout.column]
        term[:, layout.auxiliary] = len(design.names) + np.arange(len(self.auxiliary_terms))
        return CoefficientNames([*design.names, *self.auxiliary_terms], term)

    def solver(self, bundle: Bundle, start: Floats | None) -> Any:
        """Return an object whose ``blocks()`` it turns into `Measures`, when called on each."""
        raise NotImplementedError

    def solver_of(self, design: Design, fits: FitArrays) -> Any:
        """Return a solver whose problems are those that the fits solved, to search around them."""
        return self.solver(Bundle(self, design.sample).add(design), None)

    def row_constant(self, y: Floats, weight: Floats, trials: Floats | None) -> Floats | None:
        """Return each row's share of what `log_lik` needs besides the deviance, if anything."""
        return None

    def finish(self, fits: FitArrays, design: Design) -> None:
        """Complete a new record of fits from `FitArrays.extra`, before its statuses are worded."""

    def check_fits(self, fits: FitArrays, design: Design) -> None:
        """Warn if the model does not suit the data that it was fitted to."""

    # Robust covariances and influence

    def needs_sandwich(self, design: Design) -> Bools:
        """Return the groups whose errors are robust even if that was not asked for."""
        return np.zeros(design.sample.groups.count, dtype=bool)

    def scores(self, y: Floats, eta: Floats) -> Floats:
        """Return the (M, rows) derivatives of each row's log-likelihood in its predictors."""
        raise NotImplementedError

    def for_rows(self, fits: FitArrays, groups: Groups) -> "ModelType":
        """Return the type that computes on whole columns, each row with its fit's `extra`."""
        return self

    def score_rows(
        self, design: Design, fits: FitArrays, n_jobs: int | None
    ) -> tuple[list[Column], Floats]:
        """Return columns and (M, rows) weighted residuals whose products are the rows' scores."""
        eta = all_predictors(design.rows, fits, design.outcome, n_jobs)
        scores = self.for_rows(fits, design.sample.groups).scores(design.outcome.values, eta)
        weights = design.sample.weights
        return design.columns, scores if weights is None else scores * weights

    def cluster_correction(
        self, fits: FitArrays, design: Design, clusters: list[Grouping]
    ) -> Floats:
        """Return the factor with which a clustered HC1 allows for the estimated coefficients."""
        return (fits.nobs - 1) / fits.df_residual

    def working_weights(self, eta: Floats) -> Floats:
        """Return each row's expected information at weight 1, if the model `has_leverage`."""
        raise NotImplementedError

    # Comparing fits

    @property
    def likelihood_key(self) -> Hashable:
        """What two models must share for one to be a special case of the other."""
        return self

    @property
    def for_comparison(self) -> "ModelType":
        """The type whose likelihood can be set against that of a model with other terms."""
        return self

    def as_special_case(self, fits: FitArrays) -> FitArrays:
        """Return fits of a simpler type as this one would record them, or else unchanged."""
        return fits

    def as_built_in(self) -> Any:
        """Return another library's result as `fit` would make it, if only that can be refitted."""
        return None

    @property
    def is_symmetric(self) -> bool:
        """Whether modelling a binary outcome's other level would only change the signs."""
        return False

    def log_lik(self, fits: FitArrays) -> Floats:
        """Return the log-likelihood as R's ``logLik`` does."""
        return fits.constant - fits.deviance / 2

    def parameter_count(self, fits: FitArrays) -> Floats:
        """Return the number of parameters that AIC and BIC count."""
        return fits.total_rank + self.has_scale

    def gain_over(self, smaller: FitArrays, larger: FitArrays) -> Floats:
        """Return the deviance by which the larger of two nested fits is better."""
        return smaller.deviance - larger.deviance

    def sample_size(self, fits: FitArrays) -> Floats:
        """Return the number of observations that BIC counts."""
        return fits.nobs

    def anova_df(self, fits: FitArrays, outcome: Outcome) -> Floats:
        """Return the residual degrees of freedom as R's ``anova`` counts them."""
        return fits.df_residual

    # Reporting

    def glance(self, fits: FitArrays) -> dict[str, Any]:
        """Return the columns of `glance`."""
        values = summaries(fits)
        return {name: values[name] for name in self.glance_columns.split()}

    def combination_df(self, fits: FitArrays, factors: Floats) -> Floats:
        """Return the (G, m) degrees of freedom of combinations L of the coefficients.

        `factors` is L times the covariance's factor, as (G, m, K).
        """
        return np.broadcast_to(test_df(fits)[:, None], factors.shape[:2])

    def combination_limits(self, fits: FitArrays, design: Design, slopes: Floats) -> Floats:
        """Return 0 for each (G, m, K) combination with a finite limit; else inf, -inf or NaN."""
        return summed_limits(fits, slopes)

    def effect_rows(
        self, effect: str, fits: FitArrays, design: Design, level: float | None, n_jobs: int | None
    ) -> tuple[Ints, dict[str, Any]]:
        """Return the fit of each row of one of the `other_effects`, and the rows' columns."""
        raise NotImplementedError

    def glance_with_rows(self, fits: FitArrays, formulas: "list[FormulaFits]") -> dict[str, Any]:
        """Return all of `glance`, if `glance_reads_rows`. `fits` stacks the `formulas`."""
        raise NotImplementedError

    def finish_tidy(self, table: pd.DataFrame, effects: Any, level: float) -> pd.DataFrame:
        """Return the table of `tidy`, given the usual one and the options that only some have."""
        if effects is not None:
            raise ArgumentError("effects is an option for mixed models and absorbed effects only.")
        return table

    def describe_outcome(self, outcome: Outcome) -> str:
        """Say for a repr which level the coefficients are about."""
        return f"event {outcome.levels[1]!r}" if outcome.levels else ""

    def statsmodels_model(
        self, fits: FitArrays, design: Design, y: pd.Series, x: pd.DataFrame
    ) -> Any:
        """Return the statsmodels model of the fitted rows, and the options that fit it."""
        raise UnsupportedModelError(f"statsmodels has no counterpart of this {self}.")

    # Predicting

    @property
    def has_own_scale(self) -> bool:
        """Whether ``.fitted`` is on the link's scale, so that the mean needs a column ``.pred``."""
        return self.link != IDENTITY

    @property
    def interval_link(self) -> Link:
        """The scale on which the interval of a prediction is symmetric."""
        return self.link

    def mean(self, eta: Floats) -> Floats:
        """Turn (..., M, rows) linear predictors into (..., L, rows) predictions."""
        return self.link.inverse(eta[..., :1, :]).value

    def mean_slopes(self, eta: Floats) -> Floats:
        """Return the (..., L, M, rows) derivatives of the predictions."""
        first = np.arange(eta.shape[-2])[:, None] == 0
        return (self.link.inverse(eta[..., :1, :]).slope * first)[..., None, :, :]

    def mean_bends(self, eta: Floats, slopes: Floats, change: Floats) -> Floats:
        """Return the derivative of `mean_slopes` along (fits, V, M, rows) changes of `eta`."""
        bend = np.where(np.isinf(eta), 0, self.link.bend(eta))
        return (slopes * bend[:, None])[:, None] * change[:, :, None]

    def link_errors(self, eta: Floats, x: Floats, factor: Floats) -> tuple[Floats, Floats]:
        """Return the (fits, L, rows) predictions on the `interval_link`, and their errors.

        `factor` is the (fits, M, columns, K) factor of the covariance of the coefficients.
        """
        scaled = transposed(factor[:, 0]) @ x
        return eta[:, :1], np.sqrt(np.einsum("fkr,fkr->fr", scaled, scaled))[:, None]

    def with_level_effects(
        self, fits: FitArrays, design: Design, rows: Rows, table: Table, n_jobs: int | None
    ) -> Rows:
        """Return the new rows of a table with any effects of their levels added to the offset."""
        return rows

    def augment(
        self, fits: FitArrays, design: Design, rows: Rows, options: RowOptions, new: NewRows | None
    ) -> dict[str, Any]:
        """Return the columns that `augment` adds to the fitted rows, or to `new` ones."""
        eta, columns = fitted_columns(fits, design, rows, options, new)
        mean = self.link.inverse(eta).value
        if new is None:
            columns[".resid"] = design.outcome.values - mean
        elif not self.has_own_scale:
            y = design.encoder.outcome(new.table, rows.groups)
            columns |= {} if y is None else {".resid": y - mean}
        return columns | self._predicted(design.outcome, mean)

    def _predicted(self, outcome: Outcome, mean: Floats) -> dict[str, Any]:
        columns: dict[str, Any] = {".pred": mean} if self.has_own_scale else {}
        if self.predicts_probability and outcome.levels:
            chosen = np.where(np.isnan(mean), -1, mean > 0.5)
            columns[".pred_class"] = Labels(chosen, outcome.levels)
        return columns
