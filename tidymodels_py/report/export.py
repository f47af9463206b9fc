"""Write a table to a file, in the format that its name asks for. Text stays text in each."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..errors import ArgumentError, ArgumentTypeError
from .excel import excel_file
from .markdown import markdown_file
from .render import as_gt
from .sheet import Sheet
from .word import word_file

_FORMATS: dict[str, Callable[[Sheet], bytes]] = {
    ".docx": word_file,
    ".xlsx": excel_file,
    ".md": markdown_file,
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
