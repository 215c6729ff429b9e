"""Find a table in a file and cut it into frames of text, however it was printed, saved or typed.

Three layouts, a module each: fixed width; delimited with CSV quoting, as spreadsheets save; and delimited
with no quoting at all, as sacct prints.
"""

from relkit.readers.tables.headers import Dialect, Header, column_key, find_header, parse_header
from relkit.readers.tables.rows import LINE
from relkit.readers.tables.sections import read_table

__all__ = ["LINE", "Dialect", "Header", "column_key", "find_header", "parse_header", "read_table"]
