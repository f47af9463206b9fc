"""Fit many designs in one pass."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ..arrays import Floats
from ..data.resampling_limits import check_memory
from ..design import blocks
from ..design.design import Design
from ..fit_arrays import FitArrays, Share
from ..parallel import worker_count
from ..progress import progress_bar
from .bundles import Bundle, bundles
from .measures import Measures, record, shares

if TYPE_CHECKING:
    from ..models.base import ModelType

# 256 MB, which is not worth asking the system about.
_FEW_NUMBERS = 2**25


def _check_memory(solvers: Sequence[Any]) -> None:
    """Refuse work that cannot fit in memory, before any of it is allocated."""
    sizes = [solver.bundle.layout.size for solver in solvers]
    counts = [s.bundle.sample.groups.count * len(s.bundle.designs) for s in solvers]
    kept = sum(
        count * (size * size + 3 * size + 10) for count, size in zip(counts, sizes, strict=True)
    )
    working = max((solver.working_cells() for solver in solvers), default=0)
    if kept + working > _FEW_NUMBERS:
        remedy = f"The widest has {max(sizes):,} coefficients; use fewer terms, levels or fits."
        check_memory("These fits", kept + working, remedy)


def _solve_block(
    solver: Callable[[blocks.Block], Measures], measures: Measures, block: blocks.Block
) -> int:
    measures.fill(block.ids, solver(block))
    return len(block.ids) * measures.status.shape[1]


def measured(
    designs: Sequence[Design],
    model_type: "ModelType",
    start: Sequence[Floats] | None,
    n_jobs: int | None,
    progress: bool | None,
) -> list[tuple[Bundle, Measures]]:
    """Pack the designs, and solve each bundle."""
    worker_count(n_jobs)
    packed = bundles(designs, model_type, n_jobs)
    solvers = [model_type.solver(b, None if start is None else b.padded(start)) for b in packed]
    _check_memory(solvers)
    jobs, results = [], []
    for bundle, solver in zip(packed, solvers, strict=True):
        results.append(Measures.failed(bundle))
        job = functools.partial(_solve_block, solver, results[-1])
        jobs += [(job, block) for block in solver.blocks()]
    with progress_bar(sum(d.sample.groups.count for d in designs), progress) as advance:
        for count in blocks.run(jobs, n_jobs):
            advance(count)
    return list(zip(packed, results, strict=True))


def solve(
    designs: Sequence[Design],
    model_type: "ModelType",
    *,
    start: Sequence[Floats] | None = None,
    n_jobs: int | None = -1,
    progress: bool | None = None,
) -> list[FitArrays]:
    """Fit every design in every group. Designs on the same sample share their work.

    `start` gives each design's starting coefficients, shaped like its `FitArrays.coef`.
    """
    found = {
        position: record(bundle, measures, task)
        for bundle, measures in measured(designs, model_type, start, n_jobs, progress)
        for task, position in enumerate(bundle.positions)
    }
    return [found[position] for position in range(len(designs))]


def solve_in_shares(
    designs: Sequence[Design], model_type: "ModelType", n_jobs: int | None, progress: bool | None
) -> list[FitArrays | Share]:
    """Fit least squares, which takes less time than making a record for each design would."""
    found: dict[int, FitArrays | Share] = {}
    for bundle, measures in measured(designs, model_type, None, n_jobs, progress):
        shared = shares(bundle, measures)
        for task, position in enumerate(bundle.positions):
            found[position] = shared.get(task) or record(bundle, measures, task)
    return [found[position] for position in range(len(designs))]
