"""A warning points at the user's own line, however the call was made."""

import pytest

import tidymodels_py as tm

ALIASED = "mpg ~ wt + I(2 * wt)"


def tidy_of_statsmodels(cars):
    import statsmodels.formula.api as smf

    return tm.tidy(smf.ols(ALIASED, cars).fit())


@pytest.mark.parametrize(
    "call",
    [
        lambda cars: tm.fit(cars, ALIASED),
        lambda cars: cars.groupby("cyl").pipe(tm.batch_fit, ALIASED),
        tidy_of_statsmodels,
    ],
)
def test_a_warning_names_the_callers_file(call):
    with pytest.warns(Warning) as caught:
        call(tm.datasets.mtcars())
    assert [w.filename for w in caught if w.category is tm.FitWarning] == [__file__]
