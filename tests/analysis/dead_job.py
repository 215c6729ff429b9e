"""One cluster's bad night, small enough to check on paper. Times are minutes, as in invented.py.

Job 100 (32 GPUs on n1 to n4) begins its last durable save at 120, loses n2's GPU at 190 and is stopped at
200. Job 101 takes over at 230, preempting job 102, and has loaded by 236. n4 has no log.
"""

from tests.analysis import invented as h
from tests.analysis.invented import DAY, job

UUID = "GPU-117c41d2-5be0-93aa-17f4-c08e6d2b9011"
_RUN = {"name": "llama-secret", "user": "adalove"}
_LATER = 20 * DAY
_JOBS = [
    job(100, 0, 200, "FAILED", "n[1-4]", **_RUN),
    job(101, 230, 400, nodes="n[1,3-5]", submit=205, **_RUN),
    job(102, 100, 230, "PREEMPTED", "n5", qos="low"),
    job(110, 500, 510, "NODE_FAIL", "m1", failed_node="m1"),
    job(110, 520, 530, "PREEMPTED", "m2", submit=510),
    job(110, 540, 600, nodes="m2", submit=530),
    job("120_1", 700, 710, nodes="m2"),
    job("120_2", 700, 720, "OUT_OF_MEMORY", "m3"),
    job("120_3", 700, 730, "CANCELLED by adalove", "m4", user="adalove"),
    job(1200, 700, 730, nodes="m5"),
    job(130, 800, 810, "TIMEOUT", "m2"),
    job(130, 900, 910, "FAILED", "b1", cluster="beta"),
    job(140, 950, 960, "TIMEOUT", "m2", user="old"),
    job(140, _LATER, _LATER + 10, nodes="m2", user="new"),
    job(150, None, 990, "CANCELLED", submit=980),
    job(160, _LATER, None, "RUNNING", "m3"),
    job(170, 1000, 1010, "NODE_FAIL", "x;reboot", failed_node="x;reboot"),
]
_RAW_IDS = {"120_1": "121", "120_2": "122", "120_3": "120"}


def _log(node, *lines):
    ends = [h.kernel(time, node, "usb 1-1: new device") for time in (-4 * DAY, _LATER)]
    return "".join([ends[0], *lines, ends[1]])


FILES = {
    "sacct.txt": h.sacct([row | {"JobIDRaw": _RAW_IDS.get(row["JobID"], row["JobID"])} for row in _JOBS]),
    "n1/kern.log": _log("n1"),
    "n2/kern.log": _log(
        "n2",
        h.kernel(-3 * DAY, "n2", f"NVRM: GPU at PCI:0000:18:00: {UUID}"),
        h.kernel(-3 * DAY, "n2", "NVRM: GPU Board Serial Number: 1653322000017"),
        h.xid(-3 * DAY, "n2", 95),
        *(h.xid(190 + echo / 120, "n2") for echo in range(500)),
        h.xid(360, "n2"),
    ),
    "n3/kern.log": _log("n3", h.xid(30, "n3", 95)),
    "events.txt": h.outages(("n2", 195, 300, "Xid 79")),
    "saves.csv": h.checkpoints(
        [
            h.save(100, 100, 60, 61, 0),
            h.save(100, 200, 120, 121, 0),
            h.save(100, 300, 180, None, status="incomplete"),
            h.load(101, 200, 230, 236),
        ]
    ),
    "steps.csv": h.progress([(100, 185, 310, 36, 2.0), (101, 242, 210, 36, 2.1), (101, 302, 310, 36, 2.0)]),
}
