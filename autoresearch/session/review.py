"""Has a model review a would-be keep. It sees the goal, the evaluator and the diff, but not the author's reasons."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from statistics import fmean

from autoresearch.agents.pool import AgentPool, AgentState
from autoresearch.agents.prompt import templates
from autoresearch.history import events, wording
from autoresearch.history.experiment import Experiment
from autoresearch.history.values import Review
from autoresearch.process.secrets import redact
from autoresearch.process.threads import in_thread
from autoresearch.record import git
from autoresearch.record.record import Record
from autoresearch.session.budget import Budget
from autoresearch.session.program_watcher import ProgramWatcher
from autoresearch.session.roles import Roles, ruling_of
from autoresearch.session.turn import Prompt, TurnRequest
from autoresearch.text import decode

ROLE = "reviewer"
MOMENT = "keep "  # followed by the experiment's number
MOST_SECONDS = 300
CONTEXT_LINES = 30
LONGEST_DIFF = 100_000  # characters
LONGEST_EVALUATOR = 60_000
MOST_FILES = 12
EVALUATORS = re.compile(r"(?i)(?<![a-z])(?:bench\w*|perf|eval\w*|score\w*)(?![a-z])")  # for commands that name no file


@dataclass(frozen=True)
class KeepReview:
    """Asks the free reviewers one after another, until one gives a ruling."""

    record: Record
    roles: Roles
    watcher: ProgramWatcher
    reviewers: AgentPool

    async def review(self, experiment: Experiment) -> None:
        record = self.record
        diff = await in_thread(git.diff, record.git, record.history.best.commit, experiment.commit, CONTEXT_LINES)
        review = Review(ruling="none", reason="no agent was available")
        for member in self.reviewers.free(record.now):
            if review.ruling == "none" and Budget(record.history, record.now).can_pay_for_a_turn:
                review = await self._ask(member, experiment, diff[:LONGEST_DIFF])
        if review.ruling == "approve" and len(diff) > LONGEST_DIFF:
            review = Review(ruling="doubt", reason="the diff is too long to be read whole")
        record.add(events.Reviewed(number=experiment.number, review=review))

    async def _ask(self, member: AgentState, experiment: Experiment, diff: str) -> Review:
        history = self.record.history
        version = self.watcher.reload()

        def write_prompt(folder: Path, _: list[str]) -> Prompt:
            template = templates().get_template("review.md.j2")
            text = template.render(
                task=history.task,
                program=version.prose,
                files=self._evaluator(folder),
                diff=diff,
                before=self._score(history.best),
                after=self._score(experiment),
            )
            return Prompt(redact(text), [])

        request = TurnRequest(
            self.record.next_turn, experiment.commit, write_prompt, "read", role=ROLE, most_seconds=MOST_SECONDS
        )
        with member.conversations.take(ROLE, version.name, 1) as conversation:
            result = await self.roles.take(member, request, conversation, moment=f"{MOMENT}{experiment.number}")
        if not result:
            return Review(ruling="none", reason="the agent failed")
        self.record.add(events.TurnEnded(turn=request.number, usage=result.reply.usage))
        ruling, reason = ruling_of(result.reply.text)
        if ruling == "none":
            return Review(ruling=ruling, reason="the reply had no ruling")
        return Review(ruling=ruling, reason=wording.one_line(reason, 400).rstrip("."))

    def _score(self, experiment: Experiment) -> float:
        scores = self.record.history.scores(experiment).values()
        return wording.rounded_like(fmean(scores), scores)

    def _evaluator(self, folder: Path) -> dict[str, str]:
        """Return the text of the frozen files that probably compute the score, by file name.

        Files that `run` or `check` names come first, then files named like a benchmark. Only files in the reviewer's
        copy count, which leaves out the hidden ones.
        """
        workspace = self.record.workspace
        task = self.record.history.task
        words = re.findall(r"[\w./-]+", f"{task.run} {task.check or ''}")
        named = [name for word in words for name in (word.removeprefix("./"), f"{word.replace('.', '/')}.py")]
        entries = {}
        for entry in workspace.git.entries(self.record.history.baseline.commit, workspace.frozen(task)):
            path = PurePosixPath(entry.path)
            name = str(path.relative_to(workspace.prefix)) if path.is_relative_to(workspace.prefix) else ""
            is_wanted = name in named or EVALUATORS.search(name)
            if (
                is_wanted
                and entry.is_file
                and (folder / name).is_file()
                and not workspace.is_a_key_file(task, entry.path)
            ):
                entries[name] = entry
        files = {}
        room = LONGEST_EVALUATOR
        for name in sorted(entries, key=lambda name: named.index(name) if name in named else len(named))[:MOST_FILES]:
            text = decode(workspace.git.read(entries[name]))[: min(room, LONGEST_EVALUATOR // 2)]
            if text and "\0" not in text:
                files[name] = text
                room -= len(text)
        return files
