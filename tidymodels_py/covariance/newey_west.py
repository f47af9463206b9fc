"""The meat of Newey and West's (1987) sandwich, for errors that are correlated over time."""

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats
from ..data.order import order_values
from ..data.table import Table
from ..design import blocks
from ..design.blocks import Block, Span
from ..groups import Groups
from .scores import Scores, outer


def times_of(table: Table, order: str) -> Floats:
    """Return numbers that put the rows in the order of a column."""
    values = order_values(table, order)
    if values.dtype.kind == "f":
        return values.to_numpy(dtype=float)
    return pd.factorize(values, sort=True)[0].astype(float)


def _in_order(span: Span, times: Floats) -> tuple[Span, Bools]:
    """Return a span with each fit's rows sorted and its padding last, and which fits have ties."""
    own = span.take(times)
    if span.real is not None:
        own = np.where(span.real > 0, own, np.nan)
    if (own[:, 1:] <= own[:, :-1]).any():
        order = np.argsort(own, axis=1)
        whole = isinstance(span.rows, slice)  # all the rows of the table
        rows = order if whole else np.take_along_axis(np.asarray(span.rows), order, axis=1)
        span, own = span._replace(rows=rows), np.take_along_axis(own, order, axis=1)
    return span, np.asarray((own[:, 1:] == own[:, :-1]).any(axis=1))


def _bartlett(scores: Floats, lags: int) -> Floats:
    """Add up the products of (fits, K, rows) scores j rows apart, times 1 - j / (lags + 1).

    Two such rows lie together in lags + 1 - j windows of lags + 1 rows. So the products of the
    windows' sums give the total, at a cost that does not grow with the lags.
    """
    running = np.cumsum(scores, axis=-1, out=scores)
    reach = min(lags + 1, scores.shape[-1])
    total = running[..., -1:]
    first, middle = running[..., :reach], running[..., reach:] - running[..., :-reach]
    last = total - running[..., -reach:]
    # Windows longer than the series hold all of it several times.
    return (outer(first) + outer(middle) + outer(last) + (lags + 1 - reach) * outer(total)) / (
        lags + 1
    )


def newey_west_meat(
    scores: Scores, groups: Groups, lags: int, times: Floats | None
) -> tuple[Floats, Bools]:
    """Return the meat, and which groups have tied `times`. Without them, rows stay in order."""
    _, size, width = scores.whitening.shape
    meat, tied = np.full((groups.count, size, size), np.nan), np.zeros(groups.count, dtype=bool)

    def job(block: Block) -> None:
        (span,) = block.spans()
        if times is not None:
            span, tied[block.ids] = _in_order(span, times)
        meat[block.ids] = _bartlett(scores.whitened(block.ids, span, scores.residual), lags)

    planned = blocks.plan(groups, 2 * (size + width) + 1, 3 * size * size)
    for block in planned:  # a series is read in one piece, however long
        block.span_rows = int(groups.sizes[block.ids[-1]])
    for _ in blocks.run([(job, block) for block in planned], scores.n_jobs):
        pass
    return meat, tied
