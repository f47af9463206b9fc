"""Tests, selection and diagnostics, beside the loops that a statsmodels user would write."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.stats.outliers_influence import variance_inflation_factor

import tidymodels_py as tm

from .data import formula, frame, names
from .harness import Case, Peer, same, workload

LOOP = "statsmodels loop"
GROUPS, SAMPLE = 5_000, 20


def sized(name: str, large: tuple[int, int]) -> Callable[[Callable[..., Case]], None]:
    """Register a workload on a small input and on a large one. Targets are for the large."""

    def made(build: Callable[..., Case], rows: int, count: int) -> Case:
        case = build(frame(rows, count), names(count))
        if (rows, count) != large:
            case.peers = [replace(peer, target=None) for peer in case.peers]
        return case

    def register(build: Callable[..., Case]) -> None:
        for rows, count in ((200, 4), large):
            case = functools.partial(made, build, rows, count)
            workload(f"{name}, {rows:,} x {count}")(functools.wraps(build)(case))

    return register


def refit(kind: Any, data: pd.DataFrame, outcome: str, terms: list[str]) -> Any:
    """Fit from arrays, which spares statsmodels its formula."""
    x = np.column_stack([np.ones(len(data)), data[terms]])
    return kind(data[outcome].to_numpy(), x).fit(**({} if kind is sm.OLS else {"disp": 0}))


def others(terms: list[str], gone: str) -> list[str]:
    """Return all the terms but one."""
    return [term for term in terms if term != gone]


def column(name: str, rtol: float = 1e-6) -> Callable[[Any, Any], None]:
    """Check the start of one of our columns against a peer's values."""
    return lambda ours, theirs: same(ours[name][: np.size(theirs)], theirs, rtol, 1e-6)


def drop1(
    name: str, large: tuple[int, int], kind: Any, outcome: str, target: int, **options: Any
) -> None:
    """Register `drop1` of our fit with these options; with none, of a statsmodels result."""

    @sized(f"drop1 of {name}", large)
    def build(data: pd.DataFrame, terms: list[str]) -> Case:
        text = formula(outcome, len(terms))
        model = tm.fit(data, text, **options) if options else refit(kind, data, outcome, terms)

        def loop() -> list[float]:
            return [refit(kind, data, outcome, others(terms, gone)).aic for gone in terms[:4]]

        return Case(
            lambda: tm.drop1(model), [Peer(LOOP, loop, column("aic"), target, len(terms) / 4)]
        )


drop1("a logit", (100_000, 20), sm.Logit, "event", 10, family="binomial")
drop1("a statsmodels Logit", (100_000, 20), sm.Logit, "event", 10)
drop1("a multinomial model", (30_000, 10), sm.MNLogit, "choice", 2, model="mnlogit")
drop1("a Poisson model", (5_000, 80), sm.Poisson, "count", 2, family="poisson")


@sized("sequential anova of OLS", (100_000, 20))
def sequential(data: pd.DataFrame, terms: list[str]) -> Case:
    result = smf.ols(formula("y", len(terms)), data).fit()
    peer = Peer("anova_lm", lambda: sm.stats.anova_lm(result).F[:-1], column("statistic"), 2)
    return Case(lambda: tm.anova(result), [peer])


@sized("sequential anova of a logit", (50_000, 10))
def sequential_logit(data: pd.DataFrame, terms: list[str]) -> Case:
    model = tm.fit(data, formula("event", len(terms)), family="binomial")

    def loop() -> np.ndarray:
        steps = [refit(sm.Logit, data, "event", terms[:n]).llf for n in range(len(terms))]
        return 2 * np.diff(steps)

    return Case(lambda: tm.anova(model), [Peer(LOOP, loop, column("statistic"), 2)])


@sized("anova of two OLS fits", (100_000, 20))
def nested(data: pd.DataFrame, terms: list[str]) -> Case:
    texts = [formula("y", count) for count in (2, len(terms))]
    ours, theirs = [tm.fit(data, t) for t in texts], [smf.ols(t, data).fit() for t in texts]
    name = "anova_lm, which checks neither rows nor nesting"
    peer = Peer(name, lambda: sm.stats.anova_lm(*theirs).F, column("statistic"))
    return Case(lambda: tm.anova(*ours), [peer])


@sized("compare_models of logits", (50_000, 10))
def comparison(data: pd.DataFrame, terms: list[str]) -> Case:
    texts = tm.nested_formulas("event", terms)

    def loop() -> list[float]:
        return [smf.logit(text, data).fit(disp=0).aic for text in texts]

    peer = Peer(LOOP, loop, column("aic"), 2)
    return Case(lambda: tm.compare_models(data, texts, family="binomial"), [peer])


def with_noise(data: pd.DataFrame, terms: list[str]) -> pd.DataFrame:
    """Shuffle half of the predictors, so that there is something to drop."""
    rng = np.random.default_rng(1)
    return data.assign(**{name: rng.permutation(data[name]) for name in terms[::2]})


def by_aic(data: pd.DataFrame, terms: list[str]) -> list[str]:
    """Select backward by AIC with statsmodels."""
    best = refit(sm.Logit, data, "event", terms).aic
    while terms:
        aic, gone = min((refit(sm.Logit, data, "event", others(terms, t)).aic, t) for t in terms)
        if aic >= best:
            break
        best, terms = aic, others(terms, gone)
    return terms


def by_p_value(data: pd.DataFrame, terms: list[str]) -> list[str]:
    """Select backward by p-value with statsmodels: the rule "change" with no limit."""
    while terms and (p := refit(sm.Logit, data, "event", terms).pvalues[1:]).max() > 0.05:
        terms = others(terms, terms[p.argmax()])
    return terms


def selection(data: pd.DataFrame, terms: list[str], loop: Any, **options: Any) -> Case:
    """Return a case of `select_terms` beside a loop."""
    data, text = with_noise(data, terms), formula("event", len(terms))

    def check(ours: Any, theirs: list[str]) -> None:
        assert ours.formula == f"event ~ {' + '.join(theirs) or 1}"

    peer = Peer(LOOP, lambda: loop(data, terms), check, 2)
    return Case(lambda: tm.select_terms(data, text, family="binomial", **options), [peer])


@sized("select_terms by AIC", (20_000, 12))
def selection_aic(data: pd.DataFrame, terms: list[str]) -> Case:
    return selection(data, terms, by_aic, rule="aic")


@sized("select_terms by change", (50_000, 12))
def selection_change(data: pd.DataFrame, terms: list[str]) -> Case:
    return selection(data, terms, by_p_value, max_change=np.inf)


@sized("vif of a statsmodels OLS", (50_000, 12))
def inflation(data: pd.DataFrame, terms: list[str]) -> Case:
    result = refit(sm.OLS, data, "y", terms)

    def loop() -> list[float]:
        return [variance_inflation_factor(result.model.exog, j + 1) for j in range(len(terms))]

    return Case(
        lambda: tm.vif(result), [Peer("variance_inflation_factor", loop, column("gvif"), 2)]
    )


@sized("iia_test", (50_000, 10))
def iia(data: pd.DataFrame, terms: list[str]) -> Case:
    whole = refit(sm.MNLogit, data, "choice", terms)
    model, size = tm.fit(data, formula("choice", len(terms)), model="mnlogit"), len(terms) + 1

    def last_level() -> float:
        fewer = refit(sm.MNLogit, data[data.choice < 2], "choice", terms)
        gap = fewer.params[:, 0] - whole.params[:, 0]
        return gap @ np.linalg.solve(fewer.cov_params() - whole.cov_params()[:size, :size], gap)

    def check(ours: pd.DataFrame, theirs: float) -> None:
        same(ours.statistic[2], theirs, 1e-2)

    return Case(lambda: tm.iia_test(model), [Peer(LOOP, last_level, check, 2, scale=3)])


@sized("sensitivity of a logit", (100_000, 20))
def influence(data: pd.DataFrame, terms: list[str]) -> Case:
    kind = functools.partial(sm.GLM, family=sm.families.Binomial())
    model = tm.fit(data, formula("event", len(terms)), family="binomial")
    result, limit = refit(kind, data, "event", terms), 4 / len(data)

    def by_hand() -> np.ndarray:
        distance = result.get_influence().cooks_distance[0]
        return refit(sm.Logit, data[distance <= limit], "event", terms).params

    peer = Peer("statsmodels", by_hand, column("estimate_without"), 2)
    return Case(lambda: tm.sensitivity(model, cooksd=limit), [peer])


@workload(f"drop1 of {GROUPS:,} logits of 100 x 5")
def drop1_groups() -> Case:
    data, terms = frame(100 * GROUPS, 5, GROUPS), names(5)
    batch = tm.fit(data, formula("event", 5), by="g", family="binomial")
    groups = [rows for _, rows in data[data.g < SAMPLE].groupby("g")]

    def loop() -> list[float]:
        return [refit(sm.Logit, d, "event", others(terms, t)).aic for d in groups for t in terms]

    return Case(lambda: tm.drop1(batch), [Peer(LOOP, loop, column("aic"), 20, GROUPS / SAMPLE)])


@workload(f"select_terms by AIC in {GROUPS:,} logits of 100 x 5")
def selection_groups() -> Case:
    data = frame(100 * GROUPS, 5, GROUPS)
    groups = [rows for _, rows in data[data.g < SAMPLE].groupby("g")]

    def run() -> Any:
        return tm.select_terms(data, formula("event", 5), by="g", rule="aic", family="binomial")

    def check(ours: Any, theirs: list[list[str]]) -> None:
        texts = [f"event ~ {' + '.join(terms) or 1}" for terms in theirs]
        assert ours.formula.formula[:SAMPLE].tolist() == texts

    peer = Peer(LOOP, lambda: [by_aic(d, names(5)) for d in groups], check, 20, GROUPS / SAMPLE)
    return Case(run, [peer])
