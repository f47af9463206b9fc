"""Several formulas, callable models, encoders, and the user's code when it is run again."""

import pickle
import sys
import threading
import types

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import tidymodels_py as tm
from tidymodels_py import errors

quiet = pytest.mark.filterwarnings("ignore::tidymodels_py.TidyModelsWarning")
NUMBERS = ["estimate", "std_error", "conf_low", "conf_high", "n_replicates"]


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(0), 48
    frame = pd.DataFrame({"x": rng.normal(size=n), "g": np.arange(n) % 2})
    frame["school"], frame["f"] = np.arange(n) % 12, rng.choice(list("bc"), n)
    frame["rare"] = frame.f.mask(np.arange(n) < 2, "a")
    frame["y"] = frame.x + 10 * (frame.rare != "a") + rng.exponential(size=n)
    frame["gappy"] = frame.x.where(rng.random(n) > 0.2)
    frame["grade"] = rng.choice(list("pqr"), n)
    return frame.set_axis(np.arange(n) // 3)


@quiet
@pytest.mark.parametrize(
    ("formulas", "options"),
    [
        (["y ~ x", "y ~ scale(x) + rare", "x ~ 1"], {}),
        (["y ~ x", "y ~ x + f"], {"by": "g", "cluster": "school"}),
        (["grade ~ x", "f ~ 1"], {"model": "mnlogit"}),
        (["grade ~ x", "grade ~ g + x"], {"model": "one_vs_rest"}),
        (["y ~ x", "y ~ f"], {"prepare": lambda rows: rows[rows.x > -1]}),
    ],
)
def test_each_of_several_formulas_is_its_own_bootstrap(data, formulas, options):
    options = {"times": 30, "seed": 1, **options}
    both = tm.bootstrap(data, formulas, **options)
    assert f"{len(formulas)} formulas" in repr(both)
    assert both.glance().groupby("formula").n_replicates.sum().min() >= 30
    assert len(both.replicates.glance()) == 30 * len(both.model.glance())
    for verb in (
        lambda boot: boot.tidy(conf_method="bca"),
        lambda boot: tm.predictions(boot, data.tail(3)),
        tm.average_predictions,
    ):
        table = verb(both)
        for formula in formulas:
            alone = verb(tm.bootstrap(data, formula, **options))
            assert_allclose(table[table.formula == formula][NUMBERS], alone[NUMBERS], atol=1e-7)


@quiet
def test_formulas_share_replicates_and_keep_their_own_rows(data):
    formulas = {"all": "y ~ x", "some": "y ~ gappy", "none": "y ~ empty"}
    boot = tm.bootstrap(data.assign(empty=np.nan), formulas, times=20, seed=1)
    rows = boot.replicates.augment().query("name == 'all'")
    slopes = boot.replicates.tidy().query("term == 'gappy'").estimate
    assert_allclose(slopes, tm.fit(rows, "y ~ gappy", by="replicate").tidy().estimate[1::2])
    assert boot.glance().fit_status.tolist() == ["ok", "ok", "failed"]
    assert boot.tidy().n_replicates.tolist()[:4] == [20] * 4


@quiet
@pytest.mark.parametrize(
    ("formula", "options", "method"),
    [
        ("y ~ x + f", {"strata": "g"}, "bca"),
        (["y ~ x", "y ~ x + f"], {"by": "g", "cluster": "school"}, "bca"),
        ("y ~ x", {"prepare": lambda rows: rows[rows.x > -1]}, None),
    ],
)
def test_a_callable_gives_what_the_built_in_model_does(data, formula, options, method):
    options = {"times": 12, "seed": 1, "n_jobs": 1, **options}
    called = tm.bootstrap(data, formula, model=lambda f, rows: smf.ols(f, rows), **options)
    called, own = pickle.loads(pickle.dumps(called)), tm.bootstrap(data, formula, **options)
    keys = [name for name in ("g", "formula", "term") if name in own.tidy()]
    tables = [
        b.tidy(conf_method=method).sort_values(keys, ignore_index=True) for b in (called, own)
    ]
    assert_frame_equal(*tables, atol=1e-8)
    assert_frame_equal(called.glance(), own.glance())
    assert_allclose(called.replicates.glance().aic, own.replicates.glance().aic)
    assert "12 replicates" in repr(called)


def test_a_callables_replicate_with_other_terms_is_left_out(data):
    with pytest.warns(tm.FitWarning, match="baseline"):
        boot = tm.bootstrap(data, "y ~ rare", model=smf.ols, times=40, seed=1, n_jobs=1)
    with pytest.warns(tm.FitWarning, match="could not be estimated"):
        table = boot.tidy()
    assert (table.conf_low[1:] > 5).all()
    assert (table.n_replicates == boot.glance().n_replicates[0]).all()


@quiet
def test_a_callable_that_fails_is_counted(data):
    def picky(formula, rows):
        if (rows.rare != "a").all():
            raise ValueError("no a")
        return smf.ols(formula, rows)

    options = {"model": picky, "times": 30, "seed": 1, "n_jobs": 1}
    counts = tm.bootstrap(data, "y ~ x", **options).glance()
    assert counts.fit_message.tolist() == ["", "ValueError: no a"]
    with pytest.raises(errors.FitError, match="no a"):
        tm.bootstrap(data, "y ~ x", errors="raise", **options)


def test_a_callable_sees_copies_of_a_cluster_as_clusters(data):
    def gee(formula, rows):
        assert rows.school.value_counts().tolist() == [4] * 12
        assert list(rows) == list(data)
        return smf.gee(formula, "school", rows)

    boot = tm.bootstrap(data, "y ~ x", model=gee, cluster="school", times=4, seed=1, n_jobs=1)
    assert boot.glance().fit_status.tolist() == ["ok"]


@quiet
def test_a_callables_variances_are_not_exponentiated(data):
    def mixed(formula, rows):
        return smf.mixedlm(formula, rows, groups="school")

    boot = tm.bootstrap(data, "y ~ x", model=mixed, cluster="school", times=3, seed=1, n_jobs=1)
    plain, raised = boot.tidy(), boot.tidy(exponentiate=True)
    for name in ("estimate", "conf_high"):
        assert_allclose(raised[name], [*np.exp(plain[name][:2]), *plain[name][2:]])


def test_a_callables_lag_is_refused(data):
    with pytest.raises(errors.FormulaError, match="order of the rows"):
        tm.bootstrap(data, "y ~ x.shift(1)", model=smf.ols)


def encoder(kind, nested=False):
    pytest.importorskip("sklearn")
    from sklearn import compose, pipeline, preprocessing

    step = {
        "one-hot": preprocessing.OneHotEncoder(drop="first", sparse_output=False),
        "ordinal": preprocessing.OrdinalEncoder(),
    }[kind]
    if nested:
        return compose.make_column_transformer((pipeline.make_pipeline(step), ["rare"]))
    return step


@quiet
@pytest.mark.parametrize("nested", [False, True])
def test_an_encoder_keeps_the_full_datas_baseline_and_codes(data, nested):
    options, data = {"times": 60, "seed": 1}, data[["y", "rare"]]
    for kind, coded in (("one-hot", data.rare), ("ordinal", data.rare.map("abc".index))):
        table = tm.bootstrap(data, "y ~ .", preprocess=encoder(kind, nested), **options).tidy()
        expected = tm.bootstrap(data.assign(rare=coded), "y ~ rare", **options).tidy()
        assert_allclose(table[NUMBERS], expected[NUMBERS])


@quiet
def test_an_encoder_that_differs_by_group_fails_where_it_recodes(data):
    data = data.assign(rare=data.rare.where(data.g == 0, data.f))[["y", "rare", "g"]]
    boot = tm.bootstrap(data, "y ~ .", by="g", preprocess=encoder("one-hot"), times=60, seed=1)
    assert boot.tidy().query("g == 0 and term == 'rare_c'").conf_low.item() > 5
    assert "preprocess found 'b', 'c'" in boot.glance().fit_message[1]


@quiet
@pytest.mark.parametrize("by", [None, "g"])
def test_a_component_points_the_same_way_in_every_replicate(data, by):
    pca = pytest.importorskip("sklearn.decomposition").PCA(1)
    # Loadings of equal size and opposite sign leave the component's direction to chance.
    frame = data.assign(y=data.x + 0.1 * data.y, minus=-data.x + 0.2 * np.cos(data.school))
    frame = frame[["y", "x", "minus", *[by] * bool(by)]]
    boot = tm.bootstrap(frame, "y ~ .", by=by, preprocess=pca, times=100, seed=1)
    assert (boot.replicates.tidy().query("term == 'pca0'").estimate > 0).nunique() == 2
    table = boot.tidy(conf_method="bca").query("term == 'pca0'")
    assert (table.std_error < 0.2 * table.estimate.abs()).all()
    assert table.estimate.between(table.conf_low, table.conf_high).all()


@quiet
def test_later_intervals_use_prepare_as_it_was(data):
    def intervals(boot):
        return pd.concat([tm.average_effects(boot), boot.tidy(conf_method="bca")])

    options, boots = {"times": 20, "seed": 1, "n_jobs": 1}, []
    for least in (-1, 0):
        boots.append(tm.bootstrap(data, "y ~ x", prepare=lambda d: d[d.x > least], **options))  # noqa: B023
    expected = tm.bootstrap(data, "y ~ x", prepare=lambda d: d[d.x > -1], **options)
    assert_frame_equal(intervals(boots[0]), intervals(expected))


def test_a_prepare_that_has_changed_is_refused(data, monkeypatch):
    settings = types.ModuleType("settings_of_a_test")
    monkeypatch.setitem(sys.modules, settings.__name__, settings)
    settings.least = -1
    boot = tm.bootstrap(data, "y ~ x", prepare=lambda d: d[d.x > settings.least], times=9, seed=1)
    settings.least = -0.5
    for verb in (tm.average_effects, lambda boot: boot.tidy(conf_method="bca")):
        with pytest.raises(errors.FitError, match="has changed"):
            verb(boot)


def test_a_prepare_that_cannot_be_copied_is_still_rerun(data):
    lock = threading.Lock()

    def prepare(rows):
        with lock:
            return rows

    boot = tm.bootstrap(data, "y ~ x", prepare=prepare, times=50, seed=1, n_jobs=1)
    assert_allclose(tm.average_effects(boot).conf_low[0], boot.tidy().conf_low[1])


def test_a_random_prepare_gives_bands_from_new_runs(data):
    rng = np.random.default_rng(0)
    boot = tm.bootstrap(
        data, "y ~ x", prepare=lambda d: d.sample(40, random_state=rng), times=200, seed=1, n_jobs=1
    )
    with pytest.warns(tm.FitWarning, match="is random"):
        effect = tm.average_effects(boot)
    assert_allclose(effect.std_error[0], boot.tidy().std_error[1], rtol=0.25)


def test_firms_and_years_are_not_drawn_as_single_rows():
    panel = tm.datasets.mtcars().assign(firm=np.arange(32) // 4, year=np.arange(32) % 4)
    with pytest.raises(tm.DataError, match="nothing would be clustered"):
        tm.bootstrap(panel, "mpg ~ wt | firm", cluster=["firm", "year"], times=20)


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_a_mixed_models_replicates_are_tidied_alike_with_and_without_their_rows():
    rng = np.random.default_rng(2)
    frame = pd.DataFrame({"g": np.arange(96) // 8, "f": np.tile(["a", "c"], 48)})
    frame.loc[[0, 2], "f"] = "b"  # which some replicates lack
    frame["y"] = rng.normal(size=12)[frame.g] + rng.normal(size=96)
    replicates = tm.bootstrap(frame, "y ~ f + (f | g)", cluster="g", times=4, seed=1).replicates
    table = replicates.tidy()
    assert table.query("term == 'sd__f[T.b]'").estimate.isna().tolist() == [1, 0, 0, 1]
    pd.testing.assert_frame_equal(table, replicates.tidy(effects=["fixed", "ran_pars"]))
