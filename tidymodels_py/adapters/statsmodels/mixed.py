"""Linear mixed models."""

import copy
import itertools
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Floats, Ints, dot
from ...data.table import Table
from ...design.design import Design
from ...design.matrix import Rows
from ...design.parts import Parts
from ...fit_arrays import FitArrays, Status
from ...fitting.estimator import Estimator
from ...fitting.fitted import FormulaFits
from ...models import mixed
from ...models.random_effects import PredictedEffects, mode_columns
from ...solvers.random_effects.given import GivenVariances, Profile
from ...stats.fitted import NewRows, RowOptions
from ...stats.summaries import criteria
from ...tables.columns import Labels
from .encoder import holds
from .random_terms import RandomTerms, boundaries
from .repeats import repeated
from .result_type import ResultType
from .specs import clean_name

_UNNAMED = "Group"
# A variance that adds less than this to the log-likelihood is as good as zero.
_NO_GAIN = 1e-6
# A fit this far below the greatest log-likelihood is a seventh of a standard error away from it.
_SHORT = 1e-2
_SINGULAR = "A singular fit, with a variance of 0 or a perfect correlation, is as good or better."
_REPLACED = "statsmodels' fixed effects do not fit its variances; those that do are shown."
_BEATEN = "Other variances fit better; fit() finds them from a formula such as 'y ~ x + (1 | g)'."


def _labels(texts: tuple[str, ...]) -> Labels:
    return Labels(np.arange(len(texts)), texts)


class Mixed(ResultType):
    """MixedLM, as broom.mixed shows lme4's ``lmer``, with z tests."""

    other_effects = mixed.Mixed.other_effects
    can_profile = False

    def repeat(self, x: Floats, held: Floats | None) -> Any:
        result, free = self.source, copy.copy(self.source.freepat)
        if free is not None:
            free.fe_params, free.k_fe = np.ones(x.shape[1]), x.shape[1]
        # What is not free stays where the fit starts.
        start = None if free is None else result.params_object
        return repeated(result, x, {"reml": result.reml, "free": free, "start_params": start})

    @cached_property
    def random(self) -> RandomTerms:
        """The model's random terms."""
        return RandomTerms(self.source.model, self.design.sample.groups, *self._names)

    @cached_property
    def _whole_design(self) -> Design:
        return replace(self.design, parts=Parts(random=tuple(self.random.terms)))

    @cached_property
    def _likelihood(self) -> GivenVariances:
        model = self.result.model
        return GivenVariances(self._whole_design, model.exog, model.endog, self.result.reml)

    def _root(self, *variances: Floats) -> Floats:
        cov_re, vcomp = variances or (self.result.cov_re, self.result.vcomp)
        return self.random.root(cov_re, vcomp, self.result.scale)

    @cached_property
    def best(self) -> Profile:
        """The best fit for the result's variances."""
        return self._likelihood.at(self._root())

    @cached_property
    def _own_fit(self) -> FormulaFits | None:
        """The fit of our own model, if that can express this one."""
        components = self.random.terms[bool(self.result.k_re) :]
        if self.result.freepat is not None or any(len(own.columns) > 1 for own in components):
            return None
        estimator = Estimator(mixed.Mixed(bool(self.result.reml)), progress=False)
        return estimator.fit([(0, self._whole_design)])[0]

    def as_built_in(self) -> FormulaFits | None:
        own = self._own_fit
        return None if own is None or own.fits.failed[0] else own

    def _is_beaten(self) -> bool:
        """Return whether our own model finds a higher likelihood."""
        own = self._own_fit
        return own is not None and bool(-own.fits.deviance[0] / 2 > self.best.log_lik + _SHORT)

    def covariance(self, result: Any) -> Floats:
        return self.best.cov

    def set_coefficients(self, params: Floats) -> None:
        own, best = self.result, self.best
        gap = np.abs(own.fe_params - best.coef) / np.sqrt(np.diag(best.cov))
        if wrong := not (gap < 1e-2).all():
            # statsmodels takes a variance of zero for an infinite one, and its estimates follow.
            ratio = best.scale / own.scale
            self.result = own = copy.copy(own)
            own.params = own.fe_params = best.coef
            own.scale, own.cov_re, own.vcomp = best.scale, own.cov_re * ratio, own.vcomp * ratio
        super().set_coefficients(own.params)
        self.fits.extra = {"random_root": self._root()[None], "sigma": np.sqrt([own.scale])}
        edges = (self._likelihood.at(self._root(*edge)).log_lik for edge in boundaries(own))
        if any(log_lik > best.log_lik - _NO_GAIN for log_lik in edges):
            self.fits.flag(np.array([True]), Status.SINGULAR, _SINGULAR)
        elif own.converged:
            self.fits.flag(np.array([self._is_beaten()]), Status.NOT_CONVERGED, _BEATEN)
        self.fits.flag(np.array([wrong]), Status.NOT_CONVERGED, _REPLACED)
        self.check_converged(bool(own.converged))

    @cached_property
    def _names(self) -> tuple[str, list[str]]:
        """The grouping's name, which statsmodels gives to the random intercept, and the terms."""
        model, group, terms = self.source.model, _UNNAMED, []
        for j, name in enumerate(model.data.exog_re_names[: self.source.k_re]):
            constant = (model.exog_re[:, j] == 1).all()
            if constant and hasattr(model, "formula"):
                group = str(name)
            terms.append("Intercept" if constant else clean_name(name))
        return group, terms

    @cached_property
    def _predicted_effects(self) -> PredictedEffects:
        return PredictedEffects(self.fits, self._whole_design, None)

    def _modes(self) -> list[Floats]:
        """Return each term's (2, groups, effects) modes, and their variances over the scale."""
        found, root, tables = self._predicted_effects, self._root(), []
        each = zip(found.modes, found.random.cells, found.random.slices, strict=True)
        for (modes, cells, own), width in zip(each, self.random.widths, strict=True):
            table = np.zeros((2, len(self.source.model.group_labels), width))
            table[1] = dot(root, root)[own]  # of an effect that no row has
            table.reshape(2, -1, own.stop - own.start)[:, cells.level] = modes
            tables.append(table)
        return tables

    def _ran_pars(self) -> dict[str, Any]:
        result, (group, terms) = self.result, self._names
        cov = np.asarray(result.cov_re)
        sd, rows = np.sqrt(np.diag(cov)), []
        for i, j in itertools.combinations_with_replacement(range(len(terms)), 2):
            if i == j:
                rows.append((group, f"sd__{terms[i]}", sd[i]))
            else:
                rows.append((group, f"cor__{terms[i]}.{terms[j]}", cov[i, j] / (sd[i] * sd[j])))
        components = zip(result.model.exog_vc.names, np.sqrt(result.vcomp), strict=True)
        rows += [(group, f"sd__{name}", value) for name, value in components]
        rows.append(("Residual", "sd__Observation", np.sqrt(result.scale)))
        groups, names, values = zip(*rows, strict=True)
        return {"group": _labels(groups), "term": _labels(names), "estimate": np.array(values)}

    def _ran_vals(self, conf_level: float | None) -> dict[str, Any]:
        model, (group, shared), tables = self.source.model, self._names, self._modes()
        components = list(zip(model.exog_vc.names, model.exog_vc.colnames, strict=True))
        rows: list[tuple[Any, ...]] = []
        for position, label in enumerate(model.group_labels):
            names = [shared] if shared else []
            names += [[f"{n}[{c}]" for c in columns[position]] for n, columns in components]
            for own, table in zip(names, tables, strict=True):
                rows += zip(
                    itertools.repeat(group), itertools.repeat(str(label)), own, *table[:, position]
                )
        *texts, modes, variances = zip(*rows, strict=True)
        errors = np.sqrt(np.array(variances) * self.result.scale)
        columns = dict(zip(("group", "level", "term"), map(_labels, texts), strict=True))
        return columns | mode_columns(np.array(modes), errors, conf_level)

    def effect_rows(
        self, effect: str, fits: FitArrays, design: Design, level: float | None, n_jobs: int | None
    ) -> tuple[Ints, dict[str, Any]]:
        columns = self._ran_pars() if effect == "ran_pars" else self._ran_vals(level)
        return np.zeros(len(columns["estimate"]), dtype=np.intp), columns

    def glance(self, fits: FitArrays) -> dict[str, Any]:
        result, free = self.result, self.result.freepat
        variances = result.k_re2 + result.k_vc
        if free is not None:
            variances = np.count_nonzero(np.tril(free.cov_re)) + np.count_nonzero(free.vcomp)
        parameters = fits.rank[0] + variances + 1
        return {
            "nobs": fits.nobs,
            "sigma": np.sqrt(result.scale),
            **criteria(self.best.log_lik, parameters, fits.nobs[0]),
            "reml_crit" if result.reml else "deviance": -2 * self.best.log_lik,
            "df_residual": fits.nobs - parameters,
        }

    def _holds(self, name: str, values: Any) -> bool:
        """Return whether a column of the model's frame has these values in the fitted rows."""
        return holds(self.design.table, name, self.design.sample.groups.order, values)

    def _random_part(self, new: Table) -> Floats | None:
        """Return new rows' random part, or None if it cannot be told from their columns.

        statsmodels keeps the values of the groups and random terms, but not how they were made.
        """
        model, (group, terms) = self.source.model, self._names
        keys = [name for name in self.design.table.names if self._holds(name, model.groups)]
        if not keys and group != _UNNAMED:  # missing="drop" loses the column
            keys = [group]
        present = [name for name in keys if name in new.names]
        if keys and not present:
            return np.zeros(new.rows)
        if not keys or model.k_vc:
            return None
        z = np.ones((new.rows, len(terms)))
        for j, name in enumerate(terms):
            if name != "Intercept":
                if not self._holds(name, model.exog_re[:, j]):
                    return None
                z[:, j] = new.numbers(name).arrays[0]
        key = new.series(present[0])
        # The best prediction for a group that the fit has not seen is an effect of zero.
        effects = np.pad(self._modes()[0][0], ((0, 1), (0, 0)))
        random = (z * effects[pd.Index(model.group_labels).get_indexer(key)]).sum(axis=1)
        return np.where(key.isna(), np.nan, random)

    def augment(
        self, fits: FitArrays, design: Design, rows: Rows, options: RowOptions, new: NewRows | None
    ) -> dict[str, Any]:
        mixed.refuse_errors_of_rows(options)
        return super().augment(fits, design, rows, options, new)

    def row_values(self, columns: dict[str, Any], new: Table | None) -> dict[str, Any]:
        fixed = columns[".fitted"]
        random: Floats | None
        if new is None:
            random = self._predicted_effects.at(self.random.terms, self.design.sample.groups)
        elif (random := self._random_part(new)) is None:
            return {".fixed": fixed}
        resid = {".resid": columns[".resid"] - random} if ".resid" in columns else {}
        return {".fitted": fixed + random, **resid, ".fixed": fixed}
