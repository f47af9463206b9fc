"""scikit-learn's estimators, alone or ending a pipeline. They have no standard errors."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ..errors import DataError, NotFoundError, check_choice, listing
from ..tables.columns import free_name
from .base import Adapter, Coefficients, Columns
from .library_calls import is_a, predicted


def _steps(estimator: Any) -> list[Any]:
    """Return the estimators that the rows pass through, with nested pipelines laid flat."""
    if isinstance(estimator, Pipeline):
        return [step for _, own in estimator.steps for step in _steps(own)]
    return [] if estimator is None or isinstance(estimator, str) else [estimator]


def _last(estimator: Any) -> Any:
    return (_steps(estimator) or [estimator])[-1]


class Estimator(Adapter):
    """Any estimator. One that predicts has `augment`."""

    is_fitted_in_place = True

    def __init__(self, source: Any) -> None:
        super().__init__(source)
        self.last = _last(source)
        try:
            check_is_fitted(self.last)
        except (NotFittedError, TypeError):
            self.is_fitted = False

    def __str__(self) -> str:
        return type(self.last).__name__

    def features(self, count: int) -> list[str]:
        """Name the last step's columns; by position, as scikit-learn does, if no step can."""
        names = getattr(self.last, "feature_names_in_", None)
        if names is None:
            for step in _steps(self.source)[:-1]:
                if not hasattr(step, "get_feature_names_out"):
                    names = None
                    break
                names = step.get_feature_names_out(names)
        if names is None or len(names) != count:
            return [f"x{i}" for i in range(count)]
        return [str(name) for name in names]

    def tidy(self, conf_int: bool, conf_level: float) -> Columns | pd.DataFrame:
        if self.coefficients() is None:
            raise self.refusal("tidy", "it has no coefficients or importances; try augment()")
        return super().tidy(conf_int, conf_level)

    def predict(self, rows: Any) -> dict[str, Any]:
        """Return the columns of `augment`, for rows as the estimator takes them."""
        model = self.source
        values = np.asarray(model.predict(rows))
        values = values.reshape(len(values), -1)
        last = _last(getattr(self.last, "best_estimator_", self.last))
        if is_a(last, "ClusterMixin", "BaseMixture"):
            return {".cluster": values[:, 0]}
        if not hasattr(last, "classes_"):
            if values.shape[1] == 1:
                return {".fitted": values[:, 0]}
            return {f".fitted_{i}": column for i, column in enumerate(values.T)}
        if values.shape[1] > 1:
            raise self.refusal("augment", "it predicts the classes of several outcomes")
        columns = {".pred_class": values[:, 0]}
        if hasattr(model, "predict_proba"):
            levels = np.asarray(last.classes_)
            levels = levels.astype(int) if levels.dtype.kind == "f" else levels  # as `fit` has them
            names = [f".pred_{level}" for level in levels]
            columns.update(zip(names, np.asarray(model.predict_proba(rows)).T, strict=True))
        return columns

    def augment(self, data: pd.DataFrame, new: bool) -> Columns:
        if not (hasattr(self.source, "predict") or isinstance(self, Components)):
            raise self.refusal("augment", "it does not predict")
        first = (_steps(self.source) or [self.source])[0]
        if (names := getattr(first, "feature_names_in_", None)) is not None:
            if lacking := [name for name in names if name not in data]:
                raise NotFoundError(f"The {self} needs the columns {listing(lacking)}.")
            return predicted(self, self.predict, data[list(names)])
        if (count := getattr(first, "n_features_in_", 1)) != data.shape[1]:
            raise DataError(
                f"The {self} was fitted to {count} columns without names, and the data have "
                f"{data.shape[1]}. Pass just those columns in their order, or fit to a DataFrame."
            )
        # A step that counts no columns, such as a vectoriser, takes a single one of text.
        columns = slice(None) if hasattr(first, "n_features_in_") else 0
        return predicted(self, lambda rows: self.predict(rows.to_numpy()[:, columns]), data)


class Linear(Estimator):
    """A linear or generalised linear model. Its coefficients are for the last step's columns."""

    def __init__(self, source: Any) -> None:
        super().__init__(source)
        if is_a(self.last, "LogisticRegression") and len(self.last.classes_) == 2:
            self.ratio_name = "Odds ratio"
        elif is_a(self.last, "PoissonRegressor"):
            self.ratio_name = "Rate ratio"

    def slopes(self) -> Any:
        """Return the (equations, features) coefficients."""
        coef = self.last.coef_
        return np.atleast_2d(coef.toarray() if sparse.issparse(coef) else coef)

    def coefficients(self) -> Coefficients:
        model, values = self.last, self.slopes()
        terms = self.features(values.shape[1])
        if getattr(model, "fit_intercept", True) and hasattr(model, "intercept_"):
            intercepts = np.broadcast_to(np.ravel(model.intercept_), len(values))
            terms, values = ["Intercept", *terms], np.column_stack([intercepts, values])
        labels = {}
        if len(values) > 1:
            if is_a(model, "BaseSVC"):
                raise self.refusal("tidy", "its equations are for pairs of classes; use LinearSVC")
            if hasattr(model, "classes_"):
                labels["y_level"] = np.repeat(model.classes_, len(terms))
            else:
                labels["response"] = np.repeat(np.arange(len(values)), len(terms)).astype(str)
        return Coefficients(np.tile(terms, len(values)), values.ravel(), labels=labels)

    def glance(self) -> Columns:
        model, slopes = self.last, self.slopes()
        kind, chosen = getattr(model, "penalty", "elasticnet"), str(self).endswith(("CV", "IC"))
        settings = {} if kind is None else {"penalty": "alpha", "cost": "C"}
        if kind in ("elasticnet", "deprecated"):  # newer versions go by l1_ratio alone
            settings["l1_ratio"] = "l1_ratio"
        columns: Columns = {"n_features": slopes.shape[1], "n_nonzero": slopes.any(axis=0).sum()}
        for name, attribute in settings.items():
            value: Any = getattr(model, f"{attribute}_" if chosen else attribute, None)
            # Where each class or outcome has its own value, no one number stands for them.
            if len(distinct := set(np.ravel(value))) == 1 and None not in distinct:
                columns[name] = distinct.pop()
        return columns


class Trees(Estimator):
    """A tree or an ensemble of them."""

    def tidy(self, conf_int: bool, conf_level: float) -> Columns:
        importance = self.last.feature_importances_
        return {"term": self.features(len(importance)), "importance": importance}

    def glance(self) -> Columns:
        model = self.last
        columns = {"n_features": model.n_features_in_}
        if hasattr(model, "estimators_"):
            columns["n_estimators"] = len(model.estimators_)
        if is_a(model, "BaseDecisionTree"):
            columns.update(depth=model.get_depth(), n_leaves=model.get_n_leaves())
        if is_a(model, "BaseForest") and hasattr(model, "oob_score_"):
            columns["oob_score"] = model.oob_score_
        return columns


class Search(Estimator):
    """A search over parameters, with the columns of its ``cv_results_``."""

    def tidy(self, conf_int: bool, conf_level: float) -> pd.DataFrame:
        results = self.last.cv_results_
        scores = ("iter", "n_resources", "mean_t", "std_t", "rank_t")  # test and train
        table = pd.DataFrame(list(results["params"])).add_prefix("param_")
        return table.assign(**{name: results[name] for name in results if name.startswith(scores)})

    def glance(self) -> pd.DataFrame:
        if not hasattr(self.last, "best_index_"):
            raise self.refusal("glance", "it chose no best candidate; set refit to a metric")
        return self.tidy(False, 0.95).iloc[[self.last.best_index_]]


class Clusters(Estimator):
    """k-means. Clusters are numbered from 0, as it predicts them."""

    def tidy(self, conf_int: bool, conf_level: float) -> pd.DataFrame:
        centres = self.last.cluster_centers_
        table = pd.DataFrame({"cluster": np.arange(len(centres))})
        if hasattr(self.last, "labels_"):
            table["size"] = np.bincount(self.last.labels_, minlength=len(centres))
        names = [free_name(name, "_data", table) for name in self.features(centres.shape[1])]
        return pd.concat([table, pd.DataFrame(centres, columns=names)], axis=1)

    def glance(self) -> Columns:
        attributes = {"tot_withinss": "inertia_", "iter": "n_iter_"}
        return {name: getattr(self.last, own, np.nan) for name, own in attributes.items()}


class Components(Estimator):
    """Principal components, numbered from 1."""

    def tidy(self, conf_int: bool, conf_level: float, *, matrix: str = "rotation") -> Columns:
        check_choice("matrix", matrix, ["rotation", "eigenvalues"])
        model = self.last
        count, width = model.components_.shape
        pc = np.arange(count) + 1
        if matrix == "rotation":
            names = np.repeat(self.features(width), count)
            return {"column": names, "pc": np.tile(pc, width), "value": model.components_.T.ravel()}
        share = model.explained_variance_ratio_
        spread = np.sqrt(model.explained_variance_)
        return {"pc": pc, "std_dev": spread, "percent": share, "cumulative": np.cumsum(share)}

    def glance(self) -> Columns:
        share = self.last.explained_variance_ratio_
        return {"n_components": len(share), "cumulative": share.sum()}

    def predict(self, rows: Any) -> dict[str, Any]:
        scores = np.asarray(self.source.transform(rows))
        return {f".fitted_pc{i + 1}": column for i, column in enumerate(scores.T)}


def adapt(value: Any) -> Adapter | None:
    """Return the adapter of an estimator, by what its last step has."""
    if not isinstance(value, BaseEstimator):
        return None
    if not (general := Estimator(value)).is_fitted:
        return general
    last = general.last
    if is_a(last, "BaseSearchCV"):
        return Search(value)
    if is_a(last, "KMeans", "MiniBatchKMeans", "BisectingKMeans"):
        return Clusters(value)
    if is_a(last, "PCA", "IncrementalPCA"):
        return Components(value)
    # Partial least squares keeps an intercept that is for centred columns.
    if hasattr(last, "coef_") and not is_a(last, "_PLS"):
        return Linear(value)
    return Trees(value) if hasattr(type(last), "feature_importances_") else general
