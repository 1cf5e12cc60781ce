"""The keys for a task that is laid out for OpenEvolve or ShinkaEvolve."""

import ast
import json
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import yaml
from pydantic import AliasChoices, AliasPath, BaseModel, Field, JsonValue, ValidationError

from autoresearch.commands.init.build_tools import Keys
from autoresearch.edits.regions import split_regions
from autoresearch.errors import SetupError
from autoresearch.history.wording import one_line
from autoresearch.program import upstream
from autoresearch.text import decode

ADAPTER = Path(__file__).with_name("templates") / "run_evaluator.py"


@dataclass(frozen=True)
class Layout:
    """Another tool's task, in our terms."""

    description: str
    keys: Keys
    files: dict[str, bytes]  # to add to the folder
    goal: str


class OpenEvolveConfig(BaseModel):
    """What bears on the task in OpenEvolve's config.yaml, with its defaults. The rest steers its own search."""

    system_message: str | None = Field(
        None, validation_alias=AliasChoices(AliasPath("prompt", "system_message"), AliasPath("llm", "system_message"))
    )
    template_dir: str | None = Field(None, validation_alias=AliasPath("prompt", "template_dir"))
    timeout: float = Field(300, gt=0, lt=1e7, validation_alias=AliasPath("evaluator", "timeout"))
    arguments: dict[str, JsonValue] | None = Field(None, validation_alias=AliasPath("evaluator", "evaluator_args"))
    has_llm_feedback: bool = Field(False, validation_alias=AliasPath("evaluator", "use_llm_feedback"))
    has_cascade: bool = Field(True, validation_alias=AliasPath("evaluator", "cascade_evaluation"))
    thresholds: list[float] = Field([0.5, 0.75], validation_alias=AliasPath("evaluator", "cascade_thresholds"))
    features: list[str] = Field(
        ["complexity", "diversity"], validation_alias=AliasPath("database", "feature_dimensions")
    )


def find(root: Path) -> Layout | None:
    evaluator = root / "evaluator.py"
    if evaluator.is_file() and (program := _initial(root, "initial_program")):
        return _openevolve(evaluator, program)
    evaluator = root / "evaluate.py"
    if evaluator.is_file() and "results_dir" in _text(evaluator) and (program := _initial(root, "initial")):
        return _shinka(evaluator, program)
    return None


def _initial(root: Path, stem: str) -> Path | None:
    programs = sorted(path for path in root.glob(f"{stem}.*") if path.is_file() and path.stem == stem)
    if len(programs) > 1:
        names = " and ".join(path.name for path in programs)
        raise SetupError(f"{names} could each be the initial program. Move all but one away, or give --edit and --run.")
    return programs[0] if programs else None


def _openevolve(evaluator: Path, program: Path) -> Layout:
    root = evaluator.parent
    configs = sorted(root.glob("config*.y*ml"), key=lambda path: (path.stem != "config", path.name))
    config = _read_config(configs[0]) if configs else OpenEvolveConfig.model_validate({})
    text = _text(evaluator)
    options = []
    stages = 1
    if config.has_cascade and "evaluate_stage1" in text:
        stages = min(len(set(re.findall("evaluate_stage[123]", text))), len(config.thresholds) + 1)
        options += ["--cascade", *map(str, config.thresholds[: stages - 1])]
    if features := [name for name in config.features if re.search(f"[\"']{re.escape(name)}[\"']", text)]:
        options += ["--features", *features]
    if config.arguments:
        options += ["--arguments", json.dumps(config.arguments)]
    keys = {"timeout": f"{config.timeout * stages:.10g}s"}  # OpenEvolve gives it to each stage
    goal = config.system_message or ""
    if re.fullmatch(r"\w+", goal):  # the name of a template
        template = root / (config.template_dir or ".") / f"{goal}.txt"
        goal = _text(template) if config.template_dir and template.is_file() else ""
    tool = f"OpenEvolve, with the settings of {configs[0].name}" if configs else "OpenEvolve"
    if config.has_llm_feedback:
        tool += ", but for `use_llm_feedback`: the score is the evaluator's alone"
    return _layout(tool, evaluator, program, options, keys, goal)


def _read_config(path: Path) -> OpenEvolveConfig:
    try:
        return OpenEvolveConfig.model_validate(yaml.safe_load(_text(path)) or {})
    except yaml.YAMLError as error:
        raise SetupError(f"{path.name} is not valid YAML: {one_line(str(error), 300)}") from error
    except ValidationError as error:
        first = error.errors()[0]
        if not first["loc"]:
            raise SetupError(f"{path.name} should hold keys, such as `prompt` and `evaluator`.") from error
        key = ".".join(map(str, first["loc"]))
        raise SetupError(f"{path.name}: `{key}`: {first['msg'].replace('Input', 'it', 1)}.") from error


def _shinka(evaluator: Path, program: Path) -> Layout:
    settings = _strings_set_in(evaluator.with_name("run_evo.py"))
    goal = next((text for name, text in settings.items() if name.lower().endswith("task_sys_msg")), "")
    keys = {}
    if time := re.fullmatch(r"(\d+):(\d+):(\d+)", settings.get("time", "")):
        hours, minutes, seconds = map(int, time.groups())
        keys["timeout"] = f"{3600 * hours + 60 * minutes + seconds}s"
    return _layout("ShinkaEvolve", evaluator, program, ["--shinka"], keys, goal)


def _strings_set_in(script: Path) -> dict[str, str]:
    """Return a script's literal strings by their variables or keywords. Running it would start a search."""
    strings = {}
    with suppress(OSError, SyntaxError, ValueError):
        for node in ast.walk(ast.parse(_text(script))):
            match node:
                case (
                    ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant(value=str(text)))
                    | ast.keyword(arg=str(name), value=ast.Constant(value=str(text)))
                ):
                    strings[name] = text
    return strings


def _layout(tool: str, evaluator: Path, program: Path, options: list[str], keys: Keys, goal: str) -> Layout:
    description = f"This is a task for {tool}."
    files = {ADAPTER.name: ADAPTER.read_bytes()}
    edited = program.name
    if _is_a_reference(program, evaluator):
        edited = f"evolved{program.suffix}"
        files[edited] = program.read_bytes()
        description += f" {evaluator.name} reads {program.name} too, so the agent edits a copy, {edited}."
    arguments = shlex.join([ADAPTER.name, evaluator.name, edited, *options])
    run = f"{upstream.interpreter(evaluator.parent)} {arguments}"
    keys = keys | {"edit": [edited], "run": run, "metric": "combined_score", "direction": "maximize"}
    if any(split_regions(_text(program))):
        keys["strategy"] = {"scope": {"regions": True}}
    return Layout(description, keys, files, goal.strip())


def _is_a_reference(program: Path, evaluator: Path) -> bool:
    """An evaluator that measures against the initial program would compare each edit with itself."""
    code = _text(evaluator).partition("\nif __name__")[0]
    code = re.sub(r"\bdefault=\S+", "", code)  # of a flag for the program's path
    use = rf"""["'/]{re.escape(program.name)}["']|^\s*(import|from) {program.stem}\b"""
    return bool(re.search(use, code, re.M))


def _text(path: Path) -> str:
    return decode(path.read_bytes())
