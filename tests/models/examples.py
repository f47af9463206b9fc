"""An example of each type of model, for the contract test. A new type needs one line here."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.miscmodels.ordinal_model import OrderedModel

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
    "mixed": Example("y ~ x + z + (1 | id)"),
}

#: Other libraries' objects, each as a function of the data.
ADAPTED = {
    "OLS": lambda d: smf.ols("y ~ x + z", d).fit(),
    "WLS": lambda d: smf.wls("y ~ x + z", d, weights=d.w).fit(),
    "GLM": lambda d: smf.glm("count ~ x + z", d, family=sm.families.Poisson()).fit(),
    "Logit": lambda d: smf.logit("event ~ x + z", d).fit(disp=0),
    "Probit": lambda d: smf.probit("event ~ x + z", d).fit(disp=0),
    "Poisson": lambda d: smf.poisson("count ~ x + z", d).fit(disp=0),
    "MNLogit": lambda d: smf.mnlogit("w ~ x + z", d).fit(disp=0),
    "OrderedModel": lambda d: OrderedModel.from_formula("grade ~ x + z", d).fit(
        method="newton", disp=0
    ),
    "NegativeBinomial": lambda d: smf.negativebinomial("count ~ x + z", d).fit(disp=0),
    "GLS": lambda d: smf.gls("y ~ x + z", d, sigma=d.w.to_numpy(float)).fit(),
    "RLM": lambda d: smf.rlm("y ~ x + z", d).fit(),
    "QuantReg": lambda d: smf.quantreg("y ~ x + z", d).fit(),
    "GEE": lambda d: smf.gee("y ~ x + z", "id", d).fit(),
    "MixedLM": lambda d: smf.mixedlm("y ~ x + z", d, groups="id").fit(),
    "PHReg": lambda d: smf.phreg("time ~ x + z", d, status="event").fit(),
    "get_margeff": lambda d: smf.logit("event ~ x + z", d).fit(disp=0).get_margeff(),
    "t_test": lambda d: smf.ols("y ~ x + z", d).fit().t_test("x = 1"),
    "anova_lm": lambda d: sm.stats.anova_lm(smf.ols("y ~ x + z", d).fit()),
    "ttest_1samp": lambda d: stats.ttest_1samp(d.y, 0),
    "linregress": lambda d: stats.linregress(d.x, d.y),
}
