"""Write a table to a file, in the format that its name asks for. Text stays text in each."""

import io
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..captions import import_extra
from ..errors import ArgumentError, ArgumentTypeError, TooLargeError
from .render import as_gt
from .sheet import Sheet, widths
from .word import word_file

#: Excel's own limits.
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_LETTERS = 1_048_576, 16_384, 32_767
#: The widest column of a worksheet, and the narrowest that its notes are set, in letters.
_WIDEST, _NOTES = 60, 50
#: Every dialect of Markdown takes a backslash before the first of these, and a code for the rest.
#: Brackets stay as they are, since MathJax reads \[ as mathematics; only a link is broken up.
_BACKSLASHED = re.compile(r"[\\`*_{}#]|(?<=\])\(")
_CODED = re.compile(r"[&|~$^@]|<(?![\d ])|(?<=\])[\[:]|(?<=\[)\[|(?<=-)-")
#: A paragraph that starts like this would be a list, or a rule.
_LIST_MARK = re.compile(r"^(?:[-+=:>]|\(?\w{1,4}[.)](?= ))")


def _excel_file(sheet: Sheet) -> bytes:
    """Set a worksheet in which every cell is text, even when it is edited."""
    xlsxwriter, lines = import_extra("xlsxwriter", "tables"), list(sheet.lines())
    last = len(lines[0].cells) - 1
    if last >= _EXCEL_COLUMNS or len(lines) + len(sheet.notes) + 2 > _EXCEL_ROWS:
        raise TooLargeError(
            f"Excel holds {_EXCEL_ROWS:,} rows and {_EXCEL_COLUMNS:,} columns; this table has "
            f"{len(lines):,} and {last + 1:,}. Pass some of the fits."
        )
    book = xlsxwriter.Workbook(data := io.BytesIO(), {"in_memory": True})
    page, sizes = book.add_worksheet("Table"), [min(w + 3, _WIDEST) for w in widths(lines)]
    sizes[0] += max(_NOTES - sum(sizes), 0)

    def style(**own: Any) -> Any:
        return book.add_format({"num_format": "@", "valign": "top", "text_wrap": True, **own})

    def paragraph(row: int, text: str, **own: Any) -> None:
        page.merge_range(row, 0, row, last, "", look := style(**own))
        page.write_string(row, 0, text[:_EXCEL_LETTERS], look)
        page.set_row(row, 15 * (1 + len(text) // sum(sizes)))  # a merged cell does not grow

    looks: dict[str, dict[str, Any]] = {
        "heading": {"bold": True, "top": 1, "bottom": 1},
        "block": {"bold": True, "top": 1},
    }
    top = int(sheet.title is not None)
    if sheet.title is not None:
        paragraph(0, sheet.title, bold=True)
    for row, line in enumerate(lines, top):
        look = looks.get(line.kind, {}) | ({"bottom": 1} if line is lines[-1] else {})
        left, centred = style(**look), style(align="center", **look)
        for column, text in enumerate(line.cells):
            write_cell = page.write_string if text else page.write_blank
            write_cell(row, column, text[:_EXCEL_LETTERS], centred if column else left)
    for row, note in enumerate(sheet.notes, top + len(lines)):
        paragraph(row, note, font_size=9)
    for column, size in enumerate(sizes):
        page.set_column(column, column, size)
    page.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
    page.hide_gridlines(2)
    page.freeze_panes(top + 1, 0)
    page.fit_to_pages(1, 0)
    book.close()
    return data.getvalue()


def _code(match: re.Match[str]) -> str:
    return f"{match[0][:-1]}&#{ord(match[0][-1])};"


def _escaped(text: str) -> str:
    """Return text that Markdown leaves as it is."""
    marks = rf"({_BACKSLASHED.pattern})|{_CODED.pattern}"
    return re.sub(marks, lambda match: "\\" + match[1] if match[1] else _code(match), text.strip())


def _markdown_file(sheet: Sheet) -> bytes:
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


_FORMATS: dict[str, Callable[[Sheet], bytes]] = {
    ".docx": word_file,
    ".xlsx": _excel_file,
    ".md": _markdown_file,
    ".html": lambda sheet: as_gt(sheet).as_raw_html(make_page=True).encode(),
    ".tex": lambda sheet: as_gt(sheet).as_latex(use_longtable=sheet.is_long).encode(),
}


def checked_files(file: Any) -> list[Path]:
    """Return the paths that the argument `file` names, before any work is done."""
    files = [] if file is None else file if isinstance(file, list | tuple) else [file]
    if not all(isinstance(own, str | os.PathLike) for own in files):
        raise ArgumentTypeError(f"file must be a path or a list of paths; got {file!r}.")
    paths = [Path(own).expanduser() for own in files]
    for path in paths:
        if path.suffix.lower() not in _FORMATS:
            raise ArgumentError(f"file must end in {', '.join(_FORMATS)}; got {path.name!r}.")
        if not path.parent.is_dir():
            raise ArgumentError(f"There is no folder {str(path.parent)!r} to write {path.name} in.")
    return paths


def write(sheet: Sheet, path: Path) -> None:
    """Write a file. It is made in memory first, so that a failure leaves an older one whole."""
    path.write_bytes(_FORMATS[path.suffix.lower()](sheet.printable()))
