"""Runs a probe: tries each conversation as it is, then one variation for each place, and gathers the findings."""

from collections.abc import Awaitable, Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

from golden.config import Config, config_for
from golden.conversation.types import MCP
from golden.conversation.writing import draft, save
from golden.errors import GoldenError
from golden.masking.masks import Masks
from golden.probe.baseline import Baseline, Places, Plan
from golden.probe.checks import CHECKS, Sighting, user_keys
from golden.probe.findings import Finding, Gap, ProbeResult
from golden.probe.variations import VARIATIONS
from golden.problems import Fault
from golden.runner.workers import Workers
from golden.values import Json
from golden.workflows.probe_plays import Trial

type Progress = Callable[[int], AbstractContextManager[Callable[[], None]]]
type _Work[T] = Callable[[Trial, T], Awaitable[Trial]]


class Probe:
    def __init__(self, workers: Workers, progress: Progress, *, allows_real: bool) -> None:
        self.result = ProbeResult()
        self._workers, self._progress, self._allows_real = workers, progress, allows_real
        self._found: dict[Hashable, Finding] = {}
        self._ignored: set[Hashable] = set()

    def run(self, paths: list[Path]) -> None:
        places, baselines = Places(), list[Baseline]()
        tools: dict[Hashable, tuple[Baseline, set[str], set[str]]] = {}
        for path, trial in self._each(Trial.as_it_is, paths):
            for finding in trial.findings:
                self._note(config_for(path), trial.bot, finding)
            if isinstance(trial.obstacle, GoldenError):
                self.result.errors.append((path, trial.obstacle))
            elif trial.obstacle:
                self.result.skipped.append((path, trial.obstacle))
            elif trial.baseline:
                baselines.append(baseline := places.assign(trial.baseline))
                _, offered, called = tools.setdefault(_bot_of(baseline), (baseline, set(), set()))
                offered |= trial.offered
                called |= trial.called
        for plan, trial in self._each(Trial.varied, _one_for_each_place(baselines)):
            self.result.stopped += [(plan, trial.obstacle)] if isinstance(trial.obstacle, Fault) else []
            for finding in trial.findings:
                self._note(plan.baseline.config, plan.baseline.conversation.bot, finding)
        for baseline, offered, called in tools.values():
            if names := sorted(offered - called):
                finding = Finding("tool-never-called", Sighting(1, {"names": names}), baseline.path, Masks({}), None)
                self._note(baseline.config, baseline.conversation.bot, finding)
        self.result.conversations, self.result.gaps = len(baselines), _gaps(baselines)
        self.result.ignored = len(self._ignored)
        self.result.findings = sorted(self._found.values(), key=lambda each: list(CHECKS).index(each.kind))

    def save(self, folder: Path) -> None:
        """Write a conversation for each bug that no conversation shows already. No file is overwritten."""
        for finding, trial in self._each(Trial.shortened, [each for each in self.result.bugs if each.plan]):
            for path in (folder / f"{finding.kind}{'' if n == 1 else f'-{n}'}.json" for n in count(1)):
                new = draft(path, trial.shortest)
                if not path.exists():
                    save(new)
                elif path.read_bytes() != new.content:
                    continue
                finding.saved = path
                break

    def _each[T](self, work: _Work[T], items: Sequence[T]) -> Iterator[tuple[T, Trial]]:
        trials = self._workers.map(partial(_try, work, self._allows_real), items)
        with self._progress(len(items)) as advance:
            for item, trial in zip(items, trials, strict=True):
                self.result.plays += trial.plays
                yield item, trial
                advance()

    def _note(self, config: Config, bot: str | None, new: Finding) -> None:
        """A crash is known by its line, and any other fault by its bot and its subject."""
        key = new.kind, new.seen.subject, new.seen.line if new.kind == "crash" else (config.root, bot)
        if {new.kind, new.id} & set(config.settings.probe.ignore):
            self._ignored.add(key)
        elif (old := self._found.setdefault(key, new)) is not new:
            kept = self._found[key] = min(old, new, key=lambda each: len(each.plan.turns) if each.plan else 0)
            kept.count = old.count + 1
            if "names" in new.seen.facts:
                names = sorted({*old.seen.facts["names"], *new.seen.facts["names"]})
                kept.seen = replace(kept.seen, facts=kept.seen.facts | {"names": names})


async def _try[T](work: _Work[T], allows_real: bool, item: T) -> Trial:
    return await work(Trial(allows_real), item)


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
    """Return the checks that could not be made, each with the bots or tools that it would have been for."""
    by_bot: dict[Hashable, list[Baseline]] = {}
    for baseline in baselines:
        by_bot.setdefault(_bot_of(baseline), []).append(baseline)
    gaps: dict[Gap, list[str]] = {}
    for first, *others in by_bot.values():
        turns = [turn for each in (first, *others) for turn in each.turns]
        kind, settings = first.bot_kind, first.config.settings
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
