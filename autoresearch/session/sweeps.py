"""Chooses the points of a sweep, from what the session has measured."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from autoresearch.agents.sweep import Measured, Point, next_point, plan, point_in, read_request
from autoresearch.history.experiment import Experiment
from autoresearch.history.values import Assignment, Sweep
from autoresearch.record.drafts import texts_with, tree_with_texts
from autoresearch.record.record import Record


@dataclass(frozen=True)
class Sweeps:
    """Begins and continues sweeps. Where there is no point to try, it raises `SweepError`."""

    record: Record

    def begin(self, asked: object, tree: str, start: Experiment) -> tuple[str, Sweep, Point]:
        """With no edit of its own, the turn proposes the sweep's first point."""
        request = read_request(asked)
        texts = self._texts(tree, request.ranges)
        sweep = plan(request, texts)
        own = point_in(sweep, texts)
        if self.record.edits.shape(tree) != self.record.edits.shape(start.commit):
            return tree, sweep, own
        point, tree = self._new_point(sweep, tree, [(own, start.height)], sweep.experiments)
        return tree, sweep.model_copy(update={"experiments": sweep.experiments - 1, "start": own}), point

    def go_on(self, first: Experiment) -> tuple[Assignment, Callable[[], tuple[Point, str]]]:
        """The next point's assignment, and the slow work of choosing that point and making its tree.

        The point is made on the sweep's own latest keep, so that the diff is only the new values.
        """
        history = self.record.history
        assert first.proposal and first.proposal.sweep
        sweep = first.proposal.sweep
        members = [first, *first.swept]
        parent = history.experiments[first.parent or 0]
        tried = [(member.proposal.point, member.height) for member in members if member.proposal]
        if sweep.start:
            tried.append((sweep.start, parent.height))
        source = next((member for member in reversed(members) if member.is_kept), first)
        assignment = first.assignment.model_copy(
            update={
                "parent": source.number if source.is_kept else parent.number,
                "operator": "sweep",
                "others": [first.number],
                "repairs": None,
                "terms": first.assignment.terms.of_a_sweep,
            }
        )
        left = history.sweeps[first.number]
        return assignment, lambda: self._new_point(sweep, source.commit, tried, left)

    def _new_point(self, sweep: Sweep, source: str, tried: list[Measured], left: int) -> tuple[Point, str]:
        """With its tree. One that an earlier experiment has tried already tells its result for nothing."""
        record = self.record
        texts = self._texts(source, sweep.ranges)
        while True:
            point, changed = next_point(sweep, texts, tried, is_last=left == 1, seed=record.next_turn)
            tree = tree_with_texts(record.git, source, changed)
            earlier = record.history.shapes.get(record.edits.shape(tree))
            if earlier is None:
                return point, tree
            tried = [*tried, (point, record.history.experiments[earlier].height)]

    def _texts(self, tree: str, names: Iterable[str]) -> dict[str, str]:
        record = self.record
        return texts_with(record.git, tree, list(names), record.workspace.editable(record.history.task))
