"""The command line."""

import argparse
import math
import os
from dataclasses import dataclass
from pathlib import Path

from howdah_bench.engines import ENGINES
from howdah_bench.workloads import WORKLOADS

DESCRIPTION = """\
Generates a workload's data, loads it into howdah and its peers, runs its queries on each, checks
every answer against DuckDB's, and prints times and ratios.

Engines run one after another, each in a process of its own with all cores. A query's time is its
best over all passes, until its last row is fetched. Integers, decimals, text, dates and the order
of rows must match exactly, and floats to a relative 1e-9.
"""

EPILOG = """\
examples:
  bench/run tpch --scale 10
  bench/run tpch --engines howdah,duckdb --queries 9,18 --reuse
  bench/run tpch --scale 0.1 --engines howdah --set reducers=7 --set broadcast_limit=0

exit status:
  0 if all of howdah's answers are right, 1 if one is wrong or fails, 2 for a wrong call.
  A peer's wrong answer is reported, and does not change the status.
"""


@dataclass(frozen=True)
class Arguments:
    workload: str
    scale: float
    engines: list[str]
    queries: list[int] | None
    passes: int
    howdah: Path | None
    settings: list[str]
    reuse: bool
    generate_only: bool
    work: Path


def parse() -> Arguments:
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description=DESCRIPTION,
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        # The wrapper looks for --work by its whole name.
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("workload", choices=WORKLOADS, help="the data and queries")
    add("--scale", type=scale, default=1.0, metavar="FACTOR", help="1 is about 1 GB (default: 1)")
    add(
        "--engines",
        type=engines,
        default=list(ENGINES),
        metavar="NAME,...",
        help="; ".join(f"{name}: {entry.summary}" for name, entry in ENGINES.items())
        + ". Ratios compare the first with the others (default: all)",
    )
    add("--queries", type=numbers, metavar="N,...", help="run only these queries (default: all)")
    add("--passes", type=count, default=2, metavar="N", help="runs of all queries (default: 2)")
    add("--howdah", type=program, metavar="PATH", help="the binary (default: make a release build)")
    add(
        "--set",
        type=setting,
        action="append",
        default=[],
        dest="settings",
        metavar="NAME=VALUE",
        help="a howdah setting for the load and the queries; may be repeated",
    )
    add("--reuse", action="store_true", help="keep the tables that an earlier run loaded")
    add("--generate-only", action="store_true", help="make the data, and stop")
    add(
        "--work",
        type=lambda text: Path(text).absolute(),
        metavar="DIR",
        help="keeps environments, data, answers and loaded tables (default: target/bench)",
    )
    arguments = Arguments(**vars(parser.parse_args()))
    query_count = WORKLOADS[arguments.workload].query_count
    if max(arguments.queries or [1]) > query_count:
        parser.error(f"argument --queries: {arguments.workload} has queries 1 to {query_count}")
    return arguments


def require(condition: bool, complaint: str) -> None:
    if not condition:
        raise argparse.ArgumentTypeError(complaint)


def scale(text: str) -> float:
    require(0 < float(text) < math.inf, "must be above zero")
    return float(text)


def count(text: str) -> int:
    require(int(text) > 0, "must be at least 1")
    return int(text)


def numbers(text: str) -> list[int]:
    return sorted({count(word) for word in text.split(",")})


def engines(text: str) -> list[str]:
    names = list(dict.fromkeys(text.split(",")))
    require(all(name in ENGINES for name in names), f"choose from {', '.join(ENGINES)}")
    return names


def program(text: str) -> Path:
    require(Path(text).is_file() and os.access(text, os.X_OK), f"{text} is not a program")
    return Path(text).absolute()


def setting(text: str) -> str:
    require("=" in text, "must be NAME=VALUE")
    return text
