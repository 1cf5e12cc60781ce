"""Events as lines for the user. All of it is Text, never markup, since much of it comes from agents and runs."""

import time

from rich.text import Text

from autoresearch.history import events, wording
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import Request

STYLES = {"keep": "green", "discard": "dim", "crash": "red"}
INDENT = " " * 12
STAY = "Stay until the baseline has a score and the agent has made an edit."


def describe(event: events.Event, history: History) -> Text | None:
    """What is worth keeping on the screen."""
    match event:
        case events.Launched(purpose="search"):
            return Text(f"{_opening(history)}\n{STAY}")
        case events.Judged():
            return verdict(history.experiments[event.number])
        case events.TurnEnded(turn=turn, failure=failure) if failure:
            again = f" It is asked again at {clock(failure.retry_at)}." if failure.retry_at else ""
            who = history.turns[turn].began.role or history.turns[turn].agent
            return Text(f"Turn {turn}, {who}: {failure.message.rstrip('.')}.{again}", "yellow")
        case events.TurnEnded(turn=turn, note=note) if note:
            return Text(f"The {history.turns[turn].began.role}: {wording.one_line(note, 160)}", "dim")
        case events.Dropped(turn=turn):
            return Text(f"Turn {turn}, {history.turns[turn].agent}: on the present best, its edit is a repeat.", "dim")
        case events.RunLost(request=request):
            return Text(
                f"A run of #{request.experiment} is repeated, in case the machine failed it: {event.cause}", "yellow"
            )
        case events.Asked():
            return Text(f"You asked for: {wording.one_line(event.wish.text) or 'a trial of your edit'}")
        case events.Stopped(final=True):
            return Text(f"Session {history.tag} ended: {event.reason}.", "bold")
    return None


def verdict(experiment: Experiment) -> Text:
    judged = experiment.verdict
    assert judged
    score = "" if experiment.score is None else f"{wording.score(experiment.score)}  "
    status = (f"{judged.status:<8}", STYLES[judged.status])
    reason = (f"\n{INDENT}{judged.reason}", "dim")
    return Text.assemble(f"{f'#{experiment.number}':<3} ", status, score, experiment.description, reason)


def at_rest(history: History) -> str:
    """Of a session that has no runner."""
    if history.stop and history.stop.final:
        return f"Session {history.tag} has ended: {history.stop.reason}. `autoresearch report` sums it up."
    cause = history.stop.reason.rstrip(".") if history.stop else "its runner died, or is on another machine"
    return f"Session {history.tag} is not running: {cause}. `autoresearch run` resumes it, and `stop` ends it."


def activity(request: Request, history: History) -> str:
    experiment = history.experiments[request.experiment]
    purpose = "Closing check of" if request.purpose == "check" else "Running"
    where = request.node and f", on {request.node}"
    return f"{purpose} #{experiment.number}, seed {request.seed}{where}: {experiment.description}"


def _opening(history: History) -> str:
    limits, task = history.launch.limits, history.task
    ends = [
        limits.experiments is not None and f"after {wording.count(limits.experiments, 'experiment')}",
        limits.runs and f"after {wording.count(limits.runs, 'run')}",
        limits.seconds and f"after {wording.duration(limits.seconds)}",
        limits.until and f"by {time.strftime('%a %H:%M %Z (UTC%z)', time.localtime(limits.until))}",
        limits.cost and f"at ${limits.cost:g}",
    ]
    ending = " or ".join(end for end in ends if isinstance(end, str))
    return (
        f"{'Resuming' if history.has_baseline else 'Starting'} on {history.branch}: {task.direction} {task.metric}. "
        + (f"It ends {ending}." if ending else "No limit; Ctrl-C pauses.")
    )


def clock(moment: float) -> str:
    return time.strftime("%H:%M:%S" if moment - time.time() < 20 * 3600 else "%a %d %b %H:%M", time.localtime(moment))
