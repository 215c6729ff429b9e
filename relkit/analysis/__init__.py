"""Facts to answers, as polars frames. Knows nothing of output."""
