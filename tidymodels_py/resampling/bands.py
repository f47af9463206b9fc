"""Percentile bands for predictions, average predictions and average effects."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..columns import free_name, typed
from ..design.design import Encoder, Sample
from ..design.matrix import Rows
from ..design.table import Table
from ..errors import check_fraction, check_options, public
from ..groups import Groups
from ..inference.averages import AveragePredictions, average_effects, average_predictions
from ..inference.effects import AverageEffects
from ..inference.predictions import Predictions, predictions
from ..inference.questions import Question
from ..model import Part
from .bootstrapped import Bootstrap
from .draws import chunks
from .intervals import summarise
from .replication import Run


@dataclass(eq=False)
class _Repeated:
    """Encodes the rows of any replicate of a group as the full fit's encoder does that group's."""

    full: Encoder
    size: int

    def encode(self, table: Table, groups: Groups, strict: bool) -> Rows:
        own = Groups(groups.codes % self.size, self.size).keeping(groups.member)
        rows = self.full.encode(table, own, strict)
        return replace(rows, groups=groups.keeping(rows.groups.member))


def _without_rows(boot: Bootstrap, numbers: range) -> list[Part]:
    """Return parts that can predict new rows, for replicates that learned and aliased nothing."""
    size, parts = boot.model.data.groups.count, []
    ids = np.arange(numbers.start * size, numbers.stop * size)
    sample = Sample(Groups(np.arange(len(ids)), len(ids)))
    for part, fits in zip(boot.model.parts, boot.fits, strict=True):
        outcome, encoder = part.design.outcome, _Repeated(part.design.encoder, size)
        if outcome.local is not None and boot.classes is not None:
            outcome = replace(outcome, local=replace(outcome.local, table=boot.classes[ids]))
        design = replace(part.design, sample=sample, outcome=outcome, encoder=encoder)  # type: ignore[arg-type]
        parts.append(replace(part, fits=fits.take(ids), design=design))
    return parts


def _draws(boot: Bootstrap, question: Question) -> Floats:
    """Ask a question of every replicate. Those whose rows matter are drawn and fitted again."""
    size, replication = boot.model.data.groups.count, boot.replication
    draws = np.full((boot.times, len(question.part)), np.nan)

    def ask(parts: list[Part]) -> Floats:
        return question.draws(parts, np.arange(len(parts[0].fits)).reshape(-1, size))

    def measure(run: Run) -> Floats:
        return ask(run.parts)

    aliased = np.any(
        [(np.isnan(f.coef) & (f.term >= 0)).any(axis=1) & ~f.failed for f in boot.fits], axis=0
    ).reshape(-1, size)
    light, again = isinstance(question, Predictions) and not replication.learns, []
    for run in replication.runs(boot.times):
        for cut in chunks(len(run), draws.shape[1] // 4):
            numbers = run[cut.start : cut.stop]
            if light and not aliased[numbers.start : numbers.stop].any():
                draws[numbers.start : numbers.stop] = ask(_without_rows(boot, numbers))
            else:
                again.append(numbers)
    for numbers, values, _ in replication.map(again, measure):
        if values is not None:
            draws[numbers.start : numbers.stop] = values
    return draws


def _bands(boot: Bootstrap, question: Question, conf_level: float) -> pd.DataFrame:
    check_fraction("conf_level", conf_level)
    table = question.table(conf_level)
    found = summarise(_draws(boot, question), table["estimate"].to_numpy(), conf_level)
    for name in ("std_error", "conf_low", "conf_high"):
        table[name] = found[name]
    if "n_replicates" in table:
        table = table.rename(columns={"n_replicates": free_name("n_replicates", "_data", table)})
    place = list(table.columns).index("conf_high") + 1
    table.insert(place, "n_replicates", typed("n_replicates", found["n_replicates"]))
    return table


@predictions.register(Bootstrap)
@public
def _predictions(
    model: Bootstrap, newdata: Any = None, *, conf_level: float = 0.95, **unknown: Any
) -> pd.DataFrame:
    check_options("predictions", unknown, ["newdata", "conf_level"])
    return _bands(model, Predictions(model.model, newdata), conf_level)


@average_predictions.register(Bootstrap)
@public
def _average_predictions(
    model: Bootstrap, at: Any = None, *, conf_level: float = 0.95, **unknown: Any
) -> pd.DataFrame:
    check_options("average_predictions", unknown, ["at", "conf_level"])
    return _bands(model, AveragePredictions(model.model, at), conf_level)


@average_effects.register(Bootstrap)
@public
def _average_effects(
    model: Bootstrap,
    variables: Any = None,
    *,
    at: Any = None,
    conf_level: float = 0.95,
    **unknown: Any,
) -> pd.DataFrame:
    check_options("average_effects", unknown, ["variables", "at", "conf_level"])
    table = _bands(model, AverageEffects(model.model, variables, at), conf_level)
    return table.drop(columns=["statistic", "p_value"])  # they rest on the delta method
