"""Find the scale on which a table's estimates are roughly normal, and so can be pooled.

A table may have lost the mark that it was exponentiated, but its tests and intervals show it.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats
from ..data.table import numbers
from ..errors import DataError
from ..models.family_names import LINKS
from ..models.links import IDENTITY, Link
from ..verbs.tidy import auxiliary_rows

# Two numbers that were computed alike agree to this share.
_EXACT = 1e-7
# Evidence from rounded numbers, or from tests that are not Wald's, may be off by this share.
# Under separation, Firth's test can be twice the estimate over its error.
_ROUGH = 0.6
# A table that was made without ratios may since have been exponentiated by hand. Its intervals must
# then fit ratios better by this much, which is more than percentile limits differ by chance.
_DOUBT = 0.25


@dataclass(frozen=True)
class Scale:
    """The link that takes estimates to the scale of pooling.

    The errors of `ratios` are on that scale already, as ``exponentiate=True`` leaves them. Other
    errors are on the estimates' own scale, as those of `marginal_means` are.
    """

    link: Link = IDENTITY
    ratios: bool = False

    def linked(
        self, estimate: Floats, error: Floats, but: Bools | bool = False
    ) -> tuple[Floats, Floats]:
        """Return estimates and their errors on the scale of pooling, `but` for some rows."""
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
            changed["conf_low"], changed["conf_high"] = ends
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


def never_ratios(table: pd.DataFrame) -> Bools:
    """Return the rows that ``exponentiate`` leaves alone, such as a variance."""
    return (
        auxiliary_rows(table) | table.filter(["effect"]).isin(["ran_pars"]).any(axis=1).to_numpy()
    )


def _misfit(found: Floats, expected: Floats | float) -> Floats:
    """Return the relative difference of two statistics; inf where one is missing."""
    return np.nan_to_num(np.abs(found - expected) / (np.abs(expected) + 0.1), nan=np.inf)


def _by_tests(table: pd.DataFrame, estimate: Floats, error: Floats, known: Bools) -> Scale | None:
    """Return the scale on which an estimate over its error gives its test."""
    from scipy.special import ndtri

    plain, logged = np.abs([estimate, np.log(estimate)] / error)
    if "statistic" in table:
        statistic = np.abs(numbers(table, "statistic")[known])
        is_plain, is_logged = (_misfit(own, statistic) < _EXACT for own in (plain, logged))
        if (is_plain & ~is_logged).any() and (is_logged & ~is_plain).any():
            raise DataError("Only some rows of the table are exponentiated; tidy them all alike.")
        if is_plain.any() != is_logged.any():
            return PLAIN if is_plain.any() else RATIOS
    elif "p_value" not in table:
        return None
    else:
        statistic = np.full(len(estimate), np.nan)
    z = -ndtri(numbers(table, "p_value")[known] / 2) if "p_value" in table else statistic
    if "statistic" in table:  # a positive estimate with a negative statistic is a ratio below 1
        plain = np.where((numbers(table, "statistic")[known] < 0) & (estimate > 0), -plain, plain)
    misfits = [
        np.median(np.minimum(_misfit(own, statistic), _misfit(own, z))) for own in (plain, logged)
    ]
    return (PLAIN, RATIOS)[np.argmin(misfits)] if min(misfits) < _ROUGH else None


def _by_intervals(
    estimate: Floats, error: Floats, low: Floats, high: Floats, said_plain: bool
) -> Scale:
    """Return the scale on which every interval reaches equally many errors to either side."""
    scores = {}
    for scale in dict.fromkeys([PLAIN, RATIOS, *map(Scale, LINKS.values())]):
        value, own_error = scale.linked(estimate, error)
        reach = np.abs([scale.link(low), scale.link(high)] - value) / own_error
        reach = np.where(np.isfinite(reach), reach, np.nan)
        usual = np.nanmedian(reach) if not np.isnan(reach).all() else np.nan
        # A rare link must fit exactly. Profile intervals and rounded ones fit no scale so well.
        symmetric = np.median(_misfit(reach[0], reach[1])) < _EXACT
        if symmetric or scale in (PLAIN, RATIOS):
            if not symmetric and scale == RATIOS and said_plain and len(estimate) == 1:
                continue  # one uneven interval is no evidence against what the table says
            spread = np.minimum(_misfit(reach, usual), 1).mean()
            oddity = np.nan_to_num(abs(np.log(usual / 2)), nan=np.inf)  # most reach about 2 errors
            if not symmetric:  # then evenness is weak evidence, and the width tells more
                spread += oddity + _DOUBT * (scale == RATIOS and said_plain)
            scores[scale] = (not symmetric, round(spread, 6), oddity)
    return min(scores, key=lambda scale: scores[scale])


@np.errstate(all="ignore")  # a link is tried on values outside its range
def scale_of(table: pd.DataFrame) -> Scale:
    """Return a table's scale. Without a test or an interval, it is taken as it stands."""
    estimate, error = numbers(table, "estimate"), numbers(table, "std_error")
    known = np.isfinite(estimate) & (error > 0) & np.isfinite(error) & ~never_ratios(table)
    if not known.any():
        return PLAIN
    estimate, error = estimate[known], error[known]
    if (scale := _by_tests(table, estimate, error, known)) is not None:
        return scale
    if (marked := table.attrs.get("exponentiated")) and (estimate > 0).all():
        return RATIOS
    if "conf_low" in table and "conf_high" in table:
        low, high = (numbers(table, name)[known] for name in ("conf_low", "conf_high"))
        return _by_intervals(estimate, error, low, high, marked is False)
    labels = table["contrast"].dropna().unique() if "contrast" in table else []
    named_ratios = len(labels) and all(" / " in str(n) and " - " not in str(n) for n in labels)
    return RATIOS if named_ratios and (estimate > 0).all() else PLAIN
