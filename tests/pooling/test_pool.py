"""Rubin's rules: against mice, for every type of model, for tables, and when imputations fail."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import tidymodels_py as tm
from tests.models.examples import DATA, NATIVE
from tests.support.compare import assert_same_columns, assert_same_numbers
from tests.support.files import dataset, r_answers

COPIES = dataset("imputed").astype({"grade": pd.CategoricalDtype(ordered=True)})
NUMBERS = ["estimate", "std_error", "df", "conf_low", "conf_high", "fmi"]


def batch(formula="y ~ x + z", data=COPIES, **options):
    return tm.fit(data, formula, by="imputation", **options)


def repeated(data, times=3):
    return pd.concat([data.assign(imputation=i) for i in range(times)])


@pytest.mark.parametrize(
    ("name", "formula", "options"),
    [
        ("linear", "y ~ x + z", {}),
        ("complete", "y ~ time", {}),
        ("logistic", "event ~ x + z", {"family": "binomial"}),
        ("cox", "Surv(time, event) ~ x + z", {}),
        ("multinomial", "grade ~ x + z", {"model": "mnlogit"}),
        ("ordinal", "grade ~ x + z", {"model": "ordinal"}),
    ],
)
def test_as_mice(name, formula, options):
    theirs = pd.DataFrame(r_answers("pooling")["pool"][name])
    assert_same_numbers(tm.pool(batch(formula, **options)), theirs, 2e-4, 1e-6)


@pytest.mark.parametrize("name", NATIVE)
def test_every_type_follows_the_rules(name):
    rng = np.random.default_rng(0)
    copies = repeated(DATA).assign(x=lambda d: d.x + rng.normal(size=len(d)) / 3)
    fits = NATIVE[name].fit(copies, by="imputation")
    pooled, each = tm.pool(fits), fits.tidy().dropna(subset="std_error")
    estimates, errors = (each[n].to_numpy().reshape(3, -1) for n in ("estimate", "std_error"))
    assert_allclose(pooled.estimate, estimates.mean(axis=0))
    variance = (errors**2).mean(axis=0) + 4 / 3 * estimates.var(axis=0, ddof=1)
    assert_allclose(pooled.std_error**2, variance)
    assert (pooled.df < len(DATA)).all() and (pooled.fit_status == "ok").all()


def test_clusters_and_random_effects_limit_the_degrees_of_freedom():
    copies = repeated(DATA.assign(of_cluster=DATA.id % 3))
    assert_allclose(tm.pool(batch(data=copies, cluster="id")).df, 11 * 12 / 14)
    mixed = tm.pool(batch("y ~ x + of_cluster + (1 | id)", copies)).set_index("term")
    assert mixed.df["of_cluster"] < 11 and mixed.df["x"] > 300


def test_other_keys_stay():
    data = COPIES.assign(half=np.arange(len(COPIES)) % 2)
    formulas = {"small": "y ~ x", "large": "y ~ x + z"}
    pooled = tm.pool(tm.fit(data, formulas, by=["imputation", "half"]))
    assert list(pooled)[:4] == ["half", "name", "formula", "term"] and len(pooled) == 12
    alone = tm.pool(batch(data=data[data.half == 1]))
    assert_same_columns(pooled.tail(4), alone)


def test_callables_lists_and_tables_agree_with_the_batch():
    expected = tm.pool(batch()).set_index("term")[NUMBERS]
    results = [smf.ols("y ~ x + z", own).fit() for _, own in COPIES.groupby("imputation")]
    shuffled = batch().tidy(conf_int=True).sample(frac=1, random_state=0)
    for fits in (batch(model=smf.ols, n_jobs=1), results, shuffled):
        assert_same_numbers(tm.pool(fits).set_index("term").loc[expected.index], expected)


@pytest.mark.parametrize("dropped", [[], ["statistic"], ["statistic", "p_value"]])
@pytest.mark.parametrize("digits", [3, 20])
def test_ratios_are_pooled_as_logarithms(dropped, digits):
    fits = batch("event ~ x + z", family="binomial")
    expected = tm.pool(fits, exponentiate=True, df_complete=np.inf)[NUMBERS[:2]]
    for exponentiate in (False, True):
        table = fits.tidy(exponentiate=exponentiate, conf_int=True)
        table = table.drop(columns=dropped).round(digits).query("term != 'z[T.c]'")
        assert_same_numbers(tm.pool(table, exponentiate=True), expected.head(3), 5e-3)


def test_variances_are_never_ratios():
    fits = batch("y ~ x + (1 | id)", repeated(DATA))
    columns = ["effect", "term", "estimate", "std_error"]
    expected = fits[0].tidy(exponentiate=True)[columns]
    assert_same_columns(tm.pool(fits.tidy(exponentiate=True)), expected)
    assert_same_columns(tm.pool(fits.tidy(), exponentiate=True), expected)


def test_rows_on_two_scales_are_refused():
    fits = batch("event ~ x", family="binomial")
    mixed = pd.concat([fits.tidy().head(4), fits.tidy(exponentiate=True).tail(4)])
    with pytest.raises(tm.DataError, match="Only some rows"):
        tm.pool(mixed)


def test_contrasts_are_pooled_like_coefficients():
    fits = batch("event ~ x + z", family="binomial")
    table = tm.contrasts(fits, "z", method="baseline", exponentiate=True)
    expected = tm.pool(fits, exponentiate=True, df_complete=np.inf).tail(2)
    assert_same_numbers(tm.pool(table), expected[NUMBERS])


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("event ~ x + z", {"family": "binomial"}),
        ("event ~ x + z", {"family": "binomial", "link": "cloglog"}),
        ("count ~ x + z", {"family": "poisson"}),
        ("grade ~ x + z", {"model": "mnlogit"}),
    ],
)
@pytest.mark.parametrize(
    "ask",
    [
        lambda model: tm.marginal_means(model, "z"),
        lambda model: tm.contrasts(model, "z", exponentiate=True),
        lambda model: tm.average_effects(model),
        lambda model: tm.average_effects(model, "z", comparison="ratio"),
    ],
)
def test_equal_copies_give_the_table_back(formula, options, ask):
    pooled = tm.pool(ask(batch(formula, repeated(DATA), **options)))
    expected = ask(tm.fit(DATA, formula, **options))
    assert_same_columns(pooled, expected)
    assert ("p_value" in pooled) == ("p_value" in expected)


def test_predictions_keep_their_degrees_of_freedom():
    at_zero = tm.predictions(batch(), pd.DataFrame({"x": [0], "z": ["a"]}))
    assert_same_numbers(tm.pool(at_zero), tm.pool(batch()).head(1)[NUMBERS])


def test_adjustments():
    fits = batch()
    with pytest.warns(tm.DataWarning, match="not adjusted"):
        plain = tm.pool(tm.contrasts(fits, "z", p_adjust="holm"))
    adjusted = tm.pool(tm.contrasts(fits, "z"), p_adjust="bonferroni")
    assert_allclose(adjusted.p_adjusted, np.minimum(3 * plain.p_value, 1))
    assert (adjusted.conf_low < plain.conf_low).all()
    terms = tm.pool(fits, p_adjust="bonferroni")
    assert_allclose(terms.p_adjusted, np.minimum(4 * terms.p_value, 1))


def test_reference_rows():
    pooled = tm.pool(batch(), reference_rows=True, exponentiate=True)
    assert pooled[pooled.reference_row].estimate.tolist() == [1]
    assert (pooled.fit_status == "ok").all()


SECOND = COPIES.imputation == 2


@pytest.mark.filterwarnings("ignore:.*fits are not ok", "ignore:The design matrix")
@pytest.mark.parametrize("as_table", [False, True])
@pytest.mark.parametrize(
    ("changed", "status", "lost"),
    [
        ({"x": COPIES.x.mask(SECOND)}, "failed", [0, 1, 2, 3]),
        ({"x": COPIES.x.mask(SECOND, 1 * (COPIES.z == "b"))}, "aliased", [0, 1, 2, 3]),
        ({"z": COPIES.z.mask(SECOND & (COPIES.z == "a"), "b")}, "baseline_changed", [0, 1, 2, 3]),
        ({"z": COPIES.z.mask(SECOND & (COPIES.z == "c"), "b")}, "failed", [3]),
        ({"event": COPIES.event.mask(SECOND & (COPIES.z == "c"), 1)}, "separation", [3]),
    ],
)
def test_a_bad_imputation_gives_nan_and_a_reason(changed, status, lost, as_table):
    fits = batch("event ~ x + z", COPIES.assign(**changed), family="binomial")
    with pytest.warns(tm.FitWarning, match="pooled rows"):
        pooled = tm.pool(fits.tidy(exponentiate=True) if as_table else fits)
    assert len(pooled) == 4 and np.flatnonzero(pooled.estimate.isna()).tolist() == lost
    assert set(pooled.fit_status[lost]) == {status}
    assert pooled.fit_message[lost].str.startswith("Not pooled").all()


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.parametrize(("family", "value"), [("binomial", 0), ("binomial", 1), ("poisson", 0)])
def test_a_mean_that_ran_away_is_not_pooled(family, value):
    data = COPIES.assign(event=COPIES.event.mask(SECOND & (COPIES.z == "c"), value))
    pooled = tm.pool(tm.marginal_means(batch("event ~ x + z", data, family=family), "z"))
    assert pooled.estimate.isna().tolist() == [False, False, True]


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_a_term_aliased_in_all_imputations_leaves_the_others():
    pooled = tm.pool(batch("y ~ x + z + I(2 * x)"))
    assert_same_numbers(pooled.head(4), tm.pool(batch())[NUMBERS])
    assert np.isnan(pooled.estimate[4]) and pooled.fit_status[4] == "aliased"


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_separate_fits_with_another_baseline_are_not_pooled():
    data = COPIES.assign(z=COPIES.z.mask(SECOND & (COPIES.z == "a"), "b"))
    fits = [tm.fit(own, "y ~ z") for _, own in data.groupby("imputation")]
    assert tm.pool(fits).estimate.isna().all()
    assert tm.pool(batch("y ~ z", data, model=smf.ols, n_jobs=1)).estimate.isna().all()


def test_fitting_the_copies_as_one_sample_warns():
    with pytest.warns(tm.DataWarning, match="4 imputations"):
        tm.fit(COPIES, "y ~ x")


def test_refusals():
    table = batch().tidy()
    for fits, options, error, words in [
        (
            tm.fit(COPIES, "y ~ x", subset="imputation == 1"),
            {},
            tm.ArgumentTypeError,
            "by='imputation'",
        ),
        (tm.fit(COPIES[SECOND], "y ~ x", by="z"), {}, tm.DataError, "no key 'imputation'"),
        (table, {"over": "imputaton"}, tm.NotFoundError, "Did you mean"),
        (table.head(4), {}, tm.DataError, "two or more"),
        (pd.concat([table, table]), {}, tm.DataError, "have the same"),
        (batch().glance(), {}, tm.DataError, "lacks 'estimate'"),
        (table, {"df_complete": 0}, tm.ArgumentError, "positive"),
        (table, {"p_adjust": "tukey"}, tm.ArgumentError, "pairwise"),
    ]:
        with pytest.raises(error, match=words):
            tm.pool(fits, **options)


def test_survival_curves_whose_numbers_at_risk_differ():
    rows = COPIES.assign(time=np.exp(COPIES.y / 3), arm=COPIES.x > 0)
    curves = tm.survival_curves(rows, "Surv(time) ~ arm", by="imputation", times=[0.8, 1.2])
    each = curves.assign(log=np.log(curves.estimate)).groupby(["arm", "time"])
    assert each.n_risk.nunique().max() > 1
    pooled = tm.pool(curves)
    assert_allclose(pooled.estimate, np.exp(each["log"].mean()))
    assert_allclose(pooled.n_risk, each.n_risk.mean())
    assert pooled.conf_high.max() <= 1
