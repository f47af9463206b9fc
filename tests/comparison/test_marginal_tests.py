"""Tests of type 2 and 3, against car::Anova."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import tidymodels_py as tm
from tests.support.compare import assert_same_columns
from tests.support.files import r_answers

R = r_answers("contrasts")
DATA = pd.DataFrame(R["data"])
MODELS = {
    "ols": ("y", {}),
    "robust": ("y", {"cov_type": "HC3"}),
    "logit": ("event", {"family": "binomial"}),
    "quasi": ("count", {"family": "quasipoisson"}),
    "multinomial": ("grade", {"model": "mnlogit"}),
}
flagged = pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")


@flagged
@pytest.mark.parametrize("kind", [2, 3])
@pytest.mark.parametrize("name", MODELS)
def test_the_numbers_are_those_of_car(name, kind):
    outcome, options = MODELS[name]
    ours = tm.anova(tm.fit(DATA, f"{outcome} ~ a * b + b * x", **options), type=kind)
    assert_same_columns(ours, pd.DataFrame(R["types"][str(kind)][name]), rtol=1e-4)


@pytest.mark.parametrize("kind", [2, 3])
def test_the_coding_and_the_library_make_no_difference(kind):
    expected = pd.DataFrame(R["types"][str(kind)]["ols"])
    for model in (
        tm.fit(DATA, "y ~ C(a, Helmert) * relevel(b, 'w') + relevel(b, 'w') * x"),
        tm.fit(DATA, "y ~ C(a, Helmert) * C(b, Sum) + C(b, Sum) * x"),
        smf.ols("y ~ a * b + b * x", DATA).fit(),
    ):
        ours = tm.anova(model, type=kind)
        assert_same_columns(ours.sort_values("p_value"), expected.sort_values("p_value"))


@flagged
@pytest.mark.parametrize("kind", [2, 3])
@pytest.mark.parametrize("right", ["a * b * x", "a * b + (1 | site)", "a * treated | site"])
def test_a_batch_equals_its_fits_alone(kind, right):
    data = DATA.assign(g=np.arange(len(DATA)) % 2).query("g == 0 or a != 'q'")
    table = tm.anova(tm.fit(data, f"y ~ {right}", by="g"), type=kind)
    for g, rows in data.groupby("g"):
        alone = tm.anova(tm.fit(rows, f"y ~ {right}"), type=kind)
        assert_same_columns(table[table.g == g], alone[["term", "df", "statistic"]], rtol=1e-4)


@flagged
def test_type_3_has_no_test_of_the_margins_of_an_empty_cell():
    table = tm.anova(tm.fit(DATA.query("a != 's' or b != 'u'"), "y ~ a * b + x"), type=3)
    assert table.p_value.isna().tolist() == [True, True, False, False]


def test_refusals():
    with pytest.raises(tm.ArgumentError, match="all the terms below a:b"):
        tm.anova(tm.fit(DATA, "y ~ a + a:b"), type=3)
    with pytest.raises(tm.ArgumentError, match="1, 2 or 3"):
        tm.anova(tm.fit(DATA, "y ~ a"), type="IV")


@pytest.mark.parametrize("right", ["b + b:x", "a + x:years"])
def test_type_3_takes_interactions_that_need_no_contrasts(right):
    model = tm.fit(DATA, f"y ~ {right}")
    names = model.tidy().term
    first = tm.hypothesis(model, list(names[names.str.fullmatch(r"[ab]\[T\.\w\]")]), joint=True)
    assert tm.anova(model, type=3).p_value[0] == pytest.approx(first.p_value.item())


@flagged
@pytest.mark.parametrize("kind", [2, 3])
@pytest.mark.parametrize("options", [{}, {"cov_type": "HC1"}])
@pytest.mark.parametrize("right", ["a * b + b * treated", "a * b | site"])
def test_a_variable_that_is_its_own_instrument_changes_no_test(kind, options, right):
    data = DATA.assign(g=np.arange(len(DATA)) % 2, same=DATA.x).query("g == 0 or a != 'q'")
    data = data.query("g == 1 or a != 'r' or b != 'v'")
    data = pd.concat([data, data.head(3).assign(g=2, y=np.nan)])
    plain, instrumented = (
        tm.anova(tm.fit(data, formula, by="g", **options), type=kind).sort_values(["g", "term"])
        for formula in (f"y ~ x + {right}", f"y ~ {right} | x ~ same")
    )
    known = plain.p_value.notna().to_numpy()
    assert instrumented.p_value.notna().tolist() == known.tolist()
    assert_same_columns(instrumented[known], plain.loc[known, ["term", "df", "p_value"]])


@pytest.mark.parametrize("kind", [2, 3])
def test_a_result_that_cannot_be_fitted_again_gets_wald_tests(kind):
    ours = tm.anova(smf.gls("y ~ a * b + b * x", DATA).fit(), type=kind)
    assert_same_columns(ours, pd.DataFrame(R["types"][str(kind)]["ols"])[["df", "p_value"]])


def test_drop1_of_a_result_that_cannot_be_fitted_again_gives_wald_tests():
    table, plain = (tm.drop1(fit("y ~ a * b + x", DATA).fit()) for fit in (smf.gls, smf.ols))
    assert_same_columns(table, plain[["term", "df", "statistic", "p_value"]])
    assert table[["deviance", "aic"]].isna().all(axis=None)
