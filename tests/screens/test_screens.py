"""A screen equals the list of its formulas, whichever way each fit was made."""

import itertools
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import tidymodels_py as tm
from tidymodels_py.fitting.result_index import unwrapped
from tidymodels_py.formula.tokens import quote
from tidymodels_py.screens import fitting, plan

ROWS = 150
PLAIN = ["x0", "x1", "gappy", "whole", "nullable", "odd {0} `name`", "far", "late", 7]
AWKWARD = ["constant", "twin", "empty", "few", "infinite", "rare", "outlier", "text", "flag", "a"]
AWKWARD += ["loses_level", "tiny_spread", "exact"]


@pytest.fixture(autouse=True)
def small_screens_are_quick(monkeypatch):
    monkeypatch.setattr(fitting, "FEWEST", 2)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(ROWS, 4)), columns=["a", "b", "x0", "x1"])

    def noise():
        return pd.Series(rng.normal(size=ROWS))

    frame["y"] = frame.a + frame.x1 + noise()
    frame["hit"] = 1 * (frame.y + noise() > 0)
    frame["count"] = rng.poisson(np.exp(frame.y / 3))
    frame["time"] = rng.exponential(np.exp(-frame.y / 3))
    frame["k"], frame["grade"] = (rng.choice(list("uvw"), ROWS) for _ in range(2))
    frame["grade"] = pd.Categorical(frame.grade, ordered=True)
    frame["g"], frame["firm"] = np.resize([1, 2], ROWS), rng.integers(0, 12, ROWS)
    frame["y"] += rng.normal(size=12)[frame.firm]
    frame["w"], frame["w0"] = rng.uniform(0.5, 2, ROWS), rng.integers(0, 3, ROWS)
    frame.loc[[2, 9], "b"] = np.nan
    columns = {
        "gappy": noise().mask(rng.random(ROWS) < 0.1),
        "whole": rng.integers(0, 3, ROWS).astype("int8"),
        "nullable": pd.array([None, *rng.integers(0, 3, ROWS - 1)], dtype="Int64"),
        "odd {0} `name`": noise(),
        "far": (noise() + 1e4).mask(rng.random(ROWS) < 0.1),
        "late": noise().mask(frame.index < 40),
        7: noise(),
        "constant": 2.5,
        "twin": 2 * frame.a,
        "empty": np.nan,
        "few": noise().where(frame.index < 4),
        "infinite": noise().mask(frame.index == 5, np.inf),
        "rare": 1.0 * ((frame.hit == 1) & (frame.index < 9)),
        "outlier": noise().mask(frame.index == frame.hit.idxmax(), 1e9),
        "text": rng.choice(list("pq"), ROWS),
        "flag": noise() > 0,
        "loses_level": noise().mask(frame.k == "u"),
        "tiny_spread": noise() + 1e9,
        "exact": frame.y - frame.a,
    }
    return pd.concat([frame, pd.DataFrame(columns)], axis=1)


def listed(templates, each):
    templates = [templates] if isinstance(templates, str) else templates
    combinations = [dict(zip(each, own, strict=True)) for own in itertools.product(*each.values())]
    return [
        template.format(**{key: quote(str(name)) for key, name in own.items()})
        for template in templates
        for own in combinations
    ]


def recorded(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return call(), {(each.category, *sorted(str(each.message).split())) for each in caught}


def assert_same(data, template, each, output="tidy", **options):
    """Compare the tables and the warnings."""
    options |= {"output": output, "n_jobs": 1}
    ours, said = recorded(lambda: tm.batch_fit(data, template, each=each, **options))
    expected, wanted = recorded(lambda: tm.batch_fit(data, listed(template, each), **options))
    noise = expected.fit_message.str.contains("rounding noise", na=False).to_numpy()
    for table in (ours, expected):
        table.loc[noise, table.select_dtypes(float).columns] = np.nan
    assert_frame_equal(ours.drop(columns=list(each)), expected, rtol=2e-6, atol=1e-9)
    assert said == wanted


def quick(data, template, each, **options):
    batch = recorded(lambda: tm.fit(data, template, each=each, **options))[0]
    return unwrapped(batch).quick


SHARING = [
    ("y ~ {e} + a + b + k", {}),
    ("y ~ a + {e} * k", {"weights": "w"}),
    ("y ~ {e} + a + offset(b)", {"subset": "x0 > -1.5"}),
    ("{e} ~ y + a + k", {"weights": "w"}),
    ("{e} ~ 1", {}),
    ("hit ~ {e} + a + k", {"family": "binomial"}),
    ("cbind(count, w0 + 1) ~ {e}:a + b", {"family": "binomial"}),
    ("count ~ {e} * a", {"family": "poisson", "weights": "w"}),
    ("time ~ {e} + b", {"family": "quasipoisson"}),
]
STACKING = [
    ("y ~ {e} + ns(a, 3)", {}),
    ("y ~ scale({e}) + I({e}^2 > 1) + a", {}),
    ("y ~ 0 + {e} + a", {}),
    ("y ~ {e} + a", {"weights": "w0"}),
    ("y ~ {e} + a + k", {"by": "g"}),
    ("y ~ {e} + a", {"cov_type": "HC3"}),
    ("hit ~ {e} + a", {"family": "binomial", "link": "probit", "cluster": "firm"}),
    ("count ~ {e} + offset(log(w))", {"family": "poisson"}),
    ("grade ~ {e} + a", {"model": "mnlogit"}),
    ("grade ~ {e} + a", {"model": "ordinal"}),
    ("y ~ {e} + a + (1 | firm)", {}),
    ("Surv(time, hit) ~ {e} + a + strata(k)", {"cluster": "firm"}),
]


@pytest.mark.parametrize("output", ["tidy", "glance"])
@pytest.mark.parametrize(("template", "options"), SHARING + STACKING)
def test_a_screen_equals_its_formulas(data, template, options, output):
    names = PLAIN + [name for name in AWKWARD if name != "text" or template.startswith("y ~ {")]
    assert_same(data, template, {"e": names}, output, **options)


@pytest.mark.parametrize(("template", "options"), SHARING)
def test_plain_columns_share_their_covariates(data, template, options, monkeypatch):
    monkeypatch.setattr(plan, "_MOST_ROWS_TO_STACK", 0)
    assert quick(data, template, {"e": ["late", *PLAIN[1:6], 7]}, **options)[1:].all()


@pytest.mark.parametrize(("template", "options"), STACKING)
def test_any_model_is_stacked(data, template, options):
    assert quick(data, template, {"e": PLAIN[:6]}, **options)[1:].all()


@pytest.mark.parametrize("output", ["tidy", "glance"])
def test_several_slots_and_templates(data, output):
    each = {"out": ["y", "gappy", "x0"], "e": ["x0", "x1", "late"], "f": ["x1", "whole"]}
    assert_same(data, ["{out} ~ {e} * {f} + a", "{out} ~ {f}"], each, output)


def test_levels_of_numbers(data):
    frame = data.assign(high=data.whole.clip(1), four=data.firm % 4)
    assert_same(frame, "y ~ C({e}) + a", {"e": ["g", "whole", "nullable", "high", "four"]})


def test_a_warning_names_its_column(data):
    assert_same(data, "y ~ log({e})", {"e": ["w", "time", "x0", "far"]})
    assert_same(data, "{e} ~ a", {"e": ["count", "whole", "w", "x0"]}, family="poisson")


@pytest.mark.parametrize(
    "options",
    [
        {"conf_int": True, "exponentiate": True, "p_adjust": "holm"},
        {"conf_int": True, "by": "g"},
        {"conf_int": True, "conf_method": "wald", "p_adjust": "fdr_bh"},
        {"reference_rows": True},
    ],
)
def test_the_options_of_tidy(data, options):
    names = [*PLAIN[:4], "rare", "text"]
    assert_same(data, "hit ~ {e} + k", {"e": names}, family="binomial", **options)


@pytest.mark.parametrize(
    ("template", "options"),
    [
        ("grade ~ {e}", {"model": "one_vs_rest"}),
        ("cbind(y, a) ~ {e}", {}),
        ("y ~ {e} + b", {"impute": "mean"}),
        ("y ~ a + ({e} | firm)", {}),
        ("y ~ {e}", {"output": "augment"}),
    ],
)
def test_what_is_fitted_formula_by_formula(data, template, options):
    assert_same(data, template, {"e": PLAIN[:3]}, **options)


@pytest.mark.filterwarnings("ignore::tidymodels_py.DataWarning")
def test_a_batch_gives_each_fit_with_its_rows(data):
    frame, each = data.copy(), {"out": ["y", "time"], "e": PLAIN[:3]}
    batch = tm.fit(frame, "{out} ~ {e} + a", each=each, by="g")
    expected = tm.fit(data, listed("{out} ~ {e} + a", each), by="g")
    frame["x1"] = 0.0
    assert batch.keys()[:2] == [(1, "y", "x0"), (1, "y", "x1")]
    assert batch[2, "time"].keys() == PLAIN[:3]
    assert "Batch of 12 fits by g" in repr(batch)
    assert_frame_equal(batch[2, "y", "x1"].augment(), expected[2, "y ~ x1 + a"].augment())
    for own in (batch, pickle.loads(pickle.dumps(batch))):
        for function in (tm.tidy, tm.glance, tm.augment, tm.drop1, tm.anova, tm.average_effects):
            assert_frame_equal(function(own).drop(columns=list(each)), function(expected))
    assert_frame_equal(batch.predict(data[:3]).drop(columns=list(each)), expected.predict(data[:3]))
    np.testing.assert_allclose(batch.vcov(), expected.vcov())


def test_as_many_gaps_in_other_rows_are_warned_of(data):
    frame = data.assign(p=data.x0.mask(data.index == 0), q=data.x1.mask(data.index == 1))
    frame["r"] = data.a.mask(data.index == 0)
    tm.batch_fit(frame, "y ~ {e}", each={"e": ["p", "r"]})
    with pytest.warns(tm.DataWarning, match="formulas for 'y' are not all fitted to the same"):
        tm.batch_fit(frame, "y ~ {e}", each={"e": ["p", "r", "q"]})


def test_a_failure_can_raise(data):
    with pytest.raises(tm.FitError, match="y ~ empty"):
        tm.fit(data, "y ~ {e}", each={"e": ["x0", "x1", "empty"]}, errors="raise")


def test_threads_change_nothing(data, monkeypatch):
    monkeypatch.setattr(plan, "_READ_CELLS", 2 * ROWS)
    call = {"each": {"e": PLAIN}, "family": "binomial", "output": "tidy"}
    tables = [tm.batch_fit(data, "hit ~ {e} + a", n_jobs=n, **call) for n in (1, 2)]
    assert_frame_equal(*tables, check_exact=True)


@pytest.mark.parametrize("template", ["y ~ a | {e}", "y ~ C({e})", "Surv(time) ~ a + strata({e})"])
def test_long_identifiers_keep_their_digits(data, template):
    columns = {f"id{size}": 2**60 + data.firm % size for size in (3, 4, 5)}
    assert_same(data.assign(**columns), template, {"e": list(columns)})


@pytest.mark.parametrize("exposures", [["x0"], ["x0", "x1"]])
def test_reml_criteria_are_warned_of_as_in_a_list(data, exposures):
    each = {"e": exposures, "o": ["y", "time"]}
    assert_same(data, "{o} ~ {e} + (1 | firm)", each, "glance")


def test_with_many_rows_only_columns_with_gaps_leave_the_list(data, monkeypatch):
    monkeypatch.setattr(plan, "_MANY_ROWS", ROWS - 1)
    names = ["x0", "gappy", "x1", "late"]
    screen = tm.fit(data, "y ~ a + {x}", each={"x": names})
    assert unwrapped(screen).quick.tolist() == [False, True, False, True]
    listed = tm.fit(data, [f"y ~ a + {name}" for name in names])
    assert_frame_equal(screen.tidy().drop(columns="x"), listed.tidy())
