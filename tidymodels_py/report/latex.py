"""Mend the LaTeX of great-tables, so that text is set as typed and a wide table fits the page."""

import re

#: pdfLaTeX stops at these signs, and sets | as a dash.
_SIGNS = {
    "|": r"\textbar{}",
    "≤": r"\ensuremath{\leq}",
    "≥": r"\ensuremath{\geq}",
    "≠": r"\ensuremath{\neq}",
    "\N{MINUS SIGN}": r"\ensuremath{-}",
}
#: LaTeX takes a line's first * or [ into the line break before it, and sets -- as a dash. The line
#: that declares the columns is matched too, so that it is left as it is.
_REREAD = re.compile(rf"^\\begin.*|^(?=[*\[])|[{''.join(_SIGNS)}]|(?<=-)(?=-)", re.MULTILINE)
_TABULAR = re.compile(
    r"\\begin\{tabular\*\}\{\\linewidth\}\{@\{\\extracolsep\{\\fill\}\}(.*)\\end\{tabular\*\}",
    re.DOTALL,
)
_NOTES = r"\begin{minipage}{\linewidth}"
#: The letters that surely fit on a line of an article, and those that a gap between columns takes.
_LINE, _GAP = 60, 2


def mended(latex: str) -> str:
    """Return a table whose text is kept as typed, and which shrinks if it is too wide."""
    latex = _TABULAR.sub(_fitted, latex).replace(_NOTES, rf"{_NOTES}\raggedright\footnotesize")
    return _REREAD.sub(lambda match: _SIGNS.get(match[0], match[0] or "{}"), latex)


def _fitted(tabular: re.Match[str]) -> str:
    lines = re.sub(r"\\\w+\{\}", "x", tabular[1]).splitlines()  # a command sets one letter
    rows = [line.split(" & ") for line in lines if " & " in line]
    if sum(max(map(len, cells)) + _GAP for cells in zip(*rows, strict=False)) <= _LINE:
        return tabular[0]
    return (
        "\\resizebox{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}{!}{%\n"
        f"\\begin{{tabular}}{{{tabular[1]}\\end{{tabular}}}}\n"
    )
