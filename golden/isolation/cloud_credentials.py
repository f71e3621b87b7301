"""Signs a bot in to AWS and Google Cloud: with dummies in a replay, and for real when the model is real.

A replay's variables hide the files of credentials. That is not enough, since a bot may name a profile, or hold
credentials from before the play that would renew themselves. Nor may a dummy stay in a session that outlives the
replay. If `env` names a file of credentials, the user has chosen it for tests, and the SDK is left to read it.

Real signing in needs the real time, and hosts that the bot never names, so it happens outside the clock and the guard.
"""

import importlib
import os
import re
from datetime import UTC, datetime, timedelta
from typing import Any

from golden.patching import Function, patch, require, substitute
from golden.state import current_play, process, scope, scoped

_DUMMY = "golden-dummy"
_GOOGLE_TOKEN_URL = "https://oauth2.googleapis.com/token"
_GOOGLE_CREDENTIALS = (
    *("oauth2.credentials", "oauth2.service_account", "auth.compute_engine.credentials"),
    *("auth.external_account", "auth.external_account_authorized_user", "auth.impersonated_credentials"),
)


def _is_replay() -> bool:
    return any(play.is_replay for play in list(process.plays))


def _hides_aws_files() -> bool:
    files = (os.environ.get(name) for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"))
    return _is_replay() and all(file == os.devnull for file in files)


def _for_real(sign_in: Function, *args: Any, **options: Any) -> Any:
    """Call an SDK's own function. In a play with a real model, do so on real time and outside the network guard."""
    play = scope.get().play
    if not play or play.is_replay or scope.get().real_network:
        return sign_in(*args, **options)
    with play.clock.paused(), scoped(real_network=True):
        return sign_in(*args, **options)


def _replay_aws_keys() -> Any:
    """Return the keys in a replay's variables, which are dummies unless `env` gives some for tests."""
    keys = (os.environ[name] for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"))
    token = os.environ.get("AWS_SESSION_TOKEN", "")
    is_for_tests = token and not token.startswith(_DUMMY)  # A test server would refuse a dummy one.
    return importlib.import_module("botocore.credentials").Credentials(*keys, token if is_for_tests else None, "env")


def _without_files(full_config: Any) -> property:
    return property(lambda session: {"profiles": {}} if _hides_aws_files() else full_config.__get__(session))


substitute("botocore.session:Session.full_config", _without_files)


@patch("botocore.session:Session.get_scoped_config")
def _aws_profile(get_profile: Function, session: Any) -> Any:
    """In a replay every profile exists, and is empty."""
    return {} if _hides_aws_files() else get_profile(session)


@patch("botocore.session:Session.get_credentials")
def _aws_credentials(get_credentials: Function, session: Any) -> Any:
    if not _hides_aws_files():
        return _for_real(get_credentials, session)
    require("botocore", session, "_credentials")  # Private, but nothing else tells the keys that the bot gave it.
    return session._credentials if getattr(session._credentials, "method", None) == "explicit" else _replay_aws_keys()


# Private, but every way of reading such credentials renews them through it.
@patch("botocore.credentials:RefreshableCredentials._refresh")
def _renew_aws_credentials(renew: Function, credentials: Any) -> None:
    if not _hides_aws_files():
        _for_real(renew, credentials)


@patch("botocore.credentials:RefreshableCredentials.get_frozen_credentials")
def _renewable_aws_keys(get_keys: Function, credentials: Any) -> Any:
    return _replay_aws_keys().get_frozen_credentials() if _hides_aws_files() else get_keys(credentials)


@patch("botocore.auth:SigV4Auth.add_auth")
def _sign(sign: Function, *args: Any, **options: Any) -> Any:
    """AWS refuses a signature whose time is a few minutes out. A link that the bot signs keeps the fake time."""
    play = scope.get().play
    if not play or play.is_replay or "Query" in type(args[0]).__name__:
        return sign(*args, **options)
    with scoped(clock=None):
        return sign(*args, **options)


# The second name is private. `default` calls it first, so it reaches a module that imported `default` by name.
@patch("google.auth:default", "google.auth._default:_get_explicit_environ_credentials")
def _google_default(find: Function, *args: Any, **options: Any) -> Any:
    if not _is_replay() or os.environ.get("GOOGLE_APPLICATION_CREDENTIALS"):
        return _for_real(find, *args, **options)
    login = dict.fromkeys(("refresh_token", "client_id", "client_secret"), _DUMMY) | {"token_uri": _GOOGLE_TOKEN_URL}
    credentials = importlib.import_module("google.oauth2.credentials").Credentials(None, **login)
    return credentials, os.environ.get("GOOGLE_CLOUD_PROJECT") or f"{_DUMMY}-project"


@patch(*(f"google.{module}:Credentials.refresh" for module in _GOOGLE_CREDENTIALS))
def _google_token(refresh: Function, credentials: Any, request: Any) -> None:
    """Give a replay a dummy token. If the file has a stub for Google's token, as release 0.1.0 needed, use that."""
    play = current_play()
    if play and re.search("oauth|token", play.stubber.key_for("POST", _GOOGLE_TOKEN_URL) or ""):
        refresh(credentials, request)
    elif _is_replay():
        credentials.token = f"{_DUMMY}-token"
        credentials.expiry = datetime.now(UTC).replace(tzinfo=None) + timedelta(hours=1)
    else:
        _for_real(refresh, credentials, request)
