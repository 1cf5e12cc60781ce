"""Runs see only what git tracks. This finds what else a task needs, and gets it a repository."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from autoresearch.errors import SetupError
from autoresearch.history.values import Task
from autoresearch.process.key_files import is_named_like_keys
from autoresearch.process.places import cache_folder
from autoresearch.record.git import Git
from autoresearch.record.uncommitted import has_a_new_key, working_tree
from autoresearch.record.workspace import PROGRAM, STATE, Workspace

# Beyond these it is data, to be linked and not committed.
LARGEST_BYTES = 2**20
MOST_FILES = 2000
NOT_SOURCE = re.compile(r"(^|/)(\.(?!gitignore$)|(__pycache__|node_modules|venv|build|target|dist|[^/]*\.egg-info)/)")
BOILERPLATE = re.compile(r"\..*|README.*|LICEN[CS]E.*|venv|.*\.whl", re.I)
PRODUCT = re.compile(r"(^|/)(build|_build|cmake-build-\w+|target|dist|out|bin|obj)$|\.(o|a|so|pyd|dylib|class|wasm)$")
EXECUTABLE = (b"\x7fELF", b"\xcf\xfa\xed\xfe")  # Linux and macOS
MARKS_OF_A_BUILD = ("CMakeCache.txt", "build.ninja", ".ninja_log", ".rustc_info.json")
# The endings of generated code, each with those of the files that it is generated from.
GENERATED = {
    r"\.(c|cc|cpp|h)": (".pyx", ".y", ".l", ".rl", ".re", ".pyf"),
    r"(\.pb\.(cc|h|go)|_pb2(_grpc)?\.py)": (".proto",),
    r"\.js": (".ts", ".tsx"),
}
EXTENSION = re.compile(r"\.(so|pyd)$")
INSTALLED = ("node_modules", "Cargo.lock")
MESSAGE = "Start the workspace"


def is_empty(folder: Path) -> bool:
    """Whether the folder is as good as empty, like a new repository from a hosting site."""
    return all(BOILERPLATE.fullmatch(path.name) for path in folder.iterdir())


def ensure_repository(workspace: Workspace) -> str | None:
    """Give the folder a repository and a first commit, if it lacks them. Returns what the user should be told."""
    root = workspace.root
    git = Git(root)
    if not (root / ".git").exists() and (is_empty(root) or git.attempt("rev-parse", "--git-dir") is None):
        if cache_folder().is_relative_to(root) or root == Path.home():
            raise SetupError(f"{root} holds too much else to be a workspace. Give the task a folder of its own.")
        git("init", "--quiet")
    if workspace.git.resolve("HEAD"):
        return None
    files = [path for path in sources(workspace, ".") if _size(workspace, [path]) <= LARGEST_BYTES]
    if len(files) > MOST_FILES:
        raise SetupError(f"{root} has {len(files):,} files. Commit those that the task needs, and run this again.")
    _commit(workspace, files)
    if not files:
        return None
    return f"Made a git repository, and committed {len(files)} of your files: {', '.join(files)}."


def track(workspace: Workspace, paths: Sequence[str]) -> str | None:
    """Stage these files, and commit them only where `init` made the repository. The user's branch never moves."""
    git = workspace.git
    if set(git("log", "-9", "--format=%s").splitlines()) == {MESSAGE} and not git("diff", "--cached", "--name-only"):
        _commit(workspace, [*paths, str(workspace.prefix / PROGRAM)])
        return f"Committed, since runs see only tracked files: {', '.join(paths)}." if paths else None
    paths = [path for path in paths if PurePosixPath(path).name != PROGRAM]
    if not paths:
        return None
    git.add(paths)
    return f"Staged in git, since runs see only tracked files: {', '.join(paths)}."


def _commit(workspace: Workspace, paths: Sequence[str]) -> None:
    git = workspace.git
    git.add(paths)
    git("update-ref", "HEAD", git.commit(git("write-tree"), git.resolve("HEAD"), f"{MESSAGE}\n"))


def sources(workspace: Workspace, name: str) -> list[str]:
    """Return the untracked files under a path that could be committed, named from the top of the repository."""
    spec = f":(literal){workspace.prefix / name}"
    paths = workspace.git.paths("ls-files", "--others", "--exclude-standard", "--", spec)
    paths = [path for path in paths if not (NOT_SOURCE.search(path) or is_named_like_keys(path) or path.endswith("/"))]
    marks = [
        PurePosixPath(path)
        for path in workspace.git.paths("ls-files", "--others", "--", spec)
        if path.endswith(MARKS_OF_A_BUILD)
    ]
    builds = tuple(f"{mark.parent}/" for mark in marks if mark.parent != PurePosixPath(workspace.prefix))
    paths = [path for path in paths if not path.startswith(builds)]
    if len(paths) > MOST_FILES:  # too many to commit in any case
        return paths
    return [path for path in paths if not has_a_new_key(workspace, path)]


def is_source(workspace: Workspace, name: str) -> bool:
    files = sources(workspace, name)
    return 0 < len(files) <= MOST_FILES and _size(workspace, files) <= LARGEST_BYTES


def unseen(workspace: Workspace, task: Task) -> list[str]:
    """Return the paths that are in the workspace but not in a run's copy, from the folder of program.md."""
    with workspace.git.own_index() as git:
        git("read-tree", working_tree(workspace, task))
        here = workspace.pathspec(["."])
        paths = git.paths("ls-files", "--others", "--directory", "--no-empty-directory", "--", *here)
    names = [PurePosixPath(path).relative_to(workspace.prefix) for path in paths]
    known = {*task.link, ".venv", STATE, PROGRAM, task.results}
    return [str(name) for name in names if str(name) not in known and name.name not in ("", "__pycache__")]


def missed(workspace: Workspace, task: Task, text: str) -> list[str]:
    """Return those of the unseen paths that a command or an error names, as a file or as a Python module."""
    modules = re.findall(r"(?:No module named|cannot import name) '?(?:\w+\.)*(\w+)", text)
    return [
        name
        for name in unseen(workspace, task)
        if re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)", text)
        or PurePosixPath(name).name.partition(".")[0] in modules
    ]


def is_built(workspace: Workspace, name: str) -> bool:
    """Whether a build makes this path. Linked, it would stay the checkout's, whatever the agent had changed."""
    path = workspace.root / name
    if PRODUCT.search(name) or _is_generated(path):
        return True
    if not path.is_file():
        return any(next(path.glob(f"{depth}{mark}"), None) for mark in MARKS_OF_A_BUILD for depth in ("", "*/"))
    with path.open("rb") as file:
        return file.read(4) in EXECUTABLE


def _is_generated(path: Path) -> bool:
    for ending, sources in GENERATED.items():
        match = re.fullmatch(rf"(.+?){ending}", path.name)
        if match and any(path.with_name(match[1] + source).is_file() for source in sources):
            return True
    return False


def _size(workspace: Workspace, paths: Sequence[str]) -> int:
    return sum((workspace.top / path).lstat().st_size for path in paths)
