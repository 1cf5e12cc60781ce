"""The size of the task on one kind of device, and the error that the harness reports to the user."""

import math
from collections.abc import Sequence
from dataclasses import dataclass


class HarnessError(Exception):
    """An error that ends the command with a message and no traceback."""


@dataclass(frozen=True)
class Profile:
    """The budget, the data and the base size of a run."""

    device: str
    corpus: str
    seconds: float  # the training budget, unless `tokens` is set
    context: int
    vocab_size: int
    val_tokens: int
    eval_rows: int  # rows in one batch of the evaluation
    # The base size. The constants in train.py scale it, so that each of them matters on every device.
    depth: int
    width: int
    head_size: int
    batch_tokens: int
    tokens: int | None = None
    stop_at: float = 1.0  # the share of the budget after which a trial ends, with the schedule of a whole run
    spare_batches: float = 2  # how many times `batch_tokens` the last step may overshoot a budget in tokens
    kernels: Sequence[str] = ()  # the names of the kernels that replace train.py's plain code
    given_up_kernels: Sequence[str] = ()  # kernels that are not used because their plain code was edited
    checked_kernel: str | None = None  # a kernel to compare with its plain code before it is used

    @property
    def token_limit(self) -> float:
        return self.tokens + self.spare_batches * self.batch_tokens if self.tokens else math.inf
