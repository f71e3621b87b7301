"""Puts off loading a CA bundle until the first TLS handshake, which a replay never makes. Verification stays on.

Loading one takes as long as some forty model calls, and every fresh SDK client does it. The hooks are set on the
context itself, so they outlast the play. Used in any other way, it has no certificates and trusts nobody.
"""

import os
import threading
from contextlib import suppress
from functools import partial
from typing import Any

from golden.network.guard import guarded_plays
from golden.patching import Function, patch

_BUNDLE_BYTES = 50_000  # A smaller file loads quickly, and may be a temporary one that is gone by the first handshake.
_USES = ("wrap_socket", "wrap_bio", "get_ca_certs", "cert_store_stats")


@patch("ssl:SSLContext.load_verify_locations", optional=True)
def _load(load: Function, context: Any, cafile: Any = None, capath: Any = None, cadata: Any = None) -> None:
    if not (guarded_plays() and _is_bundle(cafile)) or not vars(context).keys().isdisjoint(_USES):
        return load(context, cafile, capath, cadata)  # type: ignore[no-any-return]
    cafile, lock = os.path.abspath(cafile), threading.RLock()

    def use(name: str, /, *args: Any, **kwargs: Any) -> Any:
        with lock:
            if name in vars(context):
                load(context, cafile, capath, cadata)
                for hook in _USES:
                    delattr(context, hook)
        return getattr(context, name)(*args, **kwargs)

    vars(context).update({name: partial(use, name) for name in _USES})


def _is_bundle(cafile: Any) -> bool:
    with suppress(OSError, TypeError):
        return os.stat(cafile).st_size > _BUNDLE_BYTES
    return False
