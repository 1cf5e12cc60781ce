"""Resumes a session automatically after its cache was cleared or its disk was full for a moment."""

import asyncio
import errno
from collections.abc import Awaitable, Callable

from autoresearch.errors import SetupError, first_error
from autoresearch.history import events, wording
from autoresearch.process.places import cache_folder
from autoresearch.record.observer import Observer
from autoresearch.record.record import Record
from autoresearch.session.preflight import Preflight
from autoresearch.session.start import launched, set_up

MOST_ATTEMPTS = 3  # with no verdict between them
SETTLING_SECONDS = 1.0  # for whatever is deleting files to finish


async def despite_the_disk(
    search: Callable[[events.Launched], Awaitable[str]],
    record: Record,
    launch: events.Launched,
    preflight: Preflight,
    observer: Observer,
) -> str:
    """Run `search`, and start it again after passing trouble with the disk. Return why the search ended.

    By the time `search` raises, its scratch copies are deleted, along with whatever a run wrote into them. So a disk
    that a run filled has room again.
    """
    history = record.history
    failures: list[int] = []  # how many verdicts there were at each failure
    while True:
        try:
            return await search(launch)
        except Exception as error:
            failures.append(len(history.judged))
            trouble = _passing_trouble(first_error(error), record)
            if not trouble or failures.count(failures[-1]) >= MOST_ATTEMPTS or history.stop_asked:
                raise
            await asyncio.sleep(SETTLING_SECONDS)
            try:
                preflight.disk()
            except SetupError:
                raise error from None
        observer.note(f"{trouble} The session goes on.")
        again = launched(record, *await set_up(record.workspace, history.task, history, observer))
        launch = launch.model_copy(update={"fingerprint": again.fingerprint, "setup_line": again.setup_line})


def _passing_trouble(error: BaseException, record: Record) -> str | None:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "The disk was full for a moment."
    if not record.workspace.set_up_mark.exists():
        return "The cache was cleared."
    if str(cache_folder() / "scratch") in str(error) and not isinstance(error, SetupError):
        return f"A scratch copy was lost: {wording.one_line(str(error))}."
    return None
