"""The bootstrap of a built-in model, whose replicates go through the batched solvers."""

import functools
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from ..errors import DataWarning, FitError, FitWarning, warn
from ..fit_arrays import FitArrays
from ..fitting.fitted import BatchFits, FormulaFits
from ..results import Batch
from ..verbs.tidy import coefficient_rows, finish_coefficients
from .acceleration import accelerations
from .coefficients import ReplicateCoefficients
from .intervals import summarise
from .replicates import Replicates
from .replication import Answer, Replication, Run
from .rerunning import CHECKED, check_unchanged, frozen
from .result import Bootstrap


class Kept(NamedTuple):
    """What is kept of one formula's replicates."""

    fits: FitArrays
    #: The (times, groups, K) `ReplicateCoefficients.values`.
    values: Floats
    #: Each fit's `LocalLevels.table`, for an outcome of classes.
    classes: Ints | None


def _classes(fitted: FormulaFits, count: int) -> Ints | None:
    local = fitted.design.outcome.local
    return None if local is None else local.table[np.arange(count) % len(local.table)]


def _failed(full: BatchFits, answer: Answer) -> list[Kept]:
    """Stand in for replicates that could not be fitted at all."""
    count, kept = len(answer.numbers), []
    for fitted in full.by_formula:
        fits = fitted.fits.take(np.tile(np.arange(len(fitted.fits)), count))
        fits.fail(np.ones(len(fits), dtype=bool), answer.reason)
        values = fits.coef.reshape(count, *fitted.fits.coef.shape)
        kept.append(Kept(fits, values, _classes(fitted, len(fits))))
    return kept


def _joined(runs: tuple[Kept, ...]) -> Kept:
    fits, values, classes = zip(*runs, strict=True)
    joined = None if classes[0] is None else np.concatenate(classes)
    return Kept(FitArrays.stack(fits), np.concatenate(values), joined)


def _replicate(replication: Replication, times: int, errors: str) -> list[Kept]:
    full, runs, warned = replication.full, [], list[str]()
    coefficients = [ReplicateCoefficients(fitted) for fitted in full.by_formula]

    def measure(run: Run) -> tuple[list[Kept], list[str]]:
        pairs = zip(coefficients, run.by_formula, strict=True)
        return [Kept(p.fits, r.values(p), _classes(p, len(p.fits))) for r, p in pairs], run.warned

    for answer in replication.map(replication.runs(times), measure):
        kept, said = answer.value or (_failed(full, answer), [])
        runs.append(kept)
        warned += said
        for (own, *_), fitted in (
            zip(kept, full.by_formula, strict=True) if errors == "raise" else ()
        ):
            if (lost := own.failed & ~np.tile(fitted.fits.failed, len(answer.numbers))).any():
                number = answer.numbers[lost.argmax() // len(fitted.fits)] + 1
                raise FitError(f"Cannot fit replicate {number}: {own.message[lost.argmax()]}")
    if warned:
        warn(DataWarning, f"prepare warned in {len(warned):,} replicates. The first: {warned[0]}")
    return [_joined(fitted) for fitted in zip(*runs, strict=True)]


class SolvedBootstrap(Bootstrap):
    """The bootstrap of a built-in model. `kept` has one record for each formula."""

    def __init__(self, replication: Replication, times: int, errors: str, scheme: str) -> None:
        self.replication, self.kept = replication, _replicate(replication, times, errors)
        self.full, self.fits = replication.full, [own.fits for own in self.kept]
        status = np.array([fits.status for fits in self.fits])
        message = np.array([fits.message for fits in self.fits])
        super().__init__(replication.full, status, message, scheme)
        if replication.sampler.step is not None:
            replication.sampler.step = frozen(replication.sampler.step)

    @functools.cached_property
    def replicates(self) -> Batch:
        """The fits to the replicates."""
        return Batch(Replicates(self.replication, self.fits))

    def check_unchanged(self) -> None:
        """Check that replicates which are made again come from the same process."""
        if (
            self.replication.sampler.step is None
            and self.full.by_formula[0].estimator.preprocess is None
        ):
            return
        numbers = range(min(CHECKED, self.times))
        size = len(numbers) * self.full.data.groups.count

        def again() -> Floats:
            found = np.full((len(self.fits), len(numbers), size // len(numbers)), np.nan)
            for own, values, _ in self.replication.map([numbers], _deviances):
                if values is not None:
                    found[:, own.start : own.stop] = values.reshape(len(found), len(own), -1)
            return found.reshape(-1, size)

        check_unchanged(np.array([fits.deviance[:size] for fits in self.fits]), again)

    @functools.cached_property
    def _accelerations(self) -> list[Floats]:
        self.check_unchanged()
        return accelerations(self.replication)

    def _coefficients(self, conf_level: float, bca: bool, exponentiate: bool) -> pd.DataFrame:
        model, sections = self.full, []
        for index, (fitted, kept) in enumerate(zip(model.by_formula, self.kept, strict=True)):
            fits = fitted.fits
            endless = np.isfinite(fits.coef) & ~np.isfinite(fits.estimates)
            if endless.any():
                warn(FitWarning, "An estimate that is infinite in the full data has no interval.")
            skew = self._accelerations[index] if bca else None
            found = summarise(kept.values, np.where(endless, np.nan, fits.coef), conf_level, skew)
            ids = np.full(len(fits), index), np.arange(len(fits))
            sections.append(
                coefficient_rows(model, fits, *ids, {"estimate": fits.estimates, **found})
            )
        return finish_coefficients(model.table(sections), exponentiate)


def _deviances(run: Run) -> Floats:
    return np.array([fitted.fits.deviance for fitted in run.by_formula])
