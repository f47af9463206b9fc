"""Make the columns of a scikit-learn transformer mean in a sample what they do in the full fit.

Left alone, an encoder takes another baseline, or other codes, in a sample that lacks a level; and
a principal component may point the opposite way.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..arrays import Floats
from ..data.values import Numbers
from ..design.design import Design
from ..errors import listing
from ..fit_arrays import FitArrays
from ..groups import Groups

#: The categories of each column of each encoder, by the prefix of the encoder's parameters.
Categories = dict[str, list[Any]]


def _steps(fitted: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield a transformer and all inside it, each with the prefix of its parameters."""
    yield prefix, fitted
    names = ("transformers_", "steps", "transformer_list")
    for name, step, *_ in next((getattr(fitted, n) for n in names if hasattr(fitted, n)), ()):
        yield from _steps(step, f"{prefix}{name}__")


def _preparation(design: Design) -> Any:
    found = getattr(design.encoder, "preparation", None)
    return found if found is not None and found.preprocessor is not None else None


def _learned(design: Design, attribute: str) -> dict[int, dict[str, Any]]:
    """Return, for each group, that attribute of the steps that have it, by their prefixes."""
    fitted = {} if (found := _preparation(design)) is None else found.preprocessor.fitted
    return {
        group: {p: getattr(step, attribute) for p, step in _steps(own) if hasattr(step, attribute)}
        for group, (own, _) in fitted.items()
    }


def learned_categories(design: Design) -> dict[int, Categories]:
    """Return the categories that a design's transformer learned in each group."""
    return _learned(design, "categories_")


def _spelled(categories: list[Any] | None) -> list[list[str]]:
    return [list(map(str, column)) for column in categories or ()]  # so that NaN equals NaN


def pinned(transformer: Any, groups: dict[int, Categories]) -> Any:
    """Return a copy of a transformer that is given the categories on which all groups agree."""
    from sklearn.base import clone

    copy, first = clone(transformer, safe=False), next(iter(groups.values()), {})
    for key, own in first.items():
        agreed = all(_spelled(other.get(key)) == _spelled(own) for other in groups.values())
        if agreed and f"{key}categories" in copy.get_params():
            copy.set_params(**{f"{key}categories": own})
    return copy


def fail_recoded(fits: FitArrays, design: Design, full: dict[int, Categories], size: int) -> None:
    """Fail the samples whose encoders, which could not be `pinned`, learned other categories."""
    for sample, found in learned_categories(design).items():
        for key, wanted in full.get(sample % size, {}).items():
            for own, levels in zip(_spelled(found.get(key)), _spelled(wanted), strict=False):
                if own != levels:
                    said = (
                        f"preprocess found {listing(own)}, but {listing(levels)} in the full fit."
                    )
                    fits.fail(np.arange(len(fits)) == sample, said)


def signs(design: Design, full: Design) -> Floats:
    """Return the (samples, columns) signs that turn components the way of the full fit's."""
    groups, size = design.sample.groups, full.sample.groups.count
    result = np.ones((groups.count, len(design.terms)))
    own, first = _preparation(design), _preparation(full)
    if own is not None and any(_learned(full, "components_").values()):
        origin = Groups(groups.codes % size, size).keeping(groups.member)
        as_full = first.preprocessor.apply(own.filled, origin, False)
        for name in set(first.preprocessor.outputs) & set(own.preprocessor.outputs):
            new, old = own.data.table.values(name), as_full.values(name)
            if isinstance(new, Numbers) and isinstance(old, Numbers):
                centred = new.arrays[0] - groups.spread(groups.mean(new.arrays[0]))
                turned = groups.sum(centred * old.arrays[0]) < 0
                result[turned] *= [-1 if name in term.variables else 1 for term in design.terms]
    return result[:, design.term_of_column]
