"""The home folders and variables that compilers, interpreters and libraries need. The rest of the home is private."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from autoresearch.process.places import home_path

# From the home folder. Where a tool keeps its login or its history beside these, only the parts are named.
FOLDERS = """
    .cache .ccache .local/bin .local/lib .local/lib64 .local/libexec .local/include .local/opt .local/pipx
    .asdf .linuxbrew .nix-profile .guix-profile .spack/opt .tool-versions .local/share/mise .config/mise/config.toml
    .pyenv .python-version .venv .venvs .virtualenvs .rye/py .rye/shims .pixi/bin .pixi/envs
    .local/share/uv/python .local/share/uv/tools .local/share/pipx .local/share/virtualenv .local/share/virtualenvs
    .local/share/pypoetry/venv .local/share/hatch .local/share/pdm
    .conda/envs .conda/pkgs .conda/environments.txt .condarc .mambarc .mamba/envs .mamba/pkgs .micromamba
    .local/share/mamba .anaconda3 .miniconda .miniconda3 .miniforge .miniforge3
    .nv .triton .torch .cupy .numba .keras .theano .pytensor .tvm .insightface .u2net .paddleocr .EasyOCR .d4rl .mujoco
    .matplotlib .config/matplotlib .fonts .local/share/fonts .config/fontconfig
    .rustup .cargo/bin .cargo/registry .cargo/git .cargo/config .cargo/config.toml .cargo/env .cargo/.package-cache
    .cargo/.package-cache-mutate .cargo/.global-cache
    .go .goenv .gvm .config/go/env .config/go/telemetry
    .nvm .nvmrc .node-version .nodenv .fnm .local/share/fnm .volta .bun .deno .npm/_cacache .npm/_npx .npm-global
    .node-gyp .node_modules .yarn/berry .yarn/bin .pnpm-store .local/share/pnpm
    .sdkman/candidates .jdks .jenv .m2/repository .m2/wrapper .gradle/caches .gradle/wrapper .gradle/jdks .gradle/native
    .ivy2/cache .sbt/boot .konan .dotnet/sdk .dotnet/shared .dotnet/host .nuget/packages
    .rbenv .rvm .gem/ruby .local/share/gem .opam .ghcup .cabal/store .stack/programs .stack/snapshots .elan .nimble
    .juliaup .julia/juliaup .julia/packages .julia/artifacts .julia/compiled .julia/environments .julia/registries
    .conan2/p .vcpkg .platformio/packages .emsdk .zvm
    .config/git/ignore .config/git/attributes
""".split()  # noqa: SIM905
NOT_OF_TOOLS = "mozilla chromium google-chrome microsoft-edge BraveSoftware thunderbird evolution JetBrains".split()  # noqa: SIM905
# Beside `bin`, in an unpacked Go, JDK, CUDA or GCC. The whole folder may also hold a login, as ~/.cargo does.
PARTS_OF_A_DISTRIBUTION = ["share", "pkg", "src", "go.env", "VERSION", "conf", "jmods", "release", "targets", "nvvm"]
# Each names where a toolchain, a cache or the trusted certificates are.
PLACES = re.compile(
    r"(LD_LIBRARY_|LIBRARY_|C|C_INCLUDE_|CPLUS_INCLUDE_|PKG_CONFIG_|CMAKE_PREFIX_|PYTHON|NODE_|GO|CLASS|CUDA_|ROCM_)?PATH"
    r"|(CARGO|RUSTUP|JAVA|CUDA|HF|TORCH|TRITON|VOLTA|PNPM|GEM|XDG_CACHE|WORKON)_HOME|PYTHON(HOME|USERBASE)"
    r"|VIRTUAL_ENV|(CONDA|MAMBA_ROOT)_PREFIX|(PYENV|RBENV|DOTNET|MKL)_?ROOT|GO(ROOT|CACHE|MODCACHE)"
    r"|(NVM|CCACHE|UV_CACHE|UV_PYTHON_INSTALL|TRITON_CACHE|TORCHINDUCTOR_CACHE|ASDF_DATA|MISE_DATA)_DIR"
    r"|HF_(HUB|DATASETS)_CACHE|KERNELS_CACHE|JULIA_DEPOT_PATH|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE"
    r"|NODE_EXTRA_CA_CERTS"
)
SETTINGS = re.compile(
    r"HOME|USER|LOGNAME|HOSTNAME|SHELL|PWD|TERM|TZ|TMPDIR|LANG|LANGUAGE|LC_\w+|NO_COLOR|XDG_DATA_HOME"
    r"|CC|CXX|FC|AR|LD|(C|CXX|CPP|F|LD|MAKE|RUST|GO)FLAGS|LD_PRELOAD|NIX_(CFLAGS_COMPILE|LDFLAGS)|\w+_NUM_THREADS"
    r"|PYTHON(UNBUFFERED|HASHSEED|UTF8|IOENCODING|NOUSERSITE|WARNINGS|DONTWRITEBYTECODE)|PYENV_VERSION"
    r"|CONDA_(EXE|DEFAULT_ENV|SHLVL)|UV_(NO_SYNC|NO_CACHE|PYTHON|OFFLINE|PROJECT_ENVIRONMENT)|RUSTUP_TOOLCHAIN"
    r"|RUSTC_BOOTSTRAP|GO(TOOLCHAIN|OS|ARCH|AMD64|MAXPROCS)|CGO_ENABLED|NODE_(ENV|OPTIONS)|HF_HUB_OFFLINE"
    r"|AUTORESEARCH_\w+"
)
# These programs fail if they cannot read their settings or their login, and work if there are none.
INSTEAD_OF: dict[str, Callable[[], list[Path]]] = {
    "GIT_CONFIG_GLOBAL": lambda: [Path.home() / ".gitconfig", home_path("XDG_CONFIG_HOME", ".config") / "git/config"],
    "NPM_CONFIG_USERCONFIG": lambda: [Path.home() / ".npmrc"],
    "HF_TOKEN_PATH": lambda: [cache / name for cache in caches() for name in ("huggingface/token", "token")],
}


def is_ordinary(name: str) -> bool:
    return bool(PLACES.fullmatch(name) or SETTINGS.fullmatch(name))


def caches() -> list[Path]:
    moved = [Path(os.environ[name]).expanduser() for name in ("XDG_CACHE_HOME", "HF_HOME") if os.environ.get(name)]
    return [Path.home() / ".cache", *moved]


def folders_in(home: Path) -> list[Path]:
    moved = [
        home_path(variable, usual) / name.removeprefix(f"{usual}/")
        for variable, usual in (("XDG_DATA_HOME", ".local/share"), ("XDG_CONFIG_HOME", ".config"))
        for name in FOLDERS
        if name.startswith(f"{usual}/") and os.environ.get(variable)
    ]
    return [*(home / name for name in FOLDERS), *moved]


def named_by_variables() -> list[Path]:
    texts = [text for name, value in os.environ.items() if PLACES.fullmatch(name) for text in value.split(os.pathsep)]
    return [part for text in texts if text.startswith("/") for part in installation(Path(text))]


def installation(folder: Path) -> list[Path]:
    """Return the paths that a toolchain in this folder needs: the folder, and what the programs in it load."""
    if packages := [parent for parent in folder.parents if parent.name == "node_modules"]:
        return packages[-1:]
    if folder.name != "bin":
        return [folder]
    if is_an_environment(folder.parent):
        return [folder.parent, Path(os.path.realpath(folder / "python")).parent.parent]
    parts = ["bin", "lib", "lib64", "libexec", "include"]
    if folder.parent.name != ".local":  # whose `share` holds every program's data
        parts += PARTS_OF_A_DISTRIBUTION
    return [folder.with_name(name) for name in parts]


def is_an_environment(folder: Path) -> bool:
    return any(os.path.exists(folder / name) for name in ("pyvenv.cfg", "conda-meta"))  # noqa: PTH110
