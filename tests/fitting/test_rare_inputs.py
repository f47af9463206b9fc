"""Options, groups and printed results in their rarer forms."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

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


def test_forty_thousand_shuffled_groups_keep_their_rows():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"g": rng.permutation(80_000) // 2, "y": rng.normal(size=80_000)})
    fits = tm.fit(rows, "y ~ 1", by="g")
    assert_allclose(fits.augment()[".fitted"], rows.groupby("g").y.transform("mean"), atol=1e-12)
    assert_allclose(
        tm.metrics(rows.assign(p=0.0), "y", "p", by="g").mae, rows.y.abs().groupby(rows.g).mean()
    )


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_a_failed_fit_is_not_exported():
    fits = tm.fit(DATA.assign(y=DATA.y.mask(DATA.k == "a")), "y ~ x", by="k")
    with pytest.raises(tm.FitError, match="complete rows"):
        fits["a"].to_statsmodels()


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_a_screen_of_a_separated_model_equals_its_formulas():
    rows, each = DATA.assign(sure=DATA.event * 1.0), ["x", "w"]
    options = {"family": "binomial", "output": "tidy"}
    screen = tm.batch_fit(rows, "event ~ {v} + sure", each={"v": each}, **options)
    listed = tm.batch_fit(rows, [f"event ~ {v} + sure" for v in each], **options)
    assert_same_columns(screen[listed.columns], listed)


@pytest.mark.parametrize(
    ("template", "words"), [("y ~ {v} + nothing", "nothing"), ("y ~ {v} + log(k)", "log.k.")]
)
def test_a_templates_mistake_is_named(template, words):
    with pytest.raises(tm.TidyModelsError, match=words):
        tm.fit(DATA, template, each={"v": ["x", "w"]})


def test_weighted_rows_with_robust_errors_count_once_in_their_bins():
    model = tm.fit(DATA, "event ~ x", family="binomial", weights="room", cov_type="HC0")
    assert tm.binned_residuals(model).n.sum() == len(DATA)


def test_rows_to_leave_out_must_be_one_list():
    with pytest.raises(tm.ArgumentError, match="one list of flags"):
        tm.sensitivity(tm.fit(DATA, "y ~ x"), rows=np.zeros((2, 2)))
