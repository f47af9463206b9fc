"""Cox models: many small ones, one of a million rows, and one for each of 20,000 genes."""

import io
import shutil
import subprocess
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import tidymodels_py as tm

from .data import frame, names
from .harness import Case, Peer, same, workload

GROUPS, ROWS, GENES, PATIENTS = 10_000, 1_000_000, 20_000, 300
RIGHT = " + ".join(names(5))
FORMULA = f"Surv(time, event) ~ {RIGHT}"

# Each script reads a table on standard input, and defines `pieces` and how to `fit` one of them.
_R_START = """
suppressMessages(library(survival))
header <- strsplit(readLines(input <- file("stdin", "r"), 1), ",")[[1]]
d <- read.csv(input, header = FALSE, col.names = header, colClasses = "numeric")
invisible(coxph(Surv(time, status) ~ age, lung))
numbers <- function(m) rbind(m$coefficients, sqrt(diag(m$var)))
"""
_R_END = """
seconds <- system.time(tables <- lapply(pieces, fit))[["elapsed"]]
cat(seconds, sprintf("%.12g", unlist(tables)), sep = "\\n")
"""
COXPH = f"pieces <- split(d, d$g); fit <- function(rows) numbers(coxph({FORMULA}, rows))"
# The bare solver gets its matrices ready made, outside the timing.
COXPH_FIT = """
pieces <- lapply(split(d, d$g), function(p) list(as.matrix(p[-(1:3)]), Surv(p$time, p$event)))
control <- coxph.control()
bare <- function(x, y) coxph.fit(x, y, NULL, NULL, NULL, control, NULL, "efron", NULL)
fit <- function(p) numbers(bare(p[[1]], p[[2]]))
"""
EACH_GENE = """
pieces <- names(d)[-(1:2)]
fit <- function(gene) numbers(coxph(reformulate(gene, quote(Surv(time, event))), d))
"""


def follow_up(rows: int, groups: int, steps: int) -> pd.DataFrame:
    """Return rows of which 70% end in an event, with `steps` distinct times to a typical life."""
    rng, data = np.random.default_rng(3), frame(rows, 5, groups)
    life = rng.exponential(np.exp(0.3 * data["x1"] - 0.5 * data["x0"]))
    data["time"], data["event"] = np.ceil(steps * life), (rng.random(rows) < 0.7).astype(int)
    return data[["g", "time", "event", *names(5)]].round(6)


def _check(ours: pd.DataFrame, theirs: Any, rtol: float = 1e-5) -> None:
    theirs = np.reshape(theirs, (-1, 2))
    same(ours[["estimate", "std_error"]].head(len(theirs)), theirs, rtol, rtol / 10)


def in_r(
    name: str, script: str, rows: pd.DataFrame, target: float | None, scale: float = 1
) -> list[Peer]:
    """Return one of R's loops, if there is an R."""

    def run() -> tuple[float, Any]:
        command, text = ["Rscript", "-e", _R_START + script + _R_END], rows.to_csv(index=False)
        done = subprocess.run(command, input=text, capture_output=True, text=True, check=True)
        numbers = np.loadtxt(io.StringIO(done.stdout))
        return float(numbers[0]), numbers[1:]

    return [Peer(name, run, _check, target, scale, True)] if shutil.which("Rscript") else []


@workload("Cox with ties, tidy of 10,000 groups of about 100 rows")
def many() -> Case:
    data = follow_up(ROWS, GROUPS, 20)
    few, more = (data[data["g"] < count] for count in (10, 1_000))

    def statsmodels() -> Any:
        models = (
            smf.phreg(f"time ~ {RIGHT}", own, "event", ties="efron") for _, own in few.groupby("g")
        )
        return [np.column_stack([fit.params, fit.bse]) for fit in (model.fit() for model in models)]

    peers = [
        Peer("statsmodels loop", statsmodels, _check, 300, GROUPS / 10),
        *in_r("R's coxph.fit loop", COXPH_FIT, more, 2, GROUPS / 1_000),
        *in_r("R's coxph loop", COXPH, data[data["g"] < 200], None, GROUPS / 200),
    ]
    return Case(lambda: tm.batch_fit(data, FORMULA, by="g", output="tidy"), peers)


@workload("one Cox model, 1,000,000 x 5, with its concordance")
def large() -> Case:
    data = follow_up(ROWS, 1, 365)

    def ours() -> pd.DataFrame:
        model = tm.fit(data, FORMULA)
        model.glance()  # coxph computes the concordance too
        return model.tidy()

    return Case(ours, in_r("R's coxph", COXPH, data, 2))


@workload("the fit alone, 1,000,000 x 5")
def fit_alone() -> Case:
    data = follow_up(ROWS, 1, 365)

    def lifelines() -> Any:
        from lifelines import CoxPHFitter

        fit = CoxPHFitter().fit(data.drop(columns="g"), "time", "event")
        return np.column_stack([fit.params_, fit.standard_errors_])

    peer = Peer("lifelines", lifelines, lambda ours, theirs: _check(ours, theirs, 1e-4), 2)
    return Case(lambda: tm.fit(data, FORMULA).tidy(), [peer] if find_spec("lifelines") else [])


@workload("20,000 one-gene Cox models of 300 patients")
def genes() -> Case:
    columns = [f"gene{i}" for i in range(GENES)]
    values = np.random.default_rng(4).normal(size=(PATIENTS, GENES)).round(6)
    patients = follow_up(PATIENTS, 1, 365)[["time", "event"]]
    data = pd.concat([patients, pd.DataFrame(values, columns=columns)], axis=1)
    return Case(
        lambda: tm.batch_fit(data, "Surv(time, event) ~ {x}", each={"x": columns}, output="tidy"),
        in_r("R's coxph loop", EACH_GENE, data.iloc[:, : 2 + 400], 50, GENES / 400),
    )
