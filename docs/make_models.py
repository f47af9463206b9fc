"""Write the table of docs/models.md by trying each function: ``python docs/make_models.py``."""

import re
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import statsmodels.formula.api as smf

import tidymodels_py as tm
from tidymodels_py.adapters.statsmodels.registry import WITH_ROWS
from tidymodels_py.errors import UnsupportedModelError
from tidymodels_py.models import MODEL_TYPES

PAGE = Path(__file__).with_name("models.md")
TABLE = re.compile(r"(?<=<!-- made by make_models.py -->\n)(\|.*\n)*")
FUNCTIONS = [
    *("tidy", "glance", "augment", "regression_table", "vif", "predictions"),
    *("average_predictions", "average_effects", "binned_residuals", "anova", "drop1"),
    *("sensitivity", "iia_test"),
]


def examples() -> dict[str, Any]:
    """Return a fitted model of each type, from the contract test's examples."""
    given = runpy.run_path(str(PAGE.parents[1] / "tests" / "models" / "examples.py"))
    data, native, adapted = given["DATA"], given["NATIVE"], given["ADAPTED"]
    return {
        **{f'`model="{name}"`': native[name].fit() for name in MODEL_TYPES},
        "A callable `model`": tm.fit(data, "y ~ x + z", model=smf.ols),
        **{name: adapted[name](data) for name, _ in WITH_ROWS},
    }


def _works(name: str, model: Any) -> bool:
    call: Callable[..., pd.DataFrame] = getattr(tm, name)
    try:
        return len(call(model, output="frame") if name == "regression_table" else call(model)) > 0
    except UnsupportedModelError:
        return False


def page() -> str:
    """Return the page's text, with the table as the code makes it."""
    rows = [["Model", *(f"`{name}`" for name in FUNCTIONS)], ["---"] + [":-:"] * len(FUNCTIONS)]
    for label, model in examples().items():
        rows.append([label, *("✓" if _works(name, model) else "" for name in FUNCTIONS)])
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return TABLE.sub(lambda _: table, PAGE.read_text(encoding="utf-8"), count=1)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
