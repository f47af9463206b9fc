"""Fit many designs in one pass."""

import functools
from collections.abc import Callable, Sequence

from ..arrays import Floats
from ..design import blocks
from ..design.design import Design
from ..errors import TooLargeError
from ..families import Family
from ..fits import Fits
from ..parallel import worker_count
from ..progress import progress_bar
from .bundles import Bundle, bundles
from .glm import GlmSolver
from .least_squares import LeastSquaresSolver
from .likelihood import LikelihoodSolver
from .measures import Measures, record
from .multinomial import MultinomialSolver
from .ordinal import OrdinalSolver

#: The iterative solver of each kind of family.
ITERATIVE: dict[str, type[LikelihoodSolver]] = {
    "glm": GlmSolver,
    "multinomial": MultinomialSolver,
    "ordinal": OrdinalSolver,
}


def _check_memory(packed: Sequence[Bundle]) -> None:
    """Refuse work that cannot fit in memory, before any of it is allocated."""
    kept = working = 0
    for bundle in packed:
        size, groups = bundle.size, bundle.sample.groups
        kept += groups.count * len(bundle.designs) * (size * size + size + 10)
        rows = 0 if bundle.family.kind == "linear" else int(groups.sizes.max(initial=0))
        working = max(working, rows * (len(bundle.columns) + 2 * bundle.predictors) + 12 * size**2)
    needed = 8 * (kept + working)
    if needed < 2**28:
        return
    import psutil

    if needed > (free := psutil.virtual_memory().available):
        widest = max(bundle.size for bundle in packed)
        raise TooLargeError(
            f"These fits need about {needed / 2**30:,.1f} GB of memory, and {free / 2**30:,.1f} GB "
            f"is free. The widest has {widest:,} coefficients; use fewer terms, levels or fits."
        )


def _solve_block(
    solver: Callable[[blocks.Block], Measures], measures: Measures, block: blocks.Block
) -> int:
    measures.fill(block.ids, solver(block))
    return len(block.ids) * measures.status.shape[1]


def solve(
    designs: Sequence[Design],
    family: Family,
    *,
    start: Sequence[Floats] | None = None,
    n_jobs: int | None = -1,
    progress: bool | None = None,
) -> list[Fits]:
    """Fit every design in every group. Designs on the same sample share their work.

    `start` gives each design's starting coefficients, shaped like its `Fits.coef`.
    """
    worker_count(n_jobs)
    packed = bundles(designs, family)
    _check_memory(packed)
    jobs, results = [], []
    for bundle in packed:
        solver: LeastSquaresSolver | LikelihoodSolver
        if family.kind == "linear":
            solver = LeastSquaresSolver(bundle)
        else:
            solver = ITERATIVE[family.kind](bundle, None if start is None else bundle.padded(start))
        results.append(Measures.failed(bundle))
        job = functools.partial(_solve_block, solver, results[-1])
        jobs += [(job, block) for block in solver.blocks()]
    with progress_bar(sum(d.sample.groups.count for d in designs), progress) as advance:
        for count in blocks.run(jobs, n_jobs):
            advance(count)
    records = {
        position: record(bundle, measures, task)
        for bundle, measures in zip(packed, results, strict=True)
        for task, position in enumerate(bundle.positions)
    }
    return [records[position] for position in range(len(designs))]
