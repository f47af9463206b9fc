"""On seeded frames, each fit of a batch gives what it gives alone, and what plain refits give."""

import functools
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tidymodels_py as tm
from tests.support.compare import assert_same_columns
from tests.support.random_frames import KINDS, random_frame
from tidymodels_py.comparison import wide_deviances as descent
from tidymodels_py.fitting.result_index import unwrapped

MODELS = {
    **KINDS,
    "ordinal": ("rank", {"model": "ordinal", "offset": "o"}),
    "robust": ("y", {"cov_type": "HC1"}),
    "clustered": ("event", {"family": "binomial", "cluster": "unit"}),
    "robust classes": ("choice", {"model": "mnlogit", "cov_type": "HC0"}),
}
RIGHT = "x * flag + z + f"
each_model = pytest.mark.parametrize("kind", MODELS)


def frame_for(kind):
    data = random_frame(list(MODELS).index(kind), (1, 2, 4, 70, 90, 140))
    data["rank"] = pd.Categorical(data.choice.to_numpy(), ["r", "p", "q"])
    data["unit"] = np.arange(len(data)) % 25
    return data


def same_tables(ours, alone):
    assert len(ours) == len(alone)
    # Alone, a group has no other baseline to differ from.
    if "fit_status" in alone:
        usual = ours.fit_status.ne("baseline_changed").to_numpy()
        assert ours.fit_status[usual].tolist() == alone.fit_status[usual].tolist()
    assert_same_columns(ours, alone.drop(columns=["fit_status", "fit_message"], errors="ignore"))


def check_groups(data, run):
    """Compare the three large groups, and see that the tiny ones keep a row."""
    table = run(data.groupby("g", observed=True))
    assert table.g.nunique() == 6
    for key, rows in data.groupby("g", observed=True):
        if len(rows) > 4:
            same_tables(table[table.g == key], run(rows))
    return table


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@each_model
@pytest.mark.parametrize("verb", ["anova", "drop1", "vif", "sensitivity"])
def test_each_group_is_as_it_is_alone(kind, verb):
    outcome, options = MODELS[kind]
    more = {"cooksd": 0.04} if verb == "sensitivity" else {}

    def run(data):
        return getattr(tm, verb)(tm.fit(data, f"{outcome} ~ {RIGHT}", **options), **more)

    check_groups(frame_for(kind), run)


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@each_model
def test_batches_are_compared_group_by_group(kind):
    outcome, options = MODELS[kind]

    def run(data):
        rights = ["I(2 * x + 1) + I(f == 'b')", RIGHT]
        return tm.anova(*(tm.fit(data, f"{outcome} ~ {right}", **options) for right in rights))

    data = frame_for(kind)
    data[outcome] = data[outcome].where(data.notna().all(axis=1).to_numpy())
    table = check_groups(data, run)
    assert table.p_value.notna().sum() >= 3


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@each_model
@pytest.mark.parametrize("rule", ["change", "aic"])
@pytest.mark.slow
def test_each_group_selects_as_it_does_alone(kind, rule):
    outcome, options = MODELS[kind]
    data = frame_for(kind)

    def select(rows):
        return tm.select_terms(rows, f"{outcome} ~ {RIGHT}", rule=rule, max_change=0.6, **options)

    batch = pickle.loads(pickle.dumps(select(data.groupby("g", observed=True))))
    assert batch.steps.g.nunique() == len(batch.formula) == 6
    tables = {"steps": batch.steps, "tidy": batch.model.tidy(), "drop1": tm.drop1(batch.model)}
    for key, rows in data.groupby("g", observed=True):
        if len(rows) > 4:
            alone = select(rows)
            own = {"steps": alone.steps, "tidy": alone.model.tidy(), "drop1": tm.drop1(alone.model)}
            for name, table in tables.items():
                same_tables(table[(table.g == key) & table.term.notna()], own[name])
            assert batch.model[key].formula == alone.formula
            assert batch.formula.formula[batch.formula.g == key].item() == alone.formula
            if "f" not in alone.formula.split():
                same_tables(batch.model[key].glance(), alone.model.glance())
                assert "of f." not in batch.model[key].glance().fit_message[0]


@pytest.mark.parametrize("kind", [*KINDS, "ordinal"])
def test_tests_agree_with_fits_from_scratch(kind):
    outcome, options = MODELS[kind]
    data, terms = frame_for(kind), ["x", "flag", "z", "f"]
    model = tm.fit(data, f"{outcome} ~ {' + '.join(terms)}", **options)
    rows = data[model.predict().iloc[:, -1].notna().to_numpy()]

    def glance(lists):
        return tm.batch_fit(rows, [f"{outcome} ~ {' + '.join(own)}" for own in lists], **options)

    fewer = glance([[t for t in terms if t != gone] for gone in terms])
    assert_allclose(tm.drop1(model)[["deviance", "aic"]], fewer[["deviance", "aic"]], rtol=1e-9)
    growing = glance([terms[: i + 1] for i in range(4)])
    assert_allclose(tm.anova(model).deviance, growing.deviance, rtol=1e-9)
    out = np.arange(len(data)) % 7 == 0
    again = tm.fit(data[~out], model.formula, **options).tidy()
    table = tm.sensitivity(model, out)
    assert_allclose(table.estimate_without, again.estimate, rtol=1e-6, atol=1e-9)
    assert_allclose(table.p_value_without, again.p_value, rtol=1e-4)


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.parametrize("kind", ["robust", "clustered", "robust classes"])
def test_the_three_wald_tests_agree(kind):
    outcome, options = MODELS[kind]
    data = frame_for(kind).dropna().assign(twin=lambda d: 2 * d.x.astype(float))
    for right in ("x + z", "x + twin + z"):
        small, large = (
            tm.fit(data, f"{outcome} ~ {r}", **options) for r in (right, right + " + f")
        )
        last = [
            table.iloc[-1] for table in (tm.drop1(large), tm.anova(large), tm.anova(small, large))
        ]
        assert_allclose([row.statistic for row in last], last[0].statistic, rtol=1e-7)
        assert last[0].statistic > 0 and len({row.test for row in last}) == 1


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_iia_in_groups_that_lack_a_level():
    data = frame_for("mnlogit")
    data["choice"] = data.choice.mask(np.arange(len(data)) % 5 == 0, "s")
    data = data[~((data.g.astype(int) == 4) & (data.choice == "p")).to_numpy()]
    table = check_groups(data, lambda d: tm.iia_test(tm.fit(d, "choice ~ x + z", model="mnlogit")))
    assert table.dropped[table.g.astype(int) == 4].tolist() == ["q", "r", "s"]
    assert (table.fit_status[table.g.astype(int) < 2] == "failed").all()


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_compare_models_within_groups():
    formulas = {"x": "y ~ x", "f": "y ~ f", "both": "y ~ x + f + flag"}
    table = check_groups(frame_for("ols"), lambda data: tm.compare_models(data, formulas))
    large = table[table.nobs > 4].groupby("g", observed=True)
    assert (large.nobs.nunique() == 1).all() and (large.delta_aic.min() == 0).all()
    assert_allclose(large.aic_weight.sum(), 1)


VERBS = {
    "tidy": lambda fit, data, y: fit(data, f"{y} ~ age + gender").tidy(conf_int=True),
    "drop1": lambda fit, data, y: tm.drop1(fit(data, f"{y} ~ age + gender")),
    "anova": lambda fit, data, y: tm.anova(
        fit(data, f"{y} ~ age"), fit(data, f"{y} ~ age + absent")
    ).drop(columns="formula"),
    "vif": lambda fit, data, y: tm.vif(fit(data, f"{y} ~ age + household")),
    "sensitivity": lambda fit, data, y: tm.sensitivity(fit(data, f"{y} ~ age"), cooksd=0.005),
    "compare": lambda fit, data, y: tm.compare_models(
        data, [f"{y} ~ absent", f"{y} ~ position_level"], **fit.keywords
    ).drop(columns="formula"),
    "steps": lambda fit, data, y: (
        tm.select_terms(data, f"{y} ~ age + position_level + absent", **fit.keywords).steps
    ),
    "selected": lambda fit, data, y: tm.select_terms(
        data, f"{y} ~ age + position_level + absent", **fit.keywords
    ).model.tidy(),
}


@pytest.mark.parametrize("verb", VERBS)
def test_one_vs_rest_is_a_binomial_model_a_level(verb):
    data = tm.datasets.insurance()
    table = VERBS[verb](functools.partial(tm.fit, model="one_vs_rest"), data, "product")
    assert table.y_level.unique().tolist() == ["A", "B", "C"]
    for level, rows in table.groupby("y_level"):
        binary = data.assign(bought=data["product"] == level)
        same_tables(
            rows, VERBS[verb](functools.partial(tm.fit, family="binomial"), binary, "bought")
        )


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.parametrize("kind", ["binomial", "poisson", "mnlogit", "ordinal"])
def test_wide_models_agree_with_fits_from_scratch(kind):
    outcome, options = MODELS[kind]
    data = random_frame(1, (900, 1000, 0, 950)).dropna()
    data["rank"] = pd.Categorical(data.choice.to_numpy(), ["r", "p", "q"])
    data["many"] = pd.Categorical(np.arange(len(data)) % 24)
    batch = tm.fit(data, f"{outcome} ~ x + many + f", by="g", **options)
    assert descent.suits(unwrapped(batch).by_formula[0])
    rights = {
        tm.drop1: ["many + f", "x + f", "x + many"],
        tm.anova: ["x", "x + many", "x + many + f"],
    }
    for verb, own in rights.items():
        plain = tm.batch_fit(data, [f"{outcome} ~ {right}" for right in own], by="g", **options)
        assert_allclose(verb(batch).deviance, plain.deviance, rtol=1e-11)
