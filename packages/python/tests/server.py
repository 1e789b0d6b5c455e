"""A server, built with the official SDK, that keeps a count."""

import os
from pathlib import Path

import anyio
from mcp.server.mcpserver import MCPServer

server = MCPServer("counter")
count = 0


@server.tool()
async def add(amount: int) -> int:
    global count
    count += amount
    return count


@server.tool()
def processes() -> list[int]:
    return [os.getpid(), os.getppid()]


@server.tool()
def surroundings() -> list[str]:
    return [os.getcwd(), *os.environ]


@server.tool()
async def hold(folder: str) -> None:
    try:
        Path(folder, "began").touch()
        await anyio.sleep_forever()
    finally:
        Path(folder, "cancelled").touch()


@server.prompt()
def greeting(name: str) -> str:
    return f"Greet {name}."


server.run()
