"""Estimates how much better one experiment is than another, and how sure that is. Every gain shown comes from here."""

import functools
import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean
from typing import TYPE_CHECKING, Protocol

from autoresearch.history.experiment import Reading
from autoresearch.history.fold import History
from autoresearch.history.values import Direction, gain
from autoresearch.judge.anomaly import Anomaly
from autoresearch.judge.bounds import Bounds, ceiling_from, resolution_of
from autoresearch.judge.noise import Noise, t_quantile

if TYPE_CHECKING:
    from autoresearch.judge.model import Model

WINDOW = 40  # the latest repeated runs, to which the model is fitted
NEIGHBOURS = 30  # the latest experiments, whose spread bounds the noise
LATEST = 12  # runs of each side, in a comparison


@dataclass(frozen=True)
class Estimate:
    """A gain and its uncertainty."""

    gain: float  # positive is better
    error: float  # its standard error
    pairs: int  # seeds that both sides were run with
    noise: Noise  # of a single run

    @classmethod
    def of_pairs(cls, gains: Sequence[float], noise: Noise) -> "Estimate":
        return cls(fmean(gains), noise.deviation * math.sqrt(2 / len(gains)), len(gains), noise)

    @property
    def z(self) -> float:
        """The gain in standard errors. Without noise, any gain is certain."""
        if self.error:
            return self.gain / self.error
        return math.inf if self.gain > 0 else -math.inf

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval of the gain."""
        margin = t_quantile(0.975, self.noise.freedom) * self.error
        return self.gain - margin, self.gain + margin

    @property
    def is_stale(self) -> bool:
        """Whether the machine may have drifted between the two sides' runs by more than their noise."""
        return self.error > 2 * self.noise.deviation


class Estimator(Protocol):
    """A model of what scores are made of."""

    @property
    def noise(self) -> Noise:
        """The noise between runs that share their seed and the machine's state."""

    @property
    def noise_between_seeds(self) -> float:
        """The standard deviation between runs with different seeds, which includes the seed's shared effect."""

    @property
    def anomalies(self) -> Sequence[Anomaly]:
        """The machine's outliers and jumps."""

    def compare(self, new: Sequence[Reading], old: Sequence[Reading]) -> Estimate | None:
        """Return the gain of `new` over `old`, or None if they share no seed and place."""

    def drift(self, node: str, since: int) -> float:
        """Return how much the same code has gained through the machine alone, since the run at position `since`."""


@dataclass(frozen=True)
class PairedEstimator:
    """Compares the latest run of each side for each seed, and takes the machine as steady between its anomalies."""

    direction: Direction
    noise: Noise = field(default_factory=Noise)
    anomalies: Sequence[Anomaly] = ()

    @property
    def noise_between_seeds(self) -> float:
        return self.noise.deviation

    def compare(self, new: Sequence[Reading], old: Sequence[Reading]) -> Estimate | None:
        if gains := self._gains(new, old, self.anomalies):
            return Estimate.of_pairs(gains, self.noise)
        if gains := self._gains(new, old, anomalies=()):  # an anomaly lies between the two runs of every pair
            return Estimate(fmean(gains), max(abs(anomaly.size) for anomaly in self.anomalies), len(gains), self.noise)
        return None

    def _gains(self, new: Sequence[Reading], old: Sequence[Reading], anomalies: Sequence[Anomaly]) -> list[float]:
        before = _by_conditions(old, anomalies)
        after = _by_conditions(new, anomalies)
        return [gain(self.direction, before[key], score) for key, score in after.items() if key in before]

    def drift(self, node: str, since: int) -> float:
        return 0.0


@dataclass(frozen=True)
class ModelEstimator:
    """Compares runs by the fitted model, which allows for seed effects, the machine's level and outliers."""

    direction: Direction
    model: "Model"
    _estimates: dict[tuple[Reading, ...], Estimate | None] = field(default_factory=dict)

    @property
    def noise(self) -> Noise:
        return self.model.noise

    @functools.cached_property
    def noise_between_seeds(self) -> float:
        """The pooled standard deviation of each code's scores. Runs that an anomaly sets apart are not compared."""
        scores: dict[tuple[object, ...], dict[int, float]] = {}
        for reading in self.model.readings:
            shares = [anomaly.share_in(reading) for anomaly in self.model.anomalies]
            scores.setdefault((reading.experiment, reading.node, *shares), {})[reading.seed] = reading.score
        pooled = sum((Noise.within(list(by_seed.values())) for by_seed in scores.values()), Noise())
        return pooled.deviation or self.noise.deviation

    @property
    def anomalies(self) -> Sequence[Anomaly]:
        return [anomaly for anomaly in self.model.anomalies if anomaly.kind != "blow-up"]

    def compare(self, new: Sequence[Reading], old: Sequence[Reading]) -> Estimate | None:
        key = (*new, *old)
        if key not in self._estimates:
            self._estimates[key] = self._compare(new, old)
        return self._estimates[key]

    def _compare(self, new: Sequence[Reading], old: Sequence[Reading]) -> Estimate | None:
        shared = _last_of_each_seed(new).keys() & _last_of_each_seed(old).keys()
        if not shared or not self.noise.deviation:
            return PairedEstimator(self.direction, self.noise, self.anomalies).compare(new, old)
        _, place = min(shared)
        seeds = {seed for seed, its_place in shared if its_place == place}
        difference, error = self.model.difference(self._latest(new, place, seeds), self._latest(old, place, seeds))
        if abs(difference) < 1e-6 * error:  # rounding
            difference = 0.0
        return Estimate(gain(self.direction, 0.0, difference), error, len(shared), self.noise)

    def _latest(self, readings: Sequence[Reading], place: tuple[str, str], seeds: set[int]) -> list[Reading]:
        """Return the readings of one side to compare: its recent ones at this place, and the last for each shared seed.

        The model knows no anomaly from before its first reading, so an older reading is used only if its seed needs it.
        """
        start = self.model.readings[0].position
        recent = [reading for reading in readings if reading.place == place and reading.position >= start]
        last = _last_of_each_seed(readings)
        return sorted({*recent[-LATEST:], *(last[seed, place] for seed in seeds)})

    def drift(self, node: str, since: int) -> float:
        levels = [(reading.position, level) for reading, level in self._levels.items() if reading.node == node]
        if not levels:
            return 0.0
        start = max(0, bisect_right(levels, (since, math.inf)) - 1)
        return gain(self.direction, levels[start][1], levels[-1][1])

    @functools.cached_property
    def _levels(self) -> dict[Reading, float]:
        return self.model.levels()


def estimator_for(history: History, around: Reading | None = None) -> Estimator:
    """Return an estimator fitted to the latest repeated runs, or to those made near the reading `around`."""
    end = len(history.repeats)
    fingerprint = history.launch.fingerprint
    if around:
        end = min(end, max(WINDOW, bisect_right(history.repeats, around) + WINDOW // 4))
        fingerprint = around.fingerprint
    firsts = tuple(reading for experiment in history.experiments[-NEIGHBOURS:] for reading in experiment.readings[:1])
    bounds = _bounds(firsts, tuple(history.repeats[-WINDOW:]), fingerprint)
    window = history.repeats[max(0, end - WINDOW) : end]
    readings = tuple(reading for reading in window if reading.fingerprint == fingerprint)
    return _fitted(readings, history.task.direction, bounds, history.resumed_at)


@functools.lru_cache(maxsize=4)
def _bounds(firsts: tuple[Reading, ...], repeats: tuple[Reading, ...], fingerprint: str) -> Bounds:
    pairs = [(one, other) for one, other in pairwise(firsts) if one.place == other.place]
    steps = [abs(one.score - other.score) for one, other in pairs if one.fingerprint == fingerprint]
    return Bounds(ceiling_from(steps), resolution_of([reading.score for reading in firsts + repeats]))


@functools.lru_cache(maxsize=4)
def _fitted(readings: tuple[Reading, ...], direction: Direction, bounds: Bounds, resumed_at: int) -> Estimator:
    codes = {(reading.experiment, reading.node) for reading in readings}
    if len({(reading.experiment, reading.node, reading.score) for reading in readings}) == len(codes):
        return PairedEstimator(direction, Noise(0.0, len(readings) - len(codes)))

    from autoresearch.judge.fit import fit  # numpy is slow to import, and a task without noise never needs it

    return ModelEstimator(direction, fit(readings, bounds, resumed_at, better=1 if direction == "maximize" else -1))


def outliers(estimator: Estimator) -> set[Reading]:
    return {anomaly.after for anomaly in estimator.anomalies if anomaly.kind == "outlier"}


def measure_noise(history: History) -> Noise:
    """Return the noise, measured from repeats of the same code. The spread between experiments is not noise."""
    return estimator_for(history).noise


def unit_of_gain(history: History) -> float:
    """Return the unit of the user's thresholds: the noise between seeds, or the nominal noise if none was measured."""
    return estimator_for(history).noise_between_seeds or nominal_noise(history)


def nominal_noise(history: History) -> float:
    """Return a stand-in for unknown noise: the same share of the score as nanoGPT's noise is of its score."""
    return 0.0003 * max(map(abs, history.scores(history.best).values()), default=0.0)


def _by_conditions(readings: Sequence[Reading], anomalies: Sequence[Anomaly]) -> dict[tuple[object, ...], float]:
    """Return the latest score for each seed, place and state of the machine."""
    return {(run.seed, run.place, *(anomaly.share_in(run) for anomaly in anomalies)): run.score for run in readings}


def _last_of_each_seed(readings: Sequence[Reading]) -> dict[tuple[int, tuple[str, str]], Reading]:
    return {(reading.seed, reading.place): reading for reading in readings}
