"""Time a workload beside its peers, and check that they give the same answer."""

import gc
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

#: A call is repeated until this much time is spent or `MOST_RUNS` is reached; the best counts.
SECONDS_PER_CALL = 2.0
MOST_RUNS = 15
#: A slow call gets longer to reach this many runs, since the first ones pay for fresh memory.
FEW_RUNS = 5
SECONDS_FOR_FEW = 10.0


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
    """Our call and its peers. `note(answer)` adds a remark, such as a measure of memory."""

    run: Callable[[], Any]
    peers: list[Peer] = field(default_factory=list)
    note: Callable[[Any], str] | None = None


WORKLOADS: dict[str, Callable[[], Case]] = {}


def workload(name: str) -> Callable[[Callable[[], Case]], Callable[[], Case]]:
    """Register a function that builds the data, outside the timing, and returns a `Case`."""

    def register(build: Callable[[], Case]) -> Callable[[], Case]:
        WORKLOADS[f"{build.__module__.rpartition('.')[2]}: {name}"] = build
        return build

    return register


def best_time(call: Callable[[], Any], self_timed: bool = False) -> tuple[float, Any]:
    """Return the best of a few runs, and the answer. Only a run of over 10 s stands alone."""
    times: list[float] = []
    gc.collect()
    while len(times) < MOST_RUNS:
        if sum(times) >= (SECONDS_FOR_FEW if len(times) < FEW_RUNS else SECONDS_PER_CALL):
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


def report(name: str) -> tuple[list[str], int]:
    """Run one workload; return its rows of the table, and how many targets it missed."""
    case = WORKLOADS[name]()
    ours, answer = best_time(case.run)
    note, rows, missed = case.note(answer) if case.note else "", [], 0
    for peer in case.peers:
        theirs, reference = best_time(peer.run, peer.self_timed)
        if peer.check is not None:
            peer.check(answer, reference)
        ratio = theirs * peer.scale / ours
        short = peer.target is not None and ratio < peer.target
        missed += short
        scaled = f" (scaled from 1/{peer.scale:,.0f})" if peer.scale != 1 else ""
        target = "" if peer.target is None else f"{peer.target:g}x" + " MISSED" * short
        shown = f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.3g}x"
        rows.append(f"{peer.name}{scaled} | {duration(theirs * peer.scale)} | {shown} | {target}")
    label = f"{name} ({note})" if note else name
    return [f"| {label} | {duration(ours)} | {row} |" for row in rows or [" |  |  | "]], missed
