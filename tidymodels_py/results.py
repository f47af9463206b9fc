"""What `fit` returns: a single fit, or a batch of them."""

import html
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from .adapters.statsmodels.export import to_statsmodels
from .data.grouping import Grouped
from .data.table import GroupTable, as_frame
from .errors import NotFoundError, held_warnings, listing, public
from .fit_arrays import STATUS_NAMES
from .fitting.fitted import BatchFits
from .fitting.specifications import OPTION_COLUMNS
from .verbs.augment import augment
from .verbs.glance import glance
from .verbs.tidy import tidy


class Fitted(BatchFits):
    """The verbs as methods, and the repr."""

    def tidy(self, **options: Any) -> pd.DataFrame:
        """Return the coefficients; see `tidymodels_py.tidy`."""
        return tidy(self, **options)

    def glance(self) -> pd.DataFrame:
        """Return one row of statistics a fit; see `tidymodels_py.glance`."""
        return glance(self)

    def augment(self, data: Any = None, **options: Any) -> pd.DataFrame:
        """Return the data with fitted values and residuals; see `tidymodels_py.augment`."""
        return augment(self, data, **options)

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
        given = (self.data.table.frame if newdata is None else newdata).shape[1]
        added = [name for name in table.columns[given:] if str(name).startswith(".pred")]
        if self.labels is None:
            return table[added]
        front = table.columns[: self.data.keys.shape[1] + self.labels.shape[1]]
        return table[[*front, *added, "fit_status", "fit_message"]]

    def _summary(self) -> tuple[list[str], pd.DataFrame]:
        """Return the lines and the table of the repr."""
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


class Fit(Fitted):
    """One fitted model. It pickles, for the same version of the package only."""

    @property
    def formula(self) -> str:
        """The formula, as given."""
        return self.by_formula[0].design.formula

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
        return to_statsmodels(self.by_formula[0])

    def _summary(self) -> tuple[list[str], pd.DataFrame]:
        fits, outcome = self.by_formula[0].fits, self.by_formula[0].design.outcome
        facts = [f"{fits.nobs[0]:,.0f} of {self.data.table.rows:,} rows"]
        if about := fits.model_type.describe_outcome(outcome):
            facts.append(about)
        if fits.cov_type != "classical":
            facts.append(f"{fits.cov_type} standard errors")
        status = f"fit_status: {STATUS_NAMES[fits.status[0]]}. {fits.message[0]}".strip(". ")
        return [
            f"Fit: {self.formula}",
            f"{fits.model_type}; {'; '.join(facts)}",
            status,
        ], self.tidy()


class Batch(Fitted):
    """Fits of every formula in every group. It pickles, for the same version of the package only.

    ``batch[key]`` is one `Fit`. The key is the group's key values, then the formula or its name
    if there are several, then any options and ``response`` that tell the fits apart. Iterating
    gives ``(key, fit)`` pairs in the tables' order.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> batch = tm.fit(tm.datasets.mtcars(), "mpg ~ wt", by="cyl")
    >>> [(key, int(fit.glance().nobs[0])) for key, fit in batch]
    [(4, 11), (6, 7), (8, 14)]
    >>> batch[6].formula
    'mpg ~ wt'
    """

    def __len__(self) -> int:
        assert self.labels is not None
        return len(self.labels) * self.data.groups.count

    def keys(self) -> list[Any]:
        """Return the key of each fit, in the tables' order."""
        assert self.labels is not None
        groups = zip(*(key.tolist() for _, key in self.data.keys.items()), strict=True)
        named = [name for name in ("name", "formula") if name in self.labels][:1]
        if self.data.has_keys and self.labels[named[0]].nunique() == 1:
            named = []
        level = ["y_level"] if "y_level" in self.labels else []
        if _distinct(self.labels, named + level) < len(self.labels):
            others = [n for n in ("formula", *OPTION_COLUMNS, "response") if n in self.labels]
            named += [n for n in others if n not in named and _distinct(self.labels, [n]) > 1]
        own = list(zip(*(_listed(self.labels[name]) for name in named + level), strict=True))
        own = own or [()] * len(self.labels)
        full = (
            group + formula for group in (groups if self.data.has_keys else [()]) for formula in own
        )
        return [key[0] if len(key) == 1 else key for key in full]

    def _fit(self, position: int) -> Fit:
        group, formula = divmod(position, len(self.by_formula))
        table = GroupTable(self.data.table, self.data.groups.rows(group))
        by_formula = [self.by_formula[formula].only(group, table)]
        return Fit(by_formula, Grouped.whole(table), None, self.n_jobs, self.progress)

    def __iter__(self) -> Iterator[tuple[Any, Fit]]:
        return ((key, self._fit(position)) for position, key in enumerate(self.keys()))

    def _position(self, key: Any) -> int | None:
        if "_positions" not in self.__dict__:
            listed = list(enumerate(map(_comparable, self.keys())))
            self._positions = {key: position for position, key in reversed(listed)}
        return self._positions.get(_comparable(key))

    def __contains__(self, key: Any) -> bool:
        return self._position(key) is not None

    def __getitem__(self, key: Any) -> Fit:
        if (position := self._position(key)) is None:
            raise NotFoundError(
                f"The batch has no fit {key!r}; its keys are {listing(self.keys())}."
            )
        return self._fit(position)

    def _overview(self) -> tuple[str, pd.DataFrame]:
        """Return the kind of model, and the table from which the repr picks its columns."""
        kinds = dict.fromkeys(str(fitted.fits.model_type) for fitted in self.by_formula)
        with held_warnings():
            return "; ".join(kinds), self.glance()

    def _summary(self) -> tuple[list[str], pd.DataFrame]:
        counts = np.bincount(self.statuses()[0].ravel(), minlength=1)
        statuses = ", ".join(f"{counts[s]:,} {STATUS_NAMES[s]}" for s in np.flatnonzero(counts))
        by = f" by {', '.join(map(str, self.data.keys))}" if self.data.has_keys else ""
        kind, table = self._overview()
        front = table.columns[: self.data.keys.shape[1] + self.labels.shape[1]]  # type: ignore[union-attr]
        shown = [
            n for n in ("nobs", "r_squared", "pseudo_r_squared", "aic", "fit_status") if n in table
        ]
        lines = [f"Batch of {len(self):,} fits{by}: {kind}", statuses]
        return lines, table[[*front, *shown]]


def _distinct(labels: pd.DataFrame, names: list[str]) -> int:
    return len(labels[names].astype(str).drop_duplicates()) if names else 1


def _listed(label: pd.Series) -> list[Any]:
    return [None if pd.isna(value) is True else value for value in label.tolist()]


def _comparable(key: Any) -> tuple[Any, ...]:
    """Return a key as a tuple in which every kind of missing value is the same."""
    values = key if isinstance(key, tuple | list) else (key,)
    return tuple(None if pd.isna(value) is True else value for value in values)
