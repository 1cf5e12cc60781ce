"""The runner's own proposals from earlier experiments: combinations, stacks of near misses, retries and rollbacks."""

from collections.abc import Sequence
from dataclasses import dataclass

from autoresearch.agents.reply import Idea
from autoresearch.history import wording
from autoresearch.history.experiment import Experiment
from autoresearch.history.turns import RUNNER
from autoresearch.history.values import Assignment, Failure, Proposal
from autoresearch.judge import reasons
from autoresearch.judge.estimator import Estimate
from autoresearch.judge.near_misses import MOST_STACKED, add_up
from autoresearch.process.threads import in_thread
from autoresearch.record.drafts import carry, collisions, rebase
from autoresearch.record.record import Record
from autoresearch.session.proposals import Proposals


@dataclass(frozen=True)
class FollowUps:
    """Builds proposals from earlier experiments. Each is measured against the current best, like any edit."""

    record: Record
    proposals: Proposals

    async def combine(self, number: int, rival: int) -> None:
        """Propose the edit of experiment `number` on top of the code of `rival`, since each won alone."""
        history = self.record.history
        winner = history.experiments[number]
        onto = history.experiments[rival] if history.best is winner else history.best
        assignment = winner.assignment.followed_up("combine", history.best.number, [number, rival])
        idea = Idea(f"combine #{number} and #{rival}: {winner.description}"[:200], "Each won alone.")

        def make(turn: int) -> Proposal | Failure:
            tree = rebase(self.record.git, self._base_of(winner), winner.commit, onto.commit)
            return self.proposals.make(turn, assignment, tree, idea)

        await self.proposals.without_a_model(RUNNER, assignment, make)

    async def stack(self, misses: Sequence[Experiment], bar: float) -> None:
        """Propose the near misses that merge cleanly as one edit, if their gains still add up to `bar`."""
        best = self.record.history.best
        tree, stacked = await in_thread(self._merge, best.commit, misses)
        if not add_up(stacked, bar):
            return
        assignment = stacked[0].assignment.followed_up("stack", best.number, [miss.number for miss in stacked])
        if not all(miss.assignment.patch for miss in stacked):
            assignment = assignment.model_copy(update={"patch": None})
        names = " and ".join(f"#{miss.number}" for miss in stacked)
        idea = Idea(
            wording.one_line(f"stack {names}: {'; '.join(miss.description for miss in stacked)}"),
            f"Each gained too little alone, and together they gained {wording.amount(sum(m.gain for m in stacked))}.",
        )
        await self.proposals.without_a_model(
            RUNNER, assignment, lambda turn: self.proposals.make(turn, assignment, tree, idea)
        )

    def _merge(self, tree: str, misses: Sequence[Experiment]) -> tuple[str, list[Experiment]]:
        stacked: list[Experiment] = []
        for miss in misses:
            if len(stacked) < MOST_STACKED and (both := carry(self.record.git, self._base_of(miss), miss.commit, tree)):
                tree = both
                stacked.append(miss)
        return tree, stacked

    async def revise(self, experiment: Experiment, estimate: Estimate) -> None:
        """Propose to roll a keep back, or to try a discard again."""
        git = self.record.git
        best = self.record.history.best
        number = experiment.number
        assert experiment.rival
        if experiment.is_kept:
            assignment = Assignment(parent=best.number, operator="rollback", others=[number])
            base = experiment.commit
            edit = experiment.rival.commit
        else:
            assignment = experiment.assignment.followed_up("retry", best.number, [number])
            base = self._base_of(experiment)
            edit = experiment.commit
        description = f"{'roll back' if experiment.is_kept else 'retry'} #{number}: {experiment.description}"
        finding = f"Later runs show #{number} to be {reasons.of_a_gain(estimate, estimate.noise.deviation)}."

        def make(turn: int) -> Proposal | Failure:
            if collisions(git, base, edit, best.commit):
                obstacle = "a later keep has changed the same lines"
            elif tree := (rebase if experiment.is_kept else carry)(git, base, edit, best.commit):
                return self.proposals.make(turn, assignment, tree, Idea(description[:200], finding))
            else:
                obstacle = "a later keep holds its change already"
            return Failure(kind="empty", message=f"{finding} But {obstacle}, so its verdict stands")

        await self.proposals.without_a_model(RUNNER, assignment, make)

    def _base_of(self, experiment: Experiment) -> str:
        return self.record.history.experiments[experiment.parent or 0].commit
