"""The bootstrap."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..api import FIT_OPTIONS, fit_model
from ..argument_types import Data, Formulas
from ..callables.fitting import CallableEstimator
from ..callables.results import CallableFits
from ..data.grouping import Grouped, group
from ..data.resampling_limits import check_memory, check_samples
from ..data.table import as_list
from ..design.subsets import filtered
from ..errors import (
    ArgumentError,
    ArgumentTypeError,
    FitError,
    check_count,
    check_options,
    generator,
    public,
)
from ..fit_arrays import Status
from ..fitting.fitted import BatchFits
from ..fitting.result_index import ResultIndex
from ..fitting.templates import filled_in
from ..formula.tokens import split
from . import bands  # noqa: F401  (registers the bands)
from .built_in_models import SolvedBootstrap
from .callable_models import CalledBootstrap, CalledReplication
from .prepare import Sampler, Step
from .random_levels import outermost_clusters
from .replication import Replication
from .result import Bootstrap
from .units import Units


def _check(prepare: Any, options: dict[str, Any]) -> None:
    check_options("bootstrap", options, [*FIT_OPTIONS, "times", "strata", "prepare", "seed"])
    if prepare is not None and not callable(prepare):
        raise ArgumentTypeError(
            f"prepare must be a function from a DataFrame to one; got {type(prepare).__name__}."
        )
    _check_estimator(options)


def _check_estimator(options: dict[str, Any]) -> None:
    """Refuse the options of `fit`, from the call or a row of formulas, that a bootstrap lacks."""
    if options.get("cov_type") is not None:
        raise ArgumentError(
            "A bootstrap's standard errors come from its replicates, so cov_type would change "
            "nothing; leave it out."
        )
    for name in ("cluster", "subset"):
        if options.get(name) is not None:
            raise ArgumentError(f"All formulas share the replicates, so give {name}= in the call.")


def _fit_prepared(sampler: Sampler, formula: Any, options: dict[str, Any]) -> ResultIndex:
    made, data = sampler.whole(options.get("errors", "record")), sampler.data
    full = fit_model(made.grouped(data, data.keys), formula, **options)
    made.explain(full)
    return full


def _full_fit(
    data: Grouped, formula: Any, draws: tuple[Any, Any, int], prepare: Any, options: dict[str, Any]
) -> tuple[ResultIndex, Sampler, Any]:
    """Fit the full data, and settle what is drawn. Return the columns of its clusters too."""
    if not data.groups.member.any():
        raise FitError("Cannot bootstrap: there are no rows.")
    strata, cluster, seed = draws
    step = None if prepare is None else Step(prepare, seed)
    if step is None:
        full = fit_model(data, formula, **options)
    else:
        units = Units.read(data, data.groups.member, *draws)
        full = _fit_prepared(Sampler(data, units, step, cluster is not None), formula, options)
    solved = full.by_formula if isinstance(full, BatchFits) else []
    for fitted in solved:
        _check_estimator(fitted.estimator.options)
    status, message = full.statuses()
    has_fit = (status != Status.FAILED).any(axis=0)
    if not has_fit.any():
        raise FitError(f"Cannot fit {full.describe(0, 0)}: {message[0, 0]}")
    if step is None:
        wanted = data.groups.keeping_groups(has_fit).member
        # A row that the fit leaves out may still teach the imputer, or serve a callable.
        learning = options.get("impute") is not None or options.get("preprocess") is not None
        if solved and not learning:
            wanted = wanted & np.any([own.design.sample.weighted.member for own in solved], axis=0)
        cluster = outermost_clusters(solved) if cluster is None else cluster
        units = Units.read(data, wanted, strata, cluster, seed)
    return full, Sampler(data, units, step, cluster is not None, has_fit), cluster


def _replicate_size(full: ResultIndex) -> int:
    """Return about how many numbers each replicate takes, while the replicates are joined."""
    if not isinstance(full, BatchFits):
        return 50 * len(full.positions)
    return 2 * sum(
        p.fits.root.size + 4 * p.fits.coef.size + 10 * len(p.fits) for p in full.by_formula
    )


def _cluster_label(strata: Any, cluster: Any, formulas: list[str]) -> Any:
    """Return the one column that labels the clusters, unless a formula reads it."""
    own = [name for name in as_list(cluster) if name not in as_list(strata)]
    words = {token.text for text in formulas for token in split(text)}
    return own[0] if len(own) == 1 and words.isdisjoint([str(own[0]), "."]) else None


def _scheme(strata: Any, cluster: Any, prepare: Any) -> str:
    rows, cells = (", ".join(map(str, as_list(names))) for names in (cluster, strata))
    drawn, within = f"clusters ({rows})" if rows else "rows", cells and f" within {cells}"
    return drawn + within + ("" if prepare is None else ", each prepared anew")


@public
def bootstrap(
    data: Data,
    formula: Formulas,
    *,
    times: int = 2000,
    strata: str | list[str] | None = None,
    cluster: str | list[str] | None = None,
    prepare: Callable[[Any], Any] | None = None,
    seed: int | np.random.Generator | None = None,
    **options: Any,
) -> Bootstrap:
    """Refit a model to samples that are drawn from the data with replacement.

    Parameters
    ----------
    data : DataFrame or DataFrameGroupBy
        Each group is resampled on its own.
    formula : str, list, dict or DataFrame
        As in `fit`. Several formulas are fitted to the same replicates.
        Terms that learn from the data, such as ``bs(x, df=4)``, learn again in each replicate.
    times : int
        The number of replicates, up to a million.
    strata : str or list of str, optional
        Draw within these columns' combinations, so that each keeps its size.
    cluster : str or list of str, optional
        Draw whole clusters instead of rows. For a mixed model, the default is its outermost
        grouping factor, and for a Cox model its strata if they outnumber their average size, as
        matched sets do. A cluster that is drawn twice counts as two. With several
        columns, a cluster is one of their combinations; these are not the multiway ones of `fit`.
    prepare : callable, optional
        A step from a DataFrame to a DataFrame, such as matching. It runs on the full data and on
        each replicate, group by group, under joblib. With `cluster`, a column ``.cluster`` tells
        apart the copies of a cluster that is drawn twice.
    seed : int or numpy.random.Generator, optional
        The same seed gives the same result for any ``n_jobs``.
    **options
        ``by``, ``model``, ``family``, ``link``, ``weights``, ``offset``, ``reference``,
        ``impute``, ``preprocess``, ``env``, ``each``, ``reml``, ``ties``, ``errors``, ``n_jobs``
        and ``progress``, as in `fit`. `model` may be a callable, such as ``smf.quantreg``.
        ``subset`` filters the data before anything is drawn or prepared.

    Returns
    -------
    Bootstrap
        `tidy` gives percentile or BCa intervals, `glance` counts the replicates by status, and
        ``.replicates`` is their batch. For a built-in model, `predictions`, the averages,
        `marginal_means`, `contrasts` and `hypothesis` give percentile intervals.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> boot = tm.bootstrap(tm.datasets.mtcars(), "mpg ~ wt", seed=1)
    >>> tm.tidy(boot)[["term", "estimate", "conf_low", "conf_high"]].round()
            term  estimate  conf_low  conf_high
    0  Intercept      37.0      33.0       42.0
    1         wt      -5.0      -7.0       -4.0
    """
    formula = filled_in(formula, options, data)
    subset = options.pop("subset", None)
    _check(prepare, options)
    check_count("times", times, 2)
    draws = strata, cluster, int(generator(seed).integers(2**63))
    grouped = group(data, options.pop("by", None), copy=True)
    grouped, times = filtered(grouped, subset, options.get("env")), int(times)
    check_samples("times", times, int(grouped.groups.sizes.sum()))
    full, sampler, cluster = _full_fit(grouped, formula, draws, prepare, options)
    remedy = "Lower times, or take fewer groups or formulas at once."
    check_memory(f"{times:,} replicates", times * _replicate_size(full), remedy)
    how = times, options.get("errors", "record"), _scheme(strata, cluster, prepare)
    if isinstance(full, BatchFits):
        return SolvedBootstrap(Replication(sampler, full), *how)
    assert isinstance(full, CallableFits)
    own = {name: value for name, value in options.items() if name != "errors"}
    estimator = CallableEstimator.from_options(full.data, full.formulas, **own)
    label = _cluster_label(strata, cluster, full.formulas)
    return CalledBootstrap(CalledReplication(sampler, full, estimator, label), *how)
