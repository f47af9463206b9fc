"""The types of model that `fit` has. Each is one file here, and one line of `MODEL_TYPES`."""

from typing import Any

from ..errors import ArgumentError, check_choice
from .base import ModelType
from .glm import Glm
from .linear import Linear
from .multinomial import Multinomial
from .one_vs_rest import OneVsRest
from .ordinal import Ordinal

#: By the name that ``model=`` gives.
MODEL_TYPES: dict[str, type[ModelType]] = {
    "ols": Linear,
    "glm": Glm,
    "mnlogit": Multinomial,
    "one_vs_rest": OneVsRest,
    "ordinal": Ordinal,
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
    return MODEL_TYPES[name].from_options(name, family, link)
