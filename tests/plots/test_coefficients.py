"""What the forest plot, the comparison of formulas and the balance plot draw."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import tidymodels_py as tm
from tests.support.drawn import (
    intervals,
    legend,
    marks,
    note,
    points,
    rows,
    same,
    series,
    texts,
    titles,
)
from tidymodels_py.errors import ArgumentError, DataError, NotFoundError

CARS, INSURANCE, TITANIC = tm.datasets.mtcars(), tm.datasets.insurance(), tm.datasets.titanic()
ENDS = ["conf_low", "conf_high"]


def many_groups(count):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(count * 12, 3)), columns=list("xzy"))
    return data.assign(g=np.arange(len(data)) % count)


def test_a_statsmodels_result_is_drawn_with_its_intervals():
    result = smf.ols("mpg ~ wt + hp", CARS).fit()
    ax = tm.plot_coefficients(result, conf_level=0.9)
    same(points(ax), np.column_stack([result.params[1:], [0, 1]]))
    same(intervals(ax), result.conf_int(0.1)[1:])
    assert (rows(ax), ax.get_xlabel()) == (["wt", "hp"], "Estimate (90% interval)")
    assert points(ax, "reference")[0, 0] == 0


def test_odds_ratios_have_a_log_axis_and_a_panel_for_each_level():
    model = tm.fit(INSURANCE, "product ~ age + household", model="mnlogit")
    figure = tm.plot_coefficients(model, exponentiate=True)
    table = model.tidy(conf_int=True, exponentiate=True).query("term != 'Intercept'")
    assert titles(figure) == ["B vs A", "C vs A"]
    for ax, (_, own) in zip(figure.axes, table.groupby("y_level", observed=True), strict=True):
        same(points(ax)[:, 0], own.estimate)
        same(intervals(ax), own[ENDS])
        assert (ax.get_xscale(), points(ax, "reference")[0, 0]) == ("log", 1)


@pytest.mark.parametrize("asked", [False, True])
@pytest.mark.parametrize("dropped", [[], ["statistic"]])
def test_a_table_of_ratios_is_not_exponentiated_again(asked, dropped):
    model = tm.fit(TITANIC, "Survived ~ Sex + Age", family="binomial")
    table = model.tidy(conf_int=True, exponentiate=True).drop(columns=dropped)
    ax = tm.plot_coefficients(table, exponentiate=asked)
    same(points(ax)[:, 0], table.estimate[1:])
    assert ax.get_xscale() == "log"


def test_positive_estimates_are_not_taken_for_ratios():
    table = tm.fit(CARS, "hp ~ 0 + wt + carb").tidy()
    ax = tm.plot_coefficients(table)
    assert (ax.get_xscale(), ax.get_xlabel()) == ("linear", "Estimate (± 2 standard errors)")
    same(intervals(ax)[:, 1], table.estimate + 2 * table.std_error)


def test_estimates_near_one_are_not_taken_for_ratios():
    table = pd.DataFrame({"term": ["x"], "estimate": 0.85, "std_error": 0.1})
    table = table.assign(conf_low=0.85 - 0.164, conf_high=0.85 + 0.164)
    assert tm.plot_coefficients(table).get_xscale() == "linear"


def test_terms_are_chosen_ordered_and_labelled():
    model = tm.fit(CARS, "mpg ~ wt + hp + qsec")
    ax = tm.plot_coefficients(model, terms=["qsec", "Intercept"], labels={"qsec": "Seconds"})
    assert rows(ax) == ["Seconds", "Intercept"]
    same(points(ax)[:, 0], model.tidy().estimate[[3, 0]])
    with pytest.raises(NotFoundError, match="Did you mean 'qsec'"):
        tm.plot_coefficients(model, terms=["qsecs"])
    with pytest.raises(NotFoundError, match="labels names 'weight'"):
        tm.plot_coefficients(model, labels={"weight": "Weight"})


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_groups_have_colours_and_a_failed_one_is_counted():
    batch = tm.fit(CARS.assign(wt=CARS.wt.mask(CARS.cyl == 6)), "mpg ~ wt", by="cyl")
    ax = tm.plot_coefficients(batch)
    same(points(ax)[:, 0], batch.tidy().query("term == 'wt'").estimate.dropna())
    assert len({mark.get_color() for mark in marks(ax, "points")}) == 2
    assert (legend(ax), note(ax)) == (["4", "8"], "No estimate to show for 1 of 3 fits.")


def test_stacked_tables_are_told_apart_by_their_added_column():
    tables = [
        tm.fit(own, "mpg ~ wt").tidy().assign(gears=f"am {am}") for am, own in CARS.groupby("am")
    ]
    assert legend(tm.plot_coefficients(pd.concat(tables))) == ["am 0", "am 1"]
    with pytest.raises(DataError, match="several rows for one term"):
        tm.plot_coefficients(pd.concat(tables).drop(columns="gears"))


@pytest.mark.parametrize(("color", "other"), [("am", "vs"), ("vs", "am")])
def test_the_key_without_colours_gets_panels(color, other):
    batch = tm.fit(CARS, "mpg ~ wt", by=["am", "vs"])
    slopes = batch.tidy().query("term == 'wt'")
    for source in (batch, batch.tidy()):
        figure = tm.plot_coefficients(source, color=color)
        assert (titles(figure), legend(figure)) == ([f"{other} = 0", f"{other} = 1"], ["0", "1"])
        for value, ax in enumerate(figure.axes):
            same(points(ax)[:, 0], slopes.estimate[slopes[other] == value])


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_colours_by_formula_by_level_or_by_many_groups():
    named = tm.fit(CARS, {"a": "mpg ~ wt", "b": "mpg ~ wt + hp"}, by="am")
    assert titles(tm.plot_coefficients(named, color="formula")) == ["am = 0", "am = 1"]
    assert titles(tm.plot_coefficients(named, color="am")) == ["a", "b"]
    levels = tm.fit(INSURANCE, ["product ~ age", "product ~ absent"], by="gender", model="mnlogit")
    assert titles(tm.plot_coefficients(levels, color="formula")) == [
        f"gender = {gender}, {level} vs A"
        for gender in ("Female", "Male", "Non-binary")
        for level in "BC"
    ]
    many = tm.fit(many_groups(9).assign(h=np.arange(108) // 54), "y ~ x", by=["g", "h"])
    figure = tm.plot_coefficients(many, color="g")
    assert (titles(figure), len(rows(figure.axes[0]))) == (["h = 0", "h = 1"], 9)


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_an_aliased_term_is_named_and_not_drawn():
    ax = tm.plot_coefficients(tm.fit(CARS, "mpg ~ wt + I(2 * wt)"))
    assert (rows(ax), note(ax)) == (["wt"], "No estimate of 'I(2 * wt)'.")


@pytest.mark.parametrize("status", ["separation", "not_converged"])
def test_where_a_search_stopped_is_hollow_and_does_not_set_the_scale(status):
    table = pd.DataFrame({"g": [1, 2], "term": "x", "estimate": [-5, -300], "std_error": [1, 1e4]})
    ax = tm.plot_coefficients(table.assign(fit_status=["ok", status]))
    same(points(ax)[:, 0], [-5])
    same(points(ax, "unsettled")[:, 0], ax.get_xlim()[:1])
    assert ax.get_xlim()[0] > -8
    assert "Hollow" in note(ax)


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_one_runaway_term_does_not_flatten_the_others():
    data = TITANIC.assign(rare=(TITANIC.index < 9) & (TITANIC.Survived == 1))
    ax = tm.plot_coefficients(tm.fit(data, "Survived ~ Sex + rare", family="binomial"))
    assert -4 < ax.get_xlim()[0] < ax.get_xlim()[1] < 1


def test_an_interval_without_a_limit_runs_to_the_edge():
    table = pd.DataFrame({"term": ["x"], "estimate": 1.0, "conf_low": -1.0, "conf_high": np.inf})
    ax = tm.plot_coefficients(table)
    same(intervals(ax), [[-1, ax.get_xlim()[1]]])
    assert "no limit" in note(ax)


def test_a_dozen_fits_have_a_row_each():
    batch = tm.fit(many_groups(12), "y ~ x + z", by="g")
    figure = tm.plot_coefficients(batch)
    assert (titles(figure), rows(figure.axes[0])) == (["x", "z"], [str(g) for g in range(12)])
    same(points(figure.axes[1])[:, 0], batch.tidy().query("term == 'z'").estimate)


def test_thousands_of_fits_are_ranked_with_the_extremes_named():
    batch = tm.fit(many_groups(2000), "y ~ x", by="g")
    ax = tm.plot_coefficients(batch)
    table = batch.tidy(conf_int=True).query("term == 'x'").sort_values("estimate")
    same(points(ax)[:, 0], table.estimate)
    same(intervals(ax), table[ENDS])
    assert texts(ax.texts) == [f"g = {g}" for g in table.g.iloc[[0, -1]]]


def test_formulas_are_ranked_by_their_distance_from_the_best():
    batch = tm.fit(CARS, tm.subset_formulas("mpg", ["wt", "hp", "qsec"]))
    ax, table = tm.plot_comparison(batch, top=4), batch.glance().sort_values("aic")
    assert rows(ax) == table.formula[:4].tolist()
    same(points(ax)[np.argsort(points(ax)[:, 1]), 0], (table.aic - table.aic.min())[:4])
    assert note(ax).startswith("The best 4 of 7 formulas")
    assert rows(tm.plot_comparison(batch, "r_squared"))[0] == "mpg ~ wt + hp + qsec"


def test_a_list_or_dict_of_models_is_compared():
    models = [smf.ols("mpg ~ wt", CARS).fit(), tm.fit(CARS, "mpg ~ wt + hp")]
    ax = tm.plot_comparison(models)
    assert rows(ax) == ["mpg ~ wt + hp", "mpg ~ wt"]
    same(points(ax)[:, 0], [9.377, 0], 1e-4)
    assert rows(tm.plot_comparison(dict(zip("ab", models, strict=True)))) == ["b", "a"]


def test_each_group_and_each_level_is_compared_with_its_own_best():
    grouped = tm.fit(CARS, ["mpg ~ wt", "mpg ~ hp"], by="am")
    levels = tm.fit(INSURANCE, ["product ~ age", "product ~ absent"], model="one_vs_rest")
    for batch, count in ((grouped, 2), (levels, 3)):
        assert [own[:, 0].min() for own in series(tm.plot_comparison(batch))] == [0] * count


def test_many_groups_are_drawn_around_their_median():
    batch = tm.fit(many_groups(30), ["y ~ x", "y ~ x + z"], by="g")
    ax = tm.plot_comparison(batch, "r_squared")
    medians = batch.glance().groupby("formula").r_squared.median().sort_values(ascending=False)
    same([bar[0, 0] for bar in marks(ax, "median")[0].get_segments()], medians)
    same(points(ax)[:, 0], batch.glance().r_squared)


def test_likelihoods_of_other_rows_or_outcomes_are_refused():
    with pytest.raises(DataError, match="different numbers of rows"):
        tm.plot_comparison(tm.fit(TITANIC, ["Fare ~ Age", "Fare ~ Sex"]))
    with pytest.raises(DataError, match="one outcome at a time"):
        tm.plot_comparison(tm.fit(CARS, ["mpg ~ wt", "log(mpg) ~ wt"]))


def balance(by=None):
    data = tm.datasets.exposure().assign(g=np.arange(1200) % 13)
    data = data if by is None else data.groupby(by)
    return tm.balance(data, tm.match_propensity(data, "A ~ x1 + x2", caliper=0.25), "A ~ x1 + x2")


def test_balance_is_drawn_before_and_after():
    table = balance()
    ax = tm.plot_balance(table)
    same(points(ax, "before")[:, 0], table.smd_before)
    same(points(ax, "after")[:, 0], table.smd_after)
    assert (rows(ax), [line[0, 0] for line in series(ax, "reference")]) == (
        ["x1", "x2"],
        [-0.1, 0.1],
    )
    same(points(tm.plot_balance(table, absolute=True), "before")[:, 0], table.smd_before.abs())
    with pytest.raises(ArgumentError, match="positive"):
        tm.plot_balance(table, threshold=-1)


def test_balance_has_panels_for_a_few_groups_and_one_for_many():
    table = balance("period")
    figure = tm.plot_balance(table)
    assert titles(figure) == [f"period = {period}" for period in range(1, 7)]
    same(points(figure.axes[5], "after")[:, 0], table.query("period == 6").smd_after)
    table = balance("g")
    same(series(tm.plot_balance(table))[1][:, 0], table.smd_after)


def test_a_list_or_dict_of_models_shares_the_rows():
    small, large = tm.fit(CARS, "mpg ~ wt"), smf.ols("mpg ~ qsec + wt", CARS).fit()
    ax = tm.plot_coefficients({"small": small, "large": large})
    assert (rows(ax), legend(ax)) == (["wt", "qsec"], ["small", "large"])
    same(points(ax)[:, 0], [small.tidy().estimate[1], *large.params[1:]])
    same(points(ax)[:, 1].round(), [0, 1, 0])
    assert legend(tm.plot_coefficients([small, small])) == ["Model 1", "Model 2"]
    ax = tm.plot_coefficients({"All": small, "By": tm.fit(CARS, "mpg ~ wt", by="am")})
    assert legend(ax) == ["All", "By, am = 0", "By, am = 1"]


def test_one_vast_interval_does_not_flatten_a_hundred_fits():
    table = tm.fit(many_groups(100), "y ~ x", by="g").tidy(conf_int=True)
    assert not note(tm.plot_coefficients(table))
    table.loc[1, ENDS] = -1e6, 1e6
    ax = tm.plot_coefficients(table)
    assert np.abs(ax.get_xlim()).max() < 5
    same(points(ax)[:, 0], table.estimate[1::2].sort_values())
    assert "goes on beyond" in note(ax)
