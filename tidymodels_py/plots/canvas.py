"""Figures, colours and text, set on each artist so that the global style is left alone."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..captions import Split, import_extra
from ..errors import ArgumentError, ArgumentTypeError

#: Okabe and Ito's colours, which colour-blind readers can tell apart; grey replaces their yellow.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#888888")
MARKERS = "osD^vP<X"
BLUE, ORANGE = COLORS[:2]
GREY = "#666666"
DASHES = ("-", "--")
MOST_LINES = len(COLORS) * len(DASHES)
MOST_PANELS = 48
#: Every plot draws an artist with one of these ids.
_MARKS = frozenset(["points", "line", "lines", "curve", "median", "shares", "before"])

#: Without these, matplotlib reads text between two $ signs as mathematics.
AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}
BACKED: dict[str, Any] = {"frameon": True, "edgecolor": "none", "framealpha": 0.85}


def pyplot() -> Any:
    """Return ``matplotlib.pyplot``."""
    return import_extra("matplotlib.pyplot", "plot")


def wrapped(text: str, width: int = 40) -> str:
    """Break a long name into lines."""
    return textwrap.fill(text, width, break_on_hyphens=False) if len(text) > width else text


def line_count(text: str, width: int = 40) -> int:
    """Return how many lines a name takes, once wrapped."""
    return wrapped(text, width).count("\n") + 1


def text_inches(texts: Sequence[str], width: int = 40) -> float:
    """Estimate the width of the longest of some names, once wrapped."""
    return 0.08 * min(max(map(len, texts), default=0), width)


def describe(ax: Any, x: str | None = None, y: str | None = None, title: str | None = None) -> None:
    """Label a panel."""
    if x is not None:
        ax.set_xlabel(wrapped(x, 46), **AS_TYPED)
    if y is not None:
        ax.set_ylabel(wrapped(y, 34), **AS_TYPED)
    if title:
        ax.set_title(wrapped(title, 36), fontsize="medium", **AS_TYPED)


def rule(ax: Any, *, x: float | None = None, y: float | None = None) -> None:
    """Draw a line of reference across a panel."""
    draw, at = (ax.axhline, y) if x is None else (ax.axvline, x)
    draw(at, color=GREY, linewidth=0.8, linestyle="--", zorder=2.1, gid="reference")


def legend(
    owner: Any, handles: Sequence[Any], names: Sequence[str], title: str = "", **at: Any
) -> None:
    """Add a legend to an Axes or a Figure."""
    # matplotlib may drop a name that starts with an underscore, so the names go in afterwards.
    options = {"frameon": False, "fontsize": "small", "title_fontsize": "small", **at}
    box = owner.legend(handles, ["-"] * len(names), title=wrapped(title, 32), **options)
    box.get_title().set(**AS_TYPED)
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=wrapped(name, 32), **AS_TYPED)


def line_style(series: int) -> dict[str, Any]:
    """Return the colour of a line, and its dashes once the colours are used up."""
    turn, hue = divmod(series, len(COLORS))
    return {"color": COLORS[hue], "linestyle": DASHES[turn]}


def swatch(**style: Any) -> Any:
    """Return a line that stands for a series in a legend."""
    return pyplot().Line2D([], [], **style)


def dots(count: int) -> list[Any]:
    """Return the legend's marks for some series of points."""
    return [swatch(color=COLORS[i], marker=MARKERS[i], linestyle="") for i in range(count)]


@dataclass
class Canvas:
    """The panels of one plot, in a figure of ours or in the user's."""

    axes: list[Any]
    columns: int
    own: bool
    #: Whether the figure has grown to hold a legend beside the panels.
    widened: bool = False

    @property
    def result(self) -> Any:
        """The Axes of a plot of one panel, else the Figure."""
        return self.axes[0] if len(self.axes) == 1 else self.axes[0].figure

    def describe(self, x: str | None, y: str | None) -> None:
        """Label the axes along the left and the bottom of the grid."""
        for i, ax in enumerate(self.axes):
            lowest = i + self.columns >= len(self.axes)
            describe(ax, x if lowest else None, y if i % self.columns == 0 else None)

    def legend(
        self, handles: Sequence[Any], names: Sequence[str], title: str = "", below: bool = False
    ) -> None:
        """Add one legend: outside our panels, or inside the user's, which may have neighbours."""
        if not self.own:
            legend(self.axes[0], handles, names, title, loc="best", **BACKED)
            return
        figure, ax = self.axes[0].figure, self.axes[self.columns - 1]
        if below:
            across = max(int(figure.get_figwidth() / (0.6 + text_inches(names, 32))), 1)
            figure.set_figheight(figure.get_figheight() + 0.3 + 0.2 * (len(names) // across + 1))
            legend(figure, handles, names, title, loc="outside lower center", ncols=across)
            return
        lines = sum(line_count(text, 32) for text in (*names, title))
        width, height = figure.get_size_inches()
        width += 0.6 + text_inches([*names, title], 32)
        figure.set_size_inches(width, max(height, 1.0 + 0.19 * lines))
        self.widened = True
        if len(self.axes) > self.columns:  # in a panel, a long legend would push the rows apart
            legend(figure, handles, names, title, loc="outside right center")
        else:
            legend(ax, handles, names, title, loc="upper left", bbox_to_anchor=(1.01, 1))

    def color_legend(self, series: Split) -> None:
        """Name the colours of some series of points, if there are several."""
        if series.size > 1:
            self.legend(dots(series.size), series.names(), series.title)

    def note(self, *notes: str) -> None:
        """Say above the panels what a reader must know to read them."""
        text = " ".join(filter(None, notes))
        if text and self.own:
            figure = self.axes[0].figure
            text = textwrap.fill(text, int(figure.get_figwidth() * 14))
            figure.set_figheight(figure.get_figheight() + 0.2 * (1 + text.count("\n")))
            figure.suptitle(text, fontsize="small", color=GREY, **AS_TYPED)
        elif text:
            ax = self.axes[0]
            lines = [wrapped(text, 60), ax.get_title()]
            ax.set_title("\n".join(lines).strip(), fontsize="small", **AS_TYPED)


def canvas(
    ax: Any,
    titles: Sequence[str],
    size: tuple[float, float] = (3.2, 2.8),
    *,
    margin: float = 0.0,
    columns: int | None = None,
    remedy: str = "Pass fewer rows of the table.",
    overlay: bool = False,
    **shared: bool,
) -> Canvas:
    """Return a panel for each title: those in `ax`, or a new grid with `margin` inches of names.

    Only an `overlay` may go on an Axes that holds one of our plots.
    """
    count = len(titles)
    if ax is not None:
        made = Canvas(_given_axes(ax, count, overlay), 1, own=False)
    elif count > MOST_PANELS:
        raise ArgumentError(
            f"This plot would have {count:,} panels; the most is {MOST_PANELS}. {remedy}"
        )
    else:
        columns = columns or (count if count <= 3 else math.ceil(math.sqrt(count)))
        rows = math.ceil(count / columns)
        width = max(size[0] * columns, 4.6) + margin + 0.5
        height = size[1] + 0.18 * (max(line_count(title, 36) for title in titles) - 1)
        figure = pyplot().figure(figsize=(width, height * rows + 0.6), layout="constrained")
        figure.get_layout_engine().set(w_pad=0.07, h_pad=0.06)
        axes = list(figure.subplots(rows, columns, squeeze=False, **shared).ravel())
        for spare in axes[count:]:
            spare.remove()
        for one in axes[max(count - columns, 0) : count]:
            one.tick_params(labelbottom=True)
        for one in axes[:count]:
            one.spines[["top", "right"]].set_visible(False)
        made = Canvas(axes[:count], columns, own=True)
    for one, title in zip(made.axes, titles, strict=True):
        describe(one, title=title)
    return made


def _given_axes(ax: Any, count: int, overlay: bool) -> list[Any]:
    """Check the user's Axes, and return them as a list."""
    axes = list(np.ravel(np.array(ax, dtype=object)))
    if not all(isinstance(one, pyplot().Axes) for one in axes):
        raise ArgumentTypeError(f"ax must be a matplotlib Axes; got {type(ax).__name__}.")
    if len(axes) != count:
        raise ArgumentError(
            f"This plot has {count} panels, but ax holds {len(axes)}. "
            "Pass a list with an Axes for each panel, or leave ax out."
        )
    if not overlay and any(m.get_gid() in _MARKS for one in axes for m in one.get_children()):
        raise ArgumentError(
            "ax holds a plot already, and this one would put its own names on those marks. "
            "To compare models, pass them together; to start again, call ax.clear()."
        )
    return axes
