"""Read what a failed program has printed: the line that gives the cause, and whether it was denied a file."""

import re

DENIED = re.compile(r"permission ?denied|EACCES|AccessDenied|read-only file system|invalid cross-device link", re.I)
STACK_FRAME = re.compile(r"\s+at |\s*[\^}\]]+,?\s*$|Node\.js v")
NAMES_THE_CAUSE = re.compile(
    r"Refused by|[\w.]*(Error|Exception)\b|fatal\b|\S+:\d+(:\d+)?: (fatal )?error|\S+\.go:\d+:"
    r"|panic:|thread .* panicked at|\s+\w+Error( \[\w+\])?:|\s+\S+_test\.go:\d+:",  # test runners indent theirs
    re.I,
)
MENTIONS_AN_ERROR = re.compile(r"(?!\s).{0,80}(error|exception)\b(?![=/])", re.I)


def telling_line(output: str) -> str:
    """Return the line that best says why a program failed. Warnings come before it, and a stack trace after it."""
    lines = [line for line in output.splitlines() if line.strip() and not STACK_FRAME.match(line)]
    for pattern in (NAMES_THE_CAUSE, MENTIONS_AN_ERROR):
        if matching := list(filter(pattern.match, lines)):
            return matching[-1]
    return lines[-1] if lines else ""
