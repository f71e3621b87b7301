"""Lets a terminal program read with prompt_toolkit, which would otherwise want a real terminal.

The real prompt runs, with its validator, history and key bindings. It draws nothing: its message is printed as `input`
prints one, and each line of standard input is pressed as keys. Where Enter does not submit a multi-line prompt, Esc and
Enter follow. That is recorded, since it changes what a person must type.
"""

import asyncio
import sys
from contextlib import nullcontext
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from golden.bots.terminal import program_output
from golden.patching import Function, patch, substitute
from golden.state import current_play

_PROMPTS = "prompt_toolkit.shortcuts.prompt"
_ASK_AGAIN = sentinel("_ASK_AGAIN")


@patch(f"{_PROMPTS}:PromptSession.prompt", optional=True)
def _prompt(prompt: Function, session: Any, message: Any = None, **options: Any) -> Any:
    if not program_output():
        return prompt(session, message, **options)
    while True:
        line = _read_line(session, message, options)
        if (result := prompt(session, message, **_with_typing(session, line, options))) is not _ASK_AGAIN:
            return result


@patch(f"{_PROMPTS}:PromptSession.prompt_async", optional=True)
async def _prompt_async(prompt: Function, session: Any, message: Any = None, **options: Any) -> Any:
    if not program_output():
        return await prompt(session, message, **options)
    while True:
        line = await asyncio.to_thread(_read_line, session, message, options)
        if (result := await prompt(session, message, **_with_typing(session, line, options))) is not _ASK_AGAIN:
            return result


def _read_line(session: Any, message: Any, options: dict[str, Any]) -> str | None:
    """Read before the real prompt starts, since the clock would take its waiting for real work."""
    if options.get("accept_default"):
        return None
    to_text = import_module("prompt_toolkit.formatted_text").to_plain_text
    program_output().write(to_text(session.message if message is None else message))
    return str(sys.stdin.readline()).removesuffix("\n")


def _with_typing(session: Any, line: str | None, options: dict[str, Any]) -> dict[str, Any]:
    """Return the options of one prompt, with a `pre_run` that starts to type the line."""
    app = session.app

    def pre_run() -> None:
        if own_pre_run := options.get("pre_run"):
            own_pre_run()
        if line is not None:
            app.create_background_task(_type(session, line))

    app.output = app.renderer.output = import_module("prompt_toolkit.output").DummyOutput()
    app.max_render_postpone_time = None  # It would otherwise spin until the fake clock moves.
    app.input = import_module("prompt_toolkit.input").DummyInput()
    app.input.attach = lambda on_ready: nullcontext()  # It would otherwise report the end of the file at once.
    return options | {"pre_run": pre_run}


async def _type(session: Any, line: str) -> None:
    app, buffer = session.app, session.default_buffer
    press, keys = import_module("prompt_toolkit.key_binding").KeyPress, import_module("prompt_toolkit.keys").Keys
    try:
        if line:
            buffer.text = ""  # What is typed replaces the default.
        app.key_processor.feed_multiple([*map(press, line), press(keys.Enter, "\r")])
        app.key_processor.process_keys()
        is_multiline = import_module("prompt_toolkit.filters").is_true(session.multiline)
        if is_multiline and not app.is_done and not buffer.validation_error:
            if play := current_play():
                play.recorder.note_call({"pressed": "Esc, Enter"})
            buffer.text = buffer.text.rstrip("\n ")
            app.key_processor.feed_multiple([press(keys.Escape, "\x1b"), press(keys.Enter, "\r")])
            app.key_processor.process_keys()
    except Exception as error:  # From the program's own validator, key binding or history.
        if app.is_done:
            _report_late(error)
        else:
            app.exit(exception=error)
    app.key_processor.empty_queue()  # Keys that were left over would reach the next prompt.
    if not app.is_done:
        if buffer.validation_error:
            program_output().write(f"{buffer.validation_error.message}\n")
        app.exit(result=_ASK_AGAIN)


def _report_late(error: Exception) -> None:
    """Report an error that came after the prompt accepted the line, unless the refusal of a write has explained it."""
    if play := current_play():
        was_refused = any(fault.kind == "write_refused" for fault in play.recorder.transcript.faults)
        if not (was_refused and isinstance(error, PermissionError)):
            play.clock.crashes.report(error)


@patch(f"{_PROMPTS}:is_dumb_terminal", optional=True)
def _is_dumb_terminal(is_dumb: Function, *args: Any) -> Any:
    """On a dumb terminal it would echo each key into the reply."""
    return not program_output() and is_dumb(*args)


@patch("prompt_toolkit.patch_stdout:StdoutProxy.write", optional=True)
def _write_at_once(write: Function, proxy: Any, text: str) -> Any:
    """`patch_stdout` prints later, from a thread, by when the turn may be over."""
    return output.write(text) if (output := program_output()) else write(proxy, text)


def _plain_output() -> Any:
    output = program_output()
    stream = SimpleNamespace(write=lambda text: output.write(text.replace("\r\n", "\n")), flush=output.flush)
    return import_module("prompt_toolkit.output.plain_text").PlainTextOutput(stream)


def _in_programs(name: str, make: Function) -> None:
    """prompt_toolkit keeps the first streams that it sees for good, but a program's end with its play."""

    def replacement(real: Any) -> property:
        return property(lambda session: make() if program_output() else real.fget(session))

    substitute(f"prompt_toolkit.application.current:AppSession.{name}", replacement, optional=True)


_in_programs("output", _plain_output)
_in_programs("input", lambda: import_module("prompt_toolkit.input").DummyInput())
