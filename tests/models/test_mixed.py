"""Linear mixed models against lme4 and lmerTest, and with the functions that take a fit."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tidymodels_py as tm
from tests.support.compare import assert_same_columns, assert_same_numbers
from tests.support.files import dataset, r_answers
from tidymodels_py.errors import ArgumentError, FitError, FormulaError, NotFoundError, TooLargeError

R = r_answers("mixed")
SLOPES, INTERCEPTS = "Reaction ~ Days + (Days | Subject)", "Reaction ~ Days + (1 | Subject)"
EVERY = ["fixed", "ran_pars", "ran_vals"]
ignore_statuses = pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")


def _unbalanced():
    """Return the sleep study with gaps and further columns, as tests/fixtures/mixed.R makes it."""
    data, i = dataset("sleepstudy"), np.arange(180)
    data = data.assign(w=1 + i % 4 / 2, z=np.sin(i), shift=np.array(list("abc"))[i % 7 % 3])
    data["z"] = data.z.mask(i % 23 == 5)
    data["Subject"] = data.Subject.astype("Int64").mask(i % 31 == 7)
    return data[i % 11 != 3]


SETS = {
    "sleep": _unbalanced(),
    "penicillin": dataset("penicillin").drop([0, 7, 8, 49]),
    "pastes": dataset("pastes").drop([1, 6, 7]),
}
SLEEP = SETS["sleep"].dropna()
HALVES = SLEEP.assign(half=SLEEP.Subject // 2 % 2)


@ignore_statuses
@pytest.mark.parametrize("case", R["models"], ids=lambda case: case["formula"])
def test_the_tables_are_lmers(case):
    model = tm.fit(SETS[case["data"]], case["formula"], **case["options"])
    assert_same_numbers(model.tidy(effects="fixed"), pd.DataFrame(case["fixed"]), 2e-3)
    assert_same_numbers(model.glance(), pd.DataFrame(case["glance"]), 1e-6)
    assert model.glance().fit_status[0] == ("singular" if case["singular"] else "ok")
    for effect, keys in (("ran_pars", ["group"]), ("ran_vals", ["group", "level", "term"])):
        theirs = pd.DataFrame(case[effect]).replace({"(Intercept)": "Intercept"})
        ours = model.tidy(effects=effect).replace({"I(Days ** 2)": "I(Days^2)"})
        assert_same_columns(
            *(t.sort_values(keys, kind="stable") for t in (ours, theirs)), 1e-4, 1e-4
        )
    assert_allclose(model.augment()[".fitted"].dropna()[:25], case["fitted"], 1e-6)


def test_the_tables_have_the_columns_of_the_statsmodels_adapter():
    import statsmodels.formula.api as smf

    data = dataset("sleepstudy")
    ours = tm.fit(data, SLOPES)
    theirs = smf.mixedlm("Reaction ~ Days", data, groups="Subject", re_formula="Days").fit()
    table, adapted = (tm.tidy(model, effects=EVERY, conf_int=True) for model in (ours, theirs))
    assert list(table.drop(columns="df")) == list(adapted)
    assert_same_columns(table, adapted.loc[:, :"statistic"], 5e-3, 5e-3)
    for verb in (tm.glance, tm.augment):
        assert list(verb(ours)) == list(verb(theirs))
        assert_same_columns(verb(ours), verb(theirs), 1e-3, 1e-2)


def test_options_of_tidy_apply_to_the_fixed_effects_only():
    model = tm.fit(SLEEP, "log(Reaction) ~ Days + shift + (1 | Subject)")
    plain = model.tidy(effects=EVERY)
    table = model.tidy(effects=EVERY, exponentiate=True, p_adjust="bonferroni", reference_rows=True)
    table, fixed = table[~table.reference_row], (plain.effect == "fixed").to_numpy()
    assert_allclose(table.estimate, np.where(fixed, np.exp(plain.estimate), plain.estimate))
    assert_allclose(table.p_adjusted, np.minimum(4 * plain.p_value, 1))


def test_a_perfect_correlation_is_exact():
    with pytest.warns(tm.FitWarning, match="singular"):
        table = tm.fit(SLEEP, "Reaction ~ Days + (z | Subject)").tidy()
    assert abs(table.set_index("term").estimate["cor__Intercept.z"]) == 1


def test_a_slopes_origin_and_unit_do_not_matter():
    moved = SLEEP.assign(Days=SLEEP.Days * 86_400 + 1.7e9)
    ours, expected = (tm.fit(d, SLOPES).tidy().query("term == 'Days'") for d in (moved, SLEEP))
    assert_same_numbers(ours, expected[["statistic", "df"]])


@ignore_statuses
def test_each_group_has_its_own_levels_of_a_random_slope():
    data = HALVES[(HALVES.half == 0) | (HALVES["shift"] != "a")]
    formula = "Reaction ~ Days + (shift | Subject)"
    batch, alone = tm.fit(data, formula, by="half"), tm.fit(data[data.half == 1], formula)
    assert_same_columns(
        batch.tidy(effects=EVERY).loc[lambda table: table.half == 1],
        alone.tidy(effects=EVERY),
        1e-4,
    )
    assert_same_columns(batch.glance().loc[lambda table: table.half == 1], alone.glance())
    assert_same_columns(
        batch.augment(newdata=data).loc[lambda table: table.half == 1], alone.augment()
    )


@ignore_statuses
@pytest.mark.parametrize("effects", EVERY)
def test_a_group_with_one_cluster_fails_and_keeps_a_row(effects):
    data = HALVES.assign(Subject=HALVES.Subject * HALVES.half)
    table = tm.fit(data, SLOPES, by="half").tidy(effects=effects)
    assert table[table.half == 0].fit_message.tolist() == [
        "The grouping factor Subject has only one level."
    ]
    assert table[table.half == 1].estimate.notna().all()


def test_a_batch_may_mix_linear_and_mixed_models():
    table = tm.batch_fit(SLEEP, ["Reaction ~ Days", INTERCEPTS], output="tidy")
    assert table.effect.tolist() == ["fixed"] * 4 + ["ran_pars"] * 2
    assert table.df[:2].tolist() == [len(SLEEP) - 2] * 2


def test_new_rows_get_their_clusters_effects_if_it_is_known():
    model = tm.fit(SLEEP, SLOPES)
    new = pd.DataFrame({"Days": 4, "Subject": [308, 999, None]})
    table = model.augment(newdata=new)
    own = model.tidy(effects="ran_vals").query("level == '308'").estimate @ [1, 4]
    assert_allclose(table[".fitted"] - table[".fixed"], [own, 0, np.nan])
    assert_allclose(model.augment(newdata=new[["Days"]])[".fitted"], table[".fixed"])
    crossed = tm.fit(SETS["penicillin"], "diameter ~ (1 | plate) + (1 | sample)")
    with pytest.raises(NotFoundError, match="sample"):
        crossed.augment(newdata=pd.DataFrame({"plate": ["a"]}))


@pytest.mark.parametrize(
    "formula, said",
    [
        ("Reaction ~ Days + (I(0 * Days) | Subject)", "random slope over Subject is redundant"),
        ("Reaction ~ factor(Subject) + (1 | Subject)", "cannot tell some of the variances apart"),
    ],
)
def test_a_variance_that_the_data_cannot_show_is_flagged(formula, said):
    with pytest.warns(tm.FitWarning, match=said):
        tm.fit(SLEEP, formula)


@pytest.mark.parametrize(
    "formula, options, error, said",
    [
        ("I(z > 0) ~ Days + (1 | Subject)", {"family": "binomial"}, FormulaError, "cluster=.*GEE"),
        ("Reaction ~ Days", {"model": "mixed"}, FormulaError, "needs a random term"),
        (SLOPES, {"reml": "no"}, ArgumentError, "True or False"),
        (SLOPES, {"cluster": "Subject"}, ArgumentError, "no cov_type or cluster"),
        ("Reaction ~ Days + (1 | z)", {}, FitError, "as many effects as there are rows"),
        (SLOPES, {"subset": "Days < 2"}, FitError, "as many effects as there are rows"),
        ("Reaction ~ (factor(z) | Subject)", {}, TooLargeError, "250 variances"),
        ("I(1e160 * Reaction) ~ Days + (Days | Subject)", {}, FitError, "rescale"),
        ("I(2 * Days) ~ Days + (1 | Subject)", {}, FitError, "explain the outcome exactly"),
    ],
)
def test_what_cannot_be_fitted_is_refused(formula, options, error, said):
    with pytest.raises(error, match=said):
        tm.fit(SLEEP, formula, **options)


def test_what_a_mixed_model_lacks_is_refused():
    model = tm.fit(SLEEP, INTERCEPTS)
    with pytest.raises(ArgumentError, match="profile"):
        model.tidy(conf_int=True, conf_method="profile")
    with pytest.raises(ArgumentError, match="predictions"):
        model.augment(se_fit=True)
    with pytest.raises(ArgumentError, match="ran_pars"):
        model.tidy(effects="ran_par")
