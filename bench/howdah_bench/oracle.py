"""DuckDB's answers, which are taken as right, kept between runs."""

import hashlib
import json
import pickle
from contextlib import closing

import duckdb

from howdah_bench.compare import Answer
from howdah_bench.engines.duckdb import DuckDbOnParquet
from howdah_bench.engines.engine import Setup


def answers(setup: Setup, queries: dict[int, str]) -> dict[int, Answer]:
    setup.home.mkdir(exist_ok=True)
    found = {}
    with closing(DuckDbOnParquet(setup)) as engine:
        for number, sql in queries.items():
            digest = hashlib.sha256(f"{duckdb.__version__} {sql}".encode()).hexdigest()
            kept = setup.home / f"{digest}.pickle"
            if not kept.exists():
                partial = kept.with_suffix(".partial")
                partial.write_bytes(pickle.dumps(list(engine.execute(sql))))
                partial.rename(kept)
            rows = pickle.loads(kept.read_bytes())
            found[number] = Answer(rows, sort_columns(engine.connection, sql))
    return found


def sort_columns(connection: duckdb.DuckDBPyConnection, sql: str) -> tuple[int, ...] | None:
    """The result's columns that its ORDER BY names, or None if it sorts by anything else."""
    [(tree,)] = connection.execute("SELECT json_serialize_sql(?)", [sql]).fetchall()
    names = [name.lower() for name, *_ in connection.execute(f"DESCRIBE {sql}").fetchall()]
    columns = []
    for modifier in json.loads(tree)["statements"][0]["node"]["modifiers"]:
        for order in modifier.get("orders", []):
            match order["expression"].get("column_names"):
                case [name] if names.count(name.lower()) == 1:
                    columns.append(names.index(name.lower()))
                case _:
                    return None
    return tuple(columns)
