"""The simulated cluster obeys its own physics, and its hazard is the one that was set."""

import math
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import pairwise

import pytest

from relkit.simulate import Scenario
from relkit.simulate.clocks import Clocks
from relkit.simulate.cluster import play
from relkit.simulate.tally import tally

HOUR, DAY = 3600, 86400
ROUGH = Scenario(
    nodes=32, days=25, training_days=6, rate=60, lemon_risk=8, silent_lemons=1, silent_lemon_risk=8,
    rack_outages=2, maintenances=2, relapse_factor=3,
)  # fmt: skip
TINY = Scenario(
    nodes=4, gpus_per_node=4, days=20, training_days=3, rate=300, lemons=1, lemon_risk=3, rack_size=2
)


def truth_of(scenario):
    history = play(scenario)
    return tally(history, Clocks(history))


def near(count, expected):
    return abs(count - expected) < 3.5 * math.sqrt(expected)


@pytest.fixture(
    scope="module", params=[ROUGH, replace(ROUGH, seed=2), TINY], ids=["rough-1", "rough-2", "tiny"]
)
def history(request):
    return play(request.param)


@pytest.fixture(scope="module")
def truth(history):
    return tally(history, Clocks(history))


def test_no_node_is_over_allocated_and_busy_time_is_the_union(history, truth):
    changes = defaultdict(list)
    for attempt in history.attempts:
        assert len(set(attempt.nodes)) == attempt.job.nodes
        for node in attempt.nodes:
            gpus = attempt.job.gpus // attempt.job.nodes
            changes[node] += [(attempt.start_time, gpus), (attempt.ending.time, -gpus)]
    busy = 0
    for node_changes in changes.values():
        used = 0
        for (time, change), (following, _) in pairwise(sorted(node_changes)):
            used += change
            assert 0 <= used <= history.scenario.gpus_per_node
            busy += following - time if used else 0
    assert truth.busy_node_days == pytest.approx(busy / DAY)


def test_no_job_runs_on_a_down_node_or_starts_on_a_draining_one(history):
    assert history.outages
    for outage in history.outages:
        end = outage.end_time or math.inf
        for attempt in (a for a in history.attempts if outage.node in a.nodes):
            assert not outage.ordered_time <= attempt.start_time < end
            if outage.start_time:
                assert attempt.ending.time <= outage.start_time or attempt.start_time >= end


def test_attempts_of_a_job_follow_each_other_within_their_limit(history):
    for attempt in history.attempts:
        assert attempt.submit_time <= attempt.eligible_time <= attempt.start_time < attempt.ending.time
        assert attempt.ending.time - attempt.start_time <= attempt.job.limit_seconds + 30
        if attempt.ending.state == "TIMEOUT":
            assert attempt.ending.time - attempt.start_time >= attempt.job.limit_seconds
    for job in {attempt.job for attempt in history.attempts}:
        assert all(a.ending.time <= b.submit_time for a, b in pairwise(job.attempts))


def test_no_job_survives_a_fault_on_its_node(history):
    for fault in history.faults:
        for attempt in history.attempts:
            if fault.node in attempt.nodes and attempt.start_time < fault.time < attempt.ending.time:
                assert attempt.fault.time <= fault.time
                assert attempt.ending.state not in ("COMPLETED", "PREEMPTED")


def test_victims_give_a_node_to_a_higher_qos_and_end_after_their_root(history):
    victims = [attempt for attempt in history.attempts if attempt.ending.state == "PREEMPTED"]
    assert any(victim.root for victim in victims)
    for victim in victims:
        preemptor = victim.preemptor
        assert preemptor.job.qos > victim.job.qos
        assert set(preemptor.nodes) & set(victim.nodes)
        if victim.root:
            parent = preemptor.job.attempts[preemptor.job.attempts.index(preemptor) - 1]
            assert victim.root.fault and victim.root.ending.time <= victim.ending.time
            assert victim.depth == parent.depth + 1
            assert victim.root is (parent if victim.depth == 1 else parent.root)


def test_ledgers_sum_to_wall_time(truth):
    assert truth.runs
    for run in truth.runs:
        parts = [value for name, value in vars(run).items() if name.endswith("_seconds")]
        assert len(parts) == 8 and min(parts) >= 0
        assert sum(parts) - run.wall_seconds == run.wall_seconds
        assert 0 <= run.ettr < 1


def test_a_finished_run_was_productive_for_as_long_as_its_work_takes():
    truth = truth_of(Scenario.clean(nodes=32, days=25, training_days=5, rate=150))
    finished = [run for run in truth.runs if run.completed]
    assert finished and all(run.lost_seconds for run in finished)
    assert [run.productive_seconds for run in finished] == pytest.approx([5 * DAY] * len(finished), rel=0.002)


QUICK = {"nodes": 32, "days": 100, "job_hours": 30, "training_runs": 0, "rate": 200}


def test_a_clean_cluster_has_the_set_rate_on_every_node_and_nothing_planted():
    truth = truth_of(Scenario.clean(**QUICK))
    assert near(truth.incidents, 0.2 * truth.busy_node_days)
    chi_square = sum((n.incidents - 0.2 * n.busy_days) ** 2 / (0.2 * n.busy_days) for n in truth.nodes)
    assert 12.8 < chi_square < 62.5  # the 0.1% and 99.9% points with 32 degrees of freedom
    assert {fault.origin for fault in truth.faults} == {"hazard"}
    assert not (truth.lemons or truth.decoys or truth.rack_outages or truth.maintenance or truth.spikes)
    assert "silent" not in {fault.cause for fault in truth.faults}
    states = Counter(i.state for i in truth.interruptions if i.fault_time)
    assert states["NODE_FAIL"] < states.total() / 3
    assert min(states["FAILED"], states["TIMEOUT"], states["CANCELLED"]) > 0


def test_lemons_fail_at_their_risk():
    truth = truth_of(Scenario.clean(**QUICK | {"rate": 20}, lemons=4, lemon_risk=20))
    lemons = [node for node in truth.nodes if node.node in truth.lemons]
    assert near(sum(n.incidents for n in lemons), 0.4 * sum(n.busy_days for n in lemons))
    assert all(0 < node.episodes < node.incidents for node in lemons)


def test_the_rate_changes_on_the_given_day():
    truth = truth_of(Scenario.clean(**QUICK | {"rate": 60}, rate_change_factor=3, rate_change_day=50))
    after = sum(fault.time >= truth.start_time + 50 * DAY for fault in truth.faults)
    assert near(after, 0.18 * truth.busy_node_days / 2)
    assert near(truth.incidents - after, 0.06 * truth.busy_node_days / 2)


@pytest.mark.parametrize(("factor", "low", "high"), [(1, 0, 0.1), (10, 0.2, 0.45)])
def test_relapses_follow_repairs(factor, low, high):
    # A day at 50 per 1,000 fails 5% of busy nodes; at ten times that, 39%.
    truth = truth_of(Scenario.clean(**QUICK | {"rate": 50}, relapse_factor=factor))
    repairs = [outage for outage in truth.outages if outage.end_time]
    relapses = sum(
        any(f.node == o.node and 0 <= f.time - o.end_time < DAY for f in truth.faults) for o in repairs
    )
    assert low <= relapses / len(repairs) < high


def test_young_attempts_fail_more_when_asked():
    history = play(Scenario.clean(**QUICK | {"rate": 50}, gpus_per_node=1, early_attempt_factor=20))
    young = sum(min(HOUR / 2, a.ending.time - a.start_time) * a.job.nodes for a in history.attempts) / DAY
    early = sum(a.fault.time - a.start_time < HOUR / 2 for a in history.attempts if a.fault)
    assert near(early, 20 * 0.05 * young)
