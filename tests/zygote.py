"""Runs the real CLI in a fork of a process that has done the imports, which are half of most commands' time.

Unlike those of forks.py, its forks hold nothing of pytest's. `Space.start` and `Space.call` still start from cold.
"""

import functools
import gc
import importlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PRELOADED = [f"autoresearch.{name}" for name in ("cli", "cli.view", "commands.run", "report.terminal")]
PRELOADED += ["git", "filelock", "openai", "optuna"]
ENV = {"LANG": "C.UTF-8"}


@functools.cache
def _zygote():
    env = ENV | {"PATH": os.environ["PATH"], "OMP_NUM_THREADS": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-P", __file__], cwd="/", env=env, text=True, **pipes)


def can_serve(env):
    """Python reads these as it starts."""
    return {name: value for name, value in env.items() if name.startswith(("PYTHON", "LC_", "LANG"))} == ENV


def run(arguments, cwd, env, timeout):
    with tempfile.TemporaryDirectory() as folder:
        outputs, zygote = [f"{folder}/{name}" for name in ("stdout", "stderr")], _zygote()
        print(json.dumps([arguments, str(cwd), env, outputs, timeout]), file=zygote.stdin, flush=True)
        status = int(zygote.stdout.readline())
        return subprocess.CompletedProcess(arguments, status, *(Path(path).read_text() for path in outputs))


def _serve():
    """Returns True only in a fork, which is then ready for its command."""
    for line in sys.stdin:
        arguments, cwd, env, outputs, timeout = json.loads(line)
        if child := os.fork():
            signal.signal(signal.SIGALRM, lambda *_, child=child: os.kill(child, signal.SIGKILL))
            signal.alarm(timeout)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            signal.alarm(0)
            os.write(1, f"{status}\n".encode())
            continue
        os.chdir(cwd)
        os.environ.clear()
        os.environ.update(env)
        time.tzset()
        for descriptor, path in enumerate([os.devnull, *outputs]):
            os.dup2(opened := os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND), descriptor)
            os.close(opened)
        sys.argv = ["autoresearch", *arguments]
        return True
    return False


if __name__ == "__main__":
    for module in PRELOADED:
        importlib.import_module(module)
    gc.freeze()
    if _serve():
        sys.modules["autoresearch.cli"].main()
