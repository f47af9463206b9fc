"""Least squares in rolling windows, from running sums in which nothing is ever subtracted.

Some rows are anchors, spaced so that every window holds one. Cross-products are added up from each
anchor backward and forward, and a window's are one sum of each kind. So a window's numbers come
from its own rows alone: no error builds up along a series, and an outlier leaves no trace.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints, diagonal, dot, transposed
from ..data.windows import Windows
from ..design.design import Sample
from ..design.matrix import column_of, gather
from ..fit_arrays import Status
from ..parallel import thread_map
from .bundles import Bundle
from .least_squares import TOLERANCE
from .measures import Measures
from .small_matrices import upper_inverse
from .triangles import MOST_INFLATION

# The cross-products of the windows that are solved together; so many stay in the cache.
_BLOCK_CELLS = 300_000
# How often ill-conditioned windows are tried again in a basis that suits one of them.
_MOST_BASES = 2


class _Anchored:
    """Some windows, given as ranges of `rows`, with the rows around their anchors."""

    def __init__(self, rows: Ints, start: Ints, stop: Ints, step: int) -> None:
        anchor = (stop - 1) // step * step
        is_first = np.diff(anchor, prepend=-1) > 0
        #: The anchor of each window, and the first window of each anchor.
        self.which, self.first = np.cumsum(is_first) - 1, np.flatnonzero(is_first)
        self.before, self.after = anchor - start, stop - 1 - anchor
        # Each anchor has a line: a place that counts for nothing, the rows before the anchor from
        # the nearest on, and then the anchor and the rows after it.
        self.middle = self.before.max() + 1
        self.offsets = np.append(-np.arange(self.middle), np.arange(self.after.max() + 1))
        self.rows = rows.take(anchor[is_first, None] + self.offsets, mode="clip")
        line = self.which * len(self.offsets)
        self.backward, self.forward = line + self.before, line + self.middle + self.after

    def sums(self, values: Floats) -> Floats:
        """Add up (any, anchors, line) values in each window. They are overwritten."""
        values[..., 0] = 0
        for side in (values[..., : self.middle], values[..., self.middle :]):
            np.cumsum(side, axis=-1, out=side)
        flat = values.reshape(len(values), -1)
        return flat.take(self.backward, axis=1) + flat.take(self.forward, axis=1)

    def in_first_window(self) -> Bools:
        """Return the (anchors, line) rows that are in each anchor's first window."""
        before, after = self.before[self.first, None], self.after[self.first, None]
        inside = (self.offsets >= -before) & (self.offsets <= after)
        inside[:, 0] = False
        return inside


class _Factors(NamedTuple):
    """Each window's triangle R of the columns and the outcome, its inverse, and if they hold."""

    r: Floats
    inverse: Floats
    accurate: Bools


def _factorise(windows: _Anchored, values: Floats, absent: Bools) -> _Factors:
    """Take Cholesky's factors of (columns, anchors, line) values. `absent` columns are all 0."""
    size = len(values)
    r = np.zeros((size, size, len(windows.which)))
    squares = np.empty(r.shape[1:])
    # With the windows on the last axis, each step is a few long loops and no call for each window.
    for j in range(size):
        row = windows.sums(values[j] * values[j:])
        row[0] += absent[:, j]
        squares[j] = row[0]
        row -= np.einsum("kw,kjw->jw", r[:j, j], r[:j, j:])
        np.divide(row, np.sqrt(row[0]), out=r[j, j:])
    r = np.moveaxis(r, -1, 0)
    inverse = upper_inverse(r)
    inflation = np.einsum("wij,wij,iw->w", inverse, inverse, squares)
    return _Factors(r, inverse, inflation < MOST_INFLATION)


def _factorise_whitened(windows: _Anchored, values: Floats, absent: Bools) -> _Factors:
    """Factorise in a basis that is orthonormal in the first window of each anchor."""
    values = values.swapaxes(0, 1)
    inside = np.where(windows.in_first_window()[:, None], values, 0)
    basis = np.asarray(np.linalg.qr(transposed(inside), mode="r"))
    basis *= np.where(diagonal(basis) < 0, -1, 1)[..., None]
    diagonal(basis)[diagonal(basis) == 0] = 1
    inverse = upper_inverse(basis)
    own = _factorise(windows, (transposed(inverse) @ values).swapaxes(0, 1).copy(), absent)
    return _Factors(
        own.r @ basis[windows.which], inverse[windows.which] @ own.inverse, own.accurate
    )


class RollingSolver:
    """Fits one design to the rows of `sample` in each window. The bundle has a group a window."""

    def __init__(self, bundle: Bundle, sample: Sample, windows: Windows) -> None:
        self.bundle, self.design, self.weights = bundle, bundle.designs[0], sample.weights
        used = sample.weighted.member[windows.rows]
        place = np.append(0, np.cumsum(used))
        self.rows = windows.rows[used]
        self.start, self.stop = place[windows.start], place[windows.stop]
        y = self.design.outcome.values
        outcome = column_of(y if sample.offset is None else y - sample.offset)
        self.columns = [*self.design.columns, outcome]

    def solve(self, n_jobs: int | None) -> Measures:
        """Return the measures. A window that needs more care than this has the status FAILED.

        That is one with an aliased column, no residual, or rows that the design left out for a
        fault elsewhere in their group.
        """
        measures = Measures.failed(self.bundle)

        def job(block: tuple[Ints, int]) -> None:
            ids, step = block
            for attempt in range(1 + _MOST_BASES):
                if len(ids):
                    ids = self._solve_block(measures, ids, step, whiten=attempt > 0)

        list(thread_map(job, list(self._blocks()), n_jobs))
        return measures

    def _blocks(self) -> Iterator[tuple[Ints, int]]:
        """Yield windows whose lengths differ by less than twofold, and a step between anchors."""
        sizes = self.stop - self.start
        octave = np.where(sizes >= len(self.columns), np.frexp(sizes)[1], 0)
        for own in np.flatnonzero(np.bincount(octave)[1:]) + 1:
            ids = np.flatnonzero(octave == own)
            step = int(sizes[ids].min())
            first = np.flatnonzero(np.diff((self.stop[ids] - 1) // step, prepend=-1))
            anchors = max(_BLOCK_CELLS // (step * len(self.columns) ** 2), 1)
            yield from ((block, step) for block in np.split(ids, first[anchors::anchors]))

    def _solve_block(self, measures: Measures, ids: Ints, step: int, whiten: bool) -> Ints:
        """Write in the measures of some windows, and return those that were not solved."""
        design, start, stop = self.design, self.start[ids], self.stop[ids]
        windows = _Anchored(self.rows, start, stop, step)
        values = gather(self.columns, windows.rows, windows.rows.shape)
        # The intercept takes up a shift by the anchor's values, so a large mean costs no digits.
        shift = values[..., windows.middle].copy() if design.intercept else 0 * values[..., 0]
        shift[0] = 0
        values -= shift[..., None]
        nobs = (stop - start).astype(float)
        weight, constant = nobs, np.zeros_like(nobs)
        if self.weights is not None:
            weights = self.weights[windows.rows]
            values *= np.sqrt(weights)
            weight, constant = windows.sums(np.stack([weights, np.log(weights)]))

        absent = np.pad(design.slots < 0, ((0, 0), (0, 1)))
        absent = absent[ids] if len(absent) > 1 else absent
        r, inverse, solved = (_factorise_whitened if whiten else _factorise)(
            windows, values, absent
        )
        shift = shift.T[windows.which]
        r[:, 0] += r[:, :1, 0] * shift
        inverse[:, 0] -= np.einsum("wi,wij->wj", shift, inverse)
        lengths = np.einsum("wij,wij->wj", r, r)
        solved &= (diagonal(r) ** 2 > TOLERANCE**2 * lengths)[:, :-1].all(axis=1)

        about_mean = r[:, int(design.intercept) :, -1]
        deviance, absent = r[:, -1, -1] ** 2, absent[:, :-1]
        measures.coef[ids, 0] = np.where(absent, np.nan, -inverse[:, :-1, -1] * r[:, -1, -1:])
        measures.root[ids, 0] = inverse[:, :-1, :-1] * ~absent[..., None]
        measures.deviance[ids, 0] = measures.pearson[ids, 0] = deviance
        measures.null_deviance[ids, 0] = dot(about_mean, about_mean)
        measures.nobs[ids, 0], measures.weight[ids, 0] = nobs, weight
        measures.constant[ids, 0] = constant
        measures.status[ids, 0] = np.where(solved, Status.OK, Status.FAILED)
        return ids[~solved]
