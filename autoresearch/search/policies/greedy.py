"""Always improve the best, with an attempt at a repair after a crash."""

from pydantic import NonNegativeInt

from autoresearch.history.fold import HORIZON
from autoresearch.history.values import Assignment
from autoresearch.search.policies import Policy, Situation, repair

RECENT = 4  # verdicts for each worker; a crash need not be the latest by the time an agent is free


class Greedy(Policy):
    """Hill climbing from the best."""

    repairs: NonNegativeInt = 1
    repair_check: bool = False  # also repair what the syntax gate, `build` or `check` refuses

    def assign(self, situation: Situation) -> Assignment:
        history = situation.history
        gates = ("syntax", "build", "check") if self.repair_check else ()
        for experiment in history.judged[-min(HORIZON, RECENT * history.launch.workers) :]:
            if situation.repairable(experiment, self.repairs, gates):
                return repair(experiment)
        return Assignment(parent=history.best.number)
