"""Messages between the referee and the trainer.

They are JSON and raw arrays, never pickles: nothing that the trainer sends can run in the referee.
"""

import json
import socket
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

SOCKET_VARIABLE = "AUTORESEARCH_REFEREE_FD"
LENGTH = struct.Struct("!I")

Array = NDArray[Any]


class Channel:
    """One end of a socket. A message is its length, its fields as JSON, and the bytes of its arrays."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection

    def send(self, kind: str, *arrays: Array, **fields: Any) -> None:
        layouts = [(array.dtype.str, array.shape) for array in arrays]
        header = json.dumps({"kind": kind, "arrays": layouts, **fields}).encode()
        self.connection.sendall(LENGTH.pack(len(header)) + header)
        for array in arrays:
            self.connection.sendall(_bytes_of(np.ascontiguousarray(array)))

    def receive(self) -> dict[str, Any]:
        """Return the next message. Raise EOFError once the other side has gone."""
        (length,) = LENGTH.unpack(self._read("u1", [LENGTH.size]).tobytes())
        message: dict[str, Any] = json.loads(self._read("u1", [length]).tobytes())
        message["arrays"] = [self._read(dtype, shape) for dtype, shape in message["arrays"]]
        return message

    def _read(self, dtype: str, shape: list[int]) -> Array:
        array = np.empty(shape, dtype)
        unfilled = _bytes_of(array)
        while unfilled:
            received = self.connection.recv_into(unfilled)
            if not received:
                raise EOFError
            unfilled = unfilled[received:]
        return array


def _bytes_of(array: Array) -> memoryview:
    """Return a view of the array's bytes, without copying them. numpy refuses this for an array of objects."""
    return array.reshape(-1).view(np.uint8).data
