"""Time a workload beside its peers, and check that they give the same answer."""

import gc
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

#: A call that is quicker than this needs no tuning, so it has no target.
LEAST_SECONDS = 0.005


class Effort(NamedTuple):
    """A call is repeated for `seconds` or `most_runs`, whichever ends first; the best counts.

    A slow call gets up to `seconds_for_few` to reach `few_runs`, since the first ones pay for
    fresh memory.
    """

    seconds: float
    most_runs: int
    few_runs: int
    seconds_for_few: float


FULL, BRIEF = Effort(2.0, 15, 5, 10.0), Effort(0.15, 5, 2, 2.0)


@dataclass
class Peer:
    """Another way to get the answer.

    `check(ours, theirs)` raises if the answers differ. A loop timed on a sample gives `scale`, the
    whole over the sample. `target` is the least ratio of its time to ours. With `self_timed`,
    `run` returns ``(seconds, answer)``, as a peer in another process must.
    """

    name: str
    run: Callable[[], Any]
    check: Callable[[Any, Any], None] | None = None
    target: float | None = None
    scale: float = 1.0
    self_timed: bool = False


@dataclass
class Case:
    """Our call and its peers. `note(answer)` adds a remark, such as a measure of memory.

    `most_seconds` is a target for the time itself, on a two-core machine.
    """

    run: Callable[[], Any]
    peers: list[Peer] = field(default_factory=list)
    note: Callable[[Any], str] | None = None
    most_seconds: float | None = None


WORKLOADS: dict[str, Callable[[], Case]] = {}


def workload(name: str) -> Callable[[Callable[[], Case]], Callable[[], Case]]:
    """Register a function that builds the data, outside the timing, and returns a `Case`."""
    area = Path(sys._getframe(1).f_code.co_filename).stem

    def register(build: Callable[[], Case]) -> Callable[[], Case]:
        WORKLOADS[f"{area}: {name}"] = build
        return build

    return register


def best_time(
    call: Callable[[], Any], effort: Effort, self_timed: bool = False
) -> tuple[float, Any]:
    """Return the best of a few runs, and the answer."""
    times: list[float] = []
    while len(times) < effort.most_runs:
        if sum(times) >= (
            effort.seconds_for_few if len(times) < effort.few_runs else effort.seconds
        ):
            break
        start = time.perf_counter()
        answer = call()
        seconds = time.perf_counter() - start
        if self_timed:
            return answer
        times.append(seconds)
    return min(times), answer


def same(ours: Any, theirs: Any, rtol: float = 1e-6, atol: float = 1e-9) -> None:
    """Raise unless two arrays of numbers agree."""
    flat = (np.asarray(values, dtype=float).ravel() for values in (ours, theirs))
    np.testing.assert_allclose(*flat, rtol=rtol, atol=atol)


def duration(seconds: float) -> str:
    """Write a time with three digits."""
    return f"{seconds:,.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def report(name: str, effort: Effort) -> tuple[list[str], int]:
    """Run one workload; return its rows of the table, and how many targets it missed."""
    case = WORKLOADS[name]()
    gc.collect()
    ours, answer = best_time(case.run, effort)
    note, rows = case.note(answer) if case.note else "", []
    if case.most_seconds is not None:
        verdict = " MISSED" if ours > case.most_seconds else ""
        rows.append(f" |  |  | {duration(case.most_seconds)}{verdict}")
    for peer in case.peers:
        theirs, reference = best_time(peer.run, effort, peer.self_timed)
        if peer.check is not None:
            peer.check(answer, reference)
        ratio, target = theirs * peer.scale / ours, ""
        if peer.target is not None and ours >= LEAST_SECONDS:
            target = f"{peer.target:g}x{' MISSED' if ratio < peer.target else ''}"
        scaled = f" (scaled from 1/{peer.scale:,.0f})" if peer.scale != 1 else ""
        shown = f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.3g}x"
        rows.append(f"{peer.name}{scaled} | {duration(theirs * peer.scale)} | {shown} | {target}")
    label = f"{name} ({note})" if note else name
    missed = sum(row.endswith("MISSED") for row in rows)
    return [f"| {label} | {duration(ours)} | {row} |" for row in rows or [" |  |  | "]], missed
