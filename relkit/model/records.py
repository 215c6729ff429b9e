"""What readers yield: one type for each kind of thing a file can say. All keep their line number."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from relkit.model.clock import Stamp


class Origin(IntEnum):
    """Where a job record came from. When two describe one attempt, the lower number wins."""

    ACCOUNTING = 0
    ACCOUNTING_JSON = 1  # old releases report every exit code as 0
    TABLE = 2  # a mapped or plain table, taken row for row
    COMPLETION_LOG = 3
    CONTROLLER = 4
    OUTPUT = 5


class Job(NamedTuple):
    """One attempt, as a scheduler's accounting has it."""

    line: int
    origin: int
    job_id: str
    state: str | None
    start: Stamp | None = None
    end: Stamp | None = None
    submit: Stamp | None = None
    eligible: Stamp | None = None
    cluster: str | None = None
    raw_id: str | None = None  # only where it differs from job_id
    name: str | None = None
    user: str | None = None
    account: str | None = None
    partition: str | None = None
    qos: str | None = None
    exit_code: int | None = None
    signal: int | None = None
    elapsed: int | None = None  # settles which pass of a repeated hour a stamp means
    nodes: int | None = None
    gpus: int | None = None
    no_gpus_listed: bool | None = None  # none, if the same file lists GPUs for other jobs; else unknown
    hosts: str | None = None  # a host list
    failed_node: str | None = None
    restarts: int | None = None
    detail: str | None = None  # the scheduler's own words for the ending


class JobPart(NamedTuple):
    """A pod. The parts that share a `group` are one attempt, across any number of snapshots."""

    line: int
    group: str
    part: str
    job_id: str
    name: str
    state: str
    precedence: int  # the part with the lowest gives the attempt's state
    node: str
    start: Stamp | None
    end: Stamp | None
    submit: Stamp | None
    gpus: int
    account: str | None
    partition: str | None
    exit_code: int | None
    cause: str | None
    detail: str | None


class JobMark(NamedTuple):
    """A line that starts or ends a run. The other end may be in another file."""

    line: int
    stamp: Stamp
    job_id: str
    mark: str  # start, end, amend (corrects the end just before it), cancel, refused, requeue, host
    state: str | None = None
    raw_id: str | None = None
    exit_code: int | None = None
    signal: int | None = None
    hosts: str | None = None
    partition: str | None = None
    failed_node: str | None = None
    preemptor: str | None = None


class Event(NamedTuple):
    """A fault or node-state message."""

    line: int
    stamp: Stamp | None
    node: str | None
    kind: str
    cause: str | None
    fatal: bool
    rule: str
    raw: str
    message_at: int = 0  # where in `raw` the message begins
    code: str | None = None
    device: str | None = None
    weak: bool = False  # jobs often ride it out, or one sighting does not prove the cause
    job_id: str | None = None
    uptime: int | None = None  # microseconds
    section: int = 0  # each section of a bug report is a log of its own
    detail: str | None = None
    cluster: str | None = None


class JobError(NamedTuple):
    """An error line in a job's output."""

    line: int
    segment: int
    job_id: str | None
    stamp: Stamp | None  # its own, or the last one before it
    stamped: bool
    not_after: Stamp | None
    role: str  # root, ambiguous or symptom
    cause: str | None
    weak: bool
    rule: str
    node: str | None
    rank: int | None
    step_follows: bool
    waited_seconds: float | None  # how long a timeout had been running
    raw: str


class Checkpoint(NamedTuple):
    line: int
    segment: int | None
    job_id: str | None
    operation: str
    step: int | None
    start: Stamp | None
    end: Stamp | None
    blocking_seconds: float | None
    status: str
    attempt: int | None = None
    raw: str | None = None


class Step(NamedTuple):
    line: int
    segment: int | None
    job_id: str | None
    stamp: Stamp | None
    step: int | None
    step_seconds: float | None = None
    loss: float | None = None
    mfu: float | None = None
    attempt: int | None = None


class Segment(NamedTuple):
    """The part of a job's output that one start of the program wrote."""

    line: int
    segment: int
    job_id: str | None
    first: Stamp | None
    last: Stamp | None
    state: str | None  # from its kill line or closing line
    killed: Stamp | None = None
    last_line: int | None = None
    raw: str | None = None  # the kill line or closing line
    training_began: Stamp | None = None
    resumed_step: int | None = None  # 0 if it says that it starts afresh
    gpus: int | None = None
    has_steps: bool = False


class Coverage(NamedTuple):
    """A stretch in which a fault would have been logged. No node means the file's own."""

    line: int
    node: str | None
    first: Stamp
    last: Stamp
    every_node: bool = False


class ZoneClue(NamedTuple):
    """A line that shows its zone's offset from UTC at one moment."""

    line: int
    epoch_seconds: int
    offset_seconds: int


class Installation(NamedTuple):
    line: int
    node: str
    installed: Stamp
    retired: Stamp | None


class Rejection(NamedTuple):
    line: int
    reason: str
    text: str


Record = (Job | JobPart | JobMark | Event | JobError | Checkpoint | Step | Segment | Coverage | ZoneClue) | (
    Installation | Rejection
)

TABLE_OF: dict[type[Record], str] = {
    Job: "jobs",
    JobPart: "job_parts",
    JobMark: "job_marks",
    Event: "events",
    JobError: "job_errors",
    Checkpoint: "checkpoints",
    Step: "steps",
    Segment: "segments",
    Coverage: "coverage",
    ZoneClue: "zone_clues",
    Installation: "installations",
    Rejection: "rejections",
}


@dataclass
class Source:
    """One content that a file held. A path that was rotated or overwritten has several."""

    source_id: int
    path: str  # `archive.tar!/member` inside an archive
    file: str  # the file on disk
    modified: float
    format: str = ""
    options: str = ""  # a digest of the options it was read with
    # Size and digests of the first and last 4 KiB: how a later file is known to contain this one.
    size: int = 0
    head_digest: str = ""
    tail_digest: str = ""
    resume: str | None = None  # JSON: where and how to go on when the log has grown
    records: int = 0
    rejected: int = 0
    warnings: list[str] = field(default_factory=list)
    timezone: str | None = None
    year: int | None = None
    cluster: str | None = None
    stated_cluster: str | None = None
    node: str | None = None
    path_node: str | None = None
    gpus_per_node: int | None = None
    job_id: str | None = None
    first_yearless: Stamp | None = None
    last_yearless: Stamp | None = None
    stated_year: int | None = None  # the year of the first yearless stamp, where the file reveals it
