"""Small invented logs. Times are minutes after midnight on Monday 2025-03-03, in UTC."""

from datetime import datetime, timedelta

import relkit
from relkit.model import hosts
from tests.conftest import write_files

ORIGIN = datetime(2025, 3, 3)
HOUR, DAY = 60, 1440
ALL_DOMAINS = "hardware,system,user,planned,unknown"
_XIDS = {
    79: "GPU has fallen off the bus.",
    95: "pid=4330, name=python3, Uncontained: FBHUB. RST: Yes, D-RST: No",
    31: "pid=5702, name=python3, Ch 00000008, intr 00000000. MMU Fault: ENGINE GRAPHICS GPCCLIENT_T1_0 faulted @ 0x7f3a_1c000000. Fault is of type FAULT_PDE ACCESS_TYPE_VIRT_READ",
}


def moment(minutes):
    return ORIGIN + timedelta(seconds=round(minutes * 60))


def at(minutes):
    return "" if minutes is None else moment(minutes).isoformat()


def job(number, start, end, state="COMPLETED", nodes="n1", **fields):
    count = len(hosts.expand(nodes))
    submit = fields.get("submit", start)
    row = {
        "JobID": number,
        "Cluster": fields.get("cluster", "alpha"),
        "JobName": fields.get("name", f"job-{number}"),
        "User": fields.get("user", "ada"),
        "Partition": fields.get("partition", "gpu"),
        "QOS": fields.get("qos", "normal"),
        "State": state,
        "ExitCode": "1:0" if state == "FAILED" else "0:0",
        "Submit": at(submit),
        "Eligible": at(fields.get("eligible", submit)),
        "Start": at(start) or "None",
        "End": at(end) or "Unknown",
        "NNodes": count,
        "NodeList": "None assigned" if start is None else nodes,
        "AllocTRES": "" if start is None else f"cpu=8,gres/gpu={fields.get('gpus', 8 * count)},node={count}",
        "FailedNode": fields.get("failed_node", ""),
    }
    return {name: str(value) for name, value in row.items()}


def sacct(jobs, without=()):
    names = [name for name in jobs[0] if name not in without]
    return _lines("|".join(names), ("|".join(row[name] for name in names) for row in jobs))


def kernel(minutes, node, message):
    return f"{at(minutes)}+0000 {node} kernel: {message}\n"


def xid(minutes, node, code=79):
    return kernel(minutes, node, f"NVRM: Xid (PCI:0000:18:00): {code}, {_XIDS[code]}")


def outages(*rows):
    """`sacctmgr -P show event`, from (node, start, end, reason)."""
    lines = (
        f"alpha|{node}|{at(start)}|{at(end) or 'Unknown'}|DOWN|root(0)|{why}"
        for node, start, end, why in rows
    )
    return _lines("Cluster|NodeName|TimeStart|TimeEnd|State|User|Reason", lines)


def faults(*rows):
    """The plain table of events, from (node, time, repaired time, cause)."""
    lines = (f"{node},{at(time)},node_down,{cause},{at(repaired)}" for node, time, repaired, cause in rows)
    return _lines("node,time,kind,cause,repaired_time", lines)


def save(number, step, start, end, blocking=None, status="ok", operation="save"):
    return (
        f"{number},{operation},{step},{at(start)},{at(end)},{'' if blocking is None else blocking},{status}"
    )


def load(number, step, start, end):
    return save(number, step, start, end, operation="load")


def checkpoints(rows):
    return _lines("job_id,operation,step,start_time,end_time,blocking_seconds,status", rows)


def progress(rows):
    """The plain table of steps, from (job, time, step, seconds a step, loss)."""
    lines = (f"{number},{at(time)},{step},{seconds},{loss}" for number, time, step, seconds, loss in rows)
    return _lines("job_id,time,step,step_seconds,loss", lines)


def _lines(header, rows):
    return "\n".join([header, *rows]) + "\n"


def build(home, files, **options):
    """Ingest the files into a new database in the folder `home`, and return its path."""
    path = home / "relkit.duckdb"
    relkit.ingest(write_files(home / "logs", files), db=path, workers=1, **{"timezone": "UTC"} | options)
    return path


def only(frame, **equal):
    (row,) = (frame.filter(**equal) if equal else frame).to_dicts()
    return row


def opened(factory, files, **scope):
    """The body of a fixture: one database, kept open so that a module's tests share its work."""
    with relkit.Database(build(factory.mktemp("invented"), files), **scope) as database:
        yield database
