"""Simulated cases with heavy ties, strata without events, entry times, weights and offsets."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tidymodels_py as tm
from tests.support.compare import r_numbers
from tests.support.files import r_answers

CASES = r_answers("survival")
SOUND = [case for case in CASES if not case["warned"] and "NA" not in case["cox"]["estimate"]]
each_case = pytest.mark.parametrize("case", CASES)
each_sound_case = pytest.mark.parametrize("case", SOUND)


def fitted(case, **options):
    data = pd.DataFrame(case["data"])
    return tm.fit(data, case["formula"], weights="w", ties=case["ties"], **options)


def assert_close(ours, theirs, name=""):
    assert_allclose(ours, r_numbers(np.atleast_1d(theirs)), 2e-5, 1e-6, err_msg=name)


def assert_same_curves(ours, theirs):
    # At 1 R has no log-log limits, and at 0 its robust errors are 0 where Greenwood's are NaN.
    ours = ours.reset_index(drop=True)
    theirs = pd.DataFrame({name: np.atleast_1d(values) for name, values in theirs.items()})
    for name, expected in theirs.items():
        rows = ours.estimate % 1 > 0 if name.startswith(("conf", "std")) else ours.index
        assert_close(ours[name][rows], expected[rows], name)


@each_sound_case
def test_coefficients_and_summaries(case):
    model, expected = fitted(case), case["cox"]
    table, summary = model.tidy(), model.glance()
    order = table.term.map(["x", "k[T.b]", "k[T.c]", "b"].index).argsort()
    assert summary.fit_status[0] == "ok"
    for name in ("estimate", "std_error"):
        assert_close(table[name][order], expected[name], name)
    for name in [
        "log_lik",
        "statistic_log",
        "statistic_sc",
        "statistic_wald",
        "bic",
        "concordance",
    ]:
        assert_close(summary[name], expected[name], name)


@each_sound_case
def test_rows(case):
    model, expected = fitted(case), case["cox"]
    rows = model.augment(se_fit=True)
    assert_close(rows[".resid"], expected["martingale"])
    assert_close(model.augment(type_residuals="deviance")[".resid"], expected["deviance"])
    assert_close(rows[".fitted"], expected["predicted"]["fit"])
    assert_close(rows[".se_fit"], expected["predicted"]["se.fit"])


@each_sound_case
def test_clustered_errors(case):
    model = fitted(case, cluster="id")
    assert_close(np.sort(model.tidy().std_error), np.sort(case["cox"]["clustered"]))
    # R's robust score test forgets the offset.
    if len(set(case["data"]["id"])) > 8 and "offset" not in case["formula"]:
        assert_close(model.glance().statistic_robust, case["cox"]["statistic_robust"])


@each_sound_case
def test_proportional_hazards(case):
    model = fitted(case)
    for transform, expected in case["cox"]["ph_test"].items():
        table = (
            tm.ph_test(model, transform=transform).set_index("term").loc[["x", "k", "b", "GLOBAL"]]
        )
        if expected is None:  # R stops if a trend cannot be estimated
            assert table.df["GLOBAL"] < 4
        else:
            assert_close(table.statistic, expected, transform)


@each_sound_case
def test_predicted_curves(case):
    curves = tm.survival_curves(fitted(case), pd.DataFrame(case["cox"]["new"]))
    for row, expected in enumerate(case["cox"]["curves"]):
        assert_same_curves(curves.loc[[row]], expected)


@each_case
def test_kaplan_meier(case):
    formula = case["formula"].partition("~")[0] + "~ b"
    curves = tm.survival_curves(
        pd.DataFrame(case["data"]), formula, weights="w", conf_type=case["conf_type"]
    )
    assert_same_curves(curves, case["kaplan_meier"])


@each_case
def test_logrank(case):
    formula = "Surv(time, event) ~ k" + (" + strata(s)" if "strata" in case["formula"] else "")
    for rho, expected in enumerate(case["logrank"]):
        if expected:
            table = tm.logrank_test(pd.DataFrame(case["data"]), formula, rho=rho)
            assert_close(table.statistic, expected)
