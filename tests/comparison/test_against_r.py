"""Tests, selection and diagnostics give R's numbers. fixtures/inference.R makes the answers."""

import functools

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tidymodels_py as tm
from tests.support.compare import r_numbers
from tests.support.files import dataset, r_answers

CASES = r_answers("inference")


def cases_with(key):
    chosen = [case for case in CASES if key in case]
    return pytest.mark.parametrize("case", chosen, ids=lambda c: f"{c['kind']}: {c['formula']}")


@functools.cache
def read(name):
    data = dataset(name)
    if name == "housing":
        data["Sat"] = pd.Categorical(data.Sat, ["Low", "Medium", "High"])
    if name == "mtcars":
        data = data.assign(some_zero=data.carb * (data.index >= 3), wt2=2 * data.wt)
    return data


def options(case):
    kind = "model" if case["kind"] in ("ols", "mnlogit", "ordinal") else "family"
    return {kind: case["kind"], "weights": case.get("weights")}


def fitted(case, formula=None, **more):
    return tm.fit(read(case["data"]), formula or case["formula"], **options(case), **more)


def check(table, expected, rtol=1e-6):
    for name, values in expected.items():
        assert_allclose(table[name], r_numbers(values), rtol=rtol, atol=1e-300, err_msg=name)


def tolerance(case):
    return 1e-4 if case["kind"] in ("mnlogit", "ordinal") else 1e-6


@pytest.mark.filterwarnings("ignore:.*aliased:tidymodels_py.FitWarning")
@cases_with("sequential")
def test_sequential_anova(case):
    table = tm.anova(fitted(case))
    # R's table of a linear model has no row for a term that adds nothing.
    check(table[table.df > 0], case["sequential"], tolerance(case))


@pytest.mark.filterwarnings("ignore:.*aliased:tidymodels_py.FitWarning")
@cases_with("drop1")
def test_drop1(case):
    table = tm.drop1(fitted(case))
    assert list(table.term) == case["drop1_terms"]
    check(table, case["drop1"], tolerance(case))


@pytest.mark.filterwarnings("ignore:.*aliased:tidymodels_py.FitWarning")
@cases_with("nested")
def test_nested_models(case):
    models = [fitted(case, formula) for formula in [*case["smaller"], case["formula"]]]
    table = tm.anova(*models)
    check(table, case["nested"], 10 * tolerance(case))
    backward = tm.anova(models[::-1])
    assert_allclose(backward.p_value[:0:-1], table.p_value[1:])


@cases_with("gvif")
def test_vif(case):
    check(tm.vif(fitted(case)), {"gvif": case["gvif"]}, 10 * tolerance(case))


@pytest.mark.filterwarnings("ignore:.*aliased:tidymodels_py.FitWarning")
@cases_with("step")
@pytest.mark.parametrize("rule", ["aic", "bic"])
def test_step(case, rule):
    chosen = tm.select_terms(read(case["data"]), case["formula"], rule=rule, **options(case))
    assert list(chosen.steps.term) == case["step"][rule]
    rows = read(case["data"])[fitted(case).predict().iloc[:, -1].notna()]
    again = tm.fit(rows, chosen.formula, **options(case))
    assert_allclose(chosen.model.tidy().estimate, again.tidy().estimate, rtol=1e-7)
    if len(chosen.steps):
        assert_allclose(chosen.steps[rule].iloc[-1], again.glance()[rule])


@cases_with("sensitivity")
def test_sensitivity(case):
    expected = dict(case["sensitivity"])
    table = tm.sensitivity(fitted(case), cooksd=expected.pop("cooksd"))
    assert (table.n_dropped == 2).all()
    check(table, expected, 1e-5)


@cases_with("robust")
@pytest.mark.parametrize("kind", ["plain", "clustered"])
def test_sandwich_errors(case, kind):
    cluster = case["cluster"] if kind == "clustered" else None
    for cov_type, errors in case["robust"][kind].items():
        table = fitted(case, cov_type=cov_type, cluster=cluster).tidy()
        check(table, {"std_error": errors}, 10 * tolerance(case))


@cases_with("robust")
def test_drop1_with_a_sandwich_is_walds_test(case):
    if "drop1" in case["robust"]:
        table = tm.drop1(fitted(case, cov_type="HC3"))
        check(table, case["robust"]["drop1"], 1e-5)
    else:
        table = tm.drop1(fitted(case, cov_type="HC0"))
        assert_allclose(table.p_value, fitted(case, cov_type="HC0").tidy().p_value[: len(table)])
    assert table.test.str.startswith("Wald").all()
