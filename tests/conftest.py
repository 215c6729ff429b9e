from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pytest

from relkit.ingestion.run import Ingestion, ingest
from relkit.ingestion.upkeep import opened
from relkit.model.options import ReadOptions
from relkit.store.connection import Resources

ROOT = Path(__file__).resolve().parent.parent
SMALL = Resources(threads=1)


@dataclass
class Ingested:
    path: Path
    folder: Path
    result: Ingestion

    def rows(self, sql):
        with opened(self.path, SMALL) as connection:
            return connection.execute(sql).fetchall()

    def column(self, sql):
        return [row[0] for row in self.rows(sql)]


def write_files(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


@pytest.fixture
def ingested(tmp_path):
    """Write files into a new folder and ingest it into a new database."""
    numbers = count()

    def run(files, **options):
        home = tmp_path / f"case_{'x' * next(numbers)}"
        folder = write_files(home / "logs", files)
        database = home / "relkit.duckdb"
        return Ingested(database, folder, ingest([folder], database, ReadOptions(**options), SMALL))

    return run


@pytest.fixture(scope="session")
def sample_database(tmp_path_factory):
    """sample_logs/, ingested once. Tests must not write to it."""
    path = tmp_path_factory.mktemp("sample") / "sample.duckdb"
    ingest([ROOT / "sample_logs"], path, ReadOptions(), SMALL)
    return path


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs the reference data in ../shared, which is not part of the repository")
    return folder
