"""What `fit` returns: a single fit, or a batch of them."""

import html
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from .adapters import as_model
from .adapters.statsmodels.export import to_statsmodels
from .data.table import as_frame
from .errors import FitError, UnsupportedModelError, held_warnings, public
from .fit_arrays import STATUS_NAMES
from .fitting.batch_keys import BatchKeys
from .fitting.fitted import BatchFits
from .fitting.result_index import HoldsFits, ResultIndex, count_statuses
from .verbs.augment import augment
from .verbs.glance import glance
from .verbs.tidy import tidy
from .verbs.vcov import vcov

#: The columns of `glance` that the repr of a batch shows.
_OVERVIEW = ("nobs", "r_squared", "pseudo_r_squared", "aic", "fit_status")
# A repr makes a fit for each test only up to so many rows times coefficients cubed.
_MOST_WORK_SHOWN = 1e6


class Displayed:
    """A result that shows as a few lines and a table, in a terminal or a notebook."""

    def _summary(self) -> tuple[list[str], pd.DataFrame]:
        raise NotImplementedError

    def __repr__(self) -> str:
        lines, table = self._summary()
        shown = table.to_string(index=False, max_rows=20, float_format="{:.4g}".format)
        return "\n".join([*lines, shown])

    def _repr_html_(self) -> str:
        lines, table = self._summary()
        shown = table.to_html(index=False, max_rows=20, float_format="{:.4g}".format)
        heading = "<br>".join(map(html.escape, lines))
        # The classes keep a notebook from reading text between two $ signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{heading}</p>{shown}</div>'


class Fitted(HoldsFits, Displayed):
    """The methods that a fit and a batch share."""

    def tidy(self, **options: Any) -> pd.DataFrame:
        """Return the coefficients; see `tidymodels_py.tidy`."""
        return tidy(self._fits, **options)

    def glance(self, **options: Any) -> pd.DataFrame:
        """Return one row of statistics a fit; see `tidymodels_py.glance`."""
        return glance(self._fits, **options)

    def augment(self, data: Any = None, **options: Any) -> pd.DataFrame:
        """Return the data with fitted values and residuals; see `tidymodels_py.augment`."""
        return augment(self._fits, data, **options)

    @public
    def predict(self, newdata: Any = None) -> pd.DataFrame:
        """Return only the predictions, on the outcome's scale, with the data's index.

        Parameters
        ----------
        newdata : DataFrame, optional
            By default, the rows that were fitted.

        Returns
        -------
        DataFrame
            ``.pred``, with ``.pred_class`` for a binary outcome; or ``.pred_class`` and
            ``.pred_<level>``. A batch adds its keys, formula and status.

        Examples
        --------
        >>> import pandas as pd
        >>> import tidymodels_py as tm
        >>> tm.fit(tm.datasets.mtcars(), "mpg ~ wt").predict(pd.DataFrame({"wt": [3]})).round(2)
           .pred
        0  21.25
        """
        newdata = None if newdata is None else as_frame(newdata, "newdata")
        table = self.augment(newdata=newdata, type_predict="response")
        if ".fitted" in table:
            table[".pred"] = table[".fitted"]
        if newdata is None:  # only then are the fitted rows needed, which may have to be made
            fits = as_model(self, "augment") if self._fits.has_arrays else self._fits
            given = fits.data.table.frame.shape[1]
        else:
            given = newdata.shape[1]
        added = [name for name in table.columns[given:] if str(name).startswith(".pred")]
        if not self._fits.is_batch:
            return table[added]
        return table[[*self._fits.fit_columns(table), *added, "fit_status", "fit_message"]]

    @public
    def vcov(self) -> pd.DataFrame:
        """Return the covariance of the coefficients, robust if the fit is, as R's ``vcov`` does.

        Returns
        -------
        DataFrame
            A row and a column for each term, or for each ``(y_level, term)``; NaN for one without
            a finite estimate. A batch stacks its fits' matrices under their keys and formula.

        Examples
        --------
        >>> import tidymodels_py as tm
        >>> tm.fit(tm.datasets.mtcars(), "mpg ~ wt").vcov().round(3)
                   Intercept     wt
        Intercept      3.525 -1.006
        wt            -1.006  0.313
        """
        return vcov(self._fits)


class Fit(Fitted):
    """One fitted model. It pickles, for the same version of the package only."""

    @property
    def formula(self) -> str:
        """The formula, as given."""
        return self._fits.formula_text(0)

    @public
    def to_statsmodels(self) -> Any:
        """Return the same model as a statsmodels result, made from the design matrix.

        It holds the complete rows and the terms that are not aliased, and reports by
        statsmodels' conventions.

        Examples
        --------
        >>> import tidymodels_py as tm
        >>> result = tm.fit(tm.datasets.mtcars(), "mpg ~ wt").to_statsmodels()
        >>> round(float(result.rsquared), 3)
        0.753
        """
        return to_statsmodels(as_model(self, "to_statsmodels").by_formula[0])

    def _summary(self) -> tuple[list[str], pd.DataFrame]:
        status, message = (own[0, 0] for own in self._fits.statuses())
        state = f"fit_status: {STATUS_NAMES[status]}. {message}".strip(". ")
        with held_warnings():  # fitting gave them
            lines = [f"Fit: {self.formula}", self._facts(), state]
            try:
                if not self._has_slow_tests():
                    return lines, self.tidy()
                table = self.tidy(conf_method="wald").drop(columns=["statistic", "p_value"])
                return [*lines, "tidy() adds the tests, each of which needs another fit."], table
            except UnsupportedModelError:  # a callable may return anything
                return lines, self._fits.table_of_statuses()

    def _has_slow_tests(self) -> bool:
        built_in = self._fits.by_formula if isinstance(self._fits, BatchFits) else []
        return any(
            own.fits.model_type.is_penalised
            and own.fits.nobs[0] * own.fits.coef.shape[1] ** 3 > _MOST_WORK_SHOWN
            for own in built_in
        )

    def _facts(self) -> str:
        try:
            (fitted,) = as_model(self, "tidy").by_formula
        except (UnsupportedModelError, FitError):
            return self._fits.kind
        fits = fitted.fits
        facts = [self._fits.kind]
        if np.isfinite(fits.nobs[0]):
            facts.append(f"{fits.nobs[0]:,.0f} of {self._fits.data.table.rows:,} rows")
        facts.append(fits.model_type.describe_outcome(fitted.design.outcome))
        if fits.is_robust and fits.model_type.has_information:
            facts.append(f"{fits.cov_type} standard errors")
        return "; ".join(filter(None, facts))


class CallableFit(Fit):
    """One fit of a callable model."""

    @property
    def result(self) -> Any:
        """The finished result, such as statsmodels' own."""
        return self._fits.for_function("result")

    def to_statsmodels(self) -> Any:
        """Return the result, if the callable made it with statsmodels."""
        if not type(self.result).__module__.startswith("statsmodels."):
            raise UnsupportedModelError(
                f"{self._fits.kind} made no statsmodels result; see .result."
            )
        return self.result


class Batch(Fitted):
    """Fits of every formula in every group. It pickles, for the same version of the package only.

    ``batch[key]`` is one `Fit`. The key is the group's key values, then the formula or its name
    if there are several, then any options and ``response`` that tell the fits apart. Iterating
    gives ``(key, fit)`` pairs in the tables' order.

    The start of a key, a key with ``:`` for some values, a list of keys, or a mask over the rows
    of `glance` gives a smaller batch.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> formulas = {"small": "mpg ~ wt", "large": "mpg ~ wt + hp"}
    >>> batch = tm.fit(tm.datasets.mtcars(), formulas, by="cyl")
    >>> batch[6, "small"].formula
    'mpg ~ wt'
    >>> batch[6].keys(), batch[:, "large"].keys()
    (['small', 'large'], [4, 6, 8])
    >>> batch[batch.glance()["r_squared"] > 0.55].keys()
    [(4, 'large'), (6, 'large')]
    """

    def __init__(self, fits: ResultIndex, keys: BatchKeys | None = None) -> None:
        super().__init__(fits)
        self._keys = keys or BatchKeys(fits)

    def keys(self) -> list[Any]:
        """Return the key of each fit, in the tables' order."""
        return self._keys.listed()

    def __len__(self) -> int:
        return len(self._keys.positions)

    def __iter__(self) -> Iterator[tuple[Any, Fit]]:
        return ((key, self._one(row)) for row, key in enumerate(self.keys()))

    def __contains__(self, key: Any) -> bool:
        return self._keys.row_of(key) is not None

    def __getitem__(self, key: Any) -> Any:
        if (row := self._keys.row_of(key)) is not None:
            return self._one(row)
        keys = self._keys.selected(key)
        return Batch(keys.fits, keys)

    def _one(self, row: int) -> Fit:
        group, formula = divmod(int(self._keys.positions[row]), self._fits.shape[0])
        return _single(self._fits.alone(formula, group))

    @public
    def to_statsmodels(self) -> dict[Any, Any]:
        """Return each fit as a statsmodels result, by its key; see `Fit.to_statsmodels`."""
        return {key: fit.to_statsmodels() for key, fit in self}

    def _summary(self) -> tuple[list[str], pd.DataFrame]:
        fits = self._fits
        with held_warnings():
            table = self.glance() if fits.has_arrays else fits.table_of_statuses()
        by = f" by {', '.join(map(str, fits.data.keys))}" if fits.data.has_keys else ""
        statuses = count_statuses(fits.statuses()[0].T.ravel()[self._keys.positions])
        shown = [*fits.fit_columns(table), *(name for name in _OVERVIEW if name in table)]
        return [f"Batch of {len(self):,} fits{by}: {fits.kind}", statuses], table[shown]


def _single(fits: ResultIndex) -> Fit:
    return Fit(fits) if fits.has_arrays else CallableFit(fits)


def wrapped(fits: ResultIndex) -> Fit | Batch:
    """Return fits as users see them."""
    return Batch(fits) if fits.is_batch else _single(fits)


tidy.register(Fitted, Fitted.tidy)
glance.register(Fitted, Fitted.glance)
augment.register(Fitted, Fitted.augment)
