"""Narrow an assignment by each family of strategy. A later family never asks for what an earlier one forbids."""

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
WAYS_OFF_A_PLATEAU: list[Operator] = ["explore", "bolder", "ablate"]


def narrowed(assignment: Assignment, **constraints: Any) -> Assignment:
    return assignment.model_copy(update={"terms": assignment.terms.model_copy(update=constraints)})


@dataclass(frozen=True)
class Families:
    """The strategy's families and the phase, each as a method that narrows one turn's assignment."""

    history: History
    categories: Categories
    names: Sequence[str]  # the identifiers in the editable files
    present: Sequence[str]  # the categories that this agent could work in
    lessons: Sequence[Lesson]

    def scope(self, assignment: Assignment, scope: Scope) -> Assignment:
        return narrowed(
            assignment,
            categories=scope.categories,
            constants=scope.constants,
            regions=scope.regions,
            ceilings=scope.ceilings or None,
        )

    def simplicity(self, assignment: Assignment, simplicity: Simplicity) -> Assignment:
        large = simplicity.large_gain or default_gain(0.002, self.history.task.metric)
        return narrowed(assignment, large_gain=large, large_gain_lines=simplicity.lines)

    def phase(self, assignment: Assignment, phase: PlannedPhase) -> Assignment:
        if phase.min_gain:
            assignment = narrowed(assignment, min_gain=phase.min_gain)
        if assignment.operator != "improve" and not phase.overrules_policy:
            return assignment
        if phase.operators:
            assignment = self._operate(assignment, phase.operators[self.history.assigned % len(phase.operators)])
        if phase.top_categories:
            categories = self._most_productive(phase.top_categories)
            assignment = narrowed(assignment, categories=categories or assignment.terms.categories)
        if phase.requires_names:
            names = {name for number in assignment.others for name in _touched_by(self.history.experiments[number])}
            assignment = narrowed(assignment, names=sorted(names) or None)
        return assignment

    def diversity(self, assignment: Assignment, diversity: Diversity) -> Assignment:
        spent = self._spent_categories(diversity, assignment.terms.categories)
        if not spent:
            return assignment
        if assignment.terms.names:  # drop a combination that would continue in the same category
            assignment = narrowed(assignment, names=None).model_copy(update={"operator": "improve", "others": []})
        assignment = narrowed(assignment, not_categories=spent)
        return assignment.model_copy(update={"category": self._neglected(assignment)})

    def hypotheses(self, assignment: Assignment, listed: list[str]) -> Assignment:
        """Assign the first of the user's hypotheses that is still untested and allowed.

        If there is none, require the agent to state its own.
        """
        if assignment.operator not in ("improve", "explore"):
            return narrowed(assignment, hypothesis="")
        for text in self._untested(listed):
            claim = re.split(r"(?i)[:;]|,? (?:because|since|so that)\b", text)[0]
            named = [word for word in re.findall(r"(?<=`)\w+(?=`)|\b[A-Z][A-Z\d_]+\b", claim) if word in self.names]
            category = self.categories.of_text(named[0] if named else claim)
            if category and not assignment.terms.allows(category):
                continue
            assignment = assignment.model_copy(update={"operator": "improve", "category": None})
            if named:
                return narrowed(assignment, hypothesis=text, names=named, topic=None)
            return narrowed(assignment, hypothesis=text, names=None, topic=category)
        return narrowed(assignment, hypothesis="")

    def plateau(self, assignment: Assignment) -> Assignment:
        history = self.history
        is_directed = assignment.operator != "improve" or assignment.terms.not_categories or assignment.terms.hypothesis
        if history.stalled < PLATEAU or is_directed:
            return assignment
        attempts = history.stalled - PLATEAU + len(history.under_way) + len(history.unjudged)
        changed = self._operate(assignment, WAYS_OFF_A_PLATEAU[attempts % len(WAYS_OFF_A_PLATEAU)])
        if changed is assignment:
            return self._operate(assignment, "bolder")
        return changed

    def _operate(self, assignment: Assignment, operator: Operator) -> Assignment:
        """Return the assignment with this operator, and with the experiments that the operator works on.

        Return it unchanged if there is nothing to combine or to ablate.
        """
        others = []
        if operator == "ablate":
            unused = self._unused(operator, assignment.terms.categories)
            keeps = [keep for keep in unused if keep.is_kept and not keep.wish and not keep.holds_undone]
            others = heapq.nsmallest(1, keeps, key=attrgetter("gain"))
        elif operator == "combine":
            unused = self._unused(operator, assignment.terms.categories)
            others = _two_that_differ([miss for miss in unused if miss.gain and not miss.is_kept])
        if operator in ("ablate", "combine") and not others:
            return assignment
        update: dict[str, Any] = {"operator": operator, "others": [experiment.number for experiment in others]}
        if operator == "explore":
            update["category"] = self._neglected(assignment)
        return assignment.model_copy(update=update)

    def _unused(self, operator: Operator, allowed: list[str] | None) -> list[Experiment]:
        """Return the experiments in the allowed categories that this operator has neither worked on nor produced."""
        experiments = self.history.in_view.values()
        earlier = [experiment.assignment for experiment in experiments] + self.history.under_way
        used = {number for assignment in earlier if assignment.operator == operator for number in assignment.others}
        unused = []
        for experiment in experiments:
            if not experiment.proposal or experiment.number in used or experiment.assignment.operator == operator:
                continue
            if not allowed or set(experiment.proposal.edit.categories) <= set(allowed):
                unused.append(experiment)
        return unused

    def _spent_categories(self, diversity: Diversity, allowed: list[str] | None) -> list[str]:
        """Return the categories that the next turn must avoid.

        If this span of experiments has covered too few categories, these are all that it has covered. Otherwise it is
        the one whose streak is too long, if any.
        """
        history = self.history
        tried = []
        for experiment in history.in_view.values():
            was_refused = experiment.verdict and experiment.verdict.gate
            if experiment.proposal and not was_refused:
                tried.append(experiment.proposal.category)
        tried += [proposal.category for proposal in history.waiting.values()]

        streak = len(list(takewhile(lambda category: category == tried[-1], reversed(tried))))
        unknown = len(history.under_way) - len(history.waiting)  # these may turn out to continue the streak
        overused = tried[-1:] if streak + unknown >= diversity.streak else []

        position = self.history.assigned % diversity.span
        covered = set(tried[max(0, len(tried) - position) :])
        due = min(diversity.categories, math.ceil((position + 1) * diversity.categories / diversity.span))
        spent = overused
        if 0 < len(covered) < due:
            spent = sorted(covered)
        if allowed and set(allowed) <= set(spent):  # that would leave the turn nothing
            if len(allowed) == 1:
                return []
            return overused
        return spent

    def _untested(self, hypotheses: list[str]) -> list[str]:
        """Return the hypotheses that are neither measured nor being tested, and that have tries left."""
        tries: Counter[str | None] = Counter()
        done = {lesson.hypothesis for lesson in self.lessons if lesson.standing != "open" and not lesson.is_foreign}
        for experiment in self.history.in_view.values():
            text = experiment.assignment.terms.hypothesis
            tries[text] += 1
            if text and (not experiment.verdict or experiment.verdict.gain is not None):
                done.add(text)
        done.update(pending.terms.hypothesis or "" for pending in self.history.under_way)
        return [text for text in hypotheses if text not in done and tries[text] < TRIES_OF_A_HYPOTHESIS]

    def _neglected(self, assignment: Assignment) -> str | None:
        tried = self.history.categories + Counter(pending.category or "" for pending in self.history.under_way)
        choices = [name for name in assignment.terms.categories or self.present if assignment.terms.allows(name)]
        return min(choices, key=lambda name: tried[name], default=None)

    def _most_productive(self, count: int) -> list[str]:
        """Return the `count` categories with the largest total gain, breaking ties by the nearest miss.

        The refine phase adds gains only to the categories that it chose, so the choice is stable.
        """
        gains: dict[str, list[float]] = {}
        for experiment in self.history.in_view.values():
            is_in_curriculum = experiment.assignment.phase in CURRICULUM_GAINS
            if experiment.proposal and experiment.height is not None and is_in_curriculum:
                gains.setdefault(experiment.proposal.category, []).append(experiment.gain)

        def merit(category: str) -> tuple[float, float]:
            return sum(max(0, gain) for gain in gains[category]), max(gains[category])

        return heapq.nlargest(count, gains, key=merit)


def _touched_by(experiment: Experiment) -> frozenset[str]:
    return touched(experiment.proposal.edit) if experiment.proposal else frozenset()


def _two_that_differ(misses: list[Experiment]) -> list[Experiment]:
    nearest = heapq.nlargest(PLATEAU, misses, key=attrgetter("gain"))
    for other in nearest[1:]:
        if _touched_by(other).isdisjoint(_touched_by(nearest[0])):
            return [nearest[0], other]
    return []
