"""Converts a stub's JSON to the type that its tool is declared to return."""

import sys
import typing
from typing import Any

import msgspec


def convert(value: Any, kind: Any) -> Any:
    """Raise ValueError if the value does not fit the type, or if golden cannot make that type."""
    try:
        return msgspec.convert(value, kind, dec_hook=lambda model, data: model.model_validate(data))
    except TypeError as error:  # msgspec takes no union of several classes.
        if typing.get_origin(kind) is not typing.Union:
            raise ValueError(str(error)) from None
    members = typing.get_args(kind)
    if any(hasattr(each, "model_validate") for each in members):  # pydantic chooses the member that fits best.
        settings = {"arbitrary_types_allowed": True}
        return sys.modules["pydantic"].TypeAdapter(kind, config=settings).validate_python(value)
    reasons = []
    for member in members:
        try:
            return convert(value, member)
        except ValueError as error:
            reasons.append(str(error))
    raise ValueError("; ".join(reasons))
