"""Tables that cannot be pooled, and columns that cannot be imputed, are refused."""

import numpy as np
import pandas as pd

import tidymodels_py as tm
from tests.support.refusals import refusals
from tests.support.simulated import DATA

FITS = tm.fit(
    DATA.assign(imputation=DATA.room), "event ~ x + k", by="imputation", family="binomial"
)
TABLE = FITS.tidy()
CODES = np.arange(2000)
LEVELS = (
    pd.DataFrame({"a": CODES % 40, "b": CODES // 50}).astype(str).mask(CODES[:, None] == [0, 1])
)

test_refusals = refusals(
    {
        tm.ArgumentError: {
            "in both by and over": lambda: tm.meta_analysis(TABLE, by="term", over="term"),
            "reference_rows needs the fits": lambda: tm.pool(TABLE, reference_rows=True),
        },
        tm.DataError: {
            "several columns named 'term'": lambda: tm.pool(pd.concat([TABLE, TABLE.term], axis=1)),
            "means with a logit link": lambda: tm.pool(
                tm.marginal_means(FITS, "k"), exponentiate=True
            ),
        },
        tm.TooLargeError: {"1,000 is the most": lambda: tm.impute(LEVELS.astype("category"))},
    }
)
