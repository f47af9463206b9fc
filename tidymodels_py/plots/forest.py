"""Draw estimates as a forest: in named lines, with columns of text beside them, or ranked."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, Bools, Floats, Ints
from ..captions import Split
from .callouts import call_out
from .canvas import AS_TYPED, COLORS, Canvas, canvas, dots, rule, text_inches
from .inputs import shares
from .marks import FEW_ROWS, dodged, guide_rows, intervals, name_rows, rows_height
from .scales import Estimates, ratio_ticks

_REMEDY = "Choose some terms with terms=."
#: In points: the type beside a forest, the width of a letter of it, and the gap between columns.
_TYPE, _LETTER, _GAP = 9, 5.2, 12


class Lines(NamedTuple):
    """The line of the forest that each row is drawn on, and the lines' names."""

    codes: Ints
    names: list[str]
    #: The lines whose names head those below them.
    headings: Sequence[int] = ()


class Beside(NamedTuple):
    """A column of text: each row's, or "", on its own line or on some other `line`."""

    heading: str
    texts: Sequence[str]
    line: Ints | None = None

    @property
    def points(self) -> float:
        """The width that it needs."""
        return _GAP + _LETTER * max(1.15 * _longest(self.heading.split("\n")), _longest(self.texts))


def _longest(texts: Sequence[str]) -> int:
    return max(map(len, texts), default=0)


@dataclass
class Forest:
    """Estimates, divided into `panels`. Those that are `pooled` sum the others up."""

    values: Estimates
    panels: Split
    titles: list[str]
    pooled: Bools
    beside: list[Beside] = field(default_factory=list)

    def in_lines(self, lines: Lines, series: Split, ax: Any, one_scale: bool) -> Canvas:
        """Draw a named line for each term or fit, with a colour for each of the `series`."""
        names, inches = lines.names, sum(column.points for column in self.beside) / 72
        tall = rows_height(names, series.size)
        if self.beside:  # each estimate needs a line of type
            tall = max(tall, 0.8 + len(names) * (0.06 + 0.17 * series.size))
        made = canvas(
            ax,
            self.titles,
            (3.0 + inches, tall),
            margin=text_inches(names),
            columns=min(self.panels.size, 2) if self.beside else None,
            remedy=_REMEDY,
            sharex=one_scale,
            sharey=True,
        )
        for panel, rows in zip(made.axes, shares(self.panels), strict=True):
            span = (self.values if one_scale else self.values.take(rows)).span()
            _scale(panel, self.values, span)
            for i in range(series.size):
                own = rows[series.codes[rows] == i]
                height = self._height(lines.codes[own], i, series.size)
                single, pooled = ~self.pooled[own], self.pooled[own]
                _draw(panel, height[single], self.values.take(own[single]), span, i)
                _diamonds(
                    panel, height[pooled], self.values.take(own[pooled]), span, i, series.size
                )
            name_rows(panel, names)
            guide_rows(panel, len(names))
            _embolden(panel, lines)
            self._write_beside(panel, rows, lines, series)
        if series.size > 1:
            title = "" if series.title == "name" else series.title
            made.legend(dots(series.size), series.names(), title, below=bool(self.beside))
        return made

    def _height(self, line: Array, series: Any, count: int) -> Floats:
        if self.beside:  # evenly, as their lines of type are
            return line + (series - (count - 1) / 2) / (count + 0.35)
        return dodged(line, series, count)

    def _write_beside(self, ax: Any, rows: Ints, lines: Lines, series: Split) -> None:
        style = {"textcoords": "offset points", "ha": "center", "fontsize": _TYPE, **AS_TYPED}
        start = 4.0
        for column in self.beside:
            middle, start = start + column.points / 2, start + column.points
            top = {"xycoords": "axes fraction", "va": "bottom", "fontweight": "bold"}
            ax.annotate(column.heading, (1, 1), (middle, 3), gid="heading", **top, **style)
            line = lines.codes if column.line is None else column.line
            heights = self._height(line[rows], series.codes[rows], series.size)
            for row, height in zip(rows, heights, strict=True):
                if column.texts[row]:
                    ax.annotate(
                        column.texts[row],
                        (1, height),
                        (middle, 0),
                        xycoords=ax.get_yaxis_transform(),
                        va="center",
                        color=COLORS[series.codes[row]] if series.size > 1 else None,
                        gid="beside",
                        **style,
                    )

    def ranked(self, fits: Split, ax: Any) -> tuple[Canvas, bool]:
        """Draw each panel's fits in order of their estimates; say if a finite interval was cut."""
        made, cut = canvas(ax, self.titles, (3.2, 2.8), remedy=_REMEDY), False
        for panel, rows in zip(made.axes, shares(self.panels), strict=True):
            pooled, rows = self.values.take(rows[self.pooled[rows]]), rows[~self.pooled[rows]]
            own = self.values.take(rows)
            span, whole = own.trimmed().span(), own.span()
            cut |= bool(span[0] > whole[0] or span[1] < whole[1])
            _scale(panel, own, span)
            if made.own:  # nothing lies above ranks, so the title's place need not be searched for
                panel.set_title("", loc="left", y=1)
            _draw_ranked(panel, own, fits.codes[rows], fits, span)
            if len(pooled.value) and pooled.ends is not None:
                look = {"color": COLORS[1], "zorder": 2.5, "gid": "pooled"}
                panel.axvspan(*pooled.ends[:, 0], alpha=0.25, linewidth=0, **look)
                panel.axvline(pooled.value[0], linewidth=1, **look)
        made.describe(None, "Rank of the fit")
        return made, cut


def _embolden(ax: Any, lines: Lines) -> None:
    headings = set(lines.headings)
    for at, label in zip(ax.get_yticks(), ax.get_yticklabels(), strict=False):
        if at in headings:
            label.set_fontweight("bold")


def _draw_ranked(ax: Any, values: Estimates, fit: Ints, fits: Split, span: Floats) -> None:
    order = np.argsort(values.value)[: (~np.isnan(values.value)).sum()]
    values, fit, rank = values.take(order), fit[order], np.arange(1.0, len(order) + 1)
    _draw(ax, rank, values, span)
    ax.locator_params(axis="y", integer=True)
    ax.update_datalim([(span[0], -0.05 * len(rank)), (span[0], 1.05 * len(rank))], updatex=False)
    ax.yaxis.set_major_formatter(lambda at, _: f"{at:,.0f}" if 0 <= at <= len(order) else "")
    if len(settled := np.flatnonzero(~values.unsettled & (values.direction == 0))):
        ends = np.unique(settled[[0, -1]])
        call_out(ax, values.value[ends], rank[ends], [fits.name(i, True) for i in fit[ends]])


def _scale(ax: Any, values: Estimates, span: Floats) -> None:
    if values.ratios:
        ratio_ticks(ax, span)
    else:
        ax.locator_params(axis="x", nbins=5)
    ax.set_xlim(*span)
    rule(ax, x=float(values.ratios))


def _diamonds(
    ax: Any, height: Floats, values: Estimates, span: Floats, series: int, count: int
) -> None:
    """Draw pooled estimates, each as wide as its interval."""
    for i, at in enumerate(height if values.ends is not None else ()):
        assert values.ends is not None
        (low, high), middle = np.clip(values.ends[:, i], *span), values.value[i]
        heights = at + np.array([0, 0.3, 0, -0.3]) / count
        ax.fill(
            [low, middle, high, middle], heights, color=COLORS[series], zorder=2.5, gid="pooled"
        )


def _draw(ax: Any, height: Array, values: Estimates, span: Floats, series: int = 0) -> None:
    """Draw estimates; what lies beyond the axis is drawn at its edge, and infinity as an arrow."""
    at, direction = np.clip(values.value, *span), values.direction
    ends = None if values.ends is None else np.clip(values.ends, *span)
    if ends is not None:
        ends[:, values.undetermined] = np.nan
    intervals(ax, height, np.where(direction == 0, at, np.nan), ends, series, values.unsettled)
    color, size = COLORS[series], 4 if len(at) > FEW_ROWS else 8
    # matplotlib's markers 4 and 5 are arrowheads, to the left and the right, placed by their tips.
    for side, marker in ((-1, 4), (1, 5)):
        if (own := direction == side).any():
            style = {"marker": marker, "ms": size, "ls": "", "clip_on": False}
            ax.plot(at[own], height[own], color=color, gid="infinite", **style)
    if values.undetermined.any():
        ax.hlines(height[values.undetermined], *span, color, ":", linewidth=1.2, gid="undetermined")
