"""The Cox model: identities that hold on any data, awkward data, and the functions that take it."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import tidymodels_py as tm
from tests.support.compare import assert_same_columns, assert_same_numbers
from tests.support.files import dataset

LUNG = dataset("lung").rename(columns={"ph.ecog": "ecog"})
FORMULA = "Surv(time, status) ~ age + sex"
SPARED = LUNG.assign(spared=(LUNG.status == 1) & (LUNG.age > 70))


def simulated(seed, rows=200):
    rng = np.random.default_rng(seed)
    x, b = rng.normal(size=rows), rng.random(rows) < 0.4
    time = np.ceil(6 * rng.exponential(np.exp(b - x / 2)))
    columns = {"x": x.round(1), "b": b * 1, "time": time, "event": rng.random(rows) < 0.7}
    return pd.DataFrame(columns).assign(
        start=np.floor(time * rng.random(rows)),
        s=rng.choice(3, rows, p=[0.7, 0.2, 0.1]),
        g=rng.choice(3, rows, p=[0.4, 0.32, 0.28]),
        w=rng.integers(1, 4, rows),
    )


def pairs_at_risk(data, by_entry):
    """Return [i, j]: whether row j is at risk when row i has an event."""
    time, start, stratum = (data[name].to_numpy() for name in ("time", "start", "s"))
    seen = (time[:, None] <= time) & (start * by_entry < time[:, None])
    return seen & (stratum[:, None] == stratum) & data.event.to_numpy()[:, None]


def test_the_heart_transplant_study():
    model = tm.fit(dataset("transplants"), "Surv(start, stop, event) ~ age + surgery + transplant")
    table = model.tidy().set_index("term")
    assert_allclose(table.estimate[["age", "surgery"]], [0.03053631, -0.77332764], 1e-5)


@pytest.mark.parametrize("status", ["status - 1", "status == 2"])
def test_status_codes_are_read_as_in_r(status):
    ours = tm.fit(LUNG, f"Surv(time, {status}) ~ age + sex").tidy()
    assert_same_columns(ours, tm.fit(LUNG, FORMULA).tidy())


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_splitting_follow_up_changes_nothing(ties):
    data = simulated(0).assign(start=0.0, id=range(200))
    late = data[data.time > 4]
    split = pd.concat(
        [data[data.time <= 4], late.assign(time=4, event=False), late.assign(start=4)]
    )
    whole = tm.fit(data, "Surv(time, event) ~ x + b + strata(s)", ties=ties, cluster="id")
    parts = tm.fit(split, "Surv(start, time, event) ~ x + b + strata(s)", ties=ties, cluster="id")
    assert_same_columns(parts.tidy(), whole.tidy())
    assert_same_columns(parts.glance().drop(columns="nobs"), whole.glance().drop(columns="nobs"))
    assert_allclose(parts.augment().groupby("id")[".resid"].sum(), whole.augment()[".resid"], 1e-6)


def test_only_the_order_of_the_times_matters():
    data = simulated(1)
    expected = tm.fit(data, "Surv(time, event) ~ x + b").tidy()
    rough = np.where(data.index % 2, data.time * 0.1, data.time / 10)
    for time in (np.exp(data.time - 30), data.time + 1.7e9, data.time - 5, rough):
        assert_same_columns(
            tm.fit(data.assign(time=time), "Surv(time, event) ~ x + b").tidy(), expected
        )


@pytest.mark.parametrize("left", ["Surv(time, event)", "Surv(start, time, event)"])
def test_a_batch_with_ties_strata_and_weights_equals_its_fits_alone(left):
    data = simulated(2, 300)
    data["w"] = data.w + (data.g == 1) / 2  # only this group gets robust errors
    formulas = [f"{left} ~ {right} + strata(s)" for right in ("x + b", "x", "b")]
    batch, new = tm.fit(data, formulas, by="g", weights="w"), tm.grid(x=1, b=[0, 1], s=0)
    for ask in (tm.tidy, tm.glance, tm.ph_test, lambda model: tm.survival_curves(model, new)):
        for (key, formula), rows in ask(batch).groupby(["g", "formula"]):
            expected = ask(tm.fit(data[data.g == key], formula, weights="w"))
            assert_same_columns(rows, expected)


@pytest.mark.parametrize("left", ["Surv(time, event)", "Surv(start, time, event)"])
def test_a_screen_equals_its_list_of_formulas(left):
    genes = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 40))).add_prefix("gene")
    data, template = simulated(8).join(genes), left + " ~ {gene} + b + strata(s)"
    screen = tm.fit(data, template, each={"gene": list(genes)})
    listed = tm.fit(data, [template.format(gene=name) for name in genes])
    assert_same_columns(screen.tidy(), listed.tidy())
    assert_same_columns(screen.glance(), listed.glance())


@pytest.mark.parametrize("by_entry", [False, True])
def test_concordance_counts_the_pairs(by_entry):
    data = simulated(3)
    left = "Surv(start, time, event)" if by_entry else "Surv(time, event)"
    model = tm.fit(data, f"{left} ~ x + b + strata(s)", weights="w")
    risk, time = (
        data[["x", "b"]].to_numpy() @ model.tidy().estimate.to_numpy(),
        data.time.to_numpy(),
    )
    tied = (time[:, None] == time) & data.event.to_numpy()
    weight = (pairs_at_risk(data, by_entry) & ~tied) * np.outer(data.w, data.w)
    right = (np.sign((risk[:, None] - risk).round(12)) + 1) / 2
    assert model.glance().concordance[0] == pytest.approx(np.average(right, weights=weight))


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.parametrize("by_entry", [False, True])
def test_separation_is_exactly_a_monotone_likelihood(by_entry):
    data = simulated(4, 600).assign(g=np.arange(600) // 10)
    left = "Surv(start, time, event)" if by_entry else "Surv(time, event)"
    statuses = tm.fit(data, f"{left} ~ x + b + strata(s)", by="g").glance().fit_status
    for key, rows in data.groupby("g"):
        x = rows[["x", "b"]].to_numpy()
        gaps = (x[:, None] - x)[pairs_at_risk(rows, by_entry)]
        gain = -linprog(-gaps.sum(axis=0), -gaps, np.zeros(len(gaps)), bounds=(-1, 1)).fun
        assert (statuses[key] == "separation") == (gain > 1e-7)
    assert 5 < (statuses == "separation").sum() < 55 and "not_converged" not in set(statuses)


@pytest.mark.parametrize("left", ["Surv(time, status)", "Surv(time / 3, time, status)"])
def test_a_level_without_events_leaves_the_fit_of_the_other_rows(left):
    with pytest.warns(tm.FitWarning, match="Monotone likelihood.*spared"):
        model = tm.fit(SPARED, f"{left} ~ age + spared + strata(sex)", cluster="inst")
    rest = tm.fit(SPARED[~SPARED.spared], f"{left} ~ age + strata(sex)", cluster="inst")
    assert model.tidy().estimate[1] == -np.inf
    assert_same_columns(model.tidy()[:1], rest.tidy())
    assert model.glance().statistic_robust[0] > 0
    curves = tm.survival_curves(model, tm.grid(age=60, sex=1, spared=[False, True]), times=300)
    assert_same_numbers(
        curves[:1],
        tm.survival_curves(rest, tm.grid(age=60, sex=1), times=300).loc[:, "estimate":],
        1e-5,
    )
    assert curves.estimate.iloc[1] == pytest.approx(1) and np.isnan(curves.conf_low.iloc[1])


def test_strata_far_apart_cost_no_digits():
    data = simulated(5)
    expected = tm.fit(data, "Surv(time, event) ~ x + b + strata(s)").tidy()
    moved = data.assign(x=data.x + 1e6 * data.s)
    assert_same_columns(tm.fit(moved, "Surv(time, event) ~ x + b + strata(s)").tidy(), expected)


def test_what_the_risk_sets_cannot_tell_is_aliased():
    with pytest.warns(tm.FitWarning, match="not estimated: 'sex'"):
        table = tm.fit(LUNG, "Surv(time, status) ~ sex + age + strata(sex)").tidy()
    assert_same_columns(table[1:], tm.fit(LUNG, "Surv(time, status) ~ age + strata(sex)").tidy())


def test_a_group_without_events_fails_alone():
    with pytest.warns(tm.FitWarning, match="There are no events"):
        batch = tm.fit(
            LUNG.assign(status=LUNG.status.mask(LUNG.sex == 1, 1)), FORMULA[:-6], by="sex"
        )
    assert batch.glance().fit_status.tolist() == ["failed", "ok"]
    assert tm.survival_curves(batch, times=100).estimate.isna().tolist() == [True, False]


@pytest.mark.parametrize("options", [{}, {"cluster": "inst"}])
def test_a_model_without_terms(options):
    data = LUNG.dropna(subset="inst")
    null, full = tm.fit(data, "Surv(time, status) ~ 1", **options), tm.fit(data, FORMULA).glance()
    assert null.tidy().empty and null.glance().concordance[0] == 0.5
    assert_allclose(null.glance().log_lik, full.log_lik - full.statistic_log / 2)


def test_a_new_row_in_an_empty_cell_or_stratum_is_nan():
    data = simulated(6).query("not (b == 0 and g == 0)")
    with pytest.warns(tm.FitWarning):
        model = tm.fit(data, "Surv(time, event) ~ C(b) * C(g) + strata(s)")
        predicted = model.predict(pd.DataFrame({"b": [1, 0, 1], "g": 0, "s": [0, 0, 9]}))
    assert predicted[".pred"].isna().tolist() == [False, True, True]


def test_a_shift_of_a_column_does_not_hide_nesting():
    small, large = (
        tm.fit(LUNG, f"Surv(time, status) ~ {x} + strata(sex)") for x in ("age", "ns(age, 3)")
    )
    gain = 2 * (large.glance().log_lik[0] - small.glance().log_lik[0])
    assert tm.anova(small, large).statistic[1] == pytest.approx(gain)


def test_drop1_of_a_wide_model():
    data = LUNG.dropna(subset="inst")
    full, small = (tm.fit(data, FORMULA + more) for more in (" + C(inst)", ""))
    assert tm.drop1(full).statistic[2] == pytest.approx(tm.anova(small, full).statistic[1])


@pytest.mark.parametrize(
    "other, fault",
    [(f"{FORMULA} + strata(age > 60)", "strata"), ("Surv(-time, status) ~ age", "times")],
)
def test_likelihoods_over_other_risk_sets_are_not_compared(other, fault):
    with pytest.raises(tm.DataError, match=f"different {fault}"):
        tm.anova(tm.fit(LUNG, FORMULA), tm.fit(LUNG, other))
    with pytest.raises(tm.DataError, match=f"different {fault}"):
        tm.compare_models(LUNG, [FORMULA, other])


@pytest.mark.filterwarnings("ignore:Some limits lie beyond")
def test_a_bootstrap_counts_a_row_drawn_twice_as_a_tie():
    # With prepare=, each replicate has its rows spelled out; without, they have counts.
    ours = tm.bootstrap(LUNG, FORMULA, times=8, seed=3).tidy(conf_int=False)
    assert_allclose(
        ours.std_error,
        tm.bootstrap(LUNG, FORMULA, prepare=lambda rows: rows, times=8, seed=3)
        .tidy(conf_int=False)
        .std_error,
        1e-6,
    )


def test_cross_validation_scores_concordance():
    data, left = simulated(7), "Surv(start, time, event)"
    result = tm.cross_validate(data, f"{left} ~ x + b + strata(s)", folds="g", weights="w")
    for fold, held in result.augment().groupby("g"):
        trained = tm.fit(data[data.g != fold], f"{left} ~ x + b + strata(s)", weights="w")
        risk = held[["x", "b"]].to_numpy() @ trained.tidy().estimate.to_numpy()
        assert np.ptp(held[".fitted"] - risk) < 1e-8
        scored = tm.fit(held.assign(risk=risk), f"{left} ~ offset(risk) + strata(s)", weights="w")
        assert result.tidy().concordance[fold] == pytest.approx(scored.glance().concordance[0])


def test_sensitivity_finds_the_row_that_moves_the_estimate_most():
    data = LUNG.assign(age=LUNG.age.mask(LUNG.index == 5, 150))
    table = tm.sensitivity(tm.fit(data, FORMULA))
    assert table.rows_dropped[0] == "5"
    assert_allclose(table.estimate_without, tm.fit(data.drop(5), FORMULA).tidy().estimate)


def test_a_statsmodels_result_is_the_same_model():
    result = smf.phreg("time ~ age + sex", LUNG, LUNG.status - 1, ties="efron").fit()
    model = tm.fit(LUNG, FORMULA)
    for ask in (tm.glance, tm.ph_test, tm.drop1, lambda m: tm.survival_curves(m, LUNG[:1])):
        assert_same_numbers(ask(result), ask(model))
    assert_allclose(model.to_statsmodels().params, result.params, 1e-6)


@pytest.mark.parametrize("term", ["age", "gappy"])
def test_a_statsmodels_result_finds_the_column_of_its_strata(term):
    data = LUNG.assign(e=LUNG.status - 1, sex=LUNG.sex.map({1: "m", 2: "f"}))
    data["gappy"] = data.age.mask(data.index % 10 == 0)
    result = smf.phreg(f"time ~ {term}", data, "e", strata="sex", ties="efron").fit()
    model, new = tm.fit(data, f"Surv(time, e) ~ {term} + strata(sex)"), data[5:9]
    for ask in (tm.survival_curves, lambda m: tm.augment(m, newdata=new, se_fit=True)):
        assert_same_numbers(ask(result), ask(model))
    with pytest.raises(tm.NotFoundError, match="lack 'sex'"):
        tm.augment(result, newdata=new.drop(columns="sex"))


def test_strata_without_a_column_give_no_curves_and_one_centre():
    result = smf.phreg("time ~ age", LUNG, LUNG.status - 1, strata=LUNG.sex + 10).fit()
    with pytest.raises(tm.UnsupportedModelError, match="strata"):
        tm.survival_curves(result)
    expected = (LUNG.age - LUNG.age.mean()) * result.params[0]
    assert_allclose(tm.augment(result, newdata=LUNG)[".fitted"], expected)


def test_dask_gives_the_same_table():
    dd = pytest.importorskip("dask.dataframe")
    how = {"formulas": "Surv(time, status) ~ age + strata(ecog)", "by": "sex", "ties": "breslow"}
    table = tm.batch_fit(dd.from_pandas(LUNG, npartitions=3), **how).compute(scheduler="sync")
    assert_same_numbers(table.sort_values("sex"), tm.batch_fit(LUNG, **how))


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: tm.fit(LUNG, FORMULA, ties="exact"), "ties must be one of"),
        (lambda: tm.fit(LUNG, "time ~ age", model="cox"), "needs an outcome like Surv"),
        (lambda: tm.fit(LUNG, FORMULA).tidy(conf_int=True, conf_method="profile"), "no profile"),
        (lambda: tm.fit(LUNG, FORMULA).augment(type_residuals="pearson"), "'martingale'"),
        (lambda: tm.fit(LUNG, "age ~ sex").augment(type_residuals="martingale"), "'pearson'"),
        (lambda: tm.predictions(tm.fit(LUNG, FORMULA)), r"survival_curves\(\) gives"),
        (lambda: tm.ph_test(tm.fit(LUNG, "age ~ sex")), "no Cox model"),
        (lambda: tm.ph_test(tm.fit(LUNG, "Surv(time - 5) ~ age"), transform="log"), "above 0"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(tm.TidyModelsError, match=message):
        call()


def test_times_far_from_their_origin_are_not_tied():
    data = simulated(1)
    late = data.assign(time=data.time + 1.7e12, start=data.start + 1.7e12)  # ms since 1970
    for left in ("Surv(time, event)", "Surv(start, time, event)"):
        assert_same_numbers(*(tm.fit(own, f"{left} ~ x").tidy() for own in (late, data)))
        curves = (tm.survival_curves(own, f"{left} ~ b") for own in (late, data))
        assert_same_numbers(*(own.drop(columns="time") for own in curves))


def test_times_that_differ_by_rounding_are_tied():
    data = simulated(1)
    years = data.assign(time=(2047 + data.x + data.time / 10) - (2047 + data.x))
    assert years.time.nunique() > data.time.nunique()
    assert_same_numbers(*(tm.fit(own, "Surv(time, event) ~ x").tidy() for own in (years, data)))


def test_a_date_needs_the_start_of_follow_up():
    data = simulated(2)
    dated = data.assign(**{n: pd.to_datetime(data[n], unit="D") for n in ("start", "time")})
    for left in ("Surv(start, time, event)", "Surv(time - start, event)"):
        assert_same_numbers(*(tm.fit(own, f"{left} ~ x").tidy() for own in (dated, data)))
    with pytest.raises(tm.FormulaError, match="when follow-up began"):
        tm.fit(dated, "Surv(time, event) ~ x")


def test_ph_test_has_a_trend_for_each_power_of_a_year():
    data, formula = simulated(3), "Surv(time, event) ~ x + I(x^2) + I(x^3)"
    near, far = (tm.ph_test(tm.fit(data.assign(x=8 * data.x + c), formula)) for c in (0, 2000))
    assert far.df.tolist() == [1, 1, 1, 3]
    assert_same_numbers(far.tail(1), near.tail(1), 1e-3)


@pytest.mark.parametrize(
    "term, remedy", [("frailty(inst)", "cluster="), ("pspline(age)", "ns"), ("tt(age)", "Split")]
)
def test_rs_other_terms_get_an_alternative(term, remedy):
    with pytest.raises(tm.FormulaError, match=remedy):
        tm.fit(LUNG, f"{FORMULA} + {term}")


@pytest.mark.filterwarnings("ignore:Some limits lie beyond")
def test_a_matched_set_drawn_twice_is_two_strata():
    data, how = simulated(4).assign(pair=np.arange(200) // 2), {"times": 8, "seed": 1}
    renamed = tm.bootstrap(
        data,
        "Surv(time, event) ~ x + strata(`.cluster`)",
        cluster="pair",
        prepare=lambda d: d,
        **how,
    )
    for prepare in (None, lambda rows: rows):
        formula = "Surv(time, event) ~ x + strata(pair)"
        ours = tm.bootstrap(data, formula, cluster="pair", prepare=prepare, **how)
        assert_allclose(ours.replicates.tidy().estimate, renamed.replicates.tidy().estimate, 1e-6)


def test_rows_of_weight_zero_do_not_move_the_mean_row():
    cars = tm.datasets.mtcars().eval("w = (hp < 200) * 1")
    formula = "Surv(qsec) ~ wt + offset(hp / 100)"
    weighted, fewer = tm.fit(cars, formula, weights="w"), tm.fit(cars[cars.w > 0], formula)
    assert_allclose(weighted.predict(cars), fewer.predict(cars), 1e-6)
    curves = [tm.survival_curves(model, times=18).estimate for model in (weighted, fewer)]
    assert_allclose(*curves, 1e-6)
