"""``python -m tidymodels_py`` prints three tables from the shipped data."""

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

from . import batch_fit, datasets, tidy


def show(code: str, table: pd.DataFrame) -> None:
    """Print a call and its result."""
    print(f">>> {code}\n{table.to_string(index=False, float_format='{:.3g}'.format)}\n")


def main() -> None:
    """Tidy a statsmodels fit, then fit by group and by formula."""
    mtcars = datasets.mtcars()
    model = smf.logit("am ~ wt", mtcars).fit(disp=0)
    show(
        'tidy(smf.logit("am ~ wt", mtcars).fit()).assign(odds_ratio=lambda d: np.exp(d.estimate))',
        tidy(model).assign(odds_ratio=lambda d: np.exp(d.estimate)),
    )
    shown = ["formula", "r_squared", "sigma", "p_value", "aic", "nobs", "fit_status"]
    formula = "mpg ~ hp + wt + disp + carb"
    by_group = mtcars.groupby("cyl").pipe(batch_fit, formula)
    show(f'mtcars.groupby("cyl").pipe(batch_fit, "{formula}")', by_group[["cyl", *shown]])
    formulas = ["mpg ~ cyl", "mpg ~ cyl + wt", "mpg ~ cyl + wt + carb"]
    show(f"batch_fit(mtcars, {formulas})", batch_fit(mtcars, formulas)[shown])


if __name__ == "__main__":
    main()
