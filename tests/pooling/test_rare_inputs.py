"""Pooling and imputation of what fits their rules only in part."""

import pandas as pd
import pytest

import tidymodels_py as tm
from tests.support.compare import assert_same_columns
from tests.support.simulated import DATA


def test_a_column_of_many_clusters_is_said_not_to_inform():
    rows = DATA[["y"]].assign(x=DATA.x.mask(DATA.id == 1), pair=(DATA.index // 2).astype(str))
    with pytest.warns(tm.DataWarning, match="pair does not inform"):
        assert tm.impute(rows, times=2, seed=0).x.notna().all()


def test_a_list_of_mixed_models_pools_as_their_batch_does():
    rows = DATA.assign(y=DATA.y + DATA.id / 5)
    copies = pd.concat([rows.assign(imputation=i, y=rows.y + i * rows.w) for i in (1, 2)])
    fits = tm.fit(copies, "y ~ x + (1 | id)", by="imputation")
    columns = ["term", "estimate", "std_error", "df"]
    assert_same_columns(tm.pool([fits[1], fits[2]])[columns], tm.pool(fits)[columns])


def test_pooled_intervals_are_not_said_to_have_the_level_of_the_table():
    table = tm.fit(DATA, "y ~ x", by="room").tidy()
    table.attrs["conf_level"] = 0.95  # as that of `subgroups` does
    assert tm.pool(table, "room", conf_level=0.5).attrs["conf_level"] == 0.5
    assert table.attrs["conf_level"] == 0.95
