"""One row for each coefficient."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..adapters import Adapter, adapted
from ..arrays import Floats, Ints
from ..data.table import check_columns
from ..errors import (
    ArgumentError,
    FitWarning,
    check_choice,
    check_fraction,
    warn,
)
from ..fit_arrays import FitArrays, Status
from ..fitting.fitted import BatchFits, FormulaFits, model_types
from ..fitting.result_index import ResultIndex, TableRows
from ..solvers.constrained import constrained_fits
from ..solvers.profile import profile_limits
from ..stats import adjust
from ..stats.coefficients import coefficient_df, dispersion, standard_errors, wald
from ..stats.distributions import critical_value, two_sided_p
from ..tables.columns import Labels
from ..tables.roles import WINDOW, with_roles
from .dispatch import generic
from .own_tables import own_table
from .random_effects import with_random_effects
from .ratios import exponentiate_columns, never_ratios, recorded
from .reference_rows import with_reference_rows

_LEVEL = r"\[T\..*?\](?=:|$)"


def coefficient_rows(
    model: BatchFits, fits: FitArrays, formula: Ints, group: Ints, values: dict[str, Floats]
) -> TableRows:
    """Lay (G, K) values out as one row a coefficient. A failed fit keeps one row of NaN."""
    term = np.where(fits.failed[:, None], -1, fits.term)
    listed, level = term >= 0, fits.level
    if not term.shape[1]:
        term, listed = np.full((len(fits), 1), -1), np.zeros((len(fits), 1), dtype=bool)
        values, level = dict.fromkeys(values, term * np.nan), None if level is None else term
    if model.is_batch:
        listed[:, 0] |= ~listed.any(axis=1)
    first = model.by_formula[0]  # only a single fit has an order or a level to show
    cells: Any = slice(None)  # a full table needs no gathering
    if first.order is not None:
        cells = first.order[listed[0, first.order]]
    elif not listed.all():
        cells = np.flatnonzero(listed)

    def laid_out(array: Any) -> Any:
        return np.broadcast_to(array, term.shape).ravel()[cells]

    columns: dict[str, Any] = {}
    if level is not None:
        columns["y_level"] = Labels(laid_out(np.where(term < 0, -1, level)), fits.levels)
    elif first.y_level is not None and not model.is_batch:
        columns["y_level"] = Labels(laid_out(0), [first.y_level])
    columns["term"] = Labels(term.ravel()[cells], fits.names)
    columns.update({name: value.ravel()[cells] for name, value in values.items()})
    if fits.layout.auxiliary.any():
        kind = laid_out(np.where(term < 0, -1, fits.layout.auxiliary))
        columns["coef_type"] = Labels(kind, ["coefficient", "scale"])
    formula, group = (ids.repeat(term.shape[1])[cells] for ids in (formula, group))
    return TableRows(formula, group, columns)


def _families(table: pd.DataFrame, fit_columns: Sequence[Any]) -> Ints | None:
    """Number the families of tests: each term that all formulas have, and the rest together."""
    if "term" not in table or all(table[name].nunique(dropna=False) < 2 for name in fit_columns):
        return None
    term, names = pd.factorize(table["term"])
    # A factor counts as being there even if a formula's rows lack one of its levels.
    variable = pd.factorize(pd.Index(names).astype(str).str.replace(_LEVEL, "", regex=True))[0]
    formula, listed = pd.factorize(table["formula"])[0], term >= 0
    having = pd.Series(formula[listed]).groupby(variable[term[listed]]).nunique().to_numpy()
    shared = np.append(having[variable] == len(np.unique(formula[listed])), False)[term]
    if "y_level" in table and "y_level" not in fit_columns:
        term = term + len(names) * (pd.factorize(table["y_level"])[0] + 1)
    return np.where(shared, term + 1, 0)


def finish_coefficients(
    table: pd.DataFrame,
    exponentiate: bool,
    p_adjust: str | None = None,
    p_adjust_by: Any = None,
    fit_columns: Sequence[Any] = (),
) -> pd.DataFrame:
    """Apply the options of `tidy` that work on the finished table.

    `fit_columns` are the keys and labels that tell a batch's fits apart.
    """
    if exponentiate:
        exponentiate_columns(table, but=never_ratios(table))
    if p_adjust is None:
        if p_adjust_by is not None:
            raise ArgumentError("p_adjust_by needs a method, such as p_adjust='holm'.")
        return table
    if "p_value" not in table:
        raise ArgumentError("p_adjust needs the column p_value, which this table lacks.")
    if "p_adjusted" in table:
        raise ArgumentError("Some of these p-values are adjusted already; leave p_adjust out.")
    family = None
    if p_adjust_by is not None:
        keys = list(p_adjust_by) if isinstance(p_adjust_by, list | tuple) else [p_adjust_by]
        check_columns(table, "p_adjust_by", keys)
        if keys:
            family = table.groupby(keys, dropna=False, observed=True).ngroup().to_numpy()
    else:
        family = _families(table, fit_columns)
    place = table.columns.get_loc("conf_high" if "conf_high" in table else "p_value") + 1
    adjusted = adjust.adjusted(table["p_value"].to_numpy(), p_adjust, family)
    table.insert(place, "p_adjusted", adjusted)
    return table


def uses_profile(fits: FitArrays, conf_method: str | None) -> bool:
    """Return whether the intervals come from the profile likelihood."""
    if conf_method == "profile" and fits.cov_type != "classical":
        raise ArgumentError(
            f"conf_method='profile' would ignore the {fits.cov_type} covariance; use 'wald'."
        )
    if conf_method == "profile" and not fits.model_type.can_profile:
        raise ArgumentError(
            f"A {fits.model_type} has no profile intervals; use conf_method='wald'."
        )
    if conf_method is None:
        return fits.model_type.profiles_by_default and not fits.is_robust
    # For a linear model, the t interval is the profile interval.
    return conf_method == "profile" and not fits.model_type.has_quadratic_deviance


def reads_rows(model: BatchFits, options: Mapping[str, Any], same_terms: bool = False) -> bool:
    """Return whether `tidy` with these options needs more of the fits than their estimates.

    Variances are named by a fit's own design, unless all have the `same_terms` as the one at hand.
    """

    def reads(fits: FitArrays) -> bool:
        refits = options.get("conf_int") or fits.model_type.is_penalised
        searches = refits and uses_profile(fits, options.get("conf_method"))
        return searches or (fits.model_type.has_random_effects and not same_terms)

    asks_more = options.get("reference_rows") or options.get("effects") is not None
    return asks_more or any(reads(fitted.fits) for fitted in model.by_formula)


def tidy_in_parts(
    model: ResultIndex, joined: Callable[..., pd.DataFrame], options: dict[str, Any]
) -> pd.DataFrame:
    """Tidy a batch whose rows are made a part at a time, and adjust p-values over all the parts.

    ``joined(model, verb)`` applies a verb to each part and joins the tables.
    """
    p_adjust, by = options.pop("p_adjust", None), options.pop("p_adjust_by", None)
    adjust.check_method(p_adjust)
    table = joined(model, lambda fits: tidy(fits, **options))
    table = finish_coefficients(table, False, p_adjust, by, model.fit_columns(table))
    return recorded(table, options.get("exponentiate", False))


def _profile(model: BatchFits, fitted: FormulaFits, conf_level: float) -> tuple[Floats, Floats]:
    fits = fitted.fits
    rise = critical_value(conf_level) ** 2 * dispersion(fits)
    low, high = profile_limits(fitted.design, fits, rise, model.n_jobs, model.progress)
    expected = np.isfinite(fits.coef) & ((fits.status < Status.NOT_CONVERGED) & (rise > 0))[:, None]
    if lost := int((expected & np.isnan(low)).sum() + (expected & np.isnan(high)).sum()):
        warn(
            FitWarning,
            f"{lost} profile limits of {fitted.design.formula!r} are NaN: the deviance does not "
            "reach them inside the link's range. conf_method='wald' gives an approximation.",
        )
    return low, high


def _signed_roots(model: BatchFits, fitted: FormulaFits) -> Floats:
    """Return the root of each coefficient's likelihood-ratio statistic, with its sign, as a z."""
    fits, estimated = fitted.fits, ~np.isnan(fitted.fits.coef)
    alone = np.eye(estimated.shape[1], dtype=bool)
    directions = (alone & estimated[:, None]).astype(float)
    found = constrained_fits(fitted.design, fits, directions, ~alone, model.n_jobs)
    if lost := int((estimated & ~found.converged).sum()):
        warn(
            FitWarning,
            f"{lost} tests of {fitted.design.formula!r} are NaN: the fit without the coefficient "
            "did not converge. conf_method='wald' gives an approximation.",
        )
    return np.where(found.converged, np.sign(fits.coef) * np.sqrt(found.rise.clip(0)), np.nan)


def _coefficient_sections(
    model: BatchFits, level: float | None, conf_method: str | None
) -> list[TableRows]:
    """Return the coefficients' rows, with intervals if a level is given."""
    sections = []
    shows_df = any(fitted.share.whole.df_coef is not None for fitted in model.by_formula)
    for fits, formula, group in model.stacks():
        df = coefficient_df(fits)
        values = wald(fits.estimates, standard_errors(fits), df, level, model.n_jobs)
        if fits.model_type.is_penalised and len(fits) and uses_profile(fits, conf_method):
            roots = [_signed_roots(model, model.by_formula[i]) for i in np.unique(formula)]
            values["statistic"] = np.concatenate(roots)
            values["p_value"] = two_sided_p(values["statistic"], df, model.n_jobs)
        if shows_df:
            before = {name: values[name] for name in ("estimate", "std_error", "statistic")}
            values = before | {"df": np.where(np.isnan(fits.coef), np.nan, df)} | values
        if level is not None and len(fits) and uses_profile(fits, conf_method):
            limits = [_profile(model, model.by_formula[i], level) for i in np.unique(formula)]
            values["conf_low"], values["conf_high"] = np.concatenate(limits, axis=1)
        sections.append(coefficient_rows(model, fits, formula, group, values))
    return sections


@generic
def tidy(
    model: object,
    *,
    conf_int: bool = False,
    conf_level: float = 0.95,
    conf_method: str | None = None,
    exponentiate: bool = False,
    p_adjust: str | None = None,
    p_adjust_by: str | list[str] | None = None,
    reference_rows: bool = False,
    effects: str | list[str] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Return a model's coefficients, one row each, as R's ``broom::tidy`` does.

    Parameters
    ----------
    model : Fit, Batch, another library's result, or a list, dict or Series of them
        A model or test of statsmodels, SciPy, scikit-learn, pyfixest, linearmodels, lifelines or
        lmfit; or a bootstrap, cross-validation or meta-analysis. ``@tidy.register`` adds others.
    conf_int : bool
        Add ``conf_low`` and ``conf_high``.
    conf_level : float
        The intervals' level.
    conf_method : {"profile", "wald"}, optional
        By default the profile likelihood for a GLM with classical errors, else Wald.
    exponentiate : bool
        Exponentiate the estimate and its interval, and nothing else. Variances and other
        auxiliary parameters stay as they are.
    p_adjust : str, optional
        ``"holm"``, ``"bonferroni"``, ``"fdr_bh"`` and so on add ``p_adjusted``. In a batch, a term
        that every formula has is a family of its own, and all other terms together are one family.
        The terms of a single fit are one family.
    p_adjust_by : str or list of str, optional
        Columns of the table whose combinations are the families instead; ``[]`` is the whole table.
    reference_rows : bool
        Add ``variable``, ``level`` and ``reference_row``, and before each factor's treatment
        contrasts a row for its baseline, with estimate 0 (1 if exponentiated).
    effects : {"fixed", "ran_pars", "ran_vals", "absorbed"} or a list of them, optional
        The parts of a mixed model to show; by default the first two. ``"absorbed"`` gives each
        level's effect in ``y ~ x | firm``.
    **options
        Those that only one type of object has, such as ``matrix="eigenvalues"`` for a PCA.

    Returns
    -------
    DataFrame
        ``[y_level] term estimate std_error statistic p_value [conf_low conf_high]``. An aliased
        term keeps its row, with NaN. Under separation an estimate that runs away is infinite, and
        one that is left undetermined is NaN. An ordinal model adds ``coef_type``, and a mixed model
        ``effect``, ``group`` and ``df``.

    Examples
    --------
    >>> import statsmodels.formula.api as smf
    >>> import tidymodels_py as tm
    >>> tm.tidy(smf.ols("mpg ~ wt", tm.datasets.mtcars()).fit()).round(3)
            term  estimate  std_error  statistic  p_value
    0  Intercept    37.285      1.878     19.858      0.0
    1         wt    -5.344      0.559     -9.559      0.0
    """
    check_tidy_options(conf_level, conf_method, p_adjust)
    model = adapted(model, "tidy")
    if isinstance(model, Adapter):
        options.update(effects=effects, reference_rows=reference_rows or None)
        options["conf_method"] = None if conf_method == "wald" else conf_method
        table = own_table(model, "tidy", conf_int, conf_level, options=options)
        return _finish_own_table(model, table, exponentiate, p_adjust, p_adjust_by)
    level = conf_level if conf_int else None
    sections = _coefficient_sections(model, level, conf_method)
    if reference_rows:
        sections = [with_reference_rows(model, section) for section in sections]
    for section in sections if exponentiate else ():
        exponentiate_columns(section.columns)
    types = model_types(model.by_formula)
    if any(own.has_random_effects if effects is None else own.other_effects for own in types):
        sections = with_random_effects(model, sections, effects, level, exponentiate)
        effects = None
    table = model.table(sections)
    if (p_adjust is not None or p_adjust_by is not None) and "p_value" in table:
        table = finish_coefficients(table, False, p_adjust, p_adjust_by, model.fit_columns(table))
    table = model.by_formula[0].fits.model_type.finish_tidy(table, effects, conf_level)
    return recorded(table, exponentiate) if exponentiate or conf_int else table


def _finish_own_table(
    adapter: Adapter, table: pd.DataFrame, exponentiate: bool, p_adjust: str | None, by: Any
) -> pd.DataFrame:
    if exponentiate and adapter.reports_ratios:
        raise ArgumentError(f"This {adapter} has ratios already; leave exponentiate out.")
    if exponentiate and "estimate" not in table:
        raise ArgumentError(f"This {adapter} has no estimate to exponentiate.")
    if p_adjust is not None:
        if "p_value" not in table:
            why = "p-values that are adjusted already" if "p_adjusted" in table else "no p-values"
            raise ArgumentError(f"This {adapter} has {why}; leave p_adjust out.")
        table = table.drop(columns="p_adjusted", errors="ignore")
    table = finish_coefficients(table, exponentiate, p_adjust, by)
    if "estimate" in table:
        labels = table.columns[: table.columns.get_loc("estimate")].difference(["term"])
        with_roles(table, {adapter.window_key: WINDOW} if adapter.window_key else {}, labels)
    return recorded(table, exponentiate or adapter.reports_ratios)


def check_tidy_options(conf_level: float, conf_method: str | None, p_adjust: str | None) -> None:
    """Raise unless the options of `tidy` have usable values."""
    check_fraction("conf_level", conf_level)
    check_choice("conf_method", conf_method, [None, "profile", "wald"])
    adjust.check_method(p_adjust)
