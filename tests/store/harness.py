"""What the tests of the store share: small logs, the real command, and the views in comparable form."""

import os
import re
import subprocess
import sys
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from relkit.ingestion import run, upkeep
from relkit.model.options import ReadOptions
from relkit.store.connection import Resources

# RELKIT_THOROUGH=1 turns the samples of kills, quotas and seeds into sweeps that take some minutes.
THOROUGH = bool(os.environ.get("RELKIT_THOROUGH"))
thorough = pytest.mark.skipif(not THOROUGH, reason="part of the long sweep: set RELKIT_THOROUGH=1")

SMALL = Resources(threads=1)
COMMAND = [sys.executable, "-c", "from relkit.cli import main; main()"]
# Each public view, without the columns that say which copy of a line was taken.
VIEWS = {
    "attempts": "* EXCLUDE (source, line)",
    "events": "* EXCLUDE (source, line)",
    "checkpoints": "* EXCLUDE (source, line)",
    "progress": "* EXCLUDE (source, line)",
    "incidents": "*",
    "interruptions": r"* REPLACE (regexp_replace(evidence, '^.*?:\d+: ', '') AS evidence)",
    "outages": "*",
    "inventory": "*",
}
HEADER = "JobID|User|State|Start|End|NodeList|ExitCode\n"
JOBS = HEADER + "1|ana|NODE_FAIL|2025-03-04T09:00:00|2025-03-04T10:02:00|gpu-1|0:0\n"


def moment(seconds):
    return datetime(2025, 3, 4, 10) + timedelta(seconds=seconds)


def xid(seconds=0, node="gpu-1", code=79, zone=""):
    stamp = moment(seconds).isoformat() + zone
    return f"{stamp} {node} kernel: NVRM: Xid (PCI:0000:3b:00): {code}, pid={seconds}, GPU has fallen off the bus.\n"


def write(folder, files):
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(folder)


def ingest(database, *paths, strict=False, workers=None, **options):
    return run.ingest(paths, database, ReadOptions(**options), SMALL, strict=strict, workers=workers)


def rows(database, sql):
    with upkeep.opened(database, SMALL) as connection:
        return connection.execute(sql).fetchall()


def views(database, exact=False):
    """The rows of every view, in no order. `exact` adds sources and line numbers."""
    wanted = dict.fromkeys([*VIEWS, "sources", "rejected_lines"], "*") if exact else VIEWS
    with upkeep.opened(database, SMALL) as connection:
        return {
            view: Counter(map(repr, connection.execute(f"SELECT {columns} FROM {view}").fetchall()))
            for view, columns in wanted.items()
        }


def assert_same(found, expected):
    differences = {
        view: {"extra": list(found[view] - wanted)[:3], "missing": list(wanted - found[view])[:3]}
        for view, wanted in expected.items()
        if found[view] != wanted
    }
    assert not differences, "\n".join(map(str, differences.items()))


def command(*arguments, env=(), **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | dict(env),
        **options,
    )
    assert "Traceback" not in done.stderr, done.stderr
    done.stderr = re.sub(r"\s+", " ", done.stderr)
    return done
