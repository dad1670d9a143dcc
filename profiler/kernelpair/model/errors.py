"""Errors that the caller can correct. Each message names its cause."""


class KernelpairError(Exception):
    """An error whose message is shown to the user without a traceback."""


class InputError(KernelpairError):
    """A file, row or option cannot be used."""


class SetupError(KernelpairError):
    """The host lacks a dependency that the run requires."""


class StoppedError(Exception):
    """The caller's `stop` event was set before the work finished."""


def format_error(error: Exception) -> str:
    """Return the message of a `KernelpairError`. Any other error is a bug, so include its type."""
    return str(error) if isinstance(error, KernelpairError) else repr(error)
