"""The solvers on hard data: ill conditioning, many spans, separation and profile limits."""

import functools
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.optimize import linprog, minimize_scalar
from scipy.stats import chi2

import tidymodels_py as tm
from tidymodels_py.design import blocks
from tidymodels_py.fitting.result_index import unwrapped
from tidymodels_py.solvers import profile, separation

links = sm.families.links


def small_groups(seed, count, sizes=(4, 40)):
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(count), rng.integers(*sizes, count))
    n = len(g)
    d = pd.DataFrame({"g": g, "a": rng.normal(size=n), "b": rng.lognormal(0, 1.2, n)})
    d["c"] = (rng.random(n) < 0.3) * 1.0
    eta = (d.a + d.c) * rng.choice([0.5, 1, 4], count)[g]
    utilities = np.stack([0 * eta, eta, -eta]) + rng.gumbel(size=(3, n))
    return d.assign(
        event=(eta + rng.logistic(size=n) > 0) * 1,
        count=rng.poisson(np.exp(np.clip(eta - 1, -9, 4))),
        choice=utilities.argmax(axis=0),
        rank=np.digitize(eta + rng.logistic(size=n), [-1, 1]),
        size=rng.gamma(2, np.exp(d.a / 2)),
        y=eta + rng.normal(size=n),
        w=rng.integers(1, 4, n),
    )


def is_separated(rows, outcome):
    """The definition, as a linear programme: some direction helps a row and harms none."""
    x, y = np.c_[np.ones(len(rows)), rows[["a", "b", "c"]]], rows[outcome].to_numpy()
    levels, codes = np.unique(y, return_inverse=True)
    unit, pairs = np.eye(len(levels)), list(zip(x, codes, strict=True))
    if outcome == "event":
        margins = x * (2 * y - 1)[:, None]
    elif outcome == "count":
        margins = np.vstack([-x, x[y > 0]])
    elif len(levels) < 2:
        return False
    elif outcome == "choice":
        margins = np.array([np.kron((unit[k] - other)[1:], r) for r, k in pairs for other in unit])
    else:
        sides = [(r, s, j) for r, k in pairs for s, j in ((1, k), (-1, k - 1))]
        cuts = range(len(levels) - 1)
        margins = np.array([s * np.r_[-r[1:], unit[j, :-1]] for r, s, j in sides if j in cuts])
    best = linprog(-margins.sum(axis=0), -margins, np.zeros(len(margins)), bounds=(-1, 1))
    return -best.fun > 1e-7


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.parametrize(
    ("outcome", "options"),
    [
        ("event", {"family": "binomial"}),
        ("event", {"family": sm.families.Binomial(links.Probit())}),
        ("event", {"family": sm.families.Binomial(links.CLogLog())}),
        ("count", {"family": "poisson"}),
        ("choice", {"model": "mnlogit"}),
        ("rank", {"model": "ordinal"}),
    ],
)
def test_separation_is_flagged_exactly_when_it_exists(outcome, options):
    d = small_groups(1, 100)
    status = tm.batch_fit(d, f"{outcome} ~ a + b + c", by="g", **options).fit_status
    truth = [is_separated(rows, outcome) for _, rows in d.groupby("g")]
    assert 10 < sum(truth) < 90
    assert (status == "separation").tolist() == truth
    assert "not_converged" not in set(status)


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_a_proof_of_separation_holds_for_the_rows_outside_its_sample(monkeypatch):
    monkeypatch.setattr(separation, "_SOME_ROWS", 3)
    found, truth = [], []
    for _, rows in small_groups(2, 20, (15, 40)).groupby("g"):
        (fitted,) = unwrapped(tm.fit(rows, "event ~ a + b + c", family="binomial")).by_formula
        solver = fitted.fits.model_type.solver_of(fitted.design, fitted.fits)
        problem = solver.setup(solver.blocks()[0]).problem
        found.append(separation.separating_direction(problem, 4) is not None)
        truth.append(is_separated(rows, "event"))
    assert found == truth and 0 < sum(truth) < 20


@pytest.mark.parametrize("overlap", [1.0, 1e-2, 1e-4])
def test_a_narrow_overlap_is_steep_but_finite(overlap):
    x = np.r_[np.linspace(-100, -2, 50), overlap, -overlap, np.linspace(2, 100, 50)]
    d = pd.DataFrame({"x": x, "y": np.arange(102) > 50})
    assert tm.fit(d, "y ~ x", family="binomial").glance().fit_status[0] == "ok"


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_one_separated_row_among_many_is_found():
    rng = np.random.default_rng(2)
    d = pd.DataFrame({"x": rng.normal(size=50_000), "rare": np.arange(50_000) == 7})
    d["y"] = d.x + rng.logistic(size=len(d)) > 0
    table = tm.fit(d, "y ~ x + rare", family="binomial").tidy()
    without = tm.fit(d[~d.rare], "y ~ x", family="binomial").tidy()
    assert tm.batch_fit(d, "y ~ x + rare", family="binomial").fit_status[0] == "separation"
    np.testing.assert_allclose(table.iloc[:2, 1:3], without.iloc[:, 1:3], rtol=1e-6)


@pytest.mark.parametrize(
    ("outcome", "family"),
    [
        ("event", sm.families.Binomial()),
        ("event", sm.families.Binomial(links.Probit())),
        ("count", sm.families.Poisson()),
        ("size", sm.families.Gamma(links.Log())),
    ],
)
@pytest.mark.filterwarnings("ignore:::statsmodels")
def test_the_deviance_at_a_profile_limit_is_the_cutoff(outcome, family):
    d = small_groups(3, 8, (25, 40))
    batch = tm.fit(d, f"{outcome} ~ a + b", by="g", family=family)
    table, checked = batch.tidy(conf_int=True, conf_level=0.9).query("fit_status == 'ok'"), 0
    for g, own in table.groupby("g"):
        rows = d[d.g == g]
        x, y = np.c_[np.ones(len(rows)), rows[["a", "b"]]], rows[outcome].to_numpy()
        full = sm.GLM(y, x, family).fit(own.estimate.to_numpy(), tol=1e-12)
        for j, limits in enumerate(own[["conf_low", "conf_high"]].to_numpy()):
            for limit in limits:
                held = sm.GLM(y, np.delete(x, j, axis=1), family, offset=limit * x[:, j])
                start = np.delete(own.estimate.to_numpy(), j)
                best = held.fit(start, method="bfgs", gtol=1e-9, maxiter=500, max_start_irls=0)
                rise = (best.deviance - full.deviance) / full.scale
                assert rise == pytest.approx(chi2.ppf(0.9, 1), rel=1e-5)
                checked += 1
    assert checked >= 24


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_a_separated_term_has_one_infinite_limit_and_the_others_are_usual():
    d = pd.DataFrame({"g": list("aaaaaabbbb"), "y": [0, 1, 0, 1, 1, 0, 1, 1, 1, 1]})
    table = tm.fit(d, "y ~ g", family="binomial").tidy(conf_int=True)
    alone = tm.fit(d.head(6), "y ~ 1", family="binomial").tidy(conf_int=True)
    assert table.conf_high[1] == np.inf
    assert np.isfinite(table.conf_low[1])
    limits = ["conf_low", "conf_high"]
    np.testing.assert_allclose(table.loc[0, limits].tolist(), alone.loc[0, limits].tolist(), 1e-5)


def exact_least_squares(x, y):
    """Solve the normal equations in rational arithmetic."""
    x, y = (np.vectorize(Fraction, otypes=[object])(values) for values in (x, y))
    a = np.c_[x.T @ x, x.T @ y]
    for i in range(len(a)):
        a[i] = a[i] / a[i, i]
        for k in set(range(len(a))) - {i}:
            a[k] = a[k] - a[k, i] * a[i]
    return a[:, -1].astype(float)


def test_an_ill_conditioned_group_is_as_accurate_in_a_batch_as_alone():
    rng = np.random.default_rng(4)
    d = pd.DataFrame({"g": np.repeat(np.arange(40), 30), "x": rng.normal(size=1200)})
    d["z"] = np.where(d.g % 10 == 3, d.x + 1e-6 * rng.normal(size=1200), rng.normal(size=1200))
    d["year"] = 2e6 + rng.normal(size=1200)
    d["y"] = 1 + d.x + d.z + d.year + 1e-3 * rng.normal(size=1200)
    table = tm.batch_fit(d, "y ~ x + z + year", by="g", output="tidy")
    for g in (3, 4):
        rows = d[d.g == g]
        exact = exact_least_squares(np.c_[np.ones(30), rows[["x", "z", "year"]]], rows.y.to_numpy())
        np.testing.assert_allclose(table[table.g == g].estimate, exact, rtol=1e-8)
        np.testing.assert_allclose(tm.fit(rows, "y ~ x + z + year").tidy().estimate, exact, 1e-8)


MODELS = [
    ("y", {}),
    ("y", {"weights": "w", "cov_type": "HC3"}),
    ("event", {"family": "binomial", "cluster": "w"}),
    ("count", {"family": "quasipoisson", "offset": "c", "weights": "w"}),
    ("size", {"family": sm.families.Gamma(links.Log())}),
    ("choice", {"model": "mnlogit"}),
    ("rank", {"model": "ordinal", "offset": "c"}),
]


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.parametrize(("outcome", "options"), MODELS)
def test_how_rows_are_cut_into_blocks_changes_nothing(outcome, options, monkeypatch):
    d = pd.concat([small_groups(5, 6, (150, 300)), small_groups(6, 1, (5000, 5001)).assign(g=9)])
    formulas = [f"{outcome} ~ {right}" for right in ("a + b", "a + I(a * 2) + log(b)", "b")]

    def tables():
        batch = tm.fit(d, formulas, by="g", **options)
        return batch.tidy(conf_int=True), batch.glance(), batch.augment()

    whole = tables()
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 2_000)
    for cut, expected in zip(tables(), whole, strict=True):
        pd.testing.assert_frame_equal(cut, expected, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("factor", [1e-9, 1e11])
@pytest.mark.parametrize("family", ["quasipoisson", "gamma", "inverse_gaussian"])
def test_convergence_does_not_depend_on_the_outcomes_units(family, factor):
    d = small_groups(7, 1, (200, 201))
    plain = tm.batch_fit(d, "size ~ a", family=family, output="tidy")
    scaled = tm.batch_fit(
        d.assign(size=d["size"] * factor), "size ~ a", family=family, output="tidy"
    )
    assert scaled.fit_status[1] == "ok"
    assert scaled.statistic[1] == pytest.approx(plain.statistic[1], rel=1e-6)


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_a_best_fit_outside_the_links_range_is_not_called_converged():
    d = pd.DataFrame({"x": np.arange(8.0), "y": [0, 0, 0, 0, 3, 5, 9, 12]})
    table = tm.batch_fit(d, "y ~ x", family=sm.families.Poisson(links.Identity()), output="augment")
    assert set(table.fit_status) == {"not_converged"}
    assert (table[".pred"] > -1e-9).all()


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_numbers_that_overflow_fail_their_own_group_only():
    d = small_groups(8, 3, (20, 30))
    d.loc[d.g == 1, "y"] *= 1e300
    assert tm.batch_fit(d, "y ~ a", by="g").fit_status.tolist() == ["ok", "failed", "ok"]


EDGED = [
    ("event", sm.families.Binomial(links.Log()), (-30, 0)),
    ("event", sm.families.Binomial(links.Identity()), (0, 1)),
    ("count", sm.families.Poisson(links.Identity()), (0, 30)),
]


def least(function, low, high):
    return minimize_scalar(function, bounds=(low, high), options={"xatol": 1e-9}).fun


def held_deviance(slope, x, y, family, ends):
    """The least deviance at one slope, over the intercepts that keep every mean in range."""
    low, high = ends[0] - (slope * x).min(), ends[1] - (slope * x).max()
    return least(lambda b: family.deviance(y, family.fitted(b + slope * x)), low, high)


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.parametrize(("outcome", "family", "ends"), EDGED)
def test_neither_a_fit_nor_its_limits_jam_on_the_edge_of_a_links_range(outcome, family, ends):
    d, rng = small_groups(9, 24, (6, 20)), np.random.default_rng(9)
    d["event"], d["count"] = (d.a + rng.logistic(size=len(d)) > 0) * 1, rng.poisson(np.exp(d.a / 2))
    batch = tm.fit(d, f"{outcome} ~ a", by="g", family=family)
    table, summary = batch.tidy(conf_int=True), batch.glance()
    assert {"ok", "not_converged"} <= set(summary.fit_status)
    for g, own in table.query("fit_status != 'separation'").groupby("g"):
        x, y = d.a[d.g == g].to_numpy(), d[outcome][d.g == g].to_numpy()
        held = functools.partial(held_deviance, x=x, y=y, family=family, ends=ends)
        intercept, slope = own.estimate
        steepest = np.ptp(ends) / np.ptp(x) - 1e-9
        if g < 12:  # the search is slow
            assert summary.deviance[g] < least(held, -steepest, steepest) + 1e-5
        room = np.abs(intercept + slope * x[:, None] - ends).min()
        assert (summary.fit_status[g] == "ok") == (room > 1e-6)
        for side, name in ((-1, "conf_low"), (1, "conf_high")) if room > 1e-6 else ():
            limit, cutoff = own[name].iloc[1], summary.deviance[g] + chi2.ppf(0.95, 1)
            if np.isnan(limit):  # only if the range ends before the deviance reaches the cutoff
                assert held(side * steepest) < cutoff
            else:
                assert held(limit) == pytest.approx(cutoff, abs=1e-3)


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.parametrize(("outcome", "model"), [("choice", "mnlogit"), ("rank", "ordinal")])
def test_every_separated_fit_of_classes_has_profile_limits(outcome, model):
    batch = tm.fit(small_groups(1, 150), f"{outcome} ~ a + b + c", by="g", model=model)
    table = batch.tidy(conf_int=True, conf_method="profile")
    table = table[table.conf_low.notna() | table.estimate.notna()]  # not the aliased terms
    assert (table.conf_low < table.conf_high).all()
    assert not (table.conf_low > table.estimate).any()
    assert not (table.conf_high < table.estimate).any()
    # The side on which a limit is infinite says the same as the estimate.
    assert np.isinf(table.conf_low[table.estimate.isna() | (table.estimate == -np.inf)]).all()
    assert np.isinf(table.conf_high[table.estimate.isna() | (table.estimate == np.inf)]).all()
    infinite = np.isinf(table.conf_high - table.conf_low).groupby(table.g).any()
    assert infinite.equals((table.fit_status == "separation").groupby(table.g).any())


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.parametrize(
    ("low", "status"),
    [([-1, -2, -1], "separation"), ([1, -2, -1], "not_converged"), ([1, -0.5, 0.1], "ok")],
)
def test_a_gaussian_log_link_cannot_follow_a_mean_below_zero(low, status):
    d = pd.DataFrame({"g": list("aaabbb"), "y": [4, 5, 7, *low]})
    model = tm.fit(d, "y ~ g", family=sm.families.Gaussian(links.Log()))
    assert model.glance().fit_status[0] == status
    assert model.glance().null_deviance[0] == pytest.approx(5 * d.y.var())
    if status == "ok":  # a mean of 0 fits nearly as well, so nothing bounds its log
        assert model.tidy(conf_int=True).conf_low[1] == -np.inf


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.parametrize("family", [None, sm.families.Gamma(links.Identity())])
def test_an_exact_fit_says_that_its_tests_are_noise(family):
    d = small_groups(2, 2, (20, 30))
    d["y"] = 1 + 2 * d.b + 1e-9 * d.g * d.y
    table = tm.batch_fit(d, "y ~ a + b", by="g", family=family)
    assert table.fit_status.tolist() == ["saturated", "ok"]
    assert "exact" in table.fit_message[0]


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ log(count)", {"cov_type": "HC3"}),
        ("count ~ a", {"family": "gamma", "cluster": "w"}),
        ("event ~ scale(a) + offset(log(count))", {"family": "poisson"}),
    ],
)
def test_a_row_of_weight_zero_cannot_fail_a_fit(formula, options):
    d = small_groups(2, 3, (60, 90))
    found = tm.fit(d, formula, by="g", weights="count", **options)
    expected = tm.fit(d[d["count"] > 0], formula, by="g", weights="count", **options)
    pd.testing.assert_frame_equal(found.tidy(conf_int=True), expected.tidy(conf_int=True))
    pd.testing.assert_frame_equal(found.augment()[d["count"] > 0], expected.augment())


def test_a_negative_binomial_needs_a_positive_alpha():
    with pytest.raises(tm.TidyModelsError, match="alpha must be above 0"):
        tm.fit(small_groups(2, 1), "count ~ a", family=sm.families.NegativeBinomial(alpha=0))


def test_a_mean_far_smaller_than_the_others_is_not_on_the_edge():
    d = pd.DataFrame({"g": list("aaabbb"), "y": [0, 1, 0, 4e7, 5e7, 6e7]})
    model = tm.fit(d, "y ~ g", family=sm.families.Poisson(links.Identity()))
    assert model.glance().fit_status[0] == "ok"
    assert model.tidy().estimate[0] == pytest.approx(1 / 3, rel=1e-6)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_estimated_curvature_finds_the_limits_that_the_exact_one_finds(family, monkeypatch):
    rng = np.random.default_rng(11)
    data = pd.DataFrame(
        {"x": rng.normal(size=400), "f": pd.Categorical(rng.integers(30, size=400))}
    )
    data["y"] = (rng.logistic(size=400) < data.x - 1.5).astype(int)
    data.loc[data.f == 7, "y"] = 0
    with pytest.warns(tm.FitWarning, match="separat"):
        model = tm.fit(data, "y ~ x + f", family=family)

    def limits():
        return tm.tidy(model, conf_int=True)[["conf_low", "conf_high"]].to_numpy()

    estimated = limits()
    monkeypatch.setattr(profile, "_WIDE", np.inf)
    assert np.isinf(estimated).any()
    np.testing.assert_allclose(estimated, limits(), rtol=1e-7)
