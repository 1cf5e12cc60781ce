"""A child's output, line by line."""

import os
import re
import selectors
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO

LONGEST_LINE_BYTES = 4 * 2**20
LINE_END = re.compile(rb"\r\n|\r|\n")  # progress bars end their lines with a bare carriage return

Listener = Callable[[str], None]


@dataclass
class Stream:
    """One pipe, and who hears its lines."""

    pipe: IO[bytes]
    listener: Listener
    _unfinished: bytes = b""

    def read(self) -> bool:
        """Pass on the lines that have arrived. False once the pipe has closed."""
        chunk = os.read(self.pipe.fileno(), 2**16)
        first, *others = LINE_END.split(chunk)
        lines = [self._unfinished + first, *others]
        self._unfinished = lines.pop()
        if len(self._unfinished) > LONGEST_LINE_BYTES or (self._unfinished and not chunk):
            lines.append(self._unfinished)
            self._unfinished = b""
        for line in lines:
            self.listener(line.decode(errors="replace"))
        return bool(chunk)


def relay(streams: list[Stream]) -> None:
    """Read until all have closed. One thread reads them all, so that listeners need no lock."""
    try:
        with selectors.DefaultSelector() as selector:
            for stream in streams:
                selector.register(stream.pipe, selectors.EVENT_READ)
            while selector.get_map():
                ready = [key.fileobj for key, _ in selector.select()]
                for stream in streams:
                    if stream.pipe in ready and not stream.read():
                        selector.unregister(stream.pipe)
    finally:
        for stream in streams:
            stream.pipe.close()
