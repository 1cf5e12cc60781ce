"""Support ideas that take several turns. If an agent calls its edit groundwork, the next turn starts from that edit."""

from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import Assignment

MOST_STEPS = 3  # the most groundwork edits in a row
GATES_OF_CONDUCT = ("scope", "review")  # whatever builds on an edit that these refuse would be refused too


def step_number(history: History, assignment: Assignment) -> int:
    """Return which step of groundwork this turn's edit would be, or zero if no further step is allowed."""
    start = history.experiments[assignment.start].proposal
    done = start.groundwork if start and assignment.start != assignment.parent else 0
    return done + 1 if done < MOST_STEPS else 0


def awaited(history: History) -> int:
    """Count the groundwork edits that have no verdict yet. The turn that builds on one needs to know how it ran."""
    waiting = sum(bool(proposal.groundwork) for proposal in history.waiting.values())
    return waiting + sum(bool(step.proposal and step.proposal.groundwork) for step in history.unjudged.values())


def next_step(history: History) -> Assignment | None:
    """Return the assignment that builds on a groundwork edit, or None if none is waiting for that.

    The new edit has the same constraints as the groundwork, and the two are judged as one edit.
    """
    begun = {assignment.builds_on for assignment in history.under_way}
    for step in history.groundwork:
        if step.number not in begun and _is_worth_building_on(step, history):
            update = {"parent": step.parent, "builds_on": step.number, "repairs": None, "reminders": None}
            return step.assignment.model_copy(update=update)
    return None


def _is_worth_building_on(step: Experiment, history: History) -> bool:
    """Return whether a turn should start from this groundwork edit.

    There is no need if it was kept, as it is or tuned, since it is then part of the best already.
    """
    if not step.verdict or step.verdict.gate in GATES_OF_CONDUCT or step.holds_undone:
        return False
    is_in_the_best = any(experiment.is_kept for experiment in [step, *step.swept])
    return not is_in_the_best and step.number not in history.sweeps
