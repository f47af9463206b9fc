"""Seeded frames for the benchmarks. Rows come shuffled, as they do from a database."""

import numpy as np
import pandas as pd


def names(count: int) -> list[str]:
    """Return the predictors' names."""
    return [f"x{i}" for i in range(count)]


def formula(outcome: str, count: int) -> str:
    """Return the formula with all the predictors."""
    return f"{outcome} ~ {' + '.join(names(count))}"


def frame(rows: int, predictors: int, groups: int = 1, seed: int = 0) -> pd.DataFrame:
    """Return predictors, a key ``g``, and outcomes ``y``, ``event``, ``count`` and ``choice``."""
    rng = np.random.default_rng(seed)
    columns = {name: rng.normal(size=rows) for name in names(predictors)}
    slopes = rng.normal(size=(2, predictors))
    slopes /= np.linalg.norm(slopes, axis=1, keepdims=True)
    first, second = slopes @ np.array(list(columns.values()))
    utilities = np.stack([0 * first, 0.7 * first, 0.7 * second]) + rng.gumbel(size=(3, rows))
    return pd.DataFrame(
        {
            "g": rng.integers(groups, size=rows),
            **columns,
            "y": 1 + first + rng.normal(size=rows),
            "event": (first + rng.logistic(size=rows) > 0).astype(float),
            "count": rng.poisson(np.exp(0.5 + 0.5 * first)).astype(float),
            "choice": utilities.argmax(axis=0),
        }
    )


def messy_frame(rows: int, groups: int, seed: int = 1) -> pd.DataFrame:
    """Return text keys, a text predictor, a skewed one, and 3% gaps in two columns."""
    rng, data = np.random.default_rng(seed), frame(rows, 3, groups, seed)
    data["g"] = np.array([f"store {i:05d}" for i in range(groups)], dtype=object)[data["g"]]
    data["region"] = np.array(["east", "north", "south"], dtype=object)[rng.integers(3, size=rows)]
    data["z"] = rng.lognormal(size=rows)
    for name in ("x1", "y"):
        data.loc[rng.random(rows) < 0.03, name] = np.nan
    return data
