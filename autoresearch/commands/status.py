"""Where a session stands. The terminal, `status --json` and the live page all show this."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from autoresearch.history import wording
from autoresearch.history.fold import History
from autoresearch.history.values import Direction, RunRequest
from autoresearch.judge.claim import Doubt, Word, claim_of
from autoresearch.judge.closing import CheckedGain
from autoresearch.record.record import Record
from autoresearch.scores.output import Output
from autoresearch.session.budget import Budget
from autoresearch.text import decode

LATEST = 5

State = Literal["running", "paused", "dead", "ended"]


@dataclass(frozen=True)
class Running:
    """A run in progress."""

    experiment: int
    description: str
    seed: int
    purpose: str
    node: str
    seconds: float
    progress: float | None
    curve: list[tuple[float, float]]


@dataclass(frozen=True)
class Waiting:
    """A proposal that has no device yet."""

    turn: int
    description: str


@dataclass(frozen=True)
class Thinking:
    """A turn in progress."""

    turn: int
    agent: str
    seconds: float


@dataclass(frozen=True)
class Latest:
    """A recent verdict."""

    experiment: int
    description: str
    status: str
    score: float | None
    reason: str


@dataclass(frozen=True)
class Status:
    """The fields of `status --json`."""

    state: State
    reason: str | None  # for which it paused or ended
    tag: str
    branch: str
    metric: str
    direction: Direction
    baseline: float | None
    best: float | None
    best_experiment: int
    claim: Word  # the closing check is sealed until it has ended
    doubts: list[Doubt]
    checked: CheckedGain | None
    experiments: int
    kept: int
    cost: float
    seconds: float
    seconds_left: float | None
    running: list[Running]
    waiting: list[Waiting]
    thinking: list[Thinking]
    trouble: str | None  # of the last turn
    latest: list[Latest]


class Progress:
    """Reads on in the logs of the runs in progress."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._read: dict[tuple[RunRequest, float], tuple[Output, int]] = {}  # by when each began, with the offset

    def of(self, request: RunRequest, began: float) -> Output:
        running = set(dict(self._record.history.running).items())  # the live view reads it from a thread
        output, offset = self._read.get((request, began), (Output(self._record.history.task), 0))
        with suppress(OSError), self._record.journal.run_log(request).open("rb") as log:
            log.seek(offset)
            for line in log:
                offset += len(line)
                if line.lstrip()[:8].lower() == b"progress":
                    output.read(decode(line))
        self._read = {key: read for key, read in self._read.items() if key in running}
        self._read[request, began] = (output, offset)
        return output


def status_of(record: Record, progress: Progress) -> Status:
    history = record.history
    state = _state(record)
    is_running = state == "running"
    left = Budget(history, record.now).seconds_left
    last_turn = history.turns.get(len(history.turns))
    thinking = [
        Thinking(number, turn.began.role or turn.agent, record.elapsed - turn.began.elapsed)
        for number, turn in history.open_turns.items()
    ]
    claim = claim_of(history, is_sealed=state != "ended")
    return Status(
        state=state,
        reason=history.stop.reason if history.stop and not is_running else None,
        tag=history.tag,
        branch=history.branch,
        metric=history.task.metric,
        direction=history.task.direction,
        baseline=history.baseline.score,
        best=history.best.score,
        best_experiment=history.best.number,
        claim=claim.word,
        doubts=claim.doubts,
        checked=claim.checked,
        experiments=history.tried,
        kept=len(history.kept),
        cost=history.cost,
        seconds=record.elapsed if is_running else history.elapsed,
        seconds_left=max(0.0, left) if is_running and math.isfinite(left) else None,
        running=[_running(record, progress, *run) for run in history.running.items() if is_running],
        waiting=[Waiting(proposal.turn, proposal.description) for proposal in history.waiting.values()],
        thinking=thinking if is_running else [],
        trouble=f"{last_turn.agent}: {last_turn.failure.message}" if last_turn and last_turn.failure else None,
        latest=[
            Latest(each.number, each.description, each.verdict.status, each.score, each.verdict.reason)
            for each in history.judged[-LATEST:]
            if each.verdict
        ],
    )


def _state(record: Record) -> State:
    history = record.history
    if record.workspace.runner == history.launch.process and (not history.stop or history.launch.purpose != "search"):
        return "running"
    if history.stop:
        return "ended" if history.stop.final else "paused"
    return "dead"


def _running(record: Record, progress: Progress, request: RunRequest, began: float) -> Running:
    output = progress.of(request, began)
    curve = [point for point in output.curve if math.isfinite(point[1]) and request.purpose == "search"]
    description = record.history.experiments[request.experiment].description
    seconds = max(0.0, record.elapsed - began)
    return Running(
        request.experiment, description, request.seed, request.purpose, request.node, seconds, output.progress, curve
    )


def standing(history: History, seconds_left: float | None) -> str:
    score = history.best.score
    most = history.launch.limits.experiments
    has_a_deadline = seconds_left is not None and math.isfinite(seconds_left)
    parts = [
        f"Best {wording.score(score)} (#{history.best.number})" if score is not None else "",
        f"{history.tried}{'' if most is None else f' of {most}'} tried, {len(history.kept)} kept",
        f"machine drift: {wording.change(history.largest_drift)}" if history.drifts else "",
        f"${cost:.2f}" if (cost := history.cost) else "",
        f"{wording.duration(max(0, round(seconds_left or 0)))} left" if has_a_deadline else "",
    ]
    return "  ·  ".join(filter(None, parts))
