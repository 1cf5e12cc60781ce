"""Decide how much of a run's output an agent sees. The prompt, the trial and the archive all use this."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from autoresearch.history.cause import Cause, without_output
from autoresearch.history.fold import History

FRAME = re.compile(r'(?m)^ *File "[^"\n]*", line \d+(?:, in [\w<>]+)?$')  # of a Python traceback


@dataclass(frozen=True)
class Feedback:
    """A filter on what an agent sees of a run.

    Under `feedback: numbers` it withholds all text, since a run could print the contents of a hidden file.
    """

    history: History
    shows_text: bool = True

    def metrics(self, metrics: Mapping[str, float]) -> dict[str, float]:
        """Return the metrics that an agent may see.

        A metric's name is text too, so when text is withheld only the metrics that the baseline prints are shown.
        """
        history = self.history
        known = {history.task.metric, *(name for run in history.baseline.runs for name in run.metrics)}
        return {
            name: value
            for name, value in metrics.items()
            if (self.shows_text or name in known) and not (history.task.has_referee and name.startswith("probe_"))
        }

    def lines(self, feedback: Iterable[str]) -> list[str]:
        return list(feedback) if self.shows_text else []

    def error(self, message: str, cause: Cause) -> str:
        return message if self.shows_text else without_output(message, cause)

    def output(self, text: str, has_failed: bool) -> str:
        """Return the output that an agent may see.

        When text is withheld, that is only the traceback frames of a failure.
        """
        if self.shows_text:
            return text
        return "\n".join(FRAME.findall(text)) if has_failed else ""
