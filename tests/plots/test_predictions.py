"""What the plots of predictions and of resampling draw."""

import functools

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import tidymodels_py as tm
from tests.support.drawn import (
    band,
    intervals,
    legend,
    marks,
    points,
    rows,
    same,
    series,
    texts,
    titles,
)
from tidymodels_py.errors import ArgumentError, DataError

CARS, INSURANCE, TITANIC = tm.datasets.mtcars(), tm.datasets.insurance(), tm.datasets.titanic()
ENDS = ["conf_low", "conf_high"]


def test_a_line_and_its_band_are_in_order_of_x():
    result, new = smf.ols("mpg ~ wt", CARS).fit(), pd.DataFrame({"wt": [4, 2, 3]})
    ax = tm.plot_predictions(result, new, conf_level=0.8)
    wanted = result.get_prediction(new.sort_values("wt"))
    same(points(ax, "line"), np.column_stack([[2, 3, 4], wanted.predicted_mean]))
    same(band(marks(ax, "band")[0])[:, 1:], wanted.conf_int(alpha=0.2))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("wt", "Predicted mpg")


def test_each_exposure_has_a_colour_and_each_level_a_panel():
    model = tm.fit(tm.datasets.exposure(), "y ~ A * period + x1", model="mnlogit")
    table = tm.average_predictions(model, at={"A": [0, 1], "period": range(1, 7)})
    figure = tm.plot_predictions(table)
    levels = table.y_level.unique()
    assert (titles(figure), legend(figure)) == ([f"Outcome = {v}" for v in levels], ["0", "1"])
    for ax, level in zip(figure.axes, levels, strict=True):
        for exposure in (0, 1):
            own = table[(table.y_level == level) & (exposure == table.A)]
            same(series(ax, "line")[exposure], own[["period", "estimate"]])
            same(band(marks(ax, "band")[exposure]), own[["period", *ENDS]])


def test_the_columns_can_be_given_their_parts():
    model = tm.fit(TITANIC, "Survived ~ Sex + Age + Pclass", family="binomial")
    new = tm.grid(Age=[10, 30, 50, 70], Sex=["female", "male"], Pclass=[1, 2, 3])
    figure = tm.plot_predictions(model, new, color="Sex")
    assert titles(figure) == ["Pclass = 1", "Pclass = 2", "Pclass = 3"]
    assert figure.axes[0].get_ylabel() == "Probability of Survived = 1"
    wanted = tm.predictions(model, new).query("Pclass == 3 and Sex == 'male'")
    same(series(figure.axes[2], "line")[1], wanted[["Age", "estimate"]])
    with pytest.raises(ArgumentError, match="newdata"):
        tm.plot_predictions(model)


def test_columns_that_the_model_does_not_read_are_ignored():
    model = tm.fit(CARS, "mpg ~ wt + am")
    ax = tm.plot_predictions(model, CARS)
    assert (ax.get_xlabel(), legend(ax)) == ("wt", ["1", "0"])
    same(
        series(ax, "line")[0], model.augment().query("am == 1").sort_values("wt")[["wt", ".fitted"]]
    )


def test_an_offset_tells_lines_apart():
    model = tm.fit(CARS, "carb ~ wt", family="poisson", offset="am")
    assert legend(tm.plot_predictions(model, tm.grid(wt=[2, 3, 4], am=[0, 1]))) == ["0", "1"]


def test_a_categorical_predictor_has_points_with_intervals():
    table = tm.predictions(tm.fit(TITANIC, "Fare ~ Sex"), tm.grid(Sex=["male", "female"]))
    ax = tm.plot_predictions(table)
    assert texts(ax.get_xticklabels()) == ["male", "female"]
    same(points(ax, "line")[:, 1], table.estimate)
    same([bar[:, 1] for bar in marks(ax, "intervals")[0].get_segments()], table[ENDS])


def test_many_lines_are_drawn_around_their_median():
    data = TITANIC.assign(g=np.arange(891) % 21)
    new = tm.grid(g=range(21), Age=[10, 40, 70])
    table = tm.predictions(tm.fit(data, "Fare ~ Age", by="g"), new)
    ax = tm.plot_predictions(table)
    same(points(ax, "median"), table.groupby("Age").estimate.median().reset_index())
    assert len(marks(ax, "lines")[0].get_segments()) == 21


def test_average_effects_make_a_forest_plot():
    model = tm.fit(TITANIC, "Survived ~ Sex + Age", family="binomial")
    table = tm.average_effects(model)
    ax = tm.plot_coefficients(table)
    same(intervals(ax), table[ENDS])
    assert [name.partition(":")[0] for name in rows(ax)] == ["Sex", "Age"]
    assert ax.get_xscale() == "linear"


def test_a_bootstrap_is_drawn_with_its_own_intervals():
    draws = tm.bootstrap(TITANIC, "Survived ~ Sex + Age", family="binomial", times=50, seed=1)
    ax = tm.plot_coefficients(draws, exponentiate=True)
    same(intervals(ax), np.exp(tm.tidy(draws, conf_int=True)[ENDS][1:]))
    assert ax.get_xlabel().startswith("Odds ratio")
    new = tm.grid(Age=[10, 40, 70], Sex=["male"])
    same(
        band(marks(tm.plot_predictions(draws, new), "band")[0])[:, 1:],
        tm.predictions(draws, new)[ENDS],
    )


def test_a_cross_validation_is_compared_with_standard_errors():
    folds = tm.cross_validate(CARS, ["mpg ~ wt + hp", "mpg ~ qsec"], folds=4, seed=1)
    ax, table = tm.plot_comparison(folds), tm.glance(folds)
    same(points(ax)[:, 0], table.rmse)
    same(intervals(ax)[:, 1], table.rmse + table.rmse_std_error)
    assert ax.get_xlabel() == "RMSE ± 1 standard error"
    with pytest.raises(DataError, match="several rows for one formula"):
        tm.plot_comparison(tm.tidy(folds))


@pytest.mark.parametrize("event", [0, 1])
def test_a_cross_validation_is_scored_on_its_held_out_rows(event):
    options = {"family": "binomial", "repeats": 2, "event": event, "seed": 1}
    folds = tm.cross_validate(TITANIC, "Survived ~ Sex + Age", **options)
    held = tm.augment(folds).dropna(subset=".pred")
    held["score"] = held[".pred"] if event else 1 - held[".pred"]
    wanted = tm.plot_roc(tm.roc_curve(held, "Survived", "score", event, by="repeat"))
    same(points(tm.plot_roc(folds), "curve"), points(wanted, "curve"))
    right = (held.Survived == held[".pred_class"].astype(int)).groupby(held["repeat"]).mean()
    wanted = [f"repeat = {repeat} Accuracy {share:.1%}" for repeat, share in right.items()]
    assert titles(tm.plot_confusion(folds)) == wanted
    assert tm.autoplot(folds).axes[0].get_xlabel().startswith("Log loss")


@pytest.mark.parametrize("kind", ["mnlogit", "one_vs_rest"])
def test_held_out_classes_are_nearly_as_well_told_apart(kind):
    made = (tm.fit, functools.partial(tm.cross_validate, seed=1))
    plots = [tm.plot_roc(make(INSURANCE, "product ~ age + household", model=kind)) for make in made]
    fitted, held = ([float(text.split()[-1]) for text in legend(plot)] for plot in plots)
    np.testing.assert_allclose(held, fitted, atol=0.04)


def test_compare_models_gives_the_distances():
    table = tm.compare_models(TITANIC, ["Fare ~ Age", "Fare ~ Age + Pclass"])
    same(points(tm.plot_comparison(table))[:, 0], table.delta_aic)


def test_lines_that_share_no_x_have_no_median():
    ax = tm.plot_predictions(tm.fit(CARS, "mpg ~ wt + hp"), CARS)
    assert marks(ax, "lines") and not marks(ax, "median")


def test_counts_have_a_probability_of_success():
    model = tm.fit(CARS, "cbind(gear, carb) ~ wt", family="binomial")
    assert tm.plot_predictions(model, tm.grid(wt=[2, 3])).get_ylabel() == "Probability of success"


def test_a_model_of_classes_with_too_many_factors_for_a_grid_is_drawn_from_averages():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.choice(["a", "b"], (500, 22))).add_prefix("f")
    model = tm.fit(data.assign(x=rng.random(500), y=data.index % 3), "y ~ .", model="mnlogit")
    with pytest.raises(tm.TooLargeError, match="average_predictions"):
        tm.plot_predictions(model, x="x")
    figure = tm.plot_predictions(tm.average_predictions(model, at={"x": [0, 0.5, 1]}))
    assert np.allclose(sum(ax.lines[0].get_ydata() for ax in figure.axes), 1)
