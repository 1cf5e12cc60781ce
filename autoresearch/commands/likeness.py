"""Whether a run's copy is the project: it must score as the checkout does, with all that git does not track."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from autoresearch.history import wording
from autoresearch.judge.noise import Noise
from autoresearch.lab.job import Result

REPEATS = 3
CLEARLY = 6  # times the noise, which rests on few runs
SAME_TIME = 1.25  # as a ratio; a busy machine makes so much difference


@dataclass(frozen=True)
class Measured:
    """A run and the check, in one kind of copy."""

    run: Result
    check: Result | None

    @property
    def skipped(self) -> int:
        tallies = [result.output.form.tally for result in (self.run, self.check) if result]
        return sum(tally.skipped for tally in tallies if tally)


def difference(copy: Measured, checkout: Measured, repeats: Sequence[Result], is_timed: bool) -> str | None:
    """`repeats` are further runs in the copy, with the same seed."""
    if copy.skipped > checkout.skipped:
        return f"a copy skips {wording.count(copy.skipped, 'test')}, and your checkout {checkout.skipped}"
    scores = [_score(run) for run in [copy.run, *repeats] if not run.cause]
    ours, theirs = fmean(scores), _score(checkout.run)
    if abs(ours - theirs) <= CLEARLY * Noise.within(scores).deviation:
        return None
    if is_timed and max(ours, theirs) <= SAME_TIME * min(ours, theirs):
        return None
    return f"a copy scores {ours:.6g}, and your checkout {theirs:.6g}"


def _score(run: Result) -> float:
    """A suite's own score is a ratio to itself."""
    return run.output.mean_of_the_rows if run.output.task.is_a_suite else run.score
