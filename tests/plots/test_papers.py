"""Forests of screens, contrasts, subgroups and meta-analyses; curves; the volcano plot."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.discrete.discrete_model import GeneralizedPoisson

import tidymodels_py as tm
from tests.models.examples import DATA
from tests.support.drawn import (
    band,
    intervals,
    legend,
    marks,
    note,
    points,
    rows,
    same,
    texts,
    titles,
)

LOGIT, ENDS = {"family": "binomial"}, ["conf_low", "conf_high"]
MODEL = tm.fit(DATA, "event ~ ns(x, 3) + z + u", **LOGIT)


def beside(ax):
    return texts(marks(ax, "beside"))


def test_a_screen_is_one_series_with_the_labels_and_numbers_of_its_table():
    crude = tm.fit(DATA, "event ~ {v}", each={"v": ["u", "z", "x"]}, **LOGIT)
    models = {"Crude": crude, "Adjusted": MODEL}
    options = {"exponentiate": True, "terms": ["z", "u"], "labels": {"z": "Zone"}}
    ax = tm.plot_coefficients(models, numbers=True, **options)
    assert (rows(ax), legend(ax)) == (["Zone: b", "Zone: c", "u"], ["Crude", "Adjusted"])
    table = tm.regression_table(models, digits=2, stacked=False, output="frame", **options)
    assert sorted(beside(ax)) == sorted(table.iloc[1:4, 3:].to_numpy().ravel())
    assert rows(tm.plot_coefficients(MODEL, drop="x")) == ["z: b", "z: c", "u"]


@pytest.mark.parametrize("asked", [False, True])
@pytest.mark.parametrize("kept", [None, ["contrast", "estimate", *ENDS]])
def test_contrasts_that_are_ratios_stay_so(asked, kept):
    table = tm.contrasts(MODEL, "z", exponentiate=True)
    ax = tm.plot_coefficients(table[kept] if kept else table, exponentiate=asked)
    same(intervals(ax), table[ENDS])
    assert (rows(ax), ax.get_xscale()) == (["b / a", "c / a", "c / b"], "log")
    assert ax.get_xlabel() == "Odds ratio (confidence interval)"  # which Tukey's method widened


def test_a_table_of_ratios_beside_a_model():
    table = MODEL.tidy(conf_int=True, exponentiate=True)
    first, second = points(tm.plot_coefficients([table, MODEL], exponentiate=True)).reshape(
        2, -1, 2
    )
    same(first[:, 0], second[:, 0])
    same(first[:, 1].round(), second[:, 1].round())


def test_subgroups_stand_under_their_columns_with_sizes_and_tests():
    table = tm.subgroups(DATA, "event ~ x", "x", ["z", "g"], exponentiate=True, **LOGIT)
    ax = tm.plot_coefficients(table, numbers=True, labels={"z": "Zone"})
    assert rows(ax) == ["All", "Zone", "a", "b", "c", "g", "0", "1", "2"]
    same(points(ax), np.column_stack([table.estimate, [0, 2, 3, 4, 6, 7, 8]]))
    assert ax.get_xlabel() == "Odds ratio (95% interval)"
    assert beside(ax)[0] == f"{DATA.event.sum()} / 360"
    tests = [(mark.xy[1], mark.get_text()) for mark in marks(ax, "beside")[-2:]]
    assert tests == [(1, f"{table.p_interaction[1]:.3f}"), (5, f"{table.p_interaction[4]:.3f}")]


@pytest.mark.parametrize("ratios", [False, True])
def test_a_meta_analysis_ends_with_its_diamond(ratios):
    table = tm.fit(DATA, "event ~ x", by="z", **LOGIT).tidy(exponentiate=ratios)
    meta = tm.meta_analysis(table)
    ax, pooled = tm.plot_coefficients(meta, exponentiate=True, numbers=True), meta.tidy
    assert rows(ax) == ["a", "b", "c", "Pooled"]
    same(points(ax)[:, 0], table.estimate[1::2] if ratios else np.exp(table.estimate[1::2]))
    wanted = pooled(conf_int=True, exponentiate=True).loc[1, ["conf_low", "estimate", "conf_high"]]
    same(marks(ax, "pooled")[0].get_xy()[:3, 0], wanted)
    assert f"{meta.augment()['.weight'][1]:.1%}" in beside(ax)


def test_many_studies_are_ranked_around_the_pool_and_too_many_numbers_refused():
    rng = np.random.default_rng(0)
    meta = tm.meta_analysis(pd.DataFrame({"estimate": rng.normal(size=200), "std_error": 0.5}))
    ax = tm.plot_coefficients(meta)
    assert len(points(ax)) == 200
    same(marks(ax, "pooled")[1].get_xdata()[:1], meta.tidy().estimate)
    with pytest.raises(tm.ArgumentError, match="numbers=True"):
        tm.plot_coefficients(meta, numbers=True)


def test_a_model_alone_gets_the_grid_of_marginal_means():
    ax = tm.plot_predictions(MODEL, x="x", color="z")
    x, y = marks(ax, "line")[1].get_xydata().T
    same(x[[0, -1]], [DATA.x.min(), DATA.x.max()])
    same(y, tm.predictions(MODEL, tm.grid(x=x, z=["b"], u=[DATA.u.mean()])).estimate)
    assert legend(ax) == ["a", "b", "c"]
    assert "at their means" in note(ax)
    same(
        points(tm.plot_predictions(MODEL, x="z"), "line")[:, 1],
        tm.marginal_means(MODEL, "z").estimate,
    )
    quartiles = legend(tm.plot_predictions(MODEL, x="x", color="u"))
    same(list(map(float, quartiles)), DATA.u.quantile([0.25, 0.5, 0.75]).round(2))


@pytest.mark.parametrize("formula", ["Surv(time, event) ~ x + z", "count ~ x | id"])
def test_a_dose_response_curve_is_the_ratio_to_its_reference(formula):
    model = tm.fit(DATA, formula, **({"family": "poisson"} if "|" in formula else {}))
    ax = tm.plot_predictions(model, x="x", reference=-0.5, exponentiate=True)
    (x, y), slope = points(ax, "line").T, model.tidy(conf_int=True).iloc[0]
    same(y, np.exp(slope.estimate * (x + 0.5)))
    same(band(marks(ax, "band")[0])[-1, 1:], np.exp(slope[ENDS].astype(float) * (x[-1] + 0.5)))
    assert -0.5 in x and ax.get_yscale() == "log" and not note(ax)
    with pytest.raises(tm.UnsupportedModelError, match="and reference="):
        tm.plot_predictions(model, x="x")


def test_a_curve_of_contrasts_keeps_its_groups_and_its_scale():
    batch = tm.fit(DATA, "event ~ x", by="g", **LOGIT)
    table = tm.contrasts(batch, {"x": [0, -1, 1]}, method="baseline", exponentiate=True)
    ax = tm.plot_predictions(table, x="Dose", exponentiate=True)
    same(
        marks(ax, "line")[2].get_xydata(), [[-1, table.estimate[4]], [0, 1], [1, table.estimate[5]]]
    )
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Dose", "Odds ratio against Dose = 0")
    with pytest.raises(tm.DataError, match="A curve needs"):
        tm.plot_predictions(tm.contrasts(MODEL, "z"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": "xx"}, "x names 'xx'"),
        ({"x": "x", "color": "w"}, "names 'w'"),
        ({"x": "x", "exponentiate": True}, "needs a reference"),
        ({"x": "z", "reference": "a"}, "has levels"),
        ({"x": "x", "reference": "low"}, "must be a value"),
    ],
)
def test_mistakes_about_a_curve_are_named(options, message):
    with pytest.raises(tm.TidyModelsError, match=message):
        tm.plot_predictions(MODEL, **options)


@pytest.fixture(scope="module")
def genes():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(80, 60))).add_prefix("g")
    return data.assign(age=rng.normal(size=80), y=data.g7 - data.g9 + rng.normal(size=80) / 2)


@pytest.mark.parametrize(("formula", "terms"), [("y ~ {g} + age", None), ("{g} ~ y + age", "y")])
def test_a_volcano_has_each_fits_own_term(genes, formula, terms):
    screen = tm.fit(genes, formula, each={"g": list(genes)[:60]})
    table = screen.tidy(p_adjust="fdr_bh").query("term not in ['Intercept', 'age']")
    found = table.p_adjusted < 0.05
    for source in (screen, screen.tidy()):
        ax = tm.plot_volcano(source, terms=terms, n_labels=2)
        same(points(ax), np.column_stack([table.estimate, -np.log10(table.p_value)])[~found])
        same(np.sort(points(ax, "found")[:, 0]), table.estimate[found].sort_values())
        assert sorted(texts(ax.texts)) == ["g7", "g9"]
        assert f"{found.sum()} of 60" in note(ax)


def test_a_volcano_keeps_a_p_value_of_zero_and_counts_what_it_lacks():
    table = pd.DataFrame({"term": list("abc"), "estimate": [1, 2, np.nan], "p_value": [0.5, 0, 1]})
    ax = tm.plot_volcano(table)
    assert points(ax, "found")[0, 1] > points(ax)[0, 1]
    assert "Not drawn: 1 estimate" in note(ax) and "too small" in note(ax)
    with pytest.raises(tm.DataError, match="needs p-values"):
        tm.plot_volcano(table.drop(columns="p_value"))


def test_a_dispersion_is_left_off_an_axis_of_ratios():
    model = GeneralizedPoisson.from_formula("count ~ x", DATA).fit(disp=0)
    assert titles(tm.plot_coefficients(model)) == ["count", "Other parameters"]
    assert rows(tm.plot_coefficients(tm.tidy(model, exponentiate=True))) == ["x"]


def test_the_tables_of_bare_studies_need_no_term():
    studies = pd.DataFrame({"study": list("ABC"), "estimate": [0.1, 0.3, -0.1], "std_error": 0.1})
    meta = tm.meta_analysis(studies)
    assert rows(tm.plot_coefficients(meta.augment())) == ["A", "B", "C"]
    for source in (meta.tidy(), {"All": meta}):
        same(points(tm.plot_coefficients(source))[:, 0], [0.1])
    assert tm.regression_table(meta, output="frame").iloc[0, -1] == "0.100"


def test_a_formula_without_the_variable_has_no_curve():
    ax = tm.plot_predictions(tm.fit(DATA, ["y ~ x", "y ~ x + u", "y ~ u"]), x="x")
    assert (legend(ax), len(marks(ax, "band"))) == (["y ~ x", "y ~ x + u"], 2)
