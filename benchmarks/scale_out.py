"""Callable models on every core, Polars frames, and Parquet data beyond the workers' memory."""

import atexit
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import tidymodels_py as tm

from . import data
from .harness import Case, Peer, same, workload

FORMULA = data.formula("y", 5)


def _loop(model, frame, formula, groups=None):
    """Do by hand what `batch_fit` does: fit each group, make its table, and stack them."""
    tables = []
    for key, rows in (frame if groups is None else frame[frame.g < groups]).groupby("g"):
        result = model(formula, rows).fit()
        columns = {"estimate": result.params, "std_error": result.bse, "p_value": result.pvalues}
        tables.append(pd.DataFrame(columns).assign(g=key))
    return pd.concat(tables)


def _same_estimates(ours, theirs):
    same(ours.estimate[: len(theirs)], theirs.estimate)


def _near_estimates(ours, theirs):
    """statsmodels only approaches a quantile's solution, where ours is exact."""
    same(ours.std_error[: len(theirs)], theirs.std_error)
    gaps = ours.estimate[: len(theirs)].to_numpy() - theirs.estimate.to_numpy()
    same(gaps / theirs.std_error, 0 * gaps, atol=0.5)


def _callable(model, groups, sample, check=_same_estimates):
    frame = data.frame(100 * groups, 5, groups)
    loop = Peer(
        "statsmodels loop",
        lambda: _loop(model, frame, FORMULA, sample),
        check,
        scale=groups / sample,
    )

    def run(rows=frame, **options):
        return tm.batch_fit(rows, FORMULA, by="g", model=model, output="tidy", **options)

    some = frame[frame.g < sample]
    alone = Peer("n_jobs=1", lambda: run(some, n_jobs=1), _same_estimates, scale=groups / sample)
    return Case(run, [loop, alone])


@workload("callable smf.ols, 3 groups")
def few_callable():
    return _callable(smf.ols, 3, 3)


@workload("callable smf.ols, 600 groups")
def ols_callable():
    return _callable(smf.ols, 600, 100)


@workload("callable smf.quantreg, 400 groups")
def quantile_callable():
    return _callable(smf.quantreg, 400, 50, _near_estimates)


@workload("Polars frame with 40 unused columns, OLS tidy, 10,000 groups")
def polars_frame():
    import polars as pl
    import polars_ds as pds

    frame = pl.from_pandas(data.frame(1_000_000, 45, 10_000))
    report = pds.lin_reg_report(*data.names(5), target="y", add_bias=True).alias("fit")

    def theirs():
        return frame.group_by("g").agg(report).sort("g").explode("fit").unnest("fit")

    def check(ours, table):
        same(ours.estimate, np.roll(table["beta"].to_numpy().reshape(-1, 6), 1, axis=1))

    return Case(
        lambda: tm.batch_fit(frame, FORMULA, by="g", output="tidy"),
        [Peer("polars-ds", theirs, check)],
    )


WORKERS, LIMIT_MB, FILES, FILE_ROWS, GROUPS = 2, 520, 76, 250_000, 16_000
# By default Dask's shuffle may buffer more than these workers have, and Arrow keeps what it frees.
SMALL_WORKERS = {
    "distributed.p2p.comm.buffer": "16MiB",
    "distributed.p2p.storage.buffer": "16MiB",
    "distributed.nanny.pre-spawn-environ.ARROW_DEFAULT_MEMORY_POOL": "system",
    "distributed.worker.memory.pause": False,  # a worker with nothing to spill would never resume
}


@workload("Dask, OLS tidy, 16,000 groups in Parquet larger than the workers' memory")
def parquet_beyond_memory():
    import dask
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    scratch = tempfile.TemporaryDirectory()
    atexit.register(scratch.cleanup)
    folder, sample, size = Path(scratch.name) / "data", [], 0
    folder.mkdir()
    rng = np.random.default_rng(0)
    for file in range(FILES):  # every group has rows in every file
        frame = pd.DataFrame(rng.normal(size=(FILE_ROWS, 6)), columns=["y", *data.names(5)])
        frame = frame.assign(y=frame.y + frame.x0, g=rng.integers(GROUPS, size=FILE_ROWS))
        frame.to_parquet(folder / f"part.{file}.parquet", use_dictionary=False, compression=None)
        sample.append(frame[frame.g < 50])
        size += frame.memory_usage().sum()
    sample = pd.concat(sample)

    def start():
        # A cluster for each run, with its start inside the timing, so that none outlives it.
        return LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=1,
            memory_limit=f"{LIMIT_MB}MB",
            host="127.0.0.1",
            dashboard_address=None,
            local_directory=scratch.name,
            silence_logs=40,
        )

    def run():
        with dask.config.set(SMALL_WORKERS), start() as cluster, Client(cluster) as client:
            started, before = time.perf_counter(), set(client.nthreads())
            lazy = tm.batch_fit(dd.read_parquet(folder), FORMULA, by="g", output="tidy")
            table = lazy.compute()
            table.attrs["lost"] = len(before - set(client.nthreads()))
            table.attrs["seconds"] = time.perf_counter() - started
        return table

    def note(table):
        assert table.g.nunique() == GROUPS
        return (
            f"{size / 1e6:,.0f} MB in the columns used; {WORKERS} workers of {LIMIT_MB} MB; "
            f"{table.attrs['lost']} restarted; {table.attrs['seconds']:.1f} s once they were up"
        )

    loop = Peer(
        "statsmodels loop, data in memory",
        lambda: _loop(smf.ols, sample, FORMULA),
        _same_estimates,
        scale=GROUPS / 50,
    )
    return Case(run, [loop], note)
