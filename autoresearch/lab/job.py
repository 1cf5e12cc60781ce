"""The `Job` that the lab is asked to run, the `Result` that it returns, and the timeouts of jobs."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from pathlib import Path
from statistics import geometric_mean

from autoresearch.history.cause import Cause
from autoresearch.history.fold import History
from autoresearch.history.values import INSTRUCTIONS, Form, Run, RunRequest, Task
from autoresearch.scores.output import Output

BUDGET_VARIABLE = "AUTORESEARCH_TRAIN_SECONDS"


class JobKind(StrEnum):
    """The kind of a job, which decides which of the task's commands it runs and how its result is read."""

    RUN = auto()
    HOLDOUT = auto()  # a run of the closing check, where the task has a command for that
    BUILD = auto()  # any other job builds too, if it has to
    CHECK = auto()
    SCREEN = auto()
    TRIAL = auto()  # a short run that an agent asked for
    CONTROL = auto()  # code that has worked, to see whether the machine still does

    def command(self, task: Task) -> str | None:
        match self:
            case JobKind.RUN | JobKind.CONTROL:
                return task.run
            case JobKind.HOLDOUT:
                return task.holdout
            case JobKind.BUILD:
                return task.build
            case JobKind.CHECK:
                return task.check
            case JobKind.SCREEN:
                return task.screen
            case JobKind.TRIAL:
                return task.trial or task.run

    @property
    def is_scored(self) -> bool:
        return self in (JobKind.RUN, JobKind.HOLDOUT)

    @property
    def sees_the_gpu(self) -> bool:
        """Whether the command can see the GPU. A build can, so that it knows what to compile for."""
        return self is not JobKind.CHECK

    @property
    def holds_a_device(self) -> bool:
        """Whether the job needs a device to itself. Jobs that do not may overlap with a run."""
        return self not in (JobKind.BUILD, JobKind.CHECK)


@dataclass(frozen=True)
class Job:
    """One of the task's commands, in a fresh copy of one commit."""

    kind: JobKind
    commit: str
    log: Path
    seed: int = 1
    timeout: float | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    device_env: Mapping[str, str] = field(default_factory=dict)  # the variables that select its GPU
    artifacts: Path | None = None  # the folder to which its artifacts are moved
    low_priority: bool = False
    tag: str = "evaluator"  # these two name the run for a tracker
    experiment: str = "test"
    may_start_the_next: bool = False  # whether the next run may be started early, while this one runs
    # What the baseline has shown. Empty or None until it has.
    units: Mapping[str, str] = field(default_factory=dict)
    patterns: Mapping[str, str] | None = None
    row_names: Sequence[str] | None = None
    scale: float | None = None  # the geometric mean of a suite's rows
    counts_instructions: bool | None = None  # None: count them only if the command does not print them
    forms: Sequence[Form] = ()  # the forms of the baseline's runs of the same command
    may_rewrite: Collection[str] | None = None  # frozen files that are the task's own to write

    def read_like(self, first: Run, task: Task) -> "Job":
        """Return this job, set to read its output with the units, patterns and rows of the command's first run."""
        job = replace(self, units={**self.units, **first.units, task.metric: first.unit})
        if first.rows:
            job = replace(job, row_names=list(first.rows), scale=self.scale or geometric_mean(first.rows.values()))
        if first.form:
            job = replace(job, patterns=first.form.patterns)
        return replace(job, counts_instructions=not first.form.printed.get(INSTRUCTIONS) if first.form else None)

    def read_like_the_baseline(self, history: History) -> "Job":
        first = history.first_run
        if not first:
            return self
        job = replace(self, units=history.units, scale=geometric_mean(first.rows.values()) if first.rows else None)
        for run in self._runs_of_the_baseline(history)[:1]:
            job = job.read_like(run, history.task)
        return replace(job, units={**job.units, history.task.metric: first.unit})

    def held_to(self, history: History) -> "Job":
        """Return this job, required to match the baseline's units and form, and to rewrite only files that it did."""
        may_rewrite = {path for run in history.baseline.runs for path in run.rewritten}
        forms = [run.form for run in self._runs_of_the_baseline(history) if run.form]
        return replace(self.read_like_the_baseline(history), forms=forms, may_rewrite=may_rewrite)

    def _runs_of_the_baseline(self, history: History) -> list[Run]:
        """Return the baseline's successful runs of this job's command."""
        runs = history.baseline.runs
        if self.kind is JobKind.HOLDOUT:
            runs = [run for run in history.checks if not run.experiment and not run.budget]
        elif self.kind.command(history.task) != history.task.run:
            return []
        return [run for run in runs if not run.fault]

    def with_budget(self, seconds: float) -> "Job":
        """Return this job with a training budget in seconds, which replaces any budget in tokens.

        The baseline's form comes from shorter runs, so it is not required.
        """
        env = {**self.env, BUDGET_VARIABLE: f"{seconds:.10g}", "AUTORESEARCH_TRAIN_TOKENS": ""}
        return replace(self, env=env, timeout=self.timeout and self.timeout + 2 * seconds, forms=())

    def with_artifacts(self, folder: Path, task: Task, to_beat: float | None = None) -> "Job":
        """Return this job, set to keep its artifacts in the folder.

        The command is told the score to beat, so that it need not spend time on saving a loser.
        """
        if to_beat is None:
            to_beat = math.inf if task.direction == "minimize" else -math.inf
        return replace(self, artifacts=folder, env={**self.env, "AUTORESEARCH_TO_BEAT": repr(to_beat)})


@dataclass(frozen=True)
class Result:
    """How a job ended. The job succeeded if `cause` is None."""

    output: Output
    seconds: float
    cause: Cause | None
    message: str  # the cause, in a line
    tail: str  # the last of the output
    rewritten: list[str]  # frozen files that it changed
    cpu_seconds: float = 0.0

    @property
    def score(self) -> float:
        return self.output.numbers[self.output.task.metric]

    def as_a_run(self, request: RunRequest, fingerprint: str = "") -> Run:
        """Convert this result to the `Run` that the journal stores."""
        output = self.output
        task = output.task
        metrics = output.numbers
        score = metrics.pop(task.metric, None)
        fault = self.cause.status if self.cause else None
        units = {name: each.unit for name, each in output.quantities.items() if name in task.names[1:]}
        if output.row_names is None:
            units |= {name: each.unit for name, each in output.row_quantities.items()}
        return Run(
            **request.model_dump(),
            fingerprint=fingerprint,
            score=None if fault == "crash" or self.cause is Cause.OTHER_FORM else score,
            unit=output.unit,
            units=units,
            seconds=round(self.seconds, 4),
            fault=fault,
            cause=self.cause,
            error=self.message,
            tail=self.tail if fault else "",
            metrics=metrics,
            rows=output.rows,
            curve=[(progress, loss) for progress, loss in output.curve if math.isfinite(loss)],
            feedback=list(output.feedback) if request.purpose == "search" else [],
            cores=round(self.cpu_seconds / self.seconds, 2),
            rewritten=self.rewritten,
            form=output.form,
        )

    @property
    def has_crashed(self) -> bool:
        """Whether the command itself failed, whatever it printed."""
        return self.cause in (Cause.TIMEOUT, Cause.OUT_OF_MEMORY, Cause.OUT_OF_DISK, Cause.EXIT_STATUS, Cause.COPY_LOST)


def allowance(baseline_seconds: float) -> float:
    """Return the timeout for a command, given how long it took on the baseline."""
    return max(2 * baseline_seconds, baseline_seconds + 60)


def run_timeout(history: History) -> float | None:
    fingerprint = history.launch.fingerprint
    seconds = [run.seconds for run in history.baseline.runs if run.fingerprint == fingerprint and not run.fault]
    if history.task.timeout or not seconds:
        return history.task.timeout
    return allowance(max(seconds))
