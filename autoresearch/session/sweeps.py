"""Chooses the points of a sweep, from what the session has measured."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from autoresearch.agents.tuning.sweep import Measured, Point, SweepError, next_point, plan, point_in, read_request
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import HORIZON
from autoresearch.history.values import Assignment, Edit, Sweep
from autoresearch.judge.estimator import measure_noise
from autoresearch.record.drafts import texts_with, tree_with_texts
from autoresearch.record.record import Record

MOST_COMPARED = 30  # earlier experiments, since the device may wait while their code is read


@dataclass(frozen=True)
class Sweeps:
    """Begins and continues sweeps. Where there is no point to try, it raises `SweepError`."""

    record: Record

    def begin(self, asked: object, tree: str, start: Experiment) -> tuple[str, Sweep, Point]:
        """Plan the sweep that an agent asked for. Return the tree to propose, the sweep, and that tree's point.

        If the turn made no edit of its own, it proposes the sweep's first point.
        """
        request = read_request(asked)
        texts = self._texts(tree, request.ranges)
        sweep = plan(request, texts)
        own = point_in(sweep, texts)
        if self.record.edits.shape(tree) != self.record.edits.shape(start.commit):
            return tree, sweep, own
        point, tree = self._new_point(sweep, start, {start: own}, sweep.experiments)
        return tree, sweep.model_copy(update={"experiments": sweep.experiments - 1}), point

    def go_on(self, first: Experiment) -> tuple[Assignment, Callable[[], tuple[Point, str]]]:
        """Return the next point's assignment, and a slow function that chooses the point and makes its tree.

        The point is made on the sweep's own latest keep, so that the diff is only the new values.
        """
        assert first.proposal and first.proposal.sweep
        sweep = first.proposal.sweep
        members = {member: member.proposal.point for member in [first, *first.swept] if member.proposal}
        source = next((member for member in reversed(members) if member.is_kept), first)
        parent = source.number if source.is_kept else first.parent or 0
        assignment = first.assignment.followed_up("sweep", parent, [first.number])
        left = self.record.history.sweeps[first.number]
        return assignment, lambda: self._new_point(sweep, source, members, left)

    def _new_point(
        self, sweep: Sweep, source: Experiment, members: dict[Experiment, Point], left: int
    ) -> tuple[Point, str]:
        """Choose a point that has not been tried, and return it with its tree.

        If an earlier experiment has tried the chosen point, its result is reused and another point is chosen.
        """
        record = self.record
        history = record.history
        texts = self._texts(source.commit, sweep.ranges)
        tried: list[Measured] = [(point, member.height) for member, point in members.items()]
        tried += self._measured(sweep, source, [each for each in self._related(sweep) if each not in members])
        noise = measure_noise(history).deviation
        while True:
            point, changed = next_point(sweep, texts, tried, is_last=left == 1, seed=record.next_turn, noise=noise)
            tree = tree_with_texts(record.git, source.commit, changed)
            earlier = history.shapes.get(record.edits.shape(tree))
            if earlier is None:
                return point, tree
            tried.append((point, history.experiments[earlier].height))

    def _related(self, sweep: Sweep) -> list[Experiment]:
        """Return the latest experiments that tuned these constants or changed nothing else, and their parents."""
        experiments = self.record.history.experiments
        numbers = set()
        for experiment in experiments[-HORIZON:]:
            proposal = experiment.proposal
            if proposal and (proposal.point.keys() & sweep.ranges or _changes_only(sweep, proposal.edit)):
                numbers |= {experiment.number, experiment.parent or 0}
        return [experiments[number] for number in sorted(numbers)[-MOST_COMPARED:]]

    def _measured(self, sweep: Sweep, source: Experiment, experiments: Sequence[Experiment]) -> Iterator[Measured]:
        """Yield the point and the height of each experiment that differs from `source` only in the swept constants.

        Results of other code do not count, since another change may have moved the best value.
        """
        for experiment in experiments:
            has_a_result = experiment.verdict and experiment.runs and not experiment.holds_undone
            if has_a_result and _changes_only(sweep, self.record.edits.analyse(source.commit, experiment.commit)):
                with suppress(SweepError):  # it sets a constant to an expression
                    yield point_in(sweep, self._texts(experiment.commit, sweep.ranges)), experiment.height

    def _texts(self, tree: str, names: Iterable[str]) -> dict[str, str]:
        record = self.record
        return texts_with(record.git, tree, list(names), record.workspace.editable(record.history.task))


def _changes_only(sweep: Sweep, edit: Edit) -> bool:
    return not edit.has_code and edit.settings.keys() <= sweep.ranges.keys()
