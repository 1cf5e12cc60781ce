"""Write a program.md for the user's own task."""

from collections.abc import Mapping, Sequence
from typing import Any

import jinja2
import yaml

from autoresearch.history.values import Task


def program_text(keys: Mapping[str, Any], prose: str) -> str:
    """Return the text of a program.md: the keys as front matter, quoted where YAML needs it, and then the prose."""
    return "\n".join(["---", *(as_key(key, value) for key, value in keys.items()), "---", prose])


def as_key(key: str, value: Any) -> str:
    flow_style = None if isinstance(value, list | dict) else False  # None puts a flat list on its key's line
    text: str = yaml.safe_dump({key: value}, default_flow_style=flow_style, allow_unicode=True, width=10**6)
    return text.removesuffix("\n")


def own_prose(task: Task, timing: bool, files: Sequence[str], numbers: Mapping[str, float], goal: str) -> str:
    """Return the prose for a new program.md: a goal, context, rules and ideas to start from.

    `numbers` are what the first run printed. A `goal` of the task's own takes the place of the generic ideas.
    """
    jinja = jinja2.Environment(
        loader=jinja2.PackageLoader("autoresearch.program"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return jinja.get_template("prose.md.j2").render(task=task, timing=timing, files=files, numbers=numbers, goal=goal)
