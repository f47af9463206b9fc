"""linearmodels' results give its own numbers, and rows that include the absorbed effects."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tidymodels_py as tm
from tests.models.examples import DATA
from tests.support.compare import assert_same_columns
from tidymodels_py.errors import DataError, UnsupportedModelError

lm = pytest.importorskip("linearmodels")

PANEL = DATA.set_index(["id", "year"])
IV = "y ~ 1 + x + [u ~ instrument]"


def absorbing():
    absorbed = DATA[["id"]].astype("category")
    return lm.iv.AbsorbingLS(DATA.y, DATA[["x"]], absorb=absorbed, weights=DATA.w).fit()


@pytest.mark.parametrize(
    "make",
    [
        lambda: lm.PanelOLS.from_formula(
            "y ~ x + z + TimeEffects", PANEL, check_rank=False, drop_absorbed=True
        ).fit(),
        lambda: lm.RandomEffects.from_formula("y ~ 1 + x", PANEL).fit(cov_type="kernel"),
        lambda: lm.BetweenOLS.from_formula("y ~ 1 + x", PANEL).fit(debiased=False),
        lambda: lm.FirstDifferenceOLS.from_formula("y ~ x", PANEL).fit(),
        lambda: lm.FamaMacBeth.from_formula("y ~ 1 + x", PANEL).fit(),
        lambda: lm.IV2SLS.from_formula(IV, DATA).fit(),
        lambda: lm.IVLIML.from_formula(IV, DATA).fit(debiased=True),
        lambda: lm.IVGMM.from_formula(IV, DATA).fit(),
        lambda: lm.IV2SLS.from_formula("y ~ 1", DATA).fit(),
        lambda: lm.SUR.from_formula({"a": "y ~ 1 + x", "b": "u ~ 1 + instrument"}, DATA).fit(),
        absorbing,
    ],
)
def test_tidy_is_the_librarys(make):
    fit = make()
    table = tm.tidy(fit, conf_int=True, conf_level=0.9)
    own = np.column_stack([fit.params, fit.std_errors, fit.tstats, fit.pvalues, fit.conf_int(0.9)])
    assert_allclose(table.select_dtypes("number"), own)
    assert tm.glance(fit).nobs[0] == fit.nobs
    assert (
        "Standard errors"
        in tm.regression_table([fit, tm.fit(DATA, "y ~ x")], output="frame").to_string()
    )


@pytest.mark.filterwarnings("ignore::linearmodels.shared.exceptions.MissingValueWarning")
@pytest.mark.parametrize("effects, key", [("EntityEffects", "id"), ("TimeEffects", "year")])
def test_fixed_effects_are_dummy_variables(effects, key):
    data = DATA.assign(x=DATA.x.mask(np.arange(len(DATA)) % 50 == 1))
    panel = data.set_index(["id", "year"])
    fit = lm.PanelOLS.from_formula(f"y ~ 1 + x + {effects}", panel, weights=panel.w).fit()
    ours = tm.fit(data, f"y ~ x + C({key})", weights="w")
    assert_same_columns(tm.tidy(fit)[1:], ours.tidy().query("term == 'x'"))
    assert_same_columns(tm.glance(fit), ours.glance()[["r_squared", "df_residual", "nobs"]])
    expected = ours.augment()[[".fitted", ".resid"]]
    for rows in (data, panel):
        assert_same_columns(tm.augment(fit, rows[::-1])[::-1], expected)
        assert_same_columns(tm.augment(fit, newdata=rows), expected[[".fitted"]])
    assert tm.augment(fit, newdata=data.assign(**{key: -1}))[".fitted"].isna().all()


def test_weighted_and_absorbed_rows_are_on_the_outcomes_scale():
    for fit, formula in (
        (lm.IV2SLS.from_formula("y ~ 1 + x", DATA, weights=DATA.w).fit(), "y ~ x"),
        (absorbing(), "y ~ x + C(id)"),
    ):
        expected = tm.fit(DATA, formula, weights="w").augment()[[".fitted", ".resid"]]
        assert_same_columns(tm.augment(fit, DATA), expected, atol=1e-5)
        assert_same_columns(tm.augment(fit), expected, atol=1e-5)


def test_what_would_be_wrong_is_refused():
    fit = lm.IV2SLS.from_formula("y ~ 1 + center(x)", DATA).fit()
    with pytest.raises(UnsupportedModelError, match="center"):
        tm.augment(fit, newdata=DATA[:3])
    with pytest.raises(DataError, match="newdata"):
        tm.augment(fit, DATA.reset_index(drop=True))
    both = lm.PanelOLS.from_formula("y ~ x + EntityEffects + TimeEffects", PANEL)
    with pytest.raises(UnsupportedModelError, match="not fitted yet"):
        tm.tidy(both)
    for absorbed in (both.fit(), absorbing()):
        with pytest.raises(UnsupportedModelError, match="effects"):
            tm.augment(absorbed, newdata=DATA)
