"""Matching gives MatchIt's rows, weights and balance, and those of a plain greedy search."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import tidymodels_py as tm
from tests.support.files import dataset, r_answers
from tidymodels_py.errors import ArgumentError, ArgumentTypeError, DataError, NotFoundError

R = r_answers("matching")
FULL = "treat ~ age + educ + race + married + nodegree + re74 + re75"
OPTIONS = {
    "plain": {},
    "caliper": {"caliper": 0.1},
    "ratio": {"ratio": 2},
    "ratio_caliper": {"ratio": 3, "caliper": 0.2},
    "replace": {"replace": True},
    "replace_ratio": {"replace": True, "ratio": 3, "caliper": 0.05},
    "exact": {"exact": ["married", "nodegree"], "caliper": 0.5},
    "ties": {},
}


@pytest.fixture(scope="module")
def lalonde():
    return dataset("lalonde")


def assert_as_in_r(matched, expected):
    assert matched.index.tolist() == expected["row"]
    assert_allclose(matched[".distance"], expected["distance"], atol=1e-7)
    assert_allclose(matched[".weights"], expected["weights"], atol=1e-8)
    if expected["subclass"] is None:
        assert matched[".subclass"].isna().all()
    else:
        sets = [pd.factorize(np.array(s))[0] for s in (matched[".subclass"], expected["subclass"])]
        assert sets[0].tolist() == sets[1].tolist()


@pytest.mark.parametrize("case", OPTIONS)
def test_matches_are_matchits(lalonde, case):
    formula = "treat ~ educ + married" if case == "ties" else FULL
    assert_as_in_r(tm.match_propensity(lalonde, formula, **OPTIONS[case]), R["cases"][case])


def test_rows_with_gaps_are_counted_and_left_out(lalonde):
    data = lalonde.assign(educ=lalonde.educ.where(lalonde.index % 9 != 0))
    with pytest.warns(tm.DataWarning, match="69 rows have a missing value"):
        matched = tm.match_propensity(data, FULL, caliper=0.2)
    assert_as_in_r(matched, R["cases"]["gaps"])


def test_groups_are_matched_on_their_own():
    data, options = tm.datasets.exposure(), {"caliper": 0.25, "ratio": 2}
    matched = tm.match_propensity(data.groupby("period"), "A ~ x1 + x2", **options)
    assert_frame_equal(matched, tm.match_propensity(data, "A ~ x1 + x2", by="period", **options))
    for (_, rows), expected in zip(matched.groupby("period"), R["grouped"], strict=True):
        assert rows.index.tolist() == expected["row"]
        assert_allclose(rows[".weights"], expected["weights"], atol=1e-8)
    assert (matched.groupby(".subclass").period.nunique() == 1).all()


def test_weights_serve_fit_and_balance(lalonde):
    matched = tm.match_propensity(lalonde, FULL, **OPTIONS["ratio_caliper"])
    fitted = tm.fit(matched, "re78 ~ treat + age", weights=".weights").tidy()
    balance = tm.balance(lalonde, matched, FULL)
    for table, expected in ((fitted, R["outcome"]), (balance, R["balance"])):
        for name, values in expected.items():
            assert_allclose(table[name], np.array(values, dtype=float), rtol=1e-6, atol=1e-8)


def test_grouped_balance_is_each_groups_own():
    data = tm.datasets.exposure()
    matched = tm.match_propensity(data, "A ~ x1 + x2", by="period", caliper=0.25)
    table = tm.balance(data.groupby("period"), matched, "A ~ x1 * x2")
    alone = tm.balance(data[data.period == 3], matched[matched.period == 3], "A ~ x1 * x2")
    assert_frame_equal(table[table.period == 3].iloc[:, 1:].reset_index(drop=True), alone)


@pytest.mark.parametrize("seed", range(6))
def test_a_plain_greedy_search_agrees(seed):
    rng, replace, ratio = np.random.default_rng(seed), seed % 2 == 1, seed % 3 + 1
    x = rng.normal(size=150)
    data = pd.DataFrame({"x": x, "a": rng.random(150) < 0.3 + 0.1 * np.tanh(x)})
    data["site"] = rng.choice(list("pq"), 150)
    score = tm.fit(data, "a ~ x", family="binomial").predict()[".pred"]
    taken, served = {}, set()
    for _ in range(ratio):
        for row in score[data.a].sort_values(ascending=False).index:
            busy = taken.get(row, []) if replace else [c for own in taken.values() for c in own]
            gap = (
                score[~data.a & (data.site == data.site[row])].drop(busy, errors="ignore")
                - score[row]
            ).abs()
            if gap.min() <= 0.3 * score.std():
                taken.setdefault(row, []).append(gap.idxmin())
                served |= {row, gap.idxmin()}
    options = {"ratio": ratio, "replace": replace, "exact": "site", "caliper": 0.3}
    assert set(tm.match_propensity(data, "a ~ x", **options).index) == served


def test_repeated_labels_and_a_second_match_do_no_harm(lalonde):
    once = tm.match_propensity(lalonde, FULL, caliper=0.1)
    repeated = tm.match_propensity(lalonde.set_axis([7] * len(lalonde)), FULL, caliper=0.1)
    assert_frame_equal(repeated.set_axis(once.index), once)
    assert ".weights_data" in tm.match_propensity(once, "treat ~ age")


def test_treated_rows_without_a_control_are_reported(lalonde):
    with pytest.warns(tm.DataWarning, match="244 of 429 treated rows found no control"):
        matched = tm.match_propensity(lalonde, "treat ~ age", treated=0)
    assert matched.treat.value_counts().tolist() == [185, 185]


def test_a_group_with_one_arm_is_reported():
    data = tm.datasets.exposure().query("period > 1 or A == 1")
    with pytest.warns(tm.TidyModelsWarning, match="period=1|found no control"):
        matched = tm.match_propensity(data, "A ~ x1", by="period", caliper=0.25)
    assert set(matched.period) == {2, 3, 4, 5, 6}


@pytest.mark.parametrize(
    ("formula", "options", "error"),
    [
        ("race ~ age", {}, DataError),
        ("treat ~ age", {"caliper": -1}, ArgumentError),
        ("treat ~ age", {"ratio": 0}, ArgumentError),
        ("treat ~ age", {"replace": "yes"}, ArgumentTypeError),
        ("treat ~ age", {"exact": "maried"}, NotFoundError),
        ("treat ~ age", {"treated": 2}, ArgumentError),
        (["treat ~ age"], {}, ArgumentTypeError),
    ],
)
def test_bad_input_is_refused(lalonde, formula, options, error):
    with pytest.raises(error):
        tm.match_propensity(lalonde, formula, **options)


def test_gaps_in_a_covariate_that_was_not_matched_on_cost_the_others_no_rows():
    data = tm.datasets.exposure()
    data["extra"] = (data.x1 * data.x2).where(np.arange(len(data)) % 3 > 0)
    data["kind"] = pd.Series(np.where(data.x2 > 0, "a", "b")).where(np.arange(len(data)) % 4 > 0)
    matched = tm.match_propensity(data, "A ~ x1", caliper=0.25)
    table = tm.balance(data, matched, "A ~ x1 + scale(extra) + kind")
    alone = [
        tm.balance(data.dropna(subset=name), matched.dropna(subset=name), f"A ~ {term}")
        for name, term in (("x1", "x1"), ("extra", "scale(extra)"), ("kind", "kind"))
    ]
    assert_frame_equal(table, pd.concat(alone, ignore_index=True))


def test_a_fit_that_forgets_unequal_weights_is_told():
    exposure = tm.datasets.exposure()
    tm.fit(tm.match_propensity(exposure, "A ~ x1 + x2", caliper=0.25), "x1 ~ A")
    matched = tm.match_propensity(exposure, "A ~ x1 + x2", caliper=0.25, ratio=2)
    tm.fit(matched, "x1 ~ A", weights=".weights")
    with pytest.warns(tm.DataWarning, match="not balanced without them"):
        tm.fit(matched, "x1 ~ A")
