"""Each variable's average slope, or the average differences between its values."""

import functools
import itertools
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..data.values import Values
from ..errors import ArgumentError, check_choice
from ..fit_arrays import DRIFTING
from ..fitting.fitted import BatchFits
from ..models.links import IDENTITY, Link, Log, Logit
from ..stats.coefficients import test_df, wald
from ..tables.columns import Labels
from .at_values import Averaged
from .column_slopes import derivative
from .fitted_means import FittedMeans
from .quantity import Points
from .reencoding import Setting
from .scenarios import Scenarios

#: For each comparison, the scale on which it is a difference.
_SCALES = {"difference": IDENTITY, "ratio": Log(), "odds_ratio": Logit()}


class _Effect(NamedTuple):
    """A slope, or the difference between two values of a column, which each group has its own of.

    `label` is each group's position in `texts`, or -1 if the group has no such effect.
    """

    name: str
    label: Ints
    texts: list[str]
    baseline: Values | None = None
    other: Values | None = None


def _level_effects(scenarios: Scenarios, name: str, sign: str) -> list[_Effect]:
    coded, local = scenarios.levels(name)
    table = np.broadcast_to(local.table, (scenarios.groups.count, local.table.shape[1]))
    if table.shape[1] < 2:
        table = np.pad(table, ((0, 0), (0, 1)), constant_values=-1)
    values = functools.partial(scenarios.at_levels, name, coded)
    baseline, effects, size = values(table[:, 0]), [], len(coded.levels)
    for place, codes in enumerate(table.T[1:]):
        # A group with one level keeps a row, as an aliased term does.
        alone = (codes < 0) & (table[:, 0] >= 0) & (place == 0)
        pairs, label = np.unique(
            np.where(alone, table[:, 0], codes) * size + table[:, 0], return_inverse=True
        )
        texts = [
            f"{coded.levels[a]} {sign} {coded.levels[b]}" if a >= 0 else ""
            for a, b in (divmod(pair, size or 1) for pair in pairs.tolist())
        ]
        effects.append(
            _Effect(name, np.where((codes >= 0) | alone, label, -1), texts, baseline, values(codes))
        )
    return effects


class AverageEffects(Averaged):
    """The average slope of each numeric variable, and each level's difference from the baseline."""

    why_missing = (
        "the fit cannot estimate those effects. The variable is constant or aliased, or a "
        "combination of levels has no rows, or it has no slope, as with cut(x), or sqrt(x) at 0. "
        "Under separation, a ratio may be 0 / 0. "
        "For the difference between two values, pass variables={'x': [a, b]}."
    )

    gives_means = False

    def __init__(
        self,
        model: BatchFits,
        variables: Any = None,
        at: Any = None,
        comparison: str = "difference",
    ) -> None:
        check_choice("comparison", comparison, _SCALES)
        types = [fitted.fits.model_type for fitted in model.by_formula]
        if comparison == "odds_ratio" and not all(own.predicts_probability for own in types):
            raise ArgumentError("comparison='odds_ratio' needs a model of probabilities.")
        super().__init__(model, at)
        self.scale, self.exponentiate = _SCALES[comparison], comparison != "difference"
        self.absent = np.nan if self.exponentiate else 0.0
        chosen = None if variables is None else self._read_columns("variables", variables)
        self.effects = [self._effects(own, chosen) for own in self.scenarios]
        if not model.is_batch and not self.effects[0]:
            raise ArgumentError(
                f"{model.by_formula[0].design.formula!r} has no predictors, "
                "so there are no effects."
            )
        self.settings, self.points, self.labels = self.frame, [], []
        widest = max(map(len, self.effects)) + 1
        for fitted, effects in zip(model.by_formula, self.effects, strict=True):
            label = np.full((len(fitted.fits), widest), -1)
            for i, effect in enumerate(effects):
                label[:, i] = effect.label
            label[fitted.fits.failed] = -1
            listed = label >= 0
            listed[:, -1] = ~listed.any(axis=1)  # no fit is lost
            group, row = np.nonzero(np.tile(listed, len(self.settings)))
            self.points.append(Points(group, row))
            self.labels.append(label[group, row % widest])
        self.widest = widest
        self.frame = self.settings.take(np.repeat(np.arange(len(self.settings)), widest))
        self._arrange()

    def _effects(self, scenarios: Scenarios, chosen: Any) -> list[_Effect]:
        sign = "/" if self.exponentiate else "-"
        effects, every = [], np.zeros(scenarios.groups.count, dtype=np.intp)
        for name, given in (chosen or dict.fromkeys(scenarios.predictors)).items():
            if name not in scenarios.predictors:
                continue
            if given is not None:
                values, shown = given
                if len(shown) < 2:
                    raise ArgumentError(
                        f"variables[{name!r}] needs two or more values, to compare the others "
                        f"with the first; got {shown[0]!r}."
                    )
                baseline = values.take(every)
                for i in range(1, len(shown)):
                    text = f"{shown[i]} {sign} {shown[0]}"
                    effects.append(_Effect(name, every, [text], baseline, values.take(every + i)))
            elif scenarios.predictors[name] or (self.exponentiate and scenarios.has_levels(name)):
                effects += _level_effects(scenarios, name, sign)
            elif self.exponentiate:
                raise ArgumentError(
                    f"A ratio compares two values, and {name} is a number. Give them, as in "
                    f"variables={{{name!r}: [30, 50]}}, or name only the variables with levels."
                )
            else:
                effects.append(_Effect(name, every, ["slope"]))
        return effects

    def _sort_keys(self, formula: Ints, group: Ints, level: Ints) -> tuple[Ints, ...]:
        return group, formula, level

    def _labels(self, index: int, points: Points) -> dict[str, Labels]:
        effects, label = self.effects[index], self.labels[index]
        which = np.where(label < 0, -1, points.row % self.widest)
        starts = np.cumsum([0, *(len(effect.texts) for effect in effects)])
        texts = [text for effect in effects for text in effect.texts]
        return {
            "term": Labels(which, [effect.name for effect in effects]),
            "contrast": Labels(np.where(label < 0, -1, starts[which] + label), texts),
        }

    def _measure(
        self, index: int, response: FittedMeans, points: Points, origin: Ints | None
    ) -> dict[str, Floats]:
        scenarios, effects = self._scenarios(index, response, origin), self.effects[index]
        count = len(response.fits)
        own = np.arange(count) if origin is None else origin
        averages = (
            average
            for row in range(len(self.settings))
            for average in _averages(
                response, scenarios, effects, self._setting(row, count), own, self.scale
            )
        )
        setting, which = np.divmod(points.row, self.widest)
        which = np.where(which < len(effects), setting * len(effects) + which, -1)
        return self._picked(response, averages, points.group, which)

    def _columns(
        self, index: int, response: FittedMeans, found: dict[str, Floats], level: float
    ) -> dict[str, Floats]:
        points = self.points[index]
        df = found.get("df", test_df(response.fits)[points.group, None])
        columns = wald(found["estimate"], found["std_error"], df, level)
        if response.is_probability and not self.exponentiate:
            most = np.full(self.widest, np.inf)
            most[[i for i, e in enumerate(self.effects[index]) if e.other is not None]] = 1
            most = most[points.row % self.widest, None]
            columns |= {name: columns[name].clip(-most, most) for name in ("conf_low", "conf_high")}
        return columns


def _on_scale(averages: Floats, scale: Link) -> Floats:
    """Take averages, each followed by its gradient, to the scale on which they are subtracted."""
    if scale == IDENTITY:
        return averages
    moved = scale(averages[..., :1])
    return np.concatenate([moved, averages[..., 1:] / scale.inverse(moved).slope], axis=-1)


def _at_limits(averages: Floats, response: FittedMeans, scale: Link) -> Floats:
    """Make infinite the logarithms, among `_on_scale` averages, that run away under separation."""
    fits = response.fits
    if scale == IDENTITY or not response.uncertain or not fits.drift.any():
        return averages
    moved = averages[..., 1:] @ fits.layout.in_runs(np.nan_to_num(fits.drift)[..., None])
    limits = np.full_like(averages, np.nan)
    limits[..., :1] = np.copysign(np.inf, moved)
    return np.where(np.abs(moved) > DRIFTING, limits, averages)


def _averages(
    response: FittedMeans,
    scenarios: Scenarios,
    effects: list[_Effect],
    setting: Setting,
    own: Ints,
    scale: Link,
) -> list[Floats]:
    """Return each effect's (G, L, ...) average. `own` is each fit's group among the effects'."""
    found: dict[int, Floats] = {}
    if sloped := [i for i, effect in enumerate(effects) if effect.other is None]:
        derivatives = [derivative(scenarios, effects[i].name, setting) for i in sloped]
        slopes = response.mean_slopes(next(scenarios.rows([setting])), [d for d, _ in derivatives])
        slopes[np.transpose([flat for _, flat in derivatives])] = np.nan
        found.update(zip(sloped, slopes.swapaxes(0, 1), strict=True))
    differences = ((i, effect) for i, effect in enumerate(effects) if effect.other is not None)
    for name, run in itertools.groupby(differences, lambda pair: pair[1].name):
        places, alike = zip(*run, strict=True)
        values = [alike[0].baseline, *(effect.other for effect in alike)]
        settings = [{**setting, name: value.take(own)} for value in values]
        baseline, *others = (
            _at_limits(_on_scale(response.mean(rows), scale), response, scale)
            for rows in scenarios.rows(settings)
        )
        found.update((i, other - baseline) for i, other in zip(places, others, strict=True))
    return [found[i] for i in range(len(effects))]
