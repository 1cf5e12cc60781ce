"""A turn's prompt, from a template that users can override. What seldom changes comes first, for caching."""

import re
from collections.abc import Mapping
from pathlib import Path

import jinja2

from autoresearch.agents import digest
from autoresearch.errors import SetupError
from autoresearch.history import wording
from autoresearch.history.fold import History
from autoresearch.process.secrets import redact
from autoresearch.search.policy import Assignment

DEFAULT = "turn.md.j2"
LARGEST_FILES_BYTES = 300_000
FIXED_CHARACTERS = 1200  # about what the default template says in every prompt


class Prompter:
    def __init__(self, override: Path | None) -> None:
        self._name = str(override or DEFAULT)
        jinja = jinja2.Environment(
            loader=jinja2.PackageLoader("autoresearch.agents", "prompts"),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )
        jinja.filters |= {
            "score": wording.score,
            "line": digest.line,
            "measurements": digest.measurements,
            "fenced": _fenced,
        }
        try:
            self._template = (
                jinja.from_string(override.read_text("utf-8-sig")) if override else jinja.get_template(DEFAULT)
            )
        except (OSError, UnicodeError, jinja2.TemplateError) as error:
            raise SetupError(f"The prompt template {override} cannot be read: {error}") from error

    def render(
        self, program: str, assignment: Assignment, history: History, files: Mapping[str, str], net_changes: str
    ) -> str:
        tried = [experiment for experiment in history.judged if experiment.proposal]
        recent = [digest.line(experiment) for experiment in tried[-digest.RECENT :]]
        room = (FIXED_CHARACTERS + len(program) + sum(map(len, recent))) // 2
        last_turn = next((turn for turn in reversed(history.turns.values()) if turn.seconds is not None), None)
        scores = history.scores(history.best)
        try:
            text = self._template.render(
                program=program,
                task=history.task,
                files=files,
                assignment=assignment,
                baseline_scores=list(history.scores(history.baseline).values()),
                best=history.best,
                best_score=sum(scores.values()) / len(scores) if scores else None,
                net_changes=net_changes,
                earlier=digest.earlier(tried[: -digest.RECENT], room),
                recent=recent,
                last=assignment.repairs or (tried[-1] if tried else None),
                undone=[undo.wish for undo in history.undone.values()][-digest.RECENT :],
                running=[experiment for experiment in history.unjudged.values() if experiment.proposal],
                waiting=list(history.waiting.values()),
                wasted_turn=last_turn.failure.message
                if last_turn and last_turn.failure and last_turn.failure.kind == "empty"
                else None,
            )
        except (jinja2.TemplateError, TypeError) as error:
            raise SetupError(f"The prompt template {self._name} failed: {error}") from error
        return redact(text)


def read_files(folder: Path, names: list[str]) -> dict[str, str]:
    """For an agent that cannot read them itself."""
    if sum((folder / name).stat().st_size for name in names) > LARGEST_FILES_BYTES:
        raise SetupError(
            f"This agent gets the editable files in its prompt, and they are over {LARGEST_FILES_BYTES // 1000} kB. "
            "Narrow `edit` in program.md, or choose claude, opencode or gemini."
        )
    return {name: (folder / name).read_text("utf-8", errors="replace") for name in names}


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.rstrip()}\n{fence}"
