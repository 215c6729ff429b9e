"""Read a stretch of syslog that is mostly Xids a column at a time, three times as fast as line by line.

Only the plainest lines are taken. The others go the usual way, in their turn, since an Xid's cause can
depend on the one before it.
"""

from collections.abc import Callable
from functools import lru_cache
from itertools import groupby, islice
from operator import itemgetter

import polars as pl

from relkit.model.clock import Stamp
from relkit.model.limits import MESSAGE_CHARACTERS
from relkit.readers import stamps
from relkit.readers.calendar import Calendar
from relkit.readers.envelopes import node_name
from relkit.readers.kernel_messages import KernelMessages
from relkit.readers.logfile import CHUNK_BYTES, Chunk, decode
from relkit.readers.scanner import Hit, Scanner
from relkit.readers.signatures import Finding, RuleBook

_XID, _KERNEL = "NVRM: Xid", " kernel: "
_SAMPLE_BYTES, _XIDS_IN_SAMPLE = 1 << 14, 40
_PLAIN = (
    r"^(?:[A-Z][a-z]{2} [ 0-9][0-9] [0-9]{2}:[0-9]{2}:[0-9]{2}"
    r"|[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?(?:Z|[+-][0-9]{2}:?[0-9]{2})?)"
    rf" [A-Za-z0-9_.-]+{_KERNEL}(?:\[ *[0-9]{{1,9}}\.[0-9]{{6}}\] )?{_XID} \([A-Za-z0-9:.]+\): [0-9]+,"
)
# Without these words, all that the rules take from an Xid stands before its first comma.
_TELLING_WORDS = ("fatal", "previous xid")
_FINDING_COLUMNS = pl.Schema(
    {"head": str, "fatal": bool, "rule": str, "code": str, "device": str, "weak": bool}
)


def is_storm(chunk: Chunk, rules: RuleBook) -> bool:
    is_long = len(chunk.data) > CHUNK_BYTES // 2
    is_dense = is_long and chunk.data.count(_XID.encode(), 0, _SAMPLE_BYTES) >= _XIDS_IN_SAMPLE
    return is_dense and _xid_mask(rules) != 0


@lru_cache(maxsize=8)
def _xid_mask(rules: RuleBook) -> int:
    """The keyword's bits, or none if a site's own pattern might read more of the line."""
    mask = rules.masks("node").get(_XID.lower(), 0)
    return (
        mask if [(rule.id, rule.site_pattern) for rule in rules.candidates(mask)] == [("xid", False)] else 0
    )


@lru_cache(maxsize=8)
def _scanner_of_the_rest(scanner: Scanner) -> Scanner:
    rest = {keyword: mask for keyword, mask in scanner.masks.items() if keyword != _XID.lower()}
    return Scanner(dict.fromkeys(_TELLING_WORDS, 0) | rest)


def _cut(lines: pl.DataFrame) -> pl.DataFrame:
    """Plain lines in their parts. A pattern that captures would be several times slower."""
    raw = lines["raw"]
    kernel_at, message_at, comma_at = (raw.str.find(word, literal=True) for word in (_KERNEL, _XID, ","))
    host_at = raw.str.find("[0-9Z] [A-Za-z0-9_.-]+ kernel: ") + 2
    uptime_at = kernel_at + len(_KERNEL)
    seconds = raw.str.slice(uptime_at, message_at - uptime_at).str.strip_chars("[ ]")
    return lines.with_columns(
        stamp=raw.str.head(host_at - 1),
        host=raw.str.slice(host_at, kernel_at - host_at),
        uptime=(seconds.cast(pl.Float64, strict=False) * 1e6).round().cast(pl.Int64),
        head=raw.str.slice(message_at, comma_at + 1 - message_at),
        message_at=message_at,
    )


class XidStorm:
    """One chunk. `nodes` are those that wrote its plain Xids."""

    def __init__(self, chunk: Chunk, rules: RuleBook, scanner: Scanner, kernel: KernelMessages) -> None:
        self._kernel, self._mask = kernel, _xid_mask(rules)
        texts = pl.Series([decode(chunk.data)]).str.split("\n").explode()
        texts = texts.str.strip_chars_end("\r") if b"\r" in chunk.data else texts
        lines = pl.DataFrame({"raw": texts}).with_row_index("line")
        lines = lines.with_columns(lines["line"].cast(pl.Int64) + chunk.first_line)
        others = {hit[0]: hit for hit in _scanner_of_the_rest(scanner).hits(chunk)}
        is_plain = texts.str.contains(_PLAIN) & (texts.str.len_bytes() <= MESSAGE_CHARACTERS)
        xids = _cut(lines.filter(is_plain & ~lines["line"].is_in(list(others)) if others else is_plain))
        self._written = {text: stamps.plausible(stamps.parse(text)) for text in xids["stamp"].unique()}
        self._findings = {head: self._finding(head) for head in xids["head"].unique()}
        for column, known in (("stamp", self._written), ("head", self._findings)):
            if unread := [text for text, value in known.items() if value is None]:
                xids = xids.filter(~pl.col(column).is_in(unread))
        self._xids = xids
        self._node_of = {host: node_name(host) for host in xids["host"].unique()}
        self.nodes = self._node_of.values()
        rest = lines.filter(~lines["line"].is_in(xids["line"].implode()))
        for line, raw in rest.filter(rest["raw"].str.contains(f"(?i-u){_XID}")).iter_rows():
            others[line] = line, raw, others.get(line, (0, "", 0))[2] | self._mask
        self._others = sorted(hit for hit in others.values() if hit[2])

    def _finding(self, head: str) -> Finding | None:
        found = self._kernel.match(head, "kernel", self._mask)
        return found[0] if found and found[0].rule.kind == "xid" and not found[0].rule.record else None

    def events(self, calendar: Calendar, read_hits: Callable[[list[Hit]], None]) -> pl.DataFrame:
        """The events of the plain Xids. The other lines with a keyword go to `read_hits`."""
        xids, times, causes = self._xids, [], []
        rule_of = {head: finding.rule for head, finding in self._findings.items() if finding}
        rows = zip(
            *(xids[name].to_list() for name in ("line", "stamp", "host", "uptime", "head")), strict=True
        )
        written, node_of, follow = self._written, self._node_of, self._kernel.follow_xid

        def take(count: int) -> None:
            last_text, stamp = None, 0
            for line, text, host, uptime, head in islice(rows, count):
                if text != last_text:
                    last_text, stamp = text, calendar.complete(line, written[text] or 0)
                times.append(stamp)
                causes.append(follow(rule_of[head], node_of[host], stamp, uptime))

        places = xids["line"].search_sorted(pl.Series([hit[0] for hit in self._others], dtype=pl.Int64))
        for place, run in groupby(zip(places, self._others, strict=True), key=itemgetter(0)):
            take(place - len(times))
            read_hits([hit for _, hit in run])
        take(xids.height - len(times))
        return self._frame(times, causes)

    def _frame(self, times: list[Stamp], causes: list[str | None]) -> pl.DataFrame:
        kinds = [
            (head, each.rule.fatal is True, each.rule.id, each.code, each.device, each.rule.weak)
            for head, each in self._findings.items()
            if each
        ]
        by_head = pl.DataFrame(kinds, _FINDING_COLUMNS, orient="row")
        found = by_head[self._xids["head"].cast(pl.Enum(by_head["head"])).to_physical()]
        hosts = self._xids["host"].cast(pl.Enum(list(self._node_of))).to_physical()
        return self._xids.select("line", "raw", "message_at", "uptime").with_columns(
            *found.drop("head"),
            stamp=pl.Series(times, dtype=pl.Int64),
            cause=pl.Series(causes, dtype=pl.String),
            node=pl.Series(list(self.nodes), dtype=pl.String).gather(hosts),
            kind=pl.lit("xid"),
            section=0,
        )
