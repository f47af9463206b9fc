"""Refuse a comparison of text that is false by accident, as "dead " or "N/A" is with "dead"."""

import pandas as pd

from ..arrays import Bools
from ..data.labels import check_against
from ..data.table import Table
from ..data.text import check_ranked
from ..data.values import Coded
from ..formula.expressions import Expression


def check_comparisons(
    variable: Expression, table: Table, rows: Bools | None = None, trained: Table | None = None
) -> None:
    """Check the text columns that a variable compares. A gap's mark counts in `rows` only.

    For new rows, `trained` is the table of the fit, whose category dtypes vouch for them too.
    """
    if variable.source is None:
        return
    for position, compared in variable.program.compared.items():
        name, known = variable.columns[position], list(compared.constants)
        values = table.values(name)
        origin = getattr((trained or table).values(name), "origin", "")
        if origin != "text" or not isinstance(values, Coded):
            continue
        for key in compared.names.intersection(variable.own):
            own = variable.own[key]
            known += list(own) if pd.api.types.is_list_like(own) else [own]
        if compared.ranked:
            check_ranked(values)
        check_against(values, known, rows)
