"""Imputation, preprocessing and new rows in their rarer forms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tidymodels_py as tm
from tests.support.compare import assert_same_columns
from tests.support.simulated import DATA

GAPS = DATA.assign(k=DATA.k.mask(DATA.id == 1))


class Unnamed:
    """A transformer that gives an array, and no names."""

    def __init__(self, change):
        self.transform = lambda frame: change(np.asarray(frame))

    def fit_transform(self, frame, y=None):
        return self.transform(frame)


def test_gaps_are_filled_with_a_given_level():
    filled = tm.fit(GAPS.fillna({"k": "c"}), "y ~ k").tidy()
    assert_same_columns(tm.fit(GAPS, "y ~ k", impute={"k": "c"}).tidy(), filled)


def test_unnamed_columns_keep_the_names_of_the_input():
    pytest.importorskip("sklearn")
    model = tm.fit(DATA, "I(y + count) ~ `x` + w", preprocess=Unnamed(lambda x: 2 * x))
    assert_allclose(model.tidy().estimate * [1, 2, 2], tm.fit(DATA, model.formula).tidy().estimate)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda x: x[1:], "one row for each row"),
        (lambda x: x[:, :1], "its columns have no names"),
        (lambda x: pd.DataFrame(x, columns=["x", "y"]), "makes 'y', which is not a predictor"),
    ],
)
def test_a_transformer_that_loses_rows_or_names_is_refused(change, words):
    pytest.importorskip("sklearn")
    with pytest.raises(tm.TidyModelsError, match=words):
        tm.fit(DATA, "y ~ x + w", preprocess=Unnamed(change))


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.parametrize("formula", ["y ~ pd.qcut(x, 2)", "y ~ w | pd.qcut(x, 2)"])
def test_learned_levels_give_nothing_for_rows_of_no_fitted_group(formula):
    fits = tm.fit(DATA, formula, by="room")
    with pytest.warns(tm.FitWarning):
        assert fits.augment(newdata=DATA.head(2).assign(room=3))[".fitted"].isna().all()


def test_a_subset_that_is_unknown_in_every_row_keeps_none():
    with pytest.raises(tm.TidyModelsError, match="rows"):
        tm.fit(DATA.assign(chosen=np.nan), "y ~ x", subset="chosen")


def test_columns_with_several_levels_of_names_are_flattened():
    frame = DATA[["x", "y"]].set_axis(pd.MultiIndex.from_tuples([("a", "x"), ("a", "y")]), axis=1)
    table = tm.fit(frame, "`('a', 'y')` ~ `('a', 'x')`").augment()
    assert table.columns[:3].tolist() == [("a", "x"), ("a", "y"), ".fitted"]
