"""Write docs/columns.md from the glossary: ``python docs/make_columns.py``."""

from pathlib import Path

from tidymodels_py.tables.columns import AREAS

PAGE = Path(__file__).with_name("columns.md")
HEAD = """# Columns

Every result is built from this glossary. `docs/make_columns.py` writes this page from the code.

A count is `int64`, or `float64` when it has gaps. A value keeps the type that it has in the data.
`tm.broom_names(table)` gives R's spelling: dots for underscores, unless another name is shown.
A group key named like a result column comes back as `<name>_group`.
"""


def page() -> str:
    """Return the page's text."""
    lines = [HEAD]
    for area, columns in AREAS.items():
        lines += [f"## {area}\n", "| Column | Type | Meaning |", "|---|---|---|"]
        for name, entry in columns.items():
            in_r = f" R: `{entry.r_name}`." if entry.r_name else ""
            meaning = entry.meaning.replace("|", r"\|")
            lines.append(f"| `{name}` | {entry.dtype} | {meaning}{in_r} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
