"""Integer keys are grouped by counting, which must agree with pandas."""

import numpy as np
import pandas as pd
import pytest

import tidymodels_py as tm

KEYS = {
    "gaps": np.array([-3, 0, 2, 40]),
    "whole range of int8": np.array([-128, 0, 127], dtype=np.int8),
    "far apart": np.array([np.iinfo(np.int64).min, 5, np.iinfo(np.int64).max]),
    "near the top": np.iinfo(np.int64).max - np.array([0, 1, 3]),
}


@pytest.mark.parametrize("keys", KEYS.values(), ids=KEYS)
@pytest.mark.parametrize("sort", [True, False])
def test_group_means_are_those_of_pandas(keys, sort):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": rng.choice(keys, 300), "y": rng.normal(size=300)})
    grouped = data.groupby("g", sort=sort)
    table = tm.batch_fit(grouped, "y ~ .", output="tidy")
    ours = table[["g", "estimate"]].rename(columns={"estimate": "y"})
    pd.testing.assert_frame_equal(ours, grouped["y"].mean().reset_index())
