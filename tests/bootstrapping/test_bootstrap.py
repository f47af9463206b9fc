"""Each replicate is the stand-alone fit to its rows, and the intervals follow from those."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import tidymodels_py as tm
from tidymodels_py import errors
from tidymodels_py.bootstrapping import acceleration
from tidymodels_py.data import samples as draws

quiet = pytest.mark.filterwarnings("ignore::tidymodels_py.TidyModelsWarning")


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(0), 120
    x = rng.normal(size=n)
    frame = pd.DataFrame({"id": np.arange(n), "x": x, "y": x + rng.exponential(size=n)})
    frame["f"], frame["g"] = rng.choice(list("abc"), n), np.arange(n) % 2
    frame["school"], frame["w"] = np.arange(n) % 20, rng.uniform(0.5, 2, n)
    frame["event"] = np.where(x + rng.logistic(size=n) > 0, "yes", "no")
    frame["count"] = rng.poisson(np.exp(0.3 * x))
    frame["grade"] = pd.qcut(x + rng.logistic(size=n), 3, labels=["low", "mid", "high"])
    frame["gappy"] = frame.x.where(rng.random(n) > 0.2)
    return frame.set_axis(np.arange(n) // 3)


def rows_of(boot):
    """Return each replicate's rows."""
    table = boot.replicates.augment()
    if "y_level" in table:
        table = table[table.y_level == table.y_level.iloc[0]]
    return [rows for _, rows in table.groupby("replicate")]


def matrix(boot):
    return boot.replicates.tidy().estimate.to_numpy().reshape(boot.times, -1)


MODELS = [
    ("y ~ x * f", {}),
    ("y ~ gappy", {"weights": "w"}),
    ("y ~ scale(x) + bs(w, df=4)", {}),
    ("y ~ gappy + f", {"impute": {"gappy": "median"}}),
    ("event ~ x + f", {"family": "binomial"}),
    ("count ~ x + offset(log(w))", {"family": "poisson"}),
    ("w ~ x", {"family": "gamma"}),
    ("grade ~ x + g", {"model": "mnlogit", "reference": "mid"}),
    ("grade ~ x + f", {"model": "ordinal"}),
    ("grade ~ x", {"model": "one_vs_rest"}),
    ("y ~ x + f", {"by": "g"}),
    ("event ~ center(x)", {"by": "g", "family": "binomial"}),
]


@pytest.mark.filterwarnings("ignore:Some limits")
@pytest.mark.parametrize(("formula", "options"), MODELS)
def test_replicates_are_stand_alone_fits(data, formula, options):
    boot = tm.bootstrap(data, formula, times=4, seed=1, **options)
    samples = [data.iloc[rows.id] for rows in rows_of(boot)]
    fits = [tm.fit(rows, formula, **options) for rows in samples]
    for verb, names in ((tm.tidy, ["estimate", "std_error"]), (tm.glance, ["aic", "nobs"])):
        alone = pd.concat(map(verb, fits))
        assert_allclose(verb(boot.replicates)[names], alone[names], rtol=1e-5, atol=1e-8)

    grid, at = data.dropna().head(3).assign(w=1.2), {"gappy" if "gappy" in formula else "x": [0, 1]}
    for ask in (
        tm.tidy,
        lambda m: tm.predictions(m, grid),
        lambda m: tm.average_predictions(m, at),
        tm.average_effects,
    ):
        table, each = ask(boot), np.array([ask(fit).estimate for fit in fits])
        assert_allclose(table.estimate, ask(tm.fit(data, formula, **options)).estimate)
        assert_allclose(table.std_error, each.std(axis=0, ddof=1), rtol=1e-4, atol=1e-8)
        limits = np.quantile(each, [0.025, 0.975], axis=0).T
        assert_allclose(table[["conf_low", "conf_high"]], limits, rtol=1e-4, atol=1e-7)


def test_preprocess_learns_in_each_replicate(data):
    from sklearn.preprocessing import StandardScaler

    boot = tm.bootstrap(data, "y ~ x", preprocess=StandardScaler(), times=50, seed=1)
    same = tm.bootstrap(data, "y ~ I((x - x.mean()) / np.std(x))", times=50, seed=1)
    assert_allclose(matrix(boot), matrix(same))
    plain, grid = tm.bootstrap(data, "y ~ x", times=50, seed=1), tm.grid(x=[0, 2])
    assert_frame_equal(tm.predictions(boot, grid), tm.predictions(plain, grid))


def test_strata_keep_their_sizes_and_clusters_stay_whole(data):
    for rows in rows_of(tm.bootstrap(data, "y ~ x", strata=["f", "g"], times=5, seed=1)):
        assert rows.groupby(["f", "g"]).size().equals(data.groupby(["f", "g"]).size())
        assert rows.id.duplicated().any()
    for rows in rows_of(tm.bootstrap(data, "y ~ x", cluster="school", strata="g", times=5, seed=1)):
        copies = rows.groupby(["school", "id"]).size().groupby("school").agg(["size", "nunique"])
        assert (copies == [6, 1]).all(axis=None)
        assert rows.groupby("g").size().tolist() == [60, 60]


@pytest.mark.parametrize("options", [{}, {"cluster": "school"}, {"prepare": lambda d: d}])
def test_bca_follows_its_definition(data, options):
    boot = tm.bootstrap(data, "y ~ x", times=400, seed=2, **options)
    units = data[options.get("cluster", "id")]
    without = np.array([np.polyfit(data.x[units != u], data.y[units != u], 1) for u in set(units)])
    gaps = (without.mean(axis=0) - without)[:, ::-1]
    a = (gaps**3).sum(axis=0) / 6 / (gaps**2).sum(axis=0) ** 1.5
    table, each = boot.tidy(conf_method="bca", conf_level=0.9), matrix(boot)
    for i, row in table.iterrows():
        bias = stats.norm.ppf((each[:, i] < row.estimate).mean())
        z = bias + stats.norm.ppf([0.05, 0.95])
        limits = np.quantile(each[:, i], stats.norm.cdf(bias + z / (1 - a[i] * z)))
        assert_allclose([row.conf_low, row.conf_high], limits)


@pytest.mark.parametrize(("formula", "options"), [MODELS[i] for i in (1, 4, 7, 8, 9, 10)])
def test_the_shortcut_for_many_rows_is_near_the_jackknife(data, monkeypatch, formula, options):
    boot = tm.bootstrap(data, formula, times=2, seed=1, strata="g", **options)
    exact = acceleration.accelerations(boot.replication)
    monkeypatch.setattr(acceleration, "MOST_TURNS", 10)
    assert_allclose(acceleration.accelerations(boot.replication), exact, atol=0.02)


@pytest.mark.parametrize("cluster", [None, "school"])
@pytest.mark.filterwarnings("ignore:Some limits")
@pytest.mark.slow
def test_intervals_cover_about_95_percent(cluster):
    rng, studies, schools = np.random.default_rng(3), 300, 60
    school = np.arange(studies * schools).repeat(2)
    x, noise = rng.normal(size=(2, len(school)))
    if cluster:
        x, noise = rng.normal(size=(2, studies * schools))[:, school] + [0.3 * x, 0.3 * noise]
    frame = pd.DataFrame({"study": school // schools, "school": school, "x": x, "y": 2 * x + noise})
    boot = tm.bootstrap(frame, "y ~ x", by="study", cluster=cluster, times=250, seed=4)
    for method in ("percentile", "bca"):
        table = boot.tidy(conf_method=method)
        truth = np.where(table.term == "x", 2, 0)
        assert 0.915 < ((table.conf_low < truth) & (truth < table.conf_high)).mean() < 0.97


def test_options_of_tidy(data):
    boot = tm.bootstrap(data, "event ~ x", family="binomial", times=100, seed=1)
    plain, ratios = tm.tidy(boot), tm.tidy(boot, exponentiate=True)
    names = ["estimate", "conf_low", "conf_high"]
    assert_frame_equal(ratios, plain.assign(**np.exp(plain[names])))
    assert "conf_low" not in boot.tidy(conf_int=False)
    with pytest.warns(tm.FitWarning, match="raise times"):
        boot.tidy(conf_level=0.999)
    with pytest.raises(errors.ArgumentError, match="percentile"):
        boot.tidy(conf_method="wald")


@pytest.mark.parametrize("rare", ["a", "z"])
def test_a_lacking_level_costs_only_the_coefficients_that_need_it(data, rare):
    frame = data.assign(f=np.where(data.id < 2, rare, np.where(data.g, "m", "n")))
    with pytest.warns(tm.FitWarning, match=f"No row has the level '{rare}' of f"):
        boot = tm.bootstrap(frame, "y ~ x + f", times=200, seed=1)
    has = np.array([(rows.f == rare).any() for rows in rows_of(boot)])
    with pytest.warns(tm.FitWarning, match=f"up to {(~has).sum()} of 200"):
        table, bands = boot.tidy(), tm.predictions(boot, tm.grid(x=0, f=[rare, "n"]))
    counts = [has.sum(), 200, has.sum(), has.sum()] if rare == "a" else [200, 200, 200, has.sum()]
    assert table.n_replicates.tolist() == counts
    assert_allclose(table.conf_low[3], np.quantile(matrix(boot)[has, 3], 0.025))
    assert bands.n_replicates.tolist() == [has.sum(), 200]
    status = "baseline_changed" if rare == "a" else "aliased"
    glanced = tm.glance(boot).set_index("fit_status").n_replicates
    assert glanced.to_dict() == {"ok": has.sum(), status: (~has).sum()}


@quiet
def test_terms_that_a_replicate_confounds_are_unknown_there(data):
    frame = data.assign(twin=data.x + (data.id == 0), double=2 * data.w)
    boot = tm.bootstrap(frame, "y ~ x + twin + w + double", times=100, seed=1)
    has = sum((rows.id == 0).any() for rows in rows_of(boot))
    assert boot.tidy().n_replicates.tolist() == [100, has, has, 100, 0]


@quiet
@pytest.mark.parametrize("rare", ["a", "c", "z"])
def test_a_lacking_outcome_level_is_never_mistaken_for_another(data, rare):
    frame = data.assign(k=np.where(data.id < 2, rare, np.array(list("bde"))[data.id % 3]))
    boot = tm.bootstrap(frame, "k ~ 1", model="mnlogit", times=100, seed=1)
    counts = pd.DataFrame([rows.k.value_counts() for rows in rows_of(boot)]).sort_index(axis=1)
    odds = np.log(counts.iloc[:, 1:].div(counts.iloc[:, 0], axis=0))
    assert_allclose(boot.tidy().std_error, odds.std(), rtol=1e-6)
    assert boot.tidy().n_replicates.tolist() == odds.count().tolist() != [100] * 3
    bands = tm.predictions(boot, tm.grid(x=0))
    assert_allclose(bands.conf_low, (counts.fillna(0) / 120).quantile(0.025), atol=1e-8)


def test_separated_replicates_count_as_infinite(data):
    frame = data.assign(t=data.id < 20, hit=np.where(data.id < 20, data.id > 1, data.g == 1))
    with pytest.warns(tm.FitWarning, match="separation"):
        boot = tm.bootstrap(frame, "hit ~ t", family="binomial", times=200, seed=1)
    apart = sum(not (rows.id < 2).any() for rows in rows_of(boot))
    with pytest.warns(tm.FitWarning, match="infinite"):
        table = boot.tidy()
    assert table.n_infinite.tolist() == [0, apart] and table.n_replicates.tolist() == [200, 200]
    assert table.conf_high[1] == np.inf and table.std_error[1] < 1
    assert tm.predictions(boot, tm.grid(t=True)).conf_high[0] == pytest.approx(1)


@quiet
@pytest.mark.parametrize("model", ["glm", "mnlogit", "ordinal"])
def test_a_separated_replicates_answers_are_their_limits(data, model):
    hit = np.where(data.id < 20, data.id > 1, data.g == 1)
    frame = data.assign(t=1e3 + (data.id < 20), hit=hit.astype(int))
    family = {"family": "binomial"} if model == "glm" else {}
    boot = tm.bootstrap(frame, "hit ~ t + x", model=model, times=200, seed=1, **family)
    apart = sum(not (rows.id < 2).any() for rows in rows_of(boot))
    effects = tm.average_effects(boot).groupby("term").last()
    assert effects.n_infinite.to_dict() == {"t": apart, "x": 0}
    assert effects.conf_high["t"] == np.inf and effects.std_error["t"] < 0.3
    bands = tm.predictions(boot, tm.grid(t=[1e3, 1e3 + 0.1], x=0)).groupby("t").last()
    assert bands.conf_high.iloc[0] < 0.7 and bands.conf_high.iloc[1] == pytest.approx(1)


@quiet
def test_an_infinite_estimate_has_no_interval(data):
    frame = data.assign(t=data.id < 20, hit=(data.id < 20) | (data.g == 1))
    table = tm.bootstrap(frame, "hit ~ t", family="binomial", times=50, seed=1).tidy()
    assert table.conf_low.isna().tolist() == [False, True]


def test_prepare_runs_on_the_data_and_on_every_replicate(data):
    seen = []

    def prepare(rows):
        seen.append(rows.copy())
        rows["y"] = rows.y - rows.join(rows.groupby(".cluster").y.transform("mean").rename("m")).m
        return rows

    before = data.copy()
    boot = tm.bootstrap(data, "y ~ x", cluster="school", prepare=prepare, times=6, n_jobs=1)
    assert_frame_equal(data, before)
    assert len(seen) == 7 and seen[0].id.tolist() == data.id.tolist()
    assert all(rows.groupby(".cluster").id.nunique().tolist() == [6] * 20 for rows in seen)
    alone = [tm.fit(prepare(rows), "y ~ x").tidy().estimate for rows in seen[:7]]
    assert_allclose(matrix(boot), alone[1:])
    assert_allclose(boot.model.tidy().estimate, alone[0])


def picky(rows):
    if not (rows.id == 0).any():
        raise ValueError("the first row is missing")
    return rows


def test_failed_replicates_are_counted_with_their_reason(data):
    with pytest.warns(tm.FitWarning, match="failed"):
        boot = tm.bootstrap(data, "grade ~ x", model="mnlogit", prepare=picky, times=51, seed=1)
    ok, failed = boot.glance().to_dict("records")
    assert failed["fit_message"] == "prepare raised ValueError: the first row is missing"
    assert ok["n_replicates"] + failed["n_replicates"] == 51
    with pytest.warns(tm.FitWarning, match="could not be estimated"):
        tables = boot.tidy(), tm.predictions(boot, tm.grid(x=0)), tm.average_effects(boot)
    assert all((table.n_replicates == ok["n_replicates"]).all() for table in tables)
    statuses = [fit.glance().fit_status[0] for _, fit in boot.replicates]
    assert statuses == boot.replicates.glance().fit_status.tolist()
    with pytest.raises(errors.FitError, match="first row is missing"):
        tm.bootstrap(data, "y ~ x", prepare=picky, times=50, seed=1, errors="raise")


@quiet
def test_one_bad_replicate_does_not_spoil_its_neighbours(data):
    def relabel(rows):
        return rows if (rows.id == 0).any() else rows.assign(f=rows.f.str.upper())

    boots = [tm.bootstrap(data, "y ~ f", prepare=p, times=40, seed=1) for p in (relabel, picky)]
    assert_frame_equal(boots[0].tidy(), boots[1].tidy())
    assert "which the full fit lacks" in boots[0].glance().fit_message[1]


@quiet
def test_a_group_that_fails_keeps_its_row(data):
    frame = data.assign(y=data.y.where(data.g == 0))
    for options in ({}, {"prepare": picky}):
        table = tm.bootstrap(frame.groupby("g"), "y ~ x", times=60, seed=1, **options).tidy()
        assert table.fit_status.tolist() == ["ok", "ok", "failed"]
        assert table.conf_low.notna().tolist() == [True, True, False]


def test_a_seed_fixes_the_result(data, monkeypatch):
    def run(**options):
        return matrix(tm.bootstrap(data, "event ~ x", family="binomial", **options))

    whole = run(times=60, seed=5)
    monkeypatch.setattr(draws, "CHUNK_ROWS", 1000)
    assert np.array_equal(run(times=60, seed=5, n_jobs=1), run(times=60, seed=5, n_jobs=2))
    assert_allclose(run(times=30, seed=5), whole[:30])
    assert not np.allclose(run(times=60, seed=6), whole)
    random = {"times": 5, "seed": 1, "prepare": lambda rows: rows.sample(frac=0.9)}
    assert np.array_equal(run(**random), run(**random))


@pytest.mark.slow
def test_memory_is_flat():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20_000, 2)), columns=["x", "y"])

    def peak(times):
        tracemalloc.start()
        tm.bootstrap(frame, "y ~ x", times=times, n_jobs=1).replicates.tidy()
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(400) < 1.3 * peak(40)


def test_it_prints_pickles_and_shows_progress(data, capsys):
    boot = tm.bootstrap(data, "y ~ x", strata="f", prepare=lambda d: d, times=50, progress=True)
    assert "replicate" in capsys.readouterr().err
    assert "50 replicates of rows within f" in repr(boot) and "<table" in boot._repr_html_()
    assert len(boot.replicates) == 50
    again = pickle.loads(pickle.dumps(boot))
    assert_frame_equal(tm.average_effects(again), tm.average_effects(boot))
    assert_allclose(again.replicates[7].tidy().estimate, matrix(boot)[6])


def test_bands_beyond_memory_are_refused(data):
    with pytest.raises(errors.TooLargeError, match="fewer rows"):
        tm.predictions(tm.bootstrap(data, "y ~ x"), tm.grid(x=range(60_000)))


def test_few_clusters_are_warned_of(data):
    with pytest.warns(tm.DataWarning, match="too narrow"):
        tm.bootstrap(data, "y ~ x", cluster="f", times=5)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"times": 1}, errors.ArgumentError, "times"),
        ({"seed": "a"}, errors.ArgumentError, "seed"),
        ({"strata": "ff"}, errors.NotFoundError, "'f'"),
        ({"strata": "id"}, errors.DataError, "no stratum has two rows"),
        ({"cluster": "gappy"}, errors.DataError, "missing"),
        ({"cluster": "school", "strata": "f"}, errors.DataError, "several strata"),
        ({"prepare": 3}, errors.ArgumentTypeError, "prepare"),
        ({"prepare": lambda d: None}, errors.ArgumentTypeError, "What prepare returns"),
        ({"prepare": lambda d: d.head(0)}, errors.FitError, "no complete rows"),
        ({"cov_type": "HC1"}, errors.ArgumentError, "cov_type"),
        ({"tims": 3}, errors.ArgumentTypeError, "'times'"),
        ({"formula": [3]}, errors.ArgumentTypeError, "formula"),
        ({"formula": "y ~ I(x.shift(1))"}, errors.FormulaError, "order of the rows"),
    ],
)
def test_bad_input_is_refused(data, options, error, words):
    with pytest.raises(error, match=words):
        tm.bootstrap(data, **{"formula": "y ~ x", **options})
