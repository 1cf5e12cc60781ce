"""The state of a session, as a fold over its events."""

from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Iterable
from statistics import median

from autoresearch.history import events
from autoresearch.history.experiment import Experiment, Reading
from autoresearch.history.turns import PROVIDER_FAILURES, REPLIES, RUNNER, CostTotals, Turn
from autoresearch.history.values import (
    LOST_PARENT,
    Assignment,
    Failure,
    Patch,
    Proposal,
    Run,
    RunRequest,
    UserRequest,
    Verdict,
    gain,
)

HORIZON = 300  # verdicts, after which a dead end is out of the search's view
RECENT = 10  # experiments or turns, from which the next one's length is guessed


def branch_name(tag: str) -> str:
    return f"autoresearch/{tag}"


class History:
    """All that is known of a session. Only `apply` changes it, one event at a time."""

    def __init__(self, began: events.Began) -> None:
        self.began = began
        self.tag = began.tag
        self.task = began.task
        self.launch = events.Launched(fingerprint="")
        self.stop: events.Stopped | None = None
        self.stop_asked: events.StopAsked | None = None
        self.elapsed = 0.0  # at the last event
        self.at = began.at

        self.turns: dict[int, Turn] = {}  # by number, from 1
        self.open_turns: dict[int, Turn] = {}  # of this runner
        self.totals = CostTotals()
        self.waiting: dict[int, Proposal] = {}  # by turn, oldest first
        self.wishes: dict[str, UserRequest] = {}  # the user's requests that have no proposal yet
        self.notes: dict[str, list[str]] = defaultdict(list)  # by role
        self.moments: set[tuple[str, str | None]] = set()  # each role, with each occasion it was called on
        self.notebook: str | None = None  # None until it is first written or taken over from the last session
        self.tool_calls: Counter[str] = Counter()
        self.lent_seconds: dict[str, float] = defaultdict(float)  # of the devices, by tool
        self.taken_up: set[int] = set()  # the experiments that a turn has started from, to repair or build on them
        self.unapplied: dict[str, Patch] = {}  # by digest: the patches that wait for an agent to carry them out
        self.has_an_agents_edit = False  # since the launch
        self._has_a_patch = False  # also since the launch

        self.baseline = Experiment(0, began.commit, branch_commit=began.commit, height=0.0)
        self.experiments: list[Experiment] = []  # by number
        self.judged: list[Experiment] = []  # in the order of the verdicts
        self.unjudged: dict[int, Experiment] = {}
        self.in_view: dict[int, Experiment] = {}  # all but the old dead ends; a turn's work is bounded by these
        self.kept: list[Experiment] = []  # without the baseline
        self.undone: dict[tuple[str, int], Experiment] = {}  # by the keep that each took back
        self.revised: set[int] = set()  # experiments that the runner has proposed to retry or to roll back
        self.rolled_back: dict[int, Experiment] = {}  # by the keep that each took back
        self.withdrawn: events.Withdrawn | None = None
        self.restarts = 0  # experiments that lost their parent to a review, and so were proposed again
        self.stalled = 0  # verdicts since the last keep, without those of sweeps
        self.since_keep = 0  # verdicts since the last keep, with those of sweeps
        self.categories: Counter[str] = Counter()  # of all experiments
        self.shapes = {"": 0}  # for each shape of the code, the experiment that tried it
        self.uncombined: dict[int, int] = {}  # pairs of winners that finished together
        self.stacked: set[int] = set()  # the near misses that the runner has proposed together with others
        self.groundwork: list[Experiment] = []  # that no turn has started from yet
        self.sweeps: dict[int, int] = {}  # how many points each has yet to propose, by the experiment that it follows

        self.running: dict[RunRequest, float] = {}  # with the `elapsed` at which each began
        self.search_runs = 0  # without the baseline's first ones
        self.run_seconds = 0.0  # what the next run will probably take
        self.position = 0  # of the search's last run
        self.resumed_at = 0  # the runs up to this position were made by an earlier runner
        self.repeats: list[Reading] = []  # the readings of the experiments that have several, in the order of the runs
        self.drifts: list[tuple[int, events.Drifted]] = []  # each with the position at which it was noticed
        self.checks: list[Run] = []
        self.idle_seconds: Counter[str] = Counter()
        self._admit(self.baseline)

    @classmethod
    def of(cls, journal: Iterable[events.Event]) -> "History":
        rest = iter(journal)
        began = next(rest, None)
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
    def tried(self) -> int:
        """The number of experiments that have a verdict, without the baseline."""
        return max(0, len(self.judged) - 1 - self.restarts)

    @property
    def has_ended(self) -> bool:
        return self.stop is not None and self.stop.final

    @property
    def has_baseline(self) -> bool:
        return any(run.fault is None for run in self.baseline.runs)

    @property
    def first_run(self) -> Run | None:
        """The baseline's first successful run. It sets the units, and the scale of a suite."""
        return next((run for run in self.baseline.runs if not run.fault), None)

    @property
    def units(self) -> dict[str, str]:
        first = self.first_run
        return {**first.units, self.task.metric: first.unit} if first else {}

    @property
    def unit_of_the_figures(self) -> str:
        """The unit of the score. A suite's score has none, so for a suite it is the unit of the first row."""
        first = self.first_run
        names = first.rows if first and self.task.is_a_suite else [self.task.metric]
        return next((self.units.get(name, "") for name in names), "")

    @property
    def is_measured(self) -> bool:
        """Whether the baseline and the best were both judged under the present fingerprint."""
        fingerprints = self.baseline.fingerprint, self.best.fingerprint
        return self.baseline.verdict is not None and fingerprints == (self.launch.fingerprint,) * 2

    @property
    def is_safe_to_leave(self) -> bool:
        """Whether the user can leave: the baseline has a score, and this runner has had an agent's edit or a patch."""
        return (self.has_an_agents_edit or self._has_a_patch) and bool(self.scores(self.baseline))

    @property
    def has_work_for_a_device(self) -> bool:
        return bool(self.running or self.unjudged or self.waiting)

    @property
    def under_way(self) -> list[Assignment]:
        """The assignments of the waiting proposals and the open turns, which have no experiment yet."""
        asked = [turn.began.assignment for turn in self.open_turns.values() if turn.began.assignment]
        return [proposal.assignment for proposal in self.waiting.values()] + asked

    @property
    def assigned(self) -> int:
        """The number of experiments that come before the next turn's, besides the baseline."""
        return len(self.experiments) - 1 + len(self.under_way)

    @property
    def cost(self) -> float:
        return self.totals.cost

    @property
    def taken_back(self) -> dict[tuple[str, int], Experiment]:
        """The keeps that the user undid or the runner rolled back, each with the experiment that did so."""
        return self.undone | {(self.tag, number): rollback for number, rollback in self.rolled_back.items()}

    @property
    def standing_keeps(self) -> list[Experiment]:
        """The keeps that still stand, without those that were taken back and those that took them back."""
        taken_back = self.taken_back
        keeps = [keep for keep in self.kept if keep.proposal and not keep.proposal.takes_back]
        return [keep for keep in keeps if (self.tag, keep.number) not in taken_back]

    @property
    def drift(self) -> dict[str, float]:
        """For each node that has drifted, how much the same code has gained through the machine alone."""
        totals: dict[str, float] = defaultdict(float)
        for _, event in self.drifts:
            totals[event.node] += event.gain
        return totals

    @property
    def largest_drift(self) -> float:
        """The drift of the node that has moved most."""
        return max(self.drift.values(), key=abs, default=0.0)

    @property
    def owes_the_user(self) -> bool:
        return bool(self.wishes) or any(proposal.wish for proposal in self.waiting.values())

    @property
    def due_sweeps(self) -> list[Experiment]:
        """The first experiment of each sweep that is ready for its next point, since its latest has a verdict."""
        waiting = {proposal.assignment.sweeps for proposal in self.waiting.values()}
        firsts = [self.experiments[number] for number in self.sweeps if number not in waiting]
        return [first for first in firsts if [first, *first.swept][-1].verdict]

    @property
    def is_trying_patches(self) -> bool:
        waiting = [proposal.assignment for proposal in self.waiting.values()]
        running = [experiment.assignment for experiment in self.unjudged.values()]
        return any(assignment.operator == "patch" for assignment in waiting + running)

    def repeated_by(self, shape: str, assignment: Assignment, wish: UserRequest | None) -> int | None:
        """Return the number of the experiment that has already tried code of this shape, or None.

        An undo or a revision may go back to any earlier code, so it counts as a repeat only of the best.
        """
        number = self.shapes.get(shape)
        may_go_back = assignment.is_a_revision or (wish and wish.undoes)
        if may_go_back and number != self.best.number:
            return None
        return number

    def current_runs(self, experiment: Experiment, node: str | None = None) -> list[Run]:
        """Return the experiment's runs that can be compared with a run made now on this node.

        The default is the node of the experiment's first score.
        """
        runs = [run for run in experiment.runs if run.fingerprint == self.launch.fingerprint]
        if node is None:
            node = next((run.node for run in runs if not run.fault), "")
        return [run for run in runs if run.node == node]

    def readings(self, experiment: Experiment, node: str) -> list[Reading]:
        """Return the experiment's readings that can be compared with a run made now on this node."""
        return [reading for reading in experiment.readings if reading.place == (node, self.launch.fingerprint)]

    def scores(self, experiment: Experiment, node: str | None = None) -> dict[int, float]:
        """Return the experiment's latest score for each seed, among its current runs."""
        return {r.seed: r.score for r in self.current_runs(experiment, node) if r.score is not None and r.fault is None}

    def gain(self, before: float, after: float) -> float:
        return gain(self.task.direction, before, after)

    def apply(self, event: events.Event) -> None:
        self.elapsed = event.elapsed
        self.at = event.at
        match event:
            case events.Launched():
                self._launch(event)
            case events.Asked():
                self.wishes[event.wish.id] = event.wish
            case events.StopAsked():
                self.stop_asked = event
            case events.TurnBegan():
                self._begin_turn(Turn(event))
            case events.TurnEnded():
                self._end_turn(self.open_turns.pop(event.turn), event)
            case events.ToolUsed():
                self.tool_calls[event.tool] += 1
                self.lent_seconds[event.tool] += event.device_seconds
            case events.Noted():
                self.notebook = event.text
            case events.Dropped():
                self._end_sweep_if_spent(self.waiting.pop(event.turn).assignment.sweeps)
            case events.Opened():
                self._open(self.waiting.pop(event.turn), event)
            case events.RunBegan():
                self.running[event.request] = event.elapsed
            case events.RunLost():
                self.running.pop(event.request, None)
            case events.RunEnded():
                self._add_run(event.run)
            case events.Drifted():
                self.drifts.append((self.position, event))
            case events.Reviewed():
                self.experiments[event.number].review = event.review
            case events.Judged(verdict=Verdict(gate=gate)) if gate == LOST_PARENT:
                self._restart(self.unjudged.pop(event.number), event.verdict)
            case events.Judged():
                self._judge(self.unjudged.pop(event.number), event.verdict)
            case events.Landed():
                experiment = self.experiments[event.number]
                experiment.branch_commit = event.commit
                experiment.left_alone = event.left_alone
            case events.Withdrawn():
                self.withdrawn = event
            case events.Waited():
                self.idle_seconds.update({event.cause: event.seconds})
            case events.Stopped():
                self._stop(event)

    def _launch(self, event: events.Launched) -> None:
        self.launch = event
        self.shapes |= event.shapes
        self.resumed_at = self.position
        self.running = {}
        self.open_turns = {}
        self.stop_asked = None
        self.has_an_agents_edit = False
        self._has_a_patch = self.is_trying_patches
        if event.purpose == "search":
            self.stop = None

    def _stop(self, event: events.Stopped) -> None:
        self.stop = event
        self.running = {}
        self.open_turns = {}
        if event.final:
            self.waiting.clear()
            self.wishes.clear()
            self.sweeps.clear()

    def _begin_turn(self, turn: Turn) -> None:
        began = turn.began
        self.turns[began.turn] = turn
        self.open_turns[began.turn] = turn
        self.totals.begin(turn)
        if began.assignment and began.assignment.start != began.assignment.parent:
            self.taken_up.add(began.assignment.start)

    def _end_turn(self, turn: Turn, event: events.TurnEnded) -> None:
        began = turn.began
        turn.seconds = event.elapsed - began.elapsed
        turn.usage = event.usage
        turn.failure = event.failure
        self.totals.end(turn)
        if event.proposal:
            self.waiting[event.turn] = event.proposal
            self.has_an_agents_edit |= began.member is not None
            self._has_a_patch |= event.proposal.assignment.operator == "patch"
        if event.failure and event.failure.retry_at and event.failure.kind in PROVIDER_FAILURES:  # it is asked again
            if began.assignment:
                self.taken_up.discard(began.assignment.start)
            return
        if began.wish:
            self.wishes.pop(began.wish, None)
        if began.role:
            self.moments.add((began.role, began.moment))
        if event.note:
            self.notes[began.role or REPLIES].append(event.note)
        if began.assignment and began.agent == RUNNER:
            self._end_a_turn_of_the_runner(began.assignment, event.failure)
        elif began.assignment:
            self.groundwork = [step for step in self.groundwork if step.number != began.assignment.start]
            if began.assignment.patch:
                self.unapplied.pop(began.assignment.patch.digest, None)

    def _end_a_turn_of_the_runner(self, assignment: Assignment, failure: Failure | None) -> None:
        if assignment.operator == "patch":
            if assignment.patch and failure and failure.kind == "broken":
                self.unapplied[assignment.patch.digest] = assignment.patch
            return
        number = assignment.others[0]
        if assignment.is_a_revision:
            self.revised.add(number)
        elif assignment.operator == "stack":
            self.stacked.update(assignment.others)
        elif assignment.operator == "sweep":
            self.sweeps[number] -= 1
            if failure:
                del self.sweeps[number]
        else:
            self.uncombined.pop(number, None)

    def _open(self, proposal: Proposal, event: events.Opened) -> None:
        experiment = Experiment(event.number, event.commit, event.parent, proposal, refusal=event.refusal)
        parent = self.experiments[event.parent]
        parent.has_children = True
        experiment.is_speculative = parent.verdict is None and parent is not self.baseline
        experiment.holds_undone = parent.holds_undone and not proposal.is_undo
        self.shapes[event.shape] = event.number
        self.categories[proposal.category] += 1
        if proposal.groundwork:
            self.groundwork.append(experiment)
        if proposal.sweep:
            self.sweeps[event.number] = proposal.sweep.experiments
        if proposal.assignment.sweeps is not None:
            self.experiments[proposal.assignment.sweeps].swept.append(experiment)
        self._admit(experiment)

    def _admit(self, experiment: Experiment) -> None:
        self.experiments.append(experiment)
        self.unjudged[experiment.number] = experiment
        self.in_view[experiment.number] = experiment

    def _judge(self, experiment: Experiment, verdict: Verdict) -> None:
        experiment.verdict = verdict
        experiment.fingerprint = self.launch.fingerprint
        experiment.rival = self.best if experiment.proposal else None
        experiment.judged_at = self.position
        self.judged.append(experiment)
        self.since_keep = 0 if experiment.is_kept else self.since_keep + 1
        if experiment.is_kept:
            self.stalled = 0
        elif experiment.assignment.sweeps is None:
            self.stalled += 1
        self._advance_sweep(experiment, verdict)
        if len(self.judged) > HORIZON and (old := self.judged[-HORIZON - 1]).is_a_dead_end:
            del self.in_view[old.number]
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
            if experiment.assignment.operator == "rollback":
                self._roll_back(self.experiments[experiment.assignment.others[0]], experiment)

    def _restart(self, experiment: Experiment, verdict: Verdict) -> None:
        """Put the experiment's proposal back at the front of the queue, as if it had never been opened."""
        assert experiment.proposal
        experiment.verdict = verdict
        self.judged.append(experiment)
        self.restarts += 1
        self.waiting = {experiment.proposal.turn: experiment.proposal} | self.waiting
        self.shapes = {shape: number for shape, number in self.shapes.items() if number != experiment.number}
        self.groundwork = [step for step in self.groundwork if step is not experiment]
        self.sweeps.pop(experiment.number, None)
        del self.in_view[experiment.number]
        if experiment.assignment.sweeps is not None:
            self.experiments[experiment.assignment.sweeps].swept.remove(experiment)

    def _advance_sweep(self, experiment: Experiment, verdict: Verdict) -> None:
        """End the sweep that this experiment belongs to, if it has no points left or the verdict makes it pointless.

        An edit that does not work is not worth tuning, and a constant that is out of scope stays so.
        """
        first = experiment.assignment.sweeps
        if first is None and (verdict.status == "crash" or verdict.gate not in (None, "require")):
            self.sweeps.pop(experiment.number, None)
        elif first is not None and verdict.gate == "scope":
            self.sweeps.pop(first, None)
        else:
            self._end_sweep_if_spent(experiment.number if first is None else first)

    def _end_sweep_if_spent(self, first: int | None) -> None:
        if first is not None and self.sweeps.get(first) == 0:
            del self.sweeps[first]

    def _roll_back(self, keep: Experiment, rollback: Experiment) -> None:
        """Record a rollback. The keep's gain was never real, so neither it nor the rollback's adds to the height."""
        self.rolled_back[keep.number] = rollback
        if rollback.height is not None:
            rollback.height -= rollback.gain + keep.gain

    def _take_back(self, tag: str, number: int, undo: Experiment) -> None:
        self.undone[tag, number] = undo
        heirs = {number if tag == self.tag else 0}
        for experiment in self.in_view.values():
            if experiment is not undo and (experiment.number in heirs or experiment.parent in heirs):
                heirs.add(experiment.number)
                experiment.holds_undone = True
                experiment.height = None

    def _add_run(self, run: Run) -> None:
        self.running.pop(run.request, None)
        if run.purpose == "check":
            self.checks.append(run)
            return
        experiment = self.experiments[run.experiment]
        experiment.runs.append(run)
        if experiment.proposal or experiment.verdict or run.repeat:
            self.search_runs += 1
        self.position += 1
        self._guess_run_seconds()
        if run.reused:
            self.resumed_at = self.position
        if run.score is not None and not run.fault:
            reading = Reading(self.position, run.experiment, run.seed, run.node, run.fingerprint, run.score)
            self._add_reading(experiment, reading)

    def _guess_run_seconds(self) -> None:
        experiments = [self.best, *self.experiments[-RECENT:]]
        seconds = [run.seconds for experiment in experiments for run in experiment.runs if not run.fault]
        self.run_seconds = median(seconds or [0.0])

    def _add_reading(self, experiment: Experiment, reading: Reading) -> None:
        experiment.readings.append(reading)
        if len(experiment.readings) == 2:
            insort(self.repeats, experiment.readings[0])
        if len(experiment.readings) >= 2:
            self.repeats.append(reading)
