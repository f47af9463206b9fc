"""The record of G fits that solvers and adapters fill and the statistics read."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .arrays import Bools, Floats, Ints, Objects
from .coefficient_layout import CoefficientLayout
from .groups import Groups

if TYPE_CHECKING:
    from .models.base import ModelType

#: A logarithm that `FitArrays.drift` moves by less than this has settled.
DRIFTING = 1e-3


class Status(IntEnum):
    """What to know about a fit. A higher value is graver."""

    OK = 0
    ALIASED = 1
    BASELINE_CHANGED = 2
    SATURATED = 3
    SINGULAR = 4
    NOT_CONVERGED = 5
    SEPARATION = 6
    FAILED = 7


STATUS_NAMES = [status.name.lower() for status in Status]
#: In `FitArrays.extra`, 1 for a fit that needs no sandwich although others of its record do.
KEEPS_CLASSICAL = "keeps_classical"


@dataclass(eq=False)
class FitArrays:
    """Measurements of G fits with K coefficient slots each. Every array has G as its first axis.

    Each group is coded on its own levels, so a slot may hold different terms in different fits:
    `term` says which. The `layout` says what each slot multiplies.
    A failed fit is NaN throughout.

    Attributes
    ----------
    names, term
        The coefficient names, and (G, K) positions among them; -1 for a slot that a fit lacks.
    levels, level
        Outcome levels, and the (G, K) level that each coefficient models; None if not needed.
    coef
        (G, K), NaN where aliased or lacking.
    root
        (G, K, K), with ``root @ root.T`` the inverse of the expected information at dispersion 1.
        Rows are zero where `coef` is NaN.
    cov_root, cov_type, df_test
        A (G, K, K) factor F of a covariance ``F @ F.T`` that replaces the classical one, its name,
        and the degrees of freedom of its tests (inf for z). The product itself would lose twice
        as many digits to correlated columns.
    limit, drift
        (G, K), and zero unless a fit is separated. Then `coef` is where the search stopped,
        which predicts well, and the likelihood goes on rising along `drift`. `limit` is inf or
        -inf for a coefficient that runs away, NaN for one that is left undetermined, and else 0.
    nobs, unweighted
        The rows of positive weight, and the complete rows of weight zero.
    null_rank
        The number of coefficients in the null model: 0 without an intercept.
    pearson, constant, weight
        Row totals: squared Pearson residuals, `ModelType.row_constant`, and weights.
    extra
        Each fit's parameters that are no coefficients, such as theta, as (G, ...) arrays by name.
    absorbed_rank
        The number of effects that were estimated without being coefficients.
    df_coef
        (G, K) degrees of freedom, if each coefficient's test has its own.
    """

    model_type: "ModelType"
    layout: CoefficientLayout
    names: Sequence[str]
    term: Ints
    coef: Floats
    root: Floats
    rank: Floats
    null_rank: Floats
    nobs: Floats
    unweighted: Floats
    deviance: Floats
    null_deviance: Floats
    pearson: Floats
    constant: Floats
    weight: Floats
    status: Ints
    message: Objects
    limit: Floats
    drift: Floats
    levels: Sequence[Any] = ()
    level: Ints | None = None
    cov_root: Floats | None = None
    cov_type: str = "classical"
    df_test: Floats | None = None
    extra: dict[str, Floats] = field(default_factory=dict)
    absorbed_rank: Floats | None = None
    df_coef: Floats | None = None

    def __len__(self) -> int:
        return len(self.status)

    @property
    def total_rank(self) -> Floats:
        """The number of coefficients and absorbed effects that were estimated."""
        return self.rank if self.absorbed_rank is None else self.rank + self.absorbed_rank

    @property
    def df_residual(self) -> Floats:
        """Residual degrees of freedom."""
        return self.nobs - self.total_rank

    @property
    def estimates(self) -> Floats:
        """The coefficients as they are reported: at their limits, under separation."""
        return self.coef + self.limit

    @property
    def failed(self) -> Bools:
        """Whether each fit failed."""
        return self.status == Status.FAILED

    @property
    def is_robust(self) -> bool:
        """Whether the covariance is one that a test of deviances would ignore."""
        return self.cov_type != "classical"

    @property
    def keeps_classical(self) -> Bools:
        """Whether each fit of a robust record has the classical covariance, as it would alone."""
        return self.extra.get(KEEPS_CLASSICAL, np.zeros(len(self))) == 1

    def as_classical(self) -> "FitArrays":
        """Return the fits with the likelihood's own covariance."""
        extra = {name: own for name, own in self.extra.items() if name != KEEPS_CLASSICAL}
        return replace(self, cov_root=None, cov_type="classical", df_test=None, extra=extra)

    def fitted(self, groups: Groups) -> Groups:
        """Return the groups with those whose fit failed emptied."""
        return groups.keeping_groups(~self.failed) if self.failed.any() else groups

    def fail(self, where: Bools, message: str) -> None:
        """Mark some fits as failed, and blank their numbers."""
        where = where & ~self.failed
        if not where.any():
            return

        def blanked(values: Floats, blank: float = np.nan) -> Floats:
            values = values.copy()
            values[where] = blank
            return values

        for name in (own.name for own in fields(self)):
            values = getattr(self, name)
            if isinstance(values, np.ndarray) and values.dtype.kind == "f":
                setattr(self, name, blanked(values, 0 if name == "root" else np.nan))
        self.extra = {name: blanked(values) for name, values in self.extra.items()}
        self.status[where], self.message[where] = Status.FAILED, message

    def flag(self, where: Bools, status: Status, message: str | Objects) -> None:
        """Raise the status of some fits and add to their messages, graver first."""
        if not where.any():
            return
        where = where & ~self.failed
        old = self.message[where]
        new = message if isinstance(message, str) else message[where]
        gap = np.where(old == "", "", " ").astype(object)
        graver = self.status[where] < status
        self.message[where] = np.where(graver, new + gap + old, old + gap + new)
        self.status[where] = np.maximum(self.status[where], status)

    def take(self, ids: Ints) -> "FitArrays":
        """Return a copy of some of the fits."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays: dict[str, Any] = {k: v[ids] for k, v in values.items() if isinstance(v, np.ndarray)}
        return replace(self, extra={k: v[ids] for k, v in self.extra.items()}, **arrays)

    def replaced(self, where: Bools, new: "FitArrays") -> "FitArrays":
        """Return the fits with some taken from another record of the same shape."""
        if where.all() or not where.any():
            return new if where.any() else self
        return FitArrays.stack([self, new]).take(np.arange(len(self)) + len(self) * where)

    @property
    def aliased(self) -> Bools:
        """The (G, K) slots that a fit has but did not estimate."""
        return np.isnan(self.coef) & (self.term >= 0) & ~self.failed[:, None]

    @property
    def aliased_columns(self) -> Bools:
        """The (G, columns) columns of the design that a fit has but did not estimate."""
        return self.aliased[:, self.layout.first_of_column]

    @property
    def shape_key(self) -> tuple[Any, ...]:
        """Records with equal keys can be stacked."""
        arrays = (self.level, self.cov_root, self.df_test, self.absorbed_rank, self.df_coef)
        optional = tuple(array is None for array in arrays)
        extra = frozenset((name, values.shape[1:]) for name, values in self.extra.items())
        sizes = (self.coef.shape[1], self.layout.equations, extra)
        return (self.model_type, sizes, self.cov_type, tuple(self.levels), optional)

    @classmethod
    def stack(cls, records: Sequence["FitArrays"]) -> "FitArrays":
        """Join records with the same `shape_key` into one."""
        first = records[0]
        if len(records) == 1:
            return first
        joined = {field.name: getattr(first, field.name) for field in fields(first)}
        for name, value in joined.items():
            if isinstance(value, np.ndarray) and name != "term":
                joined[name] = np.concatenate([getattr(record, name) for record in records])
        joined["extra"] = {k: np.concatenate([r.extra[k] for r in records]) for k in first.extra}
        joined["names"], joined["term"] = joined_terms(
            [record.names for record in records], [record.term for record in records]
        )
        return type(first)(**joined)


def joined_terms(
    names: Sequence[Sequence[str]], terms: Sequence[Ints], least: int = 1
) -> tuple[list[str], Ints]:
    """Stack tables of positions among their own names. One of a single row gets `least` rows."""
    listed = list(itertools.chain.from_iterable(names))
    position = {name: i for i, name in enumerate(dict.fromkeys(listed))}
    lookup = np.array([position[name] for name in listed] + [-1])
    counts, rows = np.array([len(own) for own in names]), np.array([len(own) for own in terms])
    names_before = np.repeat(np.cumsum(counts) - counts, rows)
    term = np.concatenate(terms)
    term = lookup[np.where(term < 0, -1, term + names_before[:, None])]
    copies = np.repeat(np.where(rows == 1, least, 1), rows)
    return list(position), term.repeat(copies, axis=0)


class Share(NamedTuple):
    """One formula's fits as a run of those in a larger record, from `start` on."""

    whole: FitArrays
    start: int


def gathered(shares: Sequence[Share], count: int) -> FitArrays:
    """Join runs of `count` fits from records with the same `shape_key`."""
    records = list(dict.fromkeys(share.whole for share in shares))
    first = dict(zip(records, itertools.accumulate(map(len, records), initial=0), strict=False))
    fits = FitArrays.stack(records)
    if len(fits) == len(records) * count == len(shares) * count:
        return fits
    starts = np.array([first[whole] + start for whole, start in shares])
    return fits.take((starts[:, None] + np.arange(count)).ravel())
