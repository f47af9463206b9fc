"""New rows that a fit cannot predict, their weights, and one fit taken from a batch."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import tidymodels_py as tm
from tidymodels_py.errors import DataError

CARS = tm.datasets.mtcars()
ASK = {
    "augment": lambda model, rows: model.augment(newdata=rows).rename(columns={".fitted": "value"}),
    "predict": lambda model, rows: model.predict(rows).rename(columns={".pred": "value"}),
    "predictions": lambda m, rows: tm.predictions(m, rows).rename(columns={"estimate": "value"}),
}


@pytest.mark.parametrize("ask", ASK)
def test_odd_rows_do_not_stop_a_batch(ask):
    with pytest.warns(tm.FitWarning, match="baseline_changed"):
        batch = tm.fit(CARS, ["mpg ~ factor(gear)", "mpg ~ wt"], by="am")
    new = pd.DataFrame({"am": [1, 2, 0, 1, 1], "gear": [5, 4, 5, 9, None], "wt": 3}, list("abcde"))
    with pytest.warns(tm.FitWarning) as caught:
        table = ASK[ask](batch, new)
    assert len(caught) == 1
    assert "1 of the new rows are in no group" in str(caught[0].message)
    assert "2 of the new rows get NaN" in str(caught[0].message)
    assert table.value.isna().tolist() == [False, *[True] * 4, False, True, False, False, False]
    assert table.value.iloc[0] == pytest.approx(CARS.mpg[CARS.gear == 5].mean())
    changed, own = "baseline_changed", "No row has the baseline 3 of factor(gear)."
    unseen = "The fit has not seen this row's level of factor(gear)."
    assert table.fit_message[:5].tolist() == [own, "The row is in no group.", unseen, unseen, own]
    assert table.fit_status[:5].fillna("").tolist() == [changed, "", "aliased", changed, changed]
    assert table.am.tolist() == new.am.tolist() * 2


@pytest.mark.parametrize(
    ("term", "options"),
    [
        ("k", {}),
        ("I(k > 'a')", {}),
        ("factor(k, levels=c('b', 'a'))", {}),
        ("C(k, Sum)", {}),
        ("k_b", {"preprocess": OneHotEncoder(drop="first")}),
        ("k", {"family": "gamma", "impute": "most_frequent"}),
    ],
)
def test_a_new_level_is_nan_in_a_batch_and_an_error_in_a_single_fit(term, options):
    frame = CARS[["mpg", "am"]].assign(k=pd.Categorical(["a", "b"] * 16, ordered=True))
    batch = tm.fit(frame, f"mpg ~ {term}", by="am", **options)
    new = pd.DataFrame({"am": 1, "k": ["b", "new"]})
    with pytest.warns(tm.FitWarning, match="1 of the new rows"):
        table = batch.predict(new)
    assert_allclose(table[".pred"], [batch[1].predict(new[:1])[".pred"].item(), np.nan])
    assert table.fit_message.astype(bool).tolist() == [False, True]
    with pytest.raises(DataError, match="new"):
        batch[1].predict(new)


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
@pytest.mark.parametrize("ask", ASK)
@pytest.mark.parametrize("options", [{}, {"family": "gaussian"}, {"by": "all"}, {"model": smf.ols}])
def test_an_empty_cell_is_nan(ask, options):
    with pytest.warns(tm.FitWarning, match="aliased"):
        model = tm.fit(CARS.assign(all=1), "mpg ~ C(cyl) * C(gear)", **options)
    with pytest.warns(tm.FitWarning):
        table = ASK[ask](model, pd.DataFrame({"cyl": 8, "gear": [3, 4], "all": 1}))
    assert_allclose(table.value, [15.05, np.nan])


def test_an_empty_cell_has_no_class():
    frame = CARS.assign(k=list("abcb") * 8)
    with pytest.warns(tm.FitWarning):
        model = tm.fit(frame, "k ~ factor(cyl) * vs", model="mnlogit")
        table = model.predict(pd.DataFrame({"cyl": 8, "vs": [0, 1]}))
    assert table.isna().all(axis=1).tolist() == [False, True]


@pytest.mark.parametrize("made", ["fit", "batch", "statsmodels"])
def test_a_prediction_interval_uses_the_weights_of_new_rows(made):
    theirs = smf.wls("mpg ~ wt", CARS, weights=CARS.hp).fit()
    ours = tm.fit(CARS, "mpg ~ wt" if made == "fit" else ["mpg ~ wt"], weights="hp")
    model, new = theirs if made == "statsmodels" else ours, CARS.head(3).assign(hp=[5, 50, 500])

    def limits(rows):
        return tm.augment(model, newdata=rows, interval="prediction")[[".lower", ".upper"]]

    assert_allclose(limits(new), theirs.get_prediction(new, weights=new.hp).conf_int(obs=True))
    with pytest.warns(tm.DataWarning, match="Add the column 'hp'"):
        assert_allclose(limits(new[["wt"]]), limits(new.assign(hp=1)))
    assert limits(new.assign(hp=np.nan)).isna().all(axis=None)
    with pytest.raises(DataError, match="0 or more"):
        limits(new.assign(hp=-1))


def groups_of(count):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(count * 30, 3)), columns=["y", "x", "z"])
    frame = frame.assign(g=frame.index // 30, k=rng.choice(list("abcd"), len(frame)))
    return frame.assign(k=frame.k.mask((frame.g == 1) & (frame.k == "d"), "c"), z=frame.z[1:])


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x * k", {"cov_type": "HC1"}),
        ("y ~ poly(x, z, degree=2) + I(x > mean(x)) + C(k, Sum)", {}),
        ("y ~ ns(x, 3) + scale(z) + square(z)", {"env": {"square": lambda v: v**2}}),
        ("y ~ x + z + k", {"impute": "mean", "preprocess": StandardScaler()}),
        ("k ~ x", {"model": "mnlogit"}),
    ],
)
def test_one_fit_pickles_without_its_batch(formula, options):
    small, large = (tm.fit(groups_of(n), formula, by="g", **options) for n in (3, 150))
    assert len(pickle.dumps(large[1])) < 1.1 * len(pickle.dumps(small[1]))
    rows = groups_of(150).query("g == 1")
    loaded, alone = pickle.loads(pickle.dumps(large[1])), tm.fit(rows, formula, **options)
    assert_frame_equal(loaded.tidy(), alone.tidy())
    for ask in (tm.augment, lambda model: model.predict(rows.assign(x=0.1, z=rows.z[1:]))):
        assert_frame_equal(ask(loaded)[ask(alone).columns], ask(alone), rtol=1e-6)
    assert_frame_equal(
        tm.average_effects(loaded, "z" if "z" in formula else "x"),
        tm.average_effects(large[1], "z" if "z" in formula else "x"),
    )
