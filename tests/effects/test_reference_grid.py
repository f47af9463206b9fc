"""The reference grid of nested factors, and of more factors than can be crossed."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tidymodels_py as tm
from tests.support.compare import assert_same_numbers
from tests.support.files import r_answers

pytestmark = pytest.mark.filterwarnings("ignore:.*aliased:tidymodels_py.FitWarning")
R = r_answers("nests")
PUPILS = pd.DataFrame(R["data"])


def fit(data, formula, **options):
    return tm.fit(
        data.rename(columns={"class": "form"}), formula.replace("class", "form"), **options
    )


@pytest.mark.parametrize("r", R["answers"], ids=lambda r: f"{r['variable']} in {r['formula']}")
def test_nested_factors_are_averaged_within_their_nests_as_in_emmeans(r):
    model = fit(PUPILS, r["formula"], family=r["family"])
    means = tm.marginal_means(model, r["variable"].replace("class", "form"))
    assert_allclose(means[["estimate", "std_error"]].T, [r["estimate"], r["std_error"]], 1e-6)


def test_each_fit_of_a_batch_has_its_own_nests():
    crossed = PUPILS.assign(school=PUPILS.school.to_numpy()[::-1])
    parts = [PUPILS, crossed, PUPILS[PUPILS["class"] != "k2"]]
    data, formula = pd.concat(parts, keys=range(3), names=["g"]), "y ~ school + class + arm"
    table = tm.contrasts(fit(data, formula, by="g"), "school")
    for g, part in enumerate(parts):
        assert_same_numbers(table[table.g == g], tm.contrasts(fit(part, formula), "school"))
    assert table.estimate.notna().all()


@pytest.mark.parametrize("outcome", ["y", "grade"])
def test_a_nest_is_the_average_of_its_levels_and_has_no_others(outcome):
    data = PUPILS.assign(grade=np.arange(len(PUPILS)) % 3)
    model = fit(data, f"{outcome} ~ school + class", model="ols" if outcome == "y" else "mnlogit")
    with pytest.warns(tm.FitWarning, match="27 results"):
        cells = tm.marginal_means(model, "form", by="school")
    keys = list(cells.columns.intersection(["school", "y_level"]))
    expected = cells.groupby(keys).estimate.mean()
    assert_allclose(tm.marginal_means(model, "school").estimate, expected)
    assert_allclose(tm.marginal_means(model, {"school": ["d"]}).estimate, expected["d"])


@pytest.mark.parametrize("right", ["school * room", "school:room", "school + twin"])
def test_an_empty_cell_or_a_confounded_factor_is_no_nest(right):
    model = fit(PUPILS.assign(twin=PUPILS.school + "2"), f"y ~ arm + {right}")
    with pytest.warns(tm.FitWarning, match="are NaN"):
        assert tm.marginal_means(model, "school").estimate.isna().any()


def test_an_empty_nest_is_not_skipped():
    data = PUPILS[(PUPILS.region == "n") | (PUPILS.arm == "p")]
    model = fit(data.assign(pupil=data["class"] + data.arm), "y ~ region + arm + pupil")
    with pytest.warns(tm.FitWarning, match="1 results"):
        assert tm.marginal_means(model, "region").estimate.isna().tolist() == [False, True]


def many_factors(count, model):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(2, size=(1500, count))).add_prefix("f")
    score = (data - 0.5) @ rng.normal(0, 0.7, count) + rng.logistic(size=len(data))
    return tm.fit(data.assign(y=np.digitize(score, [-1, 1])), "y ~ .", model=model)


@pytest.mark.parametrize("model", ["mnlogit", "ordinal"])
def test_probabilities_are_averaged_over_the_whole_grid_or_refused(model):
    means = tm.marginal_means(fitted := many_factors(8, model), "f0")
    every = tm.predictions(fitted, tm.grid(**{f"f{i}": [0, 1] for i in range(8)}))
    assert_allclose(means.estimate, every.groupby(["f0", "y_level"]).estimate.mean())
    with pytest.raises(tm.TooLargeError, match="average_predictions"):
        tm.marginal_means(many_factors(25, model), "f0")
