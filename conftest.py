"""Skip the docstring examples of the parts whose extra is not installed."""

from importlib.util import find_spec

NEEDS = {
    "tidymodels_py/plots": "matplotlib",
    "tidymodels_py/report": "great_tables",
    "tidymodels_py/distributed.py": "distributed",
}
collect_ignore = [path for path, module in NEEDS.items() if find_spec(module) is None]
