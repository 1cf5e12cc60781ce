"""`report --suggest`: an agent drafts the next program.md. Only its prose is taken, so no key can change."""

from autoresearch.agents.agent import Agent
from autoresearch.agents.prompt import LARGEST_MEMORY, memory_room, templates
from autoresearch.commands.resume import resumed_flags
from autoresearch.commands.standalone_jobs import edit_alone
from autoresearch.errors import AutoresearchError, SetupError
from autoresearch.history.wording import printable
from autoresearch.judge.estimator import estimator_for
from autoresearch.markdown import sections
from autoresearch.process.secrets import redact
from autoresearch.program.front_matter import LineError, split
from autoresearch.program.program import Flags, Program, load
from autoresearch.record.observer import Observer
from autoresearch.record.workspace import PROGRAM, Workspace
from autoresearch.report import lessons
from autoresearch.search.memory import recall
from autoresearch.session.preflight import Preflight

FINDINGS = "# What is known so far"


def remembered(workspace: Workspace, room: int | None = None) -> str:
    """Return the findings that the next session would start from, if memory were on."""
    program = load(workspace.root / PROGRAM)
    settings = program.settings
    room = room or memory_room(program.prose)
    paths = lessons.sources(workspace, settings.memory or True)
    fingerprint = workspace.session().launch.fingerprint if workspace.journals() else ""
    found = lessons.gather_lessons(
        workspace, paths, settings.task, fingerprint, None, settings.shows_text(settings.task)
    )
    return recall(found, room)


async def draft(workspace: Workspace, given: Flags, suggestions: list[str], observer: Observer) -> str:
    """Return the text of a new program.md, with the present front matter and redrafted prose."""
    flags = resumed_flags(workspace.session(), given) if workspace.journals() else given
    program = load(workspace.root / PROGRAM, flags)
    findings = remembered(workspace, LARGEST_MEMORY)
    if not findings:
        raise SetupError("There are no findings to draw on yet. `autoresearch run` starts a session.")
    task = program.settings.task
    if readers := Preflight(workspace, program.settings, task).pool.readers.members:
        agent = readers[0].agent
        observer.note(f"Agent: {agent.options.label}.")
        facts = {"task": task, "memory": findings, "suggestions": suggestions, "text": program.text}
        latest = workspace.session() if workspace.journals() else None
        noise = estimator_for(latest).noise_between_seeds if latest else 0.0
        template = templates().get_template("suggest.md.j2")
        prompt = redact(template.render(facts, noise=noise, notebook=latest and latest.notebook))
        prose = await _redraft(workspace, program, agent, prompt, observer)
    else:
        observer.note("The tuner writes no prose, so this only lists the findings. --agent names a language model.")
        own = program.prose
        for earlier in sections(program.prose, f"^{FINDINGS.removeprefix('# ')}$"):
            own = own.replace(earlier, "")
        prose = "\n\n".join(
            filter(None, [own.rstrip(), FINDINGS, findings, "\n".join(f"- {line}" for line in suggestions)])
        )
    front = program.text.rstrip().removesuffix(program.prose) if program.prose else program.text.rstrip() + "\n"
    return f"{front}{prose}\n"


async def _redraft(workspace: Workspace, program: Program, agent: Agent, prompt: str, observer: Observer) -> str:
    result, written = await edit_alone(workspace, program.settings.task, agent, PROGRAM, program.text, prompt)
    try:
        document = split(printable(written))
        if not program.has_front_matter and split(document.prose).keys is not None:  # it would set the keys
            raise LineError(1, "there is a second one under it")
    except LineError as error:
        raise AutoresearchError(f"The agent broke the front matter ({error}), so its draft is dropped.") from error
    if result.failure or document.prose in ("", program.prose):
        cause = result.failure.message if result.failure else "no change"
        raise AutoresearchError(f"The agent suggested nothing: {cause}.")
    if document.keys != split(program.text).keys:
        observer.note("Its changes to the front matter are left out.")
    return document.prose
