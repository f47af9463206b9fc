"""Write the tables of docs/models.md by trying each function: ``python docs/make_models.py``.

The row of a library that is not installed stays as it is.
"""

import re
import runpy
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import statsmodels.formula.api as smf

import tidymodels_py as tm
from tidymodels_py.adapters.statsmodels.registry import WITH_ROWS
from tidymodels_py.errors import UnsupportedModelError
from tidymodels_py.models import MODEL_TYPES

PAGE = Path(__file__).with_name("models.md")
TABLE = re.compile(r"(?<=<!-- made by make_models.py -->\n)(\|.*\n)*")
EXAMPLES = runpy.run_path(str(PAGE.parents[1] / "tests" / "models" / "examples.py"))
DATA = EXAMPLES["DATA"]

WITHOUT_ROWS: dict[str, Callable[[Any], Any]] = {
    "tidy": tm.tidy,
    "glance": tm.glance,
    "augment": lambda model: tm.augment(model, DATA),
    "newdata=": lambda model: tm.augment(model, newdata=DATA),
    "regression_table": lambda model: tm.regression_table([model], output="frame"),
}
NEEDING_ROWS = [
    *("vif", "predictions", "average_predictions", "average_effects", "binned_residuals"),
    *("anova", "drop1", "sensitivity", "iia_test"),
]
FUNCTIONS = {name: call for name, call in WITHOUT_ROWS.items() if name != "newdata="}
FUNCTIONS.update({name: getattr(tm, name) for name in NEEDING_ROWS})


def _mark(call: Callable[[Any], Any], model: Any) -> str:
    try:
        return "✓" if len(call(model)) else ""
    except UnsupportedModelError:
        return ""


def _line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |\n"


def _table(makers: Mapping[str, Any], functions: Mapping[str, Any], text: str) -> str:
    lines = [_line("Object", *(f"`{name}`" for name in functions))]
    lines.append(_line("---", *(":-:" for _ in functions)))
    for label, make in makers.items():
        try:
            model = make(DATA)
        except ModuleNotFoundError:
            lines += re.findall(rf"^\| {re.escape(label)} \|[ ✓|]*\n", text, re.MULTILINE)[:1]
        else:
            lines.append(_line(label, *(_mark(call, model) for call in functions.values())))
    return "".join(lines)


def page() -> str:
    """Return the page's text, with the tables as the code makes them."""
    native, adapted = EXAMPLES["NATIVE"], EXAMPLES["ADAPTED"]
    with_rows = {f'`model="{name}"`': native[name].fit for name in MODEL_TYPES}
    with_rows["A callable that returns one of those below"] = lambda data: tm.fit(
        data, "y ~ x + z", model=smf.ols
    )
    with_rows.update({name: adapted[name] for name, _ in WITH_ROWS})
    others = {name: make for name, make in adapted.items() if name not in with_rows}
    text = PAGE.read_text(encoding="utf-8")
    with warnings.catch_warnings(action="ignore"):
        tables = iter([_table(with_rows, FUNCTIONS, text), _table(others, WITHOUT_ROWS, text)])
    return TABLE.sub(lambda _: next(tables), text, count=2)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
