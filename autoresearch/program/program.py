"""Read program.md, with the command line's flags laid over it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from autoresearch.agents.agent import Options
from autoresearch.errors import SetupError
from autoresearch.program import upstream
from autoresearch.program.front_matter import LARGEST_BYTES, Document, LineError, split
from autoresearch.program.settings import Settings, agent_name
from autoresearch.record.results import decode
from autoresearch.record.workspace import PROGRAM
from autoresearch.search.setting import nearest

Flags = Mapping[str, str]  # by their names in program.md, and `model` and `agent_command`

EXAMPLES = {"edit": "[train.py]", "run": "python train.py", "metric": "loss", "direction": "minimize"}


@dataclass(frozen=True)
class Program:
    settings: Settings
    prose: str
    has_front_matter: bool
    text: str = field(compare=False)


def load(path: Path, flags: Flags | None = None) -> Program:
    document = read(path)
    return validate(document, upstream.keys(path) if document.keys is None else document.keys, flags or {}, path.parent)


def read(path: Path) -> Document:
    if path.stat().st_size > LARGEST_BYTES:
        raise SetupError(f"{path.name} is over {LARGEST_BYTES // 10**6} MB, and goes into every prompt. Shorten it.")
    try:
        text = decode(path.read_bytes())
        return replace(split(text), text=text)
    except LineError as error:
        raise SetupError(f"{path.name}, {error}.") from error


def validate(
    document: Document, keys: Mapping[str, Any], flags: Mapping[str, Any], root: Path | None = None
) -> Program:
    known = [details.alias or name for name, details in Settings.model_fields.items()]
    keys = {key: value for key, value in keys.items() if value is not None or key not in known}
    overrides = {key: value for key, value in flags.items() if key in known and key != "agent"}
    try:
        settings = Settings.model_validate(keys | overrides, context=root)
    except ValidationError as error:
        # A mistyped key also leaves the right one missing, and the typing is the cause.
        first = min(error.errors(), key=lambda details: details["type"] == "missing")
        if first["loc"][0] in overrides:
            raise SetupError(f"--{str(first['loc'][0]).replace('_', '-')}: {_problem(first)}") from error
        raise SetupError(f"{PROGRAM}{_explain(first, document, known)}") from error
    return Program(
        settings.model_copy(update={"agent": flagged_agents(settings.agent, flags)}),
        document.prose,
        document.keys is not None,
        document.text,
    )


def flagged_agents(written: list[Options], flags: Flags) -> list[Options]:
    """An agent that a flag names keeps the options that program.md gives it."""
    agents, update = written, {}
    if "agent_command" in flags:
        name, update = "command", {"command": flags["agent_command"]}
    elif "agent" in flags:
        try:
            name = agent_name(flags["agent"])
        except ValueError as error:
            raise SetupError(f"--agent: {error}") from error
    else:
        name = None
    if name:
        agents = [next((options for options in written if options.name == name), Options(name=name))]
    if "model" in flags:
        update["model"] = flags["model"]
    first = agents[0].model_copy(update=update)
    if first.name == "command" and not (first.command or "").strip():
        raise SetupError("Give the agent's command with --agent-command CMD.")
    return [first, *agents[1:]]


def _explain(details: ErrorDetails, document: Document, known: list[str]) -> str:
    place, key = details["loc"], str(details["loc"][-1])
    if place[1:2] == (0,) and place[:2] not in document.lines:  # a single entry, written without its list
        place = (place[0], *place[2:])
    line = f", line {document.line_of(place)}"
    if details["type"] == "missing" and len(place) == 1:
        return f": the key `{key}` is missing. Add a line like `{key}: {EXAMPLES[key]}`."
    if details["type"] == "extra_forbidden":
        return f"{line}: unknown key `{key}`. {nearest(key, known if len(place) == 1 else _keys_beside(place))}"
    return f"{line}: `{'.'.join(part for part in place if isinstance(part, str))}`: {_problem(details)}"


def _keys_beside(place: tuple[int | str, ...]) -> list[str]:
    models: list[type[BaseModel]] = [Settings]
    for part in place[:-1]:
        annotations = [model.model_fields[str(part)].annotation for model in models if part in model.model_fields]
        models = [inner for annotation in annotations for inner in _models_in(annotation)] or models
    return list(dict.fromkeys(name for model in models for name in model.model_fields))


def _models_in(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation, *annotation.__subclasses__()]
    return [model for argument in get_args(annotation) for model in _models_in(argument)]


def _problem(details: ErrorDetails) -> str:
    if details["type"] == "value_error":
        return details["msg"].removeprefix("Value error, ")
    if details["type"] == "missing":
        return "this is missing."
    return f"{details['msg'].replace('Input', 'it', 1).partition(', ')[0]}, not {str(details['input'])[:60]!r}."
