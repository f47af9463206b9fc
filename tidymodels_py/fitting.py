"""Read the options of `fit`, and run the steps from data and formulas to fitted parts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from .adapters.families import read_family, with_link
from .arrays import Bools, Floats
from .design.design import Design
from .design.designer import Designer, one_against_rest
from .design.grouping import Grouped
from .design.preparation import prepared_designs
from .design.subsets import usable_rows
from .design.table import DATA_FIRST, as_frame, is_frame, named_column
from .errors import ArgumentError, ArgumentTypeError, FitError, check_choice
from .families import LEAST_SQUARES, MULTINOMIAL, ORDINAL, Family
from .formula.parser import Parser
from .model import Part
from .solvers.sandwich import COV_TYPES, add_sandwich
from .solvers.solve import solve

#: The family of each model that has only one.
MODELS: dict[str, Family] = {"ols": LEAST_SQUARES, "mnlogit": MULTINOMIAL, "ordinal": ORDINAL}

MODEL_NAMES = ("glm", "one_vs_rest", *MODELS)

#: statsmodels' names for models that are families here.
AS_FAMILY = {"logit": "'binomial'", "probit": "'binomial', link='probit'", "poisson": "'poisson'"}


def _family(model: Any, family: Any, link: Any) -> Family:
    """Return the distribution and link that the three options stand for."""
    if isinstance(model, str) and model in AS_FAMILY:
        raise ArgumentError(f"For a {model} model, pass family={AS_FAMILY[model]} instead.")
    check_choice("model", model, [None, *MODEL_NAMES])
    if model in MODELS and family is not None:
        raise ArgumentError(f"model={model!r} takes no family; leave one of them out.")
    if family is None:
        family = {"glm": "gaussian", "one_vs_rest": "binomial"}.get(model)
    if family is None and model != "ordinal" and link is not None:
        raise ArgumentError("link needs a family, such as family='gamma', or model='ordinal'.")
    found = with_link(MODELS[model or "ols"] if family is None else read_family(family), link)
    if model == "one_vs_rest" and found.name != "binomial":
        raise ArgumentError(f"model='one_vs_rest' needs a binomial family; got a {found}.")
    if model == "ordinal" and found.link.limits != (0, 1):
        raise ArgumentError(f"An ordinal model needs a link such as 'probit'; got {link!r}.")
    return found


@dataclass(frozen=True, eq=False)
class Spec:
    """How to fit, apart from the data and formulas."""

    family: Family
    one_vs_rest: bool = False
    weights: str | None = None
    offset: str | None = None
    subset: str | None = None
    reference: Any = None
    cov_type: str | None = None
    cluster: str | None = None
    impute: Any = None
    preprocess: Any = None
    n_jobs: int | None = -1
    progress: bool | None = None
    #: The caller's own values that the formulas name.
    env: Mapping[str, Any] | None = None
    #: All the outcomes of ``cbind(a, b) ~ x``. The formula of each is fitted on the same rows.
    outcomes: tuple[str, ...] = ()

    @classmethod
    def from_options(
        cls, model: Any = None, family: Any = None, link: Any = None, **options: Any
    ) -> "Spec":
        """Check the options of `fit` that say how to fit."""
        found = _family(model, family, link)
        check_choice("cov_type", options.get("cov_type"), [None, *COV_TYPES])
        if not isinstance(subset := options.get("subset"), str | None):
            raise ArgumentError(
                f"subset must be text, such as 'age >= 18'; got {type(subset).__name__}."
            )
        return cls(found, model == "one_vs_rest", **options)


def read_formulas(formulas: Any) -> pd.DataFrame:
    """Return one row a formula: the columns that name it, with ``formula`` last."""
    if is_frame(formulas):
        formulas = as_frame(formulas, "formulas")
        if list(formulas.columns).count("formula") != 1:
            raise ArgumentError(
                f"A DataFrame of formulas needs one column named 'formula'.{DATA_FIRST}"
            )
        columns = {name: formulas[name].array.copy() for name in formulas if name != "formula"}
        texts = formulas["formula"].tolist()
    elif isinstance(formulas, Mapping):
        columns, texts = {"name": list(formulas)}, list(formulas.values())
    else:
        several = isinstance(formulas, Iterable) and not isinstance(formulas, str | bytes)
        columns, texts = {}, list(formulas) if several else [formulas]
    if not texts:
        raise ArgumentError("formulas is empty; give at least one, such as 'y ~ x'.")
    for text in texts:
        if not isinstance(text, str):
            raise ArgumentTypeError(f"Each formula must be text, such as 'y ~ x'; got {text!r}.")
    return pd.DataFrame({**columns, "formula": [str(text) for text in texts]})


def make_designs(
    data: Grouped,
    formulas: Sequence[str],
    spec: Spec,
    common_rows: bool = False,
    designer: Callable[..., Designer] = Designer,
    usable: Bools | None = None,
) -> list[tuple[int, Design]]:
    """Return each design with its formula's position: one a formula, or one a level of it.

    With `common_rows`, all are on the rows that are complete for every formula. `usable` marks the
    rows that may serve, if the caller knows them already.
    """
    if spec.subset is not None or spec.outcomes:
        parser = Parser(data.table.names, env=spec.env)
        outcomes = [parser.expression(text) for text in spec.outcomes]
        skipped = [name for outcome in outcomes for name in outcome.columns]
        data = replace(data, not_in_dot=(*data.not_in_dot, *skipped))
        usable = usable_rows(data, parser, spec.subset, outcomes) if usable is None else usable
    coding = MULTINOMIAL if spec.one_vs_rest else spec.family

    def build(prepared: Grouped, texts: Sequence[str]) -> list[Design]:
        own = designer(
            prepared, coding, spec.weights, spec.offset, spec.reference, spec.env, usable
        )
        return own.designs(texts, common_rows)

    others = (spec.weights, spec.offset, spec.cluster)
    made = prepared_designs(
        data, formulas, spec.impute, spec.preprocess, others, build, common_rows, spec.env, usable
    )
    designs = list(enumerate(made))
    if spec.family.kind == "multinomial" and any(d.sample.offset is not None for _, d in designs):
        raise ArgumentError("A multinomial model takes no offset: it has one predictor a level.")
    if spec.one_vs_rest:
        for _, design in designs:
            if not design.outcome.levels:
                raise FitError(f"Cannot fit {design.formula!r}: there are no complete rows.")
        return [(i, each) for i, design in designs for each in one_against_rest(design)]
    return designs


def solve_parts(
    designs: Sequence[tuple[int, Design]], spec: Spec, start: Sequence[Floats] | None = None
) -> list[Part]:
    """Fit what `make_designs` made, with the covariance that the options ask for."""
    cluster = None
    if spec.cluster is not None:
        table = designs[0][1].table
        cluster = table.coded(named_column(table, "cluster", spec.cluster))
    plain = [design for _, design in designs]
    records = solve(plain, spec.family, start=start, n_jobs=spec.n_jobs, progress=spec.progress)
    parts = []
    for fits, (position, design) in zip(records, designs, strict=True):
        if spec.cov_type is not None or cluster is not None:
            add_sandwich(design, fits, spec.cov_type, cluster, spec.n_jobs)
        level = design.outcome.levels[1] if spec.one_vs_rest else None
        parts.append(Part(fits, design, y_level=level, formula_index=position, spec=spec))
    return parts


def fit_parts(data: Grouped, formulas: Sequence[str], spec: Spec) -> list[Part]:
    """Fit formulas with the same options. Nothing is raised or warned of for a single group."""
    return solve_parts(make_designs(data, formulas, spec), spec)
