"""impute= and preprocess=: learned on the training rows, and repeated on new ones."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    OrdinalEncoder,
    PolynomialFeatures,
    StandardScaler,
)

import tidymodels_py as tm

TRAIN, TEST = tm.datasets.titanic(), tm.datasets.titanic_test()
CARS = tm.datasets.mtcars().drop(columns="model")
FORMULA = "Survived ~ factor(Pclass) + Sex + Age + Fare"


def logit(data, formula=FORMULA, **options):
    return tm.fit(data, formula, family="binomial", **options)


@pytest.mark.parametrize(
    ("how", "summary"),
    [
        ("mean", pd.Series.mean),
        ("median", pd.Series.median),
        ("most_frequent", lambda x: x.mode()[0]),
        (30, lambda x: 30),
    ],
)
def test_new_rows_get_the_training_value(how, summary):
    values = {name: summary(TRAIN[name]) for name in ("Age", "Fare")}
    model, plain = logit(TRAIN, impute=dict.fromkeys(values, how)), logit(TRAIN.fillna(values))
    pd.testing.assert_frame_equal(model.tidy(), plain.tidy())
    expected = plain.predict(TEST.fillna(values))
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(model)).predict(TEST), expected)


def test_augment_returns_the_users_columns():
    before = TRAIN.copy()
    for options in ({}, {"preprocess": StandardScaler()}):
        model = logit(TRAIN, impute={"Age": "mean"}, **options)
        for table in (model.augment(), model.augment(TRAIN), model.augment(newdata=TRAIN)):
            pd.testing.assert_frame_equal(table[list(TRAIN)], before)
            assert_allclose(
                table[".pred"], logit(TRAIN.fillna({"Age": TRAIN.Age.mean()})).predict()[".pred"]
            )
    pd.testing.assert_frame_equal(TRAIN, before)


@pytest.mark.parametrize(
    "options",
    [{"impute": "mean"}, {"preprocess": make_pipeline(SimpleImputer(), StandardScaler())}],
)
def test_each_group_learns_alone(options):
    formula = "Survived ~ Sex + center(Age) + Fare"
    batch = logit(TRAIN, formula, by="Pclass", **options)
    predicted = batch.predict(TEST)
    for key, rows in TRAIN.groupby("Pclass"):
        alone, new = logit(rows, formula, **options), TEST[TEST.Pclass == key]
        assert_allclose(batch[key].tidy().estimate, alone.tidy().estimate, rtol=1e-6)
        assert_allclose(predicted.loc[new.index, ".pred"], alone.predict(new)[".pred"], rtol=1e-6)
        assert_allclose(batch[key].predict(new)[".pred"], alone.predict(new)[".pred"], rtol=1e-6)


@pytest.mark.parametrize("dtype", ["object", "string", "category"])
@pytest.mark.parametrize("term", ["Embarked", "C(Embarked)", "I(Embarked == 'S')"])
def test_levels_get_the_commonest(dtype, term):
    port = TRAIN.Pclass.map({1: "C", 2: "Q", 3: "S"})
    data = TRAIN.assign(Embarked=port.mask(TRAIN.index % 9 == 0).astype(dtype))
    model = logit(data, f"Survived ~ {term}", impute="median")
    plain = logit(data.fillna({"Embarked": "S"}), f"Survived ~ {term}")
    pd.testing.assert_frame_equal(model.tidy(), plain.tidy())
    for gap in (None, np.nan):
        got = model.predict(pd.DataFrame({"Embarked": [gap]}))
        pd.testing.assert_frame_equal(got, plain.predict(pd.DataFrame({"Embarked": ["S"]})))


def test_marked_numbers_booleans_and_dates():
    full = CARS.assign(b=(CARS.am == 1).astype("boolean"), day=pd.to_datetime(CARS.hp, unit="D"))
    data = full.copy()
    data.loc[[4, 6], ["cyl", "b", "day"]] = None
    known = {"cyl": 8, "b": False, "day": data.day.median()}
    formula = "mpg ~ factor(cyl) + b + day + day.dt.day"
    got = tm.fit(data, formula, impute="median").tidy()
    pd.testing.assert_frame_equal(got, tm.fit(data.fillna(known), formula).tidy())


def test_a_group_with_nothing_to_learn_from_fails_alone():
    data = TRAIN.assign(Age=TRAIN.Age.mask(TRAIN.Pclass == 2))
    with pytest.warns(tm.FitWarning):
        table = logit(data, "Survived ~ Age", by="Pclass", impute="mean").glance()
    assert table.fit_status.tolist() == ["ok", "failed", "ok"]
    with pytest.warns(tm.FitWarning, match="preprocess failed"):
        table = logit(
            data[["Survived", "Pclass", "Fare"]].assign(Fare=data.Fare.mask(data.Pclass == 2)),
            "Survived ~ .",
            by="Pclass",
            preprocess=PCA(1),
        ).glance()
    assert table.fit_status.tolist() == ["ok", "failed", "ok"]


@pytest.mark.parametrize(
    ("formula", "steps"),
    [
        ("mpg ~ pca0 + pca1", [StandardScaler(), PCA(2)]),
        ("mpg ~ .", [StandardScaler(), PCA(2)]),
        ("mpg ~ .", [SelectKBest(f_regression, k=3)]),
        ("mpg ~ .", [FunctionTransformer(np.log1p)]),
        (
            "mpg ~ .",
            [
                make_column_transformer(
                    (StandardScaler(), ["wt"]), (OneHotEncoder(drop="first"), ["cyl"])
                )
            ],
        ),
    ],
)
def test_predictions_are_a_pipelines(formula, steps):
    train, new = CARS[:24], CARS[24:].drop(columns="mpg")
    pipeline = make_pipeline(*steps, LinearRegression())
    model = pickle.loads(pickle.dumps(tm.fit(train, formula, preprocess=make_pipeline(*steps))))
    assert not hasattr(steps[0], "n_features_in_")
    expected = pipeline.fit(train.drop(columns="mpg"), train.mpg).predict(new)
    assert_allclose(model.predict(new)[".pred"], expected)


@pytest.mark.parametrize(
    ("formulas", "options"),
    [
        (["Fare ~ Age", "Fare ~ Age + SibSp"], {"preprocess": KNNImputer()}),
        (["Fare ~ Age", "Age ~ Fare"], {"impute": "mean"}),
        (["Fare ~ Parch", "Fare ~ factor(Parch)"], {"impute": "mean"}),
    ],
)
def test_a_formula_is_prepared_as_if_alone(formulas, options):
    data = TRAIN.assign(Parch=TRAIN.Parch.mask(TRAIN.index % 7 == 0))
    batch = tm.fit(data, formulas, **options)
    for formula in formulas:
        alone = tm.fit(data, formula, **options)
        assert_allclose(batch[formula].tidy().estimate, alone.tidy().estimate)


def test_offsets_and_factors_stay_out_of_the_transformer():
    data = CARS[["mpg", "wt", "qsec", "hp", "cyl"]]
    formula = "mpg ~ pca0 + factor(cyl) + offset(np.log(hp))"
    by_hand = data.assign(pca0=PCA(1).fit_transform(data[["wt", "qsec"]])[:, 0])
    got = tm.fit(data, formula, preprocess=PCA(1)).tidy()
    pd.testing.assert_frame_equal(got, tm.fit(by_hand, formula).tidy())


@pytest.mark.parametrize("nested", [False, True])
def test_an_unselected_column_is_not_used(nested):
    step = SelectKBest(f_regression, k=1)
    if nested:
        step = make_column_transformer((step, ["qsec", "wt"]), (OneHotEncoder(), ["cyl"]))
    with pytest.warns(tm.FitWarning, match="aliased"):
        model = tm.fit(CARS, "mpg ~ qsec + wt", preprocess=step)
    assert_allclose(model.tidy().estimate, [37.285126, np.nan, -5.344472], rtol=1e-6)


@pytest.mark.parametrize("remainder", ["drop", "passthrough"])
@pytest.mark.parametrize("age", ["Age", "knnimputer__Age"])
def test_column_transformer_names(remainder, age):
    data = TRAIN.assign(Sex=pd.Categorical(TRAIN.Sex, ["male", "female"]))
    step = make_column_transformer((KNNImputer(), ["Age", "Fare"]), remainder=remainder)
    model = logit(data, f"Survived ~ Sex + {age}", preprocess=step)
    filled = data.assign(Age=KNNImputer().fit_transform(data[["Age", "Fare"]])[:, 0])
    assert model.tidy().term.tolist() == ["Intercept", "Sex[T.female]", age]
    assert_allclose(model.tidy().estimate, logit(filled, "Survived ~ Sex + Age").tidy().estimate)
    new = TEST[["Sex", "Age", "Fare"]] if remainder == "drop" else TEST
    assert model.predict(new)[".pred"].notna().all()


def test_new_rows_that_the_transformer_refuses():
    model = tm.fit(CARS[["mpg", "wt", "hp"]], "mpg ~ pca0", preprocess=PCA(1))
    got = model.predict(pd.DataFrame({"wt": [3, np.nan, 2], "hp": 100}))
    assert got[".pred"].isna().tolist() == [False, True, False]
    with pytest.raises(tm.TidyModelsError, match="row 1 of the new data"):
        model.predict(pd.DataFrame({"wt": [3, np.inf], "hp": 100}))
    with pytest.raises(tm.TidyModelsError, match="lack 'hp'"):
        model.predict(pd.DataFrame({"wt": [3]}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"impute": {"age": "mean"}}, "Did you mean 'Age'"),
        ({"impute": {"Age": "meen"}}, "or a number"),
        ({"impute": {"Sex": "mean"}}, "most_frequent"),
        ({"impute": {"Sex": "mode"}}, "most_frequent"),
        ({"impute": {"Pclass": "mean"}}, "holds levels"),
        ({"impute": {"Survived": "mean"}}, "only predictors"),
        ({"impute": SimpleImputer()}, "preprocess="),
        ({"preprocess": StandardScaler}, "transformer"),
        ({"preprocess": PCA()}, "Fill gaps"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(tm.TidyModelsError, match=message):
        logit(TRAIN, **options)


def test_a_formula_may_have_nothing_to_transform():
    formulas = ["Survived ~ 1", "Survived ~ Sex", "Survived ~ Sex + Age"]
    got = logit(TRAIN, formulas, preprocess=SimpleImputer()).glance()
    assert_allclose(got.deviance, logit(TRAIN, formulas, impute="mean").glance().deviance)


def test_the_most_frequent_imputer_fills_levels_too():
    data = TRAIN.assign(Sex=TRAIN.Sex.mask(TRAIN.Fare > 50))
    got = logit(data, preprocess=SimpleImputer(strategy="most_frequent")).tidy()
    pd.testing.assert_frame_equal(got, logit(data, impute="most_frequent").tidy())


def test_an_encoder_gets_the_levels():
    data = TRAIN[["Survived", "Sex", "Fare"]]
    got = logit(data, "Survived ~ .", preprocess=OneHotEncoder(drop="first")).tidy()
    assert_allclose(got.estimate, logit(data, "Survived ~ Fare + Sex").tidy().estimate)
    terms = logit(TRAIN, preprocess=OrdinalEncoder()).tidy().term.tolist()
    assert terms[1:4] == ["factor(Pclass)[T.2]", "factor(Pclass)[T.3]", "Sex"]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (PCA(1), "makes 'pca0', but no formula"),
        (PolynomialFeatures(include_bias=False), r"makes 'hp\^2'"),
        (make_column_transformer((StandardScaler(), ["qsec"])), "makes 'qsec'"),
        (OneHotEncoder(), "no predictor to work on"),
    ],
)
def test_a_transformer_is_never_quietly_passed_by(step, message):
    with pytest.raises(tm.TidyModelsError, match=message):
        tm.fit(CARS, "mpg ~ wt + hp", preprocess=step)
