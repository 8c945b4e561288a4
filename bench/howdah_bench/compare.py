"""Whether an engine's rows are the oracle's."""

import json
import math
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import groupby

from howdah_bench.engines.engine import Row

FLOAT_TOLERANCE_RELATIVE = 1e-9


@dataclass(frozen=True)
class Answer:
    rows: list[Row]
    # The columns that the query sorts by: rows that are equal in all of them may come in any
    # order. None if they are not known, and then no row may move.
    sort_columns: tuple[int, ...] | None


def difference(rows: list[Row], answer: Answer) -> str | None:
    """The first way in which `rows` are not the answer, or None.

    A tie that a LIMIT cuts through is not allowed for: the answer cannot tell another right row
    from a wrong one there.
    """
    if len(rows) != len(answer.rows):
        return f"{len(rows)} rows, not {len(answer.rows)}"
    start = 0
    for tied in ties(answer):
        # A dict keeps the order, so rows that have not moved match at the first try.
        unmatched = dict(enumerate(tied))
        for number, row in enumerate(rows[start : start + len(tied)], start + 1):
            match = next((i for i, wanted in unmatched.items() if same_row(row, wanted)), None)
            if match is None:
                return f"row {number} is {show(row)}, not {show(next(iter(unmatched.values())))}"
            del unmatched[match]
        start += len(tied)
    return None


def ties(answer: Answer) -> list[list[Row]]:
    columns = answer.sort_columns
    if columns is None:
        return [[row] for row in answer.rows]
    return [list(run) for _, run in groupby(answer.rows, lambda row: [row[i] for i in columns])]


def same_row(row: Row, wanted: Row) -> bool:
    return len(row) == len(wanted) and all(map(same_value, row, wanted))


def same_value(value: object, wanted: object) -> bool:
    """The oracle's type sets the rule. JSON has text for dates, NaN and the infinities."""
    if isinstance(value, bool) or isinstance(wanted, bool):
        return value is wanted
    if isinstance(wanted, float):
        if not math.isfinite(wanted):
            return json.dumps(wanted) == (json.dumps(value) if isinstance(value, float) else value)
        if not isinstance(value, int | float | Decimal):
            return False
        return math.isclose(value, wanted, rel_tol=FLOAT_TOLERANCE_RELATIVE)
    if isinstance(wanted, date) and isinstance(value, str):
        return value == str(wanted)
    return value == wanted


def show(row: Row) -> str:
    return f"({', '.join(repr(v) if isinstance(v, str) else str(v) for v in row)})"
