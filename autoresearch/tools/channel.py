"""The Unix socket through which an agent's processes call their turn's tools, with one line of JSON each way."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from typing import Any

from autoresearch.errors import SetupError

VARIABLE = "AUTORESEARCH_TOOLS"
LONGEST_REQUEST = 2**22

Message = dict[str, Any]


@asynccontextmanager
async def serving(path: Path, answer: Callable[[Message], Awaitable[Message]]) -> AsyncIterator[None]:
    """Answer requests on a Unix socket for the duration of the block.

    Calls that are still running when it ends are cancelled, and waited for.
    """
    calls: set[asyncio.Future[Any]] = set()

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(ValueError, ConnectionError):  # the caller has gone, or sent no valid request
                call = track(answer(dict(json.loads(await reader.readline()))))
                hang_up = track(_until_closed(reader))
                await asyncio.wait([call, hang_up], return_when=asyncio.FIRST_COMPLETED)
                if not call.done():  # so that a trial which nobody waits for does not take the device
                    call.cancel()
                    return
                writer.write(json.dumps(call.result()).encode() + b"\n")
                await writer.drain()
        finally:
            writer.close()

    def track(work: Awaitable[Any]) -> asyncio.Future[Any]:
        call = asyncio.ensure_future(work)
        calls.add(call)
        call.add_done_callback(calls.discard)
        return call

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        track(serve(reader, writer))

    path.parent.chmod(0o700)
    server = await asyncio.start_unix_server(accept, path, limit=LONGEST_REQUEST)
    try:
        yield
    finally:
        server.close()
        for call in calls:
            call.cancel()
        await asyncio.gather(*calls, return_exceptions=True)


async def _until_closed(reader: asyncio.StreamReader) -> None:
    with suppress(ConnectionError):
        await reader.read()


async def ask(request: Message, address: str | None = None) -> Message:
    """Send a request to the runner, and return its answer.

    A request with no `tool` gets the list of tools. Cancelling this coroutine cancels the call.
    """
    try:
        reader, writer = await asyncio.open_unix_connection(address or os.environ[VARIABLE])
        with closing(writer):
            writer.write(json.dumps(request).encode() + b"\n")
            answer: Message = json.loads(await reader.read())
    except (KeyError, OSError, ValueError) as error:
        raise SetupError(
            "This is for an agent, during its turn, if `tools` in program.md allows it. "
            "To test an edit of your own, use `autoresearch try`."
        ) from error
    return answer
