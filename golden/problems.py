"""The problems that are not a difference between two values. Each is a kind and some facts.

Code that needs to tell problems apart reads the kind. `reports/wording.py` has the sentence for each.
"""

from dataclasses import dataclass, field
from typing import Literal

from golden.tracebacks import Traceback
from golden.values import Object, digest, fingerprint

type FaultKind = (
    Literal["raised", "raised_in_background", "ignored_cancellation", "reply_not_json", "request_not_json"]
    | Literal["too_slow", "endless_sleeping", "endless_failures", "deadlock", "cancelled", "reserved_span"]
    | Literal["endless_calls", "cannot_overlap", "nothing_to_hang_up_on", "command_refused", "found"]
    | Literal[
        "model_in_child_process", "model_on_own_sockets", "turn_does_not_fit", "program_ended", "program_given_keywords"
    ]
    | Literal["no_script", "no_step", "no_step_matches", "no_step_for_retry", "step_unused", "step_partly_used"]
    | Literal["new_call", "call_gone", "name_changed", "tool_not_offered", "tool_not_allowed", "tool_forced"]
    | Literal["args_against_schema", "json_against_schema", "not_told", "told_forbidden", "argument_unknown"]
    | Literal["standing_step_too_wide"]
    | Literal["stub_ran_out", "stub_unused", "stub_partly_used", "stub_wrong_type", "stub_misspelled"]
    | Literal["mcp_stub_missing", "mcp_answer_missing", "mcp_file_unreadable", "mcp_server_differs", "mcp_call_refused"]
    | Literal["host_not_allowed", "unknown_model_call", "model_websocket", "call_from_shared_thread"]
    | Literal["write_refused", "folder_refused", "opened_before_play", "attach_unknown"]
    | Literal[
        "state_not_restored", "real_date", "logged_error", "false_timeout", "argument_not_json", "state_unreadable"
    ]
    | Literal["request_refused", "raw_does_not_fit", "replay_differs"]
    | Literal["live_call_failed", "live_too_many_calls", "live_without_http", "drifted", "wavers"]
    | Literal["text_missing", "text_forbidden", "no_match", "keywords_missing", "not_alike", "unexpected", "over_limit"]
    | Literal["tool_missing", "tool_forbidden", "tool_misspelled", "tool_not_watched", "tool_not_run"]
    | Literal["claim_false", "no_verdict", "plays_differ", "update_in_ci", "recording_lossy"]
    | Literal["file_added", "file_removed", "rules_removed", "format_removed", "rule_deleted", "rule_weakened"]
)
type StaleKind = (
    Literal["no_format", "old_format", "nothing_recorded", "prompts_unreadable", "sent_unreadable"]
    | Literal["prompt_not_recorded", "prompt_unused", "requests_rewritten", "script_only", "loose_steps"]
)

REACHING_OUT = ("host_not_allowed", "write_refused", "folder_refused", "opened_before_play", "command_refused")
"""The faults of a bot that tried to reach something real."""


@dataclass(frozen=True)
class _KindAndFacts[Kind: (FaultKind, StaleKind)]:
    kind: Kind
    turn: int | None = None  # None if it is about the whole file.
    facts: Object = field(default_factory=dict)
    traceback: Traceback = field(default_factory=list)
    key: str | None = None  # Its cause, if its facts differ from place to place.

    @property
    def cause(self) -> str:
        """A key that is equal wherever the same thing went wrong, in any turn of any file."""
        return self.key or digest(fingerprint([self.kind, self.facts, self.traceback]))


class Fault(_KindAndFacts[FaultKind]):
    """A problem that recording again cannot mend. If a rule of `expect` failed, the fact `rule` names it."""


class Stale(_KindAndFacts[StaleKind]):
    """A recording that cannot be compared as it stands. An update mends it."""
