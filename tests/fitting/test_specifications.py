"""Options in a frame of formulas, subsets, several outcomes, and AICs on different rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.preprocessing import StandardScaler

import tidymodels_py as tm
from tests.support.compare import assert_same_numbers
from tidymodels_py.errors import ArgumentError, FormulaError, NotFoundError

ROWS = 360


def make_frame(seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(ROWS, 3)), columns=["x", "z", "y"])
    return frame.assign(
        g=rng.choice(["p", "q"], ROWS),
        k=rng.choice(["a", "b", "c"], ROWS),
        grade=rng.integers(3, size=ROWS),
        firm=rng.integers(12, size=ROWS),
        n=rng.poisson(2, ROWS),
        size=rng.gamma(3, size=ROWS),
        w=rng.uniform(0.5, 2, ROWS),
        o=np.where(rng.random(ROWS) < 0.1, np.nan, rng.normal(0, 0.1, ROWS)),
        flag=rng.random(ROWS) < 0.7,
    )


D = make_frame()
ROW_OPTIONS = [
    {"formula": "y ~ x + k"},
    {"formula": "y ~ x + k", "cluster": "firm"},
    {"formula": "y ~ x + k", "cov_type": "HC3", "weights": "w"},
    {"formula": "y ~ x + k", "subset": "k != 'a' & z > -1"},
    {"formula": "y ~ log(z) + poly(x, 2)", "subset": "z > 0", "cluster": "firm"},
    {"formula": "n ~ x", "family": "poisson", "offset": "o", "subset": "flag"},
    {"formula": "size ~ x", "family": "gamma", "link": "log"},
    {"formula": "n ~ x", "family": sm.families.NegativeBinomial(alpha=0.5)},
    {"formula": "k ~ x", "family": "binomial", "subset": "k %in% c('b', 'c')"},
    {"formula": "k ~ x + z", "model": "mnlogit"},
    {"formula": "grade ~ x + z", "model": "ordinal", "link": "probit"},
]
SPECS = pd.DataFrame(ROW_OPTIONS).assign(name=range(len(ROW_OPTIONS)))
KEPT = {
    "k != 'a' & z > -1": (D.k != "a") & (D.z > -1),
    "z > 0": D.z > 0,
    "flag": D.flag,
    "k %in% c('b', 'c')": D.k != "a",
    None: D.x.notna(),
}


def alone(row, group):
    options = dict(ROW_OPTIONS[row])
    return tm.fit(
        D[KEPT[options.pop("subset", None)] & (D.g == group)], options.pop("formula"), **options
    )


def assert_holds(found, expected):
    """Check that a batch's rows have a single fit's numbers."""
    assert_same_numbers(found, expected.drop(columns="y_level", errors="ignore"))


@pytest.fixture(scope="module")
def batch():
    return tm.fit(D, SPECS, by="g")


@pytest.mark.parametrize("row", range(len(ROW_OPTIONS)))
@pytest.mark.parametrize(
    "ask",
    [
        lambda m: tm.tidy(m, conf_int=True),
        tm.glance,
        tm.anova,
        tm.drop1,
        tm.average_effects,
        tm.average_predictions,
        lambda m: tm.predictions(m, tm.grid(x=[0, 1], z=1, k="b", o=0)),
    ],
    ids=["tidy", "glance", "anova", "drop1", "effects", "averages", "predictions"],
)
def test_each_row_is_the_fit_with_its_options(batch, row, ask):
    expected = ask(alone(row, "q"))
    assert_holds(ask(batch).query("name == @row & g == 'q'"), expected)
    assert_holds(ask(pickle.loads(pickle.dumps(batch["q", row]))), expected)


@pytest.mark.parametrize("row", range(len(ROW_OPTIONS)))
def test_augment_and_predict_of_a_mixed_batch(batch, row):
    model = alone(row, "q")
    expected, found = model.augment(), batch.augment().query("name == @row & g == 'q'")
    assert_holds(found.loc[expected.index], expected.filter(regex=r"^\."))
    assert found.drop(expected.index).filter(regex=r"^\.").isna().all(axis=None)
    new = D.loc[expected.index].query("k != 'a' & z > 0")
    assert_holds(batch.predict(new).query("name == @row"), model.predict(new))


@pytest.mark.filterwarnings("ignore:The formulas for 'y'")
@pytest.mark.parametrize("output", ["tidy", "glance", "augment"])
@pytest.mark.parametrize("library", ["polars", "dask.dataframe"])
def test_other_frames_give_the_same_table(library, output):
    module = pytest.importorskip(library)
    extra = [{"formula": "cbind(y, o) ~ x"}, {"formula": "k ~ x", "model": "one_vs_rest"}]
    specs = pd.DataFrame([*ROW_OPTIONS, *extra])
    frame = module.from_pandas(D) if library == "polars" else module.from_pandas(D, 4)
    found, expected = (tm.batch_fit(data, specs, by="g", output=output) for data in (frame, D))
    found = found if library == "polars" else found.compute()
    assert list(found) == list(expected)
    assert_holds(found, expected)


def test_a_gap_means_the_option_of_the_call():
    specs = pd.DataFrame({"formula": "y ~ x", "cov_type": [None, "HC0", ""]})
    found = tm.batch_fit(D, specs, cov_type="HC3", output="tidy")
    expected = [tm.fit(D, "y ~ x", cov_type=kind).tidy() for kind in ("HC3", "HC0", "HC3")]
    assert_holds(found, pd.concat(expected))


def test_keys_tell_fits_of_one_formula_apart():
    specs = pd.DataFrame({"formula": "y ~ x", "cluster": [None, "firm"], "weights": "w"})
    batch = tm.fit(D, specs)
    assert batch.keys() == [("y ~ x", None), ("y ~ x", "firm")]
    assert tm.fit(D, specs, by="g").keys()[:2] == [("p", None), ("p", "firm")]
    expected = tm.fit(D, "y ~ x", cluster="firm", weights="w")
    assert_frame_equal(batch["y ~ x", "firm"].tidy(), expected.tidy())


def test_columns_without_a_valid_value_stay_labels():
    labels = {name: ["m1", "m2"] for name in ("model", "family", "link", "weights", "cluster")}
    specs = pd.DataFrame({"formula": "y ~ x", "subset": ["all", "x + z"], "offset": 0, **labels})
    found = tm.batch_fit(D, specs)
    assert found.model.tolist() == ["m1", "m2"]
    assert_holds(found, tm.batch_fit(D, ["y ~ x"] * 2))
    assert len(tm.batch_fit(D, specs, model=smf.ols)) == 2


@pytest.mark.parametrize(
    ("option", "value"),
    [("cluster", "Firm"), ("cov_type", "hc3"), ("model", "logit"), ("subset", "age > 3")],
)
def test_a_label_that_looks_like_an_option_gets_a_warning(option, value):
    with pytest.warns(tm.DataWarning, match=f"'{option}' of formulas is only a label"):
        tm.batch_fit(D, pd.DataFrame({"formula": "y ~ x", option: [None, value]}))


@pytest.mark.parametrize(
    ("column", "options", "error", "said"),
    [
        ({"model": ["ols", "m2"]}, {}, ArgumentError, "In row 1 of formulas: model must be"),
        ({"model": ["ols", smf.rlm]}, {}, ArgumentError, "call's own model="),
        ({"cluster": ["firm", "frim"]}, {}, NotFoundError, "Did you mean 'firm'"),
        ({"subset": ["x > 0", "xx > 0"]}, {}, NotFoundError, "no column 'xx'"),
        ({"subset": ["x > 0", "x"]}, {}, FormulaError, "true or false"),
        ({"subset": ["x > 0", 3]}, {}, ArgumentError, "subset must be text"),
        ({"weights": ["w", None]}, {"model": smf.ols}, ArgumentError, "would ignore it"),
    ],
)
def test_a_bad_value_among_options_is_an_error(column, options, error, said):
    for call in (tm.fit, tm.batch_fit):
        with pytest.raises(error, match=said):
            call(D, pd.DataFrame({"formula": "y ~ x", **column}), **options)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("options", [{}, {"impute": "median"}, {"preprocess": StandardScaler()}])
def test_a_subset_equals_the_filtered_frame(seed, options):
    frame, limit = make_frame(seed), seed / 10 - 0.1
    frame.loc[~(frame.o > limit / 4), "firm"] = np.nan
    formula, options = "y ~ bs(x, df=4) + o + k", {"by": "g", "cluster": "firm", **options}
    found = tm.fit(frame, formula, subset="o > limit / 4", **options)
    assert_frame_equal(found.tidy(), tm.fit(frame[frame.o > limit / 4], formula, **options).tidy())


def test_a_subset_learns_in_each_group_and_a_lag_sees_all_rows():
    with pytest.warns(tm.DataWarning, match="NaN in 2 rows"):
        found = tm.batch_fit(D, "y ~ x.shift()", by="g", subset="z < quantile(z, 0.9)")
    by = D.groupby("g")
    kept = D.assign(x=by.x.shift())[D.z < by.z.transform("quantile", 0.9)]
    assert_holds(found, tm.batch_fit(kept, "y ~ x", by="g"))


@pytest.mark.filterwarnings("ignore:Some limits lie beyond")
@pytest.mark.parametrize("function, count", [(tm.bootstrap, "times"), (tm.cross_validate, "folds")])
@pytest.mark.parametrize("options", [{}, {"by": "g"}, {"model": smf.ols}])
def test_a_resampled_subset_equals_the_filtered_frame(function, count, options):
    limit, options = -1, {count: 4, "seed": 1, **options}
    found = function(D, "y ~ x + k", subset="k != 'a' & z > limit", **options)
    expected = function(D[(D.k != "a") & (limit < D.z)], "y ~ x + k", **options)
    pd.testing.assert_frame_equal(found.tidy(), expected.tidy())
    with pytest.raises(tm.DataError, match="No row meets"):
        function(D, "y ~ x", subset="x > 99", **options)


def test_positions_of_folds_take_no_subset():
    with pytest.raises(ArgumentError, match="would move"):
        tm.cross_validate(D, "y ~ x", folds=[(range(20), range(20, 40))], subset="x > 0")


def test_an_empty_subset_fails_only_its_own_fits():
    specs = pd.DataFrame({"formula": "y ~ x", "subset": ["g == 'p'", "x > 99"]})
    with pytest.warns(tm.FitWarning, match="3 of 4 fits"):
        table = tm.batch_fit(D, specs, by="g")
    assert table.fit_status.tolist() == ["ok", "failed", "failed", "failed"]


def test_compare_models_with_options():
    specs = pd.DataFrame(
        {"formula": "size ~ x", "family": ["gamma", "gaussian", None], "offset": [None, None, "o"]}
    )
    found = tm.compare_models(D, specs, by="g")
    expected = tm.batch_fit(D.dropna(), specs, by="g")
    assert_holds(found, expected)
    assert_allclose(found.delta_aic, expected.aic - expected.groupby("g").aic.transform("min"))


@pytest.mark.parametrize(
    ("column", "said"),
    [
        ({"subset": [None, "x > 0"]}, "differ in subset"),
        ({"weights": [None, "w"]}, "differ in weights"),
        ({"family": [None, "poisson"]}, "densities.*probabilities"),
        ({"model": ["mnlogit", "one_vs_rest"]}, "against the rest"),
    ],
)
def test_compare_models_refuses_unlike_likelihoods(column, said):
    with pytest.raises(ArgumentError, match=said):
        tm.compare_models(D, pd.DataFrame({"formula": "grade ~ x", **column}))


def test_several_outcomes_are_a_batch_on_common_rows():
    frame = D[["y", "o", "size", "x", "k"]]
    batch = tm.fit(frame, "cbind(y, `o`, ln = log(size)) ~ .")
    assert [response for _, response in batch.keys()] == ["y", "o", "ln"]  # noqa: SIM118
    expected = tm.batch_fit(
        frame.dropna(), [f"{y} ~ x + k" for y in ("y", "o", "log(size)")], output="tidy"
    )
    assert list(batch.tidy())[:3] == ["formula", "response", "term"]
    assert_holds(batch.tidy(), expected)
    assert batch[batch.keys()[2]].formula == "log(size) ~ ."


def test_several_outcomes_beside_other_formulas():
    specs = pd.DataFrame(
        {"formula": ["y ~ x", *["cbind(n, grade) ~ x"] * 2], "family": [None, None, "binomial"]}
    )
    table = tm.batch_fit(D, specs.assign(response="mine"))
    assert table.response.fillna("").tolist() == ["", "n", "grade", ""]
    assert table.response_data.eq("mine").all()
    assert_holds(table.tail(1), tm.fit(D, "cbind(n, grade) ~ x", family="binomial").glance())


def test_several_outcomes_in_selection_and_the_bootstrap():
    chosen = tm.select_terms(D.assign(v=D.x + D.o), "cbind(y, v) ~ x + z", rule="bic")
    assert chosen.formula.formula.tolist() == ["y ~ 1", "v ~ x"]
    found = tm.bootstrap(D, "cbind(y, o) ~ x", times=99, seed=1).tidy()
    assert_holds(found, tm.bootstrap(D.dropna(), ["y ~ x", "o ~ x"], times=99, seed=1).tidy())


def test_aics_on_different_rows_get_a_warning():
    # As many rows, but not the same ones.
    frame = D.assign(x=D.x.drop(0), z=D.z.drop(1))
    with pytest.warns(tm.DataWarning, match="formulas for 'y' .* compare_models"):
        tm.batch_fit(frame, ["y ~ x", "y ~ z", "n ~ x"])
    batch = tm.fit(frame, ["y ~ x", "y ~ z"], by="g")
    with pytest.warns(tm.DataWarning, match="compare_models"):
        batch.glance()
    assert "Batch of 4 fits" in repr(batch)
    assert len(batch.tidy()) == 8


@pytest.mark.parametrize(
    ("formulas", "options"),
    [
        (["y ~ x", "n ~ o"], {}),
        (["y ~ o", "y ~ o + copy"], {}),
        (["n ~ x", "n ~ o"], {"family": "quasipoisson"}),
        (pd.DataFrame({"formula": "y ~ x", "subset": [None, "z > 0"]}), {}),
    ],
)
def test_aics_that_are_no_rivals_get_none(formulas, options):
    assert len(tm.batch_fit(D.assign(copy=D.o**2), formulas, **options)) == 2


def test_dask_warns_of_different_rows_and_refuses_a_subset_that_learns():
    frame = pytest.importorskip("dask.dataframe").from_pandas(D, 4)
    with pytest.warns(tm.DataWarning, match="compare_models"):
        tm.batch_fit(frame, ["y ~ x", "y ~ o"], by="g")
    with pytest.raises(ArgumentError, match="may depend on other rows"):
        tm.batch_fit(frame, pd.DataFrame({"formula": ["y ~ x"], "subset": "z > mean(z)"}))


def test_one_vs_rest_beside_a_multinomial_model_shares_the_column_of_levels():
    batch = tm.fit(D, pd.DataFrame({"formula": "k ~ 1", "model": ["mnlogit", "one_vs_rest"]}))
    assert batch.tidy().y_level.tolist() == list("bcabc")
    shares = tm.average_predictions(batch)
    assert shares.y_level.tolist() == list("abcabc")
    assert_allclose(shares.estimate, shares.y_level.map(D.k.value_counts(normalize=True)))


def test_a_bootstrap_gives_each_formula_its_options():
    rows = [{"formula": "y ~ x", "weights": "w"}, *ROW_OPTIONS[6:8], *ROW_OPTIONS[9:]]
    found = tm.bootstrap(D, pd.DataFrame(rows), times=99, seed=1)
    expected = [tm.bootstrap(D, **row, times=99, seed=1) for row in rows]
    assert_holds(found.tidy(), pd.concat(map(tm.tidy, expected)))
    new = tm.grid(x=1, z=0)
    bands = [tm.predictions(each, new) for each in expected]
    assert_holds(tm.predictions(found, new), pd.concat(bands))


def test_cross_validation_takes_options_that_all_formulas_share():
    specs = pd.DataFrame({"formula": ["n ~ x", "n ~ z"], "family": "poisson"})
    expected = tm.cross_validate(D, specs.formula, family="poisson", folds="k")
    assert_holds(tm.cross_validate(D, specs, folds="k").glance(), expected.glance())
    found = tm.cross_validate(D, "cbind(y, o) ~ x", folds="k").glance()
    assert found.response.tolist() == ["y", "o"]
    assert_holds(found, tm.cross_validate(D, ["y ~ x", "o ~ x"], folds="k").glance())


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.parametrize(
    "columns",
    [
        {"formula": ["y ~ x", "y ~ gappy + (1 | firm)", "y ~ x | firm", "y ~ z"]},
        {
            "formula": ["n ~ x", "n ~ gappy", "n ~ x"],
            "family": ["poisson", None, "negative_binomial"],
        },
        {
            "formula": ["flag ~ x", "flag ~ gappy"],
            "family": "binomial",
            "link": ["logit", "probit"],
        },
        {"formula": ["k ~ x", "flag ~ gappy"], "model": "mnlogit"},
    ],
)
def test_models_of_several_kinds_are_cross_validated_on_the_same_rows(columns):
    data = D.assign(gappy=D.x.mask(np.arange(len(D)) % 9 == 0), fold=np.arange(len(D)) % 4)
    specs, complete = pd.DataFrame(columns), data.dropna(subset=["gappy", "z"])
    together = tm.cross_validate(data.dropna(subset="z"), specs, folds="fold")
    table = together.tidy().drop(columns="n_missing")
    for i in specs.index:
        alone = tm.cross_validate(complete, specs.loc[[i]], folds="fold").tidy()
        own = table[4 * i : 4 * i + 4].select_dtypes("number").dropna(axis=1, how="all")
        np.testing.assert_allclose(own, alone[own.columns], 1e-6)
    assert len(together.augment()) == len(specs) * data.z.count()


@pytest.mark.parametrize(
    "columns",
    [
        {"formula": ["flag ~ x"] * 2, "family": ["binomial", "gaussian"]},
        {"formula": ["Surv(n + 1, flag) ~ x + strata(g)", "Surv(n + 1, flag) ~ x + strata(k)"]},
    ],
)
def test_models_whose_scores_mean_different_things_are_refused(columns):
    with pytest.raises(ArgumentError, match="scored in different ways"):
        tm.cross_validate(D, pd.DataFrame(columns))


@pytest.mark.parametrize(
    ("call", "column", "said"),
    [
        (tm.bootstrap, {"cov_type": [None, "HC3"]}, "cov_type would change nothing"),
        (tm.bootstrap, {"cluster": [None, "firm"]}, "give cluster= in the call"),
        (tm.bootstrap, {"subset": [None, "x > 0"]}, "subset= in the call"),
        (tm.cross_validate, {"weights": [None, "w"]}, "need the same weights"),
        (tm.cross_validate, {"cluster": ["firm"]}, "use groups="),
        (tm.cross_validate, {"subset": ["x > 0"]}, "subset= in the call"),
    ],
)
def test_resampling_refuses_the_options_that_it_cannot_honour(call, column, said):
    specs = pd.DataFrame({"formula": "y ~ x", **column})
    with pytest.raises(ArgumentError, match=said):
        call(D, specs)
    with pytest.raises(ArgumentError, match="would ignore it"):
        call(D, specs, model=smf.ols)
