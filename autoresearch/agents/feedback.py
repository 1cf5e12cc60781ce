"""How much of a run's output an agent sees. The prompt, the trial and the archive all go by this."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from autoresearch.history.cause import Cause, without_output
from autoresearch.history.fold import History

FRAME = re.compile(r'(?m)^ *File "[^"\n]*", line \d+(?:, in [\w<>]+)?$')  # of a Python traceback


@dataclass(frozen=True)
class Feedback:
    """Under `feedback: numbers` it withholds the text, in which a run could repeat a hidden file."""

    history: History
    shows_text: bool = True

    def metrics(self, metrics: Mapping[str, float]) -> dict[str, float]:
        """A name is text too, so without text there are only those that the baseline prints."""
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
        """Without text, only where a failure happened."""
        if self.shows_text:
            return text
        return "\n".join(FRAME.findall(text)) if has_failed else ""
