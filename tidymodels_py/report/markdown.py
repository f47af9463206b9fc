"""Write a table in Markdown, so that no dialect reads its text as marks."""

import re

from ..captions import import_extra
from .sheet import Sheet

#: Every dialect of Markdown takes a backslash before the first of these, and a code for the rest.
#: Brackets stay as they are, since MathJax reads \[ as mathematics; only a link is broken up.
_BACKSLASHED = re.compile(r"[\\`*_{}#]|(?<=\])\(")
_CODED = re.compile(r"[&|~$^@]|<(?![\d ])|(?<=\])[\[:]|(?<=\[)\[|(?<=-)-")
#: A paragraph that starts like this would be a list, or a rule.
_LIST_MARK = re.compile(r"^(?:[-+=:>]|\(?\w{1,4}[.)](?= ))")


def _code(match: re.Match[str]) -> str:
    return f"{match[0][:-1]}&#{ord(match[0][-1])};"


def _escaped(text: str) -> str:
    """Return text that Markdown leaves as it is."""
    marks = rf"({_BACKSLASHED.pattern})|{_CODED.pattern}"
    return re.sub(marks, lambda match: "\\" + match[1] if match[1] else _code(match), text.strip())


def markdown_file(sheet: Sheet) -> bytes:
    """Return the title, a table of pipes and the notes."""
    rows = []
    for line in sheet.lines():
        rows.append(cells := list(map(_escaped, line.cells)))
        if line.kind == "block" and cells[0]:
            cells[0] = f"**{cells[0]}**"
    table = import_extra("tabulate", "tables").tabulate(
        rows[1:],
        rows[0],
        "pipe",
        disable_numparse=True,
        colalign=["left"] + ["center"] * (len(rows[0]) - 1) if rows[1:] else None,
    )
    title = [f"**{_escaped(sheet.title)}**"] if sheet.title else []
    notes = [_LIST_MARK.sub(_code, _escaped(note)) for note in sheet.notes]
    return ("\n\n".join([*title, table, *notes]) + "\n").encode()
