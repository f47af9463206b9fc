"""Compile an expression: give its operators R's meaning, and find what it learns from the data."""

import ast
import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from types import CodeType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import FormulaError
from . import functions
from .bins import BINS
from .learned import LEARNED, SUMMARIES, summary
from .marks import MARKERS, unmarked
from .operators import OPERATORS
from .own_functions import call_own
from .scope import Scope
from .splines import BATCHED, SPLINES

_COLUMN = re.compile(r"_\d+")
MODULES = ("np", "numpy", "pd")
# R's short names of contrasts that are functions anywhere but in C().
_CONTRASTS = ("sum", "poly")


def _summary_of_one(how: str) -> Callable[..., Any]:
    def summarise(x: Any, *others: Any) -> Any:
        if others:
            raise ValueError(f"{how} summarises one column; pmin and pmax compare row by row")
        return getattr(pd.Series(x), how)()

    return summarise


_ONE_GROUP: dict[str, Any] = {
    **{name: _summary_of_one(how) for name, how in SUMMARIES.items()},
    "quantile": lambda x, probs=(0, 0.25, 0.5, 0.75, 1): pd.Series(x).quantile(probs),
    "IQR": lambda x: np.ptp(pd.Series(x).quantile([0.25, 0.75]).to_numpy()),
}
NAMESPACE: dict[str, Any] = {
    **functions.FUNCTIONS,
    **functions.CONSTANTS,
    **OPERATORS,
    **LEARNED,
    **SPLINES,
    **BINS,
    **_ONE_GROUP,
    "_unmarked": unmarked,
    "_summary": summary,
    "_call_own": call_own,
    "_columns": functions.pick_columns,
}
KNOWN_NAMES = frozenset({n for n in NAMESPACE if n[0] != "_"} | {*functions.CONTRASTS})
FUNCTION_NAMES = sorted(
    {*functions.R_SPELLINGS, *KNOWN_NAMES} - {*functions.CONSTANTS, *functions.R_SPELLINGS.values()}
)


@dataclass
class Compared:
    """What a column is compared with: values that are spelled out, and the names of others."""

    constants: list[Any] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    #: It is asked which is less, not only whether they are equal.
    ranked: bool = False


class Program(NamedTuple):
    """Compiled code in which the columns are ``_0``, ``_1`` and so on.

    The caller's own values are ``_own0`` and so on, or ``_list0`` if they are sequences.
    """

    code: CodeType
    #: It only marks one column as categorical, so that column's values need not be passed.
    marks_column: bool
    learns: bool
    #: It has to run once for each group.
    per_group: bool
    #: The columns, by position, without which a row has no value.
    needs: tuple[int, ...]
    #: It reads neighbouring rows, so it must run before incomplete ones are left out.
    in_order: bool
    compared: dict[int, Compared]

    def run(self, columns: list[Any], own: dict[str, Any], scope: Scope | None = None) -> Any:
        """Evaluate the code. Only the formula's own text is code; the columns are values."""
        names = {f"_{i}": column for i, column in enumerate(columns)}
        names.update(NAMESPACE, _scope=scope, **own)
        if contrasts := set(self.code.co_names).intersection(functions.CONTRASTS):
            import patsy

            names.update({name: getattr(patsy, name) for name in contrasts})
        return eval(self.code, names)


def _call(function: str, *args: ast.expr) -> ast.Call:
    return ast.Call(ast.parse(function, mode="eval").body, list(args), [])


def _is_column(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and bool(_COLUMN.fullmatch(node.id))


def _uses_column(node: ast.AST) -> bool:
    return any(map(_is_column, ast.walk(node)))


def _name(node: ast.AST) -> str:
    return getattr(node, "id", None) or getattr(node, "attr", "")


def _is_own_list(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and node.id.startswith("_list")


def _in_module(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and getattr(node.value, "id", "") in MODULES


def _is_row_attribute(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and (
        node.attr in functions.ROW_METHODS or _name(node.value) in ("str", "dt")
    )


def _has_plain_options(call: ast.Call) -> bool:
    """Return whether only a call's first argument reads a column, so that groups share the rest."""
    return bool(call.args) and not any(map(_uses_column, [*call.args[1:], *call.keywords]))


def _lists_breaks(call: ast.Call) -> bool:
    """Return whether a call of ``cut`` spells its breaks out."""
    given = [*call.args[1:2], *(k.value for k in call.keywords if k.arg in ("bins", "breaks"))]
    parts = [part for argument in given for part in ast.walk(argument)]
    listed = any(isinstance(part, ast.List | ast.Tuple | ast.Call) for part in parts)
    return (listed or any(map(_is_own_list, given))) and not any(map(_is_column, parts))


def _spares_arguments(call: ast.Call, spared: bool) -> bool:
    """Return whether a gap in an argument does no harm, given whether one in the result does."""
    name = _name(call.func)
    summarises = name in _ONE_GROUP and not _in_module(call.func)
    if summarises or (name in ("pmin", "pmax") and call.keywords):
        return True
    if isinstance(call.func, ast.Name):
        return spared and (name in functions.FUNCTIONS or name in LEARNED)
    return spared and name in functions.KEEP_GAPS


def _needed(node: ast.AST, spared: bool = False) -> set[str]:
    """Return the columns in which a gap must leave the row out before the code runs.

    As in R, a gap does no harm in a summary, in the branch not taken, or beside a condition that
    decides. Such a column is `spared`, unless it passes through code that might take a gap for a
    value.
    """
    if _is_column(node):
        return set() if spared else {_name(node)}
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Call):
        name = _name(node.func)
        if name == "ifelse" or (name == "where" and _in_module(node.func)):
            test = node.args[0] if node.args else None
            return set().union(*(_needed(c, spared or c is not test) for c in children))
        spared = _spares_arguments(node, spared)
    elif isinstance(node, ast.Attribute):
        spared &= node.attr in functions.KEEP_GAPS
    elif isinstance(node, ast.Compare):
        spared |= isinstance(node.ops[0], ast.In | ast.NotIn)
    else:
        spared |= isinstance(node, ast.BoolOp)
    return set().union(*(_needed(child, spared) for child in children))


def _compared(tree: ast.AST) -> dict[int, Compared]:
    """Return the columns, by position, that stand as they are on one side of a comparison."""
    found: dict[int, Compared] = {}
    for node in ast.walk(tree):
        if not isinstance(node, ast.Compare):
            continue
        for column in filter(_is_column, (node.left, *node.comparators)):
            own = found.setdefault(int(_name(column)[1:]), Compared())
            own.ranked |= isinstance(node.ops[0], ast.Lt | ast.LtE | ast.Gt | ast.GtE)
            own.constants += [c.value for c in ast.walk(node) if isinstance(c, ast.Constant)]
            own.names.update(map(_name, ast.walk(node)))
    return found


def _read_r_arguments(call: ast.Call) -> None:
    """Refuse the arguments that write to a column, and translate those that only R has."""
    name = _name(call.func)
    if any(keyword.arg in ("inplace", "out") for keyword in call.keywords):
        raise FormulaError("a term cannot write to its columns; leave out inplace= and out=")
    if name in _ONE_GROUP:  # a summary always skips gaps
        call.keywords = [keyword for keyword in call.keywords if keyword.arg != "na_rm"]
    if name == "C" and len(call.args) > 1 and _name(call.args[1]) in _CONTRASTS:
        call.args[1] = ast.Name(_name(call.args[1]).title(), ast.Load())


def _numpy_row_call(call: ast.Call) -> ast.expr:
    """Rewrite a call of a NumPy function that works element by element."""
    name = _name(call.func)
    # NumPy would take a further argument as the place for its result.
    if len(call.args) != (wanted := vars(np)[name].nin) or call.keywords:
        count = "one argument" if wanted == 1 else f"{wanted} arguments"
        raise FormulaError(f"np.{name} takes {count} here")
    call.args = [_call("_number", arg) for arg in call.args]
    return call


def _summarised(call: ast.Call) -> ast.expr | None:
    """Return the x of ``mean(x)``, ``x.mean()`` or ``np.mean(x)``, or None for any other call."""
    function, name = call.func, _name(call.func)
    if name not in SUMMARIES or call.keywords:
        return None
    if _in_module(function):
        if name in ("std", "var"):  # NumPy's divide by n
            return None
    elif isinstance(function, ast.Attribute):
        return None if call.args else function.value
    return call.args[0] if len(call.args) == 1 else None


class _Rewriter(ast.NodeTransformer):
    """Gives operators R's meaning, and hands each call that learns its place in the memory."""

    def __init__(self, per_group: bool) -> None:
        self.per_group = per_group
        self.keys = 0

    def scope(self) -> ast.expr:
        self.keys += 1
        return _call("_scope.at", ast.Constant(self.keys))

    def unknown(self, node: ast.expr) -> ast.expr:
        if not _uses_column(node):
            return node
        self.per_group = True
        compute = ast.Lambda(ast.arguments([], [], None, [], [], None, []), node)
        return ast.Call(ast.Attribute(self.scope(), "unknown", ast.Load()), [compute], [])

    def own_call(self, node: ast.Call) -> ast.expr:
        """Rewrite a call of one of the caller's functions."""
        arguments = [*enumerate(node.args), *((k.arg, k.value) for k in node.keywords)]
        of_rows: Any = tuple(key for key, value in arguments if _uses_column(value))
        if of_rows:
            self.per_group = True
            node.args[:0] = [self.scope(), node.func, ast.Constant(of_rows)]
            node.func = ast.Name("_call_own", ast.Load())
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        if _uses_column(node) and (_is_own_list(node.left) or _is_own_list(node.right)):
            raise FormulaError("a list of yours cannot be lined up with the rows; make it a column")
        left, right = (_call("_number", self.visit(side)) for side in (node.left, node.right))
        return ast.BinOp(left, node.op, right)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        return _call(
            "_and" if isinstance(node.op, ast.And) else "_or", *map(self.visit, node.values)
        )

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        operand = self.visit(node.operand)
        if isinstance(node.op, ast.Not | ast.Invert):
            return _call("_not", operand)
        return ast.UnaryOp(node.op, _call("_number", operand) if _uses_column(operand) else operand)

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        # A middle operand is computed twice, so nesting chains would double the work each time.
        middle = (part for side in node.comparators[:-1] for part in ast.walk(side))
        if any(isinstance(part, ast.Compare) for part in middle):
            raise FormulaError("a comparison cannot stand in the middle of a < b < c; use &")
        sides = [_call("_unmarked", self.visit(side)) for side in (node.left, *node.comparators)]
        tests = [
            _call("_compare", ast.Constant(type(op).__name__), left, right)
            for op, left, right in zip(node.ops, sides, sides[1:], strict=False)
        ]
        return tests[0] if len(tests) == 1 else _call("_and", *tests)

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        of_text = _name(node.value) == "str"
        self.generic_visit(node)
        index = getattr(node.slice, "elts", None)
        if index and _name(index[0]) == "_all_rows":
            return _call("_columns", node.value, *index[1:])
        return node if of_text else self.unknown(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        by_row = _is_row_attribute(node)
        self.generic_visit(node)
        return node if by_row else self.unknown(node)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        function, name = node.func, _name(node.func)
        by_row = _is_row_attribute(function)
        fixed_bins = name == "cut" and _lists_breaks(node)
        _read_r_arguments(node)
        node.args = [self.visit(arg) for arg in node.args]
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        if name.startswith("_own"):
            return self.own_call(node)
        if name in ("cut", "qcut"):
            return self.binning(node, fixed_bins)
        if _in_module(function):
            if name == "where":
                return _call("ifelse", *node.args)
            if functions.is_numpy_row_function(name):
                return _numpy_row_call(node)
        elif isinstance(function, ast.Attribute):
            function.value = self.visit(function.value)
        elif name in LEARNED or name in SPLINES:
            self.per_group |= name in SPLINES and not (name in BATCHED and _has_plain_options(node))
            node.args.insert(0, self.scope())
            return node
        else:
            by_row = name in functions.FUNCTIONS
        return self.other_call(node, by_row)

    def other_call(self, node: ast.Call, by_row: bool) -> ast.expr:
        """Rewrite a summary for all groups at once, or else mark what is not known to go by row."""
        summarised = _summarised(node)
        if summarised is not None and not self.per_group:
            how = ast.Constant(SUMMARIES[_name(node.func)])
            return _call("_summary", how, self.scope(), summarised)
        return node if by_row else self.unknown(node)

    def binning(self, node: ast.Call, fixed: bool) -> ast.expr:
        if _in_module(node.func):
            if fixed:
                return node
            node.func = ast.Name(f"_{_name(node.func)}", ast.Load())
        self.per_group |= not fixed and not (_name(node.func) == "cut" and _has_plain_options(node))
        node.args.insert(0, ast.Constant(None) if fixed else self.scope())
        return node


@functools.lru_cache(maxsize=4096)
def compiled(source: str) -> Program:
    """Compile Python source that the translator wrote from a formula's tokens."""
    tree = ast.parse(source, mode="eval")
    names = set(map(_name, ast.walk(tree)))
    in_order = bool(names & functions.IN_ORDER)
    needed = set() if in_order or names & functions.SEE_GAPS else _needed(tree)
    needs = tuple(sorted(int(name[1:]) for name in needed))
    inner = tree.body
    while isinstance(inner, ast.Call) and inner.args and _name(inner.func) in MARKERS:
        inner = inner.args[0]
    alone = sum(map(_is_column, ast.walk(tree))) == 1
    marks_column = inner is not tree.body and _is_column(inner) and alone
    compared = _compared(tree)
    rewriter = _Rewriter(per_group=False)
    tree = rewriter.visit(tree)
    if rewriter.per_group:  # on one group, a summary can be the plain number that code expects
        tree = _Rewriter(per_group=True).visit(ast.parse(source, mode="eval"))
    code = compile(ast.fix_missing_locations(tree), "<formula>", "eval")
    learns = rewriter.keys > 0
    return Program(code, marks_column, learns, rewriter.per_group, needs, in_order, compared)
