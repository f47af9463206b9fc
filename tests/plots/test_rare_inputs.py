"""Plots of very many things, of incomplete results, and with their rarer options."""

import numpy as np
import pandas as pd
import pytest

import tidymodels_py as tm
from tests.support.drawn import intervals, legend, marks, note, points, same, texts
from tests.support.simulated import DATA

pytestmark = pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
LOGIT = {"family": "binomial"}
MODEL = tm.fit(DATA, "event ~ x + k", **LOGIT)


def test_autoplot_of_a_bootstrap_draws_its_intervals():
    draws = tm.bootstrap(DATA, "y ~ x", times=40, seed=0)
    same(intervals(tm.autoplot(draws).axes[0]), draws.tidy()[["conf_low", "conf_high"]].tail(1))


def test_balance_without_a_threshold_counts_what_it_cannot_draw():
    table = tm.balance(DATA, DATA.head(100), "event ~ x + w")
    table.loc[0, "smd_after"] = np.nan
    plain, marked = (tm.plot_balance(table, threshold=own) for own in (None, 0.1))
    assert note(plain).startswith("1 of 2 rows lack a finite difference")
    assert len(marked.lines) - len(plain.lines) == 2


def test_groups_stand_apart_at_each_level_of_binned_residuals():
    ax = tm.plot_binned_residuals(tm.fit(DATA, "y ~ x", by="room"), "k")
    x = np.concatenate([points(ax)[:, 0], points(ax, "outside")[:, 0]])
    assert len(set(x)) == 6 and sorted(np.rint(x)) == [0, 0, 1, 1, 2, 2]


def test_a_note_goes_above_the_users_own_axes(plt):
    ax = plt.subplots()[1]
    tm.plot_cooks_distance(MODEL, threshold=0.001, ax=ax)
    above = (MODEL.augment()[".cooksd"] > 0.001).sum()
    assert ax.get_title().startswith(f"{above} rows are above 0.001") and not note(ax)


def test_the_rows_of_many_fits_have_a_note_and_no_legend():
    assert "The rows of 20 fits" in note(tm.plot_cooks_distance(tm.fit(DATA, "y ~ x", by="id")))


def test_a_model_without_outcome_levels_has_a_panel_beside_those_with():
    models = {"Classes": tm.fit(DATA, "k ~ x", model="mnlogit"), "Binary": MODEL}
    drawn = np.concatenate([points(ax) for ax in tm.plot_coefficients(models, terms="x").axes])
    expected = [own.tidy().query("term == 'x'").estimate for own in models.values()]
    same(np.sort(drawn[:, 0]), np.sort(np.concatenate(expected)))


def test_fits_with_another_baseline_are_counted():
    fits = tm.fit(DATA.query("room == 1 or k != 'a'"), "y ~ k", by="room")
    assert "The baseline level differs in 1 fit." in note(tm.plot_coefficients(fits))


def test_colours_may_name_all_that_tells_the_fits_apart():
    assert legend(tm.plot_coefficients(tm.fit(DATA, "y ~ x", by="k"), color="k")) == list("abc")


def test_numbers_name_the_reference_and_the_undetermined():
    table = MODEL.tidy(conf_int=True, reference_rows=True)
    table.loc[table.term == "x", ["estimate", "conf_low", "conf_high"]] = np.nan, -np.inf, np.inf
    figure = tm.plot_coefficients(table, numbers=True).figure
    written = texts(figure.findobj(lambda artist: hasattr(artist, "get_text")))
    assert {"ref.", "undetermined"} <= set(written)


def test_subgroups_of_more_groups_than_colours_get_a_panel_each():
    table = tm.subgroups(DATA.assign(g=np.arange(160) % 9), "y ~ x", "x", "room", by="g")
    assert len(tm.plot_coefficients(table).axes) == 9


@pytest.mark.parametrize("limits", [{}, {"conf_low": -np.inf, "conf_high": np.inf}])
def test_many_fits_without_finite_intervals_are_ranked(limits):
    table = pd.DataFrame({"g": range(50), "term": "x", "estimate": np.arange(50.0) - 9, **limits})
    same(np.sort(points(tm.plot_coefficients(table))[:, 0]), table.estimate)


def test_vast_ratios_are_marked_as_powers_of_ten():
    table = pd.DataFrame({"term": ["a", "b"], "estimate": [-30.0, 30.0]})
    ax = tm.plot_coefficients(table, exponentiate=True)
    label = ax.xaxis.get_major_formatter()
    assert (label(1e-12), label(1), label(1e12)) == ("10⁻¹²", "1", "10¹²")


def test_many_classes_get_a_colour_bar_and_no_numbers():
    figure = tm.plot_confusion(tm.fit(DATA, "id ~ x", model="mnlogit")).figure
    assert figure.axes[-1].get_ylabel() == "Share of the true class" and not figure.axes[0].texts


def test_a_few_residuals_get_no_trend():
    few, many = (tm.autoplot(tm.fit(DATA.head(n), "y ~ x")).axes[0] for n in (7, 8))
    assert not marks(few, "trend") and marks(many, "trend")


def test_a_single_prediction_is_drawn_at_its_value():
    table = tm.predictions(tm.fit(DATA, "y ~ k"), tm.grid(k=["b"]))
    same(points(tm.plot_predictions(table), "line")[:, 1], table.estimate)


def test_a_row_of_choose_threshold_is_marked():
    row = tm.choose_threshold(tm.roc_curve(MODEL.augment(), "event", ".pred")).iloc[0]
    ax = tm.plot_roc(MODEL, threshold=row)
    same(points(ax, "threshold"), [[1 - row.specificity, row.sensitivity]])


@pytest.mark.parametrize("count", [3, 8, 20])
def test_each_roc_curve_has_its_threshold(count):
    rows = DATA.assign(g=DATA.groupby("event").cumcount() % count)
    curves = tm.roc_curve(rows, "event", "x", by="g")
    best, ax = tm.choose_threshold(curves), tm.plot_roc(curves, threshold="youden")
    same(points(ax, "threshold"), np.column_stack([1 - best.specificity, best.sensitivity]))


def test_curves_of_one_class_are_counted():
    rows = DATA.assign(g=np.where((DATA.event == 1) & (DATA.id < 3), 0, DATA.room))
    with pytest.warns(tm.DataWarning, match="1 of 3 groups"):
        ax = tm.plot_roc(tm.fit(rows, "event ~ x", by="g", **LOGIT))
    assert "1 of one class not drawn" in texts([ax.get_legend().get_title()])[0]


def test_a_long_survival_curve_is_thinned_to_its_own_points():
    rows = pd.DataFrame({"time": np.arange(1.0, 9001), "event": 1})
    drawn = points(tm.plot_survival(rows, "Surv(time, event) ~ 1"), "curve")
    assert 3000 < len(drawn) < 4100
    same(drawn[:, 1], 1 - drawn[:, 0] / 9000)


@pytest.mark.parametrize(
    ("adjusted", "asked", "name"), [(None, None, "p"), ("holm", "fdr_bh", "the table's adjusted p")]
)
def test_a_volcano_says_which_p_values_colour_it(adjusted, asked, name):
    table = MODEL.tidy(p_adjust=adjusted)
    ax = tm.plot_volcano(table, p_adjust=asked, exponentiate=True)
    assert f"with {name} below 0.05" in note(ax)
    assert ax.get_xscale() == "log"


def test_a_volcano_of_one_term_names_it():
    assert texts(tm.plot_volcano(tm.fit(DATA, "y ~ x")).texts) == ["x"]


def test_a_screen_of_many_outcomes_and_predictors_is_one_volcano():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 14))).add_prefix("v")
    screen = tm.fit(frame, "{y} ~ {x}", each={"y": list(frame)[:7], "x": list(frame)[7:]})
    assert len(points(tm.plot_volcano(screen))) == 49
