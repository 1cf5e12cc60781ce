"""Plan the next assignment: the policy's choice, narrowed by the phase and the strategy."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from autoresearch.errors import AutoresearchError
from autoresearch.history.fold import History
from autoresearch.history.values import Assignment, Constraints
from autoresearch.markdown import list_items
from autoresearch.search.categories import Categories
from autoresearch.search.families import Families, narrowed
from autoresearch.search.groundwork import next_step
from autoresearch.search.likeness import are_alike, touched
from autoresearch.search.memory import Lesson
from autoresearch.search.phases import PlannedPhase, current_phase, plan_phases
from autoresearch.search.policies import Policy, Situation, height
from autoresearch.search.rewrites import Rewrites
from autoresearch.search.strategy import Scope, Strategy
from autoresearch.search.system import Role, System


@dataclass(frozen=True)
class Planner:
    """The planner of one turn. It works out the assignment, and the roles that are due before it."""

    history: History
    system: System = field(default_factory=System)
    strategy: Strategy = field(default_factory=Strategy)
    progress: float = 0.0  # the share of the session that is used or spoken for
    planned: int = 100  # the number of experiments planned for the session
    names: Sequence[str] = ()  # the identifiers in the editable files
    lessons: Sequence[Lesson] = ()

    @property
    def phase(self) -> str | None:
        phase = self._current_phase()
        return phase.name if phase else None

    @property
    def categories(self) -> Categories:
        return self.strategy.categories_for(tuple(self.names))

    def due_roles(self) -> Iterator[tuple[str, str]]:
        """Yield the name of each role that is due, with the name of the moment that it is due for."""
        for name, role in self.system.roles.items():
            moment = self._latest_moment(role)
            if moment and (name, moment) not in self.history.moments:
                yield name, moment

    def _latest_moment(self, role: Role) -> str | None:
        history = self.history
        if role.when == "start":
            return "start"
        if role.when == "phase":
            return self.phase
        intervals = history.tried // role.every
        if role.when == "interval" and intervals:
            return str(intervals)
        stalls = history.stalled // max(2, round(self.planned / 10))
        if role.when == "stall" and stalls:
            return f"{history.best.number}.{stalls}"
        return None

    def assign(self, can_read: bool, present: Sequence[str], chance: random.Random) -> Assignment:
        """Return the next turn's assignment.

        `can_read` is false for an agent that reads no prompt. `present` lists the categories that the agent can work
        in.
        """
        if can_read and (step := next_step(self.history)):
            return step
        phase = self._current_phase()
        rewrites = self.rewrites
        policy = rewrites.current
        if phase and phase.policy:
            policy = phase.policy
        situation = self._situation(can_read, chance)
        assignment = _ask(policy, situation)
        assignment = assignment.model_copy(update={"reminders": self._reminders(assignment, situation)})
        if assignment.repairs is not None:
            return assignment
        update = {
            "policy": policy.name,
            "rewrite": len(rewrites.notes) or None,
            "phase": situation.phase,
            "root": situation.root.number,
            "direction": self._direction(assignment, situation),
            "correction": self._correction(),
        }
        assignment = narrowed(assignment.model_copy(update=update), is_novel=self.system.novelty or None)
        return self._narrow(assignment, phase, can_read, present)

    def standing_terms(self) -> Constraints:
        """Return the constraints that the user has set for every edit, whatever the phase and whoever makes it."""
        return self._within_the_rules(Assignment(parent=0), self._families([]), self.strategy.scope).terms

    def _families(self, present: Sequence[str]) -> Families:
        return Families(self.history, self.categories, self.names, present, self.lessons)

    def _within_the_rules(self, assignment: Assignment, families: Families, scope: Scope | None) -> Assignment:
        if scope:
            assignment = families.scope(assignment, scope)
        if self.strategy.simplicity:
            assignment = families.simplicity(assignment, self.strategy.simplicity)
        return assignment

    def _narrow(
        self, assignment: Assignment, phase: PlannedPhase | None, can_read: bool, present: Sequence[str]
    ) -> Assignment:
        strategy = self.strategy
        families = self._families(present)
        assignment = self._within_the_rules(assignment, families, strategy.scope or (phase.scope if phase else None))
        if phase:
            assignment = families.phase(assignment, phase)
        if strategy.diversity:
            assignment = families.diversity(assignment, strategy.diversity)
        if strategy.hypotheses is not None and can_read:
            assignment = families.hypotheses(assignment, strategy.hypotheses)
        if not assignment.is_pinned:
            assignment = families.plateau(assignment)
        return assignment

    def _current_phase(self) -> PlannedPhase | None:
        phases = plan_phases(self.system, self.strategy, self.history.task.metric)
        return current_phase(phases, self.history, self.progress)

    def _situation(self, can_read: bool, chance: random.Random) -> Situation:
        """Gather what the policy may know about the current phase.

        Patches do not count as tried: the search begins from the baseline as the patches have left it.
        """
        history = self.history
        phase = self.phase
        tried = [
            experiment
            for experiment in history.in_view.values()
            if experiment.proposal and experiment.assignment.phase == phase and not experiment.assignment.patch
        ]
        under_way = [other for other in history.under_way if other.phase == phase and not other.patch]
        earlier = [experiment.assignment for experiment in tried[:1]] + under_way
        root = history.best
        if earlier and not history.experiments[earlier[0].root].holds_undone:
            root = history.experiments[earlier[0].root]
        return Situation(history, phase, root, tried, under_way, can_read, chance, self.progress)

    def _notes(self, kind: str) -> list[str]:
        return [
            note
            for name, role in self.system.roles.items()
            if role.gives == kind
            for note in self.history.notes.get(name, [])
        ]

    @property
    def rewrites(self) -> Rewrites:
        return Rewrites(self.history, self.system.policy, self._notes("policy"))

    def _reminders(self, assignment: Assignment, situation: Situation) -> list[str] | None:
        if not self.system.reminders:
            return None
        best = height(situation.root)
        stalled = 0
        for tried in situation.tried:
            if not tried.verdict or tried.assignment.island != assignment.island:
                continue
            if tried.height is not None and tried.height > best:
                best = tried.height
                stalled = 0
            elif tried.assignment.sweeps is None:
                stalled += 1
        counts = {"interval": self.history.assigned + 1, "stall": stalled}
        return [
            name
            for name, reminder in self.system.reminders.items()
            if reminder and counts[reminder.when] and counts[reminder.when] % reminder.every == 0
        ]

    def _direction(self, assignment: Assignment, situation: Situation) -> str | None:
        """Return the direction that this turn should pursue, if there are any.

        Each island has its own. In a tree with stages, each child gets one from the stage at its depth.
        """
        directions = self._written_directions() or self.system.directions
        position = self.history.assigned
        stages = self.system.stages
        if stages:
            stage = stages[self._depth(assignment.parent) % len(stages)]
            directions = [text for text in directions if text.lower().lstrip("*").startswith(stage.lower())] or [stage]
            position = sum(other.parent == assignment.parent for other in situation.assigned)
        if not directions:
            return None
        if assignment.island is not None:
            position = assignment.island
        return directions[position % len(directions)]

    def _written_directions(self) -> list[str]:
        """Return the list items of the latest note from a role that gives directions."""
        return [item for note in self._notes("directions")[-1:] for item in list_items(note)]

    def _depth(self, number: int) -> int:
        depth = 0
        parent = self.history.experiments[number].parent
        while parent is not None:
            depth += 1
            parent = self.history.experiments[parent].parent
        return depth

    def _correction(self) -> str | None:
        count = self.system.correct_after
        if not count or self.history.stalled < count:
            return None
        attempts = [touched(tried.proposal.edit) for tried in self.history.judged[-count:] if tried.proposal]
        if not all(are_alike(attempts[-1], other) for other in attempts):
            return None
        return f"The last {count} attempts all changed {', '.join(sorted(attempts[-1])[:5])}, and none was kept."


def _ask(policy: Policy, situation: Situation) -> Assignment:
    """Return the policy's assignment. A policy may be the user's own, so a mistake in it is told as one."""
    assignment = policy.assign(situation)
    if not isinstance(assignment, Assignment):
        raise AutoresearchError(f"The policy {policy.name} must return an Assignment, not {assignment!r}.")
    if not 0 <= assignment.parent < len(situation.history.experiments):
        raise AutoresearchError(f"The policy {policy.name} chose #{assignment.parent}, which is not an experiment.")
    return assignment
