"""A Cox fit means the same alone, in a batch and in a resample."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tidymodels_py as tm

WINDOW, SCREEN = {"window": 15, "order": "i"}, {"y": ["s", "e"], "v": ["x", "z"]}


def trial(rows=80):
    rng = np.random.default_rng(0)
    columns = {"t": rng.exponential(size=rows), "x": rng.normal(size=rows), "i": range(rows)}
    return pd.DataFrame(columns).assign(
        z=rng.normal(size=rows),
        e=1 * (rng.random(rows) < 0.6),
        g=np.repeat(["a", "b"], rows // 2),
        h=["u", "v"] * (rows // 2),
    )


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.parametrize(
    "table",
    [
        lambda d: tm.glance(tm.fit(d, "Surv(t, s) ~ x", window=15, order="i")[16]),
        lambda d: tm.glance(tm.fit(d, "Surv(t, event=s) ~ x", window=15, order="i")[[16, 17]]),
        lambda d: tm.glance(tm.fit(d.assign(t=d.t.where(d.e == 0)), "Surv(t, s) ~ x", by="g")),
        lambda d: tm.glance(tm.fit(d, "Surv(0 * t, t / t.quantile(0.5), s) ~ x", by="g")),
        lambda d: tm.glance(
            tm.fit(d.assign(x=d.x.where(d.i != 3)), "Surv(t, s) ~ x", impute="mean", **WINDOW)[16]
        ),
        lambda d: tm.glance(tm.fit(d, "Surv(t, {y}) ~ {v}", by="g", each=SCREEN)),
    ],
)
def test_a_status_is_coded_on_the_whole_data(table):
    data = trial()
    data.loc[data.g == "a", "e"] = 0
    found = table(data.assign(s=data.e + 1))
    assert found["fit_status"][0] == "failed"
    pd.testing.assert_frame_equal(found, table(data.assign(s=data.e)))


@pytest.mark.filterwarnings("ignore::tidymodels_py.TidyModelsWarning")
def test_prepared_replicates_without_events_fail():
    data = trial().assign(e=lambda d: 1 * (d.i == 5))
    options = {"prepare": lambda rows: rows[rows.i > 0], "times": 2, "seed": 7}
    with pytest.raises(tm.FitError, match="There are no events"):
        tm.bootstrap(data.assign(s=data.e + 1), "Surv(t, s) ~ x", **options)


@pytest.mark.filterwarnings("ignore:Some limits lie beyond")
def test_matched_sets_are_drawn_whole():
    data = trial().assign(pair=lambda d: d.i // 2)

    def drawn(strata, **options):
        formula = f"Surv(t, e) ~ x + strata({strata})"
        return tm.tidy(tm.bootstrap(data, formula, times=20, seed=1, **options))["std_error"]

    assert_allclose(drawn("pair"), drawn("pair", cluster="pair"))
    assert_allclose(drawn("g"), drawn("g", cluster="i"))
    with pytest.raises(tm.ArgumentError, match="cluster="):
        drawn("floor(i / 2)")


@pytest.mark.parametrize(
    "table",
    [
        lambda fit: tm.drop1(fit("x + z")),
        lambda fit: tm.anova(fit("x + z")),
        lambda fit: tm.anova(fit("x * h"), type=2),
        lambda fit: tm.anova(fit("x * h"), type=3),
        lambda fit: tm.anova(fit("x"), fit("x + z")),
        lambda fit: tm.glance(fit("x + z")),
    ],
)
@pytest.mark.parametrize("key", ["a", "b"])
def test_fractional_weights_bear_on_their_own_group_only(table, key):
    data = trial().assign(w=lambda d: np.where(d.g == "a", 1.5, 1) + d.i % 2)

    def fit(rows, right, **options):
        return tm.fit(rows, f"Surv(t, e) ~ {right}", weights="w", **options)

    alone = table(lambda right: fit(data[data.g == key], right))
    pd.testing.assert_frame_equal(table(lambda right: fit(data, right, by="g")[key]), alone)
    batch = table(lambda right: fit(data, right, by="g")).query("g == @key")
    pd.testing.assert_frame_equal(batch[alone.columns].reset_index(drop=True), alone)


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_ratios_that_run_away_are_shown_at_their_limits():
    data = trial().assign(e=lambda d: d.e * (d.h == "v"))
    rows = tm.augment(tm.fit(data, "Surv(t, e) ~ h + x"), type_predict="response")
    assert (np.isposinf(rows[".fitted"]) == (data.h == "v")).all()
    logit = tm.fit(data, "e ~ h + g", family="binomial")
    for comparison in ("ratio", "odds_ratio"):
        table = tm.average_effects(logit, comparison=comparison)
        assert table["estimate"][0] == np.inf and np.isnan(table["p_value"][0])
        assert np.isfinite(table["estimate"][1]) and table["std_error"][1] < 1
    reverse = tm.average_effects(logit, {"h": ["v", "u"]}, comparison="ratio")
    assert reverse["estimate"][0] == 0


@pytest.mark.parametrize("strong", ["a", "b"])
def test_selection_goes_on_in_groups_of_either_covariance(strong):
    data = trial().assign(w=lambda d: np.where(d.g == "a", 1.5, 1))
    data["t"] *= np.exp(2 * (data.x + data.z) * (data.g == strong))
    batch = tm.select_terms(data, "Surv(t, e) ~ x + z", weights="w", by="g")
    for key, rows in data.groupby("g"):
        alone = tm.select_terms(rows, "Surv(t, e) ~ x + z", weights="w")
        steps = batch.steps[batch.steps["g"] == key]
        assert_allclose(steps["p_value"].dropna(), alone.steps["p_value"])
