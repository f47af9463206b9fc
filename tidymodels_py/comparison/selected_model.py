"""What `select_terms` returns, and how a choice of terms becomes formulas and a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Ints, Objects, distinct_rows
from ..design.design import Design
from ..design.term_columns import FormulaEncoder
from ..fitting.fitted import BatchFits
from ..fitting.result_index import unwrapped
from ..results import Batch, Fit
from .terms import margins, present, without


def _encoder(design: Design) -> FormulaEncoder:
    encoder = getattr(design.encoder, "inner", design.encoder)
    assert isinstance(encoder, FormulaEncoder)
    return encoder


def supports(design: Design) -> Bools:
    """Return [t, u]: whether term t must stay while term u does.

    Besides the margins, a term stays if a factor's contrasts in a later term rest on it, as with
    ``a`` in ``0 + a + b``. So the formula of the remaining terms means just their columns.
    """
    needed, first = margins(design), int(design.intercept)
    uses = dict(enumerate(_encoder(design).terms, first))
    variables = [term.variables for term in design.terms]
    with_factors = [u for u, own in uses.items() if any(use.coding is not None for use in own)]
    if with_factors and not _encoder(design).right.intercept:
        needed[with_factors[0], with_factors[1:]] = True
    for u in with_factors:
        for variable, coding in uses[u]:
            rest = variables[u] - {variable.text}
            if coding is not None and rest:
                needed[[t for t in range(u) if rest <= variables[t]][:1], u] = True
    return needed


def formula_of(design: Design, terms: Bools) -> str:
    """Write the formula of some terms, with the design's intercept, offsets and parts."""
    encoder = _encoder(design)
    texts = [term.text for term, kept in zip(design.terms, terms, strict=True) if kept]
    return f"{encoder.outcome_variable.text} ~ {encoder.right.written(texts)}"


def _formulas(design: Design, kept: Bools) -> Objects:
    """Return each group's formula."""
    if not len(kept):
        return np.empty(0, dtype=object)
    patterns, which = distinct_rows(kept)
    return np.array([formula_of(design, terms) for terms in patterns], dtype=object)[which]


@dataclass(eq=False, repr=False, kw_only=True)
class SelectedBatch(BatchFits):
    """A batch in which each fit has its own terms. Its keys are those of the first formula's."""

    #: (formulas, groups)
    formulas: Objects

    def front(self, formula: Ints, group: Ints) -> pd.DataFrame:
        table = super().front(formula, group)
        table["formula"] = pd.array(self.formulas[formula, group], dtype=table["formula"].dtype)
        return table

    def take(self, formulas: Ints, groups: Ints) -> "SelectedBatch":
        taken = super().take(formulas, groups)
        assert isinstance(taken, SelectedBatch)
        taken.formulas = self.formulas[np.ix_(formulas, groups)]
        if len(groups) == 1:
            for fitted, text in zip(taken.by_formula, taken.formulas[:, 0], strict=True):
                fitted.design.formula = text
        return taken


def formulas_by_fit(model: BatchFits) -> Objects:
    """Return the (formulas, groups) formulas of any model."""
    if isinstance(model, SelectedBatch):
        return model.formulas
    labels = model.labels
    texts = (
        [fitted.design.formula for fitted in model.by_formula]
        if labels is None
        else labels["formula"]
    )
    return np.array(texts, dtype=object)[:, None].repeat(model.data.groups.count, axis=1)


def _masked(design: Design, gone: Bools) -> Design:
    """Leave out some (G, terms) terms, and what the design says of their factors' baselines."""
    terms = list(enumerate(_encoder(design).terms, int(design.intercept)))
    changed = []
    for message, where in design.changed:
        users = [
            t for t, uses in terms if any(message.endswith(f" of {v.label}.") for v, _ in uses)
        ]
        changed.append((message, where & ~gone[:, users].all(axis=1) if users else where))
    return replace(without(design, gone), changed=changed)


def _remade(full: BatchFits, texts: list[str]) -> list[Design]:
    """Return each formula's design for a formula of some of its terms, on the same rows."""
    if (
        full.by_formula[0].estimator.preprocess is not None
    ):  # a transformer may mix its columns, so all stay
        return [
            replace(p.design, formula=text) for p, text in zip(full.by_formula, texts, strict=True)
        ]
    designs = []
    for fitted, text in zip(full.by_formula, texts, strict=True):
        # A design made anew does not ask new rows for the columns that were dropped.
        made = fitted.estimator.designs(full.data, [text, fitted.design.formula], common_rows=True)
        # One-vs-rest gives a design for every outcome level.
        levels = fitted.design.outcome.levels
        designs.append(next(own for _, own in made if own.outcome.levels == levels))
    return designs


def final_model(full: BatchFits, kept: Sequence[Bools]) -> Fit | Batch:
    """Fit each formula's (G, terms) kept terms on the full model's rows."""
    estimator, designs = full.by_formula[0].estimator, []
    unions = [np.asarray(terms.any(axis=0)) for terms in kept]
    texts = [
        formula_of(fitted.design, own) for fitted, own in zip(full.by_formula, unions, strict=True)
    ]
    for fitted, terms, design in zip(full.by_formula, kept, _remade(full, texts), strict=True):
        names = [term.variables for term in fitted.design.terms]
        gone = present(design) & ~terms[:, [names.index(term.variables) for term in design.terms]]
        designs.append((0, _masked(design, gone) if gone.any() else design))
    by_formula = estimator.fit(designs)
    final = replace(full, by_formula=by_formula, uneven=())
    if not full.is_batch:
        return Fit(final)
    pairs = zip(full.by_formula, kept, strict=True)
    formulas = np.array([_formulas(fitted.design, terms) for fitted, terms in pairs])
    return Batch(SelectedBatch(**vars(final), formulas=formulas))


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """The result of `select_terms`.

    Attributes
    ----------
    model : Fit or Batch
        The final fit, on the rows that are complete for the first formula.
    steps : DataFrame
        One row for each term that was tried, in order.
    """

    model: Fit | Batch
    steps: pd.DataFrame

    @property
    def formula(self) -> Any:
        """The final formula. For a batch it is a table, with the keys and status of each fit."""
        if isinstance(self.model, Fit):
            return self.model.formula
        return unwrapped(self.model).table_of_statuses()

    def _heading(self) -> str:
        if isinstance(self.model, Fit):
            return f"Selected: {self.model.formula}"
        return f"Selected terms for {len(self.model):,} fits"

    def __repr__(self) -> str:
        if self.steps.empty:
            return f"{self._heading()}\nNo term qualified for dropping."
        shown = self.steps.drop(columns="fit_message")
        table = shown.to_string(index=False, max_rows=20, float_format="{:.4g}".format)
        return f"{self._heading()}\n{table}"
