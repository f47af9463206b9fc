"""What a paper's table needs: chosen terms, screens, pooled tables, tests and headings."""

import re

import numpy as np
import pytest
import statsmodels.formula.api as smf
from statsmodels.discrete.discrete_model import GeneralizedPoisson

import tidymodels_py as tm
from tests.models.examples import DATA, NATIVE
from tests.report.test_regression_table import cells, headings
from tidymodels_py.display.ratios import as_logarithms, holds_ratios

VARIABLES = ["x", "z", "u"]
GAPS = DATA.assign(u=DATA.u.mask(DATA.id == 3))
LOGIT = {"family": "binomial"}


def terms(table):
    return [term for block, term in table if block != "Fit"]


def notes(*models, **options):
    pytest.importorskip("great_tables")
    return repr(tm.regression_table(*models, **options)).rpartition("\n\n")[2]


def test_terms_are_chosen_and_ordered_by_variable():
    model = tm.fit(DATA, "u ~ z * x + log(positive) + I(x**2)")
    assert terms(cells(model, terms=["positive", "z"])) == ["log(positive)", "z: a", "z: b", "z: c"]
    assert terms(cells(model, terms=["x", "Intercept"])) == ["x", "I(x ** 2)", "Intercept"]
    assert len(terms(cells(model, terms="x:z"))) == 2
    assert terms(cells(model, terms="z[T.c]")) == ["z: c"]
    assert terms(cells(model, drop=["x", "Intercept"])) == ["z: a", "z: b", "z: c", "log(positive)"]
    assert terms(cells(model, terms="positive", labels={"positive": "Pay"})) == ["log(Pay)"]
    for argument in ("terms", "drop"):
        with pytest.raises(tm.NotFoundError, match=f"{argument} names 'positiv'.*'positive'"):
            cells(model, **{argument: ["positiv"]})


def test_hidden_and_absorbed_factors_share_a_row_and_clusters_are_counted():
    models = [
        smf.ols("y ~ x", DATA).fit(cov_type="cluster", cov_kwds={"groups": DATA.z}),
        tm.fit(DATA, "y ~ x + u + factor(id)", cluster="id"),
        tm.fit(DATA, "y ~ x | id + year", cluster=["id", "year"]),
        tm.fit(DATA, "y ~ x + (1 | id)"),
    ]
    table = cells(models, drop=["id", "u", "year"], labels={"id": "Firm"})
    assert table["Fit", "Firm effects"] == ["No", "Yes", "Yes", "No"]
    assert table["Fit", "year effects"] == ["No", "No", "Yes", "No"]
    assert table["Fit", "Other covariates"] == ["No", "Yes", "No", "No"]
    assert table["Fit", "Clusters"] == ["3", "", "", ""]
    assert table["Fit", "Clusters: Firm"] == ["", "12", "12", ""]
    assert table["Fit", "Clusters: year"] == ["", "", "30", ""]
    assert table["Fit", "Groups: Firm"] == ["", "", "", "12"]
    assert "Model 2: Other covariates: u." in notes(models, drop=["id", "u"])


def test_clusters_and_events_are_those_of_each_fits_own_rows():
    table = cells(tm.fit(GAPS, "event ~ u", by="g", cluster="id", **LOGIT))
    assert table["Fit", "Clusters: id"] == ["11"] * 3
    assert table["Fit", "Events"] == GAPS.dropna().groupby("g").event.sum().astype(str).tolist()
    table = cells([tm.fit(DATA, f"Surv(time, event) ~ x{more}") for more in ("", " + strata(z)")])
    assert table["Fit", "Events"] == [str(DATA.event.sum())] * 2
    assert table["Fit", "Stratified by z"] == ["No", "Yes"]


def test_pyfixest_lines_up_with_our_own_fit():
    pyfixest, formula = pytest.importorskip("pyfixest"), "y ~ x + C(z) | id"
    models = [tm.fit(DATA, formula, cluster="id"), pyfixest.feols(formula, DATA, {"CRV1": "id"})]
    table = cells(models, terms="z")
    for row in (("", "z: b"), ("Fit", "id effects"), ("Fit", "Clusters: id")):
        assert table[row][0] == table[row][1] != ""
    several = pyfixest.feols("y ~ x | sw(id, year)", DATA)
    assert sorted(cells(several)["Fit", "id effects"]) == ["No", "Yes"]


SCREENS = {
    "each": lambda: tm.fit(GAPS, "event ~ {v}", each={"v": VARIABLES}, **LOGIT),
    "formulas": lambda: tm.fit(GAPS, [f"event ~ {v}" for v in VARIABLES], **LOGIT),
    "list": lambda: [tm.fit(GAPS, f"event ~ {v}", **LOGIT) for v in VARIABLES],
    "callable": lambda: tm.fit(GAPS, "event ~ {v}", each={"v": VARIABLES}, model=logit, n_jobs=1),
}


def logit(formula, data):
    return smf.logit(formula, data).fit(disp=0)


@pytest.mark.parametrize("kind", SCREENS)
def test_a_screen_is_one_column_of_each_variables_own_model(kind):
    adjusted = tm.fit(GAPS, "event ~ x + z + u", **LOGIT)
    models = {"Crude": SCREENS[kind](), "Adjusted": adjusted}
    assert headings(models) == ["Crude", "Adjusted"]
    table = cells(models, True)
    for variable, label in (("x", "x"), ("z", "z: c"), ("u", "u")):
        alone = tm.fit(GAPS, f"event ~ {variable}", **LOGIT)
        assert table["", label] == cells([alone, adjusted], True)["", label]
    assert table["", "Intercept"][0] == table["Fit", "AIC"][0] == ""
    assert table["Fit", "Observations"] == ["330 to 360", "330"]


@pytest.mark.parametrize("name", NATIVE)
def test_every_model_type_makes_a_screen(name):
    example = NATIVE[name]
    screen = example.fit(formula=example.formula.replace("x + z", "{v}"), each={"v": ["x", "z"]})
    alone = cells(example.fit(formula=example.formula.replace("x + z", "x")), terms="x")
    table = cells(screen, p_values=False)
    assert len(headings(screen)) == 1
    assert all(table[row] == alone[row] for row in alone if row[0] != "Fit")


def test_what_the_fits_of_a_screen_share_is_named_and_not_shown():
    screen = tm.fit(DATA, "y ~ {v} + w", each={"v": ["x", "z"]}, by="g")
    assert headings(screen) == ["g = 0", "g = 1", "g = 2"]
    assert terms(cells(screen)) == ["x", "z: a", "z: b", "z: c"]
    assert len(headings(screen, terms="w")) == len(headings(screen, screen=False)) == 6
    outcomes = tm.fit(DATA, "{o} ~ {v}", each={"o": ["y", "time"], "v": ["x", "z"]})
    assert headings(outcomes) == ["o = y", "o = time"]
    assert "Each variable has a model of its own.\nOther covariates: w." in notes(screen)


def test_other_batches_keep_their_columns():
    shared, nested = (tm.fit(DATA, f) for f in (["y ~ x + w", "y ~ u + w"], ["y ~ x", "y ~ x + u"]))
    for batch in (shared, nested, tm.fit(DATA, ["y ~ x", "time ~ u"])):
        assert len(headings({"A": batch})) == 2
    assert len(headings(shared, screen=True)) == 1
    for models in (["y ~ x", "time ~ u"], ["y ~ x", "y ~ x + u", "y ~ u"]):
        with pytest.raises(tm.ArgumentError, match=r"one outcome"):
            cells({"A": [tm.fit(DATA, formula) for formula in models]})


def test_a_fit_of_a_screen_that_failed_is_named():
    with pytest.warns(tm.FitWarning):
        screen = tm.fit(DATA.assign(u=np.nan), "y ~ {v}", each={"v": VARIABLES})
    assert cells(screen)["Fit", "Fit status"] == ["failed in 1"]
    assert "y ~ u: " in notes(screen)


@pytest.fixture(scope="module")
def batch():
    copies = tm.impute(GAPS[["event", *VARIABLES]], times=3, seed=1)
    return tm.fit(copies, "event ~ x + z + u", by="imputation", **LOGIT)


def test_a_pooled_table_is_a_model_and_is_exponentiated_once(batch):
    plain, ratios = tm.pool(batch), tm.pool(batch, exponentiate=True, reference_rows=True)
    row = ratios.iloc[-1]
    wanted = f"{row.estimate:.3f} [{row.conf_low:.3f}, {row.conf_high:.3f}]"
    table = cells([plain, ratios, batch[1]], True)
    assert table["", "u"][:2] == [wanted] * 2 == cells(ratios)["", "u"] * 2
    assert terms(table) == ["Intercept", "x", "z: a", "z: b", "z: c", "u"]
    assert table["Fit", "Events"] == [str(DATA.event.sum())] * 3
    assert headings(ratios) == ["Odds ratio"]
    with pytest.raises(tm.ArgumentError, match="'Model 2' holds ratios"):
        cells([plain, ratios])
    with pytest.raises(tm.ArgumentError, match="no conf_low"):
        cells(tm.pool(batch, conf_int=False), True)


def test_a_table_is_not_said_to_have_a_level_that_it_lacks(batch):
    assert "Pooled over 3 imputations" in notes(tm.pool(batch), True)
    assert "own level" not in notes(tm.pool(batch), True)
    narrow = tm.pool(batch, conf_level=0.9)
    assert "95%" not in notes(narrow, True)
    assert "Model 1: The intervals are as given" in notes([narrow, batch[1]], True)


def test_p_values_follow_each_column():
    models = {"A": tm.fit(DATA, "y ~ x + u"), "B": tm.fit(DATA, "y ~ z")}
    assert headings(models, p_values=True) == ["A", "A p-value", "B", "B p-value"]
    table, p = cells(models, p_values=True), models["A"].tidy().p_value[2]
    assert [table["", "x"][1], table["", "u"][1], table["", "z: a"][3]] == [
        "<0.001",
        f"{p:.3f}",
        "",
    ]


def test_headings_of_ones_own():
    model = tm.fit(DATA, "event ~ x", family="poisson")
    assert headings(model, heading="PR") == ["PR"]
    assert headings({"Crude": model}, heading="PR") == ["Crude: PR"]
    assert headings([model, model], heading=["(1)", "(2)"]) == ["(1)", "(2)"]
    with pytest.raises(tm.ArgumentError, match="heading has 1 texts"):
        headings([model, model], heading=["(1)"])
    assert "Rate" not in notes(model, True, heading="PR")


@pytest.mark.parametrize(("digits", "wanted"), [(None, 5), (6, 6)])
def test_a_column_has_the_same_decimals_throughout(digits, wanted):
    model = tm.fit(DATA.assign(u=DATA.u * 1000), "y ~ x + u + z")
    text = " ".join(cell for (cell,) in cells(model, statistics=[], digits=digits).values())
    assert {len(decimals) for decimals in re.findall(r"\.(\d+)", text)} == {wanted}


def test_a_dispersion_is_no_ratio():
    model = GeneralizedPoisson.from_formula("count ~ x", DATA).fit(disp=0)
    for source in (model, tm.tidy(model, conf_int=True)):
        (cell,) = cells(source, True)["Other parameters", "alpha"]
        assert cell.startswith(f"{model.params['alpha']:.3f} ")
    assert "Other parameters are not exponentiated." in notes(model, True)


def test_a_table_is_not_said_to_lack_what_it_does_not_list():
    within = tm.fit(DATA, "u ~ x + z + positive | id")
    models = {"Fit": within, "Tidy": within.tidy(), "Pairs": tm.contrasts(within, {"x": [0, 1]})}
    table = cells(models | {"Plain": tm.fit(DATA, "u ~ x")}, drop=["z", "positive"])
    assert table["Fit", "id effects"] == ["Yes", "", "", "No"]
    assert table["Fit", "z effects"] == table["Fit", "Other covariates"] == ["Yes", "Yes", "", "No"]


@pytest.mark.parametrize("show", ["regression_table", "plot_coefficients"])
def test_a_risk_difference_is_never_exponentiated(show):
    model = tm.fit(DATA, "I(u > 0) ~ z", **LOGIT)
    difference, ratio = (tm.average_effects(model, comparison=c) for c in ("difference", "ratio"))
    with pytest.raises(tm.ArgumentError, match="exponentials are no ratios"):
        getattr(tm, show)(difference, exponentiate=True)
    with pytest.raises(tm.ArgumentError, match="'RD' holds differences"):
        getattr(tm, show)({"RD": difference, "RR": ratio})


def test_strata_without_a_name_share_one_row():
    theirs = smf.phreg("time ~ x", DATA, status="event", strata=DATA.z.factorize()[0] + 9).fit()
    ours = [tm.fit(DATA, f"Surv(time, event) ~ {right}") for right in ("x + strata(z)", "x")]
    assert cells([theirs, *ours])["Fit", "Stratified"] == ["Yes", "Yes", "No"]


@pytest.mark.parametrize("conf_int", [False, True])
@pytest.mark.parametrize("exponentiate", [False, True])
def test_a_firth_table_is_exponentiated_once_under_separation(exponentiate, conf_int):
    data = DATA.head(40).assign(x=np.arange(40) < 8, y=(np.arange(40) < 14).astype(int))
    model = tm.fit(data, "y ~ x", model="firth")
    table = model.tidy(exponentiate=exponentiate, conf_int=conf_int).tail(1)
    table.attrs = {}  # as after a trip through a file
    shown = tm.regression_table(table, exponentiate=True, conf_int=False, output="frame")
    assert float(shown.iloc[0, -1]) == pytest.approx(np.exp(model.tidy().estimate[1]), abs=1e-3)


def test_the_ratios_of_a_bootstrap_are_known_as_such():
    for seed in range(8):
        draws = tm.bootstrap(DATA.head(30), "I(u / 20) ~ x", times=40, seed=seed)
        table = draws.tidy(exponentiate=True).tail(1)
        shown = tm.regression_table(table, exponentiate=True, output="frame")
        assert float(shown.iloc[0, -1]) == pytest.approx(table.estimate.item(), abs=1e-3)
    strong = tm.bootstrap(DATA, "I(u + 5 * x) ~ x", times=40, seed=0).tidy(exponentiate=True)
    assert not holds_ratios(as_logarithms(strong.tail(1)))


@pytest.mark.parametrize("slope", [0.3, 0.9, 1.1, 5])
def test_a_bootstraps_positive_estimates_are_not_taken_for_ratios(slope):
    for seed in range(5):
        draws = tm.bootstrap(DATA, f"I(u + {slope} * x) ~ x", times=400, seed=seed)
        for level in (0.95, 0.99):
            assert not holds_ratios(draws.tidy(conf_level=level).tail(1))
