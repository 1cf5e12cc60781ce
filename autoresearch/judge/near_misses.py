"""Finds edits that beat the best by too little to be kept. Gains mostly add up, so several together may be enough."""

from collections.abc import Sequence

from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History

RECENT_VERDICTS = 30
MOST_STACKED = 4
SMALLEST_SHARE = 0.25  # of the bar; a smaller gain is more likely luck than not


def unstacked(history: History) -> list[Experiment]:
    """Return the recent discards that gained something and are in no stack yet, the largest gain first."""
    found = [
        experiment
        for experiment in history.judged[-RECENT_VERDICTS:]
        if experiment.gain > 0 and not experiment.is_kept and _may_be_stacked(experiment, history)
    ]
    return sorted(found, key=lambda experiment: -experiment.gain)


def _may_be_stacked(experiment: Experiment, history: History) -> bool:
    assignment = experiment.assignment
    is_spoken_for = experiment.number in history.stacked or experiment.number in history.revised
    is_being_tuned = (assignment.sweeps or experiment.number) in history.sweeps
    return not (is_spoken_for or is_being_tuned or assignment.is_pinned or experiment.holds_undone or experiment.wish)


def near(discards: Sequence[Experiment], bar: float) -> list[Experiment]:
    """Return the discards whose gain fell a little short of `bar`.

    One that passed the bar was discarded for another reason, which a stack would not cure.
    """
    return [discard for discard in discards if SMALLEST_SHARE * bar <= discard.gain < bar]


def add_up(misses: Sequence[Experiment], bar: float) -> bool:
    return len(misses) > 1 and sum(miss.gain for miss in misses[:MOST_STACKED]) >= bar
