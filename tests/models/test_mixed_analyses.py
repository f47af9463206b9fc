"""Mixed models in tests of terms, comparisons, predictions and resampling."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import tidymodels_py as tm
from tests.models.test_mixed import EVERY, HALVES, INTERCEPTS, SETS, SLEEP, SLOPES, R
from tests.support.compare import assert_same_columns, assert_same_numbers
from tidymodels_py.errors import ArgumentError, DataError, UnsupportedModelError

FORMULAS = R["anova"]["formulas"]
ignore_statuses = pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
each_kind = pytest.mark.parametrize("kind", ["drop1", "1", "2", "3"])
ARMS = SLEEP.dropna().assign(arm=lambda d: (d.Subject % 3).map({0: "A", 1: "B", 2: "C"}))


def test_anova_refits_by_maximum_likelihood_and_takes_a_linear_model():
    table = tm.anova(*(tm.fit(SLEEP, formula) for formula in FORMULAS))
    assert_same_numbers(table, pd.DataFrame(R["anova"]["table"]), 1e-5)


def test_drop1_has_the_aic_of_maximum_likelihood():
    assert_same_numbers(tm.drop1(tm.fit(SLEEP, FORMULAS[-1])), pd.DataFrame(R["drop1"]), 1e-5)


def term_tests(model, kind):
    return tm.drop1(model) if kind == "drop1" else tm.anova(model, type=int(kind))


@each_kind
@pytest.mark.parametrize("case", R["f_tests"], ids=["interaction", "weighted"])
def test_the_terms_of_one_model_get_lmertests_f_tests(case, kind):
    table = term_tests(tm.fit(ARMS, case["formula"], weights=case["weights"]), kind)
    assert_same_numbers(table, pd.DataFrame(case["tables"][kind]), 1e-4)
    assert set(table.test) == {"F, Satterthwaite"}


@each_kind
def test_a_mixedlm_gets_the_same_f_tests(kind):
    result = smf.mixedlm("Reaction ~ Days + arm * shift", ARMS, "~Days", groups="Subject").fit()
    expected = pd.DataFrame(R["f_tests"][0]["tables"][kind])
    assert_same_numbers(term_tests(result, kind), expected, 1e-4)


def test_mixedlm_results_are_compared_by_maximum_likelihood():
    small, large = (
        smf.mixedlm(f"Reaction ~ {right}", ARMS, groups="Subject").fit() for right in ("1", "Days")
    )
    own = tm.anova(tm.fit(ARMS, "Reaction ~ (1 | Subject)"), tm.fit(ARMS, INTERCEPTS))
    assert_allclose(tm.anova(small, large).statistic, own.statistic, 1e-6)


@ignore_statuses
@each_kind
def test_f_tests_in_a_batch_are_those_of_each_group_alone(kind):
    groups = [ARMS, ARMS[ARMS.arm != "A"], ARMS.query("arm != 'B' or shift != 'a'"), ARMS[:4]]
    data = pd.concat([rows.assign(g=g) for g, rows in enumerate(groups)])
    formula = "Reaction ~ Days + arm * shift + (1 | Subject)"
    table = term_tests(tm.fit(data, formula, by="g"), kind)
    for g, rows in enumerate(groups[:3]):
        alone = term_tests(tm.fit(rows, formula), kind).loc[:, :"test"]
        assert_same_columns(table[table.g == g], alone)
    assert table.fit_status[table.g == 3].tolist() == ["failed"]


@ignore_statuses
@pytest.mark.parametrize(
    "small, large, df",
    [
        ("(1 | Subject)", "(0 + shift | Subject)", 5),
        ("(0 + Days | Subject)", "(I(Days - 3) | Subject)", 2),
        ("(1 | Subject)", "(1 | Subject) + (1 | shift)", 1),
        ("(1 | Subject)", "(1 | Subject/shift)", 1),
        ("(1 | Subject)", "z + (1 | I(-Subject))", 1),
        ("(1 | shift)", "z + (1 | Subject)", None),
        ("(Days | Subject)", "z + shift + (Days || Subject)", None),
        ("(1 | Subject)", "z + (0 + Days | Subject)", None),
        ("(1 | Subject)", "z + shift", None),
    ],
)
def test_anova_needs_the_random_terms_to_be_nested_too(small, large, df):
    models = [tm.fit(SLEEP, f"Reaction ~ Days + {terms}") for terms in (small, large)]
    if df is None:
        with pytest.raises(ArgumentError, match="not nested"):
            tm.anova(*models)
    else:
        assert tm.anova(*models).df[1] == df == tm.anova(*models[::-1]).df[1]


@ignore_statuses
def test_batches_are_compared_fit_by_fit():
    batch = tm.anova(*(tm.fit(HALVES, formula, by="half") for formula in FORMULAS))
    alone = tm.anova(*(tm.fit(HALVES[HALVES.half == 1], formula) for formula in FORMULAS))
    assert_same_columns(batch[batch.half == 1], alone)


def test_compare_models_never_ranks_reml_fits_of_different_fixed_terms():
    assert_allclose(tm.compare_models(SLEEP, FORMULAS).aic, R["anova"]["aic"], 1e-7)
    with pytest.raises(ArgumentError, match="same fixed terms"):
        tm.compare_models(SLEEP, FORMULAS[1:], reml=True)
    with pytest.raises(ArgumentError, match="same fixed terms"):
        tm.compare_models(SLEEP, FORMULAS[:2], reml=True)
    table = tm.compare_models(SLEEP, [INTERCEPTS, SLOPES], reml=True)
    assert_allclose(table.reml_crit[1], tm.fit(SLEEP, SLOPES).glance().reml_crit)


@pytest.mark.parametrize("rule", ["aic", "change"])
def test_terms_are_selected_by_maximum_likelihood_and_the_last_fit_is_by_reml(rule):
    chosen = tm.select_terms(SLEEP, "Reaction ~ Days + shift + (Days | Subject)", rule=rule)
    assert chosen.formula == SLOPES
    assert_allclose(chosen.steps.aic[0], tm.fit(SLEEP, SLOPES, reml=False).glance().aic)
    assert_same_columns(chosen.model.glance(), tm.fit(SLEEP, SLOPES).glance())


def test_predictions_and_effects_have_satterthwaites_degrees_of_freedom():
    model, at = tm.fit(SLEEP, FORMULAS[-1]), {"Days": [4], "z": [0], "shift": ["a"]}
    assert_same_numbers(tm.predictions(model, pd.DataFrame(at)), pd.DataFrame(R["sum"]))
    assert_same_numbers(tm.average_predictions(model, at), pd.DataFrame(R["sum"]))
    slope = model.tidy(conf_int=True).query("term == 'Days'")[["p_value", "conf_low"]]
    assert_same_numbers(tm.average_effects(model, "Days"), slope)


@ignore_statuses
@pytest.mark.parametrize("options", [{}, {"groups": "Subject"}])
def test_held_out_rows_are_predicted_as_new_rows_are(options):
    table = tm.cross_validate(SLEEP, SLOPES, folds=3, seed=0, **options).augment()
    held = (table.fold == table.fold.iloc[0]).to_numpy()
    expected = tm.fit(SLEEP[~held], SLOPES).augment(newdata=SLEEP[held])
    assert_allclose(table[".fitted"][held], expected[".fitted"], 1e-6)
    assert np.allclose(expected[".fitted"], expected[".fixed"]) == bool(options)


@ignore_statuses
@pytest.mark.parametrize(
    "data, formula, label",
    [(SLEEP, SLOPES, "Subject"), (SETS["pastes"], "strength ~ (1 | batch/cask)", "batch")],
)
def test_the_bootstrap_draws_clusters_and_counts_each_copy_as_a_new_one(data, formula, label):
    def relabelled(rows):
        return rows.assign(**{label: rows[".cluster"]})

    boot = tm.bootstrap(data, formula, times=8, seed=1)
    assert f"clusters ({label})" in repr(boot)
    for step in (relabelled, lambda rows: rows):
        by_hand = tm.bootstrap(data, formula, times=8, seed=1, cluster=label, prepare=step)
        assert_same_numbers(boot.replicates.tidy(), by_hand.replicates.tidy(), 1e-4, 1e-6)
    modes = boot.replicates[1].tidy(effects="ran_vals").query("group == @label")
    assert modes.level.nunique() == data[label].nunique()
    assert boot.tidy(conf_method="bca").conf_low.notna().all()


def test_a_bootstrap_that_would_split_clusters_is_refused():
    crossed = SETS["penicillin"], "diameter ~ (1 | plate) + (1 | sample)"
    with pytest.raises(ArgumentError, match="crossed"):
        tm.bootstrap(*crossed, times=5)
    assert len(tm.bootstrap(*crossed, times=5, cluster="plate", seed=0).replicates) == 5
    with pytest.raises(ArgumentError, match="split the levels of Subject"):
        tm.bootstrap(SLEEP, SLOPES, times=5, cluster="Days")
    with pytest.raises(DataError, match="pass cluster="):
        tm.bootstrap(SLEEP, SLOPES, times=5, prepare=lambda rows: rows)


@ignore_statuses
@pytest.mark.parametrize("how", [{"output": "tidy", "effects": EVERY}, {"output": "glance"}])
def test_a_dask_frame_gives_the_same_tables(how):
    dd = pytest.importorskip("dask.dataframe")
    lazy = tm.batch_fit(dd.from_pandas(HALVES, npartitions=3), SLOPES, by="half", reml=False, **how)
    table = lazy.compute(scheduler="synchronous").sort_values("half", kind="stable")
    assert_same_columns(table, tm.batch_fit(HALVES, SLOPES, by="half", reml=False, **how))


def test_sensitivity_leaves_out_the_rows_that_are_named():
    model, out = tm.fit(SLEEP, SLOPES), (SLEEP.Subject == 308).to_numpy(bool)
    expected = tm.fit(SLEEP[~out], SLOPES).tidy(effects="fixed")
    table = tm.sensitivity(model, rows=out)
    assert_allclose(
        table[["estimate_without", "p_value_without"]], expected[["estimate", "p_value"]]
    )
    with pytest.raises(UnsupportedModelError, match="rows="):
        tm.sensitivity(model)


def test_a_cluster_is_known_by_its_label_in_another_type():
    ids = pd.Series(pd.factorize(SLEEP.Subject)[0], SLEEP.index)
    days = pd.to_datetime(ids, unit="D")
    for fitted, new in [
        (ids, ids.astype(str)),
        (ids.astype(str), ids),
        (days, days.dt.date),
        (days, days.astype(str)),
    ]:
        model = tm.fit(SLEEP.assign(g=fitted), "Reaction ~ Days + (1 | g)")
        assert_allclose(model.predict(SLEEP.assign(g=new))[".pred"], model.augment()[".fitted"])


def test_an_unseen_level_of_a_random_slope_is_reported():
    data = SLEEP.assign(phase=np.where(SLEEP.Days < 5, "early", "late"))
    model = tm.fit(data, "Reaction ~ Days + (phase | Subject)")
    with pytest.warns(tm.FitWarning, match="1 of the new rows.*random slope"):
        table = model.predict(data[:2].assign(phase=["early", "after"]))
    assert table[".pred"].isna().tolist() == [False, True]


def test_reml_criteria_side_by_side_need_the_same_fixed_terms():
    for other in ("Reaction ~ 1 + (1 | Subject)", "Reaction ~ Days"):
        with pytest.warns(tm.DataWarning, match="compare_models"):
            tm.batch_fit(SLEEP, [INTERCEPTS, other])
    assert len(tm.batch_fit(SLEEP, [INTERCEPTS, SLOPES, "Days ~ 1"])) == 3
