"""How a process of the agent's reaches its turn's tools: one line of JSON each way, over a Unix socket."""

import asyncio
import json
import os
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from autoresearch.errors import SetupError

VARIABLE = "AUTORESEARCH_TOOLS"
LONGEST_REQUEST = 2**22

Message = dict[str, Any]


@asynccontextmanager
async def serving(path: Path, answer: Callable[[Message], Awaitable[Message]]) -> AsyncIterator[None]:
    """Calls that are still at work when the block ends are cancelled, and waited for."""
    calls: set[asyncio.Task[None]] = set()

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(ValueError, ConnectionError):  # the caller has gone, or is none of ours
                reply = await answer(dict(json.loads(await reader.readline())))
                writer.write(json.dumps(reply).encode() + b"\n")
                await writer.drain()
        finally:
            writer.close()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        call = asyncio.create_task(serve(reader, writer))
        calls.add(call)
        call.add_done_callback(calls.discard)

    path.parent.chmod(0o700)
    server = await asyncio.start_unix_server(accept, path, limit=LONGEST_REQUEST)
    try:
        yield
    finally:
        server.close()
        for call in calls:
            call.cancel()
        await asyncio.gather(*calls, return_exceptions=True)


def ask(request: Message, address: str | None = None) -> Message:
    """With no `tool`, the answer lists them."""
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(address or os.environ[VARIABLE])
            connection.sendall(json.dumps(request).encode() + b"\n")
            answer: Message = json.loads(connection.makefile("rb").readline())
    except (KeyError, OSError, ValueError) as error:
        raise SetupError(
            "This is for an agent, during its turn, if `tools` in program.md allows it. "
            "To test an edit of your own, use `autoresearch try`."
        ) from error
    return answer
