"""Cook's distance by row."""

from collections.abc import Hashable

import numpy as np

from ..argument_types import Drawn, Where
from ..data.table import is_frame
from ..display.models import full_fit, read_once
from ..errors import UnsupportedModelError, check_count, public
from ..fitting.result_index import ResultIndex
from ..verbs.augment import augment
from .callouts import call_out, largest
from .canvas import GREY, ORANGE, canvas, rule
from .inputs import check_threshold, checked, counted, status_note
from .marks import cloud, clouds
from .rows import Augmented

MOST_STEMS = 1_000


def leverage_note(rows: Augmented) -> str:
    """Name the rows that a fit passes through whatever their outcome."""
    alone = np.flatnonzero(rows[".hat"] == 1) if ".hat" in rows.table else np.array([], int)
    if not len(alone):
        return ""
    names = ", ".join(rows.names(alone[:4])) + (", ..." if len(alone) > 4 else "")
    return f"Leverage 1, so no Cook's distance, in {counted(len(alone), 'row')}: {names}."


@public
def plot_cooks_distance(
    model: object,
    *,
    threshold: float = 0.5,
    label: Hashable = None,
    n_labels: int = 3,
    ax: Where = None,
) -> Drawn:
    """Draw each row's Cook's distance, and name the most influential rows.

    Parameters
    ----------
    model : statsmodels result, Fit, Batch or DataFrame
        A linear model or a GLM, or what `augment` returns for one.
    threshold : float
        A line is drawn here if a row comes within half of it, and up to 10 rows above it are
        named. 0.5 is the default of `sensitivity`.
    label : str, optional
        The column that names the rows; by default the index.
    n_labels : int
        How many of the largest distances are named even below the threshold.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
        Rows are placed by their position in the data, whatever the index.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> model = tm.fit(tm.datasets.mtcars(), "mpg ~ hp")
    >>> tm.plot_cooks_distance(model, label="model").texts[0].get_text()
    'Maserati Bora'
    """
    check_count("n_labels", n_labels, 0)
    check_threshold(threshold)
    table = model
    if not is_frame(model):
        table = augment(model := full_fit(read_once(model, "plot_cooks_distance")))
        if ".cooksd" not in table:
            raise UnsupportedModelError(
                "plot_cooks_distance() needs a linear model or a GLM; this model has no Cook's "
                "distance. For an outcome of classes, try model='one_vs_rest'."
            )
    rows = Augmented.read(checked(table, [".cooksd"], "augment"), model, label)
    distance = rows[".cooksd"]
    # A batch repeats the data for each formula.
    copies = model.shape[0] if isinstance(model, ResultIndex) else 1
    position = np.arange(len(distance), dtype=float) % (len(distance) // copies)
    made = canvas(ax, [""], (6.0, 3.2))
    panel = made.result
    if len(distance) <= MOST_STEMS:
        panel.vlines(position, 0, distance, color=GREY, linewidth=0.6, zorder=1)
    clouds(panel, position, distance, rows.series)
    above = distance > threshold
    if np.nanmax(distance) > threshold / 2:
        rule(panel, y=threshold)
    if above.any() and rows.series is None:
        cloud(panel, position[above], distance[above], ORANGE, gid="influential")
    panel.locator_params(axis="x", integer=True, nbins=6)
    panel.xaxis.set_major_formatter("{x:,.0f}")
    made.describe("Row position", "Cook's distance")
    top = largest(distance, max(n_labels, min(int(above.sum()), 10)))
    notes = [rows.explain(made), status_note(model), leverage_note(rows)]
    if above.sum() > len(top):
        notes.append(f"{above.sum():,} rows are above {threshold:g}; the largest are named.")
    made.note(*notes)
    call_out(panel, position[top], distance[top], rows.names(top))
    return panel
