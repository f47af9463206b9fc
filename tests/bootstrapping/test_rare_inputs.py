"""A bootstrap whose steps warn or fail, or whose model has no coefficients."""

import warnings

import pytest
import statsmodels.formula.api as smf

import tidymodels_py as tm
from tests.support.compare import assert_same_columns
from tests.support.simulated import DATA


def test_the_replicates_print_as_a_batch():
    replicates = tm.bootstrap(DATA, "y ~ x", times=3, seed=0).replicates
    assert "3 fits" in repr(replicates) and "linear model" in repr(replicates)
    assert replicates[2].formula == "y ~ x"


def test_the_warnings_of_prepare_are_counted():
    def prepare(frame):
        return tm.fit(frame, "y ~ x + y").augment()

    with pytest.warns(tm.TidyModelsWarning) as said:
        tm.bootstrap(DATA, "y ~ x", times=3, seed=0, prepare=prepare)
    assert any("prepare warned in 3 replicates" in str(own.message) for own in said)


def test_a_callables_group_that_prepare_refuses_has_that_reason():
    def prepare(frame):
        if (frame.k == "a").all():
            raise ValueError("not this one")
        return frame

    with warnings.catch_warnings(action="ignore"):
        draws = tm.bootstrap(DATA, "y ~ x", by="k", model=smf.ols, times=2, prepare=prepare, seed=0)
    assert draws.model.glance().fit_message.str.contains("not this one").tolist() == [1, 0, 0]


def test_a_model_without_coefficients_has_no_rows():
    assert tm.bootstrap(DATA, "y ~ 0", times=40, seed=0).tidy().empty
    assert tm.fit(DATA, "event ~ 0", family="binomial").tidy(conf_int=True).empty
    assert "y_level" in tm.fit(DATA, "k ~ 0", model="mnlogit").tidy()


def test_a_formula_may_name_what_preprocess_makes():
    components = pytest.importorskip("sklearn.decomposition").PCA(1)
    draws = tm.bootstrap(DATA[["y", "x", "w"]], "y ~ pca0", preprocess=components, times=40, seed=0)
    assert draws.tidy().n_replicates.tolist() == [40, 40]


def test_groups_with_their_own_levels_keep_them_under_prepare():
    rows = DATA.query("room == 1 or k != 'c'")
    options = {"by": "room", "times": 40, "seed": 0}
    plain = tm.bootstrap(rows, "y ~ k", **options).tidy()
    assert_same_columns(tm.bootstrap(rows, "y ~ k", prepare=lambda d: d, **options).tidy(), plain)
