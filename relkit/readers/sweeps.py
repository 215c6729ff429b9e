"""One command's output on many nodes: under pdsh's prefixes, grep's paths or the headings of `clush -b`."""

import re
from collections.abc import Iterator, Sequence

from relkit.model import hosts
from relkit.model.errors import InputError
from relkit.readers.envelopes import host_in_path
from relkit.readers.logfile import LogFile

WRAPPER = r"(?:([A-Za-z0-9][\w.-]*):(?: |$)|(?=[^:]{0,300}[/.])([^\s:|,;]+):(?:\d+:)?)?"

_WRAPPER = re.compile(WRAPPER)
_RULE = "-" * 15


def swept_lines(log: LogFile) -> Iterator[tuple[int, Sequence[str | None], str, int]]:
    """Each line's number, its nodes (None for the file's own), its text, and where the wrapper ends."""
    block: Sequence[str | None] = (None,)
    in_heading = False
    for line, text in log.lines():
        text = text.replace("\xa0", " ")  # pasted from a ticket or a chat
        if text.rstrip() == _RULE:
            in_heading = not in_heading
        elif in_heading:
            try:
                block = hosts.expand(text.split()[0])
            except InputError as error:
                block = ()
                log.reject(line, error.problem, text)
        elif (wrapper := _WRAPPER.match(text)) and wrapper.end():
            node = hosts.short_name(wrapper[1]) if wrapper[1] else host_in_path(wrapper[2])
            yield line, (node,), text, wrapper.end()
        else:
            yield line, block, text, 0
