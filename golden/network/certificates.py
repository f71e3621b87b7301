"""Spares each fresh SDK client the setting up of TLS, which a replay never uses. Verification stays on.

Loading a CA bundle takes as long as some forty model calls, so it waits for the first handshake. The hooks are set on
the context itself, so they outlast the play, and a context used in any other way trusts nobody.
"""

import os
import threading
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from golden.network.routing import networks
from golden.patching import Function, patch

_BUNDLE_BYTES = 50_000
"""A smaller file loads quickly, and may be a temporary one that is gone by the first handshake."""
_USES = ("wrap_socket", "wrap_bio", "get_ca_certs", "cert_store_stats")
_lock = threading.RLock()


@patch("ssl:SSLContext.load_verify_locations")
def _load(load: Function) -> Function:
    def load_later(context: Any, cafile: Any = None, capath: Any = None, cadata: Any = None) -> None:
        if not (networks() and _bundle(cafile)) or not vars(context).keys().isdisjoint(_USES):
            return load(context, cafile, capath, cadata)  # type: ignore[no-any-return]
        cafile = os.path.abspath(cafile)

        def use(name: str, /, *args: Any, **kwargs: Any) -> Any:
            with _lock:
                if name in vars(context):
                    load(context, cafile, capath, cadata)
                    for hook in _USES:
                        delattr(context, hook)
            return getattr(context, name)(*args, **kwargs)

        vars(context).update({name: partial(use, name) for name in _USES})

    return load_later


# Private: where a transport gets its context. If it moves, a replay is only a little slower.
@patch("httpx._transports.default:create_ssl_context", "httpx2._transports.default:create_ssl_context")
def _create(create: Function) -> Function:
    """Even an empty context costs as much as a model call, so clients with the default settings share one."""

    def create_or_share(verify: Any = True, cert: Any = None, trust_env: bool = True, **more: Any) -> Any:
        cafile, capath = os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")
        is_default = verify is True and cert is None and trust_env and not more
        if networks() and is_default and ((bundle := _bundle(cafile)) or not (cafile or capath)):
            return _shared(create, bundle)
        return create(verify=verify, cert=cert, trust_env=trust_env, **more)

    return create_or_share


@lru_cache(maxsize=8)
def _shared(create: Function, bundle: object) -> Any:
    """There is another as soon as the bundle changes."""
    return create()


def _bundle(cafile: Any) -> tuple[int, ...] | None:
    """What tells this file from any other, if it is a large one."""
    with suppress(OSError, TypeError):
        if (status := os.stat(cafile)).st_size > _BUNDLE_BYTES:
            return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns
    return None
