"""Runs benchmarks beside their peers and prints a Markdown table: python -m benchmarks [--quick] [NAME...]"""

import argparse
from importlib import import_module

from benchmarks.harness import HERE, benchmark_names, peer_python

HEADINGS = ["Work", "raymeta", "Peer", "Ratio", "Target", "Quality reached"]


def main() -> None:
    available = benchmark_names()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(available)}")
    parser.add_argument("--quick", action="store_true", help="only show that they run, on tiny inputs")
    parser.add_argument("--install", action="store_true", help="only install the peers")
    options = parser.parse_args()
    if unknown := set(options.names) - set(available):
        parser.error(f"no benchmark named {', '.join(sorted(unknown))}")
    if options.install:
        for requirements in sorted((HERE / "peers").glob("*.txt")):
            peer_python(requirements.stem)
        return
    print("|", " | ".join(HEADINGS), "|\n" + "|---" * len(HEADINGS) + "|")
    for name in options.names or available:
        for row in import_module(f"benchmarks.{name}").measure(options.quick):
            print("|", " | ".join(row.cells()), "|", flush=True)


if __name__ == "__main__":
    main()
