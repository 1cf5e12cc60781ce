"""Tell a provider's failures apart, and read when a limit lifts."""

import re
import time
from contextlib import suppress
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from autoresearch.history.values import Failure, FailureKind
from autoresearch.history.wording import one_line

NO_CREDIT = re.compile(r"credit balance|insufficient[_ ](quota|credit|balance|funds)|^quota exceeded\. check", re.I)
BAD_KEY = re.compile(
    r"not logged in|/login|unauthori[sz]ed|unauthenticated|(invalid|incorrect|missing).{0,12}api.?key|api key not valid"
    r"|missing environment variable|auth(entication)? method|refresh token|log in again|sign in again",
    re.I,
)
TOO_LARGE = re.compile(r"request too large", re.I)  # OpenAI says so under 429, but no wait helps
NO_MODEL = re.compile(r"model.{0,80}(not found|does not exist|not supported)|model_?not_?found", re.I)
LIMIT = re.compile(
    r"(usage|rate)[_ ]limit|hit your .{0,20}limit|too many requests|resource_exhausted|(?<!disk )quota", re.I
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
    kind: FailureKind = "broken"
    fix = ""
    if status == 402 or NO_CREDIT.search(text):
        kind, fix = "fatal", "Add credit to the account, or choose another agent"
    elif status == 413 or TOO_LARGE.search(text):
        kind, fix = "fatal", "Narrow `edit`, lower `max_tokens`, or raise the account's limit of tokens a minute"
    elif status == 429 or (not status and LIMIT.search(text)):
        kind = "limit"
    elif status and (status >= 500 or status in (408, 409)):
        kind = "transient"
    elif status in (401, 403) or BAD_KEY.search(text):
        kind, fix = "fatal", login
    elif status == 404 or NO_MODEL.search(text):
        kind, fix = "fatal", "Check the model's name (--model) and the endpoint's address"
    elif status in (None, 200) and TRANSIENT.search(text):
        kind = "transient"
    shown = one_line(message, 300).rstrip(".") or "it gave no reason"
    retry_at = reset_time(text, time.time()) if kind == "limit" else None
    return Failure(kind=kind, message=f"{shown}. {fix}" if fix else shown, retry_at=retry_at)


def telling_line(errors: str) -> str:
    """Of a program's error output, in which warnings come before the cause and a stack trace after it."""
    lines = [line for line in errors.splitlines() if line.strip() and not STACK_FRAME.match(line)]
    telling = [line for line in lines if ERROR_LINE.match(line)] or lines
    return one_line(telling[-1], 600) if telling else ""


def status_in(text: str) -> int | None:
    """The last HTTP status that the text names."""
    return next(map(int, reversed(STATUS.findall(text))), None)


def reset_time(text: str, now: float) -> float | None:
    if epoch := EPOCH.search(text):
        return float(epoch[1])
    if delay := DELAY.search(text):
        seconds, position = 0.0, 0
        while part := DELAY_PART.match(delay[1], position):
            seconds, position = seconds + float(part[1]) * UNIT_SECONDS[part[2]], part.end()
        return now + min(seconds, LONGEST_DELAY)
    if clock := CLOCK.search(text):
        with suppress(ValueError, LookupError, OSError):
            return _next_time(clock, now)
    return None


def _next_time(clock: re.Match[str], now: float) -> float:
    present = datetime.fromtimestamp(now, ZoneInfo(clock["zone"]) if clock["zone"] else None)
    hour = int(clock["hour"]) % 12 + (12 if clock["half"].lower() == "p" else 0)
    moment = present.replace(hour=hour, minute=int(clock["minute"] or 0), second=59)  # the text drops the seconds
    if clock["month"]:
        moment = moment.replace(month=time.strptime(clock["month"], "%b").tm_mon, day=int(clock["day"]))
    if moment < present - timedelta(minutes=10):  # a time just past is a slow clock, not tomorrow
        moment = moment.replace(year=moment.year + 1) if clock["month"] else moment + timedelta(days=1)
    return moment.timestamp()
