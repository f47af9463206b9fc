"""pyfixest's fits give its own numbers, and the rows of a fit with dummy variables."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tidymodels_py as tm
from tests.models.examples import DATA
from tidymodels_py.errors import DataError, UnsupportedModelError

pf = pytest.importorskip("pyfixest")

HOLED = DATA.assign(x=DATA.x.mask(np.arange(len(DATA)) % 50 == 1)).set_axis(DATA.id)
HOLED = HOLED.rename_axis(None)


@pytest.mark.parametrize(
    "make",
    [
        lambda: pf.feols("y ~ x + z | id", DATA, vcov={"CRV1": "id"}, weights="w"),
        lambda: pf.feols("y ~ x | id | u ~ instrument", DATA, vcov="hetero"),
        lambda: pf.feols("y ~ x | id", DATA, lean=True),
        lambda: pf.fepois("count ~ x | id", DATA, vcov={"CRV1": "id"}),
        lambda: pf.feglm("event ~ x + z", DATA, family="probit"),
    ],
)
def test_tidy_is_the_librarys(make):
    fit = make()
    table, own = tm.tidy(fit, conf_int=True, conf_level=0.9), fit.tidy(alpha=0.1)
    assert table.term.tolist() == own.index.tolist()
    assert_allclose(table.iloc[:, 1:], own.iloc[:, :6], atol=1e-14)
    assert (table.p_value > 0).all() and tm.glance(fit).nobs[0] == len(DATA)


@pytest.mark.parametrize(
    "make, outcome, options",
    [
        (lambda f: pf.feols(f, HOLED, weights="w"), "y", {"weights": "w"}),
        (
            lambda f: pf.fepois(f, HOLED, weights="w"),
            "count",
            {"family": "poisson", "weights": "w"},
        ),
        (lambda f: pf.feglm(f, HOLED, family="logit"), "event", {"family": "binomial"}),
    ],
)
def test_rows_are_those_of_a_fit_with_dummies(make, outcome, options):
    fit, ours = make(f"{outcome} ~ x | id"), tm.fit(HOLED, f"{outcome} ~ x + C(id)", **options)
    expected = ours.augment(type_residuals="response")
    for table in (tm.augment(fit, HOLED), tm.augment(fit, newdata=HOLED)):
        names = table.columns.drop(HOLED.columns)
        assert_allclose(table[names], expected[names], atol=1e-3)
    assert_allclose(tm.augment(fit)[".resid"], expected[".resid"].dropna(), atol=1e-3)


def test_glance_has_the_shares_explained():
    row = tm.glance(pf.feols("y ~ x | id", DATA)).iloc[0]
    full, effects = (tm.fit(DATA, f).glance().iloc[0] for f in ("y ~ x + C(id)", "y ~ C(id)"))
    assert_allclose([row.r_squared, row.adj_r_squared], [full.r_squared, full.adj_r_squared])
    assert_allclose(row.within_r_squared, 1 - full.deviance / effects.deviance)


def test_an_instrumented_fit_has_the_residuals_of_the_actual_regressor():
    fit = pf.feols("y ~ x | u ~ instrument", DATA)
    expected = DATA.assign(Intercept=1)[fit.coef().index] @ fit.coef()
    assert_allclose(tm.augment(fit, DATA)[".fitted"], expected)
    with pytest.raises(UnsupportedModelError, match="IV models"):
        tm.augment(fit, newdata=DATA)


@pytest.mark.filterwarnings("ignore:(?s).*multicollinearity")
def test_a_dropped_term_keeps_its_row():
    with pytest.warns(tm.FitWarning, match="twice"):
        table = tm.tidy(pf.feols("y ~ x + twice", DATA.assign(twice=2 * DATA.x)))
    assert table.set_index("term").estimate.isna().to_dict() == {
        "Intercept": False,
        "x": False,
        "twice": True,
    }
    assert tm.tidy(pf.feols("y ~ 1 | id", DATA)).empty


def test_other_rows_are_not_taken_for_the_fitted_ones():
    fit = pf.feols("y ~ x + z | id^g", DATA)
    assert_allclose(tm.augment(fit, DATA[::-1])[".resid"], fit.resid()[::-1], atol=1e-12)
    for data in (DATA.assign(x=DATA.u), DATA[:100], DATA[["x"]]):
        with pytest.raises(DataError, match="newdata"):
            tm.augment(fit, data)
    with pytest.raises(DataError, match="categories"):
        tm.augment(pf.feols("y ~ z", DATA), newdata=DATA.assign(z="new"))


def test_several_estimations_are_told_apart():
    fits = pf.feols("y ~ csw(x, z)", HOLED, fsplit="event")
    each = fits.all_fitted_models
    table = tm.tidy(fits, conf_int=True, p_adjust="holm")
    expected = tm.tidy(each, conf_int=True, p_adjust="holm")
    assert table.to_dict("list") == expected.to_dict("list")
    assert tm.glance(fits).to_dict("list") == tm.glance(each).to_dict("list")
    assert tm.regression_table(fits, output="frame").shape[1] > len(each)
    rows = tm.augment(each, HOLED).groupby("model", sort=False)[".fitted"].count()
    assert rows.tolist() == tm.glance(fits).nobs.tolist()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("make", "formula", "family"),
    [
        (pf.fepois, "count ~ x | id", "poisson"),
        (lambda f, d: pf.feglm(f, d, family="logit"), "event ~ x | id", "binomial"),
    ],
)
def test_rows_of_a_level_without_events_have_no_fitted_value(make, formula, family):
    rows, lost = HOLED.copy(), (HOLED.id == HOLED.id.iloc[9]).to_numpy()
    rows.loc[lost, ["count", "event"]] = 0
    table = tm.augment(make(formula, rows), rows)
    expected = tm.fit(rows, formula, family=family).augment()[".pred"]
    assert table[".pred"][lost].isna().all()
    assert_allclose(table[".pred"], expected, 1e-4)
    assert_allclose(table[".resid"], rows[formula.split()[0]] - expected, atol=1e-3)
