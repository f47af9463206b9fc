"""Survival curves, contingency tables and further analyses, against R and against the library."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.discrete.conditional_models import ConditionalLogit
from statsmodels.duration.survfunc import CumIncidenceRight
from statsmodels.stats import inter_rater, meta_analysis, nonparametric, proportion, rates
from statsmodels.stats.mediation import Mediation

import tidymodels_py as tm
from tests.support.compare import assert_like_r
from tests.support.files import r_answers
from tests.support.simulated import DATA
from tidymodels_py.errors import ArgumentError, UnsupportedModelError

CELLS = pd.crosstab(DATA.room, DATA.event).to_numpy()
STRATA = [pd.crosstab(own.room, own.event).to_numpy() for _, own in DATA.groupby("k")]
LIKE_R = {
    "curve": lambda: sm.SurvfuncRight(DATA.time, DATA.event),
    "late_entry": lambda: sm.SurvfuncRight(DATA.time, DATA.event, entry=DATA.entry),
    "incidence": lambda: CumIncidenceRight(DATA.time, DATA.event * DATA.room),
    "stratified": lambda: sm.stats.StratifiedTable(STRATA),
    "association": lambda: sm.stats.Table(pd.crosstab(DATA.k, DATA.event)),
    "odds_ratio": lambda: stats.contingency.odds_ratio(CELLS),
    "clogit": lambda: ConditionalLogit(DATA.event, DATA[["x", "w"]], groups=DATA.id).fit(
        method="newton"
    ),
    "ljung_box": lambda: sm.stats.acorr_ljungbox(DATA.y, 1),
    "spearman": lambda: stats.spearmanr(DATA.x, DATA.y),
    "kendall": lambda: stats.kendalltau(DATA.x, DATA.y),
}


@pytest.mark.filterwarnings("ignore:Dropped", "ignore::RuntimeWarning:statsmodels")
@pytest.mark.parametrize("name", LIKE_R)
def test_tidy_is_rs(name):
    # R finds a conditional odds ratio's limits to about four digits.
    tolerance = 1e-3 if name in ("odds_ratio", "clogit") else 1e-7
    assert_like_r(tm.tidy(LIKE_R[name](), conf_level=0.9), r_answers("tables")[name], tolerance)


def test_a_curve_counts_the_censored_up_to_each_event():
    curve = sm.SurvfuncRight(
        [1, 2, 3, 3, 4, 5], [0, 1, 1, 0, 0, 1], freq_weights=[2, 1, 1, 1, 3, 1]
    )
    assert tm.tidy(curve).n_censor.tolist() == [2, 1, 3]
    assert tm.glance(curve).iloc[0].tolist() == [5, 3, 9]
    assert tm.tidy(sm.SurvfuncRight([1, 2], [0, 0])).empty


def test_a_two_by_two_table_has_its_ratios():
    source = sm.stats.Table2x2(CELLS)
    table = tm.tidy(source, conf_level=0.9).set_index("term")
    (a, b), (c, d) = CELLS
    assert_allclose(table.estimate, [a * d / (b * c), a / (a + b) * (c + d) / c])
    assert_allclose(
        table.loc["risk_ratio", ["conf_low", "conf_high"]], source.riskratio_confint(0.1)
    )
    assert_allclose(table.p_value, 2 * stats.norm.sf(table.statistic.abs()))
    assert tm.glance(source).p_value[0] == pytest.approx(
        stats.chi2_contingency(CELLS, False).pvalue
    )
    risk = tm.tidy(stats.contingency.relative_risk(a, a + b, c, c + d), conf_level=0.9)
    assert_allclose(risk.iloc[0, 1:].tolist(), table.loc["risk_ratio", risk.columns[1:]])
    with pytest.raises(ArgumentError, match="ratios already"):
        tm.tidy(source, exponentiate=True)


def test_a_stratified_tables_glance_tests_equal_odds():
    source = sm.stats.StratifiedTable(STRATA)
    row = tm.glance(source).iloc[0]
    assert row.p_value == pytest.approx(stats.chi2.sf(row.statistic, row.parameter))


def test_a_test_shows_the_estimate_that_it_is_about():
    a, b = DATA.y[:30].to_numpy(), DATA.y[30:60].to_numpy()
    expected = [
        (proportion.test_proportions_2indep(12, 17, 7, 21), 12 / 17 - 7 / 21),
        (proportion.test_proportions_2indep(12, 17, 7, 21, compare="odds-ratio"), 4.8),
        (rates.test_poisson_2indep(10, 100, 20, 120), 0.6),
        (rates.test_poisson(10, 100, 0.2, method="wald"), 0.1),
        (nonparametric.rank_compare_2indep(a, b), stats.mannwhitneyu(a, b).statistic / 900),
        (stats.dunnett(a, control=b), a.mean() - b.mean()),
        (stats.pointbiserialr(a > 2, b), np.corrcoef(a > 2, b)[0, 1]),
        (inter_rater.cohens_kappa([[20, 5], [10, 15]]), 0.4),
    ]
    for result, estimate in expected:
        assert tm.tidy(result).estimate[0] == pytest.approx(estimate)


def test_method_and_alternative_are_there_if_the_result_knows_them():
    row = tm.tidy(stats.pearsonr(DATA.x, DATA.y, alternative="less")).iloc[0]
    assert (row.method, row.alternative) == ("Pearson's correlation", "less")
    row = tm.tidy(rates.test_poisson_2indep(10, 100, 20, 120, alternative="larger")).iloc[0]
    assert (row.method, row.alternative) == ("score", "greater")
    assert list(tm.tidy(stats.fisher_exact(CELLS))) == ["statistic", "p_value"]


def test_a_test_of_causality():
    result = sm.tsa.VAR(DATA[["x", "y"]]).fit(2).test_causality("y", "x")
    row = tm.tidy(result).iloc[0]
    assert row.p_value == pytest.approx(stats.f.sf(row.statistic, row.df, row.df_residual))


@pytest.mark.parametrize("use_t", [False, True])
def test_a_meta_analysis(use_t):
    result = meta_analysis.combine_effects(
        DATA.y[:9].to_numpy(), DATA.w[:9].to_numpy(), use_t=use_t
    )
    table = tm.tidy(result, conf_int=True, conf_level=0.9)
    assert_allclose(table[["conf_low", "conf_high"]], result.conf_int(0.1)[:2])
    assert tm.glance(result).tau_squared[0] == result.tau2


def test_studies_that_agree_better_than_chance_have_no_variance_between_them():
    variances = np.array([0.01, 0.02, 0.03, 0.05])
    with np.errstate(invalid="ignore"):
        result = meta_analysis.combine_effects(np.array([0.1, 0.11, 0.12, 0.1]), variances, "dl")
    assert result.tau2 < 0 == tm.glance(result).tau_squared[0]
    assert_allclose(tm.tidy(result).std_error, (1 / variances).sum() ** -0.5)


def test_a_mediation_analysis():
    result = Mediation(smf.ols("y ~ x + w", DATA), smf.ols("w ~ x", DATA), "x", "w").fit(n_rep=10)
    table = tm.tidy(result, conf_int=True, conf_level=0.8)
    assert_allclose(table[["estimate", "conf_low", "conf_high", "p_value"]], result.summary(0.2))


def test_principal_components():
    columns = DATA[["x", "y", "w"]]
    values, vectors = np.linalg.eigh(columns.corr())
    result = sm.PCA(columns, ncomp=2)
    assert_allclose(tm.tidy(result, matrix="eigenvalues").percent, values[:0:-1] / 3)
    first = tm.tidy(result).query("pc == 1")
    assert first.column.tolist() == ["x", "y", "w"]
    assert_allclose(first.value.abs(), np.abs(vectors[:, -1]))


def test_manova():
    table = tm.tidy(sm.MANOVA.from_formula("x + y ~ k", DATA)).set_index(["term", "method"])
    residuals = [
        np.cov([smf.ols(f"{y} ~ {right}", DATA).fit().resid for y in "xy"]) for right in "k1"
    ]
    assert table.estimate["k", "Wilks' lambda"] == pytest.approx(
        np.divide(*np.linalg.det(residuals))
    )


def test_a_fitted_density_is_not_called_unfitted():
    with pytest.raises(UnsupportedModelError, match="lists the types"):
        tm.tidy(sm.nonparametric.KDEUnivariate(DATA.y.to_numpy()).fit())
