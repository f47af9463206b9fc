"""Every Python example in the README and the manual runs, one page at a time."""

import re
import runpy
import warnings
from collections import Counter

import pytest

import tidymodels_py as tm
from tests.support.files import ROOT
from tidymodels_py.tables.columns import AREAS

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


def test_the_page_of_columns_is_current():
    script = runpy.run_path(str(ROOT / "docs" / "make_columns.py"))
    assert text_of(script["PAGE"]) == script["page"](), "run python docs/make_columns.py"


def test_no_column_is_defined_twice():
    names = Counter(name for area in AREAS.values() for name in area)
    assert [name for name, count in names.items() if count > 1] == []


def test_the_reference_has_every_public_name():
    listed = re.findall(r"^::: tidymodels_py\.(\w+)", text_of(ROOT / "docs" / "reference.md"), re.M)
    assert sorted(listed) == sorted(tm.__all__)


@pytest.mark.parametrize("name", [n for n in tm.__all__ if n.islower() and n != "datasets"])
def test_every_function_is_in_the_manual(name):
    pages = (
        page for page in PAGES[1:] if page.name not in ("from-r.md", "models.md", "reference.md")
    )
    assert any(re.search(rf"\b{name}\b", text_of(page)) for page in pages)
