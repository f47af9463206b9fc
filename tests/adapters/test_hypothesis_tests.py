"""tidy and glance for the results of tests."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.stats.anova import AnovaRM
from statsmodels.stats.multicomp import pairwise_tukeyhsd
from statsmodels.stats.oneway import anova_oneway

import tidymodels_py as tm
from tests.support.compare import assert_like_r
from tests.support.files import r_answers
from tests.support.simulated import DATA
from tidymodels_py.errors import ArgumentError, UnsupportedModelError

A, B = (DATA.y[DATA.room == room].to_numpy() for room in (1, 2))
GROUPS = [y.to_numpy() for _, y in DATA.groupby("k").y]
FITS = [smf.ols(formula, DATA).fit() for formula in ("y ~ k", "y ~ k + x", "y ~ k * x + w")]
TESTS = {
    "anova": lambda: sm.stats.anova_lm(FITS[1]),
    "anova_models": lambda: sm.stats.anova_lm(*FITS),
    "tukey": lambda: pairwise_tukeyhsd(DATA.y, DATA.k),
    "welch": lambda: stats.ttest_ind(A, B, equal_var=False),
    "one_sided": lambda: stats.ttest_1samp(A, 2, alternative="greater"),
    "paired": lambda: stats.ttest_rel(A, B),
    "pearson": lambda: stats.pearsonr(A, B),
    "binomial": lambda: stats.binomtest(7, 20, 0.2),
    "chi_squared": lambda: stats.chi2_contingency(pd.crosstab(DATA.k, DATA.event)),
    "kruskal": lambda: stats.kruskal(A, B),
    "line": lambda: stats.linregress(DATA.x, DATA.y),
}


@pytest.mark.parametrize("name", TESTS)
def test_tables_are_brooms(name):
    assert_like_r(tm.tidy(TESTS[name](), conf_int=True), r_answers("models")["tests"][name], 1e-6)


@pytest.mark.parametrize("alternative", ["two-sided", "less"])
@pytest.mark.parametrize("rows", [3, 4, 9, 33])
def test_an_exact_line_keeps_its_intervals_and_rows(rows, alternative):
    result = stats.linregress(np.arange(rows), 1 - 2 * np.arange(rows), alternative=alternative)
    table = tm.tidy(result, conf_int=True)
    np.testing.assert_allclose(table[["conf_low", "conf_high"]], [[1, 1], [-2, -2]], 1e-6)
    assert tm.glance(result).nobs[0] == rows


def test_a_flat_line_does_not_tell_its_rows():
    # These two have different rows and intervals, and the same result.
    few = stats.linregress([-1, -1, 1, 1], [1, -1, 1, -1])
    many = stats.linregress([-1, -1, -1, 1, 1, 1], [2, -1, -1, 2, -1, -1])
    assert [*few, few.intercept_stderr] == pytest.approx([*many, many.intercept_stderr])
    with pytest.warns(tm.FitWarning, match="number of rows"):
        table = tm.tidy(few, conf_int=True)
    assert table.std_error.tolist() == pytest.approx([0.5**0.5] * 2)
    assert table.conf_low.isna().all()


def test_tukey_intervals_follow_conf_level():
    expected = r_answers("models")["tests"]["tukey_90"]
    assert_like_r(tm.tidy(TESTS["tukey"](), conf_level=0.9), expected, 1e-6)
    by_position = {**expected, "contrast": ["1-0", "2-0", "2-1"]}
    assert_like_r(tm.tidy(stats.tukey_hsd(*GROUPS), conf_level=0.9), by_position, 1e-6)
    with pytest.raises(ArgumentError, match="adjusted already"):
        tm.tidy(TESTS["tukey"](), p_adjust="holm")


@pytest.mark.parametrize("use_t", [True, False])
def test_contrasts(use_t):
    result = FITS[1].t_test("x = 0.9, k[T.b] = k[T.c]", use_t=use_t)
    table = tm.tidy(result, conf_int=True, conf_level=0.9, p_adjust="bonferroni")
    assert table.null_value.tolist() == [0.9, 0]
    theirs = result.summary_frame(alpha=0.1)
    np.testing.assert_allclose(table.loc[:, "estimate":"conf_high"], theirs)
    np.testing.assert_allclose(table.p_adjusted, np.minimum(2 * table.p_value, 1))
    ratios = tm.tidy(result, exponentiate=True)
    np.testing.assert_allclose(ratios[["null_value", "estimate"]], np.exp(table.iloc[:, 1:3]))
    pairs = FITS[1].t_test_pairwise("k")
    assert tm.tidy(pairs).contrast.tolist() == ["b-a", "c-a", "c-b"]
    np.testing.assert_allclose(tm.tidy(pairs).p_adjusted, pairs.result_frame["pvalue-hs"])


def test_wald_tests():
    both, typed = "k[T.b] = 0, k[T.c] = 0", tm.tidy(sm.stats.anova_lm(FITS[1], typ=2))
    f = tm.tidy(FITS[1].f_test(both))
    np.testing.assert_allclose(f.iloc[0], [typed.statistic[0], 2, 156, typed.p_value[0]])
    chi = tm.glance(FITS[1].wald_test(both, use_f=False, scalar=True))
    assert list(chi) == ["statistic", "df", "p_value"]
    np.testing.assert_allclose(chi.iloc[0, :2], [2 * typed.statistic[0], 2])
    for scalar in (True, False):
        terms = tm.tidy(FITS[1].wald_test_terms(scalar=scalar))
        assert terms.term.tolist() == ["Intercept", "k", "x"]
        np.testing.assert_allclose(terms.iloc[1, 1:].astype(float), f.iloc[0])


def test_marginal_effects():
    for result in (
        smf.logit("event ~ x + k", DATA).fit(disp=0),
        smf.glm("event ~ x + k", DATA, family=sm.families.Binomial()).fit(),
    ):
        table = tm.tidy(result.get_margeff(), conf_int=True)
        assert table.term.tolist() == ["k[T.b]", "k[T.c]", "x"]
        np.testing.assert_allclose(table.iloc[:, 1:], result.get_margeff().summary_frame())
    effects = sm.MNLogit(DATA.k, sm.add_constant(DATA[["x", "w"]])).fit(disp=0).get_margeff()
    table = tm.tidy(effects)
    assert table.y_level.tolist() == list("aabbcc")
    assert table.term.tolist() == ["x", "w"] * 3
    np.testing.assert_allclose(table.estimate, effects.margeff.T.ravel())


def test_other_shapes():
    repeated = AnovaRM(DATA, "y", "id", ["room"], aggregate_func="mean").fit()
    assert tm.tidy(repeated)[["term", "df", "df_residual"]].iloc[0].tolist() == ["room", 1, 19]
    oneway = tm.tidy(anova_oneway(GROUPS, use_var="equal"))
    np.testing.assert_allclose(oneway.iloc[0], [FITS[0].fvalue, FITS[0].f_pvalue, 2, 157])
    columns = tm.tidy(stats.ttest_1samp(DATA[["x", "w"]], 0))
    np.testing.assert_allclose(columns.estimate, DATA[["x", "w"]].mean())
    matrix = tm.tidy(stats.spearmanr(DATA[["x", "y", "w"]])).set_index("position")
    assert matrix.statistic["0,1"] == pytest.approx(stats.spearmanr(DATA.x, DATA.y)[0])
    assert "p_adjusted" in tm.tidy(stats.dunnett(*GROUPS[1:], control=GROUPS[0]))


def test_glance():
    pd.testing.assert_frame_equal(tm.glance(TESTS["welch"]()), tm.tidy(TESTS["welch"]()))
    assert tm.glance(TESTS["one_sided"]()).alternative[0] == "greater"
    line, expected = tm.glance(TESTS["line"]()), tm.glance(smf.ols("y ~ x", DATA).fit())
    pd.testing.assert_frame_equal(line, expected[line.columns])
    np.testing.assert_allclose(tm.glance(TESTS["anova"]()).iloc[0], [FITS[1].ssr, 156])
    with pytest.raises(UnsupportedModelError, match="several tests"):
        tm.glance(TESTS["tukey"]())


def test_what_is_not_a_test_is_refused():
    for value in (DATA, stats.describe(A), stats.norm()):
        with pytest.raises(UnsupportedModelError):
            tm.tidy(value)
    with pytest.raises(UnsupportedModelError):
        tm.augment(TESTS["welch"]())
    with pytest.raises(ArgumentError, match="no estimate"):
        tm.tidy(TESTS["kruskal"](), exponentiate=True)


def test_importing_the_package_imports_neither_library():
    code = "import sys, tidymodels_py; sys.exit(len({'scipy', 'statsmodels'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_bootstrap_of_scipy_gives_its_error_and_interval():
    values = np.random.default_rng(1).normal(size=(2, 30))
    result = stats.bootstrap((values,), np.mean, axis=1, n_resamples=200, random_state=1)
    table = tm.tidy(result)
    assert table.std_error.tolist() == result.standard_error.tolist()
    assert np.array_equal(table[["conf_low", "conf_high"]].T, result.confidence_interval)
    with pytest.raises(UnsupportedModelError, match="confidence_level"):
        tm.tidy(result, conf_level=0.9)
