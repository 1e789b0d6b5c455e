import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import COUNTER, eventually, value

import mcpweave

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")

# It prints the ids of the server and of the gateway, and then ends as its input says.
PROGRAM = """
import json, os, sys, mcpweave
scope = mcpweave.open(sys.argv[1]).for_store()
scope.add_service({"counter": json.loads(sys.argv[2])})
print(json.dumps(scope.call_tool("counter_processes")["structuredContent"]["result"]), flush=True)
exec(sys.stdin.readline())
"""


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rsplit(")")[-1].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize(
    "ending",
    [
        "pass",
        "os.kill(os.getpid(), 9)",
        # The child stays until this test closes its input.
        "os.kill(os.getpid(), 9) if os.fork() else sys.stdin.read()",
    ],
)
def test_nothing_is_left_however_python_ends(tmp_path, ending):
    with subprocess.Popen(
        [sys.executable, "-c", PROGRAM, tmp_path / "tools.db", json.dumps(COUNTER)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env={**os.environ, "PYTHONPATH": str(Path(mcpweave.__file__).parent.parent)},
    ) as python:
        assert python.stdin and python.stdout
        processes = json.loads(python.stdout.readline())
        assert all(map(is_running, processes))

        print(ending, file=python.stdin, flush=True)

        eventually(lambda: not any(map(is_running, processes)))


def test_closing_waits_for_the_servers(counter):
    processes = value(counter.for_store().call_tool("counter_processes"))

    counter.close()

    assert not any(map(is_running, processes))
    with pytest.raises(mcpweave.GatewayError, match="closed"):
        counter.for_store().list_services()


def test_a_gateway_that_has_died_is_an_error(counter):
    _, gateway = value(counter.for_store().call_tool("counter_processes"))

    os.kill(gateway, signal.SIGKILL)

    with pytest.raises(mcpweave.GatewayError, match="has ended"):
        counter.for_store().list_services()
