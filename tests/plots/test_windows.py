"""The coefficients of rolling windows are lines over time."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.regression.rolling import RollingOLS

import tidymodels_py as tm
from tests.models.examples import DATA

DAYS = DATA.assign(day=np.arange(len(DATA)))


def drawn(ax, gid="line"):
    return [own for own in (*ax.lines, *ax.collections) if own.get_gid() == gid]


@pytest.mark.parametrize("as_table", [False, True])
def test_each_term_has_a_panel_and_each_series_a_line(as_table):
    fits = tm.fit(DAYS, "event ~ x + u", by="g", family="binomial", window=50, order="day")
    table = fits.tidy(conf_int=True, exponentiate=True)
    figure = tm.plot_coefficients(table if as_table else fits, exponentiate=True)
    for ax, term in zip(figure.axes, ["x", "u"], strict=True):
        assert (ax.get_title(), ax.get_xlabel(), ax.get_yscale()) == (term, "day", "log")
        series = table[table.term == term].groupby("g")
        assert len(drawn(ax, "band")) == len(series)
        for line, (_, own) in zip(drawn(ax), series, strict=True):
            assert_allclose(line.get_xydata(), own[["day", "estimate"]])


def test_other_tables_and_libraries_and_lengths():
    short, long = (tm.fit(DAYS, "y ~ x", window=n, order="day") for n in (30, 90))
    dated = DAYS.set_index("day")
    theirs = RollingOLS(dated.y, dated[["x"]].assign(const=1.0), 30).fit()
    expected = theirs.params.x.dropna()
    for source in (theirs, tm.average_effects(short), {"short": short, "long": long}):
        assert_allclose(drawn(tm.plot_coefficients(source))[0].get_ydata(), expected)


@pytest.mark.parametrize("spelled", [lambda days: days.astype(str), lambda days: days.to_period()])
def test_series_that_start_at_different_times_share_an_axis(spelled):
    days = spelled(pd.date_range("2020", periods=30))
    data = DATA[:50].assign(g=[0] * 20 + [1] * 30, day=days[10:].append(days))
    ax = tm.plot_coefficients(tm.fit(data, "y ~ x", by="g", window=8, order="day"))
    late, early = (line.get_xdata() for line in drawn(ax))
    assert_allclose(late, early[10:], atol=0.5)


def test_separated_windows_are_counted_and_not_drawn():
    with pytest.warns(tm.FitWarning):
        fits = tm.fit(DAYS[:60], "event ~ x", family="binomial", window=6, order="day")
    ax, settled = (
        tm.plot_coefficients(fits),
        fits.tidy().query("term == 'x' and fit_status == 'ok'"),
    )
    assert_allclose(drawn(ax)[0].get_ydata(), settled.estimate)
    assert "Not drawn" in ax.figure.get_suptitle()


def test_numbers_or_colours_give_a_forest():
    fits = tm.fit(DAYS[:23], "y ~ x", window=20, order="day")
    for options in ({"numbers": True}, {"color": "day"}):
        assert tm.plot_coefficients(fits, **options).get_xlabel() == "Estimate (95% interval)"
