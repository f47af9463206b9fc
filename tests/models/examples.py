"""An example of each type of model, for the contract test. A new type needs one line here."""

import numpy as np
import pandas as pd

import tidymodels_py as tm


def _simulated(rows=360):
    rng = np.random.default_rng(11)
    x, u, z = rng.normal(size=rows), rng.normal(size=rows), rng.choice(["a", "b", "c"], rows)
    id_ = np.arange(rows) // 3 % 12
    eta = x / 2 + (z == "b") / 2 + rng.normal(size=12)[id_] / 1.5
    y, time = eta + rng.normal(size=rows), rng.exponential(np.exp(-eta))
    return pd.DataFrame(
        {
            "g": np.arange(rows) % 3,  # the groups of a batch
            "id": id_,  # clusters, of which each group has all
            "x": x,
            "z": z,
            "u": u,
            "instrument": u + rng.normal(size=rows) / 2,
            "w": rng.integers(1, 4, rows),  # weights
            "y": y,
            "positive": np.exp(y / 2),
            "censored": np.maximum(y, 0),
            "event": (eta + rng.logistic(size=rows) > 0).astype(int),
            "count": rng.poisson(np.exp(eta) * rng.gamma(1.5, size=rows)),
            "grade": pd.qcut(eta + rng.logistic(size=rows), 3, labels=["low", "mid", "high"]),
            "time": time,
        },
        index=np.arange(rows)[::-1] * 2,
    )


DATA = _simulated()


class Example:
    """A formula that has `x` and `z` as terms, and the options of `fit`."""

    def __init__(self, formula, **options):
        self.formula, self.options = formula, options

    def fit(self, data=DATA, formula=None, **options):
        return tm.fit(data, formula or self.formula, **self.options | options)


#: By the name in `MODEL_TYPES`, and after a comma what sets a further example apart.
NATIVE = {
    "ols": Example("y ~ x + z"),
    "glm": Example("event ~ x + z", family="binomial"),
    "glm, poisson": Example("count ~ x + z", family="poisson"),
    "glm, gamma": Example("positive ~ x + z", family="gamma", link="log"),
    "glm, quasipoisson": Example("count ~ x + z", family="quasipoisson"),
    "mnlogit": Example("grade ~ x + z", model="mnlogit"),
    "one_vs_rest": Example("grade ~ x + z", model="one_vs_rest"),
    "ordinal": Example("grade ~ x + z", model="ordinal"),
}
