"""Simulated syslog: everyday lines with Xids among them, and storms. Each comes with the Xids it holds."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl

YEAR = 2025
BEGINNING = int(datetime(YEAR, 1, 6, tzinfo=UTC).timestamp())
LINES_PER_GIGABYTE = 8_800_000
MIXED_CODES = (13, 31, 43, 48, 63, 79, 94, 119)
HARMLESS_CODES = (63, 92)

_BATCH_LINES = 500_000
_DISTINCT_MESSAGES = 200_000
_EVERYDAY = (
    "systemd[1]: Started session-{}.scope - Session {} of User u{}.",
    "systemd[1]: run-user-{}.mount: Deactivated successfully.",
    "systemd-logind[{}]: Session {} logged out. Waiting for processes to exit.",
    "sshd[{}]: Accepted publickey for u{} from 10.8.3.17 port {} ssh2: ED25519 SHA256:k{}Qz{}x",
    "sshd[{}]: pam_unix(sshd:session): session closed for user u{}",
    "CRON[{}]: (root) CMD (/usr/lib64/sa/sa1 1 1 > /dev/null)",
    "slurmd[{}]: launch task StepId={}.0 request from UID:{} GID:{} HOST:10.8.0.4 PORT:{}",
    "slurmd[{}]: task/affinity: batch_bind: job {} CPU final HW mask for node: 0x{}FFFF{}",
    "slurmstepd[{}]: done with job",
    "chronyd[{}]: Selected source 10.8.0.1, offset 0.0000{} seconds",
    "kernel: [{}.{}] nvidia-nvswitch3: open (major=508)",
    "kernel: [{}.{}] Lustre: scratch-OST00{}-osc: Connection restored to 10.9.1.4@o2ib",
    "kernel: [{}.{}] IN=eth0 OUT= SRC=10.8.2.9 DST=10.8.3.255 LEN=78 TTL=64 ID={} PROTO=UDP SPT={}",
    'containerd[{}]: level=info msg="shim disconnected" id={}c{}e{} namespace=default',
    'node_exporter[{}]: level=error msg="collector failed" name=hwmon duration_seconds=0.{}',
    "nv-fabricmanager[{}]: multicast group {} is allocated, request id {}",
)
_XID_TEXTS = {
    13: "Graphics SM Warp Exception on (GPC 2, TPC 4, SM 1): Out Of Range Address",
    31: "Ch 00000008, intr 00000000. MMU Fault: ENGINE GRAPHICS GPCCLIENT_T1_0 faulted @ 0x7f2c_4e000000",
    43: "Ch 00000008",
    45: "Ch 0000000a",
    48: "An uncorrectable double bit error (DBE) has been detected on GPU in the framebuffer",
    63: "Row Remapper: New row marked for remapping, reset gpu to activate.",
    79: "GPU has fallen off the bus.",
    92: "High single-bit ECC error rate",
    94: "Contained: SM (0x1). RST: No, D-RST: No",
    119: "Timeout after 6s of waiting for RPC response from GPU0 GSP! Expected function 76.",
}
_DEVICES = pl.Series([f"0000:{bus}:00" for bus in ("18", "2a", "3b", "5d", "9a", "ab", "ba", "db")])
# Strings in polars are valid UTF-8, so the damage is spelt with stand-ins until it is written.
_INVALID, _NUL = "\x01", "\x02"
_DAMAGE = bytes.maketrans((_INVALID + _NUL).encode(), b"\xff\0")


def node_name(number: pl.Expr) -> pl.Expr:
    return "gpu-" + padded(number)


def padded(number: pl.Expr) -> pl.Expr:
    return number.cast(pl.String).str.zfill(4)


def as_bytes(lines: pl.Series) -> bytes:
    return (lines.str.join("\n").item() + "\n").encode().translate(_DAMAGE)  # type: ignore[no-any-return]


def random_xids(count: int, nodes: int, seconds: int, codes: tuple[int, ...]) -> pl.DataFrame:
    """Columns: time (epoch seconds), node (a number) and code."""
    dice = np.random.default_rng(1)
    times = BEGINNING + np.sort(dice.integers(0, seconds, count))
    return pl.DataFrame(
        {"time": times, "node": dice.integers(0, nodes, count), "code": dice.choice(codes, count)}
    )


def _xid_messages(xids: pl.DataFrame) -> pl.DataFrame:
    dice, count = np.random.default_rng(2), xids.height
    drawn = xids.with_columns(
        device=_DEVICES.gather(dice.integers(0, len(_DEVICES), count)),
        pid=dice.integers(2_000, 4_000_000, count),
        # Rising within a second, as a kernel's do.
        fraction=(pl.int_range(pl.len()) * 1_000_000 // pl.len()).over("time").cast(pl.String).str.zfill(6),
    )
    message = pl.format(
        "kernel: [{}.{}] NVRM: Xid (PCI:{}): {}, pid={}, name=python3, {}",
        *(pl.col("time") - BEGINNING + 86_400, "fraction", "device", "code", "pid"),
        pl.col("code").replace_strict(_XID_TEXTS),
    )
    return drawn.select("time", "node", message=message)


def _everyday_messages(dice: np.random.Generator) -> pl.Series:
    count = _DISTINCT_MESSAGES // len(_EVERYDAY)
    return pl.concat(
        pl.select(
            message=pl.format(
                wording, *(pl.lit(dice.integers(1_000, 900_000, count)) for _ in range(wording.count("{}")))
            )
        )
        for wording in _EVERYDAY
    ).to_series()


def _lines(messages: pl.DataFrame) -> pl.Series:
    stamp = pl.from_epoch("time").dt.strftime("%b %e %H:%M:%S")
    before = pl.col("before").fill_null("") if "before" in messages.columns else pl.lit("")
    return messages.select(
        pl.format("{}{} {} {}", before, stamp, node_name(pl.col("node")), "message")
    ).to_series()


def batches(xids: pl.DataFrame, lines: int, nodes: int, seconds: int) -> Iterator[pl.DataFrame]:
    """Columns node and line, in order of time. Of twenty Xids, one is not UTF-8 and one follows NULs."""
    dice = np.random.default_rng(3)
    everyday, turn = _everyday_messages(dice), pl.int_range(pl.len()) % 20
    faults = _xid_messages(xids.sort("time")).with_columns(
        message=pl.when(turn == 7).then(pl.col("message") + f" {_INVALID}").otherwise("message"),
        before=pl.when(turn == 14).then(pl.lit(_NUL * 64)),
    )
    count = lines // _BATCH_LINES + 1
    for number in range(count):
        size = (lines - xids.height) // count
        first, last = (BEGINNING + seconds * edge // count for edge in (number, number + 1))
        filler = {
            "time": first + np.arange(size) * (last - first) // size,
            "node": dice.integers(0, nodes, size),
            "message": everyday.gather(dice.integers(0, len(everyday), size)),
        }
        due = faults.filter(pl.col("time").is_between(first, last, closed="left"))
        batch = pl.concat([pl.DataFrame(filler), due], how="diagonal").sort("time", maintain_order=True)
        yield batch.select("node", line=_lines(batch))


def write_central_log(path: Path, xids: pl.DataFrame, lines: int, nodes: int, seconds: int) -> None:
    with path.open("wb") as file:
        for batch in batches(xids, lines, nodes, seconds):
            file.write(as_bytes(batch["line"]))


def write_node_logs(folder: Path, xids: pl.DataFrame, lines: int, nodes: int, seconds: int) -> None:
    """The lines of the central log, in a file for each node."""
    folder.mkdir()
    for batch in batches(xids, lines, nodes, seconds):
        for name, text in (
            batch.group_by(node_name(pl.col("node"))).agg(pl.col("line").str.join("\n")).iter_rows()
        ):
            with (folder / f"{name}.log").open("ab") as file:
                file.write(f"{text}\n".encode().translate(_DAMAGE))


def write_storm(path: Path, lines: int) -> pl.DataFrame:
    """Sixteen nodes write fifty Xids a second between them, each with a pid of its own."""
    xids = random_xids(lines, 16, lines // 50 + 1, (13, 31, 45, 119))
    path.write_bytes(as_bytes(_lines(_xid_messages(xids))))
    return xids
