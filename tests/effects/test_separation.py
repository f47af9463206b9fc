"""Means, contrasts and linear predictors of a separated fit are at their limits."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog

import tidymodels_py as tm

pytestmark = pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
INF, NAN = np.inf, np.nan


def cells(*fixed):
    """Return a 4 x 6 layout, in which some (a, b, value) cells have one outcome."""
    rows = tm.grid(b=list("uvwxyz"), a=list("pqrs"), copy=range(6))
    rows["x"] = np.random.default_rng(0).normal(size=len(rows))
    rows["y"], rows["k"] = rows["copy"] % 2, np.array(list("ABC"))[rows["copy"] % 3]
    for a, b, value in fixed:
        rows.loc[(rows.a == a) & (rows.b == b), "k" if isinstance(value, str) else "y"] = value
    return rows.astype({"k": pd.CategoricalDtype(ordered=True)})


ROWS = cells(("p", "u", 0), ("q", "v", 1), ("s", "v", 1), ("s", "w", 0))


@pytest.mark.parametrize(
    "fit",
    [
        lambda f: tm.fit(ROWS, f, family="binomial"),
        lambda f: smf.glm(f, ROWS, family=sm.families.Binomial()).fit(),
    ],
)
def test_one_separated_cell_takes_its_margin_along(fit):
    model = fit("y ~ a * b")
    means = tm.marginal_means(model, "a")
    assert_allclose(means.estimate, [0, 1, 0.5, NAN])
    assert_allclose(means.std_error, [NAN, NAN, (0.25 / 36) ** 0.5, NAN], 1e-6)
    assert_array_equal(tm.contrasts(model, "a").estimate, [INF, INF, NAN, -INF, NAN, NAN])


def test_counts_and_classes():
    counts = tm.marginal_means(tm.fit(ROWS, "y ~ a * b", family="poisson"), "a")
    assert_allclose(counts.estimate, [0, 0.5 ** (5 / 6), 0.5, 0])
    rows = cells(("p", "u", "A"))
    for model in ("mnlogit", "ordinal"):
        fit = tm.fit(rows, "k ~ a * b", model=model)
        means = tm.marginal_means(fit, "a", by="b").head(6)
        assert_array_equal(means.estimate[:3], [1, 0, 0])
        assert_array_equal(means.conf_low.isna(), [True] * 3 + [False] * 3)
        assert_allclose(tm.marginal_means(fit, "a").estimate[:3], [8 / 18, 5 / 18, 5 / 18], 1e-6)
        fit = tm.fit(rows.assign(k=rows.k.mask(rows.a == "p", "A")), "k ~ a + b", model=model)
        means = tm.marginal_means(fit, "a").head(6)
        assert_array_equal(means.estimate[:3], [1, 0, 0])
        assert_array_equal(means.conf_low.isna(), [True] * 3 + [False] * 3)


def test_levels_that_keep_up_share_the_probability():
    rows = cells()
    rows.loc[(rows.a == "q") & (rows.b == "v") & (rows.k == "A"), "k"] = "B"
    model = tm.fit(rows, "k ~ a * b", model="mnlogit")
    shares = rows[rows.a == "q"].groupby("b").k.value_counts(normalize=True).unstack()
    means = tm.marginal_means(model, "a").query("a == 'q'")
    assert_allclose(means.estimate, shares.mean(), 1e-6)
    assert_allclose(means.std_error, np.sqrt((shares * (1 - shares) / 6).sum()) / 6, 1e-5)
    means = tm.marginal_means(model, "a", by="b").query("a == 'q' and b == 'v'")
    two = tm.fit(rows[rows.k != "A"].eval("y = k == 'C'"), "y ~ a * b", family="binomial")
    expected = tm.marginal_means(two, "a", by="b").query("a == 'q' and b == 'v'").iloc[0]
    assert_allclose(means.estimate, [0, 1 - expected.estimate, expected.estimate], 1e-6)
    assert_allclose(means.std_error, [NAN, expected.std_error, expected.std_error], 1e-5)


def test_contrasts_agree_with_a_linear_programme_in_every_group():
    rng, groups = np.random.default_rng(3), 40
    rows = tm.grid(a=list("pqr"), b=list("uvw"), copy=range(2), g=range(groups))
    rows["y"] = rng.random(len(rows)) < rng.uniform(0.05, 0.95, groups)[rows.g]
    batch = tm.fit(rows, "y ~ a + b", family="binomial", by="g")
    found = tm.marginal_means(batch, "a").estimate.to_numpy().reshape(groups, 3)
    x = pd.get_dummies(rows[["a", "b"]]).to_numpy(float)
    for g in range(groups):
        helped = x[rows.g == g] * np.where(rows.y[rows.g == g], 1, -1)[:, None]
        for level, mean in enumerate(np.c_[np.eye(3), np.full((3, 3), 1 / 3)]):
            falls, rises = (
                linprog(sign * mean, -helped, np.zeros(18), bounds=(-1, 1)).fun < -1e-6
                for sign in (1, -1)
            )
            if falls or rises:
                assert_array_equal(found[g, level], NAN if falls and rises else rises)
            else:
                assert 1e-3 < found[g, level] < 1 - 1e-3
    assert np.isin(found, [0, 1]).sum() > 10


def test_linear_predictors():
    model = tm.fit(ROWS, "y ~ a * b + x", family="binomial")
    table = model.augment(se_fit=True)
    share = ROWS.groupby(["a", "b"]).y.transform("mean")
    assert_array_equal(table[".fitted"] == INF, share == 1)
    assert_array_equal(table[".fitted"] == -INF, share == 0)
    assert_array_equal(table[".se_fit"].isna(), share != 0.5)
    assert table[".pred"].notna().all()
    split = tm.fit(pd.DataFrame({"x": [1, 2, 5, 6], "y": [0, 0, 1, 1]}), "y ~ x", family="binomial")
    new = split.augment(newdata=tm.grid(x=[0, 2, 3, 5, NAN]))
    assert_array_equal(new[".fitted"], [-INF, -INF, NAN, INF, NAN])
