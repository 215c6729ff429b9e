"""The rows of the table: each runs relkit and its baseline, and states the bar."""

import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import polars as pl

from benchmarks.bench import Bench
from benchmarks.checks import check, expect
from benchmarks.clusters import DENSE, USUAL, WIDE, Shape
from benchmarks.measure import BenchmarkError, Cost, tool
from benchmarks.syslogs import LINES_PER_GIGABYTE

MB = 1_000_000
_MILLION = 1_000_000
_FILES = 4000
_TENFOLD = 12
_ANALYSES = (
    *("interruptions", "taxonomy", "mttf", "rate", "compare --nodes gpu-[0000-0099]", "ettr", "cascades"),
    *("lemons", "jobs", "checkpoints", "recovery", "hazard", "downtime", "anomalies", "plan --gpus 16384"),
    *("doctor", "report"),
)
_BARE_LOAD = (
    "import duckdb, sys; "
    "duckdb.connect(sys.argv[2]).execute('CREATE TABLE t AS FROM read_csv(?, {})', [sys.argv[1]]).close()"
)


class Row(NamedTuple):
    work: str
    cost: Cost
    baseline: str = ""
    baseline_seconds: float | None = None
    must: float | None = None
    goal: float | None = None
    memory_bytes: int | None = None
    is_speed_up: bool = False  # the ratio is then the baseline's time over relkit's, and more is better

    @property
    def ratio(self) -> float | None:
        if self.baseline_seconds is None:
            return None
        ratio = self.cost.cpu_seconds / self.baseline_seconds
        return 1 / ratio if self.is_speed_up else ratio

    def meets(self, bar: float | None) -> bool:
        if bar is None or self.ratio is None:
            return True
        return self.ratio >= bar if self.is_speed_up else self.ratio <= bar

    @property
    def fits(self) -> bool:
        return self.memory_bytes is None or self.cost.peak_bytes <= self.memory_bytes


def _syslog(bench: Bench, by_node: bool = False) -> Path:
    return bench.inputs.syslog(bench.scaled(LINES_PER_GIGABYTE), bench.scaled(_FILES), by_node)


def _sacct(bench: Bench) -> Path:
    return bench.inputs.sacct(bench.scaled(_MILLION))


def _cluster(bench: Bench, shape: Shape, attempts: int, lines: int) -> Path:
    return bench.inputs.cluster(shape, bench.scaled(attempts), bench.scaled(lines))


def _count_matches(bench: Bench, source: Path, *options: str) -> float:
    rg = tool("rg", "It is ripgrep; install that from your distribution.")
    (log,) = (source / "logs").iterdir()
    cost = bench.run(rg, "-a", "-c", "-F", "-f", Path(__file__).with_name("keywords.txt"), *options, log)
    expect(cost.output, str(pl.read_parquet(source / "xids.parquet").height), "rg")
    return cost.cpu_seconds


def _bare_load(bench: Bench, file: Path, options: str) -> float:
    database = bench.outputs / "bare.duckdb"
    return bench.python(_BARE_LOAD.format(options), file, database, makes=database).cpu_seconds


def syslog(bench: Bench) -> Iterator[Row]:
    source = _syslog(bench)
    counting = _count_matches(bench, source, "--no-mmap")
    yield Row("1 GB of syslog", bench.ingest(source), "rg", counting, 6, 3, 400 * MB)


def gzip(bench: Bench) -> Iterator[Row]:
    source = bench.inputs.gzipped_syslog(bench.scaled(LINES_PER_GIGABYTE), bench.scaled(_FILES))
    counting = _count_matches(bench, source, "-z")
    yield Row("The same, gzipped", bench.ingest(source), "rg -z", counting, 0.8, 0.5, 400 * MB)


def files(bench: Bench) -> Iterator[Row]:
    tree, whole = _syslog(bench, by_node=True), bench.ingest(_syslog(bench)).cpu_seconds
    yield Row("The same in 4,000 files", bench.ingest(tree), "the one file", whole, 1.5, 1.1, 400 * MB)


def sacct(bench: Bench) -> Iterator[Row]:
    source = _sacct(bench)
    loading = _bare_load(bench, source / "logs/sacct.txt", 'delim = "|"')
    yield Row("1 million sacct rows", bench.ingest(source), "read_csv", loading, 3, 2, 1000 * MB)


def slurm2sql(bench: Bench) -> Iterator[Row]:
    peer, count = tool("slurm2sql", "Install it with: pip install slurm2sql"), bench.scaled(50_000)
    database = bench.outputs / "slurm2sql.sqlite"
    jobs = bench.inputs.sacct_for_slurm2sql(count) / "logs/jobs.csv"
    seconds = bench.run(peer, "--csv-input", jobs, database, makes=database).cpu_seconds
    with closing(sqlite3.connect(database)) as connection:
        if connection.execute("SELECT count(*) FROM slurm").fetchone() != (count,):
            raise BenchmarkError("slurm2sql did not store every row.")
    seconds *= bench.scaled(_MILLION) / count
    yield Row(
        "sacct rows a second", bench.ingest(_sacct(bench)), "slurm2sql", seconds, 20, 40, is_speed_up=True
    )


def storm(bench: Bench) -> Iterator[Row]:
    source = bench.inputs.storm(bench.scaled(_MILLION))
    loading = _bare_load(bench, source / "logs/syslog", 'delim = "|", header = false')
    yield Row("A storm of 1 million Xids", bench.ingest(source), "read_csv", loading, 10, 5, 600 * MB)


def unchanged(bench: Bench) -> Iterator[Row]:
    tree = _syslog(bench, by_node=True)
    first, again = bench.ingest(tree).cpu_seconds, bench.run(*bench.ingest_command(tree))
    check(bench.database(tree), tree)
    yield Row("4,000 unchanged files", again, "the first time", first, 0.3, 0.1)


def _report(bench: Bench, source: Path, *options: str) -> Cost:
    page = bench.outputs / "report.html"
    cost = bench.ask(source, "report", "-o", page, *options)
    attempts = pl.read_parquet(source / "attempts.parquet", columns=["state"])
    expect(page.read_text("utf-8"), f"{(attempts['state'] != 'COMPLETED').sum():,}", "The report")
    return cost


def report(bench: Bench) -> Iterator[Row]:
    source = _sacct(bench)
    ingest = bench.ingest(source).cpu_seconds
    yield Row("HTML report on 1 million", _report(bench, source), "their ingest", ingest, 2, 1, 1500 * MB)


def explain(bench: Bench) -> Iterator[Row]:
    source = _sacct(bench)
    lost = pl.read_parquet(source / "attempts.parquet").filter(state="NODE_FAIL")
    cost = bench.ask(source, "explain", lost["job_id"][lost.height // 2])
    expect(cost.output, "NODE_FAIL", "explain")
    yield Row(
        "explain on that database",
        cost,
        "imports",
        bench.python("import duckdb, typer, rich").cpu_seconds,
        5,
        3,
    )


def start_up(bench: Bench) -> Iterator[Row]:
    cost = bench.run(bench.relkit, "--help")
    expect(cost.output, "ingest", "--help")
    yield Row("relkit --help", cost, "imports", bench.python("import typer, rich.console").cpu_seconds, 3, 2)


def _tenfold(bench: Bench, work: str, small: Path, large: Path) -> Row:
    tenth = bench.ingest(small).cpu_seconds
    return Row(work, bench.ingest(large), "a tenth", tenth, _TENFOLD)


def growth(bench: Bench) -> Iterator[Row]:
    tenth = _MILLION // 10
    yield _tenfold(bench, "Growth: sacct", bench.inputs.sacct(bench.scaled(tenth)), _sacct(bench))
    yield _tenfold(bench, "Growth: storm", *(bench.inputs.storm(bench.scaled(n)) for n in (tenth, _MILLION)))
    few = bench.inputs.syslog(
        bench.scaled(LINES_PER_GIGABYTE // 10), bench.scaled(_FILES // 10), by_node=True
    )
    yield _tenfold(bench, "Growth: files", few, _syslog(bench, by_node=True))
    small, large = (_cluster(bench, USUAL, count, 4 * count) for count in (tenth, _MILLION))
    yield _tenfold(bench, "Growth: a whole cluster", small, large)
    for command in map(str.split, _ANALYSES):
        before = bench.ask(small, *command).cpu_seconds
        yield Row(f"Growth: {command[0]}", bench.ask(large, *command), "a tenth", before, _TENFOLD)


def _awkward(bench: Bench, work: str, shape: Shape, attempts: int) -> Iterator[Row]:
    small, large = (_cluster(bench, shape, attempts // part, _MILLION // part) for part in (10, 1))
    yield _tenfold(bench, work, small, large)
    before = _report(bench, small).cpu_seconds
    yield Row("  and their report", _report(bench, large), "a tenth", before, _TENFOLD)


def dense(bench: Bench) -> Iterator[Row]:
    return _awkward(bench, "500,000 jobs on 8 nodes", DENSE, 500_000)


def wide(bench: Bench) -> Iterator[Row]:
    return _awkward(bench, "10,000 2,000-node jobs", WIDE, 10_000)


def enormous(bench: Bench) -> Iterator[Row]:
    small, large = (bench.inputs.syslog(bench.scaled(LINES_PER_GIGABYTE * n // 2), _FILES) for n in (1, 10))
    yield _tenfold(bench, "One file of 5 GB", small, large)._replace(memory_bytes=400 * MB)


def grown(bench: Bench) -> Iterator[Row]:
    """The bar says only that the log was not read again: most of what is left is the cost of any ingest."""
    source, copy = _syslog(bench), bench.outputs / "grown"
    whole, log = source / "logs/syslog", copy / "logs/syslog"
    log.parent.mkdir(parents=True)
    shutil.copyfile(whole, log)

    def grow() -> Cost:
        bench.database(copy).unlink(missing_ok=True)
        with whole.open("rb") as original, log.open("r+b", buffering=0) as file:
            file.seek(original.seek(file.truncate(whole.stat().st_size * 99 // 100)))
            bench.once(*bench.ingest_command(copy))
            file.write(original.read())
        return bench.once(*bench.ingest_command(copy))

    cost = bench.repeated(grow)
    check(bench.database(copy), source)
    yield Row("1 GB that grew by 1%", cost, "reading it all", bench.ingest(source).cpu_seconds, 0.75)


def largest(bench: Bench) -> Iterator[Row]:
    if shutil.disk_usage(bench.folder).free < bench.scaled(20_000 * MB):
        raise BenchmarkError(f"It needs 20 GB free in {bench.folder}. Name another place with --folder.")
    source, limit = _cluster(bench, USUAL, 4 * _MILLION, 8 * LINES_PER_GIGABYTE), ("--memory-limit", "2GB")
    try:
        yield Row("4 million attempts, 10 GB", bench.ingest(source, *limit), memory_bytes=2000 * MB)
        yield Row("  and their report", _report(bench, source, *limit), memory_bytes=2000 * MB)
    finally:
        shutil.rmtree(source)


Measurement = Callable[[Bench], Iterator[Row]]
_USUAL: tuple[Measurement, ...] = (syslog, gzip, files, sacct, slurm2sql, storm, unchanged, report, explain)
DEFAULT = {each.__name__: each for each in _USUAL} | {"help": start_up}
DEFAULT |= {each.__name__: each for each in (growth, dense, wide, enormous, grown)}
ON_REQUEST = {"largest": largest}
