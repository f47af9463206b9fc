"""Hand the rows to great-tables, as plain text that it escapes for HTML and for LaTeX."""

import functools
import uuid
from collections.abc import Sequence
from typing import Any

import pandas as pd

from ..captions import import_extra
from .latex import mended
from .sheet import P_VALUE, Sheet


@functools.cache
def _table_type(base: Any) -> Any:
    """Subclass ``GT``, to keep text as typed where great-tables' own escaping does not."""

    class RegressionTable(base):
        __qualname__ = "RegressionTable"

        def __repr__(self) -> str:
            labels = {column.var: column.column_label for column in self._boxhead}
            shown = (labels.get(name, name) for name in self._tbl_data.columns[2:])
            headings = [str(getattr(label, "text", label)) for label in shown]
            return _as_text(self._tbl_data, headings, self._heading.title, self._source_notes)

        def _repr_html_(self) -> str:
            # The classes keep a notebook from reading text between two $ signs as mathematics.
            return f'<div class="tex2jax_ignore mathjax_ignore">{super()._repr_html_()}</div>'

        @functools.wraps(base.as_latex)
        def as_latex(self, *args: Any, **options: Any) -> str:
            return mended(super().as_latex(*args, **options))

    return RegressionTable


def __getattr__(name: str) -> Any:
    """Let pickle find the table's class, which exists only once great-tables is loaded."""
    if name != "RegressionTable":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _table_type(import_extra("great_tables", "tables").GT)


def _as_text(body: pd.DataFrame, headings: Sequence[str], title: Any, notes: Sequence[Any]) -> str:
    """Lay a table out for a terminal."""
    rows = [["", "", *headings], *body.to_numpy().tolist()]
    _, stub, *widths = (max(map(len, cells)) for cells in zip(*rows, strict=True))
    lines, current = [title] if title else [], ""
    for block, term, *cells in rows:
        if block != current:
            lines.append(current := block)
        lines.append("  ".join(["", term.ljust(stub), *map(str.center, cells, widths)]).rstrip())
    # What the user adds with md() or html() keeps its words in `text`.
    return "\n".join(str(getattr(line, "text", line)) for line in [*lines, "", *notes])


def as_gt(sheet: Sheet) -> Any:
    """Style a sheet with great-tables."""
    table_type, frame = _table_type(import_extra("great_tables", "tables").GT), sheet.frame()
    body = frame.drop(columns="part")
    body["term"] = body["term"].mask(frame["part"] == "uncertainty", "")
    body["block"] = body["block"].replace("", "Coefficients")
    name = f"models-{uuid.uuid4().hex[:8]}"
    # Headings stay column names: as labels, great-tables would read {{...}} in them as markup.
    table = table_type(body, rowname_col="term", groupname_col="block", id=name)
    if sheet.p_values:
        table = table.cols_label(cases=dict.fromkeys(frame.columns[4::2], P_VALUE))
    table = table.cols_align("center", columns=list(frame.columns[3:])).tab_options(
        table_font_size="14px",
        data_row_padding="2px",
        data_row_padding_horizontal="10px",
        column_labels_padding_horizontal="10px",
        row_group_padding="4px",
        row_group_font_weight="bold",
        table_body_hlines_style="none",
        stub_border_style="none",
        source_notes_font_size="12px",
        source_notes_padding="1px",
        row_striping_include_table_body=False,
    )
    # CSS, because the export to LaTeX warns of any tab_style.
    table = table.opt_css(
        f"#{name} .gt_stub:empty ~ td {{ color: #595959; font-size: 12px; }}\n"
        f"#{name} .gt_sourcenote {{ max-width: 28em; }}"  # a long note must not widen the table
    )
    if sheet.title is not None:
        table = table.tab_header(sheet.title)
    for note in sheet.notes:
        table = table.tab_source_note(note)
    return table
