"""Improve the best, with an attempt at a repair after a crash. It may add fresh strands, or drafts on a stall."""

from pydantic import NonNegativeInt

from autoresearch.history.fold import HORIZON
from autoresearch.history.values import Assignment
from autoresearch.search.policies import Policy, Situation, repair
from autoresearch.search.setting import Count

RECENT = 4  # verdicts for each worker; a crash need not be the latest by the time an agent is free
DRAFT_EVERY = 5  # turns of a stall; the others stay with the best
STRAND_SHARE = 0.25  # of the experiments from one strand to the next


class Greedy(Policy):
    """Hill climbing from the best."""

    repairs: NonNegativeInt = 1
    repair_check: bool = False  # also repair what the syntax gate, `build` or `check` refuses
    draft_after: Count | None = None  # verdicts with no keep
    fresh_every: Count | None = None  # experiments between the starts of two strands

    def assign(self, situation: Situation) -> Assignment:
        history = situation.history
        for experiment in history.judged[-min(HORIZON, RECENT * history.launch.workers) :]:
            if situation.repairable(experiment, self.repairs, self.repair_check):
                return repair(experiment)
        if self._is_time_to_draft(situation):
            return Assignment(parent=situation.root.number, operator="draft", is_pinned=True)
        return Assignment(parent=history.best.number, strand=self._strand(situation))

    def _strand(self, situation: Situation) -> int | None:
        if not self.fresh_every or not situation.can_repair:  # the tuner has nothing to forget
            return None
        strand, position = divmod(situation.history.assigned, self.fresh_every)
        return strand if strand and position < STRAND_SHARE * self.fresh_every else None

    def _is_time_to_draft(self, situation: Situation) -> bool:
        if not self.draft_after or situation.history.stalled < self.draft_after:
            return False
        return all(assignment.operator != "draft" for assignment in situation.assigned[1 - DRAFT_EVERY :])
