"""Whether a user's agent command failed of a limit, of an outage, or of its own bug.

A bug's message may hold any word or number. So statuses and exception types come first, and only whole phrases count.
"""

import re

from autoresearch.agents.failures import NO_CREDIT, TOO_LARGE
from autoresearch.history.values import FailureKind

NAMED_STATUS = re.compile(
    r"\b(?:HTTP(?:/[\d.]+| ?Error| status)?|API Error|returned error|(?<!exit )status(?:.?code)?)\W{1,3}([45]\d\d)\b"
    r"|\berror (?:code: )?([45]\d\d)(?:$|:| -)"
    r"|\b([45]\d\d)\W{1,3}(?:Client Error|(?:Internal )?Server Error|Bad Gateway|Gateway Time-?out|Too Many Requests"
    r"|Service Unavailable|(?-i:UNAVAILABLE|RESOURCE_EXHAUSTED))",
    re.I,
)
OUTAGE_STATUSES = (408, 500, 502, 503, 504, 520, 521, 522, 523, 524, 529)

EXCEPTION = re.compile(r"^(?:Uncaught )?(?:\w+\.)*(\w*(?:Error|Exception|Timeout|Disconnected))\b", re.M)
BUG_EXCEPTION = re.compile(
    r"(Assertion|Attribute|FileNotFound|Import|Indentation|Index|JSONDecode|Key|Lookup|ModuleNotFound|Name|Overflow"
    r"|NotImplemented|Permission|Range|Recursion|Reference|Syntax|Type|UnboundLocal|Unicode\w*|Value|ZeroDivision)Error"
)
LIMIT_EXCEPTION = re.compile(r"(Rate|Usage)Limit(Exceeded)?(Error|Exception)|ThrottlingException")
OUTAGE_EXCEPTION = re.compile(
    r"(API)?Connect(ion)?(Aborted|Refused|Reset)?Error|APITimeoutError|(Connect|Read)Timeout(Error)?|RemoteDisconnected"
    r"|(InternalServer|Overloaded|RemoteProtocol|ServiceUnavailable)Error"
)

FAILED_ASSERTION = re.compile(r"\bassert(ion)?\b", re.I)
FAILED_FETCH = "TypeError: fetch failed"  # Node's error for any connection that fails
LIMIT_PHRASE = re.compile(
    r"\b(rate|usage) limit (was |has been )?(exceeded|reached|hit)\b|(^|: )(rate|usage) limit($|[.,:;])"
    r"|\b(hit|reached|exceeded) (your|the|a) [\w -]{0,20}(rate|usage) limit|\bhit your [\w -]{0,20}limit"
    r"|\brate[ -]limited\b|\brate_limit_(error|exceeded)\b|too many requests"
    r"|(?<!disk )quota exceeded|exceeded your (current )?quota",
    re.I,
)
OUTAGE_PHRASE = re.compile(
    r"\bconnection (refused|reset|aborted|timed out|error)\b|(request|read operation) timed out"
    r"|(could not|couldn't|failed to|unable to) (connect to|resolve host)|network is unreachable|no route to host"
    r"|failure in name resolution|name or service not known|nodename nor servname"
    r"|\b(ECONNREFUSED|ECONNRESET|ETIMEDOUT|ENOTFOUND|EAI_AGAIN)\b|socket hang up|fetch failed|stream disconnected"
    r"|service unavailable|overloaded_error|(^|: | is )overloaded($|[.,:;])",
    re.I,
)


def kind_of_command_failure(output: str) -> FailureKind:
    """A user's command is broken, unless its last line clearly names a limit or an outage."""
    line = last_line(output)
    if _is_own_bug(output) or NO_CREDIT.search(line) or TOO_LARGE.search(line):
        return "broken"
    named = NAMED_STATUS.search(line)
    if named:
        status = int(named[1] or named[2] or named[3])
        if status == 429:
            return "limit"
        return "transient" if status in OUTAGE_STATUSES else "broken"
    exception = EXCEPTION.match(line)
    if exception and LIMIT_EXCEPTION.fullmatch(exception[1]):
        return "limit"
    if exception and OUTAGE_EXCEPTION.fullmatch(exception[1]):
        return "transient"
    if LIMIT_PHRASE.search(line):
        return "limit"
    if OUTAGE_PHRASE.search(line):
        return "transient"
    return "broken"


def _is_own_bug(output: str) -> bool:
    """By the type of the last exception, whose message may go on over several lines."""
    line = last_line(output)
    if line == FAILED_FETCH:
        return False
    exceptions = EXCEPTION.findall(output)
    if exceptions and BUG_EXCEPTION.fullmatch(exceptions[-1]):
        return True
    return bool(FAILED_ASSERTION.search(line))


def last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2]
