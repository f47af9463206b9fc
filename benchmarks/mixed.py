"""Linear mixed models: many small ones, one with crossed factors, and one of a million rows."""

import io
import shutil
import subprocess
from typing import Any

import numpy as np
import pandas as pd

import tidymodels_py as tm

from .data import formula, frame, names
from .harness import Case, Peer, same, workload

GROUPS, ROWS, SAMPLE = 10_000, 1_000_000, 40
FIXED = formula("y", 5)
HAS_R = shutil.which("Rscript") is not None

# Fits each group of the table on standard input. Prints the seconds, then estimates and errors.
R_LOOP = """
suppressMessages(library(lme4))
d <- read.csv(file("stdin")); f <- as.formula(commandArgs(TRUE)[1])
fit <- function(rows) { m <- suppressMessages(lmer(f, rows)); rbind(fixef(m), sqrt(diag(vcov(m)))) }
invisible(vcov(lmer(Reaction ~ Days + (1 | Subject), sleepstudy)))
pieces <- split(d, d$g)
seconds <- system.time(tables <- lapply(pieces, fit))[["elapsed"]]
cat(seconds, sprintf("%.12g", unlist(tables)), sep = "\\n")
"""


def clustered(groups: int, clusters: int) -> pd.DataFrame:
    """Return rows in clusters ``c`` of each group, with their own intercept and slope of x0."""
    rng, data = np.random.default_rng(2), frame(ROWS, 5, groups)
    data["c"] = rng.integers(clusters, size=ROWS)
    first, second = rng.normal(size=(2, groups, clusters))[:, data["g"], data["c"]]
    data["y"] += first + (0.2 * first + 0.5 * second) * data["x0"]
    return data[["g", "c", "y", *names(5)]]


def _rscript(*arguments: str, text: str = "") -> io.StringIO:
    command = ["Rscript", "-e", *arguments]
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=True)
    return io.StringIO(done.stdout)


def _check(ours: pd.DataFrame, theirs: Any) -> None:
    """Compare estimates and errors, as closely as the peers' optimisers allow."""
    theirs = np.reshape(theirs, (-1, 2))
    same(ours[["estimate", "std_error"]].head(len(theirs)), theirs, 5e-3, 5e-4)


def lme4(rows: pd.DataFrame, text: str, target: float | None, scale: float = 1) -> list[Peer]:
    """Return R's loop over the groups of some rows, if there is an R."""

    def run() -> tuple[float, Any]:
        numbers = np.loadtxt(_rscript(R_LOOP, text, text=rows.to_csv(index=False)))
        return float(numbers[0]), numbers[1:]

    return [Peer("lme4", run, _check, target, scale, self_timed=True)] if HAS_R else []


def mixedlm_rs(rows: pd.DataFrame, effects: str, target: float, scale: float = 1) -> Peer:
    """Return mixedlm-rs' loop over the groups of some rows."""
    from mixedlm_rs import mixedlm

    def check(ours: pd.DataFrame, theirs: Any) -> None:
        # Its errors are statsmodels', which allow for the variances being estimated.
        same(ours["estimate"].head(np.size(theirs)), theirs, 5e-3, 5e-4)

    def run() -> Any:
        models = (
            mixedlm(FIXED, own, groups="c", re_formula=effects) for _, own in rows.groupby("g")
        )
        return [model.fit().fe_params for model in models]

    return Peer("mixedlm-rs", run, check, target, scale)


def _many(effects: str, target: float) -> Case:
    data, text = clustered(GROUPS, 20), f"{FIXED} + ({effects} | c)"
    sample, scale = data[data["g"] < SAMPLE], GROUPS / SAMPLE
    return Case(
        lambda: tm.batch_fit(data, text, by="g", output="tidy").query("effect == 'fixed'"),
        [mixedlm_rs(sample, effects, target, scale), *lme4(sample, text, None, scale)],
    )


@workload("random intercept, tidy of 10,000 groups of about 100 rows in 20 clusters")
def intercepts() -> Case:
    return _many("1", 60)


@workload("random slope, tidy of 10,000 groups of about 100 rows in 20 clusters")
def slopes() -> Case:
    return _many("x0", 20)


@workload("one random slope model, 1,000,000 rows in 50,000 clusters")
def large() -> Case:
    data, text = clustered(1, 50_000), f"{FIXED} + (x0 | c)"
    peers = [mixedlm_rs(data, "x0", 2), *lme4(data, text, 2)]
    return Case(lambda: tm.fit(data, text).tidy(effects="fixed"), peers)


def _ratings() -> pd.DataFrame:
    """Return lme4's InstEval from R, or without R simulated ratings of its shape."""
    if HAS_R:
        export = "write.csv(lme4::InstEval[c('y', 'service', 's', 'd')], row.names = FALSE)"
        return pd.read_csv(_rscript(export))
    rng, rows, levels = np.random.default_rng(3), 73_421, {"service": 2, "s": 2_972, "d": 1_128}
    columns = {name: rng.integers(count, size=rows) for name, count in levels.items()}
    effects = (rng.normal(0, 0.4, count)[columns[name]] for name, count in levels.items())
    return pd.DataFrame(columns).assign(y=sum(effects) + rng.normal(size=rows))


@workload("one crossed model, 73,421 ratings of 1,128 lecturers by 2,972 students")
def crossed() -> Case:
    data, text = _ratings().assign(g=0), "y ~ service + (1 | s) + (1 | d)"
    return Case(lambda: tm.fit(data, text).tidy(effects="fixed"), lme4(data, text, 2))
