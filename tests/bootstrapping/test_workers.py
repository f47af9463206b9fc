"""A bootstrap with `prepare` gives the same result in other processes."""

import os

import joblib
import pytest
from pandas.testing import assert_frame_equal

import tidymodels_py as tm
from tidymodels_py.callables import schedule


def matched_bootstrap(folder, n_jobs):
    def prepare(rows):
        (folder / str(os.getpid())).touch()
        return tm.match_propensity(rows, "A ~ x1 + x2", caliper=0.25)

    data = tm.datasets.exposure().head(400)
    boot = tm.bootstrap(data, "x1 ~ A", prepare=prepare, times=110, seed=1, n_jobs=n_jobs)
    return boot.replicates.tidy(), {int(path.name) for path in folder.iterdir()}


@pytest.mark.slow
def test_processes(tmp_path, monkeypatch):
    for name in ("WORTH_WORKERS", "PIECE_SECONDS"):
        monkeypatch.setattr(schedule, name, 1e-9)
    here, _ = matched_bootstrap(tmp_path, 1)
    there, workers = matched_bootstrap(tmp_path, 2)
    assert_frame_equal(here, there, check_exact=True)
    assert workers - {os.getpid()}


@pytest.mark.slow
def test_the_dask_backend(tmp_path):
    distributed = pytest.importorskip("distributed")
    here, _ = matched_bootstrap(tmp_path, 1)
    options = {"n_workers": 1, "threads_per_worker": 2, "silence_logs": 50}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(host="127.0.0.1", dashboard_address=None, **options) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        there, workers = matched_bootstrap(tmp_path, -1)
        assert workers & set(client.run(os.getpid).values())
    assert_frame_equal(here, there, check_exact=True)
