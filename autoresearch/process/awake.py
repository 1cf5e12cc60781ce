"""Keep the machine from going to sleep, which most do when nobody types, whatever is computing."""

import os
import platform
import select
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from autoresearch.text import decode

ANSWER_SECONDS = 5
SWITCH_OFF = "If this machine sleeps when idle, switch that off for the night"
UNDER_WSL = "Under WSL, Windows decides when the machine sleeps. Switch that off for the night, in its power settings."


@contextmanager
def kept_awake() -> Iterator[str | None]:
    """Keep the machine awake, and yield a note about that for the user, if there is one.

    The helper process ends with this process, however that ends.
    """
    command = _command()
    if "microsoft" in platform.release().lower():
        yield UNDER_WSL
        return
    if not command:
        yield None
        return
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, start_new_session=True) as helper:
        try:
            refusal = _refusal(helper) if command[0] == "systemd-inhibit" else None  # caffeinate needs no permission
            if refusal:
                yield f"{command[0]} cannot keep the machine awake ({refusal}). {SWITCH_OFF}."
            elif _has_battery():
                yield "The machine is kept awake; leave its lid open, and plug it in."
            else:
                yield "The machine is kept awake."
        finally:
            helper.terminate()


def _command() -> list[str] | None:
    if shutil.which("caffeinate"):
        return ["caffeinate", "-i", "-w", str(os.getpid())]
    if shutil.which("systemd-inhibit"):  # cat ends when its input does
        return ["systemd-inhibit", "--what=sleep", "--who=autoresearch", "--why=A session is running", "cat"]
    return None


def _refusal(helper: "subprocess.Popen[bytes]") -> str | None:
    """Return why systemd-inhibit did not get its lock, or None if it did.

    It starts `cat` only once it holds the lock, so an echo proves that it does.
    """
    assert helper.stdin and helper.stdout and helper.stderr
    with suppress(BrokenPipeError):
        helper.stdin.write(b"\n")
    if not select.select([helper.stdout], [], [], ANSWER_SECONDS)[0]:
        return "it does not answer"
    if helper.stdout.read(1):
        return None
    return decode(helper.stderr.readline()).strip() or f"exit status {helper.wait()}"


def _has_battery() -> bool:
    with suppress(OSError):
        return psutil.sensors_battery() is not None
    return False
