"""The real CLI in a fork of this process. It starts at once, and a test can change what it sees of the machine."""

import gc
import os
import signal
import sys
import time
import traceback
import warnings
from contextlib import contextmanager

import zygote
from spaces import wait_until

from autoresearch import cli
from autoresearch.process import secrets, tree

zygote.preload()


class Fork:
    """`prepare` is called in the new process, before the command."""

    def __init__(self, space, *arguments, prepare=lambda: None):
        self.space, self.returncode = space, None
        self.log = space.base / f"fork-{len(space.runners)}.log"
        self.log.touch()
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of the test runner's threads
            self.pid = os.fork()
        if self.pid:
            space.runners.append(self)
            return
        status = 70
        try:
            self._leave_the_tests_behind(arguments)
            prepare()
            sys.stdin, sys.stdout, sys.stderr = (os.fdopen(n, "w" if n else "r", 1, "utf-8") for n in range(3))
            cli.main()
        except SystemExit as end:
            status = end.code or 0
        except BaseException:
            self.log.write_text(self.text + traceback.format_exc())
        finally:
            os._exit(status)

    def _leave_the_tests_behind(self, arguments):
        gc.freeze()
        os.setsid()
        os.chdir(self.space.root)
        os.environ.clear()
        os.environ.update(self.space.env)
        time.tzset()
        secrets._secrets.cache_clear()
        tree._warden.cache_clear()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        for descriptor in (1, 2):
            os.dup2(os.open(self.log, os.O_WRONLY | os.O_APPEND), descriptor)
        sys.argv = ["autoresearch", *map(str, arguments)]

    @property
    def text(self):
        return self.log.read_text()

    def poll(self):
        if self.returncode is None and (ended := os.waitpid(self.pid, os.WNOHANG))[0]:
            self.returncode = os.waitstatus_to_exitcode(ended[1])
        return self.returncode

    def kill(self):
        if self.poll() is None:
            os.kill(self.pid, signal.SIGKILL)

    def wait(self):
        wait_until(lambda: self.poll() is not None)
        return self.returncode

    def finish(self, status=0):
        """Returns what it printed."""
        assert self.wait() == status, self.text
        assert "Traceback" not in self.text, self.text
        return self.text


def start(space, *plan, experiments=None, flags=(), **options):
    """A session with the scripted agent."""
    return Fork(space, "run", *space.agent(*plan), "--max-experiments", experiments or len(plan), *flags, **options)


@contextmanager
def hold(toy, value):
    """The run in which A has this value waits for the block's end. The block gets a function to wait for it."""
    gate = toy.base / "gate"
    waiting = f"print('held')\n    while not os.path.exists({str(gate)!r}): time.sleep(0.02)"
    toy.edit("score.py", "seed =", f"if params.A == {value}:\n    {waiting}\nseed =")
    toy.commit()
    logs = ".autoresearch/sessions/*/logs/*.log"
    yield lambda: wait_until(lambda: any("held" in log.read_text() for log in toy.root.glob(logs)))
    gate.touch()


def replace_call(owner, name, wrapper):
    """The wrapper gets the original call, ready to be made, and then its arguments."""
    original = getattr(owner, name)
    setattr(owner, name, lambda *arguments, **options: wrapper(lambda: original(*arguments, **options), *arguments))
