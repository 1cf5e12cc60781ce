"""Keep the machine from going to sleep, which most do when nobody types, whatever is computing."""

import os
import platform
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil

REFUSAL_SECONDS = 0.3  # a refusal comes at once
SWITCH_OFF = "If this machine sleeps when idle, switch that off for the night"


@contextmanager
def kept_awake(tell: Callable[[str], None]) -> Iterator[None]:
    """The helper ends with this process, however that ends."""
    command = _command()
    if "microsoft" in platform.release().lower():
        tell(
            "Under WSL, Windows decides when the machine sleeps. Switch that off for the night, in its power settings."
        )
        command = None
    if not command:
        yield
        return
    helper = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, start_new_session=True
    )
    with helper:
        try:
            if refusal := _refusal(helper):
                tell(f"{command[0]} cannot keep the machine awake ({refusal}). {SWITCH_OFF}.")
            else:
                tell(f"The machine is kept awake{'; leave its lid open, and plug it in' if _has_battery() else ''}.")
            yield
        finally:
            helper.terminate()


def _command() -> list[str] | None:
    if shutil.which("caffeinate"):
        return ["caffeinate", "-i", "-w", str(os.getpid())]
    if shutil.which("systemd-inhibit"):  # cat ends when its input does
        return ["systemd-inhibit", "--what=sleep", "--who=autoresearch", "--why=A session is running", "cat"]
    return None


def _refusal(helper: "subprocess.Popen[bytes]") -> str | None:
    try:
        status = helper.wait(REFUSAL_SECONDS)
    except subprocess.TimeoutExpired:
        return None
    assert helper.stderr
    return helper.stderr.readline().decode(errors="replace").strip() or f"exit status {status}"


def _has_battery() -> bool:
    with suppress(OSError):
        return psutil.sensors_battery() is not None
    return False
