"""Runs the real CLI in a fork of a process that has done the imports, which are half of most commands' time.

Unlike those of forks.py, its forks hold nothing of pytest's. `Space.call` still starts from cold.
"""

import atexit
import functools
import gc
import importlib
import json
import os
import pkgutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

# These would start the program, or import torch, Ray or matplotlib.
NOT_PRELOADED = ("__main__", "harness", "lab.cluster", "lab.node", "report.plot")
ENV = {"LANG": "C.UTF-8"}


def preload():
    """Do once what every command would otherwise do as it starts."""
    package = importlib.import_module("autoresearch")
    for module in pkgutil.walk_packages(package.__path__, "autoresearch."):
        if not module.name.removeprefix("autoresearch.").startswith(NOT_PRELOADED):
            importlib.import_module(module.name)
    for name in ("git", "filelock"):
        importlib.import_module(name)
    templates = importlib.import_module("autoresearch.agents.prompt").templates()
    for name in templates.list_templates():
        templates.get_template(name)


def can_serve(env):
    """These are read as a process starts."""
    return {name: value for name, value in env.items() if name.startswith(("PYTHON", "LC_", "LANG", "LD_"))} == ENV


class Command:
    """A running command, with the methods of `subprocess.Popen` that tests use."""

    def __init__(self, arguments, cwd, env, stdout, stderr):
        self.pid = _ask("start", arguments, str(cwd), env, [str(stdout), str(stderr)])
        self.returncode = None

    def poll(self):
        if self.returncode is None:
            self.returncode = _ask("poll", self.pid)
        return self.returncode

    def wait(self, timeout=200):
        """A command that outlasts the timeout is killed."""
        if self.returncode is None:
            self.returncode = _ask("wait", self.pid, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def run(arguments, cwd, env, timeout):
    with tempfile.TemporaryDirectory() as folder:
        stdout = Path(folder, "stdout")
        stderr = Path(folder, "stderr")
        status = Command(arguments, cwd, env, stdout, stderr).wait(timeout)
        return subprocess.CompletedProcess(arguments, status, stdout.read_text(), stderr.read_text())


@functools.cache
def _zygote():
    env = ENV | {"PATH": os.environ["PATH"], "OMP_NUM_THREADS": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-P", __file__], cwd="/", env=env, text=True, **pipes)


def _ask(*request):
    zygote = _zygote()
    print(json.dumps(request), file=zygote.stdin, flush=True)
    return json.loads(zygote.stdout.readline())


def _start(arguments, cwd, env, outputs):
    if child := os.fork():
        return child
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    for descriptor, path in enumerate([os.devnull, *outputs]):
        opened = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND)
        os.dup2(opened, descriptor)
        os.close(opened)
    sys.argv = ["autoresearch", *arguments]
    try:
        sys.exit(sys.modules["autoresearch.cli"].main())
    except SystemExit as end:
        if not isinstance(end.code, int | None):
            raise
        _exit(end.code or 0)


def _exit(status):
    """As Python does, but without taking every module apart, which costs more than a short command."""
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def _poll(child):
    ended, status = os.waitpid(child, os.WNOHANG)
    return os.waitstatus_to_exitcode(status) if ended else None


def _wait(child, timeout):
    signal.signal(signal.SIGALRM, lambda *_: os.kill(child, signal.SIGKILL))
    signal.alarm(timeout)
    _, status = os.waitpid(child, 0)
    signal.alarm(0)
    return os.waitstatus_to_exitcode(status)


def _serve():
    preload()
    for name in ("openai", "openai.resources.chat", "optuna"):
        importlib.import_module(name)
    gc.freeze()
    handlers = {"start": _start, "poll": _poll, "wait": _wait}
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        answer = handlers[name](*arguments)
        os.write(1, f"{json.dumps(answer)}\n".encode())


if __name__ == "__main__":
    _serve()
