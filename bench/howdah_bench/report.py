"""The table of times and ratios, and the list of what went wrong."""

from collections.abc import Iterable

from howdah_bench.measure import Measurement, Outcome


def report(measurements: dict[str, Measurement], numbers: Iterable[int]) -> str:
    first, *others = measurements
    runs = list(measurements.values())
    table = [["", *measurements, *(f"vs {name}" for name in others)]]
    table.append(line("load", [run.load_seconds for run in runs]))
    for number in numbers:
        outcomes = [run.outcomes.get(number, Outcome()) for run in runs]
        cells = line(f"q{number}", [min(outcome.seconds, default=None) for outcome in outcomes])
        for column, outcome in enumerate(outcomes, 1):
            if outcome.problem:
                cells[column] = f"*{cells[column]}" if outcome.seconds else "failed"
        table.append(cells)
    table.append(line("total", [total(run, passes=None) for run in runs]))
    table.append(line("first pass", [total(run, passes=1) for run in runs]))

    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = [
        "  ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
        for label, *cells in table
    ]
    lines.append("")
    if others:
        lines.append(f"vs: that engine's time divided by {first}'s; above 1x, {first} is faster")
    for name, run in measurements.items():
        lines += verdict(name, run)
    return "\n".join(lines)


def line(label: str, seconds: list[float | None]) -> list[str]:
    first, *others = seconds
    times = ["-" if value is None else f"{value:.3f}" for value in seconds]
    ratios = [f"{value / first:.2f}x" if value and first else "-" for value in others]
    return [label, *times, *ratios]


def total(run: Measurement, passes: int | None) -> float | None:
    """The sum of each query's best time in the first `passes`. Leaving one out would flatter."""
    times = [outcome.seconds[:passes] for outcome in run.outcomes.values()]
    return sum(map(min, times)) if times and all(times) else None


def verdict(name: str, run: Measurement) -> list[str]:
    if run.failure:
        return [f"{name} failed: {run.failure}"]
    problems = [
        f"  {'*' if outcome.seconds else ''}q{number}: {outcome.problem}".replace("\n", "\n    ")
        for number, outcome in run.outcomes.items()
        if outcome.problem
    ]
    count = len(run.outcomes)
    return [f"{name}: {count - len(problems)} of {count} answers match the oracle's", *problems]
