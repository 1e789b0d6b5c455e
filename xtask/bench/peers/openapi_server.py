"""Serves an OpenAPI spec with FastMCP's defaults: `openapi_server.py SPEC BASE_URL PORT`."""

import json
import sys
from pathlib import Path

import httpx2
from fastmcp import FastMCP

spec, base_url, port = sys.argv[1:]
server = FastMCP.from_openapi(
    json.loads(Path(spec).read_bytes()),
    client=httpx2.AsyncClient(base_url=base_url),
    mcp_names={"gitignore/get-template": "template"},
)
server.run("http", host="127.0.0.1", port=int(port), show_banner=False, log_level="ERROR")
