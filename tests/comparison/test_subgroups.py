"""The subgroup table equals a loop of fits, and `anova`'s test of interaction."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import tidymodels_py as tm
from tests.models.examples import DATA, NATIVE, Example
from tests.support.compare import assert_same_columns, assert_same_numbers
from tidymodels_py.adapters import as_model

EXAMPLES = NATIVE | {
    "clustered": Example("event ~ x + z", family="binomial", cluster="id"),
    "robust": Example("y ~ x + z", cov_type="HC3", weights="w"),
    "stratified": Example("Surv(time, event) ~ x + z + strata(g)", cluster="id"),
}
NUMBERS = ["estimate", "std_error", "p_value", "conf_low", "conf_high"]


@pytest.mark.filterwarnings("ignore:.*aliased")
@pytest.mark.parametrize("name", EXAMPLES)
def test_as_a_loop(name):
    example = EXAMPLES[name]
    if not as_model(example.fit(), "tidy").by_formula[0].fits.model_type.can_refit:
        with pytest.raises(tm.UnsupportedModelError, match="subgroups"):
            tm.subgroups(DATA, example.formula, "x", ["g"], **example.options)
        return
    table = tm.subgroups(DATA, example.formula, "x", ["g"], **example.options)
    for level, rows in {"All": DATA, "1": DATA[DATA.g == 1]}.items():
        expected = example.fit(rows).tidy(conf_int=True).query("term == 'x'")
        assert_same_numbers(table[table.level == level], expected[NUMBERS], 1e-5)
        assert (table.nobs[table.level == level] == len(rows)).all()
    formulas = (example.formula.replace("x + z", f"x + z + {t}") for t in ("C(g)", "x * C(g)"))
    test = tm.anova(*(example.fit(formula=text) for text in formulas)).p_value.dropna()
    assert_allclose(table.p_interaction[table.level == "1"].unique(), test, 1e-5)
    assert table.p_interaction[table.level == "All"].isna().all()


def test_terms_of_the_column_leave_its_own_subgroups():
    table = tm.subgroups(DATA, "y ~ x + u * z", "x", ["z"])
    alone = tm.fit(DATA[DATA.z == "c"], "y ~ x + u").tidy().query("term == 'x'")
    assert_same_numbers(table.tail(1), alone)
    assert (table.fit_status == "ok").all()
    test = tm.drop1(tm.fit(DATA, "y ~ x * z + u * z")).query("term == 'x:z'")
    assert_allclose(table.p_interaction[1:], test.p_value.item())


def test_factors_gaps_categories_and_odd_names():
    band = pd.cut(DATA.u, [-9, 0, 9], labels=["young", "old"]).mask(DATA.id == 0)
    data = DATA.assign(**{"age `band`": band, "level": DATA.x > 0})
    options = {"family": "binomial", "exponentiate": True}
    table = tm.subgroups(data, "event ~ factor(w) + x", "w", ["age `band`", "level"], **options)
    assert table.level[::2].tolist() == ["All", "young", "old", "False", "True"]
    assert table.term[:2].tolist() == ["factor(w)[T.2]", "factor(w)[T.3]"]
    assert table.nobs[2] + table.nobs[4] == band.notna().sum()
    assert table.nevent[2] == data.event[band == "young"].sum() and (table.estimate > 0).all()


def test_groups_and_callables():
    table = tm.subgroups(DATA.groupby("g"), "y ~ x + u", "x", ["z", "w"])
    alone = tm.subgroups(DATA[DATA.g == 2], "y ~ x + u", "x", ["z", "w"], model=smf.ols, n_jobs=1)
    assert_same_columns(table[table.g == 2], alone)


def test_a_subgroup_without_an_estimate_keeps_its_row():
    data = DATA.assign(z=DATA.z.mask(DATA.g == 0, "a"), y=DATA.y.mask(DATA.g == 1), one=1)
    with pytest.warns(tm.FitWarning, match="No test of interaction"):
        table = tm.subgroups(data, "y ~ z", "z", ["g", "one"])
    lost = table[table.estimate.isna()]
    assert lost.level.tolist() == ["0", "1"] and (lost.fit_status != "ok").all()
    assert np.isnan(table.p_interaction[table.subgroup == "one"]).all()


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.parametrize(
    ("formula", "variable", "options"), [("y ~ z", "z", {}), ("z ~ x", "x", {"model": "mnlogit"})]
)
def test_an_effect_against_another_baseline_is_not_shown(formula, variable, options):
    table = tm.subgroups(DATA[(DATA.g > 0) | (DATA.z != "a")], formula, variable, "g", **options)
    assert table.estimate.isna().tolist() == (table.level == "0").tolist()
    assert table.fit_status[table.level == "0"].tolist() == ["baseline_changed"]


def test_subgroups_of_a_random_factor():
    table = tm.subgroups(DATA, "y ~ x + (1 | id)", "x", "id").drop(columns="df")
    fixed = tm.subgroups(DATA, "y ~ x", "x", "id")
    assert_same_columns(table[1:], fixed[1:])


def test_several_outcomes_are_named():
    table = tm.subgroups(DATA, "cbind(y, u) ~ x", "x", "g")
    assert_same_columns(table[table.response == "u"], tm.subgroups(DATA, "u ~ x", "x", "g"))


def test_refusals():
    for formula, variable, columns, error, words in [
        ("y ~ x * u", "x", "g", tm.ArgumentError, "no one effect"),
        ("y ~ x + I(x^2)", "x", "g", tm.ArgumentError, "no one effect"),
        ("y ~ x", "u", "g", tm.NotFoundError, "formula lacks"),
        ("y ~ z", "z", "z", tm.ArgumentError, "no subgroup"),
        ("y ~ x", "x", "u", tm.TooLargeError, "pd.cut"),
        ("y ~ x", "x", [], tm.ArgumentError, "empty"),
        (["y ~ x"], "x", "g", tm.ArgumentTypeError, "must be text"),
    ]:
        with pytest.raises(error, match=words):
            tm.subgroups(DATA, formula, variable, columns)
