"""Tell a provider's failures apart, and read when a limit lifts."""

import re
import time
from contextlib import suppress
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from autoresearch.history.values import Failure
from autoresearch.history.wording import one_line

NO_CREDIT = re.compile(r"credit balance|insufficient[_ ](quota|credit|balance|funds)|^quota exceeded\. check", re.I)
BAD_KEY = re.compile(
    r"not logged in|/login|unauthori[sz]ed|unauthenticated|(invalid|incorrect|missing).{0,12}api.?key|api key not valid"
    r"|missing environment variable|auth(entication)? method|refresh token|log in again|sign in again",
    re.I,
)
TOO_LARGE = re.compile(r"request too large", re.I)  # OpenAI says so under 429, but no wait helps
TOO_LONG = re.compile(
    r"context.?(length|window|size|limit|overflow)|(prompt|input|message)s? (is |are )?too long|reduce the length"
    r"|too many (input )?tokens|(input|prompt) tokens? (count|limit).{0,40}exceed|maximum (prompt|model) length",
    re.I,
)
AFFORDABLE = re.compile(r"can only afford (\d+)")  # as OpenRouter says it, which reserves the longest possible reply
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
STACK_FRAME = re.compile(r"\s+at |\s*[\^}\]]+,?\s*$|Node\.js v")
ERROR_LINE = re.compile(r"(?!\s).{0,80}(error|exception)", re.I)

EPOCH = re.compile(r"resets?_?at\W{1,6}(\d{10})\b", re.I)
DELAY = re.compile(
    r"(?:retry.?after|retry.?delay|(?:retry|try again|resets?) (?:in|after)|resets_in_seconds)\W{1,6}(\d.*)", re.I
)
DELAY_PART = re.compile(r"[\s,]*(?:and )?(\d+(?:\.\d+)?) ?(ms|d|h|m|s|)[a-z]*")
CLOCK = re.compile(
    r"(?:resets|try again at)(?: at)? (?:(?P<month>[a-z]{3})[a-z]* (?P<day>\d\d?)\w*,? (?:\d{4},? )?(?:at )?)?"
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d))?\s?(?P<half>[ap])m(?: \((?P<zone>[\w/+-]+)\))?",
    re.I,
)
UNIT_SECONDS = {"ms": 0.001, "s": 1, "": 1, "m": 60, "h": 3600, "d": 86400}
LONGEST_DELAY = 366 * 86400


def classify(message: str, status: int | None = None, details: str = "", login: str = "Check the key") -> Failure:
    """`details` are headers or a body, to be searched but not shown. `login` is the fix for a refused key."""
    text = f"{message}\n{details}"
    status = status or status_in(message)
    is_a_rate = LIMIT.search(text) or re.search("throttl|please wait", text, re.I)
    if status == 413 or TOO_LARGE.search(text) or (TOO_LONG.search(text) and status != 429 and not is_a_rate):
        fix = (
            "Narrow `edit`, lower `max_tokens`, or raise the model's context or the account's limit of tokens a minute"
        )
        return Failure(kind="overflow", message=f"{_shown(message)}. {fix}")
    if status == 402 or NO_CREDIT.search(text) or AFFORDABLE.search(text):
        return _fatal(message, "Add credit to the account, or choose another agent")
    if status == 429 or (not status and LIMIT.search(text)):
        return Failure(kind="limit", message=_shown(message), retry_at=reset_time(text, time.time()))
    if status and (status >= 500 or status in (408, 409)):
        return Failure(kind="transient", message=_shown(message))
    if status in (401, 403) or BAD_KEY.search(text):
        return _fatal(message, login)
    if status == 404 or NO_MODEL.search(text):
        return _fatal(message, "Check the model's name (--model) and the endpoint's address")
    if status in (None, 200) and TRANSIENT.search(text):
        return Failure(kind="transient", message=_shown(message))
    return Failure(kind="broken", message=_shown(message))


def affordable_tokens(refusal: str) -> int | None:
    """The longest reply to ask for, if a host has refused only because a longer one might cost too much."""
    found = AFFORDABLE.search(refusal)
    return int(found[1]) * 9 // 10 if found and int(found[1]) >= SHORTEST_AFFORDABLE else None


def _fatal(message: str, fix: str) -> Failure:
    return Failure(kind="fatal", message=f"{_shown(message)}. {fix}")


def _shown(message: str) -> str:
    return one_line(message, 300).rstrip(".") or "it gave no reason"


def telling_line(errors: str) -> str:
    """Of a program's error output, in which warnings come before the cause and a stack trace after it."""
    lines = [line for line in errors.splitlines() if line.strip() and not STACK_FRAME.match(line)]
    telling = [line for line in lines if ERROR_LINE.match(line)] or lines
    return one_line(telling[-1], 600) if telling else ""


def status_in(text: str) -> int | None:
    """The last HTTP status that the text names."""
    statuses = STATUS.findall(text)
    return int(statuses[-1]) if statuses else None


def reset_time(text: str, now: float) -> float | None:
    epoch = EPOCH.search(text)
    if epoch:
        return float(epoch[1])
    delay = DELAY.search(text)
    if delay:
        return now + min(_seconds(delay[1]), LONGEST_DELAY)
    clock = CLOCK.search(text)
    if clock:
        with suppress(ValueError, LookupError, OSError):
            return _next_time(clock, now)
    return None


def _seconds(delay: str) -> float:
    """Of a text that begins like `2 hours 5 minutes` or `1m30.5s`."""
    seconds = 0.0
    position = 0
    while part := DELAY_PART.match(delay, position):
        seconds += float(part[1]) * UNIT_SECONDS[part[2]]
        position = part.end()
    return seconds


def _next_time(clock: re.Match[str], now: float) -> float:
    zone = ZoneInfo(clock["zone"]) if clock["zone"] else None
    present = datetime.fromtimestamp(now, zone)
    hour = int(clock["hour"]) % 12
    if clock["half"].lower() == "p":
        hour += 12
    moment = present.replace(hour=hour, minute=int(clock["minute"] or 0), second=59)  # the text drops the seconds
    if clock["month"]:
        moment = moment.replace(month=time.strptime(clock["month"], "%b").tm_mon, day=int(clock["day"]))
    if moment >= present - timedelta(minutes=10):  # a time just past is a slow clock, not tomorrow
        return moment.timestamp()
    if clock["month"]:
        return moment.replace(year=moment.year + 1).timestamp()
    return (moment + timedelta(days=1)).timestamp()
