"""This module says where a session stands. The terminal, `status --json` and the page all show it."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from autoresearch.history import wording
from autoresearch.history.fold import History
from autoresearch.history.values import Direction, RunRequest
from autoresearch.judge.claim import Doubt, Word, claim_of
from autoresearch.judge.closing import CheckedGain
from autoresearch.record.record import Record
from autoresearch.record.workspace import Workspace
from autoresearch.report.page.head import tried_of_the_limit
from autoresearch.scores.output import Output
from autoresearch.session.budget import Budget
from autoresearch.text import decode

LATEST = 5
STAY = "Stay until the baseline has a score and the first edit is ready."
BETWEEN_RUNS = "Waiting for the next idea"
STOPPING = "Next: it stops, as you asked"
STATE_NAMES = {
    "idle": "No session",
    "starting": "Setting up",
    "running": "Running",
    "stopping": "Stopping",
    "paused": "Paused",
    "dead": "Runner lost",
    "ended": "Ended",
}

State = Literal["running", "paused", "dead", "ended"]


@dataclass(frozen=True)
class Running:
    """This run is in progress."""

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
    """This proposal has no device yet."""

    turn: int
    description: str


@dataclass(frozen=True)
class Thinking:
    """This turn of an agent is in progress."""

    turn: int
    agent: str
    seconds: float


@dataclass(frozen=True)
class Latest:
    """This is one of the latest verdicts."""

    experiment: int
    description: str
    status: str
    score: float | None
    reason: str


@dataclass(frozen=True)
class Status:
    """These are the fields of `status --json`."""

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
    """This follows the logs of the runs in progress, and reads each line only once."""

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
    state = state_of(record.workspace, history)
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


def state_of(workspace: Workspace, history: History) -> State:
    if workspace.runner == history.launch.process and (not history.stop or history.launch.purpose != "search"):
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
    has_a_deadline = seconds_left is not None and math.isfinite(seconds_left)
    parts = [
        f"Best {wording.score(score)} (#{history.best.number})" if score is not None else "",
        f"{tried_of_the_limit(history)} tried, {len(history.kept)} kept",
        f"machine drift: {wording.change(history.largest_drift)}" if history.drifts else "",
        f"${cost:.2f}" if (cost := history.cost) else "",
        f"{wording.duration(max(0, round(seconds_left or 0)))} left" if has_a_deadline else "",
    ]
    return "  ·  ".join(filter(None, parts))


def state_sentence(history: History, state: State) -> str:
    return f"Session {history.tag} is running." if state == "running" else at_rest(history)


def at_rest(history: History) -> str:
    """Say why a session has no runner, and what to do next."""
    if not history.stop:
        cause = "its runner died, or is on another machine"
    elif history.stop.final:
        return f"Session {history.tag} has ended: {history.stop.reason}. `autoresearch report` sums it up."
    else:
        cause = history.stop.reason.rstrip(".")
    return f"Session {history.tag} is not running: {cause}. `autoresearch run` resumes it, and `stop` ends it."


def setting_up(runner: int) -> str:
    return f"A runner (process {runner}) is setting up, or doing work other than a session's."


def is_unproven(history: History) -> bool:
    """Tell whether the user should still stay, since the task or the agent has yet to be seen working."""
    return history.launch.purpose == "search" and not history.is_safe_to_leave and not history.stop_asked


def next_attempt(history: History) -> str | None:
    """Say when an agent whose last turn met a limit is asked again."""
    last = history.turns.get(len(history.turns))
    if last and last.failure and (until := last.failure.retry_at):
        return f"{last.agent} is asked again at {clock(until)}"
    return None


def activity(request: RunRequest, history: History) -> str:
    experiment = history.experiments[request.experiment]
    purpose = "Closing check of" if request.purpose == "check" else "Running"
    where = f", on {request.node}" if request.node else ""
    again = " again" if request.repeat else ""
    return f"{purpose} #{experiment.number}{again}, seed {request.seed}{where}: {experiment.description}"


def clock(moment: float) -> str:
    if moment - time.time() < 20 * 3600:
        return time.strftime("%H:%M:%S", time.localtime(moment))
    return time.strftime("%a %d %b %H:%M", time.localtime(moment))
