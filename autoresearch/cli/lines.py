"""Events as lines for the user. All of it is Text, never markup, since much of it comes from agents and runs."""

import time

from rich.text import Text

from autoresearch.commands.status import STAY, clock
from autoresearch.history import events, wording
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.turns import RUNNER
from autoresearch.report.digits import Digits
from autoresearch.scores.quantity import Quantity
from autoresearch.session import review
from autoresearch.session.budget import target_score

STYLES = {"keep": "green", "discard": "dim", "crash": "red"}
INDENT = " " * 12
DAY_AND_TIME = "%a %H:%M %Z (UTC%z)"


def describe(event: events.Event, history: History) -> Text | None:
    """What is worth keeping on the screen."""
    match event:
        case events.Launched(purpose="search"):
            return Text(f"{_opening(history)}\n{_whether_to_stay(history)}") + _useless_target(history)
        case events.Judged(number=0):
            return verdict(history.baseline, history) + _useless_target(history)
        case events.Judged():
            return verdict(history.experiments[event.number], history)
        case events.TurnEnded(turn=turn, failure=failure) if failure:
            who = history.turns[turn].began.role or history.turns[turn].agent
            line = f"Turn {turn}, {who}: {failure.message.rstrip('.')}."
            if failure.retry_at:
                line += f" It is asked again at {clock(failure.retry_at)}."
            return Text(line, "yellow")
        case events.TurnEnded(turn=turn, note=note) if note and history.turns[turn].began.role:
            return Text(f"The {history.turns[turn].began.role}: {wording.one_line(note, 160)}", "dim")
        case events.Dropped(turn=turn) if history.turns[turn].agent == RUNNER:
            return Text(f"Turn {turn}, {RUNNER}: its edit does not fit the present best as it stands.", "dim")
        case events.Dropped(turn=turn):
            return Text(f"Turn {turn}, {history.turns[turn].agent}: on the present best, its edit is a repeat.", "dim")
        case events.RunLost(request=request) if not request.budget:
            return Text(
                f"A run of #{request.experiment} is repeated, in case the machine failed it: {event.cause}", "yellow"
            )
        case events.Drifted(node=node, gain=gain):
            who = f"Node {node}" if node else "The machine"
            line = f"{who} has drifted: the same code now scores {wording.change(gain)}. Verdicts allow for that."
            return Text(line, "yellow")
        case events.TurnBegan(role=review.ROLE, moment=str(moment)) if moment.startswith(review.MOMENT):
            return Text(f"#{moment.removeprefix(review.MOMENT)} would be kept, so a fresh call reviews it.", "dim")
        case events.Asked():
            return Text(f"You asked for: {wording.one_line(event.wish.text) or 'a test of your edit'}")
        case events.Stopped(final=True):
            return Text(f"Session {history.tag} ended: {event.reason}.", "bold")
    return None


def _whether_to_stay(history: History) -> str:
    if history.is_safe_to_leave:
        return safe_to_leave(history)
    return "Stay until the first edit is ready." if history.has_baseline else STAY


def safe_to_leave(history: History) -> str:
    if history.has_an_agents_edit:
        return "The task and the agent both work: it is safe to leave."
    return "The task works, and the patches need no agent: it is safe to leave. The first turn comes after them."


def verdict(experiment: Experiment, history: History) -> Text:
    judged = experiment.verdict
    assert judged
    score = "" if experiment.score is None else f"{Digits.of(history).score(experiment.score)}  "
    status = (f"{judged.status:<8}", STYLES[judged.status])
    reason = (f"\n{INDENT}{judged.reason}", "dim")
    return Text.assemble(f"{f'#{experiment.number}':<3} ", status, score, experiment.description, reason)


def _opening(history: History) -> str:
    verb = "Resuming" if history.has_baseline else "Starting"
    opening = f"{verb} on {history.branch}: {history.task.direction} {history.task.metric}."
    limits = history.launch.limits
    ends = []
    if limits.experiments is not None:
        ends.append(f"after {wording.count(limits.experiments, 'experiment')}")
    if limits.runs:
        ends.append(f"after {wording.count(limits.runs, 'run')}")
    if limits.seconds:
        ends.append(f"after {wording.duration(limits.seconds)}")
    if limits.until:
        ends.append(f"by {time.strftime(DAY_AND_TIME, time.localtime(limits.until))}")
    if limits.job_ends:
        ends.append(f"before its Slurm job does, on {time.strftime(DAY_AND_TIME, time.localtime(limits.job_ends))}")
    if limits.cost:
        ends.append(f"at ${limits.cost:g}")
    if limits.target is not None:
        ends.append(f"at a score of {Quantity(limits.target, limits.target_unit)}")
    if limits.patience:
        ends.append(f"after {wording.count(limits.patience, 'experiment')} with no keep")
    if not ends:
        return f"{opening} No limit; Ctrl-C pauses."
    return f"{opening} It ends {' or '.join(ends)}."


def _useless_target(history: History) -> Text:
    limits = history.launch.limits
    if not limits.target_unit or not history.has_baseline or target_score(limits, history) is not None:
        return Text()
    problem = f"The score cannot be converted to {limits.target_unit}, so `target` will not end the session."
    return Text(f"\n{problem} Write it with no unit, and restart `run`.", "yellow")
