"""Scores relkit on simulated clusters whose truth is known. docs/validation.md has the results."""
