"""Fuzz the readers: `python -m tests.fuzz [--seconds N] [FORMAT...]`."""
