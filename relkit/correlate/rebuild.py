"""Rebuild every fact and view from the records. Run inside the writer's transaction."""

from pathlib import Path

from relkit.correlate import clocks, host_lists, outputs
from relkit.correlate.slices import merge, run_in_slices
from relkit.model import taxonomy
from relkit.readers.signatures import load_rules
from relkit.store.connection import Connection
from relkit.store.frames import script

# The windows of docs/methods.md, as SQL.
WINDOWS = {
    "late_report": "INTERVAL 5 MINUTE",  # a fault may be logged this long after the end that it caused
    "near_end": "INTERVAL 10 MINUTE",  # weak evidence counts this close to the end
    "ridden_out": "INTERVAL 35 MINUTE",  # the longest collective timeout, and a little
    "clock_slack": "INTERVAL 150 SECOND",  # a node's clock may be this far from the scheduler's
    "incident_gap": "INTERVAL 15 MINUTE",
    "late_states": "('FAILED', 'NODE_FAIL', 'BOOT_FAIL', 'OUT_OF_MEMORY')",
}


def rebuild(connection: Connection) -> None:
    def run(name: str, **constants: str) -> None:
        connection.execute(script(Path(__file__).with_name(f"{name}.sql"), **WINDOWS, **constants))

    _define_taxonomy(connection)
    _define_rule_parts(connection)
    clocks.settle(connection)
    run_in_slices(connection, "controller_runs", **WINDOWS)
    run("pod_groups")
    host_lists.expand(connection)
    run("attempts", plain="USING COMPRESSION uncompressed")
    run_in_slices(connection, "memberships", **WINDOWS)
    merge(connection)
    outputs.place(connection)
    run("training")
    run("events")
    run("outages")
    run("interruptions")
    run("incidents")
    run("views")


def _define_rule_parts(connection: Connection) -> None:
    """The rules that match one line of a longer record, and which line."""
    parts = ", ".join(repr((rule.id, rule.record, rule.part)) for rule in load_rules(()).rules if rule.record)
    connection.execute(f"CREATE OR REPLACE TEMP TABLE rule_parts (rule, record, part) AS VALUES {parts}")


def _define_taxonomy(connection: Connection) -> None:
    cases = " ".join(
        f"WHEN cause IN ({', '.join(map(repr, causes))}) THEN '{domain}'"
        for domain, causes in taxonomy.CAUSES_BY_DOMAIN.items()
    )
    faults = ", ".join(repr(cause) for cause in taxonomy.DOMAIN_OF if taxonomy.is_fault(cause))
    connection.execute(
        f"CREATE OR REPLACE MACRO domain_of(cause) AS CASE {cases} END;"
        f"CREATE OR REPLACE MACRO is_fault(cause) AS coalesce(cause IN ({faults}), false)"
    )
