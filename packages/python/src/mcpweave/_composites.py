"""Composites, which serve a chosen set of tools, and workflows, which are series of calls."""

import builtins
import os
from collections.abc import Mapping
from typing import Any

from ._gateway import ServerParameters
from ._verbs import Call, Document, Handle, Object, awaitable, blocking


class Composites(Handle):
    """The composites. A change returns the manifest, with its secrets masked."""

    _group = "composite"

    def server_parameters(self, name: str) -> ServerParameters:
        """Returns how an MCP client starts a gateway that serves one composite."""
        return self._owner.gateway.server_parameters([f"--composite={name}"], os.getcwd())

    def _create(self, manifest: Document) -> Call[Object]:
        """Stores a new composite."""
        return self._call_here("create", manifest=manifest)

    create = blocking(_create)
    create_async = awaitable(_create)

    def _update(self, name: str, changes: Document) -> Call[Object]:
        """Replaces each field that `changes` has."""
        return self._call_here("update", name=name, changes=changes)

    update = blocking(_update)
    update_async = awaitable(_update)

    def _delete(self, name: str) -> Call[bool]:
        """Deletes a composite, but not its services or workflows."""
        return self._call("delete", name=name)

    delete = blocking(_delete)
    delete_async = awaitable(_delete)

    def _get(self, name: str) -> Call[Object]:
        """Returns one manifest."""
        return self._call("get", name=name)

    get = blocking(_get)
    get_async = awaitable(_get)

    def _list(self) -> Call[builtins.list[Object]]:
        """Returns every manifest."""
        return self._call("list")

    list = blocking(_list)
    list_async = awaitable(_list)

    def _add_upstream(self, name: str, upstream: Document) -> Call[Object]:
        """Adds an entry to its `upstreams`."""
        return self._call_here("add_upstream", name=name, upstream=upstream)

    add_upstream = blocking(_add_upstream)
    add_upstream_async = awaitable(_add_upstream)

    def _remove_upstream(self, name: str, key: str) -> Call[Object]:
        """Removes an upstream, with all that was selected from it."""
        return self._call("remove_upstream", name=name, key=key)

    remove_upstream = blocking(_remove_upstream)
    remove_upstream_async = awaitable(_remove_upstream)

    def _add_tool(self, name: str, key: str, tool: str, alias: str | None = None) -> Call[Object]:
        """Selects one of an upstream's tools, by name or glob."""
        return self._call("add_tool", name=name, key=key, tool=tool, alias=alias)

    add_tool = blocking(_add_tool)
    add_tool_async = awaitable(_add_tool)

    def _remove_tool(self, name: str, key: str, tool: str) -> Call[Object]:
        """Stops serving one of an upstream's tools."""
        return self._call("remove_tool", name=name, key=key, tool=tool)

    remove_tool = blocking(_remove_tool)
    remove_tool_async = awaitable(_remove_tool)

    def _statuses(self, name: str) -> Call[dict[str, Object]]:
        """Returns each upstream's status by its key."""
        return self._call("statuses", name=name)

    statuses = blocking(_statuses)
    statuses_async = awaitable(_statuses)

    def _list_tools(self, name: str) -> Call[builtins.list[Object]]:
        """Returns the MCP definitions of its tools and workflows."""
        return self._call("list_tools", name=name)

    list_tools = blocking(_list_tools)
    list_tools_async = awaitable(_list_tools)

    def _call_tool(
        self, name: str, tool: str, arguments: Mapping[str, Any] | None = None
    ) -> Call[Object]:
        """Calls one of those, and returns the MCP result."""
        return self._call("call_tool", name=name, tool=tool, arguments=arguments or {})

    call_tool = blocking(_call_tool)
    call_tool_async = awaitable(_call_tool)


class Workflows(Handle):
    """The workflows and their runs. Without a `version`, a verb means the highest."""

    _group = "workflow"

    def _register(self, manifest: Document) -> Call[Object]:
        """Stores a new version of a workflow."""
        return self._call("register", manifest=manifest)

    register = blocking(_register)
    register_async = awaitable(_register)

    def _update(
        self,
        name: str,
        manifest: Document | None = None,
        version: int | None = None,
        enabled: bool | None = None,
    ) -> Call[Object]:
        """Changes one version in place."""
        return self._call("update", name=name, manifest=manifest, version=version, enabled=enabled)

    update = blocking(_update)
    update_async = awaitable(_update)

    def _delete(self, name: str, version: int | None = None) -> Call[int]:
        """Deletes one version, or else all, and returns how many."""
        return self._call("delete", name=name, version=version)

    delete = blocking(_delete)
    delete_async = awaitable(_delete)

    def _get(self, name: str, version: int | None = None) -> Call[Object]:
        """Returns one version."""
        return self._call("get", name=name, version=version)

    get = blocking(_get)
    get_async = awaitable(_get)

    def _list(self) -> Call[builtins.list[Object]]:
        """Returns every version of every workflow."""
        return self._call("list")

    list = blocking(_list)
    list_async = awaitable(_list)

    def _run(
        self,
        name: str,
        params: Mapping[str, Any] | None = None,
        version: int | None = None,
        composite: str | None = None,
    ) -> Call[Object]:
        """Runs a workflow to its end or first checkpoint. The run's `status` may be `failed`."""
        return self._call(
            "run", name=name, params=params or {}, version=version, composite=composite
        )

    run = blocking(_run)
    run_async = awaitable(_run)

    def _resume(self, run_id: str, approved: bool = True) -> Call[Object]:
        """Resumes a paused run, or fails it."""
        return self._call("resume", run_id=run_id, approved=approved)

    resume = blocking(_resume)
    resume_async = awaitable(_resume)

    def _runs(
        self, name: str | None = None, paused: bool = False, limit: int = 100
    ) -> Call[builtins.list[Object]]:
        """Returns the last runs, the newest first."""
        return self._call("runs", name=name, paused=paused, limit=limit)

    runs = blocking(_runs)
    runs_async = awaitable(_runs)
