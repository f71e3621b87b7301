"""Decides whether a reply conveys a claim, for the `means` rule. It never guesses a verdict."""

import inspect
from collections.abc import AsyncIterator, Callable
from functools import partial
from pathlib import Path
from typing import Any

import anyio.to_thread

from golden import config as configs
from golden.compare.rules import in_force, text_of
from golden.config import Config, ModelJudge
from golden.conversation.transcript import Transcript
from golden.conversation.types import Conversation, listed
from golden.errors import GoldenError
from golden.isolation import project_modules
from golden.isolation.environment import real_keys
from golden.masking.masks import Masks
from golden.problems import Fault
from golden.state import scoped
from golden.values import digest
lazy from golden.judge import local, remote

type Judge = Callable[[str, str], Any]
"""Takes a reply and a claim, and gives True or False, at once or when awaited."""


class NoVerdict(GoldenError):
    """The judge gave no answer, which is not the same as a verdict against the reply."""


async def means(reply: str, claim: str, *, judge: Judge | str | None = None) -> bool:
    """Whether the reply conveys the claim. Raises GoldenError if there is no verdict.

    `judge` is a function, its name or "local"; by default it is the one configured for the working directory.
    """
    config = configs.config_for(Path("pyproject.toml"))
    masks = Masks.of_environment()
    try:
        return await verdict(judge or config.settings.judge, config, *masks.hide([reply, claim]))
    except NoVerdict as error:
        raise NoVerdict(masks.hide(f"no verdict: {error}.")) from None


async def failed_claims(conversation: Conversation, transcript: Transcript, config: Config) -> AsyncIterator[Fault]:
    """Yield a fault for each `means` rule that fails, and add each verdict to the transcript.

    The judge is not asked if the file already has a verdict in favour for the same claim and reply.
    """
    for number, turn, played, rules in in_force(conversation, transcript):
        if not (claims := dict.fromkeys(claim for each in rules for claim in listed(each.means))):
            continue
        reply = text_of(played.reply)  # It is masked, so no secret reaches the judge.
        for claim in claims:
            entry = {"means": claim, "reply": digest(reply)[:32], "holds": True}
            try:
                if not any(stored == entry and stored["holds"] is True for stored in turn.judged or ()):
                    entry["holds"] = await verdict(config.settings.judge, config, reply, claim)
            except NoVerdict as error:
                yield Fault("no_verdict", number, {"rule": "means", "claim": claim, "reason": str(error)})
                continue
            played.judged.append(entry)
            if not entry["holds"]:
                yield Fault("claim_false", number, {"rule": "means", "claim": claim, "reply": reply[:300]})


async def verdict(named: Judge | ModelJudge | str | None, config: Config, reply: str, claim: str) -> bool:
    """Ask the judge. Raises NoVerdict if it gives none."""
    if named is None:
        raise NoVerdict("no judge is configured. Set `judge` in [tool.golden]")
    async with real_keys():
        with scoped(real_network=True):
            judge = _judge(named, config)
            try:
                given = await anyio.to_thread.run_sync(judge, reply, claim)
                given = await given if inspect.isawaitable(given) else given
            except NoVerdict:
                raise
            except (Exception, SystemExit) as error:
                raise NoVerdict(f"the judge raised {type(error).__name__}: {error}") from error
    if not isinstance(given, bool):
        raise NoVerdict(f"the judge returned {given!r}, where it must return True or False")
    return given


def _judge(named: Judge | ModelJudge | str, config: Config) -> Judge:
    if isinstance(named, ModelJudge):
        return partial(remote.judge, named)
    if named == "local":
        return local.judge
    return project_modules.resolve(named, config.root)[-1] if isinstance(named, str) else named
