"""Ends a run early only when it is plainly lost. One that is merely behind may still win, as larger models do."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Curve = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Fault:
    kind: Literal["crash", "discard"]
    reason: str


def early_stop(curve: Curve, reference: Curve) -> Fault | None:
    """`reference` is the best's curve. It shows whether this task's loss is expected to fall at all."""
    (_, first), (progress, last) = curve[0], curve[-1]
    where = f"stopped early, at {progress:.0%}: the loss"
    if not math.isfinite(last):
        return Fault("crash", f"{where} is {last}")
    so_far = [loss for at, loss in reference if at <= progress]
    if len(curve) < 5 or first <= 0 or len(so_far) < 2 or not so_far[-1] < 0.8 * so_far[0]:
        return None
    if progress >= 0.1 and all(loss > 1.5 * first for _, loss in curve[-3:]):
        return Fault("discard", f"{where} has diverged, from {first:g} to {last:g}")
    if progress >= 0.5 and all(loss > 0.99 * first for _, loss in curve):
        return Fault("discard", f"{where} has stalled at {last:g}, where the best had reached {so_far[-1]:g}")
    return None
