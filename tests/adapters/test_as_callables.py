"""Other libraries' fits as callable models, and side by side with ours."""

from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.tree import DecisionTreeRegressor

import tidymodels_py as tm
from tests.models.examples import DATA
from tests.support.compare import assert_same_columns
from tidymodels_py.errors import UnsupportedModelError

#: Each fit overwrites it.
SHARED = LinearRegression()


def by_sklearn(formula, data):
    data = data.dropna()
    return SHARED.fit(data[["x"]], data.y)


def by_pyfixest(formula, data):
    return import_module("pyfixest").feols(formula, data)


def by_linearmodels(formula, data):
    return import_module("linearmodels").IV2SLS.from_formula(formula, data.dropna())


def by_lmfit(formula, data):
    def line(x, Intercept=0.0, slope=1.0):
        return Intercept + slope * x

    data = data.dropna()
    return import_module("lmfit").Model(line).fit(data.y, x=data.x)


def by_lifelines(formula, data):
    return import_module("lifelines").CoxPHFitter().fit(data, "time", "event", formula="x")


@pytest.fixture(params=[by_sklearn, by_pyfixest, by_linearmodels, by_lmfit])
def least_squares(request):
    pytest.importorskip(request.param.__name__.removeprefix("by_"))
    return {"model": request.param, "n_jobs": 1}


@pytest.mark.parametrize("output, columns", [("tidy", ["estimate"]), ("augment", ["y", ".fitted"])])
def test_a_batch_is_ours(least_squares, output, columns):
    data = DATA.assign(x=DATA.x.mask(DATA.year == 3)).set_axis(DATA.z.to_numpy())
    batch = tm.fit(data, "y ~ 1 + x", by="g", **least_squares)
    theirs = tm.batch_fit(data, "y ~ 1 + x", by="g", output=output, **least_squares)
    assert_frame_equal(getattr(batch, output)(), theirs)
    ours = tm.batch_fit(data, "y ~ 1 + x", by="g", output=output)
    assert_same_columns(theirs, ours[["g", *columns, "fit_status"]], atol=1e-5)


@pytest.mark.filterwarnings("ignore:Some limits lie beyond")
def test_the_bootstrap_is_ours(least_squares):
    theirs, ours = (
        tm.bootstrap(DATA, "y ~ 1 + x", times=6, seed=1, **how).tidy()
        for how in (least_squares, {})
    )
    assert_same_columns(theirs, ours[["estimate", "std_error", "conf_low"]], 1e-4)


def test_cross_validation_is_ours(least_squares):
    theirs, ours = (
        tm.cross_validate(DATA, "y ~ 1 + x", folds=3, seed=1, **how).glance()
        for how in (least_squares, {})
    )
    assert_same_columns(theirs, ours[["rmse", "mae"]])


def test_a_classifier_is_scored_by_its_probabilities():
    def scores(estimator):
        def model(formula, data):
            return estimator.fit(data[["x"]], data.event.astype(float))

        how = {"model": model, "n_jobs": 1} if estimator else {"family": "binomial"}
        return tm.cross_validate(DATA, "event ~ x", folds=3, seed=1, **how).glance()

    theirs = scores(LogisticRegression(C=1e12, tol=1e-9))
    assert_same_columns(theirs, scores(None)[["accuracy", "roc_auc", "log_loss"]], 1e-4)
    with pytest.raises(UnsupportedModelError, match="probabilities"):
        scores(RidgeClassifier())


def test_fits_without_coefficients_are_refused():
    def tree(formula, data):
        return DecisionTreeRegressor(max_depth=1).fit(data[["x"]], data.y)

    with pytest.raises(UnsupportedModelError, match="no coefficients"):
        tm.regression_table(tm.fit(DATA, "y ~ x", by="g", model=tree), output="frame")


@pytest.mark.filterwarnings("ignore:Some limits lie beyond")
def test_a_fitted_survival_model_is_not_fitted_again():
    pytest.importorskip("lifelines")
    how = {"model": by_lifelines, "n_jobs": 1}
    table = tm.batch_fit(DATA, "time ~ x", by="g", output="tidy", exponentiate=True, **how)
    alone = [by_lifelines("", rows).hazard_ratios_["x"] for _, rows in DATA.groupby("g")]
    assert_allclose(table.estimate, alone)
    drawn = tm.bootstrap(DATA, "time ~ x", times=15, seed=0, **how).tidy()
    assert_allclose(drawn.std_error, by_lifelines("", DATA).standard_errors_, 0.5)
    with pytest.raises(UnsupportedModelError, match="hazard"):
        tm.cross_validate(DATA, "time ~ x", folds=3, **how)


def test_one_table_has_four_libraries_side_by_side():
    for library in ("pyfixest", "linearmodels", "lifelines"):
        pytest.importorskip(library)
    panel = import_module("linearmodels").PanelOLS
    models = {
        "ours": tm.fit(DATA, "y ~ x + C(id)"),
        "pyfixest": by_pyfixest("y ~ x | id", DATA),
        "linearmodels": panel.from_formula(
            "y ~ x + EntityEffects", DATA.set_index(["id", "year"])
        ).fit(),
        "lifelines": (cox := by_lifelines("", DATA)),
    }
    table = tm.regression_table(models, stacked=False, output="frame")
    row = table[table.term == "x"].iloc[0]
    assert row["ours"] == row["pyfixest"] == row["linearmodels"]
    assert row["lifelines"].startswith(f"{cox.params_['x']:.3f}")
    assert np.all(table[table.term == "Observations"][list(models)] == "360")


def _fixest(formula, data):
    return pytest.importorskip("pyfixest").feols(formula, data)


def _penalised(formula, data):
    import statsmodels.formula.api as smf

    return smf.ols(formula, data).fit_regularized(alpha=0.01, L1_wt=0)


@pytest.mark.parametrize("model", [_fixest, _penalised])
@pytest.mark.parametrize("factor", ["engine", "C(vs)"])
def test_a_new_level_costs_a_batch_only_its_own_row(model, factor):
    cars = tm.datasets.mtcars()
    cars["engine"] = np.where(cars.vs, "straight", "v")
    model(f"mpg ~ {factor}", cars)  # skips if the library is absent
    batch = tm.fit(cars, f"mpg ~ hp + {factor}", by="am", model=model)
    new = pd.DataFrame({"am": [0, 0, 1], "hp": 101, "engine": ["v", "rotary", "v"]})
    new = new.assign(vs=[0, 2, 0], model="a name that no fit reads")
    with pytest.warns(tm.FitWarning, match="^1 of the new rows get NaN"):
        found = batch.predict(new)
    assert found[".pred"].isna().tolist() == [False, True, False]
    assert found[".pred"].dropna().tolist() == batch.predict(new.drop(1))[".pred"].tolist()
