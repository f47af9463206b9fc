"""The verbs on a list, dict or Series of models."""

import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.multitest import multipletests

import tidymodels_py as tm

CARS = tm.datasets.mtcars()
MODELS = {
    "line": smf.ols("mpg ~ wt", CARS).fit(),
    "odds": tm.fit(CARS, "am ~ wt", family="binomial"),
}


def by_cyl(function):
    return CARS.groupby("cyl")[["mpg", "wt"]].apply(function)


@pytest.mark.parametrize("verb", [tm.tidy, tm.glance, tm.augment])
def test_each_models_table_follows_its_name(verb):
    table = verb(MODELS)
    assert table.columns[0] == "model"
    for name, model in MODELS.items():
        own = verb(model).drop(columns="model", errors="ignore")
        assert_frame_equal(
            table.loc[table.model == name, own.columns].set_axis(own.index), own, check_dtype=False
        )


def test_a_list_is_numbered_and_the_status_stays_last():
    table = tm.glance(list(MODELS.values()))
    assert table.model.tolist() == [1, 2]
    assert table.columns[-2:].tolist() == ["fit_status", "fit_message"]


def test_p_adjust_runs_over_the_whole_table():
    table = tm.tidy(by_cyl(lambda d: stats.pearsonr(d.mpg, d.wt)), p_adjust="holm")
    assert table.cyl.tolist() == [4, 6, 8]
    assert_allclose(table.p_adjusted, multipletests(table.p_value, method="holm")[1])
    table = tm.tidy(MODELS, p_adjust="bonferroni", p_adjust_by="model")
    assert_allclose(table.p_adjusted, 2 * table.p_value)


def test_a_series_by_group_predicts_each_row_in_its_group():
    models = by_cyl(lambda d: smf.ols("mpg ~ wt", d).fit())
    new = pd.DataFrame({"wt": [3.0, 2.0, 4.0], "cyl": [8, 4, 5]}, index=[7, 7, 1])
    with pytest.warns(tm.FitWarning, match="in no group"):
        table = tm.augment(models, newdata=new)
        expected = tm.fit(CARS, "mpg ~ wt", by="cyl").augment(newdata=new)
    assert_frame_equal(table[["cyl", "wt", ".fitted"]], expected[["cyl", "wt", ".fitted"]])
    assert tm.augment(models, CARS).index.equals(CARS.index)
    assert len(tm.augment(models, newdata=new[["wt"]])) == 9
    assert tm.regression_table(models, output="frame").columns[-1] == "cyl = 8"


def test_batches_keep_their_keys():
    batch = tm.fit(CARS, "mpg ~ wt", by="am")
    table = tm.tidy({"by am": batch, "pooled": MODELS["line"]})
    assert table.columns[:4].tolist() == ["model", "am", "formula", "term"]
    assert len(table) == 6


def test_errors_and_warnings_name_the_model():
    with pytest.raises(tm.UnsupportedModelError, match="For model='odd'"):
        tm.tidy({**MODELS, "odd": object()})
    with pytest.raises(tm.ArgumentError, match="empty"):
        tm.glance([])
    with pytest.warns(tm.FitWarning, match="For model=1.*aliased"):
        tm.tidy([smf.ols("mpg ~ wt + I(2 * wt)", CARS).fit()])


@pytest.mark.parametrize("verb", [tm.tidy, tm.glance])
@pytest.mark.parametrize("formulas", [["mpg ~ wt"], ["mpg ~ 1", "mpg ~ wt"]])
def test_tables_of_anova_by_group_are_read_one_by_one(verb, formulas):
    def analysis(rows):
        return anova_lm(*(smf.ols(formula, rows).fit() for formula in formulas))

    table = verb(by_cyl(analysis))
    for cyl, rows in CARS.groupby("cyl"):
        own = table[table.cyl == cyl].drop(columns="cyl").reset_index(drop=True)
        assert_frame_equal(own, verb(analysis(rows)), check_dtype=False)
