"""What common build tools need in order to work in a fresh, confined copy. Each function proposes keys."""

import hashlib
import json
import os
import re
import shlex
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from autoresearch.history.values import Task
from autoresearch.process.error_text import DENIED
from autoresearch.process.places import CACHE_VARIABLE
from autoresearch.text import decode

Keys = dict[str, Any]

# Steps that only build. `make` with a target may well be the measurement, unless that target is run next.
BUILD_STEP = re.compile(
    r"\s*(?:\w+=\S*\s+)*(?:(?:make|ninja)(?:\s+(?:-C\s*\S+|-\S+|\d+|\w+=\S*|all|build|release"
    r"|([\w./-]+)(?=\s[^&]*&&\s*(?:[\w./-]*/)?\1(?:\s|$))))*"
    r"|(?:cc|gcc|g\+\+|c\+\+|clang|clang\+\+|rustc|javac|tsc|cmake|meson (?:setup|compile)|mkdir|(?:cargo|go) build"
    r"|(?:npm|pnpm|yarn) (?:run )?build)(?:\s[^;|&\n]*)?)\s*&&"
)
# Variables such as RUSTFLAGS, and a toolchain such as +nightly, decide what is compiled.
CARGO = re.compile(
    r"""((?:\b\w+=(?:"[^"]*"|'[^']*'|[^\s;&|"'])* +)*\bcargo(?: \+\S+)?) (bench|test|run|build)\b"""
    r"""((?: +(?!--(?: |$))(?:"[^"]*"|'[^']*'|[\w=,.:/-])+(?![\w=,.:/>"'-]))*)"""
)
PYTHON = re.compile(r"\$AUTORESEARCH_PYTHON|(?<!\S)[\w./-]*python[\d.]*(?!\S)")
RECIPES = {
    "Makefile": "make",
    "CMakeLists.txt": "cmake -S . -B build -DCMAKE_BUILD_TYPE=Release && cmake --build build",
    "meson.build": "meson setup build --buildtype release && meson compile -C build",
    "Cargo.toml": "cargo build --release",
    "go.mod": "go build",
}
CACHES = r"\.cache/[\w.-]+|Library/Caches/[\w.-]+|\.ccache|\.npm|\.m2/repository|\.gradle|\.cargo/(?:registry|git)"


def downloads(root: Path, task: Task) -> Keys:
    """Return the keys that fetch Go's or Cargo's packages. A run may not write to their cache, so `setup` does."""
    if (root / "go.mod").is_file() and re.search(r"\bgo ", _commands(task)):
        # A baseline may get by without writing to the build cache, and a later run fail for it.
        cache = _from_home(os.environ.get("GOCACHE") or str(user_cache_path("go-build")))
        return {"setup": "go mod download", "writable": list(dict.fromkeys([*task.writable, cache]))}
    if (root / "Cargo.toml").is_file() and CARGO.search(_commands(task)):
        return _cargo(root, task)
    return {}


def _cargo(root: Path, task: Task) -> Keys:
    """The first build starts from a copy of the compiled dependencies.

    Cargo goes by the times of files, so in one shared folder a run could get another commit's binary.
    """
    steps = []
    for cargo, verb, arguments in CARGO.findall(_commands(task)):
        if "--doc" in arguments.split():  # Cargo cannot compile those tests without running them
            continue
        only_compile = "build" if verb in ("run", "build") else f"{verb} --no-run"
        steps.append(f"{cargo} {only_compile}{arguments.replace(' --no-run', '')}")
    if not steps:
        return {}
    compile_all = " && ".join(dict.fromkeys(steps))
    seed = f'"${CACHE_VARIABLE}/cargo/{hashlib.sha256(os.fsencode(root)).hexdigest()[:8]}"'
    keys: Keys = {"setup": f"export CARGO_TARGET_DIR={seed} && {compile_all}"}
    if not task.build:
        keys["build"] = f"(test -d target || cp -Rp {seed} target) && {compile_all}"
    return keys


def _commands(task: Task) -> str:
    return "\n".join(filter(None, [task.build, task.run, task.check]))


def build_apart(task: Task) -> Keys:
    """Return keys that move the build steps at the start of `run` to `build`, where they run once and untimed."""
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


def cmake_builds(root: Path, folders: list[str]) -> list[Keys]:
    """Return a build for each of these folders that CMake made, configured as the user configured it."""
    builds = []
    for cache in (
        path for name in folders for depth in ("", "*/") for path in (root / name).glob(f"{depth}CMakeCache.txt")
    ):
        settings = dict(re.findall(r"(?m)^(\w+):\w+=(.*)$", decode(cache.read_bytes())))
        source = shlex.quote(os.path.relpath(settings.get("CMAKE_HOME_DIRECTORY", root), root))
        folder = shlex.quote(str(cache.parent.relative_to(root)))
        kind = shlex.quote(settings.get("CMAKE_BUILD_TYPE") or "Release")
        generator = " -G Ninja" if settings.get("CMAKE_GENERATOR") == "Ninja" else ""
        configure = f"cmake -S {source} -B {folder}{generator} -DCMAKE_BUILD_TYPE={kind}"
        builds.append({"build": f"{configure} && cmake --build {folder} -j $(getconf _NPROCESSORS_ONLN)"})
    return builds


def extension_builds(root: Path, task: Task, modules: list[str]) -> list[Keys]:
    """Return ways to build a package's compiled `modules`. A `setup.py` may hide a failure, so each is looked for."""
    python = PYTHON.search(task.run)
    interpreter = python[0] if python else "python3"
    stems = [Path(module).with_name(Path(module).name.partition(".")[0]) for module in modules]
    found = [f"ls {shlex.quote(str(stem))}.*so" for stem in stems]
    commands = []
    setup = root / "setup.py"
    if setup.is_file() and re.search(r"Extension|cythonize|ext_modules", decode(setup.read_bytes())):
        commands.append(" && ".join([f"{interpreter} setup.py build_ext --inplace", *found]))
    if stems and all((root / f"{stem}.c").is_file() for stem in stems):  # for an environment without setuptools
        headers = f'''"$({interpreter} -c 'import sysconfig; print(sysconfig.get_path("include"))')"'''
        flags = "-O2 -shared -fPIC" + (" -undefined dynamic_lookup" if sys.platform == "darwin" else "")
        files = [shlex.quote(str(stem)) for stem in stems]
        commands.append(" && ".join(f"cc {flags} -I{headers} {file}.c -o {file}.so" for file in files))
    return [{"build": command} for command in commands]


def denied_caches(output: str) -> list[str]:
    """Return the caches in the user's home that a tool could not write to."""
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
