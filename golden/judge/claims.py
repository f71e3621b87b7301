"""Settles each `means` rule: from the file's stored verdict if it is for this very reply, or else by the judge."""

from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

from golden import config as configs
from golden.compare.rules import in_force, text_of
from golden.config import Config, ModelJudge
from golden.conversation.transcript import Transcript
from golden.conversation.types import Conversation, listed
from golden.isolation import project_modules
from golden.isolation.environment import real_keys
from golden.judge import Judge, NoVerdict, ask
from golden.masking.masks import Masks
from golden.problems import Fault
from golden.state import scoped
from golden.values import digest


async def means(reply: str, claim: str, *, judge: Judge | str | None = None) -> bool:
    """Whether the reply conveys the claim. Raises GoldenError if there is no verdict.

    `judge` is a function, its name or "local"; by default it is the one configured for the working directory.
    """
    config = configs.config_for(Path("pyproject.toml"))
    masks = Masks.of_environment()
    try:
        return await _verdict(judge or config.settings.judge, config, *masks.hide([reply, claim]))
    except NoVerdict as error:
        raise NoVerdict(masks.hide(f"no verdict: {error}.")) from None


async def failed_claims(conversation: Conversation, transcript: Transcript, config: Config) -> AsyncIterator[Fault]:
    """Also puts the verdicts into the transcript. The judge sees the masked reply, so no secret reaches it."""
    for number, turn, played, rules in in_force(conversation, transcript):
        if not (claims := dict.fromkeys(claim for each in rules for claim in listed(each.means))):
            continue
        reply = text_of(played.reply)
        for claim in claims:
            verdict = {"means": claim, "reply": digest(reply)[:32], "holds": True}
            try:
                if not any(stored == verdict and stored["holds"] is True for stored in turn.judged or ()):
                    verdict["holds"] = await _verdict(config.settings.judge, config, reply, claim)
            except NoVerdict as error:
                yield Fault("no_verdict", number, {"rule": "means", "claim": claim, "reason": str(error)})
                continue
            played.judged.append(verdict)
            if not verdict["holds"]:
                yield Fault("claim_false", number, {"rule": "means", "claim": claim, "reply": reply[:300]})


async def _verdict(named: Judge | ModelJudge | str | None, config: Config, reply: str, claim: str) -> bool:
    if named is None:
        raise NoVerdict("no judge is configured. Set `judge` in [tool.golden]")
    async with real_keys():
        with scoped(real_network=True):
            return await ask(_judge(named, config), reply, claim)


def _judge(named: Judge | ModelJudge | str, config: Config) -> Judge:
    if isinstance(named, ModelJudge):
        from golden.judge import remote

        return partial(remote.judge, named)
    if named == "local":
        from golden.judge import local

        return local.judge
    return project_modules.resolve(named, config.root)[-1] if isinstance(named, str) else named
