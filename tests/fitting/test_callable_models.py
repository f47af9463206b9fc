"""A callable model keeps the contract of any batch."""

import functools
import pickle
import threading
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pandas.testing import assert_frame_equal
from statsmodels.miscmodels.ordinal_model import OrderedModel

import tidymodels_py as tm
from tidymodels_py.callables import schedule
from tidymodels_py.errors import (
    ArgumentError,
    ArgumentTypeError,
    DataError,
    FitError,
    FormulaError,
    NotFoundError,
    UnsupportedModelError,
)

FORMULAS = {"small": "mpg ~ wt", "large": "mpg ~ wt + np.log(hp)"}


@pytest.fixture
def cars():
    frame = tm.datasets.mtcars().select_dtypes("number")
    frame.loc[frame.index[3], "wt"] = np.nan
    return frame.set_axis(["a", "b"] * 16)


class Mean:
    """A model with a `fit` method of its own, which is not to be called."""

    def __init__(self, formula, data):
        self.rows, self.y = data, data[formula.split()[0]]

    def fit(self):
        raise AssertionError


@tm.tidy.register
def _(model: Mean):
    return pd.DataFrame({"term": ["mean"], "centre": [model.y.mean()], "cyl": [0]})


@tm.augment.register
def _(model: Mean):
    return model.rows.assign(**{".gap": model.y - model.y.mean()})


def not_six(formula, data):
    if (data.cyl == 6).all():
        raise RuntimeError("no sixes")
    return smf.ols(formula, data)


@pytest.mark.parametrize(
    "options",
    [
        {"output": "glance"},
        {"output": "tidy", "conf_int": True, "conf_level": 0.9, "p_adjust": "holm"},
        {"output": "augment", "se_fit": True},
        {"output": "augment", "newdata": pd.DataFrame({"cyl": [8, 4, 8], "wt": 3.0, "hp": 99})},
    ],
    ids=["glance", "tidy", "augment", "newdata"],
)
def test_ols_by_callable_equals_the_built_in(cars, options):
    before = cars.copy()
    expected = tm.batch_fit(cars, FORMULAS, by="cyl", **options)
    assert_frame_equal(tm.batch_fit(cars, FORMULAS, by="cyl", model=smf.ols, **options), expected)
    verb, rest = options["output"], {k: v for k, v in options.items() if k != "output"}
    batch = tm.fit(cars.groupby("cyl"), FORMULAS, model=lambda f, d: smf.ols(f, d).fit())
    assert_frame_equal(getattr(tm, verb)(batch, **rest), expected)
    assert_frame_equal(cars, before)


@pytest.mark.parametrize("verb", ["tidy", "glance", "augment", "predict"])
def test_a_single_fit_equals_the_built_in(cars, verb):
    ours, built_in = tm.fit(cars, "mpg ~ wt", model=sm.OLS), tm.fit(cars, "mpg ~ wt")
    assert isinstance(ours, tm.Fit)
    assert_frame_equal(getattr(ours, verb)(), getattr(built_in, verb)())


def test_quantile_regression_equals_a_loop(cars):
    table = tm.batch_fit(cars, "mpg ~ wt", by="am", model=smf.quantreg, output="tidy")
    loop = [smf.quantreg("mpg ~ wt", rows).fit().params for _, rows in cars.groupby("am")]
    np.testing.assert_allclose(table.estimate, np.concatenate(loop), rtol=1e-4)


@pytest.mark.parametrize(
    "formula",
    [
        "mpg ~ .",
        "mpg ~ . - hp",
        "mpg ~ `car weight` + I(hp^2)",
        "mpg - hp ~ log(hp) + q.sec",
        "mpg ~ (hp + q.sec)^2",
        "mpg ~ I(hp^2) + day + boxed + nullable + word",
    ],
)
def test_formulas_and_dtypes_mean_what_they_do_to_the_built_in(cars, formula):
    data = cars[["mpg", "am"]].assign(
        hp=cars.hp.astype("int16"),
        **{"car weight": cars.wt, "q.sec": cars.qsec},
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(cars.disp, "D").to_numpy(),
        boxed=cars.drat.astype(object),
        nullable=pd.array([None, *cars.carb.iloc[1:]], dtype="Int64"),
        word=pd.array([*["u", "v"] * 15, "u", None], dtype="string"),
    )
    expected = tm.batch_fit(data, formula, by="am")
    assert_frame_equal(tm.batch_fit(data, formula, by="am", model=smf.ols), expected, rtol=1e-6)


def test_scale_and_poly_are_rs_and_are_not_learned_anew(cars):
    formula, cars = "mpg ~ scale(wt) + poly(hp, 2)", cars.dropna()
    called = pickle.loads(pickle.dumps(tm.fit(cars, formula, by="am", model=smf.ols)))
    built_in = tm.fit(cars, formula, by="am")
    np.testing.assert_allclose(called.tidy().estimate, built_in.tidy().estimate)
    np.testing.assert_allclose(*(m.predict(cars[:6])[".pred"] for m in (called, built_in)))


def binomial(formula, data):
    return smf.glm(formula, data, family=sm.families.Binomial()).fit()


def least_squares(formula, data):
    return smf.ols(formula, data)


@pytest.mark.parametrize("verb", [tm.tidy, tm.glance, tm.augment, tm.average_effects])
@pytest.mark.parametrize(
    ("outcome", "model", "options"),
    [
        *(
            (outcome, model, {"family": "binomial"})
            for outcome in ("text", "flag", "`a kind`", "factor(vs)", "qsec > 18")
            for model in (smf.logit, binomial)
        ),
        ("flag", smf.ols, {}),
        ("three", smf.mnlogit, {"model": "mnlogit"}),
    ],
)
def test_an_outcome_with_levels_is_coded_as_in_r(cars, outcome, model, options, verb):
    cars["text"] = np.where(cars.vs, "it's ~ {on}", "down")
    cars.iloc[5, -1] = None
    cars["flag"] = cars.vs == 1
    cars["a kind"] = pd.Categorical.from_codes(cars.vs, ["z", "a"])
    cars["three"] = np.resize(["b", "c", "a"], 32)
    called = pickle.loads(pickle.dumps(tm.fit(cars, f"{outcome} ~ wt", model=model)))
    own = tm.fit(cars, f"{outcome} ~ wt", **options)
    assert_frame_equal(verb(called), verb(own), rtol=1e-5, check_dtype=False)


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_an_outcome_is_coded_on_the_whole_data(cars):
    cars["text"] = np.where(cars.vs, "yes", "no")  # every car of eight cylinders has "no"
    table = tm.batch_fit(cars, "text ~ 1", by="cyl", model=binomial, output="tidy")
    np.testing.assert_allclose(table.estimate[:2], np.log([10, 4 / 3]), atol=1e-6)
    assert table.estimate[2] < -10
    assert table.fit_status[2] == "separation"


@pytest.mark.parametrize("model", [smf.ols, binomial])
def test_levels_are_not_taken_for_amounts(cars, model):
    with pytest.raises(FitError, match="cannot model three, which has the levels"):
        tm.fit(cars.assign(three=np.resize(["b", "c", "a"], 32)), "three ~ wt", model=model)


@pytest.mark.parametrize("model", [least_squares, functools.partial(least_squares)])
def test_your_own_function_sees_rs_functions(cars, model):
    formula = "log(mpg) ~ factor(cyl) + scale(hp)"
    assert_frame_equal(tm.fit(cars, formula, model=model).tidy(), tm.fit(cars, formula).tidy())
    assert "scale" not in globals()


@pytest.mark.parametrize("right", ["I(wt > 3)", "center(wt)", "bs(wt, df=4)", "scale(hp) + wt"])
def test_a_gap_inside_a_term_drops_its_row(cars, right):
    called, own = (tm.fit(cars, f"mpg ~ {right}", model=model) for model in (smf.ols, "ols"))
    np.testing.assert_allclose(called.tidy().estimate, own.tidy().estimate)
    assert_frame_equal(called.augment(), own.augment())


def test_your_own_function_may_fill_gaps(cars):
    filled = tm.fit(cars, "mpg ~ I(wt > 3)", model=lambda f, d: smf.ols(f, d.fillna(2)))
    assert filled.glance().nobs[0] == 32
    assert tm.fit(cars, "mpg ~ I(wt > 3)", model=least_squares).glance().nobs[0] == 31


def test_an_array_given_through_partial_keeps_its_rows(cars):
    called = tm.fit(cars, "mpg ~ wt", model=functools.partial(smf.wls, weights=cars.carb.values))
    assert_frame_equal(called.tidy(), tm.fit(cars, "mpg ~ wt", weights="carb").tidy())


def test_an_ordered_model_pickles(cars):
    cars["grade"] = pd.Categorical(cars.gear, ordered=True)
    fitted = tm.fit(cars, "grade ~ wt", model=OrderedModel)
    assert_frame_equal(pickle.loads(pickle.dumps(fitted)).augment(), fitted.augment())


def test_a_column_name_is_never_run(cars):
    data = cars[["mpg"]].assign(**{"x') + __import__('os').abort() + Q('x": cars.hp})
    assert tm.batch_fit(data, "mpg ~ .", model=smf.ols).df.tolist() == [1]


@pytest.mark.parametrize("dtype", [object, "category"])
def test_a_group_without_the_baseline_says_so(dtype):
    rng = np.random.default_rng(0)
    f = pd.Series([*"abc" * 4, *"bc" * 6], dtype=dtype)
    data = pd.DataFrame({"g": np.repeat([1, 2], 12), "f": f, "y": rng.normal(size=24)})
    with pytest.warns(tm.FitWarning, match="baseline_changed"):
        expected = tm.batch_fit(data, "y ~ f", by="g", output="tidy")
    with pytest.warns(tm.FitWarning, match="baseline_changed"):
        table = tm.batch_fit(data, "y ~ f", by="g", output="tidy", model=smf.ols)
    assert_frame_equal(table, expected)


@pytest.mark.parametrize(("output", "rows"), [("glance", 3), ("tidy", 5), ("augment", 32)])
def test_a_failed_group_keeps_its_row_and_one_warning_counts_it(cars, output, rows):
    with pytest.warns(tm.FitWarning, match="1 of 3 fits.*cyl=6.*no sixes") as caught:
        table = tm.batch_fit(cars, "mpg ~ hp", by="cyl", model=not_six, output=output)
    assert len(caught) == 1
    assert len(table) == rows
    assert (table.fit_status == "failed").tolist() == (table.cyl == 6).tolist()
    assert set(table.fit_message) == {"", "RuntimeError: no sixes"}
    assert table[table.cyl == 6].iloc[:, -3].isna().all()


def test_errors_raise_and_a_lone_failure_raise(cars):
    with pytest.raises(FitError, match=r"cyl=6.*no sixes"):
        tm.batch_fit(cars, "mpg ~ hp", by="cyl", model=not_six, errors="raise")
    with pytest.raises(FitError, match="no sixes"):
        tm.fit(cars[cars.cyl == 6], "mpg ~ hp", model=not_six)


def test_statuses_come_from_the_result_and_nothing_is_printed(cars, capsys):
    with pytest.warns(tm.FitWarning, match="aliased") as caught:
        table = tm.batch_fit(cars, "mpg ~ hp + vs", by="cyl", model=smf.ols, output="tidy")
    assert len(caught) == 1
    assert table.groupby("cyl").fit_status.first().tolist() == ["ok", "ok", "aliased"]
    tm.batch_fit(cars, "am ~ wt", model=smf.logit)
    assert capsys.readouterr().out == ""


def test_the_models_own_warnings_are_counted_once(cars):
    def noisy(formula, data):
        warnings.warn("take care", stacklevel=1)
        return Mean(formula, data)

    def stuck(formula, data):
        warnings.warn("too slow", sm.tools.sm_exceptions.ConvergenceWarning, stacklevel=1)
        return Mean(formula, data)

    with pytest.warns(tm.FitWarning, match="3 of 3 fits.*take care") as caught:
        tm.batch_fit(cars, "mpg ~ 1", by="cyl", model=noisy, output="tidy")
    assert len(caught) == 1
    with pytest.warns(tm.FitWarning, match="3 not_converged"):
        tm.batch_fit(cars, "mpg ~ 1", by="cyl", model=stuck, output="tidy")


@pytest.mark.parametrize(
    ("formula", "options", "error", "match"),
    [
        ("mpg ~ wtt", {}, NotFoundError, "Did you mean 'wt'"),
        ("mpg ~ wtt", {"model": not_six}, NotFoundError, "Did you mean 'wt'"),
        ("mpg ~ wt + (1 | cyl)", {}, FormulaError, "random"),
        ("mpg ~ wt", {"weights": "carb"}, ArgumentError, "weights.*callable"),
        ("mpg ~ wt", {"family": "poisson"}, ArgumentError, "family.*callable"),
        ("mpg ~ wt", {"cov_type": "HC1"}, ArgumentError, "cov_type.*callable"),
        ("mpg ~ wt", {"errors": "skip"}, ArgumentError, "errors"),
        ("mpg ~ wt", {"n_jobs": 0}, ArgumentError, "n_jobs"),
        ("mpg ~ wt", {"output": "tidy", "conf_level": 95}, ArgumentError, "conf_level"),
        ("mpg ~ wt", {"output": "tidy", "p_adjust": "x"}, ArgumentError, "p_adjust"),
        ("mpg ~ wt", {"model": lambda data: data}, ArgumentTypeError, "formula, data"),
        ("mpg ~ wt", {"model": lambda f, d: d.nothing}, FitError, "whatever.*nothing"),
        ("mpg ~ wt", {"model": lambda f, d: 3}, UnsupportedModelError, "register"),
        ("mpg ~ 1", {"model": Mean, "output": "tidy", "conf_int": True}, ArgumentTypeError, "conf"),
        ("mpg ~ 1", {"model": Mean, "output": "tidy", "p_adjust": "holm"}, ArgumentError, "p_val"),
    ],
)
def test_a_mistake_in_the_call_raises(cars, formula, options, error, match):
    with pytest.raises(error, match=match):
        tm.batch_fit(cars, formula, by="cyl", **{"model": smf.ols, **options})


def test_a_callable_may_add_columns_and_edit_its_frame(cars):
    def model(formula, data):
        data["z"] = data.pop("hp") * 2
        return smf.ols(formula, data)

    with pytest.warns(tm.DataWarning, match="same rows"):
        table = tm.batch_fit(cars, ["mpg ~ z", "mpg ~ z + wt"], by="am", model=model)
    with pytest.warns(tm.DataWarning, match="same rows"):
        expected = tm.batch_fit(cars, ["mpg ~ hp", "mpg ~ hp + wt"], by="am")
    np.testing.assert_allclose(table.aic, expected.aic)


def test_a_registered_type_keeps_its_own_columns(cars):
    table = tm.batch_fit(cars, "mpg ~ 1", by="cyl", model=Mean, output="tidy")
    assert " ".join(table) == "cyl_group formula term centre cyl fit_status fit_message"
    np.testing.assert_allclose(table.centre, cars.groupby("cyl").mpg.mean())


def test_augment_follows_rows_that_the_callable_sorts_or_drops(cars):
    def model(formula, data):
        return Mean(formula, data[data.hp > 100].sort_values("qsec"))

    table = tm.batch_fit(cars, "mpg ~ 1", by="am", model=model, output="augment")
    kept = cars.mpg.where(cars.hp > 100)
    np.testing.assert_allclose(table[".gap"], kept - kept.groupby(cars.am).transform("mean"))
    assert table.index.equals(cars.index)

    def careless(formula, data):
        return Mean(formula, data.sort_values("qsec", ignore_index=True))

    for by in ("am", None):
        with pytest.raises(DataError, match="keep their index"):
            tm.batch_fit(cars, "mpg ~ 1", by=by, model=careless, output="augment")


def test_a_batch_is_indexed_iterated_shown_and_pickled(cars):
    with pytest.warns(tm.FitWarning):
        batch = tm.fit(cars, FORMULAS, by="cyl", model=lambda f, d: not_six(f, d))
    expected = batch.tidy()
    cars["mpg"] = 0.0
    assert isinstance(batch, tm.Batch)
    assert [key for key, _ in batch] == [(c, name) for c in (4, 6, 8) for name in FORMULAS]
    assert batch[4, "large"].result.nobs == 11
    assert len(batch[4, "large"].augment()) == 11
    assert "Batch of 6 fits by cyl" in repr(batch)
    assert "np.log(hp)" in batch[8, "large"]._repr_html_()
    assert "no sixes" in repr(batch[6, "small"])
    with pytest.raises(FitError, match="no sixes"):
        batch[6, "small"].to_statsmodels()
    assert_frame_equal(pickle.loads(pickle.dumps(batch)).tidy(), expected)


def test_new_rows_and_other_data_are_checked(cars):
    batch = tm.fit(cars, "mpg ~ hp", by="cyl", model=functools.partial(smf.ols, missing="drop"))
    with pytest.warns(tm.FitWarning, match="1 of the new rows are in no group"):
        table = batch.predict(pd.DataFrame({"cyl": [5, 4], "hp": 1}))
    assert table[".pred"].isna().tolist() == [True, False]
    with pytest.raises(tm.TidyModelsError, match="hp"):
        batch.predict(pd.DataFrame({"cyl": [4]}))
    with pytest.raises(ArgumentError, match="newdata"):
        batch.augment(cars.iloc[::-1])
    assert "extra" in batch.augment(cars.assign(extra=1))


def test_no_groups_give_no_rows(cars):
    for output in ("tidy", "glance", "augment"):
        table = tm.batch_fit(cars.iloc[:0], "mpg ~ wt", by="cyl", model=smf.ols, output=output)
        assert table.empty
        assert list(table)[:2] == ["cyl", "formula"]


def test_a_small_job_starts_no_process(cars, monkeypatch):
    monkeypatch.setattr("joblib.Parallel", None)
    assert len(tm.batch_fit(cars, "mpg ~ 1", by="cyl", model=Mean, output="tidy", n_jobs=2)) == 3


@pytest.mark.slow
class TestInWorkers:
    @pytest.fixture(autouse=True)
    def always_send(self, monkeypatch):
        monkeypatch.setattr(schedule, "WORTH_WORKERS", -1)
        monkeypatch.setattr(schedule, "PIECE_SECONDS", 1e-9)

    def test_the_multiprocessing_backend(self, cars):
        call = {"by": "cyl", "model": lambda f, d: smf.ols(f, d), "output": "tidy"}
        with joblib.parallel_config(backend="multiprocessing"):
            table = tm.batch_fit(cars, FORMULAS, n_jobs=2, **call)
        assert_frame_equal(table, tm.batch_fit(cars, FORMULAS, n_jobs=1, **call))

    def test_a_notebooks_lambda_types_and_names_reach_the_workers(self, cars):
        cell = """
import os, pandas as pd, statsmodels.formula.api as smf, tidymodels_py as tm
def double(x): return 2 * x
class Slope:
    def __init__(self, value): self.value, self.pid = value, os.getpid()
@tm.glance.register
def _(model: Slope): return pd.DataFrame({"slope": [model.value], "pid": [model.pid]})
plain = lambda f, d: smf.ols(f, d)
slope = lambda f, d: Slope(smf.ols(f, d).fit().params.iloc[1])
"""
        exec(cell, notebook := {"__name__": "__main__"})
        data = pd.concat([cars.assign(g=g, mpg=cars.mpg * g) for g in range(1, 7)])
        expected = tm.batch_fit(data, "mpg ~ I(2 * hp)", by="g", output="tidy").estimate
        call = {"data": data, "formulas": "mpg ~ double(hp)", "by": "g", "n_jobs": 2}
        table = tm.batch_fit(**call, model=notebook["slope"])
        np.testing.assert_allclose(table.slope, expected[1::2])
        assert table.pid.nunique() > 1
        np.testing.assert_allclose(
            tm.fit(**call, model=notebook["slope"]).glance().slope, table.slope
        )
        np.testing.assert_allclose(
            tm.fit(**call, model=notebook["plain"]).tidy().estimate, expected
        )

    @pytest.mark.parametrize("output", ["tidy", "augment"])
    def test_the_table_is_the_same_for_any_n_jobs(self, cars, output):
        call = {"by": "cyl", "model": not_six, "output": output}
        with pytest.warns(tm.FitWarning):
            tables = [tm.batch_fit(cars, FORMULAS, n_jobs=n, **call) for n in (1, 2)]
        assert_frame_equal(*tables)

    def test_what_cannot_be_pickled_runs_here(self, cars):
        lock = threading.Lock()

        def locked(formula, data):
            with lock:
                return smf.ols(formula, data)

        def unsendable(formula, data):
            result = smf.ols(formula, data).fit()
            result.lock = threading.Lock()
            return result

        expected = tm.batch_fit(cars, FORMULAS, by="cyl")
        for model in (locked, unsendable):
            assert_frame_equal(
                tm.fit(cars, FORMULAS, by="cyl", model=model, n_jobs=2).glance(), expected
            )
