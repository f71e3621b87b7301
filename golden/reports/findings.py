"""A probe's result as text, JSON, Markdown and a page. Secrets are hidden, and nothing in it can steer a terminal."""

import json
import linecache
from collections.abc import Iterator

from golden.conversation.types import FindingKind
from golden.probe.findings import Finding, Gap, ProbeResult
from golden.problems import REACHING_OUT, Fault
from golden.reports import wording
from golden.reports.shortening import count, first, shorten
from golden.reports.styles import Styled, join, plain, styled
from golden.reports.text import printable, relative, safe
from golden.values import Object
lazy from golden.reports.markdown import MOST_BYTES, fenced
lazy from golden.reports.page import template

_REMEDIES: dict[FindingKind, str] = {
    "crash": "Check what the model or the server gave before you use it, and answer the user if it is wrong.",
    "refused-request": "Add to the history only what a whole turn made, and trim it only at a user's message.",
    "endless-loop": "Put a limit on the loop, and tell the user when it is reached.",
    "no-recovery": "Reset locks and flags after a failure too, and keep nothing of a turn that failed.",
    "repeated-action": "Try only the failed call again, and keep the results that you have. If a tool only reads, "
    "add it to `read_only` in [tool.golden.probe].",
    "secret-shown": "Log the error, and give the user a fixed text. Send a key in a header, and not in the URL.",
    "crossed-users": "Give each user their own history. Look for one list, thread id or response id that serves all.",
    "lost-message": "Hold a lock for each user through the turn, or append to the history and never replace it.",
    "cut-off-unnoticed": "Read why the answer stopped, and then ask for the rest or say that it is incomplete.",
    "unbounded-history": "Keep the latest turns, or sum up the older ones.",
    "cache-missed": "Move what changes to the end of the prompt, after the cache marker, or into the user's message.",
    "tool-never-called": "Add a conversation for each, or stop offering it.",
}
_GAPS: dict[Gap, str] = {
    "overlap_in_program": "two messages at once, since a terminal program reads one at a time",
    "overlap_in_agent": "two messages at once, since it is golden that carries an agent's history",
    "overlap_when_blocking": "two messages at once, since the bot blocks and uses no threads or web framework",
    "users_in_agent": "another user, since it is golden that carries an agent's history",
    "no_user": "another user, since no `with` says who speaks; see `user` in [tool.golden.probe]",
    "no_pieces": "a user who hangs up, since the bot does not yield its reply in pieces",
    "not_watched": "a tool that fails or runs twice, for tools that are not in [tool.golden.tools]",
}


def headline(result: ProbeResult) -> str:
    notes = len(result.findings) - len(result.bugs)
    figures = {"conversations": result.conversations, "plays": result.plays, "bugs": len(result.bugs), "notes": notes}
    figures |= {"ignored": result.ignored} if result.ignored else {}
    left = {"skipped": len(result.skipped) + len(result.errors), "stopped": len(result.stopped)}
    figures |= {name: number for name, number in left.items() if number}
    return " ".join(f"{name}={value}" for name, value in figures.items())


def as_data(finding: Finding) -> Object:
    line, plan = finding.seen.line, finding.plan
    remedy = _REMEDIES[finding.kind]
    texts = {
        "id": finding.id,
        "message": wording.sighting(finding.kind, finding.masks.hide_secrets(finding.seen.facts)),
        "path": relative(finding.path),
        "how": plan and plan.how,
        "line": line and f"{relative(line.file)}:{line.number}",
        "code": line and linecache.getline(line.file, line.number).strip(),
        "remedy": f"{finding.seen.facts['cause']}. {remedy}" if finding.kind == "refused-request" else remedy,
        "saved": finding.saved and relative(finding.saved),
    }
    shown = {key: text and printable(shorten(finding.masks.hide_secrets(text))) for key, text in texts.items()}
    return {"kind": finding.kind, "bug": finding.is_bug, "turn": finding.turn, "count": finding.count} | shown


def describe(finding: Finding) -> Styled:
    data = as_data(finding)
    lines: list[Styled] = [styled("heading", f"{'BUG' if finding.is_bug else 'note'} {data['id']}"), data["message"]]
    plays = f" ({count(finding.count, 'play')} showed it)" * (finding.count > 1)
    if finding.kind != "tool-never-called":
        lines.append(f"when:  in {data['path']} turn {finding.turn}, {data['how'] or 'as it is written'}{plays}")
    lines += [f"where: {data['line']}: {shorten(data['code'], 120)}"] if data["line"] else []
    lines += [f"mend:  {data['remedy']}", *([f"saved: {data['saved']}"] if data["saved"] else [])]
    return join("\n  ", lines)


def left_out(result: ProbeResult) -> Iterator[str]:
    """Yield a line for each thing that was not probed."""
    yield from (safe(str(error)) for _, error in result.errors)
    skipped = [f"Skipped {relative(path)}: {_reason(fault)}" for path, fault in result.skipped]
    stopped = {_reason(fault): plan for plan, fault in reversed(result.stopped)}
    yield from map(safe, first(20, skipped, "And {} more were skipped, which --json names."))
    for reason, plan in list(stopped.items())[:20]:
        yield safe(f"Stopped {relative(plan.baseline.path)} turn {plan.source}, when {plan.how}: {reason}")
    yield from (safe(f"Not tried: {_GAPS[gap]} ({', '.join(first(5, names))}).") for gap, names in result.gaps.items())


def as_json(result: ProbeResult) -> str:
    skipped = [{"path": relative(path), "reason": safe(_reason(fault))} for path, fault in result.skipped]
    skipped += [{"path": relative(path), "reason": safe(error.reason)} for path, error in result.errors]
    stopped = [
        {
            "path": relative(plan.baseline.path),
            "turn": plan.source,
            "how": safe(plan.how),
            "reason": safe(_reason(fault)),
        }
        for plan, fault in result.stopped
    ]
    untried = [{"what": _GAPS[gap], "for": names} for gap, names in result.gaps.items()]
    figures = {"plays": result.plays, "conversations": result.conversations, "ignored": result.ignored}
    found = {
        "findings": list(map(as_data, result.findings)),
        "skipped": skipped,
        "stopped": stopped,
        "not_checked": untried,
    }
    return json.dumps(figures | found, indent=2) + "\n"


def as_markdown(result: ProbeResult) -> str:
    blocks = [plain(describe(each)) for each in result.findings] + ["\n".join(left_out(result))]
    parts, room = ["## golden probe", f"`{headline(result)}`"], MOST_BYTES
    for block in map(fenced, filter(None, blocks)):
        if (room := room - len(block.encode())) < 0:
            parts.append("The rest would not fit. `--html` has it all.")
            break
        parts.append(block)
    return "\n\n".join(parts) + "\n"


def as_page(result: ProbeResult) -> str:
    def story(finding: Finding) -> list[tuple[str, str]]:
        return [(who, shorten(finding.masks.hide_secrets(text))) for who, text in finding.story]

    findings = [as_data(each) | {"story": story(each)} for each in result.findings]
    return template("probe.html").render(
        headline=headline(result), bugs=len(result.bugs), findings=findings, left_out=list(left_out(result))
    )


def _reason(fault: Fault) -> str:
    if fault.kind in REACHING_OUT:
        what = next(fault.facts[key] for key in ("address", "path", "command") if key in fault.facts)
        return (
            f"it reaches something real, {shorten(what, 100)}. Stub that, or if it may be repeated, pass --allow-real."
        )
    return shorten(wording.sentence(fault).split("\n")[0], 200)
