"""The types of model that `fit` has. Each is one file here, and one line of `MODEL_TYPES`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..errors import ArgumentError, FormulaError, check_choice
from ..formula.parts import Part
from .absorbed import AbsorbedLinear
from .base import ModelType
from .cox import Cox
from .family_names import is_negative_binomial
from .firth import Firth
from .glm import Glm
from .linear import Linear
from .mixed import Mixed
from .multinomial import Multinomial
from .negative_binomial import NegativeBinomial
from .one_vs_rest import OneVsRest
from .ordinal import Ordinal
from .two_stage import TwoStage

#: By the name that ``model=`` gives.
MODEL_TYPES: dict[str, type[ModelType]] = {
    "ols": Linear,
    "glm": Glm,
    "negative_binomial": NegativeBinomial,
    "firth": Firth,
    "mnlogit": Multinomial,
    "one_vs_rest": OneVsRest,
    "ordinal": Ordinal,
    "mixed": Mixed,
    "cox": Cox,
    "absorbed": AbsorbedLinear,
    "two_stage": TwoStage,
}

#: The options of `fit` that belong to some types, each with the name of the first that has it.
TYPE_OPTIONS = {
    option: name for name, kind in reversed(MODEL_TYPES.items()) for option in kind.options
}

#: statsmodels' names for models that are families here.
AS_FAMILY = {"logit": "'binomial'", "probit": "'binomial', link='probit'", "poisson": "'poisson'"}


def read_model_type(model: Any = None, family: Any = None, link: Any = None) -> ModelType:
    """Return the type of model that three options of `fit` stand for."""
    if isinstance(model, ModelType):
        if family is not None or link is not None:
            raise ArgumentError(f"The {model} is complete; leave family and link out.")
        return model
    if isinstance(model, str) and model in AS_FAMILY:
        raise ArgumentError(f"For a {model} model, pass family={AS_FAMILY[model]} instead.")
    check_choice("model", model, [None, *MODEL_TYPES])
    name = model or ("ols" if family is None else "glm")
    if name == "glm" and is_negative_binomial(family):
        name = "negative_binomial"
    return MODEL_TYPES[name].from_options(name, family, link)


def type_for_formula(text: str, parts: Part, asked: ModelType | None) -> ModelType:
    """Return the type that fits a formula: the one that was asked for, or one for its parts."""
    usual = asked or Linear()
    if parts in usual.formula_parts:
        return usual
    able = [kind for kind in MODEL_TYPES.values() if parts in kind.formula_parts]
    for kind in able:
        if (found := kind.for_formula(parts, asked)) is not None:
            return found
    shown = f"The formula {text[:200]!r} has {parts.described}"
    if able:
        raise FormulaError(
            f"{shown}, which a {usual} cannot take. Leave out model, family and link, "
            "and the formula picks the model."
        )
    if parts == Part.STRATA:
        raise FormulaError(f"{shown}, which needs a Surv() outcome. Use by= for a fit in each.")
    raise FormulaError(f"{shown}, which no model here can take.")


def with_options(model_type: ModelType, options: Mapping[str, Any]) -> ModelType:
    """Give a type those of its own options that are set."""
    given = {name: options[name] for name in model_type.options if options.get(name) is not None}
    return replace(model_type, **given) if given else model_type  # type: ignore[type-var]
