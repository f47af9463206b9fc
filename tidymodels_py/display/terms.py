"""The terms of a tidy table, and those of them that `terms`, `drop` and `intercept` choose."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Ints
from ..captions import check_known, random_rows, row_name
from ..design.design import Design
from ..errors import ArgumentError, ArgumentTypeError
from ..verbs.ratios import auxiliary_rows, rows_with
from .names import INTERCEPT, Name, Namer

AUXILIARY = "Other parameters"


@dataclass
class Terms:
    """Each row's position among `names`, or -1, and which rows are no slopes."""

    codes: Ints
    names: list[Name]
    #: An intercept, a threshold, or a parameter of scale.
    constant: Bools
    #: A mixed model's variances and correlations, and its levels' effects.
    random: Bools
    #: A parameter such as a dispersion, whose exponential would be no ratio.
    auxiliary: Bools
    #: Every key of `labels` that would have an effect.
    keys: set[str]

    @classmethod
    def read(
        cls, table: pd.DataFrame, designs: Sequence[Design], labels: Mapping[str, str]
    ) -> "Terms":
        """Name the rows of a table that has ``term``, ``contrast`` or ``hypothesis``."""
        column = row_name(table)
        text, random = table[column], random_rows(table)
        if random is None:
            random = np.zeros(len(table), dtype=bool)
        else:
            named = table["group"].astype(str) + ": " + text.astype(str)
            text = text.astype(object).mask(random, named)
        codes, distinct = pd.factorize(text)
        texts, whole = list(map(str, distinct.tolist())), set(codes[random].tolist())
        namer = Namer(designs, texts, labels)
        names = [
            namer.whole(own) if i in whole or column != "term" else namer(own)
            for i, own in enumerate(texts)
        ]
        if column == "term" and "contrast" in table:
            codes, names = _with_contrasts(codes, names, table["contrast"])
        constant = np.array([name.identity == INTERCEPT for name in names] + [False])[codes]
        constant |= rows_with(table, "coef_type", ["scale"])
        return cls(codes, names, constant, random, auxiliary_rows(table), namer.keys)

    @property
    def slopes(self) -> Bools:
        """Whether each row is the coefficient of some variable."""
        return (self.codes >= 0) & ~self.constant & ~self.random & ~self.auxiliary

    @property
    def term_numbers(self) -> Ints:
        """A number for the formula's term that each row belongs to, or -1."""
        return self.of_rows(pd.factorize(pd.Series([name.term for name in self.names]))[0], -1)

    def of_rows(self, values: Sequence[Any], blank: Any) -> Any:
        """Give each row the value of its name, and `blank` if it has none."""
        dtype = object if blank is None else None
        return np.array([*values, blank], dtype=dtype)[self.codes]


def _with_contrasts(codes: Ints, names: list[Name], column: pd.Series) -> tuple[Ints, list[Name]]:
    """Tell apart the rows of one term in the table of `average_effects`."""
    own, contrasts = pd.factorize(column)
    size, named = len(contrasts) + 1, codes >= 0
    pairs, joined = np.full(len(codes), -1), []
    pairs[named], distinct = pd.factorize((codes * size + own + 1)[named])
    for term, contrast in zip(*np.divmod(distinct, size), strict=True):
        name = names[term]
        if contrast:
            text = f": {contrasts[contrast - 1]}"
            name = name._replace(label=name.label + text, identity=name.identity | {text})
        joined.append(name)
    return pairs, joined


def _listed(argument: str, names: Any) -> list[str]:
    if isinstance(names, Mapping) or not isinstance(names, Iterable):
        raise ArgumentTypeError(f"{argument} must be a name or a list of names; got {names!r}.")
    return [names] if isinstance(names, str) else list(dict.fromkeys(map(str, names)))


@dataclass
class Choice:
    """The arguments `terms` and `drop`, and the names that the models have offered for them."""

    terms: dict[str, int] | None
    drop: list[str]
    offered: set[str] = field(default_factory=set)
    droppable: set[str] = field(default_factory=set)

    @classmethod
    def read(cls, terms: Any, drop: Any) -> "Choice":
        """Check the arguments."""
        dropped = [] if drop is None else _listed("drop", drop)
        if terms is None:
            return cls(None, dropped)
        if not (wanted := _listed("terms", terms)):
            raise ArgumentError("terms is empty; name at least one, or leave it out.")
        return cls({name: place for place, name in enumerate(wanted)}, dropped)

    def places(self, terms: Terms) -> Ints:
        """Return each row's place in `terms`, 0 if there is no such list, or -1 if it is hidden.

        A variable stands for its main effects; dropping it also drops its interactions.
        """
        places, dropped = [], set(self.drop)
        for name in terms.names:
            self.offered |= name.names
            self.droppable |= (involved := name.names | name.term | name.columns)
            if dropped & involved:
                places.append(-1)
            elif self.terms is None:
                places.append(0)
            else:
                own = (self.terms[key] for key in name.names if key in self.terms)
                places.append(min(own, default=-1))
        return terms.of_rows(places, -1)

    def check(self, others: Iterable[str] = ()) -> None:
        """Raise for a name that no model has. `others` have no rows, and so can only be dropped."""
        check_known("terms", self.terms or (), self.offered)
        check_known("drop", self.drop, {*self.droppable, *others})
