"""Tests of functions of the coefficients, by the delta method."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..adapters import Adapter, adapted
from ..arrays import Bools, Floats, Ints, transposed
from ..callables.each_result import answered
from ..data.resampling_limits import check_memory
from ..errors import ArgumentTypeError, FitWarning, TooLargeError, check_fraction, warn
from ..fit_arrays import FitArrays
from ..fitting.fitted import BatchFits, FormulaFits
from ..fitting.result_index import TableRows
from ..formula.hypotheses import MOST_HYPOTHESES, Hypothesis, read_hypothesis
from ..stats.coefficients import wald
from ..stats.combinations import delta_method, joint_df
from ..stats.distributions import chi_squared_p, f_p
from ..stats.joint import chi_squared, estimated_root
from ..tables.columns import Labels, make_table
from ..verbs.dispatch import generic
from .contrasts import LinkScale
from .fitted_means import FittedMeans
from .quantity import Points, Quantity, crossed

# The imaginary part of f(b + i h) is h f'(b), to rounding, for any h this small.
_STEP = 1e-100
# An eigenvalue of the correlations below this is no rounding. Multiway clusters can give one.
_NEGATIVE = -1e-8
# About so many arrays as large as the slopes, or as a joint test's covariance, are held at once.
_COPIES = 4


class _Coefficients(LinkScale):
    """A hypothesis has one value for a fit, whatever levels its outcome has."""

    @staticmethod
    def levels_of(fitted: FormulaFits) -> None:
        return None


def _names(fits: FitArrays) -> tuple[list[str], Ints]:
    """Return the coefficients' names, ``level:term`` in a multinomial, and each slot's or -1."""
    if fits.level is None:
        return list(fits.names), fits.term
    names = [f"{level}:{name}" for level in fits.levels for name in fits.names]
    return names, np.where(fits.term < 0, -1, fits.level * len(fits.names) + fits.term)


def _independent(rows: Floats, values: Floats) -> tuple[Floats, Bools]:
    """Count the hypotheses that do not follow from the others, and say if none contradicts them."""
    lengths = np.linalg.norm(rows, axis=2)
    lengths[~(lengths > 0)] = 1
    vectors, sizes, _ = np.linalg.svd(np.nan_to_num(rows / lengths[..., None]), full_matrices=False)
    real, values = sizes > 1e-7, values / lengths
    explained = (vectors * real[:, None]) @ (transposed(vectors) @ values[..., None])
    left = np.linalg.norm(values - explained[..., 0], axis=1)
    consistent = real.any(axis=1) & (left <= 1e-6 * (1e-6 + np.abs(values).max(axis=1)))
    return real.sum(axis=1, dtype=float), consistent


def _read(hypotheses: str | Iterable[str], names: Collection[str]) -> list[Hypothesis]:
    several = isinstance(hypotheses, Iterable) and not isinstance(hypotheses, str)
    texts: Sequence[Any] = list(hypotheses) if several else [hypotheses]
    if len(texts) > MOST_HYPOTHESES:
        raise TooLargeError(
            f"A call may have {MOST_HYPOTHESES:,} hypotheses; got {len(texts):,}. To test all the "
            "coefficients of a term, use anova."
        )
    if not texts or not all(isinstance(text, str) for text in texts):
        raise ArgumentTypeError(
            f"hypotheses must be text such as 'a = b', or a list of it; got {hypotheses!r}."
        )
    return [read_hypothesis(text, names) for text in texts]


def _values(
    hypotheses: list[Hypothesis], names: list[str], slots: Ints, coef: Floats
) -> tuple[Floats, Floats]:
    """Return the hypotheses' values at `coef`, and their slopes if that has one row a fit.

    `slots` says which of the `names` each coefficient has.
    """
    values = np.empty((*coef.shape[:-1], len(hypotheses)))
    slopes = np.zeros((len(slots), len(hypotheses), coef.shape[-1]))
    for i, own in enumerate(hypotheses):
        where = [slots == (names.index(n) if n in names else -2) for n in own.names]
        used = [np.where(w.any(axis=1), np.where(w, coef, 0).sum(axis=-1), np.nan) for w in where]
        values[..., i] = np.where(np.isnan(used).any(axis=0), np.nan, own(used))
        for j in range(len(used)) if coef.ndim == 2 else ():
            moved = [value + 1j * _STEP * (k == j) for k, value in enumerate(used)]
            slopes[:, i] += np.nan_to_num(own(moved).imag / _STEP)[:, None] * where[j]
    return values, slopes


def _joint_test(statistic: Floats, df: Floats, df_residual: Floats) -> dict[str, Floats]:
    """Refer Wald's statistic to F if the coefficients' tests use t, and else to chi-squared."""
    by_f = np.isfinite(df_residual)
    p_value = np.where(by_f, f_p(statistic / df, df, df_residual), chi_squared_p(statistic, df))
    statistic = np.where(by_f, statistic / df, statistic)
    return {"statistic": statistic, "df": df, "df_residual": df_residual, "p_value": p_value}


class Hypotheses(Quantity):
    """The left side of each hypothesis less its right."""

    response_type = _Coefficients
    gives_means = False
    why_missing = "a coefficient is missing, aliased or infinite, or outside a function's range."

    def __init__(self, model: BatchFits, hypotheses: str | Iterable[str]) -> None:
        super().__init__(model)
        known: dict[str, None] = {}
        for names, slots in (_names(fitted.fits) for fitted in model.by_formula):
            known |= dict.fromkeys(names[i] for i in np.unique(slots[slots >= 0]))
        self.hypotheses = _read(hypotheses, known)
        self._check_memory(max(fitted.fits.layout.size for fitted in model.by_formula))
        self.frame = pd.DataFrame(index=pd.RangeIndex(len(self.hypotheses)))
        points = crossed(model.data.groups.count, len(self.hypotheses))
        self.points = [points] * len(model.by_formula)
        self._arrange()

    def _check_memory(self, numbers_each: int) -> None:
        numbers = _COPIES * self.model.data.groups.count * len(self.hypotheses) * numbers_each
        check_memory("These hypotheses", numbers, "Test fewer, or in fewer groups, at a time.")

    def _labels(self, index: int, points: Points) -> dict[str, Labels]:
        return {"hypothesis": Labels(points.row, [own.text for own in self.hypotheses])}

    def values(self, fits: FitArrays, coef: Floats) -> tuple[Floats, Floats]:
        """Return the (..., G, m) values at (..., G, K) coefficients; for (G, K), their slopes."""
        return _values(self.hypotheses, *_names(fits), coef)

    def _found(self, fitted: FormulaFits) -> tuple[dict[str, Floats], Floats]:
        fits = fitted.fits
        values, slopes = self.values(fits, fits.coef)
        values += fits.model_type.combination_limits(fits, fitted.design, slopes)
        found = delta_method(fits, values, slopes)
        # Where the search of a separated fit stopped says nothing of a ratio's limit.
        found["estimate"][~np.isfinite(found["estimate"])] = np.nan
        return found, slopes

    def _measure(
        self, index: int, response: FittedMeans, points: Points, origin: Ints | None
    ) -> dict[str, Floats]:
        found, fits = self._found(response.fitted)[0], response.fits
        self._report(int(np.isnan(found["estimate"][~fits.failed]).sum()), response.fitted)
        return {name: values.reshape(-1, 1) for name, values in found.items()}

    def _columns(
        self, index: int, response: FittedMeans, found: dict[str, Floats], level: float
    ) -> dict[str, Floats]:
        return found | wald(found["estimate"], found["std_error"], found["df"], level)

    def joint_table(self) -> pd.DataFrame:
        """Return the Wald test that all hold: by F if the coefficients' tests use t."""
        self._check_memory(len(self.hypotheses))
        sections = []
        for index, fitted in enumerate(self.model.by_formula):
            fits = fitted.fits
            found, slopes = self._found(fitted)
            df, consistent = _independent(slopes @ fits.root, found["estimate"])
            factors = slopes @ estimated_root(fits)
            statistic = np.where(consistent, chi_squared(found["estimate"], factors, df), np.nan)
            self._report(int(np.isnan(statistic[~fits.failed]).sum()), fitted)
            df_residual = joint_df(fits, factors, df)
            columns = _joint_test(statistic, df, df_residual)
            columns["df"] = np.where(fits.failed, np.nan, df)
            sections.append(TableRows(index, np.arange(len(fits)), columns))
        return self.model.table(sections)


def _own_coefficients(adapter: Adapter) -> tuple[list[str], Floats, Floats, Floats]:
    """Return a library's names, estimates, a factor of their covariance, and degrees of freedom."""
    own = adapter.coefficients()
    if own is None or own.covariance is None:
        raise adapter.refusal("hypothesis", "it has no covariance")
    table = pd.DataFrame(own.columns(None))
    names = table["term"]
    if not names.is_unique:
        parts = table.filter([*own.labels, "component", "term"]).astype(str)
        names = parts.agg(":".join, axis=1)
    # Correlations, since the eigenvalues of a covariance would lose the terms in small units.
    covariance = np.nan_to_num(np.asarray(own.covariance, dtype=float))
    errors = np.sqrt(np.abs(np.diag(covariance)))
    sizes = np.where(errors > 0, errors, 1)
    values, vectors = np.linalg.eigh(covariance / np.outer(sizes, sizes))
    if not names.is_unique or values.min(initial=0) < _NEGATIVE:
        why = "its covariance has negative variances" if names.is_unique else "its terms repeat"
        raise adapter.refusal("hypothesis", why)
    root = errors[:, None] * vectors * np.sqrt(values.clip(0))
    known = ~np.isnan(np.diag(np.asarray(own.covariance, dtype=float)))
    estimates = np.where(known, table["estimate"], np.nan)
    return list(names), estimates, root, np.array([np.min(own.df)], dtype=float)


def _own_table(
    adapter: Adapter, texts: str | Iterable[str], joint: bool, level: float
) -> pd.DataFrame:
    """Test the coefficients of a result that has a covariance but no rows."""
    names, coef, root, df = _own_coefficients(adapter)
    hypotheses = _read(texts, names)
    estimate, slopes = _values(hypotheses, names, np.arange(len(names))[None], coef[None])
    estimate[~np.isfinite(estimate)] = np.nan
    if np.isnan(estimate).any():
        warn(FitWarning, f"Some results are NaN: {Hypotheses.why_missing}")
    factors = slopes @ root
    if joint:
        # In units of each coefficient's error, so that no hypothesis is lost for being small.
        rank, consistent = _independent(slopes * np.linalg.norm(root, axis=1), estimate)
        statistic = np.where(consistent, chi_squared(estimate, factors, rank), np.nan)
        return make_table(_joint_test(statistic, rank, df))
    error = np.where(np.isnan(estimate), np.nan, np.linalg.norm(factors, axis=2))[0]
    found = {"estimate": estimate[0], "std_error": error, "df": df.repeat(len(error))}
    found |= wald(estimate[0], error, found["df"], level)
    return make_table({"hypothesis": [own.text for own in hypotheses], **found})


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
        Or another library's fit that has a covariance. The tests use that, robust or not. A
        bootstrap gives percentile intervals.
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

    def table(own: BatchFits | Adapter) -> pd.DataFrame:
        if isinstance(own, Adapter):
            return _own_table(own, hypotheses, joint, conf_level)
        quantity = Hypotheses(own, hypotheses)
        return quantity.joint_table() if joint else quantity.table(conf_level)

    return answered(model, "hypothesis", table, adapted)
