"""Makes a transcript from the file alone, for showing it and for comparing two versions of it. No bot is run."""

from contextlib import suppress

from msgspec import UNSET

from golden.config import config_for
from golden.conversation import sent
from golden.conversation.calls import Outline
from golden.conversation.reading import File
from golden.conversation.step_queue import StepQueue, standing_step
from golden.conversation.ties import ties_of
from golden.conversation.transcript import Exchange, PlayedTurn, Request, Transcript
from golden.conversation.types import Step, Turn
from golden.providers import demands_of
from golden.providers.answers import StepRunner
from golden.values import Json, Object, strings

_MAY_HAVE_TIMED_OUT = {"assistant": "(the model's answer, if the bot waited that long; the file does not say)"}


def transcript_from_file(file: File) -> Transcript:
    """Work out what the file says happened. Requests are left out from the first one that cannot be read."""
    conversation, runner, decoder = file.conversation, StepRunner(), sent.Decoder()
    turns = [_without_requests(turn) for turn in conversation.turns]
    queue = StepQueue(conversation.script, config_for(file.path).settings.steps, ties_of(file))
    with suppress(ValueError):
        for number, (turn, played) in enumerate(zip(conversation.turns, turns, strict=True), 1):
            (queue.join_turn if turn.overlap else queue.begin_turn)(turn.script)
            recorded = [] if file.prompts_error else turn.sent or []
            for call, entries in enumerate(recorded, 1):
                found = decoder.read(entries)
                exchange = Exchange(Request(file.prompts.get(found.prompt, {}), found.messages))
                played.exchanges.append(exchange)
                following = recorded[call : call + 1]
                gave_up = _is_repeat(following) or (not following and bool(played.raised))
                if sent.head(entries).steps == []:
                    step = standing_step(queue.standing, _as_sent(exchange))
                else:
                    step = _take_step(exchange, turn, queue, gave_up)
                error = _run(step, exchange, runner, gave_up, [turn.reply, following]) if step else {}
                played.trace.append({"name": "model", "turn": number, "call": call, "tokens": 0} | error)
                decoder.remember(found.messages, exchange.answer)
    return Transcript(turns)


def _is_repeat(following: sent.Sent) -> bool:
    """Whether the next request, if there is one, has only the messages of this one again."""
    return any([entry for entry in request if not sent.is_head(entry)] == ["..."] for request in following)


def _without_requests(turn: Turn) -> PlayedTurn:
    raised = [] if turn.raised is UNSET else [turn.raised]
    called, changed, timing = turn.called or [], turn.changed or [], turn.timing or {}
    return PlayedTurn(called=called, changed=changed, timing=timing, reply=turn.reply, raised=raised, finished=True)


def _take_step(exchange: Exchange, turn: Turn, queue: StepQueue, gave_up: bool) -> Step | None:
    """Take the step that decided a call.

    The file does not say whether an SDK's retries got past a failure with a number of `times`. They are taken to have
    done so, unless the bot gave up.
    """
    while queued := queue.take(Outline.of(exchange.request, turn.say), _as_sent(exchange)):
        exchange.steps += [queued.number] if queued.number else []
        if not isinstance(queued.step.times, int) or gave_up:
            return queued.step
    return None


def _as_sent(exchange: Exchange) -> Json:
    return [exchange.request.prompt, exchange.request.messages]


def _run(step: Step, exchange: Exchange, runner: StepRunner, gave_up: bool, later: list[Json]) -> Object:
    """Put the step's answer into the exchange, or return its error. `later` is the reply and the next request.

    An HTTP client's timeout is not in the file, so whether a slow answer arrived is judged by what the bot did next.
    """
    prompt = exchange.request.prompt
    timeout = settings.get("timeout") if isinstance(settings := prompt.get("settings"), dict) else None
    result = runner.run(
        step, exchange.request, timeout=timeout, streams=False, forced_tool=demands_of(prompt).output_tool
    )
    if result.failure:
        return {"error": result.failure.name if result.failure.by_name else str(result.failure.status)}
    assert result.answer
    marks = [call.name for call in result.answer.tool_calls] or [result.answer.text]
    if not result.delay or timeout is not None or any(mark in text for mark in marks for text in strings(later)):
        exchange.answer = result.answer.quoted()
    elif not gave_up:
        exchange.answer = _MAY_HAVE_TIMED_OUT
    return {} if exchange.answer else {"error": "Timeout"}
