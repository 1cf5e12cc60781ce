"""How many tests a test runner says that it passed and skipped."""

import re

from autoresearch.history.values import Tally

# As pytest, unittest, cargo, go, jest, mocha, node, Maven and CTest print them. A line without a number is one test.
PASSED = re.compile(
    r"\b(\d+) pass(?:ed|ing)\b|^(?:#|\u2139) pass +(\d+)|^Ran (\d+) test|Tests run: (\d+)|failed out of (\d+)"
    r"|^ *--- PASS",
    re.M,
)
SKIPPED = re.compile(
    r"\b(\d+) (?:skipped|ignored|pending|xfailed)\b|\bskipped=(\d+)|^(?:#|\u2139) skip(?:ped)? +(\d+)|Skipped: (\d+)"
    r"|^ *--- SKIP|\(Skipped\)$",
    re.M,
)
WORDS = ("pass", "PASS", "Ran ", "Tests run", "skipped", "SKIP")  # to spare other output the search


def read_tally(output: str) -> Tally | None:
    if not any(word in output for word in WORDS):
        return None
    tally = Tally(passed=_total(PASSED, output), skipped=_total(SKIPPED, output))
    return tally if tally.passed or tally.skipped else None


def _total(pattern: re.Pattern[str], output: str) -> int:
    return sum(int(match[match.lastindex][:12]) if match.lastindex else 1 for match in pattern.finditer(output))
