"""What must hold of every fit, on seeded random frames."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_index_equal

import tidymodels_py as tm
from tests.support.compare import assert_same_columns
from tests.support.random_frames import KINDS, random_frame

SEEDS = range(2)
every_frame = pytest.mark.parametrize(
    ("kind", "seed"), [(kind, 10 * seed + i) for i, kind in enumerate(KINDS) for seed in SEEDS]
)
RIGHT_SIDES = [
    "x + f",
    "x * flag + I(z^2)",
    "0 + f + f:x",
    "scale(x) + poly(z, 2)",
    "ns(z, 2) + I(x > x.median())",
    "C(f, Sum) + x + I(2 * x)",
    "cut(x, 2, labels=c('lo', 'hi')) + ifelse(z > 60, w, 0)",
    "interaction(flag, z > 60) + (x > 0)",
]
#: Fits with these statuses have no answer to compare.
UNSETTLED = ("separation", "not_converged")
ESTIMATES = ["estimate", "std_error", "statistic", "p_value"]


def setting(kind, seed, right="x + z + f"):
    outcome, options = KINDS[kind]
    return random_frame(seed), f"{outcome} ~ {right}", options


def added(table):
    return table[[name for name in table if name.startswith(".")]]


@pytest.mark.filterwarnings("ignore::tidymodels_py.DataWarning")
@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@every_frame
@pytest.mark.slow
def test_each_fit_of_a_batch_equals_the_fit_alone(kind, seed):
    data, _, options = setting(kind, seed)
    formulas = [f"{KINDS[kind][0]} ~ {right}" for right in RIGHT_SIDES[seed // 10 % 2 :: 2]]
    batch = tm.fit(data, formulas, by="g", **options)
    tables = batch.glance(), batch.tidy(), batch.augment(), batch.augment(newdata=data.dropna())
    compared = 0
    for (key, formula), taken in batch:
        summary, terms, rows, new = (t[(t.g == key) & (t.formula == formula)] for t in tables)
        status, own = summary.fit_status.item(), data[data.g == key]
        if status == "failed":
            with pytest.raises(tm.TidyModelsError):
                tm.fit(own, formula, **options)
        elif status not in UNSETTLED and (kind != "binomial" or own.event.nunique() == 2):
            alone = tm.fit(own, formula, **options)
            expected = alone.glance().drop(columns="fit_message")
            if status == "baseline_changed":  # only the batch knows of the absent level
                expected = expected.drop(columns="fit_status")
            assert_same_columns(summary, expected)
            assert_same_columns(terms, alone.tidy())
            assert_same_columns(taken.tidy(), alone.tidy())
            assert_same_columns(rows, added(alone.augment()))
            assert_same_columns(new, alone.predict(own.dropna()).filter(new.columns))
            compared += 1
    assert compared >= 2 * len(formulas)


GROUPINGS = {
    "two columns": lambda d: d.groupby(["g", "flag"], dropna=False, observed=False),
    "unsorted": lambda d: d.groupby("f", sort=False, observed=False, as_index=False),
    "array": lambda d: d.groupby(np.arange(len(d)) % 3),
    "bins": lambda d: d.groupby(pd.cut(d.o, [-9, -8, 0, 9]), observed=False),
    "index level": lambda d: d.set_index("g", append=True).groupby(level="g", observed=True),
    "selection": lambda d: d.groupby("g", observed=True)[list(d.columns[1:])],
}


@pytest.mark.filterwarnings("ignore::tidymodels_py.DataWarning")
@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.parametrize("way", GROUPINGS)
@pytest.mark.parametrize("kind", ["weighted", "poisson", "mnlogit"])
def test_every_way_of_grouping_fits_the_groups_that_pandas_lists(kind, way):
    data, formula, options = setting(kind, list(GROUPINGS).index(way), "x + z")
    groupby = GROUPINGS[way](data)
    batch, compared = tm.fit(groupby, formula, **options), 0
    listed = [rows for _, rows in groupby if len(rows)]
    for rows, (_, taken), status in zip(listed, batch, batch.glance().fit_status, strict=True):
        if status == "ok":
            assert_same_columns(taken.tidy(), tm.fit(rows, formula, **options).tidy())
            expected = by_statsmodels(kind, formula, rows.assign(f="any")).params
            assert_allclose(taken.tidy().estimate, expected.to_numpy().T.ravel(), 1e-4, 1e-9)
            compared += 1
    assert compared >= 2 and len(batch.augment()) == len(data)


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.parametrize("kind", ["binomial", "poisson", "gamma"])
def test_profile_limits_in_a_batch_equal_those_alone(kind):
    data, formula, options = setting(kind, 3, "x + flag")
    table = tm.batch_fit(data, formula, by="g", output="tidy", conf_int=True, **options)
    for key in data.g.value_counts().index[:2]:
        alone = tm.fit(data[data.g == key], formula, **options).tidy(conf_int=True)
        assert alone.conf_low.notna().all()
        assert_same_columns(table[table.g == key], alone)


def by_statsmodels(kind, formula, data):
    """Fit on plain complete rows, which is all that statsmodels reads as R does."""
    outcome, options = KINDS[kind]
    data = data.dropna(subset=[outcome, "x", "f", *["w"] * ("weights" in options)])
    data = data.reset_index(drop=True).astype({"x": float, "z": float, "f": object})
    if kind == "ols":
        return smf.ols(formula, data).fit()
    if kind == "weighted":
        return smf.wls(formula, data.assign(y=data.y - data.o), weights=data.w).fit()
    codes = pd.factorize(data[outcome], sort=True)[0]
    if kind == "mnlogit":
        return smf.mnlogit(formula, data.assign(choice=codes)).fit(disp=0)
    model = {
        "binomial": lambda: smf.glm(
            formula, data.assign(event=codes), family=sm.families.Binomial()
        ),
        "poisson": lambda: smf.glm(formula, data, family=sm.families.Poisson(), offset=data.o),
        "gamma": lambda: smf.glm(formula, data, family=sm.families.Gamma(), var_weights=data.w),
    }[kind]()
    return model.fit(tol=1e-13, use_t=kind == "gamma")


@every_frame
@pytest.mark.filterwarnings("ignore:.*does not respect the domain")
@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
def test_a_batch_agrees_with_statsmodels(kind, seed):
    data, formula, options = setting(kind, seed)
    table = tm.batch_fit(data, formula, by="g", output="tidy", **options)
    sound = table[table.fit_status.isin(["ok", "baseline_changed"])]
    assert len(sound)
    for key, terms in sound.groupby("g", observed=True):
        result = by_statsmodels(kind, formula, data[data.g == key])
        for name, values in zip(ESTIMATES, ["params", "bse", "tvalues", "pvalues"], strict=True):
            expected = getattr(result, values).loc[terms.term.unique()].to_numpy().T.ravel()
            assert_allclose(terms[name], expected, 1e-4, 1e-9, err_msg=name)


@pytest.mark.filterwarnings("ignore::tidymodels_py.DataWarning")
@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@every_frame
def test_no_group_or_row_is_lost(kind, seed):
    data, formula, options = setting(kind, seed)
    data["g"] = data.g.mask(np.arange(len(data)) % 17 == 0)
    data.loc[(data.g == data.g.iloc[1]).to_numpy(), "f"] = None  # a group with no complete row
    batch = tm.fit(data, [formula, f"{KINDS[kind][0]} ~ 1"], by="g", **options)
    groups, summary, rows = data.g.nunique(dropna=False), batch.glance(), batch.augment()
    assert len(summary) == len(batch) == 2 * groups
    assert len(batch.tidy().drop_duplicates(["g", "formula"])) == 2 * groups
    assert (summary.fit_message[summary.fit_status == "failed"] != "").sum() >= 1
    assert_frame_equal(rows[data.columns], pd.concat([data, data]))
    used = rows[".pred_p" if kind == "mnlogit" else ".fitted"].notna()
    assert used.sum() == summary.nobs[summary.fit_status != "failed"].sum()


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@every_frame
def test_row_order_changes_nothing(kind, seed):
    data, formula, options = setting(kind, seed, "scale(x) + f")
    order = np.random.default_rng(seed).permutation(len(data))
    first, second = (tm.fit(d, formula, by="g", **options) for d in (data, data.iloc[order]))
    assert first.glance().fit_status.tolist() == second.glance().fit_status.tolist()
    for verb, rows in ((tm.glance, slice(None)), (tm.tidy, slice(None)), (tm.augment, order)):
        before, after = verb(first).iloc[rows], verb(second)
        settled = ~after.fit_status.isin(UNSETTLED).to_numpy()
        assert_same_columns(after[settled], before[settled].select_dtypes("float64"))
    assert_index_equal(after.index, data.index[order])


@every_frame
def test_the_scale_of_a_column_changes_only_its_own_estimate(kind, seed):
    data, formula, options = setting(kind, seed)
    scaled = data.assign(x=data.x * 1e13, z=data.z.astype(float) * 1e-11)
    first, second = (tm.fit(d, formula, **options) for d in (data, scaled))
    before, after = first.tidy(conf_int=True), second.tidy(conf_int=True)
    factor = after.term.map({"x": 1e13, "z": 1e-11}).fillna(1)
    for name in ("estimate", "std_error", "conf_low", "conf_high"):
        after[name] *= factor
    assert_same_columns(after, before)
    assert_same_columns(second.glance(), first.glance())
    assert_same_columns(second.augment(), added(first.augment()))


@pytest.mark.parametrize("kind", KINDS)
def test_weights_act_as_repeated_rows(kind):
    data, formula, options = setting(kind, 5)
    data["w"] = data.w.fillna(0).astype(int)
    weighted = tm.fit(data, formula, **{**options, "weights": "w"})
    rows = np.repeat(np.arange(len(data)), data.w)
    repeated = tm.fit(data.iloc[rows], formula, **{**options, "weights": None})
    # An estimated scale counts rows, and repeating makes more of them.
    same = ESTIMATES if kind in ("binomial", "poisson", "mnlogit") else ["estimate"]
    assert_same_columns(weighted.tidy(), repeated.tidy()[same])
    assert_same_columns(weighted.glance(), repeated.glance()[["deviance"]])


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.parametrize("kind", ["weighted", "binomial", "mnlogit"])
def test_threads_change_nothing(kind):
    outcome, options = KINDS[kind]
    data = random_frame(0, sizes=[*range(1, 150), 30_000])
    one, two = (tm.fit(data, f"{outcome} ~ x + f", by="g", n_jobs=n, **options) for n in (1, 3))
    for verb in (tm.glance, tm.tidy, tm.augment):
        assert_frame_equal(verb(one), verb(two), check_exact=True)


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@every_frame
def test_a_fit_and_its_data_are_independent(kind, seed):
    data, formula, options = setting(kind, seed, "x + f + I(o - o.mean())")
    original = data.copy(deep=True)
    tm.batch_fit(data, formula, by="g", output="augment", **options)
    model = tm.fit(data, formula, **options)
    terms, rows = model.tidy(conf_int=True), model.augment()
    model.augment(newdata=data)
    assert_frame_equal(data, original)
    kept = rows.copy(deep=True)
    for frame in (data, rows):
        for name in ("o", "x", KINDS[kind][0]):
            place = frame.columns.get_loc(name)
            frame.iloc[:50, place] = frame[name].dropna().iloc[0]
    assert_frame_equal(model.tidy(conf_int=True), terms)
    assert_frame_equal(model.augment(), kept)


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.parametrize("by", [None, "g"])
@pytest.mark.parametrize("kind", ["weighted", "binomial", "mnlogit"])
def test_a_pickled_fit_gives_the_same_tables(kind, by):
    right = "poly(x, 2) + C(f, Helmert) + cr(z, df=3) + I(o > o.quantile(0.3)) + relevel(flag, 2)"
    data, formula, options = setting(kind, 6, right)
    model = tm.fit(data, formula, by=by, **options)
    copy = pickle.loads(pickle.dumps(model))
    for verb in (tm.tidy, tm.glance, tm.augment, lambda m: m.predict(data.dropna())):
        assert_frame_equal(verb(copy), verb(model))


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_row_is_predicted_as_it_was_fitted(kind):
    right = "scale(x) + bs(z, 4) + f + I(o - o.mean()) + w.fillna(w.median())"
    data, formula, options = setting(kind, 7, right)
    model = tm.fit(data, formula, **options)
    fitted = model.predict()
    rows = np.flatnonzero(fitted.iloc[:, -1].notna())[[3, 40]]
    new = data.iloc[rows].drop(columns=KINDS[kind][0]).iloc[:, ::-1]
    assert_same_columns(model.predict(new), fitted.iloc[rows], 1e-9)
