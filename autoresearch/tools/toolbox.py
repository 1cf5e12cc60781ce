"""`Toolbox`, which serves the tools of one turn, and `ToolStore`, which gives each turn of a session its toolbox."""

import asyncio
import os
import shlex
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from autoresearch.agents.agent import Agent, ToolAnswer
from autoresearch.agents.feedback import Feedback
from autoresearch.errors import SetupError
from autoresearch.history import events
from autoresearch.history.values import Task, ToolName
from autoresearch.history.wording import duration, printable
from autoresearch.lab.confinement import is_confined
from autoresearch.process.child import python_module
from autoresearch.process.log import Log
from autoresearch.process.secrets import redact
from autoresearch.process.threads import in_thread
from autoresearch.record.git import GitError
from autoresearch.record.record import Record
from autoresearch.record.scratch import Copy
from autoresearch.record.workspace import Workspace
from autoresearch.search.similar import Outcome
from autoresearch.tools import archive, channel, notebook, scripts
from autoresearch.tools.archive import Archive, ArchiveReader
from autoresearch.tools.notebook import Notebook
from autoresearch.tools.scripts import Scripts
from autoresearch.tools.shell import Shell
from autoresearch.tools.tool import Loan, Tool, ToolError, Workplace
from autoresearch.tools.trial import References, Trial, may_have_trials

USUAL: tuple[ToolName, ...] = ("shell", "trial", "archive", "notebook")
MOST_CALLS = 30  # in a turn
NOTICEABLE_WAIT = 1.0  # seconds


def choose_tools(wanted: Sequence[ToolName] | None, workspace: Workspace, task: Task) -> tuple[list[ToolName], str]:
    """Return the tools that the session allows, and a notice for the user, which may be empty."""
    names = list(USUAL if wanted is None else wanted)
    if "shell" not in names or is_confined(workspace, task):
        return names, ""
    if wanted is None:
        names.remove("shell")
        return names, "The agent gets no shell, since it could not be confined. Name `shell` under `tools` to allow it."
    return names, "The agent's shell is not confined: its commands can do all that you can."


class Toolbox:
    """The server of one turn's tool calls. It answers them one at a time, and returns an error as the call's answer."""

    def __init__(self, place: Workplace, tools: Sequence[Tool], paths: Mapping[str, Path], log: Log) -> None:
        self.paths = paths  # by the environment variables that name them
        self.folders = [path for path in paths.values() if path.is_dir()]
        self.writable = place.writable
        self.functions = [_as_a_function(tool) for tool in tools]
        self.address = place.copy.alias / "tools.sock"
        self.mcp_server = [*python_module("autoresearch.tools.mcp_server"), str(self.address)]
        self._place = place
        self._tools = {tool.name: tool for tool in tools}
        self._log = log
        self._calls = 0
        self._one_at_a_time = asyncio.Lock()

    async def call(self, name: str, arguments: object) -> ToolAnswer:
        async with self._one_at_a_time:
            self._log.add(f"--- the call of {name}\n{arguments}")
            self._place.device_seconds = self._place.waited_seconds = 0.0
            try:
                answer = ToolAnswer(await self._call(name, arguments))
            except (ToolError, GitError, SetupError, OSError) as error:
                answer = ToolAnswer(str(error), has_failed=True)
            text = answer.text
            if (waited := self._place.waited_seconds) >= NOTICEABLE_WAIT:
                text += f"\nThis call first waited {duration(waited)} for the device, so as not to disturb a run."
            self._log.add(f"--- its answer\n{text}")
            return ToolAnswer(redact(printable(text)), answer.has_failed)

    async def _call(self, name: str, arguments: object) -> str:
        place = self._place
        tool = self._tools.get(name)
        if not tool:
            raise ToolError(f"There is no tool `{name}` in this session. There is: {', '.join(self._tools)}.")
        self._calls += 1
        if self._calls > MOST_CALLS and name != "notebook":
            raise ToolError(f"You have made this turn's {MOST_CALLS} calls. Finish your edit, and reply.")
        try:
            checked = tool.arguments.model_validate(arguments)
        except ValidationError as error:
            problem = error.errors()[0]
            raise ToolError(f"{'.'.join(map(str, problem['loc'])) or 'The arguments'}: {problem['msg']}.") from error
        self.save_notes()  # the call may wait a long time, and the runner may die meanwhile
        try:
            return await tool.call(checked)
        finally:
            place.record.add(events.ToolUsed(turn=place.turn, tool=name, device_seconds=round(place.device_seconds, 4)))

    def save_notes(self) -> None:
        own = self._tools.get("notebook")
        if isinstance(own, Notebook):
            own.save()

    async def answer(self, request: channel.Message) -> channel.Message:
        if "tool" not in request:
            return {"functions": self.functions}
        answer = await self.call(str(request["tool"]), request.get("arguments"))
        return {"text": answer.text, "has_failed": answer.has_failed}

    def environment(self) -> dict[str, str]:
        """Return the variables that let the agent's own process reach the tools.

        This also puts an `autoresearch` script on its PATH, so that the command is found however the runner was
        started.
        """
        folder = self._place.copy.temporary / "bin"
        folder.mkdir()
        (folder / "autoresearch").write_text(f'#!/bin/sh\nexec {shlex.join(python_module("autoresearch"))} "$@"\n')
        (folder / "autoresearch").chmod(0o755)
        own = {channel.VARIABLE: str(self.address), "PATH": f"{folder}:{os.environ.get('PATH', os.defpath)}"}
        return own | {name: str(path) for name, path in self.paths.items()}


def _as_a_function(tool: Tool) -> dict[str, Any]:
    """Describe a tool as a function, in the plain schema that every provider accepts: one type for each parameter."""
    schema = tool.arguments.model_json_schema()
    properties = {
        name: {"type": details.get("type", "string"), "description": details["description"]}
        for name, details in schema["properties"].items()
    }
    parameters = {"type": "object", "properties": properties, "required": schema.get("required", [])}
    return {"name": tool.name, "description": tool.description, "parameters": parameters}


@dataclass
class ToolStore:
    """The state of the tools that all turns of a session share."""

    record: Record
    names: Sequence[ToolName]
    shows_text: bool
    remembers: bool  # whether earlier sessions' experiments and notes are available
    loans: list[Loan] = field(default_factory=list)
    known_outcomes: Sequence[Outcome] = ()  # of other people's experiments

    def __post_init__(self) -> None:
        self.feedback = Feedback(self.record.history, self.shows_text)
        self.archive = Archive(self.record, self.shows_text, self.remembers)
        self.scripts = Scripts.of(self.record.journal)
        self._references: References = {}

    def names_for(self, agent: Agent, wanted: Sequence[ToolName]) -> list[ToolName]:
        """Return those of the wanted tools that this agent gets.

        A system, a phase or a role never gets a tool that the user has not allowed.
        """
        if not agent.tool_style:
            return []
        allowed = [name for name in self.names if name != "trial" or may_have_trials(self.record.history)]
        return [name for name in allowed if name in wanted]

    def list_scripts(self, agent: Agent, names: Sequence[ToolName]) -> str:
        """Return the prompt's list of scripts, or "" if a turn with these tools cannot use them."""
        can_run_them = "shell" in names or agent.tool_style == "commands"
        return self.scripts.listing() if "notebook" in names and can_run_them else ""

    def take_over_the_notebook(self) -> None:
        """Start this session's notebook from that of the last session that had one."""
        history = self.record.history
        if "notebook" not in self.names or not self.remembers or history.notebook is not None:
            return
        for journal in reversed(self.record.workspace.journals()):
            with suppress(SetupError):  # skip a damaged journal; the report mentions it
                notes = [event for event in journal.events() if isinstance(event, events.Noted)]
                if notes:
                    self.record.add(notes[-1])
                    return

    @asynccontextmanager
    async def open(
        self, names: Sequence[ToolName], turn: int, copy: Copy, clock: asyncio.Timeout, log: Log
    ) -> AsyncIterator[Toolbox]:
        place = Workplace(turn, copy, self.record, self.feedback, self.loans, clock)
        paths: dict[str, Path] = {}
        tools: list[Tool] = []
        if "shell" in names:
            tools.append(Shell(place, paths, has_network="web" in names))
        if "trial" in names:
            tools.append(Trial(place, self._references))
        if "archive" in names:
            await self.archive.update()
            paths[archive.VARIABLE] = self.archive.folder
            tools.append(ArchiveReader(self.archive, self.record.history, self.known_outcomes))
        if "notebook" in names:
            notes = Notebook(copy.temporary / "notebook.md", self.record)
            notes.open()
            paths[notebook.VARIABLE] = notes.path
            tools.append(notes)
            place.scripts = self.scripts
            self.scripts.folder.mkdir(parents=True, exist_ok=True)
            paths[scripts.VARIABLE] = self.scripts.folder
        toolbox = Toolbox(place, tools, paths, log)
        async with AsyncExitStack() as stack:
            stack.callback(toolbox.save_notes)
            stack.push_async_callback(_trim_scripts, place, log)  # the agent's own process may have filled the folder
            try:
                await stack.enter_async_context(channel.serving(toolbox.address, toolbox.answer))
            except OSError as error:  # /tmp is read-only, and the cache's path is too long for a socket
                log.add(f"The tools cannot be served: {error}")
                toolbox.mcp_server = []
            yield toolbox


async def _trim_scripts(place: Workplace, log: Log) -> None:
    if place.scripts and (remark := await in_thread(place.scripts.trim)):
        log.add(remark)
