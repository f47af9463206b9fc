"""Run the benchmarks and print a Markdown table."""

import argparse
import importlib
import pkgutil
import sys
import warnings
from pathlib import Path

from .harness import WORKLOADS, report


def main() -> int:
    """Run the chosen workloads; the exit code says whether a target was missed."""
    found = pkgutil.iter_modules([str(Path(__file__).parent)])
    areas = [m.name for m in found if m.name not in ("__main__", "harness", "data")]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("areas", nargs="*", help=f"any of {', '.join(areas)}; by default all")
    parser.add_argument("-k", default="", help="only the workloads whose name has this text")
    args = parser.parse_args()
    for area in args.areas or areas:
        importlib.import_module(f"{__package__}.{area}")
    print("| Workload | Ours | Peer | Peer's time | Ratio | Target |\n|---|---|---|---|---|---|")
    missed = 0
    for name in [name for name in WORKLOADS if args.k in name]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            rows, short = report(name)
        print("\n".join(rows), flush=True)
        missed += short
    print(f"\n{missed} targets missed")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
