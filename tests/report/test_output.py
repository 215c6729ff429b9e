import os

import duckdb
import pytest

from relkit.model.errors import RelkitError
from relkit.report.output import open_text, write_bytes


def test_a_failure_leaves_the_old_file_and_no_draft(tmp_path):
    (path := tmp_path / "out.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), open_text(path) as stream:
        stream.write("half")
        raise KeyboardInterrupt
    assert (path.read_text(), os.listdir(tmp_path)) == ("old", ["out.csv"])


def test_links_and_permissions_survive(tmp_path):
    (path := tmp_path / "out").touch(0o600)
    (link := tmp_path / "link").symlink_to(path)
    with open_text(link) as stream:
        stream.write("é")
    assert (link.is_symlink(), path.read_bytes(), path.stat().st_mode & 0o777) == (True, b"\xc3\xa9", 0o600)


@pytest.mark.parametrize(
    "name", ["input.log", "soft", "hard", "absent.wal", "other.db", "other.db.wal", ".", "no/folder"]
)
def test_refusals(tmp_path, name):
    (log := tmp_path / "input.log").write_text("precious")
    (tmp_path / "soft").symlink_to(log)
    (tmp_path / "hard").hardlink_to(log)
    duckdb.connect(tmp_path / "other.db").close()
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(RelkitError):
        write_bytes(tmp_path / name, b"x", [log, tmp_path / "absent.wal"])
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_named_pipe_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_bytes(pipe, b"data")
        assert reader.read() == b"data"
    assert pipe.is_fifo()


def test_standard_output_is_added_to(capfd):
    os.write(1, b"before ")
    write_bytes("/dev/stdout", b"after")
    assert capfd.readouterr().out == "before after"
