"""Tables of saved terms, of unusual errors, and of many columns."""

import numpy as np
import pandas as pd
import pytest

import tidymodels_py as tm
from tests.support.simulated import DATA

pytest.importorskip("great_tables")


def frame(models, **options):
    return tm.regression_table(models, output="frame", **options)


def test_a_tidy_tables_terms_are_named_as_its_models_are():
    model = tm.fit(DATA, "y ~ x * w + x * k")
    names = [frame(own, statistics=[]).term.tolist() for own in (model, model.tidy())]
    assert set(names[0]) - set(names[1]) == {"k: a"}


def test_a_table_knows_the_polynomials_of_an_ordered_factor():
    table = pd.DataFrame({"term": ["grade.L", "grade.Q"], "estimate": -1.0, "std_error": 1.0})
    assert set(frame(table, terms="grade").term) == {"grade.L", "grade.Q"}


def test_newey_west_errors_are_named_with_their_lag():
    model = tm.fit(DATA.assign(t=np.arange(160) / 2), "y ~ x", cov_type="HAC", lags=3, order="t")
    assert "Newey-West, lag 3" in str(tm.regression_table(model))


def test_formulas_of_two_variables_each_are_no_screen():
    fits = tm.fit(DATA, ["y ~ x + w", "y ~ time + entry"])
    assert frame({"Both": fits}).shape[1] == frame(fits).shape[1]


def test_a_wide_table_turns_the_page(tmp_path):
    docx = pytest.importorskip("docx")
    tm.regression_table(tm.fit(DATA.head(80), "y ~ x", by="id"), file=tmp_path / "wide.docx")
    page = docx.Document(tmp_path / "wide.docx").sections[0]
    assert page.page_width > page.page_height
