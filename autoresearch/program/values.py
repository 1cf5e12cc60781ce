"""Reads values as people write them. Each reader raises a ValueError that says what to write instead."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import time
from pathlib import PurePosixPath
from typing import Any, TypeVar

from autoresearch.errors import SetupError
from autoresearch.scores.quantity import Quantity, read_duration, read_whole
from autoresearch.search.setting import NO, YES, nearest

Value = TypeVar("Value")


def read_flag(name: str, read: Callable[[str], Value], text: str) -> Value:
    try:
        return read(text)
    except ValueError as error:
        raise SetupError(f"--{name}: {error}") from error


def one_of(meanings: Mapping[str, Any], shown: Iterable[str] = ()) -> Callable[[Any], Any]:
    def read(value: Any) -> Any:
        word = str(value).strip().lower()
        if word not in meanings:
            raise ValueError(f"{value!r} is not known. {nearest(word, shown or meanings)}")
        return meanings[word]

    return read


def duration(value: Any) -> float:
    """Read a length of time, and return it in seconds. A bare number means seconds."""
    seconds, rest = read_duration(str(value).strip())
    if not rest and 0 < seconds < 1e8:
        return seconds
    raise ValueError(f"{value!r} is not a length of time. Write it like 90s, 10m, 8h or 1h30m.")


def length_of_a_session(value: Any) -> float:
    """Read a duration that must have a unit. Whoever writes 8 means hours, and would get a session of eight seconds."""
    text = str(value).strip()
    if re.fullmatch(r"[\d.]+", text):
        raise ValueError(f"{value!r} has no unit. Write it like {text}h or {text}m.")
    return duration(value)


def clock_time(value: Any) -> time:
    match = re.fullmatch(r"(\d\d?)(?:[:.](\d\d)(?::(\d\d))?)?\s*(?:([ap])\.?m\.?)?", str(value).strip().lower())
    if match and (match[2] or match[4]):
        hour, minute, second = (int(part or 0) for part in match.groups()[:3])
        half = match[4]  # "a", "p" or None
        is_valid = minute < 60 and second < 60
        if half:
            is_valid = is_valid and 1 <= hour <= 12
            hour %= 12
        if half == "p":
            hour += 12
        if is_valid and hour < 24:
            return time(hour, minute, second)
    raise ValueError(f"{value!r} is not a time of day. Write it like 07:00 or 7am.")


def dollars(value: Any) -> str:
    return str(value).strip().removeprefix("$")


def score(value: Any) -> Quantity:
    quantity = read_whole(str(value).strip())
    if not quantity or not math.isfinite(quantity.value):
        raise ValueError(f"{value!r} is not a score. Write it like 0.95 or 40ms.")
    return quantity


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | dict) else value


def inside(path: str) -> str:
    if path.startswith(("/", "~", "$")) or ".." in PurePosixPath(path).parts:
        raise ValueError(f"{path!r} is outside the workspace. Give a path from the folder of program.md.")
    return str(PurePosixPath(path))


def variables(value: Any) -> Any:
    """Turn `env` into a mapping. It may be written as one, or as a list of `NAME` and `NAME=value`."""
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        return value
    mapping = {}
    for item in items:
        name, equals, text = item.partition("=")
        mapping[name] = text if equals else None
    return mapping


def memory(value: Any) -> Any:
    """Read `memory`, which is on, off, or a list of the places to import from."""
    word = str(value).lower()
    if word in YES + NO:
        return word in YES
    return as_list(value)


def log_name(path: str) -> str:
    if path == "." or path.endswith((".md", ".py")):
        raise ValueError(f"rows would be appended to {path!r}. Name a file such as results.tsv.")
    return path
