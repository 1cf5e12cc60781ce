"""The state of a session, as a fold over its events."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from autoresearch.history import events
from autoresearch.history.values import Failure, Proposal, Request, Run, Usage, Verdict, Wish, gain

USER = "you"  # the agent of a turn that holds the user's own edit


def branch_name(tag: str) -> str:
    return f"autoresearch/{tag}"


@dataclass(eq=False)
class Experiment:
    number: int
    commit: str
    parent: int | None = None
    proposal: Proposal | None = None  # the baseline has none
    runs: list[Run] = field(default_factory=list)  # of the search; the closing check's are kept apart
    verdict: Verdict | None = None
    branch_commit: str | None = None
    left_alone: list[str] = field(default_factory=list)

    @property
    def wish(self) -> Wish | None:
        return self.proposal.wish if self.proposal else None

    @property
    def description(self) -> str:
        return self.proposal.description if self.proposal else "baseline"

    @property
    def was_carried(self) -> bool:
        return self.proposal is not None and self.proposal.parent != self.parent


@dataclass
class Turn:
    number: int
    agent: str
    began: float
    seconds: float | None = None  # None while it lasts, or if the runner died during it
    usage: Usage = field(default_factory=Usage)
    failure: Failure | None = None
    wish: str | None = None


class History:
    def __init__(self, began: events.Began) -> None:
        self.began = began
        self.tag, self.task = began.tag, began.task
        self.baseline = Experiment(0, began.commit, branch_commit=began.commit)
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
        self.trees = {began.tree: 0}  # what each experiment tried
        self.repair_attempts: set[int] = set()
        self.running: Request | None = None
        self.run_began = 0.0  # in `elapsed`
        self.last_run: Run | None = None
        self.launch = events.Launched(fingerprint="")
        self.stop: events.Stopped | None = None
        self.stop_asked: events.StopAsked | None = None
        self.idle_seconds: Counter[str] = Counter()
        self.elapsed, self.at = 0.0, began.at  # of the last event
        self.turns_before_launch = 0  # those that have not ended died with their runner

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
    def cost(self) -> float:
        """In dollars, of the turns whose cost is known."""
        return sum(turn.usage.cost or 0.0 for turn in list(self.turns.values()))  # the view reads it from a thread

    @property
    def owes_the_user(self) -> bool:
        return bool(self.wishes) or any(proposal.wish for proposal in self.waiting.values())

    def repeated_by(self, tree: str, wish: Wish | None) -> int | None:
        """The experiment that has tried this already. An undo may go back to any but the best."""
        number = self.trees.get(tree)
        return None if wish and wish.undoes and number != self.best.number else number

    def current_runs(self, experiment: Experiment) -> list[Run]:
        """Those that can be compared with a run made now."""
        return [run for run in experiment.runs if run.fingerprint == self.launch.fingerprint]

    def scores(self, experiment: Experiment) -> dict[int, float]:
        """By seed."""
        return {r.seed: r.score for r in self.current_runs(experiment) if r.score is not None and r.fault is None}

    def gain(self, before: float, after: float) -> float:
        return gain(self.task.direction, before, after)

    def apply(self, event: events.Event) -> None:
        self.elapsed, self.at = event.elapsed, event.at
        match event:
            case events.Launched():
                self.launch, self.running = event, None
                self.stop = None if event.purpose == "search" else self.stop
                self.stop_asked, self.turns_before_launch = None, len(self.turns)
            case events.Asked():
                self.wishes[event.wish.id] = event.wish
            case events.StopAsked():
                self.stop_asked = event
            case events.TurnBegan():
                self.turns[event.turn] = Turn(event.turn, event.agent, event.elapsed, wish=event.wish)
                if event.repairs is not None:
                    self.repair_attempts.add(event.repairs)
            case events.TurnEnded():
                turn = self.turns[event.turn]
                turn.seconds, turn.usage, turn.failure = event.elapsed - turn.began, event.usage, event.failure
                if event.proposal:
                    self.waiting[event.turn] = event.proposal
                if turn.wish and not (event.failure and event.failure.retry_at):
                    self.wishes.pop(turn.wish, None)
            case events.Dropped():
                del self.waiting[event.turn]
            case events.Opened():
                experiment = Experiment(event.number, event.commit, event.parent, self.waiting.pop(event.turn))
                self.experiments.append(experiment)
                self.unjudged[event.number], self.trees[event.tree] = experiment, event.number
            case events.RunBegan():
                self.running, self.run_began = event.request, event.elapsed
            case events.RunEnded():
                self._add_run(event.run)
            case events.Judged():
                experiment = self.unjudged.pop(event.number)
                experiment.verdict = event.verdict
                self.judged.append(experiment)
                if event.verdict.status == "keep" and experiment is not self.baseline:
                    self.kept.append(experiment)
                    if experiment.wish and experiment.wish.undoes:
                        self.undone[experiment.wish.undoes] = experiment
            case events.Landed():
                experiment = self.experiments[event.number]
                experiment.branch_commit, experiment.left_alone = event.commit, event.left_alone
            case events.Waited():
                self.idle_seconds.update({event.cause: event.seconds})
            case events.Stopped():
                self.stop, self.running = event, None
                if event.final:
                    self.waiting.clear()
                    self.wishes.clear()

    def _add_run(self, run: Run) -> None:
        self.running = None
        if run.purpose == "check":
            self.checks.append(run)
            return
        experiment = self.experiments[run.experiment]
        experiment.runs.append(run)
        self.last_run = run
        if len(experiment.runs) > 1:
            self.repeated[experiment.number] = experiment
