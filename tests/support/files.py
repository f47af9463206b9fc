"""The data sets and R's answers that the tests read."""

import json
from pathlib import Path

import pandas as pd

import tidymodels_py as tm

ROOT = Path(__file__).parents[2]


def dataset(name):
    """Return a data set of the package, or one in tests/data."""
    if name in tm.datasets.__all__:
        return getattr(tm.datasets, name)()
    return pd.read_csv(ROOT / "tests" / "data" / f"{name}.csv")


def r_answers(name):
    """Return what tests/fixtures/<name>.R wrote."""
    return json.loads((ROOT / "tests" / "fixtures" / f"{name}.json").read_text(encoding="utf-8"))
