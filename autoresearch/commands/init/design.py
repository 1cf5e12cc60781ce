"""From a question to a task. The agent writes its design in a copy, and the checkout gets it only once it is tested."""

import hashlib
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from autoresearch.agents.agent import AbsentError, Agent
from autoresearch.agents.backends.choose import choose
from autoresearch.agents.prompt import templates
from autoresearch.commands.init import starters
from autoresearch.commands.standalone_jobs import StandaloneJobs, text_in
from autoresearch.errors import AutoresearchError, SetupError
from autoresearch.history import wording
from autoresearch.history.values import Task
from autoresearch.markdown import list_items, sections
from autoresearch.process.secrets import redact
from autoresearch.program import upstream
from autoresearch.program.front_matter import LineError, split, with_keys
from autoresearch.program.program import Flags, from_flags, validate
from autoresearch.program.settings import Settings
from autoresearch.record import untracked
from autoresearch.record.git import Entry
from autoresearch.record.observer import Observer
from autoresearch.record.uncommitted import working_tree
from autoresearch.record.workspace import PROGRAM, Workspace
from autoresearch.session.turn import Prompt, TurnRequest
from autoresearch.text import decode, with_unix_line_ends

ANYTHING = Task(edit=["**"], run="", metric="", direction="minimize")
NOTHING = ANYTHING.model_copy(update={"edit": [PROGRAM]})  # which is never editable
# The other keys would let the agent run something unconfined, or choose how the user's money is spent.
KEYS = {"edit", "run", "metric", "direction", "timeout", "check", "require", "holdout", "hidden", "link", "overlap"}
NO_SCORE = "no_score.md"
SHOWN_BYTES = 60_000


class DesignError(Exception):
    """A fault that the agent is asked to fix."""


def designing_agent(flags: Flags, root: Path) -> Agent:
    options = from_flags(flags).agent[0]
    try:
        return choose(options, root, [])
    except SetupError as error:  # with no files, the tuner is never ready
        if options.name != "tuner" and not (options.name == "auto" and isinstance(error, AbsentError)):
            raise
        raise SetupError(
            "--ask needs a language model. Log in to claude, codex or gemini, or name one with --agent and --model. "
            "Without one, use --edit, --run, --metric and --direction."
        ) from error


@dataclass
class Designer:
    """The drafts of one design, from the question until it is adopted."""

    workspace: Workspace
    question: str
    tree: str = ""  # the user's files and the design so far

    def __post_init__(self) -> None:
        self._start = working_tree(self.workspace, NOTHING, self._untracked())
        name = hashlib.sha256(f"{self._start} {self.question}".encode()).hexdigest()[:12]
        # So that the design which --yes adopts is the one that was shown.
        self._saved = self.workspace.state / f"design-{name}"
        saved = self._saved.read_text() if self._saved.exists() else ""
        self.tree = saved if saved and self.workspace.git.resolve(f"{saved}^{{tree}}") else self._start

    def _untracked(self) -> list[str]:
        """Return the untracked source files that the question names."""
        named = untracked.missed(self.workspace, NOTHING, self.question)
        wanted = [name for name in named if untracked.is_source(self.workspace, name)]
        return [path for name in wanted for path in untracked.sources(self.workspace, name)]

    @property
    def files(self) -> dict[str, Entry]:
        """The files that the agent wrote, by their paths from the workspace."""
        entries = [new for _, new in self.workspace.git.differences(self._start, self.tree)]
        return {str(Path(entry.path).relative_to(self.workspace.prefix)): entry for entry in entries}

    def text(self, name: str) -> str:
        """Return a file's text for the user to read. A lone carriage return ends a line, as it does for Python."""
        return with_unix_line_ends(decode(self.workspace.git.read(self.files[name])))

    async def draft(self, agent: Agent, number: int, fault: str | None, observer: Observer) -> None:
        observer.doing(f"{agent.options.label} is designing the task")

        def write_prompt(folder: Path, files: list[str]) -> Prompt:
            names = [name for name in files if Path(name).name != PROGRAM]
            written = list(self.files)
            shown = files_to_show(folder, [*written, *names], written, self.question)
            text = design_prompt(self.question, names, {} if agent.reads_files else shown, written, fault)
            return Prompt(text, list(shown))

        request = TurnRequest(number, self.tree, write_prompt, also_store=[PROGRAM, NO_SCORE])
        result = await StandaloneJobs(self.workspace, ANYTHING, self.tree).turn(agent, request)
        reason = text_in(self.workspace, result.tree, NO_SCORE)
        if reason is not None:
            reason = wording.printable(reason[:3000]).strip()
            raise AutoresearchError(f"This question has no honest score, says the agent:\n\n{reason}")
        if result.unstorable:
            raise DesignError(f"The design was dropped, because {result.unstorable}.")
        if result.failure:
            said = result.reply.text[-1500:].strip()
            raise AutoresearchError(f"{said}\n\n{agent.options.label} gave no design: {result.failure.message}")
        self._accept(result.tree)

    def _accept(self, tree: str) -> None:
        top = self.workspace.top
        changes = self.workspace.git.differences(self._start, tree)
        changes = [(old, new) for old, new in changes if "__pycache__" not in new.path]
        if theirs := [new.path for old, new in changes if old.exists or (top / new.path).exists()]:
            raise DesignError(f"The design was dropped: {', '.join(theirs)} is the user's. Write only new files.")
        self.tree = self.workspace.git.tree_with(self._start, [new for _, new in changes if new.mode != "120000"])
        self._saved.write_text(self.tree)

    def settings(self) -> Settings:
        """Read the design's settings without running anything, and raise DesignError if a part is missing."""
        if PROGRAM not in self.files:
            raise DesignError(f"There is no {PROGRAM}.")
        try:
            document = split(self.text(PROGRAM))
            keys = document.keys or {}
            if foreign := sorted(map(str, set(keys) - KEYS)):  # first, since reading `system` may import a module
                raise DesignError(f"These keys are not yours to set: {', '.join(foreign)}.")
            settings = validate(document, keys, {}).settings
        except (SetupError, LineError) as error:
            raise DesignError(str(error)) from error
        editable = self.workspace.git.entries(self.tree, self.workspace.editable(settings.task))
        frozen = [name for name, entry in self.files.items() if entry not in editable and name != PROGRAM]
        ideas = [idea for section in sections(document.prose, "idea") for idea in list_items(section)]
        faults = {
            "`edit` names no file that exists.": not editable,
            "The evaluator must be a new file outside `edit`.": not frozen,
            "There is no check of correctness: add `check` or `require`.": not (settings.check or settings.require),
            "There is no `holdout` that differs from `run`.": settings.holdout in (None, settings.run),
            "List three to five ideas under a heading `# Ideas to start from`.": not 3 <= len(ideas) <= 5,
        }
        if found := [message for message, applies in faults.items() if applies]:
            raise DesignError(" ".join(found))
        return settings

    def forget(self) -> None:
        self._saved.unlink(missing_ok=True)

    def adopt(self) -> str | None:
        workspace = self.workspace
        files = self.files
        contents = {name: workspace.git.read(entry) for name, entry in files.items()}
        if (log := upstream.log_name(workspace.root, self.settings().metric)) != "results.tsv":
            contents[PROGRAM] = with_keys(self.text(PROGRAM), f"results: {log}\n").encode()
        needed = self._untracked()
        starters.write_new(workspace.root, contents)
        for name in (name for name, entry in files.items() if entry.mode == "100755"):
            (workspace.root / name).chmod(0o755)
        self.forget()
        return untracked.track(workspace, [*needed, *(entry.path for entry in files.values())])


def design_prompt(
    question: str, names: Sequence[str], shown: Mapping[str, str], written: Sequence[str], fault: str | None
) -> str:
    facts = {"question": question, "names": names, "shown": shown, "written": written, "fault": fault}
    return redact(
        templates().get_template("design.md.j2").render(facts, no_score=NO_SCORE, python=platform.python_version())
    )


def files_to_show(folder: Path, names: Sequence[str], written: Sequence[str], question: str) -> dict[str, str]:
    """Choose as many files as fit: the design so far, those that the question names, then the nearest to the top."""
    shown = {}
    room = SHOWN_BYTES

    def priority(name: str) -> tuple[bool, bool, int, str]:
        return name not in written, Path(name).stem not in question, name.count("/"), name

    for name in sorted(set(names), key=priority):
        path = folder / name
        size = path.stat().st_size
        if name not in written and size > room:
            continue
        text = decode(path.read_bytes())
        if "\0" not in text:
            shown[name] = text
            room -= size
    return shown
