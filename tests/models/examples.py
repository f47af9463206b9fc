"""An example of each type of model, for the contract test. A new type needs one line here."""

from importlib import import_module

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from sklearn import cluster, decomposition, ensemble, linear_model, model_selection, neighbors
from statsmodels.discrete.conditional_models import ConditionalLogit
from statsmodels.discrete.truncated_model import HurdleCountModel
from statsmodels.duration.survfunc import CumIncidenceRight
from statsmodels.gam.api import BSplines, GLMGam
from statsmodels.imputation.mice import MICE, MICEData
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.othermod.betareg import BetaModel
from statsmodels.regression.rolling import RollingOLS
from statsmodels.stats.inter_rater import cohens_kappa
from statsmodels.stats.mediation import MediationResults
from statsmodels.stats.meta_analysis import combine_effects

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
            "year": np.arange(rows) // 36 * 3 + np.arange(rows) % 3,  # once in each cluster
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
    "negative_binomial": Example("count ~ x + z", family="negative_binomial"),
    "firth": Example("event ~ x + z", model="firth"),
    "mnlogit": Example("grade ~ x + z", model="mnlogit"),
    "one_vs_rest": Example("grade ~ x + z", model="one_vs_rest"),
    "ordinal": Example("grade ~ x + z", model="ordinal"),
    "absorbed": Example("y ~ x + z | id"),
    "absorbed, poisson": Example("count ~ x + z | id", family="poisson"),
    "two_stage": Example("y ~ x + z | u ~ instrument"),
    "two_stage, absorbed": Example("y ~ x + z | id | u ~ instrument"),
    "mixed": Example("y ~ x + z + (1 | id)"),
    # With Efron's ties, a row of weight 2 is not the same as two rows.
    "cox": Example("Surv(time, event) ~ x + z", ties="breslow"),
}

QUIET = {"disp": 0, "maxiter": 500}


def _cells(d):
    return pd.crosstab(d.x > 0, d.event).to_numpy()


def _series(d, columns="y"):
    return d[columns].reset_index(drop=True)


def _beta(d):
    return BetaModel.from_formula("I(positive / (1 + positive)) ~ x + z", d).fit(**QUIET)


def _matched(d):
    pairs = np.arange(len(d))
    return ConditionalLogit(pairs % 2, d[["x"]].to_numpy(), groups=pairs // 2).fit()


def _gam(d):
    return GLMGam.from_formula("y ~ z", d, smoother=BSplines(d[["x"]], [5], [3])).fit()


def _mediation(d):
    draws = d[["x", "y", "u", "instrument"]].to_numpy().T[:, None]
    return MediationResults(draws[:2], draws[2:])


def _penalised_mixed(d):
    model = sm.MixedLM(d.y.to_numpy(), sm.add_constant(d.x.to_numpy()), d.id.to_numpy())
    return model.fit_regularized(alpha=1.0, maxit=2)


def _posterior(d):
    model = sm.BinomialBayesMixedGLM.from_formula("event ~ x", {"id": "0 + C(id)"}, d)
    size = model.k_fep + model.k_vcp + model.k_vc
    return model.fit_vb(np.zeros(size), np.full(size, 0.5))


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
    "ZeroInflatedPoisson": lambda d: sm.ZeroInflatedPoisson.from_formula("count ~ x + z", d).fit(
        **QUIET
    ),
    "HurdleCountModel": lambda d: HurdleCountModel.from_formula("count ~ x + z", d).fit(**QUIET),
    "GeneralizedPoisson": lambda d: sm.GeneralizedPoisson.from_formula("count ~ x + z", d).fit(
        **QUIET
    ),
    "BetaModel": _beta,
    "GLMGam": _gam,
    "GLSAR": lambda d: sm.GLSAR.from_formula("y ~ x + z", d).iterative_fit(),
    "fit_regularized": lambda d: smf.ols("y ~ x + z", d).fit_regularized(alpha=0.01, L1_wt=0),
    "fit_constrained": lambda d: sm.GLM(d.y, d[["x", "u", "w"]]).fit_constrained("x = u"),
    "MixedLM, penalised": _penalised_mixed,
    "ConditionalLogit": _matched,
    "NominalGEE": lambda d: smf.nominal_gee("w ~ x", "id", d).fit(),
    "BinomialBayesMixedGLM": _posterior,
    "MICE": lambda d: MICE("y ~ x", sm.OLS, MICEData(d[["y", "x"]])).fit(0, 2),
    "RollingOLS": lambda d: RollingOLS.from_formula("y ~ x", data=d, window=len(d)).fit(),
    "ARIMA": lambda d: sm.tsa.ARIMA(_series(d), order=(1, 0, 0)).fit(),
    "ExponentialSmoothing": lambda d: sm.tsa.ExponentialSmoothing(_series(d)).fit(),
    "VAR": lambda d: sm.tsa.VAR(_series(d, ["y", "x"])).fit(1),
    "VECM": lambda d: sm.tsa.VECM(_series(d, ["y", "x"]).cumsum()).fit(),
    "get_prediction": lambda d: smf.ols("y ~ x", d).fit().get_prediction(d[:3]),
    "seasonal_decompose": lambda d: sm.tsa.seasonal_decompose(d.y, period=3),
    "SurvfuncRight": lambda d: sm.SurvfuncRight(d.time, d.event),
    "CumIncidenceRight": lambda d: CumIncidenceRight(d.time, d.w - 1),
    "Table2x2": lambda d: sm.stats.Table2x2(_cells(d)),
    "StratifiedTable": lambda d: sm.stats.StratifiedTable([_cells(g) for _, g in d.groupby("z")]),
    "cohens_kappa": lambda d: cohens_kappa(_cells(d)),
    "combine_effects": lambda d: combine_effects(d.y.to_numpy(), 1 / d.w.to_numpy()),
    "Mediation": _mediation,
    "statsmodels' PCA": lambda d: sm.PCA(d[["x", "y", "u"]]),
    "MANOVA": lambda d: sm.MANOVA.from_formula("y + u ~ x + z", d).mv_test(),
    "acorr_ljungbox": lambda d: sm.stats.acorr_ljungbox(d.y, 2),
    "odds_ratio": lambda d: stats.contingency.odds_ratio(_cells(d)),
    "stats.bootstrap": lambda d: stats.bootstrap((d.y,), np.mean, n_resamples=99, random_state=1),
    "theilslopes": lambda d: stats.theilslopes(d.y, d.x),
    "get_margeff": lambda d: smf.logit("event ~ x + z", d).fit(disp=0).get_margeff(),
    "t_test": lambda d: smf.ols("y ~ x + z", d).fit().t_test("x = 1"),
    "anova_lm": lambda d: sm.stats.anova_lm(smf.ols("y ~ x + z", d).fit()),
    "anova_lm by group": lambda d: d.groupby(d.z.rename("model"))[["y", "x"]].apply(
        lambda g: sm.stats.anova_lm(smf.ols("y ~ x", g).fit())
    ),
    "ttest_1samp": lambda d: stats.ttest_1samp(d.y, 0),
    "linregress": lambda d: stats.linregress(d.x, d.y),
}


def _feols(formula, data):
    return import_module("pyfixest").feols(formula, data)


def _linearmodels(name, formula, data):
    return getattr(import_module("linearmodels"), name).from_formula(formula, data).fit()


def _lifelines(name, *arguments, **options):
    return getattr(import_module("lifelines"), name)().fit(*arguments, **options)


def _panel(data):
    return data.set_index(["id", "year"])


def _line(data):
    return import_module("lmfit.models").LinearModel().fit(data.y, x=data.x)


def _minimum(data):
    start = import_module("lmfit").create_params(mean=0)
    return import_module("lmfit").minimize(lambda p: data.y - p["mean"].value, start)


X = ["x", "u"]
_FEW = {"n_estimators": 3, "random_state": 0}
_SEARCH = linear_model.Ridge(), {"alpha": [1, 10]}

#: These libraries are skipped where they are not installed.
ADAPTED |= {
    "Ridge": lambda d: linear_model.Ridge().fit(d[X], d.y),
    "LogisticRegression": lambda d: linear_model.LogisticRegression().fit(d[X], d.grade),
    "KNeighborsRegressor": lambda d: neighbors.KNeighborsRegressor().fit(d[X], d.y),
    "AdaBoostRegressor": lambda d: ensemble.AdaBoostRegressor(**_FEW).fit(d[X], d.y),
    "GridSearchCV": lambda d: model_selection.GridSearchCV(*_SEARCH).fit(d[X], d.y),
    "KMeans": lambda d: cluster.KMeans(2, n_init=1, random_state=0).fit(d[X]),
    "PCA": lambda d: decomposition.PCA().fit(d[X]),
    "feols": lambda d: _feols("y ~ x + z | id", d),
    "feols, several": lambda d: _feols("y ~ csw(x, z) | id", d),
    "PanelOLS": lambda d: _linearmodels("PanelOLS", "y ~ 1 + x + EntityEffects", _panel(d)),
    "IV2SLS": lambda d: _linearmodels("IV2SLS", "y ~ 1 + x + [u ~ instrument]", d),
    "SUR": lambda d: _linearmodels("SUR", {"a": "y ~ 1 + x", "b": "u ~ 1 + instrument"}, d),
    "CoxPHFitter": lambda d: _lifelines("CoxPHFitter", d, "time", "event", formula="x + z"),
    "WeibullAFTFitter": lambda d: _lifelines("WeibullAFTFitter", d, "time", "event", formula="x"),
    "WeibullFitter": lambda d: _lifelines("WeibullFitter", d.time, d.event),
    "KaplanMeierFitter": lambda d: _lifelines("KaplanMeierFitter", d.time, d.event),
    "logrank": lambda d: import_module("lifelines.statistics").pairwise_logrank_test(d.time, d.z),
    "lmfit.Model": _line,
    "lmfit.minimize": _minimum,
}
