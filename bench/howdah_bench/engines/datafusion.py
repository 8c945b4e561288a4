"""DataFusion on Parquet, with its default settings."""

from collections.abc import Iterable

from datafusion import SessionContext

from howdah_bench.engines.engine import Engine, Row, Setup, arrow_rows


class DataFusion(Engine):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.context = SessionContext()
        for name, folder in setup.tables.items():
            self.context.register_parquet(name, folder)

    def execute(self, sql: str) -> Iterable[Row]:
        return arrow_rows(self.context.sql(sql).collect())

    def close(self) -> None:
        del self.context
