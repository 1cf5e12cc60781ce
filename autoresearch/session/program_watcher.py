"""program.md as it stands before each turn. The user steers by saving it, and a broken save keeps the last good one."""

import hashlib
import random
from dataclasses import dataclass

from autoresearch.errors import SetupError
from autoresearch.history import wording
from autoresearch.history.values import Assignment
from autoresearch.process.secrets import redact
from autoresearch.program.fitting import check_ceilings, read_references
from autoresearch.program.program import Flags, Program, load
from autoresearch.record.record import Record
from autoresearch.record.workspace import PROGRAM
from autoresearch.search.memory import Lesson
from autoresearch.search.planner import Planner
from autoresearch.search.strategy import Strategy
from autoresearch.session.budget import Budget
from autoresearch.session.observer import Observer
from autoresearch.session.preflight import Preflight


@dataclass(frozen=True)
class Version:
    name: str
    prose: str
    strategy: Strategy


class ProgramWatcher:
    def __init__(
        self,
        record: Record,
        checks: Preflight,
        program: Program,
        flags: Flags,
        lessons: list[Lesson],
        observer: Observer,
    ) -> None:
        self.system, self.lessons = checks.fit.system, lessons
        self._record, self._checks, self._flags, self._observer = record, checks, flags, observer
        self._has_front_matter = program.has_front_matter
        self._present: dict[bool, list[str]] = {}
        self._seen: bytes | None = None
        self._version = self._adopt(program)

    @property
    def version(self) -> Version:
        path = self._record.workspace.root / PROGRAM
        try:
            saved = path.read_bytes()
        except OSError:  # an editor may be in the middle of saving it
            return self._version
        if saved != self._seen:
            self._seen = saved
            try:
                program = load(path, self._flags)
                if program.has_front_matter != self._has_front_matter:
                    raise SetupError("its front matter came or went")
                self._version = self._adopt(program)
            except (SetupError, OSError) as error:
                self._observer.note(f"The last good program.md stays in use: {wording.one_line(str(error))}")
        return self._version

    @property
    def planner(self) -> Planner:
        budget, names = Budget(self._record), self._checks.survey.names
        strategy = self.version.strategy
        return Planner(
            self._record.history, self.system, strategy, budget.progress, budget.planned, names, self.lessons
        )

    def references(self) -> str:
        return read_references(self._record.workspace.root, self._checks.settings)

    def check_baseline(self) -> None:
        check_ceilings(self._version.strategy, self._record.history)

    def assign(self, can_read: bool) -> Assignment:
        history, planner = self._record.history, self.planner
        if can_read not in self._present:
            self._present[can_read] = self._checks.survey.categories(planner.strategy, can_read)
        chance = random.Random(history.began.seed_offset + len(history.turns))
        return planner.assign(can_read, self._present[can_read], chance)

    def _adopt(self, program: Program) -> Version:
        strategy = self._checks.strategy(program)
        check_ceilings(strategy, self._record.history)
        name = hashlib.sha256(f"{program.prose}{strategy!r}".encode(errors="replace")).hexdigest()[:7]
        self._present.clear()
        path = self._record.journal.program(name)
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(redact(program.text), "utf-8", "replace")
        return Version(name, program.prose, strategy)
