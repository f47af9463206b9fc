"""tidy, glance and augment on a finished statsmodels result, beside its own tables."""

import functools
import warnings

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

import tidymodels_py as tm

from .harness import Case, Peer, same, workload

SIZES = {"100 rows": 100, "1,000,000 rows": 1_000_000}
RIGHT = "a + b + c + d + k"


@functools.cache
def fitted(kind, rows):
    rng = np.random.default_rng(1)
    d = pd.DataFrame(rng.normal(size=(rows, 4)), columns=list("abcd"))
    d["k"] = pd.Categorical.from_codes(rng.integers(0, 4, rows), list("pqrs"))
    d["y"] = 0.3 * d.a - 0.2 * d.b + rng.logistic(size=rows)
    d["event"] = (d.y > 0).astype(float)
    if kind == "OLS":
        return smf.ols(f"y ~ {RIGHT}", d).fit(), d
    return smf.glm(f"event ~ {RIGHT}", d, family=sm.families.Binomial()).fit(), d


def first_time(result, call):
    """statsmodels remembers what it has computed, and a user asks for a table once."""

    def run():
        result._results._cache.clear()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return call(result)

    return run


def coefficients(result):
    columns = {"estimate": "params", "std_error": "bse", "statistic": "tvalues", "p": "pvalues"}
    table = pd.DataFrame({ours: getattr(result, theirs) for ours, theirs in columns.items()})
    return table.reset_index(names="term")


def statistics(result):
    linear = ("rsquared", "rsquared_adj", "fvalue", "f_pvalue", "ssr")
    own = linear if hasattr(result, "ssr") else ("deviance", "null_deviance")
    return pd.DataFrame([{n: getattr(result, n) for n in (*own, "llf", "aic", "df_resid", "nobs")}])


def influence(result, data):
    own = result.get_influence()
    columns = {"hat": own.hat_matrix_diag, "cooksd": own.cooks_distance[0]}
    return data.assign(fitted=result.fittedvalues, std_resid=own.resid_studentized, **columns)


def tidy_case(kind, rows):
    result = fitted(kind, rows)[0]

    def check(ours, theirs):
        same(ours[["estimate", "std_error"]], theirs.select_dtypes("number").iloc[:, :2], 1e-4)

    peers = [
        Peer("attributes", first_time(result, coefficients), check),
        Peer("summary2()", first_time(result, lambda r: r.summary2().tables[1]), check),
    ]
    return Case(first_time(result, tm.tidy), peers)


def glance_case(kind, rows):
    result = fitted(kind, rows)[0]
    peer = Peer("attributes", first_time(result, statistics), lambda a, b: same(a.log_lik, b.llf))
    return Case(first_time(result, tm.glance), [peer])


def augment_case(kind, rows):
    result, data = fitted(kind, rows)
    theirs = first_time(result, lambda r: influence(r, data))
    peer = Peer("get_influence()", theirs, lambda a, b: same(a[".cooksd"], b.cooksd, 1e-4))
    return Case(first_time(result, tm.augment), [peer])


for size, count in SIZES.items():
    for model in ("OLS", "logistic GLM"):
        for verb, case in {
            "tidy": tidy_case,
            "glance": glance_case,
            "augment": augment_case,
        }.items():
            build = functools.update_wrapper(functools.partial(case, model, count), case)
            workload(f"{verb}, {model}, {size}")(build)
