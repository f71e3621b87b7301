"""A stand-in for a real provider, on a loopback port."""

import gzip
import itertools
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from golden.conversation.types import Step
from golden.conversation.validation import validate
from golden.providers import PROVIDERS, answers, raw_answers
from golden.providers.wire import WireRequest


class Provider:
    """Answers with `steps` in turn, or with what `steps(body)` gives.

    A number is an HTTP error, None drops the connection, and a tuple is a status, a content type and a body.
    """

    def __init__(self):
        self.steps, self.requests, self.most_at_once = [], [], 0
        self._at_once, self._ids = 0, itertools.count(700)
        self.retry_after = {"retry-after-ms": 1}
        self.dribbles = False
        """Whether to pause inside each character of several bytes."""
        provider = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
                provider.requests.append((self.path, self.headers, body))
                provider._at_once += 1
                provider.most_at_once = max(provider.most_at_once, provider._at_once)
                step = provider.steps(body) if callable(provider.steps) else provider.steps.pop(0)
                provider._at_once -= 1
                if step is not None:
                    status, kind, content = provider._render(
                        step, WireRequest(urlsplit(self.path).path, body, query={"alt": "sse"})
                    )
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

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def _render(self, step, wire):
        if isinstance(step, tuple):
            return step
        if isinstance(step, int):
            return step, "application/json", b'{"error": {"message": "refused made-up-live-key-1"}}'
        provider = next(each for each in PROVIDERS if wire.path.endswith(each.PATHS))
        step = validate({"text": step} if isinstance(step, str) else step, Step)
        answer = answers.answer(step, provider.read(wire), next(self._ids), self._ids, None)
        response = raw_answers.respond(provider, wire, answer, None)
        return 200, response.headers["content-type"], b"".join(response.chunks)
