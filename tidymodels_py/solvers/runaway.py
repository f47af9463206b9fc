"""Where combinations of a separated fit's coefficients go, such as a marginal mean's."""

import numpy as np

from ..arrays import Floats
from ..fit_arrays import FitArrays
from .likelihood import LikelihoodSolver
from .newton import invertible
from .separation import limits

# Every row is set against every combination. At most this many pairs are held at a time.
_MOST_PAIRS = 20_000_000


def combination_limits(solver: LikelihoodSolver, fits: FitArrays, slopes: Floats) -> Floats:
    """Return what `FitArrays.limit` is for (G, m, K) combinations, in the groups of the solver.

    The coefficients' own limits do not settle it: -inf + inf may be finite, infinite or neither.
    """
    found = np.zeros(slopes.shape[:2])
    for block in solver.blocks():
        ids = block.ids
        setup = solver.setup_near(block, fits.coef[ids, None], fits.null_deviance[ids, None])
        problem, transform = setup.problem, setup.transform[:, 0]
        information = problem.evaluate(setup.own_coefficients(fits.coef[ids, None])).information
        information = invertible(np.nan_to_num(information[:, 0]))
        step = _MOST_PAIRS // sum(chunk.y.size for chunk in problem.chunks) + 1
        for start in range(0, slopes.shape[1], step):
            some = ids, slice(start, start + step)
            found[some] = limits(problem, information, slopes[some] @ transform)[0]
    return found
