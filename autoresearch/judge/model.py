"""What a score is made of:

    score = the code's effect + the seed's shared effect + the machine's level + noise

It is a linear mixed model. The code's effects are unknown constants, so only differences between runs of the same code
say anything of the rest. The level is a random walk, and rare anomalies come on top.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from autoresearch.history.experiment import Reading
from autoresearch.judge.anomaly import Anomaly
from autoresearch.judge.noise import Noise

Array = NDArray[np.float64]

LARGEST_SEED_EFFECT = 1000
LARGEST_ANOMALY = 10_000  # times the noise; a larger one is discounted just as fully, and would only cost precision


@dataclass(frozen=True)
class Model:
    """A fitted model of the scores.

    `seed_effect`, `rerun_noise` and `drift` are deviations in multiples of the noise.
    """

    readings: Sequence[Reading]
    noise: Noise  # between matched runs
    seed_effect: float = 0.0
    rerun_noise: float = 1.0
    drift: float = 0.0
    anomalies: Sequence[Anomaly] = ()

    def difference(self, new: Sequence[Reading], old: Sequence[Reading]) -> tuple[float, float]:
        """Return the effect of the code in `new` minus that of the code in `old`, and its standard error."""
        readings = sorted({*self.readings, *new, *old})
        columns = _columns_of_codes(readings)
        # While the seed's effect is unknown, a run with another seed must not stand in.
        seed_effect = self.seed_effect if self.noise.is_known else LARGEST_SEED_EFFECT
        # A candidate answers for its own blow-up, but must not gain by its rival's.
        anomalies = [
            anomaly
            for anomaly in self.anomalies
            if anomaly.kind != "blow-up" or anomaly.after.experiment != new[0].experiment
        ]
        covariance = replace(self, seed_effect=seed_effect, anomalies=anomalies)._covariance(readings)
        weights = np.linalg.solve(covariance, columns)
        contrast = columns[readings.index(new[0])] - columns[readings.index(old[0])]
        shares = np.linalg.solve(columns.T @ weights, contrast)
        scores = scores_of(readings) - old[0].score
        return float(shares @ weights.T @ scores), self.noise.deviation * math.sqrt(shares @ contrast)

    def levels(self) -> dict[Reading, float]:
        """Return the machine's level at each reading, up to a constant."""
        contrasts = contrasts_of(self.readings)
        covariance = contrasts @ self._covariance(self.readings) @ contrasts.T
        weights = contrasts.T @ np.linalg.solve(covariance, contrasts @ scores_of(self.readings))
        drift = self.drift**2 * _parts(self.readings)[3]
        jumps = self._of_anomalies(self.readings, [anomaly for anomaly in self.anomalies if anomaly.kind == "jump"])
        return dict(zip(self.readings, ((drift + jumps) @ weights).tolist(), strict=True))

    def _covariance(self, readings: Sequence[Reading]) -> Array:
        shape = np.array([[self.seed_effect, self.rerun_noise, self.drift]])
        covariance: Array = covariances_of(readings, shape)[0]
        return covariance + self._of_anomalies(readings, self.anomalies)

    def _of_anomalies(self, readings: Sequence[Reading], anomalies: Sequence[Anomaly]) -> Array:
        """Return the covariance that the anomalies add.

        A jump may lie anywhere between the two readings that show it.
        """
        covariance = np.zeros((len(readings), len(readings)))
        for anomaly in anomalies:
            share = np.array([anomaly.share_in(reading) for reading in readings])
            spread = abs(anomaly.size) / max(self.noise.deviation, abs(anomaly.size) / LARGEST_ANOMALY)
            covariance += (3 * spread) ** 2 * np.minimum.outer(share, share)
        return covariance


def covariances_of(readings: Sequence[Reading], shapes: Array) -> Array:
    """Return the readings' covariance matrix for each row of `shapes`: a seed effect, a rerun noise and a drift."""
    seed_effect, rerun_noise, drift = shapes.T**2
    weights = np.column_stack([seed_effect, 1 - rerun_noise, rerun_noise, drift])
    return np.tensordot(weights, _parts(readings), axes=1)


def _parts(readings: Sequence[Reading]) -> Array:
    """Return four matrices that say what each two runs share.

    They are for the same seed, the same seed and code, the very same run, and the drift up to the earlier run.
    """
    same_seed = _same([reading.seed for reading in readings])
    same_code = _same([reading.experiment for reading in readings])
    steps = np.array([reading.position - readings[0].position for reading in readings])
    drift = np.minimum.outer(steps, steps) * _same([reading.node for reading in readings])
    return np.array([same_seed, same_seed & same_code, np.eye(len(readings)), drift], dtype=float)


def _same(values: list[int] | list[str]) -> NDArray[np.bool_]:
    column = np.array(values)
    same: NDArray[np.bool_] = column[:, None] == column
    return same


def _columns_of_codes(readings: Sequence[Reading]) -> Array:
    codes: dict[tuple[int, tuple[str, str]], int] = {}
    indices = [codes.setdefault((reading.experiment, reading.place), len(codes)) for reading in readings]
    return np.eye(len(codes))[indices]


def contrasts_of(readings: Sequence[Reading]) -> Array:
    """Return a matrix whose rows subtract from each run the previous run of the same code, to cancel its effect."""
    last: dict[tuple[int, tuple[str, str]], int] = {}
    later = []
    earlier = []
    for index, reading in enumerate(readings):
        code = reading.experiment, reading.place
        if code in last:
            later.append(index)
            earlier.append(last[code])
        last[code] = index
    identity = np.eye(len(readings))
    return identity[later] - identity[earlier]


def scores_of(readings: Sequence[Reading]) -> Array:
    return np.array([reading.score for reading in readings])
