"""Refits equal fits from scratch, and models are matched by what they really hold."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import tidymodels_py as tm
from tidymodels_py.errors import ArgumentError, DataError, NotFoundError

CARS = tm.datasets.mtcars()
FAMILIES, LINKS = sm.families, sm.families.links


def small_groups(count=400, rows=10):
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.standard_t(3, size=(count * rows, 3)), columns=list("xzu"))
    eta = (data.x + data.z).clip(-4, 4)
    return data.assign(
        g=np.repeat(range(count), rows),
        y=np.exp(eta / 2 + rng.normal(size=len(data))),
        k=np.digitize(eta + 4 * rng.logistic(size=len(data)), [-3, 0, 3]),
    )


@pytest.mark.filterwarnings("ignore:The .* link function does not respect")
@pytest.mark.parametrize(
    ("kind", "link"), [(FAMILIES.InverseGaussian, LINKS.Log), (FAMILIES.Gamma, LINKS.Identity)]
)
@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_a_likelihood_with_several_peaks(kind, link):
    data, options = small_groups(), {"family": kind(link()), "by": "g"}
    model, small = (tm.fit(data, f, **options) for f in ("y ~ x + z + u", "y ~ x + z"))
    whole, alone = model.glance(), small.glance()
    sound = (whole.fit_status == "ok") & (alone.fit_status == "ok")
    beaten = sound & (alone.deviance < whole.deviance * (1 - 1e-6))
    assert beaten.any()
    tables = [tm.drop1(model), tm.anova(model), tm.anova(small, model)]
    dropped, *others = (table.groupby("g").tail(1).set_index("g") for table in tables)
    assert_allclose(dropped.deviance[sound], alone.deviance[sound], rtol=1e-8)
    for table in (dropped, *others):
        assert ((table.fit_status == "not_converged") == beaten)[sound].all()


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.parametrize("level", [0, 1, 3])
@pytest.mark.parametrize("kind", ["mnlogit", "ordinal"])
def test_sensitivity_when_a_level_of_the_outcome_goes(kind, level):
    data = small_groups(count=3, rows=80)
    out = ((data.k == level) & (data.g == 0)) | ((data.x > 2) & (data.g == 1))
    table = tm.sensitivity(tm.fit(data, "k ~ x", model=kind, by="g"), rows=out)
    alone = tm.fit(data[~out], "k ~ x", model=kind, by="g").tidy()
    keys = [name for name in ("g", "y_level", "term") if name in table]
    expected = table[keys].merge(alone, how="left")
    if kind == "mnlogit" and level == 0:  # the contrasts are with another baseline
        expected.loc[expected.g == 0, ["estimate", "p_value"]] = np.nan
    assert_allclose(table.estimate_without, expected.estimate, rtol=1e-5)
    assert_allclose(table.p_value_without, expected.p_value, rtol=1e-4)
    assert table.groupby("g").fit_status.first().tolist() == ["aliased", "ok", "ok"]


def test_masks_of_the_rows_used_and_of_zeros_and_ones():
    data = CARS.assign(wt=CARS.wt.mask(CARS.index < 3))
    result = smf.ols("mpg ~ wt", data).fit()
    large = result.resid.abs() > 5
    full = large.reindex(data.index, fill_value=False)
    expected = tm.sensitivity(result, rows=full)
    assert expected.n_dropped[0] == large.sum() > 0
    for rows in (large, large[::-1], large.to_numpy(), full * 1, large * 1.0, np.where(full)):
        pd.testing.assert_frame_equal(tm.sensitivity(result, rows=rows), expected)
    for dtype in ("Int64", "boolean", float):  # a gap picks no row
        rows = large.astype(dtype).reindex(data.index)
        pd.testing.assert_frame_equal(tm.sensitivity(result, rows=rows), expected)
    with pytest.raises(NotFoundError, match="not found"):
        tm.sensitivity(result, rows=pd.array([3, None]))
    with pytest.raises(ArgumentError, match="another index"):
        tm.sensitivity(result, rows=large.reset_index(drop=True))


def test_anova_of_a_selection_knows_each_groups_terms():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(200, 3)), columns=["x", "z", "y"]).assign(g=[0, 1] * 100)
    data["y"] += np.where(data.g, data.x, data.z)
    selected = tm.select_terms(data, "y ~ x + z", by="g", rule="bic").model
    table = tm.anova(selected, tm.fit(data.astype({"g": "category"}), "y ~ x + z", by="g"))
    assert table.formula.tolist() == ["y ~ z", "y ~ x + z", "y ~ x", "y ~ x + z"]
    with pytest.raises(ArgumentError, match="not nested"):
        tm.anova(tm.fit(data, "y ~ x", by="g"), selected)
    wider = tm.fit(data[data.g == 1], "y ~ x + I(x ** 2)")
    assert tm.anova(selected[1], wider).df[1] == 1


def test_the_event_of_a_binomial_model_matters_only_where_it_changes_the_fit():
    def test(reference, **options):
        small = tm.fit(CARS.assign(vs=CARS.vs > 0), "vs ~ wt", reference=reference, **options)
        return tm.anova(small, tm.fit(CARS, "vs ~ wt + drat", **options)).statistic[1]

    for options in ({}, {"cov_type": "HC0"}):
        assert_allclose(*(test(r, family="binomial", **options) for r in (True, False)))
    for options in (
        {"family": FAMILIES.Binomial(LINKS.CLogLog())},
        {"family": "binomial", "offset": "am"},
    ):
        with pytest.raises(DataError, match="different outcomes"):
            test(True, **options)


@pytest.mark.parametrize(
    ("formulas", "options"),
    [
        (["cyl ~ wt", "carb ~ wt"], {"model": "one_vs_rest"}),
        (["cyl ~ wt", "gear ~ wt"], {"model": "one_vs_rest"}),
        (["cbind(gear, carb) ~ wt", "cbind(2 * gear, 2 * carb) ~ wt"], {"family": "binomial"}),
    ],
)
def test_compare_models_refuses_other_levels_and_trials(formulas, options):
    with pytest.raises(ArgumentError, match="different outcomes"):
        tm.compare_models(CARS, formulas, **options)
