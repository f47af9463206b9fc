"""Chained equations: what the copies look like, and that their pooled intervals are honest."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import tidymodels_py as tm
from tests.support.files import dataset

ROWS = 200


def simulated(rows=ROWS, seed=0):
    rng = np.random.default_rng(seed)
    x, w = rng.normal(size=(2, rows))
    return pd.DataFrame({"y": x + w + rng.normal(size=rows), "x": x, "w": w}), rng


def with_gaps(column, rng, share=0.3):
    return column.mask(rng.random(len(column)) < share)


def test_dtypes_index_and_known_values_are_kept():
    data, rng = simulated()
    letters, days = pd.Series(rng.choice(list("abc"), ROWS)), pd.to_timedelta(data.x * 99, "D")
    data = data.assign(
        whole=pd.array(rng.integers(2**60, 2**62, ROWS), "Int64"),
        small=rng.normal(size=ROWS).astype("float32"),
        flag=pd.array(rng.random(ROWS) < 0.5, "boolean"),
        binary=1.0 * (rng.random(ROWS) < 0.5),
        text=letters,
        grade=pd.Categorical(rng.permutation(letters), list("cbaz"), ordered=True),
        day=pd.Timestamp("2020-01-01", tz="Europe/Paris") + days.dt.round("h"),
        wait=pd.to_timedelta(rng.integers(99, size=ROWS), "h"),
    ).rename(columns={"w": 7})
    data = pd.DataFrame({name: with_gaps(own, rng, 0.1) for name, own in data.items()})
    data.index = pd.MultiIndex.from_arrays([np.arange(ROWS) % 3, letters], names=["i", "j"])
    before = data.copy()
    copies = tm.impute(data, 2, seed=1, iterations=2)
    assert_frame_equal(data, before)
    assert copies.notna().all(axis=None) and copies.pop("imputation").unique().tolist() == [1, 2]
    assert copies.dtypes.equals(data.dtypes)
    assert_frame_equal(copies.tail(ROWS).mask(data.isna().to_numpy()), data)
    assert all(set(copies[name]) == set(data[name].dropna()) for name in data)


def test_a_seed_repeats_the_copies_for_any_n_jobs():
    data, rng = simulated(70_000)
    data["x"] = with_gaps(data.x, rng)
    first = tm.impute(data, 3, seed=1, n_jobs=1)
    assert_frame_equal(first, tm.impute(data, 3, seed=1, n_jobs=2))
    assert not first.equals(tm.impute(data, 3, seed=2))
    assert first.groupby("imputation").x.mean().is_unique


def test_columns_that_cannot_take_part():
    data, rng = simulated()
    data = data.assign(
        x=with_gaps(data.x, rng),
        name=with_gaps(pd.Series([f"n{i}" for i in range(ROWS)]), rng),
        patient_id=with_gaps(pd.Series(np.arange(ROWS)), rng),
        ticked=with_gaps(pd.Series(np.ones(ROWS)), rng),
        empty=np.nan,
        constant="a",
        lists=[[1]] * ROWS,
    )
    with pytest.warns(tm.DataWarning, match="name keeps.*patient_id keeps.*ticked keeps.*empty"):
        copies = tm.impute(data, 2, seed=1)
    assert_frame_equal(copies, tm.impute(data, 2, seed=1, columns=["y", "x", "w"]))
    assert_frame_equal(copies.tail(ROWS).iloc[:, 4:], data.iloc[:, 3:])
    assert copies.x.notna().all()
    assert tm.impute(data[["y", "x"]], 2, exclude="x").x.isna().any()


def slope(copies, formula="y ~ x + w"):
    return tm.pool(tm.fit(copies, formula, by="imputation")).estimate[1]


@pytest.mark.parametrize(
    "repeat",
    [lambda d: 2.54 * d.x, lambda d: d.x + d.w, lambda d: pd.cut(d.x, [-9, -1, 0, 1, 9])],
)
def test_a_column_that_repeats_another_does_not_freeze_the_chain(repeat):
    whole, rng = simulated(3000)
    data = whole.assign(x=with_gaps(whole.x, rng), w=with_gaps(whole.w, rng))
    data["y"] = with_gaps(data.y, rng, 0.4)
    copies = tm.impute(data.assign(again=repeat, twice=1.0), 4, seed=1)
    assert slope(copies) == pytest.approx(1, abs=0.07)


def test_separated_levels_follow_the_rule_that_separates_them():
    data, rng = simulated()
    truth = pd.Series(np.where(data.x > 0, "high", "low"))
    rare = pd.Series(np.where(np.arange(ROWS) < 4, "yes", "no"))
    data = data.assign(side=with_gaps(truth, rng), rare=rare.mask(np.arange(ROWS) > 150))
    copies = tm.impute(data, 10, seed=1, iterations=3)
    gaps = np.tile(data.side.isna(), 10)
    assert (copies.side == np.tile(truth, 10))[gaps].mean() > 0.85
    assert (copies.rare[copies.index > 150] == "yes").mean() < 0.06


def test_groups_keep_their_own_slopes_and_levels():
    data, rng = simulated(2000)
    data["arm"] = rng.choice([-1, 1], 2000)
    kind = np.where(data.arm > 0, rng.choice(["a", "b"], 2000), rng.choice(["b", "c"], 2000))
    data = data.assign(y=data.y * data.arm, x=with_gaps(data.x, rng))
    copies = tm.impute(data.assign(kind=with_gaps(pd.Series(kind), rng)), 4, seed=1, by="arm")
    assert slope(copies, "I(y * arm) ~ x + w") == pytest.approx(1, abs=0.07)
    assert set(copies.kind[copies.arm > 0]) == {"a", "b"}


@pytest.mark.parametrize("kind", ["number", "levels", "tied"])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.slow
def test_intervals_cover(kind, family):
    studies, rows, rng = 300, 150, np.random.default_rng(3)
    size = studies * rows
    x = rng.choice(list("abc"), size) if kind == "levels" else rng.normal(size=size)
    eta = 0.7 * (x == "b" if kind == "levels" else x)
    y = eta + rng.normal(size=size) if family == "gaussian" else eta + rng.logistic(size=size) > 0
    data = pd.DataFrame({"study": np.arange(size) // rows, "y": y, "x": x})
    data["x"] = data.x.mask(rng.random(size) < np.where(y > np.mean(y), 0.4, 0.2))
    if kind != "tied":  # without a number among the predictors, a binary outcome gives only ties
        data["w"] = rng.normal(size=size)
    copies = tm.impute(data, 5, seed=1, by="study")
    pooled = tm.pool(tm.fit(copies, "y ~ x", by=["study", "imputation"], family=family))
    slopes = pooled[pooled.term.isin(["x", "x[T.b]"])]
    assert 0.9 < ((slopes.conf_low < 0.7) & (slopes.conf_high > 0.7)).mean() < 0.985


def test_no_gaps_and_no_rows():
    data = tm.datasets.mtcars()
    assert_frame_equal(tm.impute(data, 2).tail(32).drop(columns="imputation"), data)
    assert tm.impute(data.head(0)).empty


def test_refusals():
    air = dataset("airquality")
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(10, 12))).mask(np.eye(10, 12) > 0)
    for data, options, error, words in [
        (air, {"times": 0}, tm.ArgumentError, "times"),
        (air, {"times": 10**7}, tm.TooLargeError, "at most"),
        (air, {"iterations": 10**7}, tm.TooLargeError, "at most"),
        (air, {"seed": -1}, tm.ArgumentError, "seed"),
        (air, {"columns": ["Ozon"]}, tm.NotFoundError, "Ozone"),
        (air.assign(imputation=1), {}, tm.DataError, "already"),
        (air.assign(Wind=np.inf), {}, tm.DataError, "infinite"),
        (
            air.assign(Ozone=air.Ozone.mask(air.Month == 6)),
            {"by": "Month"},
            tm.DataError,
            "Month=6",
        ),
        (air.assign(n=air.index.map(str)), {"columns": ["n", "Ozone"]}, tm.DataError, "levels"),
        (wide, {}, tm.DataError, "too few values"),
    ]:
        with pytest.raises(error, match=words):
            tm.impute(data, **options)
