"""Read program.md, with the command line's flags laid over it."""

import re
from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from autoresearch.agents.agent import Options
from autoresearch.errors import SetupError
from autoresearch.process.secrets import ISSUED_KEY, declare_secret
from autoresearch.program import upstream
from autoresearch.program.front_matter import LARGEST_BYTES, Document, LineError, split
from autoresearch.program.settings import Settings, agent_name
from autoresearch.program.values import read_flag
from autoresearch.record.results import Results
from autoresearch.record.workspace import PROGRAM
from autoresearch.search.setting import nearest
from autoresearch.text import decode

Flags = Mapping[str, str]  # by their names in program.md, and `model` and `agent_command`

KEYS = [details.alias or name for name, details in Settings.model_fields.items()]
EXAMPLES = {"edit": "[train.py]", "run": "python train.py", "metric": "loss", "direction": "minimize"}
SHAPES = {  # for a value that is not even of the right kind
    "require": 'require: {correct: PASS, size: "<110%", accuracy: ">=0.9"}',
    "also": "also: {size: minimize}",
    "build": "build: cmake -B build && make -C build",
    "notify": "notify: [mail me@example.org, $SLACK_URL]",
}
UNDECIDED = EXAMPLES | {"metric": "the score"}


@dataclass(frozen=True)
class Program:
    """A validated program.md: settings for the runner, and prose for the agent."""

    settings: Settings
    prose: str
    has_front_matter: bool
    text: str = field(compare=False)


def load(path: Path, flags: Flags | None = None) -> Program:
    document = read(path)
    keys = document.keys
    if keys is None:
        keys = upstream.keys(path)
    if any(re.search(r"\d", key) for key in re.findall(ISSUED_KEY, document.prose)):
        raise SetupError(f"{path.name} seems to hold a key, and goes into every prompt. Export the key instead.")
    program = validate(document, keys, flags or {}, path.parent)
    settings = program.settings
    declare_secret(settings.notify)
    if not keys.get("results") and Results(path.with_name(settings.results)).is_foreign(settings.metric):
        return replace(program, settings=settings.model_copy(update={"results": upstream.OTHER_LOG}))
    return program


def read(path: Path) -> Document:
    if path.stat().st_size > LARGEST_BYTES:
        raise SetupError(f"{path.name} is over {LARGEST_BYTES // 10**6} MB, and goes into every prompt. Shorten it.")
    try:
        return split(decode(path.read_bytes()))
    except LineError as error:
        raise SetupError(f"{path.name}, {error}.") from error


def validate(
    document: Document, keys: Mapping[str, Any], flags: Mapping[str, Any], root: Path | None = None
) -> Program:
    keys = {key: value for key, value in keys.items() if value is not None or key not in KEYS}
    overrides = {key: value for key, value in flags.items() if key in KEYS and key != "agent"}
    try:
        settings = Settings.model_validate(keys | overrides, context=root)
    except ValidationError as error:
        # A mistyped key also leaves the right one missing, and the typing is the cause.
        first = min(error.errors(), key=lambda details: details["type"] == "missing")
        raise SetupError(_explain(first, document, overrides)) from error
    settings = settings.model_copy(update={"agent": flagged_agents(settings.agent, flags)})
    return Program(settings, document.prose, document.keys is not None, document.text)


def from_flags(flags: Mapping[str, Any], root: Path | None = None) -> Settings:
    """Return settings from the flags alone, for when there is no program.md. An error names the flag at fault."""
    return validate(Document(""), UNDECIDED, flags, root).settings


def flagged_agents(agents: list[Options], flags: Flags) -> list[Options]:
    """Return the agents with the flags applied. An agent that a flag names keeps its options from program.md."""
    name = None
    update = {}
    if "model" in flags:
        update["model"] = flags["model"]
    if "agent_command" in flags:
        name = "command"
        update["command"] = flags["agent_command"]
    elif "agent" in flags:
        name = read_flag("agent", agent_name, flags["agent"])
    if name:
        agents = [next((options for options in agents if options.name == name), Options(name=name))]
    first = agents[0].model_copy(update=update)
    if first.name == "command" and not (first.command or "").strip():
        raise SetupError("Give the agent's command with --agent-command CMD.")
    return [first, *agents[1:]]


def _explain(details: ErrorDetails, document: Document, flags: Container[str]) -> str:
    place = details["loc"]
    key = str(place[-1])
    if place[1:2] == (0,) and place[:2] not in document.lines:  # a single entry, written without its list
        place = (place[0], *place[2:])
    if details["type"] == "missing" and len(place) == 1:
        return f"{PROGRAM}: the key `{key}` is missing. Add a line like `{key}: {EXAMPLES[key]}`."
    names = [part for part in place if isinstance(part, str)]
    where = f"{PROGRAM}, line {document.line_of(place)}"
    if names and names[0] in flags:
        where = f"--{names.pop(0).replace('_', '-')}"
    if details["type"] == "extra_forbidden":
        known = KEYS if len(place) == 1 else _keys_beside(place)
        return f"{where}: unknown key `{key}`. {nearest(key, known)}"
    if names and names[0] in SHAPES and (details["type"] != "value_error" or details["input"] is None):
        return f"{where}: write `{names[0]}` like `{SHAPES[names[0]]}`."
    if names:
        where += f": `{'.'.join(names)}`"
    return f"{where}: {_problem(details)}"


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
    expected = details["msg"].replace("Input", "it", 1).partition(", ")[0]
    given = str(details["input"])[:60]
    return f"{expected}, not {given!r}."
