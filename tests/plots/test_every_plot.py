"""What every plot promises: names as typed, nothing cut off, and the global style left alone."""

import functools
import io
import re
import sys

import numpy as np
import pandas as pd
import pytest

import tidymodels_py as tm
from tidymodels_py.errors import (
    ArgumentError,
    ArgumentTypeError,
    MissingExtraError,
    NotFoundError,
    TidyModelsError,
)

ODD = r"_a<b&%$\x$"  # as mathematics, this would not parse
LONG = "the answer to a long question in a survey"
X = f"`{ODD}`"


@functools.cache
def data():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(rng.normal(size=(200, 3)), columns=[ODD, LONG, "y"])
    frame["g"], frame["k"] = rng.choice([ODD, LONG], (2, 200))
    return frame.assign(a=rng.random(200) < 0.3).set_axis([f"{ODD}{i}" for i in range(200)])


def linear():
    return tm.fit(data(), f"y ~ {X} + `{LONG}`", by="g")


def binary(**options):
    return tm.fit(data(), f"k ~ {X}", family="binomial", **options)


def balance():
    formula = f"a ~ {X} + `{LONG}`"
    return tm.balance(data(), tm.match_propensity(data(), formula), formula)


PLOTS = {
    "plot_balance": lambda: [balance()],
    "plot_binned_residuals": lambda: [binary(by="g"), ODD],
    "plot_coefficients": lambda: [linear()],
    "plot_comparison": lambda: [tm.fit(data(), [f"y ~ {X}", f"y ~ `{LONG}`"], by="g")],
    "plot_confusion": lambda: [binary()],
    "plot_cooks_distance": lambda: [linear()],
    "plot_predictions": lambda: [binary(by="g"), tm.grid(**{ODD: [0, 1, 2], "g": [ODD, LONG]})],
    "plot_roc": lambda: [binary(by="g")],
}
FIGURES = [*PLOTS.items(), ("autoplot", lambda: [linear()]), ("autoplot", lambda: [binary()])]


@pytest.mark.filterwarnings("error:.*(layout|Glyph)")
@pytest.mark.parametrize(("name", "arguments"), FIGURES, ids=[name for name, _ in FIGURES])
def test_names_are_as_typed_and_inside_the_figure_and_the_style_is_kept(plt, name, arguments):
    with plt.rc_context({"svg.fonttype": "none"}):
        style = dict(plt.rcParams)
        figure = getattr(tm, name)(*arguments()).figure
        assert dict(plt.rcParams) == style
        figure.savefig(page := io.StringIO(), format="svg")
    assert re.search(r"<text[^>]*>[^<]*" + re.escape(r"_a&lt;b&amp;%$\x$"), page.getvalue())
    drawn, (width, height) = figure.get_tightbbox(), figure.get_size_inches()
    assert -0.02 < drawn.x0 < drawn.x1 < width + 0.02
    assert -0.02 < drawn.y0 < drawn.y1 < height + 0.02
    assert all(ax.get_xlabel() for ax in figure.axes)
    assert min(ax.get_position().width for ax in figure.axes) * width > 2


@pytest.mark.parametrize("name", PLOTS)
def test_a_plot_of_one_panel_draws_in_the_given_axes_alone(plt, name):
    figure, (ax, other) = plt.subplots(1, 2, figsize=(9, 4))
    assert getattr(tm, name)(*PLOTS[name](), ax=ax) is ax
    assert ax.has_data() and not other.has_data()
    assert (len(plt.get_fignums()), *figure.get_size_inches()) == (1, 9, 4)


def test_a_plot_of_many_panels_takes_as_many_axes(plt):
    figure, axes = plt.subplots(2)
    assert tm.plot_confusion(binary(by="g"), ax=axes) is figure
    with pytest.raises(ArgumentError, match="2 panels, but ax holds 1"):
        tm.plot_confusion(binary(by="g"), ax=axes[0])
    with pytest.raises(ArgumentTypeError, match="Figure"):
        tm.plot_roc(binary(), ax=figure)


@pytest.mark.parametrize("name", [*PLOTS, "autoplot"])
def test_what_is_not_a_model_or_its_table_is_refused(name):
    with pytest.raises(TidyModelsError):
        getattr(tm, name)("y ~ x")
    if name != "autoplot":
        with pytest.raises(NotFoundError, match="The table has no"):
            getattr(tm, name)(data())


class TestWithoutMatplotlib:
    @pytest.fixture(autouse=True)
    def plt(self, monkeypatch):
        for module in ["matplotlib", *(m for m in sys.modules if m.startswith("matplotlib."))]:
            monkeypatch.setitem(sys.modules, module, None)

    @pytest.mark.parametrize(("name", "arguments"), FIGURES, ids=[name for name, _ in FIGURES])
    def test_the_error_gives_the_command(self, name, arguments):
        with pytest.raises(MissingExtraError, match=re.escape('pip install ".[plot]"')):
            getattr(tm, name)(*arguments())


@pytest.mark.parametrize("name", [name for name in PLOTS if name != "plot_predictions"])
def test_a_second_plot_may_not_rename_the_marks_of_the_first(name):
    plot, arguments = getattr(tm, name), PLOTS[name]()
    ax = plot(*arguments)
    with pytest.raises(ArgumentError, match="holds a plot already"):
        plot(*arguments, ax=ax)
    ax.clear()
    assert plot(*arguments, ax=ax).has_data()


@pytest.mark.parametrize("size", [8, 10, 16])
def test_a_roc_curve_has_room_for_its_labels_and_a_title(plt, size):
    with plt.rc_context({"font.size": size}):
        ax = tm.plot_roc(binary())
        ax.set_title("Title")
        drawn, (width, height) = ax.figure.get_tightbbox(), ax.figure.get_size_inches()
    assert 0 < drawn.x0 < drawn.x1 < width
    assert 0 < drawn.y0 < drawn.y1 < height
