"""Spares a replay work that a client does over again, to the same result.

Each name is private. If one moves, a replay is only a little slower.
"""

import os
from functools import lru_cache
from typing import Any

from golden.clock.timeline import active
from golden.patching import Function, patch


@patch("openai._base_client:asyncify", "anthropic._base_client:asyncify")
def _asyncify(asyncify: Function) -> Function:
    """Each new async client goes to a thread just to read the platform's name, which is cached, for a header."""

    def asyncify_unless_trivial(function: Function) -> Any:
        async def call() -> Any:
            return function()

        return call if active() and function.__name__ == "get_platform" else asyncify(function)

    return asyncify_unless_trivial


@patch("httpx._client:get_environment_proxies", "httpx2._client:get_environment_proxies")
def _proxies(look_up: Function) -> Function:
    """Each new client reads all of the environment twice, only to find that a replay has turned proxies off."""
    return lambda: {} if active() and os.environ.get("no_proxy") == "*" else look_up()


@patch("httpx._urlparse:ParseResult.copy_with", "httpx2._urlparse:ParseResult.copy_with")
def _copy_url(copy_with: Function) -> Function:
    """An SDK joins the same path to the same address for each call. A parsed address is a tuple of strings."""
    remembered = lru_cache(maxsize=64)(copy_with)
    return lambda url, **parts: (remembered if active() else copy_with)(url, **parts)
