"""Recode an outcome of classes when leaving out rows empties some of its levels."""

from dataclasses import replace

import numpy as np

from ..arrays import Bools
from ..design.design import Design


def levels_left(design: Design) -> Bools:
    """Return the (G, levels) outcome levels that have rows. An empty group counts as having all."""
    local, groups = design.outcome.local, design.sample.weighted
    assert local is not None
    left = (local.table >= 0) & (groups.sizes == 0)[:, None]
    left[groups.codes[groups.member], design.outcome.values[groups.member]] = True
    return left


def on_levels(design: Design, left: Bools) -> Design:
    """Code each group's outcome on some of its levels."""
    outcome, local = design.outcome, design.outcome.local
    assert local is not None
    order = np.argsort(~left, axis=1, kind="stable")
    table = np.take_along_axis(np.where(left, local.table, -1), order, axis=1)
    values = np.where(left, left.cumsum(axis=1) - 1, -1)[design.sample.groups.codes, outcome.values]
    values = values.astype(outcome.values.dtype)
    return replace(
        design, outcome=replace(outcome, values=values, local=replace(local, table=table))
    )
