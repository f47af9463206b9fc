"""plot_comparison ranks only likelihoods of the same data."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import tidymodels_py as tm
from tests.support.drawn import points, rows
from tidymodels_py.errors import DataError


def frame():
    random = np.random.default_rng(1)
    x, z, noise = random.normal(size=(3, 120))
    unit = np.arange(120) % 12
    data = pd.DataFrame({"x": x, "z": z, "unit": unit, "half": np.arange(120) // 60})
    y = x + noise + random.normal(size=12)[unit] + x * random.normal(size=12)[unit]
    return data.assign(y=y, hit=np.arange(120) % 2, w=1 + unit % 3, time=np.exp(y))


DATA = frame()
#: Each column lacks one row, and both rows have the same `hit`.
GAPS = DATA.assign(x=DATA.x.mask(DATA.index == 3), z=DATA.z.mask(DATA.index == 5))


def mixed(formula, data=DATA, reml=True, **options):
    return smf.mixedlm(formula, data, groups="unit", **options).fit(reml=reml)


@pytest.mark.parametrize("metric", ["aic", "bic", "log_lik", "reml_crit"])
def test_reml_fits_with_other_fixed_effects_are_refused(metric):
    listed = [mixed("y ~ x"), mixed("y ~ x + z")]
    batch = tm.fit(DATA, ["y ~ x", "y ~ x + z"], model=mixed, n_jobs=1)
    rescaled = [listed[0], mixed("y ~ x", DATA.assign(x=DATA.x * 10))]
    for models in (listed, batch, batch.glance(), rescaled):
        with pytest.raises(DataError, match=r"REML with different fixed effects.*reml=False"):
            tm.plot_comparison(models, metric)


def test_reml_is_not_ranked_against_maximum_likelihood():
    for other in (mixed("y ~ x", reml=False), tm.fit(DATA, "y ~ x")):
        with pytest.raises(DataError, match="not all fitted by REML"):
            tm.plot_comparison([mixed("y ~ x"), other])


def test_mixed_models_that_do_compare():
    slopes = {"intercepts": mixed("y ~ x + z"), "slopes": mixed("y ~ z + x", re_formula="~x")}
    assert rows(tm.plot_comparison(slopes)) == ["slopes", "intercepts"]
    by_ml = [mixed("y ~ z", reml=False), mixed("y ~ x", reml=False), tm.fit(DATA, "y ~ 1")]
    assert rows(tm.plot_comparison(by_ml)) == ["y ~ x", "y ~ z", "y ~ 1"]
    assert rows(tm.plot_comparison([mixed("y ~ z"), mixed("y ~ x")], "sigma")) == ["y ~ x", "y ~ z"]


@pytest.mark.filterwarnings("ignore::tidymodels_py.TidyModelsWarning")
@pytest.mark.parametrize(
    "models",
    [
        lambda: tm.fit(GAPS, ["hit ~ x", "hit ~ z"], family="binomial"),
        lambda: tm.fit(GAPS.set_index("unit"), ["hit ~ x", "hit ~ z"], family="binomial"),
        lambda: tm.fit(GAPS, ["y ~ x", "y ~ z"], by="half"),
        lambda: tm.fit(GAPS, ["y ~ x", "y ~ z"], model=smf.ols, n_jobs=1),
        lambda: [smf.ols(formula, GAPS).fit() for formula in ("y ~ x", "y ~ z")],
        lambda: [tm.fit(DATA.iloc[start::3], "hit ~ x", family="binomial") for start in (0, 1)],
    ],
)
def test_as_many_rows_are_not_the_same_rows(models):
    with pytest.raises(DataError, match=r"different rows.*compare_models"):
        tm.plot_comparison(models())


@pytest.mark.parametrize(
    "models",
    [
        lambda: [tm.fit(DATA, "time ~ x"), tm.fit(DATA.assign(time=DATA.y), "time ~ x")],
        lambda: [sm.OLS(y.to_numpy(), DATA[["x"]].to_numpy()).fit() for y in (DATA.y, DATA.time)],
        lambda: [tm.fit(DATA, "hit ~ x", family="binomial", weights=w) for w in (None, "w")],
        lambda: [smf.phreg("time ~ x", DATA, status=s).fit() for s in (DATA.hit, DATA.w // 3)],
    ],
)
def test_one_name_for_two_outcomes(models):
    with pytest.raises(DataError, match=r"outcome's values|different events"):
        tm.plot_comparison(models())


def test_the_same_rows_are_recognised_however_they_came():
    whole = GAPS.dropna(subset="x")
    models = [
        tm.fit(GAPS, "y ~ x"),
        tm.fit(GAPS, "y ~ x", model=smf.ols),
        smf.ols("y ~ x", GAPS).fit(),
        tm.fit(whole.sample(frac=1, random_state=0), "y ~ x"),
        tm.fit(whole.reset_index(drop=True), "y ~ x"),
        tm.fit(whole.set_index("unit"), "y ~ x"),
        tm.fit(GAPS.assign(g=1), "y ~ x", by="g")[1],
    ]
    np.testing.assert_allclose(points(tm.plot_comparison(models))[:, 0], np.zeros(7), atol=1e-9)
    weighted = {"plain": tm.fit(DATA, "y ~ x"), "weighted": tm.fit(DATA, "y ~ x", weights="w")}
    assert set(rows(tm.plot_comparison(weighted))) == set(weighted)


def test_the_baseline_class_makes_no_difference():
    models = [tm.fit(DATA, "w ~ x", model="mnlogit", reference=level) for level in (1, 3)]
    np.testing.assert_allclose(points(tm.plot_comparison(models))[:, 0], [0, 0], atol=1e-8)


def test_a_fit_that_failed_has_no_say():
    with pytest.warns(tm.FitWarning):
        batch = tm.fit(DATA.assign(none=np.nan), ["y ~ none", "y ~ z", "y ~ x"])
    assert rows(tm.plot_comparison(batch)) == ["y ~ x", "y ~ z", "y ~ none"]


def test_the_greatest_within_r_squared_is_the_best():
    batch = tm.fit(tm.datasets.mtcars(), ["mpg ~ qsec | cyl", "mpg ~ wt | cyl"])
    assert rows(tm.plot_comparison(batch, "within_r_squared", top=1)) == ["mpg ~ wt | cyl"]
