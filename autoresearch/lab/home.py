"""Find where the user's logins are stored, apart from the dot-files of the home folder."""

import itertools
import os
import pwd
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from autoresearch.process import per_command, toolchains
from autoresearch.process.key_files import adds_a_key, is_named_like_keys
from autoresearch.process.places import cache_folder
from autoresearch.process.secrets import is_secret
from autoresearch.text import decode

# Each of these variables moves a dot-file or a dot-folder out of the home folder.
MOVED = re.compile(
    r"XDG_(CONFIG|DATA|STATE)_HOME|XDG_RUNTIME_DIR|CLAUDE_CONFIG_DIR|CODEX_HOME|GEMINI_CLI_HOME|KUBECONFIG|GNUPGHOME"
    r"|(DOCKER|CLOUDSDK)_CONFIG|(GH|KAGGLE|AZURE)_CONFIG_DIR|AWS_CONFIG_FILE|NETRC|PGPASSFILE|HISTFILE"
    r"|GIT_CONFIG_GLOBAL|NPM_CONFIG_USERCONFIG|PIP_CONFIG_FILE"
)
SETS_A_LOGIN = re.compile(r"(token|secret|password|[_-]key)\W{0,2}\s*[:=]\s*\S", re.I)
MOST_ENTRIES = 500  # a folder with more holds data, and hiding one of them would take a rule for each of the others
MOST_SEARCHED = 5000  # entries, the nearest first
LARGEST_SETTINGS = 100_000  # bytes


def homes() -> set[str]:
    """Return both $HOME and the account's home folder. Rented machines often move HOME, but ssh uses the account's."""
    folders = [Path.home()]
    with suppress(KeyError):  # a container's user may have no account
        folders.append(Path(pwd.getpwuid(os.getuid()).pw_dir))
    return set(map(os.path.realpath, folders))


@per_command.cached
def linked_from_dot_folders(home: str) -> set[str]:
    """Return the paths in the home folder that links in its dot-folders point to, as dot-file managers set up.

    Links to programs and to the system's files are left out.
    """
    folders = [path for path in _entries(Path(home)) if path.name.startswith(".")]
    links = [path for path in _within(folders, 3, set(toolchains.folders_in(Path(home)))) if path.is_symlink()]
    targets = [Path(os.path.realpath(link)) for link in links]
    return {
        str(path)
        for path in targets
        if path.is_relative_to(home) and not (os.path.isfile(path) and os.access(path, os.X_OK))  # noqa: PTH113
    }


def keys_in_caches() -> Iterator[Path]:
    """Yield the private files and folders inside tools' caches, such as the Hugging Face login."""
    caches = toolchains.caches()
    yield from filter(os.path.exists, (cache / name for cache in caches for name in toolchains.NOT_OF_TOOLS))
    yield from key_files_in(caches, depth=3)
    yield from key_files_in([Path(os.environ[name]) for name in ("CARGO_HOME", "GEM_HOME") if os.environ.get(name)])


def key_files_in(folders: list[Path], depth: int = 1) -> list[Path]:
    found = _within(folders, depth, {cache_folder()})
    return [path for path in found if is_named_like_keys(path) and os.path.isfile(path)]  # noqa: PTH113


def holds_a_key(path: Path) -> bool:
    """Return whether a settings file seems to hold a key, for example in the address of a private registry."""
    with suppress(OSError):
        if path.is_file() and path.stat().st_size < LARGEST_SETTINGS:
            text = decode(path.read_bytes())
            return adds_a_key("", text) or bool(SETS_A_LOGIN.search(text))
    return False


def named_by_variables() -> Iterator[Path]:
    for name, value in os.environ.items():
        if value.startswith("/") and (MOVED.fullmatch(name) or (is_secret(name, value) and os.path.isfile(value))):  # noqa: PTH113
            yield from (Path(text) for text in value.split(os.pathsep) if text[:1] == "/" and text != os.devnull)


def _within(folders: list[Path], depth: int, left_out: set[Path]) -> Iterator[Path]:
    def entries() -> Iterator[Path]:
        waiting = deque((folder, depth) for folder in folders)
        while waiting:
            folder, levels = waiting.popleft()
            if folder not in left_out:
                for path in _entries(folder):
                    yield path
                    if levels > 1:
                        waiting.append((path, levels - 1))

    return itertools.islice(entries(), MOST_SEARCHED)


def _entries(folder: Path) -> list[Path]:
    try:
        names = os.listdir(folder)  # noqa: PTH208
    except OSError:
        return []
    return [folder / name for name in names] if len(names) <= MOST_ENTRIES else []
