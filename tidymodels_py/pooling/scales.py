"""Find the scale on which a table's estimates are roughly normal, and so can be pooled.

This is the one rule by which pooling, tables and plots know ratios. Proof comes first: a Wald test,
the table's record, or a negative number. Other evidence counts only if it is clear.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats
from ..data.table import numbers
from ..errors import DataError
from ..models.family_names import LINKS
from ..models.links import IDENTITY, Link
from ..verbs.ratios import never_ratios, ratios_by_record, rows_with
from .estimates import is_survival_curve

# Two numbers that were computed alike agree to this share.
_EXACT = 1e-7
# A test that is rounded, or is not Wald's, may be off by this share. Under separation, Firth's can
# be twice the estimate over its error.
_ROUGH = 0.6
# Intervals of 90% to 99% reach this many errors to either side.
_REACH = 1.64, 2.58
# By this much a wrong scale may fit better: a rounded test, and one interval of a short bootstrap.
_ROUNDING, _CHANCE = 0.03, 0.3


@dataclass(frozen=True)
class Scale:
    """The link that takes estimates to the scale of pooling.

    The errors of `ratios` are on that scale already, as ``exponentiate=True`` leaves them. Other
    errors are on the estimates' own scale, as those of `marginal_means` are.
    """

    link: Link = IDENTITY
    ratios: bool = False
    highest: float = np.inf

    def linked(
        self, estimate: Floats, error: Floats, but: Bools | bool = False
    ) -> tuple[Floats, Floats]:
        """Return estimates and their errors on the scale of pooling, `but` for some rows."""
        if self == PLAIN:
            return estimate, error
        value = np.where(but, estimate, self.link(estimate))
        slope = 1 if self.ratios else np.abs(self.link.inverse(value).slope)
        return value, np.where(but, error, error / slope)

    def shown(self, columns: dict[str, Floats], but: Bools) -> dict[str, Floats]:
        """Take estimates, with their errors and any intervals, back to the table's scale."""
        mean = self.link.inverse(columns["estimate"])
        changed = {"estimate": mean.value}
        if not self.ratios:
            changed["std_error"] = columns["std_error"] * np.abs(mean.slope)
        if "conf_low" in columns:
            ends = self.link.interval(columns["conf_low"], columns["conf_high"])
            changed["conf_low"], changed["conf_high"] = np.minimum(ends, self.highest)
        return columns | {name: np.where(but, columns[name], own) for name, own in changed.items()}

    def exponentiated(self) -> "Scale":
        """Return the scale that shows ratios. Ratios are not exponentiated twice."""
        if self not in (PLAIN, RATIOS):
            raise DataError(
                f"These are means with a {self.link} link, and no logarithms; leave exponentiate "
                "out."
            )
        return RATIOS


PLAIN, RATIOS = Scale(), Scale(LINKS["log"], ratios=True)
# A survival curve's limits are cut at 1, so they may not show their scale.
_SURVIVAL = Scale(LINKS["log"], highest=1)


def _misfit(found: Floats, expected: Floats | float) -> Floats:
    """Return the relative difference of two statistics; inf where one is missing."""
    return np.nan_to_num(np.abs(found - expected) / (np.abs(expected) + 0.1), nan=np.inf)


def _clearly_best(misfits: dict[Scale, float], chance: float) -> Scale | None:
    """Return the scale that fits best, unless another fits nearly as well."""
    best, *others = sorted(misfits, key=lambda scale: misfits[scale])
    return best if all(misfits[own] > 2 * misfits[best] + chance for own in others) else None


def _by_wald_tests(estimate: Floats, error: Floats, statistic: Floats) -> Scale | None:
    """Return the scale on which an estimate over its error is exactly its statistic."""
    plain, logged = _misfit(np.array([estimate, np.log(estimate)]) / error, statistic) < _EXACT
    if (plain & ~logged).any() and (logged & ~plain).any():
        raise DataError("Only some rows of the table are exponentiated; tidy them all alike.")
    return None if plain.any() == logged.any() else PLAIN if plain.any() else RATIOS


def _by_other_tests(estimate: Floats, error: Floats, statistic: Floats, p: Floats) -> Scale | None:
    """Return the scale on which an estimate over its error is roughly its test."""
    from scipy.special import ndtri

    z, misfits = -ndtri(p / 2), {}
    for scale in (PLAIN, RATIOS):
        own = scale.link(estimate) / error
        size = np.where(own * statistic < 0, -1, 1) * np.abs(own)  # negative if the signs differ
        both = np.minimum(_misfit(size, np.abs(statistic)), _misfit(size, z))
        misfits[scale] = float(np.median(both))
    return _clearly_best(misfits, _ROUNDING) if min(misfits.values()) < _ROUGH else None


def _interval_misfit(scale: Scale, estimate: Floats, error: Floats, ends: Floats) -> float:
    """Return how far intervals are from all reaching one usual number of errors to either side."""
    value, own_error = scale.linked(estimate, error)
    reach = np.abs(scale.link(ends) - value)
    reach /= own_error if np.isfinite(error).all() else reach.mean(axis=0) / 2
    off = np.abs(np.log(reach / np.median(reach).clip(*_REACH)))
    return float(np.nan_to_num(off, nan=np.inf).clip(max=3).mean())


def _is_symmetric(link: Link, estimate: Floats, ends: Floats) -> bool:
    """Return whether estimates are exactly in the middle of their intervals, under a link."""
    low, high = link(ends) - link(estimate)
    skew = np.nan_to_num(np.abs((high + low) / (high - low)), nan=np.inf)
    return np.median(skew) < _EXACT and np.allclose(link.inverse(link(estimate)).value, estimate)


def _by_intervals(estimate: Floats, error: Floats, ends: Floats, no_ratios: bool) -> Scale | None:
    """Return the scale on which the intervals are even. A rare link must fit exactly."""
    known = np.isfinite([estimate, *ends]).all(axis=0) & (ends[0] < ends[1])
    scales, links = [PLAIN] if no_ratios else [PLAIN, RATIOS], []
    if np.isfinite(error[known]).any():
        known &= np.isfinite(error)
        links = [Scale(link) for link in LINKS.values() if link != IDENTITY]
    if not known.any():
        return None
    symmetric = [
        s for s in scales + links if _is_symmetric(s.link, estimate[known], ends[:, known])
    ]
    if not symmetric:
        known &= ends[0] > 0  # a 0 may be the exponential of -inf, or a rounded ratio
    if not known.any():
        return None
    own = estimate[known], error[known], ends[:, known]
    misfits = {scale: _interval_misfit(scale, *own) for scale in symmetric or scales}
    return _clearly_best(misfits, _EXACT if symmetric else _CHANCE / known.sum() ** 0.5)


def _is_said_to_hold_ratios(table: pd.DataFrame, estimate: Floats, low: Floats) -> bool | None:
    """Return what the table's record, its signs or its user say; None if they say nothing."""
    # After rounding, a 0 or a 1 would pass for the record of a baseline or a separated term.
    if (found := ratios_by_record(table, estimate[(estimate != 0) & (estimate != 1)])) is not None:
        return found
    if (estimate < 0).any() or (low < 0).any():
        return False
    return table.attrs.get("exponentiated")


@np.errstate(all="ignore")  # a link is tried on values outside its range
def scale_of(table: pd.DataFrame) -> Scale:
    """Return a table's scale. Without a test or an interval, it is taken as it stands."""
    if is_survival_curve(table):
        return _SURVIVAL
    estimate, evidence = (
        numbers(table, "estimate"),
        ("statistic", "p_value", "conf_low", "conf_high"),
    )
    estimate = estimate[rows := ~never_ratios(table) & ~np.isnan(estimate)]
    if not any(name in table for name in evidence):
        said = _is_said_to_hold_ratios(table, estimate, np.empty(0))
        return RATIOS if said or (said is None and _looks_like_ratios(table)) else PLAIN
    error, statistic, p, low, high = (
        numbers(table, name)[rows] if name in table else np.full(len(estimate), np.nan)
        for name in ("std_error", *evidence)
    )
    error, ends = np.where(error > 0, error, np.nan), np.array([low, high])
    if scale := _by_wald_tests(estimate, error, statistic):
        return scale
    if (said := _is_said_to_hold_ratios(table, estimate, low)) is not None:
        return RATIOS if said else _by_intervals(estimate, error, ends, no_ratios=True) or PLAIN
    tested = np.isfinite(error) & (np.isfinite(statistic) | (p > 0))
    if tested.any() and (
        scale := _by_other_tests(*np.array([estimate, error, statistic, p])[:, tested])
    ):
        return scale
    if scale := _by_intervals(estimate, error, ends, no_ratios=False):
        return scale
    if _looks_like_ratios(table):
        return RATIOS
    if (low < high).any() or (np.isfinite(error) & np.isfinite([statistic, p])).any():
        raise DataError(
            "The table does not show whether its estimates are ratios. Say which with "
            "table.attrs['exponentiated'] = True or False."
        )
    return PLAIN


def _looks_like_ratios(table: pd.DataFrame) -> bool:
    """Return whether contrasts are named ``b / a``, or a 0 stands for a separated term's -inf."""
    labels = table["contrast"].dropna().unique() if "contrast" in table else []
    if len(labels):
        return all(" / " in str(name) and " - " not in str(name) for name in labels)
    if "std_error" not in table or (numbers(table, "std_error") > 0).any():
        return False
    table = table[~rows_with(table, "reference_row", [True])]
    return bool(table.filter(["estimate", "conf_low"]).isin([0]).any(axis=None))
