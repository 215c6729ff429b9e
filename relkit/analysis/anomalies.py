"""Trouble that does not crash a job: slow stretches, hangs, loss spikes and NaNs."""

from relkit.analysis import ledger
from relkit.analysis.absence import no_training_records
from relkit.analysis.result import Result
from relkit.analysis.study import Study, counted

_KINDS = {"slowdown": "slow stretch", "hang": "hang", "loss_spike": "loss spike", "nan": "NaN"}


def anomalies(study: Study) -> Result:
    """Costliest first. `value` and `baseline` are seconds a step for a slowdown, else the loss."""
    study.run("anomalies", name=ledger.recorded_ledger(study))
    result = study.frame("FROM anomalies").with_columns(study.cost("gpu_hours_lost"))
    steps, runs = study.row(
        "SELECT count(*), count(DISTINCT run_key) FROM paced_steps WHERE time IS NULL OR in_period(time)"
    )
    if not steps:
        return Result(result, missing=no_training_records(study, "fact_steps"))
    found = ", ".join(
        counted(result.filter(kind=kind).height, noun, "slow stretches" if kind == "slowdown" else None)
        for kind, noun in _KINDS.items()
    )
    notes = (
        f"In {counted(steps, 'step line')} of {counted(runs, 'run')}: {found}.",
        "A stretch is slow when three logged steps in a row take over 10% longer than the run's "
        "median, and far more than its usual spread.",
        "Logs cannot show which rank was slow, a run that was slow throughout, or corruption that "
        "leaves the loss smooth. "
        "An event that coincides is a lead, and a spike that does not repeat is a hint, never proof: a "
        "changed data order gives the same.",
    )
    return Result(result, notes)
