"""Binned residuals against a direct computation."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import tidymodels_py as tm
from tidymodels_py.errors import ArgumentError, DataError, NotFoundError, UnsupportedModelError

COLUMNS = ["x_mean", "resid_mean", "n", "x_low", "x_high", "bound"]


def frame(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    d = pd.DataFrame({"x": rng.normal(size=rows), "k": rng.choice(list("abc"), rows)})
    d["tied"], d["g"] = rng.poisson(2, rows), rng.integers(3, size=rows)
    d["w"], d["y"] = rng.integers(1, 5, rows), d.x + rng.logistic(size=rows)
    d["event"], d["grade"] = (d.y > 0).astype(int), np.digitize(d.y, [-1, 1])
    return d


D = frame()


def by_hand(x, resid, bins):
    """Each bin starts at the value that follows an equal share of the sorted rows."""
    edges = np.sort(x)[len(x) * np.arange(1, bins) // bins]
    rows = pd.DataFrame({"x": x, "r": resid}).groupby(np.searchsorted(edges, x, side="right"))
    table = [rows.x.mean(), rows.r.mean(), rows.size(), rows.x.min(), rows.x.max()]
    return np.transpose([*table, 2 * rows.r.sem()])


@pytest.mark.parametrize("bins", [1, 7, 50, 400])
@pytest.mark.parametrize("x", [None, "x", "tied"])
@pytest.mark.parametrize("formula", ["event ~ x", "event ~ k + tied"])
def test_bins_have_equal_counts_and_keep_ties_together(formula, x, bins):
    model = tm.fit(D, formula, family="binomial")
    fitted = model.predict()[".pred"].round(12)
    table = tm.binned_residuals(model, x, bins)
    assert list(table) == COLUMNS and table.n.sum() == len(D)
    assert_allclose(table, by_hand(D[x] if x else fitted, D.event - fitted, bins), atol=1e-10)


@pytest.mark.parametrize(("rows", "bins"), [(9, 4), (11, 10), (99, 10), (400, 20)])
def test_the_default_number_of_bins(rows, bins):
    model = tm.fit(D.head(rows), "y ~ x")
    assert len(tm.binned_residuals(model)) == bins
    assert len(tm.binned_residuals(model, bins=10**30)) == rows


@pytest.mark.parametrize("kind", ["mnlogit", "ordinal", "one_vs_rest"])
def test_each_outcome_level_has_its_own_bins(kind):
    model = tm.fit(D, "grade ~ x", model=kind)
    table, fitted = tm.binned_residuals(model, bins=8), tm.predictions(model)
    for level in range(3):
        p = fitted[fitted.y_level == level].estimate
        assert_allclose(
            table[table.y_level == level][COLUMNS], by_hand(p, (D.grade == level) - p, 8)
        )


def test_levels_get_one_bin_each():
    d = D.assign(k=pd.Categorical(D.k, list("cqba")), on=D.x > 0)
    model = tm.fit(d, "y ~ x + factor(w)")
    resid = model.augment()[".resid"]
    for name in ("k", "on", "w"):
        table, expected = tm.binned_residuals(model, name), resid.groupby(d[name], observed=True)
        assert list(table.x_level) == list(expected.size().index)
        assert_allclose(
            table[["resid_mean", "n"]].T, [expected.mean(), expected.size()], atol=1e-12
        )


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.parametrize("x", [None, "tied", "k"])
@pytest.mark.parametrize("options", [{}, {"model": "mnlogit"}, {"model": "ordinal"}])
def test_a_batch_equals_its_fits_and_loses_none(options, x):
    d = pd.concat([D[(D.g != 1) | (D.grade != 0)], D.head(2).assign(g=-1, x=np.nan)])
    table = tm.binned_residuals(tm.fit(d, "grade ~ x", by="g", **options), x)
    assert table.fit_status[0] == "failed" and table.loc[0, COLUMNS].isna().all()
    for group in range(3):
        alone = tm.binned_residuals(tm.fit(d[d.g == group], "grade ~ x", **options), x)
        own = table[table.g == group]
        own = own[own.y_level.isin(alone.y_level)] if options else own
        assert_frame_equal(own[list(alone)].reset_index(drop=True), alone, check_dtype=False)


def test_statsmodels_results_with_dropped_rows_and_an_exposure():
    d = D.assign(x=D.x.mask(D.index % 7 == 0)).set_axis([0] * len(D))
    ours = tm.fit(d, "tied ~ x + offset(log(w))", family="poisson")
    theirs = smf.poisson("tied ~ x", d, exposure=d.w.to_numpy()).fit(disp=0)
    for x in (None, "k", "y"):
        assert_frame_equal(tm.binned_residuals(theirs, x), tm.binned_residuals(ours, x))


def test_counted_rows_equal_repeated_ones():
    long = D.loc[D.index.repeat(D.w)]
    for formula, options in [
        ("event ~ x", {"family": "binomial"}),
        ("grade ~ x", {"model": "ordinal"}),
    ]:
        weighted = tm.binned_residuals(tm.fit(D, formula, weights="w", **options))
        assert_frame_equal(weighted, tm.binned_residuals(tm.fit(long, formula, **options)))
    cells = D.groupby(["k", "tied"]).event.agg(yes="sum", n="size").reset_index()
    counted = tm.fit(cells, "cbind(yes, n - yes) ~ k + tied", family="binomial")
    rows = tm.fit(D, "event ~ k + tied", family="binomial")
    assert_frame_equal(tm.binned_residuals(counted), tm.binned_residuals(rows))


def test_the_bounds_of_a_right_weighted_model_hold_95_percent():
    d = frame(40_000, seed=3)
    d["y"] = d.x + (d.y - d.x) / np.sqrt(d.w)
    table = tm.binned_residuals(tm.fit(d, "y ~ x", weights="w"), bins=800)
    assert (table.resid_mean.abs() < table.bound).mean() == pytest.approx(0.95, abs=0.02)
    rescaled = tm.fit(d.assign(w=d.w * 1000), "y ~ x", weights="w")
    assert_frame_equal(tm.binned_residuals(rescaled, bins=800), table)


def test_gaps_in_the_column_are_counted():
    model = tm.fit(D.assign(v=D.y.mask(D.index < 5), none=np.nan), "y ~ x")
    with pytest.warns(tm.DataWarning, match="missing in 5 fitted rows"):
        assert tm.binned_residuals(model, "v").n.sum() == len(D) - 5
    with pytest.warns(tm.DataWarning, match="missing in 400"):
        assert tm.binned_residuals(model, "none").resid_mean.isna().all()


def test_mistakes():
    model = tm.fit(D.assign(far=np.inf), "y ~ x")
    for arguments, error, text in [
        (("tide",), NotFoundError, "mean 'tied'"),
        ((D.x,), ArgumentError, "column's name"),
        ((None, 0), ArgumentError, "bins"),
        (("k", 3), ArgumentError, "one bin each"),
        (("far",), DataError, "infinite"),
    ]:
        with pytest.raises(error, match=text):
            tm.binned_residuals(model, *arguments)
    with pytest.raises(UnsupportedModelError, match="QuantReg"):
        tm.binned_residuals(smf.quantreg("y ~ x", D).fit())
