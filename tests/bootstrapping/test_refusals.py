"""A bootstrap that has nothing to draw, or nothing to fit, says so."""

import itertools

import numpy as np
import statsmodels.api as sm
import statsmodels.formula.api as smf

import tidymodels_py as tm
from tests.support.refusals import refusals
from tests.support.simulated import DATA


def drawn(data=DATA, formula="y ~ x", **options):
    return lambda: tm.bootstrap(data, formula, times=3, seed=0, **options)


def only_the_full_data(frame):
    if frame.duplicated().any():
        raise ValueError("a row repeats")
    return frame


def rows_after_a_change():
    shifts = itertools.count()
    draws = drawn(prepare=lambda d: d.assign(y=d.y * (1 + next(shifts))))()
    return draws.replicates.augment()


test_refusals = refusals(
    {
        tm.FitError: {
            "there are no rows": drawn(DATA.head(0)),
            "Cannot fit 'y ~ x' where k='a'": drawn(DATA.assign(y=np.nan), by="k"),
            "No replicate could be fitted": drawn(prepare=only_the_full_data),
            "cannot be made again": rows_after_a_change,
        },
        tm.UnsupportedModelError: {
            "tidy table has an estimate": drawn(
                model=lambda f, d: sm.stats.anova_lm(smf.ols(f, d).fit())
            ),
        },
    }
)
