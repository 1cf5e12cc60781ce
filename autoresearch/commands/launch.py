"""The one way in which a command launches a session: run the preflight, set up, and begin or resume."""

from collections.abc import Awaitable, Callable
from functools import cached_property

from autoresearch.commands import resume
from autoresearch.history import events
from autoresearch.history.fold import History
from autoresearch.history.values import Task
from autoresearch.program.program import Flags, load
from autoresearch.record.observer import Observer
from autoresearch.record.record import Record
from autoresearch.record.uncommitted import WorkingFiles
from autoresearch.record.workspace import PROGRAM, Workspace
from autoresearch.session.preflight import Preflight
from autoresearch.session.start import launched, set_up


class Launch:
    """A session that is about to begin or resume. With no `history`, it is a new one."""

    def __init__(
        self, workspace: Workspace, history: History | None, flags: Flags, observer: Observer, needs_agent: bool = True
    ) -> None:
        self.program = load(workspace.root / PROGRAM, flags)
        self.settings = self.program.settings
        self.task: Task = history.task if history else self.settings.task
        self._workspace = workspace
        self._history = history
        self._observer = observer
        self._needs_agent = needs_agent
        self._set_up = ("", "")

    @cached_property
    def preflight(self) -> Preflight:
        settings = self.settings if self._needs_agent else self.settings.model_copy(update={"agent": []})
        return Preflight(self._workspace, settings, self.task)

    async def set_up(self, before_download: Callable[[], Awaitable[None]] | None = None) -> None:
        self._set_up = await set_up(self._workspace, self.task, self._history, self._observer, before_download)

    def record(self, tag: str | None = None, tree: str | None = None, seed_offset: int = 0) -> Record:
        """Open the session's record. A new session begins from `tree`, or else from the user's files as they are."""
        workspace = self._workspace
        if self._history:
            return Record(workspace, self._history)
        remark = None
        if not tree:
            files = WorkingFiles.of(workspace, self.task)
            tree, remark = files.tree, files.remark
        for note in filter(None, [resume.uncommitted_edits(workspace, self.task, tree), remark]):
            self._observer.note(note)
        return Record.begin(workspace, tag or resume.choose_tag(workspace, None), self.task, tree, seed_offset)

    def event(self, record: Record, purpose: events.Purpose, **details: object) -> events.Launched:
        """Return the journal's line for this launch, which is written once the devices are known."""
        return launched(record, *self._set_up, purpose=purpose).model_copy(update=details)
