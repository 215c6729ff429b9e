"""Turn a node's state and its free-text reason into an event."""

import re

from relkit.model.clock import Stamp
from relkit.model.records import Event
from relkit.model.taxonomy import is_fault
from relkit.readers.signatures import RuleBook

_XID = re.compile(r"\bxid(?: error)?[ :=_-]*(?:\([^)]*\): )?(\d+)", re.IGNORECASE)


def cause_of_reason(rules: RuleBook, reason: str, node: str = "") -> str:
    if xid := _XID.search(reason):
        return rules.cause_of_xid(xid[1]) or "unknown"
    # A node called gpu-017 says nothing about a GPU.
    finding = rules.find("reason", reason.replace(node, "") if any(map(str.isdigit, node)) else reason)
    return (finding.rule.cause if finding else None) or "unknown"


def state_event(
    rules: RuleBook, line: int, stamp: Stamp | None, node: str, state: str, reason: str, raw: str
) -> Event | None:
    """None for a state that is no outage, such as a node powered down to save energy."""
    state, cause = state.upper(), cause_of_reason(rules, reason, node)
    if "BOOT" in state or state.endswith(("^", "@")):
        kind, cause, fatal = "boot", "maintenance", False
    elif state.startswith("DOWN") and not re.search(r"(?i)^power(?:ed|ing)? ?down", reason):
        kind, fatal = "node_down", True
    elif re.search(r"DRAIN|DRNG|FAIL|INVAL", state):
        kind, fatal = "node_drain", is_fault(cause) and cause != "scheduler"
    elif state.startswith("MAINT"):
        kind, cause, fatal = "node_drain", "maintenance", False
    else:
        return None
    xid = _XID.search(reason)
    return Event(
        line, stamp, node, kind, cause, fatal, "node-state", raw, code=xid and xid[1], detail=reason or None
    )


def up_event(line: int, stamp: Stamp | None, node: str, raw: str) -> Event:
    return Event(line, stamp, node, "node_up", None, False, "node-state", raw)
