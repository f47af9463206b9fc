"""What another library's result cannot give is refused with the reason."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.miscmodels.ordinal_model import OrderedModel

import tidymodels_py as tm
from tests.support.refusals import refusals
from tests.support.simulated import DATA
from tests.support.statsmodels_results import result_of


def library(name):
    return pytest.importorskip(name)


def panel(model, formula):
    return getattr(library("linearmodels"), model).from_formula(formula, PANEL).fit()


def curve(y=DATA.y, **options):
    def line(x, a=0.0, b=1.0):
        return a + b * x

    return library("lmfit").Model(line).fit(y, x=DATA.x, **options)


def search():
    searches, linear = library("sklearn.model_selection"), library("sklearn.linear_model")
    return searches.GridSearchCV(
        linear.Ridge(), {"alpha": [1]}, scoring=["r2", "explained_variance"], refit=False
    ).fit(X, DATA.y)


def two_offsets():
    model = smf.poisson("count ~ x", DATA.assign(v=DATA.w), offset=DATA.w.values).fit(disp=0)
    return tm.augment(model, newdata=DATA.assign(v=0.0))


def lost_clusters():
    groups = DATA.id.to_numpy(copy=True)
    result = smf.phreg("time ~ x", DATA, status="event").fit(groups=groups)
    groups[:80] = 0
    return tm.tidy(result)


PANEL = DATA.assign(year=np.arange(len(DATA)) % 8).set_index(["id", "year"])
X = DATA[["x", "w"]]

test_refusals = refusals(
    {
        tm.UnsupportedModelError: {
            "effects with at='all'": lambda: tm.tidy(
                smf.logit("event ~ x", DATA).fit(disp=0).get_margeff(at="all")
            ),
            "distr must be one of": lambda: tm.tidy(
                OrderedModel(DATA.grade, X, distr=stats.laplace).fit(disp=0)
            ),
            "see its fittedvalues": lambda: tm.augment(result_of("varmax")),
            "see its summary_frame()": lambda: tm.tidy(result_of("varmax").get_forecast(2)),
            "it models changes": lambda: tm.augment(panel("FirstDifferenceOLS", "y ~ x")),
            "needs a column or an index level 'id'": lambda: tm.augment(
                panel("PanelOLS", "y ~ x + EntityEffects"), newdata=X
            ),
            "the labels of its rows repeat": lambda: tm.augment(
                panel("PooledOLS", "y ~ x"), pd.concat([PANEL, PANEL])
            ),
            "not one column of real numbers": lambda: tm.augment(curve(DATA.y.to_numpy() + 0j)),
            "lean=True or store_data=False": lambda: tm.augment(
                library("pyfixest").feols("y ~ x", DATA, lean=True)
            ),
            "classes of several outcomes": lambda: tm.augment(
                library("sklearn.tree").DecisionTreeClassifier().fit(X, DATA[["event", "room"]]),
                DATA,
            ),
            "it does not predict": lambda: tm.augment(
                library("sklearn.preprocessing").StandardScaler().fit(X), DATA
            ),
            "it has no coefficients": lambda: tm.tidy(
                library("sklearn.preprocessing").StandardScaler().fit(X)
            ),
            "it chose no best candidate": lambda: tm.glance(search()),
        },
        tm.ArgumentError: {
            "no independent variable 'dose'": lambda: tm.augment(
                curve(), newdata=DATA, variables={"dose": "x"}
            ),
            "weighted curve has no prediction interval": lambda: tm.augment(
                curve(weights=DATA.w), interval="prediction"
            ),
        },
        tm.DataError: {
            "offset could be any of 'w', 'v'": two_offsets,
            "clusters are lost": lost_clusters,
            "cannot be applied to the new data": lambda: tm.augment(
                smf.ols("y ~ k.str.upper()", DATA).fit(), newdata=DATA.assign(k="d")
            ),
        },
        tm.NotFoundError: {
            "lack the smooth terms' 'x'": lambda: tm.augment(result_of("gam"), newdata=DATA[["k"]])
        },
    }
)
