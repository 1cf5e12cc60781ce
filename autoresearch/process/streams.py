"""Pass on a child's output in whole lines. Reading does not wait for the listeners, which would slow a chatty run."""

import fcntl
import os
import selectors
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import IO

LONGEST_LINE_BYTES = 4 * 2**20
USUAL_PIPE_BYTES = 2**16
WIDE_PIPE_BYTES = 2**20
BACKLOG_BYTES = 16 * 2**20  # past this the child does wait

Listener = Callable[[str], None]  # takes one or more lines, with no line end after the last


def by_line(listener: Listener) -> Listener:
    def listen(text: str) -> None:
        for line in text.split("\n"):
            listener(line)

    return listen


@dataclass(eq=False)
class Stream:
    """One pipe, and the listener that receives its lines."""

    pipe: IO[bytes]
    listener: Listener
    _unfinished: bytes = b""
    _ended_in_a_return: bool = False

    def read(self) -> bytes:
        chunk = os.read(self.pipe.fileno(), WIDE_PIPE_BYTES)
        if len(chunk) == USUAL_PIPE_BYTES:  # only now, since a user's pipes share one allowance
            with suppress(AttributeError, OSError):  # Linux alone can do this
                fcntl.fcntl(self.pipe, fcntl.F_SETPIPE_SZ, WIDE_PIPE_BYTES)
        return chunk

    def hear(self, data: bytes, is_last: bool) -> None:
        if self._ended_in_a_return:
            data = data.removeprefix(b"\n")
        self._ended_in_a_return = data.endswith(b"\r")
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")  # progress bars end their lines with a bare return
        lines, line_end, self._unfinished = (self._unfinished + data).rpartition(b"\n")
        if line_end:
            self.listener(lines.decode(errors="replace"))
        if len(self._unfinished) > LONGEST_LINE_BYTES or (self._unfinished and is_last):
            self.listener(self._unfinished.decode(errors="replace"))
            self._unfinished = b""


class Relay:
    """The two threads that pass on a child's output.

    One reads all the pipes, and one calls all the listeners, which therefore need no lock.
    """

    def __init__(self, streams: list[Stream], on_error: Callable[[Exception], None]) -> None:
        self._streams = streams
        self._on_error = on_error
        self._backlog: list[tuple[Stream, bytes]] = []
        self._backlog_bytes = 0
        self._is_over = False
        self._change = threading.Condition()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._teller = threading.Thread(target=self._tell, daemon=True)
        self._reader.start()
        self._teller.start()

    def finish(self, grace: float) -> None:
        """Pass on the last lines. If something still holds a pipe open, wait at most `grace` seconds for it."""
        self._reader.join(grace)
        self._stop()
        self._teller.join()

    def _stop(self) -> None:
        with self._change:
            self._is_over = True
            self._change.notify_all()

    def _read(self) -> None:
        try:
            with selectors.DefaultSelector() as selector:
                for stream in self._streams:
                    selector.register(stream.pipe, selectors.EVENT_READ)
                while selector.get_map() and not self._is_over:
                    ready = [key.fileobj for key, _ in selector.select()]
                    for stream in self._streams:
                        if stream.pipe in ready and not self._take_from(stream):
                            selector.unregister(stream.pipe)
        finally:
            self._stop()
            for stream in self._streams:
                stream.pipe.close()

    def _take_from(self, stream: Stream) -> bool:
        """Read a chunk from a stream into the backlog. Return False once its pipe has closed."""
        chunk = stream.read()
        with self._change:
            self._backlog.append((stream, chunk))
            self._backlog_bytes += len(chunk)
            self._change.notify_all()
            self._change.wait_for(lambda: self._backlog_bytes < BACKLOG_BYTES or self._is_over)
        return bool(chunk)

    def _tell(self) -> None:
        try:
            while backlog := self._take_backlog():
                for stream, group in groupby(backlog, key=lambda entry: entry[0]):
                    chunks = [chunk for _, chunk in group]
                    stream.hear(b"".join(chunks), is_last=not chunks[-1])
        except Exception as error:
            self._on_error(error)
            self._stop()

    def _take_backlog(self) -> list[tuple[Stream, bytes]]:
        with self._change:
            self._change.wait_for(lambda: self._backlog or self._is_over)
            backlog = self._backlog
            self._backlog = []
            self._backlog_bytes = 0
            self._change.notify_all()
        return backlog
