"""Which coefficients belong to which term, and which terms may go."""

from dataclasses import replace

import numpy as np

from ..arrays import Bools, Ints
from ..design.design import Design
from ..fit_arrays import FitArrays
from ..tables.columns import Labels


def term_of_slot(design: Design, fits: FitArrays) -> Ints:
    """Return the position in the design's terms for each coefficient slot."""
    return design.term_of_column[fits.layout.column]


def present(design: Design) -> Bools:
    """Return the (G, terms) terms that each group's model has, apart from the intercept."""
    starts = np.searchsorted(design.term_of_column, np.arange(len(design.terms)))
    has = np.logical_or.reduceat(design.slots >= 0, starts, axis=1)
    has[:, : int(design.intercept)] = False
    return np.broadcast_to(has, (design.sample.groups.count, len(design.terms)))


def margins(design: Design) -> Bools:
    """Return [t, u]: whether term t is marginal to term u, as ``a`` is to ``a:b``."""
    own = [term.variables for term in design.terms]
    return np.array([[t < u for u in own] for t in own], dtype=bool).reshape(len(own), len(own))


def droppable(design: Design, needed_by: Bools) -> Bools:
    """Return the (G, terms) terms that are present, and that no other present term needs."""
    has = present(design)
    needy = needed_by.any(axis=0)
    return has & ~(has[:, needy] @ needed_by[:, needy].T)


def without(design: Design, terms: Bools) -> Design:
    """Leave the columns of some (1 or G, terms) terms out. Every slot keeps its place."""
    return replace(design, slots=np.where(terms[:, design.term_of_column], -1, design.slots))


def term_labels(design: Design, positions: Ints) -> Labels:
    """Return the column that names some terms."""
    return Labels(positions, [term.label for term in design.terms])
