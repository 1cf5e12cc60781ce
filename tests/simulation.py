"""A night on a fake clock: the real scheduler, state, judge and fold, with chance in place of agents and devices."""

import heapq
import itertools
import math
import random
from dataclasses import dataclass, field
from types import SimpleNamespace

from autoresearch.agents.agent import Options
from autoresearch.agents.pool import AgentPool, AgentState
from autoresearch.history import events
from autoresearch.history.fold import History
from autoresearch.history.turns import RUNNER, USER
from autoresearch.history.values import (
    Assignment,
    Failure,
    Limits,
    Now,
    Patch,
    Proposal,
    Review,
    Run,
    Sweep,
    Task,
    Usage,
    UserRequest,
    Verdict,
)
from autoresearch.judge.judge import Judge
from autoresearch.judge.near_misses import MOST_STACKED
from autoresearch.judge.rules import RULES
from autoresearch.lab.devices import Device
from autoresearch.session import state as actions
from autoresearch.session.scheduler import schedule
from autoresearch.session.state import Candidate, State

MIDNIGHT = 1_800_000_000
REFUSAL = Verdict(status="discard", reason="refused", gate="check")


@dataclass
class World:
    """What a night meets. Each rate is a probability."""

    limits: Limits = field(default_factory=lambda: Limits(experiments=5))
    nodes: tuple[str, ...] = ("",)  # one for each device
    agents: int = 1
    overlap: bool = False
    rigor: str = "fast"
    has_check: bool = False
    has_screen: bool = False
    compile_seconds: float = 0  # of a build ahead, if there is one
    run_seconds: float = 300
    turn_seconds: float = 60
    check_seconds: float = 5
    jitter: float = 0.0  # of those three, as a share
    noise: float = 0.0
    win_rate: float = 0.0
    crash_rate: float = 0.0
    refusal_rate: float = 0.0
    trial_rate: float = 0.0  # of turns
    sweep_rate: float = 0.0  # of agents' edits
    groundwork_rate: float = 0.0  # likewise
    patches: int = 0
    review_seconds: float = 0  # of each would-be keep, if there is a review
    veto_rate: float = 0.0
    repeat_rate: float = 0.0
    starvation_rate: float = 0.0  # of checks at low priority
    loss_rate: float = 0.0  # of a device, at each job
    failure_rate: float = 0.0  # of turns
    failures: tuple[str, ...] = ("limit", "transient", "fatal", "hung", "broken", "empty", "exhausted")
    first_turns: tuple[str | None, ...] = ()  # how each ends, before chance takes over
    mail: tuple[tuple[float, object], ...] = ()  # what the user sends, and when; "kill" kills the runner, and resumes


def edit_request(name="mine"):
    return events.Asked(wish=UserRequest(id=name, text=name, base="base", tree="tree"))


def idea_request(name="my idea"):
    return events.Asked(wish=UserRequest(id=name, text=name))


class Night:
    """Plays the runner. `log` has each action with its time, and `outcome` says how the night ended."""

    def __init__(self, world, seed=0, watch=lambda night, action: None):
        self.world = world
        self.watch = watch
        self.chance = random.Random(seed)
        self.clock = 0.0
        self.log = []
        self.outcome = None
        self.losses = {0: 1000.0}  # each experiment's true score
        self.effects = {}  # each turn's true change of that
        self.pending = []  # a heap of what ends when
        self.order = itertools.count()
        self.mail = sorted(world.mail, key=lambda letter: letter[0])
        gates = {"check": "check" if world.has_check else None, "screen": "screen" if world.has_screen else None}
        task = Task(edit=["a"], run="run", metric="loss", direction="minimize", **gates)
        self.history = History(events.Began(tag="t", task=task, commit="0"))
        self.launch()

    @property
    def now(self):
        return Now(self.clock, MIDNIGHT + self.clock)

    def add(self, event):
        self.history.apply(event.model_copy(update={"elapsed": self.clock}))

    def launch(self):
        world = self.world
        self.pending.clear()
        self.add(events.Launched(fingerprint="", limits=world.limits, workers=len(world.nodes)))
        agents = [SimpleNamespace(options=Options(name=f"agent {n}"), reads_prompt=True) for n in range(world.agents)]
        pool = AgentPool([AgentState(agent, None, place) for place, agent in enumerate(agents)])
        pool.remember(self.history)
        devices = [Device(None, node) for node in world.nodes]
        judge = Judge(RULES[world.rigor])
        self.state = State(self.history, pool, judge, devices, world.overlap, check_seconds=world.check_seconds)
        begun = [experiment.assignment for experiment in self.history.experiments] + self.history.under_way
        patches = [Patch(name=str(number), digest=str(number)) for number in range(world.patches)]
        self.state.patches = [patch for patch in patches if all(other.patch != patch for other in begun)]
        self.state.reviews_keeps = bool(world.review_seconds)
        self.state.compiles_ahead = bool(world.compile_seconds)

    def live(self):
        while not self.outcome:
            assert len(self.log) < 100_000, "the night does not end"
            for action in schedule(self.state, self.now):
                self.watch(self, action)
                self.log.append((self.clock, action))
                self.state.begin(action, self.now)
                self.perform(action)
        return self

    def times(self, kind):
        return [time for time, action in self.log if isinstance(action, kind)]

    def runs(self):
        return [(time, action.request) for time, action in self.log if isinstance(action, actions.StartRun)]

    def perform(self, action):
        history = self.history
        world = self.world
        match action:
            case actions.StartTurn():
                number = self.begin_turn(action.agent.agent.options.label, action.request, member=action.agent.place)
                if world.trial_rate and self.happens(world.trial_rate):  # it thinks on once its trial has ended
                    self.state.loans.append((action, number))
                else:
                    self.later(action, world.turn_seconds, lambda: self.end_turn(action, number))
            case actions.CheckProposal():
                starves = action.low_priority and self.happens(world.starvation_rate)
                seconds = 1e6 if starves else world.check_seconds * world.has_check
                self.later(action, seconds, lambda: self.end_check(action))
            case actions.CompileAhead():
                self.later(action, world.compile_seconds, lambda: None)
            case actions.StartScreen():
                self.later(action, 10, lambda: REFUSAL if self.happens(world.refusal_rate) else None)
            case actions.StartRun():
                self.add(events.RunBegan(request=action.request))
                self.later(action, world.run_seconds, lambda: self.end_run(action.request))
            case actions.ReviewKeep(experiment):
                review = Review(ruling="reject" if self.happens(world.veto_rate) else "approve")
                reviewed = events.Reviewed(number=experiment.number, review=review)
                self.later(action, world.review_seconds, lambda: self.add(reviewed))
            case actions.Publish() | actions.CallLastRoles():
                self.later(action, 0, lambda: None)
            case actions.ProposeForUser(request):
                number = self.begin_turn(USER, request)
                if request.tree:
                    self.later(action, 0, lambda: self.propose(number, request))
                else:
                    end = events.TurnEnded(turn=number, usage=Usage(cost=0), failure=Failure(kind="empty", message=""))
                    self.later(action, 0, lambda: self.add(end))
            case actions.Combine(number, rival):
                turn = self.begin_turn(RUNNER, None, operator="combine", others=[number, rival])
                self.later(action, 0, lambda: self.propose(turn, None))
            case actions.Stack(misses):
                stacked = misses[:MOST_STACKED]
                number = self.begin_turn(RUNNER, None, operator="stack", others=[miss.number for miss in stacked])
                self.effects[number] = sum(map(self.effect_of, stacked))
                self.later(action, 0, lambda: self.propose(number, None))
            case actions.ProposePatch(patch):
                number = self.begin_turn(RUNNER, None, operator="patch", patch=patch)
                self.later(action, 0, lambda: self.propose(number, None))
            case actions.ProposeForSweep(first):
                turn = self.begin_turn(RUNNER, None, operator="sweep", others=[first.number])
                self.later(action, 0, lambda: self.propose(turn, None))
            case actions.Lend():
                self.later(action, 20, lambda: self.end_loan(action.loan))
            case actions.Revise(experiment):
                operator = "rollback" if experiment.is_kept else "retry"
                number = self.begin_turn(RUNNER, None, operator=operator, others=[experiment.number])
                self.later(action, 0, lambda: self.propose(number, None))
                self.effects[number] = self.effect_of(experiment) * (-1 if experiment.is_kept else 1)
            case actions.NoteDrift(node, gain):
                self.add(events.Drifted(node=node, gain=gain))
            case actions.DropProposal(proposal):
                self.add(events.Dropped(turn=proposal.turn))
            case actions.OpenExperiment(proposal, parent, candidate):
                number = len(history.experiments)
                self.losses[number] = self.losses[parent.number] + self.effects[proposal.turn]
                names = {"number": number, "turn": proposal.turn, "parent": parent.number, "commit": str(number)}
                self.add(events.Opened(**names, shape=candidate.shape, refusal=candidate.refusal))
            case actions.RecordVerdict(experiment, verdict):
                self.add(events.Judged(number=experiment.number, verdict=verdict))
            case actions.Cancel(work):
                self.state.loans[:] = [loan for loan in self.state.loans if loan[0] is not work]
                self.pending = sorted(entry for entry in self.pending if entry[2] is not work)
                self.later(work, 0.1, None)
            case actions.GiveUp(cause):
                self.outcome = f"gave up: {cause}"
            case actions.Finish():
                self.outcome = self.state.end_reason
            case actions.WakeAt(elapsed):
                self.wait(elapsed)

    def happens(self, rate):
        return self.chance.random() < rate

    def later(self, work, seconds, end):
        seconds *= 1 + self.world.jitter * self.chance.uniform(-1, 1)
        heapq.heappush(self.pending, (self.clock + seconds, next(self.order), work, end))

    def wait(self, until):
        assert until > self.clock, "the runner would spin"
        soonest = min([until, *(entry[0] for entry in self.pending[:1])])
        assert soonest < math.inf, "nothing is in flight, and nothing will wake the runner"
        if self.mail and self.mail[0][0] < soonest:
            self.clock, letter = self.mail.pop(0)
            if letter == "kill":
                self.launch()
            else:
                self.add(letter)
            return
        self.clock = soonest
        while self.pending and self.pending[0][0] <= self.clock:
            _, _, work, end = heapq.heappop(self.pending)
            self.collect(work, end)

    def collect(self, work, end):
        if not end:
            self.state.abandon(work, self.now)
        elif isinstance(work, actions.StartRun | actions.StartScreen) and self.happens(self.world.loss_rate):
            if isinstance(work, actions.StartRun):
                self.add(events.RunLost(request=work.request, cause="lost"))
            self.state.lose(work, self.now)
            if not self.state.devices and self.state.end_reason is None:
                self.outcome = "the machine failed"
        else:
            self.state.end(work, end(), self.now)

    def begin_turn(self, agent, request, member=None, **assigned):
        number = len(self.history.turns) + 1
        assignment = Assignment(parent=self.history.best.number, **assigned)
        wish = request.id if request else None
        self.add(events.TurnBegan(turn=number, agent=agent, member=member, assignment=assignment, wish=wish))
        return number

    def end_loan(self, loan):
        turn, number = loan
        self.add(events.ToolUsed(turn=number, tool="trial", device_seconds=20))
        if turn in self.state.in_flight and turn not in self.state.cancelled:
            self.later(turn, self.world.turn_seconds, lambda: self.end_turn(turn, number))

    def end_turn(self, action, number):
        world = self.world
        kind = None
        if number <= len(world.first_turns):
            kind = world.first_turns[number - 1]
        elif self.happens(world.failure_rate):
            kind = self.chance.choice(world.failures)
        if not kind:
            return self.propose(number, action.request, cost=1)
        failure = Failure(kind=kind, message=kind, retry_at=self.now.unix + 3600 if kind == "limit" else None)
        failure = failure.model_copy(update={"retry_at": action.agent.retry_at(failure, self.now)})
        self.add(events.TurnEnded(turn=number, usage=Usage(cost=0), failure=failure))
        return failure

    def propose(self, number, request, cost=0):
        words = {"draft": "", "shape": str(number), "changes": "", "description": ""}
        assignment = self.history.turns[number].began.assignment
        if number not in self.effects:
            self.effects[number] = self.draw_effect()
        if cost and self.world.sweep_rate and self.happens(self.world.sweep_rate):
            words["sweep"] = Sweep(ranges={}, paths={}, experiments=3)
        if cost and self.world.groundwork_rate and self.happens(self.world.groundwork_rate):
            words["groundwork"] = 1
        proposal = Proposal(turn=number, assignment=assignment, wish=request, **words)
        self.add(events.TurnEnded(turn=number, usage=Usage(cost=cost), proposal=proposal))

    def draw_effect(self):
        return -5 if self.happens(self.world.win_rate) else 5

    def effect_of(self, experiment):
        return self.effects[experiment.proposal.turn]

    def score(self, request):
        return self.losses[request.experiment] + self.chance.gauss(0, self.world.noise)

    def end_check(self, action):
        shape = "" if self.happens(self.world.repeat_rate) else action.proposal.shape
        return Candidate("tree", shape, REFUSAL if self.happens(self.world.refusal_rate) else None)

    def end_run(self, request):
        experiment = self.history.experiments[request.experiment]
        outcome = {"score": self.score(request)}
        if experiment.proposal and not experiment.verdict and self.happens(self.world.crash_rate):
            outcome = {"fault": "crash"}
        self.add(events.RunEnded(run=Run(**request.model_dump(), seconds=self.world.run_seconds, **outcome)))
