"""Turn a classifier's fitted rows into the tables of `roc_curve` and `confusion_matrix`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from ..captions import against_rest, has_parts, read_once
from ..columns import free_name
from ..errors import DataError, UnsupportedModelError
from ..evaluation import confusion_matrix, roc_curve
from ..model import Part
from ..solvers.prediction import class_probabilities, linear_predictors


def has_classes(model: Any) -> bool:
    """Return whether a model's outcome is a class, binary or not."""
    return has_parts(model) and all(
        part.fits.family.has_classes
        or (part.fits.family.name == "binomial" and len(part.design.outcome.levels) == 2)
        for part in model.parts
    )


def _scored(part: Part, n_jobs: int | None) -> tuple[Any, Floats]:
    """Return each row's true level, and its (levels, rows) probabilities; if binary, the event's."""
    rows, outcome = part.design.rows, part.design.outcome
    if outcome.local is None:
        eta = linear_predictors(rows, part.fits, n_jobs=n_jobs)[0]
        return outcome.values == 1, part.fits.family.link.inverse(eta.T).value
    table = outcome.local.table
    truth = table[rows.groups.codes * (len(table) > 1), outcome.values]
    return truth, class_probabilities(rows, part.fits, table, n_jobs).T


@dataclass
class Classified:
    """The fitted rows of a classifier: their fit, true level, probabilities and weight.

    `keys` has a row for each fit of a batch. With two `levels`, `scores` is the second's alone.
    """

    outcome: str
    levels: list[Any]
    keys: pd.DataFrame | None
    fit: Ints
    truth: Ints
    scores: Floats
    weights: Floats | None

    @classmethod
    def read(cls, model: Any, function: str) -> "Classified":
        """Read a binary, multinomial, ordinal or one-vs-rest model."""
        model = read_once(model, function)
        if not has_classes(model):
            raise UnsupportedModelError(
                f"{function}() needs a model of a binary outcome or of classes. For any other "
                "score, pass the table of roc_curve() or confusion_matrix()."
            )
        parts, outcome = model.parts, model.parts[0].design.outcome
        if len({part.design.outcome.label for part in parts}) > 1:
            raise UnsupportedModelError(
                f"{function}() needs fits of one outcome; pass one formula's fits at a time."
            )
        levels, each = list(outcome.levels), 1
        scored = [_scored(part, model.n_jobs) for part in parts]
        if against_rest(model):
            # One part for each level: put their probabilities side by side.
            levels = list(dict.fromkeys(part.y_level for part in parts))
            each = len(levels)
            runs = (zip(*scored[i : i + each], strict=True) for i in range(0, len(parts), each))
            scored = [(np.argmax(events, axis=0), np.vstack(p)) for events, p in runs]
        truth, scores = (np.hstack(arrays) for arrays in zip(*scored, strict=True))
        samples, keys = [part.design.sample for part in parts[::each]], None
        fit = np.hstack([s.groups.codes * len(samples) + i for i, s in enumerate(samples)])
        if model.is_batch:
            group, formula = np.divmod(
                np.arange(model.data.groups.count * len(samples)), len(samples)
            )
            keys = model.front(formula * each, group).drop(columns=["y_level"] * (each > 1))
        used, weights = ~np.isnan(scores).any(axis=0), None
        if samples[0].weights is not None:
            weights = np.hstack([sample.weights for sample in samples])
            weights = weights[used := used & (weights > 0)]
        if not used.any():
            raise DataError("There is nothing to plot: every fit failed.")
        rows = slice(None) if used.all() else used
        scores = scores[-1:] if len(levels) == 2 and each == 1 else scores
        return cls(
            outcome.label, levels, keys, fit[rows], 1 * truth[rows], scores[:, rows], weights
        )

    def _evaluated(
        self, function: Callable[..., pd.DataFrame], columns: dict[str, Any], other: Any
    ) -> pd.DataFrame:
        """Call an evaluation on each fit, and put the fit's keys in front."""
        columns, options = {"truth": self._classes(self.truth), **columns}, {}
        if self.weights is not None:
            columns["weight"], options["weights"] = self.weights, "weight"
        data = pd.DataFrame(columns, copy=False)
        if self.keys is None:
            return function(data, "truth", other, **options)
        table = function(data.assign(fit=self.fit), "truth", other, by="fit", **options)
        front = self.keys.take(table.pop("fit")).reset_index(drop=True)
        names = {
            name: free_name(name, "_group", [*front, *table]) for name in front if name in table
        }
        return pd.concat([front.rename(columns=names), table], axis=1)

    def _classes(self, codes: Ints) -> pd.Categorical:
        return pd.Categorical.from_codes(codes, self.levels)

    def roc(self) -> pd.DataFrame:
        """Return the event's curve, or that of each of more levels against the rest."""
        names = {level: f"score {i}" for i, level in enumerate(self.levels[-len(self.scores) :])}
        columns = dict(zip(names.values(), self.scores, strict=True))
        return self._evaluated(roc_curve, columns, names if len(names) > 1 else "score 0")

    def confusion(self, threshold: float | None = None) -> pd.DataFrame:
        """Tabulate the true against the most probable level, or the event from a threshold up."""
        if len(self.scores) > 1:
            best = self.scores.argmax(axis=0)
        else:
            best = 1 * (self.scores[0] > 0.5 if threshold is None else self.scores[0] >= threshold)
        return self._evaluated(confusion_matrix, {"best": self._classes(best)}, "best")
