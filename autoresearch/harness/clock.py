"""The timed part of a run. The referee deals the training tokens itself, so it alone counts time and tokens."""

import contextlib
import math
import time
from typing import Any

from autoresearch.harness.loader import Loader
from autoresearch.harness.probes import RefusalError
from autoresearch.harness.profile import Profile
from autoresearch.harness.trainer import Trainer

SETUP_SECONDS = 600
BATCHES_FOR_THE_FIRST_ANSWER = 5  # that answer may come from a cold model that is not compiled


class Clock:
    """The referee's count of a trainer's time and tokens. It refuses a run that goes over its budget."""

    def __init__(self, trainer: Trainer, profile: Profile) -> None:
        self.started = 0.0
        self.tokens = 0  # dealt so far
        self._trainer = trainer
        self._profile = profile
        self._allowed_seconds = math.inf if profile.tokens else 1.01 * profile.seconds + 1

    def start(self) -> None:
        try:
            self._trainer.finish_set_up(SETUP_SECONDS)
        except TimeoutError:
            raise RefusalError("clock", f"the set-up before task.steps() took over {SETUP_SECONDS} s.") from None
        self.started = time.monotonic()
        self._trainer.tell("started")

    def deal(self, loader: Loader) -> dict[str, Any]:
        """Answer requests for batches until the trainer submits, and return its submission."""
        while (message := self._next_message())["kind"] == "batch":
            rows = max(0, int(message["rows"]))
            self.tokens += rows * self._profile.context
            if self.tokens > self._profile.token_limit:
                raise RefusalError(
                    "token budget",
                    f"train.py asked for {self.tokens:,} tokens, and its budget is {self._profile.tokens:,}. "
                    "Take batches only inside the loop over task.steps(), in steps much smaller than the budget.",
                )
            self._trainer.tell("rows", loader.take(rows))
        return message

    def check_first_answer(self, answered: float, batch_seconds: float) -> None:
        """Refuse the run if the model's first answer came too long after the end of the budget.

        The state probe compares later answers with the first, so this is the deadline for all that the model learns.
        """
        late = answered - self.started - self._allowed_seconds - BATCHES_FOR_THE_FIRST_ANSWER * batch_seconds
        if late > 0:
            raise RefusalError(
                "clock",
                f"the model's first answer came {late:.1f} s too late. It may not train while it is scored. "
                "If its first call is slow for another reason, pass it to task.rehearse() before the clock starts.",
            )

    def _next_message(self) -> dict[str, Any]:
        left = self.started + self._allowed_seconds - time.monotonic()
        if left > 0:
            with contextlib.suppress(TimeoutError):
                return self._trainer.expect("batch", "submit", seconds=left if math.isfinite(left) else None)
        raise RefusalError(
            "clock",
            f"training went on past its budget of {self._profile.seconds:g} s. "
            "Train only inside the loop over task.steps(), in steps much shorter than the budget.",
        )
