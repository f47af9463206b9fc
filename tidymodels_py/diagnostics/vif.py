"""`vif`: how much each term's variance is inflated by the other terms."""

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats, diagonal, transposed
from ..callables.each_result import answered
from ..comparison.column_spans import dependencies
from ..comparison.statuses import Statuses, finished, listed_rows
from ..comparison.terms import present, term_labels, term_of_slot
from ..errors import FitWarning, public, warn
from ..fitting.fitted import BatchFits, FormulaFits
from ..solvers.newton import solve
from ..stats.coefficients import covariance_root


def _correlation(fitted: FormulaFits, slots: Bools) -> Floats:
    """Return the correlations of some estimates; one that is missing is correlated with none."""
    fits = fitted.fits
    # Only another library's result knows its own information.
    root = fits.root if fits.model_type.has_information else covariance_root(fits)
    cov = root[:, slots] @ transposed(root[:, slots])
    scale = diagonal(cov) ** -0.5
    correlation = np.nan_to_num(cov * scale[:, None] * scale[..., None], posinf=0, neginf=0)
    diagonal(correlation)[...] = 1
    return correlation


def _exactly_collinear(model: BatchFits, fitted: FormulaFits) -> Bools:
    """Return the (G, terms) terms that share a direction with other terms, or are constant."""
    design, aliased = fitted.design, fitted.fits.aliased_columns
    owner = design.term_of_column[:, None] == np.arange(len(design.terms))
    needs = dependencies(fitted, model.n_jobs)
    needs[:, : int(design.intercept)] = False
    needs &= design.term_of_column[:, None] != design.term_of_column
    involved = (needs.any(axis=1) | needs.any(axis=2)) @ owner
    return involved | ~(((design.slots >= 0) & ~aliased) @ owner)


def _inflation(model: BatchFits, fitted: FormulaFits) -> dict[str, Floats]:
    """Return (G, terms) columns, by Fox and Monette's (1992) ratio of determinants."""
    design, fits = fitted.design, fitted.fits
    slots = fits.layout.slopes(design.intercept)
    term, estimated = term_of_slot(design, fits)[slots], ~np.isnan(fits.coef[:, slots])
    correlation = _correlation(fitted, slots)
    inverse = solve(correlation, np.broadcast_to(np.eye(len(term)), correlation.shape))
    df, gvif = np.ones((2, len(fits), len(design.terms)))
    for t in range(design.intercept, len(design.terms)):
        own = np.flatnonzero(term == t)
        logs = (np.linalg.slogdet(m[:, own[:, None], own])[1] for m in (correlation, inverse))
        df[:, t], gvif[:, t] = estimated[:, own].sum(axis=1), np.exp(sum(logs))
    gvif = np.maximum(gvif, 1)
    if fitted.fits.aliased_columns.any():
        gvif[_exactly_collinear(model, fitted)] = np.inf
    return {"df": df, "gvif": gvif, "gvif_adjusted": gvif ** (0.5 / df)}


@public
def vif(model: object) -> pd.DataFrame:
    """Return each term's generalised variance inflation factor, as R's ``car::vif`` does.

    It measures the design, so a sandwich covariance does not change it.

    Parameters
    ----------
    model : statsmodels result, Fit or Batch
        Any regression model. A multinomial model's term covers all levels of the outcome.

    Returns
    -------
    DataFrame
        ``term df gvif gvif_adjusted fit_status fit_message``. With one degree of freedom ``gvif``
        is the usual factor. ``gvif_adjusted`` is ``gvif ** (1 / (2 * df))``, which can be compared
        across terms. Terms that are exactly collinear get infinity.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> model = tm.fit(tm.datasets.mtcars(), "mpg ~ wt + hp + factor(cyl)")
    >>> tm.vif(model)[["term", "df", "gvif"]].round(2)
              term  df  gvif
    0           wt   1  2.58
    1           hp   1  3.50
    2  factor(cyl)   2  5.11
    """
    return answered(model, "vif", _table)


def _table(model: BatchFits) -> pd.DataFrame:
    sections = []
    for position, fitted in enumerate(model.by_formula):
        design = fitted.design
        if not (design.intercept or fitted.fits.model_type.absorbs_intercept):
            warn(
                FitWarning,
                f"{design.formula[:200]!r} has no intercept, so its factors count the columns' "
                "means as collinearity.",
            )
        columns = {"term": term_labels(design, np.arange(len(design.terms)))}
        statuses = Statuses.side_by_side([Statuses.of(fitted.fits)])
        columns |= _inflation(model, fitted)  # type: ignore[arg-type]
        sections.append(listed_rows(model, position, present(design), columns, statuses))
    return finished(model, sections)
