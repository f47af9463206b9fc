"""A frame of formulas may give each its own options. Each is then shown as it is by itself."""

import pandas as pd
import pytest

import tidymodels_py as tm
from tests.support.drawn import legend, marks, points, rows, same
from tests.support.simulated import DATA

LOW, HIGH = "(grade == 'poor') | (grade == 'fair')", "(grade == 'good') | (grade == 'best')"


def fitted(formula, options, **shared):
    return tm.fit(DATA, pd.DataFrame({"formula": formula, **options}), **shared)


@pytest.mark.parametrize("weights", [[None, "times"], ["times", None]])
def test_each_roc_curve_has_its_own_formulas_weights(weights):
    data, formula = DATA.assign(times=1 + 9 * (DATA.event == (DATA.x > 0))), "event ~ x"
    batch = tm.fit(data, pd.DataFrame({"formula": formula, "weights": weights}), family="binomial")
    alone = [tm.plot_roc(tm.fit(data, formula, weights=w, family="binomial")) for w in weights]
    assert [text[-5:] for text in legend(tm.plot_roc(batch))] == [legend(a)[0][-5:] for a in alone]


@pytest.mark.parametrize("plot", [tm.plot_roc, tm.plot_confusion])
@pytest.mark.parametrize(
    "options",
    [
        {"subset": [LOW, HIGH], "family": "binomial"},
        {"subset": ["grade != 'poor'", "grade != 'best'"], "model": "mnlogit"},
        {"subset": ["grade != 'poor'", "grade != 'best'"], "model": "one_vs_rest"},
        {"model": ["mnlogit", "one_vs_rest"]},
    ],
)
def test_outcomes_of_other_levels_do_not_share_their_names(plot, options):
    with pytest.raises(tm.UnsupportedModelError, match="with the same levels"):
        plot(fitted("grade ~ x", options))


def test_an_axis_names_only_the_event_or_ratio_that_all_fits_have():
    events = fitted("grade ~ x", {"subset": [LOW, HIGH]}, family="binomial")
    assert tm.plot_predictions(events, x="x").get_ylabel() == "Probability"
    links = fitted("event ~ x", {"family": ["binomial", "poisson"]})
    assert tm.plot_predictions(links, x="x", reference=0).get_ylabel().startswith("Difference")


def test_links_are_ranked_against_each_other():
    batch = fitted("event ~ x", {"link": ["logit", "cloglog"]}, family="binomial")
    table, ax = batch.glance().sort_values("aic"), tm.plot_comparison(batch)
    assert rows(ax) == table["link"].tolist()
    same(points(ax)[:, 0].max(), table["aic"].diff().iloc[1])


def test_a_group_that_is_called_family_is_no_option():
    batch = tm.fit(DATA.assign(family=DATA.room), ["y ~ x", "y ~ 1"], by="family")
    assert len(marks(tm.plot_comparison(batch), "points")) == DATA.room.nunique()
    assert "family" not in tm.meta_analysis(batch).keys


def test_a_meta_analysis_keeps_families_apart():
    families = ["binomial", "gaussian"]
    pools = tm.meta_analysis(fitted("event ~ x", {"family": families}, by="room")).tidy()
    for family in families:
        alone = tm.meta_analysis(tm.fit(DATA, "event ~ x", by="room", family=family)).tidy()
        same(pools.estimate[pools.family == family], alone.estimate)


def test_a_table_says_what_each_model_compares_a_level_with():
    batch = fitted("grade ~ x", {"model": ["mnlogit", "one_vs_rest"]})
    table = tm.regression_table(batch, output="frame")
    blocks = set(table.block[table["model = mnlogit"] != ""])
    assert blocks == {"fair vs poor", "good vs poor", "best vs poor", "Fit"}
    assert "AIC" in set(table.term)


def test_martingale_residuals_do_not_share_panels_with_others():
    data = DATA.assign(weeks=DATA.y.rank())
    with pytest.raises(tm.UnsupportedModelError, match="Cox models with those of others"):
        tm.autoplot(tm.fit(data, ["Surv(weeks) ~ x", "weeks ~ x"]))


def test_clusters_that_are_terms_too_make_no_screen():
    options = {"cluster": ["k", "room"]}
    table = tm.regression_table(fitted(["y ~ x + k", "y ~ x + room"], options), output="frame")
    assert table.shape[1] == 3 + 2
    assert "x" in set(table.term)
