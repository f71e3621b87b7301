"""Puts off loading a CA bundle until its first handshake, which in a replay never comes.

Loading one takes as long as some forty model calls, and each fresh SDK client does it. Verification stays on: the hooks
are set on the context itself, so they outlast the play, and a context used in any other way trusts nobody.
"""

import os
import threading
from functools import partial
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
        is_bundle = cafile and os.path.isfile(cafile) and os.path.getsize(cafile) > _BUNDLE_BYTES
        if not (is_bundle and networks()) or not vars(context).keys().isdisjoint(_USES):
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
