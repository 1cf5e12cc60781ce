"""What common build tools need in order to work in a fresh, confined copy. Each function proposes keys."""

import hashlib
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from autoresearch.history.values import Task
from autoresearch.process.places import CACHE_VARIABLE
from autoresearch.text import decode

Keys = dict[str, Any]

# Steps that only build. `make` with a target may well be the measurement.
BUILD_STEP = re.compile(
    r"\s*(?:\w+=\S*\s+)*(?:(?:make|ninja)(?:\s+(?:-C\s*\S+|-\S+|\d+|\w+=\S*|all))*"
    r"|(?:cc|gcc|g\+\+|c\+\+|clang|clang\+\+|rustc|javac|tsc|cmake|meson (?:setup|compile)|mkdir|(?:cargo|go) build"
    r"|(?:npm|pnpm|yarn) (?:run )?build)(?:\s[^;|&\n]*)?)\s*&&"
)
# Variables such as RUSTFLAGS, and a toolchain such as +nightly, decide what is compiled.
CARGO = re.compile(
    r"""((?:\b\w+=(?:"[^"]*"|'[^']*'|[^\s;&|"'])* +)*\bcargo(?: \+\S+)?) (bench|test|run|build)\b"""
    r"""((?: +(?!--(?: |$))(?:"[^"]*"|'[^']*'|[\w=,.:/-])+(?![\w=,.:/>"'-]))*)"""
)
RECIPES = {
    "Makefile": "make",
    "CMakeLists.txt": "cmake -S . -B build -DCMAKE_BUILD_TYPE=Release && cmake --build build",
    "meson.build": "meson setup build --buildtype release && meson compile -C build",
    "Cargo.toml": "cargo build --release",
    "go.mod": "go build",
    "setup.py": "python3 setup.py build_ext --inplace",
}
CACHES = r"\.cache/[\w.-]+|Library/Caches/[\w.-]+|\.ccache|\.npm|\.m2/repository|\.gradle|\.cargo/(?:registry|git)"
DENIED = re.compile(r"permission denied|EACCES|read-only file system", re.I)


def downloads(root: Path, task: Task) -> Keys:
    """A run may not write to the package cache, so `setup` fills it."""
    if (root / "go.mod").is_file() and re.search(r"\bgo ", _commands(task)):
        # A baseline may get by without writing to the build cache, and a later run fail for it.
        cache = _from_home(os.environ.get("GOCACHE") or str(user_cache_path("go-build")))
        return {"setup": "go mod download", "writable": list(dict.fromkeys([*task.writable, cache]))}
    if (root / "Cargo.toml").is_file() and CARGO.search(_commands(task)):
        return _cargo(root, task)
    return {}


def _cargo(root: Path, task: Task) -> Keys:
    """Each build starts from a copy of the compiled dependencies.

    Cargo goes by the times of files, so in one shared folder a run could get another commit's binary.
    """
    steps = []
    for cargo, verb, arguments in CARGO.findall(_commands(task)):
        only_compile = "build" if verb in ("run", "build") else f"{verb} --no-run"
        steps.append(f"{cargo} {only_compile}{arguments.replace(' --no-run', '')}")
    compile_all = " && ".join(dict.fromkeys(steps))
    seed = f'"${CACHE_VARIABLE}/cargo/{hashlib.sha256(os.fsencode(root)).hexdigest()[:8]}"'
    keys: Keys = {"setup": f"export CARGO_TARGET_DIR={seed} && {compile_all}"}
    if not task.build:
        keys["build"] = f"cp -Rp {seed} target && {compile_all}"
    return keys


def _commands(task: Task) -> str:
    return "\n".join(filter(None, [task.build, task.run, task.check]))


def build_apart(task: Task) -> Keys:
    """The steps at the start of `run` that only build. Under `build`, they are made once and are not timed."""
    end = 0
    while step := BUILD_STEP.match(task.run, end):
        end = step.end()
    if task.build or not end or not task.run[end:].strip():
        return {}
    return {"build": task.run[:end].removesuffix("&&").strip(), "run": task.run[end:].strip()}


def usual_builds(root: Path) -> list[Keys]:
    commands = [command for name, command in RECIPES.items() if (root / name).is_file()]
    with suppress(OSError, ValueError, LookupError, TypeError):
        if json.loads(decode((root / "package.json").read_bytes()))["scripts"]["build"]:
            commands.insert(0, "npm run build")
    return [{"build": command} for command in commands]


def denied_caches(output: str) -> list[str]:
    """The caches in the user's home that a tool could not write to."""
    homes = {re.escape(f"{Path.home()}/") + f"(?:{CACHES})", r"/run/user/\d+/ccache-tmp"}
    homes |= {re.escape(os.environ[name]) for name in ("GOCACHE", "CCACHE_DIR") if os.environ.get(name)}
    if os.environ.get("XDG_CACHE_HOME"):
        homes.add(re.escape(os.environ["XDG_CACHE_HOME"]) + r"/[\w.-]+")
    if not DENIED.search(output):
        return []
    paths = [path.rstrip(".") for path in re.findall("|".join(homes), output)]
    # The runner's own cache holds the copies, and the hub's holds a login.
    paths = [path for path in paths if Path(path).name not in ("autoresearch", "huggingface")]
    return list(dict.fromkeys(map(_from_home, paths)))


def _from_home(path: str) -> str:
    return re.sub(f"^{re.escape(str(Path.home()))}/", "~/", path)
