"""Times tool calls from Python: `python_calls.py ENTRY_JSON`, with an empty folder as `HOME`.

It prints the median microseconds of a call through mcpweave and through MCPStore, as a JSON list.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import mcpweave
from mcpstore import MCPStore

TURNS = 10
CALLS_IN_A_TURN = 200


def microseconds(call: Callable[[str, dict[str, str]], Any], number: int) -> float:
    message = f"hello {number}"
    started = time.perf_counter()
    result = call("bench_echo", {"message": message})
    elapsed = time.perf_counter() - started
    if message not in result["content"][0]["text"]:
        sys.exit(f"a wrong result: {result}")
    return elapsed * 1e6


with mcpweave.open() as store:
    scopes = [store.for_store(), MCPStore.setup_store().for_store()]
    for scope in scopes:
        scope.add_service({"mcpServers": {"bench": json.loads(sys.argv[1])}})
        scope.wait_service("bench", timeout=30)
    times: list[list[float]] = [[], []]
    for _ in range(1 + TURNS):
        for scope, own in zip(scopes, times, strict=True):
            own += [microseconds(scope.call_tool, len(own) + it) for it in range(CALLS_IN_A_TURN)]
    # The first turn warms both up.
    print(json.dumps([statistics.median(own[CALLS_IN_A_TURN:]) for own in times]))
