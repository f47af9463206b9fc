"""The fits of a callable model answer as the same built-in model does."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pandas.testing import assert_frame_equal

import tidymodels_py as tm
from tidymodels_py import errors


@pytest.fixture(scope="module")
def cars():
    frame = tm.datasets.mtcars()
    frame = frame.assign(engine=np.where(frame.vs, "straight", "v"), class_=np.arange(32) % 3)
    return frame.set_axis(np.arange(32) // 2)


QUESTIONS = [
    tm.predictions,
    lambda model: tm.predictions(model, tm.grid(wt=[2, 3], hp=100, engine="v", vs=1)),
    lambda model: tm.predictions(model, tm.grid(am=[1, 0], wt=[2, 3], hp=99, engine="v", vs=0)),
    lambda model: tm.predictions(model, tm.grid(am=1, wt=2, hp=99, engine="v", vs=0)),
    lambda model: tm.average_predictions(model, {"wt": [2, 3]}),
    tm.average_effects,
    lambda model: tm.binned_residuals(model, "hp", bins=2),
]


@pytest.mark.parametrize("ask", QUESTIONS)
@pytest.mark.parametrize(
    ("formula", "by", "pair"),
    [
        ("mpg ~ engine + wt + log(hp)", None, (smf.ols, "ols")),
        (["mpg ~ wt", "mpg ~ C(vs) + scale(wt)"], "am", (smf.ols, "ols")),
        ("mpg ~ factor(vs) + wt", None, (smf.ols, "ols")),
        ("class_ ~ wt", "am", (smf.mnlogit, "mnlogit")),
    ],
)
def test_a_callable_equals_the_built_in_model(cars, formula, by, pair, ask):
    called, own = (ask(tm.fit(cars, formula, by=by, model=model, n_jobs=1)) for model in pair)
    assert_frame_equal(called, own, rtol=1e-4, atol=1e-7, check_dtype=False)


@pytest.mark.filterwarnings("ignore::tidymodels_py.DataWarning")
@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_no_row_or_fit_is_lost(cars):
    cars = cars.assign(key=cars.gear.where(cars.carb != 3), mpg=cars.mpg.where(cars.gear != 5))
    model = tm.fit(cars.groupby("key"), "mpg ~ wt", model=smf.ols, n_jobs=1)
    table = tm.predictions(model)
    assert table.index.equals(cars.index)
    assert table.wt.equals(cars.wt)
    assert table.estimate.isna().equals(cars.key.isna() | cars.mpg.isna())
    assert tm.average_effects(model).fit_status.tolist() == ["ok", "ok", "failed"]


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_a_level_that_one_group_lacks_is_reported_and_one_that_all_lack_is_an_error(cars):
    model = tm.fit(cars, "mpg ~ C(gear)", by="am", model=smf.ols, n_jobs=1)
    with pytest.warns(tm.FitWarning, match="1 fits give NaN"):
        table = tm.average_predictions(model, {"gear": 5})
    assert table.estimate.isna().tolist() == [True, False]
    assert "no level 5" in table.fit_message[0]
    with pytest.raises(errors.DataError, match="no level 6"):
        tm.average_predictions(model, {"gear": 6})


@pytest.mark.parametrize("keys", [{"am": [0, 0, 1, 1]}, {}])
def test_a_level_that_one_fit_lacks_costs_only_its_own_rows(keys):
    cars, new = tm.datasets.mtcars(), pd.DataFrame({"gear": [4, 5, 3, 4], **keys})
    tables = []
    for model in (None, smf.ols):
        with pytest.warns(tm.FitWarning, match="baseline"):
            batch = tm.fit(cars, "mpg ~ factor(gear)", by="am", model=model)
        with pytest.warns(tm.FitWarning, match="^2 of the new rows get NaN.*position 1"):
            tables.append(tm.predictions(batch, new))
    ours, theirs = tables
    assert list(ours) == list(theirs)
    pd.testing.assert_series_equal(ours.estimate, theirs.estimate)
    assert theirs.fit_message[theirs.estimate.isna().to_numpy()].str.contains("gear").all()
