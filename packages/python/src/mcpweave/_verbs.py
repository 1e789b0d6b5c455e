"""Makes a blocking method and its async twin from one definition."""

import functools
import os
import weakref
from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from ._errors import UsageError
from ._gateway import Gateway, Request

Object = dict[str, Any]
#: A config, a manifest or a workflow: as data, or as JSON, YAML or TOML text.
Document = Mapping[str, Any] | Sequence[Any] | str

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


class Owner:
    """Closes a gateway once the store and all its scopes are gone, or when Python exits."""

    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway
        weakref.finalize(self, gateway.close)


class Call(Generic[_Result]):
    """A request, with the type of its result."""

    def __init__(self, request: Request) -> None:
        self.request = request


class Handle:
    """A group of verbs."""

    _group: str

    def __init__(self, owner: Owner, place: Mapping[str, str] | None = None) -> None:
        self._owner = owner
        self._place = place or {}

    def _call(self, verb: str, /, **parameters: object) -> Call[Any]:
        for name in ("arguments", "params"):
            if not isinstance(parameters.get(name, {}), Mapping):
                raise UsageError(f"`{name}` must be a dict")
        return Call({**self._place, "verb": {self._group: {verb: parameters}}})

    def _call_here(self, verb: str, /, **parameters: object) -> Call[Any]:
        """Like `_call`, for a verb that may be given paths relative to the current folder."""
        return Call({**self._call(verb, **parameters).request, "folder": os.getcwd()})


_Handle = TypeVar("_Handle", bound=Handle)


def blocking(
    define: Callable[Concatenate[_Handle, _Parameters], Call[_Result]],
) -> Callable[Concatenate[_Handle, _Parameters], _Result]:
    @functools.wraps(define)
    def method(self: _Handle, /, *args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        result: _Result = self._owner.gateway.call(define(self, *args, **kwargs).request)
        return result

    return method


def awaitable(
    define: Callable[Concatenate[_Handle, _Parameters], Call[_Result]],
) -> Callable[Concatenate[_Handle, _Parameters], Coroutine[Any, Any, _Result]]:
    @functools.wraps(define)
    async def method(
        self: _Handle, /, *args: _Parameters.args, **kwargs: _Parameters.kwargs
    ) -> _Result:
        request = define(self, *args, **kwargs).request
        result: _Result = await self._owner.gateway.call_async(request)
        return result

    return method
