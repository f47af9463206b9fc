"""The mixed models' linear algebra against the textbook formulas, and their search against R's."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tidymodels_py as tm
from tests.support.compare import assert_same_columns
from tests.support.files import dataset, r_answers
from tidymodels_py.errors import TooLargeError
from tidymodels_py.solvers.random_effects.crossings import DenseOverlap, Factor, SparseOverlap
from tidymodels_py.solvers.random_effects.likelihood import Likelihood, conditional_modes
from tidymodels_py.solvers.random_effects.products import products

ROWS = 400
RNG = np.random.default_rng(0)
FINE = np.append(np.arange(200), RNG.integers(200, size=ROWS - 200))

#: Each factor's codes and number of columns, and the form that their overlap should take.
LAYOUTS = {
    "one factor": ([(FINE % 30, 3)], type(None)),
    "crossed often": ([(FINE % 9, 2), (FINE % 4, 2), (FINE % 5, 1)], DenseOverlap),
    "crossed seldom": ([(FINE, 2), (RNG.permutation(ROWS) % 55, 2)], SparseOverlap),
    "nested": ([(FINE, 2), (FINE // 3, 1), (FINE // 7 // 3, 2)], SparseOverlap),
}


@pytest.mark.parametrize("reml", [True, False])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_likelihood_its_gradient_and_the_modes_are_the_textbooks(layout, reml):
    rng, (factors, form) = np.random.default_rng(1), LAYOUTS[layout]
    owner = np.repeat(np.arange(len(factors)), [width for _, width in factors])
    z, x, y = rng.normal(size=(len(owner), ROWS)), rng.normal(size=(ROWS, 3)), rng.normal(size=ROWS)
    blocks = owner[:, None] == owner
    root, direction = rng.normal(size=(2, *blocks.shape)) * blocks
    root[:, 1] = 0  # on the boundary
    coded = [
        Factor(codes[None], codes.max() + 1, np.flatnonzero(owner == i))
        for i, (codes, _) in enumerate(factors)
    ]
    reduced = products(np.column_stack([x, y])[None], z[:, None], coded)
    assert isinstance(reduced.crossing and reduced.crossing.overlap, form)
    df, idle = ROWS - 3 if reml else ROWS, np.zeros((1, len(owner)), dtype=bool)
    likelihood = Likelihood(reduced, np.array([df], dtype=float), reml, idle)

    together = [factors[i][0][:, None] == factors[i][0] for i in owner]
    with_rows = (root @ root.T @ z)[:, None] * together  # each row's effects with every outcome
    inverse = np.linalg.inv(np.eye(ROWS) + (z[..., None] * with_rows).sum(axis=0))
    information = x.T @ inverse @ x
    coef = np.linalg.solve(information, x.T @ inverse @ y)
    residuals = y - x @ coef
    scale = residuals @ inverse @ residuals / df
    deviance = df * (1 + np.log(2 * np.pi * scale)) - np.linalg.slogdet(inverse)[1]
    point = likelihood.at(root[None])
    assert_allclose(point.deviance, deviance + (np.linalg.slogdet(information)[1] if reml else 0))
    assert_allclose(point.coef[0], coef)
    assert_allclose(point.cov_root[0] @ point.cov_root[0].T, scale * np.linalg.inv(information))
    up, down = (likelihood.at(root[None] + h * direction).deviance for h in (1e-5, -1e-5))
    assert_allclose((point.gradient * direction).sum(), (up - down) / 2e-5, 1e-6)

    alone = products(residuals[None, :, None], z[:, None], coded)
    modes, variances = conditional_modes(alone, root[None], coded[0].codes)
    assert_allclose(modes[:, 0], with_rows @ inverse @ residuals, atol=1e-9)
    prior = np.diag(root @ root.T)[:, None]
    assert_allclose(variances[:, 0], prior - (with_rows @ inverse * with_rows).sum(axis=2), 1e-6)


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_on_hard_data_the_likelihood_is_never_below_lme4s():
    data, theirs = dataset("hard_clusters"), pd.DataFrame(r_answers("mixed")["hard"])
    tables = [
        tm.fit(data[data.case.isin(own.case)], formula, by="case", reml=bool(reml)).glance()
        for (formula, reml), own in theirs.groupby(["formula", "reml"])
    ]
    ours = pd.concat(tables).sort_values("case", ignore_index=True)
    gain = ours.log_lik - theirs.log_lik
    assert len(ours) == 300 and (gain > -1e-6).all()
    assert ours.fit_status.isin(["ok", "singular"]).mean() > 0.99
    # lme4 can stop just short of the boundary, but where it gets there we must too.
    same = gain < 1e-6
    assert same.mean() > 0.85 and (ours.fit_status[same & theirs.singular] == "singular").all()


def one_way(spread, seed=0):
    """Return 12 clusters of 5 rows, with mean squares of 1 within and `spread` between."""
    within = np.random.default_rng(seed).normal(size=(12, 5))
    within -= within.mean(axis=1, keepdims=True)
    means = np.linspace(-1, 1, 12)
    y = within / np.sqrt((within**2).sum() / 48)
    y += (means * np.sqrt(spread / 5) / means.std(ddof=1))[:, None]
    return pd.DataFrame({"y": y.ravel(), "a": np.arange(60) // 5})


@pytest.mark.parametrize("spread", [1.001, 2, 1e4, 1e14])
def test_balanced_data_give_the_analysis_of_variance_at_any_ratio(spread):
    table = tm.fit(one_way(spread), "y ~ (1 | a)").tidy()
    assert_allclose(table.estimate[1:], [np.sqrt((spread - 1) / 5), 1], 1e-5)
    assert_allclose(table.df[0], 11, 2e-3)


@pytest.mark.parametrize("spread", [0, 0.5, 0.999, 1])
def test_a_variance_of_zero_is_reached_exactly(spread):
    with pytest.warns(tm.FitWarning, match="singular"):
        table = tm.fit(one_way(spread), "y ~ (1 | a)").tidy()
    assert table.estimate[1] == 0
    plain = tm.fit(one_way(spread), "y ~ 1").tidy()
    assert_allclose([table.std_error[0], table.df[0]], [plain.std_error[0], 59], 1e-4)


def test_an_outcome_without_spread_inside_the_clusters_does_not_converge():
    with pytest.warns(tm.FitWarning, match="not_converged"):
        tm.fit(one_way(1).assign(y=lambda d: d.a**2), "y ~ (1 | a)")


def test_large_nested_fits_are_the_same_alone_and_in_a_batch():
    rng = np.random.default_rng(2)
    room = rng.integers(240, size=1500)
    data = pd.DataFrame({"g": np.arange(1500) % 2, "room": room, "school": room // 4})
    data["x"] = rng.normal(size=1500)
    data["y"] = sum(rng.normal(size=240)[k] for k in (room, room // 4)) + rng.normal(size=1500)
    formula, every = "y ~ x + (1 | school/room)", ["fixed", "ran_pars", "ran_vals"]
    batch = tm.fit(data, formula, by="g").tidy(effects=every)
    assert_same_columns(batch[batch.g == 1], tm.fit(data[data.g == 1], formula).tidy(effects=every))


def test_two_huge_crossed_factors_are_refused_but_nested_ones_are_not():
    rng = np.random.default_rng(3)
    a, b = rng.integers(6_000, size=(2, 40_000))
    data = pd.DataFrame({"a": a, "b": b, "c": b % 2})
    data["y"] = rng.normal(size=6_000)[a] + rng.normal(size=(6_000, 2))[a, b % 2]
    data["y"] += rng.normal(size=40_000)
    with pytest.raises(TooLargeError, match="limit is 5,000"):
        tm.fit(data, "y ~ (1 | a) + (1 | b)")
    assert_allclose(tm.fit(data, "y ~ (1 | a/c)").tidy().estimate[1:], 1, 0.05)
