"""A storm is read by columns, and must give the events that reading it line by line gives."""

import random
from datetime import datetime, timedelta

import pytest

from relkit.readers import node_lines, xid_storms
from tests.reading import read

LINES = 12_000
STAMPS = {
    "traditional": lambda time: f"{time:%b} {time.day:2} {time:%X}",
    "iso": lambda time: f"{time:%Y-%m-%dT%X.%f}+02:00",
    "iso-local": lambda time: f"{time:%Y-%m-%dT%X}",
}
ODD_MESSAGES = (
    "NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.",
    "NVRM: Xid (PCI:0000:3b:00): 79, pid=1",
    "NVRM: GPU 0000:3b:00.0: GPU has fallen off the bus.",
    "NVRM: Xid (PCI:0000:3b:00): 45, pid=7, caused by previous Xid 48",
    "NVRM: Xid (PCI:0000:3b:00): 149, NETIR Fatal XC0 i0 Link 00",
    "NVRM: Xid (PCI:0000:4B:00 GPU-I:03 GPU-CI:01): 94, pid=1",
    "NVRM: Xid (PCI:zz): 13, no device",
    "nvrm: xid (PCI:0000:3b:00): 13, in small letters",
    "NVRM: Xid (PCI:0000:3b:00): 31, name=träining " + "x" * 3000,
    "message repeated 4 times: [ NVRM: Xid (PCI:0000:3b:00): 31, pid=2]",
    "mlx5_core 0000:0c:00.0: fatal but unknown",
    "Linux version 6.8.0",
)


def storm(spell, began, ending="\n"):
    dice, lines = random.Random(7), []
    for number in range(LINES):
        stamp = spell(began + timedelta(seconds=number * 1.5))
        uptime = dice.choice((f"[{number % 5000 * 1.5:12.6f}] ",) * 5 + ("", "[12.5] "))
        code = dice.choice((13, 31, 45, 45, 48, 119, 154, 999))
        message = f"NVRM: Xid (PCI:0000:{dice.choice(('3b', 'BA'))}:00): {code}, pid={number}, name=pythön"
        if dice.random() < 0.02:
            message = dice.choice(ODD_MESSAGES)
        host = dice.choice((*(f"gpu-{each}" for each in range(12)), "GPU-1.site.org", "localhost"))
        line = f"{stamp} {host} kernel: {uptime}{message}"
        if dice.random() < 0.005:
            line = dice.choice(
                (f"Feb 31 25:00:00 {host} kernel: {uptime}{message}", f"{host}: {message}", "")
            )
        lines.append(line + ending)
    return "".join(lines)


@pytest.mark.parametrize(
    ("spelling", "began", "ending"),
    [
        ("traditional", datetime(2025, 12, 31, 22), "\n"),
        ("iso", datetime(2025, 3, 4), "\r\n"),
        ("iso-local", datetime(2025, 10, 26), "\n"),
    ],
)
def test_columns_and_lines_agree(monkeypatch, spelling, began, ending):
    text, storms = storm(STAMPS[spelling], began, ending), []

    def counted(*arguments):
        storms.append(xid_storms.XidStorm(*arguments))
        return storms[-1]

    monkeypatch.setattr(node_lines, "XidStorm", counted)
    by_columns = read(text, timezone="Europe/Berlin")
    monkeypatch.setattr(node_lines, "is_storm", lambda *_: False)
    by_lines = read(text, timezone="Europe/Berlin")
    assert storms
    assert by_columns.tables.keys() == by_lines.tables.keys()
    for name, table in by_lines.tables.items():
        assert by_columns.tables[name].sort(table.columns).equals(table.sort(table.columns)), name
    assert by_columns.sources[0].records == by_lines.sources[0].records > 0.98 * LINES


def test_teardown_in_a_storm_takes_the_cause_of_the_fault_before_it():
    line = "Mar  4 10:11:12 {} kernel: NVRM: Xid (PCI:0000:3b:00): {}, pid=4410, name=python3\n".format
    reading = read(line("n1", 48) + line("n2", 13) + (line("n1", 45) + line("n2", 45)) * (LINES // 2))
    assert set(reading.rows("events", "node", "cause")) == {("n1", "gpu_memory"), ("n2", "application")}
    assert reading.column("events", "line") == list(range(1, LINES + 3))


def test_a_sites_rule_sees_every_line_of_a_storm(tmp_path):
    rules = tmp_path / "site.toml"
    rules.write_text(
        '[[rule]]\nid = "burn-in"\nkeywords = ["NVRM: Xid"]\npattern = "name=burn"\nkind = "xid"\n'
        'cause = "maintenance"\n'
    )
    line = "Mar  4 10:11:12 n1 kernel: NVRM: Xid (PCI:0000:3b:00): 13, pid=4410, name=burn\n"
    assert set(read(line * LINES, rules=(rules,)).column("events", "rule")) == {"burn-in"}
