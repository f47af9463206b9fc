"""The functions that take an object follow from what its adapter gives."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import tidymodels_py as tm
from tidymodels_py.adapters import Adapter, Coefficients, register_adapter
from tidymodels_py.errors import ArgumentError, ArgumentTypeError, UnsupportedModelError


class Result:
    def __init__(self, **given):
        self.given = given


@register_adapter(Result)
class ResultAdapter(Adapter):
    ratio_name = "Rate ratio"

    def coefficients(self):
        return Coefficients(**{"terms": ["a", "b"], "estimates": [1.0, -2.0], **self.source.given})

    def glance(self, *, rows=10):
        return {"nobs": rows, "own": "text"}

    def augment(self, data, new):
        return {".fitted": 2 * data["x"]}


def test_estimates_alone_get_no_invented_errors():
    assert list(tm.tidy(Result())) == ["term", "estimate"]
    table = tm.tidy(Result(), conf_int=True, exponentiate=True)
    np.testing.assert_allclose(table.estimate, np.exp([1, -2]))
    assert table[["conf_low", "conf_high"]].isna().all(axis=None)
    with pytest.raises(ArgumentError, match="no p-values"):
        tm.tidy(Result(), p_adjust="holm")


def test_a_covariance_gives_tests_and_intervals():
    result = Result(covariance=[[4, 1], [1, 1]], df=7)
    table = tm.tidy(result, conf_int=True, conf_level=0.9, p_adjust="bonferroni")
    np.testing.assert_allclose(table.p_value, 2 * stats.t.sf([0.5, 2], 7))
    np.testing.assert_allclose(table.conf_low, [1, -2] - stats.t.ppf(0.95, 7) * np.array([2, 1]))
    np.testing.assert_allclose(table.p_adjusted, np.minimum(2 * table.p_value, 1))


def test_the_librarys_own_tests_and_intervals_are_kept():
    result = Result(std_errors=[1, 1], p_values=[0.1, 0.2], interval=lambda p: [[0, p], [-3, p]])
    table = tm.tidy(result, conf_int=True, conf_level=0.8)
    assert table.p_value.tolist() == [0.1, 0.2]
    assert table[["conf_low", "conf_high"]].to_numpy().tolist() == [[0, 0.8], [-3, 0.8]]


def test_options_are_the_adapters_own():
    assert tm.glance(Result(), rows=3).to_dict("list") == {"nobs": [3], "own": ["text"]}
    with pytest.raises(ArgumentTypeError, match="no option 'row'"):
        tm.glance(Result(), row=3)
    with pytest.raises(ArgumentTypeError, match="no option 'rows'"):
        tm.glance(tm.fit(tm.datasets.mtcars(), "mpg ~ wt"), rows=3)
    with pytest.raises(ArgumentError, match="no option reference_rows"):
        tm.tidy(Result(), reference_rows=True)


def test_augment_keeps_the_rows_and_their_index():
    data = pd.DataFrame({"x": [1.0, 2, 3], ".fitted": 0}, index=["b", "a", "a"])
    expected = data.rename(columns={".fitted": ".fitted_data"}).assign(**{".fitted": [2.0, 4, 6]})
    pd.testing.assert_frame_equal(tm.augment(Result(), data), expected)
    with pytest.raises(UnsupportedModelError, match="pass them as data"):
        tm.augment(Result())
    with pytest.raises(ArgumentError, match="no option se_fit"):
        tm.augment(Result(), data, se_fit=True)


def test_components_are_blocks_of_a_table_and_panels_of_a_plot():
    result = Result(terms=["a", "a"], std_errors=[1, 1], component=["count", "zero"])
    table = tm.regression_table(result, stacked=False, output="frame").set_index(["block", "term"])
    assert table.loc[("zero", "a"), "Estimate"] == "-2.000 (1.000)"
    assert "10" in table["Estimate"].tolist()
    pytest.importorskip("matplotlib")
    figure = tm.plot_coefficients(result, exponentiate=True)
    assert [axes.get_title("left") or axes.get_title() for axes in figure.axes] == ["count", "zero"]


def test_estimates_alone_can_be_tabulated_and_drawn():
    table = tm.regression_table({"own": Result()}, output="frame")
    assert "-2.000" in table["own"].tolist()
    pytest.importorskip("matplotlib")
    assert tm.plot_coefficients(Result(), exponentiate=True).get_xlabel().startswith("Rate ratio")


def test_refusals_name_the_remedy():
    with pytest.raises(
        UnsupportedModelError, match=r"vif.. does not support Result: it has no rows"
    ):
        tm.vif(Result())
    with pytest.raises(UnsupportedModelError, match=r"not fitted yet; call its \.fit"):
        tm.tidy(smf.ols("mpg ~ wt", tm.datasets.mtcars()))
    with pytest.raises(UnsupportedModelError, match=r"@tidy\.register"):
        tm.tidy(object())
    with pytest.raises(UnsupportedModelError, match="no coefficients"):
        tm.regression_table([stats.ttest_1samp([1, 2, 4], 0)])


def test_importing_the_package_loads_no_other_library():
    code = "import sys, tidymodels_py; print({'statsmodels', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
