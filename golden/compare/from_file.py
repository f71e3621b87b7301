"""A transcript made from the file alone, for showing it and for comparing two versions of it. No bot is run."""

from contextlib import suppress
from itertools import count

from msgspec import UNSET

from golden.conversation import sent
from golden.conversation.reading import File
from golden.conversation.script import Prompter
from golden.conversation.transcript import Exchange, PlayedTurn, Request, Transcript
from golden.conversation.types import Step, Turn
from golden.providers import answers
from golden.values import Json, strings


def transcript_from_file(file: File) -> Transcript:
    """If the recorded requests cannot be read, the turns from there on have none."""
    conversation, known = file.conversation, file.prompts
    turns = [_outcome(turn) for turn in conversation.turns]
    if file.prompts_error:
        return Transcript(turns)
    prompter = Prompter(conversation.script)
    with suppress(ValueError):
        decoder = sent.Decoder()
        for number, (turn, played) in enumerate(zip(conversation.turns, turns, strict=True), 1):
            prompter = Prompter(turn.script) if conversation.script is None else prompter
            prompter.end_turn()
            for call, entries in enumerate(recorded := turn.sent or [], 1):
                found = decoder.read(entries)
                request = Request(known.get(found.prompt, {}), found.messages)
                gave_up = recorded[call : call + 1] == [["..."]] or (call == len(recorded) and bool(played.raised))
                step = _step_for(request, prompter, gave_up)
                error = {"error": str(step.error)} if step and step.error is not None else {}
                answer = None if error or not step else answers.answer(step, request, 0, count(), None).quoted()
                played.exchanges.append(Exchange(request, answer))
                played.trace.append({"name": "model", "turn": number, "call": call, "tokens": 0} | error)
                decoder.remember(found.messages, answer)
    return Transcript(turns)


def _outcome(turn: Turn) -> PlayedTurn:
    raised = [] if turn.raised is UNSET else [turn.raised]
    return PlayedTurn(called=turn.called or [], reply=turn.reply, raised=raised, finished=True)


def _step_for(request: Request, prompter: Prompter, gave_up: bool) -> Step | None:
    """Whether the SDK got past counted failures is not in the file. It is taken to have, unless the bot shows not."""
    content: Json = [request.prompt, request.messages]
    while cue := prompter.take(request.prompt.get("model"), lambda text: any(text in s for s in strings(content))):
        if not isinstance(cue.step.times, int) or gave_up:
            return cue.step
    return None
