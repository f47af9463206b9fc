"""The cells of regression tables, and their export."""

import pickle
import re
import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.impute import KNNImputer

import tidymodels_py as tm
from tests.support.files import dataset
from tidymodels_py.errors import (
    ArgumentError,
    MissingExtraError,
    NotFoundError,
    UnsupportedModelError,
)

CARS, INSURANCE, TITANIC = tm.datasets.mtcars(), tm.datasets.insurance(), tm.datasets.titanic()
ODD = r"_a<b>&%$x$\{{y}}"


def cells(models, *args, **options):
    """Return {(block, term): the row's cells}, with the uncertainty beside each estimate."""
    frame = tm.regression_table(models, *args, stacked=False, output="frame", **options)
    return {(row[0], row[1]): row[3:] for row in frame.to_numpy().tolist()}


def headings(models, **options):
    return list(tm.regression_table(models, output="frame", **options).columns[3:])


def test_models_stand_side_by_side_with_r_values():
    models = [tm.fit(CARS, "mpg ~ wt"), smf.ols("mpg ~ wt + C(cyl)", CARS).fit()]
    assert headings(models) == ["Model 1", "Model 2"]
    assert cells(models) == {
        ("", "Intercept"): ["37.285 (1.878)", "33.991 (1.888)"],
        ("", "wt"): ["-5.344 (0.559)", "-3.206 (0.754)"],
        ("", "cyl: 4"): ["", "ref."],
        ("", "cyl: 6"): ["", "-4.256 (1.386)"],
        ("", "cyl: 8"): ["", "-6.071 (1.652)"],
        ("Fit", "Observations"): ["32", "32"],
        ("Fit", "R²"): ["0.753", "0.837"],
        ("Fit", "Adjusted R²"): ["0.745", "0.820"],
        ("Fit", "AIC"): ["166.0", "156.6"],
        ("Fit", "BIC"): ["170.4", "164.0"],
    }


def test_the_uncertainty_goes_below_by_default():
    model = tm.fit(CARS, "mpg ~ wt")
    frame = tm.regression_table(model, stars=True, intercept=False, statistics=[], output="frame")
    assert frame.to_numpy().tolist() == [
        ["", "wt", "estimate", "-5.344***"],
        ["", "wt", "uncertainty", "(0.559)"],
    ]


def test_stars_of_ones_own_in_any_order():
    model, stars = tm.fit(CARS, "mpg ~ wt + hp + qsec"), {"!!": 0.01, "+": 0.3, "!": 0.1}
    # The p-values are 0.003, 0.000003, 0.24 and 0.25.
    found = [cell.split()[0] for (cell,) in cells(model, stars=stars, statistics=[]).values()]
    assert found == ["27.611!!", "-4.359!!", "-0.018+", "0.511+"]
    assert cells(model, stars={"*": 0.001})["", "Intercept"] == ["27.611 (8.420)"]
    assert cells(model, stars={}) == cells(model)
    pytest.importorskip("great_tables")
    assert "+ p < 0.3, ! p < 0.1, !! p < 0.01." in repr(tm.regression_table(model, stars=stars))


@pytest.mark.parametrize(
    "stars",
    [{0.05: "*"}, {"*": 5}, {"*": np.nan}, {"": 0.1}, {"*": 0.1, "+": 0.1}, [0.1], "*", 0.1],
)
def test_other_stars_are_refused(stars):
    with pytest.raises(ArgumentError, match="stars must be"):
        cells(tm.fit(CARS, "mpg ~ wt"), stars=stars)


@pytest.mark.parametrize("kind", ["mnlogit", "ordinal"])
def test_the_observations_of_a_weighted_model_of_classes_are_those_of_its_bic(kind):
    homes = dataset("housing")
    homes["Sat"] = pd.Categorical(homes.Sat, ["Low", "Medium", "High"], ordered=True)
    counted = tm.fit(homes, "Sat ~ Cont", model=kind, weights="Freq")
    listed = tm.fit(homes.loc[homes.index.repeat(homes.Freq)], "Sat ~ Cont", model=kind)
    table = cells([counted, listed])
    assert table["Fit", "Observations"] == ["1,681", "1,681"]
    assert table["Fit", "Rows"] == ["72", "1,681"]
    assert len(set(table["Fit", "BIC"])) == 1
    assert ("Fit", "Rows") not in cells(listed)


def test_imputed_values_are_counted_in_each_fit():
    data = TITANIC.assign(port=np.resize(["C", "S"], 891))
    data.loc[[1, 2], "port"] = None
    formula, options = "Fare ~ Age + port", {"impute": {"Age": "mean"}}
    batch = tm.fit(data, formula, by="Sex", impute="median")
    models = [
        tm.fit(data, formula),
        tm.fit(data, "Fare ~ Sex", **options),
        tm.fit(data, "Fare ~ Age + pd.isna(port)", **options),
        tm.fit(data, formula, preprocess=KNNImputer()),
        tm.bootstrap(data, formula, times=60, seed=1, **options),
        batch,
        batch["female"],
    ]
    table = cells(models, labels={"Age": "Years"})
    assert {term: row for (_, term), row in table.items() if term.startswith("Imputed")} == {
        "Imputed values: Years": ["", "", "177", "177", "177", "53", "124", "53"],
        "Imputed values: port": ["", "", "", "", "", "2", "", "2"],
    }
    pytest.importorskip("great_tables")
    assert "treated as observed" in repr(tm.regression_table(batch))
    assert "mputed" not in repr(tm.regression_table(models[:2]))


def test_ratios_come_with_their_profile_intervals():
    model = tm.fit(TITANIC, "Survived ~ Sex", family="binomial")
    row = model.tidy(conf_int=True, conf_level=0.9, exponentiate=True).iloc[1]
    wanted = f"{row.estimate:.3f} [{row.conf_low:.3f}, {row.conf_high:.3f}]"
    assert cells(model, True, conf_level=0.9)["", "Sex: male"] == [wanted]
    assert cells(model, True)["", "Sex: female"] == ["ref."]
    assert headings(model, exponentiate=True) == ["Odds ratio"]
    counts = tm.fit(CARS, "carb ~ wt", family="poisson")
    assert headings(counts, exponentiate=True) == ["Rate ratio"]


def test_one_term_is_one_row_however_it_is_spelled():
    models = [tm.fit(CARS, "mpg ~ wt * factor(am)"), smf.ols("mpg ~ C(am) * wt", CARS).fit()]
    table = cells(models, labels={"wt": "Weight"}, statistics=[])
    terms = ["Intercept", "Weight", "am: 0", "am: 1", "Weight \N{MULTIPLICATION SIGN} am: 1"]
    assert [term for _, term in table] == terms
    assert all(first == second != "" for first, second in table.values())


def test_equal_labels_do_not_merge_rows():
    model = tm.fit(CARS, "mpg ~ wt + hp")
    frame = tm.regression_table(model, labels={"wt": "x", "hp": "x"}, stacked=False, output="frame")
    assert frame.query("term == 'x'")["Estimate"].tolist() == ["-3.878 (0.633)", "-0.032 (0.009)"]


def test_each_outcome_level_has_a_block_that_names_its_baseline():
    models = {
        "from A": tm.fit(INSURANCE, "product ~ age", model="mnlogit"),
        "from C": tm.fit(INSURANCE, "product ~ age", model="mnlogit", reference="C"),
        "each": tm.fit(INSURANCE, "product ~ age", model="one_vs_rest"),
    }
    table = cells(models)
    slope = models["from A"].tidy().iloc[1]
    assert table["B vs A", "age"] == [f"{slope.estimate:.3f} ({slope.std_error:.3f})", "", ""]
    assert [bool(cell) for cell in table["B vs C", "age"]] == [False, True, False]
    assert [bool(cell) for cell in table["B vs the rest", "age"]] == [False, False, True]
    assert table["Fit", "Observations"] == ["1,453"] * 3
    assert table["Fit", "AIC (B)"][2] == f"{models['each'].glance().aic[1]:.1f}"


def test_a_group_without_the_baseline_gets_its_own_block():
    data = pd.concat([INSURANCE.assign(g=1), INSURANCE.query("product != 'A'").assign(g=2)])
    with pytest.warns(tm.FitWarning):
        batch = tm.fit(data, "product ~ age", by="g", model="mnlogit")
    table = cells(batch)
    assert table["C vs A", "age"][1] == table["C vs B", "age"][0] == ""
    assert table["Fit", "Fit status"] == ["ok", "baseline_changed"]


def test_thresholds_and_random_effects_have_their_own_blocks():
    homes = dataset("housing")
    homes["Sat"] = pd.Categorical(homes.Sat, ["Low", "Medium", "High"], ordered=True)
    ordinal = tm.fit(homes, "Sat ~ Cont", model="ordinal", weights="Freq")
    assert [term for block, term in cells(ordinal) if block == "Thresholds"] == [
        "Low / Medium",
        "Medium / High",
    ]
    mixed = smf.mixedlm("mpg ~ wt", CARS, groups="cyl").fit()
    table = cells(mixed)
    assert table["Random effects", "Residual: SD of Observation"] == [f"{mixed.scale**0.5:.3f}"]
    assert table["", "wt"][0].startswith(f"{mixed.params['wt']:.3f} (")


def test_a_batch_has_a_column_for_every_fit_even_one_that_failed():
    data = CARS.assign(wt=CARS.wt.mask(CARS.cyl == 6))
    with pytest.warns(tm.FitWarning):
        batch = tm.fit(data, ["mpg ~ wt", "mpg ~ hp"], by="cyl")
    assert headings(batch) == [f"cyl = {c}, ({i})" for c in (4, 6, 8) for i in (1, 2)]
    table = cells(batch)
    assert table["", "wt"] == ["-5.647 (1.850)", "", "", "", "-2.192 (0.739)", ""]
    assert table["Fit", "Fit status"] == ["ok", "ok", "failed", "ok", "ok", "ok"]
    assert headings(tm.fit(CARS, {"small": "mpg ~ wt", "large": "mpg ~ wt + hp"})) == [
        "small",
        "large",
    ]


def test_what_differs_between_models_is_shown():
    with pytest.warns(tm.FitWarning):
        aliased = tm.fit(CARS, "mpg ~ wt + I(2 * wt)", cov_type="HC3")
    table = cells([aliased, tm.fit(CARS, "am ~ wt", family="binomial")])
    assert table["", "I(2 * wt)"] == ["aliased", ""]
    assert table["Fit", "Outcome"] == ["mpg", "am = 1"]
    assert table["Fit", "Standard errors"] == ["HC3", "classical"]


def test_a_bootstrap_has_its_own_intervals_beside_the_fit():
    draws = tm.bootstrap(TITANIC, "Survived ~ Sex + Age", family="binomial", times=60, seed=1)
    table, row = cells([draws, draws.model], True), draws.tidy(exponentiate=True).iloc[1]
    assert (
        table["", "Sex: male"][0] == f"{row.estimate:.3f} [{row.conf_low:.3f}, {row.conf_high:.3f}]"
    )
    assert table["", "Sex: female"] == ["ref.", "ref."]
    assert table["Fit", "Standard errors"] == ["bootstrap of 60", "classical"]
    assert table["Fit", "Observations"] == ["714", "714"]


def test_a_callable_model_is_tabulated():
    table = cells(tm.fit(CARS, "mpg ~ wt", by="am", model=smf.rlm, n_jobs=1))
    wanted = [smf.rlm("mpg ~ wt", rows).fit().params["wt"] for _, rows in CARS.groupby("am")]
    assert [cell.split()[0] for cell in table["", "wt"]] == [f"{value:.3f}" for value in wanted]


@pytest.mark.parametrize("power", range(-12, 13, 2))
def test_no_scale_rounds_a_coefficient_away(power):
    model = tm.fit(CARS.assign(wt=CARS.wt * 10.0**power), "mpg ~ wt")
    shown = [float(text.strip("()")) for text in cells(model)["", "wt"][0].split()]
    np.testing.assert_allclose(shown, model.tidy().loc[1, ["estimate", "std_error"]].tolist(), 0.1)


def test_mistakes_are_named():
    model = tm.fit(CARS, "mpg ~ wt")
    with pytest.raises(NotFoundError, match="Did you mean 'aic'"):
        cells(model, statistics=["AIC"])
    with pytest.raises(NotFoundError, match="labels names 'weight'"):
        cells(model, labels={"weight": "Weight"})
    with pytest.raises(ArgumentError, match="digits may be 20 at most"):
        cells(model, digits=10**10)
    with pytest.raises(ArgumentError, match="empty"):
        cells([])
    with pytest.raises(UnsupportedModelError, match="regression_table"):
        cells([model, "mpg ~ wt"])
    many = tm.fit(TITANIC.assign(g=np.arange(891) % 101), "Fare ~ 1", by="g")
    with pytest.raises(ArgumentError, match="101 columns"):
        tm.regression_table(many)


def test_without_the_extra_the_error_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "great_tables", None)
    with pytest.raises(MissingExtraError, match=re.escape('pip install ".[tables]"')):
        tm.regression_table(tm.fit(CARS, "mpg ~ wt"))


class Texts(HTMLParser):
    """The text and the tags of a page, as a browser reads them."""

    def __init__(self, page):
        super().__init__()
        self.texts, self.tags = [], set()
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts += [data.strip()] * bool(data.strip())


@pytest.fixture
def odd_table():
    pytest.importorskip("great_tables")
    data = INSURANCE.assign(**{ODD: INSURANCE.age, "g:h": np.where(INSURANCE.absent > 9, ODD, "Z")})
    data["product"] += ODD
    model = tm.fit(data, f"product ~ `{ODD}` + `g:h`", model="mnlogit")
    return tm.regression_table({ODD: model, "term": model}, title=ODD)


def test_names_come_out_as_typed_in_html(odd_table):
    page = Texts(odd_table.as_raw_html())
    assert "b" not in page.tags
    assert page.texts.count(ODD) == 4  # the title, a heading and a term in two blocks
    assert {f"B{ODD} vs A{ODD}", f"g:h: {ODD}", "term"} <= set(page.texts)
    assert "mathjax_ignore" in odd_table.tab_source_note("More.")._repr_html_()


@pytest.mark.filterwarnings("error")
def test_names_come_out_as_typed_in_latex(odd_table):
    escaped = r"\_a\textless{}b\textgreater{}\&\%\$x\$\textbackslash{}\{\{y\}\}"
    latex = odd_table.as_latex()
    assert latex.count(escaped) == 10
    assert not re.search(r"[<>]|(?<!\\)[$_%]", re.sub(r"\\resizebox.*", "", latex))


def labelled_latex(**labels):
    pytest.importorskip("great_tables")
    return tm.regression_table(tm.fit(CARS, "mpg ~ wt + hp"), labels=labels).as_latex()


LATEX = {
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    **{sign: "\\" + sign for sign in "&%$#_{}"},
}


@pytest.mark.parametrize("longtable", [False, True])
@pytest.mark.parametrize("sign", LATEX)
def test_latex_escapes_each_special_character_wherever_it_stands(sign, longtable):
    pytest.importorskip("great_tables")
    table = tm.regression_table(
        {f"head{sign}x": tm.fit(CARS, "mpg ~ wt")},
        labels={"wt": f"term{sign}x", "mpg": f"note{sign}x", "nobs": f"size{sign}x"},
        stars={f"star{sign}x": 0.05},
        statistics=["nobs", "p_value"],
        title=f"title{sign}x",
    )
    latex = table.as_latex(use_longtable=longtable)
    for place in ("head", "term", "note", "size", "star", "title"):
        assert f"{place}{LATEX[sign]}x" in latex
        assert f"{place}{sign}x" not in latex.replace(f"{place}{LATEX[sign]}x", "")
    assert r"p \textless{} 0.05" in latex
    assert r"\textless{}0.001" in latex


def test_latex_keeps_leading_stars_bars_and_hyphens():
    latex = labelled_latex(wt="*a|b", hp="c--d")
    assert "\n{}*a\\textbar{}b & " in latex
    assert "c-{}-d & " in latex
    assert "l|c}" in latex  # the rule between the columns


def test_latex_keeps_a_leading_bracket_and_signs_of_comparison():
    latex = labelled_latex(wt="[lb] weight", hp="≥65")
    assert "\n{}[lb] weight & " in latex
    assert "\n\\ensuremath{\\geq}65 & " in latex


def test_only_a_wide_latex_table_is_shrunk():
    pytest.importorskip("great_tables")
    model = tm.fit(CARS, "mpg ~ wt")
    narrow, wide = (tm.regression_table([model] * count) for count in (2, 8))
    assert "resizebox" not in narrow.as_latex() + wide.as_latex(use_longtable=True)
    assert re.search(r"resizebox.*\n\\begin\{tabular\}\{l\|c{8}\}\n", wide.as_latex())
    assert "\\end{tabular}}" in wide.as_latex()


def test_a_table_prints_as_text_and_pickles():
    pytest.importorskip("great_tables")
    model = tm.fit(CARS, "mpg ~ wt")
    table = tm.regression_table(model, statistics=["nobs"], labels={"wt": "<$_"}, title="Cars")
    assert repr(table).splitlines() == [
        "Cars",
        "                Estimate",
        "Coefficients",
        "  Intercept      37.285",
        "                (1.878)",
        "  <$_            -5.344",
        "                (0.559)",
        "Fit",
        "  Observations     32",
        "",
        "Estimates, with standard errors in parentheses.",
        "Outcome: mpg. Model: linear.",
    ]
    assert pickle.loads(pickle.dumps(table)).as_latex() == table.as_latex()


def test_the_intercept_is_one_row_and_comes_first_and_interactions_last():
    arrays = sm.OLS(CARS.mpg, sm.add_constant(CARS[["qsec"]], prepend=False)).fit()
    table = cells([tm.fit(CARS, "mpg ~ 0 + wt * hp"), tm.fit(CARS, "mpg ~ wt"), arrays])
    terms = [term for block, term in table if not block]
    assert terms == ["Intercept", "wt", "hp", "qsec", "wt \N{MULTIPLICATION SIGN} hp"]
    assert [cell[:6] for cell in table["", "Intercept"]] == ["", "37.285", "-5.114"]


def test_a_bootstrap_is_said_to_have_no_stars():
    pytest.importorskip("great_tables")
    draws = tm.bootstrap(CARS, "mpg ~ wt", times=50, seed=1)
    assert "no p-values" in repr(tm.regression_table([draws, draws.model], stars=True))


def test_the_page_holds_the_frame_and_says_what_the_numbers_are():
    pytest.importorskip("great_tables")
    model = tm.fit(TITANIC, "Survived ~ Sex + Age", family="binomial")
    texts = Texts(tm.regression_table(model, True, conf_int=False).as_raw_html()).texts
    wanted = tm.regression_table(model, True, conf_int=False, output="frame")["Odds ratio"].tolist()
    assert [text for text in texts if text in wanted] == wanted
    assert "Odds ratios, with standard errors of their logarithms in parentheses." in texts
    assert "Outcome: Survived = 1. Model: binomial GLM, logit link." in texts


def test_an_outcome_is_the_same_however_its_formula_is_spaced():
    cars, formula = tm.datasets.mtcars(), "Surv(qsec,vs==1) ~ wt"
    models = [tm.fit(cars, formula), tm.batch_fit(cars, formula, output="tidy")]
    assert "Outcome" not in tm.regression_table(models, output="frame").term.tolist()
