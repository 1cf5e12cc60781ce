"""The causes for which a job fails, and how to recognise them in older journals or state them without output."""

import builtins
import re
from enum import StrEnum, auto
from typing import Literal


class Cause(StrEnum):
    """Why a job failed. Decisions go by this, and the message beside it is only for people and agents."""

    TIMEOUT = auto()
    OUT_OF_MEMORY = auto()
    OUT_OF_DISK = auto()
    EXIT_STATUS = auto()
    COPY_LOST = auto()
    FROZEN_FILE = auto()
    NO_SCORE = auto()
    NOT_FINITE = auto()  # the score or the loss
    OTHER_UNIT = auto()
    OTHER_FORM = auto()
    REQUIRE = auto()
    PRUNED = auto()

    @property
    def status(self) -> Literal["crash", "discard"]:
        """The verdict that this cause gives. Code that works but is not good enough is a discard, not a crash."""
        return "discard" if self in (Cause.OTHER_FORM, Cause.REQUIRE, Cause.PRUNED) else "crash"


# Formats 1 and 2 store only the message. These are the beginnings that those releases wrote.
STORED_MESSAGES = {
    Cause.TIMEOUT: r"timed out after ",
    Cause.OUT_OF_MEMORY: r"it was ended, because the machine ran out of memory",
    Cause.OUT_OF_DISK: r"it was ended, because it filled the disk",
    Cause.COPY_LOST: r"its scratch copy was deleted",
    Cause.FROZEN_FILE: r"the run changed frozen files: ",
    Cause.NO_SCORE: r"it never (printed|wrote) |.* does not hold (`|anything that `pattern`)",
    Cause.NOT_FINITE: r".*, not a finite number$|stopped early, at \S+ the loss is ",
    Cause.OTHER_UNIT: r"its (score|`.*`) is in ",
    Cause.REQUIRE: r"require: ",
    Cause.PRUNED: r"stopped early, at ",
}


def stored_cause(message: str) -> Cause:
    """Return the cause of a failure that an older format stored. Any other message is the command's own last words."""
    if ENDING.search(message):  # first, since a command's last words may begin like any of ours
        return Cause.EXIT_STATUS
    for cause, pattern in STORED_MESSAGES.items():
        if re.match(pattern, message):
            return cause
    return Cause.EXIT_STATUS


# These messages quote what the command printed.
WITHOUT_QUOTES = {
    Cause.NO_SCORE: "it gave no score",
    Cause.NOT_FINITE: "its score or its loss is not a finite number",
    Cause.OTHER_UNIT: "a figure is in another unit than the baseline's",
}
ENDING = re.compile(r"(exit status \d+|ended by SIG[A-Z]+)\)?(\. A run [^()]*|, in `build`)*$")


def without_output(message: str, cause: Cause) -> str:
    """Return all that may be said of a failure where the command's own words are withheld."""
    if cause is Cause.REQUIRE:
        return re.sub(
            r" is (?![-+\d.e]+, and must(?!.*, and must)).*, and must", " is something else, and must", message
        )
    if cause is not Cause.EXIT_STATUS:
        return WITHOUT_QUOTES.get(cause, message)
    ending = ENDING.search(message)
    name = re.match(r"\w*Error\b", message)
    if not ending:
        return "it failed"
    return f"{name[0]} ({ending[1]})" if name and hasattr(builtins, name[0]) else ending[1]
