"""Read the options of `fit`, and run the steps from data and formulas to fitted parts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from .adapters.families import read_family
from .arrays import Floats
from .design.design import Design
from .design.designer import Designer, one_against_rest
from .design.grouping import Grouped
from .design.preparation import prepared_designs
from .design.table import DATA_FIRST, as_frame, is_frame, named_column
from .errors import ArgumentError, ArgumentTypeError, FitError, check_choice
from .families import LEAST_SQUARES, MULTINOMIAL, ORDINAL, Family
from .model import Part
from .solvers.sandwich import COV_TYPES, add_sandwich
from .solvers.solve import solve

#: The family of each model that has only one.
MODELS: dict[str, Family] = {"ols": LEAST_SQUARES, "mnlogit": MULTINOMIAL, "ordinal": ORDINAL}

#: statsmodels' names for models that are families here.
_AS_FAMILY = {
    "logit": "'binomial'",
    "probit": "sm.families.Binomial(sm.families.links.Probit())",
    "poisson": "'poisson'",
}


@dataclass(frozen=True)
class Spec:
    """How to fit, apart from the data and formulas."""

    family: Family
    one_vs_rest: bool = False
    weights: str | None = None
    offset: str | None = None
    reference: Any = None
    cov_type: str | None = None
    cluster: str | None = None
    impute: Any = None
    preprocess: Any = None
    n_jobs: int | None = -1
    progress: bool | None = None

    @classmethod
    def from_options(cls, model: Any = None, family: Any = None, **options: Any) -> "Spec":
        """Check the options of `fit` that say how to fit."""
        if isinstance(model, str) and model in _AS_FAMILY:
            raise ArgumentError(f"For a {model} model, pass family={_AS_FAMILY[model]} instead.")
        check_choice("model", model, [None, "glm", "one_vs_rest", *MODELS])
        check_choice("cov_type", options.get("cov_type"), [None, *COV_TYPES])
        if model in MODELS and family is not None:
            raise ArgumentError(f"model={model!r} takes no family; leave one of them out.")
        if model == "one_vs_rest":
            family = read_family("binomial" if family is None else family)
            if family.name != "binomial":
                raise ArgumentError(f"model='one_vs_rest' needs a binomial family; got a {family}.")
            return cls(family, one_vs_rest=True, **options)
        if model == "glm" or family is not None:
            return cls(read_family("gaussian" if family is None else family), **options)
        return cls(MODELS[model or "ols"], **options)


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
) -> list[tuple[int, Design]]:
    """Return each design with its formula's position: one a formula, or one a level of it.

    With `common_rows`, all are on the rows that are complete for every formula.
    """
    coding = MULTINOMIAL if spec.one_vs_rest else spec.family

    def build(prepared: Grouped, texts: Sequence[str]) -> list[Design]:
        own = designer(prepared, coding, spec.weights, spec.offset, spec.reference)
        return own.designs(texts, common_rows)

    others = (spec.weights, spec.offset, spec.cluster)
    made = prepared_designs(
        data, formulas, spec.impute, spec.preprocess, others, build, common_rows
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


def fit_parts(
    data: Grouped, formulas: Sequence[str], spec: Spec, common_rows: bool = False
) -> list[Part]:
    """Fit every formula in every group. Nothing is raised or warned of for a single group."""
    parts = solve_parts(make_designs(data, formulas, spec, common_rows), spec)
    for part in parts:
        part.check_counts()
    return parts


def part_labels(formulas: pd.DataFrame, parts: Sequence[Part]) -> pd.DataFrame:
    """Return the table of `read_formulas` with one row a part: one-vs-rest adds ``y_level``."""
    if parts[0].y_level is None:
        return formulas
    labels = formulas.take([part.formula_index for part in parts]).reset_index(drop=True)
    return labels.assign(y_level=[part.y_level for part in parts])
