"""Tables, plots and pooling know a table of ratios, or say that they cannot."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import tidymodels_py as tm
from tidymodels_py.display.ratios import holds_ratios

RANDOM = np.random.default_rng(3)
DATA = pd.DataFrame(RANDOM.normal(size=(200, 2)), columns=["x", "u"]).assign(g=np.arange(200) % 10)
ENDS = ["estimate", "conf_low", "conf_high"]


def by_hand(table, function):
    return table.assign(**{name: function(table[name]) for name in ENDS})


def saved(table):
    return pd.DataFrame(table.to_dict("list"))


@pytest.mark.parametrize("slope", [-0.5, 0, 0.3, 1, 3])
def test_one_row_of_a_bootstrap_is_known_whoever_exponentiated_it(slope):
    draws = tm.bootstrap(DATA, f"I(u + {slope} * x) ~ x", times=100, seed=1)
    plain, ratios = (draws.tidy(exponentiate=e).tail(1) for e in (False, True))
    assert holds_ratios(ratios) and holds_ratios(by_hand(plain, np.exp))
    assert not holds_ratios(plain) and not holds_ratios(by_hand(ratios, np.log))


@pytest.mark.parametrize(("slope", "ratios"), [(0, True), (1, False)])
def test_a_saved_table_that_could_be_either_must_say_which(slope, ratios):
    draws = tm.bootstrap(DATA, f"I(u + {slope} * x) ~ x", times=100, seed=1)
    table = saved(draws.tidy(exponentiate=ratios).tail(1))
    with pytest.raises(tm.DataError, match=r"attrs\['exponentiated'\] = True or False"):
        holds_ratios(table)
    table.attrs["exponentiated"] = ratios
    assert holds_ratios(table) == ratios


@pytest.mark.parametrize(
    ("rows", "ratios"),
    [
        ([[2.1, 1.3, 3.4], [0.5, 0.3, 0.84]], True),
        ([[2.1, 1.3, 2.9]], False),
        ([[0.4, -0.1, 1.2]], False),
    ],
)
def test_typed_intervals_show_their_scale(rows, ratios):
    assert holds_ratios(pd.DataFrame(rows, columns=ENDS).assign(term="x")) == ratios


def test_ratios_without_their_tests_are_pooled_as_logarithms():
    fits = tm.fit(DATA, "I(u < x) ~ x", by="g", family="binomial")
    columns = ["g", "term", "estimate", "std_error"]
    logs, ratios = (tm.meta_analysis(fits.tidy(exponentiate=e)[columns]) for e in (False, True))
    assert_allclose(ratios.tidy().estimate, np.exp(logs.tidy().estimate))


def test_stacked_models_keep_their_record():
    draws = [tm.bootstrap(DATA, "u ~ x", times=100, seed=seed) for seed in (1, 2)]
    assert holds_ratios(tm.tidy(draws, exponentiate=True).tail(1))


def test_predicted_random_effects_are_pooled_as_they_stand():
    copies = pd.concat([DATA.assign(imputation=i, y=DATA.u + DATA.g / 5) for i in (1, 2)])
    fits = tm.fit(copies, "y ~ x + (1 | g)", by="imputation")
    effects = ["fixed", "ran_vals"]
    expected = fits[1].tidy(effects=effects, exponentiate=True).estimate
    for done in (False, True):
        table = fits.tidy(effects=effects, exponentiate=done)
        assert_allclose(tm.pool(table, exponentiate=True).estimate, expected)


@pytest.mark.parametrize("ratios", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        lambda **how: tm.fit(DATA, "I(u + x) ~ x", by="g", model=smf.ols).tidy(**how),
        lambda **how: tm.subgroups(DATA, "I(u + x) ~ x", "x", "g", **how),
        lambda **how: tm.pool(tm.fit(DATA, "I(u + x) ~ x", by="g"), "g", **how),
        lambda **how: tm.meta_analysis(tm.fit(DATA, "I(u + x) ~ x", by="g").tidy()).tidy(**how),
    ],
    ids=["callable", "subgroups", "pool", "meta_analysis"],
)
def test_bare_estimates_are_known_by_their_record(make, ratios):
    assert holds_ratios(make(exponentiate=ratios)[["term", "estimate"]].tail(1)) == ratios


def test_saved_contrasts_are_known_by_their_names():
    table = pd.DataFrame({"estimate": [1.2], "std_error": 0.1})
    assert holds_ratios(table.assign(contrast="b / a"))
    assert not holds_ratios(table.assign(contrast="b - a"))


def test_an_estimate_that_rounds_to_one_is_not_taken_for_a_baseline():
    table = tm.fit(DATA, "I(x + u / 4) ~ x + C(g)").tidy(conf_int=True, reference_rows=True)
    rounded = table[table.term == "x"].round(1)
    assert rounded.estimate.item() == 1 and not holds_ratios(rounded)
