"""Absorbed effects and instruments against R's fixest."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tidymodels_py as tm
from tests.support.compare import assert_like_r, r_numbers
from tests.support.files import r_answers

R = r_answers("panels")
DATA = pd.DataFrame(R["data"])


def name(case):
    return f"{case['formula']} {case['options'] or ''}"


@pytest.mark.filterwarnings("ignore:.* of the new rows get NaN")
@pytest.mark.parametrize("case", R["cases"], ids=name)
def test_the_numbers_are_those_of_fixest(case):
    model = tm.fit(DATA, case["formula"], **dict(case["options"]))
    expected = {column: np.atleast_1d(values) for column, values in case["tidy"].items()}
    assert_like_r(model.tidy(conf_int=True), expected, 1e-6)
    for column, value in case["glance"].items():
        assert_allclose(model.glance()[column], value, 1e-7, err_msg=column)
    new = model.augment(newdata=DATA[::9], type_predict="response")
    assert_allclose(new[".fitted"], r_numbers(case["predicted"]), 1e-5, 1e-6)


def test_the_effects_have_the_references_of_fixest():
    table = tm.fit(DATA, "y ~ x | firm + year").tidy(effects="absorbed")
    ours = table.set_index(["group", "level"]).estimate.to_dict()
    expected = {(g, level): v for g, own in R["effects"].items() for level, v in own.items()}
    assert ours == pytest.approx(expected, abs=1e-7)
