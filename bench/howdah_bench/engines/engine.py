"""What an engine provides, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Row = tuple[object, ...]


@dataclass(frozen=True)
class Setup:
    # Each table's folder of Parquet files.
    tables: dict[str, Path]
    # The engine's own folder.
    home: Path
    howdah: Path | None
    settings: list[str]

    def create_statements(self, kind: str) -> Iterator[str]:
        """For each table, the statement that makes a TABLE or VIEW of its files."""
        for name, folder in self.tables.items():
            glob = str(folder / "*.parquet").replace("'", "''")
            yield f"CREATE {kind} {name} AS SELECT * FROM '{glob}'"


class Engine(ABC):
    """Starts when it is made. Any exception counts as the failure of the step that raised it."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    @abstractmethod
    def execute(self, sql: str) -> Iterable[Row]:
        """Fetches the whole result. Iterating, which is not timed, makes Python values of it."""

    @abstractmethod
    def close(self) -> None: ...


class StoringEngine(Engine):
    """Copies the tables into its home, where they outlast the process."""

    def load(self) -> None:
        for statement in self.setup.create_statements("TABLE"):
            self.execute(statement)


def arrow_rows(batches: Iterable[Any]) -> Iterator[Row]:
    for batch in batches:
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)
