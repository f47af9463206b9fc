"""The manual's table of model types against functions is what the code does."""

import runpy

import pytest

from tests.support.files import ROOT
from tidymodels_py.adapters.statsmodels.registry import WITH_ROWS


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(ROOT / "docs" / "make_models.py"))


def test_every_statsmodels_type_has_an_example(script):
    assert {model for model, _ in WITH_ROWS} <= script["examples"]().keys()


def test_the_table_is_current(script):
    text = script["PAGE"].read_text(encoding="utf-8")
    assert script["TABLE"].search(text)[0]
    assert text == script["page"](), "run python docs/make_models.py"
