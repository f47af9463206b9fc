"""The subgroup table: one variable's effect in each level of other columns."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..adapters import as_model
from ..api import FIT_OPTIONS, fit_model
from ..argument_types import Data
from ..data.grouping import Grouped, group
from ..data.table import as_list, named_column
from ..errors import (
    ArgumentError,
    ArgumentTypeError,
    DataError,
    FitWarning,
    TooLargeError,
    check_options,
    held_warnings,
    listing,
    public,
    warn,
)
from ..fitting.fitted import BatchFits
from ..fitting.result_index import ResultIndex
from ..tables.columns import free_name, giving_way, typed
from ..verbs.glance import glance
from ..verbs.ratios import recorded
from ..verbs.tidy import check_tidy_options, tidy
from .anova import anova
from .subgroup_formulas import SubgroupFormulas

#: The test of interaction has two coefficients for each level.
MOST_LEVELS = 200
ALL = "All"
_LABELS = ["response", "y_level", "term"]
_NUMBERS = ["estimate", "std_error", "statistic", "df", "p_value", "conf_low", "conf_high"]
_STATUS = ["fit_status", "fit_message"]


def _counts(model: ResultIndex) -> pd.DataFrame:
    """Return each fit's rows, its events if the outcome has any, and its status."""
    with held_warnings():  # fitting gave them
        summary = glance(model)
    if isinstance(model, BatchFits) and "nevent" not in summary:
        events: list[Any] = [fitted.design.events for fitted in model.by_formula]
        if all(own is not None for own in events):
            summary["nevent"] = np.where(summary["nobs"].isna(), np.nan, np.ravel(events, "F"))
    labels = [] if model.labels is None else model.labels.columns.intersection(_LABELS)
    return summary.filter([*labels, "nobs", "nevent", *_STATUS])


def _effects(model: ResultIndex, label: str, options: dict[str, Any]) -> pd.DataFrame:
    """Return the coefficients of one term, indexed by fit. A fit without any keeps a row."""
    table = tidy(model, conf_int=True, reference_rows=True, **options)
    keys = model.fit_columns(table)
    table.index = table.groupby(keys, sort=False, dropna=False, observed=True).ngroup().to_numpy()
    chosen = table.get("variable", table["term"]).isin([label])
    if "reference_row" in table:
        chosen &= ~table["reference_row"].isin([True])
    effects = table.loc[chosen.to_numpy()].drop(columns=keys).filter([*_LABELS, *_NUMBERS])
    return _counts(model).join(effects).rename_axis("fit").reset_index()


def _in_levels(data: Grouped, column: str) -> tuple[Grouped, pd.DataFrame]:
    """Return each level of a column in each group; and those parts' groups and level names."""
    coded = data.table.labels("columns", column)
    used = coded.used()
    if len(used) > MOST_LEVELS:
        raise TooLargeError(
            f"A subgroup column may have {MOST_LEVELS} levels, and {column} has {len(used):,}. "
            "Cut it into bands first, as with pd.cut."
        )
    if not used:
        raise DataError(f"{column} has only gaps, so it gives no subgroups.")
    groups, parents, level = data.groups.keeping(coded.codes >= 0).divided(coded.codes)
    names = np.array([str(own) for own in coded.levels], dtype=object)[level]
    keys = data.keys.take(parents.codes).reset_index(drop=True)
    keys[free_name(column, "_group", keys)] = names
    parts = pd.DataFrame({"parent": parents.codes, "subgroup": column, "level": names})
    return replace(data, groups=groups, keys=keys), parts


def _interaction(data: Grouped, formulas: Sequence[str], options: dict[str, Any]) -> pd.DataFrame:
    """Return the test of the second formula against the first, for each group and model."""
    with held_warnings():  # the test's own status says what matters of them
        small, large = (
            fit_model(data, text, as_batch=not callable(options.get("model")), **options)
            for text in formulas
        )
        return anova(small, large).iloc[1::2].reset_index(drop=True)


def _section(
    model: ResultIndex, parts: pd.DataFrame, effects: pd.DataFrame, test: pd.DataFrame | None
) -> pd.DataFrame:
    """Join the effects to the names of their subgroups, and to the test of interaction."""
    width = model.shape[0]  # one-vs-rest has several models in each part
    part, which = np.divmod(effects.pop("fit").to_numpy(), width)
    table = pd.concat([parts.take(part).reset_index(drop=True), effects], axis=1)
    if test is None:
        return table.assign(p_interaction=np.nan)
    test = test.take(table["parent"].to_numpy() * width + which).reset_index(drop=True)
    doubtful = test["p_value"].isna() | test["fit_status"].isin(["not_converged"])
    if doubtful.any():
        reason = test["fit_message"].mask(test["fit_message"] == "", "It adds no coefficient.")
        notes = ("No test of interaction: " + reason).where(doubtful, "")
        table["fit_message"] = (table["fit_message"] + " " + notes).str.strip()
        warn(FitWarning, f"For {parts['subgroup'][0]}: {notes[doubtful].iloc[0]}")
    return table.assign(p_interaction=test["p_value"].mask(doubtful))


def _other_baseline(table: pd.DataFrame, labels: Sequence[str]) -> pd.Series:
    """Return the subgroups in which one of these factors lacks the baseline of all the rows."""
    names = "|".join(map(re.escape, labels))
    lost = table["fit_message"].str.contains(f"No row has the baseline .*of (?:{names})[.,]")
    return lost & ~lost.groupby(table["parent"]).transform("first")


def _joined(data: Grouped, sections: list[pd.DataFrame], labels: Sequence[str]) -> pd.DataFrame:
    """Stack the sections within each group of the data, after its keys."""
    table = pd.concat(sections, ignore_index=True).sort_values("parent", kind="stable")
    # An effect against another baseline must not stand beside the others.
    table.loc[_other_baseline(table, labels), table.columns.intersection(_NUMBERS)] = np.nan
    keys = data.keys.take(table.pop("parent")).reset_index(drop=True)
    names = ["subgroup", "level", *_LABELS, *_NUMBERS, "nobs", "nevent", "p_interaction", *_STATUS]
    table = table.filter(names).reset_index(drop=True)
    for name in table.columns.intersection(["subgroup", "level", "nobs", "nevent"]):
        table[name] = typed(name, table[name].to_numpy())
    return pd.concat([giving_way(keys, table.columns, "_group"), table], axis=1)


@public
def subgroups(
    data: Data,
    formula: str,
    variable: str,
    columns: str | Sequence[str],
    *,
    exponentiate: bool = False,
    conf_level: float = 0.95,
    conf_method: str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Return a variable's effect in all rows and in each subgroup, with tests of interaction.

    Each subgroup has a fit of its own, without the terms that are constant in it. The test is
    `anova`'s of ``variable:column``, added to the formula plus the column as a factor.

    Parameters
    ----------
    data : DataFrame or DataFrameGroupBy
        Grouped data gives a table for each group.
    formula : str
        The model for all rows.
    variable : str
        A term of the formula, or the column behind one. It must not be in an interaction.
    columns : str or list of str
        The columns whose levels are the subgroups. A row with a gap is in none of that column's.
    exponentiate, conf_level, conf_method
        As in `tidy`.
    **options
        Those of `fit`, such as ``family``, ``cluster`` and ``by``.

    Returns
    -------
    DataFrame
        ``subgroup level [y_level] term estimate std_error statistic p_value conf_low conf_high
        nobs [nevent] p_interaction fit_status fit_message``. The first subgroup is ``All``.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> data, options = tm.datasets.titanic(), {"family": "binomial", "exponentiate": True}
    >>> table = tm.subgroups(data, "Survived ~ Sex + Age", "Sex", ["Pclass"], **options)
    >>> table[["subgroup", "level", "estimate", "nobs", "nevent"]].round(3)
      subgroup level  estimate  nobs  nevent
    0      All   All     0.085   714     290
    1   Pclass     1     0.027   186     122
    2   Pclass     2     0.007   173      83
    3   Pclass     3     0.232   355      85
    """
    check_options("subgroups", options, FIT_OPTIONS)
    check_tidy_options(conf_level, conf_method, None)
    if not isinstance(formula, str):
        raise ArgumentTypeError(f"formula must be text, such as 'y ~ x'; got {formula!r}.")
    grouped = group(data, options.pop("by", None))
    if grouped.has_keys and callable(options.get("model")):
        raise ArgumentError("subgroups() of a callable model takes no groups; leave by out.")
    listed = list(columns) if isinstance(columns, pd.Index) else as_list(columns)
    names = list(dict.fromkeys(named_column(grouped.table, "columns", name) for name in listed))
    formulas = SubgroupFormulas(formula, grouped, variable, options.get("env"))
    if not names:
        raise ArgumentError("columns is empty; name the columns whose levels are the subgroups.")
    if taken := [name for name in names if name in formulas.reserved]:
        raise ArgumentError(f"{listing(taken)} is the outcome or the variable, and no subgroup.")
    shown: dict[str, Any] = {"exponentiate": exponentiate, "conf_level": conf_level}
    shown |= {} if conf_method is None else {"conf_method": conf_method}

    raising: dict[str, Any] = {} if grouped.has_keys else {"errors": "raise"}
    whole = fit_model(grouped, formula, as_batch=True, **options | raising)
    ratio_name = as_model(whole, "subgroups").ratio_name if whole.has_arrays else ""
    parts = pd.DataFrame({"parent": range(grouped.groups.count), "subgroup": ALL, "level": ALL})
    sections = [_section(whole, parts, _effects(whole, formulas.label, shown), None)]
    for name in names:
        levels, parts = _in_levels(grouped, name)
        model = fit_model(levels, formulas.within(name), as_batch=True, **options)
        test = _interaction(grouped, formulas.tested(name), options | {"errors": "record"})
        sections.append(_section(model, parts, _effects(model, formulas.label, shown), test))
    table = _joined(grouped, sections, [formulas.label, formulas.outcome])
    table.attrs["ratio_name"] = ratio_name
    table.attrs["conf_level"] = conf_level  # which profile limits do not show
    return recorded(table, exponentiate)
