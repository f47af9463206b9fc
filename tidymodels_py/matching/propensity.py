"""Propensity score matching."""

from collections.abc import Hashable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..argument_types import ColumnNames, Data
from ..arrays import Bools, Floats, Ints
from ..data.grouping import Grouped, group
from ..data.resampling_limits import check_memory
from ..data.table import as_list
from ..design.variables import evaluate
from ..errors import ArgumentError, ArgumentTypeError, DataWarning, check_count, public, warn
from ..fitting.estimator import Estimator
from ..fitting.fitted import BatchFits
from ..formula.environment import environment
from ..groups import Groups
from ..tables.columns import giving_way
from .balance import read_formula
from .neighbours import nearest_pairs
from .treatment import treatment_levels


def _scores(data: Grouped, formula: str, treated: Any, env: Any) -> tuple[Floats, Bools, Groups]:
    """Return each row's propensity score, whether it is treated, and the rows that have a score."""
    treatment = evaluate(read_formula(data, formula, env).outcome, data.table)
    levels = treatment_levels(treatment, treated)
    env = environment([formula], data.table.names, env)
    estimator = Estimator.from_options(
        family="binomial", reference=levels[0], progress=False, env=env
    )
    (fitted,) = estimator.fit(estimator.designs(data, [formula]))
    labels = (
        pd.DataFrame({"formula": [formula]}) if data.has_keys and fitted.fits.status.any() else None
    )
    BatchFits([fitted], data, labels).report()

    rows, failed = fitted.design.rows, fitted.fits.failed
    groups = rows.groups.keeping_groups(~failed)
    gaps = data.groups.keeping_groups(~failed).member & ~groups.member
    if gaps.any():
        warn(DataWarning, f"{gaps.sum():,} rows have a missing value and cannot be matched.")
    # Summed a column at a time, since a matrix product may round two equal rows differently.
    eta = np.zeros(data.table.rows) if rows.offset is None else rows.offset.copy()
    x = rows.dense(np.arange(data.table.rows))
    for column, coef in zip(x.T, np.nan_to_num(fitted.fits.coef).T, strict=True):
        eta += column * coef[groups.codes]
    return estimator.model_type.link.inverse(eta).value, fitted.design.outcome.values == 1, groups


def _check_caliper(caliper: Any) -> None:
    number = isinstance(caliper, Real) and not isinstance(caliper, bool)
    if caliper is not None and not (number and caliper >= 0):
        raise ArgumentError(f"caliper must be a number, 0 or more, or None; got {caliper!r}.")


def _reach(score: Floats, groups: Groups, caliper: float | None) -> Floats:
    """Return how far from each row's score its partner's may be."""
    if caliper is None or np.isinf(caliper):
        return np.full(len(score), np.inf)
    squares = groups.sum((score - groups.spread(groups.mean(score))) ** 2)
    return groups.spread(caliper * np.sqrt(squares / np.maximum(groups.sizes - 1, 1)))


def _cells(data: Grouped, groups: Groups, exact: Any) -> Ints:
    """Number the sets of rows that may be matched with each other; -1 is none."""
    cell = groups.codes
    for name in as_list(exact):
        coded = data.table.labels("exact", name)
        if (lost := ((coded.codes < 0) & (cell >= 0)).sum()) > 0:
            warn(DataWarning, f"{lost:,} rows lack {name} and cannot be matched exactly.")
        combined = pd.factorize(cell * len(coded.levels) + coded.codes)[0]
        cell = np.where((cell < 0) | (coded.codes < 0), -1, combined)
    return cell


def _check_pairs(score: Floats, is_treated: Bools, cell: Ints, reach: Floats, ratio: int) -> None:
    """Refuse more pairs than the memory holds, which only reusing controls can give."""
    # Scores lie between 0 and 1, so on this line no reach extends to another cell.
    place, reach = 3 * cell + score, np.minimum(reach[is_treated], 1)
    controls, treated = np.sort(place[~is_treated]), place[is_treated]
    near = controls.searchsorted(treated + reach, "right") - controls.searchsorted(treated - reach)
    pairs = int(np.minimum(near, min(ratio, len(controls))).sum())
    check_memory(f"{pairs:,} pairs", 6 * pairs, "Lower ratio, or narrow the caliper.")


def _weights(treated: Ints, controls: Ints, groups: Groups) -> Floats:
    """Share each treated row's weight of 1 among its controls; then scale those to average 1."""
    rows = len(groups.codes)
    partners = np.bincount(treated, minlength=rows)
    share = np.bincount(controls, 1 / partners[treated], minlength=rows)
    used = groups.keeping(share > 0)
    return np.where(used.member, share / used.spread(used.mean(share)), partners > 0)


@public
def match_propensity(
    data: Data,
    formula: str,
    *,
    caliper: float | None = None,
    ratio: int = 1,
    replace: bool = False,
    exact: ColumnNames = None,
    treated: Hashable = None,
    by: ColumnNames = None,
    env: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Match each treated row to the controls with the nearest propensity score.

    The defaults are those of R's MatchIt: a logistic score, and greedy matching from the highest
    score down. The matched rows serve to estimate the effect on the treated.

    Parameters
    ----------
    data : DataFrame or DataFrameGroupBy
        Grouped data is scored and matched within each group.
    formula : str
        ``"treatment ~ covariates"``. The treatment has two levels.
    caliper : float, optional
        The largest difference within a pair, in standard deviations of the score.
    ratio : int
        The most controls for each treated row.
    replace : bool
        Whether a control may serve several treated rows.
    exact : str or list of str, optional
        Columns on which a pair must agree.
    treated : optional
        The treated level; by default the last.
    by : str or list of str, optional
        Columns to group by.
    env : dict, optional
        As in `fit`.

    Returns
    -------
    DataFrame
        The matched rows, once each, in their order and with their index, plus ``.distance``,
        ``.weights`` and ``.subclass``. Pass ``weights=".weights"`` to `fit`.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> data = tm.datasets.exposure().groupby("period")
    >>> matched = tm.match_propensity(data, "A ~ x1 + x2", caliper=0.25)
    >>> matched.groupby("A").size().tolist()
    [334, 334]
    """
    check_count("ratio", ratio)
    if not isinstance(replace, bool | np.bool_):
        raise ArgumentTypeError(f"replace must be True or False; got {replace!r}.")
    _check_caliper(caliper)
    grouped = group(data, by)
    score, is_treated, groups = _scores(grouped, formula, treated, env)
    reach = _reach(score, groups, caliper)
    cell = _cells(grouped, groups, exact)
    rows = np.flatnonzero(cell >= 0)
    if replace and ratio > 1:
        _check_pairs(score[rows], is_treated[rows], cell[rows], reach[rows], ratio)
    pairs = nearest_pairs(
        score[rows], is_treated[rows], groups.codes[rows], cell[rows], reach[rows], ratio, replace
    )
    cases, controls = rows[pairs[0]], rows[pairs[1]]
    weights = _weights(cases, controls, groups)
    served, wanted = is_treated & (weights > 0), int(is_treated[rows].sum())
    # A caliper is a request to leave some out, but not all.
    if (lost := wanted - int(served.sum())) and (caliper is None or lost == wanted):
        warn(
            DataWarning,
            f"{lost:,} of {wanted:,} treated rows found no control and are left out. "
            "Consider replace=True, or fewer constraints.",
        )
    # The sets are numbered across groups, so that the column can serve as a cluster.
    subclass = np.full(len(score), np.nan) if replace else np.cumsum(served)
    subclass[controls] = subclass[cases]

    kept, frame = np.flatnonzero(weights), grouped.table.frame
    added = {".distance": score, ".weights": weights, ".subclass": subclass}
    matched = giving_way(frame.take(kept), added, "_data")
    back = pd.DataFrame({name: column[kept] for name, column in added.items()}, matched.index)
    return pd.concat([matched, back], axis=1)
