"""Documents composed from the results of analyses."""
