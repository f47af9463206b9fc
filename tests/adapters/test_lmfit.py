"""lmfit's curves give its own numbers, which for a straight line are those of least squares."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tidymodels_py as tm
from tests.models.examples import DATA
from tests.support.compare import assert_same_columns
from tidymodels_py.errors import DataError, NotFoundError, UnsupportedModelError

lmfit = pytest.importorskip("lmfit")


def line(x, a=0.0, b=1.0):
    return a + b * x


def hill(dose, top=90.0, ec50=2.0, slope=1.0):
    return top / (1 + (ec50 / dose) ** slope)


@pytest.mark.parametrize("weights", [None, "w"])
def test_a_line_is_least_squares(weights):
    data = DATA.assign(y=DATA.y.mask(DATA.year == 3))
    roots = None if weights is None else np.sqrt(data.w)  # lmfit's multiply the residuals
    fit = lmfit.Model(line).fit(data.y, x=data.x, weights=roots, nan_policy="omit")
    ours = tm.fit(data, "y ~ x", weights=weights)
    assert_same_columns(
        tm.tidy(fit, conf_int=True), ours.tidy(conf_int=True).drop(columns="term"), 1e-4
    )
    assert_same_columns(tm.glance(fit), ours.glance()[["sigma", "deviance", "df_residual", "nobs"]])
    options = {"se_fit": True, "interval": "confidence" if weights else "prediction"}
    for rows in ({"data": data}, {"newdata": DATA[["x"]]}):
        table = tm.augment(fit, **rows, **options).filter(regex=r"^\.")
        assert_same_columns(ours.augment(**rows, **options), table, atol=1e-5)


def test_only_estimated_parameters_have_errors():
    params = lmfit.create_params(a={"value": 0.5, "vary": False}, b=1, twice={"expr": "2 * b"})
    fit = lmfit.Model(line).fit(DATA.y, params, x=DATA.x, scale_covar=False)
    table = tm.tidy(fit, conf_int=True).set_index("term")
    assert table.loc["a"].isna().tolist() == [False, True, True, True, True, True]
    assert_allclose(table.std_error[1:], np.array([1, 2]) / np.linalg.norm(DATA.x))
    assert_allclose((table.conf_high - table.estimate)[1:], 1.959964 * table.std_error[1:], 1e-6)


def test_a_variable_may_have_another_name_than_its_column():
    fit = lmfit.Model(line).fit(DATA.y, x=DATA.u)
    assert_allclose(tm.augment(fit, DATA)[".fitted"], fit.best_fit)
    assert_allclose(tm.augment(fit, newdata=DATA, variables={"x": "u"})[".fitted"], fit.best_fit)
    assert list(tm.augment(fit)) == ["x", "data", ".fitted", ".resid"]
    with pytest.raises(NotFoundError, match="variables="):
        tm.augment(fit, newdata=DATA[["u"]])
    with pytest.raises(DataError, match="newdata"):
        tm.augment(fit, DATA[::-1])
    with pytest.raises(UnsupportedModelError, match="not fitted yet"):
        tm.tidy(lmfit.Model(line))


def test_dose_response_curves_by_group():
    data = pd.DataFrame(
        {"drug": np.repeat(["a", "b", "c"], 24), "dose": np.tile(2.0 ** np.arange(-3, 5), 9)}
    )
    data["effect"] = hill(data.dose, 100, data.drug.map({"a": 0.5, "b": 2, "c": 4}))
    data["effect"] += np.random.default_rng(0).normal(size=len(data))

    def curve(formula, rows):
        most = 3 if rows.drug.iloc[0] == "c" else None
        model = lmfit.Model(hill)
        model.set_param_hint("ec50", min=0)
        return model.fit(rows.effect, dose=rows.dose, max_nfev=most)

    with pytest.warns(tm.FitWarning, match="not_converged"):
        batch = tm.fit(data, "effect ~ dose", by="drug", model=curve, n_jobs=1)
    table = batch.tidy(conf_int=True).query("term == 'ec50'")
    assert table.fit_status.tolist() == ["ok", "ok", "not_converged"]
    assert_allclose(table.estimate[:2], [0.5, 2], 0.1)
    new = pd.DataFrame({"drug": ["b", "a"], "dose": [2, 0.5]})
    assert_allclose(batch.predict(new)[".pred"], 50, 0.03)
