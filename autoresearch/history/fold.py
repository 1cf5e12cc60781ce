"""The state of a session, as a fold over its events."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import takewhile

from autoresearch.history import events
from autoresearch.history.values import Assignment, Failure, Proposal, Request, Run, Usage, Verdict, Wish, gain

USER, RUNNER = "you", "the runner"  # the agents of turns that need no model


def branch_name(tag: str) -> str:
    return f"autoresearch/{tag}"


@dataclass(eq=False)
class Experiment:
    number: int
    commit: str
    parent: int | None = None
    proposal: Proposal | None = None  # the baseline has none
    runs: list[Run] = field(default_factory=list)  # of the search; the closing check's are kept apart
    refusal: Verdict | None = None  # by a gate, before it was opened
    verdict: Verdict | None = None
    branch_commit: str | None = None
    left_alone: list[str] = field(default_factory=list)
    height: float | None = None  # its gain over the baseline, summed along the keeps; None if it cannot be built on
    holds_undone: bool = False  # its code has a change that the user took back

    @property
    def gain(self) -> float:
        return (self.verdict and self.verdict.gain) or 0.0

    @property
    def is_kept(self) -> bool:
        return self.verdict is not None and self.verdict.status == "keep"

    @property
    def assignment(self) -> Assignment:
        return self.proposal.assignment if self.proposal else Assignment(parent=0)

    @property
    def wish(self) -> Wish | None:
        return self.proposal.wish if self.proposal else None

    @property
    def description(self) -> str:
        return self.proposal.description if self.proposal else "baseline"

    @property
    def was_carried(self) -> bool:
        return self.proposal is not None and self.proposal.assignment.parent != self.parent


@dataclass
class Turn:
    began: events.TurnBegan
    seconds: float | None = None  # None while it lasts, or if the runner died during it
    usage: Usage = field(default_factory=Usage)
    failure: Failure | None = None

    @property
    def agent(self) -> str:
        return self.began.agent


class History:
    def __init__(self, began: events.Began) -> None:
        self.began = began
        self.tag, self.task = began.tag, began.task
        self.baseline = Experiment(0, began.commit, branch_commit=began.commit, height=0.0)
        self.experiments = [self.baseline]
        self.unjudged = {0: self.baseline}
        self.judged: list[Experiment] = []  # in the order of the verdicts
        self.kept: list[Experiment] = []  # without the baseline
        self.repeated: dict[int, Experiment] = {}  # those with several runs, which show the noise
        self.checks: list[Run] = []
        self.turns: dict[int, Turn] = {}
        self.waiting: dict[int, Proposal] = {}  # by turn, oldest first
        self.wishes: dict[str, Wish] = {}  # those that have no proposal yet
        self.undone: dict[tuple[str, int], Experiment] = {}  # by the keep that each took back
        self.open_turns: dict[int, Turn] = {}  # of this runner
        self.notes: dict[str, list[str]] = defaultdict(list)  # by role
        self.moments: set[tuple[str, str | None]] = set()  # that each role has had
        self.shapes = {"": 0}  # what each experiment tried
        self.uncombined: dict[int, int] = {}  # pairs of winners that finished together
        self.search_runs = 0  # without the baseline's
        self.repair_attempts: set[int] = set()
        self.running: dict[Request, float] = {}  # with the `elapsed` at which each began
        self.launch = events.Launched(fingerprint="")
        self.stop: events.Stopped | None = None
        self.stop_asked: events.StopAsked | None = None
        self.idle_seconds: Counter[str] = Counter()
        self.elapsed, self.at = 0.0, began.at  # of the last event
        self.cost = 0.0  # in dollars, of the turns whose cost is known

    @classmethod
    def of(cls, journal: Iterable[events.Event]) -> "History":
        began, *rest = journal
        if not isinstance(began, events.Began):
            raise ValueError("a journal starts with `began`")
        history = cls(began)
        for event in rest:
            history.apply(event)
        return history

    @property
    def branch(self) -> str:
        return branch_name(self.tag)

    @property
    def best(self) -> Experiment:
        return self.kept[-1] if self.kept else self.baseline

    @property
    def has_ended(self) -> bool:
        return self.stop is not None and self.stop.final

    @property
    def has_baseline(self) -> bool:
        return any(run.fault is None for run in self.baseline.runs)

    @property
    def under_way(self) -> list[Assignment]:
        """Those that have no experiment yet."""
        asked = [turn.began.assignment for turn in self.open_turns.values() if turn.began.assignment]
        return [proposal.assignment for proposal in self.waiting.values()] + asked

    @property
    def since_last_keep(self) -> list[Experiment]:
        """Latest first."""
        return list(takewhile(lambda experiment: experiment is not self.best, reversed(self.judged)))

    @property
    def owes_the_user(self) -> bool:
        return bool(self.wishes) or any(proposal.wish for proposal in self.waiting.values())

    def repeated_by(self, shape: str, wish: Wish | None) -> int | None:
        """The experiment that has tried this already. An undo may go back to any but the best."""
        number = self.shapes.get(shape)
        return None if wish and wish.undoes and number != self.best.number else number

    def current_runs(self, experiment: Experiment, node: str | None = None) -> list[Run]:
        """Those that can be compared with a run made now on this node; by default, on the node of its first score."""
        runs = [run for run in experiment.runs if run.fingerprint == self.launch.fingerprint]
        node = next((run.node for run in runs if not run.fault), "") if node is None else node
        return [run for run in runs if run.node == node]

    def scores(self, experiment: Experiment, node: str | None = None) -> dict[int, float]:
        """By seed."""
        return {r.seed: r.score for r in self.current_runs(experiment, node) if r.score is not None and r.fault is None}

    def gain(self, before: float, after: float) -> float:
        return gain(self.task.direction, before, after)

    def apply(self, event: events.Event) -> None:
        self.elapsed, self.at = event.elapsed, event.at
        match event:
            case events.Launched():
                self.launch, self.running, self.open_turns = event, {}, {}
                self.stop = None if event.purpose == "search" else self.stop
                self.stop_asked = None
            case events.Asked():
                self.wishes[event.wish.id] = event.wish
            case events.StopAsked():
                self.stop_asked = event
            case events.TurnBegan():
                self.turns[event.turn] = self.open_turns[event.turn] = Turn(event)
                if event.assignment and event.assignment.repairs is not None:
                    self.repair_attempts.add(event.assignment.repairs)
            case events.TurnEnded():
                self._end_turn(self.open_turns.pop(event.turn), event)
            case events.Dropped():
                del self.waiting[event.turn]
            case events.Opened():
                experiment = Experiment(event.number, event.commit, event.parent, self.waiting.pop(event.turn))
                is_undo = experiment.proposal and experiment.proposal.is_undo
                experiment.holds_undone = self.experiments[event.parent].holds_undone and not is_undo
                experiment.refusal = event.refusal
                self.experiments.append(experiment)
                self.unjudged[event.number], self.shapes[event.shape] = experiment, event.number
            case events.RunBegan():
                self.running[event.request] = event.elapsed
            case events.RunLost():
                self.running.pop(event.request, None)
            case events.RunEnded():
                self._add_run(event.run)
            case events.Judged():
                self._judge(self.unjudged.pop(event.number), event.verdict)
            case events.Landed():
                experiment = self.experiments[event.number]
                experiment.branch_commit, experiment.left_alone = event.commit, event.left_alone
            case events.Waited():
                self.idle_seconds.update({event.cause: event.seconds})
            case events.Stopped():
                self.stop, self.running, self.open_turns = event, {}, {}
                if event.final:
                    self.waiting.clear()
                    self.wishes.clear()

    def _end_turn(self, turn: Turn, event: events.TurnEnded) -> None:
        began = turn.began
        turn.seconds, turn.usage, turn.failure = event.elapsed - began.elapsed, event.usage, event.failure
        self.cost += event.usage.cost or 0.0
        if event.proposal:
            self.waiting[event.turn] = event.proposal
        if event.failure and event.failure.retry_at:  # the provider's fault, so it is asked for again
            return
        if began.wish:
            self.wishes.pop(began.wish, None)
        if began.role:
            self.moments.add((began.role, began.moment))
            self.notes[began.role] += [event.note] if event.note else []
        if began.agent == RUNNER and began.assignment:
            self.uncombined.pop(began.assignment.others[0], None)

    def _judge(self, experiment: Experiment, verdict: Verdict) -> None:
        experiment.verdict = verdict
        self.judged.append(experiment)
        was_never_tried = not verdict.is_final or not (experiment.runs or verdict.gate)
        if was_never_tried and experiment.proposal:
            self.shapes = {shape: number for shape, number in self.shapes.items() if number != experiment.number}
        if verdict.gain is not None and not experiment.holds_undone:
            experiment.height = (self.best.height or 0.0) + verdict.gain
        if verdict.combine_with is not None:
            self.uncombined[experiment.number] = verdict.combine_with
        if verdict.status == "keep" and experiment is not self.baseline:
            self.kept.append(experiment)
            if experiment.wish and experiment.wish.undoes:
                self._take_back(*experiment.wish.undoes, experiment)

    def _take_back(self, tag: str, number: int, undo: Experiment) -> None:
        self.undone[tag, number] = undo
        heirs = {number if tag == self.tag else 0}
        for experiment in self.experiments:
            if experiment is not undo and (experiment.number in heirs or experiment.parent in heirs):
                heirs.add(experiment.number)
                experiment.holds_undone, experiment.height = True, None

    def _add_run(self, run: Run) -> None:
        self.running.pop(run.request, None)
        if run.purpose == "check":
            self.checks.append(run)
            return
        experiment = self.experiments[run.experiment]
        experiment.runs.append(run)
        self.search_runs += experiment is not self.baseline
        if len(experiment.runs) > 1:
            self.repeated[experiment.number] = experiment
