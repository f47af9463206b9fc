"""The standard error of a cross-validated mean does not shrink when the same rows are reused."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import model_selection as ms

import tidymodels_py as tm

CARS = tm.datasets.mtcars()


def test_the_error_divides_by_each_groups_folds_in_one_repeat():
    data = CARS.assign(few=np.arange(32) < 5)
    with pytest.warns(tm.FitWarning, match="one value of the outcome"):
        result = tm.cross_validate(
            data, ["mpg ~ wt", "mpg ~ hp"], by="few", folds=8, repeats=6, seed=1
        )
    spread = result.tidy().groupby(["few", "formula"], sort=False, observed=True).mae.std()
    assert_allclose(result.glance().mae_std_error, spread / np.sqrt([8, 8, 5, 5]))


def test_folds_that_do_not_define_a_metric_do_not_count():
    with pytest.warns(tm.FitWarning):
        result = tm.cross_validate(CARS, "vs ~ wt", family="binomial", repeats=4, seed=1)
    auc = result.tidy().roc_auc
    assert auc.isna().any()
    assert_allclose(result.glance().roc_auc_std_error, auc.std() / np.sqrt(auc.count() / 4))


def test_more_repeats_leave_the_error_about_the_same():
    few, many = (
        tm.cross_validate(CARS, "mpg ~ wt", folds=4, repeats=repeats, seed=1).glance()
        for repeats in (20, 500)
    )
    assert_allclose(few.rmse_std_error, many.rmse_std_error, rtol=0.2)


@pytest.mark.parametrize(
    ("splitter", "folds"),
    [
        (ms.RepeatedKFold(n_splits=4, n_repeats=3, random_state=0), 4),
        (ms.ShuffleSplit(12, test_size=0.25, random_state=0), 1),
    ],
)
def test_repeats_are_found_in_a_splitter_and_in_its_list_of_splits(splitter, folds):
    for given in (splitter, list(splitter.split(CARS))):
        result = tm.cross_validate(CARS, "mpg ~ wt", folds=given)
        assert result.tidy().fold.max() == folds
        assert_allclose(result.glance().rmse_std_error, result.tidy().rmse.std() / np.sqrt(folds))
