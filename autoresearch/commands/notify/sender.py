"""Deliver notices from a separate process, which cannot hold the runner up and survives the runner's death.

Each line on its stdin is an order. It reports each failed delivery on its stdout.
"""

import json
import os
import re
import select
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from autoresearch.history.wording import one_line
from autoresearch.process.child import python_module, shell
from autoresearch.text import decode

URL = re.compile(r"[a-z][a-z0-9+.-]*://\S+", re.I)
PATIENCE = 20.0  # seconds, for one delivery
URL_VARIABLE = "AUTORESEARCH_NOTIFY_URL"  # unlike an argument, other users cannot read it


class Order(TypedDict, total=False):
    """An instruction to the sender. A new `alarm` or `last_words` replaces the earlier one."""

    targets: list[str]
    message: str  # to send now
    alarm: str  # to send at `alarm_at`, once for each such time
    alarm_at: float
    last_words: str  # to send when stdin ends


def deliver(target: str, message: str, folder: Path) -> str | None:
    """Send the message to one target, a URL or a shell command, and return a description of any failure.

    The description leaves the URL out, since that may hold a token.
    """
    url = os.path.expandvars(target)
    is_url = bool(URL.fullmatch(url))
    argv = python_module("autoresearch.commands.notify.webhook") if is_url else shell(target)
    name = f"{url.partition(':')[0]}://…" if is_url else f"`{one_line(target, 60)}`"
    env = {**os.environ, URL_VARIABLE: url} if is_url else None
    pipe = subprocess.PIPE
    with subprocess.Popen(
        argv, cwd=folder, env=env, stdin=pipe, stdout=subprocess.DEVNULL, stderr=pipe, start_new_session=True
    ) as process:
        try:
            _, errors = process.communicate(f"{message}\n".encode(errors="replace"), PATIENCE)
        except subprocess.TimeoutExpired:
            if process.poll() == 0:  # it left a helper of its own running
                return None
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            return f"{name} was ended after {PATIENCE:g} s"
    if not process.returncode:
        return None
    return f"{name} failed: {one_line(decode(errors[-300:])) or f'exit status {process.returncode}'}"


def main() -> None:
    orders = Order(targets=[], alarm="", alarm_at=0.0, last_words="")
    rung_for = 0.0
    queues: dict[str, ThreadPoolExecutor] = {}  # one for each target, so that one that hangs holds up no other

    def send_to(target: str, message: str) -> None:
        with suppress(OSError):  # the runner is gone
            if trouble := deliver(target, message, Path.cwd()):
                os.write(1, f"{trouble}\n".encode())

    def send(message: str) -> None:
        for target in orders["targets"] if message else []:
            queues.setdefault(target, ThreadPoolExecutor(1)).submit(send_to, target, message)

    with open(sys.stdin.fileno(), "rb", buffering=0) as stdin:  # noqa: PTH123
        while True:
            wait = max(0.0, orders["alarm_at"] - time.time()) if orders["alarm_at"] != rung_for else None
            if not select.select([stdin], [], [], wait)[0]:
                rung_for = orders["alarm_at"]
                send(orders["alarm"])
            elif (line := stdin.readline()).endswith(b"\n"):
                orders.update(json.loads(line))
                send(orders.pop("message", ""))
            else:
                break
    send(orders["last_words"])


if __name__ == "__main__":
    main()
