"""Solve the blocks of a bundle, and keep each design's effects for what is asked of it later."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...design.blocks import Block, plan
from ...design.design import Design
from ...fit_arrays import Status
from ..bundles import Bundle
from ..measures import Measures, row_totals
from .absorber import Absorber
from .block_rows import BlockRows
from .regression import Solution

#: Arrays of rows that a fit holds besides its columns.
_WORKING_COLUMNS = 10

_NOT_CONVERGED = (
    "The absorbed effects did not converge. Too few rows may link their levels, or the best fit "
    "may lie at the edge of the link's range."
)
_NOT_IDENTIFIED = (
    "The instruments do not identify the model: each endogenous column needs an instrument of its "
    "own that is related to it, and is no combination of the other terms and absorbed effects."
)


class Kept(NamedTuple):
    """What a block leaves in ``Design.memo["blocks"]``.

    For each factor, `groups` gives the group of each cell and `effects` is as in `Solution`.
    """

    ids: Ints
    groups: list[Ints]
    effects: list[Floats]
    first_stage: Floats | None


class AbsorbedSolver:
    """Calls ``fit(design, rows, absorber, active)`` for each design of a bundle."""

    def __init__(self, bundle: Bundle, fit: Callable[..., Solution]) -> None:
        self.bundle, self.fit, self.parts = bundle, fit, bundle.designs[0].parts
        instruments = self.parts.instruments
        self.width = bundle.width + (len(instruments.columns) if instruments else 0)
        for design in bundle.designs:
            design.memo["blocks"] = []

    def working_cells(self) -> int:
        """Return about how many numbers the solver holds at a time."""
        longest = int(self.bundle.sample.weighted.sizes.max(initial=0))
        return longest * (self.width + _WORKING_COLUMNS) + 12 * self.width**2

    def blocks(self) -> list[Block]:
        """Return the blocks to solve."""
        cells = self.width + _WORKING_COLUMNS
        return plan(self.bundle.sample.weighted, cells, 6 * cells**2, max(4 * cells, 2048))

    def _active(self, design: Design, ids: Ints) -> Bools:
        """Return which columns and instruments each fit has."""
        count = design.sample.groups.count
        tables = [own.slots for own in (design, self.parts.instruments) if own is not None]
        return np.hstack([np.broadcast_to(t, (count, t.shape[1]))[ids] for t in tables]) >= 0

    def __call__(self, block: Block) -> Measures:
        bundle, ids = self.bundle, block.ids
        rows = BlockRows(block, bundle.sample)
        factors = block.map(rows.cells, self.parts.absorbed)
        absorber = Absorber(rows, factors) if factors else None
        solutions, totals = [], []
        for design in bundle.designs:
            own = self.fit(design, rows, absorber, self._active(design, ids))
            effects = [own.effects[:, place] for place in absorber.places] if absorber else []
            groups = [ids[cells.group] for cells in factors]
            design.memo["blocks"].append(Kept(ids, groups, effects, own.first_stage))
            own.extra["absorbed_rank"] = absorber.rank if absorber else np.zeros(len(ids))
            solutions.append(own)
            totals.append(self._totals(design, rows))
        nobs, weight, constant = np.concatenate(totals, axis=-1)

        def stacked(name: str, blank: float = 0) -> Floats:
            """Join the tasks, with their coefficients padded to the widest's."""
            arrays = [getattr(own, name) for own in solutions]
            result = np.full((len(ids), len(arrays), *[bundle.width] * (arrays[0].ndim - 1)), blank)
            result = result.astype(arrays[0].dtype)
            for task, array in enumerate(arrays):
                result[:, task][tuple(map(slice, array.shape))] = array
            return result

        status = stacked("status").astype(np.int8)
        message = np.full(status.shape, "", dtype=object)
        message[status == Status.NOT_CONVERGED] = _NOT_CONVERGED
        message[status == Status.FAILED] = _NOT_IDENTIFIED
        return Measures(
            coef=stacked("coef", np.nan),
            root=stacked("root"),
            deviance=stacked("deviance"),
            null_deviance=stacked("null_deviance"),
            pearson=stacked("pearson"),
            nobs=nobs,
            weight=weight,
            constant=constant,
            status=status,
            limit=stacked("limit"),
            extra={k: np.stack([s.extra[k] for s in solutions], 1) for k in solutions[0].extra},
            message=message,
        )

    def _totals(self, design: Design, rows: BlockRows) -> Floats:
        bundle, y = self.bundle, design.outcome.values
        needs_y = not bundle.model_type.has_quadratic_deviance
        parts = rows.block.map(
            lambda span: row_totals(bundle, span, span.take(y)[:, None] if needs_y else None),
            rows.spans,
        )
        return np.sum(parts, axis=0)
