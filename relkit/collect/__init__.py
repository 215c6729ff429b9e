"""Export jobs and node events from a live Slurm into a folder that `ingest` can read."""

from relkit.collect.commands import CollectError
from relkit.collect.run import Collection, Slice, collect

__all__ = ["CollectError", "Collection", "Slice", "collect"]
