"""How each row of a benchmark table has changed. Rows are compared by their ratios, each against its own noise."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, geometric_mean, median

from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import Run, gain
from autoresearch.history.wording import figure
from autoresearch.judge.estimator import LATEST, WINDOW
from autoresearch.judge.noise import Noise, t_quantile
from autoresearch.judge.relative_bounds import Excess

LEAST_LOSS = 0.02  # the layout of code in memory moves a row by about so much
WITHOUT_REPEATS = 0.25  # the loss that is clear where the noise is unknown
FALSE_ALARMS = 0.02  # for all rows together
BORROWED = 4  # degrees of freedom that a row's noise takes from the usual row's


@dataclass(frozen=True)
class RowChange:
    """One row, before and after."""

    name: str
    before: float
    after: float
    unit: str
    is_worse: bool  # clearly
    is_within_the_noise: bool = False

    @property
    def in_words(self) -> str:
        ratio = self.after / self.before
        return f"{self.name} went from {figure(self.before)} to {figure(self.after, self.unit)} ({ratio:.3g} times)"


@dataclass(frozen=True)
class Measured:
    """A row's change, with what the judge needs to know of its noise."""

    change: RowChange
    seems_worse: bool
    is_exact: bool
    is_any_worse: bool  # by more than its standard error, however little that is


@dataclass(frozen=True)
class Rows:
    """Compares the rows of two sets of runs."""

    history: History

    def between(self, new: Experiment, old: Experiment) -> list[RowChange]:
        return self.changes(_latest(new), _latest(old))

    def changes(self, new: Sequence[Run], old: Sequence[Run]) -> list[RowChange]:
        """Return the change of each row, the greatest loss first."""
        found = [row.change for row in self._compare(new, old)]
        return sorted(found, key=lambda change: self._gain(math.log(change.before), math.log(change.after)))

    def excesses(self, new: Experiment, old: Experiment) -> Iterator[Excess]:
        """Yield the rows of a suite that are worse, or that seem so and need more runs.

        A row that loses only a little is also set against the baseline, so that small losses cannot add up.
        """
        baseline = self.history.baseline
        if not self.history.task.is_a_suite:
            return
        in_all = {row.change.name: row for row in self._compare(_latest(new), _latest(baseline))}
        for step in self._compare(_latest(new), _latest(old)):
            row = in_all.get(step.change.name, step) if step.is_any_worse and not step.seems_worse else step
            if row.seems_worse:
                is_clear = row.change.is_worse
                since = "" if row is step else " than the baseline's"
                message = f"a row got clearly worse{since}: {row.change.in_words}"
                yield Excess(message, row.is_exact and is_clear, is_clear, is_of_the_baseline=row is not step)

    def _compare(self, new: Sequence[Run], old: Sequence[Run]) -> Iterator[Measured]:
        names = [name for name in new[-1].rows if name in old[-1].rows] if new and old else []
        noises = self._noises(names)
        units = self.history.units
        for name in names:
            ours, theirs = _logs(new, name), _logs(old, name)
            noise = noises[name]
            error = noise.deviation * math.sqrt(1 / len(ours) + 1 / len(theirs))
            least = LEAST_LOSS if noise.freedom else WITHOUT_REPEATS
            # Load only slows a run, so even the new code's best run has to be worse than a usual one of the old.
            smallest_loss = min(-self._gain(median(theirs), value) for value in ours)
            loss = -self._gain(fmean(theirs), fmean(ours))
            margin = t_quantile(1 - FALSE_ALARMS / len(names), noise.freedom) * error
            seems_worse = smallest_loss > max(least, 2 * error)
            is_worse = seems_worse and loss > margin and (len(ours) > 1 or not error)
            before, after = (_tidy(geometric_mean(map(math.exp, side))) for side in (theirs, ours))
            is_noise = bool(error) and not is_worse and loss > -margin
            change = RowChange(name, before, after, units.get(name, ""), is_worse, is_noise)
            yield Measured(change, seems_worse, not error, is_any_worse=loss > error + 1e-9)

    def _noises(self, names: list[str]) -> dict[str, Noise]:
        history = self.history
        numbers = {0, *(reading.experiment for reading in history.repeats[-WINDOW:])} if names else set()
        repeated = [_latest(history.experiments[number]) for number in numbers]
        own = {name: sum((Noise.within(_logs(runs, name)) for runs in repeated), Noise()) for name in names}
        usual = median([noise.deviation for noise in own.values()] or [0.0])
        borrowed = Noise(usual**2 * BORROWED, BORROWED)
        return {name: noise + borrowed if noise.deviation else noise for name, noise in own.items()}

    def _gain(self, before: float, after: float) -> float:
        return gain(self.history.task.direction, before, after)


def _latest(experiment: Experiment) -> list[Run]:
    return experiment.latest_runs(LATEST)


def _logs(runs: Sequence[Run], name: str) -> list[float]:
    return [math.log(run.rows[name]) for run in runs if name in run.rows]


def _tidy(value: float) -> float:
    return float(f"{value:.10g}")
