"""Meta-analysis: against metafor, over the keys of a batch, and on hard rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tidymodels_py as tm
from tests.models.examples import DATA
from tests.support.compare import assert_same_numbers
from tests.support.files import dataset, r_answers

BCG = dataset("bcg")


@pytest.mark.parametrize("name", ["bcg", "studies"])
@pytest.mark.parametrize("verb", ["tidy", "glance", "augment"])
def test_as_metafor(name, verb):
    options = {"conf_int": True} if verb == "tidy" else {}
    ours = getattr(tm, verb)(tm.meta_analysis(dataset(name)), **options)
    assert_same_numbers(ours, pd.DataFrame(r_answers("pooling")[name][verb]), 1e-6, 1e-8)


def test_the_higher_of_two_peaks_is_found():
    rng, taus = np.random.default_rng(0), np.append(0, np.geomspace(1e-7, 1e7, 2000))
    error = np.exp(rng.normal(size=(300, 4)) * 2)
    y = rng.standard_t(2, error.shape) * error
    table = pd.DataFrame(
        {"term": np.arange(1200) // 4, "estimate": y.flat, "std_error": error.flat}
    )
    found = tm.meta_analysis(table).glance().tau_squared.to_numpy()

    def criterion(tau_squared):
        w = 1 / (error**2 + tau_squared[..., None])
        mean = np.average(y + 0 * w, axis=-1, weights=w, keepdims=True)
        return (w * (y - mean) ** 2 - np.log(w)).sum(axis=-1) + np.log(w.sum(axis=-1))

    assert (criterion(found) <= criterion(taus[:, None]).min(axis=0) + 1e-9).all()


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_units_do_not_matter(unit):
    scaled = BCG.assign(estimate=BCG.estimate * unit, std_error=BCG.std_error * unit)
    ours, expected = tm.meta_analysis(scaled).glance(), tm.meta_analysis(BCG).glance()
    assert_allclose(ours.tau_squared, expected.tau_squared * unit**2)


def test_equal_estimates_have_no_heterogeneity():
    result = tm.meta_analysis(BCG.assign(estimate=2.0))
    assert result.glance()[["tau_squared", "i_squared"]].to_numpy().tolist() == [[0, 0]]
    assert_allclose(result.augment()[".fitted"], 2)


def test_shrinking_thousands_of_noisy_rows_brings_them_nearer_the_truth():
    rng = np.random.default_rng(1)
    truth, error = rng.normal(1, 0.3, 5000), np.exp(rng.normal(size=5000))
    result = tm.meta_analysis(
        pd.DataFrame({"estimate": rng.normal(truth, error), "std_error": error})
    )
    rows = result.augment()
    assert result.glance().tau_squared[0] == pytest.approx(0.09, rel=0.15)
    assert np.std(rows[".fitted"] - truth) < 0.3 < np.std(rows.estimate - truth)
    assert 0.93 < np.mean((rows[".lower"] < truth) & (truth < rows[".upper"])) < 0.97


def test_which_rows_are_pooled():
    fits = tm.fit(DATA, ["y ~ x", "y ~ x + u"], by=["g", "z"])
    table = fits.tidy()
    assert tm.meta_analysis(fits).keys == ["formula", "term"]
    for result in (
        tm.meta_analysis(table, by="g"),
        tm.meta_analysis(table, over="z"),
        tm.meta_analysis(table.groupby("g")),
    ):
        assert result.keys == ["g", "formula", "term"]
        alone = tm.meta_analysis(table.query("g == 2 and term == 'u'"))
        assert_same_numbers(result.tidy().tail(1), alone.tidy())
    screen = tm.fit(DATA, ["y ~ x", "u ~ x", "time ~ x"])
    assert tm.meta_analysis(screen).glance().nobs.tolist() == [3, 3]
    means = tm.marginal_means(tm.fit(DATA, "y ~ z", by="g"), "z")
    assert tm.meta_analysis(means).tidy().z.tolist() == ["a", "b", "c"]


def test_ratios_stay_ratios():
    fits = tm.fit(DATA, "event ~ x", by="g", family="binomial")
    logs, ratios = (tm.meta_analysis(fits.tidy(exponentiate=e)) for e in (False, True))
    assert_same_numbers(ratios.tidy(conf_int=True), logs.tidy(conf_int=True, exponentiate=True))
    assert_allclose(ratios.augment()[".lower"], np.exp(logs.augment()[".lower"]))


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_rows_that_mean_something_else_are_left_out():
    data = DATA[(DATA.id != 0) | (DATA.z != "a")].assign(y=lambda d: d.y.mask(d.id == 1))
    table = tm.batch_fit(data, "y ~ x + u * z", by="id", output="tidy")
    with pytest.warns(tm.DataWarning, match="left out"):
        result = tm.meta_analysis(table)
    used = result.glance().set_index("term").nobs
    assert used.pop("x") == 11 and (used == 10).all() and len(used) == 6
    rows = result.augment()
    assert rows.index.equals(table.index) and rows[".fitted"][rows.id == 1].isna().all()
    assert "of 76 rows" in repr(result)


def test_refusals():
    for table, options, error, words in [
        (BCG.drop(columns="std_error"), {}, tm.DataError, "lacks 'std_error'"),
        (BCG.assign(std_error=-1.0), {}, tm.DataError, "negative"),
        (BCG.assign(estimate="high"), {}, tm.DataError, "must hold numbers"),
        (BCG.assign(estimate=np.nan), {}, tm.DataError, "nothing to pool"),
        (BCG.head(0), {}, tm.DataError, "no rows"),
        (BCG, {"by": "trail"}, tm.NotFoundError, "Did you mean"),
        (BCG.rename(columns={"trial": "imputation"}), {}, tm.DataError, "not independent"),
    ]:
        with pytest.raises(error, match=words):
            tm.meta_analysis(table, **options)


def test_each_time_of_survival_curves_is_a_pool():
    cars = tm.datasets.mtcars()
    model = tm.fit(cars, "Surv(qsec) ~ wt", by="am")
    for curves in (
        tm.survival_curves(cars, "Surv(qsec) ~ 1", by="am", times=[17, 18]),
        tm.survival_curves(model, tm.grid(wt=3), times=[17, 18]),
    ):
        pools = tm.meta_analysis(curves).glance()
        assert pools.time.tolist() == [17, 18] and pools.nobs.tolist() == [2, 2]


def test_groups_called_n_risk_are_no_survival_curve():
    cars = tm.datasets.mtcars().assign(n_risk=lambda d: d.cyl)
    found, expected = (tm.fit(cars, "mpg ~ wt", by=key).tidy() for key in ("n_risk", "cyl"))
    assert_allclose(*(tm.meta_analysis(own).tidy().estimate for own in (found, expected)))
    copies = pd.concat([found.assign(imputation=i) for i in (1, 2)])
    assert_allclose(tm.pool(copies, df_complete=10).estimate, found.estimate)
