"""Tell an agent's failures apart, and read when a limit lifts.

A provider's message is known to be about the provider, so a word in it is enough. The output of a user's own command
may come from a bug in that command, and so hold any word or number. It is read strictly: only whole phrases count.
"""

import re
import time
from contextlib import suppress
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from autoresearch.history.values import Failure, FailureKind
from autoresearch.history.wording import one_line
from autoresearch.scores.quantity import read_duration

NO_CREDIT = re.compile(r"credit balance|insufficient[_ ](quota|credit|balance|funds)|^quota exceeded\. check", re.I)
BAD_KEY = re.compile(
    r"not logged in|/login|unauthori[sz]ed|unauthenticated|(invalid|incorrect|missing).{0,12}api.?key|api key not valid"
    r"|missing environment variable|auth(entication)? method|refresh token|log in again|sign in again",
    re.I,
)
TOO_LARGE = re.compile(r"request too large", re.I)  # OpenAI sends this with status 429, but waiting does not help
TOO_LONG = re.compile(
    r"context.?(length|window|size|limit|overflow)|(prompt|input|message)s? (is |are )?too long|reduce the length"
    r"|too many (input )?tokens|(input|prompt) tokens? (count|limit).{0,40}exceed|maximum (prompt|model) length",
    re.I,
)
AFFORDABLE = re.compile(r"can only afford (\d+)")  # OpenRouter reserves credit for the longest possible reply
SHORTEST_AFFORDABLE = 1000  # tokens; under that the account is as good as empty
NO_MODEL = re.compile(r"model.{0,80}(not found|does not exist|not supported)|model_?not_?found", re.I)
LIMIT = re.compile(
    r"(usage|rate)[_ ]limit|hit your .{0,20}limit|too many requests|resource_exhausted|(?<!disk )quota"
    r"|out of credits|spend cap",  # as Codex says it when the window of a Business plan runs out
    re.I,
)
TRANSIENT = re.compile(
    r"overloaded|high demand|at capacity|unavailable|connect|stream|socket|network|timed? ?out|terminated|fetch failed"
    r"|server.error|internal|ECONN|ENOTFOUND|EAI_AGAIN|incomplete json",
    re.I,
)
STATUS = re.compile(r"""(?:status(?:.?code)?|\bcode|error|http)\W{0,5}([45]\d\d)\b""", re.I)

# The patterns for reading a command's output strictly.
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

EPOCH = re.compile(r"resets?_?at\W{1,6}(\d{10})\b", re.I)
DELAY = re.compile(
    r"(?:retry.?after|retry.?delay|(?:retry|try again|resets?) (?:in|after)|resets_in_seconds)\W{1,6}(\d.*)", re.I
)
CLOCK = re.compile(
    r"(?:resets|try again at)(?: at)? (?:(?P<month>[a-z]{3})[a-z]* (?P<day>\d\d?)\w*,? (?:\d{4},? )?(?:at )?)?"
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d))?\s?(?P<half>[ap])m(?: \((?P<zone>[\w/+-]+)\))?",
    re.I,
)
LONGEST_DELAY = 366 * 86400
SMALLER_PROMPT = (
    "Narrow `edit`, lower `max_tokens`, or raise the model's context or the account's limit of tokens a minute"
)


def classify(
    message: str, status: int | None = None, details: str = "", login: str = "Check the key", strictly: bool = False
) -> Failure:
    """Decide what kind of failure a message tells of, and add the fix to it.

    `details` are headers or a body, which are searched but not shown. `login` is the fix for a refused key. To read
    `strictly`, give a command's last line as the message and all of its output as the details.
    """
    text = message if strictly else f"{message}\n{details}"
    kind, fix = (_strict_kind(message, details), "") if strictly else _kind(text, status or status_in(message), login)
    retry_at = reset_time(text, time.time()) if kind == "limit" else None
    return Failure(kind=kind, message=". ".join(filter(None, [_shown(message), fix])), retry_at=retry_at)


def _kind(text: str, status: int | None, login: str) -> tuple[FailureKind, str]:
    is_a_rate = LIMIT.search(text) or re.search("throttl|please wait", text, re.I)
    if status == 413 or TOO_LARGE.search(text) or (TOO_LONG.search(text) and status != 429 and not is_a_rate):
        return "overflow", SMALLER_PROMPT
    if status == 402 or NO_CREDIT.search(text) or AFFORDABLE.search(text):
        return "fatal", "Add credit to the account, or choose another agent"
    if status == 429 or (not status and LIMIT.search(text)):
        return "limit", ""
    if status and (status >= 500 or status in (408, 409)):
        return "transient", ""
    if status in (401, 403) or BAD_KEY.search(text):
        return "fatal", login
    if status == 404 or NO_MODEL.search(text):
        return "fatal", "Check the model's name (--model) and the endpoint's address"
    if status in (None, 200) and TRANSIENT.search(text):
        return "transient", ""
    return "broken", ""


def _strict_kind(line: str, output: str) -> FailureKind:
    """Classify the failure of a user's command: it is broken, unless its last line names a limit or an outage."""
    if _is_own_bug(line, output) or NO_CREDIT.search(line) or TOO_LARGE.search(line):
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


def _is_own_bug(line: str, output: str) -> bool:
    """Return whether the output shows a bug in the command itself, such as a KeyError or a failed assertion.

    This goes by the type of the last exception in the whole output, since its message may span several lines.
    """
    if line == FAILED_FETCH:
        return False
    exceptions = EXCEPTION.findall(output)
    if exceptions and BUG_EXCEPTION.fullmatch(exceptions[-1]):
        return True
    return bool(FAILED_ASSERTION.search(line))


def affordable_tokens(refusal: str) -> int | None:
    """Return the longest reply to ask for, if the host refused only because a longer one might cost too much."""
    found = AFFORDABLE.search(refusal)
    return int(found[1]) * 9 // 10 if found and int(found[1]) >= SHORTEST_AFFORDABLE else None


def _shown(message: str) -> str:
    return one_line(message, 300).rstrip(".") or "it gave no reason"


def status_in(text: str) -> int | None:
    """Return the last HTTP status that the text names, or None."""
    statuses = STATUS.findall(text)
    return int(statuses[-1]) if statuses else None


def reset_time(text: str, now: float) -> float | None:
    epoch = EPOCH.search(text)
    if epoch:
        return float(epoch[1])
    delay = DELAY.search(text)
    if delay:
        return now + min(read_duration(delay[1])[0], LONGEST_DELAY)
    clock = CLOCK.search(text)
    if clock:
        with suppress(ValueError, LookupError, OSError):
            return _next_time(clock, now)
    return None


def _next_time(clock: re.Match[str], now: float) -> float:
    zone = ZoneInfo(clock["zone"]) if clock["zone"] else None
    present = datetime.fromtimestamp(now, zone)
    hour = int(clock["hour"]) % 12
    if clock["half"].lower() == "p":
        hour += 12
    moment = present.replace(hour=hour, minute=int(clock["minute"] or 0), second=59)  # the text drops the seconds
    if clock["month"]:
        moment = moment.replace(month=time.strptime(clock["month"], "%b").tm_mon, day=int(clock["day"]))
    if moment >= present - timedelta(minutes=10):  # a time just past means that clocks differ, not tomorrow
        return moment.timestamp()
    if clock["month"]:
        return moment.replace(year=moment.year + 1).timestamp()
    return (moment + timedelta(days=1)).timestamp()
