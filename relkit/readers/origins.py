"""What a file's name says about it, where its content cannot."""

import re

from relkit.model import rotation

# These quote log lines without being logs.
SOURCE_CODE = (
    ".py",
    ".sh",
    ".sbatch",
    ".slurm",
    ".md",
    ".rst",
    ".toml",
    ".yaml",
    ".yml",
    ".ipynb",
    ".html",
    ".conf",
)

_JOB_OUTPUT = re.compile(
    r"(?:slurm-(\d+(?:_\d+)?)(?:\.[\w-]+)*|(?:(.*?)[-_.])??([1-9]\d+(?:_\d+)?)\.(out|err|log|txt|stdout|stderr)|.*\.[oe](\d+))"
)
_NO_JOB = re.compile(r"(?i)(?:.*[-_.])?(?:rank|node|gpu|worker|epoch|step|seed|part|try|attempt|exp|lr)$")


def job_id_in_name(name: str) -> str | None:
    """The id in `slurm-123.out`, `slurm-123_4.out`, `NAME-123.err` or PBS's `NAME.o123`."""
    match = _JOB_OUTPUT.fullmatch(rotation.uncompressed(name))
    if not match:
        return None
    if match[3] and (_NO_JOB.match(match[2] or "") or rotation.suffix_date(name)):
        return None
    if match[4] in ("log", "txt") and len(match[3]) < 3:
        return None
    return match[1] or match[3] or match[5]


def looks_like_job_output(name: str) -> bool:
    plain = rotation.uncompressed(name)
    return plain.endswith((".out", ".err")) and job_id_in_name(plain) is not None
