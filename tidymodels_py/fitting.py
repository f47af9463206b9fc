"""Read the options of `fit`, and run the steps from data and formulas to fitted parts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .adapters.families import read_family
from .design.design import Design
from .design.designer import Designer
from .design.grouping import Grouped
from .errors import ArgumentError, ArgumentTypeError, DataWarning, check_choice, warn
from .families import LEAST_SQUARES, MULTINOMIAL, Family
from .model import Part
from .solvers.solve import solve

#: The family of each model that has only one.
MODELS: dict[str, Family] = {"ols": LEAST_SQUARES, "mnlogit": MULTINOMIAL}


@dataclass(frozen=True)
class Spec:
    """How to fit, apart from the data and formulas."""

    family: Family
    weights: str | None = None
    offset: str | None = None
    reference: Any = None
    n_jobs: int | None = -1
    progress: bool | None = None

    @classmethod
    def from_options(cls, model: Any = None, family: Any = None, **options: Any) -> "Spec":
        """Check the options of `fit` that say how to fit."""
        check_choice("model", model, [None, "glm", *MODELS])
        if model in MODELS and family is not None:
            raise ArgumentError(f"model={model!r} takes no family; leave one of them out.")
        if model == "glm" or family is not None:
            return cls(read_family("gaussian" if family is None else family), **options)
        return cls(MODELS[model or "ols"], **options)


def read_formulas(formulas: Any) -> pd.DataFrame:
    """Return one row a formula: the columns that name it, with ``formula`` last."""
    if isinstance(formulas, pd.DataFrame):
        if list(formulas.columns).count("formula") != 1:
            raise ArgumentError("A DataFrame of formulas needs one column named 'formula'.")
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
    data: Grouped, formulas: Sequence[str], spec: Spec, common_rows: bool = False
) -> list[Design]:
    """Return one design a formula; with `common_rows`, on the rows complete for all."""
    designer = Designer(data, spec.family, spec.weights, spec.offset, spec.reference)
    designs = designer.designs(formulas, common_rows)
    if spec.family.kind == "multinomial" and any(d.sample.offset is not None for d in designs):
        raise ArgumentError("A multinomial model takes no offset: it has one predictor a level.")
    return designs


def fit_parts(
    data: Grouped, formulas: Sequence[str], spec: Spec, common_rows: bool = False
) -> list[Part]:
    """Fit every formula in every group. Nothing is raised or warned of for a single group."""
    designs = make_designs(data, formulas, spec, common_rows)
    records = solve(designs, spec.family, n_jobs=spec.n_jobs, progress=spec.progress)
    parts = [Part(fits, design) for fits, design in zip(records, designs, strict=True)]
    if spec.family.name in ("poisson", "binomial") and not spec.family.quasi:
        for part in parts:
            _check_counts(part)
    return parts


def _check_counts(part: Part) -> None:
    """Warn, as R does, if a count family is given fractions."""
    design, name = part.design, part.fits.family.name
    if name == "poisson":
        fractions = np.isneginf(part.fits.constant).any()
    elif design.outcome.levels:
        return
    else:
        sample = design.sample
        trials = sample.trials if sample.trials is not None else sample.weights
        successes = (design.outcome.values * (1 if trials is None else trials))[
            sample.groups.member
        ]
        fractions = (np.abs(successes - np.rint(successes)) > 1e-3).any()
    if fractions:
        warn(
            DataWarning,
            f"The outcome {design.outcome.label} does not give whole counts, so the {name} "
            f"likelihood and AIC do not apply. Consider family='quasi{name}'.",
        )
