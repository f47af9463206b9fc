"""The confusion matrix as a grid of shaded cells."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..argument_types import Drawn, Where
from ..captions import Split, key_columns, model_keys, split, value_text
from ..data.table import is_frame, numbers
from ..errors import ArgumentError, check_fraction, public
from .canvas import AS_TYPED, canvas, describe, text_inches, wrapped
from .classes import Classified
from .inputs import checked, shares, status_note
from .marks import FEW_ROWS, NAME_WIDTH, columns_height, name_columns, name_rows

_COLUMNS = ["truth", "predicted", "n"]
MOST_GRIDS = 9
MOST_WRITTEN = 15


@public
def plot_confusion(model: object, *, threshold: float | None = None, ax: Where = None) -> Drawn:
    """Draw a confusion matrix: counts, shaded by their share of the true class.

    Each group or formula has a panel. Over 9 groups are added up, within each formula.

    Parameters
    ----------
    model : statsmodels result, Fit, Batch, cross-validation or DataFrame
        A classifier predicts the rows it was fitted to, and a cross-validation its held-out rows.
        A table is what `confusion_matrix` returns.
    threshold : float, optional
        For a binary model, predict the event from this probability up. By default the most
        probable level is predicted.
    ax : Axes or list of Axes, optional
        Where to draw, one for each matrix.

    Returns
    -------
    Axes or Figure
        The Figure if there are several matrices.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> model = tm.fit(tm.datasets.titanic(), "Survived ~ Sex", family="binomial")
    >>> tm.plot_confusion(model).get_title()
    'Accuracy 78.7%'
    """
    rows = None
    if not is_frame(model):
        rows = Classified.read(model, "plot_confusion")
    if threshold is not None:
        check_fraction("threshold", threshold)
        if rows is None or len(rows.scores) > 1:
            raise ArgumentError("threshold needs a binary model; leave it out.")
    table = checked(
        model if rows is None else rows.confusion(threshold), _COLUMNS, "confusion_matrix"
    )
    fits = split(table, key_columns(table, _COLUMNS))
    panels = fits if fits.size <= MOST_GRIDS else by_formula(table)
    names = [value_text(level) for level in _levels(table)]
    titles = panels.names(True)
    width, height = grid_size(names)
    made = canvas(ax, titles, (width, height + 0.2 if any(titles) else height))
    for panel, own, title in zip(made.axes, shares(panels), titles, strict=True):
        draw_confusion(panel, table.iloc[own], title, "" if rows is None else rows.outcome)
    made.note("" if threshold is None else f"Threshold {threshold:g}.", status_note(model))
    return made.result


def by_formula(table: pd.DataFrame) -> Split:
    """Divide a table of `confusion_matrix` into the matrices that may be added up."""
    return split(table, model_keys(table))


def grid_size(names: Sequence[str], most: float = 9) -> tuple[float, float]:
    """Return the inches for a matrix of some levels, up to `most` a side, and for their names."""
    side = min(2.0 + 0.4 * len(names), most)
    return side + text_inches(names, NAME_WIDTH), side + columns_height(names)


def _levels(table: pd.DataFrame) -> pd.Index:
    both = [table[name].drop_duplicates().astype(object) for name in _COLUMNS[:2]]
    return pd.Index(pd.concat(both).dropna().unique())


def draw_confusion(ax: Any, table: pd.DataFrame, title: str, outcome: str) -> None:
    """Draw the sum of a table of `confusion_matrix`."""
    levels = _levels(table)
    size, names = len(levels), [value_text(level) for level in levels]
    truth, predicted = (levels.get_indexer(table[name].astype(object)) for name in _COLUMNS[:2])
    known = (truth >= 0) & (predicted >= 0)
    counts = np.bincount((truth * size + predicted)[known], numbers(table, "n")[known], size**2)
    counts = counts.reshape(size, size)
    share = np.nan_to_num(counts / counts.sum(axis=1, keepdims=True))
    ax.imshow(
        share, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest", gid="shares"
    )
    if size <= MOST_WRITTEN:
        for (i, j), count in np.ndenumerate(counts):
            text = f"{count:,.0f}" if count.is_integer() else f"{count:,.1f}"
            if size <= 6 and counts[i].any():
                text += f"\n{share[i, j]:.0%}"
            color, font = "white" if share[i, j] > 0.6 else "black", 10 if size <= 4 else 8
            ax.text(j, i, text, ha="center", va="center", color=color, fontsize=font)
    else:
        ax.figure.colorbar(ax.images[-1], ax=ax, shrink=0.6, label="Share of the true class")
    name_rows(ax, names, FEW_ROWS, NAME_WIDTH)
    name_columns(ax, names, FEW_ROWS)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    describe(ax, f"Predicted {outcome}".strip(), f"True {outcome}".strip())
    summed = split(table, key_columns(table, _COLUMNS))
    text = f"{wrapped(title, 36)}\nAccuracy {np.trace(counts) / counts.sum():.1%}"
    if summed.size > 1:
        text += f", over {summed.size:,} {'repeats' if list(summed.keys) == ['repeat'] else 'fits'}"
    ax.set_title(text.strip(), fontsize="medium", **AS_TYPED)
