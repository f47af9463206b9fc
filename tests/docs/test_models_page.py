"""The manual's table of model types against functions is what the code does."""

import runpy

import pytest

from tests.support.files import ROOT


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(ROOT / "docs" / "make_models.py"))


@pytest.mark.slow
def test_the_table_is_current(script):
    text = script["PAGE"].read_text(encoding="utf-8")
    assert len(script["TABLE"].findall(text)) == 2
    assert text == script["page"](), "run python docs/make_models.py"
