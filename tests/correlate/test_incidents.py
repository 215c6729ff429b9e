"""Fatal events and job deaths on one node are one incident across short gaps or one outage."""

from tests.store.harness import HEADER, moment, xid


def test_what_chains_and_what_does_not(ingested):
    def at(minutes):
        return moment(minutes * 60).isoformat()

    faults = {
        "gpu-1": [0, 15, 30],  # gaps of at most 15 minutes
        "gpu-2": [0, 16],
        "gpu-3": [0, 120],  # within one outage
        "gpu-4": [0, 12],  # a relapse just after the return to service
        "gpu-5": [0],  # with the death of its job
    }
    kernel = "".join(xid(minutes * 60, node) for node, times in faults.items() for minutes in times)
    kernel += "".join(xid(second / 10, "gpu-6") for second in range(3000))  # a storm
    kernel += xid(0, "gpu-7", code=63)  # a remapped row stops nothing
    outages = "NodeName|TimeStart|TimeEnd|State|Reason\n"
    outages += f"gpu-3|{at(1)}|{at(300)}|DOWN*|Not responding\ngpu-4|{at(1)}|{at(10)}|DOWN*|Not responding\n"
    jobs = (
        HEADER
        + f"1|ana|NODE_FAIL|{at(-60)}|{at(5)}|gpu-[5,8]|0:0\n2|ana|NODE_FAIL|{at(-60)}|{at(5)}|gpu-9|0:0\n"
    )
    db = ingested({"kern.log": kernel, "outages.txt": outages, "jobs.txt": jobs})
    minutes = f"date_diff('minute', TIMESTAMP '{moment(0)}', start_time)"
    assert db.rows(f"SELECT node, {minutes}, cause, events, interruptions FROM incidents ORDER BY 1, 2") == [
        ("gpu-1", 0, "gpu", 3, 0),
        ("gpu-2", 0, "gpu", 1, 0),
        ("gpu-2", 16, "gpu", 1, 0),
        ("gpu-3", 0, "gpu", 3, 0),
        ("gpu-4", 0, "gpu", 2, 0),
        ("gpu-4", 12, "gpu", 1, 0),
        ("gpu-5", 0, "gpu", 1, 1),
        ("gpu-6", 0, "gpu", 3000, 0),
        ("gpu-9", 5, "node_lost", 0, 1),
    ]
