"""Find the columns that a call uses, so that no others are read, converted or shuffled."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..errors import NotFoundError
from ..formula.environment import environment
from ..formula.expressions import Expression
from ..formula.parser import Parser
from ..formula.tokens import Token
from .table import is_frame, library_of


class _Mentions(Parser):
    """Notes every column that the formulas mention, also one that ``. - z`` only takes away."""

    def __init__(self, columns: Iterable[str], env: Any) -> None:
        super().__init__(columns, env=env)
        self.mentioned: set[str] = set()

    def variable(self, tokens: list[Token]) -> Expression:
        expression = super().variable(tokens)
        self.mentioned.update(expression.columns)
        return expression


def used_columns(
    columns: Sequence[Any], formulas: Sequence[str], options: Iterable[Mapping[str, Any]], env: Any
) -> list[Any]:
    """Return the columns that the formulas and some sets of the options of `fit` name."""
    named, subsets = list[Any](), list[str]()
    for own in options:
        for given in map(own.get, ("by", "weights", "offset", "cluster", "order")):
            named += given if isinstance(given, list | tuple) else [given]
        subsets += [own["subset"]] if isinstance(own.get("subset"), str) else []
    names = dict.fromkeys(map(str, columns))
    parser = _Mentions(names, environment([*formulas, *subsets], names, env))
    used = {str(name) for name in named if name is not None}
    # A wrong name is left for the usual check, which suggests the nearest of all the columns.
    if not used <= names.keys():
        return list(columns)
    try:
        for formula in formulas:
            parser.parse(formula, parts=True)
        for subset in subsets:
            parser.expression(subset)
    except NotFoundError:  # or it is a level of the index
        return list(columns)
    used |= parser.mentioned
    return [name for name in columns if str(name) in used]


def narrowed(data: Any, formulas: Sequence[str], options: dict[str, Any]) -> Any:
    """Return just the used columns of a Polars or PyArrow table, and other data as they are."""
    prepared = options.get("impute") is not None or options.get("preprocess") is not None
    if prepared or library_of(data) not in ("polars", "pyarrow") or not is_frame(data):
        return data
    if library_of(data) == "pyarrow":
        used = set(used_columns(data.column_names, formulas, [options], options.get("env")))
        return data.select([i for i, name in enumerate(data.column_names) if name in used])
    import polars as pl

    # By position, because Polars reads a name such as "^a.*$" as a pattern.
    names = data.collect_schema().names()
    used = set(used_columns(names, formulas, [options], options.get("env")))
    return data.select(pl.nth([i for i, name in enumerate(names) if name in used]))
