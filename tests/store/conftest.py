import shutil

import pytest

from tests.store.harness import JOBS, ingest, write, xid


@pytest.fixture(scope="session")
def _original(tmp_path_factory):
    home = tmp_path_factory.mktemp("stored")
    ingest(home / "relkit.duckdb", write(home / "logs", {"jobs.txt": JOBS, "kern.log": xid()}))
    return home / "relkit.duckdb"


@pytest.fixture
def database(_original, tmp_path):
    """One job, and the Xid that ended it, alone in a folder."""
    (tmp_path / "db").mkdir()
    return shutil.copy(_original, tmp_path / "db" / "relkit.duckdb")


@pytest.fixture
def more(tmp_path):
    return write(tmp_path / "more", {"kern.log": xid(node="gpu-2")})
