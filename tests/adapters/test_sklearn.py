"""scikit-learn's estimators give their own numbers, and no standard errors."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import cluster, decomposition, ensemble, linear_model, svm
from sklearn.compose import make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import tidymodels_py as tm
from tests.models.examples import DATA, X
from tests.support.compare import assert_same_columns
from tidymodels_py.errors import DataError, NotFoundError, UnsupportedModelError


@pytest.mark.parametrize(
    "estimator, outcome, family",
    [
        (linear_model.LinearRegression(), "y", None),
        (linear_model.PoissonRegressor(alpha=0, tol=1e-9), "count", "poisson"),
        (linear_model.LogisticRegression(C=1e12, tol=1e-9), "event", "binomial"),
    ],
)
def test_unpenalised_models_are_ours_without_the_errors(estimator, outcome, family):
    estimator.fit(DATA[X], DATA[outcome], sample_weight=DATA.w)
    ours = tm.fit(DATA, f"{outcome} ~ x + u", family=family, weights="w")
    table, rows = tm.tidy(estimator), tm.augment(estimator, DATA)
    assert list(table) == ["term", "estimate"]
    assert_same_columns(ours.tidy(), table, atol=1e-5)
    assert_allclose(rows.iloc[:, -1], ours.predict()[".pred"], atol=1e-4)


@pytest.mark.parametrize(
    "estimator",
    [
        linear_model.LassoCV(cv=2),
        linear_model.RidgeCV(),
        linear_model.Ridge(fit_intercept=False),
        linear_model.BayesianRidge(),
        linear_model.HuberRegressor(),
        linear_model.SGDRegressor(random_state=0),
        svm.SVR(kernel="linear"),
    ],
)
def test_the_terms_add_up_to_the_predictions(estimator):
    table = tm.tidy(estimator.fit(DATA[X], DATA.y))
    summed = DATA.assign(Intercept=1)[table.term] @ table.estimate.to_numpy()
    assert_allclose(tm.augment(estimator, DATA)[".fitted"], summed)


def test_glance_has_the_penalty_that_was_used():
    chosen = linear_model.ElasticNetCV(l1_ratio=[0.5, 1], cv=2).fit(DATA[X], DATA.y)
    row = tm.glance(chosen).iloc[0]
    assert (row.penalty, row.l1_ratio) == (chosen.alpha_, chosen.l1_ratio_)
    row = tm.glance(linear_model.Lasso(0.2).fit(DATA[X], DATA.y)).iloc[0]
    assert (row.penalty, row.n_features, row.n_nonzero) == (0.2, 2, 1)
    assert tm.glance(svm.LinearSVC(C=3, dual=False).fit(DATA[X], DATA.event)).cost[0] == 3
    assert "penalty" not in tm.glance(linear_model.BayesianRidge().fit(DATA[X], DATA.y))


def test_each_class_and_each_outcome_has_an_equation():
    model = linear_model.LogisticRegression().fit(DATA[X], DATA.z)
    table, rows = tm.tidy(model), tm.augment(model, DATA)
    assert_allclose(table.query("y_level == 'b'").estimate, [model.intercept_[1], *model.coef_[1]])
    assert_allclose(rows[[".pred_a", ".pred_b", ".pred_c"]], model.predict_proba(DATA[X]))
    assert rows[".pred_class"].tolist() == model.predict(DATA[X]).tolist()
    both = linear_model.Ridge().fit(DATA[X], DATA[["y", "time"]])
    assert_allclose(tm.tidy(both).query("response == '1'").estimate[1:], both.coef_[1])
    assert_allclose(tm.augment(both, DATA)[[".fitted_0", ".fitted_1"]], both.predict(DATA[X]))


def test_a_pipeline_names_its_terms_and_fills_the_gaps_that_it_can():
    steps = make_column_transformer((SimpleImputer(), ["x"]), (OneHotEncoder(drop="first"), ["z"]))
    last = make_pipeline(StandardScaler(), "passthrough", linear_model.Ridge())
    model = make_pipeline(steps, last).fit(DATA[["x", "z", "u"]], DATA.y)
    names = ["Intercept", "simpleimputer__x", "onehotencoder__z_b", "onehotencoder__z_c"]
    assert tm.tidy(model).term.tolist() == names
    new = pd.DataFrame({"u": [None, 1.0, 1], "z": ["a", None, "b"], "x": [1, 1, None]}, [7, 7, 3])
    fitted = tm.augment(model, newdata=new)[".fitted"]
    assert fitted.index.tolist() == [7, 7, 3] and np.isnan(fitted.iloc[1])
    assert_allclose(fitted.iloc[[0, 2]], model.predict(new[["x", "z", "u"]].iloc[[0, 2]]))
    with pytest.raises(DataError, match="unknown categories"):
        tm.augment(model, newdata=new.assign(z="d"))
    with pytest.raises(NotFoundError, match="'x'"):
        tm.augment(model, new.drop(columns="x"))


def test_columns_without_names_go_by_position():
    swap = FunctionTransformer(lambda x: np.asarray(x)[:, ::-1])
    model = make_pipeline(swap, linear_model.Ridge()).fit(DATA[X], DATA.y)
    assert tm.tidy(model).term.tolist() == ["Intercept", "x0", "x1"]
    plain = linear_model.Ridge().fit(DATA[X].to_numpy(), DATA.y)
    assert_allclose(tm.augment(plain, DATA[X])[".fitted"], plain.predict(DATA[X].to_numpy()))
    with pytest.raises(DataError, match="2 columns without names"):
        tm.augment(plain, DATA)
    texts = pd.DataFrame({"text": ["good film", "bad film", "good", "bad"]})
    words = make_pipeline(CountVectorizer(), linear_model.LogisticRegression())
    words.fit(texts.text, [1, 0, 1, 0])
    assert tm.tidy(words).term.tolist() == ["Intercept", "bad", "film", "good"]
    assert tm.augment(words, texts)[".pred_class"].tolist() == [1, 0, 1, 0]


def test_a_forest_has_importances():
    forest = ensemble.RandomForestClassifier(25, oob_score=True, random_state=0)
    forest.fit(DATA[X], DATA.event)
    assert tm.tidy(forest).to_dict("list") == {
        "term": X,
        "importance": forest.feature_importances_.tolist(),
    }
    assert tm.glance(forest).iloc[0].tolist() == [2, 25, forest.oob_score_]
    assert tm.metrics(tm.augment(forest, DATA), "event").roc_auc[0] > 0.9


def test_a_search_has_a_row_for_each_candidate():
    model = make_pipeline(StandardScaler(), linear_model.LogisticRegression())
    grid = {"logisticregression__C": [1e-4, 1]}
    search = GridSearchCV(model, grid, scoring=["accuracy", "roc_auc"], refit="accuracy", cv=2)
    table = tm.tidy(search.fit(DATA[X], DATA.event))
    assert table.param_logisticregression__C.tolist() == [1e-4, 1]
    assert_allclose(table.mean_test_roc_auc, search.cv_results_["mean_test_roc_auc"])
    assert tm.glance(search).mean_test_accuracy.tolist() == [search.best_score_]
    assert_allclose(tm.augment(search, DATA)[".pred_1"], search.predict_proba(DATA[X])[:, 1])


def test_clusters_are_the_means_of_their_rows():
    data = DATA[X].rename(columns={"u": "size"})
    model = cluster.KMeans(3, n_init=1, tol=0, random_state=0).fit(data)
    table, groups = tm.tidy(model), tm.augment(model, data).groupby(".cluster")
    assert table["size"].tolist() == groups.size().tolist()
    assert_allclose(table[["x", "size_data"]], groups.mean())
    assert_allclose(
        tm.glance(model).tot_withinss, groups.var().mul(groups.size() - 1, axis=0).sum().sum()
    )
    assert ".cluster" in tm.augment(GaussianMixture(2, random_state=0).fit(data), data)


def test_components_are_those_of_the_correlation_matrix():
    data = DATA[["x", "y", "u"]]
    model = make_pipeline(StandardScaler(), decomposition.PCA(2)).fit(data)
    shares = np.linalg.eigvalsh(data.corr())[::-1][:2] / 3
    spread, scores = tm.tidy(model, matrix="eigenvalues"), tm.augment(model, DATA)
    assert_allclose(spread[["percent", "cumulative"]].T, [shares, shares.cumsum()])
    assert_allclose(scores[[".fitted_pc1", ".fitted_pc2"]].std(), spread.std_dev)
    second = tm.tidy(model).query("pc == 2").set_index("column").value
    assert_allclose((data - data.mean()) / data.std(ddof=0) @ second, scores[".fitted_pc2"])


@pytest.mark.parametrize(
    "make, reason",
    [
        (lambda: linear_model.Ridge(), "not fitted yet"),
        (lambda: make_pipeline(StandardScaler(), linear_model.Ridge()), "not fitted yet"),
        (lambda: svm.SVR().fit(DATA[X], DATA.y), "try augment"),
        (lambda: PLSRegression(1).fit(DATA[X], DATA.y), "try augment"),
        (lambda: svm.SVC(kernel="linear").fit(DATA[X], DATA.z), "pairs of classes"),
    ],
)
def test_what_has_no_table_is_refused(make, reason):
    with pytest.raises(UnsupportedModelError, match=reason):
        tm.tidy(make())
