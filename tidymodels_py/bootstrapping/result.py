"""What `bootstrap` returns, and its `tidy` and `glance`."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Ints, Objects
from ..errors import (
    FitError,
    FitWarning,
    check_choice,
    check_fraction,
    check_options,
    held_warnings,
    public,
    warn,
)
from ..fit_arrays import STATUS_NAMES, Status
from ..fitting.result_index import ResultIndex, count_statuses, message_labels
from ..results import Displayed, wrapped
from ..tables.columns import Labels, make_table
from ..verbs.glance import glance
from ..verbs.ratios import recorded
from ..verbs.tidy import tidy


class Bootstrap(Displayed):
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
    scheme : str
        What was drawn, in words.
    """

    def __init__(self, full: ResultIndex, status: Ints, message: Objects, scheme: str) -> None:
        """Take the (formulas, times * groups) statuses and messages, and words for the repr."""
        self.model, self.times = wrapped(full), status.shape[1] // full.data.groups.count
        self._full, self._status, self._message, self.scheme = full, status, message, scheme
        if status.any():
            reason = Counter(message[status == status.max()]).most_common(1)[0][0]
            if (status == Status.FAILED).all():
                raise FitError(f"No replicate could be fitted: {reason}")
            counts = count_statuses(status)
            warn(FitWarning, f"The replicates are {counts}; see glance(). Gravest: {reason}")

    def _coefficients(self, conf_level: float, bca: bool, exponentiate: bool) -> pd.DataFrame:
        """Return the table of `tidy`, with intervals."""
        raise NotImplementedError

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
        table = self._coefficients(conf_level, conf_method == "bca" and conf_int, exponentiate)
        table = table if conf_int else table.drop(columns=["conf_low", "conf_high"])
        return recorded(table, exponentiate)

    @public
    def glance(self) -> pd.DataFrame:
        """Count the replicates by status.

        Returns
        -------
        DataFrame
            ``fit_status n_replicates share fit_message``, with a row for each status that occurs
            and its commonest message. A batch has its keys and formula in front.

        Examples
        --------
        >>> import tidymodels_py as tm
        >>> tm.bootstrap(tm.datasets.mtcars(), "mpg ~ wt", seed=1).glance().iloc[:, :3]
          fit_status  n_replicates  share
        0         ok          2000    1.0
        """
        model, (formula, fit) = self._full, np.indices(self._status.shape).reshape(2, -1)
        each = pd.DataFrame({"group": fit % model.data.groups.count, "formula": formula})
        each = each.assign(status=self._status.ravel(), message=self._message.ravel())
        counts = each.groupby(list(each)).size().rename("n").reset_index()
        cells = counts.sort_values("n", ascending=False, kind="stable").groupby(
            ["group", "formula", "status"], as_index=False
        )
        found = cells.agg({"message": "first", "n": "sum"})
        group, formula, status, message, count = (found[name].to_numpy() for name in found)
        columns = {
            "fit_status": Labels(status, STATUS_NAMES),
            "n_replicates": count,
            "share": count / self.times,
            "fit_message": message_labels(message),
        }
        return make_table(columns, model.front(formula, group) if model.is_batch else None)

    def _summary(self) -> tuple[list[str], pd.DataFrame]:
        with held_warnings():
            table = self.tidy()
        formulas = list(dict.fromkeys(map(self._full.formula_text, range(self._full.shape[0]))))
        alone = len(formulas) == 1
        lines = [
            f"Bootstrap: {formulas[0] if alone else f'{len(formulas):,} formulas'}",
            f"{self._full.kind}; {self.times:,} replicates of {self.scheme}",
            f"{count_statuses(self._status)}; 95% percentile intervals",
        ]
        hidden = ["formula", "fit_message"] if alone else ["fit_message"]
        return lines, table.drop(columns=hidden, errors="ignore")


tidy.register(Bootstrap, Bootstrap.tidy)
glance.register(Bootstrap, Bootstrap.glance)
