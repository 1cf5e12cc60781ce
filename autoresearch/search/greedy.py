"""Always improve the best, with one attempt at a repair after a crash."""

from autoresearch.history.fold import Experiment, History
from autoresearch.search.policy import Assignment

RECENT = 4  # verdicts; with overlap, a crash need not be the latest by the time an agent is free


class Greedy:
    def assign(self, history: History, can_repair: bool) -> Assignment:
        for experiment in history.judged[-RECENT:]:
            if can_repair and _deserves_repair(experiment) and experiment.number not in history.repair_attempts:
                return Assignment(history.experiments[experiment.parent or 0], repairs=experiment)
        return Assignment(history.best)


def _deserves_repair(experiment: Experiment) -> bool:
    if not experiment.verdict or not experiment.proposal or experiment.proposal.repairs is not None:
        return False
    if experiment.wish and experiment.wish.tree:  # the user's own edit is theirs to mend
        return False
    broke_in_the_merge = experiment.was_carried and experiment.verdict.gate in ("syntax", "check", "screen")
    return experiment.verdict.status == "crash" or broke_in_the_merge
