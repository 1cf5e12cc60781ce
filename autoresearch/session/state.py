"""The scheduler's actions, and the state that it reads. Whatever must outlive the runner is in the history instead."""

from collections import deque
from dataclasses import dataclass, field
from typing import Literal

from autoresearch.agents.pool import AgentPool, AgentState
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import RECENT, History
from autoresearch.history.values import Failure, Now, Patch, Proposal, RunRequest, UserRequest, Verdict
from autoresearch.judge.estimator import Estimate, Estimator
from autoresearch.judge.judge import Judge
from autoresearch.lab.contention import would_disturb_a_run
from autoresearch.lab.devices import Device
from autoresearch.tools.tool import Loan


@dataclass(frozen=True)
class Candidate:
    """A proposal, rebased onto one parent and put through the gates there."""

    tree: str
    shape: str
    refusal: Verdict | None


# Work takes time: the runner starts it, and later tells the state how it ended.


@dataclass(frozen=True, eq=False)
class StartTurn:
    """Ask an agent for an edit. It ends with a Failure or None."""

    agent: AgentState
    request: UserRequest | None = None


@dataclass(frozen=True, eq=False)
class CheckProposal:
    """Rebase a proposal and run the gates on it, which gives a Candidate.

    At low priority it may end with None, if it was too slow to prove anything.
    """

    proposal: Proposal
    parent: Experiment
    low_priority: bool = False

    @property
    def key(self) -> tuple[int, int]:
        return self.proposal.turn, self.parent.number


@dataclass(frozen=True, eq=False)
class CompileAhead:
    """Run a `build` that only fills a cache, for a candidate, beside this device's run. Nothing waits for it."""

    device: Device
    key: tuple[int, int]  # the candidate's turn and parent
    tree: str


@dataclass(frozen=True, eq=False)
class StartScreen:
    """Run `screen`. It ends with a refusal or None."""

    device: Device
    experiment: Experiment


@dataclass(frozen=True, eq=False)
class StartRun:
    """Measure an experiment with one seed."""

    device: Device
    request: RunRequest


@dataclass(frozen=True, eq=False)
class ReviewKeep:
    """Have a model read a would-be keep for cheating. With overlap, its device goes on to the next experiment."""

    experiment: Experiment
    judge: Judge  # the judge that would keep it


@dataclass(frozen=True, eq=False)
class Lend:
    """Lend a device to an agent's tool, until the tool gives it back."""

    device: Device
    loan: Loan


@dataclass(frozen=True, eq=False)
class Publish:
    """Bring the branch and the log up to date with the journal."""


@dataclass(frozen=True, eq=False)
class CallLastRoles:
    """Call the roles that work at a session's end."""


@dataclass(frozen=True, eq=False)
class ProposeForUser:
    """Make the user's edit a proposal, or refuse an idea that no agent can take."""

    request: UserRequest


@dataclass(frozen=True, eq=False)
class ProposePatch:
    """Propose a patch from `try_first`. It ends with a Failure if the patch has to wait for pending verdicts."""

    patch: Patch
    may_wait: bool


@dataclass(frozen=True, eq=False)
class Stack:
    """Propose near misses together, if those that can be merged add up to the bar."""

    misses: list[Experiment]
    bar: float


@dataclass(frozen=True, eq=False)
class Combine:
    """Propose two winners together."""

    number: int
    rival: int


@dataclass(frozen=True, eq=False)
class ProposeForSweep:
    """Propose the next point of the sweep that follows this experiment."""

    first: Experiment


@dataclass(frozen=True, eq=False)
class Revise:
    """Propose to roll a keep back, or to try a discard again, on the present best."""

    experiment: Experiment
    estimate: Estimate  # against its rival, from the runs that there are now


Proposing = ProposeForUser | ProposePatch | Stack | Combine | ProposeForSweep | Revise  # a turn without a model
DeviceWork = StartScreen | StartRun | Lend  # it holds a device
Work = StartTurn | Proposing | CheckProposal | CompileAhead | DeviceWork | ReviewKeep | Publish | CallLastRoles


# The other actions are done at once.


@dataclass(frozen=True)
class NoteDrift:
    """Tell the user that the machine's level has moved."""

    node: str
    gain: float


@dataclass(frozen=True)
class AcceptFit:
    """Note that this fit of the noise model shows no drift or wrong verdict to act on."""

    estimator: Estimator


@dataclass(frozen=True)
class DropProposal:
    """Drop a proposal that, on its new parent, repeats an experiment."""

    proposal: Proposal


@dataclass(frozen=True)
class OpenExperiment:
    """Make a proposal an experiment, with a number and a commit."""

    proposal: Proposal
    parent: Experiment
    candidate: Candidate


@dataclass(frozen=True)
class AssignDevice:
    """Reserve a device for this experiment until its verdict."""

    device: Device
    experiment: Experiment


@dataclass(frozen=True)
class RecordVerdict:
    """Close an experiment, and free its device if it has one."""

    experiment: Experiment
    verdict: Verdict


@dataclass(frozen=True)
class Cancel:
    """End work that is no longer wanted. It stays in flight until it has stopped."""

    work: Work


@dataclass(frozen=True)
class EndSearch:
    """End the search. From here on, only the closing rules apply."""

    reason: str


@dataclass(frozen=True)
class PlanClosingCheck:
    """Fix the runs of the closing check. There may be none."""

    runs: list[RunRequest]


@dataclass(frozen=True)
class GiveUp:
    """Pause the session with an error, since nothing can be run until the user steps in."""

    cause: Literal["agent", "refusals"]


@dataclass(frozen=True)
class WakeAt:
    """Wait until some work ends, or until `Now.elapsed` reaches this time."""

    elapsed: float


@dataclass(frozen=True)
class Finish:
    """Leave the loop, since no work is in flight and none is left."""


Action = (
    Work
    | NoteDrift
    | AcceptFit
    | DropProposal
    | OpenExperiment
    | AssignDevice
    | RecordVerdict
    | Cancel
    | EndSearch
    | PlanClosingCheck
    | GiveUp
    | WakeAt
    | Finish
)
WorkResult = Failure | Candidate | Verdict | None


@dataclass
class State:
    """The history, and the work in flight. The runner and the simulation both change it through its methods."""

    history: History
    pool: AgentPool
    judge: Judge
    devices: list[Device]  # without the lost ones
    overlap: bool = False  # whether agents and gates may work beside a run
    cores: float | None = None  # if set, a build overlaps a run only if these cores leave room for it
    compiles_ahead: bool = False  # the task's `build` is no gate, and only spares a run its compiling
    has_roles: bool = False
    reviews_keeps: bool = False
    check_seconds: float = 0.0  # what `build` and `check` took on the baseline
    end_reason: str | None = None  # once the search is over

    patches: list[Patch] = field(default_factory=list)  # still to be proposed, in their order
    is_patch_deferred: bool = False  # the first patch does not apply, and waits for pending verdicts
    stacked_last: list[Experiment] = field(default_factory=list)  # the near misses last considered for a stack

    in_flight: dict[Work, float] = field(default_factory=dict)  # with when each began
    cancelled: set[Work] = field(default_factory=set)
    turns: list[StartTurn] = field(default_factory=list)
    is_proposing: bool = False  # one at a time, since the history shows it as due until it has ended
    checks: dict[tuple[int, int], CheckProposal] = field(default_factory=dict)  # by turn and parent
    compiling: dict[Device, CompileAhead] = field(default_factory=dict)
    jobs: dict[Device, DeviceWork] = field(default_factory=dict)
    free: dict[Device, float] = field(default_factory=dict)  # with no job and no experiment, and since when
    assigned: dict[Experiment, Device] = field(default_factory=dict)
    loans: list[Loan] = field(default_factory=list)  # tools' requests for a device, which they add and withdraw

    candidates: dict[tuple[int, int], Candidate] = field(default_factory=dict)  # by turn and parent
    starved: set[tuple[int, int]] = field(default_factory=set)  # proposals whose gates starved at low priority
    compiled: set[tuple[int, int]] = field(default_factory=set)  # candidates whose compiling ahead has begun
    screened: dict[Experiment, Verdict | None] = field(default_factory=dict)
    turn_seconds: deque[float] = field(default_factory=lambda: deque(maxlen=RECENT))
    gate_seconds: deque[float] = field(default_factory=lambda: deque(maxlen=RECENT))
    under_review: ReviewKeep | None = None  # until its verdict; no other keep may pass it
    accepted_fit: Estimator | None = None  # the fit under which the verdicts were last reviewed
    refusals: int = 0  # in a row
    is_out_of_money: bool = False  # an agent has said so
    published: int | None = None  # how many verdicts have been published
    closing_runs: list[RunRequest] | None = None  # not yet begun; None until they are planned
    closing_rounds: int = 0  # planned so far
    has_called_last_roles: bool = False

    def __post_init__(self) -> None:
        self.free = dict.fromkeys(self.devices, 0.0)

    @property
    def may_build_ahead(self) -> bool:
        return self.overlap and not (self.cores and would_disturb_a_run(self.history, self.cores))

    @property
    def likely_best(self) -> Experiment:
        """Most reviews approve, so the next edit goes on top of the one that is under review."""
        return self.under_review.experiment if self.under_review else self.history.best

    def code_in_use(self) -> list[str]:
        """The commits and trees that may be run again soon."""
        experiments = [self.history.baseline, self.history.best, *self.history.unjudged.values()]
        return [experiment.commit for experiment in experiments] + [each.tree for each in self.candidates.values()]

    def begin(self, action: Action, now: Now) -> None:
        if isinstance(action, Work):
            self.in_flight[action] = now.elapsed
        if isinstance(action, Proposing):
            self.is_proposing = True
        if isinstance(action, DeviceWork):
            self.jobs[action.device] = action
            self.free.pop(action.device, None)
        match action:
            case StartTurn():
                self.turns.append(action)
            case CheckProposal():
                self.checks[action.key] = action
            case CompileAhead():
                self.compiling[action.device] = action
                self.compiled.add(action.key)
            case StartRun() if self.closing_runs:
                self.closing_runs.remove(action.request)
            case Lend():
                self.loans.remove(action.loan)
            case Publish():
                self.published = len(self.history.judged)
            case CallLastRoles():
                self.has_called_last_roles = True
            case Stack():
                self.stacked_last = action.misses
            case ReviewKeep():
                self.under_review = action
                if self.overlap:
                    self.free[self.assigned.pop(action.experiment)] = now.elapsed
            case AcceptFit():
                self.accepted_fit = action.estimator
            case DropProposal():
                self._forget(action.proposal)
                assignment = action.proposal.assignment
                if assignment.patch and assignment.operator == "patch":  # it is applied afresh, to the new best
                    self.patches.insert(0, assignment.patch)
            case OpenExperiment():
                self._forget(action.proposal)
                self.refusals = self.refusals + 1 if action.candidate.refusal else 0
            case AssignDevice():
                self.assigned[action.experiment] = action.device
                del self.free[action.device]
            case RecordVerdict():
                self.screened.pop(action.experiment, None)
                if self.likely_best is action.experiment:
                    self.under_review = None
                if action.experiment in self.assigned:
                    self.free[self.assigned.pop(action.experiment)] = now.elapsed
            case Cancel():
                self.cancelled.add(action.work)
            case EndSearch():
                self.end_reason = action.reason
                self._release_devices(now)
            case PlanClosingCheck():
                self.closing_runs = list(action.runs)
                self.closing_rounds += bool(action.runs)

    def end(self, work: Work, result: WorkResult, now: Now) -> None:
        began = self.in_flight[work]
        self._remove(work, now)
        match work:
            case StartTurn() if isinstance(result, Failure):
                self.is_out_of_money |= result.kind == "budget"
                self.pool.note(work.agent, result, began, now)
            case StartTurn():
                self.turn_seconds.append(now.elapsed - began)
                self.pool.note(work.agent, None, began, now)
            case CheckProposal() if isinstance(result, Candidate) and work.proposal.turn in self.history.waiting:
                self.candidates[work.key] = result
                self.gate_seconds.append(now.elapsed - began)
            case CheckProposal():
                self._note_starved(work)
            case ProposePatch():
                self.is_patch_deferred = result is not None
                if not self.is_patch_deferred:
                    self.patches.remove(work.patch)
            case StartScreen() if isinstance(result, Verdict | None):
                self.screened[work.experiment] = result

    def abandon(self, work: Work, now: Now) -> None:
        """Forget work that was cancelled and has now stopped."""
        self._remove(work, now)
        if isinstance(work, CheckProposal):
            self._note_starved(work)

    def lose(self, job: DeviceWork, now: Now) -> None:
        """Drop the device on which this job failed, so that its work goes to another."""
        self.assigned = {experiment: device for experiment, device in self.assigned.items() if device is not job.device}
        self._remove(job, now)
        del self.free[job.device]
        self.devices.remove(job.device)
        self.closing_runs = None

    def _remove(self, work: Work, now: Now) -> None:
        del self.in_flight[work]
        self.cancelled.discard(work)
        if isinstance(work, StartTurn):
            self.turns.remove(work)
        elif isinstance(work, Proposing):
            self.is_proposing = False
        elif isinstance(work, CheckProposal):
            del self.checks[work.key]
        elif isinstance(work, CompileAhead):
            del self.compiling[work.device]
        elif isinstance(work, DeviceWork):
            del self.jobs[work.device]
            if work.device not in self.assigned.values():
                self.free[work.device] = now.elapsed

    def _note_starved(self, check: CheckProposal) -> None:
        if check.low_priority and check.proposal.turn in self.history.waiting:
            self.starved.add(check.key)

    def _release_devices(self, now: Now) -> None:
        for device in self.assigned.values():
            if device not in self.jobs:
                self.free[device] = now.elapsed
        self.assigned.clear()

    def _forget(self, proposal: Proposal) -> None:
        self.candidates = {key: candidate for key, candidate in self.candidates.items() if key[0] != proposal.turn}
        self.compiled = {key for key in self.compiled if key[0] != proposal.turn}
        self.starved = {key for key in self.starved if key[0] != proposal.turn}
