"""The MCP server that an agent's CLI starts. It passes each call on to the runner, through the given socket."""

import asyncio
import sys
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from autoresearch.tools.channel import ask


async def serve(address: str) -> None:
    async def list_tools(context: Any, parameters: Any) -> types.ListToolsResult:
        functions = (await ask({}, address))["functions"]
        tools = [
            types.Tool(name=f["name"], description=f["description"], input_schema=f["parameters"]) for f in functions
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(context: Any, call: types.CallToolRequestParams) -> types.CallToolResult:
        answer = await ask({"tool": call.name, "arguments": call.arguments or {}}, address)
        return types.CallToolResult(content=[types.TextContent(text=answer["text"])], is_error=answer["has_failed"])

    server = Server("autoresearch", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


if __name__ == "__main__":
    asyncio.run(serve(sys.argv[1]))
