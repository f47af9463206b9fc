"""Two-stage least squares, ``y ~ w | x ~ z`` and ``y ~ w | firm | x ~ z``, as R's fixest."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Floats
from ..design.design import Design
from ..design.matrix import Rows
from ..design.parts import Grouping
from ..errors import FormulaError
from ..fit_arrays import FitArrays
from ..formula.parser import Formula
from ..formula.parts import Part
from ..stats.coefficients import test_df
from ..stats.distributions import f_p
from ..stats.fitted import NewRows, RowOptions
from ..stats.joint import all_zero
from .absorbed import AbsorbedLinear, r_squared
from .absorbed_effects import AbsorbedEffects, nested_rank
from .base import ModelType
from .linear import Linear

_EXTRAS = ("second_stage_squares", "first_stage_ratio", "instruments", "first_stage_rank")


@dataclass(frozen=True)
class TwoStage(AbsorbedLinear):
    """Residuals and predictions use the endogenous columns themselves, not their first stages."""

    absorbs: bool = False

    formula_parts = Part.ABSORBED | Part.INSTRUMENTS
    # The coefficients do not make the deviance least, so no test can be based on it.
    has_quadratic_deviance = False
    can_refit = False

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self).update(
            has_likelihood=False,
            predicts_mean=not self.absorbs,
            absorbs_intercept=self.absorbs,
            other_effects=("absorbed",) if self.absorbs else (),
        )

    def __str__(self) -> str:
        return "two-stage linear model" + (" with absorbed effects" if self.absorbs else "")

    @classmethod
    def for_formula(cls, parts: Part, asked: ModelType | None) -> ModelType | None:
        if Part.INSTRUMENTS in parts and (asked is None or type(asked) is Linear):
            return cls(absorbs=Part.ABSORBED in parts)
        return None

    def check_formula(self, formula: Formula, has_offset: bool) -> None:
        if Part.INSTRUMENTS not in formula.parts or self.absorbs != (
            Part.ABSORBED in formula.parts
        ):
            raise FormulaError(
                f"A {self} cannot fit {formula.text[:200]!r}. Leave model out, and write "
                "instruments as in 'y ~ w | x ~ z'."
            )

    def finish(self, fits: FitArrays, design: Design) -> None:
        super().finish(fits, design)
        fits.extra = dict.fromkeys(_EXTRAS, fits.deviance) | fits.extra
        fits.extra["first_stage_df"] = (
            fits.df_residual + fits.rank - fits.extra.pop("first_stage_rank")
        )

    def score_columns(self, effects: AbsorbedEffects) -> list[Floats]:
        design = effects.design
        assert design.parts.instruments is not None
        within = effects.within([*design.columns, *design.parts.instruments.columns])
        first_stage = np.zeros((effects.groups.count, len(within), len(design.columns)))
        for block in effects.blocks:
            first_stage[block.ids] = block.first_stage
        columns = within[: len(design.columns)]
        for j in np.flatnonzero(design.endogenous).tolist():
            columns[j] = np.zeros_like(within[j])
            for coef, values in zip(first_stage[..., j].T, within, strict=True):
                columns[j] += effects.groups.spread(coef) * values
        return columns

    def cluster_correction(
        self, fits: FitArrays, design: Design, clusters: list[Grouping]
    ) -> Floats:
        # fixest leaves the nested effects out of the first stage's degrees of freedom too.
        nested = nested_rank(design, clusters)
        fits.extra["first_stage_df"] = fits.extra["first_stage_df"] + nested
        return (fits.nobs - 1) / (fits.df_residual + nested)

    def glance(self, fits: FitArrays) -> dict[str, Any]:
        extra, df = fits.extra, fits.rank - fits.null_rank
        df, wald = np.where(df > 0, df, np.nan), np.full(len(fits), np.nan)
        for intercept in (True, False):
            if len(ids := np.flatnonzero(((fits.null_rank > 0) == intercept) & (df > 0))):
                wald[ids] = all_zero(fits.take(ids), fits.layout.slopes(intercept), df[ids])
        first_df = np.where(extra["first_stage_df"] > 0, extra["first_stage_df"], np.nan)
        values = r_squared(fits, extra["second_stage_squares"]) | {
            "sigma": np.sqrt(
                fits.deviance / np.where(fits.df_residual > 0, fits.df_residual, np.nan)
            ),
            "statistic": wald / df,
            "p_value": f_p(wald / df, df, test_df(fits)),
            "df": df,
            "first_stage_f": extra["first_stage_ratio"] * first_df / extra["instruments"],
            "deviance": fits.deviance,
            "df_residual": fits.df_residual,
            "nobs": fits.nobs,
            "n_singletons": extra["n_singletons"],
        }
        if not self.absorbs:
            del values["within_r_squared"], values["n_singletons"]
        return values

    def augment(
        self, fits: FitArrays, design: Design, rows: Rows, options: RowOptions, new: NewRows | None
    ) -> dict[str, Any]:
        augment = AbsorbedLinear.augment if self.absorbs else ModelType.augment
        return augment(self, fits, design, rows, options, new)
