"""Opening and closing a registry."""

import asyncio
import os
from collections.abc import Mapping

from ._composites import Composites, Workflows
from ._errors import UsageError
from ._gateway import Gateway
from ._scope import Scope
from ._verbs import Call, Handle, Owner, awaitable, blocking


class Store(Handle):
    """An open registry. It may be used from several threads and event loops at once."""

    _group = "service"

    def for_store(self) -> Scope:
        """Returns the scope of the global services."""
        return Scope(self._owner)

    def for_agent(self, agent_id: str) -> Scope:
        """Returns one agent's scope: the global services that it has attached, and its own."""
        if not isinstance(agent_id, str):
            raise UsageError(f"an agent's id must be text, and not {agent_id!r}")
        return Scope(self._owner, {"agent": agent_id})

    def for_project(self, folder: str | os.PathLike[str]) -> Scope:
        """Returns the scope of the nearest project at or above `folder`."""
        return Scope(self._owner, {"project": os.path.abspath(folder)})

    def composites(self) -> Composites:
        """Returns a handle to the composites."""
        return Composites(self._owner)

    def workflows(self) -> Workflows:
        """Returns a handle to the workflows and their runs."""
        return Workflows(self._owner)

    def _agents(self) -> Call[list[str]]:
        """Returns the ids of the agents that have any service."""
        return self._call("agents")

    agents = blocking(_agents)
    agents_async = awaitable(_agents)

    def _projects(self) -> Call[list[str]]:
        """Returns the folders of the projects."""
        return self._call("projects")

    projects = blocking(_projects)
    projects_async = awaitable(_projects)

    def close(self) -> None:
        """Stops the servers and the gateway, and waits for that."""
        self._owner.gateway.close()

    async def close_async(self) -> None:
        """Like `close`, without blocking the event loop."""
        await asyncio.to_thread(self.close)

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> "Store":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close_async()


def open(
    database: str | os.PathLike[str] | None = None,
    *,
    env: Mapping[str, str] | None = None,
    locked: bool = False,
) -> Store:
    """Opens the registry in a file or at a `postgres://` URL, or else the user's own.

    The gateway gets this process's environment as it is now, with `env` added. If `locked`, it
    withholds the tools that are new or changed since `mcpweave lock`.
    """
    environment = {**os.environ, **(env or {})}
    path = os.fspath(database) if database is not None else environment.get("MCPWEAVE_DB")
    if path == ":memory:":
        raise UsageError("a registry cannot be in memory; give a file in a temporary folder")
    if path:
        # A URL may have a password, which must not be in a command line.
        is_url = "://" in path
        environment["MCPWEAVE_DB"] = path if is_url else os.path.abspath(os.path.expanduser(path))
    return Store(Owner(Gateway(environment, ["--locked"] if locked else [])))
