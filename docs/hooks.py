"""MkDocs hooks: run each page's examples and show their output, and add the generated pages."""

import ast
import base64
import contextlib
import html
import io
import re
import tempfile
import warnings
from pathlib import Path
from typing import Any

import matplotlib
import matplotlib.pyplot as plt
import nbformat
import pandas as pd
from mkdocs.structure.files import File

import tidymodels_py as tm

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
#: Pages of the repository that the site shows too.
OUTSIDE = {
    "CHANGELOG.md": "changelog.md",
    "CONTRIBUTING.md": "contributing.md",
    "tidymodels_py/datasets/CREDITS.md": "credits.md",
}
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"), key=lambda p: int(p.name.split("-")[0]))
MOST_ROWS, MOST_LINES = 12, 30

matplotlib.use("Agg")


def _image(png: str) -> str:
    return f'<img alt="The plot that this code draws" src="data:image/png;base64,{png}">'


def _text(text: str) -> str:
    lines = text.rstrip().splitlines()
    shown = lines if len(lines) <= MOST_LINES else [*lines[:MOST_LINES], "..."]
    return f"<pre>{html.escape(chr(10).join(shown))}</pre>"


def _output(body: str) -> str:
    return f'\n<div class="output">{body}</div>\n'


def _shown(value: Any) -> str:
    """Return a value as a notebook would show it."""
    if isinstance(value, plt.Axes | plt.Figure):
        png = io.BytesIO()
        (value if isinstance(value, plt.Figure) else value.figure).savefig(png, format="png")
        plt.close("all")
        return _image(base64.b64encode(png.getvalue()).decode())
    if isinstance(value, pd.DataFrame):
        plain = isinstance(value.index, pd.RangeIndex)
        style = {"float_format": "{:.4g}".format, "border": 0, "index": not plain}
        return value.to_html(max_rows=MOST_ROWS, **style).replace(' class="dataframe"', "")
    return value._repr_html_() if hasattr(value, "_repr_html_") else _text(repr(value))


def _run(code: str, scope: dict[str, Any]) -> str:
    """Run a block, and cut it after each statement that has a value."""
    lines, start, pieces = code.splitlines(), 0, []
    for statement in ast.parse(code).body:
        printed, value = io.StringIO(), None
        with warnings.catch_warnings(record=True) as caught, contextlib.redirect_stdout(printed):
            warnings.simplefilter("always", tm.TidyModelsWarning)
            if isinstance(statement, ast.Expr):
                value = eval(compile(ast.Expression(statement.value), "example", "eval"), scope)
            else:
                exec(compile(ast.Module([statement], []), "example", "exec"), scope)
        ours = [w for w in caught if issubclass(w.category, tm.TidyModelsWarning)]
        said = printed.getvalue() + "".join(f"{w.category.__name__}: {w.message}\n" for w in ours)
        body = (_text(said) if said else "") + ("" if value is None else _shown(value))
        if body:
            pieces += [_fenced(lines[start : statement.end_lineno]), _output(body)]
            start = statement.end_lineno or start
    return "\n".join([*pieces, _fenced(lines[start:])])


def _fenced(lines: list[str]) -> str:
    code = "\n".join(lines).strip("\n")
    return f"```py\n{code}\n```\n" if code else ""


def _notebook(path: Path) -> str:
    """Return a notebook, with the outputs that it was saved with, as Markdown."""
    pieces = []
    for cell in nbformat.read(path, as_version=4).cells:
        pieces.append(_fenced([cell.source]) if cell.cell_type == "code" else cell.source)
        for output in cell.get("outputs", []):
            data = output.get("data", {"text/plain": output.get("text", "")})
            if "image/png" in data:
                pieces.append(_output(_image(data["image/png"].strip())))
            else:
                table = data.get("text/html", "").replace(' border="1" class="dataframe"', "")
                pieces.append(_output(table or _text(data["text/plain"])))
    return "\n\n".join(pieces).replace("](../docs/", "](../")


def on_config(config: Any) -> None:
    section = next(entry for entry in config.nav if "Notebooks" in entry)
    section["Notebooks"] = [f"notebooks/{path.stem}.md" for path in NOTEBOOKS]


def on_files(files: Any, config: Any) -> None:
    for path in NOTEBOOKS:
        files.append(File.generated(config, f"notebooks/{path.stem}.md", content=_notebook(path)))
    for source, page in OUTSIDE.items():
        text = (ROOT / source).read_text(encoding="utf-8").replace("](docs/", "](")
        text = text.replace("](CHANGELOG.md", "](changelog.md")
        files.append(File.generated(config, page, content=text.replace("```python", "```py")))


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    if not page.file.generated_by:
        for source, target in OUTSIDE.items():
            markdown = markdown.replace(f"](../{source}", f"]({target}")
        markdown = markdown.replace("](../notebooks)", f"](../notebooks/{NOTEBOOKS[0].name})")
        markdown = re.sub(r"\]\(\.\./(notebooks/[^)]+)\.ipynb\)", r"](\1.md)", markdown)
        # Stored pictures are for readers of the repository; here the examples draw their own.
        markdown = re.sub(r"^!\[.*\]\(images/.*\)$", "", markdown, flags=re.MULTILINE)
        # The source is no part of the site.
        markdown = re.sub(
            r"\[([^\]]+)\]\(\.\./(tidymodels_py|tests|benchmarks)/[^)]*\)", r"`\1`", markdown
        )
    # GitHub needs a bar in a table's code escaped, and MkDocs would show the backslash.
    markdown = re.sub(r"^\|.*", lambda row: row[0].replace(r"\|", "|"), markdown, flags=re.M)
    scope: dict[str, Any] = {"__name__": "example"}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return BLOCK.sub(lambda block: _run(block[1], scope), markdown)
