"""Choose a sweep's next point, by the expected improvement of a Gaussian process over the unit cube.

A sweep has only about eight points. With so few, TPE, which the tuner uses for a whole night, ends further from the
optimum.
"""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

LENGTHS = (0.15, 0.25, 0.4, 0.7, 1.2)
SPACING = 0.12
NOISES = (1e-6, 1e-3, 0.03, 0.3)  # noise variances, relative to the signal's variance


@dataclass(frozen=True)
class Process:
    """A Gaussian process with one length scale and one noise level, conditioned on the points so far."""

    points: Array
    heights: Array
    length: float
    noise: float

    def _kernel(self, others: Array) -> Array:
        kernel: Array = np.exp(-_squared_distances(others, self.points) / (2 * self.length**2))
        return kernel

    @property
    def _covariance(self) -> Array:
        return self._kernel(self.points) + self.noise * np.eye(len(self.points))

    @property
    def _amplitude(self) -> float:
        """The signal variance that best explains the measured heights."""
        return float(self.heights @ np.linalg.solve(self._covariance, self.heights)) / len(self.points)

    @property
    def likelihood(self) -> float:
        return -len(self.points) * math.log(self._amplitude) - float(np.linalg.slogdet(self._covariance)[1])

    def predict(self, candidates: Array) -> tuple[Array, Array]:
        """Return the predicted mean and standard deviation at each candidate."""
        kernel = self._kernel(candidates)
        weights = np.linalg.solve(self._covariance, kernel.T).T
        variances = self._amplitude * (1 - (weights * kernel).sum(axis=1))
        return weights @ self.heights, np.sqrt(np.maximum(variances, 1e-12))


def promise(candidates: Array, points: Array, heights: list[float | None], is_last: bool) -> Array:
    """Return how promising each candidate is; higher is better.

    A point with no height, such as a crash, counts as the worst.
    """
    known = [height for height in heights if height is not None]
    if len(points) < points.shape[1] + 2 or len(set(known)) < 2:
        return _room_around(candidates, points)
    worst = min(known) - (max(known) - min(known)) / 4
    scaled = _standardised(np.array([worst if height is None else height for height in heights]))
    processes = [Process(points, scaled, length, noise) for length, noise in product(LENGTHS, NOISES)]
    process = max(processes, key=lambda process: process.likelihood)
    means, deviations = process.predict(candidates)
    if is_last:  # no later point could profit from exploring
        return means
    z = (means - process.predict(points)[0].max()) / deviations
    below = (1 + np.vectorize(math.erf)(z / math.sqrt(2))) / 2
    expected: Array = deviations * (z * below + np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi))
    # With several constants, the points would otherwise crowd round the best long before the ranges are covered.
    is_too_near = _squared_distances(candidates, points).min(axis=1) < (SPACING * (points.shape[1] - 1)) ** 2
    return np.where(is_too_near, -1.0, expected)


def _room_around(candidates: Array, points: Array) -> Array:
    """Score each candidate by its distance from the tried points and from the edges, where the best seldom lies."""
    to_points = np.sqrt(_squared_distances(candidates, points)).min(axis=1, initial=math.inf)
    to_edges = np.minimum(candidates, 1 - candidates).min(axis=1)
    room: Array = np.minimum(to_points, 3 * to_edges)
    return room


def _standardised(heights: Array) -> Array:
    """Scale the heights to mean 0 and variance 1.

    Large losses count by their logarithm, since a run that diverged would otherwise flatten all other differences.
    """
    losses = heights.max() - heights
    softened = -np.log1p(losses / (2 * np.median(losses[losses > 0])))
    standardised: Array = (softened - softened.mean()) / softened.std()
    return standardised


def _squared_distances(these: Array, those: Array) -> Array:
    distances: Array = ((these[:, None] - those[None]) ** 2).sum(axis=2)
    return distances
