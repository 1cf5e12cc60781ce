"""Turns the patches under `try_first` into a session's first experiments, without asking an agent."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from autoresearch.agents.reply import Idea
from autoresearch.errors import SetupError
from autoresearch.history.fold import History
from autoresearch.history.turns import RUNNER
from autoresearch.history.values import Assignment, Failure, Patch, Proposal
from autoresearch.process.threads import in_thread
from autoresearch.program.patches import PatchFile
from autoresearch.record.patching import patched
from autoresearch.record.record import Record
from autoresearch.session.proposals import Proposals


@dataclass(frozen=True)
class TryFirst:
    """Knows which patches are still to be tried, and makes proposals of them."""

    record: Record
    proposals: Proposals
    files: Sequence[PatchFile]
    has_a_reader: bool  # whether an agent can carry out a patch that does not apply

    def due(self, machine: str, remembers: bool) -> list[Patch]:
        """Return the patches that neither this session nor an earlier one on this machine has dealt with."""
        history = self.record.history
        if not self.files:
            return []
        begun = [experiment.assignment for experiment in history.experiments] + history.under_way
        done = {assignment.patch.digest for assignment in begun if assignment.patch}
        done |= {*history.unapplied, *_declined(history)}
        if remembers:
            done.update(self._settled_earlier(machine))
        patches = {file.patch.digest: file.patch for file in reversed(self.files)}
        return [file.patch for file in self.files if file.patch in patches.values() and file.patch.digest not in done]

    def _settled_earlier(self, machine: str) -> Iterator[str]:
        """Yield the digests of the patches that earlier sessions have settled.

        A kept patch is not settled if this session's code lacks it, as when it began on the user's own branch.
        """
        now = self.record.history
        histories = []
        for journal in self.record.workspace.journals():
            if journal.tag != now.tag:
                with suppress(SetupError):  # the report mentions a damaged journal
                    histories.append(journal.history())
        taken_back = {keep for history in [*histories, now] for keep in history.taken_back}
        for history in histories:
            is_alike = (history.launch.machine, history.task.objectives) == (machine, now.task.objectives)
            if is_alike:
                yield from _declined(history)
            for tried in history.judged:
                if not tried.assignment.patch:
                    continue
                if (history.tag, tried.number) in taken_back:
                    yield tried.assignment.patch.digest
                elif tried.is_kept:
                    if self.record.git.is_ancestor(tried.branch_commit or tried.commit, now.baseline.commit):
                        yield tried.assignment.patch.digest
                elif is_alike and tried.is_settled:
                    yield tried.assignment.patch.digest

    def file(self, patch: Patch) -> PatchFile | None:
        return next((file for file in self.files if file.patch.digest == patch.digest), None)

    def next_for_an_agent(self) -> Assignment | None:
        """Return an assignment for the first patch that did not apply and that no turn has been given, if any."""
        history = self.record.history
        for patch in history.unapplied.values():
            if self.file(patch) and all(other.patch != patch for other in history.under_way):
                return self._assignment(patch)
        return None

    async def propose(self, patch: Patch, may_wait: bool) -> Failure | None:
        """Propose a patch on top of the best.

        If it does not apply and `may_wait` is set, return the failure and record nothing: a keep may yet make it apply.
        """
        file = self.file(patch)
        assert file
        best = self.record.history.best
        assignment = self._assignment(patch).model_copy(update={"operator": "patch"})
        tree = await in_thread(patched, self.record.workspace, best.commit, file.diff)
        if tree and not await in_thread(self.record.git.differences, best.commit, tree):
            return None
        fate = "it goes to the agent as an idea" if self.has_a_reader else "no agent here can carry it out"
        failure = Failure(kind="broken", message=f"{patch.name} does not apply to the best, so {fate}")
        if not tree and may_wait:
            return failure

        def make(turn: int) -> Proposal | Failure:
            if not tree:
                return failure
            return self.proposals.make(turn, assignment, tree, Idea(file.description, file.explanation))

        await self.proposals.without_a_model(RUNNER, assignment, make)
        return None

    def _assignment(self, patch: Patch) -> Assignment:
        terms = self.proposals.watcher.planner().standing_terms()
        return Assignment(parent=self.record.history.best.number, patch=patch, terms=terms)


def _declined(history: History) -> Iterator[str]:
    """Yield the digests of the patches whose turn gave no new edit."""
    for turn in history.turns.values():
        assignment = turn.began.assignment
        if assignment and assignment.patch and turn.failure and turn.failure.kind == "empty":
            yield assignment.patch.digest
