"""The services of the whole store, of one agent or of one project."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

from ._errors import UsageError
from ._gateway import ServerParameters
from ._verbs import Call, Document, Handle, Object, awaitable, blocking

_METHODS = {"tools/call": "CallTool", "prompts/get": "GetPrompt", "resources/read": "ReadResource"}


class Scope(Handle):
    """A set of services. Each verb has a twin that ends in `_async`."""

    _group = "service"

    def server_parameters(self) -> ServerParameters:
        """Returns how an MCP client starts a gateway that serves this scope's tools.

        That gateway runs servers of its own, which end with the client's session.
        """
        gateway = self._owner.gateway
        if "project" in self._place:
            return gateway.server_parameters([], self._place["project"])
        agent = [f"--agent={self._place['agent']}"] if "agent" in self._place else []
        return gateway.server_parameters(["--no-project", *agent], os.getcwd())

    def _add_service(
        self,
        config: Document | os.PathLike[str] | None = None,
        json_file: str | os.PathLike[str] | None = None,
        headers: Mapping[str, str] | None = None,
        *,
        replace: bool = False,
    ) -> Call[bool]:
        """Adds every service of a config, and starts them without waiting.

        `json_file` wins over `config`. In an agent's scope, a global service's name attaches it.
        """
        if config is None and json_file is None:
            raise UsageError("give `config` or `json_file`")
        if json_file is None and isinstance(config, os.PathLike):
            json_file = config
        return self._call_here(
            "add_service",
            config=config,
            json_file=json_file,
            headers=headers or {},
            replace=replace,
        )

    add_service = blocking(_add_service)
    add_service_async = awaitable(_add_service)

    def _wait_service(
        self, name: str, status: str | Sequence[str] = "healthy", timeout: float | None = 30
    ) -> Call[Object]:
        """Waits until a service has one of these statuses, and returns its status."""
        statuses = [status] if isinstance(status, str) else list(status)
        seconds = None if timeout == math.inf else timeout
        return self._call("wait_service", name=name, status=statuses, timeout=seconds)

    wait_service = blocking(_wait_service)
    wait_service_async = awaitable(_wait_service)

    def _update_service(self, name: str, config: Document) -> Call[bool]:
        """Replaces a service's settings."""
        return self._call_here("update_service", name=name, config=config)

    update_service = blocking(_update_service)
    update_service_async = awaitable(_update_service)

    def _patch_service(self, name: str, config: Document) -> Call[bool]:
        """Merges `config` into a service's settings. A value of `None` removes its key."""
        return self._call_here("patch_service", name=name, config=config)

    patch_service = blocking(_patch_service)
    patch_service_async = awaitable(_patch_service)

    def _edit_service(self, name: str, version: int, config: Document) -> Call[bool]:
        """Saves an edited `config` from `get_service`, unless its `version` is out of date."""
        return self._call_here("edit_service", name=name, version=version, config=config)

    edit_service = blocking(_edit_service)
    edit_service_async = awaitable(_edit_service)

    def _enable_service(self, name: str) -> Call[bool]:
        """Lets a service run."""
        return self._call("enable_service", name=name)

    enable_service = blocking(_enable_service)
    enable_service_async = awaitable(_enable_service)

    def _disable_service(self, name: str) -> Call[bool]:
        """Stops a service, and keeps its settings."""
        return self._call("disable_service", name=name)

    disable_service = blocking(_disable_service)
    disable_service_async = awaitable(_disable_service)

    def _enable_tools(self, name: str, glob: str) -> Call[bool]:
        """Serves those of a service's tools that match again."""
        return self._call("enable_tools", name=name, glob=glob)

    enable_tools = blocking(_enable_tools)
    enable_tools_async = awaitable(_enable_tools)

    def _disable_tools(self, name: str, glob: str) -> Call[bool]:
        """Stops serving those of a service's tools that match."""
        return self._call("disable_tools", name=name, glob=glob)

    disable_tools = blocking(_disable_tools)
    disable_tools_async = awaitable(_disable_tools)

    def _restart_service(self, name: str) -> Call[bool]:
        """Restarts a service in every gateway that runs it."""
        return self._call("restart_service", name=name)

    restart_service = blocking(_restart_service)
    restart_service_async = awaitable(_restart_service)

    def _delete_service(self, name: str) -> Call[bool]:
        """Deletes a service that no agent or composite uses, or detaches it from this agent."""
        return self._call("delete_service", name=name)

    delete_service = blocking(_delete_service)
    delete_service_async = awaitable(_delete_service)

    def _force_delete_service(self, name: str) -> Call[list[str]]:
        """Deletes a service even if it is in use, and returns what used it."""
        return self._call("force_delete_service", name=name)

    force_delete_service = blocking(_force_delete_service)
    force_delete_service_async = awaitable(_force_delete_service)

    def _show_config(self) -> Call[Object]:
        """Returns the services as an `mcpServers` config, with secrets masked."""
        return self._call("show_config")

    show_config = blocking(_show_config)
    show_config_async = awaitable(_show_config)

    def _show_config_with_secrets(self) -> Call[Object]:
        """Returns the services as a config that `add_service` reads back."""
        return self._call("show_config_with_secrets")

    show_config_with_secrets = blocking(_show_config_with_secrets)
    show_config_with_secrets_async = awaitable(_show_config_with_secrets)

    def _reset_config(self) -> Call[int]:
        """Deletes this scope's services, or in the store's scope all, and returns how many."""
        return self._call("reset_config")

    reset_config = blocking(_reset_config)
    reset_config_async = awaitable(_reset_config)

    def _get_service(self, name: str) -> Call[Object]:
        """Returns a service's name, transport, version and masked `config`."""
        return self._call("get_service", name=name)

    get_service = blocking(_get_service)
    get_service_async = awaitable(_get_service)

    def _get_service_info(self, name: str) -> Call[Object]:
        """Like `get_service`, with its status, its tools and what uses it."""
        return self._call("get_service_info", name=name)

    get_service_info = blocking(_get_service_info)
    get_service_info_async = awaitable(_get_service_info)

    def _get_service_status(self, name: str) -> Call[Object]:
        """Returns a service's `status`, with the `error` that explains it."""
        return self._call("get_service_status", name=name)

    get_service_status = blocking(_get_service_status)
    get_service_status_async = awaitable(_get_service_status)

    def _list_services(self) -> Call[list[Object]]:
        """Returns each service as `get_service` does."""
        return self._call("list_services")

    list_services = blocking(_list_services)
    list_services_async = awaitable(_list_services)

    def _list_statuses(self) -> Call[dict[str, Object]]:
        """Returns each service's status by its name."""
        return self._call("list_statuses")

    list_statuses = blocking(_list_statuses)
    list_statuses_async = awaitable(_list_statuses)

    def _file_services(self) -> Call[list[Object]]:
        """Returns the services that running gateways have from config files."""
        return self._call("file_services")

    file_services = blocking(_file_services)
    file_services_async = awaitable(_file_services)

    def _project(self) -> Call[str | None]:
        """Returns the folder of the project that this scope is in."""
        return self._call("project")

    project = blocking(_project)
    project_async = awaitable(_project)

    def _logs(
        self, service: str | None = None, after: int | None = None, limit: int = 100
    ) -> Call[list[Object]]:
        """Returns the last log lines, or the first ones `after` a sequence number."""
        return self._call("logs", service=service, after=after, limit=limit)

    logs = blocking(_logs)
    logs_async = awaitable(_logs)

    def _list_tools(self) -> Call[list[Object]]:
        """Returns the MCP definitions of the tools, which are named `SERVICE_TOOL`."""
        return self._call("list_tools")

    list_tools = blocking(_list_tools)
    list_tools_async = awaitable(_list_tools)

    def _call_tool(self, tool: str, arguments: Mapping[str, Any] | None = None) -> Call[Object]:
        """Calls a tool, and returns the MCP result, which may have `isError`."""
        return self._call("call_tool", tool=tool, arguments=arguments or {})

    call_tool = blocking(_call_tool)
    call_tool_async = awaitable(_call_tool)

    def _request(
        self, method: str, target: str, params: Mapping[str, Any] | None = None
    ) -> Call[Object]:
        """Sends a `prompts/get`, `resources/read` or `tools/call` for a name or a URI."""
        if method not in _METHODS:
            raise UsageError(f"the method must be one of {', '.join(_METHODS)}")
        return self._call("request", method=_METHODS[method], target=target, params=params or {})

    request = blocking(_request)
    request_async = awaitable(_request)

    def _import_servers(
        self, clients: Sequence[str] | None = None, keep_both: bool = False, dry_run: bool = False
    ) -> Call[list[Object]]:
        """Adds the servers of this machine's MCP clients, and returns each one's outcome."""
        return self._call_here("import", clients=clients, keep_both=keep_both, dry_run=dry_run)

    import_servers = blocking(_import_servers)
    import_servers_async = awaitable(_import_servers)
