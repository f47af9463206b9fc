"""Estimates that share their rows are not pooled as if they were independent studies."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.regression.rolling import RollingOLS

import tidymodels_py as tm
from tests.models.examples import DATA
from tests.support.compare import assert_same_numbers

DAYS = DATA.assign(day=DATA.groupby("g").cumcount(), row=np.arange(len(DATA)))


def rolling(**options):
    return tm.fit(DAYS, "y ~ x", window=30, order="row", **options)


WINDOWS = {
    "batch": rolling,
    "table": lambda: rolling().tidy().query("term == 'x'"),
    "robust": lambda: rolling(cov_type="HC1").tidy(conf_int=True),
    "effects": lambda: tm.average_effects(rolling()),
    "statsmodels": lambda: tm.tidy(RollingOLS(DAYS.y, DAYS[["x"]], 30).fit()),
}


@pytest.mark.parametrize("made", WINDOWS.values(), ids=WINDOWS)
def test_windows_are_refused(made):
    for options in ({}, {"over": "row"}):
        with pytest.raises(tm.DataError, match="rolling windows"):
            tm.meta_analysis(made(), **options)


def test_rubins_rules_refuse_windows_too():
    with pytest.raises(tm.DataError, match="rolling windows"):
        tm.pool(rolling().tidy(), over="row")


def test_groups_are_pooled_at_the_end_of_each_window():
    pooled = tm.meta_analysis(tm.fit(DAYS, "y ~ x", by="g", window=20, order="day")).tidy()
    alone = tm.meta_analysis(tm.fit(DAYS[DAYS.day.between(6, 25)], "y ~ x", by="g")).tidy()
    assert_same_numbers(pooled[pooled.day == 25].drop(columns="day"), alone)


def test_a_group_key_named_as_an_order_is_pooled():
    periods = tm.fit(DAYS.assign(row=DAYS.row // 90), "y ~ x", by="row")
    assert tm.meta_analysis(periods).glance().nobs.tolist() == [4, 4]


@pytest.mark.parametrize(
    "formulas", ["y ~ x", ["y ~ x", "y~x + u"], {"a": "y ~ x", "b": "y ~ x + u", "c": "u ~ x"}]
)
def test_models_of_one_outcome_are_refused(formulas):
    with pytest.raises(tm.DataError, match="nothing to pool"):
        tm.meta_analysis(tm.fit(DATA, formulas).tidy())


def test_a_screen_of_outcomes_is_pooled_and_one_of_predictors_only_when_asked():
    outcomes = tm.fit(DATA, "{v} ~ x", each={"v": ["y", "u", "time"]})
    assert tm.meta_analysis(outcomes).glance().nobs.tolist() == [3, 3]
    table = tm.fit(DATA, "y ~ {v}", each={"v": ["x", "u", "time"]}).tidy()
    with pytest.raises(tm.DataError, match="nothing to pool"):
        tm.meta_analysis(table)
    asked = tm.meta_analysis(table.query("term != 'Intercept'"), over=["v", "formula", "term"])
    assert asked.glance().nobs.tolist() == [3]


def test_the_arms_of_survival_curves_stay_apart():
    curves = tm.survival_curves(DATA, "Surv(time, event) ~ z", by="g", times=[0.3])
    assert tm.meta_analysis(curves).tidy().z.tolist() == ["a", "b", "c"]


def test_the_record_of_windows_survives_parquet(tmp_path):
    pytest.importorskip("pyarrow")
    rolling().tidy().to_parquet(tmp_path / "windows.parquet")
    with pytest.raises(tm.DataError, match="rolling windows"):
        tm.meta_analysis(pd.read_parquet(tmp_path / "windows.parquet"))
