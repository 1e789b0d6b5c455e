"""Register MCP servers, and call their tools, from Python.

`open` starts one gateway, which runs the servers until the store is closed or Python exits.
"""

from ._binary import binary
from ._composites import Composites, Workflows
from ._errors import (
    CallError,
    CallTimeoutError,
    ConfigError,
    ConflictError,
    Error,
    GatewayError,
    NotFoundError,
    StorageError,
    UsageError,
    WaitTimeoutError,
)
from ._gateway import ServerParameters
from ._scope import Scope
from ._store import Store, open

__all__ = [
    "CallError",
    "CallTimeoutError",
    "Composites",
    "ConfigError",
    "ConflictError",
    "Error",
    "GatewayError",
    "NotFoundError",
    "Scope",
    "ServerParameters",
    "StorageError",
    "Store",
    "UsageError",
    "WaitTimeoutError",
    "Workflows",
    "binary",
    "open",
]
