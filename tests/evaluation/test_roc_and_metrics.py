"""ROC curves, thresholds, confusion matrices and metrics, against pROC and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics as sk

import tidymodels_py as tm
from tests.support.files import r_answers

R = r_answers("evaluation")
GAPS = pytest.mark.filterwarnings("ignore:.*are left out:tidymodels_py.DataWarning")
CODINGS = {
    "int": lambda y: y,
    "float": lambda y: y.astype(float),
    "bool": lambda y: y.astype(bool),
    "boolean": lambda y: y.astype("boolean"),
    "Int64": lambda y: y.astype("Int64"),
    "text": lambda y: y.map({0: "no", 1: "yes"}),
    "category": lambda y: pd.Categorical.from_codes(y, ["well", "ill"]),
    "unused": lambda y: pd.Categorical.from_codes(y, ["well", "ill", "unknown"]),
}


def binary(seed, rows=300):
    random = np.random.default_rng(seed)
    p = random.uniform(0.02, 0.98, rows).round(1 + seed % 3).clip(0.02, 0.98)
    columns = {"y": random.binomial(1, p), "p": p, "call": (p > 0.5) * 1}
    columns |= {"w": random.integers(0, 4, rows), "g": random.choice(list("cab"), rows)}
    return pd.DataFrame(columns, index=random.integers(0, 50, rows))


def several(seed, rows=300):
    random = np.random.default_rng(seed)
    p = random.multinomial(20, [0.2, 0.3, 0.5], rows) + 1
    p = p / p.sum(axis=1, keepdims=True)
    y = (random.random((rows, 1)) > p.cumsum(axis=1)).sum(axis=1)
    return pd.DataFrame(p, columns=list("abc")).assign(
        y=np.array(list("abc"))[y],
        call=np.array(list("abc"))[p.argmax(axis=1)],
        w=random.integers(0, 4, rows),
        g=random.integers(0, 3, rows),
    )


@GAPS
@pytest.mark.parametrize("case", R["curves"], ids=lambda case: case["score"])
def test_curves_are_procs(case):
    data = getattr(tm.datasets, case["data"])()
    roc = tm.roc_curve(data, case["truth"], case["score"])
    assert_allclose(roc.sensitivity, case["sensitivity"], atol=1e-10)
    assert_allclose(roc.specificity, case["specificity"], atol=1e-10)
    assert_allclose(tm.choose_threshold(roc).iloc[0, 1:], case["best"])
    found = tm.metrics(data, case["truth"], score=case["score"]).iloc[0]
    assert found.roc_auc == pytest.approx(case["auc"])
    assert np.isnan(found.log_loss)
    assert found.n_missing == data[case["score"]].isna().sum()


def test_the_auc_of_classes_is_procs():
    fitted = tm.fit(tm.datasets.iris(), "Species ~ Sepal.Width", model="mnlogit").augment()
    assert tm.metrics(fitted, "Species").roc_auc[0] == pytest.approx(R["iris_auc"])


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("seed", range(3))
def test_two_classes_agree_with_scikit_learn(seed, weights):
    data = binary(seed)
    own = data if weights is None else data[data.w > 0]
    given = {"sample_weight": weights and own.w}
    fpr, tpr, cuts = sk.roc_curve(own.y, own.p, drop_intermediate=False, **given)
    roc = tm.roc_curve(data, "y", "p", weights=weights)
    assert_allclose(roc[::-1], np.c_[cuts, tpr, 1 - fpr], atol=1e-12)
    counts = sk.confusion_matrix(own.y, own.call, **given)
    assert tm.confusion_matrix(data, "y", "call", weights=weights).n.tolist() == [*counts.flat]
    expected = {
        "accuracy": sk.accuracy_score(own.y, own.call, **given),
        "sensitivity": sk.recall_score(own.y, own.call, **given),
        "specificity": sk.recall_score(own.y, own.call, pos_label=0, **given),
        "fpr": counts[0, 1] / counts[0].sum(),
        "fnr": counts[1, 0] / counts[1].sum(),
        "roc_auc": sk.roc_auc_score(own.y, own.p, **given),
        "log_loss": sk.log_loss(own.y, own.p, **given),
        "brier": sk.brier_score_loss(own.y, own.p, **given),
    }
    for predicted in ("call", None):
        found = tm.metrics(data, "y", predicted, "p", weights=weights)
        assert list(found) == [*expected, "n", "n_missing"]
        assert_allclose(found[list(expected)].iloc[0], list(expected.values()))


@pytest.mark.parametrize("score", [list("abc"), list("cab"), {"c": "c", "a": "a", "b": "b"}])
def test_more_classes_agree_with_scikit_learn(score):
    data = several(1)
    p, found = data[list("abc")], tm.metrics(data, "y", score=score).iloc[0]
    tables = sk.multilabel_confusion_matrix(data.y, data.call)
    assert found.accuracy == pytest.approx(sk.accuracy_score(data.y, data.call))
    assert found.sensitivity == pytest.approx(sk.recall_score(data.y, data.call, average="macro"))
    assert found.specificity == pytest.approx((tables[:, 0, 0] / tables[:, 0].sum(axis=1)).mean())
    assert found.roc_auc == pytest.approx(sk.roc_auc_score(data.y, p, multi_class="ovo"))
    assert found.log_loss == pytest.approx(sk.log_loss(data.y, p))
    assert found.brier == pytest.approx(((pd.get_dummies(data.y) - p) ** 2).sum(axis=1).mean() / 2)
    curves = tm.roc_curve(data, "y", score)
    for level, curve in curves.groupby("y_level"):
        alone = data.assign(y=data.y == level, call=data.call == level)
        assert_allclose(curve.iloc[:, 1:], tm.roc_curve(alone, "y", level))
        against = tm.metrics(data, "y", "call", score, event=level)
        assert_allclose(against, tm.metrics(alone, "y", "call", level))


def test_weights_repeat_rows():
    data = several(2)
    repeated = data.loc[data.index.repeat(data.w)]
    found = tm.metrics(data, "y", score=list("abc"), weights="w")
    assert_allclose(found.iloc[:, :-2], tm.metrics(repeated, "y", score=list("abc")).iloc[:, :-2])


@pytest.mark.parametrize("weights", [None, "carb"])
def test_numbers_agree_with_scikit_learn(weights):
    data = tm.fit(tm.datasets.mtcars(), "mpg ~ wt").augment()
    given = {"y_true": data.mpg, "y_pred": data[".fitted"], "sample_weight": weights and data.carb}
    expected = [sk.mean_squared_error(**given) ** 0.5, sk.mean_absolute_error(**given)]
    found = tm.metrics(data, "mpg", weights=weights)
    assert_allclose(found.iloc[0], [*expected, sk.r2_score(**given), 32, 0])


@pytest.mark.parametrize("coding", CODINGS)
def test_any_type_of_class_serves(coding):
    data = binary(0).reset_index(drop=True)
    coded = data.assign(y=CODINGS[coding](data.y), call=CODINGS[coding](data.call))
    assert_allclose(tm.metrics(coded, "y", "call", "p"), tm.metrics(data, "y", "call", "p"))
    assert_allclose(tm.metrics(coded, "y", "call"), tm.metrics(data, "y", "call"))
    assert_allclose(tm.roc_curve(coded, "y", "p"), tm.roc_curve(data, "y", "p"))
    counts = tm.confusion_matrix(coded, "y", "call").n
    assert len(counts) == (9 if coding == "unused" else 4)
    assert counts[counts > 0].tolist() == tm.confusion_matrix(data, "y", "call").n.tolist()


def test_booleans_meet_zeros_and_ones():
    data = binary(0)
    found = tm.confusion_matrix(data.assign(call=data.p > 0.5), "y", "call")
    pd.testing.assert_frame_equal(found, tm.confusion_matrix(data, "y", "call"))


@GAPS
@pytest.mark.parametrize(
    ("make", "score", "evaluate"),
    [
        (binary, "p", lambda d, s: tm.roc_curve(d, "y", s, weights="w")),
        (binary, "p", lambda d, s: tm.choose_threshold(tm.roc_curve(d, "y", s), sensitivity=0.8)),
        (binary, "p", lambda d, s: tm.metrics(d, "y", score=s)),
        (binary, "p", lambda d, s: tm.metrics(d, "w", s)),
        (several, list("abc"), lambda d, s: tm.confusion_matrix(d, "y", "call")),
        (several, list("abc"), lambda d, s: tm.metrics(d, "y", "call", s)),
        (several, list("abc"), lambda d, s: tm.choose_threshold(tm.roc_curve(d, "y", s))),
    ],
)
def test_each_group_is_judged_alone_on_its_complete_rows(make, score, evaluate):
    data = make(4)
    data = data.mask((np.random.default_rng(0).random(data.shape) < 0.03) & (data.columns != "g"))
    together = evaluate(data.groupby("g"), score)
    assert together.g.is_monotonic_increasing
    for key, rows in data.groupby("g"):
        own = together[together.g == key].drop(columns="g").reset_index(drop=True)
        pd.testing.assert_frame_equal(own, evaluate(rows, score))


def test_gaps_are_counted_and_left_out():
    data = binary(1).reset_index(drop=True)
    data.loc[:4, "y"], data.loc[3:9, "p"] = np.nan, np.nan
    with pytest.warns(tm.DataWarning, match="10 of 300 rows"):
        found = tm.metrics(data, "y", score="p")
    assert_allclose(found, tm.metrics(data.dropna(), "y", score="p").assign(n_missing=10))


def test_a_group_of_one_class_keeps_its_row():
    data = binary(1).assign(y=lambda d: d.y.mask(d.g == "b", 0))
    found = tm.metrics(data, "y", score="p", by="g").set_index("g")
    assert found.loc["b"].isna().pipe(lambda s: [*s[s].index]) == ["sensitivity", "fnr", "roc_auc"]
    with pytest.warns(tm.DataWarning, match="1 of 3 groups"):
        roc = tm.roc_curve(data, "y", "p", by="g")
    with pytest.warns(tm.DataWarning, match="1 of 3 curves"):
        assert tm.choose_threshold(roc).threshold.isna().tolist() == [False, True, False]


@pytest.mark.parametrize("wanted", [0, 0.5, 0.9, 1])
def test_a_chosen_threshold_gives_its_confusion_matrix(wanted):
    data = binary(1)
    roc = tm.roc_curve(data, "y", "p")
    for bound, other in (("sensitivity", "specificity"), ("specificity", "sensitivity")):
        best = tm.choose_threshold(roc, **{bound: wanted}).iloc[0]
        assert best[bound] >= wanted
        assert best[other] == roc[other][roc[bound] >= wanted].max()
        tn, fp, fn, tp = tm.confusion_matrix(data.assign(c=data.p >= best.threshold), "y", "c").n
        assert_allclose([tp / (tp + fn), tn / (tn + fp)], best.iloc[1:])


def test_the_score_of_augment_is_matched_to_its_class():
    data = tm.datasets.mtcars()
    plain = tm.fit(data, "am ~ wt", family="binomial").augment()
    turned = tm.fit(data, "am ~ wt", family="binomial", reference=1).augment()
    assert_allclose(tm.metrics(turned, "am"), tm.metrics(plain, "am"), rtol=1e-6)
    first, last = tm.metrics(plain, "am", event=0), tm.metrics(plain, "am")
    assert_allclose(first[["fpr", "fnr", "roc_auc"]], last[["fnr", "fpr", "roc_auc"]])
    with pytest.warns(tm.DataWarning, match="high for 0"):
        roc = tm.roc_curve(turned, "am", ".pred")
    assert sk.auc(roc.specificity, roc.sensitivity) == pytest.approx(last.roc_auc[0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: tm.roc_curve(d, "Y", "p"), "Did you mean 'y'"),
        (lambda d: tm.roc_curve(d, d.y, "p"), "column's name"),
        (lambda d: tm.roc_curve(d, "p", "y"), "looks like measurements"),
        (lambda d: tm.roc_curve(d, "y", "g"), "must hold numbers"),
        (lambda d: tm.roc_curve(d, "g", "p"), "name one as event"),
        (lambda d: tm.roc_curve(d, "y", "p", event=2), "event must be a class"),
        (lambda d: tm.roc_curve(d.assign(p=np.inf), "y", "p"), "infinite"),
        (lambda d: tm.roc_curve(d.assign(w=-1), "y", "p", weights="w"), "0 or more"),
        (lambda d: tm.roc_curve(d[:0], "y", "p"), "needs two classes"),
        (lambda d: tm.confusion_matrix(d, "y", "p"), "threshold first"),
        (lambda d: tm.confusion_matrix(d, "y", "g"), "same labels"),
        (lambda d: tm.metrics(d, "y"), "predicted= or score="),
        (lambda d: tm.choose_threshold(d), "make it with roc_curve"),
        (lambda d: tm.choose_threshold(tm.roc_curve(d, "y", "p"), 90), "from 0 to 1"),
        (lambda d: tm.choose_threshold(tm.roc_curve(d, "y", "p"), 1, 1), "ask for less"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(tm.TidyModelsError, match=message):
        call(binary(0))


def test_the_formulas_of_a_batch_are_kept_apart():
    cars, formulas = tm.datasets.mtcars(), ["mpg ~ wt", "mpg ~ hp"]
    for by in (None, "am"):
        batch = tm.fit(cars, formulas, by=by)
        got, expected = tm.metrics(batch.augment(), "mpg", by=by), batch.glance()
        assert got.formula.tolist() == expected.formula.tolist()
        assert_allclose(got.r_squared, expected.r_squared)


def test_one_vs_rest_is_judged_level_by_level():
    iris = tm.datasets.iris()
    fitted = tm.fit(iris, "Species ~ Sepal.Width", model="one_vs_rest").augment()
    alone = iris.assign(Species=iris.Species == "versicolor")
    alone = tm.fit(alone, "Species ~ Sepal.Width", family="binomial").augment()
    for function, guess in [
        (tm.metrics, None),
        (tm.roc_curve, ".pred"),
        (tm.confusion_matrix, ".pred_class"),
    ]:
        got = function(fitted, "Species", guess).set_index("y_level").loc[["versicolor"]]
        assert_allclose(got.astype(float), function(alone, "Species", guess).astype(float))


@pytest.mark.parametrize("labels", [("no", "yes"), (1, 2)])
@pytest.mark.parametrize("baseline", [0, 1])
def test_true_calls_the_event(labels, baseline):
    cars = tm.datasets.mtcars().assign(am=lambda d: d.am.map(dict(enumerate(labels))))
    fitted = tm.fit(cars, "am ~ wt", family="binomial", reference=labels[baseline]).augment()
    fitted = fitted.assign(call=fitted[".pred"] > 0.5, other=fitted[".pred"] <= 0.5)
    expected = tm.confusion_matrix(fitted, "am", ".pred_class")
    assert tm.confusion_matrix(fitted, "am", "call").equals(expected)
    assert tm.confusion_matrix(fitted, "am", "other", event=labels[baseline]).equals(expected)
    assert tm.metrics(fitted, "am", "call").equals(tm.metrics(fitted, "am", ".pred_class"))


def test_predictions_on_another_scale_are_refused():
    cars = tm.datasets.mtcars()
    fitted = tm.fit(cars, "log(mpg) ~ wt").augment()
    with pytest.raises(tm.TidyModelsError, match="does not predict mpg itself"):
        tm.metrics(fitted, "mpg")
    assert tm.metrics(fitted.assign(mpg=np.log(cars.mpg)), "mpg").r_squared[0] > 0.7
    falling = tm.fit(cars, "mpg ~ wt", family="gamma").augment(type_residuals="working")
    assert tm.metrics(falling, "mpg").r_squared[0] > 0.7
