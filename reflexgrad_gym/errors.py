"""Errors that callers tell apart from a bug."""


class UsageError(ValueError):
    """Bad input, with its cause. The command line prints it in one line, without a traceback."""


class ContractError(UsageError):
    """An env breaks the interface that `TextEnv` describes."""


class MissingFile(UsageError, FileNotFoundError):
    """A file or folder that the user named is not there."""


class NoSolution(ValueError):
    """Raised by `solution()` where the game can no longer be won."""
