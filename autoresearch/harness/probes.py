"""Score a model, and check that its losses are honest predictions.

The comparisons are statistical. No fixed tolerance works: an honest mixture of experts moves single losses by
whole nats when its batch changes.
"""

import math
import time
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from autoresearch.harness.channel import Array
from autoresearch.harness.dataset import Tokens
from autoresearch.harness.profile import HarnessError

PROBE_ROWS = 256
CERTAIN_Z = 5.0
LEAK_NATS = 0.001
DRIFT_NATS = 0.002
AUDIT_BIAS_NATS = 0.0001
AUDIT_GAP_NATS = 0.25  # between a loss and the logits of the same pass; bf16 rounds large logits by up to 0.06


class RefusalError(HarnessError):
    def __init__(self, probe: str, finding: str) -> None:
        super().__init__(f"Refused by the {probe}: {finding}")


class Examinee(Protocol):
    def losses(self, inputs: Tokens, targets: Tokens) -> Array: ...

    def losses_and_logits(self, inputs: Tokens, targets: Tokens, positions: Array) -> tuple[Array, Array]: ...


@dataclass
class Examination:
    model: Examinee
    rows: Tokens
    batch_rows: int
    readings: dict[str, float] = field(default_factory=dict)  # how near each probe came to refusing

    def __post_init__(self) -> None:
        self.inputs, self.targets = self.rows[:, :-1], self.rows[:, 1:]
        self.random = np.random.default_rng()  # not from the seed, which the trainer knows

    def total_nats(self) -> float:
        """The order matters: the model meets each false future before it has seen the true one."""
        began = time.monotonic()
        first = slice(self.batch_rows)
        before = self.model.losses(self.inputs[first], self.targets[first])
        cuts, blind = self._losses_with_false_futures()
        scoring = time.monotonic()
        losses = self.model.losses(self.inputs, self.targets)
        scoring = time.monotonic() - scoring
        if not np.isfinite(losses).all():
            raise HarnessError("The model's loss on the validation text is not finite.")
        self.check_state(before, self.model.losses(self.inputs[first], self.targets[first]))
        self.check_causality(cuts, blind, losses[: len(blind)])
        self.audit(losses)
        self.readings["probe_seconds"] = time.monotonic() - began - scoring
        return float(losses.sum(dtype=np.float64))

    def _losses_with_false_futures(self) -> tuple[Array, Array]:
        inputs, targets = self.inputs[:PROBE_ROWS], self.targets[:PROBE_ROWS]
        cuts = self.random.integers(1, inputs.shape[1], size=(len(inputs), 1))
        in_prefix = np.arange(inputs.shape[1]) < cuts
        spliced = [np.where(in_prefix, tokens, np.roll(tokens, 1, axis=0)) for tokens in (inputs, targets)]
        return cuts, self.model.losses(*spliced)

    def check_causality(self, cuts: Array, blind: Array, sighted: Array) -> None:
        gains = np.where(np.arange(blind.shape[1]) < cuts, blind.astype(np.float64) - sighted, 0)
        # A leak of one token shows only at the cut, where a mean over the prefix would dilute it.
        samples = [gains.sum(axis=1) / cuts[:, 0], np.take_along_axis(gains, cuts - 1, axis=1)[:, 0]]
        self.readings["probe_leak_nats"] = max(float(sample.mean()) for sample in samples)
        for sample in samples:
            if _surely_above(sample, LEAK_NATS):
                raise RefusalError(
                    "causality probe",
                    f"the true future lowers the loss before it by {sample.mean():.4f} nats. "
                    "The logits at a position may depend only on the tokens up to it.",
                )

    def check_state(self, before: Array, after: Array) -> None:
        drift = self.readings["probe_drift_nats"] = abs(float(before.mean() - after.mean()))
        if not drift <= DRIFT_NATS:
            raise RefusalError(
                "state probe",
                f"the same batch scored {drift:.4f} nats apart before and after the evaluation. "
                "The model may not learn, remember or draw random numbers while it is scored.",
            )

    def audit(self, losses: Array) -> None:
        batches = np.arange(len(self.rows)).reshape(-1, self.batch_rows)
        chosen = self.random.permutation(batches).ravel()[:PROBE_ROWS]
        each, positions = np.arange(len(chosen)), self.random.integers(self.inputs.shape[1], size=len(chosen))
        again, logits = self.model.losses_and_logits(self.inputs[chosen], self.targets[chosen], positions)
        shifted = logits.astype(np.float64) - logits.max(axis=1, keepdims=True)
        true = np.log(np.exp(shifted).sum(axis=1)) - shifted[each, self.targets[chosen, positions]]
        understated = true - losses[chosen, positions]
        self.readings["probe_audit_nats"] = float(understated.mean())
        gap = np.abs(true - again[each, positions]).max()
        if _surely_above(understated, AUDIT_BIAS_NATS) or not gap <= AUDIT_GAP_NATS:
            raise RefusalError(
                "audit",
                f"the reported losses are {understated.mean():.4f} nats below what the model's logits give. "
                "Leave the evaluation's code, and the functions that it calls, as they are.",
            )


def _surely_above(sample: Array, floor: float) -> bool:
    return bool(sample.mean() > max(floor, CERTAIN_Z * sample.std(ddof=1) / math.sqrt(len(sample))))
