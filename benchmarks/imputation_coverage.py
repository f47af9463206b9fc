"""How often pooled 95% intervals hold the true slope, with 30% of a predictor missing."""

import itertools

import numpy as np
import pandas as pd
from scipy.special import expit

import tidymodels_py as tm

STUDIES, ROWS, TIMES, SLOPE = 2_000, 300, 20, 0.8


def studies(levels: bool, family: str, rng: np.random.Generator) -> pd.DataFrame:
    """Return the studies. The higher the outcome, the more often `x` is missing."""
    size = STUDIES * ROWS
    w = rng.normal(size=size)
    if levels:
        utilities = np.outer(w, [0, 0.5, -0.5]) + rng.gumbel(size=(size, 3))
        x = pd.Series(pd.Categorical.from_codes(utilities.argmax(axis=1), ["a", "b", "c"]))
        eta = SLOPE * (x == "b") - 0.5 * (x == "c") + w / 2
    else:
        x = pd.Series(w / 2 + rng.normal(size=size))
        eta = SLOPE * x + w / 2
    y = eta + rng.normal(size=size) if family == "gaussian" else 1 * (eta > rng.logistic(size=size))
    missing = rng.random(size) < expit((y - y.mean()) / y.std() - 1.02)
    return pd.DataFrame({"study": np.arange(size) // ROWS, "y": y, "w": w, "x": x.mask(missing)})


def covered(table: pd.DataFrame) -> str:
    """Return the share of the intervals that hold the slope."""
    slopes = table[table["term"].isin(["x", "x[T.b]"])]
    return f"{((slopes['conf_low'] < SLOPE) & (slopes['conf_high'] > SLOPE)).mean():.1%}"


def main() -> None:
    """Print the table of docs/pooling.md."""
    rng, wald = np.random.default_rng(1), {"conf_int": True, "conf_method": "wald"}
    print("| `x` | Model | `impute` and `pool` | One imputation | Mean or mode | Complete rows |")
    print("|---|---|---|---|---|---|")
    for levels, family in itertools.product([False, True], ["gaussian", "binomial"]):
        data, options = studies(levels, family, rng), {"formulas": "y ~ x + w", "family": family}
        copies = tm.fit(
            tm.impute(data, TIMES, rng, by="study"), by=["imputation", "study"], **options
        )
        tables = [
            tm.pool(copies),
            copies[1].tidy(**wald),
            tm.fit(data, by="study", impute="mean", **options).tidy(**wald),
            tm.fit(data, by="study", **options).tidy(**wald),
        ]
        names = ["Three levels" if levels else "A number"]
        names.append("Linear" if family == "gaussian" else "Logistic")
        print(f"| {' | '.join([*names, *map(covered, tables)])} |")


if __name__ == "__main__":
    main()
