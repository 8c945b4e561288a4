"""Replays the files in tests/sql on DuckDB, and fails where its answer is not the recorded one.

With --write it records DuckDB's rows and column types, so that no expected answer ever comes from
howdah. A record under `onlyif howdah` is skipped. Where an error is expected, any error will do.
Values are printed as tests/product/slt.rs prints them.
"""

import argparse
import re
import sys
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import duckdb

FILES = Path(__file__).parents[1] / "sql"
DIVIDER = "----"


def cell(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).lower()
        case float():
            shortest = repr(float(f"{value:.9e}")).replace("nan", "NaN")
            return re.sub(r"e\+?(-?)0*", r"e\1", shortest)
        case Decimal():
            return f"{value:f}"
        case datetime():
            return value.isoformat(" ", "microseconds")
        case list():
            return f"[{', '.join(map(cell, value))}]"
        case _:
            return str(value) or "(empty)"


def type_letter(name: str) -> str:
    if re.fullmatch(r'U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DECIMAL\(\d+,0\)|"NULL"', name):
        return "I"
    return "R" if re.fullmatch(r"FLOAT|DOUBLE|DECIMAL\(\d+,\d+\)", name) else "T"


def replay(record: list[str], connection: duckdb.DuckDBPyConnection) -> list[str]:
    """Returns the lines of a record as they are if DuckDB answers it."""
    start = next((at for at, line in enumerate(record) if not line.startswith("#")), None)
    if start is None or record[start] == "onlyif howdah":
        return record
    if record[start] == "skipif howdah":
        start += 1
    header = record[start].split()
    end = record.index(DIVIDER) if DIVIDER in record else len(record)
    sql = record[start + 1 : end]
    expects_error = header[1:2] == ["error"]
    try:
        rows = connection.execute("\n".join(sql)).fetchall()
    except duckdb.Error as error:
        if expects_error:
            return record
        raise ValueError(str(error).splitlines()[0]) from error
    if expects_error:
        raise ValueError("DuckDB gives no error")
    if header[0] == "statement":
        return record
    cells = [[cell(value) for value in row] for row in rows]
    letters = "".join(type_letter(str(column[1])) for column in connection.description)
    lines = map(" ".join, sorted(cells) if "rowsort" in header else cells)
    return [*record[:start], " ".join(["query", letters, *header[2:]]), *sql, DIVIDER, *lines]


def check(file: Path, write: bool) -> list[str]:
    """Returns a message for each record that DuckDB does not agree with."""
    faults, replayed, line = [], [], 1
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'UTC'")
        for text in file.read_text(encoding="utf-8").strip("\n").split("\n\n"):
            record = answer = text.split("\n")
            try:
                answer = replay(record, connection)
            except ValueError as error:
                faults.append(f"{file}:{line}: {error}")
            if answer != record and not write:
                faults.append("\n".join([f"{file}:{line}: DuckDB gives", *answer]))
            replayed.append("\n".join(answer))
            line += len(record) + 1
    if write:
        file.write_text("\n\n".join(replayed) + "\n", encoding="utf-8")
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="record DuckDB's answers")
    parser.add_argument("files", nargs="*", type=Path, default=sorted(FILES.glob("*.slt")))
    arguments = parser.parse_args()
    faults = [fault for file in arguments.files for fault in check(file, arguments.write)]
    if faults:
        sys.exit("\n".join(faults))
    print(f"{len(arguments.files)} files hold DuckDB's answers")


if __name__ == "__main__":
    main()
