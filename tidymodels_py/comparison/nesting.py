"""Decide whether one model is a special case of another, from their numbers and not their names."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats, Ints
from ..design.design import Design
from ..design.matrix import gather
from ..design.parts import NO_PARTS, RandomEffects
from ..errors import ArgumentError, DataError
from ..fit_arrays import FitArrays
from ..fitting.fitted import BatchFits, FormulaFits
from .column_spans import coordinates


class Pair(NamedTuple):
    """Two formulas, the groups that both could fit, and where those groups' rows are in each."""

    first: FormulaFits
    second: FormulaFits
    usable: Bools
    first_rows: Ints
    second_rows: Ints

    def swapped(self) -> "Pair":
        """Return the pair the other way round."""
        return Pair(self.second, self.first, self.usable, self.second_rows, self.first_rows)

    def names(self) -> str:
        """Name the two for a message."""
        return " and ".join(repr(fitted.design.formula[:200]) for fitted in self[:2])


def _same_values(pair: Pair, first: Floats | None, second: Floats | None) -> bool:
    one = 1.0 if first is None else first[pair.first_rows]
    other = 1.0 if second is None else second[pair.second_rows]
    return bool(np.all(one == other) or np.allclose(one, other, rtol=1e-10, atol=0))


def _either_event(fitted: FormulaFits) -> bool:
    """Return whether modelling a binomial outcome's other level would only change signs."""
    return fitted.fits.model_type.is_symmetric and fitted.design.sample.offset is None


def _same_outcome(pair: Pair) -> bool:
    one, other = (fitted.design.outcome.values for fitted in pair[:2])
    if pair.first.fits.level is None:
        either = _either_event(pair.first) and _either_event(pair.second)
        return _same_values(pair, one, other) or (either and _same_values(pair, one, 1 - other))
    # The baseline may differ: it is enough that the levels split each group's rows alike.
    group = pair.first.design.sample.groups.codes[pair.first_rows]
    one, other = one[pair.first_rows], other[pair.second_rows]
    size = max(fitted.fits.layout.equations for fitted in pair[:2]) + 1
    for a, b in ((one, other), (other, one)):
        seen = np.empty((len(pair.usable), size), dtype=b.dtype)
        seen[group, a] = b
        if (seen[group, a] != b).any():
            return False
    return True


def check_same_risk_sets(first: Design, second: Design, rows: tuple[Ints, Ints]) -> None:
    """Raise unless two designs have the same follow-up and strata, if any, at some rows."""
    if first.outcome.time is None and second.outcome.time is None:
        return

    def follow_up(design: Design, own: Ints) -> Floats:
        """Return the times, and the strata numbered as they come."""
        times = design.outcome.time, design.outcome.entry
        known = [np.zeros(len(own)) if values is None else values[own] for values in times]
        return np.array([*known, pd.factorize(design.strata.codes[own])[0]])

    same = np.isclose(follow_up(first, rows[0]), follow_up(second, rows[1]), rtol=1e-10, atol=0)
    if not same.all():
        what, remedy = (
            ("strata", " ph_test() tells if a term needs them.")
            if same[:2].all()
            else ("times", "")
        )
        raise DataError(
            f"{first.formula[:200]!r} and {second.formula[:200]!r} have different {what}, so "
            f"their likelihoods cannot be compared.{remedy}"
        )


def _check_same_effects(pair: Pair) -> None:
    """Raise unless two fits absorb the same factors, since the effects are only roughly counted."""
    one, other = (
        {
            pd.factorize(factor.within(fitted.design.sample.weighted).rows.codes[rows])[0].tobytes()
            for factor in fitted.design.parts.absorbed
        }
        for fitted, rows in zip(pair[:2], pair[3:], strict=True)
    )
    same_rows = len(pair.first_rows) == len(pair.second_rows)
    if one != other and (same_rows or len(one) != len(other)):
        raise ArgumentError(
            f"{pair.names()} absorb different effects, which are not tested. Write the factors to "
            "test as terms, as in 'y ~ x + factor(year) | firm'."
        )


def paired(model: BatchFits, first: FormulaFits, second: FormulaFits) -> Pair:
    """Line two formulas up. Raise unless they model the same outcome alike on the same rows."""
    usable = ~(first.fits.failed | second.fits.failed)
    groups = [fitted.design.sample.weighted for fitted in (first, second)]
    rows = [(own if usable.all() else own.keeping_groups(usable)).order for own in groups]
    pair = Pair(first, second, usable, *rows)
    if first.fits.model_type.likelihood_key != second.fits.model_type.likelihood_key:
        raise ArgumentError(
            f"{pair.names()} are not nested: they need the same family, link and dispersion; got "
            f"{first.fits.model_type} against {second.fits.model_type}."
        )
    _check_same_effects(pair)
    remedy = "Drop the rows with gaps before fitting both, or use compare_models()."
    differ = (first.fits.nobs != second.fits.nobs) | (groups[0].sizes != groups[1].sizes)
    if (differ := differ & usable).any():
        group = int(differ.argmax())
        where = f" where {model.data.describe(group)}" if model.data.has_keys else ""
        raise DataError(
            f"{pair.names()} were fitted on different rows{where}: "
            f"{first.fits.nobs[group]:.0f} and {second.fits.nobs[group]:.0f}. {remedy}"
        )
    if not _same_outcome(pair):
        raise DataError(
            f"{pair.names()} have different outcomes, or were fitted on different rows or on the "
            f"same in another order. {remedy}"
        )
    if not _same_values(pair, first.design.sample.weights, second.design.sample.weights):
        raise DataError(f"{pair.names()} were fitted with different weights.")
    check_same_risk_sets(first.design, second.design, (pair.first_rows, pair.second_rows))
    return pair


def _at(design: Design, column: int, rows: Ints) -> Floats:
    """Return a column's values; zero in the groups whose model lacks it."""
    values = gather([design.columns[column]], rows, rows.shape)[0]
    if (has := design.slots[:, column] >= 0).all():
        return values
    return np.where(has[design.sample.groups.codes[rows] * (len(has) > 1)], values, 0.0)


def inner_coordinates(pair: Pair, n_jobs: int | None) -> Floats | None:
    """Return the first model in terms of the second's columns, or None if it lies outside them.

    The result is (G, second's columns, first's columns + 1); the last is the gap in the offsets.
    """
    small, large = pair.first.design, pair.second.design
    total = len(large.sample.groups.codes)
    shares = np.zeros((len(pair.usable), len(large.columns), len(small.columns) + 1))
    # Most columns are in both. A few rows find the twin, which saves a regression.
    step = max(len(pair.first_rows) // 256, 1)
    twins = {_at(large, j, pair.second_rows[::step]).tobytes(): j for j in range(shares.shape[1])}
    targets = {}
    for i in range(len(small.columns)):
        values = _at(small, i, pair.first_rows)
        j = twins.get(values[::step].tobytes())
        if j is not None and (values == _at(large, j, pair.second_rows)).all():
            shares[:, j, i] = 1
        else:
            targets[i] = values
    inner, outer = (
        np.zeros(len(rows)) if design.sample.offset is None else design.sample.offset[rows]
        for design, rows in ((small, pair.first_rows), (large, pair.second_rows))
    )
    if not np.allclose(inner, outer, rtol=1e-12, atol=1e-12):
        targets[len(small.columns)] = inner - outer
    if targets:
        placed = np.zeros((len(targets), total))
        placed[:, pair.second_rows] = list(targets.values())
        found = coordinates(large, list(placed), n_jobs)
        if not found.inside[pair.usable].all():
            return None
        shares[..., list(targets)] = found.shares
    return shares


def _with_columns_of(term: RandomEffects, fitted: FormulaFits) -> FormulaFits:
    """Return a fit's design with a random term's columns as its own, and without an offset."""
    design = fitted.design
    own: dict[str, Any] = {"columns": term.columns, "names": term.names, "slots": term.slots}
    sample = replace(design.sample, offset=None)
    return replace(fitted, design=replace(design, sample=sample, parts=NO_PARTS, **own))


def _term_within(
    pair: Pair, inner: RandomEffects, outer: RandomEffects, n_jobs: int | None
) -> bool:
    """Return whether one random term has the other's clusters, and columns that lie within its."""
    one, other = (
        term.grouping.within(fitted.design.sample.weighted).rows.codes[rows]
        for term, fitted, rows in zip((inner, outer), pair[:2], pair[3:], strict=True)
    )
    if (pd.factorize(one)[0] != pd.factorize(other)[0]).any():  # both are numbered as they come
        return False
    first, second = _with_columns_of(inner, pair.first), _with_columns_of(outer, pair.second)
    return inner_coordinates(pair._replace(first=first, second=second), n_jobs) is not None


def _random_terms_within(pair: Pair, n_jobs: int | None) -> bool:
    """Return whether each random term of the first model lies within one of the second's."""
    small, large = (fitted.design.parts.random for fitted in pair[:2])
    return not pair.usable.any() or all(
        any(_term_within(pair, inner, outer, n_jobs) for outer in large) for inner in small
    )


def _parameter_counts(fits: FitArrays) -> Floats:
    """Count all the parameters, and those that are no coefficients, such as a dispersion."""
    count = fits.model_type.parameter_count(fits)
    return np.array([count, count - fits.total_rank])


def nested(pair: Pair, n_jobs: int | None) -> tuple[Pair, Floats]:
    """Return the pair with the smaller model first, and its `inner_coordinates`."""
    for order in (pair, pair.swapped()):
        small, large = (_parameter_counts(own.fits) for own in order[:2])
        if not (small > large).any() and _random_terms_within(order, n_jobs):
            shares = inner_coordinates(order, n_jobs)
            if shares is not None:
                return order, shares
    raise ArgumentError(
        f"{pair.names()} are not nested: each can fit something that the other cannot. "
        "Compare them by AIC with compare_models()."
    )
