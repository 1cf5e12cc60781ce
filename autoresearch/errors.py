"""Errors that end a command with a message and no traceback. Each message names the cause and the fix."""


class AutoresearchError(Exception):
    """An error that stops the work, and is shown to the user as a message."""

    exit_status = 1


class SetupError(AutoresearchError):
    """An error in how the command was used, or in how the task or the machine is set up."""

    exit_status = 2


class DeadEndError(AutoresearchError):
    """The agent produces no edit that can be run."""


def first_error(error: BaseException) -> BaseException:
    return first_error(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
