"""The size of the task on one kind of device."""

from dataclasses import dataclass


class HarnessError(Exception):
    """Ends the command with a message and no traceback."""


@dataclass(frozen=True)
class Profile:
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
