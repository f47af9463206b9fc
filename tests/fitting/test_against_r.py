"""`fit` and the verbs give R's numbers. fixtures/core.R makes the answers."""

import functools
import re

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import tidymodels_py as tm
from tests.support.compare import r_numbers
from tests.support.files import dataset, r_answers

CASES = r_answers("core")
LINKS = {"inverse": "InversePower", "cloglog": "CLogLog", "cauchit": "Cauchy"}


def cases_with(key):
    chosen = [case for case in CASES if key in case]
    parts = ("formula", "family", "link", "weights", "offset")
    ids = [", ".join(case[part] for part in parts if part in case) for case in chosen]
    return pytest.mark.parametrize("case", chosen, ids=ids)


@functools.cache
def read(name):
    data = dataset(name)
    if name == "mtcars":
        data["some_zero"] = data.carb * (data.index >= 3)
    return data if name == "iris" else data.assign(seq=data.index + 1)


def fitted(case):
    options = {name: case[name] for name in ("family", "weights", "offset") if name in case}
    if case.get("family") == "multinomial":
        options.update(family=None, model="mnlogit")
    elif "link" in case:
        link = getattr(sm.families.links, LINKS.get(case["link"], case["link"].title()))
        options["family"] = getattr(sm.families, case["family"].title().replace("_", ""))(link())
    return tm.fit(read(case["data"]), case["formula"], **options)


def new_rows(case):
    ((column, values),) = case["new"].items()
    return read(case["data"]).head(len(values)).assign(**{column: values})


def assert_columns(table, expected, rtol=1e-6):
    for name, values in expected.items():
        scale = 1000 if name == "p_value" else 1  # a far tail magnifies the statistic's error
        atol = 1e-6 if "resid" in name else 1e-9
        if name in ("p_value", "estimate", "std_error"):
            atol = 0
        assert_allclose(
            table[name].astype(float), r_numbers(values), rtol * scale, atol, err_msg=name
        )


@pytest.mark.filterwarnings("ignore:.*is NaN in:tidymodels_py.DataWarning")
@pytest.mark.filterwarnings("ignore:.*aliased:tidymodels_py.FitWarning")
@cases_with("tidy")
def test_coefficients_and_summary(case):
    model, expected = fitted(case), dict(case["tidy"])
    rtol = 1e-4 if case.get("family") == "multinomial" else 1e-6  # nnet stops early
    table, terms = model.tidy(conf_int="conf_low" in expected), expected.pop("term")
    assert [term.count(":") for term in table.term] == [
        term.replace("::", "").count(":") for term in terms
    ]
    for name in table.columns.intersection(["conf_low", "conf_high"]):
        # R interpolates a profile, where we solve for its ends.
        error = (table[name] - r_numbers(expected.pop(name))) / table.std_error
        assert error.abs().max() < (0.01 if "family" in case else 1e-7), name
        assert error.isna().equals(table.estimate.isna())
    assert_columns(table, expected, rtol)
    table, expected = model.glance(), dict(case["glance"])
    if "augment" in case:
        assert list(table)[: len(expected)] == list(expected)
    if expected.get("log_lik") == ["-Inf"]:  # R takes the log of a zero weight; lm does not
        as_linear = fitted({**case, "family": None}).glance()
        expected.update(log_lik=as_linear.log_lik, aic=as_linear.aic)
        del expected["bic"]
    assert_columns(table, expected, rtol)


@pytest.mark.filterwarnings("ignore:.*aliased:tidymodels_py.FitWarning")
@cases_with("augment")
def test_training_rows(case):
    model, expected = fitted(case), dict(case["augment"])
    table = model.augment(se_fit=True).iloc[case["rows"]]
    if case.get("weights") == "some_zero":  # R has no influence for the first row, of weight 0
        assert table[[".hat", ".cooksd", ".std_resid"]].iloc[0].tolist() == [0, 0, 0]
        for name in (".hat", ".sigma", ".cooksd", ".std_resid"):
            expected[name] = [table[name].iloc[0], *expected[name][1:]]
    # R gives a row that it left out a leverage of 0, and the sigma of the whole fit.
    for name in (".hat", ".sigma"):
        expected[name] = r_numbers(expected[name]) + 0 * r_numbers(expected[".fitted"])
    assert_columns(table, expected)
    for kind, values in case.get("residuals", {}).items():
        assert_columns(model.augment(type_residuals=kind).iloc[case["rows"]], {".resid": values})


@cases_with("predicted")
def test_new_rows(case):
    model, new = fitted(case), new_rows(case)
    table = model.augment(newdata=new, type_predict="response", se_fit=True)
    assert_columns(table, case["predicted"])
    assert_allclose(model.predict(new)[".pred"], case["predicted"][".fitted"], 1e-6)
    for kind in {"confidence", "prediction"} & case.keys():
        # R was not given the weights of the new rows, and took them to be 1.
        rows = new.assign(**{case["weights"]: 1}) if case.get("weights") else new
        table = model.augment(newdata=rows, interval=kind, conf_level=0.9)
        assert_allclose(table[[".lower", ".upper"]], case[kind], 1e-8)


@cases_with("probabilities")
def test_class_probabilities(case):
    model = fitted(case)
    outcome = read(case["data"])[re.split(" ~", case["formula"])[0]]
    levels = np.sort(outcome.unique())
    table = model.augment()
    p = table[[f".pred_{level}" for level in levels]].to_numpy()
    expected = np.array(case["probabilities"])
    assert_allclose(p[case["rows"]] if len(levels) > 2 else p[case["rows"], 1], expected, 1e-4)
    assert table[".pred_class"].tolist() == levels[p.argmax(axis=1)].tolist()
    residuals = table[[f".resid_{level}" for level in levels]]
    assert_allclose(residuals, (outcome.to_numpy()[:, None] == levels) - p, atol=1e-12)
    if "new" in case:
        assert_allclose(model.predict(new_rows(case)).iloc[:, 1:], case["new_probabilities"], 1e-4)
