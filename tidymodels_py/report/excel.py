"""Set a table in a worksheet, in which every cell is text, even when it is edited."""

import io
from typing import Any

from ..captions import import_extra
from ..errors import TooLargeError
from .sheet import Sheet, widths

#: Excel's own limits.
_MOST_ROWS, _MOST_COLUMNS, _MOST_LETTERS = 1_048_576, 16_384, 32_767
#: The widest column of a worksheet, and the narrowest that its notes are set, in letters.
_WIDEST, _NOTES = 60, 50


def excel_file(sheet: Sheet) -> bytes:
    """Return a workbook that holds the table."""
    xlsxwriter, lines = import_extra("xlsxwriter", "tables"), list(sheet.lines())
    last = len(lines[0].cells) - 1
    if last >= _MOST_COLUMNS or len(lines) + len(sheet.notes) + 2 > _MOST_ROWS:
        raise TooLargeError(
            f"Excel holds {_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns; this table has "
            f"{len(lines):,} and {last + 1:,}. Pass some of the fits."
        )
    book = xlsxwriter.Workbook(data := io.BytesIO(), {"in_memory": True})
    page, sizes = book.add_worksheet("Table"), [min(w + 3, _WIDEST) for w in widths(lines)]
    sizes[0] += max(_NOTES - sum(sizes), 0)

    def style(**own: Any) -> Any:
        return book.add_format({"num_format": "@", "valign": "top", "text_wrap": True, **own})

    def paragraph(row: int, text: str, **own: Any) -> None:
        page.merge_range(row, 0, row, last, "", look := style(**own))
        page.write_string(row, 0, text[:_MOST_LETTERS], look)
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
            write_cell(row, column, text[:_MOST_LETTERS], centred if column else left)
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
