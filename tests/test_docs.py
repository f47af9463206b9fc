"""Every Python example in the README and the manual runs, one page at a time."""

import re
import warnings
from pathlib import Path

import pytest

import tidymodels_py as tm

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
NEEDS = re.compile(r"<!-- needs: (.*?) -->")
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(text_of(p))], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    text, scope = text_of(page), {"__name__": "example"}
    for block in BLOCK.finditer(text):
        # A comment names the extras that the examples after it need.
        for module in " ".join(NEEDS.findall(text, 0, block.start())).split():
            pytest.importorskip(module)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", tm.TidyModelsWarning)
            exec(compile(block[1], page.name, "exec"), scope)
    assert scope.get("tm") is tm or "tidy" in scope


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", text_of(page))
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
