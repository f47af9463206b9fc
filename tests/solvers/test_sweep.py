"""Least squares from one sweep over scattered rows agrees with fits of the collected rows."""

import numpy as np
import pandas as pd
import pytest

import tidymodels_py as tm
from tidymodels_py.solvers import least_squares, sweep


def scattered(seed):
    """Return groups of 1 to 60 rows, with gaps, a far mean and some hard groups."""
    rng = np.random.default_rng(seed)
    g = rng.permutation(np.repeat(np.arange(120), rng.integers(1, 60, 120)))
    d = pd.DataFrame(rng.normal(size=(len(g), 4)), columns=["a", "b", "y", "z"]).assign(g=g)
    d["a"] += 1e7
    d["f"] = rng.choice(["p", "q", "r"], len(g), p=[0.6, 0.35, 0.05])
    d.loc[g == 1, "b"] = 3.0
    d.loc[g == 2, "b"] = d.a - 1e7
    d.loc[g == 3, "y"] = 2 * d.b
    d.loc[g == 4, "y"] = 0.1
    d.loc[g == 5, "b"] = np.inf
    d.loc[g == 6, "b"] *= 1e160
    d.loc[g == 7, "y"] = np.nan
    d.loc[rng.random(len(g)) < 0.05, "b"] = np.nan
    return d


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.filterwarnings("ignore::tidymodels_py.DataWarning")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "formulas",
    [
        "y ~ a + b",
        "y ~ 1",
        "y ~ 0 + b + z",
        "y ~ b * f + offset(z)",
        ["y ~ a + b", "z ~ a + b"],
        ["y ~ b", "y ~ b + z", "y ~ 0 + b"],
    ],
)
def test_a_sweep_gives_the_fits_of_the_collected_rows(monkeypatch, seed, formulas):
    def fitted(**options):
        return tm.fit(scattered(seed).groupby("g"), formulas, **options)

    collected, sweeps = fitted(), []
    monkeypatch.setattr(sweep, "_TILE", 256)
    monkeypatch.setattr(least_squares, "sweep", lambda *a: sweeps.append(1) or sweep.sweep(*a))
    swept = fitted()
    assert sweeps
    for verb in (tm.tidy, tm.glance):
        ours, theirs = verb(swept), verb(collected)
        pd.testing.assert_frame_equal(ours[ours.g != 3], theirs[theirs.g != 3], rtol=1e-7)
    pd.testing.assert_frame_equal(fitted(n_jobs=1).tidy(), swept.tidy(), check_exact=True)
