"""Let soft circles grow and push each other apart, and then shrink them until none overlap."""

import json
import os

import numpy as np
from numpy.typing import NDArray

COUNT = 26
STEPS = 300  # tune: 100..3000
RATE = 0.002  # tune: 0.0003..0.03
STIFFNESS = 30.0  # tune: 5.0..500.0
STARTS = 1  # tune: 1..6

Array = NDArray[np.float64]


def settle(chance: np.random.Generator) -> Array:
    """Gradient ascent, with Adam's scaling, on the sum of the radii less a penalty for overlaps."""
    circles = np.column_stack([chance.uniform(0.1, 0.9, (COUNT, 2)), np.full(COUNT, 0.05)])
    mean, square = np.zeros_like(circles), np.ones_like(circles)
    for step in range(STEPS):
        centres, radii = circles[:, :2], circles[:, 2:]
        apart = centres[:, None] - centres[None]
        distance = np.linalg.norm(apart, axis=2) + np.eye(COUNT)
        overlap = np.maximum(0, radii + radii.T - distance)
        low, high = np.maximum(0, radii - centres), np.maximum(0, radii + centres - 1)
        push = (apart * (overlap / distance)[..., None]).sum(1) + low - high
        squeeze = overlap.sum(1) + (low + high).sum(1)
        gradient = np.column_stack([STIFFNESS * push, 1 - STIFFNESS * squeeze])
        mean, square = 0.9 * mean + 0.1 * gradient, 0.99 * square + 0.01 * gradient**2
        circles += RATE * (1 - step / STEPS) * mean / np.sqrt(square + 1e-12)
    return fit(circles)


def fit(circles: Array) -> Array:
    centres = circles[:, :2].clip(0.001, 0.999)
    radii = circles[:, 2].clip(0.001, np.minimum(centres, 1 - centres).min(1))
    distance = np.linalg.norm(centres[:, None] - centres[None], axis=2) + np.eye(COUNT)
    room = (distance / (radii[:, None] + radii[None])).min(1)
    return np.column_stack([centres, radii * np.minimum(1, room) * (1 - 1e-12)])


if __name__ == "__main__":
    chance = np.random.default_rng(int(os.environ.get("AUTORESEARCH_SEED", "1")))
    print(json.dumps(max((settle(chance) for _ in range(STARTS)), key=lambda circles: circles[:, 2].sum()).tolist()))
