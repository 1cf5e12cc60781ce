"""How each family of strategy narrows an assignment. A later family never asks for what an earlier one forbids."""

import heapq
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from operator import attrgetter
from typing import Any

from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import Assignment, Operator
from autoresearch.search.categories import Categories
from autoresearch.search.likeness import touched
from autoresearch.search.memory import Lesson
from autoresearch.search.phases import CURRICULUM_GAINS, PlannedPhase
from autoresearch.search.strategy import Diversity, Scope, Simplicity, default_gain

PLATEAU = 10
TRIES_OF_A_HYPOTHESIS = 3
WAYS_OFF_A_PLATEAU: list[Operator] = ["explore", "combine", "bolder", "ablate"]


def narrowed(assignment: Assignment, **terms: Any) -> Assignment:
    return assignment.model_copy(update={"terms": assignment.terms.model_copy(update=terms)})


@dataclass(frozen=True)
class Families:
    history: History
    categories: Categories
    names: Sequence[str]  # that occur in the editable files
    present: Sequence[str]  # the categories that this agent could work in
    lessons: Sequence[Lesson]

    def scope(self, assignment: Assignment, scope: Scope) -> Assignment:
        limits = {"categories": scope.categories, "constants": scope.constants, "regions": scope.regions}
        return narrowed(assignment, **limits, ceilings=scope.ceilings or None)

    def simplicity(self, assignment: Assignment, simplicity: Simplicity) -> Assignment:
        large = simplicity.large_gain or default_gain(0.002, self.history.task.metric)
        return narrowed(assignment, large_gain=large, large_gain_lines=simplicity.lines)

    def phase(self, assignment: Assignment, phase: PlannedPhase) -> Assignment:
        if phase.min_gain:
            assignment = narrowed(assignment, min_gain=phase.min_gain)
        if assignment.operator != "improve" and not phase.overrules_policy:
            return assignment
        if phase.operators:
            assignment = self.operate(assignment, phase.operators[self._assigned % len(phase.operators)])
        if phase.top_categories:
            categories = self._most_productive(phase.top_categories)
            assignment = narrowed(assignment, categories=categories or assignment.terms.categories)
        if phase.requires_names:
            names = {name for number in assignment.others for name in _touched_by(self.history.experiments[number])}
            assignment = narrowed(assignment, names=sorted(names) or None)
        return assignment

    def diversity(self, assignment: Assignment, diversity: Diversity) -> Assignment:
        history, span = self.history, diversity.span
        proposals = [e.proposal for e in history.in_view.values() if e.proposal and not (e.verdict and e.verdict.gate)]
        kinds = [proposal.category for proposal in [*proposals, *history.waiting.values()]]
        unknown = len(history.under_way) - len(history.waiting)  # these may turn out to continue the streak
        streak = len(list(takewhile(lambda kind: kind == kinds[-1], reversed(kinds))))
        position = self._assigned % span
        covered = set(kinds[max(0, len(kinds) - position) :])
        is_behind = len(covered) < min(diversity.categories, math.ceil((position + 1) * diversity.categories / span))
        spent = sorted(covered if is_behind else []) or (kinds[-1:] if streak + unknown >= diversity.streak else [])
        allowed = assignment.terms.categories
        if allowed and not set(allowed) - set(spent):
            spent = kinds[-1:] if streak + unknown >= diversity.streak and len(allowed) > 1 else []
        if not spent:
            return assignment
        if assignment.terms.names:  # a combination that would go on in the same category gives way
            assignment = narrowed(assignment, names=None).model_copy(update={"operator": "improve", "others": []})
        assignment = narrowed(assignment, not_categories=spent)
        return assignment.model_copy(update={"category": self._neglected(assignment)})

    def hypotheses(self, assignment: Assignment, listed: list[str]) -> Assignment:
        """The user's first, each until it is measured. Then the agent has to state its own."""
        tries: Counter[str | None] = Counter()
        done = {lesson.hypothesis for lesson in self.lessons if lesson.standing != "open" and not lesson.is_foreign}
        for experiment in self.history.in_view.values():
            tries[text := experiment.assignment.terms.hypothesis] += 1
            if text and (not experiment.verdict or experiment.verdict.gain is not None):
                done.add(text)
        done.update(pending.terms.hypothesis or "" for pending in self.history.under_way)
        terms = assignment.terms
        for text in listed if assignment.operator in ("improve", "explore") else []:
            claim = re.split(r"(?i)[:;]|,? (?:because|since|so that)\b", text)[0]
            named = [word for word in re.findall(r"(?<=`)\w+(?=`)|\b[A-Z][A-Z\d_]+\b", claim) if word in self.names]
            kind = self.categories.of_text(named[0] if named else claim)
            is_ruled_out = kind and (kind in (terms.not_categories or []) or kind not in (terms.categories or [kind]))
            if text not in done and tries[text] < TRIES_OF_A_HYPOTHESIS and not is_ruled_out:
                assignment = assignment.model_copy(update={"operator": "improve", "category": None})
                return narrowed(assignment, hypothesis=text, names=named or None, topic=None if named else kind)
        return narrowed(assignment, hypothesis="")

    def plateau(self, assignment: Assignment) -> Assignment:
        stalled = self.history.stalled
        if (
            stalled < PLATEAU
            or assignment.operator != "improve"
            or assignment.terms.not_categories
            or assignment.terms.hypothesis
        ):
            return assignment
        way = WAYS_OFF_A_PLATEAU[(stalled - PLATEAU + len(self.history.under_way) + len(self.history.unjudged)) % 4]
        changed = self.operate(assignment, way)
        return changed if changed is not assignment else self.operate(assignment, "bolder")

    def operate(self, assignment: Assignment, operator: Operator) -> Assignment:
        """The assignment stays as it is if there is nothing to combine or to take out."""
        allowed, others = assignment.terms.categories, []
        if operator == "ablate":
            keeps = [e for e in self._unused(operator, allowed) if e.is_kept and not e.wish and not e.holds_undone]
            others = heapq.nsmallest(1, keeps, key=attrgetter("gain"))
        if operator == "combine":
            others = _two_that_differ([e for e in self._unused(operator, allowed) if e.gain and not e.is_kept])
        if operator in ("ablate", "combine") and not others:
            return assignment
        update = {"operator": operator, "others": [experiment.number for experiment in others]}
        return assignment.model_copy(
            update=update | ({"category": self._neglected(assignment)} if operator == "explore" else {})
        )

    def _unused(self, operator: Operator, allowed: list[str] | None) -> list[Experiment]:
        """Those in the allowed categories that this operator has neither taken nor made."""
        experiments = self.history.in_view.values()
        earlier = [experiment.assignment for experiment in experiments] + self.history.under_way
        used = {number for assignment in earlier if assignment.operator == operator for number in assignment.others}
        return [
            e
            for e in experiments
            if e.proposal and e.number not in used and e.assignment.operator != operator
            if not allowed or set(e.proposal.edit.categories) <= set(allowed)
        ]

    @property
    def _assigned(self) -> int:
        return len(self.history.experiments) - 1 + len(self.history.under_way)

    def _neglected(self, assignment: Assignment) -> str | None:
        history, terms = self.history, assignment.terms
        tried = history.categories + Counter(pending.category or "" for pending in history.under_way)
        choices = [name for name in terms.categories or self.present if name not in (terms.not_categories or [])]
        return min(choices, key=tried.__getitem__, default=None)

    def _most_productive(self, count: int) -> list[str]:
        """By the gains kept so far, and then by the nearest miss. Refining only adds to those that it chose."""
        gains: dict[str, list[float]] = {}
        for experiment in self.history.in_view.values():
            if (
                experiment.proposal
                and experiment.height is not None
                and experiment.assignment.phase in CURRICULUM_GAINS
            ):
                gains.setdefault(experiment.proposal.category, []).append(experiment.gain)
        return heapq.nlargest(count, gains, key=lambda name: (sum(max(0, g) for g in gains[name]), max(gains[name])))


def _touched_by(experiment: Experiment) -> frozenset[str]:
    return touched(experiment.proposal.edit) if experiment.proposal else frozenset()


def _two_that_differ(misses: list[Experiment]) -> list[Experiment]:
    nearest = heapq.nlargest(PLATEAU, misses, key=attrgetter("gain"))
    for other in nearest[1:]:
        if _touched_by(other).isdisjoint(_touched_by(nearest[0])):
            return [nearest[0], other]
    return []
