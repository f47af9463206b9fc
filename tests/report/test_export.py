"""Tables written to files, and read back."""

import zipfile
from xml.etree import ElementTree

import pytest

import tidymodels_py as tm
from tests.report.test_regression_table import Texts

ODD = [
    "=SUM(A1)",
    "+1",
    "007",
    "{=A1}",
    "http://example.org",
    r"<b>*a*_b_|`c`\&amp;",
    "[a](b) [^1] $x$ ~~y~~ # --",
    "größe ≥ 5",
]
MODEL = tm.fit(tm.datasets.mtcars(), "mpg ~ wt + factor(am)")


def written(folder, name, text, **options):
    for module in ("great_tables", "docx", "xlsxwriter", "tabulate"):
        pytest.importorskip(module)
    own = {"labels": {"wt": text}, "title": text, "notes": text, "p_values": True, "stars": True}
    frame = tm.regression_table({text: MODEL}, file=folder / name, output="frame", **own | options)
    return folder / name, frame


def word_texts(path):
    document = pytest.importorskip("docx").Document(path)
    cells = [cell.text for row in document.tables[0].rows for cell in row.cells]
    return [*cells, *(paragraph.text for paragraph in document.paragraphs)]


def excel_texts(path):
    with zipfile.ZipFile(path) as book:
        shared = ElementTree.fromstring(book.read("xl/sharedStrings.xml"))
        page = ElementTree.fromstring(book.read("xl/worksheets/sheet1.xml"))
    filled = [cell for cell in page.iterfind(".//{*}c") if len(cell)]
    assert {cell.get("t") for cell in filled} == {"s"}
    assert page.find(".//{*}f") is None and page.find(".//{*}hyperlink") is None
    return ["".join(shared[int(cell[0].text)].itertext()) for cell in filled]


def markdown_texts(path):
    parser = pytest.importorskip("markdown_it").MarkdownIt().enable(["table", "strikethrough"])
    return Texts(parser.render(path.read_text("utf-8"))).texts


READERS = {
    "docx": word_texts,
    "xlsx": excel_texts,
    "md": markdown_texts,
    "html": lambda path: Texts(path.read_text("utf-8")).texts,
}


@pytest.mark.parametrize("text", ODD)
@pytest.mark.parametrize("ending", READERS)
def test_a_file_holds_the_cells_and_notes_as_typed(tmp_path, ending, text):
    path, frame = written(tmp_path, f"table.{ending}", text)
    texts = READERS[ending](path)
    assert texts.count(text) == 4  # the title, a heading, a term and a note
    wanted = list(filter(None, frame.iloc[:, 3:].to_numpy().ravel()))
    assert [own for own in texts if own in wanted] == wanted
    assert "* p < 0.05, ** p < 0.01, *** p < 0.001." in texts


@pytest.mark.parametrize("ending", READERS)
def test_control_characters_break_no_file(tmp_path, ending):
    path, _ = written(tmp_path, f"table.{ending}", "a\nb\x00")
    assert READERS[ending](path).count("a b?") == 4


@pytest.mark.parametrize("note", ["1. One", "- Two", "> Three", "+ p", "==="])
def test_a_note_is_no_list_in_markdown(tmp_path, note):
    assert markdown_texts(written(tmp_path, "table.md", note)[0])[-1] == note


def test_a_long_latex_table_may_run_over_pages(tmp_path):
    assert "longtable" not in written(tmp_path, "short.tex", "a_b")[0].read_text("utf-8")
    latex = written(tmp_path, "long.TEX", "a_b", notes=["More"] * 50)[0].read_text("utf-8")
    assert "longtable" in latex and r"a\_b" in latex


def test_bad_names_and_sizes_are_refused(tmp_path):
    with pytest.raises(tm.ArgumentError, match=r"must end in \.docx"):
        tm.regression_table(MODEL, file=[tmp_path / "a.md", tmp_path / "a.pdf"])
    with pytest.raises(tm.ArgumentError, match="no folder"):
        tm.regression_table(MODEL, file=tmp_path / "absent" / "a.md")
    pytest.importorskip("docx")
    with pytest.raises(tm.TooLargeError, match="63 columns"):
        tm.regression_table([MODEL] * 32, p_values=True, file=tmp_path / "a.docx")
    assert not list(tmp_path.iterdir())
