"""Tests of functions of the coefficients, by the delta method."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats, Ints, transposed
from ..callables.each_result import answered
from ..errors import ArgumentTypeError, check_fraction
from ..fit_arrays import FitArrays
from ..fitting.fitted import BatchFits, FormulaFits
from ..fitting.result_index import TableRows
from ..formula.hypotheses import read_hypothesis
from ..stats.coefficients import wald
from ..stats.combinations import delta_method, joint_df
from ..stats.distributions import chi_squared_p, f_p
from ..stats.joint import chi_squared, estimated_root
from ..tables.columns import Labels
from ..verbs.dispatch import generic
from .contrasts import LinkScale, has_equations
from .fitted_means import FittedMeans
from .quantity import Points, Quantity, crossed

# The imaginary part of f(b + i h) is h f'(b), to rounding, for any h this small.
_STEP = 1e-100


class _Coefficients(LinkScale):
    """A hypothesis has one value for a fit, whatever levels its outcome has."""

    @staticmethod
    def levels_of(fitted: FormulaFits) -> None:
        return None


def _names(fits: FitArrays) -> tuple[list[str], Ints]:
    """Return the coefficients' names, ``level:term`` in a multinomial, and each slot's or -1."""
    if fits.level is None or not has_equations(fits):
        return list(fits.names), fits.term
    names = [f"{level}:{name}" for level in fits.levels for name in fits.names]
    return names, np.where(fits.term < 0, -1, fits.level * len(fits.names) + fits.term)


def _independent(rows: Floats, values: Floats) -> tuple[Floats, Bools]:
    """Count the hypotheses that do not follow from the others, and say if none contradicts them."""
    lengths = np.linalg.norm(rows, axis=2)
    lengths[~(lengths > 0)] = 1
    vectors, sizes, _ = np.linalg.svd(np.nan_to_num(rows / lengths[..., None]), full_matrices=False)
    real, values = sizes > 1e-7, values / lengths
    explained = (vectors * real[:, None]) @ transposed(vectors) @ values[..., None]
    left = np.linalg.norm(values - explained[..., 0], axis=1)
    return real.sum(axis=1) * 1.0, real.any(axis=1) & (
        left <= 1e-6 * (1e-6 + np.abs(values).max(1))
    )


class Hypotheses(Quantity):
    """The left side of each hypothesis less its right."""

    response_type = _Coefficients
    gives_means = False
    why_missing = "a coefficient is missing, aliased or infinite, or outside a function's range."

    def __init__(self, model: BatchFits, hypotheses: str | Iterable[str]) -> None:
        super().__init__(model)
        several = isinstance(hypotheses, Iterable) and not isinstance(hypotheses, str)
        texts: Sequence[Any] = list(hypotheses) if several else [hypotheses]
        if not texts or not all(isinstance(text, str) for text in texts):
            raise ArgumentTypeError(
                f"hypotheses must be text such as 'a = b', or a list of it; got {hypotheses!r}."
            )
        known: dict[str, None] = {}
        for names, slots in (_names(fitted.fits) for fitted in model.by_formula):
            known |= dict.fromkeys(names[i] for i in np.unique(slots[slots >= 0]))
        self.hypotheses = [read_hypothesis(text, known) for text in texts]
        self.frame = pd.DataFrame(index=pd.RangeIndex(len(texts)))
        self.points = [crossed(model.data.groups.count, len(texts))] * len(model.by_formula)
        self._arrange()

    def _labels(self, index: int, points: Points) -> dict[str, Labels]:
        return {"hypothesis": Labels(points.row, [own.text for own in self.hypotheses])}

    def values(self, fits: FitArrays, coef: Floats) -> tuple[Floats, Floats]:
        """Return the (..., G, m) values at (..., G, K) coefficients; for (G, K), their slopes."""
        names, slots = _names(fits)
        values = np.empty((*coef.shape[:-1], len(self.hypotheses)))
        slopes = np.zeros((len(fits), len(self.hypotheses), coef.shape[-1]))
        for i, own in enumerate(self.hypotheses):
            where = [slots == (names.index(n) if n in names else -2) for n in own.names]
            used = [
                np.where(w.any(axis=1), np.where(w, coef, 0).sum(axis=-1), np.nan) for w in where
            ]
            values[..., i] = np.where(np.isnan(used).any(axis=0), np.nan, own(used))
            for j in range(len(used)) if coef.ndim == 2 else ():
                moved = [value + 1j * _STEP * (k == j) for k, value in enumerate(used)]
                slopes[:, i] += np.nan_to_num(own(moved).imag / _STEP)[:, None] * where[j]
        return values, slopes

    def _found(self, fits: FitArrays) -> tuple[dict[str, Floats], Floats]:
        values, slopes = self.values(fits, fits.coef)
        found = delta_method(fits, values, slopes)
        # Where the search of a separated fit stopped says nothing of a ratio's limit.
        found["estimate"][~np.isfinite(found["estimate"])] = np.nan
        return found, slopes

    def _measure(
        self, index: int, response: FittedMeans, points: Points, origin: Ints | None
    ) -> dict[str, Floats]:
        found, fits = self._found(response.fits)[0], response.fits
        self._report(int(np.isnan(found["estimate"][~fits.failed]).sum()), response.fitted)
        return {name: values.reshape(-1, 1) for name, values in found.items()}

    def _columns(
        self, index: int, response: FittedMeans, found: dict[str, Floats], level: float
    ) -> dict[str, Floats]:
        return found | wald(found["estimate"], found["std_error"], found["df"], level)

    def joint_table(self) -> pd.DataFrame:
        """Return the Wald test that all hold: by F if the coefficients' tests use t."""
        sections = []
        for index, fitted in enumerate(self.model.by_formula):
            fits = fitted.fits
            found, slopes = self._found(fits)
            df, consistent = _independent(slopes @ fits.root, found["estimate"])
            factors = slopes @ estimated_root(fits)
            statistic = np.where(consistent, chi_squared(found["estimate"], factors, df), np.nan)
            self._report(int(np.isnan(statistic[~fits.failed]).sum()), fitted)
            df_residual = joint_df(fits, factors, df)
            by_f = np.isfinite(df_residual)
            columns = {
                "statistic": np.where(by_f, statistic / df, statistic),
                "df": np.where(fits.failed, np.nan, df),
                "df_residual": df_residual,
                "p_value": np.where(
                    by_f, f_p(statistic / df, df, df_residual), chi_squared_p(statistic, df)
                ),
            }
            sections.append(TableRows(index, np.arange(len(fits)), columns))
        return self.model.table(sections)


@generic
def hypothesis(
    model: object,
    hypotheses: str | Iterable[str],
    joint: bool = False,
    *,
    conf_level: float = 0.95,
) -> pd.DataFrame:
    """Test functions of the coefficients, as ``car::deltaMethod`` and ``linearHypothesis`` do.

    Parameters
    ----------
    model : statsmodels result, Fit, Batch or bootstrap
        The tests use its covariance, robust or not. A bootstrap gives percentile intervals.
    hypotheses : str or list of str
        Such as ``"a = 2 * b"`` or ``"a / b"``, with ``+ - * / ^``, ``exp``, ``log`` and ``sqrt``.
        Coefficients are named as in `tidy`, in backticks if need be, and those of a multinomial
        model as ``level:term``.
    joint : bool
        Test that all hold together.
    conf_level : float
        The intervals' level.

    Returns
    -------
    DataFrame
        ``hypothesis estimate std_error df statistic p_value conf_low conf_high``, of the left side
        less the right. If `joint`, ``statistic df df_residual p_value``: an F test, or a
        chi-squared test where ``df_residual`` is infinite.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> model = tm.fit(tm.datasets.mtcars(), "mpg ~ wt + factor(cyl)")
    >>> table = tm.hypothesis(model, ["factor(cyl)[T.8] = factor(cyl)[T.6]", "wt = -3"])
    >>> table[["estimate", "std_error", "p_value"]].round(3)
       estimate  std_error  p_value
    0    -1.815      1.358    0.192
    1    -0.206      0.754    0.787
    """
    check_fraction("conf_level", conf_level)

    def table(own: BatchFits) -> pd.DataFrame:
        quantity = Hypotheses(own, hypotheses)
        return quantity.joint_table() if joint else quantity.table(conf_level)

    return answered(model, "hypothesis", table)
