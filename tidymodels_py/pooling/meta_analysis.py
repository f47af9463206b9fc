"""Random-effects meta-analysis of the rows of a table."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ..argument_types import ColumnNames
from ..arrays import Bools
from ..data.table import as_frame, as_list, check_columns, is_frame, numbers
from ..errors import (
    ArgumentError,
    DataError,
    DataWarning,
    check_fraction,
    held_warnings,
    listing,
    public,
    warn,
)
from ..fit_arrays import Status
from ..fitting.specifications import option_keys
from ..formula.tokens import outcome_text
from ..results import Displayed
from ..stats.coefficients import wald
from ..stats.distributions import chi_squared_p
from ..tables.columns import giving_way, make_table
from ..tables.roles import roles_of
from ..verbs.augment import augment
from ..verbs.glance import glance
from ..verbs.ratios import never_ratios, recorded
from ..verbs.tidy import check_tidy_options, finish_coefficients, tidy
from .estimates import (
    ESTIMANDS,
    alike,
    check_estimates,
    check_not_resampled,
    first_rows,
    label_columns,
    statuses,
    without_errors,
)
from .reml import random_effects
from .scales import scale_of


class MetaAnalysis(Displayed):
    """The result of `meta_analysis`.

    Attributes
    ----------
    keys : list
        The columns that tell its pools apart, such as ``term``.
    """

    def __init__(self, table: pd.DataFrame, keys: list[Any]) -> None:
        pools = alike(table, keys)
        _check_independent(table, keys, pools.count)
        self.keys, self._table, self._scale = keys, table.copy(), scale_of(table)
        given = numbers(self._table, "estimate"), numbers(self._table, "std_error")
        y, error = self._scale.linked(*given, but=never_ratios(table))
        self._y, self._v = y, error**2
        usable = np.isfinite(y) & np.isfinite(self._v) & (self._v > 0) & _comparable(table)
        _report(table, usable)
        self._pools = pools.keeping(usable)
        self._fit = random_effects(self._pools, self._y, self._v)
        self._front = table[keys].take(first_rows(pools)).reset_index(drop=True)
        # A fit that failed has a row without a term, which is no pool.
        self._listed = self._pools.sizes > 0
        if not self._listed.all():
            unnamed = self._front.filter(["term", "contrast"]).isna().any(axis=1).to_numpy()
            self._listed |= ~(unnamed | without_errors(self._front))

    def _of_pools(self, columns: dict[str, Any]) -> pd.DataFrame:
        table = make_table(columns, self._front)
        return table if self._listed.all() else table[self._listed].reset_index(drop=True)

    @public
    def tidy(
        self,
        *,
        conf_int: bool = False,
        conf_level: float = 0.95,
        exponentiate: bool = False,
        p_adjust: str | None = None,
    ) -> pd.DataFrame:
        """Return each pool's mean, with a z test. For `p_adjust`, all pools are one family."""
        check_tidy_options(conf_level, None, p_adjust)
        level, fit = conf_level if conf_int else None, self._fit
        columns = wald(fit.mean, np.sqrt(fit.variance), np.array(np.inf), level)
        scale = self._scale.exponentiated() if exponentiate else self._scale
        columns = scale.shown(columns, but=never_ratios(self._front))
        return recorded(finish_coefficients(self._of_pools(columns), False, p_adjust), scale.ratios)

    @public
    def glance(self) -> pd.DataFrame:
        """Return each pool's heterogeneity, with Cochran's test and the number of rows used."""
        fit, sizes = self._fit, self._pools.sizes
        columns = {name: getattr(fit, name) for name in ("tau_squared", "i_squared", "cochran_q")}
        df = np.where(sizes > 0, sizes - 1, np.nan)
        test = {"df": df, "p_value": chi_squared_p(fit.cochran_q, df), "nobs": sizes}
        return self._of_pools(columns | test)

    @public
    def augment(self, *, conf_level: float = 0.95) -> pd.DataFrame:
        """Return the table with each row shrunk towards its pool, as ``metafor::blup`` does.

        ``.fitted`` and ``.se_fit`` are on the scales of ``estimate`` and ``std_error``, between
        ``.lower`` and ``.upper``. ``.weight`` is the row's share in its pool's mean.
        """
        check_fraction("conf_level", conf_level)
        mean, variance, tau_squared = map(self._pools.spread, self._fit[:3])
        trust = tau_squared / (tau_squared + self._v)
        error = np.sqrt(trust * self._v + (1 - trust) ** 2 * variance)
        shrunk = wald(mean + trust * (self._y - mean), error, np.array(np.inf), conf_level)
        shrunk = self._scale.shown(shrunk, but=never_ratios(self._table))
        names = {".fitted": "estimate", ".se_fit": "std_error"}
        names |= {".lower": "conf_low", ".upper": "conf_high"}
        columns = {name: shrunk[own] for name, own in names.items()}
        columns[".weight"] = variance / (tau_squared + self._v)
        return giving_way(self._table, columns, "_data").assign(**columns)

    def _summary(self) -> tuple[list[str], pd.DataFrame]:
        with held_warnings():
            spread = self.glance()[["tau_squared", "i_squared", "nobs"]]
            table = pd.concat([self.tidy(conf_int=True), spread], axis=1)
        used = f"{self._pools.sizes.sum():,} of {len(self._table):,} rows"
        return [f"Meta-analysis: random effects by REML; {used}"], table.drop(columns="statistic")


def _rests_on_baseline(term: str, message: str, terms: list[str]) -> bool:
    """Return whether a coefficient means something else in a fit that lacks a baseline."""
    factors = {label for own in terms for label in re.findall(r"([^:\[\]]+)\[", own)}
    changed = [label for label in factors if f" of {label}." in message]
    if not changed or term == "Intercept" or "|" in term:  # the outcome's baseline, or a threshold
        return True
    crossed = (own for own in terms if any(f"{label}[" in own for label in changed))
    return any(set(term.split(":")) <= set(own.split(":")) for own in crossed)


def _comparable(table: pd.DataFrame) -> Bools:
    """Return the rows whose fit converged, and that mean what the other rows of their term do."""
    status = statuses(table)
    fine = status != Status.NOT_CONVERGED
    if {"term", "fit_message"} <= set(table.columns) and "contrast" not in table:
        rows = np.flatnonzero(status == Status.BASELINE_CHANGED)
        if len(rows):
            own = table[["term", "fit_message"]].take(rows).astype(str)
            kinds, terms = alike(own, own.columns), list(map(str, table["term"].dropna().unique()))
            examples = own.take(first_rows(kinds)).to_numpy().tolist()
            rests = [_rests_on_baseline(term, message, terms) for term, message in examples]
            fine[rows] = ~np.array(rests)[kinds.codes]
    return fine


def _report(table: pd.DataFrame, usable: Bools) -> None:
    """Say how many rows are left out. Baselines and variance components were never meant."""
    if not usable.any():
        raise DataError("No row has a finite estimate and a positive std_error; nothing to pool.")
    if lost := np.count_nonzero(~without_errors(table) & ~usable):
        warn(
            DataWarning,
            f"{lost:,} of {len(table):,} rows are left out: they lack a finite estimate or a "
            "positive error, did not converge, or have another baseline. augment() shows them NaN.",
        )


def _default_keys(table: pd.DataFrame, by: list[Any]) -> list[Any]:
    """Return `by`, and the columns that say what was estimated and not in which rows."""
    labels = label_columns(table)
    after = labels[labels.index("formula") :] if "formula" in labels else []
    wanted = {*by, *after, *ESTIMANDS, *option_keys(table), *roles_of(table)}
    wanted |= {"name"} if after else set()
    wanted |= {"group"} if "effect" in labels else set()
    wanted |= {"subgroup"} if "p_interaction" in table else set()  # they share their rows
    wanted |= {"time"} if "n_risk" in table else set()  # and so do a survival curve's times
    keys = [name for name in table.columns if name in wanted]
    if after and alike(table, keys).count == len(table) and _outcomes_differ(table, keys):
        return [name for name in keys if name in by or name not in ("name", "formula", "response")]
    return keys


def _outcomes_differ(table: pd.DataFrame, keys: list[Any]) -> bool:
    """Say whether each row of a term has its own outcome, so that formulas can be the studies."""
    outcome = table["formula"].map(lambda text: outcome_text(text) or text)
    keys = [name for name in keys if name != "name"]
    return alike(table[keys].assign(formula=outcome), keys).count == len(table)


def _check_independent(table: pd.DataFrame, keys: list[Any], pool_count: int) -> None:
    """Raise if a pool would hold fits that overlap, or if there is nothing else to pool."""
    if "imputation" in table and "imputation" not in keys:
        raise DataError("Imputations are not independent studies; call pool() on the table first.")
    alone = pool_count == len(table) > 1
    for name in roles_of(table):
        if alone or name not in keys:
            check_not_resampled(table, name, [key for key in keys if key != name])
    if alone:
        raise DataError(
            f"No two rows agree in {listing(keys)}, so there is nothing to pool. Estimates from "
            "the same data, such as several models of one outcome, are kept apart. Fit by= group; "
            "or name the columns that tell independent studies apart in over=."
        )


@public
def meta_analysis(
    table: object, by: ColumnNames = None, *, over: ColumnNames = None
) -> MetaAnalysis:
    """Pool independent estimates with random effects, as R's ``metafor::rma`` does.

    Each row's true value is taken to be normal around a mean, with a variance tau squared that is
    estimated by REML. Ratios are pooled as logarithms, and shown as ratios.

    Parameters
    ----------
    table : DataFrame, DataFrameGroupBy or Batch
        Rows with an ``estimate`` and a ``std_error``, such as a batch's `tidy`. Each term or
        contrast of each formula is pooled over the groups, or without groups over the outcomes of
        a screen. Models of one outcome, windows and the arms of survival curves are kept apart.
    by : str or list of str, optional
        Further columns whose values each get a pool.
    over : str or list of str, optional
        Pool over these columns only, and keep all others that stand before ``estimate``. It is
        for you to know that they are independent; windows and replicates are refused.

    Returns
    -------
    MetaAnalysis
        Its ``tidy`` has the means, ``glance`` the heterogeneity, and ``augment`` the rows, shrunk.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> slopes = tm.batch_fit(tm.datasets.mtcars(), "mpg ~ wt", by="cyl", output="tidy")
    >>> tm.meta_analysis(slopes).tidy()[["term", "estimate", "std_error"]].round(2)
            term  estimate  std_error
    0  Intercept     30.25       4.65
    1         wt     -2.88       0.77
    """
    kept, dropped = as_list(by), as_list(over)
    if isinstance(table, pd.api.typing.DataFrameGroupBy):
        kept, table = [*as_list(table.keys), *kept], table.obj
    frame = as_frame(table) if is_frame(table) else tidy(table)
    check_estimates(frame, "meta_analysis")
    check_columns(frame, "by", kept)
    check_columns(frame, "over", dropped)
    if set(kept) & set(dropped):
        raise ArgumentError("A column is in both by and over; leave it out of one.")
    if dropped:
        keys = [name for name in dict.fromkeys(label_columns(frame) + kept) if name not in dropped]
    else:
        keys = _default_keys(frame, kept)
    return MetaAnalysis(frame, keys)


tidy.register(MetaAnalysis, MetaAnalysis.tidy)
glance.register(MetaAnalysis, MetaAnalysis.glance)
augment.register(MetaAnalysis, MetaAnalysis.augment)
