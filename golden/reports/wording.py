"""The words for each kind of problem. A name in braces is one of the problem's facts."""

import json

from golden.compare.causes import CACHING
from golden.compare.differences import Difference, DifferenceKind
from golden.compare.drift import DriftKind
from golden.conversation.types import FindingKind
from golden.problems import Fault, FaultKind, Stale, StaleKind
from golden.values import Object

WEAKER_RULES = ("rules_removed", "format_removed", "rule_deleted", "rule_weakened")
WITH_REMEDY = ("new_call", "call_gone", "name_changed", "standing_step_too_wide")  # These explain other differences.
ONLY_ORDER = "Only the order differs. If it comes from a set or from a race, which vary from run to run, sort it."
CUT_SHORT = "In this turn a timeout fired while the bot was waiting on something real. "
CUT_SHORT += "If that needs longer, raise `grace`."

_RULE = "the rule {rule!r} fails: "
_NO_STEP = "model call {call} has no step in the script. "
_PRUNE = "golden check --update --prune"
_SPARE_STEP = "{later}. If the bot is right to make fewer calls, remove what is left over: " + _PRUNE
_SPARE_STUB = ".{unmatched} If the bot is right, remove what is left over: " + _PRUNE
_ON_PURPOSE = ' If the model should err here, add "mistake": true to the step.'
_NOT_JSON = " holds {found}, which cannot be stored as JSON. Convert it, in the bot or a factory."
_NO_ANSWER = " {path}, which golden cannot answer from a script. "
_POINT_AT_TMP = (
    'Have the bot take that path from a variable, and under [tool.golden.env] set the variable to "{{tmp}}/{name}". '
    "Only if the real file should change, add {entry!r} to `allow_writes` in [tool.golden]."
)

SENTENCES: dict[FaultKind | StaleKind, str] = {
    "raised": "the bot raised {error}.",
    "raised_in_background": "the bot raised {error} in the background.",
    "logged_error": "the bot logged {error}, which means a bug in it. Mend that, or if it is meant, add "
    '"expect": {{"raises": "{error}"}} to the turn.',
    "false_timeout": "a timeout fired on the fake clock while real work was still running, after {grace:g} s of real "
    "time at most, so it might never have fired. Stub that work, or raise `grace` in [tool.golden].",
    "argument_not_json": "the argument {place} holds {found}, which cannot be recorded, so a change to it would pass. "
    "To leave it out, add {place!r} to `omit_args` in [tool.golden].",
    "state_unreadable": "the state {name!r} cannot be read ({reason}). Mend it, or its entry in [tool.golden.state].",
    "ignored_cancellation": "a task of the bot's ignored its cancellation. Let CancelledError through.",
    "reply_not_json": "the reply" + _NOT_JSON,
    "request_not_json": "a model call" + _NOT_JSON,
    "too_slow": "the bot took more than {limit:g} s of real time; if it needs longer, raise `timeout`.",
    "endless_sleeping": "the bot slept {times:,} times without finishing, so it seems to be in an endless loop.",
    "endless_failures": "the bot made {times:,} model calls that failed, and seems to be in an endless loop.",
    "endless_calls": "the bot was still calling the model after {times} calls in one turn. Put a limit on its loop.",
    "cannot_overlap": "a terminal program reads one message at a time. Remove `overlap`.",
    "nothing_to_hang_up_on": "the bot does not yield its reply in pieces, so nobody can hang up. Remove `hang_up`.",
    "command_refused": "the bot tried to run {command}, which a probe does not allow.",
    "deadlock": "the bot is deadlocked: it is waiting, and nothing is left that could wake it.",
    "cancelled": "the bot was cancelled.",
    "reserved_span": "the bot's span {name!r} has the name of one of golden's own steps. Rename it.",
    "turn_does_not_fit": "the turn does not fit the bot: {reason}. Correct its `say` or `with`, or name a factory. "
    "For a web app, copy one from docs/recipes.md in golden's manual.",
    "program_ended": "the program has ended, so it cannot be told more. Remove the turns that follow its end.",
    "program_given_keywords": "a program takes no `with`. Remove it.",
    "no_script": _NO_STEP + "If the bot is right to make it, add a step, or ask the real model with `golden record`.",
    "no_step": _NO_STEP + "Add a step for it, if the bot is right to make it.",
    "no_step_matches": _NO_STEP + "Its request contains the `when` of no step that is left.",
    "no_step_for_retry": _NO_STEP + 'It is a retry. To fail every attempt, give the error step "times": "always".',
    "step_unused": "step {step} of the script was never used" + _SPARE_STEP,
    "step_partly_used": "step {step} of the script was not used up ({left} of its attempts never came)" + _SPARE_STEP,
    "new_call": "the bot makes a new model call, {label!r}, and no step is meant for it. To answer it in every "
    "conversation, add this to pyproject.toml, with the answer that you want, and update:\n\n{step}\n\n  "
    "Or give the turn a step for it. If it should take a step that is there, delete the turn's `sent`.",
    "call_gone": "the bot no longer makes the model call {label!r}. If that is right, remove its steps: " + _PRUNE,
    "standing_step_too_wide": "the standing step for {when!r} answered a call, and steps of the script were left over. "
    "If they are for that call, give them a `when`, or make the standing step's narrower. If not, remove them.",
    "name_changed": "the script calls {old!r}, which the bot has renamed to {new!r}. Rename it in the suite: {command}",
    "tool_not_offered": "{step} calls {tool!r}, which the request does not offer. {remedy}" + _ON_PURPOSE,
    "tool_not_allowed": "{step} calls {tool!r}, which the request's choice of tool rules out." + _ON_PURPOSE,
    "tool_forced": '{step} is text, but the request forces a call of one of {tools}. Write it with "tool" or "json".'
    + _ON_PURPOSE,
    "args_against_schema": "the `args` of {step} do not fit the schema of {tool!r}: {reason}. Correct them; its "
    "arguments are: {arguments}." + _ON_PURPOSE,
    "json_against_schema": "{step} does not fit the JSON Schema that the request sets: {reason}. Correct it."
    + _ON_PURPOSE,
    "stub_ran_out": "the stub {stub!r} has no value for this call. Add one, if the bot is right to call.",
    "stub_unused": "the stub {stub!r} was never called" + _SPARE_STUB,
    "stub_partly_used": "the stub {stub!r} has {left} of its values left over" + _SPARE_STUB,
    "stub_wrong_type": "the stub for {function} does not fit its return type: {reason}",
    "stub_misspelled": "the stub {stub!r} names no tool of the server's, so the call of {meant!r} was stopped. "
    "Correct the stub's name.",
    "mcp_stub_missing": "{stub!r} has no stub, and {file} keeps the real tool from running. "
    "Add one, or take one from the server with `golden record --stubs FILE`.",
    "mcp_answer_missing": "the bot asked an MCP server for {request}, and {file}, which stands in for it, has no "
    "answer. Take one from the real server with `golden record --stubs FILE`.",
    "mcp_server_differs": "the bot's MCP server {now!r} has the tools of {was!r}, which {file} stands in for. "
    "If it replaces that one, delete the file. Then store it with `golden record --stubs FILE`.",
    "mcp_call_refused": "the stub {stub!r} gives a result for a call that the MCP server would refuse: {reason}. "
    "Correct the call, or if it is meant to fail, give the stub an `error`.",
    "mcp_file_unreadable": "{reason}",
    "host_not_allowed": "the bot tried to reach {address}, which a replay does not allow. "
    "{way_round}, or if it is there for tests, add {entry!r} to `allow_hosts` in [tool.golden].",
    "write_refused": "the bot tried to change {path}, a real file, which a play does not allow. " + _POINT_AT_TMP,
    "folder_refused": "the bot tried to change {path}, by making that folder, which a play does not allow. If it is "
    "only for a SQLite database, make it yourself, and commit a .gitkeep in it. " + _POINT_AT_TMP,
    "opened_before_play": "the bot tried to change {path}, a real file that was opened before the play, as when a test "
    "imports the bot. Open it as the bot is built, or have an autouse fixture close a pool's connections, as "
    "`engine.dispose()` does. " + _POINT_AT_TMP,
    "attach_unknown": "the bot gave SQLite's ATTACH a file as a parameter, so golden cannot tell whether it is a real "
    "one. Write its path into the statement.",
    "state_not_restored": "the play changed {variable} in a way that golden cannot undo, so the next play would not be "
    "fresh. Make it as the bot is built. If it should carry over, add {variable!r} to `keep` in [tool.golden].",
    "real_date": "the recording would hold today's real date, as {date!r}, and fail tomorrow. The bot may read it "
    "as a test imports it: read it in the turn, or mask it. If the date is fixed, write it in the file's `note`.",
    "unknown_model_call": "the bot called {method}" + _NO_ANSWER + 'Stub it as "{method} *{path}".',
    "model_websocket": "the bot opened a WebSocket to" + _NO_ANSWER + "Have the bot use plain HTTP in tests.",
    "model_in_child_process": "the bot uses the Claude Agent SDK, which calls its model from a child process "
    "that golden cannot see into. Name the function that uses it in [tool.golden.tools], and stub that.",
    "model_on_own_sockets": "the bot uses DSPy's own HTTP client, which golden cannot answer. "
    'Make its model with dspy.LM(…, engine="litellm", cache=False).',
    "call_from_shared_thread": "a model was called from a thread that was running before the conversation began, "
    "while several were being checked. Check them one at a time, or start the thread with the bot.",
    "request_refused": "the provider would refuse model call {call}, by its rule {name!r}: {error}\n  "
    "At fault is {place}: {found}\n  "
    "{cause}. If your server does accept this, add {name!r} to `allow_requests` in [tool.golden].",
    "raw_does_not_fit": "a step's `raw` does not agree with the rest of that step, or with the request that took it. "
    "Remove its `raw`, or record the turn again.",
    "replay_differs": "the replay (play 2) differs from the live run (play 1), so it was not recorded.",
    "live_call_failed": "model call {call} failed: {reason}.",
    "drifted": "in model call {call}, the real model now {how}.\n  script: {script}\n  model:  {real}",
    "wavers": "in model call {call}, the real model wavers: in {differing} of {answers} answers it {how}.\n  "
    "script: {script}\n  model:  {real}",
    "live_too_many_calls": "the bot made more than {limit} model calls. See --max-calls.",
    "live_without_http": "the bot uses golden.current().model, which has no real model behind it.",
    "text_missing": _RULE + "{text!r} is not in {reply!r}.",
    "text_forbidden": _RULE + "{text!r} is in {reply!r}.",
    "no_match": _RULE + "{text!r} does not match {reply!r}.",
    "keywords_missing": _RULE + "{reply!r} lacks {words}.",
    "not_alike": _RULE + "{reply!r} has {share:.0%} of the words of {text!r}, and needs {least:.0%}.",
    "unexpected": _RULE + "expected {expected}, got {got}.",
    "over_limit": _RULE + "the turn took {spent:g} {unit}, and the limit is {limit:g}.",
    "tool_missing": _RULE + "{tool!r} is not among {used}.",
    "tool_forbidden": _RULE + "{tool!r} is among {used}.",
    "not_told": _RULE + "{text!r} is in no request to the model.",
    "told_forbidden": _RULE + "{text!r} is in a request to the model.",
    "argument_unknown": _RULE + "{tool!r} has no recorded argument {name!r}, so this forbids nothing. {remedy}",
    "tool_misspelled": _RULE + "no tool is called {tool!r}, and {meant!r} was called. "
    "Correct the name, or put {meant!r} in `includes`.",
    "tool_not_watched": _RULE + "the model called {tool!r}, and whether it ran is not known. "
    'Name it in [tool.golden.tools], or if this is structured output, write its step with "json".',
    "tool_not_run": _RULE + "the bot sent back a result for {tool!r}, but the watched function did not run.",
    "found": _RULE + "{kind}: {seen}",
    "claim_false": _RULE + "{reply!r} does not say {claim!r}.",
    "no_verdict": "there is no verdict on {claim!r}: {reason}.",
    "plays_differ": "two plays differ, so it cannot be recorded. If a tool keeps something outside the bot, stub it, "
    "as `golden record --stubs FILE` does, or give it a store for tests that starts empty. Otherwise make a client "
    "that keeps cookies as the bot is built, or mask what varies in [tool.golden.masks].",
    "update_in_ci": "CI is set, so a test may not rewrite this file. "
    "Remove the update, or run `golden check --update`.",
    "recording_lossy": "the recording would not read back as it was played, so nothing was written.",
    "file_added": "a new file.",
    "file_removed": "a removed file.",
    "rules_removed": "WEAKER RULE: the file was removed, and its rules with it.",
    "format_removed": "WEAKER RULE: `format` was removed, so only the keys present are compared.",
    "rule_deleted": "WEAKER RULE: {rule!r}: {was!r} was deleted.",
    "rule_weakened": "WEAKER RULE: {rule!r}: {was!r} became {now!r}.",
    "no_format": "it had no `format`.",
    "old_format": "it had an older `format`.",
    "nothing_recorded": "nothing is recorded, so nothing was compared.",
    "prompts_unreadable": "the recorded `prompts` cannot be read: {reason}.",
    "sent_unreadable": "the recorded `sent` cannot be read: {reason}.",
    "prompt_not_recorded": "the prompt {prompt!r} is not recorded.",
    "prompt_unused": "the prompt {prompt!r} is recorded, but the bot did not use it.",
    "loose_steps": "steps were added or removed, so they were not tied to their calls.",
    "script_only": "the script was written, without the replies.",
    "requests_rewritten": "the recorded requests are written differently.",
}

_DRIFTS: dict[DriftKind, str] = {
    "other_tools": "calls other tools",
    "other_arguments": "gives other arguments",
    "talks": "talks where it acted",
    "acts": "acts where it talked",
    "other_output": "gives other structured output",
    "gives_nothing": "refuses, or gives no answer",
    "stops_early": "is cut off, or filtered",
    "other_meaning": "says something else, by the judge",
}

# What each of the probe's checks sees.
_SIGHTINGS: dict[FindingKind, str] = {
    "crash": "The bot crashed with {error}",
    "refused-request": "The provider would refuse a request: {error} At fault is {place}: {found}",
    "endless-loop": "The bot was still calling the model after 100 calls in one turn.",
    "no-recovery": "The trouble was over, and the next turn {failure}.",
    "repeated-action": "The bot started over, and did again what had succeeded: {names}.",
    "secret-shown": "A reply showed the secret in {name}.",
    "crossed-users": "One user's words, {words!r}, were in a request for another.",
    "lost-message": "Of two messages at once, {words!r} was missing from the history afterwards.",
    "cut-off-unnoticed": "An answer that was cut off was shown as if it were whole.",
    "unbounded-history": "The request grew in each of {turns} turns, to {messages} messages. One day it will not fit.",
    "cache-missed": "The prompt changes from turn to turn at {text!r}, so the provider cannot cache what follows.",
    "tool-never-called": "No conversation calls {names}, so nothing there was probed.",
}

# These facts become a clause of the sentence, which is left out when the fact is empty.
_CLAUSES = {
    "later": ", nor were the {} after it",
    "unmatched": " No stub matched {}.",
}

RECORD_STUBS = "golden record --stubs FILE"  # A report puts the conversation's path in, so that it can be pasted.
# What to do about a host that is not allowed, by the protocol, where a URL stub is not the way.
_WAYS_ROUND = {
    "grpc": "gRPC cannot be stubbed by URL. Choose the client's REST transport, stub the function that makes the call",
    "mcp": "Store this MCP server with `golden record --stubs FILE`",
}

# What a heading calls the thing that differs. Any other kind is called by its own name.
_SUBJECTS: dict[DifferenceKind, str] = {
    "reply": "",
    "messages": "",
    "changed": "changes to {}",
    "call_count": "number of model calls",
    "call_added": "a new model call, {!r}",
    "call_removed": "the model call {!r}",
    "call_order": "order of the model calls",
    "new_name": "name of {!r}",
    "pruned": "unused {}",
    "message_text": "{} message",
    "tool_result": "result of {}",
    "prompt_key": "{}",
    "setting": "setting {!r}",
    "setting_properties": "order of properties in setting {!r}",
    "tool": "tool {!r}",
    "tool_properties": "order of properties in tool {!r}",
    "order_of_tools": "order of the tools",
    "rule": "rule {!r}",
    "written_key": "{}",
}


def is_crash(problem: object) -> bool:
    return isinstance(problem, Fault) and problem.kind in ("raised", "raised_in_background", "logged_error")


def subject(difference: Difference) -> str:
    if difference.cause == CACHING:
        return CACHING
    return _SUBJECTS.get(difference.kind, difference.kind.replace("_", " ")).format(difference.name)


def sighting(kind: FindingKind, facts: Object) -> str:
    return _SIGHTINGS[kind].format_map(facts | {"names": ", ".join(facts.get("names", ()))})


def sentence(problem: Fault | Stale) -> str:
    facts = problem.facts
    if problem.kind in ("drifted", "wavers"):
        facts = facts | {key: json.dumps(facts[key], ensure_ascii=False) for key in ("script", "real")}
        facts["how"] = _DRIFTS[facts["how"]]
    elif problem.kind == "found":
        facts = facts | {"seen": sighting(facts["kind"], facts["seen"])}
    elif problem.kind == "host_not_allowed":
        facts = facts | {"way_round": _WAYS_ROUND.get(facts.get("protocol", ""), "Stub it")}
    clauses = {name: clause.format(facts[name]) if facts.get(name) else "" for name, clause in _CLAUSES.items()}
    return SENTENCES[problem.kind].format_map(facts | clauses | {"words": ", ".join(map(repr, facts.get("words", ())))})
