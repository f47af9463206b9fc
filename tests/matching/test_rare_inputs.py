"""Matching and balance with gaps and groups."""

import pytest

import tidymodels_py as tm
from tests.support.compare import assert_same_columns
from tests.support.simulated import DATA


def test_grouped_rows_are_read_as_by():
    matched = DATA.head(120)
    expected = tm.balance(DATA, matched, "event ~ x", by="k")
    assert_same_columns(tm.balance(DATA.groupby("k"), matched.groupby("k"), "event ~ x"), expected)


def test_rows_that_lack_the_exact_column_stay_unmatched():
    rows = DATA.assign(k=DATA.k.mask(DATA.id == 1), arm=1 - DATA.event)
    with pytest.warns(tm.DataWarning, match="8 rows lack k"):
        assert tm.match_propensity(rows, "arm ~ x", exact="k").k.notna().all()


@pytest.mark.filterwarnings("ignore::tidymodels_py.DataWarning")
def test_rows_where_a_term_has_no_value_are_left_out():
    formula, known = "event ~ log(x) + w", DATA[DATA.x > 0]
    assert_same_columns(tm.balance(DATA, DATA, formula), tm.balance(known, known, formula))
