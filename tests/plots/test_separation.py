"""How plots and tables show estimates that are infinite or undetermined, beside aliased ones."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import tidymodels_py as tm
from tests.support.drawn import band, intervals, marks, note, points, rows, same, texts

TITANIC = tm.datasets.titanic()
expect_separation = pytest.mark.filterwarnings(
    "ignore::tidymodels_py.FitWarning", "ignore:Perfect separation", "ignore:.*rank-deficient"
)


def sure_groups():
    """Return a fit in which one term runs up, one runs down and one is finite."""
    first, lived = TITANIC.index < 30, TITANIC.Survived == 1
    data = TITANIC.assign(up=1 * (first & lived), down=1 * (first & ~lived))
    return tm.fit(data, "Survived ~ SibSp + up + down", family="binomial")


def split_by_x():
    """Return data in which x runs up, z is undetermined and `twice` is aliased."""
    x, z = np.r_[-10:0, 1:11], np.random.default_rng(0).normal(size=20)
    return pd.DataFrame({"x": x, "z": z, "twice": 2 * z, "y": 1 * (x > 0), "g": np.arange(20) % 2})


def logistic(formula, data):
    return smf.glm(formula, data, family=sm.families.Binomial()).fit()


FORMULA = "y ~ x + z + twice"
KINDS = {
    "fit": lambda data: tm.fit(data, FORMULA, family="binomial"),
    "batch": lambda data: tm.fit(data, FORMULA, family="binomial", by="g"),
    "multinomial": lambda data: tm.fit(data, FORMULA, model="mnlogit"),
    "ordinal": lambda data: tm.fit(data, FORMULA, model="ordinal"),
    "bootstrap": lambda data: tm.bootstrap(data, FORMULA, family="binomial", times=50, seed=1),
    "statsmodels": lambda data: logistic(FORMULA, data),
    "callable": lambda data: tm.fit(data, FORMULA, model=logistic, by="g", n_jobs=1),
}


def cells(model, **options):
    frame = tm.regression_table(model, stacked=False, output="frame", **options)
    return {row[1]: row[3:] for row in frame.to_numpy().tolist()}


@expect_separation
@pytest.mark.parametrize("exponentiate", [False, True])
@pytest.mark.parametrize("as_table", [False, True])
def test_infinite_estimates_are_arrows_from_their_finite_limits(exponentiate, as_table):
    model = sure_groups()
    table = model.tidy(conf_int=True, exponentiate=exponentiate)
    ax = tm.plot_coefficients(table if as_table else model, exponentiate=exponentiate)
    (left, right), (finite, up, down) = ax.get_xlim(), table.iloc[1:].itertuples()
    assert ax.get_xscale() == ("log" if exponentiate else "linear")
    same(points(ax, "infinite"), [[left, 2], [right, 1]])
    same(points(ax)[:, 0], [finite.estimate, np.nan, np.nan])
    same(intervals(ax)[1:], [[up.conf_low, right], [left, down.conf_high]])
    assert left < down.conf_high and up.conf_low < right
    assert note(ax).startswith("Arrow") and not marks(ax, "unsettled")


@expect_separation
@pytest.mark.parametrize("exponentiate", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_an_undetermined_term_is_told_from_an_aliased_one(kind, exponentiate):
    model = KINDS[kind](split_by_x())
    ax = tm.plot_coefficients(model, exponentiate=exponentiate)
    assert rows(ax) == ["x", "z"]
    assert "No estimate of 'twice'" in note(ax) and "Dotted" in note(ax)
    assert set(points(ax, "infinite")[:, 0]) == {ax.get_xlim()[1]}
    assert {round(line.get_segments()[0][0, 1]) for line in marks(ax, "undetermined")} == {1}
    table = cells(model, exponentiate=exponentiate, conf_int=False, stars=True)
    assert [set(table[t]) for t in ("x", "z", "twice")] == [{"Inf"}, {"undetermined"}, {"aliased"}]


@expect_separation
def test_a_table_shows_what_is_undetermined_only_by_its_limits():
    model = KINDS["fit"](split_by_x())
    ax = tm.plot_coefficients(model.tidy(conf_int=True, exponentiate=True))
    assert (rows(ax), ax.get_xscale()) == (["x", "z"], "log")
    ax = tm.plot_coefficients(model.tidy(reference_rows=True))
    assert (rows(ax), ax.get_xscale()) == (["x"], "linear")
    assert rows(tm.plot_coefficients(model, terms=["z"])) == ["z"]


@expect_separation
def test_ranked_fits_name_the_finite_extremes_and_count_the_undetermined():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.arange(600) // 10, "b": np.arange(600) % 3 == 0})
    data["x"] = random.normal(size=600)
    data["y"] = data.x + random.logistic(size=600) > 0
    batch = tm.fit(data, "y ~ x + b", by="g", family="binomial")
    ax = tm.plot_coefficients(batch, terms=["b[T.True]"])
    estimate = batch.tidy().query("term == 'b[T.True]'").set_index("g").estimate
    finite = estimate[np.isfinite(estimate)]
    assert len(points(ax, "infinite")) == np.isinf(estimate).sum() > 0
    assert texts(ax.texts) == [f"g = {finite.idxmin()}", f"g = {finite.idxmax()}"]
    assert f"Not ranked: {estimate.isna().sum()} estimates" in note(ax)


def test_a_ratio_that_overflows_is_not_taken_for_separation():
    model = tm.fit(TITANIC, "Survived ~ I(Fare / 1e6)", family="binomial")
    ax = tm.plot_coefficients(model, exponentiate=True)
    assert not marks(ax, "infinite") and "separation" not in note(ax)


@expect_separation
def test_an_arm_without_counts_does_not_flatten_the_predictions():
    data = pd.DataFrame({"arm": np.repeat([*"ab"], 6), "x": np.arange(12) % 6})
    model = tm.fit(data.assign(y=[3, 4, 2, 5, 6, 8] + [0] * 6), "y ~ arm + x", family="poisson")
    new = tm.grid(x=range(6), arm=[*"ab"])
    ax, table = tm.plot_predictions(model, new), tm.predictions(model, new)
    first, second = map(band, marks(ax, "band"))
    same(first[:, 2], table.conf_high[:6])
    same(second[:, 2], [ax.get_ylim()[1]] * 6)
    assert ax.get_ylim()[1] < 2 * first.max() and "far beyond" in note(ax)


@expect_separation
def test_a_table_writes_the_limits_and_explains_them():
    model = sure_groups()
    _, _, up, down = model.tidy(conf_int=True).itertuples()
    plain, ratios = cells(model, conf_int=True), cells(model, exponentiate=True)
    assert plain["up"] == [f"Inf [{up.conf_low:.3f}, Inf]"]
    assert plain["down"] == [f"-Inf [-Inf, {down.conf_high:.3f}]"]
    assert ratios["down"] == [f"0 [0, {np.exp(down.conf_high):.3f}]"]
    assert cells(model, conf_int=True, conf_method="wald")["down"] == ["-Inf"]
    pytest.importorskip("great_tables")
    assert "0 or Inf: under separation" in repr(tm.regression_table(model, True))
    assert "Undetermined: " in repr(tm.regression_table(KINDS["fit"](split_by_x())))
