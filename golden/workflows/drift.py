"""Asks the real model each question of the scripts, and compares what it decides.

Every file is first replayed offline, which gives each request with the scripted history. So the cost is known before
anything is sent, and the bot never acts on a real answer.
"""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote, unquote

from golden.checking import play_file
from golden.compare.drift import Decision, decision, differing_keys, drift
from golden.compare.outcome import Outcome
from golden.config import config_for
from golden.conversation.reading import load
from golden.conversation.transcript import Exchange
from golden.conversation.writing import upgraded
from golden.judge import NoVerdict, verdict
from golden.masking.masks import Masks
from golden.network.http_messages import HttpRequest, HttpResponse
from golden.player.live_model import Live, read_documents, understood
from golden.problems import Fault
from golden.providers import PROVIDERS, Provider
from golden.providers.answers import count_tokens, tokens_in
from golden.providers.made_up import SIGNED
from golden.values import Object, digest, fingerprint, to_bytes
from golden.workflows.real_calls import Sender


@dataclass
class Question:
    """One distinct request, and what the real model made of it each time."""

    provider: Provider
    request: HttpRequest
    output_tool: str | None
    tokens: int  # An estimate, for one time.
    answers: list[Decision] = field(default_factory=list)
    failure: str | None = None


@dataclass
class ScriptedCall:
    turn: int
    number: int
    scripted: Decision
    question: Question | None
    not_compared: str | None = None  # The reason, if the call was not compared.


@dataclass
class Drift:
    """One conversation's part. Its outcome's problems are the calls that drifted, or could not be made."""

    outcome: Outcome
    calls: list[ScriptedCall] = field(default_factory=list)
    wavering: list[Fault] = field(default_factory=list)

    @property
    def drifted(self) -> list[Fault]:
        return [each for each in self.outcome.problems if isinstance(each, Fault) and each.kind == "drifted"]

    @property
    def has_failed(self) -> bool:
        return self.outcome.error is not None or len(self.drifted) < len(self.outcome.problems)


class DriftRun:
    def __init__(self, model: str | None, repeat: int) -> None:
        self._model, self.repeat = model, repeat
        self.conversations: list[Drift] = []
        self.questions: dict[str, Question] = {}
        self.tokens = 0  # Those that the provider counted, or else an estimate.

    @property
    def not_compared(self) -> Counter[str]:
        return Counter(call.not_compared for each in self.conversations for call in each.calls if call.not_compared)

    async def replay(self, path: Path) -> None:
        """The bot has its real keys, so that its requests do, but it is answered from the script."""
        with Outcome(path, is_live=True).noting_error() as outcome:
            self.conversations.append(found := Drift(outcome))
            config, outcome.file = config_for(path), upgraded(load(path))
            outcome.masks = Masks(config.settings.masks)
            live = Live(0, record=(), keeps_requests=True)
            outcome.transcript = transcript = await play_file(outcome.file, config, outcome.masks, live=live)
            outcome.problems = [*transcript.faults]
            for turn, played in enumerate([] if transcript.faults else transcript.turns, 1):
                made = (each for each in played.events if isinstance(each, Exchange))
                found.calls += [self._call(turn, number, each) for number, each in enumerate(made, 1)]

    def ask(self, concurrency: int, advance: Callable[[], None]) -> None:
        asked = [each for each in self.questions.values() for _ in range(self.repeat)]
        responses = Sender().send_all([each.request for each in asked], concurrency, advance)
        for question, response in zip(asked, responses, strict=True):
            self._read(question, response)

    async def compare(self) -> None:
        for each in self.conversations:
            for call in (call for call in each.calls if call.question):
                await self._compare(each, call)

    def _call(self, turn: int, number: int, exchange: Exchange) -> ScriptedCall:
        step, outgoing = exchange.given[-1], exchange.outgoing
        exchange.outgoing = None  # Its headers have the real key, which must not stay in the transcript.
        provider = next((each for each in PROVIDERS if outgoing and outgoing.api == each.NAME), None)
        tool = provider.demands((exchange.unmasked or exchange.request).prompt).output_tool if provider else None
        call = ScriptedCall(turn, number, decision(step, tool), None)
        if step.is_fault or exchange.answer is None:
            return replace(call, not_compared="the step plays a fault on purpose")
        if not (outgoing and provider) or outgoing.obstacle:
            return replace(call, not_compared=outgoing.obstacle if outgoing else "the bot uses golden.current().model")
        url, body = _for_model(outgoing.url, outgoing.body, self._model)
        if outgoing.signed_body and unquote(url) != unquote(outgoing.url):
            return replace(call, not_compared=SIGNED)
        url, content = (outgoing.url, outgoing.signed_body) if outgoing.signed_body else (url, to_bytes(body))
        switches = [outgoing.headers.get(name) for name in ("anthropic-beta", "openai-beta")]
        tokens = tokens_in(exchange.request) + count_tokens(exchange.answer)
        new = Question(provider, HttpRequest("POST", url, outgoing.headers, body=content), tool, tokens)
        key = digest(fingerprint([url, switches]) + content.decode())
        return replace(call, question=self.questions.setdefault(key, new))

    def _read(self, question: Question, response: HttpResponse) -> None:
        try:
            with understood():
                step = question.provider.step_of(question.provider.assemble(read_documents(response)))
        except ValueError as error:
            question.failure = str(error)
            return
        self.tokens += step.usage.input + step.usage.output if step.usage else question.tokens
        question.answers.append(decision(step, None))

    async def _compare(self, found: Drift, call: ScriptedCall) -> None:
        """A call has drifted if every answer differs from the script, and wavers if only some do."""
        question, outcome = call.question, found.outcome
        assert question
        if question.failure:
            reason = outcome.masks.hide_secrets(question.failure)[:300]  # A key that was cut would not be hidden.
            facts = {"call": call.number, "reason": reason}
            outcome.problems.append(Fault("live_call_failed", call.turn, facts, key=reason[:40]))
            return
        kinds = [await _judged(call, answer, outcome) for answer in question.answers]
        differing = [(kind, answer) for kind, answer in zip(kinds, question.answers, strict=True) if kind != "same"]
        if differing:
            call.not_compared, (kind, real) = None, differing[0]
            tools = [sorted({tool for tool, _ in each.calls}) for each in (call.scripted, real)]
            facts = {"how": kind, "call": call.number, "script": call.scripted.shown, "real": real.shown}
            facts |= {"differing": len(differing), "answers": len(kinds)}
            keys = differing_keys(call.scripted, real) if kind in ("other_arguments", "other_output") else []
            has_drifted = len(differing) == len(kinds)
            cause = fingerprint([has_drifted, kind, tools, keys])
            if has_drifted:
                outcome.problems.append(Fault("drifted", call.turn, facts, key=cause))
            else:
                found.wavering.append(Fault("wavers", call.turn, facts, key=cause))


async def _judged(call: ScriptedCall, real: Decision, outcome: Outcome) -> str:
    """Other words are the same answer if they convey the script's. With no verdict, they are not compared."""
    if (kind := drift(call.scripted, real)) != "other_words":
        return kind
    config = config_for(outcome.path)
    try:
        conveys = await verdict(config.settings.judge, config, *outcome.masks.hide([real.text, call.scripted.text]))
    except NoVerdict:
        reason = "the judge gave no verdict" if config.settings.judge else "there is no `judge`"
        call.not_compared = f"its words differ, and {reason}"
        return "same"
    return "same" if conveys else "other_meaning"


def _for_model(url: str, body: Object, model: str | None) -> tuple[str, Object]:
    """Address a request to another model. Gemini, Vertex, Bedrock and Azure name it in the path."""
    if model is None:
        return url, body
    in_path = r"(?<=/models/)[^/:?]+|(?<=/deployments/)[^/:?]+|(?<=/model/)[^?]+(?=/(invoke|converse)[\w-]*$)"
    url = re.sub(in_path, quote(model, safe="@"), url, count=1)
    return url, body | ({"model": model} if "model" in body else {})
