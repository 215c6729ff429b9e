"""The rows of the table: each runs relkit and its baseline, and states the bar."""

import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from benchmarks.bench import Bench, Run
from benchmarks.checks import check, expect
from benchmarks.clusters import DENSE, USUAL, WIDE, Shape
from benchmarks.measure import BenchmarkError, Cost, tool
from benchmarks.syslogs import LINES_PER_GIGABYTE

MB = 1_000_000
_MILLION = 1_000_000
_FILES = 4000
_TENFOLD = 12
_GROWTH_ROUNDS = 1  # those ratios lie far from their bar, and there are many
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
    baseline: str
    cost: Cost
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


def _against_rg(bench: Bench, source: Path, *options: str) -> tuple[Cost, float]:
    rg = tool("rg", "It is ripgrep; install that from your distribution.")
    (log,) = (source / "logs").iterdir()
    count = bench.command(rg, "-a", "-c", "-F", "-f", Path(__file__).with_name("keywords.txt"), *options, log)
    cost, counting = bench.in_turn(bench.ingest(source), count)
    expect(counting.output, str(pl.read_parquet(source / "xids.parquet").height), "rg")
    return cost, counting.cpu_seconds


def _against(bench: Bench, run: Run, baseline: Run, most: int | None = None) -> tuple[Cost, float]:
    cost, other = bench.in_turn(run, baseline, most=most)
    return cost, other.cpu_seconds


def _bare_load(bench: Bench, file: Path, options: str) -> Run:
    database = bench.outputs / "bare.duckdb"
    return bench.python(_BARE_LOAD.format(options), file, database, makes=database)


def syslog(bench: Bench) -> Iterator[Row]:
    yield Row("1 GB of syslog", "rg", *_against_rg(bench, _syslog(bench), "--no-mmap"), 6, 3, 400 * MB)


def gzip(bench: Bench) -> Iterator[Row]:
    source = bench.inputs.gzipped_syslog(bench.scaled(LINES_PER_GIGABYTE), bench.scaled(_FILES))
    yield Row("The same, gzipped", "rg -z", *_against_rg(bench, source, "-z"), 0.8, 0.5, 400 * MB)


def files(bench: Bench) -> Iterator[Row]:
    costs = _against(bench, bench.ingest(_syslog(bench, by_node=True)), bench.ingest(_syslog(bench)))
    yield Row("The same in 4,000 files", "the one file", *costs, 1.5, 1.1, 400 * MB)


def sacct(bench: Bench) -> Iterator[Row]:
    source = _sacct(bench)
    costs = _against(bench, bench.ingest(source), _bare_load(bench, source / "logs/sacct.txt", 'delim = "|"'))
    yield Row("1 million sacct rows", "read_csv", *costs, 3, 2, 1000 * MB)


def slurm2sql(bench: Bench) -> Iterator[Row]:
    peer, count = tool("slurm2sql", "Install it with: pip install slurm2sql"), bench.scaled(50_000)
    database = bench.outputs / "slurm2sql.sqlite"
    jobs = bench.inputs.sacct_for_slurm2sql(count) / "logs/jobs.csv"
    load = bench.command(peer, "--csv-input", jobs, database, makes=database)
    cost, seconds = _against(bench, bench.ingest(_sacct(bench)), load)
    with closing(sqlite3.connect(database)) as connection:
        if connection.execute("SELECT count(*) FROM slurm").fetchone() != (count,):
            raise BenchmarkError("slurm2sql did not store every row.")
    seconds *= bench.scaled(_MILLION) / count
    yield Row("sacct rows a second", "slurm2sql", cost, seconds, 20, 40, is_speed_up=True)


def storm(bench: Bench) -> Iterator[Row]:
    source = bench.inputs.storm(bench.scaled(_MILLION))
    load = _bare_load(bench, source / "logs/syslog", 'delim = "|", header = false')
    costs = _against(bench, bench.ingest(source), load)
    yield Row("A storm of 1 million Xids", "read_csv", *costs, 10, 5, 600 * MB)


def unchanged(bench: Bench) -> Iterator[Row]:
    tree = _syslog(bench, by_node=True)
    first, again = bench.in_turn(bench.ingest(tree), bench.command(*bench.ingest_command(tree)))
    check(bench.database(tree), tree)
    yield Row("4,000 unchanged files", "the first time", again, first.cpu_seconds, 0.3, 0.1)


def _report(bench: Bench, source: Path, *options: str) -> Run:
    page = bench.outputs / "report.html"
    attempts = pl.read_parquet(source / "attempts.parquet", columns=["state"])

    def checked() -> Cost:
        cost = bench.ask(source, "report", "-o", page, *options)()
        expect(page.read_text("utf-8"), f"{(attempts['state'] != 'COMPLETED').sum():,}", "The report")
        return cost

    return checked


def report(bench: Bench) -> Iterator[Row]:
    source = _sacct(bench)
    ingest, cost = bench.in_turn(bench.ingest(source), _report(bench, source))
    yield Row("HTML report on 1 million", "their ingest", cost, ingest.cpu_seconds, 2, 1, 1500 * MB)


def explain(bench: Bench) -> Iterator[Row]:
    source = _sacct(bench)
    lost = pl.read_parquet(source / "attempts.parquet").filter(state="NODE_FAIL")
    ask = bench.ask(source, "explain", lost["job_id"][lost.height // 2])
    cost, seconds = _against(bench, ask, bench.python("import duckdb, typer, rich"))
    expect(cost.output, "NODE_FAIL", "explain")
    yield Row("explain on that database", "imports", cost, seconds, 5, 3)


def start_up(bench: Bench) -> Iterator[Row]:
    ask = bench.command(bench.relkit, "--help")
    cost, seconds = _against(bench, ask, bench.python("import typer, rich.console"))
    expect(cost.output, "ingest", "--help")
    yield Row("relkit --help", "imports", cost, seconds, 3, 2)


def _tenfold(bench: Bench, work: str, make: Callable[[Path], Run], small: Path, large: Path) -> Row:
    return Row(work, "a tenth", *_against(bench, make(large), make(small), _GROWTH_ROUNDS), _TENFOLD)


def growth(bench: Bench) -> Iterator[Row]:
    tenth, ingest = _MILLION // 10, bench.ingest
    yield _tenfold(bench, "Growth: sacct", ingest, bench.inputs.sacct(bench.scaled(tenth)), _sacct(bench))
    storms = (bench.inputs.storm(bench.scaled(count)) for count in (tenth, _MILLION))
    yield _tenfold(bench, "Growth: storm", ingest, *storms)
    few = bench.inputs.syslog(
        bench.scaled(LINES_PER_GIGABYTE // 10), bench.scaled(_FILES // 10), by_node=True
    )
    yield _tenfold(bench, "Growth: files", ingest, few, _syslog(bench, by_node=True))
    small, large = (_cluster(bench, USUAL, count, 4 * count) for count in (tenth, _MILLION))
    yield _tenfold(bench, "Growth: a whole cluster", ingest, small, large)
    for command in map(str.split, _ANALYSES):
        costs = _against(bench, bench.ask(large, *command), bench.ask(small, *command), _GROWTH_ROUNDS)
        yield Row(f"Growth: {command[0]}", "a tenth", *costs, _TENFOLD)


def _awkward(bench: Bench, work: str, shape: Shape, attempts: int) -> Iterator[Row]:
    small, large = (_cluster(bench, shape, attempts // part, _MILLION // part) for part in (10, 1))
    yield _tenfold(bench, work, bench.ingest, small, large)
    yield _tenfold(bench, "  and their report", partial(_report, bench), small, large)


def dense(bench: Bench) -> Iterator[Row]:
    return _awkward(bench, "500,000 jobs on 8 nodes", DENSE, 500_000)


def wide(bench: Bench) -> Iterator[Row]:
    return _awkward(bench, "10,000 2,000-node jobs", WIDE, 10_000)


def enormous(bench: Bench) -> Iterator[Row]:
    small, large = (bench.inputs.syslog(bench.scaled(LINES_PER_GIGABYTE * n // 2), _FILES) for n in (1, 10))
    yield _tenfold(bench, "One file of 5 GB", bench.ingest, small, large)._replace(memory_bytes=400 * MB)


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

    costs = _against(bench, grow, bench.ingest(source))
    check(bench.database(copy), source)
    yield Row("1 GB that grew by 1%", "reading it all", *costs, 0.75)


def largest(bench: Bench) -> Iterator[Row]:
    if shutil.disk_usage(bench.folder).free < bench.scaled(20_000 * MB):
        raise BenchmarkError(f"It needs 20 GB free in {bench.folder}. Name another place with --folder.")
    source, limit = _cluster(bench, USUAL, 4 * _MILLION, 8 * LINES_PER_GIGABYTE), ("--memory-limit", "2GB")
    try:
        yield Row("4 million attempts, 10 GB", "", bench.ingest(source, *limit)(), memory_bytes=2000 * MB)
        yield Row("  and their report", "", _report(bench, source, *limit)(), memory_bytes=2000 * MB)
    finally:
        shutil.rmtree(source)


Measurement = Callable[[Bench], Iterator[Row]]
_USUAL: tuple[Measurement, ...] = (syslog, gzip, files, sacct, slurm2sql, storm, unchanged, report, explain)
DEFAULT = {each.__name__: each for each in _USUAL} | {"help": start_up}
DEFAULT |= {each.__name__: each for each in (growth, dense, wide, enormous, grown)}
ON_REQUEST = {"largest": largest}
