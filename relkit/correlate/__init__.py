"""Records to facts. Everything here is rebuilt from the records after each change."""
