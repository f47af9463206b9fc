"""Text as people save it reads as clean text does, or is refused by name, in every role."""

import string

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pandas.testing import assert_frame_equal

import tidymodels_py as tm

RNG = np.random.default_rng(3)
ROWS = 240
CLEAN = pd.DataFrame(
    {
        "g": ["north", "south", "east", "west"] * (ROWS // 4),
        "x": RNG.normal(size=ROWS),
        "y": RNG.normal(size=ROWS),
        "time": RNG.exponential(size=ROWS),
        "event": RNG.integers(0, 2, ROWS),
    }
)
ODD = np.arange(ROWS) % 12 == 0  # a third of the north
ROLES = {
    "predictor": lambda d: tm.fit(d, "y ~ g"),
    "callable": lambda d: tm.fit(d, "y ~ g", model=smf.ols),
    "screen": lambda d: tm.fit(d, "y ~ {v}", each={"v": ["x", "g"]}),
    "outcome": lambda d: tm.fit(d, "g ~ x", model="mnlogit"),
    "cluster": lambda d: tm.fit(d, "y ~ x", cluster="g"),
    "absorbed": lambda d: tm.fit(d, "y ~ x | g"),
    "random": lambda d: tm.fit(d, "y ~ x + (1 | g)"),
    "strata": lambda d: tm.fit(d, "Surv(time, event) ~ x + strata(g)"),
    "curves": lambda d: tm.logrank_test(d, "Surv(time, event) ~ g"),
    "draws": lambda d: tm.bootstrap(d, "y ~ x", times=5, cluster="g", seed=1),
    "folds": lambda d: tm.cross_validate(d, "y ~ x", folds=2, groups="g", seed=1),
    "exact": lambda d: tm.match_propensity(d, "event ~ x", exact="g", replace=True),
    "balance": lambda d: tm.balance(d, d, "event ~ g"),
    "subgroups": lambda d: tm.subgroups(d, "y ~ x", "x", ["g"]),
    "impute": lambda d: tm.impute(d.assign(x=d.x.mask(d.y > 1)), times=2, seed=1),
    "metrics": lambda d: tm.metrics(d.assign(call=CLEAN.g), "g", "call"),
    "comparison": lambda d: tm.fit(d, "y ~ I(g == 'north')"),
    "status": lambda d: tm.fit(d, "Surv(time, g %in% c('north', 'east')) ~ x"),
    "subset": lambda d: tm.fit(d, "y ~ x", subset="g != 'north'"),
}


def saved(odd):
    return CLEAN.assign(g=CLEAN.g.astype(object).mask(ODD, odd))


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize("odd", ["N/A", "North "])
def test_a_mark_or_a_second_spelling_is_named_unless_it_is_a_category(role, odd):
    shown = odd != "N/A" and role in ("predictor", "callable", "screen", "outcome", "balance")
    expect, kind = (pytest.warns, tm.DataWarning) if shown else (pytest.raises, tm.DataError)
    with expect(kind, match=f"g has .*{odd!r}.* category dtype"):
        ROLES[role](saved(odd))
    ROLES[role](saved(odd).astype({"g": "category"}))


@pytest.mark.parametrize("formula", ["y ~ g", "y ~ x | g", "y ~ I(g == 'south')"])
def test_a_mark_outside_the_subset_does_no_harm(formula):
    expected = tm.fit(CLEAN[~ODD], formula).tidy()
    assert_frame_equal(tm.fit(saved("."), formula, subset="g != '.'").tidy(), expected)


def test_a_subset_leaves_a_mark_out_as_it_does_a_gap():
    assert tm.fit(saved(""), "y ~ x", subset="g == 'south'").glance().nobs.item() == 60


def test_a_comparison_may_name_every_spelling():
    expected = tm.fit(CLEAN, "y ~ I(g == 'north')").tidy().estimate
    for condition in ["g == 'north' | g == 'North'", "g %in% names", "g.str.lower() == 'north'"]:
        model = tm.fit(saved("North"), f"y ~ I({condition})", env={"names": ["north", "North"]})
        np.testing.assert_allclose(model.tidy().estimate, expected)


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.parametrize("formula", ["y ~ x + (1 | g)", "y ~ I(g == 'north')"])
def test_a_new_row_that_misses_a_label_by_its_spelling_is_refused(formula):
    with pytest.raises(tm.DataError, match="g has 'North', which is not 'north'"):
        tm.fit(CLEAN, formula).predict(saved("North"))


@pytest.mark.parametrize(
    "labels",
    [
        ["NA", "AAPL", "F", "MSFT", "BRK.B", "IBM"],
        ["NA", "EU", "APAC"],
        ["-", "None", "mild", "severe"],
        ["Na", "K", "Nan", "Null"],
        ["5 mg", "10 mg", "20 mg", "placebo"],
        [f"{age}-{age + 4} years" for age in range(0, 100, 5)],
        ["AABB", "AABb", "AAbb", "AaBB", "AaBb", "Aabb", "aaBB", "aaBb", "aabb"],
        [f"0015000000Gv7q{letter}" for letter in string.ascii_letters],
        list(string.ascii_letters),
    ],
)
@pytest.mark.filterwarnings("error::tidymodels_py.DataWarning")
def test_labels_that_are_meant_are_kept(labels):
    data = CLEAN.assign(g=np.resize(labels, ROWS))
    assert len(tm.fit(data, "y ~ g", cluster="g").tidy()) == len(labels)
    assert len(tm.batch_fit(data, "y ~ 1", by="g")) == len(labels)


@pytest.mark.parametrize(
    "labels",
    [["M", "F", "m"], ["YES", "NO", "NA"], ["17", "17.0", "18"], ["iPhone", "iphone", "other"]],
)
def test_short_answers_and_saved_numbers_are_checked_too(labels):
    with pytest.raises(tm.DataError, match="g has"):
        tm.fit(CLEAN.assign(g=np.resize(labels, ROWS)), "y ~ x", cluster="g")


@pytest.mark.parametrize("role", ["y ~ v", "y ~ x | v", "v ~ x"])
@pytest.mark.parametrize("clean", [CLEAN.event * 3 + 1, CLEAN.event == 1])
def test_cells_that_a_spreadsheet_holds_as_text_read_as_the_others(role, clean):
    mixed = clean.astype(object).mask(ODD, clean.astype(str).str.upper())
    expected = tm.fit(CLEAN.assign(v=clean), role).tidy()
    assert_frame_equal(tm.fit(CLEAN.assign(v=mixed), role).tidy(), expected)
    assert len(tm.batch_fit(CLEAN.assign(v=mixed), "y ~ x", by="v")) == 2


def test_numbers_with_a_long_unit_are_refused():
    with pytest.raises(tm.DataError, match="v is text but looks like measurements"):
        tm.fit(CLEAN.assign(v=[f"{i % 40} mg/dL" for i in range(ROWS)]), "y ~ v")


def test_dates_as_text_are_ranked_only_if_the_alphabet_sorts_them():
    days = pd.date_range("2020-01-01", periods=ROWS)
    data = CLEAN.assign(iso=days.strftime("%Y-%m-%d"), us=days.strftime("%m/%d/%Y"))
    assert tm.fit(data, "y ~ x", subset="iso < '2020-02-01'").glance().nobs.item() == 31
    with pytest.raises(tm.DataError, match="us is text, such as '01/01/2020'"):
        tm.fit(data, "y ~ x", subset="us < '2020-02-01'")


def test_metrics_refuse_a_truth_of_measurements_with_a_mark():
    data = CLEAN.assign(y=CLEAN.y.round(1).astype(str).mask(ODD, "."))
    with pytest.raises(tm.DataError, match="y is text but looks like measurements"):
        tm.metrics(data, "y", "x")
