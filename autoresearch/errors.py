"""Errors that end a command with a message and no traceback. Each message names the cause and the fix."""


class AutoresearchError(Exception):
    """The work cannot go on."""

    exit_status = 1


class SetupError(AutoresearchError):
    """Wrong usage or set-up."""

    exit_status = 2


class DeadEndError(AutoresearchError):
    """The agent gives nothing that can be run."""


def first_error(error: BaseException) -> BaseException:
    return first_error(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
