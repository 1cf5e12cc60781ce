"""Answers questions about the runs on one node, and builds the requests for further runs there."""

from dataclasses import dataclass
from functools import cached_property

from autoresearch.history.experiment import Experiment, Reading
from autoresearch.history.fold import History
from autoresearch.history.values import RunRequest
from autoresearch.judge.estimator import WINDOW, Estimate, Estimator, estimator_for, outliers
from autoresearch.judge.relative_bounds import Excess, excesses
from autoresearch.judge.rows import Rows


@dataclass(frozen=True)
class Evidence:
    """The runs that can be compared with one made now on this node. It holds for one moment of the history."""

    history: History
    node: str

    @cached_property
    def estimator(self) -> Estimator:
        return estimator_for(self.history)

    @cached_property
    def outliers(self) -> set[Reading]:
        return outliers(self.estimator)

    def readings(self, experiment: Experiment) -> list[Reading]:
        return self.history.readings(experiment, self.node)

    def last_position(self, experiment: Experiment) -> int:
        return max((reading.position for reading in self.readings(experiment)[-1:]), default=0)

    def seeds(self, experiment: Experiment) -> int:
        """Return the highest seed that the experiment has been run with."""
        return max((run.seed for run in self.history.current_runs(experiment, self.node)), default=0)

    def compare(self, new: Experiment, old: Experiment) -> Estimate | None:
        return self.estimator.compare(self.readings(new), self.readings(old))

    def excesses(self, experiment: Experiment) -> list[Excess]:
        history = self.history
        takes_back = experiment.proposal is not None and experiment.proposal.takes_back
        found = [] if takes_back else list(Rows(history).excesses(experiment, history.best))
        if not history.task.require:
            return found
        runs, of_the_baseline = (history.current_runs(each, self.node) for each in (experiment, history.baseline))
        return [*excesses(history.task, runs, of_the_baseline), *found]

    @property
    def has_a_rerun_that_differs(self) -> bool:
        """Whether the same code and seed have given different scores.

        Only that tells the machine's noise from the seed's.
        """
        repeats = [reading for reading in self.history.repeats[-4 * WINDOW :] if reading.node == self.node]
        runs = {(reading.experiment, reading.seed, reading.score) for reading in repeats}
        return len(runs) > len({(experiment, seed) for experiment, seed, _ in runs})

    def lead(self, new: Experiment, old: Experiment) -> int:
        """Return the wins minus the losses of `new`, each run against the nearest run of `old` with the same seed.

        This count needs no model of the noise.
        """
        lead = 0
        for own in self.readings(new):
            matched = [reading for reading in reversed(self.readings(old)) if reading.seed == own.seed]
            if matched:
                nearest = min(matched, key=lambda reading: abs(reading.position - own.position))
                gain = self.history.gain(nearest.score, own.score)
                lead += (gain > 0) - (gain < 0)
        return lead

    def has_the_best_run(self, new: Experiment, old: Experiment) -> bool:
        """Return whether `new` has the best single run of either side since its own first run.

        Load only slows a run, so the best runs show the code most clearly.
        """
        own = self.readings(new)
        beside = [reading for reading in self.readings(old) if reading.position > own[0].position]
        return max(own + beside, key=lambda reading: self.history.gain(0.0, reading.score)) in own

    def request(self, experiment: Experiment, seed: int) -> RunRequest:
        repeat = sum(run.seed == seed and run.node == self.node for run in experiment.runs)
        return RunRequest(experiment=experiment.number, seed=seed, node=self.node, repeat=repeat)

    def rerun(self, experiment: Experiment, seed: int) -> RunRequest | None:
        """Return a request to run the experiment with this seed again, or None if it has failed on that seed."""
        if any(run.fault and run.seed == seed for run in self.history.current_runs(experiment, self.node)):
            return None
        return self.request(experiment, seed)

    def run_up_to(self, seeds: int, experiment: Experiment) -> RunRequest | None:
        """Return a request for a seed from 1 to `seeds` that the experiment lacks, or None if it has them all.

        A seed on which it failed counts as done, except for seed 1.
        """
        runs = self.history.current_runs(experiment, self.node)
        done = {run.seed for run in runs if run.seed > 1 or not run.fault}
        missing = [self.request(experiment, seed) for seed in range(1, seeds + 1) if seed not in done]
        return min(missing, key=lambda request: request in self.history.running, default=None)

    def rerun_of_an_outlier(self, experiment: Experiment) -> RunRequest | None:
        """Return a request to repeat an outlying run with the same seed, or None if there is none to repeat.

        The repeat shows whether the machine or the code caused it. An outlier that recurs is not repeated again.
        """
        if not self.outliers:
            return None
        by_seed: dict[int, list[Reading]] = {}
        for reading in self.readings(experiment):
            by_seed.setdefault(reading.seed, []).append(reading)
        for seed, readings in by_seed.items():
            if readings[-1] in self.outliers and self.outliers.isdisjoint(readings[-2:-1]):
                return self.rerun(experiment, seed)
        return None
