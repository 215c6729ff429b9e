"""Joins readers to the store: files in, batches out, one writer."""
