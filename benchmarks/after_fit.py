"""What a call on a wide model costs beside its fit, in time and memory, at two sizes.

The aim is at most five times the fit's time. A call that is itself many fits is set beside those.
"""

import functools
import pickle
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import tidymodels_py as tm

from .growth import with_memory
from .harness import Case, Peer, workload

ROWS = 10_000
Job = tuple[pd.DataFrame, str, dict[str, Any]]


def terms(count: int) -> Job:
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(ROWS, count))).add_prefix("x")
    data = data.assign(y=data.x0 + rng.normal(size=ROWS), school=np.arange(ROWS) // 4)
    return data, "y ~ . - school", {}


def classes(count: int, model: str = "mnlogit") -> Job:
    data = terms(2)[0]
    return (
        data.assign(y=pd.qcut(data.y + 3 * data.y.to_numpy()[::-1], count, False)),
        "y ~ x0 + x1",
        {"model": model},
    )


def levels(count: int) -> Job:
    data = terms(1)[0].assign(k=np.arange(ROWS) % count)
    return data.assign(y=data.y > 0), "y ~ x0 + factor(k)", {"family": "binomial"}


def beside_fit(job: Job, call: Callable[..., pd.DataFrame], fits: int = 1) -> Case:
    """Return the case of a call that takes the model, and then what it was fitted with."""
    data, formula, options = job
    model = tm.fit(data, formula, **options)
    name = "the fit" if fits == 1 else f"{fits:,} such fits"
    peer = Peer(name, lambda: tm.fit(data, formula, **options), target=0.2, scale=fits)
    return with_memory(lambda: call(model, data, formula, options), data, peer)


def on_model(function: Callable[..., pd.DataFrame], **more: Any) -> Callable[..., pd.DataFrame]:
    return lambda model, *_: function(model, **more)


def clustered(_: Any, data: pd.DataFrame, formula: str, options: dict[str, Any]) -> pd.DataFrame:
    return tm.fit(data, formula, cluster="school", **options).tidy()


def selected(_: Any, data: pd.DataFrame, formula: str, options: dict[str, Any]) -> pd.DataFrame:
    return tm.select_terms(data, formula, **options).steps


ordinal = functools.partial(classes, model="ordinal")
#: The job, its sizes, the call, and whether that is by nature a fit for each unit of size.
CALLS = {
    "predictions of {} classes": (classes, (25, 100), on_model(tm.predictions), 0),
    "predictions of {} ordered classes": (ordinal, (25, 100), on_model(tm.predictions), 0),
    "average_effects of {} classes": (classes, (25, 100), on_model(tm.average_effects), 0),
    "clustering {} classes": (classes, (25, 100), clustered, 0),
    "anova of {} terms": (terms, (250, 1000), on_model(tm.anova), 0),
    "drop1 of {} terms": (terms, (250, 1000), on_model(tm.drop1), 0),
    "average_effects of {} terms": (terms, (500, 2000), on_model(tm.average_effects), 0),
    "clustering {} terms": (terms, (500, 2000), clustered, 0),
    "select_terms of {} terms": (terms, (100, 400), selected, 1),
    "profile limits of {} levels": (levels, (125, 500), on_model(tm.tidy, conf_int=True), 0),
    "iia_test of {} classes": (classes, (12, 50), on_model(tm.iia_test), 1),
}


def register(name: str, size: int) -> None:
    job, _, call, refits = CALLS[name]
    workload(name.format(f"{size:,}"))(lambda: beside_fit(job(size), call, refits * size or 1))


for name, (_, sizes, *_) in CALLS.items():
    for size in sizes:
        register(name, size)


def pickled_fit(groups: int) -> Case:
    data = terms(3)[0].sample(100 * groups, replace=True).assign(g=np.arange(100 * groups) // 100)
    batch = tm.fit(data, "y ~ x0 + x1", by="g")
    return Case(lambda: pickle.dumps(batch[0]), note=lambda made: f"{len(made):,} bytes")


for size in (100, 10_000):
    workload(f"pickling one fit of {size:,}")(functools.partial(pickled_fit, size))
