"""Survival curves and the log-rank test: chosen times, groups, new rows and bad input."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tidymodels_py as tm
from tests.support.compare import assert_same_columns
from tests.support.files import dataset

LUNG = dataset("lung").rename(columns={"ph.ecog": "ecog"})
LEFT = "Surv(time, status) ~ "
TRIAL = pd.DataFrame({"t": [2, 4, 4, 6, 1, 3], "e": [1, 1, 0, 0, 1, 1], "arm": list("aaaabb")})


def test_curves_at_chosen_times():
    table = tm.survival_curves(TRIAL, "Surv(t, e) ~ arm", times=[9, 0, 4, 3.5])
    assert table.time.tolist() == [0, 3.5, 4, 9] * 2
    assert_allclose(table.estimate, [1, 0.75, 0.5, np.nan, 1, 0, 0, 0])
    assert table.n_risk.tolist() == [4, 3, 3, 0, 2, 0, 0, 0]
    assert table.n_event.tolist() == [0, 1, 1, 0, 0, 2, 0, 0]
    assert table.n_censor.tolist() == [0, 0, 1, 1, 0, 0, 0, 0]


def test_keys_keep_their_type_and_order():
    arm = pd.Categorical(TRIAL.arm, ["c", "b", "a"])
    table = tm.survival_curves(TRIAL.assign(arm=arm), "Surv(t, e) ~ arm + I(t > 9)", times=1)
    assert table.arm.dtype == arm.dtype and table.arm.tolist() == ["b", "a"]
    assert list(table)[:3] == ["arm", "I(t > 9)", "time"]


def test_groups_equal_their_rows_alone():
    for function in (tm.survival_curves, tm.logrank_test):
        table = function(LUNG.groupby("sex"), LEFT + "ecog")
        for key, rows in LUNG.groupby("sex"):
            assert_same_columns(
                table[table.sex == key], function(rows.dropna(subset="ecog"), LEFT + "ecog")
            )


def test_whole_weights_count_as_rows():
    data = LUNG.assign(w=LUNG.index % 3)
    expected = tm.survival_curves(data.loc[data.index.repeat(data.w)], LEFT + "sex")
    assert_same_columns(tm.survival_curves(data, LEFT + "sex", weights="w"), expected)


def test_without_ties_the_logrank_test_is_the_score_test():
    data = dataset("transplants").assign(stop=lambda d: d.stop + d.index / 1e4)
    formula = "Surv(start, stop, event) ~ transplant + strata(surgery)"
    assert_allclose(
        tm.logrank_test(data, formula).statistic, tm.fit(data, formula).glance().statistic_sc
    )


def test_a_group_with_one_sample_has_no_test():
    with pytest.warns(tm.DataWarning, match="1 groups get NaN"):
        table = tm.logrank_test(LUNG.assign(k=LUNG.ecog * (LUNG.sex - 1)), LEFT + "k", by="sex")
    assert table.p_value.isna().tolist() == [True, False]


def test_new_rows_get_a_curve_in_each_group_and_stratum_that_they_do_not_name():
    batch = tm.fit(LUNG.assign(ill=LUNG.ecog > 0), LEFT + "age + strata(ill)", by="sex")
    table = tm.survival_curves(batch, pd.DataFrame({"age": [50, 70]}), times=200)
    named = tm.grid(ill=[False, True], age=[50, 70], sex=[1, 2])
    assert_same_columns(table, tm.survival_curves(batch, newdata=named, times=200))


def test_a_new_row_without_a_curve_keeps_its_row():
    batch = tm.fit(LUNG, LEFT + "age", by="sex")
    new = pd.DataFrame({"age": [60, 60, None], "sex": [7, 1, 2], "time": 0}, index=list("abc"))
    with pytest.warns(tm.FitWarning, match="no group"):
        table = tm.survival_curves(batch, new, times=200).sort_index()
    assert table.estimate.notna().tolist() == [False, True, False]
    assert table.sex.tolist() == [7, 1, 2] and table.time_data.tolist() == [0, 0, 0]
    assert table.fit_message["a"] == "The row is in no group."


def test_without_new_rows_the_curve_is_that_of_the_mean_row():
    model = tm.fit(LUNG, LEFT + "age + C(sex)")
    expected = tm.survival_curves(model, tm.grid(age=LUNG.age.mean(), sex=1))
    assert_same_columns(expected, tm.survival_curves(model))


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: tm.survival_curves(LUNG, "time ~ sex"), "must be like 'Surv"),
        (lambda: tm.survival_curves(LUNG), "formula must be text"),
        (lambda: tm.survival_curves(LUNG, LEFT + "ns(age, 3)"), "several columns"),
        (lambda: tm.survival_curves(LUNG, LEFT + "1", times="soon"), "finite numbers"),
        (lambda: tm.survival_curves(LUNG, LEFT + "1", newdata=LUNG), "needs a Cox model"),
        (lambda: tm.survival_curves(LUNG[:0], LEFT + "1"), "no complete rows"),
        (lambda: tm.survival_curves(tm.fit(LUNG, LEFT + "age"), by="sex"), "has its own"),
        (lambda: tm.logrank_test(LUNG, LEFT + "1"), "no samples"),
        (lambda: tm.logrank_test(LUNG, LEFT + "sex + strata(sex)"), "nothing to test"),
        (lambda: tm.logrank_test(LUNG, LEFT + "sex", rho=-1), "rho must be"),
        (lambda: tm.logrank_test(pd.DataFrame({"t": range(501)}), "Surv(t) ~ t"), "most is 500"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(tm.TidyModelsError, match=message):
        call()
