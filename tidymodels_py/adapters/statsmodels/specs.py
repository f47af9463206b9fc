"""One view of the design of a statsmodels formula, whether patsy or formulaic made it."""

import ast
import functools
import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...arrays import Floats
from .splines import extended_bs, extended_design

_QUOTED = re.compile(r"""\bQ\(("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')\)""")
_ROW_FUNCTIONS = re.compile(r"(?<![\w.])(I|np\.(log|log2|log10|log1p|exp|sqrt))\(")
_ARITHMETIC = (ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.Constant, ast.Load)


def clean_name(name: Any) -> str:
    """Replace ``Q("a b")`` with the column's own name."""
    text = str(name)
    return _QUOTED.sub(lambda match: ast.literal_eval(match[1]), text) if "Q(" in text else text


def level_named(text: str) -> Any:
    """Return the level that statsmodels turned into this text."""
    if text in ("True", "False"):
        return text == "True"
    return int(float(text)) if re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.0)?", text) else text


class SpecTerm(NamedTuple):
    """A term's variables, as code, and its columns in the spec."""

    variables: tuple[str, ...]
    columns: range


@functools.lru_cache(maxsize=1024)
def _written_order(formula: str) -> dict[frozenset[str], int]:
    from patsy import ModelDesc

    terms = ModelDesc.from_formula(formula).rhs_termlist
    return {frozenset(f.name() for f in term.factors): i for i, term in enumerate(terms)}


class Spec:
    """Wraps a patsy ``DesignInfo`` or a formulaic ``ModelSpec``."""

    def __init__(self, source: Any, formula: Any) -> None:
        self.source, self.formula = source, formula
        self.is_patsy = type(source).__module__.startswith("patsy")
        self.column_names = list(source.column_names)
        factors = source.factor_infos if self.is_patsy else ()
        #: By label, the variables of a callable model's formula, which our own evaluator computes.
        self.own_variables = {f.name(): f for f in factors if hasattr(f, "on_new_rows")}

    @classmethod
    def of(cls, model: Any) -> "Spec | None":
        """Return the spec of a model made from a formula, else None."""
        data = vars(model.data)
        source = data.get("model_spec") or data.get("design_info")
        for name in ("model_spec_linear", "design_info_linear"):  # a GAM's, without the smooths
            source = getattr(model, name, source)
        return None if source is None or "frame" not in data else cls(source, data.get("formula"))

    def terms(self) -> list[SpecTerm]:
        """Return the terms in R's order: as written, main effects first."""
        terms = []
        for term, where in self.source.term_slices.items():
            codes = [f.name() if self.is_patsy else f.expr for f in term.factors]
            terms.append(
                SpecTerm(tuple(c for c in codes if c != "1"), range(where.start, where.stop))
            )
        # patsy moves categorical terms to the front, so only then is the formula read again.
        if self.own_variables:
            written = next(iter(self.own_variables.values())).reading.formula.right.terms
            order = {frozenset(v.label for v in term): i for i, term in enumerate(written)}
            terms.sort(key=lambda term: order.get(frozenset(term.variables), 0))
        elif self.is_patsy and isinstance(self.formula, str) and self.levels():
            order = _written_order(self.formula)
            terms.sort(key=lambda term: order.get(frozenset(term.variables), 0))
        return sorted(terms, key=lambda term: len(term.variables))

    def levels(self) -> dict[str, list[Any]]:
        """Return the levels of each categorical variable, by its code."""
        if self.is_patsy:
            infos = self.source.factor_infos.items()
            return {f.name(): list(i.categories) for f, i in infos if i.type == "categorical"}
        states = self.source.encoder_state.items()
        return {code: list(s["categories"]) for code, (_, s) in states if "categories" in s}

    def spelled(self, levels: list[Any]) -> list[str]:
        """Return levels as the engine writes them in a column's name."""
        return [repr(v) if self.is_patsy and not isinstance(v, str) else str(v) for v in levels]

    def build(self, frame: pd.DataFrame) -> Floats:
        """Return the design matrix of complete rows."""
        if self.is_patsy:
            from patsy import NAAction, build_design_matrices

            if self.own_variables:
                return np.asarray(build_design_matrices([self.source], frame)[0])
            # The contrasts are fixed by now, and C() would hide a categorical from the fast path.
            names = {"C": lambda values, *_, **__: values, **dict(frame.items())}
            source, keep = extended_design(self.source), NAAction(NA_types=[])
            return np.asarray(build_design_matrices([source], names, NA_action=keep)[0])
        # formulaic forgets the names of the fit.
        context = {"np": np, "pd": pd, "bs": extended_bs()}
        matrix = self.source.get_model_matrix(frame, context=context, na_action="ignore")
        return np.asarray(matrix, dtype=float)


def is_row_by_row(code: str, columns: list[str]) -> bool:
    """Return whether a variable is plainly arithmetic on each row's own values of some columns."""
    try:
        tree = ast.parse(_ROW_FUNCTIONS.sub("(", code), mode="eval")
    except SyntaxError:
        return False
    return all(
        node.id in columns if isinstance(node, ast.Name) else isinstance(node, _ARITHMETIC)
        for node in ast.walk(tree.body)
    )


def columns_in(code: str, names: Any) -> tuple[list[str], bool]:
    """Return the columns that a variable's code uses, and whether it is one, or a factor of it."""
    if code in names:
        return [code], True
    source = re.sub(r"`([^`]*)`", lambda match: f"Q({match[1]!r})", code)
    try:
        tree = ast.parse(source.strip("{} "), mode="eval")
    except SyntaxError:
        return [], False
    called = {id(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
    found = [ast.literal_eval(match[1]) for match in _QUOTED.finditer(source)]
    found += [n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and id(n) not in called]
    used = [name for name in dict.fromkeys(found) if name in names]
    simple = _QUOTED.sub("x", source)
    return used, len(used) == 1 and bool(re.fullmatch(r"x|(C|factor)\(\w+(,.*)?\)", simple))
