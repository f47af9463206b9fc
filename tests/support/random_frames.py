"""Seeded frames with gaps, absent levels, tiny groups, odd indexes and odd dtypes."""

import numpy as np
import pandas as pd

#: The options of each kind of model, and its outcome in `random_frame`.
KINDS = {
    "ols": ("y", {}),
    "weighted": ("y", {"weights": "w", "offset": "o"}),
    "binomial": ("event", {"family": "binomial"}),
    "poisson": ("count", {"family": "poisson", "offset": "o"}),
    "gamma": ("size", {"family": "gamma", "weights": "w"}),
    "mnlogit": ("choice", {"model": "mnlogit"}),
}


def random_frame(seed, sizes=(1, 2, 4, 30, 55, 140)):
    rng = np.random.default_rng(seed)
    g = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    n = len(g)
    x, z = rng.normal(size=n), rng.integers(1, 120, n)
    f = rng.choice(list("abcd"), n)
    f[(g == 3) & (f == "a")] = "b"  # one group lacks the baseline, another a middle level
    f[(g == 4) & (f == "c")] = "d"
    eta = 0.5 * x + z / 200 + 0.4 * (f == "b") - 0.3
    frame = pd.DataFrame(
        {
            "g": g,
            "x": x,
            "z": z,
            "f": f,
            "flag": rng.random(n) < 0.5,
            "w": rng.integers(1, 5, n),
            "o": rng.normal(0, 0.2, n),
            "y": eta + rng.normal(size=n),
            "event": np.where(rng.logistic(eta) > 0, "yes", "no"),
            "count": rng.poisson(np.exp(eta + 1)),
            "size": rng.gamma(20, 1 / (20 * (3 + eta / 4))),
            "choice": np.array(["p", "q", "r"])[rng.gumbel(np.outer(eta, [0, 1, -1])).argmax(1)],
        }
    )
    frame["g"] = frame.g.astype(rng.choice(["int64", "str", "category"]))
    frame["z"] = frame.z.astype(rng.choice(["int8", "Int16", "float32", "object"]))
    frame["f"] = frame.f.astype(rng.choice(["object", "string", "category"]))
    frame["x"] = frame.x.astype(rng.choice(["float64", "Float64", "object"]))
    frame["flag"] = frame.flag.astype("boolean")
    for name in ("x", "f", "flag", "y", "event", "count", "choice", "w"):
        frame[name] = frame[name].mask(rng.random(n) < 0.03)
    frame.index = [
        pd.Index(rng.integers(0, 5, n)),
        pd.MultiIndex.from_arrays([g, g % 2]),
        pd.Index(rng.choice(["r", "s", None], n), name="x"),
        pd.to_datetime(rng.integers(0, 50, n), unit="D"),
    ][seed % 4]
    return frame
