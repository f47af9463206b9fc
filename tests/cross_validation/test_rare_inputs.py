"""Folds of the user's own, and outcomes that are computed."""

import pytest
from numpy.testing import assert_allclose

import tidymodels_py as tm
from tests.support.simulated import DATA


def test_a_column_named_fold_is_shown_once():
    result = tm.cross_validate(
        DATA.assign(fold=DATA.room), "event ~ x", folds="fold", family="binomial"
    )
    assert result.augment().filter(like="fold").to_dict("list") == {"fold": DATA.room.tolist()}
    assert "event 1" in repr(result)


def test_a_splitter_needs_no_column_of_outcomes():
    splitter = pytest.importorskip("sklearn.model_selection").KFold(4)
    ours, expected = (
        tm.cross_validate(DATA.assign(z=2 * DATA.y), f"{y} ~ x", folds=splitter)
        for y in ("I(2 * y)", "z")
    )
    assert_allclose(ours.glance().rmse, expected.glance().rmse)


def test_data_without_rows_are_refused():
    with pytest.raises(tm.DataError, match="no rows to cross-validate"):
        tm.cross_validate(DATA.head(0), "y ~ x")
