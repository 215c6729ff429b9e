"""One module a format. A module is found by being here; it defines

NAME        the format's name in `relkit sources`
RANK        where two formats could claim a file, the lower rank is asked first
recognise   (log, lines) -> bool; asked with the file's first line, then with its first few hundred
read        (log) -> None; adds records to the log file, and rejects the lines that it cannot read
"""
