"""The entry point, which bench/run starts."""

import subprocess
import sys

from howdah_bench.arguments import parse


def main() -> int:
    arguments = parse()
    # Imported late, so that --help needs none of the packages in requirements.txt.
    from howdah_bench.benchmark import run

    try:
        return run(arguments)
    except subprocess.CalledProcessError as error:
        print(f"error: {error.cmd[0]} failed with status {error.returncode}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
