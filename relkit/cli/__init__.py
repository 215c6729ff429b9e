"""The command line: parse options, call one library function, render."""

import gc
import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING

from relkit.model.errors import RelkitError, UsageError

if TYPE_CHECKING:
    import typer

# Each module adds its commands as it loads; this is their order in the help.
_COMMAND_MODULES = ("data", "explaining", "reporting", "diagnosis", "figures", "planning", "trying")


def application() -> "typer.Typer":
    from relkit.cli.app import app

    for name in _COMMAND_MODULES:
        import_module(f"relkit.cli.{name}")
    return app


def main() -> None:
    # Set before the libraries load: each would otherwise start a thread for every core of a shared machine.
    os.environ.setdefault("POLARS_MAX_THREADS", str(min(4, os.cpu_count() or 1)))
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and readers make millions of objects and almost no cycles, so looking often is wasted.
    gc.set_threshold(200_000)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # data is UTF-8 whatever the locale; a terminal keeps its own
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")

    from relkit.cli.terminal import say

    try:
        application()(prog_name="relkit")
    except RelkitError as error:
        say(str(error), "error")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()  # or Python would walk every object once more as it exits
