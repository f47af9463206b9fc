"""Choose the rows of a fit, and find the groups that cannot be fitted."""

from collections.abc import Iterable

import numpy as np

from ..arrays import Bools, Floats, Objects
from ..data.table import as_numbers
from ..data.values import Numbers, Values
from ..groups import Groups
from .design import Sample
from .outcomes import Response
from .term_columns import total_offset
from .variables import Memory


class _Failures:
    """The first reason found for each group."""

    def __init__(self, groups: Groups) -> None:
        self.groups = groups
        self.failed = np.zeros(groups.count, dtype=bool)
        self.reasons: Objects = np.full(groups.count, "", dtype=object)

    def add(self, groups: Bools, reason: str) -> None:
        self.reasons[groups & ~self.failed] = reason
        self.failed |= groups

    def add_rows(self, rows: Bools, values: Floats, rule: str) -> None:
        """Fail the groups of some rows, each with an example of its own."""
        rows = rows & self.groups.member
        example = np.zeros(self.groups.count)
        example[self.groups.codes[rows][::-1]] = values[rows][::-1]
        new = self.groups.any(rows) & ~self.failed
        self.reasons[new] = [f"{rule}, but has {value:g}." for value in example[new]]
        self.failed |= new


def _no_rows(needs: list[Values]) -> str:
    """Say that a group has no complete rows, and name a variable that is missing throughout."""
    empty = [v.label for v in needs if v.gaps is not None and len(v.gaps) and v.gaps.all()]
    cause = f": {empty[0]} has no values" if empty else ""
    return f"There are no complete rows{cause}."


def choose_sample(
    groups: Groups,
    response: Response,
    weights: Numbers | None,
    offsets: list[Values],
    needs: list[Values],
    memories: Iterable[Memory] = (),
) -> Sample:
    """Return the sample of complete rows `groups`, with the groups that fail emptied.

    `needs` is what the formula reads that has gaps or infinite values.
    """
    failures = _Failures(groups)
    weight = None if weights is None else weights.arrays[0]

    def counted(rows: Bools) -> Bools:
        return rows if weight is None else rows & (weight != 0)

    for values in needs:
        if values.infinite is not None:
            where = groups.any(counted(values.infinite))
            failures.add(where, f"{values.label} has infinite values.")
    for memory in memories:
        for group, reason in memory.failures.items():
            failures.reasons[group], failures.failed[group] = reason, True
    failures.add(groups.sizes == 0, _no_rows(needs))

    if weights is not None and (negative := weights.arrays[0] < 0).any():
        rule = f"The weights {weights.label} must be 0 or more"
        failures.add_rows(negative, weights.arrays[0], rule)
    if response.invalid is not None:
        rule = f"The outcome {response.values.label} must be {response.rule}"
        failures.add_rows(counted(response.invalid), as_numbers(response.values).arrays[0], rule)
    if response.trials is not None:
        weight = response.trials if weight is None else weight * response.trials
    if weight is not None:
        failures.add(~groups.any(weight > 0), "Every complete row has weight 0.")

    sample = Sample(groups, weight, total_offset(offsets), response.trials)
    if failures.failed.any():
        sample.groups, sample.failure = groups.keeping_groups(~failures.failed), failures.reasons
    return sample
