"""Skip the docstring examples whose extra is not installed, and keep tests' figures apart."""

import sys
from importlib.util import find_spec

import pytest

NEEDS = {"tidymodels_py/plots": "matplotlib", "tidymodels_py/report": "great_tables"}
collect_ignore = [path for path, module in NEEDS.items() if find_spec(module) is None]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
