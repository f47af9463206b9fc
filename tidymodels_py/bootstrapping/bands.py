"""Percentile bands for predictions, effects, contrasts and hypotheses."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..adapters import as_model
from ..arrays import Floats
from ..data.samples import chunks
from ..data.table import Table
from ..design.design import Encoder, Sample
from ..design.matrix import Rows
from ..effects.average_effects import AverageEffects
from ..effects.averages import AveragePredictions, average_effects, average_predictions
from ..effects.contrasts import Contrasts, contrasts
from ..effects.hypothesis import Hypotheses, hypothesis
from ..effects.marginal_means import MarginalMeans, marginal_means
from ..effects.predictions import Predictions, predictions
from ..effects.quantity import Quantity
from ..errors import ArgumentError, TooLargeError, check_fraction, check_options, public
from ..fit_arrays import Status
from ..fitting.fitted import BatchFits, FormulaFits
from ..groups import Groups
from ..tables.columns import giving_way, typed
from ..verbs.dispatch import options_of
from .built_in_models import SolvedBootstrap
from .intervals import summarise
from .replication import Run

MOST_DRAWS = 100_000_000
_TESTS = ("df", "statistic", "p_value", "p_adjusted")


@dataclass(eq=False)
class _Repeated:
    """Encodes the rows of any replicate of a group as the full fit's encoder does that group's."""

    full: Encoder
    size: int

    def encode(self, table: Table, groups: Groups, strict: bool) -> Rows:
        own = Groups(groups.codes % self.size, self.size).keeping(groups.member)
        rows = self.full.encode(table, own, strict)
        return replace(rows, groups=groups.keeping(rows.groups.member))


def _without_rows(boot: SolvedBootstrap, numbers: range) -> list[FormulaFits]:
    """Return fits that can predict new rows, for replicates that learned and aliased nothing."""
    size, by_formula = boot.full.data.groups.count, []
    ids = np.arange(numbers.start * size, numbers.stop * size)
    sample = Sample(Groups(np.arange(len(ids)), len(ids)))
    for fitted, (fits, _, classes) in zip(boot.full.by_formula, boot.kept, strict=True):
        outcome, encoder = fitted.design.outcome, _Repeated(fitted.design.encoder, size)
        if outcome.local is not None and classes is not None:
            outcome = replace(outcome, local=replace(outcome.local, table=classes[ids]))
        design = replace(fitted.design, sample=sample, outcome=outcome, encoder=encoder)  # type: ignore[arg-type]
        by_formula.append(replace(fitted, fits=fits.take(ids), design=design))
    return by_formula


@dataclass(eq=False)
class _InReplicates:
    """Computes a quantity in replicates. `unit` is the size of each answer in the full data."""

    quantity: Quantity
    unit: Floats

    def _ask(self, by_formula: list[FormulaFits]) -> Floats:
        ids = np.arange(len(by_formula[0].fits)).reshape(-1, self.quantity.model.data.groups.count)
        return self.quantity.draws(by_formula, ids)

    def answers(self, by_formula: list[FormulaFits]) -> Floats:
        """Return the answers. A separated fit's are their limits, not where the solver stopped."""
        found = self._ask(by_formula)
        moves = [np.nan_to_num(p.fits.drift) for p in by_formula]
        if not any(move.any() for move in moves):
            return found

        def further(fitted: FormulaFits, move: Floats) -> FormulaFits:
            fits = fitted.fits.take(np.arange(len(move)))
            fits.coef += move
            fits.fail(fits.status != Status.SEPARATION, "")  # these need no second look
            return replace(fitted, fits=fits)

        near, far = (
            self._ask([further(p, times * move) for p, move in zip(by_formula, moves, strict=True)])
            for times in (4, 8)
        )
        step = np.abs(far - near)
        endless = (step > np.abs(near - found) / 2) & (step > 1e-4 * self.unit)
        limit = np.where(endless, (far - near) * np.inf, far)
        if self.quantity.gives_means and by_formula[0].fits.model_type.predicts_probability:
            limit = np.where(endless, limit > 0, limit)
        return np.where(np.isnan(limit), found, limit)

    def __call__(self, run: Run) -> Floats:
        return self.answers(run.by_formula)


def _draws(boot: SolvedBootstrap, quantity: Quantity, unit: Floats) -> Floats:
    """Compute a quantity in every replicate. Those whose rows matter are drawn and fitted again."""
    size, replication = boot.full.data.groups.count, boot.replication
    if boot.times * len(quantity.formula) > MOST_DRAWS:
        raise TooLargeError(
            f"Bands hold every replicate's answers, at most {MOST_DRAWS:,}; {boot.times:,} "
            f"replicates of {len(quantity.formula):,} are more. Ask for fewer rows at a time."
        )
    if isinstance(quantity, Hypotheses):
        pairs = zip(boot.full.by_formula, boot.kept, strict=True)
        values = [quantity.values(own.fits, kept.values)[0] for own, kept in pairs]
        return np.stack(values, axis=2).reshape(boot.times, -1)
    draws = np.full((boot.times, len(quantity.formula)), np.nan)
    ask = _InReplicates(quantity, unit)
    aliased = np.any(
        [(np.isnan(f.coef) & (f.term >= 0)).any(axis=1) & ~f.failed for f in boot.fits], axis=0
    ).reshape(-1, size)
    light, again = isinstance(quantity, Predictions) and not replication.learns, []
    for run in replication.runs(boot.times):
        for cut in chunks(len(run), draws.shape[1] // 4):
            numbers = run[cut.start : cut.stop]
            if light and not aliased[numbers.start : numbers.stop].any():
                draws[numbers.start : numbers.stop] = ask.answers(_without_rows(boot, numbers))
            else:
                again.append(numbers)
    if again:
        boot.check_unchanged()
    for numbers, found, _ in replication.map(again, ask):
        if found is not None:
            draws[numbers.start : numbers.stop] = found
    return draws


def _bands(boot: SolvedBootstrap, quantity: Quantity, conf_level: float) -> pd.DataFrame:
    check_fraction("conf_level", conf_level)
    table = quantity.table(conf_level)
    estimate = table["estimate"].to_numpy()
    unit = np.abs(estimate) + np.nan_to_num(table["std_error"].to_numpy())
    draws = _draws(boot, quantity, unit)
    for name, values in summarise(draws, estimate, conf_level).items():
        if name in ("std_error", "conf_low", "conf_high"):
            table[name] = values
        else:
            table = giving_way(table, [name], "_data")
            place = table.shape[1] - 2 * boot.full.is_batch  # before a batch's status
            table.insert(place, name, typed(name, values))
    # An effect's test rests on the delta method, and could contradict the band.
    tests = [name for name in _TESTS if name in table.columns[table.columns.get_loc("estimate") :]]
    return quantity.shown(table.drop(columns=tests))


def _register(verb: Any, kind: Callable[..., Quantity]) -> None:
    """Make a verb take a bootstrap. Its arguments are those of its `kind` of quantity."""

    def method(model: SolvedBootstrap, *args: Any, conf_level: float = 0.95, **options: Any) -> Any:
        check_options(verb.__name__, options, options_of(verb))
        return _bands(
            model, kind(as_model(model.full, verb.__name__), *args, **options), conf_level
        )

    verb.register(SolvedBootstrap, public(method))


def _contrasts(model: BatchFits, *args: Any, **options: Any) -> Contrasts:
    if len(args) > 4 or options.get("p_adjust") is not None:
        raise ArgumentError(
            "A bootstrap's intervals are each for one contrast; leave p_adjust out."
        )
    options["p_adjust"] = None
    return Contrasts(model, *args, **options)


def _hypotheses(model: BatchFits, hypotheses: Any, joint: bool = False) -> Hypotheses:
    if joint:
        raise ArgumentError("A bootstrap gives intervals, and no joint test; pass its .model.")
    return Hypotheses(model, hypotheses)


_register(predictions, Predictions)
_register(average_predictions, AveragePredictions)
_register(average_effects, AverageEffects)
_register(marginal_means, MarginalMeans)
_register(contrasts, _contrasts)
_register(hypothesis, _hypotheses)
