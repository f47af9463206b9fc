"""Reference rows for fits and batches."""

import numpy as np
import pandas as pd
import pytest

import tidymodels_py as tm


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.parametrize("model", ["ols", "mnlogit", "ordinal"])
@pytest.mark.parametrize("seed", range(3))
def test_each_group_has_the_rows_of_its_own_fit(model, seed):
    rng = np.random.default_rng(seed)
    d = pd.DataFrame({"g": rng.integers(0, 5, 400), "y": rng.integers(0, 3, 400)})
    d["k"] = np.array(["T.a", "b]", "c:d", "e"])[np.maximum(rng.integers(0, 4, 400), d.g % 3)]
    d["flag"], d["x"] = rng.random(400) < 0.5, rng.normal(size=400)
    formulas = ["y ~ k + flag", "y ~ x * k"]
    batch = tm.fit(d, formulas, by="g", model=model)
    table = batch.tidy(reference_rows=True)
    plain = table[~table.reference_row].drop(columns=["variable", "level", "reference_row"])
    pd.testing.assert_frame_equal(plain.reset_index(drop=True), batch.tidy())
    for (g, formula), rows in table.groupby(["g", "formula"]):
        alone = tm.fit(d[d.g == g], formula, model=model).tidy(reference_rows=True)
        pd.testing.assert_frame_equal(rows[alone.columns].reset_index(drop=True), alone, rtol=1e-4)
        assert batch[g, formula].tidy(reference_rows=True).term.tolist() == alone.term.tolist()
        own = alone[alone.variable == "k"]
        levels = sorted(set(d.k[d.g == g]))
        assert own.level.tolist() == levels * (2 if model == "mnlogit" else 1)
        assert own.reference_row.equals(own.level == levels[0])


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_a_failed_group_keeps_its_row():
    cars = tm.datasets.mtcars()
    cars["mpg"] = cars.mpg.mask(cars.cyl == 6)
    table = tm.batch_fit(cars, "mpg ~ C(am)", by="cyl", output="tidy", reference_rows=True)
    assert table.cyl.tolist() == [4, 4, 4, 6, 8, 8, 8]
    assert table.iloc[3][["term", "variable", "level", "estimate"]].isna().all()


def test_an_interaction_names_its_levels():
    table = tm.fit(tm.datasets.mtcars(), "mpg ~ C(am) * C(vs)").tidy(reference_rows=True)
    assert table.iloc[-1][["variable", "level"]].tolist() == ["C(am):C(vs)", "1:1"]
    assert table.reference_row.sum() == 2
