"""The tool `archive`: every experiment as plain files.

Each runner derives them afresh from the journals, so they never hold more than the present `feedback` and `hidden`
allow. They come from the search's own runs alone, and so hold nothing of a holdout or a closing check.
"""

import asyncio
import shutil
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

from pydantic import BaseModel, Field, field_validator

from autoresearch.agents import digest
from autoresearch.agents.feedback import Feedback
from autoresearch.errors import SetupError
from autoresearch.history import wording
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.process.secrets import redact
from autoresearch.process.threads import in_thread
from autoresearch.record.git import diffs_of
from autoresearch.record.record import Record
from autoresearch.search.similar import Outcome
from autoresearch.text import decode
from autoresearch.tools.precedents import look_up, outcomes_of
from autoresearch.tools.tool import ToolError

VARIABLE = "AUTORESEARCH_ARCHIVE"
INDEX = "index.txt"
FILES = ("verdict.txt", "hypothesis.txt", "diff.patch", "metrics.txt", "curve.tsv", "feedback.txt", "output.txt")
LONGEST_DIFF = 200_000
LONGEST_ANSWER = 16_000


class Archive:
    """The folder that holds each judged experiment as plain files. It grows as verdicts come in."""

    def __init__(self, record: Record, shows_text: bool, has_earlier_sessions: bool) -> None:
        self.folder = record.workspace.scratch / "archive"
        self.earlier_outcomes: list[Outcome] = []  # of earlier sessions
        self._record = record
        self._shows_text = shows_text
        self._has_earlier_sessions = has_earlier_sessions
        self._written = 0  # how many of this session's verdicts are written
        self._writing = threading.Lock()

    async def update(self) -> None:
        await asyncio.to_thread(self._write_up_to, len(self._record.history.judged))

    def _write_up_to(self, verdicts: int) -> None:
        history = self._record.history
        with self._writing:
            if not (self.folder / INDEX).exists():  # at first, and after the cache was cleared
                self._begin()
            self._write(history, history.judged[self._written : verdicts])
            self._written = max(self._written, verdicts)

    def _begin(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        (self.folder / INDEX).touch()
        self._written = 0
        self.earlier_outcomes = []
        for journal in self._record.workspace.journals():
            if self._has_earlier_sessions and journal.tag != self._record.history.tag:
                with suppress(SetupError):  # skip a damaged journal; the report mentions it
                    earlier = journal.history()
                    self._write(earlier, earlier.judged)
                    self.earlier_outcomes += outcomes_of(earlier, "an earlier session")

    def _write(self, history: History, experiments: list[Experiment]) -> None:
        if not experiments:
            return
        workspace = self._record.workspace
        visible = [".", *workspace.pathspec(self._record.history.task.hidden, "exclude,")]
        diffs = diffs_of(workspace.git, [tried.commit for tried in experiments if tried.proposal], visible)
        feedback = Feedback(history, self._shows_text)
        lines = []
        for experiment in experiments:
            name = f"{history.tag}-{experiment.number}"
            (self.folder / name).mkdir(exist_ok=True)
            texts = [
                _verdict(history, experiment, self._shows_text),
                experiment.proposal.hypothesis if experiment.proposal else "",
                diffs.get(experiment.commit, "")[:LONGEST_DIFF],
                "\n".join(_metrics(history, experiment, feedback)),
                "\n".join(f"{progress}\t{loss}" for run in experiment.runs[-1:] for progress, loss in run.curve),
                "\n".join(line for run in experiment.runs[-1:] for line in feedback.lines(run.feedback)),
                self._output(history, experiment, feedback),
            ]
            for file, text in zip(FILES, texts, strict=True):
                if text:
                    (self.folder / name / file).write_text(redact(text).removesuffix("\n") + "\n", "utf-8", "replace")
            lines.append(f"{name} {digest.line(experiment, shows_text=self._shows_text)}\n")
        with (self.folder / INDEX).open("a", encoding="utf-8", errors="replace") as index:
            index.writelines(lines)

    def _output(self, history: History, experiment: Experiment, feedback: Feedback) -> str:
        assert experiment.verdict
        text = self._record.workspace.journal(history.tag).end_of_output(experiment)
        return feedback.output(text, has_failed=bool(experiment.verdict.tail))


def _verdict(history: History, experiment: Experiment, shows_text: bool) -> str:
    verdict = experiment.verdict
    assert verdict
    lines = [experiment.description, f"{verdict.status}: {experiment.reason(shows_text)}"]
    if experiment.score is not None:
        lines.append(f"{history.task.metric}: {wording.score(experiment.score)}")
    if experiment.parent is not None:
        lines.append(f"parent: {history.tag}-{experiment.parent}")
    return "\n".join(lines)


def _metrics(history: History, experiment: Experiment, feedback: Feedback) -> Iterator[str]:
    for run in experiment.runs:
        yield f"# seed {run.seed}, {wording.duration(run.seconds)}"
        if run.score is not None:
            yield f"{history.task.metric}: {wording.score(run.score)}"
        yield from (f"{name}: {value:g}" for name, value in feedback.metrics(run.metrics).items())


class ArchiveArguments(BaseModel):
    """What the agent gives."""

    experiment: str | int = Field("", description="Such as 7 for this session's #7, or a name from the list.")
    search: str = Field("", description="Text to look for in all files, whatever its case.")
    ideas: str = Field("", description="Ideas that you might try, one on each line, each in a few specific words.")

    @field_validator("ideas", mode="before")
    @classmethod
    def _as_lines(cls, value: object) -> object:
        """Join a list into lines. Models send a list for a plural name, whatever the schema says."""
        return "\n".join(map(str, value)) if isinstance(value, list) else value


@dataclass(frozen=True)
class ArchiveReader:
    """The tool that reads the archive, for agents whose own tools cannot leave their copy.

    It also looks up past experiments that resemble an agent's ideas.
    """

    archive: Archive
    history: History
    known_outcomes: Sequence[Outcome]

    name: ClassVar[str] = "archive"
    arguments: ClassVar[type[BaseModel]] = ArchiveArguments
    description: ClassVar[str] = (
        "Read earlier experiments, of this session and of earlier ones. With `experiment`, you get its verdict, "
        "hypothesis, diff, metrics, curve and the end of its output. With `ideas`, you get for each idea the most "
        "similar experiments on record, and what came of them. With nothing, you get the list, newest first."
    )

    async def call(self, arguments: ArchiveArguments) -> str:
        await self.archive.update()
        if arguments.ideas:
            own = outcomes_of(self.history, "this session")
            return await in_thread(
                look_up, arguments.ideas, [*self.known_outcomes, *self.archive.earlier_outcomes, *own]
            )
        if name := str(arguments.experiment).strip().removeprefix("#"):
            return self._show(f"{self.history.tag}-{name}" if name.isdigit() else name)
        if arguments.search:
            return await asyncio.to_thread(_fitting, self._matches(arguments.search)) or "No file has that text."
        return _fitting(self._index()) or "No experiment has a verdict yet."

    def _index(self) -> list[str]:
        return decode((self.archive.folder / INDEX).read_bytes()).split("\n")[-2::-1]

    def _names(self) -> list[str]:
        return [line.partition(" ")[0] for line in self._index()]

    def _files(self, name: str) -> Iterator[tuple[str, str]]:
        for file in FILES:
            path = self.archive.folder / name / file
            if path.is_file():
                yield file, decode(path.read_bytes())

    def _show(self, name: str) -> str:
        if name not in self._names():
            raise ToolError(f"There is no experiment {wording.one_line(name)} with a verdict. Ask for the list.")
        return "\n".join(f"==> {name}/{file}\n{_fitting(text.splitlines())}" for file, text in self._files(name))

    def _matches(self, wanted: str) -> Iterator[str]:
        for name in self._names():
            for file, text in self._files(name):
                lines = [line for line in text.splitlines() if wanted.casefold() in line.casefold()]
                yield from (f"{name}/{file}: {wording.one_line(line)}" for line in lines[:3])


def _fitting(lines: Iterable[str]) -> str:
    shown = []
    room = LONGEST_ANSWER
    for line in lines:
        room -= len(line) + 1
        if room < 0:
            shown.append("[The rest is left out.]")
            break
        shown.append(line)
    return "\n".join(shown)
