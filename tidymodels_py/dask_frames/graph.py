"""Build the lazy table of a batch from a Dask frame."""

import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from ..data.grouping import Grouped, group
from ..data.table import decoded, index_levels, named_column
from ..data.used_columns import used_columns
from ..data.values import Coded, Values
from ..errors import ArgumentError, ArgumentTypeError, DataError, DataWarning, held_warnings, warn
from ..fitting.fitted import BatchFits, warn_of_different_rows, warn_of_unlike_restrictions
from ..fitting.specifications import Specifications
from ..formula.parser import Parser
from ..stats.adjust import check_method
from ..tables.columns import GLOSSARY
from ..verbs.tidy import finish_coefficients
from . import survey
from .survey import Needs
from .work import TO, Plan, in_input_order, numbered


def _check_call(data: Any, for_verb: dict[str, Any], options: dict[str, Any]) -> None:
    if type(data).__name__ != "DataFrame":
        raise ArgumentTypeError(
            f"data must be a DataFrame; got Dask's {type(data).__name__}. "
            "Pass the whole frame, and name the keys in by=."
        )
    if callable(options.get("model")):
        raise ArgumentError(
            "A callable model needs a pandas frame. To run its fits on a cluster, call it inside "
            "`with joblib.parallel_config(backend='dask')`."
        )
    given = {**for_verb, **options}
    for name in ("data", "newdata", "impute", "preprocess"):
        if given.get(name) is not None:
            raise ArgumentError(f"{name}= needs a pandas frame as the data; call .compute() first.")


def _readable(frame: pd.DataFrame) -> pd.DataFrame:
    """Copy a partition's index, which a shuffle loses, to a column; decode Arrow's dictionaries."""
    frame = frame.copy(deep=False)
    for name in index_levels(frame).values():
        frame[name] = frame.index.get_level_values(name).array
    for name, dtype in frame.dtypes.items():
        if isinstance(dtype, pd.ArrowDtype):
            frame[name] = decoded(frame[name]).array
    return frame.rename_axis(index=[None] * frame.index.nlevels)


def _needs(data: Grouped, models: Specifications) -> list[Needs]:
    table, needs = data.table, []
    parser = Parser(table.names, data.not_in_dot, models.estimators[0].env)
    for text, estimator in zip(models.formulas, models.estimators, strict=True):
        weights, offset = (
            None if name is None else parser.column(named_column(table, argument, name))
            for argument, name in (("weights", estimator.weights), ("offset", estimator.offset))
        )
        subset = None if estimator.subset is None else parser.expression(estimator.subset)
        if subset is not None and subset.learns:
            raise ArgumentError(
                f"The subset {estimator.subset!r} may depend on other rows, which a partition of a "
                "Dask frame lacks. Make it a column first."
            )
        formula = parser.parse(text, parts=True)
        others = formula.variables[1:]
        others += [
            *map(parser.expression, estimator.outcomes),
            *([] if offset is None else [offset]),
        ]
        classes = (
            estimator.model_type.predicts_levels
            or estimator.model_type.splits_levels
            or estimator.reference is not None
        )
        needs.append(
            Needs(
                formula.outcome,
                tuple(others),
                weights,
                subset,
                classes,
                estimator.model_type,
                tuple(formula.right.groupings),
            )
        )
    return needs


def _surveyed(
    data: Any, needs: list[Needs], by: list[Any], verb: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Read the data once. Return the witnesses, and the keys at which partitions will start."""
    import dask
    from dask.dataframe.dispatch import concat  # it joins categories as .compute() does

    look = dask.delayed(survey.survey)
    shared = dask.delayed(needs, traverse=False)
    found = dask.compute(*(look(formula, shared, by) for formula in data.to_delayed()))
    if verb == "glance":
        warn_of_different_rows([outcome for each in found for outcome in each.uneven])
    for (label, _), count in sum((each.undefined for each in found), Counter[Any]()).items():
        warn(DataWarning, f"{label} is NaN in {count} rows, which are left out.")
    witnesses = survey.witnesses(concat([each.witnesses for each in found]), needs)
    found = tuple(each for each in found if each.rows)
    if not by or not found:
        return witnesses, witnesses[by].iloc[:0]
    group(pd.concat([each.distinct_keys for each in found]), by)  # it warns of misspelt keys
    keys = pd.concat([survey.on_categories(each.keys, witnesses) for each in found])
    weights = np.concatenate([np.full(len(e.keys), e.rows / len(e.keys)) for e in found])
    return witnesses, survey.boundaries(keys, weights, data.npartitions)


def _is_numerals(values: Values) -> bool:
    if not isinstance(values, Coded) or values.origin != "text":
        return False
    return all(re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", str(level)) for level in values.levels)


def _check_levels_are_known(model: BatchFits) -> None:
    """Raise for a factor whose levels only all the fits would reveal, or that may be numbers."""
    for fitted in model.by_formula:
        terms = getattr(fitted.design.encoder, "terms", ())
        for variable, coding in (use for uses in terms for use in uses):
            if coding is not None and variable.learns and coding.local.levels != [False, True]:
                raise ArgumentError(
                    f"The levels of {variable.label} are learned in each group, so they cannot be "
                    "fixed over a Dask frame. Give it fixed bins, or make it a column first."
                )
            if variable.source is None and _is_numerals(
                fitted.design.table.values(*variable.columns)
            ):
                raise DataError(
                    f"{variable.label} is text that holds only numbers, and Dask makes such text "
                    "of numbers held as objects. Convert it with .astype(float), or say that "
                    "levels are meant with C()."
                )


def _moved(frame: Any, count: int) -> Any:
    """Send each row to the partition that its `TO` column names."""
    if count == 1:
        return frame.drop(columns=TO).repartition(npartitions=1)
    return frame.set_index(TO, divisions=[*range(count), count - 1])


def lazy_table(
    data: Any,
    labels: pd.DataFrame,
    verb: str,
    for_verb: dict[str, Any],
    by: Any = None,
    errors: str = "record",
    **options: Any,
) -> Any:
    """Do the work of `batch_fit` for a Dask frame."""
    from dask.dataframe.utils import make_meta

    _check_call(data, for_verb, options)
    # Dask runs the partitions side by side, and has its own progress bars.
    p_adjust, adjust_by = for_verb.pop("p_adjust", None), for_verb.pop("p_adjust_by", None)
    options = {"n_jobs": 1, **options, "progress": False}
    check_method(p_adjust)
    empty = make_meta(data)
    grouped = group(empty, by)
    by, models = list(grouped.keys.columns), Specifications.read(labels, grouped, **options)
    needs = _needs(grouped, models)
    if verb != "augment":
        named = [{"by": by}, *(own.options for own in dict.fromkeys(models.estimators))]
        columns = list(grouped.table.names.values())
        used = used_columns(columns, models.formulas, named, models.estimators[0].env)
        data = data[[name for name in used if name in empty.columns]]
    data = data.map_partitions(_readable, meta=_readable(make_meta(data)), enforce_metadata=False)
    copied = [name for name in index_levels(empty).values() if name not in by]

    witnesses, starts = _surveyed(data, needs, by, verb)
    groups = survey.witness_groups(witnesses, needs)
    witnesses = numbered(witnesses, 0, verb == "augment")
    plan = Plan(
        models, by, copied, verb, for_verb, errors, witnesses, groups, data.npartitions, starts
    )
    # Fitting the witnesses alone finds any mistake in the call, and gives the columns.
    with held_warnings():
        trial = plan.model(witnesses.iloc[:0])
        _check_levels_are_known(trial)
        meta = plan.table(trial).iloc[:0]
    if verb == "glance":
        warn_of_unlike_restrictions(trial.by_formula)
    # A count is missing where a fit fails, and only a float can hold both.
    counts = [
        n
        for n in meta
        if n in GLOSSARY and GLOSSARY[n].dtype == "count" and n not in witnesses and n not in labels
    ]
    meta = meta.astype(dict.fromkeys(counts, float))

    sent = data.map_partitions(plan.address, meta=plan.address(witnesses.iloc[:0]))
    table = _moved(sent, len(starts) + 1).map_partitions(plan.run, meta=meta, clear_divisions=True)
    if verb == "augment":
        back = _moved(table, len(trial.by_formula) * data.npartitions)
        meta = in_input_order(meta.drop(columns=TO), empty.index.name)
        return back.map_partitions(
            in_input_order, empty.index.name, meta=meta, clear_divisions=True
        )
    if p_adjust is not None:
        # Every p-value of a term bears on the others, so the finished table is gathered.
        table = table.repartition(npartitions=1)
        how = p_adjust, adjust_by, trial.fit_columns(meta)
        return table.map_partitions(_adjusted, *how, meta=_adjusted(meta, *how))
    return table


def _adjusted(table: pd.DataFrame, *how: Any) -> pd.DataFrame:
    return finish_coefficients(table.reset_index(drop=True), False, *how)
