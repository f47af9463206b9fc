"""A dispersion or a variance is no coefficient, so its exponential is no ratio."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.discrete.truncated_model import HurdleCountModel

import tidymodels_py as tm

_rng = np.random.default_rng(5)
DATA = pd.DataFrame({"x": _rng.normal(size=300), "y": _rng.normal(size=300)})
DATA["count"] = _rng.poisson(np.exp(0.5 + 0.4 * DATA.x) * _rng.gamma(2, 0.5, 300))


def _hurdle():
    model = HurdleCountModel.from_formula("count ~ x", DATA, dist="negbin", zerodist="negbin")
    return model.fit(disp=0, maxiter=500)


def _penalised():
    return sm.NegativeBinomial.from_formula("count ~ x", DATA).fit_regularized(alpha=1, disp=0)


def _series():
    return sm.tsa.ARIMA(DATA.y, DATA[["x"]], order=(1, 0, 0)).fit()


def _predictor_named_alpha():
    data = DATA.assign(alpha=DATA.x)
    return sm.GeneralizedPoisson.from_formula("count ~ alpha", data).fit(disp=0)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("make", "kept"),
    [(_hurdle, [2, 5]), (_penalised, [2]), (_series, [2, 3]), (_predictor_named_alpha, [2])],
)
def test_exponentiate_leaves_them_alone(make, kept):
    fit, numbers = make(), ["estimate", "conf_low", "conf_high"]
    plain, ratios = (tm.tidy(fit, conf_int=True, exponentiate=e) for e in (False, True))
    assert np.flatnonzero(plain.coef_type == "auxiliary").tolist() == kept
    assert_allclose(ratios.loc[kept, numbers], plain.loc[kept, numbers])
    assert_allclose(ratios.drop(kept)[numbers], np.exp(plain.drop(kept)[numbers]))
