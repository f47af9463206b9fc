"""Set a table in Word as journals do: three rules, a title above and the notes below."""

import io
from typing import Any

from ..captions import import_extra
from ..errors import TooLargeError
from .sheet import Line, Sheet, widths

#: Word's own limit, and as many cells as take it a few seconds to open.
MOST_COLUMNS, MOST_CELLS = 63, 50_000
#: In points: the type's sizes, a cell's two margins, and the page's margin.
_LARGEST, _SMALLEST, _PADDING, _MARGIN = 10, 6, 12, 72
#: The width of a figure in the font, and some room, as a share of its size.
_FONT, _LETTER = "Times New Roman", 0.52
#: A longer label, or a longer text in a cell, wraps.
_LABEL, _CELL = 36, 26


def _property(owner: Any, tag: str, **values: Any) -> Any:
    """Add a setting that python-docx has no name for."""
    from docx.oxml import OxmlElement
    from docx.oxml.ns import qn

    element = OxmlElement(f"w:{tag}", {qn(f"w:{name}"): str(own) for name, own in values.items()})
    owner.append(element)
    return element


def _fitted(section: Any, lines: list[Line]) -> tuple[float, list[float]]:
    """Turn the page if the table needs it; return the type's size and the columns' widths."""
    from docx.enum.section import WD_ORIENT
    from docx.shared import Pt

    label, *cells = widths(lines)
    letters = [max(min(label, _LABEL), 8), *(max(min(own, _CELL), 5) for own in cells)]
    section.left_margin = section.right_margin = Pt(_MARGIN)

    def largest() -> float:
        room = section.page_width.pt - 2 * _MARGIN - _PADDING * len(letters)
        return room / (_LETTER * sum(letters))

    if largest() < _LARGEST - 1.5:
        section.orientation = WD_ORIENT.LANDSCAPE
        section.page_width, section.page_height = section.page_height, section.page_width
    size = min(max(int(2 * largest()) / 2, _SMALLEST), _LARGEST)
    needed = [_LETTER * size * own + _PADDING for own in letters]
    room = section.page_width.pt - 2 * _MARGIN
    return size, [own * room / sum(needed) for own in needed]


def _styles(document: Any, size: float) -> dict[str, str]:
    """Define the styles, which a user can change in Word; return their ids."""
    from docx.enum.style import WD_STYLE_TYPE
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.shared import Pt

    ids = {}
    for name in ("Title", "Label", "Value", "Note"):
        style = document.styles.add_style(f"Table {name}", WD_STYLE_TYPE.PARAGRAPH)
        own_size = {"Title": _LARGEST + 1, "Note": min(size, _LARGEST - 1)}.get(name, size)
        style.font.name, style.font.size, style.font.bold = _FONT, Pt(own_size), name == "Title"
        look = style.paragraph_format
        look.line_spacing, look.space_before = 1, Pt(2 if name == "Note" else 1)
        look.space_after = Pt(6 if name == "Title" else 1)
        if name == "Value":
            look.alignment = WD_ALIGN_PARAGRAPH.CENTER
        ids[name] = style.style_id
    return ids


def _fill(row: Any, line: Line, styles: dict[str, str], rules: list[str], keep: bool) -> None:
    """Write one row, with rules on some sides; `keep` holds it on the page of the next."""
    settings = row._tr.get_or_add_trPr()
    _property(settings, "cantSplit")
    if line.kind == "heading":
        _property(settings, "tblHeader")  # which repeats it on each page
    for i, (cell, text) in enumerate(zip(row.cells, line.cells, strict=True)):
        paragraph = cell.paragraphs[0]
        paragraph._p.style = styles["Value" if i else "Label"]
        paragraph.paragraph_format.keep_with_next = keep or None
        if text:
            paragraph.add_run(text).bold = line.kind in ("heading", "block") or None
        borders = _property(cell._tc.get_or_add_tcPr(), "tcBorders") if rules else None
        for side in rules:
            _property(borders, side, val="single", sz=4 if line.kind == "block" else 8)


def word_file(sheet: Sheet) -> bytes:
    """Return a document that holds the table."""
    docx, lines = import_extra("docx", "tables"), list(sheet.lines())
    count = len(lines[0].cells)
    if count > MOST_COLUMNS or count * len(lines) > MOST_CELLS:
        raise TooLargeError(
            f"A table in Word may have {MOST_COLUMNS} columns and {MOST_CELLS:,} cells; this one "
            f"has {count:,} and {count * len(lines):,}. Pass fewer fits or terms, or write .xlsx."
        )
    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    size, points = _fitted(document.sections[0], lines)
    styles = _styles(document, size)
    if sheet.title is not None:
        document.add_paragraph(sheet.title, "Table Title").paragraph_format.keep_with_next = True
    table = document.add_table(0, count)
    table.autofit = False
    for column, own in zip(table.columns, points, strict=True):
        column.width = docx.shared.Pt(own)
    for line, below in zip(lines, [*lines[1:], None], strict=True):
        rules = ["top"] if line.kind in ("heading", "block") else []
        if line.kind == "heading" or below is None:
            rules.append("bottom")
        keep = line.kind == "block" or below is None or below.kind == "uncertainty"
        _fill(table.add_row(), line, styles, rules, keep)
    for note in sheet.notes:
        document.add_paragraph(note, "Table Note")
    document.save(data := io.BytesIO())
    return data.getvalue()
