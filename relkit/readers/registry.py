"""Find the format that a file is in."""

import importlib
import pkgutil
from functools import cache
from typing import Protocol, cast

from relkit.readers import envelopes, formats
from relkit.readers.formats import node_log
from relkit.readers.logfile import LogFile

_OPENING_LINES = 400


class Format(Protocol):
    NAME: str
    RANK: int

    def recognise(self, log: LogFile, lines: list[str]) -> bool: ...

    def read(self, log: LogFile) -> None: ...


@cache
def all_formats() -> tuple[Format, ...]:
    names = (module.name for module in pkgutil.iter_modules(formats.__path__))
    modules = (cast(Format, importlib.import_module(f"{formats.__name__}.{name}")) for name in names)
    return tuple(sorted(modules, key=lambda module: (module.RANK, module.NAME)))


def format_of(log: LogFile) -> Format | None:
    """Most files show their format on their first line, which keeps a tree of thousands cheap."""
    for count in (1, _OPENING_LINES):
        lines = [line[:20_000] for line in log.opening(count)] or [""]
        is_syslog = count == 1 and envelopes.SYSLOG.match(lines[0])
        if is_syslog and not (log.options.mapping or log.options.columns) and node_log.recognise(log, lines):
            return node_log  # no table or listing begins with a daemon's message
        for candidate in all_formats():
            if candidate.recognise(log, lines):
                return candidate
    return None
