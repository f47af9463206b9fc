"""What `bootstrap` returns, and its `tidy` and `glance`."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from ..errors import (
    FitWarning,
    check_choice,
    check_fraction,
    check_options,
    held_warnings,
    public,
    warn,
)
from ..fits import STATUS_NAMES, Fits
from ..model import Model, Piece
from ..results import Fitted
from ..verbs.glance import glance
from ..verbs.tidy import coefficient_piece, finish_coefficients, tidy
from .acceleration import accelerations
from .intervals import summarise
from .replicate_values import Reader
from .replicates import Replicates
from .replication import Replication


@dataclass(eq=False, repr=False)
class Bootstrap:
    """A model fitted to the full data and to each replicate.

    It pickles, for the same version of the package only.

    Attributes
    ----------
    model : Fit or Batch
        The fit to the full data.
    replicates : Batch
        The fits to the replicates, keyed by ``replicate``.
    times : int
        The number of replicates.
    """

    replication: Replication
    #: For each part: the replicates' fits, and their (times, groups, K) `Reader.values`.
    fits: list[Fits]
    values: list[Floats]
    #: Each replicate's `LocalLevels.table`, for an outcome of classes.
    classes: Ints | None
    scheme: str

    @property
    def model(self) -> Model:
        """The fit to the full data."""
        return self.replication.full

    @property
    def times(self) -> int:
        """The number of replicates."""
        return len(self.values[0])

    @functools.cached_property
    def replicates(self) -> Replicates:
        """The fits to the replicates."""
        return Replicates.of(self.replication, self.fits)

    @functools.cached_property
    def _accelerations(self) -> list[Floats]:
        return accelerations(self.replication)

    @public
    def tidy(
        self,
        *,
        conf_int: bool = True,
        conf_level: float = 0.95,
        conf_method: str | None = None,
        exponentiate: bool = False,
        **unknown: Any,
    ) -> pd.DataFrame:
        """Return the full data's coefficients, with the replicates' standard errors and intervals.

        Parameters
        ----------
        conf_int : bool
            Whether to give ``conf_low`` and ``conf_high``.
        conf_level : float
            The intervals' level.
        conf_method : {"percentile", "bca"}, optional
            By default, percentile intervals.
        exponentiate : bool
            Exponentiate the estimate and its interval, and nothing else.

        Returns
        -------
        DataFrame
            ``[y_level] term estimate std_error conf_low conf_high n_replicates n_infinite``.

        Examples
        --------
        >>> import tidymodels_py as tm
        >>> boot = tm.bootstrap(tm.datasets.mtcars(), "mpg ~ wt", seed=1)
        >>> boot.tidy(conf_method="bca")["n_replicates"].tolist()
        [2000, 2000]
        """
        check_options("tidy", unknown, ["conf_int", "conf_level", "conf_method", "exponentiate"])
        check_fraction("conf_level", conf_level)
        check_choice("conf_method", conf_method, [None, "percentile", "bca"])
        model, pieces = self.model, []
        for index, (part, draws) in enumerate(zip(model.parts, self.values, strict=True)):
            fits, endless = part.fits, Reader(part).infinite(part.fits)
            if endless.any():
                warn(FitWarning, "An estimate that is infinite in the full data has no interval.")
            skew = self._accelerations[index] if conf_method == "bca" and conf_int else None
            found = summarise(draws, np.where(endless, np.nan, fits.coef), conf_level, skew)
            if not conf_int:
                del found["conf_low"], found["conf_high"]
            ids = np.full(len(fits), index), np.arange(len(fits))
            pieces.append(coefficient_piece(model, fits, *ids, {"estimate": fits.coef, **found}))
        return finish_coefficients(model.table(pieces), exponentiate, None, model.is_batch)

    @public
    def glance(self) -> pd.DataFrame:
        """Count the replicates by status.

        Returns
        -------
        DataFrame
            ``fit_status n_replicates share fit_message``, with a row for each status that occurs
            and its commonest message. Grouped data has the keys in front.

        Examples
        --------
        >>> import tidymodels_py as tm
        >>> tm.bootstrap(tm.datasets.mtcars(), "mpg ~ wt", seed=1).glance().iloc[:, :3]
          fit_status  n_replicates  share
        0         ok          2000    1.0
        """
        model, pieces = self.model, []
        for index, fits in enumerate(self.fits):
            group = np.arange(len(fits)) % model.data.groups.count
            each = pd.DataFrame({"group": group, "status": fits.status, "message": fits.message})
            counts = each.groupby(list(each)).size().rename("n").reset_index()
            cells = counts.sort_values("n", ascending=False, kind="stable").groupby(
                ["group", "status"], as_index=False
            )
            found = cells.agg({"message": "first", "n": "sum"})
            group, status, message, count = (found[name].to_numpy() for name in found)
            columns = {"n_replicates": count, "share": count / self.times}
            pieces.append(Piece(index, group, columns, status, message))
        table = model.table(pieces, with_status=True)
        table.insert(table.shape[1] - 4, "fit_status", table.pop("fit_status"))
        return table

    def statuses(self) -> str:
        """Count the replicates' fits by status, in words."""
        counts = np.bincount(np.concatenate([fits.status for fits in self.fits]))
        return ", ".join(f"{counts[s]:,} {STATUS_NAMES[s]}" for s in np.flatnonzero(counts))

    def _summary(self) -> tuple[list[str], pd.DataFrame]:
        part = self.model.parts[0]
        with held_warnings(), np.errstate(all="ignore"):
            table = self.tidy()
        lines = [
            f"Bootstrap: {part.design.formula}",
            f"{part.fits.family}; {self.times:,} replicates of {self.scheme}",
            f"{self.statuses()}; 95% percentile intervals",
        ]
        return lines, table.drop(columns=["formula", "fit_message"], errors="ignore")

    __repr__ = Fitted.__repr__
    _repr_html_ = Fitted._repr_html_


tidy.register(Bootstrap, Bootstrap.tidy)
glance.register(Bootstrap, Bootstrap.glance)
