"""A mixed model's random effects as rows of `tidy`, and their share of each row's prediction."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import Floats, Ints, dot
from ..design.design import Design
from ..design.matrix import gather
from ..design.parts import RandomEffects
from ..fit_arrays import FitArrays
from ..groups import Groups
from ..solvers.random_effects.rows import RandomRows, term_slices
from ..stats.distributions import critical_value
from ..stats.fitted import linear_predictors
from ..tables.columns import Labels, concatenated, taken

#: Some rows of a table: the fit of each, and their columns.
Section = tuple[Ints, dict[str, Any]]


def _section(fit: Ints, group: str, term: Labels, **columns: Any) -> Section:
    """Return the rows that have a term."""
    columns = {"group": Labels(np.zeros_like(fit), [group]), "term": term, **columns}
    listed = np.flatnonzero(term.codes >= 0)
    return fit[listed], {name: taken(column, listed) for name, column in columns.items()}


def _joined(sections: Sequence[Section]) -> Section:
    fit, columns = zip(*sections, strict=True)
    return np.concatenate(fit), {n: concatenated([own[n] for own in columns]) for n in columns[0]}


def variance_rows(fits: FitArrays, terms: Sequence[RandomEffects]) -> Section:
    """Return the standard deviations and correlations, as broom.mixed's ``ran_pars``."""
    root, sigma, fit = fits.extra["random_root"], fits.extra["sigma"], np.arange(len(fits))
    lengths = np.sqrt(dot(root, root))
    directions, sections = root / lengths[..., None], []
    for term, own in zip(terms, term_slices(terms), strict=True):
        slots, count = term.slots[fit % len(term.slots)], len(term.names)
        slots[fits.failed] = -1
        singles = [f"sd__{name}" for name in term.names]
        pairs = [f"cor__{a}.{b}" for a, b in itertools.product(term.names, repeat=2)]
        for i, j in itertools.combinations_with_replacement(range(slots.shape[1]), 2):
            if i == j:
                names, values = Labels(slots[:, i], singles), sigma * lengths[:, own][:, i]
            else:
                both = (slots[:, [i, j]] >= 0).all(axis=1)
                names = Labels(np.where(both, slots[:, i] * count + slots[:, j], -1), pairs)
                values = dot(directions[:, own][:, i], directions[:, own][:, j]).clip(-1, 1)
            sections.append(_section(fit, term.grouping.label, names, estimate=values))
    residual = Labels(np.where(fits.failed, -1, 0), ["sd__Observation"])
    return _joined([*sections, _section(fit, "Residual", residual, estimate=sigma)])


def mode_columns(modes: Floats, errors: Floats, conf_level: float | None) -> dict[str, Floats]:
    """Return the numbers of ``ran_vals``. A prediction is no parameter, so it has no test."""
    columns = {"estimate": modes, "std_error": errors}
    if conf_level is not None:
        margin = critical_value(conf_level) * errors
        columns |= {"conf_low": modes - margin, "conf_high": modes + margin}
    return columns


class PredictedEffects:
    """The conditional modes of every fit. They are not kept with it, but take one pass to make."""

    def __init__(self, fits: FitArrays, design: Design, n_jobs: int | None) -> None:
        self.fits, self.terms, sample = fits, design.parts.random, design.sample
        self.fixed = linear_predictors(design.rows, fits, n_jobs=n_jobs)[0][:, 0]
        self.random = RandomRows(self.terms, fits.fitted(sample.weighted), sample.weights)
        root = np.nan_to_num(fits.extra["random_root"])
        self.modes = self.random.modes(design.outcome.values - self.fixed, root, n_jobs)

    def rows(self, conf_level: float | None) -> Section:
        """Return each level's effects, as broom.mixed's ``ran_vals``."""
        sections = []
        for term, cells, modes in zip(self.terms, self.random.cells, self.modes, strict=True):
            fit, level = (own.repeat(len(term.columns)) for own in (cells.group, cells.level))
            names = Labels(term.slots[cells.group % len(term.slots)].ravel(), term.names)
            error = np.sqrt(modes.variances.ravel()) * self.fits.extra["sigma"][fit]
            columns = mode_columns(modes.values.ravel(), error, conf_level)
            levels = Labels(level, [str(own) for own in term.grouping.levels])
            sections.append(_section(fit, term.grouping.label, names, level=levels, **columns))
        return _joined(sections)

    def at(self, terms: Sequence[RandomEffects], groups: Groups) -> Floats:
        """Return Z b for rows with these terms. A level that the fit has not seen has b = 0."""
        total = np.zeros(len(groups.codes))
        for term, cells, modes in zip(terms, self.random.cells, self.modes, strict=True):
            effects = np.pad(modes.values, ((0, 1), (0, 0)))[cells.find(groups, term.grouping)]
            own = dot(gather(term.columns, slice(None), total.shape).T, effects)
            total += np.where(term.grouping.codes < 0, np.nan, own)
        return total
