"""Adjust p-values for multiple tests."""

import numpy as np

from ..arrays import Floats, Ints
from ..errors import check_choice
from ..groups import Groups
from .distributions import critical_value
from .tukey import tukey_critical, tukey_p

_R_SPELLINGS = {"BH": "fdr_bh", "fdr": "fdr_bh", "BY": "fdr_by", "hochberg": "simes-hochberg"}
_METHODS = ["bonferroni", "holm", "hommel", "simes-hochberg", "sidak", "holm-sidak"]
METHODS = [*_METHODS, "fdr_bh", "fdr_by", *_R_SPELLINGS]


def check_method(method: str | None) -> None:
    """Raise unless `method` is None or a known adjustment."""
    check_choice("p_adjust", method, [None, *METHODS])


def adjusted(p: Floats, method: str, family: Ints | None = None) -> Floats:
    """Adjust within each family of tests. As in R, a NaN does not count as a test."""
    codes = np.zeros(len(p), dtype=np.intp) if family is None else family
    families = Groups(np.where(np.isnan(p), -1, codes), int(codes.max(initial=0)) + 1)
    result = np.full(len(p), np.nan)
    for group in np.flatnonzero(families.sizes).tolist():
        rows = families.rows(group)
        rows = rows[np.argsort(p[rows])]
        result[rows] = np.minimum(_sorted_adjusted(p[rows], _R_SPELLINGS.get(method, method)), 1)
    return result


def simultaneous(
    columns: dict[str, Floats], method: str, family: Ints, level: float
) -> tuple[Floats, Floats]:
    """Return the adjusted p-values of families of contrasts, and their intervals' multipliers."""
    p, df, known = columns["p_value"], columns["df"], ~np.isnan(columns["estimate"])
    tests = np.maximum(np.bincount(family.ravel(), known.ravel())[family], 1)
    if method == "tukey":
        means = np.rint((1 + np.sqrt(1 + 8 * tests)) / 2)  # which have so many pairs
        return tukey_p(columns["statistic"], means, df), tukey_critical(level, means, df)
    # Stepwise methods have no intervals of their own, so they get Bonferroni's.
    each = level ** (1 / tests) if method == "sidak" else 1 - (1 - level) / tests
    return adjusted(p.ravel(), method, family.ravel()).reshape(p.shape), critical_value(each, df)


def _sorted_adjusted(p: Floats, method: str) -> Floats:
    # statsmodels runs the garbage collector on each call for Holm, which a batch cannot afford.
    if method == "holm":
        return np.maximum.accumulate(p * np.arange(len(p), 0, -1))
    from statsmodels.stats.multitest import multipletests

    return multipletests(p, method=method, is_sorted=True, returnsorted=True)[1]
