"""What every type of model and every adapter must do, and each capability that it claims."""

import contextlib
import functools
import importlib
import pickle
import pkgutil

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import tidymodels_py as tm
from tests.models.examples import ADAPTED, DATA, NATIVE
from tests.support.compare import assert_same_columns, assert_same_numbers
from tidymodels_py import adapters
from tidymodels_py.adapters import Adapter, adapted, adapter_of, as_model
from tidymodels_py.adapters.statsmodels.registry import WITH_ROWS
from tidymodels_py.errors import TidyModelsError, UnsupportedModelError, held_warnings
from tidymodels_py.models import MODEL_TYPES
from tidymodels_py.screens.fitting import FEWEST
from tidymodels_py.tables.columns import GLOSSARY

VERBS = [tm.tidy, tm.glance, tm.augment]
CAPABILITIES = [
    ("can_refit", tm.anova),
    ("predicts_mean", tm.predictions),
    ("predicts_mean", tm.average_predictions),
    ("predicts_mean", tm.average_effects),
    ("has_independent_residuals", tm.binned_residuals),
    ("has_independent_alternatives", tm.iia_test),
    ("has_prediction_interval", lambda model: tm.augment(model, interval="prediction")),
]
each_capability = pytest.mark.parametrize("capability, function", CAPABILITIES)


def type_of(model):
    return as_model(model, "tidy").by_formula[0].fits.model_type


def means(model, data):
    return model.predict(data).filter(regex=r"^\.pred(?!_class)")


def needs(model, capability):
    if not getattr(type_of(model), capability):
        pytest.skip(f"does not claim {capability}")


def predicted(table):
    return table.filter(regex=r"^\.(fitted|pred)")


@pytest.fixture(scope="module", params=NATIVE)
def example(request):
    return NATIVE[request.param]


@pytest.fixture(scope="module")
def model(example):
    return example.fit()


@pytest.mark.parametrize("name", MODEL_TYPES)
def test_every_type_has_an_example(name):
    assert name in NATIVE, "add a line to tests/models/examples.py"
    assert isinstance(type_of(NATIVE[name].fit()), MODEL_TYPES[name])


# The verbs


def test_tidy_has_estimates_inside_their_intervals(model):
    table = tm.tidy(model, conf_int=True)
    assert set(table) <= set(GLOSSARY)
    assert {"x", "z[T.b]", "z[T.c]"} <= set(table.term)
    table = table[table.term.isin(["x", "z[T.b]", "z[T.c]"])]
    assert (table.std_error > 0).all() and table.p_value.between(0, 1).all()
    assert ((table.conf_low < table.estimate) & (table.estimate < table.conf_high)).all()


def test_exponentiate_changes_estimates_and_limits_only(model):
    plain, ratios = (
        tm.tidy(model, conf_int=True, exponentiate=e).query("term == 'x'") for e in (False, True)
    )
    changed = ["estimate", "conf_low", "conf_high"]
    assert_same_numbers(ratios, np.exp(plain[changed]))
    assert_frame_equal(ratios.drop(columns=changed), plain.drop(columns=changed))


def test_glance_has_one_row_a_fit(model):
    table = tm.glance(model)
    assert set(table) <= set(GLOSSARY)
    assert len(table) == (len(model) if isinstance(model, tm.Batch) else 1)
    assert (table.nobs == len(DATA)).all()


def test_augment_keeps_the_data(model):
    table = tm.augment(model).iloc[: len(DATA)]
    assert_frame_equal(table[DATA.columns], DATA)
    assert len(predicted(table).columns) and predicted(table).notna().all(axis=None)


def test_it_has_a_name_and_a_repr(model):
    assert str(type_of(model)) != repr(type_of(model)), "give the type a __str__"
    assert str(type_of(model)) in repr(model)


def test_it_pickles(model):
    copy = pickle.loads(pickle.dumps(model))
    for verb in VERBS:
        assert_frame_equal(verb(copy), verb(model))


def test_it_goes_into_a_regression_table(model):
    cells = " ".join(map(str, tm.regression_table(model, output="frame").to_numpy().ravel()))
    estimate = tm.tidy(model).query("term == 'x'").estimate.iloc[0]
    assert f"{abs(estimate):.3f}" in cells


# Batches


def test_a_fit_in_a_batch_equals_the_fit_alone(example):
    # The groups differ in size and in their levels.
    data = DATA[(DATA.g != 1) | (DATA.z != "b")]
    batch = example.fit(data, by="g")
    tables = batch.tidy(conf_int=True), batch.glance(), batch.augment()
    for key, rows in data.groupby("g"):
        alone = example.fit(rows)
        expected = alone.tidy(conf_int=True), alone.glance(), alone.augment()
        for table, own in zip(tables, expected, strict=True):
            assert_same_columns(table[table.g == key], own)


def test_a_window_equals_the_fit_alone(example):
    data = DATA.assign(day=np.arange(len(DATA)))
    batch = example.fit(data[::-1], window=len(data) - 2, order="day")
    tables, rows = (batch.tidy(), batch.tidy(conf_int=True), batch.glance()), batch.augment()
    for first in range(3):
        window = data.iloc[first : first + len(data) - 2]
        alone, day = example.fit(window), window.day.max()
        expected = alone.tidy(), alone.tidy(conf_int=True), alone.glance()
        for table, own in zip(tables, expected, strict=True):
            assert_same_columns(table[table.day == day], own)
        assert_same_columns(rows[rows.day == day], alone.augment().query("day == @day"))


def test_a_screen_equals_the_fits_alone(example):
    columns = {f"x{i}": DATA.x.mask(np.arange(len(DATA)) == i) for i in range(FEWEST)}
    data, template = DATA.assign(**columns), example.formula.replace("x + z", "{e} + z")
    with held_warnings():  # of AICs on different rows
        batch = example.fit(data, template, each={"e": list(columns)})
        tables = batch.tidy(), batch.tidy(conf_int=True), batch.glance()
    alone = example.fit(data, template.format(e="x5"))
    expected = alone.tidy(), alone.tidy(conf_int=True), alone.glance()
    for table, own in zip(tables, expected, strict=True):
        assert_same_columns(table[table.e == "x5"], own)


def test_formulas_of_one_call_do_not_affect_each_other(example, model):
    formulas = [example.formula.replace("x + z", "x"), example.formula]
    table = example.fit(formula=formulas).tidy()
    assert_same_columns(table[table.formula == example.formula], model.tidy())


def test_a_group_that_fails_keeps_its_row_and_spares_the_others(example):
    with pytest.warns(tm.FitWarning):
        batch = example.fit(DATA.assign(x=DATA.x.where(DATA.g != 1)), by="g")
    table, sound = batch.glance(), example.fit(DATA[DATA.g != 1], by="g")
    assert set(table.fit_status[table.g == 1]) == {"failed"}
    for verb in VERBS:
        assert_same_columns(verb(batch).query("g != 1"), verb(sound))


# Rows


def test_the_order_of_rows_does_not_matter(example, model):
    shuffled = example.fit(DATA.sample(frac=1, random_state=0))
    assert_same_columns(shuffled.tidy(), model.tidy())
    assert_same_columns(shuffled.glance(), model.glance())


def test_rows_with_gaps_are_left_out_of_the_fit_but_not_of_augment(example):
    gaps = np.arange(len(DATA)) % 7 == 0
    holed, complete = example.fit(DATA.assign(x=DATA.x.mask(gaps))), example.fit(DATA[~gaps])
    assert_same_columns(holed.tidy(), complete.tidy())
    assert_same_columns(holed.glance(), complete.glance())
    table = holed.augment()
    assert_same_columns(table[table.x.notna()], complete.augment())
    assert table.x.isna().any() and predicted(table[table.x.isna()]).isna().all(axis=None)


def test_an_aliased_term_changes_no_other(example, model):
    with pytest.warns(tm.FitWarning):
        table = example.fit(formula=example.formula.replace("x + z", "x + z + I(2 * x)")).tidy()
    aliased = table.term == "I(2 * x)"
    assert aliased.any() and table.estimate[aliased].isna().all()
    assert_same_numbers(table[~aliased], model.tidy(), rtol=1e-5)


def test_the_units_of_a_predictor_do_not_matter(example, model):
    ours = example.fit(DATA.assign(x=DATA.x * 1e6 + 1e7)).tidy().query("term == 'x'")
    expected = model.tidy().query("term == 'x'")
    assert_allclose(
        ours[["estimate", "std_error"]] * 1e6, expected[["estimate", "std_error"]], 1e-4
    )


def test_rows_of_weight_zero_count_for_nothing(example):
    used = np.arange(len(DATA)) % 7 != 0
    weighted = example.fit(DATA.assign(w=used.astype(int)), weights="w")
    assert_same_columns(weighted.tidy(), example.fit(DATA[used]).tidy())


def test_weights_mean_what_the_type_says(example, model):
    weighted = example.fit(weights="w").tidy().query("term == 'x'")
    if type_of(model).weight_means == "precision":
        same = example.fit(DATA.assign(w=DATA.w * 10), weights="w")
    else:
        same = example.fit(DATA.loc[DATA.index.repeat(DATA.w)])
    assert_allclose(weighted.estimate, same.tidy().query("term == 'x'").estimate, 1e-5)
    assert not np.allclose(weighted.estimate, model.tidy().query("term == 'x'").estimate, 1e-5)


def test_new_rows_are_predicted_as_the_fitted_ones_were(model):
    new = DATA[DATA.z == "c"].iloc[::-1]
    new = new[["id", "x", "z", "u", "instrument", "g"]]  # without any outcome
    ours, fitted = tm.augment(model, newdata=new), tm.augment(model)
    assert_same_columns(predicted(ours).loc[new.index], predicted(fitted).loc[new.index])
    assert model.predict(new).filter(like=".pred").notna().all(axis=None)


# Capabilities


@each_capability
def test_a_function_works_if_its_capability_is_claimed_and_is_refused_if_not(
    model, capability, function
):
    if getattr(type_of(model), capability):
        assert function(model).select_dtypes("number").notna().any(axis=None)
    else:
        with pytest.raises(TidyModelsError):
            function(model)


def test_dropping_a_term_gives_the_fit_without_it(example, model):
    needs(model, "can_refit")
    smaller = example.fit(formula=example.formula.replace("x + z", "x"))
    dropped = tm.drop1(model).query("term == 'z'")
    compared = tm.anova(smaller, model).dropna(subset="p_value")
    assert_allclose(dropped.df, compared.df)
    # As in R, the two estimate a GLM's dispersion in different ways.
    own = type_of(model)
    if own.tests_by_constraint and not own.is_penalised:  # only two fits estimate theta twice
        assert_allclose(dropped.statistic, compared.statistic, 0.1)
    elif own.has_random_effects:  # F against the likelihood ratio
        assert_allclose(dropped.statistic * dropped.df, compared.statistic, 0.1)
    elif own.has_quadratic_deviance or not own.estimates_scale:
        assert_allclose(dropped.p_value, compared.p_value, 1e-5)


def test_average_slopes_are_those_of_the_predictions(model):
    needs(model, "predicts_mean")
    up, down = (means(model, DATA.assign(x=DATA.x + step)) for step in (1e-5, -1e-5))
    slopes = ((up - down) / 2e-5).to_numpy().T.reshape(-1, len(DATA)).mean(axis=1)
    assert_allclose(tm.average_effects(model, "x").estimate, slopes, 1e-5, 1e-8)


def test_probabilities_are_probabilities(model):
    needs(model, "predicts_probability")
    values = means(model, DATA)
    assert ((values > 0) & (values < 1)).all(axis=None)
    if type_of(model).predicts_levels:
        assert_allclose(values.sum(axis=1), 1)


def test_information_criteria_follow_from_the_likelihood(model):
    needs(model, "has_likelihood")
    table = tm.glance(model)
    parameters = (table.aic + 2 * table.log_lik) / 2
    assert_allclose(parameters, parameters.round())
    assert (parameters >= 3).all()


def test_leverages_add_up_to_the_number_of_coefficients(example, model):
    if not type_of(model).has_leverage:
        with pytest.raises(TidyModelsError):
            example.fit(cov_type="HC3")
        return
    table = tm.glance(model)
    assert_allclose(tm.augment(model)[".hat"].sum(), (table.nobs - table.df_residual).sum())
    small, large = (example.fit(cov_type=kind).tidy().std_error for kind in ("HC0", "HC3"))
    assert (large > small).all()


def test_sandwich_errors_are_near_the_jackknifes(example, model):
    needs(model, "can_refit")
    data = DATA.assign(block=np.arange(len(DATA)) * 7 % 59)
    try:
        ours = example.fit(data, cluster="block").tidy().query("term == 'x'")
    except TidyModelsError as refusal:
        pytest.skip(str(refusal))
    copies = pd.concat(data[data.block != out].assign(out=out) for out in range(59))
    estimates = example.fit(copies, by="out").tidy().query("term == 'x'").estimate
    jackknife = estimates.to_numpy().reshape(59, -1).std(axis=0) * np.sqrt(58)
    assert_allclose(ours.std_error, jackknife, 0.15)


def test_the_default_intervals_are_those_claimed(model):
    default, wald = (tm.tidy(model, conf_int=True, **how) for how in ({}, {"conf_method": "wald"}))
    same = np.allclose(default.conf_low, wald.conf_low, 1e-9, equal_nan=True)
    assert same != type_of(model).profiles_by_default


@pytest.mark.filterwarnings("ignore:Some limits lie beyond")
def test_it_can_be_resampled(example):
    table = tm.bootstrap(DATA, example.formula, times=50, seed=0, **example.options).tidy()
    assert (table.query("term == 'x'").std_error > 0).all()
    if type_of(example.fit()).predicts_mean:
        folds = tm.cross_validate(DATA, example.formula, folds=3, seed=0, **example.options)
        assert np.isfinite(folds.glance().select_dtypes("number")).all(axis=None)


def test_replicates_have_the_tables_of_their_own_rows(example):
    replicates = tm.bootstrap(DATA, example.formula, times=2, seed=0, **example.options).replicates
    for verb in (tm.tidy, tm.glance):
        table, alone = verb(replicates), verb(replicates[[2]])
        assert_same_numbers(table[table.replicate == 2].reset_index(drop=True), alone)


def test_it_can_be_drawn(model):
    pytest.importorskip("matplotlib")
    assert tm.plot_coefficients(model) is not None
    if not isinstance(model, tm.Batch):
        assert tm.autoplot(model).axes


# Adapters


@pytest.fixture(scope="module", params=ADAPTED)
def make(request):
    return ADAPTED[request.param]


@functools.cache
def made(make):
    return make(DATA)


@pytest.fixture
def result(make):
    try:
        return made(make)
    except ModuleNotFoundError as absent:
        pytest.skip(str(absent))


def tables_of(result):
    """Return the table of each verb that the object has."""
    tables = {}
    for verb, arguments in ((tm.tidy, ()), (tm.glance, ()), (tm.augment, (DATA,))):
        with contextlib.suppress(UnsupportedModelError):
            tables[verb] = verb(result, *arguments)
    return tables


@pytest.mark.parametrize(
    "name",
    [found.name for found in pkgutil.walk_packages(adapters.__path__, "tidymodels_py.adapters.")],
)
def test_every_adapter_has_an_example(name):
    if (library := name.split(".")[2]) in adapters.LIBRARIES:
        pytest.importorskip(library)
    module = importlib.import_module(name)
    shown = {Adapter}
    for make in ADAPTED.values():
        with contextlib.suppress(ModuleNotFoundError):
            shown.update(type(adapter_of(made(make))).__mro__)
    for kind in vars(module).values():
        if isinstance(kind, type) and issubclass(kind, Adapter) and kind.__module__ == name:
            gives = vars(kind).keys() & {"fits", "coefficients", "tidy", "glance", "augment"}
            assert kind in shown or not gives, f"add {kind.__name__} to tests/models/examples.py"


def test_every_statsmodels_regression_has_an_example():
    assert {name for name, _ in WITH_ROWS} <= ADAPTED.keys()


def test_an_adapters_tables_have_the_usual_shape(result):
    tables = tables_of(result)
    assert tables and all(len(table) for table in tables.values())
    if tm.glance in tables:
        assert len(tables[tm.glance]) == 1 or tables[tm.glance].model.is_unique
    if tm.augment in tables:
        assert_frame_equal(tables[tm.augment][DATA.columns], DATA)
        added = tables[tm.augment].drop(columns=DATA.columns)
        assert added.columns.str.startswith(".").all() and added.notna().any(axis=None)


def test_an_adapted_object_survives_the_way_to_a_worker(result):
    try:
        copy = pickle.loads(cloudpickle.dumps(result))
    except (NotImplementedError, TypeError) as refusal:  # the library's own
        pytest.skip(str(refusal))
    copied = tables_of(copy)
    for verb, table in tables_of(result).items():
        assert_frame_equal(copied[verb], table)


def test_an_adapters_coefficients_take_the_options_of_tidy(result):
    read = adapted(result, "tidy")
    if isinstance(read, Adapter) and read.coefficients() is None:
        pytest.skip("has no coefficients")
    plain, narrow = (tm.tidy(result, conf_int=True, conf_level=level) for level in (0.95, 0.5))
    assert set(plain) <= set(GLOSSARY)
    known = plain.conf_low < plain.conf_high
    has_errors = plain.filter(["std_error", "p_value"]).notna().any(axis=None)
    assert known.any() == has_errors
    assert ((plain.conf_low < narrow.conf_low) & (narrow.conf_high < plain.conf_high))[known].all()
    ratios = tm.tidy(result, conf_int=True, exponentiate=True)
    assert_same_numbers(ratios[known][:1], np.exp(plain[known][:1][["estimate", "conf_low"]]))
    assert len(tm.regression_table(result, output="frame"))
    pytest.importorskip("matplotlib")
    assert tm.plot_coefficients(result) is not None


def test_an_adapted_fit_in_a_batch_equals_the_fit_alone(make, result):
    data = DATA[DATA.g < 2]
    batch = tm.fit(data, "y ~ x + z", by="g", model=lambda formula, rows: make(rows), n_jobs=1)
    alone = make(data[data.g == 1])
    for verb in tables_of(result).keys() - {tm.augment}:
        assert_same_columns(verb(batch).query("g == 1"), verb(alone))


def test_an_adapter_predicts_new_rows_as_the_fitted_ones_and_keeps_gaps(result):
    new = DATA[DATA.z == "c"].iloc[::-1]
    new = new.assign(x=new.x.mask(new.index == new.index[0]))
    try:
        ours, fitted = tm.augment(result, newdata=new), tm.augment(result, DATA)
    except UnsupportedModelError:
        pytest.skip("predicts no new rows")
    assert_frame_equal(ours[new.columns], new)
    assert_same_columns(predicted(ours)[1:], predicted(fitted).loc[new.index[1:]])
    assert predicted(ours)[:1].isna().all(axis=None)


@each_capability
def test_an_adapter_has_the_capabilities_that_it_claims(result, capability, function):
    read = adapted(result, "tidy")
    own = None if isinstance(read, Adapter) else type_of(read)
    if own and (getattr(own, capability) or (function is tm.anova and own.as_built_in())):
        assert function(result).select_dtypes("number").notna().any(axis=None)
    elif capability != "has_prediction_interval" or not isinstance(read, Adapter):  # an option
        with pytest.raises(TidyModelsError):
            function(result)
