"""One row for each fit."""

from typing import Any

import numpy as np
import pandas as pd

from ..adapters import as_model
from ..adapters.statsmodels.hypotheses import read_test, summarise_test
from ..fitting.fitted import BatchFits, TableRows, warn_of_different_rows
from ..tables.columns import make_table
from .dispatch import generic


@generic
def glance(model: Any) -> pd.DataFrame:
    """Return a model's summary statistics, one row a fit, as R's ``broom::glance`` does.

    Parameters
    ----------
    model : statsmodels result, Fit or Batch
        Or the result of a single test. ``@glance.register`` adds other types.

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
    if not isinstance(model, BatchFits) and (test := read_test(model)):
        return make_table(summarise_test(model, test))
    model = as_model(model, "glance")
    warn_of_different_rows(model.uneven)
    sections = []
    for fits, formula, group in model.stacks():
        columns = {name: np.atleast_1d(own) for name, own in fits.model_type.glance(fits).items()}
        sections.append(TableRows(formula, group, columns))
    return model.table(sections, with_status=True)
