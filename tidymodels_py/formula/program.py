"""Compile an expression: give its operators R's meaning, and find what it learns from the data."""

import ast
import functools
import re
from types import CodeType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import FormulaError
from . import functions
from .learned import LEARNED, SUMMARIES, summary
from .operators import OPERATORS
from .scope import Scope
from .splines import SPLINES

_COLUMN = re.compile(r"_\d+")
_MODULES = ("np", "numpy", "pd")
_ONE_GROUP = {
    **{name: lambda x, how=how: getattr(pd.Series(x), how)() for name, how in SUMMARIES.items()},
    "quantile": lambda x, probs: pd.Series(x).quantile(probs),
}
NAMESPACE: dict[str, Any] = {
    **functions.FUNCTIONS,
    **functions.CONSTANTS,
    **OPERATORS,
    **LEARNED,
    **SPLINES,
    **_ONE_GROUP,
    "_summary": summary,
}
KNOWN_NAMES = frozenset({n for n in NAMESPACE if n[0] != "_"} | {*functions.CONTRASTS})


class Program(NamedTuple):
    """Compiled code in which the columns are ``_0``, ``_1`` and so on."""

    code: CodeType
    #: It only marks one column as categorical, so that column's values need not be passed.
    marks_column: bool
    learns: bool
    #: It has to run once for each group.
    per_group: bool
    sees_gaps: bool
    #: It reads neighbouring rows, so it must run before incomplete ones are left out.
    in_order: bool

    def run(self, columns: list[Any], scope: Scope | None = None) -> Any:
        """Evaluate the code. Only the formula's own text is code; the columns are values."""
        names = {f"_{i}": column for i, column in enumerate(columns)}
        names.update(NAMESPACE, _scope=scope)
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


def _in_module(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and getattr(node.value, "id", "") in _MODULES


def _is_row_attribute(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and (
        node.attr in functions.ROW_METHODS or _name(node.value) in ("str", "dt")
    )


class _Rewriter(ast.NodeTransformer):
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

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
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
        sides = [self.visit(side) for side in (node.left, *node.comparators)]
        tests = [
            _call("_compare", ast.Constant(type(op).__name__), left, right)
            for op, left, right in zip(node.ops, sides, sides[1:], strict=False)
        ]
        return tests[0] if len(tests) == 1 else _call("_and", *tests)

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        of_text = _name(node.value) == "str"
        self.generic_visit(node)
        return node if of_text else self.unknown(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        by_row = _is_row_attribute(node)
        self.generic_visit(node)
        return node if by_row else self.unknown(node)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        function, name = node.func, _name(node.func)
        if any(keyword.arg in ("inplace", "out") for keyword in node.keywords):
            raise FormulaError("a term cannot write to its columns; leave out inplace= and out=")
        by_row = _is_row_attribute(function)
        breaks = [*node.args[1:2], *(k.value for k in node.keywords if k.arg in ("bins", "breaks"))]
        fixed_bins = name == "cut" and any(
            isinstance(arg, ast.List | ast.Tuple) or _name(getattr(arg, "func", arg)) == "c"
            for arg in breaks
        )
        if name in SUMMARIES or name == "quantile":  # rows with gaps never reach a summary
            node.keywords = [keyword for keyword in node.keywords if keyword.arg != "na_rm"]
        node.args = [self.visit(arg) for arg in node.args]
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        summarised = None
        if _in_module(function):
            if name == "where":
                return _call("ifelse", *node.args)
            if functions.is_numpy_row_function(name):
                # NumPy would take a further argument as the place for its result.
                if len(node.args) != (wanted := vars(np)[name].nin) or node.keywords:
                    raise FormulaError(f"np.{name} takes {wanted} argument{'s' * (wanted > 1)} here")
                node.args = [_call("_number", arg) for arg in node.args]
                return node
            if len(node.args) == 1 and name not in ("std", "var"):  # NumPy's divide by n
                summarised = node.args[0]
        elif isinstance(function, ast.Attribute):
            function.value = self.visit(function.value)
            summarised = None if node.args else function.value
        elif name in LEARNED or name in SPLINES:
            self.per_group |= name in SPLINES
            node.args.insert(0, self.scope())
            return node
        else:
            by_row = name in functions.FUNCTIONS and name != "cut"
            summarised = node.args[0] if len(node.args) == 1 else None
        if name in SUMMARIES and summarised and not node.keywords and not self.per_group:
            return _call("_summary", ast.Constant(SUMMARIES[name]), self.scope(), summarised)
        return node if by_row or fixed_bins else self.unknown(node)


@functools.lru_cache(maxsize=4096)
def compiled(source: str) -> Program:
    """Compile Python source that the translator wrote from a formula's tokens."""
    tree = ast.parse(source, mode="eval")
    names = set(map(_name, ast.walk(tree)))
    in_order = bool(names & functions.IN_ORDER)
    sees_gaps = in_order or bool(names & functions.SEE_GAPS)
    inner = tree.body
    while isinstance(inner, ast.Call) and inner.args and _name(inner.func) in functions.MARKERS:
        inner = inner.args[0]
    alone = sum(map(_is_column, ast.walk(tree))) == 1
    marks_column = inner is not tree.body and _is_column(inner) and alone
    rewriter = _Rewriter(per_group=False)
    tree = rewriter.visit(tree)
    if rewriter.per_group:  # on one group, a summary can be the plain number that code expects
        tree = _Rewriter(per_group=True).visit(ast.parse(source, mode="eval"))
    code = compile(ast.fix_missing_locations(tree), "<formula>", "eval")
    return Program(code, marks_column, rewriter.keys > 0, rewriter.per_group, sees_gaps, in_order)
