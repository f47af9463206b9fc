"""Keep scikit-learn's encoders on the full data's categories, so that columns keep their meaning.

Left alone, an encoder takes another baseline, or other codes, in a sample that lacks a level.
"""

from typing import Any

import numpy as np

from ..design.design import Design
from ..errors import listing
from ..fits import Fits

#: The categories of each column of each encoder, by the name of the parameter that sets them.
Categories = dict[str, list[Any]]


def _categories(fitted: Any, prefix: str = "") -> Categories:
    if hasattr(fitted, "categories_"):
        return {f"{prefix}categories": fitted.categories_}
    names = ("transformers_", "steps", "transformer_list")
    steps = next((getattr(fitted, name) for name in names if hasattr(fitted, name)), ())
    return {
        key: found
        for name, step, *_ in steps
        for key, found in _categories(step, f"{prefix}{name}__").items()
    }


def learned_categories(design: Design) -> dict[int, Categories]:
    """Return the categories that a design's transformer learned in each group."""
    step = getattr(getattr(design.encoder, "preparation", None), "preprocessor", None)
    return {} if step is None else {g: _categories(own) for g, (own, _) in step.fitted.items()}


def _spelled(categories: list[Any] | None) -> list[list[str]]:
    return [list(map(str, column)) for column in categories or ()]  # so that NaN equals NaN


def pinned(transformer: Any, groups: dict[int, Categories]) -> Any:
    """Return a copy of a transformer that is given the categories on which all groups agree."""
    from sklearn.base import clone

    copy, first = clone(transformer, safe=False), next(iter(groups.values()), {})
    for key, own in first.items():
        agreed = all(_spelled(other.get(key)) == _spelled(own) for other in groups.values())
        if agreed and key in copy.get_params():
            copy.set_params(**{key: own})
    return copy


def fail_recoded(fits: Fits, design: Design, full: dict[int, Categories], size: int) -> None:
    """Fail the samples whose encoders, which could not be `pinned`, learned other categories."""
    for sample, found in learned_categories(design).items():
        for key, wanted in full.get(sample % size, {}).items():
            for own, levels in zip(_spelled(found.get(key)), _spelled(wanted), strict=False):
                if own != levels:
                    said = (
                        f"preprocess found {listing(own)}, but {listing(levels)} in the full fit."
                    )
                    fits.fail(np.arange(len(fits)) == sample, said)
