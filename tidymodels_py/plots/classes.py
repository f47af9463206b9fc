"""Turn a classifier's `augment` into the tables of `roc_curve` and `confusion_matrix`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from ..captions import against_rest, has_parts
from ..columns import free_name
from ..errors import UnsupportedModelError
from ..verbs.augment import augment
from .rows import Augmented


def has_classes(model: Any) -> bool:
    """Return whether a model's outcome is a class, binary or not."""
    return has_parts(model) and all(
        part.fits.family.has_classes
        or (part.fits.family.name == "binomial" and len(part.design.outcome.levels) == 2)
        for part in model.parts
    )


@dataclass
class Classified:
    """The fitted rows of a classifier: their fit's keys, true level and probabilities.

    A binary model has probabilities for its event alone.
    """

    keys: pd.DataFrame
    levels: list[Any]
    truth: Ints
    probabilities: dict[Any, Floats]
    weights: Floats | None

    @classmethod
    def read(cls, model: Any, function: str) -> "Classified":
        """Read a binary, multinomial, ordinal or one-vs-rest model."""
        if not has_classes(model):
            raise UnsupportedModelError(
                f"{function}() needs a model of a binary outcome or of classes. For any other "
                "score, pass the table of roc_curve() or confusion_matrix()."
            )
        first, parts = model.parts[0], model.parts
        if len({part.design.outcome.label for part in parts}) > 1:
            raise UnsupportedModelError(
                f"{function}() needs fits of one outcome; pass one formula's fits at a time."
            )
        rows = Augmented.read(augment(model, type_residuals="response"), model, None)
        keys = rows.fits.keys.take(rows.fits.codes).reset_index(drop=True)
        samples = [part.design.sample for part in parts]
        weights = None
        if samples[0].weights is not None:
            weights = np.concatenate([sample.weights for sample in samples])
        if first.fits.family.has_classes:
            levels, names = list(first.fits.levels), [".pred_class"]
            for prefix in (".pred_", ".resid_"):
                for level in levels:
                    names.append(free_name(f"{prefix}{level}", "_level", names))
            both = np.array([rows[name] for name in names[1:]]).reshape(2, len(levels), -1)
            scores, observed = both[0], both.sum(axis=0)
        else:
            levels, scores = list(first.design.outcome.levels), rows[".pred"][None]
            event = scores[0] + rows[".resid"]
            observed = np.array([1 - event, event])
        if against_rest(model):
            # One model for each level: put their probabilities side by side.
            levels = list(dict.fromkeys(part.y_level for part in parts))
            shape = (-1, len(levels), model.data.table.rows)
            scores, observed = (
                np.concatenate(v.reshape(shape), axis=1) for v in (scores[0], observed[1])
            )
            once = np.arange(len(keys)).reshape(shape)[:, 0].ravel()
            keys = keys.drop(columns="y_level").take(once)
            weights = None if weights is None else weights[once]
        used = ~np.isnan(scores + observed[-len(scores) :]).any(axis=0)
        used &= True if weights is None else weights > 0
        return cls(
            keys[used].reset_index(drop=True),
            levels,
            observed.argmax(axis=0)[used],
            dict(zip(levels[-len(scores) :], scores[:, used], strict=True)),
            None if weights is None else weights[used],
        )

    def _evaluated(self, function: Any, truth: Any, other: Any, **options: Any) -> pd.DataFrame:
        frame = self.keys.assign(**{".truth": truth, ".other": other})
        if self.weights is not None:
            frame[".weights"], options["weights"] = self.weights, ".weights"
        keys = list(self.keys.columns)
        data = frame.groupby(keys, sort=False, dropna=False, observed=True) if keys else frame
        return function(data, ".truth", ".other", **options)

    def roc(self) -> pd.DataFrame:
        """Return the curve of each level against the rest."""
        from ..evaluation import roc_curve

        curves = []
        for level, score in self.probabilities.items():
            truth = pd.Categorical.from_codes(1 * (self.truth == self.levels.index(level)), [0, 1])
            curve = self._evaluated(roc_curve, truth, score, event=1)
            if len(self.probabilities) > 1:
                curve.insert(self.keys.shape[1], "y_level", level)
            curves.append(curve)
        return pd.concat(curves, ignore_index=True)

    def confusion(self, threshold: float | None = None) -> pd.DataFrame:
        """Tabulate the true against the most probable level, or the event from a threshold up."""
        from ..evaluation import confusion_matrix

        scores = np.array(list(self.probabilities.values()))
        best = scores.argmax(axis=0)
        if len(scores) == 1:
            best = 1 * (scores[0] > 0.5 if threshold is None else scores[0] >= threshold)
        both = (pd.Categorical.from_codes(codes, self.levels) for codes in (self.truth, best))
        return self._evaluated(confusion_matrix, *both)
