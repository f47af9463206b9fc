"""What ``each=`` stands for, where it works, and what it refuses."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pandas.testing import assert_frame_equal

import tidymodels_py as tm

CARS = tm.datasets.mtcars()
EACH, FORMULAS = {"x": ["wt", "hp"]}, ["mpg ~ wt + am", "mpg ~ hp + am"]


def test_the_first_key_changes_slowest():
    each = {"y": ["mpg", "qsec"], "x": CARS[["wt", "hp"]].columns}
    table = tm.batch_fit(CARS, {"crude": "{y} ~ {x}", "adjusted": "{y} ~ { x } + am"}, each=each)
    assert list(table)[:4] == ["name", "y", "x", "formula"]
    assert table.formula[:5].tolist() == [
        *("mpg ~ wt", "mpg ~ hp", "qsec ~ wt", "qsec ~ hp", "mpg ~ wt + am")
    ]
    assert not table.attrs


def test_exposures_are_one_family_of_tests():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(50, 202))).add_prefix("c")
    each = {"x": data.columns[2:]}
    table = tm.batch_fit(data, "c0 ~ {x} + c1", each=each, output="tidy", p_adjust="bonferroni")
    own = table.query("term == x")
    np.testing.assert_allclose(own.p_adjusted, np.minimum(200 * own.p_value, 1))


@pytest.mark.parametrize("count", [2, 40])
@pytest.mark.parametrize(
    "name", ["__import__('os').abort()", "a + hp", "`", "\\", "{x}", "log", "T", "not", ".", "1"]
)
def test_a_name_is_data(name, count):
    data = CARS.assign(**{name: CARS.wt}, **{f"c{i}": CARS.hp for i in range(count)})
    each = {"x": [*data.columns[-count:], name]}
    for template in ("mpg ~ {x}", "mpg ~ log({x})"):
        table = tm.batch_fit(data, template, each=each, output="tidy")
        expected = tm.fit(CARS, template.format(x="wt")).tidy()
        np.testing.assert_allclose(table.estimate[-2:], expected.estimate)
        assert table.term.iloc[-1] == template[6:].format(x=name)


def test_braces_in_text_and_names_are_no_slots():
    data = CARS.assign(**{"{x}": CARS.am}, word=np.where(CARS.vs, "{x}", "no"))
    table = tm.batch_fit(data, "mpg ~ {x} + `{x}` + I(word == '{x}')", each={"x": "wt"})
    np.testing.assert_allclose(table.aic, tm.batch_fit(CARS, "mpg ~ wt + am + vs").aic)


@pytest.mark.parametrize(
    "call",
    [
        lambda f, **each: tm.batch_fit(CARS, f, model=smf.quantreg, **each),
        lambda f, **each: tm.fit(CARS.groupby("vs"), f, model=smf.ols, **each).tidy(),
        lambda f, **each: tm.batch_fit(CARS.assign(t=range(32)), f, window=30, order="t", **each),
        lambda f, **each: tm.compare_models(CARS, f, **each),
        lambda f, **each: tm.bootstrap(CARS, f, times=80, seed=1, **each).tidy(),
        lambda f, **each: tm.cross_validate(CARS, f, folds=3, seed=1, **each).glance(),
    ],
    ids=["callable", "groupby", "window", "compare_models", "bootstrap", "cross_validate"],
)
def test_other_ways_to_fit_take_it(call):
    assert_frame_equal(call("mpg ~ {x} + am", each=EACH).drop(columns="x"), call(FORMULAS))


def test_polars_is_read_only_where_it_is_used():
    pl = pytest.importorskip("polars")
    pytest.importorskip("pyarrow")
    lazy = pl.from_pandas(CARS).lazy().with_columns(bad=pl.col("model").cast(pl.Int64))
    call = {"formulas": "mpg ~ {x} + am", "each": EACH, "by": "vs"}
    assert_frame_equal(tm.batch_fit(lazy, **call), tm.batch_fit(CARS, **call))


def test_dask():
    dd = pytest.importorskip("dask.dataframe")
    call = {"formulas": "mpg ~ {x} + am", "each": EACH, "by": "vs"}
    table = tm.batch_fit(dd.from_pandas(CARS, npartitions=2), **call).compute(scheduler="sync")
    assert_frame_equal(table.reset_index(drop=True), tm.batch_fit(CARS, **call), check_dtype=False)


@pytest.mark.parametrize(
    ("template", "each", "message"),
    [
        ("mpg ~ {x}", None, "needs its columns"),
        ("mpg ~ {x}", ["wt"], "must be a dict"),
        ("mpg ~ {x}", {}, "must be a dict"),
        ("mpg ~ {x}", {"x": []}, "is empty"),
        ("mpg ~ {x}", {"x": {"wt"}}, "in order"),
        ("mpg ~ {x}", {"x": ["wt", "wt"]}, "twice"),
        ("mpg ~ {x}", {"x": ["wt", "hpp"]}, "Did you mean 'hp'"),
        ("mpg ~ {x}", {"x": ["log(wt)"]}, "no column"),
        ("mpg ~ {z}", EACH, "has {z}, but each has 'x'"),
        ("mpg ~ wt", EACH, "no formula has {x}"),
        ("mpg ~ {weights}", {"weights": ["wt"]}, "cannot have the key"),
        (pd.DataFrame({"x": [1], "formula": "mpg ~ {x}"}), EACH, "both a key"),
        *((f"mpg ~ {r}", EACH, "whole column") for r in ("{x}(am)", "{x}2", "a{x}", "{x}{x}")),
        ("mpg ~ I(am.{x})", EACH, "whole column"),
        (
            "mpg ~ {a} + {b} + {c} + {d} + {e} + {f} + {g}",
            dict.fromkeys("abcdefg", CARS.columns),
            "Split",
        ),
    ],
)
def test_mistakes_are_named(template, each, message):
    with pytest.raises(tm.TidyModelsError) as caught:
        tm.fit(CARS, template, each=each)
    assert message in str(caught.value)


def test_too_many_slots_are_refused():
    each = {f"k{i}": ["wt"] for i in range(70)}
    template = "mpg ~ " + " + ".join(f"{{{key}}}" for key in each)
    with pytest.raises(tm.TooLargeError, match="20 keys"):
        tm.fit(tm.datasets.mtcars(), template, each=each)


def test_a_generator_of_names_serves_with_polars():
    cars = pytest.importorskip("polars").from_pandas(tm.datasets.mtcars())
    table = tm.batch_fit(cars, "mpg ~ {x}", each={"x": iter(["wt", "hp"])})
    assert table.x.tolist() == ["wt", "hp"]
