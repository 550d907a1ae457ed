"""Runs the benchmarks that are named, or the usual ones, each in a folder of its own."""

import contextlib
import importlib
import signal
import sys
import tempfile
from pathlib import Path

USUAL = ["recorder", "queries", "startup", "traces", "instruments", "imports", "fleet"]
LONG = ["gate", "memory", "programs", "soak", "symbols", "wide"]


def main() -> None:
    names = sys.argv[1:] or USUAL
    if not set(names) <= {*USUAL, *LONG}:
        raise SystemExit(f"choose from: {' '.join(USUAL + LONG)}")
    # As an exception, so that a changed sysctl is put back.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    for name in names:
        with tempfile.TemporaryDirectory(prefix="rprof-bench-") as folder, contextlib.chdir(folder):
            importlib.import_module(name).main(Path(folder))


if __name__ == "__main__":
    main()
