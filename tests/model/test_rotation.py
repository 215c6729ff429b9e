from datetime import datetime

from relkit.model import rotation


def test_a_family_sorts_oldest_first():
    names = [
        "kern.log-20241230.xz",
        "kern.log-20250310",
        "kern.log.10.gz",
        "kern.log.2.gz",
        "kern.log.1",
        "kern.log",
    ]
    assert sorted(names[3:] + names[:3], key=rotation.age_order) == names
    assert set(map(rotation.family, names)) == {"kern.log"}


def test_only_a_real_day_is_a_suffix_date():
    assert rotation.suffix_date("messages-2025-03-10.gz") == datetime(2025, 3, 10)
    assert rotation.suffix_date("slurm-20259999.out") is None
