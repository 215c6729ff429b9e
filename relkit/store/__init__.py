"""DuckDB: schema, migrations, transactions, and what each file contributed."""
