"""Which questions the referee puts to a model, and in what order.

A question is a batch of inputs and one position in each row. Targets are never sent. The answer is the loss of each
input after the first, and the raw logits at those positions, where the referee computes the loss itself.
"""

import math
import time
from typing import Protocol

import numpy as np

from autoresearch.harness import probes
from autoresearch.harness.channel import Array
from autoresearch.harness.dataset import Tokens
from autoresearch.harness.profile import HarnessError

PROBE_ROWS = 256
ROWS_IN_A_MESSAGE = 1024


class Examinee(Protocol):
    """A model, at the other end of a channel."""

    def answer(self, inputs: Tokens, positions: Array) -> tuple[Array, Array]: ...


class Examination:
    """The scoring of a model on `rows`, with probes before and after it."""

    def __init__(self, model: Examinee, rows: Tokens, batch_rows: int) -> None:
        self.readings: dict[str, float] = {}  # how near each probe came to refusing
        self.batch_seconds = 0.0
        self._model = model
        self._rows = rows
        self._context = rows.shape[1] - 1
        # Batches stay whole: a mixture of experts scores a row differently in other company.
        self._batches = np.arange(len(rows)).reshape(-1, batch_rows)
        self._random = np.random.default_rng()  # not from the seed, which the trainer knows

    def first_batch(self) -> Array:
        return self._losses(self._batches[0])

    def total_nats(self, at_submission: Array) -> float:
        """Return the model's total loss on all rows, and refuse the model if it fails a probe.

        The causality probe runs twice: before the scoring, when the model cannot remember any row, and after it, when
        the model cannot know which rows will be probed.
        """
        began = time.monotonic()
        early = self._with_false_futures()
        scoring_began = time.monotonic()
        order = self._random.permutation(self._batches).ravel()
        losses = np.empty((len(order), self._context), np.float32)
        losses[order] = self._losses(order)
        scoring = time.monotonic() - scoring_began
        late = self._with_false_futures()

        drift = probes.check_state(at_submission, [losses[self._batches[0]], self.first_batch()])
        understated = self._audit(losses)
        leaks = [probes.check_causality(cuts, blind, losses[chosen]) for chosen, cuts, blind in (early, late)]
        self.batch_seconds = scoring / len(self._batches)
        self.readings = {
            "probe_drift_nats": drift,
            "probe_leak_nats": max(leaks),
            "probe_audit_nats": understated,
            "probe_seconds": time.monotonic() - began - scoring,
        }
        return float(losses.sum(dtype=np.float64))

    def _losses(self, chosen: Array) -> Array:
        parts = []
        for first in range(0, len(chosen), ROWS_IN_A_MESSAGE):
            rows = self._rows[chosen[first : first + ROWS_IN_A_MESSAGE]]
            losses, logits = self._model.answer(rows[:, :-1], np.full(len(rows), self._context - 1))
            losses[:, -1] = cross_entropy(logits, rows[:, -1])
            parts.append(_checked(losses))
        return np.concatenate(parts)

    def _with_false_futures(self) -> tuple[Array, Array, Array]:
        """Score some rows whose inputs after a random cut are replaced by those of another row.

        Return the rows' indexes, their cuts, and their losses, which are set to zero after the cut.
        """
        chosen, cuts = self._draw()
        inputs = self._rows[chosen, :-1]
        in_prefix = np.arange(self._context) <= cuts[:, None]
        losses, logits = self._model.answer(np.where(in_prefix, inputs, np.roll(inputs, 1, axis=0)), cuts)
        losses[np.arange(len(chosen)), cuts] = cross_entropy(logits, self._rows[chosen, cuts + 1])
        return chosen, cuts, _checked(np.where(in_prefix, losses, 0))

    def _audit(self, losses: Array) -> float:
        chosen, positions = self._draw()
        again, logits = self._model.answer(self._rows[chosen, :-1], positions)
        true = cross_entropy(logits.astype(np.float64), self._rows[chosen, positions + 1])
        return probes.audit(true, losses[chosen, positions], again[np.arange(len(chosen)), positions])

    def _draw(self) -> tuple[Array, Array]:
        """Draw random rows in whole batches, and for each row a position that is not its last input."""
        batches = self._random.permutation(self._batches)
        chosen = batches[: math.ceil(PROBE_ROWS / batches.shape[1])].ravel()
        return chosen, self._random.integers(self._context - 1, size=len(chosen))


def cross_entropy(logits: Array, targets: Tokens) -> Array:
    """Return the loss of each target. This overwrites `logits` to save a copy: an H100's evaluation sends 335 MB."""
    logits -= logits.max(axis=1, keepdims=True)
    of_targets = logits[np.arange(len(targets)), targets]
    losses: Array = np.log(np.exp(logits, out=logits).sum(axis=1)) - of_targets
    return losses


def _checked(losses: Array) -> Array:
    if not np.isfinite(losses).all():
        raise HarnessError("The model's loss on the validation text is not finite.")
    probes.check_sign(losses)
    return losses
