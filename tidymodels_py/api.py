"""`fit` and `batch_fit`."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Mapping
from datetime import timedelta
from typing import Any

import pandas as pd

from .argument_types import ColumnNames, Data, Formulas
from .data.grouping import Grouped, group
from .data.prepared_frames import warn_of_stacked_copies, warn_of_unused_weights
from .data.table import as_list, column_names, library_of
from .data.used_columns import narrowed
from .errors import ArgumentError, check_choice, check_options, public
from .fitting.fitted import BatchFits, outcomes_on_different_rows
from .fitting.result_index import ResultIndex
from .fitting.specifications import (
    OPTION_COLUMNS,
    Specifications,
    read_formulas,
    refuse_option_columns,
)
from .fitting.templates import Templates, filled_in
from .formula.tokens import quote
from .models import TYPE_OPTIONS
from .models.base import ModelType
from .results import Batch, Fit, wrapped
from .verbs.by_name import VERBS
from .verbs.dispatch import options_of


def built_in_model(
    data: Grouped, models: Specifications, errors: str, several: bool, common_rows: bool = False
) -> BatchFits:
    """Fit the models, and report on them. With `common_rows`, on the rows complete for all."""
    by_formula, estimator = models.fit(data, common_rows), models.estimators[0]
    several = several or estimator.model_type.splits_levels or bool(estimator.outcomes)
    labels = models.result_labels(by_formula) if several else None
    model = BatchFits(by_formula, data, labels, estimator.n_jobs, estimator.progress)
    model.uneven = outcomes_on_different_rows(by_formula)
    model.report(errors)
    return model


def fit_model(
    data: Any,
    formulas: Any,
    *,
    by: Any = None,
    errors: str = "record",
    as_batch: bool = False,
    copy: bool = True,
    window: Any = None,
    min_rows: int | None = None,
    each: Any = None,
    **options: Any,
) -> ResultIndex:
    """Do the work of `fit`, for callers inside the package.

    `copy` can be False if the model is used at once.
    """
    check_choice("errors", errors, ["record", "raise"])
    grouped = group(data, by, copy)
    warn_of_stacked_copies(grouped, options.get("subset"))
    warn_of_unused_weights(grouped, options)
    templates = None if each is None else Templates.read(formulas, each, grouped.table.names)
    labels = read_formulas(formulas) if templates is None else templates.expanded()
    if window is not None:
        from .windows.fitting import fit_windows

        return fit_windows(grouped, labels, window, min_rows, errors, **options)
    if min_rows is not None:
        raise ArgumentError("min_rows needs a window, such as window=60.")
    several = as_batch or grouped.has_keys or each is not None or not isinstance(formulas, str)
    if callable(options.get("model")):
        from .callables.fitting import fit_callable

        refuse_option_columns(labels, grouped)
        return fit_callable(grouped, labels, several, errors, **options)
    if templates is not None:
        from .screens.fitting import fit_screen

        if (screen := fit_screen(grouped, templates, labels, errors, **options)) is not None:
            return screen
    return built_in_model(grouped, Specifications.read(labels, grouped, **options), errors, several)


@public
def fit(
    data: Data,
    formulas: Formulas,
    *,
    by: ColumnNames = None,
    each: Mapping[str, Iterable[Hashable]] | None = None,
    model: str | ModelType | Callable[..., Any] | None = None,
    family: Any = None,
    link: Any = None,
    weights: str | None = None,
    offset: str | None = None,
    subset: str | None = None,
    reference: Hashable = None,
    cov_type: str | None = None,
    cluster: str | list[str] | None = None,
    lags: int | None = None,
    order: str | None = None,
    window: int | str | timedelta | pd.DateOffset | None = None,
    min_rows: int | None = None,
    impute: Mapping[str, Any] | str | None = None,
    preprocess: Any = None,
    env: Mapping[str, Any] | None = None,
    errors: str = "record",
    n_jobs: int | None = -1,
    progress: bool | None = None,
    **model_options: Any,
) -> Fit | Batch:
    """Fit one model, or every formula in every group.

    Parameters
    ----------
    data : DataFrame or DataFrameGroupBy
        Polars frames and PyArrow tables serve too. A groupby's own ``sort`` and ``dropna`` hold.
    formulas : str, list, dict or DataFrame
        A dict's keys become a ``name`` column. A DataFrame needs a ``formula`` column, and its
        other columns are carried along. Those named `model`, `family`, `link`, `weights`,
        `offset`, `subset`, `cov_type` or `cluster` give that option row by row; a gap means the
        call's own. A formula is code, and must be trusted.
    by : str or list of str, optional
        Columns to group by. Keys are sorted, and a missing key is a group.
    each : dict, optional
        Columns for the slots of a template, as in ``"{y} ~ {x} + age"`` with
        ``{"y": [...], "x": [...]}``. There is a fit for each combination, the first key changing
        slowest, and each has its own complete rows. The names are never evaluated.
    model : str, ModelType or callable, optional
        By default least squares, or a GLM if there is a `family`. The formula picks absorbed
        effects (``y ~ x | firm``), instruments (``y ~ w | x ~ z``), a mixed model
        (``y ~ x + (1 | g)``) or a Cox model (``Surv(time, event) ~ x``). ``"mnlogit"`` is
        multinomial, ``"ordinal"`` proportional odds, ``"one_vs_rest"`` a batch of one binomial
        model a level, and ``"firth"`` penalised logistic regression. A callable
        ``(formula, data)``, such as ``smf.quantreg``, returns a model to ``.fit()`` or a finished
        result. It takes none of the options from `family` to `preprocess`.
    family : str or statsmodels family, optional
        ``"gaussian"``, ``"binomial"``, ``"poisson"``, ``"gamma"``, ``"inverse_gaussian"``,
        ``"quasibinomial"``, ``"quasipoisson"``, ``"negative_binomial"``, or a statsmodels family.
    link : str or statsmodels link, optional
        For a `family` or an ordinal model: ``"logit"``, ``"probit"``, ``"cloglog"``, ``"loglog"``,
        ``"cauchit"``, ``"log"``, ``"identity"``, ``"inverse"``, ``"sqrt"`` or ``"1/mu^2"``.
    weights, offset : str, optional
        Column names. Weights mean what they do in R.
    subset : str, optional
        A condition, such as ``"age >= 18"``. Only the rows that meet it are fitted.
    reference : optional
        The outcome's baseline level; by default the first.
    cov_type : {"HC0", "HC1", "HC2", "HC3", "HAC"}, optional
        A sandwich covariance, as in R's sandwich package. ``"HAC"`` is Newey and West's.
    cluster : str or list of str, optional
        The column to cluster the covariance by, or up to four for multiway clusters.
    lags : int, optional
        For ``"HAC"``: over how many rows the errors may be correlated.
    order : str, optional
        The column that puts each group's rows in order. A `window` needs it; ``"HAC"`` without it
        takes the rows as they come.
    window : int, str, timedelta or DateOffset, optional
        Fit at each value of `order`, in each group: to so many rows up to there, to a span of time
        such as ``"365D"``, or with ``"expanding"`` to all rows so far. `order` is the last key.
    min_rows : int, optional
        A window with fewer rows is left out. By default `window` if that is a number, and else 1.
    impute : dict or str, optional
        How to fill gaps, such as ``{"Age": "mean"}``, or ``"median"`` for every predictor. It is
        learned from the training rows and applied to ``newdata`` too. For standard errors that
        allow for the gaps, use `tidymodels_py.impute` and `pool` instead.
    preprocess : scikit-learn transformer, optional
        Learned and applied in the same way.
    env : dict, optional
        The functions and constants that formulas may name; by default those of the calling scope.
    errors : {"record", "raise"}
        Whether a fit of a batch that fails gets a status or stops the call.
    n_jobs : int
        The number of threads, or of processes for a callable model; -1 is one a core.
    progress : bool, optional
        By default a bar shows after two seconds in a terminal or notebook.
    **model_options
        ``reml=False`` fits a mixed model by maximum likelihood, and ``ties="breslow"`` gives a Cox
        model Breslow's likelihood in place of Efron's. Each applies to the formulas of its type.

    Returns
    -------
    Fit or Batch
        A `Fit` for one formula and outcome on ungrouped data, else a `Batch`.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> model = tm.fit(tm.datasets.mtcars(), "am ~ wt", family="binomial")
    >>> model.tidy(conf_int=True)[["term", "estimate", "conf_low", "conf_high"]].round(3)
            term  estimate  conf_low  conf_high
    0  Intercept    12.040     5.212     23.629
    1         wt    -4.024    -7.699     -1.833
    """
    options = {name: value for name, value in locals().items() if name in _ALL_OPTIONS}
    check_options("fit", model_options, _ALL_OPTIONS)
    return wrapped(fit_model(data, formulas, **options, **model_options))


_WINDOW_OPTIONS = ("window", "min_rows")
_ALL_OPTIONS = [*options_of(fit)[1:], *TYPE_OPTIONS]
#: The options that the functions which fit for themselves, such as `bootstrap`, take as well.
FIT_OPTIONS = [name for name in _ALL_OPTIONS if name not in (*_WINDOW_OPTIONS, "each")]
_VERB_OPTIONS = {name: options_of(verb) for name, verb in VERBS.items()}


def _pop_verb_options(output: str, options: dict[str, Any]) -> dict[str, Any]:
    """Take a verb's options out of `options`, and raise if another verb's are left."""
    own = {name: options.pop(name) for name in _VERB_OPTIONS[output] if name in options}
    for verb, names in _VERB_OPTIONS.items():
        if stray := [name for name in names if name in options]:
            raise ArgumentError(f"{stray[0]} is an option of output={verb!r}, not of {output!r}.")
    return own


def _narrowed(data: Any, labels: pd.DataFrame, options: dict[str, Any]) -> Any:
    """Return just the columns of a Polars or PyArrow table that a call uses."""
    if any(name in labels for name in OPTION_COLUMNS):  # they are told by all columns
        return data
    if options.get("each") is None:
        return narrowed(data, labels["formula"].tolist(), options)
    templates = Templates.read(labels, options["each"], column_names(data))
    options["each"] = templates.each  # an iterator of names can be read only once
    named = itertools.chain(as_list(options.get("by")), *templates.each.values())
    first = [quote(str(names[0])) for names in templates.each.values()]
    texts = [pattern.format(*first) for pattern in templates.patterns]
    return narrowed(data, texts, options | {"by": list(named)})


@public
def batch_fit(
    data: Data, formulas: Formulas, *, output: str = "glance", **options: Any
) -> pd.DataFrame:
    """Fit every formula in every group, and return one table.

    Parameters
    ----------
    data, formulas
        As in `fit`. With a Dask frame as `data`, the result is a lazy Dask frame.
    output : {"glance", "tidy", "augment"}
        The verb to apply.
    **options
        Those of `fit` and of the verb.

    Returns
    -------
    DataFrame
        The keys, ``formula``, the verb's columns, ``fit_status`` and ``fit_message``; by group and
        then formula, or for ``augment`` by formula and then row. A fit that fails keeps a row.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> table = tm.datasets.mtcars().groupby("cyl").pipe(tm.batch_fit, "mpg ~ wt")
    >>> table[["cyl", "formula", "r_squared", "fit_status"]].round(3)
       cyl   formula  r_squared fit_status
    0    4  mpg ~ wt      0.509         ok
    1    6  mpg ~ wt      0.465         ok
    2    8  mpg ~ wt      0.423         ok
    """
    check_choice("output", output, VERBS)
    for_verb = _pop_verb_options(output, options)
    check_options("batch_fit", options, [*_ALL_OPTIONS, *_VERB_OPTIONS[output]])
    check_choice("errors", options.get("errors", "record"), ["record", "raise"])
    windows = {name: options.pop(name, None) for name in _WINDOW_OPTIONS}
    if any(value is not None for value in windows.values()):
        if library_of(data) == "dask":
            raise ArgumentError("window does not take a Dask frame; call .compute() first.")
        return VERBS[output](
            fit_model(data, formulas, copy=False, **windows, **options), **for_verb
        )
    if library_of(data) == "dask" or callable(options.get("model")) or output == "augment":
        formulas = filled_in(formulas, options, data)
    if library_of(data) == "dask":
        from .dask_frames.graph import lazy_table

        return lazy_table(data, read_formulas(formulas), output, for_verb, **options)
    if callable(options.get("model")):
        from .callables.fitting import callable_table

        labels, grouped = read_formulas(formulas), group(data, options.pop("by", None))
        refuse_option_columns(labels, grouped)
        return callable_table(grouped, labels, output, for_verb, **options)
    if output != "augment" and library_of(data) != "pandas":
        formulas = read_formulas(formulas)
        data = _narrowed(data, formulas, options)
    return VERBS[output](
        fit_model(data, formulas, as_batch=True, copy=False, **options), **for_verb
    )
