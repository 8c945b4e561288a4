"""What a workload provides."""

from pathlib import Path
from typing import Protocol


class Workload(Protocol):
    title: str
    query_count: int

    def generate(self, scale: float, folder: Path) -> None:
        """Fills `folder` with a folder of Parquet files for each table, under the table's name."""

    def queries(self, work: Path) -> dict[int, str]:
        """The queries by number, from 1 to `query_count`, in DuckDB's dialect."""
