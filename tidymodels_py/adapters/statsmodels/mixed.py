"""Linear mixed models."""

import copy
import itertools
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...data.table import Table
from ...errors import ArgumentError, check_choice
from ...fit_arrays import FitArrays, Status
from ...stats.coefficients import wald
from ...stats.summaries import criteria
from ...tables.columns import make_table
from .mixed_likelihood import Cluster, Profile, clusters, is_at_boundary, profile
from .repeats import repeated
from .result_type import ResultType
from .specs import clean_name

EFFECTS = ("fixed", "ran_pars", "ran_vals")
_UNNAMED = "Group"
_SINGULAR = "A singular fit, with a variance of 0 or a perfect correlation, is as good or better."
_REPLACED = "statsmodels' fixed effects do not fit its variances; those that do are shown."


class Mixed(ResultType):
    """MixedLM, as broom.mixed shows lme4's ``lmer``, with z tests."""

    def repeat(self, x: Floats, held: Floats | None) -> Any:
        result, free = self.source, copy.copy(self.source.freepat)
        if free is not None:
            free.fe_params, free.k_fe = np.ones(x.shape[1]), x.shape[1]
        # What is not free stays where the fit starts.
        start = None if free is None else result.params_object
        return repeated(result, x, {"reml": result.reml, "free": free, "start_params": start})

    @cached_property
    def best(self) -> Profile:
        """The best fit for the result's variances."""
        return profile(self.result, self.result.cov_re, self.result.vcomp)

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
        self.fits.flag(np.array([is_at_boundary(own, best.log_lik)]), Status.SINGULAR, _SINGULAR)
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

    def _modes(self) -> Iterator[tuple[Cluster, Floats]]:
        """Yield each group with its predicted random effects."""
        result = self.result
        residuals = result.model.endog - result.model.exog @ np.asarray(result.fe_params)
        for own in clusters(result, result.cov_re, result.vcomp):
            yield own, own.spread @ (own.z.T @ residuals[own.rows])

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
        return dict(zip(("group", "term", "estimate"), zip(*rows, strict=True), strict=True))

    def _ran_vals(self, level: float | None) -> dict[str, Any]:
        model, (group, shared) = self.source.model, self._names
        rows: list[tuple[Any, ...]] = []
        components = list(zip(model.exog_vc.names, model.exog_vc.colnames, strict=True))
        for position, (own, effects) in enumerate(self._modes()):
            terms = shared + [f"{n}[{c}]" for n, columns in components for c in columns[position]]
            errors = np.sqrt(np.diag(own.spread) * self.result.scale)
            rows += zip(itertools.repeat(str(model.group_labels[position])), terms, effects, errors)
        levels, names, *numbers = zip(*rows, strict=True)
        values = wald(np.array(numbers[0]), np.array(numbers[1]), np.array(np.inf), level)
        del values["statistic"], values["p_value"]  # a prediction is not a parameter to test
        return {"group": [group] * len(rows), "level": levels, "term": names, **values}

    def finish_tidy(self, table: pd.DataFrame, effects: Any, level: float) -> pd.DataFrame:
        wanted = EFFECTS[:2] if effects is None else effects
        wanted = list(wanted) if isinstance(wanted, list | tuple) and wanted else [wanted]
        for effect in wanted:
            check_choice("effects", effect, EFFECTS)
        tables = {"fixed": table} if "fixed" in wanted else {}
        if "ran_pars" in wanted:
            tables["ran_pars"] = make_table(self._ran_pars())
        if "ran_vals" in wanted:
            tables["ran_vals"] = make_table(self._ran_vals(level if "conf_low" in table else None))
        joined = pd.concat([t.assign(effect=e) for e, t in tables.items()], ignore_index=True)
        if "reference_row" in joined:
            joined["reference_row"] = joined["reference_row"].eq(True)
        front = pd.Index(["effect", "group", "level"]).difference(table.columns, sort=False)
        return joined[front.intersection(joined.columns).union(joined.columns, sort=False)]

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
        table, used = self.design.table, self.design.sample.groups.order
        return name in table.names and table.series(name).take(used).tolist() == values.tolist()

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
        effects = np.array([*(b for _, b in self._modes()), np.zeros(len(terms))])
        random = (z * effects[pd.Index(model.group_labels).get_indexer(key)]).sum(axis=1)
        return np.where(key.isna(), np.nan, random)

    def row_values(self, columns: dict[str, Any], new: Table | None) -> dict[str, Any]:
        if columns.keys() & {".se_fit", ".lower"}:
            raise ArgumentError(
                "se_fit and interval are not defined for a mixed model's fitted values; "
                "predictions() gives them for the fixed part."
            )
        fixed = columns[".fitted"]
        random: Floats | None
        if new is None:
            fitted = np.zeros(len(self.source.model.endog))
            for own, effects in self._modes():
                fitted[own.rows] = own.z @ effects
            random = self.on_all_rows(fitted)
        elif (random := self._random_part(new)) is None:
            return {".fixed": fixed}
        resid = {".resid": columns[".resid"] - random} if ".resid" in columns else {}
        return {".fitted": fixed + random, **resid, ".fixed": fixed}
