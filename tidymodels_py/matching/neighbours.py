"""Nearest-neighbour matching on one score, within cells, in O(n log n)."""

import numpy as np

from ..arrays import Bools, Floats, Ints


class Line:
    """The controls in order of cell and score, with a wall of infinite score around each cell.

    Of two equally near controls, the one fewer places away among all the group's rows in order of
    score is taken, and then the lower one. In later rounds without replacement, places count from
    the row's outermost partners. That is the choice that MatchIt makes.

    Attributes
    ----------
    row, score, place
        For each control or wall: its row, its score, and its rank among all the rows.
    treated, above
        The treated rows from the highest score down, and the first control or wall above each.
    """

    def __init__(self, score: Floats, is_treated: Bools, group: Ints, cell: Ints) -> None:
        ranked = np.lexsort((score, group))
        rank = np.argsort(cell[ranked], kind="stable")
        order = ranked[rank]
        control = ~is_treated[order]
        walls = np.cumsum(np.diff(cell[order], prepend=-1) != 0)
        slot = np.cumsum(control) + walls
        size = int(slot[-1]) + 1 if len(slot) else 1
        self.row, self.place = np.full(size, -1), np.zeros(size, dtype=np.intp)
        self.score = np.full(size, np.inf)
        own = slot[control] - 1
        self.row[own], self.place[own] = order[control], rank[control]
        self.score[own] = score[order[control]]

        places = np.flatnonzero(~control)
        places = places[np.argsort(-score[order[places]], kind="stable")]
        self.treated, self.above, self.own_place = order[places], slot[places], rank[places]
        self.own_score = score[self.treated]

    def with_replacement(self, ratio: int, reach: Floats) -> tuple[Ints, Ints]:
        """Pair each treated row with its nearest controls, no further than its row's `reach`."""
        active = np.arange(len(self.treated))
        low, high, reach = self.above - 1, self.above, reach[self.treated]
        treated, controls = [], []
        for _ in range(ratio):
            score, place = self.own_score[active], self.own_place[active]
            down, up = np.abs(score - self.score[low]), self.score[high] - score
            fewer_places = place - self.place[low] <= self.place[high] - place
            lower = (down < up) | ((down == up) & fewer_places)
            found = np.minimum(down, up) <= reach[active]
            treated.append(active[found])
            controls.append(np.where(lower, low, high)[found])
            active, low, high = active[found], (low - lower)[found], (high + ~lower)[found]
            if not len(active):
                break
        return self.treated[np.concatenate(treated)], self.row[np.concatenate(controls)]

    def without_replacement(self, ratio: int, reach: Floats) -> tuple[Ints, Ints]:
        """Give each treated row in turn the nearest free control, for `ratio` rounds.

        A taken control points to its neighbours, and chains of them are halved as they are walked.
        """
        scores, places = self.score.tolist(), self.place.tolist()
        below, above = list(range(len(scores))), list(range(len(scores)))
        span = (self.own_place, self.own_place)
        own = (self.treated, self.above, self.own_score, reach[self.treated], *span)
        waiting = list(zip(*(values.tolist() for values in own), strict=True))
        treated, controls = [], []
        for _ in range(ratio):
            served = []
            for row, start, score, limit, first, last in waiting:
                low, high = start - 1, start
                while (step := below[low]) != low:
                    below[low] = low = below[step]
                while (step := above[high]) != high:
                    above[high] = high = above[step]
                down, up = abs(score - scores[low]), scores[high] - score
                if down > limit and up > limit:
                    continue
                lower = down < up or (down == up and first - places[low] <= places[high] - last)
                taken = low if lower else high
                below[taken], above[taken] = taken - 1, taken + 1
                treated.append(row)
                controls.append(taken)
                if ratio > 1:
                    place = places[taken]
                    served.append((row, start, score, limit, min(first, place), max(last, place)))
            if not (waiting := served):
                break
        return np.array(treated, dtype=np.intp), self.row[np.array(controls, dtype=np.intp)]


def nearest_pairs(
    score: Floats,
    is_treated: Bools,
    group: Ints,
    cell: Ints,
    reach: Floats,
    ratio: int,
    replace: bool,
) -> tuple[Ints, Ints]:
    """Return the treated and the control row of each pair. Cells lie within groups."""
    line = Line(score, is_treated, group, cell)
    reach = np.minimum(reach, np.finfo(float).max)  # a wall is always out of reach
    return (line.with_replacement if replace else line.without_replacement)(ratio, reach)
