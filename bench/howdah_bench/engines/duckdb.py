"""DuckDB, on its own format and on Parquet."""

from collections.abc import Iterable

import duckdb

from howdah_bench.engines.engine import Engine, Row, Setup, StoringEngine, arrow_rows


class Connected(Engine):
    def __init__(self, setup: Setup, database: str) -> None:
        super().__init__(setup)
        self.connection = duckdb.connect(
            database, config={"temp_directory": str(setup.home / "tmp")}
        )
        self.connection.execute("SET enable_progress_bar = false")

    def execute(self, sql: str) -> Iterable[Row]:
        # A statement without a result runs at once, and gives no relation.
        relation = self.connection.sql(sql)
        return arrow_rows([] if relation is None else [relation.to_arrow_table()])

    def close(self) -> None:
        self.connection.close()


class DuckDb(Connected, StoringEngine):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup, str(setup.home / "tables.duckdb"))

    def load(self) -> None:
        super().load()
        self.execute("CHECKPOINT")


class DuckDbOnParquet(Connected):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup, ":memory:")
        for statement in setup.create_statements("VIEW"):
            self.execute(statement)
