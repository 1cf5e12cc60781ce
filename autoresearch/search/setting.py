"""The base class, types and readers for the search's settings in program.md."""

import difflib
import re
from collections.abc import Iterable
from typing import Annotated, Any, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from autoresearch.history.values import Threshold, ToolName

YES = ("true", "yes", "on")
NO = ("false", "no", "off")
ALL_TOOLS: list[ToolName] = list(get_args(ToolName))


class Setting(BaseModel):
    """An immutable group of settings that refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def nearest(word: str, valid: Iterable[str]) -> str:
    choices = list(valid)
    close = difflib.get_close_matches(word.lower().replace("-", "_"), choices, 1, 0.5)
    if close:
        return f"Did you mean `{close[0]}`?"
    return f"Choose from: {', '.join(choices)}."


def switch(value: Any) -> Any:
    """Read an on/off setting. A key alone, or `true`, turns the feature on with its defaults."""
    if value is None or str(value).lower() in YES:
        return {}
    if str(value).lower() in NO:
        return None
    return value


def _names(value: Any) -> Any:
    if not isinstance(value, str | bool):
        return value
    if str(value).lower() in YES:
        return ["*"]
    if str(value).lower() in NO:
        return None
    return re.split(r"\s*,\s*", str(value))


def _tools(value: Any) -> Any:
    """Read the names of tools from a list or a comma-separated string. `none`, `off` and the like mean no tools."""
    if str(value).lower() in (*NO, "none"):
        return []
    if isinstance(value, str):
        value = value.split(",")
    if not isinstance(value, list):
        return value
    names = [str(name).strip().lower() for name in value]
    for name in names:
        if name not in ALL_TOOLS:
            raise ValueError(f"there is no tool {name!r}. {nearest(name, ALL_TOOLS)}")
    return names


def _threshold(value: Any) -> Any:
    if isinstance(value, Threshold | dict):
        return value
    match = re.fullmatch(r"(\d*\.?\d+(?:e-?\d+)?)\s*(?:x|\*|times)?\s*(?:the )?(noise)?", str(value).strip().lower())
    if not match or (not match[2] and not match[0][-1].isdigit()):
        raise ValueError(f"{value!r} is not a gain. Write it like 0.002, or like `2 noise`.")
    return Threshold(amount=float(match[1]), in_noise=bool(match[2]))


Switch = BeforeValidator(switch)
Names = Annotated[list[str] | None, BeforeValidator(_names)]  # `true` is all of them
Tools = Annotated[list[ToolName], BeforeValidator(_tools)]
Gain = Annotated[Threshold, BeforeValidator(_threshold)]
Count = Annotated[int, Field(ge=1, le=10_000)]
Share = Annotated[float, Field(ge=0, le=1)]
