"""Ends a run early, by its loss curve."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from autoresearch.history.cause import Cause

Curve = Sequence[tuple[float, float]]  # progress and loss


@dataclass(frozen=True)
class Stop:
    """Why a run should not go on."""

    cause: Cause
    message: str


class Pruner(Protocol):
    """Decides at each new point of a run's loss curve whether to stop the run."""

    def prune(self, curve: Curve) -> Stop | None: ...


@dataclass(frozen=True)
class LostRunPruner:
    """Stops only a run that is plainly lost. One that is merely behind may still win, as larger models do."""

    reference: Curve = ()  # the best's; it shows whether this task's loss is expected to fall at all

    def prune(self, curve: Curve) -> Stop | None:
        _, first = curve[0]
        progress, last = curve[-1]
        where = f"stopped early, at {progress:.0%}: the loss"
        if not math.isfinite(last):
            return Stop(Cause.NOT_FINITE, f"{where} is {last}")
        so_far = [loss for at, loss in self.reference if at <= progress]
        should_have_fallen = len(so_far) >= 2 and so_far[-1] < 0.8 * so_far[0]
        if len(curve) < 5 or first <= 0 or not should_have_fallen:
            return None
        if progress >= 0.1 and all(loss > 1.5 * first for _, loss in curve[-3:]):
            return Stop(Cause.PRUNED, f"{where} has diverged, from {first:g} to {last:g}")
        if progress >= 0.5 and all(loss > 0.99 * first for _, loss in curve):
            return Stop(Cause.PRUNED, f"{where} has stalled at {last:g}, where the best had reached {so_far[-1]:g}")
        return None
