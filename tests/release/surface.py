"""What the installed package offers its users, as plain names.

Run with a release's interpreter, this prints the contents of that release's names-N.json.
"""

import ast
import dataclasses
import json
import re
import typing
from pathlib import Path

import typer.main
from pydantic import BaseModel

import autoresearch
from autoresearch.cli import app
from autoresearch.history.events import Event
from autoresearch.program.settings import Settings
from autoresearch.program.systems import preset_names
from autoresearch.report.comparison import Comparison
from autoresearch.report.suite import Suite
from autoresearch.report.summary import Summary
from autoresearch.search.policies import Policy, policies


def fields_of(kind):
    if not isinstance(kind, type):
        return {}
    if issubclass(kind, BaseModel):
        return {field.alias or name: field.annotation for name, field in kind.model_fields.items()}
    if dataclasses.is_dataclass(kind):
        hints = typing.get_type_hints(kind)
        return {field.name: hints[field.name] for field in dataclasses.fields(kind)}
    return {}


def outline(kind, path, found):
    """For each place in a type, add its fields, or else the literals that it takes."""
    if typing.get_origin(kind) is typing.Literal:
        found.setdefault(path, []).extend(typing.get_args(kind))
    elif typing.get_origin(kind):
        for argument in typing.get_args(kind):
            outline(argument, path, found)
    elif hasattr(kind, "__members__"):
        found.setdefault(path, []).extend(member.value for member in kind)
    elif kind is not Policy:
        for name, field_type in fields_of(kind).items():
            found.setdefault(path, []).append(name)
            outline(field_type, f"{path}.{name}", found)


def flags_of(command):
    """An argument's name is never typed, so only its place counts."""
    flags = []
    arguments = 0
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            arguments += 1
            flags.append(f"ARGUMENT-{arguments}")
        else:
            flags += parameter.opts + parameter.secondary_opts
    return flags


def variables():
    """Only a string that is the name itself can read or set a variable. One in a comment or a message cannot."""
    trees = [ast.parse(path.read_text()) for path in Path(autoresearch.__file__).parent.rglob("*.py")]
    strings = {node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    return sorted(name for name in strings if isinstance(name, str) and re.fullmatch(r"AUTORESEARCH_[A-Z_]+", name))


def surface():
    main = typer.main.get_command(app)
    found = {"autoresearch": [*flags_of(main), *main.commands], "variables": variables(), "presets": preset_names()}
    for name, command in main.commands.items():
        found[f"autoresearch {name}"] = flags_of(command)

    outline(Settings, "program.md", found)
    found["policies"] = sorted(policies())
    for name, policy in policies().items():
        outline(policy, f"policy {name}", found)

    printed = {name: kind for name, kind in fields_of(Summary).items() if name != "entries"}
    found["report --json"] = list(printed)
    for name, kind in printed.items():
        outline(kind, f"report --json.{name}", found)
    outline(Comparison, "compare --json", found)
    outline(Suite, "compare --suite --json", found)

    for event in typing.get_args(Event):
        outline(event, f"event {event.model_fields['type'].default}", found)
    return found


if __name__ == "__main__":
    places = surface().items()
    print(json.dumps({place: ", ".join(names) for place, names in places if names}, indent=1))
