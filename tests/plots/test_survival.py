"""What `plot_survival` draws, and the Schoenfeld residuals of `autoplot`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tidymodels_py as tm
from tests.support.files import dataset

pytest.importorskip("matplotlib")
LUNG = dataset("lung")
LEFT = "Surv(time, status) ~ "


def drawn(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def numbers_at_risk(ax):
    return np.reshape(
        [int(text.get_text()) for text in drawn(ax, "at_risk")], (-1, len(ax.get_xticks()))
    )


def test_curves_bands_marks_and_numbers_at_risk():
    ax, table = tm.plot_survival(LUNG, LEFT + "sex"), tm.survival_curves(LUNG, LEFT + "sex")
    for i, (key, rows) in enumerate(table.groupby("sex")):
        assert_allclose(
            drawn(ax, "curve")[i].get_xydata(), [[0, 1], *rows[["time", "estimate"]].to_numpy()]
        )
        assert_allclose(drawn(ax, "censored")[i].get_xdata(), rows.time[rows.n_censor > 0])
        assert drawn(ax, "band")[i].get_paths()[0].vertices[:, 1].min() == rows.conf_low.min()
        counted = [(LUNG.time[LUNG.sex == key] >= tick).sum() for tick in ax.get_xticks()]
        assert numbers_at_risk(ax)[i].tolist() == counted
    assert "sex = 2" in [text.get_text() for text in ax.texts]


def test_each_part_can_be_left_out():
    table = tm.survival_curves(LUNG, LEFT + "sex")
    ax = tm.plot_survival(table, conf_int=False, at_risk=False, censor_marks=False)
    assert len(drawn(ax, "curve")) == 2 and not (
        ax.texts or ax.collections or drawn(ax, "censored")
    )


def test_predicted_curves_share_their_stratums_numbers():
    ax = tm.plot_survival(tm.fit(LUNG, LEFT + "age + strata(sex)"), tm.grid(age=[50, 70]))
    assert len(drawn(ax, "curve")) == 4 and not drawn(ax, "censored")
    assert numbers_at_risk(ax)[:, 0].tolist() == [138, 90]


def test_panels_and_many_curves():
    figure = tm.plot_survival(LUNG, LEFT + "sex + ph.ecog", panel="sex")
    assert [len(drawn(ax, "curve")) for ax in figure.axes] == [4, 3]
    ax = tm.plot_survival(LUNG, LEFT + "inst")
    assert len(drawn(ax, "curve")) == 18 and not (ax.get_legend() or ax.texts)
    with pytest.raises(tm.ArgumentError, match="the most is 2,000"):
        tm.plot_survival(pd.DataFrame({"t": range(2001)}), "Surv(t) ~ t")


def test_names_are_not_read_as_mathematics():
    ax = tm.plot_survival(LUNG.assign(k=np.where(LUNG.sex == 1, r"$\x$", "_b")), LEFT + "k")
    ax.figure.canvas.draw()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [r"$\x$", "_b"]


def test_schoenfeld_residuals_follow_a_coefficient_over_time():
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=3000)
    # The log hazard ratio is 1 until time 0.5, and 0 after it.
    early = rng.exponential(np.exp(-x))
    time = np.where(early < 0.5, early, 0.5 + rng.exponential(size=3000))
    model = tm.fit(pd.DataFrame({"x": x, "t": time}), "Surv(t) ~ x")
    ax = tm.autoplot(model).axes[-1]
    at, values = np.asarray(drawn(ax, "points")[0].get_offsets()).T
    assert ax.get_title() == "x over time" and tm.ph_test(model).p_value[0] < 1e-6
    assert values.mean() == pytest.approx(model.tidy().estimate[0])
    assert values[at < 0.5].mean() > 0.85 and values[at > 0.5].mean() < 0.35


def test_chosen_times_are_joined_by_lines_and_have_the_ticks():
    table = tm.survival_curves(LUNG, LEFT + "1", times=[150, 365, 730])
    for ax in (tm.plot_survival(table), tm.plot_survival(LUNG, LEFT + "1", times=table.time)):
        assert drawn(ax, "curve")[0].get_drawstyle() == "default" and not drawn(ax, "censored")
        assert numbers_at_risk(ax)[0].tolist() == [(LUNG.time >= t).sum() for t in ax.get_xticks()]
        assert_allclose(ax.get_xticks(), table.time)
