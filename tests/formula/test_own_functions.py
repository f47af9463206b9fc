"""The caller's functions and constants in formulas, links by name, and hints."""

import pickle
import threading
import types

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.preprocessing import StandardScaler

import tidymodels_py as tm
from tests.support.compare import assert_same_numbers
from tidymodels_py.errors import ArgumentError, FormulaError, NotFoundError

CARS = tm.datasets.mtcars()
OWN, PLAIN = "mpg ~ cube(wt) + ns(hp, knots=knots)", "mpg ~ I(wt^3) + ns(hp, knots=c(100, 160))"
knots = [100, 160]


def cube(values):
    return values**3


CALLS = {
    "fit": lambda f, **o: tm.fit(CARS, f, **o).tidy(),
    "pipe": lambda f, **o: CARS.groupby("vs").pipe(tm.batch_fit, f, **o),
    "predict": lambda f, **o: tm.fit(CARS, f, **o).predict(CARS.head(1)),
    "effects": lambda f, **o: tm.average_effects(tm.fit(CARS, f, **o)),
    "drop1": lambda f, **o: tm.drop1(tm.fit(CARS, f, **o)),
    "impute": lambda f, **o: tm.batch_fit(CARS.assign(wt=CARS.wt[2:]), f, impute="mean", **o),
    "preprocess": lambda f, **o: tm.batch_fit(
        CARS, f.replace("(hp", "(150 + 50 * hp"), preprocess=StandardScaler(), **o
    ),
    "compare": lambda f, **o: tm.compare_models(CARS, [f, "mpg ~ wt"], **o),
    "select": lambda f, **o: tm.select_terms(CARS, f + " + drat", rule="aic", **o).model.tidy(),
    "bootstrap": lambda f, **o: tm.bootstrap(CARS, f, times=20, seed=1, **o).tidy(),
    "cross_validate": lambda f, **o: tm.cross_validate(CARS, f, folds=4, seed=1, **o).glance(),
    "match": lambda f, **o: tm.match_propensity(CARS, f.replace("mpg", "I(qsec > 18)"), **o),
    "balance": lambda f, **o: tm.balance(CARS, CARS[5:], f.replace("mpg", "am"), **o),
}


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.parametrize("call", CALLS)
def test_own_names_give_what_the_spelled_formula_does(call):
    expected = CALLS[call](PLAIN)
    assert_same_numbers(CALLS[call](OWN), expected)
    env = {"third": lambda v: v**3, "my.points": np.array([100, 160])}
    assert_same_numbers(CALLS[call]("mpg ~ third(wt) + ns(hp, knots=my.points)", env=env), expected)


@pytest.mark.parametrize("library", ["polars", "dask.dataframe"])
def test_own_names_with_other_frames(library):
    module, power, breaks = pytest.importorskip(library), 2, [0, 120, 400]
    frame = module.from_pandas(CARS) if library == "polars" else module.from_pandas(CARS, 3)
    raised = lambda v: v**power  # noqa: E731, F841
    table = frame.pipe(tm.batch_fit, "mpg ~ raised(wt) + cut(hp, breaks)", by="am")
    power, breaks[1] = 5, 200
    table = table if library == "polars" else table.compute().reset_index(drop=True)
    expected = tm.batch_fit(CARS, "mpg ~ I(wt^2) + cut(hp, c(0, 120, 400))", by="am")
    assert_allclose(table.aic, expected.aic)


def test_locals_come_first_also_from_a_lambda_or_a_comprehension():
    knots, settings = [150], types.SimpleNamespace(at=150, lock=threading.Lock())  # noqa: F841
    expected, formula = tm.batch_fit(CARS, "mpg ~ ns(hp, knots=150)"), "mpg ~ ns(hp, knots=knots)"
    assert_same_numbers(CARS.pipe(lambda d: tm.batch_fit(d, formula)), expected)
    assert_same_numbers(next(tm.batch_fit(CARS, f) for f in [formula]), expected)
    assert_same_numbers(tm.batch_fit(CARS, "mpg ~ ns(hp, knots=settings.at)"), expected)


def test_values_are_kept_with_the_fit_and_pickle():
    power, points = 3, [100, 160]
    raised = lambda v: v**power  # noqa: E731, F841
    model = tm.fit(CARS, "mpg ~ raised(wt) + ns(hp, knots=points)")
    power, points[0] = 1, 60
    expected = tm.fit(CARS, PLAIN).predict(CARS)
    assert_frame_equal(model.predict(CARS), expected)
    assert_frame_equal(pickle.loads(pickle.dumps(model)).predict(CARS), expected)


def test_a_column_wins_and_env_shuts_the_scope_out():
    hp = 2  # noqa: F841
    expected = tm.batch_fit(CARS, "mpg ~ wt:hp")
    assert_same_numbers(tm.batch_fit(CARS, "mpg ~ I(wt * hp)"), expected)
    assert_same_numbers(tm.batch_fit(CARS, "mpg ~ I(wt * hp)", env={"hp": 2}), expected)
    with pytest.raises(FormulaError, match="no function 'cube'"):
        tm.fit(CARS, OWN, env={})


@pytest.mark.parametrize("term", ["z", "log(z)", "I(wt * z)", "pmax(wt, z)", "I(wt * CARS.hp)"])
@pytest.mark.parametrize("kind", [list, np.array, pd.Series])
def test_a_value_for_each_row_is_refused(term, kind):
    z = kind(CARS.hp)  # noqa: F841
    with pytest.raises(NotFoundError, match=r"no column.*add it to the frame"):
        tm.fit(CARS, f"mpg ~ {term}")


def test_other_stray_values_are_refused():
    z, short, lock = 2.0, CARS.hp[:20], threading.Lock()  # noqa: F841
    for term in ("z", "log(z)"):
        with pytest.raises(NotFoundError, match="no column 'z'"):
            tm.fit(CARS, f"mpg ~ {term}")
    with pytest.raises(FormulaError, match="cannot be lined up"):
        tm.fit(CARS, "mpg ~ I(wt * short)")
    with pytest.raises(NotFoundError, match="cannot be copied"):
        tm.fit(CARS, "mpg ~ I(wt * lock)")


def test_built_in_functions_keep_their_meaning_but_constants_do_not():
    from math import log  # noqa: F401

    c, T = 150, 3  # noqa: F841
    found = tm.fit(CARS, "mpg ~ log(wt) + I(hp > c) + I(qsec / T) + I(cyl %in% c(4))")
    expected = tm.fit(CARS, "mpg ~ np.log(wt) + I(hp > 150) + I(qsec / 3) + I(cyl == 4)")
    assert_same_numbers(found.tidy(), expected.tidy())

    def scale(values):
        return values / 100

    with pytest.warns(tm.FormulaWarning, match=r"scale\(\) is the built-in one"):
        tm.fit(CARS, "mpg ~ scale(hp)")
    found = tm.fit(CARS, "mpg ~ scale(hp)", env={"scale": scale})
    assert_same_numbers(found.tidy(), tm.fit(CARS, "mpg ~ I(hp / 100)").tidy())


def test_a_function_may_give_levels_columns_or_a_summary():
    env = {
        "size": lambda v: ["big" if each > 3 else "small" for each in v],
        "both": lambda a, b, k: np.column_stack([a, b**k]),
        "middle": lambda v: v.median(),
    }
    found = tm.fit(CARS, "mpg ~ size(wt) + both(hp, b=drat, k=2) + I(qsec > middle(qsec))", env=env)
    expected = tm.fit(CARS, "mpg ~ I(wt <= 3) + hp + I(drat^2) + I(qsec > median(qsec))")
    for rows in (CARS.head(1), CARS.tail(5)):
        assert_frame_equal(found.predict(rows), expected.predict(rows))


def test_a_function_that_learns_is_fitted_in_each_group_but_predicts_no_new_rows():
    env = {"zscore": lambda v: (v - v.mean()) / v.std()}
    batch = tm.fit(CARS, "mpg ~ zscore(wt)", by="am", env=env)
    assert_same_numbers(batch.tidy(), tm.fit(CARS, "mpg ~ scale(wt)", by="am").tidy())
    with pytest.raises(FormulaError, match="no value for new data"):
        batch.predict(CARS.head(6))


def test_a_function_cannot_lag_or_edit_the_data():
    def capped(values):
        values[values > 200] = 200
        return values

    frame = CARS.astype({"hp": float})
    found = tm.batch_fit(frame, "mpg ~ capped(hp) + hp")
    assert_same_numbers(found, tm.batch_fit(CARS, "mpg ~ pmin(hp, 200) + hp"))
    assert frame.hp.max() == 335
    with pytest.raises(FormulaError, match="order of the rows"):
        tm.fit(CARS, "mpg ~ lag(wt)", env={"lag": lambda v: v.shift()})


def test_what_resampling_cannot_repeat_is_refused():
    with pytest.raises(FormulaError, match="order of the rows"):
        tm.bootstrap(CARS, "mpg ~ cube(wt) + cumsum(hp)")
    with pytest.raises(FormulaError, match="a column first"):
        tm.match_propensity(CARS, "cube(am) ~ wt")


def test_lists_of_formulas_take_own_functions():
    assert tm.nested_formulas("mpg", ["cube(wt)", "size(t)"])[1] == "mpg ~ cube(wt) + `size(t)`"


@pytest.mark.parametrize(
    ("formula", "family", "link", "theirs"),
    [
        ("mpg ~ wt", "gamma", "log", sm.families.Gamma(sm.families.links.Log())),
        ("am ~ wt", "binomial", "probit", sm.families.Binomial(sm.families.links.Probit())),
        ("carb ~ wt", sm.families.Poisson(), "sqrt", sm.families.Poisson(sm.families.links.Sqrt())),
        (
            "mpg ~ wt",
            "gaussian",
            sm.families.links.Log(),
            sm.families.Gaussian(sm.families.links.Log()),
        ),
    ],
)
def test_a_link_by_name(formula, family, link, theirs):
    found = tm.fit(CARS, formula, family=family, link=link)
    assert_frame_equal(found.tidy(), tm.fit(CARS, formula, family=theirs).tidy())


def test_an_ordinal_model_takes_a_link():
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    theirs = OrderedModel(CARS.gear, CARS[["wt"]], distr="probit").fit(method="newton", disp=0)
    found = tm.fit(CARS, "gear ~ wt", model="ordinal", link="probit")
    assert_allclose(found.glance().log_lik, theirs.llf)
    assert_allclose(
        found.tidy()[["estimate", "std_error"]].iloc[0], [theirs.params.wt, theirs.bse.wt], 1e-3
    )


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"link": "logit"}, "link needs a family"),
        ({"model": "mnlogit", "link": "probit"}, "link needs a family"),
        ({"model": "ordinal", "link": "log"}, "needs a link such as"),
        ({"family": "gamma", "link": "ln"}, "link must be one of 'logit'"),
        ({"family": "tweedie"}, r"Pass family=sm.families.Tweedie"),
        ({"family": "betabinomial"}, "The choices are"),
        ({"family": "multinomial"}, "Pass model='mnlogit'"),
        ({"model": "probit"}, "link='probit'"),
    ],
)
def test_hints_for_options(options, said):
    with pytest.raises(ArgumentError, match=said):
        tm.fit(CARS, "gear ~ wt", **options)


@pytest.mark.parametrize(
    ("term", "ending"),
    [
        ("smooth(wt)", "env=."),
        ("logit(wt)", "env=."),
        ("cosh(wt)", "'np.cosh'?"),
        ("`a b` +", "early."),
    ],
)
def test_hints_for_formulas(term, ending):
    with pytest.raises(FormulaError) as caught:
        tm.fit(CARS.assign(**{"a b": 1}), f"mpg ~ {term}")
    assert str(caught.value).endswith(ending)
