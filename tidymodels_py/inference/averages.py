"""Predictions, slopes and differences, averaged over the rows of a fit."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..adapters import as_model
from ..arrays import Floats, Ints
from ..columns import Labels
from ..design.table import Table, as_frame, is_frame
from ..design.values import Coded, Values
from ..errors import (
    ArgumentError,
    ArgumentTypeError,
    DataError,
    NotFoundError,
    listing,
    suggestion,
)
from ..model import Model
from ..stats.coefficients import test_df, wald
from ..verbs.alignment import check_same_rows
from ..verbs.dispatch import generic
from .predictions import combinations
from .questions import Cases, Question, crossed
from .responses import Response
from .scenarios import Scenarios

Setting = dict[str, Values]


def _column(model: Model, frame: pd.DataFrame, name: Any) -> Values:
    """Read values that a user gave for a column, as the data's column is read."""
    given, own = Table(frame), model.parts[0].design.table.values(str(name))
    values = given.values(str(name))
    if values.gaps is not None or values.infinite is not None:
        raise ArgumentError(f"The values for {name} must not be missing or infinite.")
    if not isinstance(own, Coded):
        return given.numbers(str(name))
    coded = values if isinstance(values, Coded) else given.coded(str(name))
    known = coded.on_levels(own.levels)
    if known.gaps is not None:
        raise DataError(
            f"{name} has no level {listing([coded.levels[coded.codes[known.gaps.argmax()]]])}; "
            f"its levels are {listing(own.levels)}."
        )
    return replace(own, codes=known.codes)


class _Averaged(Question):
    """A question about the sample with the `at` columns set to each row of `frame`."""

    def __init__(self, model: Model, at: Any) -> None:
        super().__init__(model)
        self.scenarios = [Scenarios(part) for part in model.parts]
        if model.data.borrowed:
            check_same_rows(model, model.data.table.frame, lambda column: column, factors=False)
        if not (at is None or is_frame(at) or isinstance(at, Mapping)):
            raise ArgumentTypeError(
                f"at must be a dict such as {{'x': [0, 1]}}, or a DataFrame; got {at!r}."
            )
        self.frame = as_frame(at, "at") if is_frame(at) else combinations(at or {})
        if not len(self.frame):
            raise ArgumentError("at has no rows; give at least one.")
        for name in self.frame:
            self._check_used("at", str(name), offsets=True)
        self.at = {str(name): _column(model, self.frame, name) for name in self.frame}
        for name, values in self.at.items():
            self._check_levels(name, values)

    def _check_used(self, argument: str, name: str, offsets: bool = False) -> None:
        used = dict.fromkeys(name for own in self.scenarios for name in own.predictors)
        if name not in used and not (offsets and any(s.moves_offset(name) for s in self.scenarios)):
            raise NotFoundError(
                f"{argument} names {name!r}, which is not a column that the model predicts from. "
                f"{suggestion(name, used)}"
            )

    def _check_levels(self, name: str, values: Values) -> None:
        """Raise for a level that no fit has seen."""
        users = [own for own in self.scenarios if own.predictors.get(name)]
        if not users or not all(own.only_as_levels(name) for own in users):
            return
        seen = list(dict.fromkeys(level for own in users for level in own.seen(name)))
        given = values.used() if isinstance(values, Coded) else values.arrays[0]
        if seen and (unseen := [level for level in given if level not in seen]):
            raise DataError(
                f"{name} has no level {listing(unseen[:1])} in the fitted rows, "
                f"which have {listing(seen)}."
            )

    def _setting(self, row: int, count: int) -> Setting:
        return {name: values.take(np.full(count, row)) for name, values in self.at.items()}

    def _scenarios(self, index: int, response: Response, origin: Ints | None) -> Scenarios:
        return self.scenarios[index] if origin is None else Scenarios(response.part)

    def _picked(
        self, response: Response, averages: list[Floats], group: Ints, which: Ints
    ) -> dict[str, Floats]:
        """Return the cases' values from (G, L, ...) averages, and warn of those that lack."""
        found = {}
        for name, values in response.summarise(np.stack(averages, axis=1)).items():
            found[name] = np.where((group < 0)[:, None], np.nan, values[group, which])
        lacking = np.isnan(found["estimate"][:, 0]) & ~response.fits.failed[group]
        self._report(int((lacking & (which >= 0)).sum()), response.part)
        return found


class AveragePredictions(_Averaged):
    """The average prediction under each setting."""

    why_missing = (
        "some rows cannot be predicted with those values. They have a level that their group "
        "lacks, or need a term that is aliased, or lie outside the range of a function."
    )

    def __init__(self, model: Model, at: Any = None) -> None:
        super().__init__(model, at)
        self.cases = [crossed(model.data.groups.count, len(self.frame))] * len(model.parts)
        self._arrange()

    def _measure(
        self, index: int, response: Response, cases: Cases, origin: Ints | None
    ) -> dict[str, Floats]:
        scenarios, count = self._scenarios(index, response, origin), len(response.fits)
        averages = [
            response.mean(scenarios.rows(self._setting(row, count)))
            for row in range(len(self.frame))
        ]
        return self._picked(response, averages, cases.group, cases.row)


class _Effect(NamedTuple):
    """A slope, or the difference between two values of a column, which each group has its own of.

    `label` is each group's position in `texts`, or -1 if the group has no such effect.
    """

    name: str
    label: Ints
    texts: list[str]
    baseline: Values | None = None
    other: Values | None = None


def _level_effects(scenarios: Scenarios, name: str) -> list[_Effect]:
    coded, local = scenarios.levels(name)
    table = np.broadcast_to(local.table, (scenarios.groups.count, local.table.shape[1]))
    if table.shape[1] < 2:
        table = np.pad(table, ((0, 0), (0, 1)), constant_values=-1)
    own = scenarios.table.values(name)

    def values(codes: Ints) -> Values:
        if isinstance(own, Coded):
            return replace(coded, codes=codes)
        levels = Table(pd.DataFrame({name: pd.Series(coded.levels, dtype=object)}))
        return levels.numbers(name).take(codes)

    baseline, effects, size = values(table[:, 0]), [], len(coded.levels)
    for place, codes in enumerate(table.T[1:]):
        # A group with one level keeps a row, as an aliased term does.
        alone = (codes < 0) & (table[:, 0] >= 0) & (place == 0)
        pairs, label = np.unique(
            np.where(alone, table[:, 0], codes) * size + table[:, 0], return_inverse=True
        )
        texts = [
            f"{coded.levels[a]} - {coded.levels[b]}" if a >= 0 else ""
            for a, b in (divmod(pair, size or 1) for pair in pairs.tolist())
        ]
        effects.append(
            _Effect(name, np.where((codes >= 0) | alone, label, -1), texts, baseline, values(codes))
        )
    return effects


class AverageEffects(_Averaged):
    """The average slope of each numeric variable, and each level's difference from the baseline."""

    why_missing = (
        "the fit cannot estimate those effects. The variable is constant or aliased, or a "
        "combination of levels has no rows, or it has no slope, as with cut(x), or sqrt(x) at 0. "
        "For the difference between two values, pass variables={'x': [a, b]}."
    )

    def __init__(self, model: Model, variables: Any = None, at: Any = None) -> None:
        super().__init__(model, at)
        chosen = self._read_variables(variables)
        self.effects = [self._effects(own, chosen) for own in self.scenarios]
        if not model.is_batch and not self.effects[0]:
            raise ArgumentError(
                f"{model.parts[0].design.formula!r} has no predictors, so there are no effects."
            )
        self.settings, self.cases, self.labels = self.frame, [], []
        widest = max(map(len, self.effects)) + 1
        for part, effects in zip(model.parts, self.effects, strict=True):
            label = np.full((len(part.fits), widest), -1)
            for i, effect in enumerate(effects):
                label[:, i] = effect.label
            label[part.fits.failed] = -1
            listed = label >= 0
            listed[:, -1] = ~listed.any(axis=1)  # no fit is lost
            group, row = np.nonzero(np.tile(listed, len(self.settings)))
            self.cases.append(Cases(group, row))
            self.labels.append(label[group, row % widest])
        self.widest = widest
        self.frame = self.settings.take(np.repeat(np.arange(len(self.settings)), widest))
        self._arrange()

    def _read_variables(self, variables: Any) -> dict[str, tuple[Values, list[Any]] | None] | None:
        if variables is None:
            return None
        if isinstance(variables, str) or not isinstance(variables, Iterable):
            variables = [variables]
        wanted = variables if isinstance(variables, Mapping) else dict.fromkeys(map(str, variables))
        if not wanted:
            raise ArgumentError("variables is empty; name at least one, or leave it out.")
        chosen: dict[str, tuple[Values, list[Any]] | None] = {}
        for key, given in wanted.items():
            self._check_used("variables", name := str(key))
            chosen[name] = None
            if given is not None:
                frame = combinations({name: given})
                if len(frame) < 2:
                    raise ArgumentError(
                        f"variables[{name!r}] needs two or more values, to compare the others "
                        f"with the first; got {given!r}."
                    )
                values = _column(self.model, frame, name)
                self._check_levels(name, values)
                chosen[name] = values, frame[name].tolist()
        return chosen

    def _effects(self, scenarios: Scenarios, chosen: Any) -> list[_Effect]:
        effects, every = [], np.zeros(scenarios.groups.count, dtype=np.intp)
        for name, given in (chosen or dict.fromkeys(scenarios.predictors)).items():
            if name not in scenarios.predictors:
                continue
            if given is not None:
                values, shown = given
                baseline = values.take(every)
                effects += [
                    _Effect(
                        name, every, [f"{shown[i]} - {shown[0]}"], baseline, values.take(every + i)
                    )
                    for i in range(1, len(shown))
                ]
            elif scenarios.predictors[name]:
                effects += _level_effects(scenarios, name)
            else:
                effects.append(_Effect(name, every, ["slope"]))
        return effects

    def _sort_keys(self, part: Ints, group: Ints, level: Ints) -> tuple[Ints, ...]:
        return group, part, level

    def _labels(self, index: int, cases: Cases) -> dict[str, Labels]:
        effects, label = self.effects[index], self.labels[index]
        which = np.where(label < 0, -1, cases.row % self.widest)
        starts = np.cumsum([0, *(len(effect.texts) for effect in effects)])
        texts = [text for effect in effects for text in effect.texts]
        return {
            "term": Labels(which, [effect.name for effect in effects]),
            "contrast": Labels(np.where(label < 0, -1, starts[which] + label), texts),
        }

    def _measure(
        self, index: int, response: Response, cases: Cases, origin: Ints | None
    ) -> dict[str, Floats]:
        scenarios, effects = self._scenarios(index, response, origin), self.effects[index]
        count, averages = len(response.fits), []
        own = np.arange(count) if origin is None else origin
        for row in range(len(self.settings)):
            averages += _averages(response, scenarios, effects, self._setting(row, count), own)
        averages.append(response.nothing())
        setting, which = np.divmod(cases.row, self.widest)
        which = np.where(which < len(effects), setting * len(effects) + which, -1)
        return self._picked(response, averages, cases.group, which)

    def _columns(
        self, index: int, response: Response, found: dict[str, Floats], level: float
    ) -> dict[str, Floats]:
        cases = self.cases[index]
        df = test_df(response.fits)[cases.group, None]
        columns = wald(found["estimate"], found["std_error"], df, level)
        if response.is_probability:
            most = np.full(self.widest, np.inf)
            most[[i for i, e in enumerate(self.effects[index]) if e.other is not None]] = 1
            most = most[cases.row % self.widest, None]
            columns |= {name: columns[name].clip(-most, most) for name in ("conf_low", "conf_high")}
        return columns


def _averages(
    response: Response, scenarios: Scenarios, effects: list[_Effect], setting: Setting, own: Ints
) -> list[Floats]:
    """Return each effect's (G, L, ...) average. `own` is each fit's group among the effects'."""
    found: dict[int, Floats] = {}
    if sloped := [i for i, effect in enumerate(effects) if effect.other is None]:
        derivatives = [scenarios.derivative(effects[i].name, setting) for i in sloped]
        slopes = response.mean_slopes(scenarios.rows(setting), [d for d, _ in derivatives])
        slopes[np.transpose([flat for _, flat in derivatives])] = np.nan
        found.update(zip(sloped, slopes.swapaxes(0, 1), strict=True))

    def mean(name: str, values: Values) -> Floats:
        return response.mean(scenarios.rows(setting | {name: values.take(own)}))

    baselines: dict[str, Floats] = {}
    for i, (name, _, _, baseline, other) in enumerate(effects):
        if baseline is not None and other is not None:
            if name not in baselines:
                baselines[name] = mean(name, baseline)
            found[i] = mean(name, other) - baselines[name]
    return [found[i] for i in range(len(effects))]


@generic
def average_predictions(model: Any, at: Any = None, *, conf_level: float = 0.95) -> pd.DataFrame:
    """Return the average prediction over the fitted rows, with some columns set to given values.

    Every other column keeps each row's own value, and the average uses the fit's weights.
    Standard errors are by the delta method, and take the rows as given.

    Parameters
    ----------
    model : statsmodels result, Fit, Batch or bootstrap
        A batch averages within each group. A bootstrap gives percentile intervals.
    at : dict or DataFrame, optional
        Each column's values, which are crossed; or a table with one setting a row.
    conf_level : float
        The intervals' level. They are symmetric on the scale of the link, as in `predictions`.

    Returns
    -------
    DataFrame
        The columns of `at`, then ``[y_level] estimate std_error conf_low conf_high``.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> model = tm.fit(tm.datasets.titanic(), "Survived ~ Sex * Age", family="binomial")
    >>> tm.average_predictions(model, at={"Sex": ["female", "male"]}).round(3)
          Sex  estimate  std_error  conf_low  conf_high
    0  female     0.761      0.026     0.706      0.808
    1    male     0.209      0.019     0.174      0.249
    """
    return AveragePredictions(as_model(model, "average_predictions"), at).table(conf_level)


@generic
def average_effects(
    model: Any, variables: Any = None, *, at: Any = None, conf_level: float = 0.95
) -> pd.DataFrame:
    """Return each variable's average effect on the outcome's scale.

    A numeric column gets its average slope, through every term that uses it: logarithms,
    polynomials, splines and interactions. A text, categorical or boolean column, or one in
    ``factor()``, gets each level's average difference from the baseline: for a probability, the
    risk difference. The average is over the fitted rows, with the fit's weights.

    Parameters
    ----------
    model : statsmodels result, Fit, Batch or bootstrap
        A batch averages within each group. A bootstrap gives percentile intervals.
    variables : str, list or dict, optional
        The columns; by default all predictors. A dict gives values to compare with the first of
        them, as in ``{"age": [20, 60], "treated": [0, 1]}``; None keeps a column's usual effect.
    at : dict or DataFrame, optional
        Other columns' values at which to take the effects, as in `average_predictions`.
    conf_level : float
        The intervals' level. That of a difference of probabilities stays inside [-1, 1].

    Returns
    -------
    DataFrame
        The columns of `at`, then ``[y_level] term contrast estimate std_error statistic p_value
        conf_low conf_high``. `contrast` is ``slope``, or a difference such as ``male - female``.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> model = tm.fit(tm.datasets.titanic(), "Survived ~ Sex * Age", family="binomial")
    >>> tm.average_effects(model)[["term", "contrast", "estimate", "std_error"]].round(4)
      term       contrast  estimate  std_error
    0  Sex  male - female   -0.5522     0.0324
    1  Age          slope   -0.0009     0.0011
    """
    return AverageEffects(as_model(model, "average_effects"), variables, at).table(conf_level)
