"""A stand-in for a real provider, on a loopback port."""

import gzip
import hashlib
import hmac
import itertools
import json
import os
import re
import threading
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote, urlsplit

from golden.conversation.types import Step
from golden.conversation.validation import validate
from golden.providers import answers, provider_at, raw_answers
from golden.providers.wire import WireRequest

AWS_SECRET = "made-up-live-secret-1"
# With these, no SDK finds this machine's credentials, or asks a metadata server for some.
NO_CLOUD = {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}
NO_CLOUD |= dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "CLOUDSDK_CONFIG"), os.devnull)


def is_well_signed(path, headers, body):
    """Check a SigV4 signature as AWS does, with its time. A request without one passes."""
    found = re.fullmatch(
        r"AWS4-HMAC-SHA256 Credential=[^/]+/(.+), SignedHeaders=(.+), Signature=(.+)", headers.get("authorization", "")
    )
    if not found:
        return True
    scope, names, signature = found.groups()
    lines = [f"{name}:{headers.get(name)}" for name in names.split(";")]
    canonical = "\n".join(["POST", quote(path), "", *lines, "", names, hashlib.sha256(body).hexdigest()])
    text = "\n".join(["AWS4-HMAC-SHA256", headers["x-amz-date"], scope, hashlib.sha256(canonical.encode()).hexdigest()])
    key = f"AWS4{AWS_SECRET}".encode()
    for part in (*scope.split("/"), text):
        key = hmac.digest(key, part.encode(), "sha256")
    age = datetime.now(UTC) - datetime.fromisoformat(headers["x-amz-date"])
    return key.hex() == signature and abs(age.total_seconds()) < 300


class Provider:
    """Answers with `steps` in turn, or with what `steps(body)` gives.

    A number is an HTTP error, None drops the connection, and a tuple is a status, a content type and a body.
    """

    def __init__(self):
        self.steps, self.requests, self.most_at_once = [], [], 0
        self._at_once, self._ids = 0, itertools.count(700)
        self.logins = []
        self.retry_after = {"retry-after-ms": 1}
        self.dribbles = False
        """Whether to pause inside each character of several bytes."""
        provider = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                sent = self.rfile.read(int(self.headers.get("content-length", 0)))
                if self.path == "/token":  # Google's, where a form is exchanged for an access token.
                    provider.logins.append(sent.decode())
                    return self.answer(
                        200, "application/json", b'{"access_token": "made-up-live-token-1", "expires_in": 3600}'
                    )
                if not is_well_signed(self.path, self.headers, sent):
                    return self.answer(403, "application/json", b'{"message": "The signature does not match."}')
                body = json.loads(sent or "{}")
                provider.requests.append((self.path, self.headers, body))
                provider._at_once += 1
                provider.most_at_once = max(provider.most_at_once, provider._at_once)
                step = provider.steps(body) if callable(provider.steps) else provider.steps.pop(0)
                provider._at_once -= 1
                if step is not None:
                    wire = WireRequest(unquote(urlsplit(self.path).path), body, query={"alt": "sse"}, as_sent=body)
                    self.answer(*provider._render(step, wire))

            def answer(self, status, kind, content):
                zipped = "gzip" in self.headers.get("accept-encoding", "") and not provider.dribbles
                content = gzip.compress(content) if zipped else content
                self.send_response(status)
                headers = {"content-type": kind, "content-length": len(content)} | provider.retry_after
                for name, value in (headers | ({"content-encoding": "gzip"} if zipped else {})).items():
                    self.send_header(name, value)
                self.end_headers()
                for piece in re.split(rb"(?=[\x80-\xbf])", content) if provider.dribbles else [content]:
                    self.wfile.write(piece)
                    time.sleep(0.01 * provider.dribbles)

            do_GET = do_POST

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        self.env = {"OPENAI_BASE_URL": f"{self.url}/v1"}
        self.env |= dict.fromkeys(("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "OLLAMA_HOST"), self.url)
        self.env |= dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY"), "made-up-live-key-1")
        self.env |= NO_CLOUD | {"AWS_ACCESS_KEY_ID": "made-up-live-id-1", "AWS_SECRET_ACCESS_KEY": AWS_SECRET}
        self.env |= dict.fromkeys(("AWS_REGION", "AWS_DEFAULT_REGION"), "eu-west-1")

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def _render(self, step, wire):
        if isinstance(step, tuple):
            return step
        if isinstance(step, int):
            return step, "application/json", b'{"error": {"message": "refused made-up-live-key-1"}}'
        provider = provider_at(wire.path)
        wire = provider.recognise(wire) or wire
        step = validate({"text": step} if isinstance(step, str) else step, Step)
        answer = answers.answer(step, provider.read(wire), next(self._ids), self._ids, None)
        response = raw_answers.respond(provider, wire, answer, None)
        return 200, response.headers["content-type"], b"".join(response.chunks)
