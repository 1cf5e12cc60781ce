"""Finds a rank's own error in what `torchrun` prints, whose report of a failure is longer than the tail of a log."""

import re

from autoresearch.process.log import SHOWN_LINES, TAIL_LINES, Log

REPORT_BEGINS = re.compile(r".*\] (failed \(exitcode: -?\d+\) local_rank: \d+)")
OF_THE_LAUNCHER = re.compile(r"[WE]\d{4} [\d:.]+ \d+ \S*torch/distributed/elastic/")
RANK = re.compile(r"\[rank\d+\]: ?")


def tail_of(log: Log) -> str:
    """The output of any other command is left as it is."""
    lines = log.tail(TAIL_LINES).splitlines()
    for index, line in enumerate(lines):
        if report := REPORT_BEGINS.match(line):
            own = [*_of_the_first_to_fail(lines[:index]), f"torchrun: {report[1]}"]
            return "\n".join(own[-SHOWN_LINES:])
    return log.tail()


def _of_the_first_to_fail(lines: list[str]) -> list[str]:
    """The other ranks then fail too, but only because their peer is gone."""
    ranks = [rank[0] for line in lines if (rank := RANK.match(line)) and "Traceback" in line]
    first = ranks[0] if ranks else ""
    own = [line.removeprefix(first) for line in lines if line.startswith(first) or not RANK.match(line)]
    return [line for line in own if not OF_THE_LAUNCHER.match(line)]
