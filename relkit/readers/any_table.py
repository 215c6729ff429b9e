"""A table of unknown columns in CSV, JSON or Parquet, loaded into a DuckDB that can touch nothing else."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import polars as pl

from relkit.model.errors import InputError
from relkit.model.sandbox import ArrowStream, first_line, seal, settings
from relkit.readers.json_items import check_depth
from relkit.readers.logfile import LogFile, decode
from relkit.readers.tables import LINE, Dialect, Header, read_table


def is_parquet(log: LogFile) -> bool:
    return log.raw_head.startswith(b"PAR1")


def is_json(log: LogFile) -> bool:
    return bool(re.match(rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*)?\{\s*"', log.raw_head))


def text_frames(log: LogFile, header: Header) -> Iterator[pl.DataFrame]:
    word = max(re.findall(r"\w+", header.text), key=len)[:100]
    return read_table(log, Dialect(lambda found: found.keys == header.keys, word))


@contextmanager
def loaded(log: LogFile, header: Header | None) -> Iterator[duckdb.DuckDBPyConnection]:
    """A sealed connection whose one table, `file`, holds the rows and their line (or row) numbers."""
    with (
        tempfile.TemporaryDirectory(prefix="relkit-") as folder,
        duckdb.connect(config=settings(1, 1 << 30)) as sandbox,
    ):
        try:
            if header:
                pairs = zip(header.keys[::-1], header.names[::-1], strict=True)
                names = {key: name for key, name in pairs if key}  # of two with one key, the first
                empty = pl.DataFrame(schema=dict.fromkeys(names, pl.String) | {LINE: pl.Int64})
                frame = pl.concat([empty, *text_frames(log, header)], how="diagonal").rename(names)
                sandbox.register("frame", ArrowStream(frame))
                sandbox.execute("CREATE TABLE file AS FROM frame")
            else:
                copy = Path(folder, "table")
                _copy(log, copy)
                reader = "read_parquet(?)" if is_parquet(log) else "read_json(?, sample_size = -1)"
                sandbox.execute(
                    f"CREATE TABLE file AS SELECT *, row_number() OVER () AS {LINE} FROM {reader}",
                    [str(copy)],
                )
        except duckdb.Error as error:
            reason = first_line(error).replace(folder + "/table", log.name)
            raise InputError(f"It cannot be read as a table ({reason}).", "Export it again.") from None
        seal(sandbox)
        yield sandbox


def _copy(log: LogFile, copy: Path) -> None:
    if is_parquet(log):
        with copy.open("wb") as file:
            while data := log.read():
                file.write(data)
    else:
        data = decode(log.whole()).encode()
        check_depth(data)
        copy.write_bytes(data)
