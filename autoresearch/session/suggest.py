"""The edit between sessions: an agent drafts the next program.md. Only its prose is taken, so no key can change."""

import re
from collections.abc import Callable

from autoresearch.agents.prompt import LARGEST_MEMORY, memory_room, templates
from autoresearch.errors import AutoresearchError, SetupError
from autoresearch.history.wording import printable
from autoresearch.process.secrets import redact
from autoresearch.program.front_matter import LineError, split
from autoresearch.program.program import Flags, load
from autoresearch.record.git import Entry
from autoresearch.record.results import decode
from autoresearch.record.workspace import PROGRAM, Workspace
from autoresearch.search.memory import recall
from autoresearch.session import memory
from autoresearch.session.bench import Bench
from autoresearch.session.checks import Checks
from autoresearch.session.opening import resumed_flags

FINDINGS = "# What is known so far"


def remembered(workspace: Workspace, room: int | None = None) -> str:
    """What the next session would start from, if memory were on."""
    program = load(workspace.root / PROGRAM)
    settings, room = program.settings, room or memory_room(program.prose)
    paths = memory.sources(workspace, settings.memory or True)
    fingerprint = workspace.session().launch.fingerprint if workspace.journals() else ""
    return recall(memory.lessons(workspace, paths, settings.task, fingerprint, None), room)


async def draft(
    workspace: Workspace, given: Flags, suggestions: list[str], tell: Callable[[str], None]
) -> tuple[str, str]:
    """Returns program.md as it is, and as it could be."""
    flags = resumed_flags(workspace.session(), given) if workspace.journals() else given
    program, findings = load(workspace.root / PROGRAM, flags), remembered(workspace, LARGEST_MEMORY)
    if not findings:
        raise SetupError("There are no findings to draw on yet. `autoresearch run` starts a session.")
    task, text = program.settings.task, re.sub(r"\r\n?", "\n", program.text)
    member = Checks(workspace, program.settings, task).roster[0].readers.available
    if not member:
        tell("The tuner writes no prose, so this only lists the findings. --agent names a language model.")
        own = re.sub(rf"(?ms)^{FINDINGS}$.*?(?=^# |\Z)", "", program.prose).rstrip()
        prose = "\n\n".join(filter(None, [own, FINDINGS, findings, "\n".join(f"- {line}" for line in suggestions)]))
    else:
        tell(f"Agent: {member.agent.options.label}.")
        blob = workspace.git("hash-object", "-w", "--stdin", stdin=text.encode())
        tree = workspace.git.tree_with("--empty", [Entry(str(workspace.prefix / PROGRAM), "100644", blob)])
        prompt = (
            templates()
            .get_template("suggest.md.j2")
            .render(task=task, memory=findings, suggestions=suggestions, text=text)
        )
        bench = Bench(workspace, task, tree, lambda line: None)
        async with bench.copy() as copy:
            reply = await bench.turn(member.agent, copy, redact(prompt), [PROGRAM])
            path = copy.root / PROGRAM
            written = decode(path.read_bytes()) if path.is_file() and not path.is_symlink() else ""
        try:
            document = split(redact(printable(written)))
        except LineError as error:
            raise AutoresearchError(f"The agent broke the front matter ({error}), so its draft is dropped.") from error
        if reply.failure or not document.prose or document.prose == program.prose:
            raise AutoresearchError(
                f"The agent suggested nothing: {reply.failure.message if reply.failure else 'no change'}."
            )
        if document.keys != split(text).keys:
            tell("Its changes to the front matter are left out.")
        prose = document.prose
    front = text.rstrip().removesuffix(program.prose) if program.prose else text.rstrip() + "\n"
    return text, f"{front}{prose}\n"
