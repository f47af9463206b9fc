"""One row for each fit."""

from typing import Any

import numpy as np
import pandas as pd

from ..adapters import Adapter, adapted
from ..fitting.fitted import warn_of_different_rows, warn_of_unlike_restrictions
from ..fitting.result_index import TableRows
from .dispatch import generic
from .own_tables import own_table


@generic
def glance(model: object, **options: Any) -> pd.DataFrame:
    """Return a model's summary statistics, one row a fit, as R's ``broom::glance`` does.

    Parameters
    ----------
    model : Fit, Batch, another library's result, or a list, dict or Series of them
        The models that `tidy` takes, and single tests. ``@glance.register`` adds other types.
    **options
        Those that only one type of object has.

    Returns
    -------
    DataFrame
        The columns that the kind of model has, then ``fit_status`` and ``fit_message``.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> model = tm.fit(tm.datasets.mtcars(), "mpg ~ wt")
    >>> tm.glance(model)[["r_squared", "aic", "nobs", "fit_status"]].round(3)
       r_squared      aic  nobs fit_status
    0      0.753  166.029    32         ok
    """
    model = adapted(model, "glance")
    if isinstance(model, Adapter):
        return own_table(model, "glance", options=options)
    warn_of_different_rows(model.uneven)
    warn_of_unlike_restrictions(model.by_formula)
    sections = []
    for fits, formula, group in model.stacks():
        if fits.model_type.glance_reads_rows:
            formulas = [model.by_formula[position] for position in np.unique(formula)]
            values = fits.model_type.glance_with_rows(fits, formulas)
        else:
            values = fits.model_type.glance(fits)
        columns = {name: np.atleast_1d(own) for name, own in values.items()}
        sections.append(TableRows(formula, group, columns))
    return model.table(sections, with_status=True)
