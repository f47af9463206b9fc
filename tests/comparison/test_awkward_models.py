"""Inference on statsmodels results, on awkward fits, and on calls that make no sense."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.miscmodels.ordinal_model import OrderedModel

import tidymodels_py as tm
from tidymodels_py.diagnostics.cooks_distance import cooks_distance
from tidymodels_py.fitting.result_index import unwrapped

CARS = tm.datasets.mtcars()
EXPOSURE = tm.datasets.exposure()
INSURANCE = tm.datasets.insurance()
VERBS = [tm.anova, tm.drop1, tm.vif, tm.sensitivity]


def numbers(table):
    return table.select_dtypes("number")


def cars(formula, **options):
    return tm.fit(CARS, formula, **options)


RESULTS = {
    "wls": (
        lambda f: smf.wls(f, CARS, weights=CARS.carb).fit(),
        lambda f: cars(f, weights="carb"),
        "mpg ~ wt + C(cyl) + hp",
    ),
    "hc3": (
        lambda f: smf.ols(f, CARS).fit(cov_type="HC3"),
        lambda f: cars(f, cov_type="HC3"),
        "mpg ~ wt * hp + drat",
    ),
    "cluster": (
        lambda f: smf.ols(f, CARS).fit(cov_type="cluster", cov_kwds={"groups": CARS.carb}),
        lambda f: cars(f, cluster="carb"),
        "mpg ~ wt + hp",
    ),
    "probit": (
        lambda f: smf.probit(f, CARS).fit(disp=0),
        lambda f: cars(f, family=sm.families.Binomial(sm.families.links.Probit())),
        "vs ~ wt + drat",
    ),
    "quasi": (
        lambda f: smf.glm(f, CARS, family=sm.families.Poisson(), offset=CARS.am).fit(scale="X2"),
        lambda f: cars(f, family="quasipoisson", offset="am"),
        "carb ~ wt + hp",
    ),
    "mnlogit": (
        lambda f: smf.mnlogit(f, EXPOSURE).fit(disp=0),
        lambda f: tm.fit(EXPOSURE, f, model="mnlogit"),
        "y ~ A + x1 + x2",
    ),
    "ordinal": (
        lambda f: OrderedModel.from_formula(f, EXPOSURE, distr="logit").fit(
            method="newton", disp=0
        ),
        lambda f: tm.fit(EXPOSURE, f, model="ordinal"),
        "y ~ A + x1 + x2",
    ),
}


@pytest.mark.parametrize("kind", RESULTS)
def test_a_statsmodels_result_gives_what_fit_gives(kind):
    theirs, ours, formula = RESULTS[kind]
    result, model = theirs(formula), ours(formula)
    for verb in [*VERBS[:3], lambda m: tm.sensitivity(m, [2, 16])]:
        one, other = (verb(m).sort_values("term", kind="stable") for m in (result, model))
        assert_allclose(numbers(one), numbers(other), rtol=1e-5)
    small = formula.rpartition(" + ")[0]
    mixed, plain = tm.anova(theirs(small), model), tm.anova(ours(small), result)
    assert_allclose(numbers(mixed), numbers(plain), rtol=1e-5)


def test_arrays_are_nested_by_their_numbers():
    x = CARS[["wt", "hp", "qsec"]].to_numpy()
    small = sm.OLS(CARS.mpg.to_numpy(), sm.add_constant(x[:, 1:] @ [1e-3, 5.0] + 1e6)).fit()
    large = sm.OLS(CARS.mpg.to_numpy(), sm.add_constant(x, prepend=False)).fit()
    assert_allclose(
        tm.anova(small, large).loc[1, ["statistic", "p_value", "df"]].astype(float),
        large.compare_f_test(small),
    )
    assert_allclose(tm.drop1(large).p_value, large.pvalues[:3])
    same_names = sm.OLS(CARS.mpg.to_numpy(), sm.add_constant(CARS.drat.to_numpy())).fit()
    with pytest.raises(tm.TidyModelsError, match="not nested"):
        tm.anova(same_names, large)


def test_rows_dropped_before_or_by_the_fit_are_the_same_rows():
    data = tm.datasets.titanic()
    small = tm.fit(data.dropna(subset="Age"), "Survived ~ I(Age + Fare)", family="binomial")
    large = smf.logit("Survived ~ Age + Fare", data).fit(disp=0)
    assert_allclose(tm.anova(small, large).statistic[1], 2 * (large.llf - small.glance().log_lik))


def test_the_baseline_of_a_multinomial_model_does_not_matter():
    small = tm.fit(INSURANCE, "product ~ age", model="mnlogit", reference="C")
    large = tm.fit(INSURANCE, "product ~ age + absent", model="mnlogit")
    assert_allclose(tm.anova(small, large).statistic[1], tm.drop1(large).statistic[1])


GAPS = CARS.assign(a=CARS.wt.mask(CARS.index == 0), b=CARS.wt.mask(CARS.index == 5))


@pytest.mark.parametrize(
    ("first", "message"),
    [
        (lambda: tm.fit(GAPS, "mpg ~ a"), "31 and 32"),
        (lambda: cars("log(mpg) ~ wt"), "different outcomes"),
        (lambda: cars("mpg ~ wt", weights="carb"), "different weights"),
        (lambda: cars("mpg ~ wt", family="gamma"), "same family"),
        (lambda: cars("mpg ~ wt + offset(qsec)"), "not nested"),
        (lambda: cars("mpg ~ I(wt + 1e-4 * qsec)"), "not nested"),
        (lambda: cars("mpg ~ wt", cov_type="HC1"), "only the smaller"),
        (lambda: cars("mpg ~ wt", by="am"), "same groups"),
        (lambda: "mpg ~ wt", "does not support str"),
    ],
)
def test_anova_refuses(first, message):
    with pytest.raises(tm.TidyModelsError, match=message):
        tm.anova(first(), cars("mpg ~ wt + hp"))


def test_as_many_rows_are_not_the_same_rows():
    with pytest.raises(tm.TidyModelsError, match="different rows"):
        tm.anova(tm.fit(GAPS, "mpg ~ a"), tm.fit(GAPS, "mpg ~ b + hp"))


def test_equal_models_have_no_test():
    table = tm.anova(cars("mpg ~ wt + hp"), cars("mpg ~ I(wt + hp) + hp", family="gaussian"))
    assert table.df[1] == 0 and table.p_value.isna().all()


def test_a_robust_test_of_a_slope_held_by_an_offset():
    large = cars("mpg ~ wt + hp", cov_type="HC2")
    slope = large.tidy().iloc[1]
    table = tm.anova(cars("mpg ~ offset(-3 * wt) + hp"), large)
    assert_allclose(table.statistic[1], ((slope.estimate + 3) / slope.std_error) ** 2)


def test_too_few_clusters_give_no_test():
    with pytest.warns(tm.FitWarning, match="too few clusters"):
        table = tm.drop1(cars("mpg ~ wt + factor(gear)", cluster="am"))
    assert table.fit_status.tolist() == ["ok", "failed"] and np.isnan(table.p_value[1])


def test_a_covariance_that_cannot_be_repeated_is_refused():
    result = smf.ols("mpg ~ wt + hp", CARS).fit(cov_type="HAC", cov_kwds={"maxlags": 2})
    assert_allclose(tm.drop1(result).statistic, result.tvalues[1:] ** 2)
    with pytest.raises(tm.TidyModelsError, match="HAC covariance"):
        tm.sensitivity(result, [0])


def test_tests_carry_the_status_of_the_fits_behind_them():
    with pytest.warns(tm.FitWarning):
        model = cars("am ~ wt + gear", family="binomial")
    with pytest.warns(tm.FitWarning, match="1 of 2 rows"):
        assert tm.anova(model).fit_status.tolist() == ["ok", "separation"]
    with pytest.warns(tm.FitWarning):
        table = tm.drop1(model)
    assert (table.fit_status == "separation").all()
    assert_allclose(table.deviance[1], cars("am ~ wt", family="binomial").glance().deviance)


def test_a_refit_that_separates_says_so():
    data = pd.DataFrame({"x": range(8), "y": [0, 0, 0, 1, 0, 1, 1, 1]})
    with pytest.warns(tm.FitWarning, match="Without the rows: Separation"):
        table = tm.sensitivity(tm.fit(data, "y ~ x", family="binomial"), 4)
    assert (table.fit_status == "separation").all()


def test_selection_keeps_the_term_that_separates():
    with pytest.warns(tm.FitWarning):
        chosen = tm.select_terms(CARS, "am ~ gear", family="binomial")
    assert chosen.formula == "am ~ gear" and chosen.steps.fit_status[0] == "separation"


@pytest.mark.parametrize("verb", VERBS[:3])
def test_a_model_without_terms_has_no_rows(verb):
    table = verb(cars("mpg ~ 1"))
    assert table.empty and list(table) == list(verb(cars("mpg ~ wt")))
    assert verb(cars("mpg ~ 1", by="am")).am.tolist() == [0, 1]


@pytest.mark.parametrize("verb", [tm.anova, tm.sensitivity, tm.iia_test])
def test_other_kinds_of_model_are_refused(verb):
    with pytest.raises(TypeError, match="does not support RLM"):
        verb(smf.rlm("mpg ~ wt", CARS).fit())
    with pytest.raises(TypeError, match="does not support RLM"):
        verb(cars("mpg ~ wt", model=smf.rlm))


def test_vif_of_other_models_uses_their_covariance():
    result = smf.gls("mpg ~ wt + hp", CARS, sigma=1 / CARS.carb).fit()
    assert_allclose(tm.vif(result).gvif, tm.vif(cars("mpg ~ wt + hp", weights="carb")).gvif)


def test_vif_is_infinite_for_exactly_the_collinear_terms():
    data = CARS.assign(total=CARS.wt * 1e6 + CARS.hp, same=0.1)
    with pytest.warns(tm.FitWarning):
        model = tm.fit(data, "mpg ~ wt + drat + hp + total + same")
    table = tm.vif(model)
    assert table.term[np.isinf(table.gvif)].tolist() == ["wt", "hp", "total", "same"]
    assert_allclose(table.gvif[1], tm.vif(cars("mpg ~ wt + drat + hp")).gvif[1])
    with pytest.warns(tm.FitWarning, match="no intercept"):
        tm.vif(cars("mpg ~ 0 + wt + hp"))


def test_two_classes_are_a_logistic_model():
    binomial = cars("vs ~ wt + drat", family="binomial", weights="carb")
    for kind in ("mnlogit", "ordinal"):
        model = cars("vs ~ wt + drat", model=kind, weights="carb")
        assert_allclose(
            cooks_distance(unwrapped(model).by_formula[0], 1),
            binomial.augment()[".cooksd"],
            rtol=1e-4,
        )
        assert_allclose(tm.vif(model).gvif, tm.vif(binomial).gvif, rtol=1e-5)


@pytest.mark.parametrize("kind", ["mnlogit", "ordinal"])
def test_cooks_distance_of_classes_is_near_that_of_a_refit(kind):
    model = tm.fit(EXPOSURE, "y ~ A + x1", model=kind)
    distances, fits = (
        cooks_distance(unwrapped(model).by_formula[0], 1),
        unwrapped(model).by_formula[0].fits,
    )
    table = tm.sensitivity(model, cooksd=np.sort(distances)[-2])
    move = np.linalg.solve(fits.root[0], table.estimate_without - table.estimate)
    assert table.rows_dropped[0] == str(distances.argmax())
    assert_allclose(move @ move / len(move), distances.max(), rtol=0.1)


def test_iia_is_hausmans_statistic_for_every_level():
    table = tm.iia_test(smf.mnlogit("y ~ A + x1", EXPOSURE).fit(disp=0))
    for level, statistic in zip(table.dropped, table.statistic, strict=True):
        last = EXPOSURE.assign(y=EXPOSURE.y.replace(level, 9))
        whole, fewer = (smf.mnlogit("y ~ A + x1", d).fit(disp=0) for d in (last, last[last.y < 9]))
        gap = (fewer.params - whole.params[[0, 1]]).to_numpy().T.ravel()
        cov = np.asarray(fewer.cov_params()) - np.asarray(whole.cov_params())[:6, :6]
        assert_allclose(statistic, gap @ np.linalg.solve(cov, gap), rtol=2e-3)
    assert (table.df == 6).all() and (table.p_value[table.statistic < 0] == 1).all()


def test_iia_where_it_has_no_meaning():
    table = tm.iia_test(tm.fit(EXPOSURE, "y ~ factor(period)", model="mnlogit"))
    assert (table.df == 0).all() and table.p_value.isna().all()
    for formula, options, message in [
        ("y ~ A", {"model": "ordinal"}, "multinomial"),
        ("y ~ A", {"model": "one_vs_rest"}, "multinomial"),
        ("A ~ x1", {"model": "mnlogit"}, "three levels"),
        ("y ~ A", {"model": "mnlogit", "cluster": "period"}, "clustered"),
    ]:
        with pytest.raises(TypeError, match=message):
            tm.iia_test(tm.fit(EXPOSURE, formula, **options))


def test_every_way_of_naming_rows():
    data = CARS.set_index("model")
    model, mask = tm.fit(data, "mpg ~ wt"), data.wt > 5.3
    expected = tm.fit(data[~mask], "mpg ~ wt").tidy().estimate
    labels, positions = data.index[mask], np.flatnonzero(mask)
    for rows in (
        mask,
        mask[::-1],
        mask.tolist(),
        labels,
        set(labels),
        positions,
        positions - 32,
        data[mask],
    ):
        table = tm.sensitivity(model, rows)
        assert_allclose(table.estimate_without, expected)
        assert table.rows_dropped[0] == ", ".join(labels)
    assert (tm.sensitivity(model, []).change == 0).all()
    for rows, message in [
        (["Beetle"], "Beetle"),
        ([32], "32"),
        ([True], "1 flags"),
        (CARS.am == 1, "another index"),
    ]:
        with pytest.raises(tm.TidyModelsError, match=message):
            tm.sensitivity(model, rows)


def test_contrasts_with_a_lost_baseline_are_not_compared():
    formula = "mpg ~ wt + factor(cyl)"
    table = tm.sensitivity(cars(formula), CARS.cyl == 4)
    slope = tm.fit(CARS[CARS.cyl > 4], formula).tidy().estimate[1]
    assert_allclose(table.estimate_without, [np.nan, slope, np.nan, np.nan])
    assert (table.fit_status == "aliased").all()
    table = tm.sensitivity(cars(formula), CARS.cyl == 6)
    assert table.estimate_without.isna().tolist() == [False, False, True, False]


def test_numbers_that_could_be_labels_or_positions_are_refused():
    model = tm.fit(CARS[::-1], "mpg ~ wt")
    with pytest.raises(tm.TidyModelsError, match="positions or index labels"):
        tm.sensitivity(model, [0])
    assert tm.sensitivity(model, pd.Index([0])).rows_dropped[0] == "0"
    with pytest.warns(tm.FitWarning, match="No rows are left"):
        assert tm.sensitivity(model, cooksd=0).estimate_without.isna().all()


def test_steps_say_which_coefficient_moved():
    chosen = tm.select_terms(INSURANCE, "product ~ .", model="mnlogit")
    (step,) = chosen.steps.itertuples()
    before, after = (
        tm.fit(INSURANCE, formula, model="mnlogit").tidy().set_index(["y_level", "term"]).estimate
        for formula in ("product ~ .", "product ~ . - absent")
    )
    moves = (after / before - 1).abs().drop("Intercept", level="term")
    assert (step.term, step.decision) == ("absent", "kept")
    assert (step.moved_level, step.moved_term) == moves.idxmax()
    expected = [own[moves.idxmax()] for own in (moves, before, after)]
    assert_allclose([step.change, step.estimate, step.estimate_without], expected, rtol=1e-6)
    assert "absent" in repr(chosen)


def test_the_selected_model_keeps_its_rows_and_needs_only_its_columns():
    data = tm.datasets.titanic().assign(**{"a b": lambda d: np.sin(d.index).where(d.index > 9)})
    formula = "Survived ~ Sex + `a b` + offset(Parch / 9)"
    chosen = tm.select_terms(data, formula, rule="bic", family="binomial")
    assert chosen.formula == "Survived ~ Sex + offset(Parch / 9)"
    assert chosen.model.glance().nobs[0] == len(data) - 10
    assert chosen.model.predict(data[["Sex", "Parch"]])[".pred"].notna().all()
    kept = tm.select_terms(data, formula, rule="bic", family="binomial", keep="a b")
    assert kept.steps.empty and list(kept.steps) == list(chosen.steps)


def test_selection_never_changes_the_coding_of_the_remaining_terms():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {
            "x": rng.normal(size=200),
            "a": rng.choice(list("pq"), 200),
            "b": rng.choice(list("uv"), 200),
        }
    )
    data["y"] = (data.b == "v") * (1 + data.x) + rng.normal(0, 0.1, 200)
    for formula in ("y ~ 0 + a + b", "y ~ b + x:a + x:b", "y ~ a * b * x"):
        chosen = tm.select_terms(data, formula, rule="bic")
        last = chosen.steps.bic.tolist() or tm.fit(data, formula).glance().bic.tolist()
        assert_allclose(tm.fit(data, chosen.formula).glance().bic, last[-1])
    assert chosen.formula == "y ~ b + x + b:x"


def test_keep_reads_terms_as_a_formula_does():
    formula = "mpg ~ wt + I(drat^2) + qsec * disp + carb"
    chosen = tm.select_terms(CARS, formula, rule="bic", keep=["I(drat^2)", "disp : qsec"])
    assert chosen.steps.term.tolist() == ["carb"]


def test_the_selected_model_has_the_transformer_of_the_steps():
    preprocessing = pytest.importorskip("sklearn.preprocessing")
    chosen = tm.select_terms(
        CARS, "mpg ~ wt + qsec + drat + gear", rule="bic", preprocess=preprocessing.Normalizer()
    )
    assert_allclose(chosen.model.glance().bic, chosen.steps.bic.iloc[-1])
    assert_allclose(chosen.model.predict(CARS), chosen.model.predict())
    assert not set(chosen.steps.term) & set(chosen.model.tidy().term)


def test_rounding_in_a_zero_coefficient_is_no_change():
    data = pd.DataFrame({"a": [-1, 1] * 4, "b": [-1, -1, 1, 1] * 2, "y": [0.1] * 4 + [0.7] * 4})
    assert tm.select_terms(data, "y ~ a + b").formula == "y ~ 1"


def test_compare_models_has_common_rows_for_lags_too():
    with pytest.warns(tm.DataWarning, match="NaN in 2 rows"):
        table = tm.compare_models(CARS, ["mpg ~ wt", "mpg ~ wt.shift(2)"])
        chosen = tm.select_terms(CARS, "mpg ~ wt + drat.shift(2)", alpha=1e-4, max_change=1)
    assert table.nobs.tolist() == [30, 30]
    assert chosen.formula == "mpg ~ wt" and chosen.model.glance().nobs[0] == 30


def test_criteria_say_what_they_cannot_do():
    with pytest.warns(tm.FitWarning, match="no finite AIC"):
        assert tm.compare_models(CARS, ["carb ~ wt"], family="quasipoisson").delta_aic.isna().all()
    with pytest.warns(tm.FitWarning, match="HC1 covariance plays no part"):
        tm.compare_models(CARS, ["mpg ~ wt"], cov_type="HC1")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tm.anova(), "needs a model"),
        (lambda: tm.compare_models(CARS, ["mpg ~ wt", "log(mpg) ~ wt"]), "different outcomes"),
        (lambda: tm.compare_models(CARS, ["mpg ~ wt"], model=smf.ols), "built-in"),
        (lambda: tm.compare_models(CARS, ["mpg ~ wt"], famly="gamma"), "family"),
        (lambda: tm.select_terms(CARS, "mpg ~ wt", model=smf.ols), "built-in"),
        (lambda: tm.select_terms(CARS, ["mpg ~ wt"]), "one text"),
        (lambda: tm.select_terms(CARS, "mpg ~ wt", rule="AICc"), "rule"),
        (lambda: tm.select_terms(CARS, "mpg ~ wt", alpha=5), "alpha"),
        (lambda: tm.select_terms(CARS, "mpg ~ wt", max_change=np.nan), "max_change"),
        (lambda: tm.select_terms(CARS, "mpg ~ wt", keep=["w"]), "'wt'"),
        (lambda: tm.select_terms(CARS, "carb ~ wt", rule="aic", family="quasipoisson"), "finite"),
        (lambda: tm.sensitivity(cars("mpg ~ wt"), cooksd="4/n"), "cooksd"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(tm.TidyModelsError, match=message):
        call()
