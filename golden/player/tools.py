"""Watched tools: their calls are recorded, and answered from a stub if there is one."""

import builtins
import dataclasses
import gc
import inspect
import time
import typing
from annotationlib import Format
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import partial
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

import anyio

from golden.bots.arguments import Describer
from golden.bots.frameworks import FRAMEWORKS
from golden.bots.replies import lost_classes
from golden.bots.stub_values import convert
from golden.clock import call_order
from golden.conversation.times import seconds
from golden.conversation.types import Stub
from golden.errors import GoldenError
from golden.player.stubs import exception_for
from golden.state import current_play, scoped
from golden.values import Json, Object, parse, strings

if TYPE_CHECKING:
    from golden.player.play import Play


def function_of(name: str, tool: Any) -> FunctionType:
    """Return the function that does a tool's work, below any decorators."""
    function = getattr(tool, "__func__", tool)
    with suppress(ValueError):
        function = inspect.unwrap(function)
    if isinstance(function, FunctionType):
        return function
    module, _, path = name.partition(":")
    inside = [found for found in _functions_in(tool) if found.__module__ == module]
    if len(chosen := [found for found in inside if found.__name__ == path.rpartition(".")[2]] or inside) != 1:
        raise GoldenError(
            f"the tool {name!r} cannot be watched, for it is not one Python function. Name that function."
        )
    return function_of(name, chosen[0])


def _functions_in(thing: Any) -> set[FunctionType]:
    """Find the functions that a framework's tool object holds in an attribute or a closure, a few levels down."""
    found: set[FunctionType] = set()
    level = [] if isinstance(thing, type) else [thing]
    for _ in range(7):
        found.update(each for each in level if isinstance(each, FunctionType))
        inner = [item for each in level for item in _held_by(each) if not isinstance(item, type | ModuleType)]
        level = list({id(item): item for item in inner}.values())[:2000]
    return found


def _held_by(thing: Any) -> list[Any]:
    if isinstance(thing, FunctionType):
        is_wrapper = thing.__module__.startswith("functools") or any(each.defines(thing) for each in FRAMEWORKS)
        return list(thing.__closure__ or ()) if is_wrapper else []
    return gc.get_referents(thing)


def intercept(function: FunctionType, arguments: dict[str, Any], call_real: Callable[[], Any]) -> Any:
    play = current_play()
    if play is None or (name := play.tools.get(function)) is None:
        return call_real()
    is_shared = play.stubber.is_shared(name)
    entry = _describe_call(play, name, function, arguments, is_recorded=not is_shared)
    args = entry["args"]
    if is_shared:
        play.recorder.unrecorded.add(name)
    else:
        play.recorder.note_call(entry)
        play.recorder.count_as_run(name, function.__name__)
    if not play.stubber.has(name):
        if not play.stubber.keeping or inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            return call_real()
        keep = _keep_later if inspect.iscoroutinefunction(function) else _keep
        return keep(call_real, partial(play.recorder.keep_stub, name, list(strings(args))))
    call_order.wait()
    stub = play.stubber.take_for_tool(entry)
    if inspect.isasyncgenfunction(function):
        return _yield_later(stub)
    if inspect.iscoroutinefunction(function):
        return _return_later(stub, function)
    if stub.latency:
        time.sleep(seconds(stub.latency))
    return iter(_items(stub)) if inspect.isgeneratorfunction(function) else _result(stub, function)


def _describe_call(play: Play, name: str, function: FunctionType, arguments: Object, *, is_recorded: bool) -> Object:
    """Make the entry for `called`. Format 1 left out every argument named `self` or `cls`."""
    is_new_format, omitted = play.recorder.format > 1, play.omitted_args
    given = {
        key: value for key, value in arguments.items() if f"{name}.{key}" not in omitted and not _is_context(value)
    }
    first = next(iter(arguments), "")
    is_method = first in ("self", "cls") and _is_method_of(function, arguments[first])
    receiver = given.pop(first, None) if is_method else None
    given = {key: value for key, value in given.items() if is_new_format or key not in ("self", "cls")}
    describer = Describer(omitted, in_full=is_new_format)
    entry: Object = {"tool": name, "args": describer.describe(given, name)}
    if classes := lost_classes(given):
        entry["classes"] = classes
    if is_new_format and receiver is not None and not isinstance(receiver, play.bot_classes):
        attributes = describer.short_attributes(receiver, f"{name}.self")
        kind = receiver if isinstance(receiver, type) else type(receiver)
        if kind.__qualname__ != function.__qualname__.rpartition(".")[0]:  # It inherits the method.
            attributes = {f"<{kind.__name__}>": attributes}
        entry |= {"self": attributes} if attributes else {}
    for place, found in describer.unknown.items() if is_recorded and not play.recorder.is_muted else ():
        play.recorder.report("argument_not_json", place=place, found=found)
    return entry


def _is_method_of(function: FunctionType, thing: Any) -> bool:
    classes = (*type(thing).__mro__, *(thing.__mro__ if isinstance(thing, type) else ()))
    return any(kind.__qualname__ == function.__qualname__.rpartition(".")[0] for kind in classes)


@contextmanager
def _keeping(keep: Callable[[Object], None]) -> Iterator[Callable[[Any], Any]]:
    """Run a tool on the real network, and keep what it returns or raises as a stub."""

    def returned(value: Any) -> Any:
        keep({"returns": Describer().describe(value)})
        return value

    try:
        with scoped(real_network=True):
            yield returned
    except Exception as error:
        name = type(error).__name__
        keep({"error": name if hasattr(builtins, name) else str(error) or name})
        raise


def _keep(call_real: Callable[[], Any], keep: Callable[[Object], None]) -> Any:
    with _keeping(keep) as returned:
        return returned(call_real())


async def _keep_later(call_real: Callable[[], Any], keep: Callable[[Object], None]) -> Any:
    with _keeping(keep) as returned:
        return returned(await call_real())


async def _return_later(stub: Stub, function: FunctionType) -> Any:
    await anyio.sleep(seconds(stub.latency))
    return _result(stub, function)


async def _yield_later(stub: Stub) -> AsyncIterator[Json]:
    await anyio.sleep(seconds(stub.latency))
    for item in _items(stub):
        yield item


def _items(stub: Stub) -> list[Json]:
    return value if isinstance(value := _value(stub), list) else [value]


def _value(stub: Stub) -> Json:
    if stub.error is not None:
        raise exception_for(stub.error)
    return deepcopy(stub.returns)


def _result(stub: Stub, function: FunctionType) -> Any:
    """Return the stub's value, converted to the model or dataclass that the function is declared to return."""
    value, kind = _value(stub), None
    with suppress(NameError, TypeError):
        kind = typing.get_type_hints(function, format=Format.FORWARDREF).get("return")
    if isinstance(value, str) and (typing.get_origin(kind) or kind) in (dict, list):  # As a log holds a result.
        with suppress(ValueError):
            value = parse(value)
    kinds = (kind, *typing.get_args(kind))
    has_class = any(hasattr(each, "model_validate") or dataclasses.is_dataclass(each) for each in kinds)
    if not has_class or not isinstance(value, dict | list):
        return value
    try:
        return convert(value, kind)
    except ValueError as error:
        if play := current_play():
            play.recorder.report("stub_wrong_type", function=function.__name__, reason=str(error))
        raise


def _is_context(value: Any) -> bool:
    """Whether an argument is a framework's own context, which is full of run ids and is not recorded."""
    if isinstance(value, dict):
        return {"callbacks", "configurable"} <= value.keys()
    kinds = type(value).__mro__
    return any(kind.__name__ in each.contexts and each.defines(kind) for kind in kinds for each in FRAMEWORKS)
