"""Record types, the taxonomy, host names, clocks and errors. Knows nothing of files or SQL."""
