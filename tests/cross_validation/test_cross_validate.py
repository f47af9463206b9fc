"""cross_validate: each fold is a stand-alone fit, and nothing held out reaches it."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import tidymodels_py as tm
from tidymodels_py.data import samples as draws

TITANIC, CARS = tm.datasets.titanic(), tm.datasets.mtcars()
SURVIVAL = {"formulas": "Survived ~ Sex + Age", "family": "binomial", "impute": {"Age": "mean"}}
FLAGGED = pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")


def frame(rows=240, seed=0):
    random = np.random.default_rng(seed)
    x, z = random.normal(size=(2, rows))
    y = x + random.logistic(size=rows)
    data = pd.DataFrame({"x": x, "z": z, "y": y}, index=random.integers(0, 40, rows))
    return data.assign(
        gappy=np.where(random.random(rows) < 0.2, np.nan, x + z),
        f=random.choice(list("uvw"), rows),
        yes=np.where(y > 0, "yes", "no"),
        grade=pd.cut(y, [-np.inf, -1, 1, np.inf], labels=["low", "mid", "high"]),
        hits=random.poisson(np.exp(x / 2)),
        misses=random.integers(1, 4, rows),
        w=random.uniform(0.5, 2, rows),
        k=random.choice(list("dcba"), rows),
        g=random.integers(0, 2, rows),
    )


@pytest.fixture(params=["stacked", "one at a time"])
def any_chunks(request, monkeypatch):
    if request.param != "stacked":
        monkeypatch.setattr(draws, "CHUNK_ROWS", 1)


@pytest.mark.usefixtures("any_chunks")
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ f + gappy + bs(x, df=4)", {"weights": "w", "offset": "z"}),
        ("y ~ poly(gappy, 2) + I(z - z.mean())", {"impute": "median", "by": "g"}),
        ("y ~ gappy + z", {"preprocess": KNNImputer()}),
        ("yes ~ x + f", {"family": "binomial", "by": "g"}),
        ("yes ~ x", {"family": "binomial", "reference": "yes"}),
        ("hits ~ x + offset(log(w))", {"family": "poisson"}),
        ("w ~ scale(x)", {"family": "gamma", "weights": "misses"}),
        ("grade ~ x + gappy", {"model": "mnlogit", "reference": "mid", "weights": "w"}),
        ("grade ~ x", {"model": "ordinal", "offset": "z", "by": "g"}),
        ("grade ~ x", {"model": "one_vs_rest"}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*(knots|beyond|left out):tidymodels_py.DataWarning")
def test_each_fold_is_a_fit_on_the_other_rows(formula, options):
    data = frame()
    result = tm.cross_validate(data, formula, folds="k", **options)
    held, scores = result.augment(), result.tidy()
    assert_array_equal(held.index[: len(data)], data.index)
    outcome = formula.split()[0]
    by = [name for name in ("g", "y_level") if name in scores]
    for label in "abcd":
        model = tm.fit(data[data.k != label], formula, **options)
        expected = model.augment(newdata=data[data.k == label], type_predict="response")
        if ".fitted" in expected:
            expected[".pred"] = expected[".fitted"]
        names = [name for name in expected if name.startswith(".pred")]
        own = held[held.fold == label]
        pd.testing.assert_frame_equal(own[names], expected[names], rtol=1e-5)
        if "y_level" not in by:
            event = {"event": "no"} if options.get("reference") == "yes" else {}
            direct = tm.metrics(expected, outcome, by=by, weights=options.get("weights"), **event)
            assert_allclose(scores.loc[scores.fold == label, list(direct)], direct, rtol=1e-5)


@FLAGGED
@pytest.mark.usefixtures("any_chunks")
@pytest.mark.parametrize(
    ("formulas", "model", "options", "by"),
    [
        (["log(w) ~ x + rare", "log(w) ~ center(gappy)"], smf.ols, {}, None),
        ("hits ~ x", smf.poisson, {"family": "poisson"}, "g"),
        ("g ~ x", smf.logit, {"family": "binomial"}, None),
        (
            "yes ~ x",
            lambda formula, data: smf.glm(formula, data, family=sm.families.Binomial()),
            {"family": "binomial"},
            None,
        ),
        ("misses ~ x", smf.mnlogit, {"model": "mnlogit"}, None),
    ],
)
def test_a_callable_scores_as_the_same_built_in_model(formulas, model, options, by):
    data = frame().assign(rare=lambda d: d.f.mask(np.arange(len(d)) == 5, "once"))
    shared = {"folds": 3, "seed": 0, "by": by, "n_jobs": 1}
    got = tm.cross_validate(data, formulas, model=model, **shared).tidy()
    expected = tm.cross_validate(data, formulas, **options, **shared).tidy()
    pd.testing.assert_frame_equal(got.iloc[:, :-1], expected.iloc[:, :-1])


def test_scores_are_scikit_learns():
    data = frame()
    splits = model_selection.PredefinedSplit(pd.factorize(data.k, sort=True)[0])
    pipeline = make_pipeline(SimpleImputer(), LinearRegression())
    scoring = ["neg_root_mean_squared_error", "r2"]
    theirs = model_selection.cross_validate(
        pipeline, data[["gappy", "z"]], data.y, cv=splits, scoring=scoring
    )
    result = tm.cross_validate(data, "y ~ gappy + z", folds="k", impute="mean")
    assert_allclose(tm.tidy(result).rmse, -theirs[f"test_{scoring[0]}"])
    summary, r2 = tm.glance(result).iloc[0], pd.Series(theirs["test_r2"])
    assert_allclose([summary.r_squared, summary.r_squared_std_error], [r2.mean(), r2.sem()])


@pytest.mark.usefixtures("any_chunks")
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ gappy", {"impute": {"gappy": "mean"}}),
        ("y ~ gappy", {"impute": "median", "by": "g"}),
        ("y ~ bs(x, df=5)", {}),
        ("y ~ 0 + center(x) + scale(z)", {}),
        ("y ~ I(x > x.median()) + I(z > z.quantile(0.3))", {}),
        ("scale(y) ~ x", {}),
        ("y ~ pca0", {"impute": "mean", "preprocess": PCA(1)}),
        ("y ~ x + z", {"preprocess": SelectKBest(f_regression, k=1)}),
    ],
)
@FLAGGED
def test_held_out_values_do_not_reach_the_fit(formula, options):
    data = frame()[["y", "x", "z", "gappy", "g", "k"]].reset_index(drop=True)
    held = data.index[data.k == "a"]
    probes, others = held[::2], held[1::2]
    changed = data.copy()
    changed.loc[others, ["x", "gappy"]] += 50
    changed.loc[others, ["y", "z"]] = np.random.default_rng(1).normal(99, 1, (len(others), 2))
    before, after = (
        tm.cross_validate(d, formula, folds="k", **options).augment()[".pred"]
        for d in (data, changed)
    )
    assert before[probes].notna().all()
    assert_allclose(after[probes], before[probes], rtol=1e-9, atol=1e-12)
    assert not np.allclose(after.drop(held), before.drop(held))


def test_an_outcome_is_learned_in_the_fold():
    data = frame()
    train, held = data[data.k != "a"], data[data.k == "a"]
    plain = tm.cross_validate(data, "y ~ x", folds="k").tidy().rmse[0]
    scaled = tm.cross_validate(data, "scale(y) ~ x", folds="k").tidy().rmse[0]
    assert scaled == pytest.approx(plain / train.y.std())
    high = tm.cross_validate(data, "I(y > y.median()) ~ x", folds="k", family="binomial")
    called = high.augment().query("k == 'a'")[".pred_class"].to_numpy()
    assert high.tidy().accuracy[0] == (called == (held.y > train.y.median())).mean()


def test_counts_score_as_their_trials():
    data = frame().reset_index(drop=True)
    trials = pd.concat(
        data.loc[data.index.repeat(data[n])].assign(hit=n == "hits") for n in ("hits", "misses")
    )
    counted = tm.cross_validate(data, "cbind(hits, misses) ~ x", family="binomial", folds="k")
    listed = tm.cross_validate(trials, "hit ~ x", family="binomial", folds="k")
    assert_allclose(*(r.tidy().loc[:, "accuracy":"brier"] for r in (counted, listed)), rtol=1e-6)


def test_event_names_the_positive_class():
    last, first = (tm.cross_validate(TITANIC, **SURVIVAL, seed=1, event=e) for e in (None, 0))
    names = ["accuracy", "roc_auc", "log_loss"]
    assert_allclose(first.tidy()[[*names, "fpr", "fnr"]], last.tidy()[[*names, "fnr", "fpr"]])
    result = tm.cross_validate(frame(), "grade ~ x", model="mnlogit", folds="k", event="low")
    direct = tm.metrics(result.augment(), "grade", event="low", by="fold").drop(columns="fold")
    assert_allclose(result.tidy()[list(direct)], direct)


def test_formulas_share_folds_and_rows():
    formulas = {"short": "y ~ x", "long": "y ~ x + gappy"}
    data = frame()
    result = tm.cross_validate(data, formulas, folds=5, repeats=2, seed=3)
    table = result.tidy()
    assert list(table)[:5] == ["name", "formula", "repeat", "fold", "rmse"]
    assert table.name.tolist() == ["short"] * 10 + ["long"] * 10
    alone = tm.cross_validate(data.dropna(), "y ~ x", folds=5, repeats=2, seed=3).tidy()
    assert_allclose(table[["rmse", "n"]][:10], alone[["rmse", "n"]])
    assert result.glance().n_missing.tolist() == [2 * data.gappy.isna().sum()] * 2
    assert_array_equal(result.augment()[".pred"].isna(), np.tile(data.gappy.isna(), 4))


def test_formulas_with_their_own_preparation_share_rows():
    data = frame()
    options = {"folds": "k", "preprocess": SimpleImputer()}
    data["f"] = data.f.mask(data.z > 1)
    both = tm.cross_validate(data, ["y ~ x", "y ~ z + f"], **options).tidy()
    assert_allclose(
        both.rmse[:4], tm.cross_validate(data[data.z <= 1], "y ~ x", **options).tidy().rmse
    )


def folds_of(data, **options):
    return tm.cross_validate(data, "y ~ x", folds=4, repeats=3, seed=0, **options).augment()


def spread(counts):
    return np.ptp(counts.to_numpy(), axis=1).max()


@pytest.mark.parametrize("by", [[], ["g"]])
def test_strata_are_dealt_evenly(by):
    held = folds_of(frame(243), strata=["f", "yes"], by=by)
    for keys in ([], ["f", "yes"]):
        assert spread(held.groupby(["repeat", *by, *keys, "fold"]).size().unstack()) <= 1
    assert len({tuple(own.fold) for _, own in held.groupby("repeat")}) == 3


def test_numbers_are_stratified_by_quartile():
    held = folds_of(frame(), strata="y")
    quartile = pd.qcut(held.y.to_numpy(), 4, labels=False)
    assert (held.groupby(["repeat", "fold", quartile]).size() == 15).all()


@pytest.mark.parametrize("strata", [None, "odd", "yes"])
def test_clusters_stay_together(strata):
    data = frame().assign(id=np.arange(240) // 5, odd=lambda d: d.id % 2)
    held = folds_of(data, groups="id", strata=strata)
    assert (held.groupby(["repeat", "id"]).fold.nunique() == 1).all()
    assert len({tuple(own.fold) for _, own in held.groupby("repeat")}) == 3
    counts = held.groupby(["repeat", *[strata] * bool(strata), "fold"]).size().unstack()
    assert spread(counts) <= (4 if strata == "yes" else 0)


@pytest.mark.parametrize("by", [[], ["g"]])
def test_unequal_clusters_are_balanced_anew_in_each_repeat(by):
    data = frame(4_000).assign(
        id=lambda d: (d.x * 15).round(), gappy=lambda d: d.gappy.where(d.x < 2)
    )
    options = {"groups": "id", "strata": "grade", "by": by, "folds": 4, "repeats": 3, "seed": 0}
    held = tm.cross_validate(data, "y ~ gappy", **options).augment()
    assert (held.groupby(["repeat", *by, "id"]).fold.nunique() == 1).all()
    assert len({tuple(pd.factorize(own.fold)[0]) for _, own in held.groupby("repeat")}) == 3
    counts = held.dropna().groupby(["repeat", *by, "grade", "fold"], observed=True).size().unstack()
    assert_allclose(counts.div(counts.sum(axis=1), axis=0), 0.25, atol=0.025)


def test_the_dot_leaves_out_folds_and_clusters():
    data = frame()[["y", "x", "k"]].rename(columns={"k": "fold"})
    for options in ({"folds": "fold"}, {"groups": "fold", "folds": 4, "seed": 0}):
        result = tm.cross_validate(data, ["y ~ .", "y ~ x"], **options)
        assert result.glance().rmse[0] == pytest.approx(result.glance().rmse[1])
    assert list(result.augment())[:6] == ["formula", "repeat", "fold", "y", "x", "fold_data"]


def test_a_seed_decides_everything(monkeypatch):
    monkeypatch.setattr(draws, "CHUNK_ROWS", 3_000)
    one, three, other = (
        tm.cross_validate(TITANIC, **SURVIVAL, repeats=2, seed=seed, n_jobs=n_jobs)
        for seed, n_jobs in ((5, 1), (5, 3), (6, 1))
    )
    three = pickle.loads(pickle.dumps(three))
    for verb in (tm.tidy, tm.glance, tm.augment):
        pd.testing.assert_frame_equal(verb(one), verb(three), check_exact=True)
    assert not one.tidy().equals(other.tidy())


@pytest.mark.usefixtures("any_chunks")
def test_an_unseen_level_is_unscored_for_every_formula():
    cars = CARS.assign(k=np.arange(32) % 4)
    with pytest.warns(tm.FitWarning, match="No training row has carb=.*4 of 64 held-out rows"):
        result = tm.cross_validate(cars, ["mpg ~ wt", "mpg ~ factor(carb)"], folds="k")
    assert result.tidy().n_unscored.tolist() == [0, 1, 1, 0] * 2
    summary = result.glance()
    assert summary[["n", "n_folds", "n_folds_flagged"]].to_numpy().tolist() == [
        [30, 4, 0],
        [30, 4, 2],
    ]
    assert "carb=6" in summary.fit_message[1]
    assert_array_equal(result.augment()[".pred"].isna(), np.tile(cars.carb > 4, 2))


@pytest.mark.usefixtures("any_chunks")
@pytest.mark.parametrize("model", ["mnlogit", "ordinal"])
@pytest.mark.parametrize("rare", [0, 2, 9])
def test_an_unseen_class_counts_as_an_error(model, rare):
    data = frame().reset_index(drop=True)
    data["c"] = np.where(data.index == 0, rare, 2 * data.grade.cat.codes + 1)
    with pytest.warns(tm.FitWarning, match="not ok"):
        result = tm.cross_validate(data, "c ~ x", model=model, folds="k")
    row = result.augment().iloc[0]
    assert row[f".pred_{rare}"] == 0
    assert row.filter(regex=r"pred_\d").sum() == pytest.approx(1)
    assert f"the class {rare}" in row.fit_message
    assert result.glance().n[0] == len(data)


def test_separated_folds_stay_in_the_mean():
    with pytest.warns(tm.FitWarning, match="5 separation"):
        result = tm.cross_validate(
            tm.datasets.iris(), "Species ~ .", model="mnlogit", folds=5, strata="Species", seed=0
        )
    summary = result.glance().iloc[0]
    assert (summary.n_folds, summary.n_folds_flagged, summary.fit_status) == (5, 5, "separation")
    assert summary.accuracy == pytest.approx(result.tidy().accuracy.mean())


@FLAGGED
@pytest.mark.usefixtures("any_chunks")
def test_a_fold_may_lack_a_column_that_the_transformer_makes():
    data = frame()[["y", "f", "k"]].assign(f=lambda d: d.f.mask(d.k == "b", "new"))
    step = OneHotEncoder(handle_unknown="ignore")
    table = tm.cross_validate(data, "y ~ f_u + f_new", folds="k", preprocess=step).tidy()
    assert (table.fit_status != "ok").tolist() == [False, True, False, False]


@pytest.mark.usefixtures("any_chunks")
@pytest.mark.parametrize(
    "options",
    [{"impute": "mean"}, {"preprocess": SelectKBest(f_regression, k=1), "impute": "mean"}],
)
def test_a_failed_fold_is_counted_and_stops_no_other(options):
    data = frame().assign(z=lambda d: d.z.where(d.k == "b"))
    with pytest.warns(tm.FitWarning, match="1 failed.*fold 'b'"):
        result = tm.cross_validate(data, "y ~ z", folds="k", **options)
    table, summary = result.tidy(), result.glance().iloc[0]
    assert table.rmse.isna().tolist() == [False, True, False, False]
    assert (summary.n_folds, summary.n_folds_failed) == (3, 1)
    assert summary.n_unscored == (data.k == "b").sum()
    with pytest.raises(tm.TidyModelsError, match="fold 'b'"):
        tm.cross_validate(data, "y ~ z", folds="k", errors="raise", **options)


@pytest.mark.parametrize("options", [{}, {"model": "mnlogit"}, {"family": "binomial"}])
def test_no_group_is_lost(options):
    data = frame().reset_index(drop=True)
    data.loc[:29, "g"] = [2] + [3] * 3 + [4] * 16 + [5] * 10
    data.loc[4, "x"], data.loc[20:29, "x"] = np.inf, np.nan
    with pytest.warns(tm.FitWarning):
        result = tm.cross_validate(data, "yes ~ x", by="g", folds=4, seed=0, **options)
    summary = result.glance()
    assert summary.n_folds.tolist()[:3] == [4, 4, 0]
    assert (summary.n_folds + summary.n_folds_failed).tolist() == [4, 4, 1, 3, 4, 4]
    assert summary.n_folds_failed[4] == 4
    assert "infinite" in summary.fit_message[4]
    assert_array_equal(summary.n + summary.n_unscored + summary.n_missing, data.groupby("g").size())


def test_rows_in_no_group_are_kept_unpredicted():
    data = frame().assign(g=lambda d: d.g.mask(d.z > 1))
    with pytest.warns(tm.DataWarning, match="missing key"):
        held = tm.cross_validate(data.groupby("g"), "y ~ x", groups="f", seed=0).augment()
    for name in (".pred", "fold", "fit_status"):
        assert_array_equal(held[name].isna(), data.g.isna())


def test_leaving_one_out_gives_the_press_residuals():
    with pytest.warns(tm.FitWarning, match="32 of 32 folds hold one value.*r_squared"):
        result = tm.cross_validate(CARS, "mpg ~ wt", folds=32)
    fitted = tm.fit(CARS, "mpg ~ wt").augment()
    assert_allclose(result.augment()[".resid"], fitted[".resid"] / (1 - fitted[".hat"]))
    assert result.glance().n_folds_partial[0] == 32


def test_memory_grows_only_by_the_results(monkeypatch):
    monkeypatch.setattr(draws, "CHUNK_ROWS", 20_000)

    def peak(repeats):
        tracemalloc.start()
        tm.cross_validate(TITANIC, **SURVIVAL, repeats=repeats, n_jobs=1)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)
    assert peak(45) - peak(5) < 2 * 40 * len(TITANIC) * 8


def test_progress_and_repr(capsys):
    data = frame().assign(g=lambda d: d.g.map({0: "<b>", 1: "c"}))
    result = tm.cross_validate(data, "y ~ x", by="g", folds=3, repeats=2, seed=0, progress=True)
    assert "/12" in capsys.readouterr().err
    assert repr(result).startswith("Cross-validation: 3 folds x 2 repeats by g\n")
    assert "&lt;b&gt;" in result._repr_html_()


def test_the_comparison_plot_reads_it():
    pytest.importorskip("matplotlib").use("Agg")
    result = tm.cross_validate(frame(), ["y ~ z", "y ~ x"], seed=0)
    assert [t.get_text() for t in tm.plot_comparison(result).get_yticklabels()] == [
        "y ~ x",
        "y ~ z",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "2 or more"),
        ({"folds": model_selection.KFold}, r"such as KFold\(5\); got <class"),
        ({"folds": 241}, "only 240"),
        ({"folds": "K"}, "Did you mean 'k'"),
        ({"folds": "k", "repeats": 2}, "fixes the folds"),
        ({"folds": "gappy"}, "is missing in"),
        ({"folds": "g", "by": "g"}, "one label in each group"),
        ({"groups": "f"}, "values of 'f'.*only 3"),
        ({"repeats": 0}, "repeats must"),
        ({"strata": "ff"}, "Did you mean 'f'"),
        ({"seed": -1}, "seed must"),
        ({"n_jobs": 0}, "n_jobs must"),
        ({"repeat": 2}, "Did you mean 'repeats'"),
        ({"cluster": "f"}, "use groups="),
        ({"event": 1}, "event needs"),
        ({"model": smf.ols, "impute": "mean"}, "an option of the built-in models"),
        ({"model": smf.ols, "formulas": "center(y) ~ x"}, "learns from the rows"),
        ({"model": lambda f, d: smf.phreg(f, d), "formulas": "w ~ x"}, "predicts w itself"),
        ({"formulas": "y ~ x.shift(1)"}, "other rows"),
        ({"formulas": "y ~ x", "family": "poisson"}, "Cannot fit"),
        ({"formulas": "yes ~ x", "family": "binomial", "event": "y"}, "event must be"),
        ({"formulas": "I(y > y.mean()) ~ x", "model": "mnlogit"}, "a column first"),
    ],
)
@pytest.mark.filterwarnings("ignore::tidymodels_py.DataWarning")
def test_mistakes_are_named(options, message):
    with pytest.raises(tm.TidyModelsError, match=message):
        tm.cross_validate(frame(), **{"formulas": "y ~ x", **options})
