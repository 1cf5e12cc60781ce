"""Rereads program.md before each turn, so the user can steer by saving it. A broken save leaves the last good one."""

import hashlib
import random
from dataclasses import dataclass

from autoresearch.errors import SetupError
from autoresearch.history import wording
from autoresearch.history.values import Assignment, Threshold
from autoresearch.process.secrets import redact
from autoresearch.program.fitting import EditableCode, check_ceilings, read_references
from autoresearch.program.program import Flags, Program, load
from autoresearch.record.observer import Observer
from autoresearch.record.record import Record
from autoresearch.record.workspace import PROGRAM
from autoresearch.search.categories import Categories
from autoresearch.search.memory import Lesson
from autoresearch.search.planner import Planner
from autoresearch.search.strategy import Curriculum, Diversity, Scope, Simplicity, Strategy
from autoresearch.session.budget import Budget
from autoresearch.session.preflight import Preflight, code_in
from autoresearch.text import decode

# How each class is written for a version's hash. Fixed here, so that renaming a class or reordering its fields does not
# change the version names that journals store.
SPELLINGS: dict[type, tuple[str, str]] = {
    Strategy: ("Strategy", "scope hypotheses diversity simplicity curriculum categories"),
    Scope: ("Scope", "categories constants regions memory_gb params_m"),
    Diversity: ("Diversity", "streak categories span"),
    Simplicity: ("Simplicity", "large_gain lines"),
    Curriculum: ("Curriculum", "explore refine move_on_under categories thresholds"),
    Threshold: ("Threshold", "amount in_noise"),
}


@dataclass(frozen=True)
class ProgramVersion:
    """The parts of program.md that may change during a session."""

    name: str
    prose: str
    strategy: Strategy


class ProgramWatcher:
    """Holds the last valid version of program.md, and plans each turn by it."""

    def __init__(
        self,
        record: Record,
        preflight: Preflight,
        program: Program,
        flags: Flags,
        lessons: list[Lesson],
        observer: Observer,
    ) -> None:
        self.system = preflight.fit.system
        self.judge = preflight.settings.judge
        self.shows_text = preflight.settings.shows_text(record.history.task)
        self.lessons = lessons
        self._record = record
        self._preflight = preflight
        self._flags = flags
        self._observer = observer
        self._has_front_matter = program.has_front_matter
        self._code = preflight.code
        self._categories: dict[bool, list[str]] = {}  # those open to an agent, by whether it reads prompts
        self.version = self._adopt(program, self._code)
        self._seen = program.text

    def reload(self) -> ProgramVersion:
        record = self._record
        path = record.workspace.root / PROGRAM
        try:
            saved = decode(path.read_bytes())
        except OSError:  # an editor may be in the middle of saving it
            return self.version
        if saved == self._seen:
            return self.version
        self._seen = saved
        try:
            program = load(path, self._flags)
            if program.has_front_matter != self._has_front_matter:
                raise SetupError("its front matter came or went")
            self.version = self._adopt(program, code_in(record.workspace, record.history))
        except (SetupError, OSError) as error:
            self._observer.note(f"The last good program.md stays in use: {wording.one_line(str(error))}")
        return self.version

    def planner(self) -> Planner:
        history = self._record.history
        strategy = self.reload().strategy
        budget = Budget(history, self._record.now)
        return Planner(history, self.system, strategy, budget.progress, budget.planned, self._code.names, self.lessons)

    @property
    def categories(self) -> Categories:
        return self.version.strategy.categories_for(tuple(self._code.names))

    def assign(self, can_read: bool) -> Assignment:
        history = self._record.history
        planner = self.planner()
        if can_read not in self._categories:
            self._categories[can_read] = self._code.categories(planner.strategy, can_read)
        chance = random.Random(history.began.seed_offset + len(history.turns))
        return planner.assign(can_read, self._categories[can_read], chance)

    def references(self) -> str:
        return read_references(self._record.workspace.root, self._preflight.settings)

    def check_baseline(self) -> None:
        check_ceilings(self.version.strategy, self._record.history)

    def _adopt(self, program: Program, code: EditableCode) -> ProgramVersion:
        strategy = self._preflight.strategy(program, code)
        check_ceilings(strategy, self._record.history)
        self._code = code
        self._categories.clear()
        name = version_name(program.prose, strategy)
        path = self._record.journal.program(name)
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(redact(program.text), "utf-8", "replace")
        return ProgramVersion(name, program.prose, strategy)


def version_name(prose: str, strategy: Strategy) -> str:
    return hashlib.sha256(f"{prose}{_spell(strategy)}".encode(errors="replace")).hexdigest()[:7]


def _spell(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_spell, value))}]"
    if type(value) not in SPELLINGS:
        return repr(value)
    name, keys = SPELLINGS[type(value)]
    return f"{name}({', '.join(f'{key}={_spell(getattr(value, key))}' for key in keys.split())})"
