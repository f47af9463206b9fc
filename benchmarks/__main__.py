"""Run the benchmarks and print a Markdown table."""

import argparse
import importlib
import pkgutil
import sys
import traceback
import warnings
from pathlib import Path

from .harness import BRIEF, FULL, WORKLOADS, report


def main() -> int:
    """Run the chosen workloads; the exit code says whether a target was missed."""
    found = pkgutil.iter_modules([str(Path(__file__).parent)])
    areas = [
        m.name
        for m in found
        if m.name not in ("__main__", "harness", "data", "imputation_coverage")
    ]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("areas", nargs="*", help=f"any of {', '.join(areas)}; by default all")
    parser.add_argument("-k", default="", help="only the workloads whose name has this text")
    parser.add_argument("--brief", action="store_true", help="repeat less, for rougher times")
    args = parser.parse_args()
    if unknown := sorted(set(args.areas) - set(areas)):
        parser.error(f"there is no area {unknown[0]!r}")
    chosen = args.areas or areas
    for area in chosen:  # this also registers the workloads of the areas that it borrows from
        importlib.import_module(f"{__package__}.{area}")
    print("| Workload | Ours | Peer | Peer's time | Ratio | Target |\n|---|---|---|---|---|---|")
    missed = 0
    for name in [name for name in WORKLOADS if name.partition(":")[0] in chosen and args.k in name]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                rows, short = report(name, BRIEF if args.brief else FULL)
            except Exception:  # a missing peer or a wrong answer must not cost the other rows
                traceback.print_exc()
                rows, short = [f"| {name} |  |  |  |  | FAILED |"], 1
        print("\n".join(rows), flush=True)
        missed += short
    print(f"\n{missed} targets missed or failed")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
