"""The MCP server, through the protocol's own client."""

import asyncio
import sys
import tempfile
from pathlib import Path

from mcp import ClientSession, StdioServerParameters, stdio_client

from autoresearch.tools import mcp_server
from autoresearch.tools.channel import serving


def test_a_failed_call_is_an_error_and_a_cancelled_one_ends():
    async def converse(address):
        began = asyncio.Event()
        ended = asyncio.Event()

        async def answer(request):
            if request.get("tool") == "trial":
                began.set()
                try:
                    await asyncio.sleep(600)
                finally:
                    ended.set()
            return {"functions": [], "text": "no", "has_failed": True}

        server = StdioServerParameters(command=sys.executable, args=["-m", mcp_server.__name__, str(address)])
        async with serving(address, answer), stdio_client(server) as streams, ClientSession(*streams) as session:
            await session.initialize()
            assert (await session.call_tool("shell", {})).is_error
            call = asyncio.create_task(session.call_tool("trial", {}))
            await began.wait()
            call.cancel()
            await ended.wait()

    with tempfile.TemporaryDirectory() as folder:  # a socket's path has to be short
        asyncio.run(asyncio.wait_for(converse(Path(folder, "socket")), 90))
