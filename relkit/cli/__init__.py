"""The command line: parse options, call one library function, render."""

import os
import sys

from relkit.model.errors import RelkitError, UsageError


def main() -> None:
    # Set before the libraries load: each would otherwise start a thread for every core of a shared machine.
    os.environ.setdefault("POLARS_MAX_THREADS", str(min(4, os.cpu_count() or 1)))
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # data is UTF-8 whatever the locale; a terminal keeps its own
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")

    # Each module adds its commands as it loads; this is their order in the help.
    from relkit.cli import data, explaining  # noqa: F401

    # isort: split
    from relkit.cli import diagnosis, figures, planning, reporting, trying  # noqa: F401
    from relkit.cli.app import app
    from relkit.cli.terminal import say

    try:
        app(prog_name="relkit")
    except RelkitError as error:
        say(str(error), "error")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except KeyboardInterrupt:
        sys.exit(130)
