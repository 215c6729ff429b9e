"""Build ledgers: temporary tables that account for every second of some runs.

A ledger called NAME is NAME_attempts (one row an attempt), NAME_saves and NAME_intervals (attempt_id, part,
t0, t1); sql/ledger.sql describes them.
"""

from relkit.analysis.study import Study, once
from relkit.correlate.runs import link_runs

PARTS = ("productive", "queue", "held", "startup", "checkpoint", "detection", "lost")
RECORDED = "attempt_id IN (FROM attempts_with_records)"


def build_ledger(study: Study, name: str, wanted: str, keep: str | None = None) -> None:
    """For the runs of the attempts that meet `wanted`; `keep` is an aggregate condition on a run."""
    link_runs(study.connection, f"{name}_runs", wanted)
    study.connection.execute(
        f"DELETE FROM {name}_runs WHERE run_key NOT IN (SELECT run_key FROM {name}_runs JOIN scoped_attempts "
        f"USING (attempt_id) GROUP BY run_key HAVING {keep or f'bool_or({wanted})'})"
    )
    study.run("ledger", name=name, runs=f"{name}_runs")


@once
def recorded_ledger(study: Study) -> str:
    """The name of the ledger of all runs that have checkpoint or step records."""
    build_ledger(study, "recorded", RECORDED)
    return "recorded"


@once
def need_losses(study: Study) -> None:
    """Define the view `losses`: the period's interruptions, each with what it cost."""
    study.run("losses", name=recorded_ledger(study))


def assumption(study: Study) -> str:
    interval, restart = study.scope.interval / 60, study.scope.restart / 60
    return f"a checkpoint every {interval:g} min, free saves and {restart:g} min to start"
