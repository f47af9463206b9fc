"""A result of each of statsmodels' models that is reported as it is, on simulated data."""

import functools
import warnings

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.base.model import GenericLikelihoodModel
from statsmodels.discrete import conditional_models, truncated_model
from statsmodels.gam.api import BSplines, GLMGam
from statsmodels.genmod.qif import QIF
from statsmodels.imputation import mice
from statsmodels.othermod.betareg import BetaModel
from statsmodels.regression.rolling import RollingOLS
from statsmodels.tsa import api as tsa


def _data(rows=240):
    rng = np.random.default_rng(3)
    x, w, k = rng.normal(size=rows), rng.uniform(1, 2, rows), rng.choice(list("abc"), rows)
    y = 1 + x / 2 + (k == "b") + rng.normal(size=rows)
    rate = np.exp(0.8 + 0.3 * x) * rng.gamma(4, 1 / 4, rows)
    columns = {"x": x, "w": w, "k": k, "y": y, "id": np.arange(rows) // 8, "event": (y > 1.3) * 1}
    columns["count"] = rng.poisson(rate * w) * (rng.uniform(size=rows) > w / 5)
    columns["share"] = rng.beta(5 * np.exp(x / 3), 6)
    columns["series"] = 0.4 * x + pd.Series(rng.normal(size=rows)).ewm(alpha=0.5).mean().to_numpy()
    return pd.DataFrame(columns).assign(code=np.digitize(y, [0.7, 1.8]), time=np.exp(-y))


D = _data()
QUIET = {"disp": 0, "maxiter": 500}
F = "count ~ x + k"
POISSON = sm.families.Poisson


class Laplace(GenericLikelihoodModel):
    """A user's own likelihood."""

    def loglikeobs(self, params):
        return -np.logaddexp(*np.outer([1, -1], self.endog - self.exog @ params))


def _mice():
    np.random.seed(0)  # noqa: NPY002 (statsmodels draws from the global state)
    gaps = D[["y", "x", "w"]].assign(x=D.x.mask(D.index % 7 == 0))
    return mice.MICE("y ~ x + w", sm.OLS, mice.MICEData(gaps)).fit(1, 3)


def _gam():
    smooth = BSplines(D[["x"]], df=[6], degree=[3])
    return GLMGam.from_formula("count ~ k", D, smoother=smooth, alpha=2.0, family=POISSON()).fit()


def _inflated(model, **options):
    inflation = sm.add_constant(D[["w"]])
    return model.from_formula(F, D, exog_infl=inflation, **options).fit(**QUIET)


MAKERS = {
    "zip": lambda: _inflated(sm.ZeroInflatedPoisson, exposure=D.w),
    "zinb": lambda: _inflated(sm.ZeroInflatedNegativeBinomialP),
    "zigp": lambda: sm.ZeroInflatedGeneralizedPoisson.from_formula(F, D).fit(**QUIET),
    "hurdle": lambda: truncated_model.HurdleCountModel.from_formula(F, D).fit(**QUIET),
    "hurdle_nb": lambda: truncated_model.HurdleCountModel.from_formula(F, D, dist="negbin").fit(
        **QUIET
    ),
    "truncated": lambda: truncated_model.TruncatedLFPoisson.from_formula(F, D[D["count"] > 0]).fit(
        **QUIET
    ),
    "truncated_nb": lambda: truncated_model.TruncatedLFNegativeBinomialP.from_formula(
        F, D[D["count"] > 0]
    ).fit(**QUIET),
    "generalised_poisson": lambda: sm.GeneralizedPoisson.from_formula(F, D).fit(**QUIET),
    "nbp": lambda: sm.NegativeBinomialP.from_formula(F, D, exposure=D.w).fit(**QUIET),
    "beta": lambda: BetaModel.from_formula("share ~ x + k", D, exog_precision_formula="w").fit(
        disp=0
    ),
    "clogit": lambda: conditional_models.ConditionalLogit.from_formula(
        "event ~ 0 + x + w", D, groups="id"
    ).fit(**QUIET),
    "cpoisson": lambda: conditional_models.ConditionalPoisson.from_formula(
        "count ~ 0 + x", D, groups="id"
    ).fit(**QUIET),
    "cmnlogit": lambda: conditional_models.ConditionalMNLogit(
        D.code[:90], D[["x", "w"]][:90], groups=np.arange(90) // 3
    ).fit(disp=0),
    "glsar": lambda: sm.GLSAR.from_formula("series ~ x", D, rho=2).iterative_fit(5),
    "gam": _gam,
    "ordinal_gee": lambda: smf.ordinal_gee("code ~ 0 + x", "id", D).fit(),
    "nominal_gee": lambda: smf.nominal_gee("code ~ x", "id", D).fit(),
    "qif": lambda: QIF.from_formula("y ~ x", "id", D).fit(),
    "own": lambda: Laplace.from_formula("y ~ x", D).fit(disp=0),
    "lasso": lambda: smf.ols("y ~ x + k + w", D).fit_regularized(alpha=0.1),
    "lasso_refit": lambda: smf.ols("y ~ x + k + w", D).fit_regularized(alpha=0.1, refit=True),
    "ridge": lambda: smf.ols("y ~ x + k", D).fit_regularized(alpha=0.1, L1_wt=0),
    "glm_lasso": lambda: smf.glm(F, D, family=POISSON()).fit_regularized(alpha=0.1),
    "logit_l1": lambda: smf.logit("event ~ x + k", D).fit_regularized(alpha=6, disp=0),
    "nb_l1": lambda: smf.negativebinomial(F, D).fit_regularized(alpha=1, disp=0),
    "zip_l1": lambda: sm.ZeroInflatedPoisson.from_formula(F, D).fit_regularized(alpha=1, disp=0),
    "mnlogit_l1": lambda: smf.mnlogit("code ~ x", D).fit_regularized(alpha=1, disp=0),
    "cox_lasso": lambda: smf.phreg("time ~ x + w", D).fit_regularized(alpha=0.05),
    "glm_constrained": lambda: smf.glm(F, D, family=POISSON()).fit_constrained("x = 0.3"),
    "logit_constrained": lambda: smf.logit("event ~ x + w", D).fit_constrained("x = w", disp=0),
    "mice": _mice,
    "bayes": lambda: sm.BinomialBayesMixedGLM.from_formula(
        "event ~ x", {"id": "0 + C(id)"}, D
    ).fit_vb(),
    "arima": lambda: tsa.ARIMA(D.series, D[["x"]], order=(1, 0, 1)).fit(),
    "sarimax": lambda: tsa.SARIMAX(D.series, order=(1, 1, 0), seasonal_order=(1, 0, 0, 4)).fit(
        disp=0
    ),
    "autoreg": lambda: tsa.AutoReg(D.series, 2).fit(),
    "ardl": lambda: tsa.ARDL(D.series, 1, D[["x"]], 1).fit(),
    "uecm": lambda: tsa.UECM(D.series, 2, D[["x"]], 1).fit(),
    "structural": lambda: tsa.UnobservedComponents(D.series, "llevel").fit(disp=0),
    "ets": lambda: tsa.ETSModel(D.series).fit(disp=0),
    "holt": lambda: tsa.Holt(D.series, initialization_method="estimated").fit(),
    "markov": lambda: tsa.MarkovRegression(D.series[:80], 2).fit(),
    "var": lambda: tsa.VAR(D[["series", "y"]]).fit(1),
    "varmax": lambda: tsa.VARMAX(D[["series", "y"]][:60]).fit(disp=0),
    "vecm": lambda: tsa.VECM(D[["series", "y"]].cumsum(), deterministic="ci").fit(),
    "recursive": lambda: sm.RecursiveLS.from_formula("y ~ x", D).fit(),
    "rolling": lambda: RollingOLS.from_formula("y ~ x", data=D[:24], window=20).fit(),
}


@functools.cache
def result_of(name):
    with warnings.catch_warnings(action="ignore"):
        return MAKERS[name]()
