"""Messages between the referee and the trainer.

They are JSON and raw arrays, never pickles: nothing that the trainer sends can run in the referee.
"""

import io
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
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection

    def send(self, kind: str, *arrays: Array, **fields: Any) -> None:
        self._write(json.dumps({"kind": kind, "arrays": len(arrays), **fields}).encode())
        for array in arrays:
            buffer = io.BytesIO()
            np.save(buffer, array, allow_pickle=False)
            self._write(buffer.getvalue())

    def receive(self) -> dict[str, Any]:
        """Raises EOFError once the other side has gone."""
        message: dict[str, Any] = json.loads(self._read())
        message["arrays"] = [np.load(io.BytesIO(self._read()), allow_pickle=False) for _ in range(message["arrays"])]
        return message

    def send_file(self, descriptor: int) -> None:
        socket.send_fds(self.connection, [b"f"], [descriptor])

    def receive_file(self) -> int:
        return socket.recv_fds(self.connection, 1, 1)[1][0]

    def _write(self, data: bytes) -> None:
        self.connection.sendall(LENGTH.pack(len(data)))
        self.connection.sendall(data)

    def _read(self) -> bytearray:
        return self._exactly(LENGTH.unpack(self._exactly(LENGTH.size))[0])

    def _exactly(self, count: int) -> bytearray:
        data = bytearray(count)
        unfilled = memoryview(data)
        while unfilled:
            received = self.connection.recv_into(unfilled)
            if not received:
                raise EOFError
            unfilled = unfilled[received:]
        return data
