"""What a postmortem and a node's page both need: lines without people in them, and their own command."""

import re
import shlex
from collections.abc import Iterable, Iterator

from relkit.analysis.node_history import Standing
from relkit.analysis.scope import Scope
from relkit.model.taxonomy import FAULT_DOMAINS
from relkit.report import document as doc
from relkit.report import wording as w

_SIGNED = re.compile(r"\b(CANCELLED by |uid[= ]|[Uu]ser(?:[Ii]d)?=|/home/)[\w.-]+(?:\(\d+\))?")


def blameless(text: str, users: Iterable[str] = ()) -> str:
    """Text without user names. A bare word is left, since a user may be called `gpu`."""
    text = _SIGNED.sub(r"\1<user>", text)
    for user in users:
        text = re.sub(rf"(?:(?<=[/~=(\[])|(?<=\buser )|(?<=\bby )){re.escape(user)}(?![\w-])", "<user>", text)
        text = re.sub(rf"(?<![\w-]){re.escape(user)}(?=[@/])", "<user>", text)
    return text


def verdict(standing: Standing) -> str:
    words = {"lemon": "a lemon", "suspect": "a suspect"}.get(standing.verdict, "not shown to be a lemon")
    odds = f", q-value {w.probability(standing.q_value)}" if standing.verdict == "lemon" else ""
    return (
        f"{words}: {w.plural(standing.episodes, 'episode')} where {w.number(standing.expected_episodes, 2)} "
        f"would be expected{odds}, rank {standing.rank:,} of {standing.of_nodes:,}"
    )


def provenance(flag: str, subject: str, scope: Scope, folder: str) -> Iterator[doc.Block]:
    """Where the sources are, and the command that makes the document again."""
    usual = Scope()
    flags = {
        flag: subject,
        "--since": scope.since and scope.since.isoformat(),
        "--until": scope.until and scope.until.isoformat(),
        "--cluster": scope.cluster,
        "--partition": scope.partition,
        "--domain": set(scope.domains) != set(FAULT_DOMAINS) and ",".join(scope.domains),
        "--fleet-size": scope.fleet_size,
        "--gpus-per-node": scope.gpus_per_node,
        "--price": scope.price,
        "--interval": scope.interval != usual.interval and f"{scope.interval:.0f}s",
        "--restart": scope.restart != usual.restart and f"{scope.restart:.0f}s",
    }
    words = [word for name, value in flags.items() if value for word in (name, str(value))]
    yield doc.Command(shlex.join(["relkit", "report", *words]), "To make this again:")
    if folder:
        yield doc.Note(f"Sources are under {folder}")
