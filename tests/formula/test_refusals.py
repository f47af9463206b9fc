"""A formula that cannot be right is refused with its cause."""

import functools
import threading

import pandas as pd

import tidymodels_py as tm
from tests.support.refusals import refusals
from tests.support.simulated import DATA


def term(text, data=DATA, **options):
    return lambda: tm.fit(data, f"y ~ {text}", **options)


test_refusals = refusals(
    {
        tm.FormulaError: {
            "one distinct label for each interval": term(
                "pd.cut(x, 3, labels=['a', 'b', 'a'], ordered=False)"
            ),
            "'$' is out of place": term("I(x $ w)"),
            "name the arguments: degree= and raw=": term("poly(x, 2, 3)"),
            "it may have 1,000 columns": term("poly(x, w, time, degree=30)"),
            "levels and labels in one call": term(
                "factor(factor(room, labels=c('a', 'b')), levels=1:2)"
            ),
            "must be the outermost call": term("interaction(factor(room, levels=2:1), k)"),
            "it may have 100 grouping factors": term(
                "x | " + " + ".join(f"I(id + {i})" for i in range(101))
            ),
            "degree must be a whole number from 0 to 20": term("bs(x, degree=21)"),
            "cbind": lambda: tm.fit(DATA, "cbind(y, , w) ~ x"),
            "Cannot read the quoted name": term(r"Q('\N{nothing}')"),
            "must be a list of single values": term("factor(k, levels=3)"),
            "The levels of factor(k": term("factor(k, levels=c('a', 'a'))"),
            "several columns, so they must be numbers": term("factor(poly(x, 2))"),
            "one row for each of 3 levels": term("C(k, [[1], [2]])"),
            "Your own own is not used": term(
                "own(x)", env={"own": functools.partial(max, threading.Lock())}
            ),
        },
        tm.NotFoundError: {"no such": term("log(`no such`)")},
        tm.TooLargeError: {
            "this expands too far": term(
                "("
                + " + ".join(f"I(x + {i})" for i in range(12))
                + ")^12"
                + " * ("
                + " + ".join(f"I(x + {i})" for i in range(12))
                + ")^12"
            ),
            "250": term("I(" + " + ".join(["x %% 2"] * 251) + ")"),
        },
        tm.DataError: {
            "cannot be made a number": term(
                "x", DATA.assign(x=pd.Series([10**400] * len(DATA), dtype=object))
            ),
        },
        tm.ArgumentError: {"terms is empty": lambda: tm.nested_formulas("y", [])},
        tm.ArgumentTypeError: {
            "terms must be a list of terms": lambda: tm.subset_formulas("y", 3),
            "env must be a dict": term("x", env=["a"]),
        },
    }
)
