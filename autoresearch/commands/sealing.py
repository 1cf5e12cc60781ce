"""A page is drawn from a history that never held what is sealed, so no part of the page can give that away."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from autoresearch.agents.feedback import Feedback
from autoresearch.errors import SetupError
from autoresearch.history import events
from autoresearch.history.cause import without_output
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import Run, Task, Verdict
from autoresearch.program.program import load
from autoresearch.record.workspace import PROGRAM, Workspace


@dataclass(frozen=True)
class Seal:
    """A seal says what to leave out. A holdout's own words are always left out."""

    hides_checks: bool
    hides_text: bool  # of the task's commands, which could repeat a hidden file


def withholds_text(workspace: Workspace, task: Task) -> bool:
    """Tell whether the agent is kept from the commands' output. If program.md cannot be read, assume so."""
    with suppress(SetupError, OSError):
        return not load(workspace.root / PROGRAM).settings.shows_text(task)
    return True


class Censor:
    """A censor passes on one session's events, in their order, without what its seal hides."""

    def __init__(self, history: History, seal: Seal) -> None:
        """The caller applies each censored event to `history` before it asks for the next."""
        self._history = history
        self._seal = seal
        self._feedback = Feedback(history, shows_text=False)
        self._failed: dict[int, list[Run]] = defaultdict(list)  # uncensored, to tell whether a verdict quotes one

    def censored(self, event: events.Event) -> events.Event:
        hides_text = self._seal.hides_text
        match event:
            case events.RunEnded(run=Run(purpose="check") as run):
                if self._seal.hides_checks:
                    return events.RunLost(at=event.at, elapsed=event.elapsed, request=run.request, cause="sealed")
                if hides_text or self._history.task.holdout:
                    return event.model_copy(update={"run": self._without_text(run)})
            case events.RunEnded(run=run) if hides_text:
                if run.fault:
                    self._failed[run.experiment].append(run)
                return event.model_copy(update={"run": self._without_text(run)})
            case events.Judged(number=number, verdict=verdict) if hides_text:
                return event.model_copy(update={"verdict": self._without_quotes(number, verdict)})
        return event

    def _without_text(self, run: Run) -> Run:
        error = without_output(run.error, run.cause) if run.cause else ""
        fields: dict[str, object] = {"error": error, "tail": "", "feedback": []}
        first = self._history.first_run
        if run.experiment and first:  # a name is text too, so only the baseline's names pass
            fields["metrics"] = self._feedback.metrics(run.metrics)
            fields["rows"] = {name: value for name, value in run.rows.items() if name in first.rows}
        return run.model_copy(update=fields)

    def _without_quotes(self, number: int, verdict: Verdict) -> Verdict:
        reason = Experiment(number, "", runs=self._failed[number], verdict=verdict).reason(shows_text=False)
        return verdict.model_copy(update={"reason": reason, "tail": self._feedback.output(verdict.tail, True)})


def sealed_history(journal: Iterable[events.Event], seal: Seal) -> History:
    rest = iter(journal)
    history = History.of([next(rest)])
    censor = Censor(history, seal)
    for event in rest:
        history.apply(censor.censored(event))
    return history
