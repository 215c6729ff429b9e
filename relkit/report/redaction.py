"""Stable, keyed pseudonyms for whatever could identify a site or its people.

A value in a column of its own kind is always replaced. In other text a name is replaced as a whole
word, unless it is also a number or one of the words that reports are written in (vocabulary.txt):
such a name is replaced only where the text says what it is, as in `user=22` or `--exclude=gpu`.
"""

import hmac
import ipaddress
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, is_dataclass, replace
from functools import cache
from importlib.resources import files
from typing import Any

import polars as pl

from relkit.model import hosts, taxonomy
from relkit.model.errors import InputError
from relkit.report import document as doc
from relkit.report.columns import Column

# In order of precedence, for a name of several kinds.
KINDS = ("host", "user", "account", "cluster", "job name", "path")
# Hex digits: more for the kinds that come in greater numbers, so that two rarely share a pseudonym.
_DIGITS = {"user": 6, "account": 6, "cluster": 6, "host": 8, "ip": 8, "email": 8, "path": 10, "job name": 12}
_COLUMNS = {
    "host": r"(.+_)?(nodes?|hosts?|hostname|node_?list|node_name|culprit|exclude)",
    "user": r"(.+_)?(users?|user_?name)",
    "account": r"(.+_)?accounts?",
    "cluster": r"(.+_)?clusters?",
    "job name": r"((.+_)?(job|run)_?)?names?",
    "path": r"(.+_)?(sources?|paths?|files?|folder|work_?dir)",
}
_CUES = {
    "host": r"(?:\b(?:node|host)(?:name|list)?s?[=:]|--(?:nodes?|nodelist|exclude)[= ]|\b(?:node|host) "
    r"|\d\d:\d\d:\d\d\S* (?=\S+ [\w.-]+(?:\[\d+\])?: ))",
    "user": r"\b(?:user(?:name|id)?(?:=|: ?| )|uid=)",
    "account": r"\b(?:account|acct)(?:=|: ?| )",
    "cluster": r"\bcluster(?:name)?(?:=|: ?| )",
    "job name": r"\b(?:(?:job[-_ ]?)?name(?:=|: ?)|named )",
}
_CUE = re.compile("|".join(f"({cue})['\"]?" for cue in _CUES.values()), re.IGNORECASE)
_CUED_NAME = re.compile(r"[\w-]++(?:,[\w-]++)*+(?![.:%]\d)")
_SEGMENT = r"[\w.+@~%=-]*[\w+~%]"
_SUFFIXES = (
    "log|out|err|txt|csv|tsv|jsonl?|parquet|gz|zst|xz|bz2|tar|tgz|zip|py|sh|sbatch|pt|ckpt|ya?ml|duckdb"
)
_SHAPES = re.compile(
    rf"""(?P<kept>\b(?:{"|".join(kind.split()[0] for kind in _DIGITS)})-[0-9a-f]{{6,12}}\b
        |(?<![\w/])/dev/\w++(?!/))
    |(?P<url>\b[a-z][a-z0-9+]{{1,15}}://[^\s"'<>]*[\w/])
    |(?P<email>(?<![\w.+-])[\w.+-]++@[\w-]++(?:\.[\w-]+)*\.[a-z]{{2,}}\b)
    |(?P<path>(?<![\w/<.)\]%])(?:~\w*|\.{{1,2}})?(?:/+{_SEGMENT})+/?
        |(?<![\w/.+@~-])(?:[\w.+@~-]++/)*+[\w.+@~-]+\.(?:{_SUFFIXES})(?:[.-]\d+)?\b(?!\.?\w)
        |(?<![\w/.-])(?=[a-z_])(?:[\w.-]++/)++[\w.-]++(?=:\d)
        |(?<![\w/.-])(?=[a-z_])(?:[\w.-]++/){{2,}}+[\w.-]*\w)
    |(?P<ip>(?<![\w.])\d{{1,3}}(?:\.\d{{1,3}}){{3}}(?!\.?\d)
        |(?<![\w:.])(?=[a-f:]{{0,30}}\d)(?:[0-9a-f]{{0,4}}:){{2,7}}(?:\d+(?:\.\d+){{3}}|[0-9a-f]{{0,4}})(?![\w:]))
    |(?P<hosts>(?<![\w-])(?:[\w-]*+\[\d[\d,-]*+\])++[\w-]*+(?:\.[a-z][\w-]*)*)""",
    re.IGNORECASE | re.VERBOSE,
)
_ATOM = re.compile(r"[^\W_]+|\S")
_DOMAIN = re.compile(r"(?:\.[a-z][a-z0-9-]*)+", re.IGNORECASE)
_QUANTITY = re.compile(r"[\W\d_]*(?:e[+-]?\d+|[smhdkx]|min|[kmgt]i?b)?|.", re.IGNORECASE)
_WORD_BREAK = re.compile(r"[ _-]")


class Redactor:
    """`names` lists what is known of each of KINDS. One key gives the same pseudonyms on every run."""

    def __init__(self, key: bytes, names: Mapping[str, Iterable[str]]) -> None:
        given = {kind.replace("_", " "): values for kind, values in names.items()}
        if not key or given.keys() - KINDS:
            raise ValueError(f"A Redactor needs a key, and names of the kinds {', '.join(KINDS)}.")
        self._key = key
        self._issued: set[str] = set()
        self._names = {kind: set(filter(None, given.get(kind, ()))) for kind in KINDS}
        self._names["host"] = set(map(hosts.short_name, self._names["host"])) - {""}
        # A name's first word gives the few lengths worth looking up, however many names there are.
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for known in self._names.values():
            for name in known:
                if first := _ATOM.match(name):
                    self._lengths[first[0].lower()].add(len(name))

    def pseudonym(self, kind: str, name: str) -> str:
        if not name or name in self._issued:
            return name
        name = hosts.short_name(name) if kind == "host" else name
        digest = hmac.digest(self._key, f"{kind}\0{name}".encode(errors="surrogatepass"), "sha256").hex()
        pseudonym = f"{kind.split()[0]}-{digest[: _DIGITS[kind]]}"
        self._issued.add(pseudonym)
        return pseudonym

    def text(self, text: str) -> str:
        # The longest find that starts first wins, so a job named `runs/a/b c` goes whole.
        found = sorted(
            [*self._shapes(text), *self._words(text), *self._cued(text)], key=lambda f: (f[0], -f[1])
        )
        parts, done = [], 0
        for start, end, replacement in found:
            if start >= done:
                parts += [text[done:start], replacement]
            done = max(done, end)
        return "".join(parts) + text[done:]

    def frame(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Every text cell redacted, in lists and structs too; and headings, which a pivot makes of names."""
        headings = {
            name: self.pseudonym(kind, name)
            for kind in reversed(KINDS[:-2])
            for name in self._names[kind].intersection(frame.columns)
            if not _ambiguous(name)
        }
        return self._cells(frame).rename(headings)

    def document(self, document: doc.Document) -> doc.Document:
        redacted: doc.Document = self._part(document)
        return redacted

    def _part(self, part: Any) -> Any:
        match part:
            case str():
                return self.text(part)
            case pl.DataFrame():
                return self._cells(part)
            case doc.Table():
                columns = [
                    replace(each, heading=self._part(each.heading)) if isinstance(each, Column) else each
                    for each in part.columns
                ]
                return replace(self._fields(part, "frame", "title", "command"), columns=columns)
            case doc.Chart():
                return self._fields(part, "frame", "title", "caption")
            case doc.Note():
                return self._fields(part, "text")
            case doc.Line():
                source = part.source and self.pseudonym("path", part.source)
                return replace(self._fields(part, "text", "remark"), source=source)
            case doc.Facts():
                return doc.Facts(
                    [(self.text(label), self._fact(label, value)) for label, value in part.items]
                )
            case list() | tuple():
                return tuple(map(self._part, part))
        return self._fields(part, *(field.name for field in fields(part))) if is_dataclass(part) else part

    def _fields(self, part: Any, *names: str) -> Any:
        return replace(part, **{name: self._part(getattr(part, name)) for name in names})

    def _fact(self, label: str, value: str) -> str:
        kind = _kind_of(label)
        # Under "Nodes" a number is a count, even where a node has that name.
        if kind and value in self._names.get(kind, ()) and not (label.endswith("s") and value.isdigit()):
            return self.pseudonym(kind, value)
        return self.text(value)

    def _cells(self, frame: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame([self._column(column, _kind_of(column.name)) for column in frame])

    def _column(self, column: pl.Series, kind: str | None) -> pl.Series:
        dtype = column.dtype
        if isinstance(dtype, pl.Map):
            return self._column(column.map.entries(), kind)
        if isinstance(dtype, pl.Array):
            return self._column(column.arr.to_list(), kind)
        if isinstance(dtype, pl.List):
            inner = pl.element().map_batches(
                lambda items: self._column(items, kind),
                return_dtype=self._column(pl.Series(dtype=dtype.inner), kind).dtype,
                is_elementwise=True,
            )
            return column.list.eval(inner)
        if isinstance(dtype, pl.Struct):
            rebuilt = self._cells(column.struct.unnest()).to_struct(column.name)
            return pl.select(pl.when(column.is_not_null()).then(rebuilt)).to_series().alias(column.name)
        if dtype == pl.Binary:
            decoded = [None if data is None else data.decode(errors="replace") for data in column]
            return self._column(pl.Series(column.name, decoded, pl.String), kind).cast(pl.Binary)
        if dtype not in (pl.String, pl.Categorical, pl.Enum):
            return column
        column = column.cast(pl.String)
        old = column.drop_nulls().unique()
        return column.replace(old, pl.Series(list(map(self._replacer(kind), old.to_list())), dtype=pl.String))

    def _replacer(self, kind: str | None) -> Callable[[str], str]:
        if kind is None:
            return self.text
        return self._host_list if kind == "host" else lambda name: self.pseudonym(kind, name)

    def _host_list(self, text: str) -> str:
        names = _expanded(text) if "," in text or "[" in text else []
        return ",".join(self.pseudonym("host", name) for name in names or [text])

    def _shapes(self, text: str) -> Iterable[tuple[int, int, str]]:
        """What gives itself away by its shape: paths, addresses and bracketed host lists."""
        for match in _SHAPES.finditer(text):
            shape, found = match.lastgroup, match[0]
            if shape == "kept":
                if found in self._issued or found.startswith("/"):
                    yield *match.span(), found
            elif shape == "hosts":
                # `sshd[22]` has the same shape, and names no host.
                if not self._names["host"].isdisjoint(_expanded(found)):
                    yield *match.span(), self._host_list(found)
            elif shape == "ip":
                if _is_address(found):
                    yield (
                        *match.span(),
                        self.pseudonym("host" if found in self._names["host"] else "ip", found),
                    )
            else:
                yield *match.span(), self.pseudonym("email" if shape == "email" else "path", found)

    def _words(self, text: str) -> Iterable[tuple[int, int, str]]:
        for atom in _ATOM.finditer(text):
            start = atom.start()
            for length in self._lengths.get(atom[0].lower(), ()):
                end = start + length
                if end > len(text) or (text[end - 1].isalnum() and text[end : end + 1].isalnum()):
                    continue
                name = text[start:end]
                if name.lower() in self._names["host"]:
                    domain = _DOMAIN.match(text, end)
                    if not _ambiguous(name) or (domain and domain[0].count(".") > 1):
                        yield start, domain.end() if domain else end, self.pseudonym("host", name)
                elif (kinds := [each for each in KINDS if name in self._names[each]]) and not _ambiguous(
                    name
                ):
                    yield start, end, self.pseudonym(kinds[0], name)

    def _cued(self, text: str) -> Iterable[tuple[int, int, str]]:
        for cue in _CUE.finditer(text):
            kind, names = list(_CUES)[(cue.lastindex or 1) - 1], _CUED_NAME.match(text, cue.end())
            # In "node failure" the second word is prose, whatever a node may be called.
            in_prose = cue[0][:-1].isalpha() and cue[0].endswith(" ") and cue[0] != "named "
            start = cue.end()
            for name in names[0].split(",") if names else ():
                known = (name.lower() if kind == "host" else name) in self._names[kind]
                counted = cue[0].lower().startswith("nodes") and name.isdigit()
                if known and not counted and not (in_prose and _ambiguous(name) and not name.isdigit()):
                    yield start, start + len(name), self.pseudonym(kind, name)
                start += len(name) + 1


def _kind_of(heading: str) -> str | None:
    name = heading.lower().replace(" ", "_")
    return next((kind for kind, pattern in _COLUMNS.items() if re.fullmatch(pattern, name)), None)


def _ambiguous(name: str) -> bool:
    """Whether a name could as well be a number, or words of a report's own."""
    return bool(_QUANTITY.fullmatch(name)) or name.lower() in _vocabulary()


@cache
def _vocabulary() -> frozenset[str]:
    terms = [*taxonomy.DOMAIN_OF, *taxonomy.CAUSES_BY_DOMAIN, *taxonomy.KINDS, *taxonomy.STATES]
    terms += ["crash_loop", "shared_cause", "gpu-hours", "node-days"]
    words = [word for term in terms for word in _WORD_BREAK.split(term)]
    words += (files(__package__) / "vocabulary.txt").read_text("utf-8").split()
    return frozenset(word.lower() for word in (*terms, *words))


def _expanded(hostlist: str) -> list[str]:
    try:
        return hosts.expand(hostlist)
    except InputError:
        return []


def _is_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True
