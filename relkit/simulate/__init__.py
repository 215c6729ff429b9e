"""A seeded GPU cluster that writes logs in the real formats, with the truth beside them.

It shares no code with the rest of relkit, so an analysis that recovers the truth has been tested
against something independent.
"""

from relkit.simulate.folder import simulate, write_sample
from relkit.simulate.scenario import SAMPLE, Scenario
from relkit.simulate.truth import Truth

__all__ = ["SAMPLE", "Scenario", "Truth", "simulate", "write_sample"]
