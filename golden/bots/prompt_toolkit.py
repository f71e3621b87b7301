"""Lets a terminal program read with prompt_toolkit, which would otherwise want a real terminal.

The real prompt runs, with its validator, history and key bindings. It draws nothing: its message is printed as `input`
prints one, and each line of standard input is pressed as keys.
"""

import asyncio
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from golden.bots.terminal import program_output
from golden.clock.watchdog import Halted
from golden.patching import Function, patch, substitute

_PROMPTS = "prompt_toolkit.shortcuts.prompt"


@patch(f"{_PROMPTS}:PromptSession.prompt", optional=True)
def _prompt(prompt: Function, session: Any, *args: Any, **options: Any) -> Any:
    with _typing_into(session, options):
        return prompt(session, *args, **options)


@patch(f"{_PROMPTS}:PromptSession.prompt_async", optional=True)
async def _prompt_async(prompt: Function, session: Any, *args: Any, **options: Any) -> Any:
    with _typing_into(session, options):
        return await prompt(session, *args, **options)


@contextmanager
def _typing_into(session: Any, options: dict[str, Any]) -> Iterator[None]:
    """Add a `pre_run` to the options of one prompt, which starts the typing."""
    if not program_output():
        yield
        return
    app, own_pre_run = session.app, options.get("pre_run")

    def pre_run() -> None:
        if own_pre_run:
            own_pre_run()
        if not options.get("accept_default"):
            app.create_background_task(_type_lines(session))

    options["pre_run"] = pre_run
    app.output = app.renderer.output = import_module("prompt_toolkit.output").DummyOutput()
    app.terminal_size_polling_interval = None
    with import_module("prompt_toolkit.input").create_pipe_input() as app.input:  # It stays open and silent.
        yield


async def _type_lines(session: Any) -> None:
    app, buffer, output = session.app, session.default_buffer, program_output()
    press, enter = import_module("prompt_toolkit.key_binding").KeyPress, import_module("prompt_toolkit.keys").Keys.Enter
    while not app.is_done:
        output.write(import_module("prompt_toolkit.formatted_text").to_plain_text(session.message))
        try:
            line = (await asyncio.to_thread(sys.stdin.readline)).removesuffix("\n")
        except Halted as stop:
            app.exit(exception=stop)
            return
        if line:
            buffer.text = ""  # What is typed replaces the default.
        app.key_processor.feed_multiple([*map(press, line), press(enter, "\r")])
        app.key_processor.process_keys()
        if not app.is_done and import_module("prompt_toolkit.filters").is_true(session.multiline):
            buffer.text = buffer.text.rstrip("\n ")
            buffer.validate_and_handle()
        if not app.is_done and buffer.validation_error:
            output.write(f"{buffer.validation_error.message}\n")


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
    """prompt_toolkit keeps the first streams that it sees for the whole process, but a program's last one play."""

    def replacement(real: Any) -> property:
        return property(lambda session: make() if program_output() else real.fget(session))

    substitute(f"prompt_toolkit.application.current:AppSession.{name}", replacement, optional=True)


_in_programs("output", _plain_output)
_in_programs("input", lambda: import_module("prompt_toolkit.input").DummyInput())
