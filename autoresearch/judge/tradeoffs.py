"""Compares experiments in the further objectives under `also`.

A difference counts only if it stands out from that objective's own noise.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import Run, gain
from autoresearch.history.wording import amount
from autoresearch.judge.estimator import LATEST, WINDOW, estimator_for
from autoresearch.judge.noise import Noise, t_quantile

SURE = 0.99


@dataclass(frozen=True)
class Objectives:
    """Compares runs in the objectives beside the metric."""

    history: History

    @cached_property
    def _noises(self) -> dict[str, Noise]:
        history = self.history
        repeated = [history.experiments[n] for n in {0, *(reading.experiment for reading in history.repeats[-WINDOW:])}]
        return {
            name: sum((Noise.within(values(self.runs(experiment), name)) for experiment in repeated), Noise())
            for name in history.task.also
        }

    def runs(self, experiment: Experiment) -> list[Run]:
        return experiment.latest_runs(LATEST)

    def clear_gains(self, new: Sequence[Run], old: Sequence[Run]) -> dict[str, float]:
        """Return the gain in each further objective.

        A loss is negative, and a difference within the noise is left out.
        """
        gains = {}
        for name, direction in self.history.task.also.items():
            ours, theirs = values(new, name), values(old, name)
            if not ours or not theirs:
                continue
            noise = self._noises[name]
            error = noise.deviation * math.sqrt(1 / len(ours) + 1 / len(theirs))
            change = gain(direction, fmean(theirs), fmean(ours))
            is_rounding = math.isclose(fmean(theirs), fmean(ours), rel_tol=1e-12)
            if abs(change) > t_quantile(SURE, noise.freedom) * error and not is_rounding:
                gains[name] = change
        return gains

    def against(self, new: Experiment, old: Experiment) -> dict[str, float]:
        return self.clear_gains(self.runs(new), self.runs(old))

    def front(self) -> list[Experiment]:
        """Return the Pareto front: the experiments that no other matches in every objective, from the best score down.

        The best is always on it. Without further objectives, the front is empty.
        """
        history = self.history
        if not history.task.also or not history.best.verdict:
            return []
        front = [history.best]
        tried = [e for e in history.judged if e.height is not None and e is not history.best and self.runs(e)]
        for experiment in sorted(tried, key=lambda experiment: -(experiment.height or 0.0)):
            if not any(self._matches(member, experiment) for member in front):
                front[1:] = [*(member for member in front[1:] if not self._matches(experiment, member)), experiment]
        return front

    @cached_property
    def _noise_of_a_gain(self) -> float:
        noise = estimator_for(self.history).noise
        return t_quantile(SURE, noise.freedom) * noise.deviation * math.sqrt(2)

    def _matches(self, one: Experiment, other: Experiment) -> bool:
        """Return whether `one` is not clearly worse than `other` in any objective."""
        if (other.height or 0.0) - (one.height or 0.0) > self._noise_of_a_gain:
            return False
        return all(change > 0 for change in self.against(one, other).values())


def values(runs: Sequence[Run], name: str) -> list[float]:
    return [run.metrics[name] for run in runs if name in run.metrics]


def in_words(gains: dict[str, float]) -> str:
    return ", ".join(f"{name} {'better' if by > 0 else 'worse'} by {amount(abs(by))}" for name, by in gains.items())
