"""`kubectl get pods,events,nodes -o json`: lists or single objects, one after another.

{"kind": "List", "items": [{"kind": "Event", "involvedObject": {"kind": "Node", "name": "g2"}, ...}]}
"""

import re
from typing import Any

from relkit.model.clock import SECOND, Stamp
from relkit.model.errors import InputError
from relkit.model.hosts import short_name
from relkit.model.limits import MESSAGE_CHARACTERS
from relkit.model.records import Event
from relkit.readers.json_items import check_depth, dig, items, list_at, opens_object, text_at
from relkit.readers.kubernetes_pods import Pods, time_at
from relkit.readers.logfile import LogFile
from relkit.readers.signatures import IDENTITY, load_rules

NAME = "kubernetes"
RANK = 12

Meaning = tuple[str, str | None, bool]  # kind, cause and whether it is fatal

_NODE_LOST: Meaning = ("node_down", "node_lost", True)
_NODE_STATES: dict[str, Meaning] = {
    "NodeNotReady": _NODE_LOST,
    "NodeReady": ("node_up", None, False),
    "NodeSchedulable": ("node_up", None, False),
    "NodeNotSchedulable": ("node_drain", "unknown", False),
}
# node-problem-detector quotes the kernel. These apply where no kernel rule knows the line.
_PROBLEMS: dict[str, Meaning] = {
    "Rebooted": ("boot", None, False),
    "OOMKilling": ("oom_kill", "out_of_memory", True),
    "TaskHung": ("kernel", "os", False),
    "KernelOops": ("kernel", "os", False),
    "Ext4Error": ("filesystem", "filesystem", False),
    "IOError": ("disk", "disk", True),
    "MemoryReadError": ("edac", "host_memory", False),
}
_CONDITIONS: dict[str, Meaning] = {
    "KernelDeadlock": ("kernel", "os", False),
    "ReadonlyFilesystem": ("filesystem", "filesystem", True),
    "XfsShutdown": ("filesystem", "filesystem", True),
    "CperHardwareErrorFatal": ("mce", "cpu", True),
}
_EVENT_TIMES = (
    ("lastTimestamp",),
    ("deprecatedLastTimestamp",),
    ("eventTime",),
    ("metadata", "creationTimestamp"),
)
_TELLTALE = re.compile(rb'"kind"\s*:\s*"(?:Pod|Event|Node|(?:Pod|Event|Node)?List)"')
_ARRAY = re.compile(rb"(?:\xef\xbb\xbf)?\s*\[\s*\{")


def recognise(log: LogFile, lines: list[str]) -> bool:
    if not (opens_object(lines) or _ARRAY.match(log.raw_head)) or b'"__REALTIME' in log.raw_head:
        return False
    listed = re.search(rb'"apiVersion"\s*:\s*"v1",\s*"items"', log.raw_head)
    return bool(listed or (_TELLTALE.search(log.raw_head) and b'"metadata"' in log.raw_head))


def read(log: LogFile) -> None:
    pods, events, line = Pods(log), _Events(log), 0
    for last_line, item in items(log, _prefix(log.raw_head)):
        line = max(last_line, line + 1)  # in a file of one line, objects are counted instead
        item = item["object"] if isinstance(item.get("object"), dict) else item  # from a watch
        kind = _kind(item)
        try:
            if kind == "Pod":
                pods.take(line, item)
            elif kind == "Event":
                events.take_event(line, item)
            elif kind == "Node":
                events.take_node(line, item)
            else:
                log.warn("Some of its objects are not pods, events or nodes, and were left out.")
        except InputError as error:
            log.reject(line, error.problem, text_at(item, "metadata", "name") or "")
    pods.close()
    log.warn(
        "Kubernetes exports are snapshots: restarts delete the old pods and events expire, so failure counts "
        "are a lower bound. Save a snapshot every few minutes and ingest them all."
    )


def _prefix(head: bytes) -> str:
    if _ARRAY.match(head):
        return "item"
    # A pod's volumes have `items` too, but deeper.
    key = re.search(rb'"items"\s*:', head)
    return "items.item" if key and check_depth(head[head.find(b"{") : key.start()]) == 1 else ""


def _kind(item: dict[str, Any]) -> str | None:
    """The items of a list that came straight from the API server do not say."""
    if kind := text_at(item, "kind"):
        return kind
    if "involvedObject" in item or "regarding" in item:
        return "Event"
    return "Pod" if dig(item, "spec", "containers") else "Node" if dig(item, "status", "nodeInfo") else None


class _Events:
    def __init__(self, log: LogFile) -> None:
        self._log, self._rules = log, load_rules(log.options.rules)
        self._seen: set[tuple[object, ...]] = set()

    def take_event(self, line: int, item: dict[str, Any]) -> None:
        about = item.get("involvedObject") or item.get("regarding")
        name, reason = text_at(about, "name"), text_at(item, "reason") or ""
        message = text_at(item, "message") or text_at(item, "note") or ""
        stamp = next(filter(None, (time_at(item, *path) for path in _EVENT_TIMES)), None)
        if dig(about, "kind") == "Pod" and reason == "Preempted":
            node = re.search(r"on node ([\w.-]+)", message)
            event = _event(
                line, stamp, node[1] if node else None, ("preempt", "preemption", False), reason, message
            )
            pod = f"{text_at(about, 'namespace') or 'default'}/{name}"
            # The pod goes into the message, since all the victims of one preemption get the same words.
            self._add(event._replace(job_id=pod, raw=f"{event.raw} ({pod})"))
        elif dig(about, "kind") == "Node" and name:
            if reason in _NODE_STATES:
                self._add(_event(line, stamp, name, _NODE_STATES[reason], reason, message))
            else:
                self._add_problem(line, stamp, name, _PROBLEMS.get(reason), reason, message)

    def take_node(self, line: int, item: dict[str, Any]) -> None:
        if not (name := text_at(item, "metadata", "name")):
            raise InputError("a node with no name")
        for condition in list_at(item, "status", "conditions"):
            kind, status = text_at(condition, "type") or "", text_at(condition, "status")
            stamp, message = time_at(condition, "lastTransitionTime"), text_at(condition, "message") or ""
            if kind == "Ready" and status in ("False", "Unknown"):
                self._add(_event(line, stamp, name, _NODE_LOST, f"Ready={status}", message))
            elif kind in _CONDITIONS and status == "True":
                self._add(_event(line, stamp, name, _CONDITIONS[kind], kind, message))

    def _add_problem(
        self, line: int, stamp: Stamp | None, node: str, meaning: Meaning | None, reason: str, message: str
    ) -> None:
        finding = self._rules.find("node", message[:MESSAGE_CHARACTERS])
        kind = finding.rule.kind if finding else None
        if finding and kind and kind != IDENTITY and (not meaning or meaning[0] == kind):
            rule = finding.rule
            event = _event(line, stamp, node, (kind, rule.cause, rule.fatal is True), reason, message)
            self._add(event._replace(rule=rule.id, weak=rule.weak, code=finding.code, device=finding.device))
        elif meaning:
            self._add(_event(line, stamp, node, meaning, reason, message))

    def _add(self, event: Event) -> None:
        """Snapshots appended to one file repeat each other, and a node's condition repeats its event."""
        words = None if event.rule == "node-state" else event.raw
        key = event.node, event.kind, (event.stamp or 0) // SECOND, words
        if key not in self._seen:
            self._seen.add(key)
            self._log.add(event)


def _event(
    line: int, stamp: Stamp | None, node: str | None, meaning: Meaning, reason: str, message: str
) -> Event:
    kind, cause, fatal = meaning
    rule = "node-state" if kind.startswith("node_") else NAME
    raw = f"{reason[:100]}: {message.strip()}"[:MESSAGE_CHARACTERS]
    at = len(reason[:100]) + 2 if message else 0
    weak = kind in ("disk", "filesystem")
    return Event(line, stamp, short_name(node or "") or None, kind, cause, fatal, rule, raw, at, weak=weak)
