"""The greedy policy: improve the best, and try a repair after a crash.

It can also start strands, which are stretches of turns with a fresh memory, and write new drafts when the search
stalls.
"""

from pydantic import NonNegativeInt

from autoresearch.history.fold import HORIZON
from autoresearch.history.values import Assignment
from autoresearch.search.policies import Policy, Situation, repair
from autoresearch.search.setting import Count

RECENT = 4  # verdicts per worker to search for a crash, which may not be the latest by the time an agent is free
DRAFT_EVERY = 5  # during a stall, one turn in this many is a draft; the others improve the best
STRAND_SHARE = 0.25  # the share of each `fresh_every` experiments that a strand takes


class Greedy(Policy):
    """Hill climbing from the best."""

    repairs: NonNegativeInt = 1
    repair_check: bool = False  # also repair what the syntax gate, `build` or `check` refuses
    draft_after: Count | None = None  # start drafting after this many verdicts with no keep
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
