"""The values that events are made of. They are stored, so a field that has been released keeps its name and meaning."""

from dataclasses import dataclass
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict

from autoresearch.history.cause import Cause

Direction = Literal["minimize", "maximize"]
Status = Literal["keep", "discard", "crash"]
FailureKind = Literal["limit", "transient", "fatal", "hung", "broken", "empty", "budget", "exhausted", "overflow"]
ToolName = Literal["shell", "trial", "archive", "notebook", "web"]
RECORD = "record.tsv"  # under `try_first`: what others have tried on this task
LOST_PARENT = "parent"  # the gate of an edit that was begun on a would-be keep, which was then refused
INSTRUCTIONS = "instructions"  # the runner's own count of the instructions that a run executes
WALL_SECONDS = "wall_seconds"  # the runner's own timing of a run
MEMORY_METRICS = {"peak_vram_mb": 1 / 1024, "peak_memory_mb": 1 / 1024, "memory_gb": 1.0}


class Value(BaseModel):
    """The base of all stored values, which are immutable."""

    model_config = ConfigDict(frozen=True)


class Task(Value):
    """The keys of program.md that hold for a whole session."""

    edit: list[str]
    run: str
    metric: str
    direction: Direction
    pattern: str | None = None
    score_file: str | None = None
    also: dict[str, Direction] = {}
    timeout: float | None = None
    setup: str | None = None
    env: dict[str, str | None] = {}
    build: str | None = None
    check: str | None = None
    screen: str | None = None
    trial: str | None = None
    require: dict[str, str] = {}
    holdout: str | None = None
    artifacts: list[str] = []
    results: str = "results.tsv"
    hidden: list[str] = []
    link: list[str] = []
    readable: list[str] = []
    writable: list[str] = []
    confine: bool | None = None  # None: where the system can
    referee: bool | None = None  # None: if this is the shipped nanoGPT task
    try_first: str | None = None

    @property
    def objectives(self) -> dict[str, Direction]:
        """The direction of each objective, with the metric first."""
        return {self.metric: self.direction} | self.also

    @property
    def has_referee(self) -> bool:
        """Whether `run` starts the nanoGPT task's referee, which computes the score apart from the edited code."""
        if self.referee is None:
            return self.metric == "val_bpb" and "prepare.py run" in self.run
        return self.referee

    @property
    def is_a_suite(self) -> bool:
        """Whether the metric names several rows, which are scored together."""
        return "*" in self.metric

    @property
    def known_ideas(self) -> list[str]:
        """Patterns for the files under `try_first`, which the agent may not edit and which do not define the score."""
        return [f"{self.try_first}/{name}" for name in ("*.patch", RECORD)] if self.try_first else []

    @property
    def names(self) -> list[str]:
        """The names of all the figures that a run must print."""
        return list(dict.fromkeys([self.metric, *self.also, *self.require]))


def gain(direction: Direction, before: float, after: float) -> float:
    """Return how much better `after` is than `before`. A loss is negative."""
    return before - after if direction == "minimize" else after - before


class Limits(Value):
    """The limits at which a session ends. None means no limit."""

    experiments: int | None = None
    runs: int | None = None  # of the search, without the baseline's
    seconds: float | None = None
    until: float | None = None  # Unix time
    job_ends: float | None = None  # Unix time at which Slurm ends the job that the runner is in
    cost: float | None = None
    target: float | None = None  # a score
    target_unit: str = ""  # if none, the baseline's
    patience: int | None = None  # experiments with no keep


class Usage(Value):
    """The tokens and the money that a turn used."""

    input_tokens: int = 0  # without the cached ones
    cached_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None  # in dollars; None is unknown


class Failure(Value):
    """Why a turn gave no proposal."""

    kind: FailureKind
    message: str
    retry_at: float | None = None  # Unix time


class UserRequest(Value):
    """What the user asked for with `try` or `undo`: an edit from `base` to `tree`, or else an idea in words."""

    id: str
    text: str
    base: str | None = None  # a tree
    tree: str | None = None
    undoes: tuple[str, int] | None = None  # a session's tag, and the number of a keep in it
    reason: str = ""


class Threshold(Value):
    """The smallest gain that is enough, as an amount or in multiples of the noise."""

    amount: float
    in_noise: bool = False  # the amount is in multiples of the noise

    def given(self, noise: float) -> float:
        return self.amount * noise if self.in_noise else self.amount


class Constraints(Value):
    """The conditions that the runner holds one edit to. None means no condition."""

    categories: list[str] | None = None
    not_categories: list[str] | None = None
    constants: list[str] | None = None  # globs; nothing but their values may change
    regions: list[str] | None = None  # globs
    ceilings: dict[str, float] | None = None  # on what its runs print
    hypothesis: str | None = None  # the one to test; if empty, the agent must state its own
    names: list[str] | None = None  # it must touch one of these
    topic: str | None = None  # if it only changes constants, one of them must be of this category
    is_novel: bool | None = None  # it must be unlike what memory holds
    min_gain: Threshold | None = None
    large_gain: Threshold | None = None  # under this, the size of the code counts
    large_gain_lines: float | None = None  # an edit that adds this many lines must gain `large_gain`

    def allows(self, category: str) -> bool:
        if self.categories and category not in self.categories:
            return False
        return category not in (self.not_categories or [])

    @property
    def of_the_verdict(self) -> "Constraints":
        """The constraints that the verdict applies, without those on the diff."""
        return Constraints(
            ceilings=self.ceilings,
            min_gain=self.min_gain,
            large_gain=self.large_gain,
            large_gain_lines=self.large_gain_lines,
        )

    @property
    def of_a_sweep(self) -> "Constraints":
        """The constraints for a sweep's points: those of the verdict, with the same scope and hypothesis."""
        kept = {"constants": self.constants, "regions": self.regions, "categories": self.categories}
        return self.of_the_verdict.model_copy(update={**kept, "hypothesis": self.hypothesis})


Operator = Literal["improve", "draft", "debug", "crossover", "combine", "ablate", "bolder", "explore"]
Revision = Literal["retry", "rollback"]  # the runner's own, when later runs go against a verdict
RunnersOperator = Revision | Literal["combine", "stack", "sweep", "patch"]


class Patch(Value):
    """The identity of a patch file under `try_first`."""

    name: str
    digest: str  # of its diff


class Assignment(Value):
    """Where a turn starts from, and what it is asked for. Experiments are named by their numbers."""

    parent: int
    operator: Operator | RunnersOperator = "improve"
    is_pinned: bool = False  # otherwise the edit follows the best, if that moves
    repairs: int | None = None  # a failed child of the parent, whose files the turn starts from
    builds_on: int | None = None  # likewise, a child that its author called groundwork
    patch: Patch | None = None  # the known change that it tries
    strand: int | None = None  # its turns see neither the conversation nor the notebook of the others
    others: list[int] = []  # to show, combine, stack, take out, revise or sweep
    category: str | None = None  # the one that is suggested
    direction: str | None = None  # in words
    correction: str | None = None
    reminders: list[str] | None = None  # the names of those of the system that are due
    policy: str | None = None
    rewrite: int | None = None  # how many rewrites of the policy a strategist had made
    island: int | None = None
    step: int | None = None  # of a population, which the samples of that step share
    phase: str | None = None
    root: int = 0  # the best when the phase began
    terms: Constraints = Constraints()

    @property
    def start(self) -> int:
        return self.repairs or self.builds_on or self.parent

    def followed_up(self, operator: RunnersOperator, parent: int, others: list[int]) -> "Assignment":
        """Return the assignment for a proposal of the runner's that follows from this assignment's edit.

        A sweep does not inherit the patch, since what it gains is new.
        """
        update = {"operator": operator, "parent": parent, "others": others, "repairs": None, "builds_on": None}
        if operator == "sweep":
            return self.model_copy(update=update | {"terms": self.terms.of_a_sweep, "patch": None})
        return self.model_copy(update=update | {"terms": self.terms.of_the_verdict})  # its diff has already passed

    @property
    def is_a_revision(self) -> bool:
        return self.operator in get_args(Revision)

    @property
    def sweeps(self) -> int | None:
        """The number of the experiment whose constants this assignment tunes, or None if it is no point of a sweep."""
        return self.others[0] if self.operator == "sweep" else None


class Edit(Value):
    """What a diff does, leaving comments and layout aside."""

    settings: dict[str, tuple[str, str]] = {}  # constants, with their old and new values
    has_code: bool = False  # it changes more than constants
    names: list[str] = []  # identifiers that its other changes add, remove or stand beside
    regions: list[str] = []  # the marked ones that it changes, and "" for anywhere else
    lines: float = 0.0  # that it adds on balance, at ten tokens to a line
    categories: list[str] = []  # the main one first


class Sweep(Value):
    """Constants that the tuner is to search on top of an edit."""

    ranges: dict[str, tuple[float, float]]
    paths: dict[str, str]  # of each constant's file, from the top of the repository
    integers: list[str] = []  # those that take only whole numbers
    experiments: int  # after the edit's own
    start: dict[str, float] = {}  # only format 2 has it: the parent's values


class Proposal(Value):
    """A turn's edit, until it becomes an experiment."""

    turn: int
    assignment: Assignment
    draft: str  # a commit
    shape: str  # the same for trees that differ only in comments and layout
    changes: str  # what the diff really does, in a line
    edit: Edit = Edit()
    description: str
    hypothesis: str = ""
    veto: str | None = None  # a reviewing role's
    wish: UserRequest | None = None
    sweep: Sweep | None = None  # that is to follow it
    sweep_problem: str | None = None  # why the one that was asked for cannot be made
    point: dict[str, float] = {}  # its values of the swept constants
    groundwork: int = 0  # its step in a chain of edits that the next turn builds on, or 0

    @property
    def category(self) -> str:
        return self.edit.categories[0] if self.edit.categories else "other"

    @property
    def is_undo(self) -> bool:
        return bool(self.wish and self.wish.undoes)

    @property
    def is_the_users(self) -> bool:
        """Whether the user wrote this edit, or saved it as a patch."""
        return bool(self.wish and self.wish.tree) or self.assignment.operator == "patch"

    @property
    def takes_back(self) -> bool:
        return self.is_undo or self.assignment.operator == "rollback"


class RunRequest(Value):
    """The identity of one run: which experiment, with which seed, where and what for."""

    experiment: int
    seed: int
    purpose: Literal["search", "check"] = "search"
    node: str = ""  # scores are compared only within one; empty where all devices are alike
    repeat: int = 0  # how often this experiment has been run with this seed on this node before
    budget: float | None = None  # seconds of training, for a closing check with longer runs than the task's own


class Tally(Value):
    """The numbers of tests that a command says it has passed and skipped."""

    passed: int
    skipped: int


class Form(Value):
    """How a command's output was laid out. Later runs are held to the baseline's."""

    patterns: dict[str, str] = {}  # by which rows and further figures were found. Only the run that found them has it
    printed: dict[str, int] = {}  # how often each of the task's names had a value, in the stream that counts
    on_stderr: list[str] = []  # the names that had a value only on stderr
    lines: int = 0
    ending: str = ""  # a digest of the last line, without its numbers
    tally: Tally | None = None


class Run(RunRequest):
    """One measurement of an experiment, with one seed."""

    fingerprint: str = ""
    score: float | None = None
    unit: str = ""  # printed after the score
    units: dict[str, str] = {}  # of the metrics that `also` and `require` name, and in a first run of the rows
    seconds: float = 0.0
    fault: Literal["crash", "discard"] | None = None
    cause: Cause | None = None  # of the fault
    error: str = ""  # the same in words
    tail: str = ""  # the last of the output, after a fault
    metrics: dict[str, float] = {}
    rows: dict[str, float] = {}  # of a suite, or the others of the table that the score is in
    curve: list[tuple[float, float]] = []  # progress and loss
    feedback: list[str] = []  # its lines for the agent
    cores: float | None = None  # that it kept busy, on average
    rewritten: list[str] = []  # tracked files that the run changed in its copy
    form: Form | None = None  # formats 1 and 2 have none
    reused: bool = False  # measured in an earlier session

    @property
    def request(self) -> RunRequest:
        return RunRequest(**{name: getattr(self, name) for name in RunRequest.model_fields})

    @property
    def trained_seconds(self) -> float:
        return self.metrics.get("training_seconds", self.seconds)

    @property
    def figures(self) -> dict[str, float]:
        """The run's metrics, plus its peak memory as `memory_gb` if it printed that in any unit."""
        memory = [self.metrics[name] * unit for name, unit in MEMORY_METRICS.items() if name in self.metrics]
        if not memory:
            return dict(self.metrics)
        return self.metrics | {"memory_gb": max(memory)}


Ruling = Literal["approve", "doubt", "reject", "none"]


class Review(Value):
    """A model's ruling on a would-be keep."""

    ruling: Ruling
    reason: str = ""  # for `none`, why there is no ruling


class Verdict(Value):
    """Whether an experiment is kept, and why."""

    status: Status
    reason: str
    score: float | None = None  # the mean of its runs, without the outliers
    gain: float | None = None
    suspicious: bool = False
    doubts: list[str] = []  # why it is suspicious; formats 1 and 2 do not say
    belies_its_score: bool = False  # a discard whose score is better than the best's, or a keep whose score is not
    combine_with: int | None = None  # another winner, which was kept while this one ran
    gate: str | None = None  # the one that refused it
    cause: Cause | None = None  # of the failed run or gate whose message the reason quotes
    is_final: bool = True  # otherwise it held only for that turn, and the same edit may come again
    tail: str = ""


@dataclass(frozen=True)
class Now:
    """One moment, as the session's elapsed time and as Unix time."""

    elapsed: float  # seconds for which the session has had a runner; nobody can set this clock
    unix: float  # for deadlines and providers' resets
