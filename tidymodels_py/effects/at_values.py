"""Averages over a fit's sample, with some columns set to values that the user gives."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from ..data.table import Table, as_frame, is_frame
from ..data.values import Coded, Values
from ..design.blocks import BLOCK_CELLS
from ..errors import ArgumentError, ArgumentTypeError, DataError, listing
from ..fitting.fitted import BatchFits
from ..verbs.alignment import check_same_rows
from .fitted_means import FittedMeans
from .grid import combinations
from .quantity import Quantity
from .reencoding import Setting
from .scenarios import Scenarios, no_predictor


def read_values(model: BatchFits, frame: pd.DataFrame, name: Any) -> Values:
    """Read values that a user gave for a column, as the data's column is read."""
    given, own = Table(frame), model.by_formula[0].design.table.values(str(name))
    values = given.values(str(name))
    if values.gaps is not None or values.infinite is not None:
        raise ArgumentError(f"The values for {name} must not be missing or infinite.")
    if not isinstance(own, Coded):
        return given.numbers(str(name))
    coded = values if isinstance(values, Coded) else given.coded(str(name))
    known = coded.on_levels(own.levels)
    if known.gaps is not None:
        raise DataError(
            f"{name} has no level {listing([coded.levels[coded.codes[known.gaps.argmax()]]])}; "
            f"its levels are {listing(own.levels) or 'none'}."
        )
    return replace(own, codes=known.codes)


class Averaged(Quantity):
    """An average over the sample, with the `at` columns set to each row of `frame`."""

    def __init__(self, model: BatchFits, at: Any) -> None:
        super().__init__(model)
        self.scenarios = [Scenarios(fitted) for fitted in model.by_formula]
        if model.data.borrowed:
            check_same_rows(model, model.data.table.frame, factors=True)
        if not (at is None or is_frame(at) or isinstance(at, Mapping)):
            raise ArgumentTypeError(
                f"at must be a dict such as {{'x': [0, 1]}}, or a DataFrame; got {at!r}."
            )
        self.frame = as_frame(at, "at") if is_frame(at) else combinations(at or {})
        if not len(self.frame):
            raise ArgumentError("at has no rows; give at least one.")
        for name in self.frame:
            self._check_used("at", str(name), offsets=True)
        self.at = {str(name): read_values(model, self.frame, name) for name in self.frame}
        for name, values in self.at.items():
            self._check_levels(name, values)

    def _check_used(self, argument: str, name: str, offsets: bool = False) -> None:
        if not any(own.reads(name, offsets) for own in self.scenarios):
            raise no_predictor(argument, name, self.scenarios)

    def _read_columns(
        self, argument: str, columns: Any, offsets: bool = False
    ) -> dict[str, tuple[Values, list[Any]] | None]:
        """Read names, or a dict of them. Each has None, or its values as read and as given.

        With `offsets`, values may also be given for a column that only the offset reads.
        """
        if isinstance(columns, str) or not isinstance(columns, Iterable):
            columns = [columns]
        wanted = columns if isinstance(columns, Mapping) else dict.fromkeys(map(str, columns))
        if not wanted:
            raise ArgumentError(f"{argument} is empty; name at least one column.")
        chosen: dict[str, tuple[Values, list[Any]] | None] = {}
        for key, given in wanted.items():
            self._check_used(argument, name := str(key), offsets and given is not None)
            chosen[name] = None
            if given is not None:
                frame = combinations({name: given})
                values = read_values(self.model, frame, name)
                self._check_levels(name, values)
                chosen[name] = values, frame[name].tolist()
        return chosen

    def _check_levels(self, name: str, values: Values) -> None:
        """Raise for a level that no fit has seen."""
        users = [own for own in self.scenarios if own.predictors.get(name)]
        if not users or not all(own.inputs.as_it_is_or_marked(name) for own in users):
            return
        seen = list(dict.fromkeys(level for own in users for level in own.seen(name)))
        given = values.used() if isinstance(values, Coded) else values.arrays[0]
        if seen and (unseen := [level for level in given if level not in seen]):
            raise DataError(
                f"{name} has no level {listing(unseen[:1])} in the fitted rows, "
                f"which have {listing(seen)}."
            )

    def _setting(self, row: int, count: int) -> Setting:
        return {name: values.take(np.full(count, row)) for name, values in self.at.items()}

    def _scenarios(self, index: int, response: FittedMeans, origin: Ints | None) -> Scenarios:
        return self.scenarios[index] if origin is None else Scenarios(response.fitted)

    def _picked(
        self, response: FittedMeans, averages: Iterable[Floats], group: Ints, which: Ints
    ) -> dict[str, Floats]:
        """Return the points' values from (G, L, ...) averages, and warn of those that lack.

        `which` is each point's position among the averages, or -1 if it has none.
        """
        each, summaries = iter(averages), []
        most = max(BLOCK_CELLS // max(response.coef.size * response.width, 1), 1)
        while some := list(itertools.islice(each, most)):
            summaries.append(response.summarise(np.stack(some, axis=1)))
        asked, found = (group >= 0) & (which >= 0), {}
        for name in summaries[0] if summaries else ("estimate", "std_error"):
            found[name] = np.full((len(group), response.width), np.nan)
            if summaries:
                joined = np.concatenate([own[name] for own in summaries], axis=1)
                found[name][asked] = joined[group[asked], which[asked]]
        lacking = np.isnan(found["estimate"][:, 0]) & ~response.fits.failed[group]
        self._report(int((lacking & asked).sum()), response.fitted)
        return found
