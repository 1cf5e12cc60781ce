"""What holds around every command, whether the command line gives it or a Python program."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from autoresearch.errors import AutoresearchError
from autoresearch.process import per_command

LEFT_BY_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")  # they would point git at another repository


@contextmanager
def one_command() -> Iterator[None]:
    """Start from fresh facts about the machine, and let no secret out in an error's message."""
    per_command.forget()
    set_aside = {name: os.environ.pop(name) for name in LEFT_BY_A_HOOK if name in os.environ}
    try:
        yield
    except AutoresearchError as error:
        from autoresearch.process.secrets import redact  # not above, so that --help stays quick

        error.args = (redact(str(error)),)
        raise
    finally:
        os.environ.update(set_aside)
