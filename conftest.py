"""Make our warnings errors, skip examples whose extra is absent, and close tests' figures."""

import sys
from importlib.util import find_spec

import pytest

NEEDS = {"tidymodels_py/plots": "matplotlib", "tidymodels_py/report": "great_tables"}
collect_ignore = [path for path, module in NEEDS.items() if find_spec(module) is None]


def pytest_configure(config):
    # In pyproject.toml, this would import the package before coverage starts to measure.
    config.addinivalue_line("filterwarnings", "error::tidymodels_py.TidyModelsWarning")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
