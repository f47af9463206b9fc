"""Record which columns of a table tell apart estimates that come from the same rows.

Their values cannot show it: a date may be a window's end, or the key of a group.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

#: A window's last value of its order; a bootstrap's replicate; and what was asked of one fit, such
#: as a level, a new row or the arm of a survival curve.
WINDOW, REPLICATE, ASKED = "window", "replicate", "asked"
_RECORD = "roles"


def roles_of(table: pd.DataFrame) -> dict[Any, str]:
    """Return the role of each column that has one."""
    record = table.attrs.get(_RECORD)
    return {name: record[str(name)] for name in table if str(name) in record} if record else {}


def with_roles(
    table: pd.DataFrame, roles: Mapping[Any, str], asked: Iterable[Any] = ()
) -> pd.DataFrame:
    """Add roles to a table's ``attrs``, in place. The names are text, as Parquet needs."""
    if roles := {**dict.fromkeys(asked, ASKED), **roles}:
        added = {str(name): role for name, role in roles.items()}
        table.attrs[_RECORD] = table.attrs.get(_RECORD, {}) | added
    return table
