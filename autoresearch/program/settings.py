"""The keys of program.md, with their types, defaults and validation."""

from datetime import datetime, time, timedelta
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationInfo,
    field_validator,
)

from autoresearch.agents.agent import Options
from autoresearch.agents.backends.choose import BACK_ENDS
from autoresearch.history.values import Direction, Limits, Task
from autoresearch.judge.judge import Judge
from autoresearch.judge.rules import RULES, Rigor
from autoresearch.process.secrets import is_secret
from autoresearch.program import values
from autoresearch.program.systems import default_system, read_system
from autoresearch.scores.pattern import check as check_pattern
from autoresearch.scores.quantity import Quantity
from autoresearch.search.setting import NO, YES, Tools
from autoresearch.search.strategy import Strategy
from autoresearch.search.system import System

DIRECTIONS = dict.fromkeys(["minimize", "minimise", "min", "lower"], "minimize")
DIRECTIONS |= dict.fromkeys(["maximize", "maximise", "max", "higher"], "maximize")
CONFINEMENTS = {"auto": None} | dict.fromkeys(YES, True) | dict.fromkeys(NO, False)
read_direction = values.one_of(DIRECTIONS, ["minimize", "maximize"])
agent_name = values.one_of({name: name for name in ["auto", *BACK_ENDS]})
feedback_mode = values.one_of({"text": "text", "numbers": "numbers"})


def agent_options(entry: Any) -> Any:
    """Normalise one entry under `agent`. A name stands for `{name: NAME}`, and a command needs no name."""
    if not isinstance(entry, dict):
        entry = {"name": entry}
    entry = {key: value for key, value in entry.items() if value is not None}
    default_name = "command" if "command" in entry else "auto"
    entry["name"] = agent_name(entry.get("name", default_name))
    if (entry["name"] == "command") != bool(entry.get("command")):
        raise ValueError("a command is an agent of its own. Write `agent: {command: CMD}`, or use --agent-command.")
    if "timeout" in entry:
        entry["timeout"] = values.duration(entry["timeout"])
    return entry | {key: values.as_list(entry.get(key, [])) for key in ("readable", "writable")}


def no_secrets(env: dict[str, str | None]) -> dict[str, str | None]:
    for name, value in env.items():
        if value and len(value) >= 16 and is_secret(name, value):
            raise ValueError(
                f"{name} looks like a secret, and this file is committed. Export it, and leave its value out here."
            )
    return env


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, pattern=r"^[^\x00]*$")]
Inside = Annotated[Text, AfterValidator(values.inside)]
Duration = Annotated[float, BeforeValidator(values.duration)]
Listed = BeforeValidator(values.as_list)
VariableName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_]\w*$")]


class Settings(BaseModel):
    """The validated front matter, with one field for each key."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    edit: Annotated[list[Inside], Listed, Field(min_length=1)]
    run: Text
    metric: Annotated[Text, Field(pattern=r"^[^\t\n]*$")]
    direction: Annotated[Direction, BeforeValidator(read_direction)]
    timeout: Duration | None = None
    pattern: Annotated[str, AfterValidator(check_pattern)] | None = None
    score_file: Inside | None = None
    also: dict[Text, Annotated[Direction, BeforeValidator(read_direction)]] = {}

    setup: Text | None = None
    env: Annotated[dict[VariableName, str | None], BeforeValidator(values.variables), AfterValidator(no_secrets)] = {}
    build: Text | None = None
    check: Text | None = None
    screen: Text | None = None
    trial: Text | None = None
    require: dict[Text, Text] = {}
    holdout: Text | None = None
    artifacts: Annotated[list[Inside], Listed] = []
    results: Annotated[Inside, AfterValidator(values.log_name)] = "results.tsv"

    referee: bool | None = None
    hidden: Annotated[list[Text], Listed] = []
    link: Annotated[list[Inside], Listed] = []
    readable: Annotated[list[Text], Listed] = []
    writable: Annotated[list[Text], Listed] = []
    confine: Annotated[bool | None, BeforeValidator(values.one_of(CONFINEMENTS, ["auto", "true", "false"]))] = None

    agent: Annotated[list[Annotated[Options, BeforeValidator(agent_options)]], Listed, Field(min_length=1)] = [
        Options(name="auto")
    ]
    tools: Tools | None = None
    feedback: Annotated[Literal["text", "numbers"], BeforeValidator(feedback_mode)] | None = None
    review: bool | None = None  # None: on, if the task has no referee and the agent is a built-in language model
    rigor: Annotated[Rigor, BeforeValidator(values.one_of({name: name for name in RULES}))] = "balanced"
    reruns: Annotated[int, Field(ge=1, le=100)] | None = None
    min_gain: Annotated[float, Field(ge=0)] = 0.0
    overlap: bool | None = None  # None: on, unless the agent's model may share the device

    try_first: Inside | None = None
    strategy: Strategy = Strategy()
    system: Annotated[System, BeforeValidator(lambda value, info: read_system(value, info.context))] = Field(
        default_factory=default_system
    )
    memory: Annotated[bool | list[str] | None, BeforeValidator(values.memory)] = None  # None: as the system has it
    workers: Annotated[int, Field(ge=1, le=4096)] | None = None
    ray: Text | None = None

    max_experiments: Annotated[int, Field(ge=0)] | None = None
    duration: Annotated[Annotated[float, BeforeValidator(values.length_of_a_session)] | None, Field(alias="for")] = None
    until: Annotated[time, BeforeValidator(values.clock_time)] | None = None
    max_cost: Annotated[float, BeforeValidator(values.dollars), Field(gt=0)] | None = None
    target: Annotated[Quantity, BeforeValidator(values.score)] | None = None
    patience: Annotated[int, Field(ge=1)] | None = None
    notify: Annotated[list[Text], Listed] = []

    @field_validator("also")
    @classmethod
    def _without_the_metric(cls, also: dict[str, Direction], info: ValidationInfo) -> dict[str, Direction]:
        if info.data.get("metric") in also:
            raise ValueError(f"{info.data['metric']} is the `metric` already. Name only further objectives here.")
        return also

    @property
    def task(self) -> Task:
        return Task(**self.model_dump(include=set(Task.model_fields)))

    @property
    def judge(self) -> Judge:
        return Judge(RULES[self.rigor], self.reruns, self.min_gain)

    def shows_text(self, task: Task) -> bool:
        """Return whether agents may see the text that runs print.

        By default they may not if any path is `hidden`, since runs can read those paths and so could print them.
        """
        if self.feedback is None:
            return not task.hidden and not self.hidden
        return self.feedback == "text"

    def limits(self, now: datetime) -> Limits:
        until = None
        if self.until is not None:
            end = datetime.combine(now.date(), self.until)
            if end <= now:
                end += timedelta(days=1)
            until = end.timestamp()
        most = self.max_experiments
        if most is None:
            most = self.system.max_experiments
        return Limits(
            experiments=most,
            seconds=self.duration,
            until=until,
            cost=self.max_cost,
            target=self.target.value if self.target else None,
            target_unit=self.target.unit if self.target else "",
            patience=self.patience,
        )
