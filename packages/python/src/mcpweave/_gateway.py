"""The gateway's process, and the lines of JSON that pass to and from it."""

import asyncio
import contextlib
import itertools
import json
import logging
import os
import subprocess
import sys
import threading
import weakref
from collections.abc import Mapping
from concurrent.futures import Future, InvalidStateError
from typing import IO, Any, TypedDict

from ._binary import binary
from ._errors import BY_KIND, CallError, Error, GatewayError, UsageError

Request = dict[str, Any]

_log = logging.getLogger("mcpweave")
# The gateway gives each server a few seconds to exit, and then kills it.
_EXIT_SECONDS = 20


class ServerParameters(TypedDict):
    """How an MCP client starts a gateway: pass them to `mcp.StdioServerParameters(**...)`."""

    command: str
    args: list[str]
    env: dict[str, str]
    cwd: str


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} cannot be sent as JSON")


_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=_plain).encode


class Gateway:
    """One `mcpweave bridge`. It exits when its input ends, and so never outlives this process."""

    def __init__(self, environment: Mapping[str, str], flags: list[str]) -> None:
        self._program = binary()
        self._environment = environment
        self._flags = flags
        self._ids = itertools.count(1)
        self._lock = threading.Lock()
        self._why_closed: str | None = None
        opened: Future[Any] = Future()
        self._waiting: dict[int, Future[Any]] = {0: opened}
        self._process = self._start()
        assert self._process.stdin and self._process.stdout
        self._input: IO[bytes] = self._process.stdin
        _open_gateways.add(self)
        output = self._process.stdout
        threading.Thread(target=self._read, args=(output,), name="mcpweave", daemon=True).start()
        try:
            self._outcome(opened.result())
        except BaseException:
            self.close()
            raise

    def _start(self) -> "subprocess.Popen[bytes]":
        # In a group of its own, it does not get the Ctrl-C that is meant for Python.
        flags = 0
        if sys.platform == "win32":
            flags = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
        try:
            return subprocess.Popen(
                [self._program, "bridge", *self._flags],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=self._environment,
                start_new_session=True,
                creationflags=flags,
            )
        except (TypeError, ValueError) as error:
            raise UsageError(f"`env` must have names and values that are text: {error}") from error
        except OSError as error:
            raise GatewayError(f"cannot start {self._program}: {error}") from error

    def server_parameters(self, flags: list[str], folder: str) -> ServerParameters:
        withheld = {"COMPOSITE", *self.call({"verb": {"service": {"unnamed_credentials": {}}}})}
        environment = {name: it for name, it in self._environment.items() if name not in withheld}
        arguments = ["serve", "--no-pool", *self._flags, *flags]
        return {"command": self._program, "args": arguments, "env": environment, "cwd": folder}

    def call(self, request: Request) -> Any:
        number = next(self._ids)
        try:
            return self._outcome(self._send(number, request).result())
        finally:
            self._cancel(number)

    async def call_async(self, request: Request) -> Any:
        number = next(self._ids)
        try:
            return self._outcome(await asyncio.wrap_future(self._send(number, request)))
        finally:
            self._cancel(number)

    def _send(self, number: int, request: Request) -> "Future[Any]":
        try:
            line = _encode({"id": number, **request})
        except (TypeError, ValueError) as error:
            raise UsageError(str(error)) from error
        reply: Future[Any] = Future()
        with self._lock:
            if self._why_closed:
                raise GatewayError(self._why_closed)
            self._waiting[number] = reply
            self._write(line)
        return reply

    def _cancel(self, number: int) -> None:
        """Tells the gateway to stop a request, unless that has been answered."""
        if self._waiting.pop(number, None):
            with self._lock:
                self._write(_encode({"id": number}))

    def _write(self, line: str) -> None:
        # If the gateway has ended, the reader fails every request.
        with contextlib.suppress(OSError, ValueError):
            # The first line break ends what a write that Ctrl-C interrupted has left.
            self._input.write(b"\n" + line.encode() + b"\n")
            self._input.flush()

    @staticmethod
    def _outcome(reply: dict[str, Any]) -> Any:
        if error := reply.get("error"):
            exception = BY_KIND.get(error["kind"], Error)(error["message"])
            if isinstance(exception, CallError) and (refusal := error.get("refusal")):
                exception.code, exception.data = refusal.get("code"), refusal.get("data")
            raise exception
        for warning in reply["warnings"]:
            _log.warning("%s", warning)
        return reply["result"]

    def _read(self, output: IO[bytes]) -> None:
        try:
            with output:
                for line in output:
                    self._deliver(line)
        finally:
            with self._lock:
                self._why_closed = self._why_closed or "the gateway has ended; open the store again"
                waiting, self._waiting = self._waiting, {}
            for reply in list(waiting.values()):
                with contextlib.suppress(InvalidStateError):
                    reply.set_exception(GatewayError(self._why_closed))

    def _deliver(self, line: bytes) -> None:
        try:
            reply = json.loads(line)
        except (ValueError, RecursionError) as error:
            # A server's result can be nested more deeply than Python reads.
            failure = {"kind": "call", "message": f"the result cannot be read: {error}"}
            reply = {"id": int(line[len('{"id":') : line.index(b",")]), "error": failure}
        # The caller may have cancelled meanwhile.
        with contextlib.suppress(KeyError, InvalidStateError):
            self._waiting.pop(reply["id"]).set_result(reply)

    def close(self) -> None:
        """Stops the servers and the gateway, and waits for that."""
        if self not in _open_gateways:
            return
        with self._lock, contextlib.suppress(OSError):
            self._why_closed = "the store has been closed"
            self._input.close()
        try:
            self._process.wait(_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        _open_gateways.discard(self)

    def _leave_to_parent(self) -> None:
        """A forked child must neither use the parent's gateway nor keep its input open."""
        self._lock = threading.Lock()
        self._why_closed = "this store belongs to the parent process; open one in this process"
        _open_gateways.discard(self)
        if not self._input.closed:
            nothing = os.open(os.devnull, os.O_WRONLY)
            os.dup2(nothing, self._input.fileno(), inheritable=False)
            os.close(nothing)


_open_gateways: "weakref.WeakSet[Gateway]" = weakref.WeakSet()


def _after_fork() -> None:
    for gateway in list(_open_gateways):
        gateway._leave_to_parent()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
