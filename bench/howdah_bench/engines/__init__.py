"""The engines by name. Each is a subclass of `Engine` in a module here."""

import pkgutil
from dataclasses import dataclass

from howdah_bench.engines.engine import Engine, Setup


@dataclass(frozen=True)
class Entry:
    # By name, so that a process imports only the engine that it runs.
    class_path: str
    summary: str


ENGINES = {
    "howdah": Entry("howdah:Howdah", "howdah on its own blocks"),
    "duckdb": Entry("duckdb:DuckDb", "DuckDB on its own format"),
    "duckdb-parquet": Entry("duckdb:DuckDbOnParquet", "DuckDB on the Parquet files"),
    "datafusion": Entry("datafusion:DataFusion", "DataFusion on the Parquet files"),
}


def start(name: str, setup: Setup) -> Engine:
    engine: Engine = pkgutil.resolve_name(f"{__name__}.{ENGINES[name].class_path}")(setup)
    return engine
