"""Estimates that run away, and hard fits that must not be taken for such."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import tidymodels_py as tm

expect_separation = pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
CLASSES = [{"family": "binomial"}, {"model": "mnlogit"}, {"model": "ordinal"}]
INFERENCE = ["estimate", "std_error", "conf_low", "conf_high"]


def one_sure_arm():
    x = np.repeat([0, 1], 20)
    return pd.DataFrame({"x": x, "y": [0, 1, 1, 1] * 5 + [1] * 20, "school": np.arange(40) // 2})


@expect_separation
@pytest.mark.parametrize("spread", [1, 5])
@pytest.mark.parametrize("family", ["quasipoisson", "negative_binomial", "binomial"])
def test_a_level_without_events_is_found_however_far_out_its_row_lies(family, spread):
    rng, shape = np.random.default_rng(spread), (20, 60)
    x = rng.lognormal(sigma=spread, size=shape)
    x[:, 0] = 2 * x.max(axis=1)
    level = np.tile(["u"] + ["v"] * 29 + ["w"] * 30, 20)
    data = pd.DataFrame({"g": np.repeat(range(20), 60), "x": x.ravel(), "k": level})
    data["a"] = rng.normal(size=len(data))
    counts = rng.poisson(np.where(level == "w", 1000, 1))
    data["y"] = (counts % 2 if family == "binomial" else counts) * (level != "u")
    whole, rest = (
        tm.fit(rows, "y ~ x * a + k", by="g", family=family).tidy().set_index("term")
        for rows in (data, data[level != "u"])
    )
    assert (whole.fit_status == "separation").all()
    if spread == 1:  # further out, its runaway is lost in the error of the slopes
        assert (whole.estimate["k[T.w]"] == np.inf).all()
    assert_allclose(whole.estimate["a"], rest.estimate["a"], rtol=1e-4)


@pytest.mark.parametrize("options", [{}, {"cov_type": "HC0"}])
def test_a_runaway_estimate_is_infinite_and_the_others_keep_their_limits(options):
    with pytest.warns(tm.FitWarning, match="No finite estimate exists for 'x'"):
        model = tm.fit(one_sure_arm(), "y ~ x", family="binomial", **options)
    table = model.tidy(conf_int=True, conf_method="wald").set_index("term")
    assert table.estimate["x"] == np.inf and table.loc["x", "std_error":].isna().all()
    assert_allclose(table.loc["Intercept", :"std_error"], [np.log(3), np.sqrt(1 / 15 + 1 / 5)])


@expect_separation
@pytest.mark.parametrize("cluster", [None, "school"])
@pytest.mark.parametrize("cov_type", ["HC0", "HC2", "HC3"])
def test_a_lone_separated_row_leaves_the_other_robust_errors_alone(cov_type, cluster):
    rest = one_sure_arm().iloc[:20].assign(z=np.arange(20) % 7)
    both = pd.concat([rest, pd.DataFrame({"x": [1], "y": 1, "school": 3, "z": 2})])
    options = {"family": "binomial", "cov_type": cov_type, "cluster": cluster}
    model = tm.fit(both, "y ~ z + x", **options)
    assert_allclose(
        model.tidy().std_error[:2], tm.fit(rest, "y ~ z", **options).tidy().std_error, 1e-5
    )
    sure = tm.predictions(model, both.tail(1))
    assert_allclose(sure[["estimate", "conf_low", "conf_high"]], [[1, 0, 1]], atol=1e-6)


@expect_separation
def test_profile_limits_and_predictions_stay_right():
    model = tm.fit(one_sure_arm(), "y ~ x", family="binomial")
    slope = model.tidy(conf_int=True, exponentiate=True).iloc[1]
    assert (slope.conf_low, slope.conf_high) == (pytest.approx(np.exp(0.956532), 1e-5), np.inf)
    assert_allclose(model.predict(pd.DataFrame({"x": [0, 1]}))[".pred"], [0.75, 1], atol=1e-8)


@expect_separation
def test_an_arm_without_counts_beside_huge_ones():
    data = pd.DataFrame({"arm": np.repeat([*"abc"], 4), "y": [1e10] * 4 + [0] * 4 + [1, 2] * 2})
    table = tm.fit(data, "y ~ 0 + arm", family="poisson").tidy()
    assert_allclose(table.estimate, [np.log(1e10), -np.inf, np.log(1.5)])


def limit_by_linear_programme(gains, j):
    unit = np.eye(gains.shape[1])[j]
    up, down = (
        linprog(-sign * unit, -gains, np.zeros(len(gains)), bounds=(-1, 1)).fun < -1e-9
        for sign in (1, -1)
    )
    return np.nan if up and down else np.inf if up else -np.inf if down else 0


@expect_separation
@pytest.mark.parametrize("levels", [2, 3])
def test_limits_are_those_of_all_separating_directions(levels):
    rng = np.random.default_rng(levels)
    data = pd.DataFrame({"g": np.arange(480) // 12, "a": rng.normal(size=480)})
    data["b"] = np.arange(480) % 4 == 0
    data["y"] = (data.a + rng.normal(size=480)).groupby(data.g).rank().sub(1) // (12 // levels)
    table = tm.batch_fit(data, "y ~ a + b", by="g", model="mnlogit", output="tidy")
    assert np.isinf(table.estimate).any() and table.estimate.isna().any()
    classes = np.eye(levels)[:, 1:]
    for g, rows in data.groupby("g"):
        x = np.column_stack([np.ones(12), rows.a, rows.b])
        pairs = zip(x, rows.y.astype(int), strict=True)
        gains = np.array([np.kron(classes[y] - k, row) for row, y in pairs for k in classes])
        ours = table.estimate[table.g == g]
        expected = [limit_by_linear_programme(gains, j) for j in range(len(ours))]
        np.testing.assert_array_equal(ours.mask(np.isfinite(ours), 0), expected)


@pytest.mark.parametrize("options", CLASSES)
@pytest.mark.parametrize("far", [999_999_999, 1e15])
@pytest.mark.parametrize("copies", [1, 40])
def test_far_values_that_agree_with_the_fit_change_nothing(options, far, copies):
    cars = tm.datasets.mtcars()
    both = pd.concat([pd.DataFrame({"vs": [1] * copies, "mpg": far, "wt": 3}), cars])
    ours, plain = (tm.fit(d, "vs ~ mpg + wt", **options).tidy(conf_int=True) for d in (both, cars))
    assert_allclose(ours[INFERENCE], plain[INFERENCE], rtol=1e-5)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_lognormal_predictor_is_no_separation(family):
    rng = np.random.default_rng(0)
    x = np.exp(6 * rng.normal(size=10_000))
    mean = np.exp(1 - x)
    y = rng.poisson(mean) if family == "poisson" else rng.random(len(x)) < mean / (1 + mean)
    data = pd.DataFrame({"g": np.arange(len(x)) // 100, "x": x, "y": y})
    ours, near = (tm.fit(d, "y ~ x", by="g", family=family).tidy() for d in (data, data[x < 1000]))
    assert (ours.fit_status == "ok").all()
    assert_allclose(ours[INFERENCE[:2]], near[INFERENCE[:2]], rtol=1e-5)


@pytest.mark.parametrize("huge", [1e8, 1e10, 1e14])
def test_every_coefficient_converges_beside_huge_counts(huge):
    y = [1] * 5 + [0] * 95 + [huge + huge**0.5, huge - huge**0.5] * 50
    data = pd.DataFrame({"x": np.repeat([0, 1], 100), "y": y})
    table = tm.fit(data, "y ~ x", family="poisson").tidy()
    assert_allclose(table.iloc[0, 1:3].astype(float), [np.log(0.05), 0.2**0.5], rtol=1e-6)


@pytest.mark.parametrize(
    "options",
    [*CLASSES, {"family": "poisson"}, {"family": sm.families.Binomial(sm.families.links.Probit())}],
)
def test_every_coefficient_converges_beside_huge_weights(options):
    y = [1] * 5 + [0] * 95 + [0, 1] * 50
    data = pd.DataFrame({"x": np.repeat([0, 1], 100), "y": y, "w": np.repeat([1, 1e12], 100)})
    heavy, plain = (tm.fit(data, "y ~ x", weights=w, **options).tidy() for w in ("w", None))
    assert_allclose(heavy.estimate, plain.estimate, rtol=1e-7)
