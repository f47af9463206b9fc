"""Write the table of docs/models.md by trying each function: ``python docs/make_models.py``."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.miscmodels.ordinal_model import OrderedModel

import tidymodels_py as tm
from tidymodels_py.errors import UnsupportedModelError

PAGE = Path(__file__).with_name("models.md")
TABLE = re.compile(r"(?<=<!-- made by make_models.py -->\n)(\|.*\n)*")
FUNCTIONS = [
    *("tidy", "glance", "augment", "regression_table", "vif", "predictions"),
    *("average_predictions", "average_effects", "binned_residuals", "anova", "drop1"),
    *("sensitivity", "iia_test"),
]


def _data(rows: int = 150) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    x, z, id_ = rng.normal(size=rows), rng.choice(["a", "b"], rows), np.arange(rows) % 15
    y = x / 2 + id_ / 5 + rng.normal(size=rows)
    columns = {"x": x, "z": z, "id": id_, "y": y, "time": np.exp(y), "event": (y > 1) * 1}
    count, grade = rng.negative_binomial(2, 0.4, rows), pd.qcut(y, 3, labels=["lo", "mid", "hi"])
    return pd.DataFrame({**columns, "count": count, "grade": grade, "code": grade.codes})


def examples() -> dict[str, Any]:
    """Return a fitted model of each type."""
    d = _data()
    fit = functools.partial(tm.fit, d)
    return {
        '`model="ols"`': fit("y ~ x + z"),
        '`model="glm"`': fit("event ~ x + z", family="binomial"),
        '`model="one_vs_rest"`': fit("grade ~ x + z", model="one_vs_rest"),
        '`model="mnlogit"`': fit("grade ~ x + z", model="mnlogit"),
        '`model="ordinal"`': fit("grade ~ x + z", model="ordinal"),
        "A callable `model`": fit("y ~ x + z", model=smf.ols),
        "OLS": smf.ols("y ~ x + z", d).fit(),
        "WLS": smf.wls("y ~ x + z", d, weights=d.id + 1).fit(),
        "GLM": smf.glm("count ~ x + z", d, family=sm.families.Poisson()).fit(),
        "Logit": smf.logit("event ~ x + z", d).fit(disp=0),
        "Probit": smf.probit("event ~ x + z", d).fit(disp=0),
        "Poisson": smf.poisson("count ~ x + z", d).fit(disp=0),
        "MNLogit": smf.mnlogit("code ~ x + z", d).fit(disp=0),
        "OrderedModel": OrderedModel.from_formula("grade ~ x + z", d).fit(method="bfgs", disp=0),
        "NegativeBinomial": smf.negativebinomial("count ~ x + z", d).fit(disp=0),
        "GLS": smf.gls("y ~ x + z", d, sigma=d.id + 1.0).fit(),
        "RLM": smf.rlm("y ~ x + z", d).fit(),
        "QuantReg": smf.quantreg("y ~ x + z", d).fit(),
        "GEE": smf.gee("y ~ x + z", "id", d).fit(),
        "MixedLM": smf.mixedlm("y ~ x + z", d, groups="id").fit(),
        "PHReg": smf.phreg("time ~ x + z", d, status=d.id % 4 > 0).fit(),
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
