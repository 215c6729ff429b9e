"""The files say what the truth says. They are read here with plain string handling, not relkit's readers."""

import csv
import json
import re
from collections import Counter, defaultdict
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from relkit.simulate import Scenario, simulate, write_sample

SAMPLE_LOGS = Path(__file__).parents[2] / "sample_logs"
SMALL = Scenario(nodes=20, days=10, training_days=2, rate=80, lemon_risk=3, storm_lines=20)
STEP = re.compile(r"(?:iteration +(\d+)/.*lm loss: (\S+)|step: (\d+) +loss: +(\S+))")


def contents(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def table(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="|"))


def epoch(stamp, zone="UTC"):
    time = datetime.fromisoformat(stamp)
    return int((time if time.tzinfo else time.replace(tzinfo=ZoneInfo(zone))).timestamp())


def kernel_lines(logs, node):
    lines = (logs / "nodes" / node / "kern.log").read_text().splitlines()
    return [(epoch(line.split()[0]), line.split(" kernel: ")[1]) for line in lines]


def losses(logs, run):
    seen = defaultdict(list)
    for job_id in run.job_ids:
        for groups in STEP.findall((logs / "jobs" / f"slurm-{job_id}.out").read_text()):
            step, loss = filter(None, groups)
            seen[int(step)].append(float(loss))
    return seen


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    return folder, write_sample(folder)


def test_sample_logs_are_the_simulators_output(sample):
    fresh, kept = contents(sample[0]), contents(SAMPLE_LOGS)
    assert sorted(name for name in fresh | kept if fresh.get(name) != kept.get(name)) == []
    assert len(kept) < 200 and sum(map(len, kept.values())) < 4_000_000


def test_the_sample_has_something_for_every_section(sample):
    truth = sample[1]
    assert len(truth.lemons) == 2 and min(truth.lemons.values()) >= 8
    assert len(truth.rack_outages[0].nodes) >= 6
    assert sum(i.domain == "hardware" for i in truth.interruptions) >= 100
    assert sum(size.failures >= 5 for size in truth.sizes) >= 6
    assert {1, 2} <= {victim.depth for victim in truth.victims}
    assert {i.state for i in truth.interruptions if i.fault_time and i.time - i.fault_time > 3600} >= {
        "TIMEOUT",
        "CANCELLED",
    }
    assert sorted(truth.decoys.values()) == ["crash_loop", "xid_storm"]
    assert sorted((spike.repeats, spike.replayed) for spike in truth.spikes) == [(False, True), (True, True)]
    assert truth.slow_stretches and truth.maintenance
    assert sum(run.failed_saves for run in truth.runs) == 1


def test_truth_json_is_the_returned_truth(sample):
    assert json.loads((sample[0] / "truth.json").read_text()) == asdict(sample[1])


def test_accounting_agrees_with_the_truth(sample):
    logs, truth = sample
    started = [row for row in table(logs / "sacct.txt") if row["Start"] not in ("None", "Unknown")]
    assert len(started) == truth.attempts
    ended = {
        (row["JobID"], int(row["Restarts"]) + 1, row["State"].split()[0], epoch(row["End"]))
        for row in started
        if row["State"] not in ("COMPLETED", "RUNNING")
    }
    assert ended == {(i.job_id, i.attempt, i.state, i.time) for i in truth.interruptions}
    hours = Counter()
    for row in started:
        hours[int(re.search(r"gres/gpu=(\d+)", row["AllocTRES"])[1])] += int(row["ElapsedRaw"]) / 3600
    assert dict(hours) == pytest.approx({size.gpus: size.hours for size in truth.sizes})


def test_host_lists_agree_with_clustershell(sample):
    node_set = pytest.importorskip("ClusterShell.NodeSet").NodeSet
    rows = {(row["JobID"], int(row["Restarts"]) + 1): row for row in table(sample[0] / "sacct.txt")}
    for interruption in (i for i in sample[1].interruptions if i.node):
        row = rows[interruption.job_id, interruption.attempt]
        nodes = node_set(row["NodeList"])
        assert interruption.node in nodes and len(nodes) == int(row["NNodes"])


def test_the_controller_and_node_events_agree_with_the_truth(sample):
    logs, truth = sample
    text = (logs / "slurmctld.log").read_text()
    assert text.count("sched: Allocate") == truth.attempts
    named = re.findall(r"preempted JobId=(\d+) .* for JobId=(\d+)", text)
    assert sorted(named) == sorted((victim.job_id, victim.preemptor_job_id) for victim in truth.victims)
    stamps = [line[:25] for line in text.splitlines()]
    assert stamps == sorted(stamps)
    rows = {(row["NodeName"], epoch(row["TimeStart"])) for row in table(logs / "node-events.txt")}
    assert rows == {(o.node, o.start_time) for o in truth.outages + truth.maintenance if o.start_time}


def test_every_logged_fault_is_in_its_nodes_kernel_log(sample):
    logs, truth = sample
    for fault in (f for f in truth.faults if f.cause not in ("node_lost", "silent")):
        lines = [line for time, line in kernel_lines(logs, fault.node) if 0 <= time - fault.time <= 2]
        assert lines
        if fault.signature.startswith("xid_"):
            first = next(line for line in lines if "Xid" in line)
            assert first.startswith(f"NVRM: Xid (PCI:{fault.device}): {fault.signature[4:]},")


def test_replayed_steps_repeat_their_loss_but_for_the_transient_spike(sample):
    logs, truth = sample
    for run in truth.runs:
        seen = losses(logs, run)
        spikes = [spike for spike in truth.spikes if spike.job_id in run.job_ids]
        assert any(len(values) > 1 for values in seen.values())
        assert {step for step, values in seen.items() if len(set(values)) > 1} == {
            s.step for s in spikes if not s.repeats
        }
        steps = sorted(seen)
        for spike in spikes:
            assert seen[spike.step][0] > 1.5 * seen[steps[steps.index(spike.step) - 1]][-1]


def test_blocking_time_in_the_logs_is_the_ledgers(sample):
    logs, truth = sample
    for run in truth.runs:
        text = "".join((logs / "jobs" / f"slurm-{job_id}.out").read_text() for job_id in run.job_ids)
        logged = sum(float(ms) / 1000 for ms in re.findall(r"save-checkpoint \.+: \(\S+, (\S+)\)", text))
        logged += sum(map(float, re.findall(r"Finished saving the checkpoint in (\S+)", text)))
        assert 0 <= run.checkpoint_seconds - logged <= 200 * run.incomplete_saves


def test_a_straggler_is_hot_while_it_is_slow(sample):
    logs, truth = sample
    (stretch,) = truth.slow_stretches
    hot = [time for time, line in kernel_lines(logs, stretch.node) if "throttled" in line]
    assert stretch.start_time <= min(hot) < max(hot) <= stretch.end_time


def test_a_seed_fixes_every_byte_and_switches_only_drop_files(tmp_path):
    scenarios = {
        "first": SMALL,
        "again": SMALL,
        "other": replace(SMALL, seed=2),
        "lean": replace(SMALL, controller_log=False, job_output=False, node_events=False),
    }
    for name, scenario in scenarios.items():
        simulate(tmp_path / name, scenario)
    first, again, other, lean = (contents(tmp_path / name / "logs") for name in scenarios)
    assert first == again
    assert first["sacct.txt"] != other["sacct.txt"]
    assert lean == {name: data for name, data in first.items() if name.startswith(("sacct", "nodes/"))}


def test_gaps_and_zones_change_the_logs_and_not_the_history(tmp_path):
    whole = simulate(tmp_path / "whole", SMALL)
    gaps = replace(SMALL, missing_node_logs=0.2, clock_skew_seconds=120, timezone="Asia/Kolkata")
    truth, logs = simulate(tmp_path / "gaps", gaps), tmp_path / "gaps" / "logs"
    assert truth.interruptions == whole.interruptions
    kept = {path.name for path in (logs / "nodes").iterdir()}
    assert len(kept) == 16 and kept.isdisjoint(truth.missing_node_logs)
    assert 60 < max(abs(node.clock_offset_seconds) for node in truth.nodes) <= 120
    for node in (node for node in truth.nodes if node.node in kept):
        true_lines = kernel_lines(tmp_path / "whole" / "logs", node.node)
        assert kernel_lines(logs, node.node) == [
            (t + node.clock_offset_seconds, line) for t, line in true_lines
        ]
    in_utc = table(tmp_path / "whole" / "logs" / "sacct.txt")[0]["Submit"]
    assert epoch(table(logs / "sacct.txt")[0]["Submit"], "Asia/Kolkata") == epoch(in_utc)


def test_epoch_stamps(tmp_path):
    truth = simulate(tmp_path, replace(SMALL, epoch_stamps=True))
    ends = {row["End"] for row in table(tmp_path / "logs" / "sacct.txt")}
    assert {str(interruption.time) for interruption in truth.interruptions} <= ends


def test_existing_logs_are_left_alone(tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "sacct.txt").write_text("mine")
    with pytest.raises(ValueError, match="not empty"):
        simulate(tmp_path, SMALL)
    assert contents(tmp_path) == {"logs/sacct.txt": b"mine"}
