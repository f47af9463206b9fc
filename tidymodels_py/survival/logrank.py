"""`logrank_test`: whether survival differs between samples."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..argument_types import Data
from ..arrays import Floats, Ints, diagonal, dot
from ..data.resampling_limits import check_memory
from ..design import blocks
from ..errors import ArgumentError, DataError, DataWarning, FormulaError, public, warn
from ..solvers.partial_likelihood import ALIASED, Hazards, whitening
from ..stats.distributions import chi_squared_p
from ..stats.risk_sets import FollowUp, RiskSets
from ..tables.columns import make_table
from .samples import SurvivalSamples

#: A variable with more values is more likely a measurement than a set of samples.
MOST_SAMPLES = 500


@public
def logrank_test(
    data: Data,
    formula: str,
    *,
    by: Any = None,
    rho: float = 0,
    env: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Test whether some samples have the same survival, as R's ``survival::survdiff`` does.

    Parameters
    ----------
    data : DataFrame or groupby
    formula : str
        Such as ``"Surv(time, event) ~ arm + strata(centre)"``. Each combination of the values on
        the right is a sample, up to 500 of them. Rows are compared within their strata.
    by, env
        As in `fit`. Each group gets a test of its own.
    rho : float
        Weigh each event by the share that survived until then, to this power. With 1 it is Peto and
        Peto's test, which stresses early differences.

    Returns
    -------
    DataFrame
        ``statistic df p_value``, after the keys of any groups.

    Examples
    --------
    >>> import pandas as pd
    >>> import tidymodels_py as tm
    >>> trial = pd.DataFrame({"weeks": [3, 5, 6, 8, 9, 12], "arm": list("aababb")})
    >>> tm.logrank_test(trial, "Surv(weeks) ~ arm").round(3)
       statistic  df  p_value
    0      2.557   1     0.11
    """
    if not isinstance(rho, Real) or not 0 <= float(rho) < np.inf:
        raise ArgumentError(f"rho must be a number, 0 or more; got {rho!r}.")
    samples = SurvivalSamples.read(data, formula, by, env=env)
    if not samples.terms:
        raise FormulaError(
            f"{formula[:200]!r} has no samples to compare; write 'Surv(time, event) ~ arm'."
        )
    design, groups = samples.stratified, samples.design.sample.weighted
    cells = samples.crossed(samples.terms).within(groups)
    # Each group numbers its own samples.
    sample = cells.rows.codes - np.searchsorted(cells.group, groups.codes)
    count = int(np.bincount(cells.group).max())
    if count > MOST_SAMPLES:
        raise DataError(
            f"{formula[:200]!r} divides the rows into {count:,} samples; the most is "
            f"{MOST_SAMPLES}. Band a measurement with cut(), or fit a Cox model."
        )
    check_memory("The samples", 5 * count * int(groups.sizes.max()), "Compare fewer at a time.")
    follow_up, (statistic, df) = FollowUp(design), np.zeros((2, groups.count))

    def job(block: blocks.Block) -> None:
        sets = follow_up.read(block)
        statistic[block.ids], df[block.ids] = _test(sets, sample[sets.rows], count, float(rho))

    list(blocks.run([(job, own) for own in follow_up.blocks(5 * count + 20, 4 * count**2)], -1))
    if (untested := df == 0).any():
        why = "no event has rows of two samples at risk"
        if not samples.data.has_keys:
            raise DataError(f"There is nothing to test in {formula[:200]!r}: {why}.")
        first = samples.data.describe(int(untested.argmax()))
        warn(DataWarning, f"{untested.sum():,} groups get NaN, such as {first}: {why}.")
    statistic[untested] = np.nan
    columns = {"statistic": statistic, "df": df, "p_value": chi_squared_p(statistic, df)}
    return make_table(columns, samples.data.keys)


def _test(sets: RiskSets, sample: Ints, count: int, rho: float) -> tuple[Floats, Ints]:
    """Return the statistics and their degrees of freedom.

    It is the score test of a Cox model of the samples, with the exact variance for tied events.
    """
    x = 1.0 * (sample == np.arange(1, count)[:, None, None])
    hazards = Hazards(sets, x, np.zeros(sample.shape))
    weight = np.where(sets.event, sets.survival_before() ** rho, 0)
    tied, at_risk = sets.ties[1] - sets.ties[0] + 1, hazards.at_risk
    variance = hazards.information(weight**2 * (at_risk - tied) / np.maximum(at_risk - 1, 1))
    transform, kept = whitening(variance, ALIASED * diagonal(hazards.squares))
    score = (dot(x - hazards.means, weight).T[:, None] @ transform)[:, 0]
    return dot(score, score), kept.sum(axis=1)
