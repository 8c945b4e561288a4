"""A whole run: the data, the right answers, each engine in turn, and the report."""

import json
import multiprocessing
import shutil
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from howdah_bench import oracle
from howdah_bench.arguments import Arguments
from howdah_bench.engines import howdah
from howdah_bench.engines.engine import Setup
from howdah_bench.measure import Measurement, Plan, measure
from howdah_bench.report import report
from howdah_bench.workloads import WORKLOADS

T = TypeVar("T")


def run(arguments: Arguments) -> int:
    """Returns the exit status."""
    title = f"{WORKLOADS[arguments.workload].title} at scale {arguments.scale:g}"
    folder = arguments.work / f"{arguments.workload}-sf{arguments.scale:g}"
    tables = generated_tables(arguments, folder / "data")
    if arguments.generate_only:
        print(f"{title} is in {folder / 'data'}")
        return 0

    binary = arguments.howdah
    if binary is None and "howdah" in arguments.engines:
        binary = howdah.build()
    queries = chosen_queries(arguments)
    setup = Setup(tables, folder / "oracle", binary, arguments.settings)
    print("oracle: answering", file=sys.stderr)
    answers = in_own_process(partial(oracle.answers, setup, queries))
    plan = Plan(queries, answers, arguments.passes, arguments.reuse)

    measurements = {}
    for name in arguments.engines:
        try:
            job = partial(measure, name, replace(setup, home=folder / name), plan)
            measurements[name] = in_own_process(job)
        # The others are still measured when one cannot load, or is killed for want of memory.
        except Exception as error:
            measurements[name] = Measurement(failure=str(error) or repr(error))

    print(f"{title}: seconds, best of {arguments.passes}", *arguments.settings, sep=", ")
    print(report(measurements, queries))
    return 1 if "howdah" in measurements and not measurements["howdah"].is_right() else 0


def generated_tables(arguments: Arguments, folder: Path) -> dict[str, Path]:
    if not folder.exists():
        print(f"generating {folder}", file=sys.stderr)
        unfinished = folder.with_suffix(".partial")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        WORKLOADS[arguments.workload].generate(arguments.scale, unfinished)
        unfinished.rename(folder)
    return {table.name: table for table in sorted(folder.iterdir()) if table.is_dir()}


def chosen_queries(arguments: Arguments) -> dict[int, str]:
    kept = arguments.work / f"{arguments.workload}-queries.json"
    if not kept.exists():
        queries = WORKLOADS[arguments.workload].queries(arguments.work)
        kept.write_text(json.dumps(list(queries.items())))
    queries = dict(json.loads(kept.read_text()))
    return {number: queries[number] for number in arguments.queries or sorted(queries)}


def in_own_process(job: Callable[[], T]) -> T:
    """So that no engine's memory or threads are left when the next one is timed."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job).result()
