"""What the tests of the clock share."""

import contextvars
import datetime
import os
import time

import pytest

ASYNCIO = ["asyncio"] + [pytest.param(("asyncio", {"use_uvloop": True}), id="uvloop")] * (os.name == "posix")
on_asyncio = pytest.mark.parametrize("anyio_backend", ASYNCIO)
everywhere = pytest.mark.parametrize("anyio_backend", [*ASYNCIO, "trio"])
START = datetime.datetime(2025, 1, 6, 9, tzinfo=datetime.UTC).timestamp()


def elapsed():
    return round(time.time() - START, 6)


def real_work(seconds=0.05):
    """Takes real time, on any clock."""
    contextvars.Context().run(time.sleep, seconds)
    return "done"
