"""Hand the rows to great-tables, as plain text that it escapes for HTML and for LaTeX."""

import functools
import re
import uuid
from collections.abc import Sequence
from typing import Any

import pandas as pd

from ..captions import import_extra
from ..columns import free_name
from .layout import Row

#: LaTeX takes a line's first * into the line break before it, and sets | and -- as dashes. The
#: line that declares the columns is matched too, so that it is left as it is.
_REREAD = re.compile(r"^\\begin.*|^(?=\*)|\||(?<=-)(?=-)", re.MULTILINE)


def _protected(match: re.Match[str]) -> str:
    return {"": "{}", "|": r"\textbar{}"}.get(match[0], match[0])


@functools.cache
def _as_typed(base: Any) -> Any:
    """Subclass ``GT``, to keep text as typed where great-tables' own escaping does not."""

    class GT(base):
        def _repr_html_(self) -> str:
            # The classes keep a notebook from reading text between two $ signs as mathematics.
            return f'<div class="tex2jax_ignore mathjax_ignore">{super()._repr_html_()}</div>'

        @functools.wraps(base.as_latex)
        def as_latex(self, *args: Any, **options: Any) -> str:
            return _REREAD.sub(_protected, super().as_latex(*args, **options))

    return GT


def as_frame(rows: Sequence[Row], headings: Sequence[str]) -> pd.DataFrame:
    """Return the rows under ``block``, ``term``, ``part`` and the headings, made distinct."""
    names = dict.fromkeys(["block", "term", "part"])
    for heading in headings:
        names[free_name(heading, " ", names)] = None
    return pd.DataFrame([[*row[:3], *row.cells] for row in rows], columns=list(names))


def as_gt(frame: pd.DataFrame, notes: Sequence[str], title: str | None) -> Any:
    """Style the frame of `as_frame`."""
    table_type = _as_typed(import_extra("great_tables", "tables").GT)
    body = frame.drop(columns="part")
    body["term"] = body["term"].mask(frame["part"] == "uncertainty", "")
    body["block"] = body["block"].replace("", "Coefficients")
    name = f"models-{uuid.uuid4().hex[:8]}"
    # Headings stay column names: as labels, great-tables would read {{...}} in them as markup.
    table = table_type(body, rowname_col="term", groupname_col="block", id=name)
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
    table = table.opt_css(f"#{name} .gt_stub:empty ~ td {{ color: #595959; font-size: 12px; }}")
    if title is not None:
        table = table.tab_header(title)
    for note in notes:
        table = table.tab_source_note(note)
    return table
