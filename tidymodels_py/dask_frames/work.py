"""What is done to one partition, before and after the shuffle."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Ints
from ..data.grouping import Grouped, group
from ..data.table import Table
from ..errors import FitError, held_warnings
from ..fit_arrays import Status
from ..fitting.fitted import BatchFits
from ..fitting.specifications import Specifications
from ..groups import Groups
from ..tables.columns import GLOSSARY, typed
from ..verbs.by_name import VERBS
from .survey import destinations, on_categories

#: Working columns: a row's place in the input, its index, its next partition, and whether it is
#: a witness.
ROW, INDEX, TO, SPARE = (f"__tidymodels_{name}" for name in ("row", "index", "to", "spare"))
_ROW_BITS = 40


def numbered(frame: pd.DataFrame, partition: int, keep_index: bool) -> pd.DataFrame:
    """Note where each row came from, because a shuffle loses the order and the index."""
    noted = {ROW: (partition << _ROW_BITS) + np.arange(len(frame), dtype=np.int64)}
    return frame.assign(**noted, **({INDEX: frame.index.array} if keep_index else {}))


def in_input_order(table: pd.DataFrame, index_name: Any) -> pd.DataFrame:
    """Put one formula's rows of one input partition back as they were."""
    table = table.take(np.argsort(table[ROW].to_numpy()))
    return table.drop(columns=ROW).set_index(INDEX).rename_axis(index_name)


@dataclass
class Plan:
    """All that a worker needs to fit a partition."""

    models: Specifications
    by: list[Any]
    #: The columns, other than keys, that were copied from the index.
    copied: list[Any]
    verb: str
    for_verb: dict[str, Any]
    errors: str
    witnesses: pd.DataFrame
    witness_groups: Ints
    #: The number of partitions of the input, and the keys at which the shuffled ones start.
    sources: int
    starts: pd.DataFrame

    def address(self, frame: pd.DataFrame, partition_info: Any = None) -> pd.DataFrame:
        """Add the partition that each row's group belongs to."""
        frame = on_categories(frame, self.witnesses)
        frame = numbered(frame, (partition_info or {}).get("number", 0), self.verb == "augment")
        return frame.assign(**{TO: destinations(frame[self.by], self.starts)})

    def _with_witnesses(self, frame: pd.DataFrame) -> Grouped:
        """Group a partition, and add the witnesses as two more groups that `SPARE` marks."""
        own = group(frame, self.by) if self.by else Grouped.whole(Table(frame))
        count = own.groups.count if len(frame) or not len(self.witnesses) else 0
        both = pd.concat(
            [frame, self.witnesses] if len(frame) else [self.witnesses], ignore_index=True
        )
        codes = np.append(own.groups.codes, count + self.witness_groups)
        spares = int(self.witness_groups.max(initial=-1)) + 1
        keys = own.keys.iloc[:count]
        if self.by:
            extra = self.witnesses[self.by].iloc[[0] * spares]
            keys = pd.concat([keys, extra] if count else [extra], ignore_index=True)
        keys = keys.reindex(pd.RangeIndex(count + spares)).assign(
            **{SPARE: np.arange(count + spares) >= count}
        )
        skipped = (*map(str, self.by + self.copied), ROW, INDEX)
        return Grouped(Table(both), Groups(codes, count + spares), keys, not_in_dot=skipped)

    def model(self, frame: pd.DataFrame) -> BatchFits:
        """Fit a partition with the witnesses."""
        data = self._with_witnesses(frame)
        by_formula, estimator = self.models.fit(data), self.models.estimators[0]
        return BatchFits(
            by_formula, data, self.models.result_labels(by_formula), estimator.n_jobs, False
        )

    def table(self, model: BatchFits) -> pd.DataFrame:
        """Apply the verb, and take the witnesses out."""
        table = VERBS[self.verb](model, **self.for_verb)
        if self.verb == "augment":
            formula = np.repeat(np.arange(len(model.by_formula)), model.data.table.rows)
            table[TO] = formula * self.sources + (table[ROW].to_numpy() >> _ROW_BITS)
            table = table.drop(columns=self.copied)
        table = table[~table.pop(SPARE).to_numpy(dtype=bool)].reset_index(drop=True)
        # A witness's missing value may have widened a column's dtype.
        for name in table.columns.difference(
            [*self.witnesses.columns, *self.models.labels], sort=False
        ):
            kind = GLOSSARY[name].dtype if name in GLOSSARY else None
            if kind in ("count", "value"):
                column = table[name].infer_objects()
                table[name] = typed("nobs", column) if column.dtype.kind == "f" else column
        return table

    def run(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the table of one partition, which holds whole groups."""
        frame = on_categories(frame, self.witnesses).take(np.argsort(frame[ROW].to_numpy()))
        # The call has returned by now, so fit_status alone tells of each fit.
        with held_warnings():
            model = self.model(frame)
            if self.errors == "raise":
                _raise_for_failure(model)
            return self.table(model)


def _raise_for_failure(model: BatchFits) -> None:
    status, message = (array.T for array in model.statuses())
    keys = model.data.keys
    for group_, formula in np.argwhere((status == Status.FAILED) & ~keys[[SPARE]].to_numpy())[:1]:
        plain = replace(model, data=replace(model.data, keys=keys.drop(columns=SPARE)))
        raise FitError(f"Cannot fit {plain.describe(formula, group_)}: {message[group_, formula]}")
