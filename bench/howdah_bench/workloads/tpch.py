"""TPC-H: data from tpcgen-cli, and queries from DuckDB's extension."""

import json
import subprocess
import sys
from pathlib import Path

FILES_PER_TABLE = 8


class Tpch:
    title = "TPC-H"
    query_count = 22

    def generate(self, scale: float, folder: Path) -> None:
        generator = Path(sys.executable).with_name("tpcgen-cli")
        options = [
            f"--scale-factor={scale}",
            f"--parts={FILES_PER_TABLE}",
            f"--output-dir={folder}",
        ]
        subprocess.run([generator, "tpch", "parquet", *options], check=True)

    def queries(self, work: Path) -> dict[int, str]:
        python = work / "venv-queries" / "bin" / "python"
        script = Path(__file__).with_name("extension_queries.py")
        return dict(json.loads(subprocess.check_output([python, script, "tpch"])))
