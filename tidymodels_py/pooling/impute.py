"""Multiple imputation by chained equations."""

import numpy as np
import pandas as pd

from ..argument_types import ColumnNames, Data
from ..arrays import Ints
from ..data.grouping import Grouped, group
from ..data.resampling_limits import check_memory, check_samples
from ..data.samples import chunks
from ..data.table import as_list
from ..errors import DataError, TooLargeError, check_count, generator, public
from ..groups import Groups
from ..parallel import thread_map, worker_count
from ..progress import progress_bar
from .chains import Chains, equations, is_monotone
from .imputed_columns import Variable, read_variables

#: Chains settle within some tens of sweeps if they settle at all.
MOST_ITERATIONS = 1_000
# Matching sorts and gathers rows, which is quicker on smaller stacks than fitting likes.
_SMALLER_RUNS = 4


def _stacked(data: Grouped, donors: dict[Variable, Ints], times: int) -> pd.DataFrame:
    """Return the copies, with each gap given its donor's own value. So every dtype is kept."""
    frame, order = data.table.frame, data.groups.order
    rows = np.tile(np.arange(len(frame)), (times, 1))
    copies = frame.take(rows.ravel())
    for variable, drawn in donors.items():
        source, name = rows.copy(), data.table.names[variable.name]
        source[:, order[variable.gaps]] = order[drawn].reshape(times, -1)
        filled = frame[name].take(source.ravel()).set_axis(copies.index)
        copies.isetitem(frame.columns.get_loc(name), filled)
    copies.insert(0, "imputation", np.repeat(np.arange(1, times + 1), len(frame)))
    return copies


@public
def impute(
    data: Data,
    times: int = 20,
    seed: int | np.random.Generator | None = None,
    *,
    columns: ColumnNames = None,
    exclude: ColumnNames = None,
    by: ColumnNames = None,
    iterations: int = 10,
    n_jobs: int | None = -1,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Fill a table's gaps several times over by chained equations, as R's ``mice`` does.

    Each column with gaps is predicted from all the others, in turn. Numbers and dates are drawn by
    predictive mean matching, and levels from a logit model. Fit every copy with
    ``by="imputation"``, and `pool` the fits. Keep that model's outcome among the columns.

    Parameters
    ----------
    data : DataFrame or DataFrameGroupBy
        Identifiers, constants and text of over 50 levels are carried along as they are.
    times : int
        The number of copies.
    seed : int or numpy.random.Generator, optional
        The same seed gives the same copies for any ``n_jobs``.
    columns, exclude : str or list of str, optional
        The only columns that take part, or some that do not. The others are carried along.
    by : str or list of str, optional
        Impute within each group, which keeps any interaction with these columns.
    iterations : int
        The number of sweeps over the columns. Where the gaps are nested, one is exact.
    n_jobs, progress
        As in `fit`.

    Returns
    -------
    DataFrame
        ``imputation``, from 1, and then the data's columns, with their dtypes and index.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> copies = tm.impute(tm.datasets.titanic(), times=5, seed=1)
    >>> len(copies), int(copies["Age"].isna().sum())
    (4455, 0)
    """
    check_count("times", times)
    check_count("iterations", iterations)
    if iterations > MOST_ITERATIONS:
        raise TooLargeError(f"iterations may be {MOST_ITERATIONS:,} at most; got {iterations:,}.")
    worker_count(n_jobs)
    grouped = group(data, by)
    frame, groups = grouped.table.frame, grouped.groups
    if "imputation" in grouped.table.names:
        raise DataError("The data have a column 'imputation' already; rename or drop it.")
    check_samples("times", times, len(frame))
    check_memory("The copies", 2 * times * (frame.size + len(frame)), "Ask for fewer times.")
    listed = [list(n) if isinstance(n, pd.Index) else as_list(n) for n in (columns, exclude)]
    variables = read_variables(grouped, None if columns is None else listed[0], listed[1])
    chain = equations(variables, Groups(groups.codes[groups.order], groups.count))
    sweeps = 1 if is_monotone(chain) else iterations
    runs = chunks(times, _SMALLER_RUNS * len(frame))
    entropy = int(generator(seed).integers(2**63))

    def run(numbers: range) -> dict[Variable, Ints]:
        rng = np.random.default_rng([entropy, numbers.start])
        chains = Chains(grouped, variables, len(numbers), n_jobs if len(runs) == 1 else 1)
        for _ in range(sweeps):
            chains.sweep(chain, rng)
        return chains.donors

    done = []
    with progress_bar(times, progress, "copy") as advance:
        for numbers, donors in zip(runs, thread_map(run, runs, n_jobs), strict=True):
            done.append(donors)
            advance(len(numbers))
    joined = {own: np.concatenate([donors[own] for donors in done]) for own in done[0]}
    return _stacked(grouped, joined, times)
