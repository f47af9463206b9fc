"""Let results reach another process, where statsmodels' own pickling would fail."""

from typing import Any

from ..library_calls import is_a

_SPECS = {"design_info", "model_spec"}


def drop_spare_designs(result: Any) -> None:
    """Remove the references to a formula's design that a result has no use for."""
    model, owners = getattr(result, "model", None), []
    if is_a(model, "GenericLikelihoodModel"):
        owners.append(model)  # patsy's design cannot be pickled, and the model's data has it too
    if (inner := getattr(result, "results_constrained", None)) is not None:
        owners.append(inner.model.data)  # which would be rebuilt from a frame that it lacks
    for owner in owners:
        for name in vars(owner).keys() & _SPECS:
            delattr(owner, name)
