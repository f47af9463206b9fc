"""Cross-validation and metrics, beside scikit-learn's."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics as sk
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline

import tidymodels_py as tm

from .harness import Case, Peer, same, workload

ROWS = 1_000_000
#: Our metrics, and scikit-learn's scorers for them.
SCORERS = {
    "binary": {"accuracy": "accuracy", "roc_auc": "roc_auc", "log_loss": "neg_log_loss"},
    "classes": {"accuracy": "accuracy", "roc_auc": "roc_auc_ovo", "log_loss": "neg_log_loss"},
    "numbers": {"rmse": "neg_root_mean_squared_error", "r_squared": "r2"},
}


def logistic() -> LogisticRegression:
    """Return scikit-learn's logistic model without a penalty, with its solver for few columns."""
    return LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-6)


def validation(
    run: Any, model: Any, x: Any, y: Any, kind: str, sample: int, target: float | None = None
) -> Case:
    """Time `run` beside scikit-learn on the first `sample` of the same folds."""
    result = run()
    folds, total = result.augment()["fold"].to_numpy().reshape(-1, len(x)), len(result.tidy())
    held = [row == fold for row in folds for fold in range(1, folds.max() + 1)][:sample]
    splits = [(np.flatnonzero(~rows), np.flatnonzero(rows)) for rows in held]

    def check(ours: pd.DataFrame, theirs: Any) -> None:
        for name in SCORERS[kind]:
            same(ours[name][:sample], np.abs(theirs[f"test_{name}"]), 1e-3)

    def peer(name: str, n_jobs: int) -> Peer:
        options = {"cv": splits, "scoring": SCORERS[kind], "n_jobs": n_jobs}
        return Peer(
            name, lambda: cross_validate(model, x, y, **options), check, target, total / sample
        )

    peers = [peer("scikit-learn", 1), peer("scikit-learn, all cores", -1)]
    return Case(lambda: run().tidy(), peers)


@workload("cross_validate, Titanic, 10 folds x 50 repeats, imputed")
def titanic() -> Case:
    data = tm.datasets.titanic()
    formula = "Survived ~ factor(Pclass) + Sex + Age + Fare + I(SibSp + Parch)"
    options = {"impute": {"Age": "mean"}, "repeats": 50, "strata": "Survived", "seed": 1}
    x = pd.get_dummies(data[["Pclass", "Sex"]].astype(str), drop_first=True, dtype=float)
    x = x.assign(Age=data.Age, Fare=data.Fare, family=data.SibSp + data.Parch)
    return validation(
        lambda: tm.cross_validate(data, formula, family="binomial", **options),
        make_pipeline(SimpleImputer(), logistic()),
        *(x, data.Survived, "binary", 100, 10),
    )


def large(rows: int, kind: str, theirs: Any, **options: Any) -> Case:
    """Ten folds of eight predictors, one of which has gaps."""
    random = np.random.default_rng(0)
    x = pd.DataFrame(random.normal(size=(rows, 8)), columns=list("abcdefgh"))
    y = x.sum(axis=1) / 3 + random.logistic(size=rows)
    y = {"numbers": y, "binary": (y > 0) * 1, "classes": np.digitize(y, [-1, 0, 1])}[kind]
    x["a"] = x["a"].mask(random.random(rows) < 0.1)
    data = x.assign(y=y)
    return validation(
        lambda: tm.cross_validate(data, "y ~ .", impute={"a": "mean"}, seed=1, **options),
        *(make_pipeline(SimpleImputer(), theirs), x, y, kind, 2),
    )


@workload("cross_validate, linear, 500,000 rows")
def large_linear() -> Case:
    return large(500_000, "numbers", LinearRegression())


@workload("cross_validate, logistic, 500,000 rows")
def large_logistic() -> Case:
    return large(500_000, "binary", logistic(), family="binomial")


@workload("cross_validate, multinomial, 50,000 rows")
def large_multinomial() -> Case:
    return large(50_000, "classes", logistic(), model="mnlogit")


def scored(rows: int) -> pd.DataFrame:
    """Return outcomes with their probabilities, called classes and groups of 100."""
    random = np.random.default_rng(0)
    p = random.random(rows)
    columns = {"y": random.binomial(1, p), "p": p, "call": (p > 0.5) * 1}
    return pd.DataFrame(columns).assign(g=random.permutation(rows) // 100)


def their_metrics(data: pd.DataFrame) -> list[float]:
    """Return `metrics`' columns by scikit-learn's quickest route."""
    (tn, fp), (fn, tp) = sk.confusion_matrix(data.y, data.call)
    fpr, fnr = fp / (tn + fp), fn / (fn + tp)
    of_scores = (sk.roc_auc_score, sk.log_loss, sk.brier_score_loss)
    return [
        (tn + tp) / len(data),
        1 - fnr,
        1 - fpr,
        fpr,
        fnr,
        *(f(data.y, data.p) for f in of_scores),
    ]


#: Our call, scikit-learn's, and the check that they agree.
CALLS = {
    "roc_curve": (
        lambda data: tm.roc_curve(data, "y", "p"),
        lambda data: sk.roc_curve(data.y, data.p, drop_intermediate=False),
        lambda ours, theirs: same(ours.sensitivity[::-1], theirs[1]),
    ),
    "confusion_matrix": (
        lambda data: tm.confusion_matrix(data, "y", "call").n,
        lambda data: sk.confusion_matrix(data.y, data.call),
        same,
    ),
    "metrics": (
        lambda data: tm.metrics(data, "y", "call", "p"),
        their_metrics,
        lambda ours, theirs: same(ours.iloc[:, :8], theirs),
    ),
}


def register(name: str, rows: int) -> None:
    """Add the workload of one call and size."""

    @workload(f"{name}, {rows:,} rows")
    def build() -> Case:
        data, (ours, theirs, check) = scored(rows), CALLS[name]
        return Case(lambda: ours(data), [Peer("scikit-learn", lambda: theirs(data), check)])


for call in CALLS:
    register(call, 1_000)
    register(call, ROWS)


@workload("metrics, 10,000 groups")
def grouped_metrics() -> Case:
    data = scored(ROWS)
    sample = data[data.g < 50]
    peer = Peer(
        "scikit-learn loop",
        lambda: [their_metrics(rows) for _, rows in sample.groupby("g")],
        lambda ours, theirs: same(ours.iloc[:50, 1:9], theirs),
        scale=ROWS / len(sample),
    )
    return Case(lambda: tm.metrics(data, "y", "call", "p", by="g"), [peer])
