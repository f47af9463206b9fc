"""statsmodels results give R's numbers, or say why not, under both formula engines.

Where a number is written out it is R's, for mtcars. Elsewhere the reference is `fit`, which is
itself tested against R.
"""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula
import statsmodels.formula.api as smf

import tidymodels_py as tm
from tidymodels_py.adapters import as_model
from tidymodels_py.errors import ArgumentError, DataError, FormulaError

F, LINKS = sm.families, sm.families.links
OPTIONS = getattr(statsmodels.formula, "options", None)


@pytest.fixture(params=["patsy", "formulaic"] if OPTIONS else ["patsy"], autouse=True)
def engine(request, monkeypatch):
    if OPTIONS:
        monkeypatch.setattr(OPTIONS, "formula_engine", request.param)
    return request.param


@pytest.fixture
def d():
    cars = tm.datasets.mtcars().reset_index(drop=True)
    return cars.assign(
        trials=cars.carb + cars.gear,
        share=cars.carb / (cars.carb + cars.gear),
        some=np.where(cars.index < 3, 0, cars.carb),
        log_hp=np.log(cars.hp),
        kind=cars.cyl.map({4: "four", 6: "six", 8: "eight"}),
    )


def near(value, tolerance=2e-4):
    return pytest.approx(value, rel=tolerance, nan_ok=True)


def assert_same(result, model, data=None, tolerance=1e-5):
    for verb in (tm.tidy, tm.glance, tm.augment):
        ours, expected = verb(result), verb(model)
        if verb is tm.tidy:
            ours, expected = (
                t.sort_values("estimate", ignore_index=True) for t in (ours, expected)
            )
        if verb is tm.augment:
            ours, expected = (t.filter(regex=r"^\.") for t in (ours, expected))
        ours, expected = (t.select_dtypes("number") for t in (ours, expected))
        pd.testing.assert_frame_equal(ours, expected, rtol=tolerance, atol=1e-7)
    if data is not None:
        new = (tm.augment(m, newdata=data, se_fit=True) for m in (result, model))
        pd.testing.assert_frame_equal(*(t[[".fitted", ".se_fit"]] for t in new), rtol=tolerance)


def glm(formula, d, family, **options):
    return smf.glm(formula, d, family=family, **options).fit()


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda d: smf.ols("mpg ~ wt", d).fit(), {"aic": 166.029, "bic": 170.427}),
        (lambda d: smf.wls("mpg ~ wt", d, weights=d.carb).fit(), {"aic": 166.143}),
        (lambda d: glm("mpg ~ wt", d, F.Gaussian(LINKS.Log())), {"log_lik": -75.7745}),
        (lambda d: glm("mpg ~ wt", d, F.Gamma()), {"log_lik": -74.5558, "aic": 155.112}),
        (lambda d: glm("mpg ~ wt", d, F.Gamma(), var_weights=d.carb), {"log_lik": -198.958}),
        (lambda d: glm("mpg ~ wt", d, F.InverseGaussian()), {"aic": 161.980}),
        (lambda d: glm("share ~ wt", d, F.Binomial(), var_weights=d.trials), {"aic": 84.733}),
        (lambda d: glm("carb + gear ~ wt", d, F.Binomial()), {"aic": 84.733}),
        (lambda d: glm("carb ~ wt", d, F.Poisson()), {"bic": 118.260}),
        (lambda d: smf.glm("carb ~ wt", d, family=F.Poisson()).fit(scale="X2"), {"aic": np.nan}),
        (lambda d: glm("carb ~ wt", d, F.NegativeBinomial(alpha=1.0)), {"aic": 142.976}),
        (lambda d: smf.ols("mpg ~ wt", d).fit(cov_type="HC3"), {"statistic": 52.43}),
        (lambda d: smf.ols("mpg ~ 0 + C(cyl)", d).fit(), {"r_squared": 0.9785, "df": 3}),
        (lambda d: glm("carb ~ 0 + wt", d, F.Poisson()), {"null_deviance": 97.177, "df_null": 32}),
        (lambda d: smf.logit("am ~ 0 + wt", d).fit(disp=0), {"null_deviance": 44.361}),
        (
            lambda d: glm("carb + gear ~ wt", d, F.Binomial(), offset=d.log_hp),
            {"null_deviance": 5.5776},
        ),
        (lambda d: smf.ols("mpg ~ 1", d).fit(), {"statistic": np.nan, "df": np.nan}),
        (
            lambda d: smf.wls("mpg ~ wt", d, weights=d.some).fit(),
            {"nobs": 29, "df_residual": 27, "log_lik": -73.946},
        ),
        (lambda d: glm("mpg ~ wt", d, F.Gaussian(), freq_weights=d.carb), {"df_residual": 88}),
        (lambda d: smf.mnlogit("gear ~ mpg", d).fit(disp=0), {"edf": 4, "aic": 54.258}),
    ],
)
def test_glance_is_rs(d, make, expected):
    assert tm.glance(make(d)).iloc[0][list(expected)].to_dict() == near(expected)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
def test_tests_use_t_when_the_scale_is_estimated(d):
    assert tm.tidy(glm("mpg ~ wt", d, F.Gamma())).p_value[1] == pytest.approx(5.63e-12, 1e-2, 0)
    quasi = smf.glm("carb ~ wt", d, family=F.Poisson()).fit(scale="X2")
    assert tm.tidy(quasi).p_value[1] == near(0.0176, 5e-3)
    fixed = smf.glm("mpg ~ wt", d).fit(scale=4.0)
    np.testing.assert_allclose(tm.tidy(fixed).p_value, fixed.pvalues, 1e-6)
    by_deviance = smf.glm("mpg ~ wt", d, family=F.Gamma()).fit(scale="dev")
    np.testing.assert_allclose(tm.tidy(by_deviance).std_error, by_deviance.bse, 1e-6)


def test_a_poisson_outcome_that_is_not_whole_has_no_finite_aic(d):
    with pytest.warns(tm.DataWarning, match="whole counts"):
        assert tm.glance(glm("mpg ~ wt", d, F.Poisson())).aic[0] == np.inf


def test_intervals_are_profiles(d):
    table = tm.tidy(smf.logit("am ~ wt", d).fit(disp=0), conf_int=True)
    assert table.loc[1, ["conf_low", "conf_high"]].tolist() == near([-7.699, -1.833])


def test_a_results_own_covariance_is_kept(d):
    plain = smf.ols("mpg ~ wt + C(cyl)", d)
    for result in (
        plain.fit(cov_type="HAC", cov_kwds={"maxlags": 2}),
        plain.fit().get_robustcov_results("HC1"),
        smf.probit("am ~ wt", d).fit(disp=0),
        smf.mnlogit("gear ~ wt", d).fit(disp=0, cov_type="HC0"),
    ):
        np.testing.assert_allclose(tm.tidy(result).std_error, np.ravel(result.bse, "F"), 1e-6)
    robust = smf.ols("mpg ~ wt", d).fit(cov_type="HC3")
    assert tm.tidy(robust).p_value[1] == pytest.approx(4.64e-8, 2e-3, 0)
    clustered = smf.ols("mpg ~ wt", d).fit(cov_type="cluster", cov_kwds={"groups": d.carb})
    assert tm.tidy(clustered).p_value[1] == near(0.00148, 5e-3)
    with pytest.raises(ArgumentError, match="HC3"):
        tm.tidy(robust, conf_int=True, conf_method="profile")
    logit = smf.logit("am ~ wt", d).fit(disp=0, cov_type="HC3")
    assert tm.tidy(logit).std_error[1] == near(1.7278)
    expected = tm.sensitivity(tm.fit(d, "am ~ wt", family="binomial", cov_type="HC3"), rows=[3])
    pd.testing.assert_frame_equal(tm.sensitivity(logit, rows=[3]), expected)


def test_a_known_scale_is_tested_by_z(d):
    result = smf.wls("mpg ~ qsec", d, weights=d.carb / 100).fit(cov_type="fixed scale")
    np.testing.assert_allclose(tm.tidy(result).p_value, result.pvalues)


def test_a_callable_works_under_either_engine(d):
    formula = "vs ~ C(am) + log(wt)"
    called, own = tm.fit(d, formula, model=smf.logit), tm.fit(d, formula, family="binomial")
    pd.testing.assert_frame_equal(tm.average_effects(called), tm.average_effects(own), rtol=1e-5)


def test_results_equal_fits(d):
    d.loc[[4, 9], "wt"] = np.nan
    new, right = d.drop(columns="mpg").iloc[::-3], "np.log(wt) + kind * qsec"
    assert_same(smf.ols(f"mpg ~ {right}", d).fit(), tm.fit(d, f"mpg ~ {right}"), new)
    weighted = smf.wls("mpg ~ wt", d, weights=d.some).fit()
    assert_same(weighted, tm.fit(d, "mpg ~ wt", weights="some"), new)
    rates = tm.fit(d, "carb ~ wt", family="poisson", offset="log_hp")
    assert_same(smf.poisson("carb ~ wt", d, exposure=d.hp).fit(disp=0), rates, new)
    assert_same(glm("carb ~ wt", d, F.Poisson(), offset=d.log_hp), rates, new)
    counts = tm.fit(d, "cbind(carb, gear) ~ wt", family="binomial")
    assert_same(glm("carb + gear ~ wt", d, F.Binomial()), counts, new)
    probit = F.Binomial(LINKS.Probit())
    assert_same(glm("am ~ wt", d, probit), tm.fit(d, "am ~ wt", family=probit), new, 1e-4)
    classes = tm.fit(d, "gear ~ wt", model="mnlogit")
    assert_same(smf.mnlogit("gear ~ wt", d).fit(disp=0), classes)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
def test_frequency_weights_are_repeated_rows(d):
    result, rows = glm("mpg ~ wt", d, F.Gamma(), freq_weights=d.carb), d.index.repeat(d.carb)
    for verb in (tm.tidy, tm.glance):
        pd.testing.assert_frame_equal(verb(result), verb(glm("mpg ~ wt", d.loc[rows], F.Gamma())))


def test_a_shared_family_object_does_no_harm(d):
    family = F.Binomial()
    first = glm("carb + gear ~ wt", d, family)
    second = glm("am ~ wt", d, family)
    glm("gear + cyl ~ wt", d, family)
    assert tm.glance(first).aic[0] == near(84.733)
    assert tm.glance(second).log_lik[0] == near(-9.588)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
@pytest.mark.parametrize("options", [{}, {"cov_type": "HC1"}])
def test_aliased_terms_are_as_in_r(d, options):
    result = smf.ols("mpg ~ wt + I(2 * wt) + hp", d).fit(**options)
    with pytest.warns(tm.FitWarning, match="Redundant"):
        table, rows = tm.tidy(result), tm.augment(result)
    sound = smf.ols("mpg ~ wt + hp", d).fit(**options)
    pd.testing.assert_frame_equal(table.dropna().reset_index(drop=True), tm.tidy(sound))
    pd.testing.assert_frame_equal(rows, tm.augment(sound))


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
@pytest.mark.parametrize("by", [None, "am"])
def test_only_new_rows_that_need_an_aliased_term_are_warned_of(d, by):
    d["twice"], formula = 2 * d.wt, "mpg ~ wt + twice"
    with pytest.warns(tm.FitWarning, match="aliased"):
        model = tm.fit(d, formula, by=by) if by else as_model(smf.ols(formula, d).fit(), "augment")
    with warnings.catch_warnings(action="error"):
        np.testing.assert_allclose(
            tm.augment(model, newdata=d)[".fitted"], tm.augment(model)[".fitted"]
        )
    d.loc[[4, 9], "twice"] = 1.0
    with pytest.warns(tm.FitWarning, match="2 of the new rows get NaN.* position 4"):
        assert np.flatnonzero(tm.augment(model, newdata=d)[".fitted"].isna()).tolist() == [4, 9]


@pytest.mark.parametrize("make", [smf.ols, smf.glm, smf.rlm, smf.gls, smf.quantreg])
def test_a_result_without_its_data_is_refused(d, make):
    result = make("mpg ~ wt", d).fit()
    result.remove_data()
    with pytest.raises(DataError, match="remove_data"):
        tm.tidy(result)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
def test_an_unused_baseline_is_replaced(d):
    d["cyl"] = pd.Categorical(d.cyl, [2, 4, 6, 8])
    with pytest.warns(tm.FitWarning, match="baseline"):
        table = tm.tidy(smf.ols("mpg ~ cyl", d).fit(), reference_rows=True)
    assert table.term.tolist() == ["Intercept", "cyl[T.4]", "cyl[T.6]", "cyl[T.8]"]
    assert table.estimate.tolist() == near([26.6636, 0, -6.9208, -11.5636])


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
def test_wrong_fits_are_replaced_by_the_best(d):
    scaled = smf.ols("mpg ~ I(disp * 1e12) + wt", d)
    with pytest.warns(tm.FitWarning, match="not the best fit"):
        assert tm.tidy(scaled.fit()).estimate[2] == near(-3.351)
    with pytest.warns(tm.FitWarning, match="not the best fit"):
        error = tm.tidy(scaled.fit(cov_type="HC1")).std_error[2]
    assert error == near(smf.ols("mpg ~ disp + wt", d).fit(cov_type="HC1").bse["wt"])
    d["cube"] = d.hp**3.0
    with pytest.warns(tm.FitWarning, match="not the best fit"):
        assert tm.glance(glm("cube ~ wt + disp", d, F.Gamma())).deviance[0] == near(33.95)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
def test_statuses(d):
    steps = pd.DataFrame({"x": np.arange(10.0), "y": np.arange(10) // 5, "same": 2.0})
    d["cell"] = (d.gear == 5) * 1
    for result, status in [
        (glm("y ~ x", steps, F.Binomial()), "separation"),
        (glm("am ~ cell", d, F.Binomial()), "separation"),
        (smf.ols("same ~ x", steps).fit(), "saturated"),
        (smf.ols("mpg ~ wt", d[1:3]).fit(), "saturated"),
        (smf.glm("am ~ wt", d, family=F.Binomial()).fit(maxiter=2), "not_converged"),
        (smf.logit("am ~ wt", d).fit(maxiter=2, disp=0), "not_converged"),
        (smf.ols("mpg ~ wt + am", d[d.am == 1]).fit(), "aliased"),
    ]:
        with pytest.warns(tm.FitWarning):
            assert tm.glance(result).fit_status[0] == status
    for sound in (
        glm("I(mpg * 1e-10) ~ wt", d, F.Gaussian()),
        glm("I(carb * 1e11) ~ wt", d, F.Poisson()),
    ):
        assert tm.glance(sound).fit_status[0] == "ok"


@pytest.mark.filterwarnings("ignore:::statsmodels")
@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
def test_separated_classes_are_never_reported_as_sound():
    iris = tm.datasets.iris()
    result = sm.MNLogit(iris.iloc[:, 4], sm.add_constant(iris.iloc[:, :4])).fit(disp=0)
    with pytest.warns(tm.FitWarning, match="Separation"):
        assert tm.glance(result).fit_status[0] == "separation"


def test_a_text_outcome_names_the_level_that_is_modelled(d):
    d["box"] = d.am.map({0: "auto", 1: "manual"})
    with pytest.warns(tm.FitWarning, match="first level"):
        result = glm("box ~ wt", d, F.Binomial())
        table, rows = tm.tidy(result), tm.augment(result, d)
        assert (table.y_level[1], table.estimate[1]) == ("auto", near(4.024))
        label = as_model(result, "tidy").by_formula[0].design.outcome.label
    assert ((rows[".pred_class"] == d.box).sum(), label) == (29, "box")


def test_impossible_data_are_refused(d):
    x = sm.add_constant(d.wt)
    for result, words in [
        (glm("gear ~ wt", d, F.Binomial()), "must be 0 to 1"),
        (glm("I(carb - 2) ~ wt", d, F.Poisson()), "must be 0 or more"),
        (sm.OLS(d.mpg.mask(d.index == 0), x).fit(), "missing values"),
        (sm.OLS(d.mpg.mask(d.index == 0, np.inf), x).fit(), "infinite"),
        (sm.OLS(d[["mpg", "hp"]].to_numpy(), x.to_numpy()).fit(), "several columns"),
    ]:
        with pytest.raises(tm.TidyModelsError, match=words):
            tm.tidy(result)
    emptied = smf.ols("mpg ~ wt", d).fit()
    emptied.remove_data()
    with pytest.raises(DataError, match="remove_data"):
        tm.tidy(emptied)
    with pytest.raises(TypeError, match="not fitted yet"):
        tm.tidy(smf.ols("mpg ~ wt", d))


def test_multinomial_outcomes(d):
    x = sm.add_constant(d.wt)
    table = tm.tidy(sm.MNLogit(d.kind, x).fit(disp=0), conf_int=True)
    assert table.y_level.tolist() == ["four", "four", "six", "six"]
    arrays = tm.tidy(sm.MNLogit(d.gear.to_numpy(), x.to_numpy()).fit(disp=0), conf_int=True)
    assert arrays.y_level.tolist() == [4, 4, 5, 5]
    with pytest.raises(DataError, match="missing values"):
        tm.tidy(sm.MNLogit(d.kind.mask(d.index == 0), x, missing="drop").fit(disp=0))
    with pytest.warns(tm.DataWarning, match="code for missing"):
        tm.tidy(sm.MNLogit((d.gear - 3).mask(d.index % 8 == 0, -1), x).fit(disp=0))
    unused = pd.Series(pd.Categorical(d.kind, ["none", "eight", "four", "six"]))
    with pytest.warns(tm.FitWarning, match="unused outcome levels"):
        mended = tm.tidy(sm.MNLogit(unused, x).fit(disp=0, method="bfgs"), conf_int=True)
    pd.testing.assert_frame_equal(mended, table, rtol=1e-4)


@pytest.mark.parametrize("index", ["repeated", "multi", "text"])
def test_rows_are_aligned_by_position(d, index, engine):
    d.loc[2, "wt"] = np.nan
    expected = tm.augment(smf.ols("mpg ~ wt", d).fit())[".cooksd"].to_numpy()
    d.index = {
        "repeated": d.cyl.to_numpy(),
        "multi": pd.MultiIndex.from_frame(d[["cyl", "am"]], names=["a", "b"]),
        "text": [f"car {i}" for i in d.index[::-1]],
    }[index]
    if engine == "formulaic" and index != "text":
        result = sm.OLS(d.mpg, sm.add_constant(d.wt), missing="drop").fit()
    else:
        result = smf.ols("mpg ~ wt", d).fit()
    table = tm.augment(result, d)
    assert table.index.equals(d.index)
    np.testing.assert_allclose(table[".cooksd"], expected)
    np.testing.assert_allclose(tm.augment(result)[".cooksd"], expected)
    np.testing.assert_allclose(tm.augment(result, d.dropna())[".cooksd"], np.delete(expected, 2))


def test_a_subset_lines_up_with_the_whole(d):
    result = smf.ols("mpg ~ wt", d, subset=d.am == 1).fit()
    table = tm.augment(result, d)
    pd.testing.assert_series_equal(table[".fitted"].dropna(), result.fittedvalues.rename(".fitted"))
    with pytest.raises(ArgumentError, match="newdata"):
        tm.augment(result, d[:5])


def test_other_data_are_noticed(d):
    result, classes = smf.ols("mpg ~ wt", d).fit(), smf.mnlogit("gear ~ C(vs)", d).fit(disp=0)
    before = tm.tidy(result)
    for other in (d[::-1], d.assign(vs=np.roll(d.vs, 1))):
        with pytest.raises(DataError, match="edited or reordered"):
            tm.augment(classes, other)
    d["wt"] *= 2
    pd.testing.assert_frame_equal(tm.tidy(result), before)
    with pytest.raises(DataError, match="edited or reordered"):
        tm.augment(result)
    d.sort_values("mpg", inplace=True)
    with pytest.raises(DataError, match="reordered"):
        tm.augment(classes)


def test_new_rows(d, engine, monkeypatch):
    result = smf.ols("mpg ~ center(wt) + kind", d).fit()
    new = d[:4].assign(wt=d.wt.mask(d.index == 1), kind=pd.Categorical(d.kind[:4]))
    expected = result.fittedvalues[:4].mask(new.wt.isna())
    if OPTIONS:
        monkeypatch.setattr(OPTIONS, "formula_engine", {"patsy": "formulaic"}.get(engine, "patsy"))
    np.testing.assert_allclose(
        tm.augment(result, newdata=new.convert_dtypes())[".fitted"], expected
    )
    with pytest.raises(DataError, match="kind has the level 'twelve'"):
        tm.augment(result, newdata=new.assign(kind="twelve"))
    with pytest.raises(KeyError, match="wt"):
        tm.augment(result, newdata=new[["kind"]])
    for term in ("I(wt - wt.mean())", "np.log(wt / np.max(wt))"):
        with pytest.raises(FormulaError, match="learned anew"):
            tm.augment(smf.ols(f"mpg ~ {term}", d).fit(), newdata=new)
    arrays = sm.OLS(d.mpg, sm.add_constant(d[["wt", "hp"]])).fit()
    swapped = tm.augment(arrays, newdata=d[["hp", "wt"]])
    np.testing.assert_allclose(swapped[".fitted"], arrays.fittedvalues)
    with pytest.raises(DataError, match="offset"):
        tm.augment(glm("carb ~ wt", d, F.Poisson(), offset=d.hp / 999), newdata=new)


@pytest.mark.parametrize(
    "formula",
    [
        "np.log(mpg) ~ kind:wt",
        "mpg ~ C(gear) + I(gear * wt)",
        "mpg ~ C(kind, levels=['six', 'four', 'eight']) + C(am, Sum):wt",
        "mpg ~ C(wt > 3) + I(kind == 'six')",
        "mpg ~ 1",
    ],
)
def test_the_training_rows_as_new_rows(d, formula):
    result = smf.ols(formula, d).fit()
    table = tm.augment(result, newdata=d[5:])
    np.testing.assert_allclose(table[".fitted"], result.fittedvalues[5:])
    np.testing.assert_allclose(table[".resid"], result.resid[5:])


def test_a_variable_from_outside_the_data_has_no_new_values(d):
    outside = d.wt.to_numpy()  # noqa: F841
    result = smf.ols("mpg ~ outside", d).fit()
    assert tm.tidy(result).estimate[1] == near(-5.344)
    with pytest.raises(FormulaError, match="does not come from the model's data"):
        tm.augment(result, newdata=d)


def test_fitting_a_model_again_leaves_earlier_results_as_they_were(d):
    model = smf.glm("mpg ~ wt", d, family=F.Gamma(LINKS.Log()))
    options = [{"scale": 4.0}, {}, {"scale": "dev"}, {"scale": 0.5}]
    for result in [model.fit(**each) for each in options]:
        np.testing.assert_allclose(tm.tidy(result).std_error, result.bse, 1e-5)


def test_a_penalised_gee_has_its_own_estimates(d):
    result = smf.gee("mpg ~ wt", "carb", d).fit_regularized(0.1)
    assert tm.tidy(result).estimate.tolist() == list(result.params)
    assert "aic" not in tm.glance(result)


def test_a_mixed_models_dropped_rows_line_up_with_repeated_labels(d):
    d.loc[2, "wt"] = np.nan
    d.index = d.index // 2
    result = smf.mixedlm("mpg ~ wt", d, groups="cyl", missing="drop").fit()
    fitted = tm.augment(result, d)[".fitted"].to_numpy()
    np.testing.assert_allclose(fitted, np.insert(np.asarray(result.fittedvalues), 2, np.nan))


@pytest.mark.skipif(OPTIONS is None, reason="statsmodels 0.14 does not read Polars")
def test_a_result_fitted_on_polars_keeps_its_column_names(d):
    frame = pytest.importorskip("polars").DataFrame(d[["mpg", "wt"]].to_dict("list"))
    assert list(tm.augment(smf.ols("mpg ~ wt", frame).fit()))[:3] == ["mpg", "wt", ".fitted"]


def test_names_and_pickles(d):
    d = d.rename(columns={"wt": "car weight", "kind": "a:b"})
    result = smf.ols("mpg ~ Q('car weight') + Q('a:b')", d).fit()
    table = tm.tidy(result, reference_rows=True)
    assert set(table.variable) == {"Intercept", "car weight", "a:b"}
    assert table.level.dropna().tolist() == ["eight", "four", "six"]
    np.testing.assert_allclose(tm.augment(result, newdata=d)[".fitted"], result.fittedvalues)
    result = smf.ols("mpg ~ hp + C(cyl)", d).fit()
    pd.testing.assert_frame_equal(
        tm.augment(pickle.loads(pickle.dumps(result))), tm.augment(result)
    )


def test_reference_rows(d):
    d.loc[0, "gear"] = np.nan
    result = smf.ols("mpg ~ C(cyl, Treatment(6)) * wt + C(gear) + C(am, Sum)", d).fit()
    table = tm.tidy(result, reference_rows=True, conf_int=True, exponentiate=True)
    base = table[table.reference_row]
    assert base.level.tolist() == ["6", "3.0"]
    assert base.estimate.tolist() == [1, 1]
    assert base.loc[:, "std_error":].isna().all(axis=None)
    assert table.variable[base.index + 1].tolist() == base.variable.tolist()
    assert table.level[table.variable.str.endswith(":wt")].tolist() == ["4", "8"]
    classes = tm.tidy(smf.mnlogit("gear ~ C(vs)", d).fit(disp=0), reference_rows=True)
    assert classes.y_level[classes.reference_row].tolist() == [4, 5]
    assert not tm.tidy(smf.ols("mpg ~ 0 + kind", d).fit(), reference_rows=True).reference_row.any()


@pytest.mark.parametrize(
    "right",
    [
        "bs(wt, df=4)",
        "0 + bs(wt, 5, include_intercept=True)",
        "bs(wt, knots=[3], degree=1) + bs(np.log(hp), df=3):am",
    ],
)
def test_a_spline_extends_beyond_its_knots_as_in_fit(d, right):
    new = d[:3].assign(wt=[1.0, 3.0, 6.5], hp=[100, 400, 30])
    result = smf.ols(f"mpg ~ {right}", d).fit()
    assert_same(result, tm.fit(d, f"mpg ~ {right}"), new)
    with pytest.raises(Exception, match=r"outside|beyond"):  # the result itself is as it was
        result.predict(new)
