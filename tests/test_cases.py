"""Every folder under cases/, through the public interface."""

import json
from datetime import datetime
from pathlib import Path

import pytest
from scipy.optimize import linear_sum_assignment

import relkit

CASES = sorted(found.parent for found in Path(__file__).with_name("cases").rglob("expected.json"))


def options(arguments):
    given = {
        flag[2:].replace("-", "_"): value for flag, value in zip(arguments[::2], arguments[1::2], strict=True)
    }
    convert = {"year": int, "gpus_per_node": int, "columns": lambda names: names.split(",")}
    return {name: convert.get(name, str)(value) for name, value in given.items()}


def same(wanted, got):
    if isinstance(got, datetime):
        return wanted == f"{got:%Y-%m-%dT%H:%M:%S}Z"
    if isinstance(wanted, float):
        return got == pytest.approx(wanted, rel=0.01, abs=0.01)
    return sorted(wanted) == sorted(got) if isinstance(wanted, list) else wanted == got


def differences(wanted, row):
    return {name: (value, row[name]) for name, value in wanted.items() if not same(value, row[name])}


def assert_rows(wanted, rows):
    """Each wanted row must be matched by a row of its own."""
    assert len(rows) == len(wanted)
    if wanted:
        misses = [[differences(each, row) for row in rows] for each in wanted]
        pairs = zip(*linear_sum_assignment([[len(miss) for miss in line] for line in misses]), strict=True)
        assert [(wanted[i], misses[i][j]) for i, j in pairs if misses[i][j]] == []


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, tmp_path):
    spec = json.loads((case / "expected.json").read_text("utf-8"))
    path = tmp_path / "case.duckdb"
    if "error" in spec:
        with pytest.raises(relkit.RelkitError) as refusal:
            relkit.ingest(case / "input", db=path, **options(spec.get("args", [])))
        assert all(word in str(refusal.value) for word in spec["error"])
        return
    relkit.ingest(case / "input", db=path, **options(spec.get("args", [])))
    with relkit.Database(path) as database:
        if "cascades" in spec:
            members = database.cascades().details["members"].filter(kind="preemption")
            found = {(row["root_job_id"], row["job_id"]) for row in members.to_dicts() if row["depth"] > 0}
            assert found == {
                (each["root_job_id"], victim)
                for each in spec["cascades"]
                for victim in each["victim_job_ids"]
            }
        assert database.sources(rejected=True).table.rows() == []
        for view, wanted in spec["expect"].items():
            where = spec.get("where", {}).get(view, "true")
            assert_rows(wanted, database.sql(f"SELECT * FROM {view} WHERE {where}").to_dicts())
