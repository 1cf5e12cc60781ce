"""Cache facts about the machine for the length of one command, since a Python program may give many commands."""

import functools
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")

_resets: list[Callable[[], None]] = []


def cached(function: Callable[..., Result]) -> Callable[..., Result]:
    wrapper = functools.cache(function)
    _resets.append(wrapper.cache_clear)
    return wrapper


def forget() -> None:
    for reset in _resets:
        reset()
