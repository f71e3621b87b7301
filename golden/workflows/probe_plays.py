"""Makes the plays of a probe. Each piece of work stands alone, so any process can do it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec import UNSET, structs

from golden.compare.rules import text_of
from golden.config import Config, config_for
from golden.conversation.reading import File, load
from golden.conversation.ties import ties_of
from golden.conversation.transcript import Transcript
from golden.conversation.types import Conversation, FindingKind
from golden.conversation.writing import upgraded
from golden.errors import GoldenError
from golden.masking.masks import Masks
from golden.player.play import Probing, play
from golden.probe.baseline import Baseline, Plan, baseline_of, edited
from golden.probe.checks import CHECKS, Played, Sighting, how_it_ends_badly, keeps_every_message, tools_of
from golden.probe.findings import Finding
from golden.probe.saving import as_conversation
from golden.problems import REACHING_OUT, Fault
from golden.values import Object, fingerprint

_COOL_DOWN = "20m"  # A bot may rest this long after a failure on purpose.
# A play with one of these faults says nothing about the bot, so it is not judged.
_OBSTACLES = (
    "too_slow",
    "endless_sleeping",
    "false_timeout",
    "no_script",
    "no_step",
    "raw_does_not_fit",
    "mcp_stub_missing",
    "mcp_answer_missing",
    *REACHING_OUT,
)
_NEED_A_CONTROL = ("no-recovery", "lost-message")  # These count only if a play with no fault in it does better.
_STORY_TURNS = 4


@dataclass
class Trial:
    """One piece of a probe's work, and what came of it."""

    allows_real: bool
    plays: int = 0
    findings: list[Finding] = field(default_factory=list)
    obstacle: Fault | GoldenError | None = None  # Why it could not be judged.
    bot: str | None = None
    baseline: Baseline | None = None
    offered: set[str] = field(default_factory=set)  # The tools that the model was offered, and those that it called.
    called: set[str] = field(default_factory=set)
    shortest: Object = field(default_factory=dict)  # A conversation that shows a finding.

    async def as_it_is(self, path: Path) -> Trial:
        try:
            file, config = upgraded(load(path)), config_for(path)
            played, masks = await self._play(path, config, file.conversation, Probing(self.allows_real), file)
        except GoldenError as error:
            return replace(self, obstacle=error.with_traceback(None))
        self.bot, real = file.conversation.bot, played.faults(*REACHING_OUT)
        for kind, seen in () if real else _sightings(played, None):
            self.findings.append(Finding(kind, seen, path, masks, None, story=_story(played, seen)))
        if faults := real or played.transcript.faults:
            return replace(self, obstacle=faults[0])
        self.offered, self.called = tools_of(played.transcript)
        return replace(self, baseline=baseline_of(path, config, file.conversation, played.transcript))

    async def varied(self, plan: Plan) -> Trial:
        played, masks = await self._play_plan(plan)
        if faults := played.faults(*_OBSTACLES):
            return replace(self, obstacle=faults[0])
        for kind, seen in _sightings(played, plan):
            if fair := await self._confirmed(plan, kind):
                self.findings.append(Finding(kind, seen, plan.baseline.path, masks, fair, story=_story(played, seen)))
        return self

    async def shortened(self, finding: Finding) -> Trial:
        assert finding.plan
        plan, transcript = await self._shortest(finding, finding.plan)
        note = f"golden probe made this from {finding.path.name}, turn {plan.source}: {plan.how}."
        keys = {"name": f"never {finding.id}", "note": note, "expect": {"never": finding.kind}}
        return replace(self, shortest=finding.masks.hide_secrets(as_conversation(plan, transcript, keys)))

    async def _play(
        self, path: Path, config: Config, conversation: Conversation, probing: Probing, file: File | None = None
    ) -> tuple[Played, Masks]:
        """Unless the real world is allowed, even what the configuration allows is refused."""
        if not self.allows_real:
            config = replace(config, settings=structs.replace(config.settings, allow_hosts=[], allow_writes=[]))
        masks, self.plays = Masks(config.settings.masks), self.plays + 1
        try:
            bot, ties = config.bot_named(conversation.bot), ties_of(file) if file else None
            transcript = await play(conversation, config, bot, masks, ties=ties, probing=probing)
        except GoldenError as error:
            raise GoldenError(masks.hide_secrets(str(error)), path) from None
        return Played(conversation, transcript, config.settings.probe), masks

    async def _play_plan(self, plan: Plan) -> tuple[Played, Masks]:
        return await self._play(
            plan.baseline.path, plan.baseline.config, plan.conversation, Probing(self.allows_real, plan.turns)
        )

    async def _confirmed(self, plan: Plan, kind: FindingKind) -> Plan | None:
        """Rule out what the bot would do anyway, with a control play. Return the plan that shows the bug fairly."""
        if kind not in _NEED_A_CONTROL:
            return plan
        plain = {each.planned.source: each.planned.turn for each in plan.baseline.turns}
        if kind == "no-recovery" and plan.turns[1:]:
            plan = replace(plan, turns=[*plan.turns[:-1], edited(plan.turns[-1], wait=_COOL_DOWN)])
            if not any(CHECKS[kind].look((await self._play_plan(plan))[0])):
                return None
        calm = [
            replace(edited(each, overlap=False, hang_up=None, stubs=plain[each.source].stubs), faults={})
            for each in plan.turns
        ]
        control, _ = await self._play_plan(replace(plan, turns=calm))
        is_fair = keeps_every_message(control) if kind == "lost-message" else not how_it_ends_badly(control)
        return plan if is_fair and not control.transcript.faults else None

    async def _shortest(self, finding: Finding, plan: Plan) -> tuple[Plan, Transcript]:
        """Take turns out, and then doubled calls, for as long as the bug stays."""

        async def shows(tried: Plan) -> Transcript | None:
            with suppress(ValueError):  # These turns make no conversation.
                played, _ = await self._play_plan(tried)
                is_there = any(seen.subject == finding.seen.subject for seen in CHECKS[finding.kind].look(played))
                if is_there and not played.faults(*_OBSTACLES) and await self._confirmed(tried, finding.kind):
                    return played.transcript
            return None

        transcript, is_shorter = (await self._play_plan(plan))[0].transcript, True
        plan = replace(plan, turns=plan.turns[: len(transcript.turns)])
        while is_shorter:
            is_shorter = False
            for position in reversed(range(len(plan.turns))):
                before, turn, after = plan.turns[:position], plan.turns[position], plan.turns[position + 1 :]
                for middle in ([], [replace(turn, faults={})])[: 1 + bool(turn.faults)]:
                    tried = replace(plan, turns=[*before, *middle, *after])
                    if found := await shows(tried):
                        plan, transcript, is_shorter = tried, found, True
                        break
        return plan, transcript


def _sightings(played: Played, plan: Plan | None) -> Iterator[tuple[FindingKind, Sighting]]:
    """Yield what each check sees first. Which tools are never called is asked of the whole suite."""
    for kind, check in CHECKS.items():
        is_fair = kind != "tool-never-called" and (not plan or plan.kinds is None or kind in plan.kinds)
        if is_fair and (plan or kind not in _NEED_A_CONTROL) and (seen := next(check.look(played), None)):
            yield kind, seen


def _story(played: Played, seen: Sighting) -> list[tuple[str, str]]:
    """List who spoke and what they said, in the last few turns up to a sighting."""
    rows = []
    for _, turn, done in played.turns[: seen.turn][-_STORY_TURNS:]:
        rows += [("user", text_of(turn.say))] if turn.say is not UNSET else []
        steps = dict.fromkeys(fingerprint(step) for each in done.exchanges for step in each.given)
        rows += [("model", step) for step in steps]
        if done.escapes:
            rows.append(("bot", f"raised {done.escapes[0].name}"))
        elif done.finished:
            rows.append(("bot", text_of(done.reply)))
    return rows
