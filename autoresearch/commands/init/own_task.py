"""Work out the keys of a task around the user's own command, by trying it as the night will."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from autoresearch.commands.check_evaluator import SLOW_SECONDS
from autoresearch.commands.init import build_tools, trackers
from autoresearch.commands.init.build_tools import Keys
from autoresearch.commands.init.layouts import Layout
from autoresearch.commands.init.seed_option import with_the_seed
from autoresearch.commands.standalone_jobs import StandaloneJobs
from autoresearch.errors import SetupError
from autoresearch.history.values import INSTRUCTIONS, WALL_SECONDS
from autoresearch.lab.builds import C_FAMILY
from autoresearch.lab.denials import allowing, denials_in
from autoresearch.lab.environment import TENSORBOARD_VARIABLE
from autoresearch.lab.job import JobKind, Result
from autoresearch.lab.lab import Lab
from autoresearch.lab.setup import run_setup
from autoresearch.process.key_files import is_named_like_keys
from autoresearch.process.places import save
from autoresearch.program import upstream, writer
from autoresearch.program.program import from_flags
from autoresearch.program.settings import Settings
from autoresearch.record import untracked
from autoresearch.record.checkout import check_checkout
from autoresearch.record.drafts import editable_names
from autoresearch.record.observer import Observer
from autoresearch.record.uncommitted import working_tree
from autoresearch.record.workspace import PROGRAM, Workspace
from autoresearch.scores.quantity import is_a_time
from autoresearch.text import decode, decode_exactly, encode_like

COMPILED = (*C_FAMILY, ".pyx", ".rs")
MOST_TRIES = 16
MOST_READ = 200  # files, for signs of a tracker
LEAST_GAIN_IN_INSTRUCTIONS = 0.001  # of the baseline's; a longer path or a new variable moves them by less
LONGEST_RUN = "<150%"


@dataclass(frozen=True)
class Remedy:
    """Keys and files that may make a failing command work. A guess is taken back unless it does."""

    keys: Keys
    needed: list[str] = field(default_factory=list)
    is_a_guess: bool = False


@dataclass
class OwnTask:
    """A task around the user's own command, while `init` works out its keys."""

    workspace: Workspace
    keys: Keys
    needed: list[str] = field(default_factory=list)  # untracked files that the command turned out to need
    first: Result | None = None
    layout: Layout | None = None  # another tool's, from which the keys came
    _tries: int = 0
    _builds_tried: list[str | None] = field(default_factory=list)
    _passes_the_seed: bool = False
    _notes: list[str] = field(default_factory=list)
    _proposed: set[str] = field(default_factory=set)  # the keys that the toolchain seemed to need

    @property
    def settings(self) -> Settings:
        return from_flags(self.keys)

    @property
    def tree(self) -> str:
        return working_tree(self.workspace, self.settings.task, self.needed)

    def jobs(self, observer: Observer, keys: Keys | None = None) -> StandaloneJobs:
        """Return the jobs of the task as it stands, with any further keys that are being tried."""
        return StandaloneJobs(self.workspace, from_flags(self.keys | (keys or {})).task, self.tree, observer)

    def check(self) -> None:
        task = self.settings.task
        check_checkout(self.workspace, task)
        # Nothing is linked yet: an ignored folder that a command names may be the one that it builds in.
        self.needed += self._taking_in(self._named_by(f"{task.build or ''} {task.run} {task.check or ''}")).needed
        proposal = build_tools.downloads(self.workspace.root, task)
        self._proposed = proposal.keys() - self.keys.keys()
        self.keys = proposal | self.keys
        self._set_up_trackers()

    def _set_up_trackers(self) -> None:
        """Look for trackers in the editable files, the scripts that the command names, and the files beside those."""
        root = self.workspace.root
        task = self.settings.task
        scripts = [root / word for word in re.findall(r"[\w./-]+\.py\b", task.run)]
        paths = [root / name for name in editable_names(self.workspace.git, self.workspace, task)]
        paths += [path for script in scripts for path in [script, *sorted(script.parent.glob("*.py"))]]
        texts = (decode(path.read_bytes()) for path in paths[:MOST_READ] if path.suffix == ".py" and path.is_file())
        env, folders, self._notes = trackers.keys_for(trackers.used_in(texts))
        if env:
            self.keys["env"] = env | task.env
        if folders:
            self.keys["writable"] = [*task.writable, *folders]
        for folder in [*folders, *["tensorboard"] * (TENSORBOARD_VARIABLE in env)]:
            if not (root / folder).exists():
                (root / folder).mkdir()
                (root / folder / ".gitignore").write_text("*\n")

    async def try_out(self, observer: Observer) -> Result:
        """Run the commands in a copy, and again for as long as there is a remedy for their failure."""
        for key in sorted(self._proposed & {"setup", "build"}, reverse=True):
            observer.note(f"For `{key}`, this is tried: {self.keys[key]}")
        try:
            await run_setup(self.workspace, self.settings.task, observer)
        except SetupError:
            if "setup" not in self._proposed:
                raise
            self.keys = {key: value for key, value in self.keys.items() if key not in self._proposed}
        if self.settings.metric == INSTRUCTIONS:  # counting a compiler's would take many minutes, and mislead
            self.keys |= build_tools.build_apart(self.settings.task)
        self.link_the_installed()
        as_given = self.keys["run"]
        self.pass_the_seed()
        self.first = await self._make_it_work(JobKind.RUN, observer)
        if self.first.has_crashed and self._passes_the_seed:
            self.keys["run"], self._passes_the_seed = as_given, False
            self.first = await self._make_it_work(JobKind.RUN, observer)
        if self.settings.writable and not self.first.has_crashed:  # that run filled a cache, so its time says little
            self.first = await self._make_it_work(JobKind.RUN, observer)
        if self.settings.check and not self.first.has_crashed:
            await self._make_it_work(JobKind.CHECK, observer)
        return self.first

    def pass_the_seed(self) -> None:
        if command := with_the_seed(self.keys["run"], self.workspace.root):
            self.keys["run"], self._passes_the_seed = command, True

    def link_the_installed(self) -> None:
        unseen = untracked.unseen(self.workspace, self.settings.task)
        self.keys |= self.linking([name for name in unseen if name.rpartition("/")[2] in untracked.INSTALLED])

    async def _make_it_work(self, kind: JobKind, observer: Observer) -> Result:
        task = self.settings.task
        observer.doing(f"Trying the command in a scratch copy: {kind.command(task)}")
        self._tries += 1
        attempt = await self.jobs(observer).attempt(kind)
        if not attempt.has_crashed:
            return attempt
        keys, needed = self.keys, self.needed
        for remedy in self._remedies(kind, attempt):
            if self._tries >= MOST_TRIES:
                break
            build = remedy.keys.get("build")
            is_a_new_build = build and build not in self._builds_tried
            if is_a_new_build:
                self._builds_tried.append(build)
                observer.note(f"The command fails in a copy, so this build is tried there: {build}")
            self.keys = keys | remedy.keys
            self.needed = [*needed, *remedy.needed]
            result = await self._make_it_work(kind, observer)
            if not result.has_crashed or not remedy.is_a_guess:
                return result
            if is_a_new_build:
                observer.note(f"That failed: {result.message}")
            self.keys, self.needed = keys, needed
        return attempt

    def _remedies(self, kind: JobKind, attempt: Result) -> Iterator[Remedy]:
        task = self.settings.task
        if caches := [path for path in build_tools.denied_caches(attempt.tail) if path not in task.writable]:
            yield Remedy({"writable": [*task.writable, *caches]})
        if reads := [each for each in denials_in(attempt.tail, self.workspace, task) if each.key == "readable"]:
            yield Remedy(allowing(reads, task))
        for text in (attempt.tail, kind.command(task) or ""):
            remedy = self._taking_in(self._named_by(text))
            if remedy.keys or remedy.needed:
                yield remedy
        if self.layout and task.run.startswith("python3 ") and "No module named" in attempt.tail:
            # The user did not choose that interpreter, and ours has numpy at least.
            yield Remedy({"run": task.run.replace("python3", "$AUTORESEARCH_PYTHON", 1)}, is_a_guess=True)
        if attempt.seconds > SLOW_SECONDS:
            return
        unseen = [name for name in untracked.unseen(self.workspace, task) if not is_named_like_keys(name)]
        built = [name for name in unseen if untracked.is_built(self.workspace, name)]
        if built and not task.build and not build_tools.build_apart(task):
            yield from (Remedy(keys, is_a_guess=True) for keys in self._likely_builds(built))
        data = self.possible_inputs(unseen)
        named = [name for name in untracked.missed(self.workspace, task, attempt.tail) if name in built]
        if self.edits_compiled_code:  # a link would measure the checkout's build, whatever the agent had changed
            named = []
        yield from (Remedy(self.linking(names), is_a_guess=True) for names in (data, named) if names)

    @property
    def edits_compiled_code(self) -> bool:
        names = editable_names(self.workspace.git, self.workspace, self.settings.task)
        return any(name.endswith(COMPILED) for name in names)

    def _likely_builds(self, built: list[str]) -> list[Keys]:
        root = self.workspace.root
        modules = [name for name in built if untracked.EXTENSION.search(name)]
        of_extensions = build_tools.extension_builds(root, self.settings.task, modules)
        return [*build_tools.cmake_builds(root, built), *of_extensions, *build_tools.usual_builds(root)]

    def possible_inputs(self, names: list[str]) -> list[str]:
        """Return those of the untracked paths that are not built, not a tool's own, and not written by runs."""
        written = tuple(f"{name}/" for name in [*self.settings.writable, "tensorboard"])
        names = [name for name in names if not f"{name}/".startswith(written)]
        names = [name for name in names if not untracked.NOT_SOURCE.search(f"{name}/")]
        return [name for name in names if not untracked.is_built(self.workspace, name)]

    def _named_by(self, text: str) -> list[str]:
        task = self.settings.task
        names = untracked.missed(self.workspace, task, text)
        return [name for name in names if not untracked.is_built(self.workspace, name) and name != task.score_file]

    def _taking_in(self, names: list[str]) -> Remedy:
        """Code has to be tracked: through a link, it would import the checkout's files and not the copy's."""
        code = [name for name in names if untracked.is_source(self.workspace, name)]
        paths = [path for name in code for path in untracked.sources(self.workspace, name) if path not in self.needed]
        return Remedy(self.linking([name for name in names if name not in code]), paths)

    def linking(self, names: list[str]) -> Keys:
        return {"link": [*self.keys.get("link", []), *names]} if names else {}

    async def build_apart(self, observer: Observer) -> None:
        """Move the build steps at the start of `run` to `build`, unless the score needs them in the same command."""
        keys = build_tools.build_apart(self.settings.task)
        if not keys or not self.first or self.first.cause:
            return
        observer.doing(f"Trying it with the build apart: {keys['build']}")
        attempt = await self.jobs(observer, keys).attempt()
        if not attempt.cause:
            self.keys |= keys
            self.first = attempt

    def decide(self, choices: Keys) -> None:
        self.keys |= choices
        task = self.settings.task
        self.keys["direction"] = task.direction
        if self.first and not self.first.output.task.metric == task.metric == INSTRUCTIONS:
            self.first = Lab(task).rescore(self.first)
        if self.is_timing:
            if task.metric != INSTRUCTIONS:
                self.keys["overlap"] = False
        elif not self.layout and not upstream.is_checkout(self.workspace.root):  # those limit their own time
            self.keys["require"] = {WALL_SECONDS: LONGEST_RUN} | task.require
        if (log := upstream.log_name(self.workspace.root, task.metric)) != task.results:
            self.keys["results"] = log

    def set_the_least_gain(self) -> None:
        """Call this once the build is apart from the run, since until then its instructions are counted too."""
        if self.settings.metric == INSTRUCTIONS and self.first and not self.first.cause:
            self.keys.setdefault("min_gain", float(f"{self.first.score * LEAST_GAIN_IN_INSTRUCTIONS:.1g}"))

    def write(self) -> list[str]:
        """Write program.md, and return what the user should be told. One that has only prose keeps all of it."""
        workspace = self.workspace
        task = self.settings.task
        path = workspace.root / PROGRAM
        keys = {key: self.keys[key] for key in Settings.model_fields if key in self.keys}
        saved = b""
        if path.exists():
            notes = [f"Put the front matter above your text in {PROGRAM}."]
            saved = path.read_bytes()
            prose = decode_exactly(saved)
        else:
            notes = [f"Wrote {PROGRAM}. Its prose steers the agent, so add your goal and your ideas."]
            files = editable_names(workspace.git, workspace, task)
            numbers = self.first.output.numbers if self.first else {}
            prose = writer.own_prose(task, self.is_timing, files, numbers, self.layout.goal if self.layout else "")
        save(path, (encode_like(writer.program_text(keys, prose), saved)))
        notes += filter(None, [untracked.track(workspace, self.needed)])
        if "results" in keys:
            notes.append(f"results.tsv has other columns, so it is left alone, and the log is {task.results}.")
        notes += [f"`{key}` is: {keys[key]}" for key in ("setup", "build", "pattern") if key in keys]
        if self._passes_the_seed:
            notes.append(f"Your script takes a seed, so `run` now varies it: {task.run}")
        notes += self._notes
        if self.keys.get("overlap") is False:
            notes.append(f"{task.metric} seems to be a time or a rate, so the agent waits during runs (`overlap`).")
        elif WALL_SECONDS in task.require:
            notes.append(
                f"{task.metric} seems not to be a time, so `require` keeps a run to {task.require[WALL_SECONDS]} of "
                "today's length. Otherwise working for longer would count as a discovery."
            )
        if task.writable:
            notes.append(f"Runs may write to these, under `writable`: {', '.join(task.writable)}.")
        if task.readable:
            notes.append(
                f"Your command reads these private files, so `readable` names them: {', '.join(task.readable)}. "
                "Edited code can read them too, and print them for the model."
            )
        if task.link:
            notes.append(f"Runs read these through `link`: {', '.join(task.link)}.")
        if key_files := list(filter(is_named_like_keys, task.link)):
            notes.append(f"No agent can read {', '.join(key_files)}. Edited code can, and may print it for the model.")
        if unseen := self.possible_inputs(untracked.unseen(workspace, task)):
            notes.append(f"Runs do not see what is untracked, unless `link` names it: {', '.join(unseen[:8])}.")
        return notes

    @property
    def is_timing(self) -> bool:
        return is_a_time(self.settings.metric, self.first.output.unit_of_the_figures if self.first else "")
