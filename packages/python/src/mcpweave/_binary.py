"""Finds the mcpweave program."""

import os
import shutil
from importlib import metadata

from ._errors import GatewayError


def binary() -> str:
    """Returns the path of the program: `MCPWEAVE_BINARY`, this package's own, or one on `PATH`."""
    found = os.environ.get("MCPWEAVE_BINARY") or _in_package() or shutil.which("mcpweave")
    if not found:
        raise GatewayError("the program `mcpweave` was not found; set MCPWEAVE_BINARY to its path")
    return os.path.abspath(found)


def _in_package() -> str | None:
    try:
        files = metadata.files("mcpweave") or []
    except metadata.PackageNotFoundError:
        return None
    paths = (str(file.locate()) for file in files if file.name in ("mcpweave", "mcpweave.exe"))
    return next((path for path in paths if os.path.isfile(path)), None)
