"""One figure of diagnostics for any model."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from ..bootstrapping.result import Bootstrap
from ..captions import split, value_text
from ..cross_validation.result import CrossValidation
from ..diagnostics.binned_residuals import binned_residuals
from ..display.models import read_once
from ..errors import check_count, public
from .binned import binned_table, draw_binned
from .canvas import COLORS, Canvas, canvas, describe, pyplot
from .classes import Classified, has_classes
from .coefficients import plot_coefficients
from .comparison import plot_comparison
from .confusion import MOST_GRIDS, by_formula, draw_confusion, grid_size
from .inputs import shares, status_note
from .residuals import residual_panels
from .roc import draw_roc

if TYPE_CHECKING:
    from matplotlib.figure import Figure, SubFigure


@public
def autoplot(model: object, *, label: Hashable = None, n_labels: int = 3) -> "Figure | SubFigure":
    """Draw the usual diagnostics of a model, and return the Figure.

    A linear model or GLM gets the panels of R's ``plot(model)``: residuals against fitted values,
    a normal Q-Q plot, scale-location, and residuals against leverage with contours of Cook's
    distance. A model of a binary outcome or of classes gets binned residuals for each level, ROC
    curves and the confusion matrix. A Cox model gets its martingale residuals against the linear
    predictor and each numeric predictor, and each coefficient's scaled Schoenfeld residuals over
    time. A cross-validation gets `plot_comparison`, and a bootstrap `plot_coefficients`.

    Parameters
    ----------
    model : statsmodels result, Fit, Batch, cross-validation or bootstrap
        A batch's fits share the panels.
    label : str, optional
        The column that names the most extreme rows; by default the index.
    n_labels : int
        How many rows are named in each panel.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> figure = tm.autoplot(tm.fit(tm.datasets.mtcars(), "mpg ~ wt"), label="model")
    >>> [ax.get_title() for ax in figure.axes]
    ['Residuals against fitted', 'Normal Q-Q', 'Scale-location', 'Residuals against leverage']
    """
    check_count("n_labels", n_labels, 0)
    model = read_once(model, "autoplot")
    pyplot()  # before the work, in case it is missing
    if isinstance(model, CrossValidation):
        return plot_comparison(model).figure
    if isinstance(model, Bootstrap):
        return plot_coefficients(model).figure
    # A GEE's rows are not independent, so bands for its binned residuals would be too narrow.
    if has_classes(model) and all(
        p.fits.model_type.has_independent_residuals for p in model.by_formula
    ):
        return _class_panels(model)
    return residual_panels(model, label, n_labels)


def _class_panels(model: Any) -> Any:
    rows = Classified.read(model, "autoplot")
    binned = binned_table(binned_residuals(model))
    names = split(binned, ["y_level"]).names()
    titles = [f"Binned residuals: {name}" if name else "Binned residuals" for name in names]
    width, height = grid_size([value_text(level) for level in rows.levels], most=4.4)
    size = max(width, 4.0), max(height, 3.7)
    remedy = "Draw plot_roc() and plot_confusion() alone."
    formulas = by_formula(counts := rows.confusion())
    matrices = formulas.names() if formulas.size <= MOST_GRIDS else []
    made = canvas(None, [*titles, "ROC", *matrices], size, remedy=remedy)
    panels, (roc, *grids) = made.axes[: len(titles)], made.axes[len(titles) :]
    for panel in panels[1:]:
        panel.sharey(panels[0])
    along = "Predicted probability"
    draw_binned(Canvas(panels, min(len(panels), made.columns), own=True), binned, along)
    for panel in panels:
        describe(panel, along)
    draw_roc(Canvas([roc], 1, own=False), rows.roc(), most=len(COLORS))
    for grid, title, own in zip(grids, matrices, shares(formulas), strict=False):
        draw_confusion(grid, counts.iloc[own], title, rows.outcome)
    made.note(status_note(model), "" if matrices else "Too many formulas for confusion matrices.")
    return roc.figure
