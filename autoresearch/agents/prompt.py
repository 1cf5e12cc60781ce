"""Render the prompts of turns and roles, from templates that users can override.

What seldom changes comes first in a prompt, so that providers can cache it.
"""

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import jinja2

from autoresearch.agents import digest
from autoresearch.agents.agent import ToolStyle
from autoresearch.agents.briefing import Briefing
from autoresearch.agents.feedback import Feedback
from autoresearch.errors import SetupError
from autoresearch.history import wording
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import Assignment, Run
from autoresearch.judge.estimator import unit_of_gain
from autoresearch.process.secrets import redact
from autoresearch.search.groundwork import step_number
from autoresearch.search.memory import recall
from autoresearch.search.planner import Planner
from autoresearch.search.system import Role
from autoresearch.text import decode, with_unix_line_ends

DEFAULT = "turn.md.j2"
LARGEST_FILES_BYTES = 300_000
LARGEST_MEMORY = 6000  # characters, and never over half of the prompt
FIXED_CHARACTERS = 1200  # about what the default template says in every prompt
DETAILED = 2  # how many of the latest experiments are shown with their measurements


@dataclass(frozen=True)
class Access:
    """What an agent may use and see, and what it has been told already."""

    tools: Sequence[str] = ()
    tool_style: ToolStyle | None = None
    shows_text: bool = True
    known_verdicts: int | None = None  # set only when a conversation is continued
    seconds: float | None = None  # the turn's time limit
    brevity: int = 0  # how often the history has had to be halved, to fit its model's context


@functools.cache
def templates() -> jinja2.Environment:
    jinja = jinja2.Environment(
        loader=jinja2.PackageLoader("autoresearch.agents", "prompts"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    jinja.filters |= {
        "score": wording.score,
        "amount": wording.amount,
        "duration": wording.duration,
        "line": _line,
        "measurements": _measurements,
        "fenced": _fenced,
    }
    return jinja


class Prompter:
    """Renders a turn's prompt from the default template, or from the user's own."""

    def __init__(self, override: Path | None) -> None:
        self._name = str(override or DEFAULT)
        try:
            if override:
                self._template = templates().from_string(decode(override.read_bytes()))
            else:
                self._template = templates().get_template(DEFAULT)
        except (OSError, jinja2.TemplateError) as error:
            raise SetupError(f"The prompt template {override} cannot be read: {error}") from error

    def render(
        self,
        planner: Planner,
        program: str,
        assignment: Assignment,
        *,
        files: Mapping[str, str] | None = None,
        net_changes: str = "",
        others: Mapping[Experiment, str] | None = None,  # each with its diff
        notes: Mapping[str, str] | None = None,
        logs: Mapping[Experiment, str] | None = None,
        archive: str | None = None,
        idea: str | None = None,
        patch: str | None = None,  # a patch that no longer applies
        briefing: Briefing | None = None,
        access: Access | None = None,
        experiments_left: int | None = None,
    ) -> str:
        context = _context(planner, program, assignment, access or Access(), sees_code=True) | {
            "files": files or {},
            "net_changes": net_changes if planner.system.sees == "all" else "",
            "logs": {} if access and access.brevity else logs or {},
            "others": others or {},
            "notes": notes or {},
            "archive": archive,
            "idea": idea,
            "patch": patch,
            "briefing": briefing,
            "may_lay_groundwork": bool(step_number(planner.history, assignment)),
            "experiments_left": experiments_left,
        }
        return _render(self._template, self._name, context)


def memory_room(program: str) -> int:
    return min(LARGEST_MEMORY, FIXED_CHARACTERS + len(program))


def role_template(name: str, text: str) -> jinja2.Template:
    try:
        return templates().from_string(text)
    except jinja2.TemplateError as error:
        raise SetupError(f"The prompt of the role `{name}` is not a valid Jinja template: {error}") from error


def role_prompt(
    name: str,
    role: Role,
    planner: Planner,
    program: str,
    assignment: Assignment,
    *,
    files: Mapping[str, str],
    diff: str,
    notes: Mapping[str, str],
    access: Access,
) -> str:
    context = _context(planner, program, assignment, access, sees_code=role.tools != "none")
    context |= {"files": files, "diff": diff, "notes": notes}
    context |= {"name": name, "role": role, "stages": planner.system.stages}
    context["policy"] = planner.rewrites.current.model_dump_json()
    if role.gives == "policy":
        context["policies"] = [(policy.model_dump_json(), gain) for policy, gain in planner.rewrites.scores()]
    own = _render(role_template(name, role.prompt), f"of the {name}", context)
    return _render(templates().get_template("role.md.j2"), "role.md.j2", context | {"request": own})


def _render(template: jinja2.Template, name: str, context: dict[str, Any]) -> str:
    try:
        return redact(template.render(context))
    except (jinja2.TemplateError, TypeError, ArithmeticError) as error:
        raise SetupError(f"The prompt template {name} failed: {error}") from error


def _context(planner: Planner, program: str, assignment: Assignment, access: Access, sees_code: bool) -> dict[str, Any]:
    history = planner.history
    system = planner.system
    window = digest.RECENT
    sees = system.sees if assignment.policy else "all"
    is_partial = sees != "all"
    if system.recent and assignment.policy:  # a role, such as the archivist, still sees the full history
        window = system.recent
        is_partial = True
    window = max(1, window >> access.brevity)
    is_follow_up = access.known_verdicts is not None

    def is_near(other: Assignment) -> bool:
        if sees == "island":
            return other.island == assignment.island
        return sees == "all" or other.parent == assignment.parent

    def is_seen(experiment: Experiment) -> bool:
        return experiment.number == assignment.parent or is_near(experiment.assignment)

    tried = digest.latest(history, window, access.known_verdicts or 0, is_seen)
    running = [experiment for experiment in history.unjudged.values() if experiment.proposal and is_seen(experiment)]
    waiting = [proposal for proposal in history.waiting.values() if is_near(proposal.assignment)]
    recent = [digest.entry(each, sees_code, access.shows_text, with_reasoning=not assignment.strand) for each in tried]
    room = (FIXED_CHARACTERS + len(program) + sum(map(len, recent))) // 2 >> access.brevity
    last = tried[-1] if tried else None
    if assignment.start != assignment.parent:
        last = history.experiments[assignment.start]
    unkept = [experiment for experiment in tried[-DETAILED:] if not experiment.is_kept and experiment is not last]
    if access.brevity:
        unkept = []
    noise = 0.0
    if assignment.terms.min_gain or assignment.terms.large_gain:
        noise = unit_of_gain(history)
    return {
        "program": program,
        "turn_seconds": access.seconds,
        "task": history.task,
        "files": {},
        "memory": recall(planner.lessons, memory_room(program) >> access.brevity) if sees_code else "",
        "assignment": assignment,
        "parent": history.experiments[assignment.parent],
        "phase": next((phase for phase in system.phases if phase.name == assignment.phase), None),
        "reminders": [system.reminders[name] for name in assignment.reminders or []],
        "noise": noise,
        "baseline_scores": list(history.scores(history.baseline).values()),
        "best": history.best,
        "best_score": _best_score(history),
        "net_changes": "",
        "earlier": [] if is_partial or is_follow_up else digest.earlier(history, tried, room),
        "recent": recent,
        "last": last,
        "detailed": [*unkept, last] if last and not last.is_kept else unkept,
        "undone": [undo.wish for undo in history.undone.values()][-digest.RECENT :],
        "running": running[-(digest.RECENT >> access.brevity) :],
        "waiting": waiting[-(digest.RECENT >> access.brevity) :],
        "wasted_turn": _why_the_last_turn_was_wasted(history),
        "sees_code": sees_code,
        "others": {},
        "notes": {},
        "logs": {},
        "policies": [],
        "archive": None,
        "idea": None,
        "briefing": None,
        "feedback": Feedback(history, access.shows_text),
        "tools": access.tools,
        "tool_style": access.tool_style,
        "notebook": history.notebook if "notebook" in access.tools else None,
        "is_follow_up": is_follow_up,
    }


@jinja2.pass_context
def _line(context: jinja2.runtime.Context, experiment: Experiment, with_diff: bool = True) -> str:
    return digest.line(experiment, with_diff, shows_text=context["feedback"].shows_text)


@jinja2.pass_context
def _measurements(context: jinja2.runtime.Context, run: Run, best: Run | None = None) -> str:
    return digest.measurements(run, context["feedback"], best)


def _best_score(history: History) -> float | None:
    scores = history.scores(history.best).values()
    if not scores:
        return None
    return wording.rounded_like(fmean(scores), scores)


def _why_the_last_turn_was_wasted(history: History) -> str | None:
    for number in range(len(history.turns), 0, -1):
        turn = history.turns[number]
        if turn.seconds is None or not turn.began.assignment:
            continue
        if turn.failure and turn.failure.kind == "empty":
            return turn.failure.message
        break
    return None


def read_files(folder: Path, names: list[str]) -> dict[str, str]:
    """Return the text of the editable files, for the prompt of an agent that cannot read them itself."""
    if sum((folder / name).stat().st_size for name in names) > LARGEST_FILES_BYTES:
        raise SetupError(
            f"This agent gets the editable files in its prompt, and they are over {LARGEST_FILES_BYTES // 1000} kB. "
            "Narrow `edit` in program.md, or choose claude, opencode or gemini."
        )
    return {name: with_unix_line_ends(decode((folder / name).read_bytes())) for name in names}


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.rstrip()}\n{fence}"
