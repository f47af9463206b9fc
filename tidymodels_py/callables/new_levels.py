"""Find the new rows that a callable's result cannot predict, so that they do not stop a batch."""

from typing import Any

import numpy as np
import pandas as pd

from ..adapters import Adapter, adapted
from ..data.table import Table
from ..errors import DataError, UnsupportedModelError, held_warnings
from ..formula.tokens import names_in
from ..groups import Groups
from ..verbs.augment import augment
from ..verbs.new_rows import Reasons, predictable


def refused_rows(result: Any, formula: str, fitted: pd.DataFrame, new: pd.DataFrame) -> Reasons:
    """Say why a result, which was given the rows `fitted`, cannot predict some `new` ones."""
    with held_warnings():  # predicting gives them
        try:
            model = adapted(result, "augment")
            if isinstance(model, Adapter):
                return _by_trial(result, formula, fitted, new)
        except UnsupportedModelError:  # only its own method can read it
            return {}
        return predictable(model.by_formula[0], Table(new), Groups.single(len(new)), False).reasons


def _are_whole(column: pd.Series) -> bool:
    return bool((column.to_numpy(float) % 1 == 0).all())


def _by_trial(result: Any, formula: str, fitted: pd.DataFrame, new: pd.DataFrame) -> Reasons:
    """Only the library knows which columns are its factors, so try the rows with new values."""
    fitted, new = (own.loc[:, ~own.columns.duplicated()] for own in (fitted, new))
    named = fitted.columns.intersection([name for name, _ in names_in(formula)])
    fitted, unseen = fitted.dropna(subset=named), {}
    for name in fitted.columns.intersection(new.columns):
        column = fitted[name]
        # Whole numbers may be a factor's codes.
        if not pd.api.types.is_numeric_dtype(column) or (name in named and _are_whole(column)):
            unseen[name] = (new[name].notna() & ~new[name].isin(fitted[name])).to_numpy(bool)
    reasons: Reasons = {}
    flags = pd.DataFrame(unseen, index=range(len(new)))
    flagged = flags[flags.any(axis=1)]
    for _, alike in flagged.groupby(list(flags)) if len(flagged) else ():
        try:
            augment(result, newdata=new.take(alike.index))
        except DataError as error:
            lost = reasons.setdefault(str(error), np.zeros(len(new), dtype=bool))
            lost[alike.index] = True
    return reasons
