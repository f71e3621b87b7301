"""Terminal programs that read with prompt_toolkit."""

import pytest

from golden import check

pytest.importorskip("prompt_toolkit")
pytestmark = pytest.mark.anyio

HEAD = """\
import asyncio
from prompt_toolkit import HTML, PromptSession, print_formatted_text, prompt
from prompt_toolkit.patch_stdout import patch_stdout
from prompt_toolkit.shortcuts import confirm
from prompt_toolkit.validation import Validator
"""
LOOPS = {
    "prompt": "while True: print('Heard', prompt('> '))",
    "session": "session = PromptSession(HTML('<b>You:</b> '))\nwhile True: print('Heard', session.prompt())",
    "multiline": "while True: print('Heard', prompt('> ', multiline=True))",
    "formatted": "while True: print_formatted_text(HTML('<b>Heard</b>'), prompt('> '))",
    "async": "async def main():\n  session = PromptSession()\n  while True:\n    with patch_stdout(): print('Heard', await session.prompt_async('> '))\nasyncio.run(main())",
}


def program(project, loop):
    project.write("chat.py", HEAD + loop)
    project.configure('bot = "chat.py"')


@pytest.mark.parametrize("loop", LOOPS)
async def test_a_turn_is_typed_at_the_prompt(project, loop):
    program(project, LOOPS[loop])
    assert await project.replies(None, "Hi", {"wait": "2d", "say": "é 日本"}) == ["Heard Hi", "Heard é 日本"]


async def test_a_validator_refuses_a_line_and_the_prompt_asks_again(project):
    digits = "Validator.from_callable(str.isdigit, error_message='Digits only')"
    program(project, f"while True: print(int(prompt('> ', validator={digits}, default='4')) * 2)")
    assert await project.replies(None, "x", "21", "") == ["Digits only", "42", "8"]


async def test_key_bindings_and_history_are_real(project):
    program(project, "s = PromptSession('> ')\nwhile s.prompt(): print(confirm('Sure?'), s.history.get_strings())")
    replies = await project.replies(None, "a", "n", "b", "y")
    assert replies == ["Sure? (y/n) ", "False ['a']", "Sure? (y/n) ", "True ['a', 'b']"]


async def test_a_crash_in_a_validator_is_a_problem(project):
    program(project, "prompt('> ', validator=Validator.from_callable(lambda text: 1 / 0), validate_while_typing=False)")
    assert "ZeroDivisionError" in await project.refused(None, "a")


async def test_a_history_that_cannot_be_stored_is_a_problem(project):
    history = "from prompt_toolkit.history import InMemoryHistory\nclass Broken(InMemoryHistory): store_string = None"
    program(project, f"{history}\nprompt('> ', history=Broken())")
    assert "the bot raised TypeError" in await project.refused(None, "a")


@pytest.mark.parametrize("ask", ["session.prompt()", "asyncio.run(session.prompt_async())"])
async def test_a_history_in_a_real_file_is_the_only_problem(project, ask):
    history = "from prompt_toolkit.history import FileHistory\nsession = PromptSession(history=FileHistory('hist.txt'))"
    program(project, f"{history}\nwhile True: print({ask})")
    report = await project.refused(None, "a")
    assert "the bot tried to change hist.txt" in report
    assert "raised" not in report


@pytest.mark.parametrize("vi_mode", [False, True])
async def test_a_prompt_that_enter_no_longer_submits_fails(project, vi_mode):
    program(project, f"s = PromptSession('> ', multiline=False, vi_mode={vi_mode})\nwhile True: print(s.prompt())")
    await project.record(None, "Hi", "Bye")
    program(project, f"s = PromptSession('> ', multiline=True, vi_mode={vi_mode})\nwhile True: print(s.prompt())")
    assert "Esc, Enter" in "\n".join(await check(project.path))
    turns = (await project.record(None, "Hi", "Bye"))["turns"]
    assert turns == [{"say": say, "called": [{"pressed": "Esc, Enter"}], "reply": say} for say in ("Hi", "Bye")]


async def test_a_multiline_prompt_that_binds_enter_needs_no_other_keys(project):
    keys = "from prompt_toolkit.key_binding import KeyBindings\nkeys = KeyBindings()\n"
    keys += "keys.add('enter')(lambda event: event.current_buffer.validate_and_handle())\n"
    digits = "Validator.from_callable(str.isdigit, error_message='Digits only')"
    program(project, f"{keys}while True: print(prompt('> ', multiline=True, key_bindings=keys, validator={digits}))")
    turns = (await project.record(None, "x", "1"))["turns"]
    assert turns == [{"say": "x", "reply": "Digits only"}, {"say": "1", "reply": "1"}]
