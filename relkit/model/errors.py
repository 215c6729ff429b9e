"""Errors that are the input's fault or the user's, as opposed to bugs."""


class RelkitError(Exception):
    """Something relkit cannot do. `problem` says what and where; `remedy` says what to try next."""

    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(problem, remedy)
        self.problem = problem
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.problem} {self.remedy}".strip()


class InputError(RelkitError):
    """A file is damaged, ambiguous or past a limit."""


class StoreError(RelkitError):
    """The database is missing, locked, foreign, damaged or too new."""


class UsageError(RelkitError):
    """An option's value makes no sense."""
