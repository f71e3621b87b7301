"""Runs a probe: plays each conversation as it is, chooses one variation for each place, and checks every play."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from msgspec import UNSET, structs

from golden.compare.rules import text_of
from golden.config import Config, config_for
from golden.conversation.reading import File, load
from golden.conversation.ties import ties_of
from golden.conversation.transcript import Transcript
from golden.conversation.types import MCP, Conversation, FindingKind
from golden.conversation.writing import draft, save, upgraded
from golden.errors import GoldenError
from golden.masking.masks import Masks
from golden.player.play import Probing, play
from golden.probe.baseline import Baseline, Places, Plan, baseline_of, edited
from golden.probe.checks import CHECKS, Played, Sighting, how_it_ends_badly, keeps_every_message, tools_of, user_keys
from golden.probe.findings import Finding, Gap, ProbeResult
from golden.probe.saving import as_conversation
from golden.probe.variations import VARIATIONS
from golden.problems import REACHING_OUT
from golden.values import Json, fingerprint

type Progress = Callable[[int], AbstractContextManager[Callable[[], None]]]

_COOL_DOWN = "20m"  # A bot may rest this long after a failure on purpose.
_UNJUDGED = (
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
_STORY_TURNS = 4


class Probe:
    def __init__(self, *, allows_real: bool) -> None:
        self.result, self._allows_real = ProbeResult(), allows_real
        self._found: dict[Hashable, Finding] = {}
        self._ignored: set[Hashable] = set()

    async def run(self, paths: list[Path], progress: Progress) -> None:
        places, baselines = Places(), list[Baseline]()
        tools: dict[Hashable, tuple[Baseline, set[str], set[str]]] = {}
        with progress(len(paths)) as advance:
            for path in paths:
                try:
                    if found := await self._play_as_it_is(upgraded(load(path)), places):
                        baselines.append(found[0])
                        _, offered, called = tools.setdefault(_bot_of(found[0]), (found[0], set(), set()))
                        offered |= found[1][0]
                        called |= found[1][1]
                except GoldenError as error:
                    self.result.errors.append((path, error))
                advance()
        plans = _one_for_each_place(baselines)
        with progress(len(plans)) as advance:
            for plan in plans:
                await self._play_varied(plan)
                advance()
        for baseline, offered, called in tools.values():
            if names := sorted(offered - called):
                self._note(
                    baseline.config,
                    baseline.conversation,
                    Finding("tool-never-called", Sighting(1, {"names": names}), baseline.path, Masks({}), None),
                )
        self.result.conversations, self.result.gaps = len(baselines), _gaps(baselines)
        self.result.ignored = len(self._ignored)
        self.result.findings = sorted(self._found.values(), key=lambda each: list(CHECKS).index(each.kind))

    async def save(self, folder: Path) -> None:
        """Write a conversation for each bug that no conversation shows already. No file is overwritten."""
        for finding in self.result.bugs:
            if not finding.plan:
                continue
            plan, transcript = await self._shortest(finding, finding.plan)
            note = f"golden probe made this from {finding.path.name}, turn {plan.source}: {plan.how}."
            data = as_conversation(
                plan, transcript, {"name": f"never {finding.id}", "note": note, "expect": {"never": finding.kind}}
            )
            for path in (folder / f"{finding.kind}{'' if n == 1 else f'-{n}'}.json" for n in count(1)):
                new = draft(path, finding.masks.hide_secrets(data))
                if not path.exists():
                    save(new)
                elif path.read_bytes() != new.content:
                    continue
                finding.saved = path
                break

    async def _play(
        self, path: Path, config: Config, conversation: Conversation, probing: Probing, file: File | None = None
    ) -> tuple[Played, Masks]:
        """Unless the real world is allowed, even what the configuration allows is refused."""
        if not self._allows_real:
            config = replace(config, settings=structs.replace(config.settings, allow_hosts=[], allow_writes=[]))
        masks, self.result.plays = Masks(config.settings.masks), self.result.plays + 1
        try:
            transcript = await play(
                conversation,
                config,
                config.bot_named(conversation.bot),
                masks,
                ties=ties_of(file) if file else None,
                probing=probing,
            )
        except GoldenError as error:
            raise GoldenError(masks.hide_secrets(str(error)), path) from None
        return Played(conversation, transcript, config.settings.probe), masks

    async def _play_plan(self, plan: Plan) -> tuple[Played, Masks]:
        return await self._play(
            plan.baseline.path, plan.baseline.config, plan.conversation, Probing(self._allows_real, plan.turns)
        )

    async def _play_as_it_is(self, file: File, places: Places) -> tuple[Baseline, tuple[set[str], set[str]]] | None:
        config, conversation = config_for(file.path), file.conversation
        played, masks = await self._play(file.path, config, conversation, Probing(self._allows_real), file)
        if not (real := played.faults(*REACHING_OUT)):
            for kind, seen in _sightings(played, None):
                self._note(
                    config, conversation, Finding(kind, seen, file.path, masks, None, story=_story(played, seen))
                )
        if faults := real or played.transcript.faults:
            self.result.skipped.append((file.path, faults[0]))
            return None
        return baseline_of(file.path, config, conversation, played.transcript, places), tools_of(played.transcript)

    async def _play_varied(self, plan: Plan) -> None:
        played, masks = await self._play_plan(plan)
        if faults := played.faults(*_UNJUDGED):
            self.result.stopped.append((plan, faults[0]))
            return
        for kind, seen in _sightings(played, plan):
            if fair := await self._confirmed(plan, kind):
                finding = Finding(kind, seen, plan.baseline.path, masks, fair, story=_story(played, seen))
                self._note(plan.baseline.config, plan.baseline.conversation, finding)

    async def _confirmed(self, plan: Plan, kind: FindingKind) -> Plan | None:
        """Rule out what the bot would do anyway, with a control play. Return the plan that shows the bug fairly."""
        if kind not in ("no-recovery", "lost-message"):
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
                if is_there and not played.faults(*_UNJUDGED) and await self._confirmed(tried, finding.kind):
                    return played.transcript
            return None

        transcript, is_shorter = (await self._play_plan(plan))[0].transcript, True
        plan = replace(plan, turns=plan.turns[: len(transcript.turns)])
        while is_shorter:
            is_shorter = False
            for position in reversed(range(len(plan.turns))):
                before, turn, after = plan.turns[:position], plan.turns[position], plan.turns[position + 1 :]
                for middle in ([], [replace(turn, faults={})])[: 1 + bool(turn.faults)]:
                    if position < len(plan.turns) and (
                        found := await shows(tried := replace(plan, turns=[*before, *middle, *after]))
                    ):
                        plan, transcript, is_shorter = tried, found, True
                        break
        return plan, transcript

    def _note(self, config: Config, conversation: Conversation, new: Finding) -> None:
        """A crash is known by its line, and any other fault by its bot and its subject."""
        key = new.kind, new.seen.subject, new.seen.line if new.kind == "crash" else (config.root, conversation.bot)
        if {new.kind, new.id} & set(config.settings.probe.ignore):
            self._ignored.add(key)
        elif (old := self._found.setdefault(key, new)) is not new:
            kept = self._found[key] = min(old, new, key=lambda each: len(each.plan.turns) if each.plan else 0)
            kept.count = old.count + 1
            if "names" in new.seen.facts:
                names = sorted({*old.seen.facts["names"], *new.seen.facts["names"]})
                kept.seen = replace(kept.seen, facts=kept.seen.facts | {"names": names})


def _sightings(played: Played, plan: Plan | None) -> Iterator[tuple[FindingKind, Sighting]]:
    """Yield what each check sees first. Which tools are never called is asked of the whole suite."""
    for kind, check in CHECKS.items():
        is_fair = kind != "tool-never-called" and (not plan or plan.kinds is None or kind in plan.kinds)
        if (
            is_fair
            and (plan or kind not in ("no-recovery", "lost-message"))
            and (seen := next(check.look(played), None))
        ):
            yield kind, seen


def _bot_of(baseline: Baseline) -> Hashable:
    return baseline.config.root, baseline.conversation.bot


def _one_for_each_place(baselines: list[Baseline]) -> list[Plan]:
    """Choose the shortest plan for each place, or of those the first."""
    users: dict[str, list[Json]] = {}
    for baseline in baselines:
        for turn in (each.planned.turn for each in baseline.turns):
            for key in user_keys(turn, baseline.config.settings.probe):
                users.setdefault(key, []).append(turn.with_[key])
    chosen: dict[Hashable, Plan] = {}
    for number, vary in enumerate(VARIATIONS):
        for baseline in baselines:
            for place, plan in vary(baseline, users):
                if (at := (number, _bot_of(baseline), place)) not in chosen or len(plan.turns) < len(chosen[at].turns):
                    chosen[at] = plan
    return list(chosen.values())


def _gaps(baselines: list[Baseline]) -> dict[Gap, list[str]]:
    by_bot: dict[Hashable, list[Baseline]] = {}
    for baseline in baselines:
        by_bot.setdefault(_bot_of(baseline), []).append(baseline)
    gaps: dict[Gap, list[str]] = {}
    for first, *others in by_bot.values():
        turns, kind, settings = (
            [turn for each in (first, *others) for turn in each.turns],
            first.bot_kind,
            first.config.settings,
        )
        has_users = any(user_keys(each.planned.turn, settings.probe) for each in turns)
        missing: dict[Gap, bool] = {
            "overlap_in_program": kind == "program",
            "overlap_in_agent": kind == "agent",
            "overlap_when_blocking": kind == "blocking",
            "users_in_agent": kind == "agent",
            "no_user": kind != "agent" and not has_users,
            "no_pieces": not any(each.pieces for each in turns),
        }
        for gap in filter(missing.__getitem__, missing):
            gaps.setdefault(gap, []).append(first.config.bot_named(first.conversation.bot))
        watched = {*settings.tools, *(code.replace(":", ".").rpartition(".")[2] for code in settings.tools.values())}
        of_mcp = tuple(tool.removeprefix(MCP) for each in turns for tool in each.tools if tool.startswith(MCP))
        called = {tool for each in turns for spot in each.spots for tool in spot.tools if not tool.endswith(of_mcp)}
        if unwatched := called - watched:
            gaps["not_watched"] = sorted({*gaps.get("not_watched", ()), *unwatched})
    return gaps


def _story(played: Played, seen: Sighting) -> list[tuple[str, str]]:
    rows = []
    for _, turn, done in played.turns[: seen.turn][-_STORY_TURNS:]:
        rows += [("user", text_of(turn.say))] if turn.say is not UNSET else []
        steps = dict.fromkeys(fingerprint(step) for each in done.exchanges for step in each.given)
        rows += [("model", step) for step in steps]
        rows += [("bot", f"raised {each.name}") for each in done.escapes[:1]] or [
            ("bot", text_of(done.reply))
        ] * done.finished
    return rows
