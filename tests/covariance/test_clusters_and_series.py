"""Multiway clusters and Newey-West errors."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tidymodels_py as tm
from tests.support.compare import assert_same_numbers
from tests.support.files import r_answers
from tidymodels_py.errors import ArgumentError, DataError, FitError, FitWarning, NotFoundError

ANSWERS = r_answers("covariances")
HAC = {"cov_type": "HAC", "lags": 3, "order": "day"}
TWO_WAYS = {"cluster": ["a", "b"]}


@pytest.fixture
def data():
    return pd.DataFrame(ANSWERS["data"])


@pytest.mark.parametrize("name", sorted(ANSWERS["cases"].keys() - {"not_definite"}))
def test_errors_and_tests_are_rs(data, name):
    case = ANSWERS["cases"][name]
    table = tm.fit(data, case["formula"], **case["options"]).tidy()
    assert_same_numbers(table, pd.DataFrame(case["expected"]), atol=0, rtol=1e-5)


def test_negative_eigenvalues_are_dropped_as_in_fixest_and_reported(data):
    case = ANSWERS["cases"]["not_definite"]
    with pytest.warns(FitWarning, match="negative eigenvalues.*singular"):
        model = tm.fit(data, case["formula"], **case["options"])
    assert_same_numbers(model.tidy(), pd.DataFrame(case["expected"]))


@pytest.mark.filterwarnings("ignore::tidymodels_py.errors.FitWarning")
@pytest.mark.parametrize("options", [HAC, HAC | {"lags": 50}, TWO_WAYS], ids=str)
@pytest.mark.parametrize(
    ("formula", "kind"),
    [
        ("y ~ x + z", {"weights": "w"}),
        ("few ~ x", {"model": "mnlogit"}),
        ("w ~ x", {"model": "ordinal"}),
    ],
)
def test_a_fit_of_a_batch_equals_the_fit_alone(data, formula, kind, options):
    data = data.assign(g=np.digitize(data["day"], [40, 95]), x=data["x"].mask(data["c"] == 1))
    batch = tm.batch_fit(data, formula, by="g", output="tidy", **kind, **options)
    alone = [
        tm.fit(own.dropna(), formula, **kind, **options).tidy() for _, own in data.groupby("g")
    ]
    assert batch["std_error"].notna().all()
    assert_same_numbers(batch, pd.concat(alone))


def test_a_cluster_inside_another_or_named_twice_adds_nothing(data):
    expected = tm.fit(data, "y ~ x", cluster="a").tidy()
    for cluster in (["a"], ("a", "a"), ["day", "a"]):
        assert_same_numbers(tm.fit(data, "y ~ x", cluster=cluster).tidy(), expected)


def test_dates_and_ordered_categories_order_a_series(data):
    expected = tm.fit(data, "y ~ x", **HAC).tidy()
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(data["day"], "s")
    names = pd.Categorical("d" + data["day"].astype(str), [f"d{i}" for i in range(161)], True)
    for frame in data.assign(day=dates).set_index("day"), data.assign(day=names):
        assert_same_numbers(tm.fit(frame, "y ~ x", **HAC).tidy(), expected)


def test_tied_times_fail_their_own_group_only(data):
    data = data.assign(g=data["day"] > 80, day=data["day"].replace(100, 101))
    with pytest.warns(FitWarning, match="same day"):
        table = tm.batch_fit(data, "y ~ x", by="g", **HAC)
    assert table["fit_status"].tolist() == ["ok", "failed"]


def test_a_frame_of_formulas_gives_them_row_by_row(data):
    rows = {"cluster": [["a", "b"], None, None], "cov_type": [None, "HAC", None]}
    formulas = pd.DataFrame({"formula": "y ~ x", **rows})
    table = tm.batch_fit(data, formulas, lags=3, order="day", output="tidy")
    alone = [tm.fit(data, "y ~ x", **options).tidy() for options in (TWO_WAYS, HAC, {})]
    assert_same_numbers(table, pd.concat(alone))


@pytest.mark.parametrize("options", [HAC, TWO_WAYS], ids=str)
def test_other_frames_refits_and_statsmodels_keep_the_covariance(data, options):
    dask, polars = pytest.importorskip("dask.dataframe"), pytest.importorskip("polars")
    model = tm.fit(data, "y ~ x + z", **options)
    expected = model.tidy()
    lazy = tm.batch_fit(
        dask.from_pandas(data.assign(g=1), 3), "y ~ x + z", by="g", output="tidy", **options
    )
    assert_same_numbers(lazy.compute(), expected)
    narrow = tm.batch_fit(polars.DataFrame(ANSWERS["data"]), "y ~ x + z", output="tidy", **options)
    assert_same_numbers(narrow, expected)
    assert_allclose(tm.drop1(model)["p_value"].dropna(), expected["p_value"][1:])
    assert_allclose(model.to_statsmodels().pvalues, expected["p_value"])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"cov_type": "HAC"}, ArgumentError, "needs lags"),
        (HAC | {"lags": -1}, ArgumentError, "needs lags"),
        (HAC | {"lags": 2.5}, ArgumentError, "needs lags"),
        (HAC | {"cluster": "a"}, ArgumentError, "takes no cluster"),
        (HAC | {"order": "dy"}, NotFoundError, "Did you mean 'day'"),
        (HAC | {"order": "b"}, DataError, "order of values .* is unknown"),
        (HAC | {"order": "gappy"}, DataError, "missing in 1 rows"),
        (HAC | {"order": "a"}, FitError, "not one series"),
        ({"lags": 2}, ArgumentError, "option of cov_type='HAC'"),
        ({"cluster": []}, ArgumentError, "1 to 4 columns"),
        ({"cluster": ["a", ["b"]]}, ArgumentError, "column's name"),
        ({"cluster": ["a", "gappy"]}, DataError, "gappy is missing"),
        ({"cluster": ["a", "one"]}, FitError, "one has one"),
        (TWO_WAYS | {"cov_type": "HC3"}, ArgumentError, "several clusters"),
    ],
)
def test_mistakes_are_named(data, options, error, message):
    with pytest.raises(error, match=message):
        tm.fit(data.assign(one=1, gappy=data["day"].mask(data["day"] == 1)), "y ~ x", **options)


def test_a_negative_variance_is_no_certainty():
    # The scores cancel within each firm and each year, so only what is subtracted is left.
    firm, year = np.divmod(np.arange(16), 4)
    data = pd.DataFrame({"firm": firm, "year": year, "y": 0.1 + (-1.0) ** (firm + year)})
    with pytest.warns(FitWarning, match="no standard errors"):
        model = tm.fit(data, "y ~ 1", cluster=["firm", "year"])
    assert model.tidy(conf_int=True)[["std_error", "p_value", "conf_low"]].isna().all(axis=None)
