"""Reliability analysis for GPU clusters, from the logs they already have."""

__version__ = "1.0.0"
