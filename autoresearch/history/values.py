"""What events are made of. All of it is stored, so a field that has been released keeps its name and meaning."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Direction = Literal["minimize", "maximize"]
Status = Literal["keep", "discard", "crash"]
FailureKind = Literal["limit", "transient", "fatal", "hung", "broken", "empty", "budget", "exhausted"]


class Value(BaseModel):
    model_config = ConfigDict(frozen=True)


class Task(Value):
    """The keys of program.md that hold for a whole session."""

    edit: list[str]
    run: str
    metric: str
    direction: Direction
    timeout: float | None = None
    setup: str | None = None
    env: dict[str, str | None] = {}
    check: str | None = None
    screen: str | None = None
    require: dict[str, str] = {}
    holdout: str | None = None
    artifacts: list[str] = []
    results: str = "results.tsv"
    hidden: list[str] = []
    link: list[str] = []
    writable: list[str] = []
    confine: bool | None = None  # None: where the system can


def gain(direction: Direction, before: float, after: float) -> float:
    """Positive is better."""
    return before - after if direction == "minimize" else after - before


class Limits(Value):
    experiments: int | None = None
    seconds: float | None = None
    until: float | None = None  # Unix time
    cost: float | None = None


class Usage(Value):
    input_tokens: int = 0  # without the cached ones
    cached_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None  # in dollars; None is unknown


class Failure(Value):
    """Why a turn gave no proposal."""

    kind: FailureKind
    message: str
    retry_at: float | None = None  # Unix time


class Wish(Value):
    """What the user asked for with `try` or `undo`: an edit from `base` to `tree`, or else an idea in words."""

    id: str
    text: str
    base: str | None = None  # a tree
    tree: str | None = None
    undoes: tuple[str, int] | None = None  # a session's tag, and the number of a keep in it
    reason: str = ""


class Proposal(Value):
    turn: int
    parent: int  # the best experiment that the edit builds on
    repairs: int | None = None
    draft: str  # a commit
    tree: str
    changes: str  # what the diff really does, in a line
    description: str
    hypothesis: str = ""
    category: str = ""
    wish: Wish | None = None

    @property
    def is_undo(self) -> bool:
        return bool(self.wish and self.wish.undoes)


class Request(Value):
    experiment: int
    seed: int
    purpose: Literal["search", "check"] = "search"


class Run(Request):
    fingerprint: str = ""
    score: float | None = None
    unit: str = ""  # printed after the score
    seconds: float = 0.0
    fault: Literal["crash", "discard"] | None = None
    error: str = ""  # the fault's cause, in a line
    tail: str = ""  # the last of the output, after a fault
    metrics: dict[str, float] = {}
    curve: list[tuple[float, float]] = []  # progress and loss
    rewritten: list[str] = []  # tracked files that the run changed in its copy
    reused: bool = False  # measured in an earlier session


class Verdict(Value):
    status: Status
    reason: str
    score: float | None = None  # the mean of its runs
    gain: float | None = None
    suspicious: bool = False
    gate: str | None = None  # the one that refused it
    tail: str = ""
