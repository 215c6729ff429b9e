"""Fault signatures: load them from TOML, check them, and find the one that a message matches.

The fields are described in docs/rules.md.
"""

import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from relkit.model.errors import InputError
from relkit.model.taxonomy import DOMAIN_OF, KINDS

BUILT_IN = Path(__file__).with_name("rules")
BUILT_IN_ORIGIN = "built-in"
IDENTITY = "identity"  # a kind that is no event: the line ties a PCI address to a board

_FIELD_TYPES: dict[str, type] = {
    **dict.fromkeys(("id", "about", "log", "pattern", "kind", "cause", "code", "role"), str),
    **dict.fromkeys(("record", "extends", "url", "action"), str),
    **dict.fromkeys(("fatal", "weak", "echo", "inherits", "disabled"), bool),
    **dict.fromkeys(("keywords", "programs", "samples", "near_misses"), list),
    "part": int,
    "when": dict,
}
_TYPE_NAMES = {str: "text", bool: "true or false", list: "a list", int: "a whole number", dict: "a table"}
_CHOICES = {
    "log": ("node", "job", "reason"),
    "kind": (*KINDS, IDENTITY),
    "cause": tuple(DOMAIN_OF),
    "role": ("root", "ambiguous", "symptom", "noise"),
}
_PCI = re.compile(r"(?:0000)?([0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2})(?:\.\d)?")


@dataclass(frozen=True, eq=False)
class Rule:
    id: str
    origin: str = BUILT_IN_ORIGIN
    site_pattern: bool = False  # an override may keep the built-in pattern, which RE2 might refuse
    about: str = ""
    log: str = "node"
    keywords: tuple[str, ...] = ()
    pattern: str = ""
    programs: tuple[str, ...] = ()
    extends: str | None = None
    when: Mapping[str, Any] = field(default_factory=dict)
    kind: str | None = None
    cause: str | None = None
    code: str | None = None
    fatal: bool | None = None
    weak: bool = False
    inherits: bool = False
    role: str = "root"
    record: str | None = None
    part: int = 1
    echo: bool = False
    action: str = ""
    url: str = ""
    disabled: bool = False
    samples: tuple[Any, ...] = ()
    near_misses: tuple[str, ...] = ()

    @cached_property
    def search(self) -> Callable[..., re.Match[str] | None]:
        if not self.site_pattern:
            return re.compile(self.pattern).search
        # RE2 runs in linear time, so a site's pattern cannot hang the scan.
        import re2

        options = re2.Options()
        options.log_errors = False
        try:
            search: Callable[..., re.Match[str] | None] = re2.compile(self.pattern, options).search
        except re2.error as error:
            reason = error.args[0].decode() if isinstance(error.args[0], bytes) else error
            raise InputError(
                f"{self.origin}: the pattern of rule {self.id!r} is not valid ({reason}).",
                "Patterns use RE2 syntax, which has no look-around and no back-references.",
            ) from None
        return search

    def applies_to(self, groups: Mapping[str, str | None]) -> bool:
        return all(
            str(groups.get(name)) in map(str, wanted if isinstance(wanted, list) else [wanted])
            for name, wanted in self.when.items()
        )


class Finding(NamedTuple):
    """A rule, and what its pattern captured."""

    rule: Rule
    groups: dict[str, str | None]
    code: str | None
    device: str | None


class RuleBook:
    """A site's rules come first, so they win over the built-in ones."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = tuple(rules)
        self.by_id = {rule.id: rule for rule in self.rules}
        self._matchers = [rule for rule in self.rules if not rule.extends]
        self._candidates: dict[int, tuple[Rule, ...]] = {}
        self._findings: dict[tuple[Rule, tuple[str | None, ...]], Finding] = {}

    @property
    def first_free_bit(self) -> int:
        """Readers add keywords of their own to a scan, with masks from this bit up."""
        return 1 << len(self._matchers)

    @cached_property
    def has_site_node_rules(self) -> bool:
        return any(rule.site_pattern and rule.log == "node" for rule in self._matchers)

    def masks(self, log: str, others: Mapping[str, int] | None = None) -> dict[str, int]:
        """Keywords for the scanner, each with a bit for every rule that it announces."""
        masks = {keyword.lower(): mask for keyword, mask in (others or {}).items()}
        for bit, rule in enumerate(self._matchers):
            for keyword in rule.keywords if rule.log == log else ():
                folded = keyword.encode().lower().decode()  # as the scanner does: ASCII letters only
                masks[folded] = masks.get(folded, 0) | 1 << bit
        return masks

    def candidates(self, mask: int) -> tuple[Rule, ...]:
        if mask not in self._candidates:
            self._candidates[mask] = tuple(rule for bit, rule in enumerate(self._matchers) if mask >> bit & 1)
        return self._candidates[mask]

    def finding(self, rule: Rule, match: re.Match[str]) -> Finding:
        key = rule, match.groups()
        if (known := self._findings.get(key)) is None:
            if len(self._findings) > 50_000:
                self._findings.clear()
            groups = match.groupdict()
            device = groups.get("device")
            if device and (pci := _PCI.fullmatch(device.lower())):
                device = pci[1]
            rule = self.refined(rule, groups)
            known = self._findings[key] = Finding(rule, groups, groups.get("code") or rule.code, device)
        return known

    def refined(self, rule: Rule, groups: Mapping[str, str | None]) -> Rule:
        return next(
            (each for each in self.rules if each.extends == rule.id and each.applies_to(groups)), rule
        )

    def find(self, log: str, message: str) -> Finding | None:
        """The first rule that a message matches, for text that did not come through the scanner."""
        lowered = message.lower()
        for rule in self._matchers:
            announced = rule.log == log and any(keyword.lower() in lowered for keyword in rule.keywords)
            if announced and (match := rule.search(message)):
                return self.finding(rule, match)
        return None

    def cause_of_xid(self, code: str) -> str | None:
        xid = self.by_id.get("xid")
        return self.refined(xid, {"code": code}).cause if xid else None


def load_rules(site_files: tuple[Path, ...] = ()) -> RuleBook:
    try:
        return _rule_book(tuple((str(path), path.read_bytes()) for path in site_files))
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}.", "Check the path given to --rules.") from None


@lru_cache(maxsize=8)
def _rule_book(site_files: tuple[tuple[str, bytes], ...]) -> RuleBook:
    entries: dict[str, dict[str, Any]] = {}
    for path in sorted(BUILT_IN.glob("*.toml")):
        entries |= {entry["id"]: entry for entry in tomllib.loads(path.read_text("utf-8"))["rule"]}
    for name, content in site_files:
        added = {}
        for entry in _site_entries(name, content):
            entry |= {"origin": name} | ({"site_pattern": True} if "pattern" in entry else {})
            if entry["id"] in entries:  # an override states only what it changes
                entries[entry["id"]] |= {"samples": (), "near_misses": ()} | entry
            else:
                added[entry["id"]] = {"programs": ["*"]} | entry
        entries = added | entries
    rules = {name: _rule(entry) for name, entry in entries.items()}
    return RuleBook(
        _completed(rule, entries[name], rules) for name, rule in rules.items() if not rule.disabled
    )


def _rule(entry: dict[str, Any]) -> Rule:
    fields: dict[str, Any] = {
        key: tuple(value) if isinstance(value, list) else value for key, value in entry.items()
    }
    return Rule(**fields)


def _completed(rule: Rule, entry: dict[str, Any], rules: dict[str, Rule]) -> Rule:
    if rule.extends:
        parent = rules.get(rule.extends)
        if not parent or parent.extends:
            raise InputError(
                f"{rule.origin}: rule {rule.id!r} extends {rule.extends!r}, which is no rule with a pattern.",
                "`relkit rules` lists them.",
            )
        shared = ("log", "kind", "cause", "fatal", "weak", "url", "record", "part")
        return replace(rule, **{name: getattr(parent, name) for name in shared if name not in entry})
    if rule.origin != BUILT_IN_ORIGIN:
        needed = ["keywords", "pattern"]
        if rule.log == "node" and not rule.record:
            needed.append("kind")
        elif rule.log != "node" and rule.role == "root":
            needed.append("cause")
        if missing := [name for name in needed if not getattr(rule, name)]:
            raise InputError(
                f"{rule.origin}: rule {rule.id!r} lacks {' and '.join(missing)}.",
                "A rule needs keywords (plain text that every matching line holds), a pattern, "
                "a kind and a cause.",
            )
        rule.search("")
    return rule


def _site_entries(name: str, content: bytes) -> list[dict[str, Any]]:
    try:
        entries = tomllib.loads(content.decode("utf-8-sig")).get("rule")
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{name}: not valid TOML ({error}).", "Mend that line.") from None
    if not isinstance(entries, list) or not all(
        isinstance(entry, dict) and entry.get("id") for entry in entries
    ):
        raise InputError(f"{name}: no rules found.", "Start each with [[rule]] and give it an id.")
    seen = set()
    for entry in entries:
        _check_fields(f"{name}: rule {entry['id']!r}", entry)
        if entry["id"] in seen:
            raise InputError(f"{name}: two rules have the id {entry['id']!r}.", "Rename one.")
        seen.add(entry["id"])
    return entries


def _check_fields(where: str, entry: dict[str, Any]) -> None:
    for key, value in entry.items():
        if key not in _FIELD_TYPES:
            raise InputError(f"{where} has an unknown field {key!r}.", f"Fields: {', '.join(_FIELD_TYPES)}.")
        if not isinstance(value, _FIELD_TYPES[key]):
            raise InputError(f"{where}: {key} must be {_TYPE_NAMES[_FIELD_TYPES[key]]}.", "Mend it.")
        if key in _CHOICES and value not in _CHOICES[key]:
            raise InputError(f"{where} has an unknown {key} {value!r}.", f"Use {', '.join(_CHOICES[key])}.")
        if isinstance(value, list):
            tabled = key == "samples"
            texts = [each.get("line") if tabled and isinstance(each, dict) else each for each in value]
            if not all(isinstance(text, str) for text in texts):
                raise InputError(f"{where}: each of its {key} must be text.", "Put it in quotes.")
    if not all(1 < len(word) <= 200 and word.isprintable() for word in entry.get("keywords", ())):
        raise InputError(f"{where} has a keyword that is too short or too long.", "Use a word or a phrase.")
