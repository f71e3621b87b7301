"""Real exchanges with providers, which are not part of the project. `-s` prints the figures."""

import json
from collections import Counter
from urllib.parse import parse_qsl

import pytest

from golden import check
from golden.player.live_model import Live
from golden.providers import PROVIDERS
from golden.providers.wire import WireRequest
from golden.workflows.record_script import record_file

pytestmark = pytest.mark.anyio

BOT = """
    import hashlib, json, httpx
    from golden.providers import PROVIDERS
    from golden.providers.wire import documents
    from golden.values import as_object
    SKIPPED = {"id", "call_id", "index", "signature", "thoughtSignature", "encrypted_content", "role", "phase", "caller"}
    SKIPPED |= {"avgLogprobs", "finishMessage", "safetyRatings", "native_finish_reason"}
    def content(value, key=""):
        if isinstance(value, dict):
            kept = {k: found for k, v in value.items() if k not in SKIPPED and (found := content(v, k)) not in (None, "", [], {})}
            return None if set(kept) <= {"type", "status"} and kept.get("type") in ("reasoning", "thinking") else kept
        if isinstance(value, list):
            return [found for item in value if (found := content(item))]
        return as_object(value or "{}") if key == "arguments" and isinstance(value, str) else value
    def say(text, url, request, reads):
        response = httpx.post(url, json=request)
        found = documents(response.content)
        if reads == "content":
            body = next(each for each in PROVIDERS if response.url.path.endswith(each.PATHS)).assemble(found)
            found = content({key: body.get(key) for key in ("choices", "output", "content", "stop_reason", "candidates", "citations")})
        return hashlib.sha256(json.dumps(found, sort_keys=True).encode()).hexdigest()
"""


@pytest.fixture
def accepted(samples):
    exchanges = map(json.loads, (samples / "exchanges.jsonl").read_bytes().splitlines())
    return [each for each in exchanges if each["status"] == 200]


def test_no_request_that_was_accepted_is_refused(accepted):
    refused = []
    for each in accepted:
        path, _, query = each["path"].partition("?")
        provider = next(provider for provider in PROVIDERS if path.endswith(provider.PATHS))
        wire = provider.recognise(WireRequest(path, each["request"], query=dict(parse_qsl(query))))
        refused += [(each["from"], found.rule.name, found.place) for found in provider.REFUSALS.refusals(wire)]
    assert refused == []


@pytest.mark.parametrize("reads", ["content", "every byte"])
async def test_real_answers_reach_the_bot_unchanged_or_golden_says_so(project, provider, accepted, reads):
    project.configure(bot=BOT)
    counts = Counter()
    for each in accepted:
        is_streamed = isinstance(each["response"], str)
        content = (each["response"] if is_streamed else json.dumps(each["response"])).encode()
        provider.steps = [(200, "text/event-stream" if is_streamed else "application/json", content)]
        options = {"url": provider.url + each["path"], "request": each["request"], "reads": reads}
        outcome = await record_file(project.conversation("a", options=options), None, Live(1))
        if outcome.problems:
            counts["refused"] += 1
            print(each["from"], [problem.kind for problem in outcome.problems])
            continue
        (step,) = project.read()["turns"][0]["script"]
        raw = next(iter(step["raw"].values())) if isinstance(step, dict) and "raw" in step else None
        counts["whole" if isinstance(raw, list) else "with changes" if raw else "plain"] += 1
        assert await check(outcome.path) == []
    print(f"{len(accepted)} answers, for a bot that reads {reads}: {dict(counts)}")
    assert counts["refused"] <= 0.05 * len(accepted)
