"""Work out which model each formula stands for: its options, its outcomes and its own names."""

import difflib
import gc
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools
from ..covariance.sandwich import COV_TYPES
from ..data.grouping import Grouped
from ..data.table import DATA_FIRST, as_frame, is_frame
from ..design.design import Design
from ..design.preparation import complete_for_all
from ..design.subsets import meeting
from ..errors import (
    ArgumentError,
    ArgumentTypeError,
    DataWarning,
    TidyModelsError,
    TooLargeError,
    warn,
)
from ..formula.environment import environment
from ..formula.parser import Parser, bound_outcomes, parts_of
from ..formula.parts import Part
from ..models import AS_FAMILY, MODEL_TYPES, TYPE_OPTIONS, read_model_type
from ..models.family_names import FAMILY_NAMES, LINKS, OTHER_FAMILIES, read_link
from ..tables.columns import free_name
from .estimator import Estimator
from .fitted import FormulaFits

#: The options of `fit` that a frame of formulas may give row by row.
OPTION_COLUMNS = ("model", "family", "link", "weights", "offset", "cov_type", "cluster", "subset")
_CHOICES = ("model", "family", "link", "cov_type")
#: Every row of a result repeats the formula, whose text lists them all.
MOST_OUTCOMES = 1_000
# Fewer do not make enough objects to set off a full collection.
_MANY_FORMULAS = 500


def read_formulas(formulas: Any) -> pd.DataFrame:
    """Return one row a formula: the columns that name it, with ``formula`` last."""
    if is_frame(formulas):
        formulas = as_frame(formulas, "formulas")
        if list(formulas.columns).count("formula") != 1:
            raise ArgumentError(
                f"A DataFrame of formulas needs one column named 'formula'.{DATA_FIRST}"
            )
        columns = {name: formulas[name].array.copy() for name in formulas if name != "formula"}
        texts = formulas["formula"].tolist()
    elif isinstance(formulas, Mapping):
        columns, texts = {"name": list(formulas)}, list(formulas.values())
    else:
        several = isinstance(formulas, Iterable) and not isinstance(formulas, str | bytes)
        columns, texts = {}, list(formulas) if several else [formulas]
    if not texts:
        raise ArgumentError("formulas is empty; give at least one, such as 'y ~ x'.")
    for text in texts:
        if not isinstance(text, str):
            raise ArgumentTypeError(f"Each formula must be text, such as 'y ~ x'; got {text!r}.")
    return pd.DataFrame({**columns, "formula": [str(text) for text in texts]})


def _is_gap(value: Any) -> bool:
    return pd.isna(value) is True or (isinstance(value, str) and not value)


def _reads(read: Callable[[Any], Any], value: Any) -> bool:
    try:
        read(value)
    except TidyModelsError:
        return False
    return True


def _of_family(family: Any) -> Any:
    return read_model_type(family=family)


def _is_choice(option: str, value: Any) -> bool:
    """Return whether a value could be given for one of the `_CHOICES`."""
    if option in ("family", "link"):
        return _reads(read_link if option == "link" else _of_family, value)
    if option == "model" and callable(value):
        return True
    return isinstance(value, str) and value in (MODEL_TYPES if option == "model" else COV_TYPES)


def _is_valid(option: str, value: Any, data: Grouped, env: Any) -> bool:
    """Return whether a value could be given for an option."""
    columns = data.table.names
    if option in _CHOICES:
        return _is_choice(option, value)
    if option != "subset":
        names = value if option == "cluster" and isinstance(value, list | tuple) else [value]
        return all(isinstance(name, str | int) and str(name) in columns for name in names)
    if not isinstance(value, str):
        return False
    parser = Parser(columns, env=environment([value], columns, env))
    return _reads(lambda text: meeting(data, parser.expression(text)), value)


def _looks_meant(option: str, value: Any, columns: Iterable[str]) -> bool:
    """Return whether a value that is not valid looks like a try at one."""
    choices = {
        "model": [*MODEL_TYPES, *AS_FAMILY],
        "family": [*FAMILY_NAMES, *OTHER_FAMILIES],
        "link": LINKS,
        "cov_type": COV_TYPES,
    }.get(option, columns)
    if not isinstance(value, str):
        return False
    if option == "subset" and re.search(r"\w\W*[<>=]", value):
        return True
    return bool(difflib.get_close_matches(value.lower(), [c.lower() for c in choices], 1, 0.75))


def option_columns(labels: pd.DataFrame, data: Grouped, env: Any = None) -> dict[str, list[Any]]:
    """Return the columns that are options, with None for a gap. Those of no valid value are not."""
    found = {}
    for option in (name for name in OPTION_COLUMNS if name in labels):
        values = [None if _is_gap(value) else value for value in labels[option].tolist()]
        given = list({repr(value): value for value in values if value is not None}.values())
        if any(_is_valid(option, value, data, env) for value in given):
            found[option] = values
        elif near := [value for value in given if _looks_meant(option, value, data.table.names)]:
            warn(
                DataWarning,
                f"The column {option!r} of formulas is only a label, and changes no fit: neither "
                f"{near[0]!r} nor any other of its values is a valid {option}.",
            )
    return found


def option_keys(table: pd.DataFrame) -> list[str]:
    """Return the keys of a batch's table that tell apart ways of fitting the same rows.

    A group's key may be called ``family`` or ``model`` too, so those are known by their values.
    """

    def holds_choices(option: str) -> bool:
        values = table[option].dropna().unique()
        return len(values) > 0 and all(_is_gap(v) or _is_choice(option, v) for v in values)

    keys = table.columns[: table.columns.get_loc("formula")] if "formula" in table else []
    return [k for k in keys if k in ("weights", "offset") or (k in _CHOICES and holds_choices(k))]


def refuse_option_columns(labels: pd.DataFrame, data: Grouped) -> None:
    """Raise if a frame of formulas gives options, which a callable model would ignore."""
    if given := list(option_columns(labels, data)):
        raise ArgumentError(
            f"The column {given[0]!r} of formulas is an option of the built-in models, and a "
            "callable model would ignore it. If it is only a label, rename it."
        )


def _row_estimator(position: int, own: dict[str, Any], options: dict[str, Any]) -> Estimator:
    """Return the call's options, with those that one row gives in their place."""
    if not own:
        return Estimator.from_options(**options)
    try:
        if callable(own.get("model")):
            raise ArgumentError("A callable model must be the call's own model=.")
        return Estimator.from_options(**options | {k: v for k, v in own.items() if v is not None})
    except ArgumentError as error:
        raise ArgumentError(f"In row {position} of formulas: {error}") from None


def _row_estimators(
    formulas: list[str], data: Grouped, columns: dict[str, list[Any]], options: dict[str, Any]
) -> list[Estimator]:
    """Return each formula's options. Those with equal options and parts share one `Estimator`."""
    made: dict[tuple[str, Part], Estimator] = {}
    estimators = []
    for position, text in enumerate(formulas):
        own = {option: values[position] for option, values in columns.items()}
        parts = parts_of(text, data.table.names)
        if (key := (repr(own), parts)) not in made:
            made[key] = _row_estimator(position, own, options | {"formula": text, "parts": parts})
        estimators.append(made[key])
    _check_all_used(options, list(made.values()))
    return estimators


def _check_all_used(options: dict[str, Any], estimators: list[Estimator]) -> None:
    """Raise if an option that only some models take applies to none of these."""
    for option in ("lags", "order"):
        if options.get(option) is not None and all(e.sandwich.kind != "HAC" for e in estimators):
            also = " and of window" if option == "order" else ""
            raise ArgumentError(f"{option} is an option of cov_type='HAC'{also}.")
    types = [estimator.model_type for estimator in estimators]
    for option, owner in TYPE_OPTIONS.items():
        if options.get(option) is not None and not any(option in own.options for own in types):
            raise ArgumentError(f"{option} is an option of {owner} models, not of a {types[0]}.")


@contextmanager
def collector_paused(formulas: int) -> Iterator[None]:
    """Keep the garbage collector from searching many formulas' objects, which form no cycles.

    It would search them again and again as they grow in number, for a third of a call's time.
    """
    if formulas < _MANY_FORMULAS or not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@dataclass
class Specifications:
    """The models of a call: for each, a row of `labels`, a formula and its options."""

    labels: pd.DataFrame
    formulas: list[str]
    estimators: list[Estimator]

    @classmethod
    def read(
        cls, labels: pd.DataFrame, data: Grouped, env: Any = None, **options: Any
    ) -> "Specifications":
        """Join the table of `read_formulas` to the options of `fit`."""
        formulas, columns = labels["formula"].tolist(), option_columns(labels, data, env)
        subsets = [options.get("subset"), *columns.get("subset", ())]
        texts = dict.fromkeys([*formulas, *(text for text in subsets if isinstance(text, str))])
        options["env"] = environment(texts, data.table.names, env, data.table.rows or None)
        whole = cls(labels, formulas, _row_estimators(formulas, data, columns, options))
        return whole._by_response(data) if any("cbind" in text for text in texts) else whole

    def _by_response(self, data: Grouped) -> "Specifications":
        """Give each outcome of ``cbind(a, b) ~ x`` in least squares a formula of its own."""
        shared: dict[tuple[Estimator, tuple[str, ...]], Estimator] = {}
        rows: list[tuple[int, str | None, str, Estimator]] = []
        for position, (text, estimator) in enumerate(
            zip(self.formulas, self.estimators, strict=True)
        ):
            outcomes, right = bound_outcomes(text, data.table.names)
            if not outcomes or not estimator.model_type.takes_several_outcomes:
                rows.append((position, None, text, estimator))
                continue
            if len(outcomes) > MOST_OUTCOMES:
                raise TooLargeError(
                    f"cbind may have {MOST_OUTCOMES:,} outcomes; got {len(outcomes):,}. For more, "
                    "write '{y} ~ x' and list them in each={'y': ...}."
                )
            lefts = tuple(left for _, left in outcomes)
            estimator = shared.setdefault((estimator, lefts), replace(estimator, outcomes=lefts))
            rows += [(position, name, f"{left} {right}", estimator) for name, left in outcomes]
        if not shared:
            return self
        positions, responses, formulas, estimators = map(list, zip(*rows, strict=True))
        labels = self.labels.take(positions).reset_index(drop=True)
        labels = labels.rename(columns={"response": free_name("response", "_data", labels)})
        return Specifications(labels.assign(response=responses), formulas, estimators)

    def changed(self, **options: Any) -> "Specifications":
        """Return the same models, with other values of some options for all."""
        new = {own: replace(own, **options) for own in set(self.estimators)}
        return replace(self, estimators=[new[own] for own in self.estimators])

    def designs(
        self, data: Grouped, common_rows: bool, usable: Bools | None = None
    ) -> dict[Estimator, list[tuple[int, Design]]]:
        """Make the designs of formulas with the same options together, to share their work."""
        alike: dict[Estimator, list[int]] = {}
        for position, estimator in enumerate(self.estimators):
            alike.setdefault(estimator, []).append(position)
        designs = {}
        for estimator, own in alike.items():
            texts = [self.formulas[position] for position in own]
            with collector_paused(len(texts)):
                made = estimator.designs(data, texts, common_rows, usable=usable)
            designs[estimator] = [(own[index], design) for index, design in made]
        return designs

    def fit(self, data: Grouped, common_rows: bool = False) -> list[FormulaFits]:
        """Fit every model in every group. Nothing is raised or warned of for a single group."""
        designs = self.designs(data, common_rows)
        every = [design for own in designs.values() for _, design in own]
        # Absorbed effects drop rows of their own, after those with gaps.
        if common_rows and (len(designs) > 1 or any("dropped" in own.memo for own in every)):
            designs = self.designs(data, True, complete_for_all(every, data.groups).member)
        by_formula = [fitted for estimator, own in designs.items() for fitted in estimator.fit(own)]
        for fitted in by_formula:
            if not fitted.model_type.is_least_squares:  # which suits any numbers
                fitted.model_type.check_fits(fitted.fits, fitted.design)
        return sorted(by_formula, key=lambda fitted: fitted.formula_index)

    def result_labels(self, by_formula: list[FormulaFits]) -> pd.DataFrame:
        """Return `labels` with one row a formula: one-vs-rest adds ``y_level``."""
        levels = [fitted.y_level for fitted in by_formula]
        if all(level is None for level in levels):
            return self.labels
        labels = self.labels.take([fitted.formula_index for fitted in by_formula]).reset_index(
            drop=True
        )
        return labels.assign(y_level=np.array(levels, object) if None in levels else levels)
