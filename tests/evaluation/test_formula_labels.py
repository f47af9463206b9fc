"""The labels of a frame of formulas keep their fits apart in metrics, and name them in headings."""

import numpy as np
import pandas as pd
import pytest

import tidymodels_py as tm

CURVE = pd.DataFrame({"formula": "mpg ~ wt", "weights": [None, "carb"], "cluster": [None, "gear"]})


@pytest.mark.parametrize(
    "edit", [lambda t: t, lambda t: t.reset_index(drop=True), lambda t: t.iloc[:-3]]
)
def test_metrics_keep_options_apart_and_pool_groups(edit):
    cars = tm.datasets.mtcars()
    table = edit(tm.batch_fit(cars, CURVE, by="am", output="augment"))
    found = tm.metrics(table, "mpg")
    assert found.columns[0] == "weights"
    errors = table[".resid"].groupby(table["weights"].notna())
    np.testing.assert_allclose(found.rmse, errors.agg(lambda e: np.sqrt((e**2).mean())))


def test_metrics_keep_responses_and_other_labels_apart():
    cars = tm.datasets.mtcars()
    table = tm.batch_fit(cars, "cbind(mpg, qsec) ~ wt", output="augment")
    table["observed"] = table[".fitted"] + table[".resid"]
    assert tm.metrics(table, "observed").response.tolist() == ["mpg", "qsec"]
    twice = pd.DataFrame({"analyst": ["a", "b"], "formula": "mpg ~ wt"})
    assert tm.metrics(tm.batch_fit(cars, twice, output="augment"), "mpg").n.tolist() == [32, 32]


def test_a_key_or_a_column_with_a_labels_name_is_pooled():
    cars = tm.datasets.mtcars()
    data = pd.DataFrame({"response": cars.vs, "cluster": cars.am, "wt": cars.wt})
    table = tm.batch_fit(data, "response ~ wt", by="cluster", output="augment")
    assert tm.metrics(table, "response").n.tolist() == [32]


def test_a_gap_in_an_option_is_not_called_missing():
    curve = pd.concat([CURVE, CURVE[1:].assign(cluster=None)])
    table = tm.regression_table(tm.fit(tm.datasets.mtcars(), curve), output="frame")
    assert list(table)[3:] == [
        "weights, cluster not given",
        "weights = carb, cluster = gear",
        "weights = carb",
    ]
