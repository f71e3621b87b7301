"""`golden show` says of each step what a play does with it."""

import openai
import pytest

import golden
from golden.compare.from_file import transcript_from_file
from golden.config import config_for
from golden.conversation.reading import load
from golden.masking.masks import Masks
from golden.player.play import play

pytestmark = pytest.mark.anyio

SLOW = {"text": "Too late.", "latency": 60}
TOOL = {"type": "function", "function": {"name": "result"}}


def ask(text, timeout=600, max_retries=0, **settings):
    client = openai.OpenAI(timeout=timeout, max_retries=max_retries)
    messages = [{"role": "user", "content": text}]
    return client.chat.completions.create(model="m", messages=messages, **settings).choices[0].message.content


def with_its_own_timeout(text):
    try:
        return golden.current().model.complete_sync(text, timeout=5)
    except golden.Timeout:
        return "Sorry."


@pytest.mark.parametrize(
    ("bot", "script", "steps"),
    [
        (ask, [SLOW], [1]),
        (lambda text: ask(text, timeout=5), [SLOW], [1]),
        (with_its_own_timeout, [SLOW], [1]),
        (ask, [{"error": "RateLimit"}], [1]),
        (lambda text: ask(text, max_retries=2), [{"error": 500, "times": 1}, "Fine."], [1, 2]),
        (lambda text: ask(text, tools=[TOOL], tool_choice="required"), [{"json": {"n": 1}}], [1]),
    ],
    ids=["slow", "timed out", "timed out and caught", "error", "retried", "forced tool"],
)
async def test_the_file_alone_gives_the_same_exchanges_as_a_play(project, bot, script, steps):
    await project.record(lambda text: bot(text), {"say": "a", "script": script})
    file = load(project.path)
    played = await play(file.conversation, config_for(project.path), lambda text: bot(text), Masks({}))
    assert transcript_from_file(file).turns[0].exchanges == played.turns[0].exchanges
    assert played.turns[0].exchanges[0].steps == steps


async def test_show_does_not_guess_whether_a_slow_answer_arrived(project):
    def say(text):
        try:
            return ask(text, timeout=5)
        except openai.APITimeoutError:
            return "Sorry."

    await project.record(say, {"say": "a", "script": [SLOW]})
    shown = project.golden("show", "conversations/chat.json").output
    assert ("Too late." in shown, "the file does not say" in shown) == (False, True)
