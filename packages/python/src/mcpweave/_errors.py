"""The exceptions. Each has the message that the command line would print."""


class Error(Exception):
    """The base of every exception that mcpweave raises."""


class ConfigError(Error, ValueError):
    """A config, a manifest or a workflow is wrong, so nothing was changed."""


class UsageError(Error, ValueError):
    """An argument has the wrong type or value."""


class NotFoundError(Error, LookupError):
    """There is no service, tool, composite, workflow or run of that name."""


class ConflictError(Error):
    """The change does not fit what is stored, as when a name is taken or a service is in use."""


class WaitTimeoutError(Error, TimeoutError):
    """A service did not reach a status in time."""


class CallError(Error):
    """A call had no result. A tool that fails has one, with `isError`."""

    #: The parts of the server's JSON-RPC error, if it answered with one.
    code: int | None = None
    data: object = None


class CallTimeoutError(CallError, TimeoutError):
    """A call had no answer in time. It may still have had its effect."""


class StorageError(Error):
    """The database cannot be opened, read or written."""


class GatewayError(Error):
    """The gateway cannot be started, has ended, or has been closed."""


BY_KIND: dict[str, type[Error]] = {
    "config": ConfigError,
    "usage": UsageError,
    "not_found": NotFoundError,
    "conflict": ConflictError,
    "wait_timeout": WaitTimeoutError,
    "call": CallError,
    "call_timeout": CallTimeoutError,
    "storage": StorageError,
}
