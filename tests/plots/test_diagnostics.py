"""What the plots of residuals, influence and classification draw."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from sklearn import metrics

import tidymodels_py as tm
from tests.support.drawn import band, legend, marks, note, points, rows, same, series, texts, titles
from tests.support.files import dataset
from tidymodels_py.errors import ArgumentError, DataError, UnsupportedModelError

CARS, INSURANCE, TITANIC = tm.datasets.mtcars(), tm.datasets.insurance(), tm.datasets.titanic()


def cells(ax):
    """Return the counts written in a confusion matrix."""
    counts = np.array([float(text.split()[0].replace(",", "")) for text in texts(ax.texts)])
    return counts.reshape(len(rows(ax)), -1)


def area(curve):
    return metrics.auc(*curve.T)


def test_the_four_panels_of_a_linear_model():
    result = smf.ols("mpg ~ wt + hp", CARS).fit()
    influence = result.get_influence()
    standard, figure = influence.resid_studentized_internal, tm.autoplot(result, label="model")
    wanted = [
        (result.fittedvalues, result.resid),
        (stats.norm.ppf((stats.rankdata(standard) - 0.5) / 32), standard),
        (result.fittedvalues, np.sqrt(np.abs(standard))),
        (influence.hat_matrix_diag, standard),
    ]
    for ax, both in zip(figure.axes, wanted, strict=True):
        same(points(ax), np.column_stack(both))
    # The rows that R's plot.lm names.
    assert texts(figure.axes[0].texts) == ["Toyota Corolla", "Fiat 128", "Chrysler Imperial"]
    assert texts(figure.axes[3].texts) == ["Chrysler Imperial", "Maserati Bora", "Toyota Corolla"]
    for contour, level in zip(series(figure.axes[3], "cooks"), [0.5, 0.5, 1, 1], strict=True):
        hat, height = contour.T
        same(height**2 * hat / (3 * (1 - hat)), level)


def test_a_glm_has_pearson_residuals_but_deviance_residuals_in_its_qq_plot():
    result = smf.glm("carb ~ wt", CARS, family=sm.families.Poisson()).fit(tol=1e-12)
    first, second, *_ = tm.autoplot(result).axes
    same(points(first), np.column_stack([np.log(result.mu), result.resid_pearson]))
    hat = result.get_influence().hat_matrix_diag
    same(points(second)[:, 1], result.resid_deviance / np.sqrt(1 - hat), 1e-5)


def test_a_gee_has_the_panels_of_its_plain_residuals():
    result = smf.gee("am ~ wt", "cyl", CARS, family=sm.families.Binomial()).fit()
    first, *others = tm.autoplot(result).axes
    same(points(first)[:, 1], result.resid_response)
    assert (first.get_ylabel(), len(others)) == ("Residual", 2)


def cox(formula, data):
    return smf.phreg(formula, data, status=np.arange(len(data)) % 5 > 0).fit()


@pytest.mark.parametrize("make", [cox, lambda f, data: tm.fit(data, f, model=cox)])
def test_a_cox_model_has_martingale_residuals_against_each_numeric_predictor(make):
    formula = "mpg ~ np.log(hp) + wt + vs + C(cyl)"
    figure, wanted = tm.autoplot(make(formula, CARS), label="model"), tm.augment(cox(formula, CARS))
    assert [ax.get_xlabel() for ax in figure.axes[:4]] == ["Linear predictor", "hp", "wt", "Time"]
    assert figure.axes[0].get_ylabel() == "Martingale residual"
    for ax, column in zip(figure.axes[:3], [".fitted", "hp", "wt"], strict=True):
        same(points(ax), wanted[[column, ".resid"]])
        assert texts(ax.texts)[0] == CARS.model[wanted[".resid"].abs().idxmax()]


def test_the_trend_of_a_batch_of_cox_models_shows_a_missed_curve():
    random = np.random.default_rng(0)
    x = random.uniform(-2, 2, 600)
    data = pd.DataFrame({"x": x, "t": random.exponential(np.exp(-(x**2)))})
    ax = tm.autoplot(tm.fit(data, ["t ~ x"], model=cox)).axes[1]
    along, height = points(ax, "trend").T
    assert np.corrcoef(height, along**2)[0, 1] > 0.8


def test_a_callable_glm_has_the_panels_of_its_result():
    called = tm.fit(CARS, "carb ~ wt", model=smf.poisson)
    for ours, wanted in zip(tm.autoplot(called).axes, tm.autoplot(called.result).axes, strict=True):
        same(points(ours), points(wanted))
        assert ours.get_ylabel() == wanted.get_ylabel()


def test_the_trend_follows_a_curve_that_the_model_missed():
    x = np.linspace(-1, 1, 500)
    ax = tm.autoplot(tm.fit(pd.DataFrame({"x": x, "y": x + x**2}), "y ~ x")).axes[0]
    along, height = points(ax, "trend").T
    assert np.corrcoef(height, (along - 1 / 3) ** 2)[0, 1] > 0.99


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_each_fit_of_a_batch_has_its_own_colour_and_normal_scores():
    data = CARS.assign(wt=CARS.wt.mask(CARS.cyl == 6))
    figure = tm.autoplot(tm.fit(data, "mpg ~ wt", by="cyl"))
    alone = tm.autoplot(tm.fit(data.query("cyl == 8"), "mpg ~ wt"))
    for ax, own in zip(figure.axes, alone.axes, strict=True):
        same(series(ax)[2], points(own))
    assert note(figure) == "Fit status: failed in 1 of 3 fits."


def test_what_cannot_be_drawn_is_said():
    figure = tm.autoplot(tm.fit(CARS, "mpg ~ factor(carb)"), label="model")
    assert note(figure).endswith("in 2 rows: Ferrari Dino, Maserati Bora.")
    assert "No contours" in note(tm.autoplot(tm.fit(CARS, ["mpg ~ wt", "mpg ~ wt + hp"])))


def test_a_thinned_cloud_keeps_every_row_that_stands_apart():
    data = pd.DataFrame(np.random.default_rng(1).normal(size=(100_000, 2)), columns=["x", "y"])
    data["y"] += data.x
    data.loc[[7, 77, 777, 7777], "y"] += [12, 9, -10, -8]
    model = tm.fit(data, "y ~ x")
    ax, resid = tm.autoplot(model).axes[0], model.augment()[".resid"]
    assert len(points(ax)) < 10_000
    assert set(resid[resid.abs() > 5]) <= set(points(ax)[:, 1]) <= set(resid)
    assert set(texts(ax.texts)) < {"7", "77", "777", "7777"}


def test_cooks_distance_names_the_influential_rows():
    result = smf.ols("mpg ~ hp", CARS.set_index("model")).fit()
    distance = np.asarray(result.get_influence().cooks_distance[0])
    for source in (result, tm.augment(result)):
        ax = tm.plot_cooks_distance(source, n_labels=0)
        same(points(ax), np.column_stack([np.arange(32), distance]))
        same(points(ax, "influential"), [[30, distance[30]]])
        assert texts(ax.texts) == ["Maserati Bora"]
    with pytest.raises(UnsupportedModelError, match="no Cook's"):
        tm.plot_cooks_distance(tm.fit(INSURANCE, "product ~ age", model="mnlogit"))


def test_rows_keep_their_position_past_gaps_and_across_formulas():
    ax = tm.plot_cooks_distance(tm.fit(TITANIC, ["Fare ~ Age", "Fare ~ Sex"]))
    same(series(ax)[0][:, 0], np.flatnonzero(TITANIC.Age.notna()))
    same(series(ax)[1][:, 0], np.arange(891))


def test_the_roc_curve_and_its_threshold():
    result = smf.logit("Survived ~ Sex + Age", TITANIC).fit(disp=0)
    truth, score = result.model.endog, result.predict()
    ax = tm.plot_roc(result, threshold=0.3)
    same(area(points(ax, "curve")), wanted := metrics.roc_auc_score(truth, score))
    assert legend(ax) == [f"AUC {wanted:.3f}"]
    same(points(ax, "threshold"), [[(score[truth == own] >= 0.3).mean() for own in (0, 1)]])
    roc = tm.roc_curve(tm.augment(result).dropna(), "Survived", ".pred")
    chosen = tm.choose_threshold(roc, sensitivity=0.9)
    marked = points(tm.plot_roc(roc, threshold=chosen), "threshold")
    same(marked, np.column_stack([1 - chosen.specificity, chosen.sensitivity]))
    x, y, _ = metrics.roc_curve(truth, score)
    same(np.diff(points(tm.plot_roc(result, threshold="youden"), "threshold")), (y - x).max())


@pytest.mark.parametrize("kind", ["mnlogit", "ordinal", "one_vs_rest"])
def test_classes_have_a_curve_each_and_one_matrix(kind):
    data = INSURANCE.assign(product=pd.Categorical(INSURANCE["product"], ordered=True))
    model = tm.fit(data, "product ~ age + household", model=kind)
    scores = model.predict().filter(regex=r"^\.pred(_[ABC])?$").to_numpy()
    scores = scores.reshape(3, -1).T if kind == "one_vs_rest" else scores
    truth = data["product"].cat.codes
    wanted = [metrics.roc_auc_score(truth == i, scores[:, i]) for i in range(3)]
    same([area(curve) for curve in series(tm.plot_roc(model), "curve")], wanted, 1e-4)
    same(cells(tm.plot_confusion(model)), metrics.confusion_matrix(truth, scores.argmax(axis=1)))


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_each_fit_of_a_batch_is_scored_as_it_is_alone():
    # The key is named like a result column, and its second group lacks the baseline.
    data = pd.concat([INSURANCE.query("product != 'A'").assign(n=2), INSURANCE.assign(n=1)])
    batch = tm.fit(data, ["product ~ age", "product ~ household"], by="n", model="mnlogit")
    figure = tm.plot_confusion(batch)
    for ax, ((n, formula), _) in zip(figure.axes, batch, strict=True):
        alone = cells(tm.plot_confusion(tm.fit(data[data.n == n], formula, model="mnlogit")))
        same(cells(ax)[-len(alone) :, -len(alone) :], alone)
        assert f"= {n}, {formula}" in ax.get_title()


def test_weights_count_as_repeated_rows():
    homes = dataset("housing")
    weighted = tm.fit(homes, "Sat ~ Infl + Type", model="mnlogit", weights="Freq")
    repeated = tm.fit(homes.loc[homes.index.repeat(homes.Freq)], weighted.formula, model="mnlogit")
    same(cells(tm.plot_confusion(weighted)), cells(tm.plot_confusion(repeated)))
    assert legend(tm.plot_roc(weighted)) == legend(tm.plot_roc(repeated))


def test_many_curves_are_summarised_and_many_matrices_added_up():
    batch = tm.fit(
        TITANIC.assign(g=np.arange(891) % 21), "Survived ~ Fare", by="g", family="binomial"
    )
    fitted = batch.augment()
    areas = pd.Series(
        {g: metrics.roc_auc_score(d.Survived, d[".pred"]) for g, d in fitted.groupby("g")}
    )
    assert legend(tm.plot_roc(batch)) == [
        f"Median: AUC {areas.median():.3f}",
        "Middle 90%",
        f"Best (g = {areas.idxmax()}): AUC {areas.max():.3f}",
        f"Worst (g = {areas.idxmin()}): AUC {areas.min():.3f}",
    ]
    ax = tm.plot_confusion(batch, threshold=0.4)
    same(cells(ax), metrics.confusion_matrix(fitted.Survived, fitted[".pred"] >= 0.4))
    assert ax.get_title().endswith("over 21 fits")


def test_a_confusion_table_is_shaded_by_the_share_of_the_true_class():
    data = pd.DataFrame({"y": list("aaaab"), "p": list("aaabb")})
    ax = tm.plot_confusion(tm.confusion_matrix(data, "y", "p"))
    same(ax.images[0].get_array(), [[0.75, 0.25], [0, 1]])
    assert (rows(ax), ax.get_title()) == (["a", "b"], "Accuracy 80.0%")


def test_a_model_without_classes_is_refused():
    with pytest.raises(UnsupportedModelError, match="binomial model"):
        tm.plot_roc(tm.fit(CARS, "mpg ~ wt"))
    with pytest.raises(ArgumentError, match="binary model"):
        tm.plot_confusion(tm.fit(INSURANCE, "product ~ age", model="mnlogit"), threshold=0.3)


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.parametrize(
    ("plot", "family"),
    [
        ("autoplot", "gaussian"),
        ("autoplot", "binomial"),
        ("plot_coefficients", "gaussian"),
        ("plot_cooks_distance", "gaussian"),
        ("plot_binned_residuals", "binomial"),
        ("plot_roc", "binomial"),
    ],
)
def test_a_batch_in_which_every_fit_failed_is_refused(plot, family):
    batch = tm.fit(CARS.assign(wt=np.inf), "am ~ wt", by="vs", family=family)
    with pytest.raises(DataError, match="nothing to plot"):
        getattr(tm, plot)(batch)


def test_binned_residuals_have_their_band_and_those_outside_it_stand_out():
    model = tm.fit(INSURANCE, "product ~ household", model="mnlogit")
    figure = tm.plot_binned_residuals(model, "age", 10)
    table = tm.binned_residuals(model, "age", 10)
    assert titles(figure) == ["A", "B", "C"]
    for ax, level in zip(figure.axes, "ABC", strict=True):
        own = table[table.y_level == level]
        outside = own.resid_mean.abs() > own.bound
        same(points(ax, "outside"), own.loc[outside, ["x_mean", "resid_mean"]])
        same(points(ax), own.loc[~outside, ["x_mean", "resid_mean"]])
        same(band(marks(ax, "band")[0]), np.column_stack([own.x_mean, -own.bound, own.bound]))


def test_a_categorical_column_has_a_bin_for_each_level():
    model = tm.fit(TITANIC, "Survived ~ Fare", family="binomial")
    ax, table = tm.plot_binned_residuals(model, "Sex"), tm.binned_residuals(model, "Sex")
    assert texts(ax.get_xticklabels()) == ["female", "male"]
    same(points(ax, "outside")[:, 1], table.resid_mean)
    same([bar.get_height() / 2 for bar in marks(ax, "band")], table.bound)


def test_bins_of_dates_are_on_an_axis_of_dates():
    data = CARS.assign(day=pd.date_range("2024-01-01", periods=32))
    ax = tm.plot_binned_residuals(tm.fit(data, "mpg ~ wt"), "day", 2)
    ax.figure.draw_without_rendering()
    assert "2024" in ax.xaxis.get_offset_text().get_text()


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_autoplot_of_a_classifier_joins_the_three_plots():
    model = tm.fit(TITANIC, "Survived ~ Sex + Age", family="binomial")
    binned, roc, confusion = tm.autoplot(model).axes
    same(points(binned), points(tm.plot_binned_residuals(model)))
    same(points(roc, "curve"), points(tm.plot_roc(model), "curve"))
    same(cells(confusion), cells(tm.plot_confusion(model)))
    figure = tm.autoplot(tm.fit(tm.datasets.iris(), "Species ~ .", model="mnlogit"))
    assert titles(figure)[2:] == ["Binned residuals: virginica", "ROC", "Accuracy 98.7%"]
    assert note(figure) == "Fit status: separation."


def test_counts_and_shares_are_scored_as_their_trials():
    counts = TITANIC.groupby(["Sex", "Pclass"]).Survived.agg(yes="sum", n="size").reset_index()
    counts = counts.assign(no=counts.n - counts.yes, share=counts.yes / counts.n)
    trials = tm.fit(TITANIC, "Survived ~ Sex + Pclass", family="binomial")
    predicted = trials.predict()[".pred"]
    for model in (
        tm.fit(counts, "cbind(yes, no) ~ Sex + Pclass", family="binomial"),
        tm.fit(counts, "share ~ Sex + Pclass", family="quasibinomial", weights="n"),
        smf.glm("yes + no ~ Sex + Pclass", counts, family=sm.families.Binomial()).fit(),
    ):
        curve = points(tm.plot_roc(model), "curve")
        same(area(curve), metrics.roc_auc_score(TITANIC.Survived, predicted))
        ax = tm.plot_confusion(model)
        same(cells(ax), metrics.confusion_matrix(TITANIC.Survived, predicted > 0.5))
        assert rows(ax) == ["failure", "success"]
    batch = tm.fit(counts, "cbind(yes, no) ~ Pclass", by="Sex", family="binomial")
    totals = [cells(ax).sum(axis=1) for ax in tm.plot_confusion(batch).axes]
    same(totals, pd.crosstab(TITANIC.Sex, TITANIC.Survived))
    held = tm.cross_validate(counts, "cbind(yes, no) ~ Sex", family="binomial", folds=6, seed=1)
    same(cells(tm.plot_confusion(held)).sum(axis=1), [549, 342])


def test_a_dict_of_models_has_a_curve_each():
    models = {name: smf.logit(f"am ~ {name}", CARS).fit(disp=0) for name in ("wt", "hp")}
    wanted = [metrics.roc_auc_score(CARS.am, model.predict()) for model in models.values()]
    ax = tm.plot_roc(models)
    same([area(curve) for curve in series(ax, "curve")], wanted)
    assert legend(ax) == [f"wt: AUC {wanted[0]:.3f}", f"hp: AUC {wanted[1]:.3f}"]


def test_the_rows_of_a_roc_table_may_come_in_any_order():
    fitted = tm.fit(CARS, "am ~ hp", family="binomial").augment()
    table, wanted = tm.roc_curve(fitted, "am", ".pred"), fitted[".pred"]
    for seed in range(20):
        curve = points(tm.plot_roc(table.sample(frac=1, random_state=seed)), "curve")
        same(area(curve), metrics.roc_auc_score(CARS.am, wanted))


def test_formulas_are_not_pooled():
    formulas = ["Survived ~ Sex", "Survived ~ Fare"]
    held = tm.cross_validate(TITANIC, formulas, family="binomial", folds=3, repeats=9, seed=1)
    medians = [area(curve) for curve in series(tm.plot_roc(held), "median")]
    same(medians, held.glance().roc_auc, rtol=0.03)
    assert all(title.endswith("over 9 repeats") for title in titles(tm.plot_confusion(held)))
    batch = tm.fit(TITANIC, formulas, family="binomial")
    for ax, formula in zip(tm.autoplot(batch).axes[2:], formulas, strict=True):
        same(cells(ax), cells(tm.plot_confusion(tm.fit(TITANIC, formula, family="binomial"))))


@pytest.mark.parametrize(
    ("plot", "gid"),
    [("plot_roc", "curve"), ("plot_cooks_distance", "points"), ("plot_binned_residuals", "points")],
)
def test_a_bootstrap_is_diagnosed_by_its_fit_to_all_the_data(plot, gid):
    draws = tm.bootstrap(TITANIC, "Survived ~ Age", family="binomial", times=20, seed=1)
    same(*(points(getattr(tm, plot)(model), gid) for model in (draws, draws.model)))


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_a_perfectly_predicted_bin_is_no_misfit():
    model = tm.fit(tm.datasets.iris(), "Species ~ .", model="mnlogit")
    assert not len(points(tm.plot_binned_residuals(model).axes[0], "outside"))


def test_each_of_many_levels_is_named():
    data = TITANIC.assign(site=[f"Site {i % 36}" for i in range(891)])
    ax = tm.plot_binned_residuals(tm.fit(data, "Fare ~ Pclass"), "site")
    assert set(texts(ax.get_xticklabels())) == set(data.site)


def test_one_column_names_the_rows():
    with pytest.raises(tm.TidyModelsError, match=r"label names .* no column"):
        tm.plot_cooks_distance(tm.fit(CARS, "mpg ~ wt"), label=["model"])


def test_a_curve_of_one_class_is_refused():
    table = pd.DataFrame({"threshold": [0.5, np.inf], "sensitivity": np.nan, "specificity": [0, 1]})
    with pytest.raises(DataError, match="both classes"):
        tm.plot_roc(table)
