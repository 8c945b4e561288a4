"""Prints the numbered queries of the DuckDB extension that its argument names, as JSON.

A script of its own, because it runs in the environment of requirements-queries.txt.
"""

import json
import sys
from importlib import resources
from pathlib import Path

import duckdb

if __name__ == "__main__":
    name = sys.argv[1]
    package = Path(str(resources.files(f"duckdb_extension_{name}")))
    connection = duckdb.connect()
    connection.load_extension(str(next(package.rglob(f"{name}.duckdb_extension"))))
    json.dump(connection.execute(f"FROM {name}_queries()").fetchall(), sys.stdout)
