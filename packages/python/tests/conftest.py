import sys
import time
from pathlib import Path

import pytest

import mcpweave

COUNTER = {"command": sys.executable, "args": [str(Path(__file__).with_name("server.py"))]}


@pytest.fixture
def store(tmp_path):
    with mcpweave.open(tmp_path / "tools.db", env={"HOME": str(tmp_path)}) as opened:
        yield opened


@pytest.fixture
def counter(store):
    """The store, with the running service `counter`."""
    store.for_store().add_service({"counter": COUNTER})
    store.for_store().wait_service("counter", timeout=60)
    return store


def value(result):
    return result["structuredContent"]["result"]


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
