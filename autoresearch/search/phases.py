"""The phases of a session. A system's `phases` and a strategy's `curriculum` are two ways to write them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from autoresearch.history.fold import History
from autoresearch.history.values import Operator, Threshold
from autoresearch.search.policies import Policy
from autoresearch.search.strategy import Curriculum, Scope, Strategy, default_gain
from autoresearch.search.system import Phase, System

RECENT = 10  # how many experiments are read to see which phase was reached, and whether it still pays
CURRICULUM_GAINS = {"explore": 0.0005, "refine": 0.0002, "verify": 0.0001}


@dataclass(frozen=True)
class PlannedPhase:
    """When one phase ends, and what it asks of each turn."""

    name: str
    ends_at: float  # a share of the session
    min_keep_rate: float = 0.0  # the phase ends early if fewer edits than this are kept
    policy: Policy | None = None
    scope: Scope | None = None
    min_gain: Threshold | None = None
    operators: Sequence[Operator] = ()  # used in rotation
    top_categories: int | None = None  # allow only this many categories, those that gained most
    requires_names: bool = False  # an edit must touch a name that the experiments shown to the agent touched
    overrules_policy: bool = False  # if not, a draft or a crossover that the policy chose is left as it is
    begins_with_a_turn: bool = False  # if not, the phase counts as begun only once it has an experiment


def plan_phases(system: System, strategy: Strategy, metric: str) -> list[PlannedPhase]:
    if strategy.curriculum:
        return _from_curriculum(strategy.curriculum, metric)
    return _from_system(system.phases)


def current_phase(phases: Sequence[PlannedPhase], history: History, progress: float) -> PlannedPhase | None:
    """Return the first phase that is not over.

    A session never goes back to an earlier phase, even if its limit is raised.
    """
    if not phases:
        return None
    reached = max((index for index, phase in enumerate(phases) if _has_begun(phase, history)), default=0)
    for phase in phases[reached:-1]:
        if progress < phase.ends_at and not _has_stopped_paying(phase, history):
            return phase
    return phases[-1]


def _has_begun(phase: PlannedPhase, history: History) -> bool:
    assignments = [experiment.assignment for experiment in history.experiments[-RECENT:]]
    if phase.begins_with_a_turn:
        assignments += history.under_way
    return any(assignment.phase == phase.name for assignment in assignments)


def _has_stopped_paying(phase: PlannedPhase, history: History) -> bool:
    recent = [experiment for experiment in history.judged[-RECENT:] if experiment.proposal]
    keeps = sum(experiment.is_kept for experiment in recent)
    return len(recent) == RECENT and keeps < phase.min_keep_rate * RECENT


def _from_system(phases: Sequence[Phase]) -> list[PlannedPhase]:
    ends = list(accumulate(phase.share for phase in phases))
    return [
        PlannedPhase(
            phase.name,
            ends_at=(end - 1e-9) / ends[-1],  # so that rounding does not add a turn
            policy=phase.policy,
            scope=phase.scope,
            operators=[] if phase.operator == "improve" else [phase.operator],
            overrules_policy=True,
        )
        for phase, end in zip(phases, ends, strict=True)
    ]


def _from_curriculum(curriculum: Curriculum, metric: str) -> list[PlannedPhase]:
    gains = curriculum.thresholds or [default_gain(gain, metric) for gain in CURRICULUM_GAINS.values()]
    explore = PlannedPhase(
        "explore",
        ends_at=curriculum.explore,
        min_keep_rate=curriculum.move_on_under,
        min_gain=gains[0],
        operators=["explore"],
    )
    refine = PlannedPhase(
        "refine",
        ends_at=curriculum.explore + curriculum.refine,
        min_gain=gains[1],
        top_categories=curriculum.categories,
        begins_with_a_turn=True,
    )
    verify = PlannedPhase(
        "verify",
        ends_at=1.0,
        min_gain=gains[2],
        operators=["combine", "ablate"],
        requires_names=True,
        begins_with_a_turn=True,
    )
    return [explore, refine, verify]
