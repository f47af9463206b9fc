"""The bootstrap."""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..batch import FIT_OPTIONS, fit_model
from ..design.grouping import Grouped, group
from ..errors import (
    ArgumentError,
    ArgumentTypeError,
    DataWarning,
    FitError,
    FitWarning,
    FormulaError,
    check_count,
    check_options,
    held_warnings,
    public,
    warn,
)
from ..fits import Fits, Status
from ..fitting import make_designs
from ..formula.parser import Parser
from ..model import Model
from . import bands  # noqa: F401  (registers the bands)
from .bootstrapped import Bootstrap
from .preparing import Prepared, Step, given_frame
from .replicate_values import Reader
from .replication import Answer, Replication, Run
from .same_levels import SameLevels
from .units import Units


class _Kept(NamedTuple):
    """What is kept of a run of replicates."""

    fits: list[Fits]
    values: list[Floats]
    classes: Ints | None
    warned: list[str]


def _check(formula: Any, prepare: Any, options: dict[str, Any]) -> None:
    check_options("bootstrap", options, [*FIT_OPTIONS, "times", "strata", "prepare", "seed"])
    if not isinstance(formula, str):
        raise ArgumentTypeError(f"formula must be one text, such as 'y ~ x'; got {formula!r}.")
    if prepare is not None and not callable(prepare):
        raise ArgumentTypeError(
            f"prepare must be a function from a DataFrame to one; got {type(prepare).__name__}."
        )
    if callable(options.get("model")):
        raise ArgumentError("bootstrap() refits the built-in models only, not a callable.")
    if options.get("cov_type") is not None:
        raise ArgumentError("A bootstrap's standard errors come from its replicates, not cov_type.")


def _prepared(data: Grouped, step: Step, units: Units, clustered: bool, errors: str) -> Prepared:
    """Run the step on each group of the full data."""
    made, unit = Prepared(data.groups.count), np.zeros(data.table.rows, dtype=np.intp)
    unit[units.rows] = units.of_row + 1
    for position in range(made.count):
        rows = data.groups.rows(position)
        frame = given_frame(data, rows, unit[rows] if clustered else None, False)
        made.add(position, step, frame, 0, position)
    if made.errors and (not made.frames or errors == "raise"):
        raise next(iter(made.errors.values()))
    for position, message in (made.warned | made.reasons()).items():
        where = f" where {data.describe(position)}" if data.has_keys else ""
        warn(DataWarning, f"In the full data{where}: {message}")
    return made


def _terms_learn(full: Model, formula: str) -> bool:
    """Return whether a term learns from the rows, and refuse one that depends on their order."""
    table = full.parts[0].design.table
    try:
        parsed = Parser(table.names, full.data.not_in_dot).parse(formula)
    except KeyError:  # a column that preprocess makes
        return True
    variables = [parsed.outcome, *parsed.right.variables, *parsed.right.offsets]
    learning = [variable for variable in variables if variable.learns]
    if ordered := [variable.label for variable in learning if variable.program.in_order]:
        raise FormulaError(
            f"{ordered[0]} depends on the order of the rows, which a replicate does not keep. "
            "Make it a column first."
        )
    return bool(learning)


def _replication(
    data: Grouped, formula: str, draws: tuple[Any, Any, int], prepare: Any, options: dict[str, Any]
) -> Replication:
    """Fit the full data, and settle what is drawn."""
    step, clustered = None if prepare is None else Step(prepare, draws[2]), draws[1] is not None
    if not data.groups.member.any():
        raise FitError(f"Cannot bootstrap {formula!r}: there are no rows.")
    if step is None:
        full = fit_model(data, formula, **options)
    else:
        units = Units.read(data, data.groups.member, *draws)
        made = _prepared(data, step, units, clustered, options.get("errors", "record"))
        full = fit_model(made.grouped(data, data.keys), formula, **options)
        for part in full.parts:
            part.fits.message[list(made.errors)] = list(made.reasons().values())
    spec, levels, fitted = full.source, SameLevels(), ~full.parts[0].fits.failed
    if not fitted.any():
        raise FitError(f"Cannot fit {full.describe(0, 0)}: {full.parts[0].fits.message[0]}")
    with held_warnings():
        make_designs(full.data, [formula], spec, designer=levels.designer)
        changes = spec.impute is not None or spec.preprocess is not None
        learns = _terms_learn(full, formula) or changes
    if step is None:
        # A row that the fit leaves out may still teach the imputer.
        source = data.groups if changes else full.parts[0].design.sample.weighted
        wanted: Bools = source.keeping_groups(fitted).member
        units = Units.read(data, wanted, *draws)
    return Replication(data, units, full, levels.known, step, clustered, learns)


def _failed(full: Model, answer: Answer) -> _Kept:
    """Stand in for replicates that could not be fitted at all."""
    count = len(answer.numbers)
    ids = np.tile(np.arange(full.data.groups.count), count)
    fits = [part.fits.take(ids) for part in full.parts]
    for own in fits:
        own.fail(np.ones(len(ids), dtype=bool), answer.reason)
    values = [own.coef.reshape(count, *full.parts[0].fits.coef.shape) for own in fits]
    local = full.parts[0].design.outcome.local
    return _Kept(fits, values, None if local is None else local.table[ids % len(local.table)], [])


def _replicate(replication: Replication, times: int, errors: str) -> _Kept:
    full = replication.full
    readers, fitted = [Reader(part) for part in full.parts], ~full.parts[0].fits.failed

    def measure(run: Run) -> _Kept:
        values = [reader.values(part) for reader, part in zip(readers, run.parts, strict=True)]
        local, count = run.parts[0].design.outcome.local, run.data.groups.count
        classes = None if local is None else local.table[np.arange(count) % len(local.table)]
        return _Kept([part.fits for part in run.parts], values, classes, run.warned)

    runs: list[_Kept] = []
    for answer in replication.map(replication.runs(times), measure):
        runs.append(_failed(full, answer) if answer.value is None else answer.value)
        for own in runs[-1].fits if errors == "raise" else ():
            if (lost := own.failed & np.tile(fitted, len(answer.numbers))).any():
                number = answer.numbers[lost.argmax() // len(fitted)] + 1
                raise FitError(f"Cannot fit replicate {number}: {own.message[lost.argmax()]}")
    fits, values, classes, warned = zip(*runs, strict=True)
    return _Kept(
        [Fits.stack(part) for part in zip(*fits, strict=True)],
        [np.concatenate(part) for part in zip(*values, strict=True)],
        None if classes[0] is None else np.concatenate(classes),
        [message for run in warned for message in run],
    )


def _report(boot: Bootstrap, warned: list[str]) -> None:
    status = np.concatenate([fits.status for fits in boot.fits])
    if status.any():
        messages = np.concatenate([fits.message for fits in boot.fits])[status == status.max()]
        reason = Counter(messages).most_common(1)[0][0]
        if (status == Status.FAILED).all():
            raise FitError(f"No replicate could be fitted: {reason}")
        warn(FitWarning, f"The replicates are {boot.statuses()}; see glance(). Gravest: {reason}")
    if warned:
        warn(DataWarning, f"prepare warned in {len(warned):,} replicates. The first: {warned[0]}")


def _scheme(strata: Any, cluster: Any, prepare: Any) -> str:
    def named(columns: Any) -> str:
        return ", ".join(map(str, columns)) if isinstance(columns, list | tuple) else str(columns)

    drawn = "rows" if cluster is None else f"clusters ({named(cluster)})"
    within = "" if strata is None else f" within {named(strata)}"
    return drawn + within + ("" if prepare is None else ", each prepared anew")


@public
def bootstrap(
    data: Any,
    formula: str,
    *,
    times: int = 2000,
    strata: str | list[str] | None = None,
    cluster: str | list[str] | None = None,
    prepare: Callable[[Any], Any] | None = None,
    seed: Any = None,
    **options: Any,
) -> Bootstrap:
    """Refit a model to samples that are drawn from the data with replacement.

    Parameters
    ----------
    data : DataFrame or DataFrameGroupBy
        Each group is resampled on its own.
    formula : str
        Terms that learn from the data, such as ``bs(x, df=4)``, learn again in each replicate.
    times : int
        The number of replicates.
    strata : str or list of str, optional
        Draw within these columns' combinations, so that each keeps its size.
    cluster : str or list of str, optional
        Draw whole clusters instead of rows.
    prepare : callable, optional
        A step from a DataFrame to a DataFrame, such as matching. It runs on the full data and on
        each replicate, group by group, under joblib. With `cluster`, a column ``.cluster`` tells
        apart the copies of a cluster that is drawn twice.
    seed : int or numpy.random.Generator, optional
        The same seed gives the same result for any ``n_jobs``.
    **options
        ``by``, ``model``, ``family``, ``weights``, ``offset``, ``reference``, ``impute``,
        ``preprocess``, ``errors``, ``n_jobs`` and ``progress``, as in `fit`.

    Returns
    -------
    Bootstrap
        `tidy` gives percentile or BCa intervals, `glance` counts the replicates by status, and
        ``.replicates`` is their batch. `predictions`, `average_predictions` and `average_effects`
        give percentile bands.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> boot = tm.bootstrap(tm.datasets.mtcars(), "mpg ~ wt", seed=1)
    >>> tm.tidy(boot)[["term", "estimate", "conf_low", "conf_high"]].round()
            term  estimate  conf_low  conf_high
    0  Intercept      37.0      33.0       42.0
    1         wt      -5.0      -7.0       -4.0
    """
    _check(formula, prepare, options)
    check_count("times", times, 2)
    if seed is not None and not isinstance(seed, np.random.Generator):
        check_count("seed", seed, 0)
    draws = strata, cluster, int(np.random.default_rng(seed).integers(2**63))
    grouped = group(data, options.pop("by", None), copy=True)
    replication = _replication(grouped, formula, draws, prepare, options)
    kept = _replicate(replication, int(times), options.get("errors", "record"))
    boot = Bootstrap(replication, *kept[:3], _scheme(strata, cluster, prepare))
    _report(boot, kept.warned)
    return boot
