"""Options, groups and printed results in their rarer forms."""

import pandas as pd
import pytest
import statsmodels.api as sm

import tidymodels_py as tm
from tests.support.compare import assert_same_columns
from tests.support.simulated import DATA


def test_no_number_of_jobs_is_one():
    assert_same_columns(tm.fit(DATA, "y ~ x", n_jobs=None).tidy(), tm.fit(DATA, "y ~ x").tidy())


def test_a_subset_that_is_no_text_is_a_label():
    table = tm.batch_fit(DATA, pd.DataFrame({"formula": ["y ~ x", "y ~ w"], "subset": [1, 2]}))
    assert table.subset.tolist() == [1, 2] and (table.nobs == len(DATA)).all()


def test_a_warning_lists_five_things_and_counts_the_rest():
    with pytest.warns(tm.FormulaWarning, match=r"\(2 more like these\.\)"):
        tm.fit(DATA, [f"{y} ~ {y} + x" for y in ("y", "w", "id", "room", "count", "time", "entry")])


def test_a_fixed_alpha_is_printed():
    model = tm.fit(DATA, "count ~ x", family=sm.families.NegativeBinomial(alpha=0.5))
    assert "(alpha 0.5)" in repr(model)


def test_a_selection_prints_what_it_did():
    assert "No term qualified" in repr(tm.select_terms(DATA, "y ~ x"))
    assert "Selected terms for 2 fits" in repr(tm.select_terms(DATA, "y ~ x + w", by="room"))


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_an_outcome_of_one_level_predicts_nothing():
    fits = tm.fit(DATA.assign(k="a"), "k ~ x", model="mnlogit", by="room")
    assert fits.augment()[".pred_class"].isna().all()


def test_a_window_cannot_predict_a_level_that_it_lacks():
    fits = tm.fit(DATA.assign(t=DATA.index), "y ~ k", window=150, order="t")
    with pytest.warns(tm.TidyModelsWarning):
        table = fits.augment(newdata=pd.DataFrame({"k": ["a", "d"], "t": 159}))
    assert table[".fitted"].isna().tolist() == [False, True]


def test_a_group_without_times_is_warned_of():
    rows = DATA.assign(time=DATA.time.mask(DATA.k == "a"))
    with pytest.warns(tm.DataWarning, match="1 groups have no result. Where k='a'"):
        tm.survival_curves(rows, "Surv(time, event) ~ 1", by="k")


def test_a_robust_cox_model_without_terms_has_nothing_to_test():
    assert (
        tm.fit(DATA, "Surv(time, event) ~ 1", cluster="id")
        .glance()
        .filter(like="p_value")
        .isna()
        .all(axis=None)
    )
